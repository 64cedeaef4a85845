//! Label selectors.

use serde_json::Value;

use crate::{Object, history::State, items, kind};

/// Whether a selector matches the scenario's namespace, or `None` if its labels are not recorded.
/// A missing selector matches nothing.
pub fn selects_namespace(state: &State, selector: &Value) -> Option<bool> {
    let wanted = selector["matchLabels"].as_object().into_iter().flatten();
    let (mut wanted, rules) = (wanted.peekable(), items(&selector["matchExpressions"]));
    if wanted.peek().is_none() && rules.is_empty() {
        return Some(!selector.is_null());
    }
    let labels = &state.all(kind::NAMESPACE).next()?["metadata"]["labels"];
    let holds = |rule: &Value| {
        let label = &labels[rule["key"].text()];
        match rule["operator"].text() {
            "In" => items(&rule["values"]).contains(label),
            "NotIn" => !items(&rule["values"]).contains(label),
            "Exists" => !label.is_null(),
            _ => label.is_null(),
        }
    };
    Some(wanted.all(|(key, value)| labels[key] == *value) && rules.iter().all(holds))
}
