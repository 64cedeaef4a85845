//! Label selectors.

use serde_json::{Map, Value, json};

use crate::{Object, history::State, items, key, kind};

fn required(selector: &Value) -> impl Iterator<Item = (&String, &Value)> {
    selector["matchLabels"].as_object().into_iter().flatten()
}

/// Whether a selector matches these labels. A missing selector matches nothing.
pub fn matches(selector: &Value, labels: &Value) -> bool {
    let holds = |rule: &Value| {
        let label = &labels[rule["key"].text()];
        match rule["operator"].text() {
            "In" => items(&rule["values"]).contains(label),
            "NotIn" => !items(&rule["values"]).contains(label),
            "Exists" => !label.is_null(),
            _ => label.is_null(),
        }
    };
    !selector.is_null()
        && required(selector).all(|(key, value)| labels[key] == *value)
        && items(&selector["matchExpressions"]).iter().all(holds)
}

/// The fewest labels that a selector asks for. It may still exclude them.
pub fn labels_for(selector: &Value) -> Map<String, Value> {
    let asked = items(&selector["matchExpressions"])
        .iter()
        .filter_map(|rule| {
            let value = match rule["operator"].text() {
                "In" => rule["values"][0].clone(),
                "Exists" => json!("true"),
                _ => return None,
            };
            Some((rule["key"].text().to_owned(), value))
        });
    let required = required(selector).map(|(key, value)| (key.clone(), value.clone()));
    asked.chain(required).collect()
}

/// Whether a selector matches an object's namespace, or `None` if its labels are not recorded.
pub(crate) fn selects_namespace(state: &State, selector: &Value, object: &Value) -> Option<bool> {
    if required(selector).next().is_none() && items(&selector["matchExpressions"]).is_empty() {
        return Some(!selector.is_null());
    }
    let own = key::qualifier(object.namespace());
    let namespace = (state.all(kind::NAMESPACE)).find(|it| key::qualifier(it.name()) == own)?;
    Some(matches(selector, &namespace["metadata"]["labels"]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_labels_for_a_selector_match_it_and_fewer_do_not() {
        let selector = json!({"matchLabels": {"a": "1"}, "matchExpressions": [
            {"key": "b", "operator": "In", "values": ["2", "3"]},
            {"key": "c", "operator": "Exists"},
            {"key": "d", "operator": "NotIn", "values": ["4"]},
        ]});
        let labels = labels_for(&selector);
        assert!(matches(&selector, &json!(labels)));
        for key in labels.keys() {
            let mut fewer = labels.clone();
            fewer.remove(key);
            assert!(!matches(&selector, &json!(fewer)), "{key}");
        }
    }
}
