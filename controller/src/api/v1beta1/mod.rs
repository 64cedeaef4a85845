//! API version v1beta1, which is served by converting the stored v1beta2.
//!
//! This file lists the differences between the versions. `schema` derives the v1beta1 schemas from
//! them, and `convert` converts objects in both directions.

mod convert;
mod schema;
#[cfg(test)]
mod tests;
mod topology;

pub use convert::{UnknownVersion, convert};
pub use schema::add_to;
use serde_json::{Map, Value};

const OLD: &str = "v1beta1";
const NEW: &str = "v1beta2";

/// The kinds that the API server sends to the conversion webhook. A Cohort needs none, but has one
/// in Kueue, and the CRD must stay valid when either set of manifests is applied over the other.
pub const CONVERTED: [&str; 5] = [
    "ClusterQueue",
    "Cohort",
    "LocalQueue",
    "MultiKueueCluster",
    "Workload",
];

/// Fields of `metadata`, `spec` or `status` that conversion never reads or writes. Listing a field
/// here is only an optimization that avoids decoding it.
pub const UNTOUCHED: [&str; 11] = [
    "conditions",
    "creationTimestamp",
    "finalizers",
    "flavorsReservation",
    "labels",
    "ownerReferences",
    "podSets",
    "resourceGroups",
    "resourceRequests",
    "resourceVersion",
    "uid",
];

/// Fields that only changed their name: kind, `spec` or `status`, name in v1beta1, name in v1beta2.
const RENAMED: [(&str, &str, &str, &str); 4] = [
    ("ClusterQueue", "spec", "cohort", "cohortName"),
    ("LocalQueue", "status", "flavorUsage", "flavorsUsage"),
    ("LocalQueue", "status", "flavors", "flavorDetails"),
    (
        "Workload",
        "status",
        "accumulatedPastExexcutionTimeSeconds",
        "accumulatedPastExecutionTimeSeconds",
    ),
];

/// The fields of `flavorFungibility`, each with its v1beta1 synonym for `MayStopSearch`.
const MAY_STOP_SEARCH_SYNONYMS: [(&str, &str); 2] =
    [("whenCanBorrow", "Borrow"), ("whenCanPreempt", "Preempt")];

/// Each value of `priorityClassSource`, with the group and kind that it corresponds to.
const PRIORITY_SOURCES: [(&str, &str, &str); 2] = [
    (
        "kueue.x-k8s.io/workloadpriorityclass",
        "kueue.x-k8s.io",
        "WorkloadPriorityClass",
    ),
    (
        "scheduling.k8s.io/priorityclass",
        "scheduling.k8s.io",
        "PriorityClass",
    ),
];

type Fields = Map<String, Value>;

fn fields_at<'a>(value: &'a mut Value, pointer: &str) -> Option<&'a mut Fields> {
    value.pointer_mut(pointer)?.as_object_mut()
}

fn rename(fields: Option<&mut Fields>, from: &str, to: &str) {
    if let Some(fields) = fields
        && let Some(value) = fields.remove(from)
    {
        fields.insert(to.to_owned(), value);
    }
}
