//! The `Configuration` that a manager is started with.

use std::path::Path;

use serde_json::{Value, json};

use super::TargetError;
use crate::{
    api::{Object, put, take},
    text, yaml,
};

pub fn read(path: &Path) -> Result<Value, TargetError> {
    let problem = match yaml::value(&text::read(path)?) {
        Ok(configuration) if configuration["kind"] == "Configuration" => return Ok(configuration),
        Ok(_) => "it lacks `kind: Configuration`".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(TargetError::Configuration {
        path: path.to_owned(),
        problem,
    })
}

/// Maps merge, a null inside a map removes its key, and all else replaces.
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

pub struct Launch {
    pub file: Value,
    /// The value of `--feature-gates`. Older releases take gates only there.
    pub gates: String,
}

/// Lays the scenario's settings, and then the harness's addresses, over the target's own.
pub fn compose(own: &Value, scenario: &Value, addresses: &Value) -> Launch {
    let mut file = for_scenario(own, scenario);
    overlay(&mut file, addresses);
    // That server listens on every address.
    overlay(
        &mut file,
        &json!({"featureGates": {"VisibilityOnDemand": false}}),
    );
    launch(file)
}

/// For a manager in its own Deployment: as released, unless the scenario configures or disturbs it.
pub fn for_pod(own: &Value, scenario: &Value, is_disturbed: bool) -> Launch {
    if is_disturbed {
        // A leader that loses its API server exits, which must not count as a crash.
        compose(
            own,
            scenario,
            &json!({"leaderElection": {"leaderElect": false}}),
        )
    } else if scenario.is_null() {
        launch(own.clone())
    } else {
        launch(for_scenario(own, scenario))
    }
}

pub fn for_scenario(own: &Value, scenario: &Value) -> Value {
    let mut file = own.clone();
    // Other integrations need CRDs that are not here, or would put every pod through the manager.
    overlay(
        &mut file,
        &json!({"integrations": {"frameworks": ["batch/job"]}}),
    );
    overlay(&mut file, scenario);
    if file["apiVersion"].text().ends_with("/v1beta1") {
        enable_explicitly(&mut file, scenario);
    }
    file
}

fn launch(mut file: Value) -> Launch {
    let gates = take(&mut file, &["featureGates"]).unwrap_or_default();
    let gates: Vec<_> = gates
        .as_object()
        .into_iter()
        .flatten()
        .map(|(gate, on)| format!("{gate}={on}"))
        .collect();
    Launch {
        file,
        gates: gates.join(","),
    }
}

/// In v1beta2 a block's presence turns its feature on; v1beta1 wants to be told.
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
        let own = json!({"apiVersion": "config/v1beta1", "webhook": {"port": 1, "host": "h"}, "gone": 1, "featureGates": {"A": true}});
        let scenario = json!({"gone": null, "waitForPodsReady": {}, "webhook": {"port": 2}});
        let launch = compose(&own, &scenario, &json!({"webhook": {"port": 3}}));
        assert_eq!(launch.gates, "A=true,VisibilityOnDemand=false");
        assert_eq!(
            launch.file,
            json!({
                "apiVersion": "config/v1beta1",
                "webhook": {"port": 3, "host": "h"},
                "integrations": {"frameworks": ["batch/job"]},
                "waitForPodsReady": {"enable": true, "blockAdmission": false},
            })
        );
    }
}
