//! Objects for unit tests, each a default changed by a JSON merge patch.

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::api::Workload;

pub fn decode<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_str(&value.to_string()).unwrap()
}

pub fn merged(mut base: Value, change: Value) -> Value {
    json_patch::merge(&mut base, &change);
    base
}

pub fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// A condition with status True. `kind` is `Type` or `Type/Reason`.
pub fn condition_at(kind: &str, second: i64) -> Value {
    let (kind, reason) = kind.split_once('/').unwrap_or((kind, kind));
    json!({"type": kind, "status": "True", "reason": reason, "message": format!("{kind} said"), "lastTransitionTime": at(second)})
}

pub fn with_conditions(kinds: &[&str]) -> Value {
    let conditions: Vec<Value> = kinds.iter().map(|kind| condition_at(kind, 0)).collect();
    json!({"status": {"conditions": conditions}})
}

pub fn check(name: &str, state: &str) -> Value {
    json!({"name": name, "state": state, "lastTransitionTime": at(0)})
}

pub fn with_check(state: &str) -> Value {
    json!({"status": {"admissionChecks": [check("check", state)]}})
}

pub fn evicted_before() -> Value {
    json!({"status": {"schedulingStats": {"evictions": [{"reason": "Preempted", "underlyingCause": "", "count": 1}]}}})
}

pub fn pod_set(name: &str, count: i32, resources: Value) -> Value {
    json!({"name": name, "count": count, "template": {"spec": {"containers": [{"name": name, "resources": resources}]}}})
}

/// Workload `team/work` of Job `job`, with quota for two pods and one pending check.
pub fn workload(change: Value) -> Workload {
    let base = json!({
        "metadata": {
            "namespace": "team", "name": "work", "uid": "work-uid",
            "ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": "job", "uid": "job-uid", "controller": true}],
        },
        "spec": {"queueName": "queue", "podSets": [pod_set("main", 2, json!({"requests": {"cpu": "1"}}))]},
        "status": {
            "conditions": [condition_at("QuotaReserved", 0)],
            "admission": {"clusterQueue": "queue", "podSetAssignments": [{"name": "main", "flavors": {"cpu": "spot"}}]},
            "admissionChecks": [check("check", "Pending")],
        },
    });
    decode(merged(base, change))
}
