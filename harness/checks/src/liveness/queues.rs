//! Checks that queues become active, and that deleted objects go away.

use serde_json::Value;

use super::{Snapshot, first_error, workloads};
use crate::{Object, history::State, invariants::usage, items, kind, label};

pub fn deletions_end(snapshot: &Snapshot) -> Result<(), String> {
    let state = snapshot.state;
    let stuck = state
        .everything()
        .filter(|object| object.is_terminating() && !is_in_use(state, object));
    first_error(stuck.map(|object| {
        format!(
            "{} {} is terminating, with the finalizers {}",
            object["kind"].text(),
            object.name(),
            object["metadata"]["finalizers"]
        )
    }))
}

fn is_in_use(state: &State, object: &Value) -> bool {
    let (name, of_kind) = (object.name(), object["kind"].text());
    let mut holders = state
        .all(kind::CLUSTER_QUEUE)
        .chain(state.all(kind::COHORT));
    if of_kind == kind::CLUSTER_QUEUE.name {
        workloads::reserved(state).any(|workload| usage::cluster_queue(workload) == name)
    } else if let Some(group) = object.label_or_annotation(label::POD_GROUP) {
        // A group keeps a pod that has gone until another replaces it.
        of_kind == kind::POD.name
            && state
                .get(kind::WORKLOAD, group)
                .is_some_and(|it| !it.is("Finished"))
    } else if of_kind == kind::FLAVOR.name {
        holders.any(|queue_or_cohort| flavors(queue_or_cohort).any(|flavor| flavor == name))
    } else {
        of_kind == kind::ADMISSION_CHECK.name
            && holders.any(|queue_or_cohort| checks(queue_or_cohort).any(|check| check == name))
    }
}

/// Skips the queues that other rules may keep inactive: those with several checks, a check for only
/// some flavors, a topology, or a cohort with a parent.
pub fn complete_queues_are_active(snapshot: &Snapshot) -> Result<(), String> {
    let state = snapshot.state;
    let present = |kind, name: &str| state.get(kind, name).filter(|it| !it.is_terminating());
    let is_simple = |queue: &&Value| {
        let rules = items(&queue["spec"]["admissionChecksStrategy"]["admissionChecks"]);
        let cohort = state.get(kind::COHORT, queue["spec"]["cohortName"].text());
        cohort.is_none_or(|cohort| cohort["spec"]["parentName"].is_null())
            && rules.len() <= 1
            && rules.iter().all(|rule| rule["onFlavors"].is_null())
    };
    let has_dependencies = |queue: &&Value| {
        let is_plain = |flavor: &Value| flavor["spec"]["topologyName"].is_null();
        let is_active = |check: &Value| check.is("Active");
        is_open(queue)
            && flavors(queue).all(|name| present(kind::FLAVOR, name).is_some_and(is_plain))
            && checks(queue).all(|name| present(kind::ADMISSION_CHECK, name).is_some_and(is_active))
    };
    let queues = state.all(kind::CLUSTER_QUEUE);
    let due = queues.filter(is_simple).filter(has_dependencies);
    first_error(due.filter(|queue| !queue.is("Active")).map(|queue| {
        let condition = queue.condition("Active").unwrap_or(&Value::Null);
        format!(
            "ClusterQueue {} is not active: {}",
            queue.name(),
            condition["message"].text()
        )
    }))
}

/// Whether a ClusterQueue or LocalQueue is neither stopped nor being deleted.
pub fn is_open(queue: &Value) -> bool {
    !queue.is_terminating() && matches!(queue["spec"]["stopPolicy"].text(), "" | "None")
}

fn flavors(queue_or_cohort: &Value) -> impl Iterator<Item = &str> {
    let groups = items(&queue_or_cohort["spec"]["resourceGroups"]).iter();
    groups
        .flat_map(|group| items(&group["flavors"]))
        .map(|flavor| flavor["name"].text())
}

fn checks(queue: &Value) -> impl Iterator<Item = &str> {
    let rules = items(&queue["spec"]["admissionChecksStrategy"]["admissionChecks"]);
    rules.iter().map(|rule| rule["name"].text())
}
