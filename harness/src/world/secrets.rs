//! Keeps tokens and the data of Secrets out of reports and evidence.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::World;
use crate::text;
use kueue_conformance_checks::{Object, kind};

/// A Secret's value of this length is not an ordinary word, so it is hidden whatever its key.
const DISTINCT_BYTES: usize = 16;

/// The values to hide. The longest comes first, because one may contain another.
pub struct Secrets(Vec<String>);

impl World {
    /// The administrators' tokens, and the data of every Secret that the scenario has seen.
    pub fn secrets(&self) -> Secrets {
        let mut values = Vec::new();
        for scoped in &self.clusters {
            values.push(scoped.cluster.access.token.clone());
            let recording = scoped.recorder.read();
            let entries = recording.history.entries.iter();
            for entry in entries.filter(|entry| entry.kind == kind::SECRET) {
                values.extend(data(&entry.object));
                remember(&entry.object);
            }
        }
        Secrets::new(values)
    }
}

/// Remembers a Secret's values for the whole process, so that they are also hidden in the log of a
/// manager that crashes later.
fn remember(secret: &Value) {
    for (key, stored) in secret["data"].as_object().into_iter().flatten() {
        for value in forms(stored.text()) {
            if value.len() >= DISTINCT_BYTES {
                text::remember_credential(&value);
            }
            text::remember_credentials_in(&json!({key: value}));
        }
    }
}

fn data(secret: &Value) -> Vec<String> {
    let stored = secret["data"].as_object().into_iter().flatten();
    stored.flat_map(|(_, value)| forms(value.text())).collect()
}

/// A value as it is stored, and decoded.
fn forms(stored: &str) -> Vec<String> {
    let decoded = BASE64_STANDARD.decode(stored).ok();
    let decoded = decoded.and_then(|bytes| String::from_utf8(bytes).ok());
    [stored.to_owned()].into_iter().chain(decoded).collect()
}

impl Secrets {
    fn new(mut values: Vec<String>) -> Self {
        values.retain(|value| value.len() >= text::MIN_SECRET_BYTES);
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        Self(values)
    }

    pub fn hide(&self, text: &str) -> String {
        let hidden = self.0.iter().fold(text.to_owned(), |text, value| {
            text.replace(value, text::HIDDEN)
        });
        text::without_credentials(&hidden)
    }

    /// Hides the values in messages and annotations, where an implementation writes free text.
    /// Names stay, because the invariants need them.
    pub fn hide_in(&self, object: &mut Value) {
        match object {
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in(item)),
            Value::Object(fields) => {
                for (key, value) in fields {
                    match (key.as_str(), value) {
                        ("message", Value::String(text)) => *text = self.hide(text),
                        ("annotations", Value::Object(annotations)) => {
                            for value in annotations.values_mut() {
                                *value = self.hide(value.text()).into();
                            }
                        }
                        (_, value) => self.hide_in(value),
                    }
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_is_hidden_in_both_forms_but_not_in_names() {
        let secrets = Secrets::new(data(
            &json!({"data": {"password": "aHVudGVyMjI=", "port": "ODA="}}),
        ));
        let mut object = json!({
            "metadata": {"name": "hunter22", "annotations": {"a": "is aHVudGVyMjI="}},
            "status": {"conditions": [{"message": "hunter22 at 80"}]},
        });
        secrets.hide_in(&mut object);
        let expected = json!({
            "metadata": {"name": "hunter22", "annotations": {"a": "is ***"}},
            "status": {"conditions": [{"message": "*** at 80"}]},
        });
        assert_eq!(object, expected);
    }
}
