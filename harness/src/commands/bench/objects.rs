//! The Kubernetes objects that the loads create.

use serde_json::{Value, json};

use crate::implementation::overlay;
use kueue_conformance_checks::label;

pub const NAMESPACE: &str = "bench";
pub const FLAVOR: &str = "default";
pub const QUEUES: usize = 30;
const COHORTS: usize = 5;

/// Returns the name of the LocalQueue and ClusterQueue for the Job or Workload with this number.
pub fn queue(number: usize) -> String {
    queue_name(number % QUEUES)
}

fn queue_name(queue: usize) -> String {
    format!("queue-{queue}")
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
    json!({"metadata": {"name": queue_name(number)}, "spec": spec})
}

pub fn local_queue(number: usize) -> Value {
    json!({"metadata": {"name": queue_name(number), "namespace": NAMESPACE}, "spec": {"clusterQueue": queue_name(number)}})
}

fn template(cpu: impl ToString) -> Value {
    json!({"spec": {
        "restartPolicy": "Never",
        "containers": [{"name": "main", "image": "none", "resources": {"requests": {"cpu": cpu.to_string()}}}],
    }})
}

pub fn job(number: usize) -> Value {
    job_for(number, number % QUEUES, "1")
}

pub fn job_for(number: usize, queue: usize, cpu: &str) -> Value {
    json!({
        "metadata": {"name": format!("job-{number}"), "namespace": NAMESPACE, "labels": {label::QUEUE: queue_name(queue)}},
        "spec": {"suspend": true, "template": template(cpu)},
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
