//! What the harness changes in a release's ConfigMap and Deployment.

use serde_json::{Value, json};

use super::manifests::manager_container;
use crate::api::{Object, items, put};

const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
const GATES: &str = "--feature-gates=";

#[derive(Default)]
pub struct Changes<'a> {
    pub image: Option<&'a str>,
    /// The image is on the nodes already, and may be nowhere else.
    pub is_loaded: bool,
    pub arguments: &'a [String],
    pub gates: &'a str,
    /// One replica, as there is no leader election.
    pub is_single: bool,
    /// Keeps the manager off the nodes that scenarios drain and lose.
    pub is_pinned: bool,
}

pub fn deployment(released: &Value, changes: &Changes) -> Value {
    let mut deployment = released.clone();
    if changes.is_single {
        put(&mut deployment, &["spec", "replicas"], json!(1));
    }
    let Some(pod) = deployment.pointer_mut("/spec/template/spec") else {
        return deployment;
    };
    if changes.is_pinned {
        let toleration = json!({"key": CONTROL_PLANE, "operator": "Exists"});
        let tolerations = json!([items(&pod["tolerations"]), &[toleration]].concat());
        put(pod, &["tolerations"], tolerations);
        put(pod, &["nodeSelector", CONTROL_PLANE], json!(""));
    }
    if let Some(manager) = pod.pointer_mut(&format!("/containers/{}", manager_container(pod))) {
        if let Some(image) = changes.image {
            put(manager, &["image"], json!(image));
        }
        if changes.is_loaded {
            put(manager, &["imagePullPolicy"], json!("IfNotPresent"));
        }
        let arguments = arguments(items(&manager["args"]), changes);
        if !arguments.is_empty() {
            put(manager, &["args"], json!(arguments));
        }
    }
    deployment
}

fn arguments(released: &[Value], changes: &Changes) -> Vec<String> {
    let mut all: Vec<_> = released.iter().map(|word| word.text().to_owned()).collect();
    all.extend_from_slice(changes.arguments);
    if !changes.gates.is_empty() {
        // Of two such flags only the last would count.
        match all.iter_mut().rfind(|word| word.starts_with(GATES)) {
            Some(flag) => *flag = format!("{flag},{}", changes.gates),
            None => all.push(format!("{GATES}{}", changes.gates)),
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    fn released() -> Value {
        let containers = json!([
            {"name": "proxy", "image": "proxy:1"},
            {"name": "manager", "image": "kueue:1", "imagePullPolicy": "Always", "args": ["--feature-gates=A=true"]},
        ]);
        json!({"spec": {"replicas": 2, "template": {"spec": {"containers": containers}}}})
    }

    #[test]
    fn without_a_reason_nothing_changes() {
        assert_eq!(deployment(&released(), &Changes::default()), released());
    }

    #[test]
    fn changes_reach_the_manager_and_not_its_proxy() {
        let changes = Changes {
            image: Some("mine:2"),
            is_loaded: true,
            arguments: &["--v=2".to_owned()],
            gates: "B=false",
            is_single: true,
            is_pinned: true,
        };
        let manager = json!({"name": "manager", "image": "mine:2", "imagePullPolicy": "IfNotPresent", "args": ["--feature-gates=A=true,B=false", "--v=2"]});
        let pod = json!({
            "containers": [{"name": "proxy", "image": "proxy:1"}, manager],
            "nodeSelector": {CONTROL_PLANE: ""},
            "tolerations": [{"key": CONTROL_PLANE, "operator": "Exists"}],
        });
        assert_eq!(
            deployment(&released(), &changes),
            json!({"spec": {"replicas": 1, "template": {"spec": pod}}})
        );
    }
}
