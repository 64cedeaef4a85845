//! Finds the fields in which two JSON values differ.

use std::collections::BTreeSet;

use serde_json::Value;

/// One field that differs. Its value is null on a side that lacks it.
#[derive(Debug, PartialEq)]
pub struct Difference<'a> {
    /// The path to the field, without list indices.
    pub path: Vec<&'a str>,
    pub given: &'a Value,
    pub used: &'a Value,
}

pub fn between<'a>(given: &'a Value, used: &'a Value) -> Vec<Difference<'a>> {
    let mut found = Vec::new();
    compare(&mut Vec::new(), given, used, &mut found);
    found
}

fn compare<'a>(
    path: &mut Vec<&'a str>,
    given: &'a Value,
    used: &'a Value,
    found: &mut Vec<Difference<'a>>,
) {
    if given == used {
        return;
    }
    let sides = [given, used];
    let maps = sides.into_iter().filter_map(Value::as_object);
    let keys: BTreeSet<_> = maps.flat_map(|map| map.keys()).collect();
    if !keys.is_empty() && sides.iter().all(|side| side.is_object() || side.is_null()) {
        for key in keys {
            path.push(key);
            compare(path, &given[key], &used[key], found);
            path.pop();
        }
    } else if let (Value::Array(given), Value::Array(used)) = (given, used)
        && given.len() == used.len()
        && given.iter().chain(used).all(Value::is_object)
    {
        for (given, used) in given.iter().zip(used) {
            compare(path, given, used, found);
        }
    } else {
        let path = path.clone();
        found.push(Difference { path, given, used });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn names_each_field_that_was_changed_added_or_dropped() {
        let given = json!({"same": 1, "gone": {"a": 1}, "list": [{"b": 1}], "words": ["x"]});
        let used = json!({"same": 1, "new": {}, "list": [{"b": 2}], "words": ["y"]});
        let found: Vec<_> = super::between(&given, &used)
            .into_iter()
            .map(|it| format!("{} {} {}", it.path.join("."), it.given, it.used))
            .collect();
        let expected = [
            "gone.a 1 null",
            "list.b 1 2",
            "new null {}",
            r#"words ["x"] ["y"]"#,
        ];
        assert_eq!(found, expected);
    }
}
