//! What the loads are made of.

use serde_json::{Value, json};

use crate::{api::label, target::overlay};

pub const NAMESPACE: &str = "bench";
pub const FLAVOR: &str = "default";
pub const QUEUES: usize = 30;
const COHORTS: usize = 5;

/// The name of both queues that get the Job or Workload of this number.
pub fn queue(number: usize) -> String {
    format!("queue-{}", number % QUEUES)
}

pub fn namespace() -> Value {
    json!({"metadata": {"name": NAMESPACE}})
}

pub fn flavor() -> Value {
    json!({"metadata": {"name": FLAVOR}})
}

pub fn cluster_queue(number: usize, quota: &Value, settings: &Value) -> Value {
    let mut cpu = json!({"name": "cpu"});
    overlay(&mut cpu, quota);
    let mut spec = json!({
        "cohortName": format!("cohort-{}", number % COHORTS),
        "namespaceSelector": {},
        "resourceGroups": [{"coveredResources": ["cpu"], "flavors": [{"name": FLAVOR, "resources": [cpu]}]}],
    });
    overlay(&mut spec, settings);
    json!({"metadata": {"name": queue(number)}, "spec": spec})
}

pub fn local_queue(number: usize) -> Value {
    json!({"metadata": {"name": queue(number), "namespace": NAMESPACE}, "spec": {"clusterQueue": queue(number)}})
}

fn template(cpu: u32) -> Value {
    json!({"spec": {
        "restartPolicy": "Never",
        "containers": [{"name": "main", "image": "none", "resources": {"requests": {"cpu": cpu.to_string()}}}],
    }})
}

pub fn job(number: usize) -> Value {
    json!({
        "metadata": {"name": format!("job-{number}"), "namespace": NAMESPACE, "labels": {label::QUEUE: queue(number)}},
        "spec": {"suspend": true, "template": template(1)},
    })
}

pub fn workload(class: &str, number: usize, cpu: u32, priority: i32) -> Value {
    json!({
        "metadata": {"name": format!("{class}-{number}"), "namespace": NAMESPACE},
        "spec": {"queueName": queue(number), "priority": priority, "podSets": [{"name": "main", "count": 1, "template": template(cpu)}]},
    })
}

pub fn condition(kind: &str, holds: bool, reason: &str) -> Value {
    json!({
        "type": kind, "status": if holds { "True" } else { "False" }, "reason": reason,
        "message": "Written by the benchmark", "lastTransitionTime": now(),
    })
}

pub fn now() -> String {
    let now = jiff::Timestamp::now();
    now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}
