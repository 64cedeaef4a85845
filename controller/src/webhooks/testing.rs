//! Helpers for tests of webhooks.

use serde::de::DeserializeOwned;
use serde_json::{Value, from_value, json};

use super::{FieldErrors, check_fields};

/// `base` after these merge patches.
pub fn changed<K: DeserializeOwned>(mut base: Value, changes: &[&Value]) -> K {
    changes
        .iter()
        .for_each(|change| json_patch::merge(&mut base, change));
    from_value(base).unwrap()
}

/// `message` is a fragment of the refusal, or empty if the object must be accepted.
#[track_caller]
pub fn assert_refusal(message: &str, check: impl FnOnce(&mut FieldErrors)) {
    let refusal = check_fields(check).err().unwrap_or_default();
    assert!(
        refusal.contains(message) && refusal.is_empty() == message.is_empty(),
        "wanted {message:?}, got {refusal:?}"
    );
}

pub fn annotated(key: &str, value: &str) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

pub fn labelled(key: &str, value: impl Into<Value>) -> Value {
    json!({"metadata": {"labels": {key: value.into()}}})
}
