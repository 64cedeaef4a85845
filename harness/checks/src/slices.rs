//! Elastic jobs, whose Workloads are slices: a larger one replaces the one that runs.

use serde_json::Value;

use crate::{Object, history::State, items, kind, label};

const REPLACEMENT_FOR: &str = "kueue.x-k8s.io/workload-slice-replacement-for";

/// Whether the object is an elastic job, or one of its slices.
pub fn is_elastic(object: &Value) -> bool {
    object["metadata"]["annotations"][label::ELASTIC] == "true"
}

/// Whether a pod waits for a slice that covers it.
pub fn is_gated(pod: &Value) -> bool {
    items(&pod["spec"]["schedulingGates"])
        .iter()
        .any(|it| it["name"] == label::ELASTIC)
}

/// Whether a larger slice has taken this one's place.
pub fn is_replaced(slice: &Value) -> bool {
    slice
        .condition("Finished")
        .is_some_and(|it| it["reason"] == "WorkloadSliceReplaced")
}

/// The slice that this one is to replace, while that still holds quota.
pub fn to_replace<'a>(state: &'a State, slice: &Value) -> Option<&'a Value> {
    let (_, name) = slice["metadata"]["annotations"][REPLACEMENT_FOR]
        .as_str()?
        .split_once('/')?;
    let is_of_same_job = |it: &Value| {
        it.owners()
            .iter()
            .any(|owner| slice.owners().contains(owner))
    };
    state
        .get(kind::WORKLOAD, &slice.sibling(name))
        .filter(|it| it.holds_quota() && is_of_same_job(it))
}

/// Whether the slice's replacement has reserved quota, which includes what this one holds.
pub(crate) fn is_superseded(state: &State, slice: &Value) -> bool {
    replacement(state, slice).is_some()
}

/// The slice that has reserved quota to replace this one.
pub(crate) fn replacement<'a>(state: &'a State, slice: &Value) -> Option<&'a Value> {
    is_elastic(slice).then_some(())?;
    let replaces = |it: &Value| to_replace(state, it).is_some_and(|it| it.uid() == slice.uid());
    state
        .all(kind::WORKLOAD)
        .find(|it| it.holds_quota() && replaces(it))
}

/// The admitted pods of a pod set, or fewer if its job has shrunk since.
pub(crate) fn admitted_count(slice: &Value, pod_set: &str) -> i64 {
    let count_in =
        |list: &Value| items(list).iter().find(|it| it["name"] == pod_set)?["count"].as_i64();
    let asked = count_in(&slice["spec"]["podSets"]).unwrap_or_default();
    count_in(&slice["status"]["admission"]["podSetAssignments"]).map_or(asked, |it| it.min(asked))
}
