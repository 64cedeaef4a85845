//! JSON merge patches.

use serde::Serialize;
use serde_json::{Map, Value, json};

/// The smallest merge patch that turns `old` into `new`.
pub fn difference(old: &Value, new: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (old, new) else {
        return new.clone();
    };
    let removed = old
        .keys()
        .filter(|key| !new.contains_key(*key))
        .map(|key| (key.clone(), Value::Null));
    let changed = new.iter().filter_map(|(key, value)| match old.get(key) {
        Some(previous) if previous == value => None,
        Some(previous) => Some((key.clone(), difference(previous, value))),
        None => Some((key.clone(), value.clone())),
    });
    Value::Object(removed.chain(changed).collect::<Map<_, _>>())
}

/// The merge patch that turns an object's status from `old` into `new`.
pub fn status(old: &impl Serialize, new: &impl Serialize) -> Value {
    json!({"status": difference(&json!(old), &json!(new))})
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn documents() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            (0..3).prop_map(|n| json!(n)),
            (0..3).prop_map(|n| json!([n]))
        ];
        leaf.prop_recursive(3, 16, 3, |inner| {
            prop::collection::btree_map("[a-c]", inner, 0..3).prop_map(|map| json!(map))
        })
    }

    proptest! {
        #[test]
        fn applying_the_difference_gives_the_new_document(mut old in documents(), new in documents()) {
            let patch = difference(&old, &new);
            json_patch::merge(&mut old, &patch);
            prop_assert_eq!(old, new);
        }
    }
}
