//! A container's environment variables, as far as they can be worked out from manifests.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::sources::{Entry, Sources};
use kueue_conformance_checks::{Object, items};

/// Linux's limit for one argument or variable. Without it, nested references could grow
/// exponentially.
const MAX_BYTES: usize = 128 << 10;

#[derive(Clone, Debug, Default)]
pub struct Environment {
    pub values: BTreeMap<String, String>,
    /// The variables and `envFrom` sources whose values only a running pod would have.
    pub unknown: BTreeSet<String>,
}

impl Environment {
    pub fn of(pod: &Value, container: &Value, namespace: &str, sources: &Sources) -> Self {
        let mut environment = Self::default();
        for from in items(&container["envFrom"]) {
            let (name, entries) = match from.get("configMapRef") {
                Some(map) => (&map["name"], sources.config_map(&map["name"])),
                None => {
                    let name = &from["secretRef"]["name"];
                    (name, sources.secret(name))
                }
            };
            if entries.is_none() {
                environment
                    .unknown
                    .insert(format!("all from {}", name.text()));
            }
            for Entry { key, text, .. } in entries.into_iter().flatten() {
                let name = format!("{}{key}", from["prefix"].text());
                environment.values.insert(name, text);
            }
        }
        for variable in items(&container["env"]) {
            let name = variable["name"].text().to_owned();
            let value = match (&variable["valueFrom"], &variable["value"]) {
                (Value::Null, Value::Null) => Some(String::new()),
                (Value::Null, Value::String(text)) => Some(environment.expand(text)),
                (Value::Null, other) => Some(other.to_string()),
                (from, _) => referenced(from, pod, namespace, sources),
            };
            if let Some(value) = value {
                environment.unknown.remove(&name);
                environment.values.insert(name, value);
            } else {
                environment.values.remove(&name);
                environment.unknown.insert(name);
            }
        }
        environment
    }

    /// Replaces `$(NAME)` and `$$` as the kubelet does. An unknown name stays as it is.
    pub fn expand(&self, text: &str) -> String {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('$') {
            expanded += before;
            let reference = after.strip_prefix('(').and_then(|it| it.split_once(')'));
            let known = reference
                .and_then(|(name, after)| Some((self.values.get(name)?.as_str(), after)))
                .filter(|(value, _)| expanded.len() + value.len() <= MAX_BYTES);
            let (value, after) = known.unwrap_or(("$", after.strip_prefix('$').unwrap_or(after)));
            expanded += value;
            rest = after;
        }
        expanded + rest
    }
}

fn referenced(from: &Value, pod: &Value, namespace: &str, sources: &Sources) -> Option<String> {
    let (entries, reference) = match from["fieldRef"]["fieldPath"].as_str() {
        Some("metadata.namespace") => return Some(namespace.to_owned()),
        Some("spec.serviceAccountName") => {
            return pod["serviceAccountName"].as_str().map(Into::into);
        }
        _ => match (&from["configMapKeyRef"], &from["secretKeyRef"]) {
            (Value::Null, secret) => (sources.secret(&secret["name"])?, secret),
            (map, _) => (sources.config_map(&map["name"])?, map),
        },
    };
    let entry = entries.into_iter().find(|it| reference["key"] == it.key);
    Some(entry?.text)
}
