//! Checks a scheduler's decisions against Kueue's documents, without making any.
//!
//! Every rule accepts each outcome that the documents permit. Where the outcome depends on something
//! that the recorded objects do not show, such as a race with an edit, the rule says nothing.

pub mod admissions;
pub(crate) mod fit;
pub mod pending;
pub mod preemptions;
pub mod preference;
mod window;

use serde_json::Value;

use crate::{
    MAX_COHORT_DEPTH, Object, history::State, invariants::usage, kind, quantity::Quantity,
};

/// A flavor and a resource.
type Key = (String, String);

fn nominal_quota(queue: &Value, (flavor, resource): &Key) -> Quantity {
    Quantity::of(&usage::resource_quota(queue, flavor, resource)["nominalQuota"])
        .unwrap_or_default()
}

fn priority(workload: &Value) -> i64 {
    workload["spec"]["priority"].number()
}

/// The ClusterQueue behind the LocalQueue that a Workload names.
fn cluster_queue_of<'a>(state: &'a State, workload: &Value) -> Option<&'a Value> {
    let local = state.local_queue_of(workload)?;
    state.get(kind::CLUSTER_QUEUE, local["spec"]["clusterQueue"].text())
}

/// The name of the cohort at the top of a queue's tree, if it is in one.
fn root_cohort<'a>(state: &'a State, queue: &'a Value) -> Option<&'a str> {
    let parent = |name: &&str| state.get(kind::COHORT, name)?["spec"]["parentName"].as_str();
    let own = queue["spec"]["cohortName"]
        .as_str()
        .filter(|name| !name.is_empty());
    std::iter::successors(own, parent)
        .take(MAX_COHORT_DEPTH)
        .last()
}

/// A preemption policy of a ClusterQueue, such as `withinClusterQueue`.
fn policy<'a>(queue: &'a Value, name: &str) -> &'a str {
    queue["spec"]["preemption"][name]
        .as_str()
        .unwrap_or("Never")
}

fn is_waiting(workload: &Value) -> bool {
    workload.is_active()
        && !workload.is_reserved()
        && !workload.is("Finished")
        && !workload.is_terminating()
}

/// Whether admission fair sharing may put any Workload of the queue before any other.
fn orders_by_usage(queue: &Value) -> bool {
    queue["spec"]["admissionScope"]["admissionMode"] == "UsageBasedAdmissionFairSharing"
}
