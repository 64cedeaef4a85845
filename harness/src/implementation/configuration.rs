//! The `Configuration` that a manager is started with.

use std::path::Path;

use serde_json::{Value, json};

use super::{TargetError, overrides::Overrides};
use crate::{text, util::yaml};
use kueue_conformance_checks::{Object, items, put, take};

/// The word that stands before a field of the `Configuration` in a reported override.
pub const SETTING: &str = "setting";
const DEFAULT_FRAMEWORK: &str = "batch/job";

pub fn read(path: &Path) -> Result<Value, TargetError> {
    let invalid = |problem| TargetError::Configuration {
        path: path.to_owned(),
        problem,
    };
    if path.is_dir() {
        let problem = "it is a folder; give the one YAML file with `kind: Configuration`";
        return Err(invalid(problem.to_owned()));
    }
    parse(&text::read(path)?).map_err(invalid)
}

pub fn parse(text: &str) -> Result<Value, String> {
    match yaml::value(text) {
        Ok(configuration) if configuration["kind"] == "Configuration" => Ok(configuration),
        Ok(_) => Err("it lacks `kind: Configuration`".to_owned()),
        Err(error) => Err(error.to_string()),
    }
}

/// The file that a manager reads. It is JSON, because Kueue would take an unquoted `yes` in YAML
/// for a boolean.
pub fn as_text(file: &Value) -> String {
    format!("{file:#}\n")
}

/// Validates the fields that the harness rewrites, since the manager never sees their given values.
pub fn check(file: &Value) -> Result<(), &'static str> {
    let are_gates = match &file["featureGates"] {
        Value::Object(gates) => gates.values().all(Value::is_boolean),
        other => other.is_null(),
    };
    let are_frameworks = match &file["integrations"]["frameworks"] {
        Value::Array(names) => names.iter().all(Value::is_string),
        other => other.is_null(),
    };
    if !are_gates {
        Err("`featureGates` must give each gate true or false")
    } else if !(file["integrations"].is_object() || file["integrations"].is_null()) {
        Err("`integrations` must be a mapping")
    } else if !are_frameworks {
        Err("`integrations.frameworks` must be a list of names")
    } else {
        Ok(())
    }
}

/// Merges `over` into `base`. Maps are merged, a null in a map removes its key, and any other value
/// replaces the old one.
pub fn overlay(base: &mut Value, over: &Value) {
    match over {
        Value::Null => {}
        Value::Object(fields) => {
            for (key, value) in fields {
                let mut merged = take(base, &[key]).unwrap_or_default();
                if !value.is_null() {
                    overlay(&mut merged, value);
                    put(base, &[key], merged);
                }
            }
            if !base.is_object() {
                *base = json!({});
            }
        }
        other => *base = other.clone(),
    }
}

/// The enabled integrations. As in Kueue, an empty list means `batch/job`.
pub fn frameworks(file: &Value) -> Vec<&str> {
    match items(&file["integrations"]["frameworks"]) {
        [] => vec![DEFAULT_FRAMEWORK],
        listed => listed.iter().map(Object::text).collect(),
    }
}

/// The addresses and certificate folder of a manager that runs outside the cluster.
pub struct Addresses {
    pub namespace: String,
    pub health: String,
    pub metrics: String,
    pub webhook_port: Value,
    pub visibility_port: Value,
    pub certificates: String,
}

impl Addresses {
    /// Placeholders for reports, which must not differ from cluster to cluster.
    pub fn described(namespace: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            health: "a loopback port".to_owned(),
            metrics: "a loopback port".to_owned(),
            webhook_port: json!("a loopback port"),
            visibility_port: json!("a loopback port"),
            certificates: "a private folder".to_owned(),
        }
    }

    fn settings(&self, scenario: &Value) -> Value {
        let metrics = match scenario["metrics"] {
            Value::Null => "0",
            _ => &self.metrics,
        };
        let mut settings = json!({ "namespace": self.namespace,
            "health": {"healthProbeBindAddress": self.health},
            "metrics": {"bindAddress": metrics},
            "pprofBindAddress": null,
            "webhook": {"host": "127.0.0.1", "port": self.webhook_port, "certDir": self.certificates},
        });
        if !scenario["visibilityServer"].is_null() {
            settings["visibilityServer"] =
                json!({"bindAddress": "127.0.0.1", "bindPort": self.visibility_port});
        }
        settings
    }
}

/// Where the manager runs.
#[derive(Clone, Copy)]
pub enum Placement<'a> {
    OutsideCluster(&'a Addresses),
    /// In its own Deployment. It is configured as released, unless the scenario has settings or
    /// disrupts it.
    Pod {
        is_disrupted: bool,
    },
}

