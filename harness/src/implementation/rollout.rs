//! What the harness changes in a release's Deployment.

use serde_json::{Value, json};

use super::{
    command_line::{CONFIG, Word},
    invocation::Invocation,
    manifests::manager_container,
    overrides::Overrides,
};
use kueue_conformance_checks::{Object, items, put};

/// The proxy in front of the metrics of Kueue v0.9 and older.
const RETIRED_SIDECAR: &str = "gcr.io/kubebuilder/kube-rbac-proxy";
const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
/// The name of the ConfigMap that the harness adds if the manifests have none that it can change.
pub const OWN_CONFIG_MAP: &str = "kueue-conformance-configuration";
pub const OWN_KEY: &str = "configuration.yaml";

#[derive(Default)]
pub struct Changes<'a> {
    pub image: Option<&'a str>,
    /// Whether the image was loaded onto the nodes. It may not be in any registry.
    pub is_loaded: bool,
    pub gates: &'a str,
    pub has_own_config_map: bool,
    /// Whether to run one replica, because leader election is off.
    pub is_single: bool,
    /// Whether to keep the manager off the nodes that scenarios drain or lose.
    pub is_pinned: bool,
}

pub fn deployment(
    released: &Value,
    invocation: &Invocation,
    changes: &Changes,
    overrides: &mut Overrides,
) -> Value {
    let mut deployment = released.clone();
    let owner = format!("Deployment {}", released.name());
    let mut edit = |is_needed: bool, reason: &str, change: &dyn Fn(&mut Value)| {
        if is_needed {
            let before = deployment.clone();
            change(&mut deployment);
            overrides.compare(&owner, &before, &deployment, reason);
        }
    };
    edit(changes.is_single, "there is no leader election", &|it| {
        put(it, &["spec", "replicas"], json!(1));
    });
    edit(true, "its registry has been shut down", &|it| {
        in_pod(it, |pod| {
            let containers = pod.get_mut("containers").and_then(Value::as_array_mut);
            if let Some(containers) = containers {
                containers.retain(|it| !it["image"].text().starts_with(RETIRED_SIDECAR));
            }
        });
    });
    let reason = "the manager stays off the nodes that scenarios drain and lose";
    edit(changes.is_pinned, reason, &|it| {
        in_pod(it, |pod| {
            append(
                pod,
                "tolerations",
                json!({"key": CONTROL_PLANE, "operator": "Exists"}),
            );
            put(pod, &["nodeSelector", CONTROL_PLANE], json!(""));
        });
    });
    edit(
        changes.image.is_some(),
        "this is the image under test",
        &|it| {
            in_manager(it, |manager| put(manager, &["image"], json!(changes.image)));
        },
    );
    edit(
        changes.is_loaded,
        "the image is loaded from this machine",
        &|it| {
            in_manager(it, |manager| {
                put(manager, &["imagePullPolicy"], json!("IfNotPresent"))
            });
        },
    );
    // Changes to arguments and settings are recorded where they are made, so they are not compared
    // here.
    in_manager(&mut deployment, |manager| {
        set_command_line(manager, invocation, changes)
    });
    if changes.has_own_config_map {
        let (name, path) = (OWN_CONFIG_MAP, format!("/{OWN_CONFIG_MAP}"));
        in_pod(&mut deployment, |pod| {
            append(
                pod,
                "volumes",
                json!({"name": name, "configMap": {"name": name}}),
            );
        });
        in_manager(&mut deployment, |manager| {
            append(
                manager,
                "volumeMounts",
                json!({"name": name, "mountPath": path}),
            );
        });
    }
    deployment
}

fn in_pod(deployment: &mut Value, change: impl FnOnce(&mut Value)) {
    if let Some(pod) = deployment.pointer_mut("/spec/template/spec") {
        change(pod);
    }
}

fn in_manager(deployment: &mut Value, change: impl FnOnce(&mut Value)) {
    in_pod(deployment, |pod| {
        if let Some(manager) = pod.pointer_mut(&format!("/containers/{}", manager_container(pod))) {
            change(manager);
        }
    });
}

fn append(object: &mut Value, list: &str, item: Value) {
    let longer = json!([items(&object[list]), &[item]].concat());
    put(object, &[list], longer);
}

fn set_command_line(manager: &mut Value, invocation: &Invocation, changes: &Changes) {
    let written = |word: &Word| word.written.clone();
    let mut words = Vec::from_iter(invocation.program.iter().map(written));
    if !items(&manager["command"]).is_empty() {
        put(manager, &["command"], json!(std::mem::take(&mut words)));
    }
    words.extend(invocation.arguments.program.iter().map(written));
    for flag in &invocation.arguments.flags {
        if !(changes.has_own_config_map && flag.name == CONFIG) {
            words.extend(flag.words.iter().map(written));
        }
    }
    if changes.has_own_config_map {
        words.push(format!("--config=/{OWN_CONFIG_MAP}/{OWN_KEY}"));
    }
    if !changes.gates.is_empty() {
        words.push(format!("--feature-gates={}", changes.gates));
    }
    if !(words.is_empty() && manager["args"].is_null()) {
        put(manager, &["args"], json!(words));
    }
}
