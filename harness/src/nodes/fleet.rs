//! The labels, status and taints of the nodes that belong to one scenario.

use serde_json::{Value, json};

use super::kubelet;
use crate::util::version::Version;
use kueue_conformance_checks::{Object, items, label, topology};

/// The labels of the levels of a fleet, widest first, by the word that steps use.
pub const LEVELS: [(&str, &str); 3] = [
    ("block", "kueue-conformance/block"),
    ("rack", "kueue-conformance/rack"),
    ("node", topology::HOSTNAME),
];

/// Whether a pod may run only on the nodes that its scenario has described.
pub fn is_for_fleet(pod: &Value) -> bool {
    pod["spec"]["nodeSelector"][label::FLEET].is_string()
}

/// What a kubelet reports beside its node's capacity.
pub fn reported_status(is_ready: bool, kubelet: Version) -> Value {
    let (now, (status, reason)) = (
        kubelet::now(),
        if is_ready {
            ("True", "KubeletReady")
        } else {
            ("False", "KubeletNotReady")
        },
    );
    json!({
        "nodeInfo": {"kubeletVersion": format!("v{kubelet}")},
        "conditions": [{"type": "Ready", "status": status, "reason": reason, "message": "", "lastHeartbeatTime": now, "lastTransitionTime": now}],
    })
}

/// The keys of the taints that Kubernetes derives from a node's conditions and its cordon.
pub fn derived_taints(node: &Value) -> impl Iterator<Item = &str> {
    let keys = items(&node["spec"]["taints"])
        .iter()
        .map(|it| it["key"].text());
    keys.filter(|it| it.starts_with("node.kubernetes.io/"))
}