/// Merges the scenario's settings, and then the harness's, into the target's `Configuration`.
pub fn compose(
    own: &Value,
    scenario: &Value,
    placement: Placement,
    overrides: &mut Overrides,
) -> Value {
    let mut file = own.clone();
    let is_as_released = matches!(
        placement,
        Placement::Pod {
            is_disrupted: false
        }
    );
    if is_as_released && scenario.is_null() {
        return file;
    }
    let listed = |file| json!({"integrations": {"frameworks": frameworks(file)}});
    let reason = "others need CRDs that are not here, or put every pod through the manager";
    overrides.compare(SETTING, &listed(own), &listed(scenario), reason);
    overlay(&mut file, &listed(scenario));

    let before = file.clone();
    overlay(&mut file, scenario);
    if file["apiVersion"].text().ends_with("/v1beta1") {
        enable_explicitly(&mut file, scenario);
    }
    overrides.compare_given(SETTING, &before, &file, "some scenarios set it");
    if is_as_released {
        return file;
    }
    if let Placement::OutsideCluster(addresses) = placement {
        let before = file.clone();
        overlay(&mut file, &addresses.settings(scenario));
        overrides.compare_given(SETTING, &before, &file, "the manager runs outside a pod");
    }
    let serves_visibility = matches!(placement, Placement::OutsideCluster(_))
        && !scenario["visibilityServer"].is_null();
    for (settings, reason) in [
        (
            json!({"leaderElection": {"leaderElect": false}}),
            "a leader that loses its API server exits, which would count as a crash",
        ),
        (
            json!({"featureGates": {"VisibilityOnDemand": serves_visibility}}),
            "its API is installed only for the scenarios that read it",
        ),
    ] {
        let before = file.clone();
        overlay(&mut file, &settings);
        overrides.compare(SETTING, &before, &file, reason);
    }
    file
}

/// A `Configuration` split into the file and the flag that the manager is given.
pub struct Launch {
    pub file: Value,
    /// The value of `--feature-gates`. Older releases accept gates only in that flag.
    pub gates: String,
}

impl Launch {
    pub fn of(mut file: Value) -> Self {
        let gates = take(&mut file, &["featureGates"]).unwrap_or_default();
        let gates = gates.as_object().into_iter().flatten();
        let gates = Vec::from_iter(gates.map(|(gate, on)| format!("{gate}={on}"))).join(",");
        Self { file, gates }
    }
}

/// In v1beta2 a feature is on if its block is present. v1beta1 also needs `enable: true`.
fn enable_explicitly(file: &mut Value, scenario: &Value) {
    for block in ["waitForPodsReady", "fairSharing"]
        .into_iter()
        .filter(|block| !scenario[block].is_null())
    {
        put(file, &[block, "enable"], json!(true));
    }
    if !scenario["waitForPodsReady"].is_null()
        && scenario["waitForPodsReady"]["blockAdmission"].is_null()
    {
        put(file, &["waitForPodsReady", "blockAdmission"], json!(false));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layers_settings_and_moves_gates_to_the_flag() {
        let own = json!({"apiVersion": "config/v1beta1", "webhook": {"port": 1}, "gone": 1, "featureGates": {"A": true, "B": true}});
        let scenario = json!({"gone": null, "waitForPodsReady": {}, "webhook": {"port": 2}, "featureGates": {"B": false}});
        let (placement, mut overrides) =
            (Placement::Pod { is_disrupted: true }, Overrides::of("t"));
        let launch = Launch::of(compose(&own, &scenario, placement, &mut overrides));
        assert_eq!(launch.gates, "A=true,B=false,VisibilityOnDemand=false");
        assert_eq!(
            launch.file,
            json!({
                "apiVersion": "config/v1beta1",
                "webhook": {"port": 2},
                "integrations": {"frameworks": ["batch/job"]},
                "leaderElection": {"leaderElect": false},
                "waitForPodsReady": {"enable": true, "blockAdmission": false},
            })
        );
        assert_eq!(
            Vec::from_iter(overrides.all.iter().map(|it| it.what.as_str())),
            [
                "setting featureGates.B",
                "setting featureGates.VisibilityOnDemand",
                "setting gone",
                "setting leaderElection.leaderElect",
                "setting webhook.port"
            ]
        );
    }

    #[test]
    fn a_pod_that_no_scenario_touches_is_configured_as_released() {
        let own = json!({"integrations": {"frameworks": ["batch/job", "pod"]}});
        let (placement, mut overrides) = (
            Placement::Pod {
                is_disrupted: false,
            },
            Overrides::of("t"),
        );
        assert_eq!(compose(&own, &Value::Null, placement, &mut overrides), own);
        assert!(overrides.all.is_empty());
    }
}
