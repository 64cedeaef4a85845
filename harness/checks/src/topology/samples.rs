//! A small fleet and its Workloads, for tests.

use std::sync::Arc;

use serde_json::{Value, json};

use super::HOSTNAME;
use crate::{
    Kind, Object,
    history::{Entry, History, State},
    label,
};

pub const RACK: &str = "rack";

/// The flavor `default` with its Topology, and the nodes `r1-n1` to `r2-n2` with 3 cpu each.
pub fn fleet() -> Vec<Value> {
    let mut objects = Vec::from(["r1-n1", "r1-n2", "r2-n1", "r2-n2"].map(node));
    objects.extend([
        json!({"kind": "Topology", "metadata": {"name": "racks"}, "spec": {"levels": [{"nodeLabel": RACK}, {"nodeLabel": HOSTNAME}]}}),
        json!({"kind": "ResourceFlavor", "metadata": {"name": "default"}, "spec": {"topologyName": "racks", "nodeLabels": {label::FLEET: "default"}}}),
    ]);
    objects
}

pub fn node(name: &str) -> Value {
    json!({
        "kind": "Node",
        "metadata": {"name": name, "labels": {label::FLEET: "default", RACK: name[..2], HOSTNAME: name}},
        "status": {"allocatable": {"cpu": "3", "pods": "110"}, "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

pub fn pod_spec(cpu: i64) -> Value {
    json!({"containers": [{"resources": {"requests": {"cpu": cpu}}}]})
}

/// An admitted Workload of pods with 1 cpu, whose Job has the UID `job-NAME`.
pub fn workload(name: &str, request: Value, nodes: &[(&str, i64)]) -> Value {
    let count: i64 = nodes.iter().map(|it| it.1).sum();
    let domains = Vec::from_iter(
        nodes
            .iter()
            .map(|(node, count)| json!({"values": [node], "count": count})),
    );
    json!({
        "kind": "Workload",
        "metadata": {"name": name, "ownerReferences": [{"kind": "Job", "uid": format!("job-{name}")}]},
        "spec": {"podSets": [{"name": "main", "count": count, "topologyRequest": request, "template": {"spec": pod_spec(1)}}]},
        "status": {
            "conditions": [{"type": "QuotaReserved", "status": "True"}, {"type": "Admitted", "status": "True"}],
            "admission": {"podSetAssignments": [{"name": "main", "count": count, "flavors": {"cpu": "default"}, "topologyAssignment": {"levels": [HOSTNAME], "domains": domains}}]},
        },
    })
}

/// A pod of that Workload's Job, which is bound to a node, or else gated.
pub fn pod(name: &str, workload: &str, node: Option<&str>) -> Value {
    let mut spec = pod_spec(1);
    match node {
        Some(node) => spec["nodeName"] = json!(node),
        None => spec["schedulingGates"] = json!([{"name": super::GATE}]),
    }
    json!({"kind": "Pod", "metadata": {"name": name, "ownerReferences": [{"kind": "Job", "uid": format!("job-{workload}")}]}, "spec": spec})
}

/// One write for each object. The implementation has seen each before the next.
pub fn history(objects: Vec<Value>) -> History {
    let entry = |(revision, mut object): (u64, Value)| {
        object["metadata"]["uid"] = json!(object.name());
        object["metadata"]["resourceVersion"] = json!(revision.to_string());
        let kind = Kind::named(object["kind"].text()).unwrap();
        Entry {
            revision,
            at: Default::default(),
            kind,
            deleted: object["deleted"] == true,
            object: Arc::new(object),
        }
    };
    let entries = Vec::from_iter((1..).zip(objects).map(entry));
    History {
        settled: entries.iter().map(|it| it.revision).collect(),
        entries,
        ..History::default()
    }
}

pub fn state(history: &History) -> State {
    let mut state = State::default();
    history.entries.iter().for_each(|it| drop(state.apply(it)));
    state
}
