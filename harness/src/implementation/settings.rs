//! Turns a user's whole `Configuration` into the settings of a scenario.

use serde_json::{Value, json};

use super::manifests::configuration_in;
use kueue_conformance_checks::{Object, kind, put, take};

/// The keys that belong to where the manager runs, and not to how it queues.
const OF_DEPLOYMENT: [&str; 12] = [
    "apiVersion",
    "kind",
    "namespace",
    "health",
    "metrics",
    "pprofBindAddress",
    "webhook",
    "internalCertManagement",
    "tls",
    "leaderElection",
    "visibilityServer",
    "queueVisibility",
];

/// The `Configuration` that an object is, or holds as a ConfigMap.
pub fn configuration_of(object: &Value) -> Option<Value> {
    let found = match object["kind"] == kind::CONFIG_MAP.name {
        true => configuration_in(object)?,
        false => object.clone(),
    };
    is_configuration(&found).then_some(found)
}

pub fn is_configuration(document: &Value) -> bool {
    let version = document["apiVersion"].text();
    version.starts_with("config.kueue.x-k8s.io/") && document["kind"] == "Configuration"
}

/// The settings of a `Configuration`, in v1beta2. A null turns off what the target has on.
pub fn of(mut file: Value) -> Value {
    if file["apiVersion"].text().ends_with("/v1beta1") {
        for block in ["waitForPodsReady", "fairSharing"] {
            if take(&mut file, &[block, "enable"]) != Some(json!(true)) && !file[block].is_null() {
                file[block] = Value::Null;
            }
        }
        // v1beta2 has no defaults for these.
        for (path, default) in [
            (["waitForPodsReady", "timeout"], json!("5m")),
            (["waitForPodsReady", "blockAdmission"], json!(true)),
            (
                ["fairSharing", "preemptionStrategies"],
                json!(["LessThanOrEqualToFinalShare", "LessThanInitialShare"]),
            ),
        ] {
            if file[path[0]].is_object() && file[path[0]][path[1]].is_null() {
                put(&mut file, &path, default);
            }
        }
        take(&mut file, &["integrations", "podOptions"]);
    }
    for key in OF_DEPLOYMENT {
        take(&mut file, &[key]);
    }
    file
}

/// Adds settings to earlier ones. A null is kept, so that it can remove a key of the `Configuration`.
pub fn add(settings: &mut Value, more: &Value) {
    for (key, value) in more.as_object().into_iter().flatten() {
        let mut merged = take(settings, &[key]).unwrap_or_default();
        match merged.is_object() && value.is_object() {
            true => add(&mut merged, value),
            false => merged = value.clone(),
        }
        put(settings, &[key], merged);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_v1beta1_file_keeps_its_meaning() {
        let text = "{apiVersion: config.kueue.x-k8s.io/v1beta1, kind: Configuration, webhook: {port: 1}, \
                    waitForPodsReady: {enable: true}, fairSharing: {enable: false}}";
        let map = json!({"kind": "ConfigMap", "data": {"manager.yaml": text}});
        let mut settings = json!({"fairSharing": {}});
        add(&mut settings, &of(configuration_of(&map).unwrap()));
        let expected = json!({"waitForPodsReady": {"timeout": "5m", "blockAdmission": true}, "fairSharing": null});
        assert_eq!(settings, expected);
    }
}
