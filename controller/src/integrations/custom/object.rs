//! A job as JSON, so that fields which this controller does not know survive every write.

use std::borrow::Cow;

use k8s_openapi::NamespaceResourceScope;
use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::KINDS;
use crate::api::conditions::reason;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Body {
    pub metadata: ObjectMeta,
    pub spec: Value,
    pub status: Value,
}

/// An object of the kind `KINDS[N]`.
#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub struct Custom<const N: usize>(pub Body);

impl<const N: usize> kube::Resource for Custom<N> {
    type DynamicType = ();
    type Scope = NamespaceResourceScope;

    fn kind(_: &()) -> Cow<'_, str> {
        KINDS[N].kind.into()
    }

    fn group(_: &()) -> Cow<'_, str> {
        KINDS[N].group.into()
    }

    fn version(_: &()) -> Cow<'_, str> {
        KINDS[N].version.into()
    }

    fn plural(_: &()) -> Cow<'_, str> {
        KINDS[N].plural.into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.0.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.0.metadata
    }
}

impl<const N: usize> Serialize for Custom<N> {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let (api_version, Body { metadata, spec, .. }) =
            (<Self as kube::Resource>::api_version(&()), &self.0);
        json!({"apiVersion": api_version, "kind": KINDS[N].kind, "metadata": metadata, "spec": spec}).serialize(to)
    }
}

impl Body {
    /// The field at a pointer below `spec`, or null.
    pub fn field(&self, pointer: &str) -> &Value {
        at(&self.spec, pointer)
    }

    fn condition(&self, kind: &str) -> Option<&Value> {
        items(&self.status["conditions"])
            .iter()
            .find(|it| it["type"] == kind && it["status"] == "True")
    }

    pub fn is(&self, condition: &str) -> bool {
        self.condition(condition).is_some()
    }

    /// How it ended, for a kind whose other final condition is `Failed`.
    pub fn end(&self, succeeded: &str) -> Option<(&'static str, String)> {
        let mut ends = [(succeeded, reason::SUCCEEDED), ("Failed", reason::FAILED)].into_iter();
        ends.find_map(|(kind, reason)| {
            Some((reason, text(&self.condition(kind)?["message"]).to_owned()))
        })
    }
}

pub fn at<'a>(value: &'a Value, pointer: &str) -> &'a Value {
    value.pointer(pointer).unwrap_or(&Value::Null)
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn count(value: &Value) -> Option<i32> {
    value
        .as_i64()
        .map(|number| number.clamp(0, i32::MAX.into()) as i32)
}

/// The value at a pointer. Missing mappings are created, and anything else in the way is replaced.
pub fn slot<'a>(value: &'a mut Value, pointer: &str) -> &'a mut Value {
    pointer.split('/').skip(1).fold(value, |value, step| {
        match step
            .parse::<usize>()
            .ok()
            .filter(|index| *index < items(value).len())
        {
            Some(index) => &mut value[index],
            None => {
                if !value.is_object() {
                    *value = json!({});
                }
                &mut value[step]
            }
        }
    })
}

pub fn remove(value: &mut Value, pointer: &str) {
    let (parent, field) = pointer.rsplit_once('/').unwrap_or_default();
    if let Some(Value::Object(fields)) = value.pointer_mut(parent) {
        fields.remove(field);
    }
}

/// Adds an element to the list at a pointer.
pub fn push(value: &mut Value, pointer: &str, element: Value) {
    match slot(value, pointer) {
        Value::Array(list) => list.push(element),
        other => *other = json!([element]),
    }
}
