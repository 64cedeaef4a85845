//! Checks that queues become active, and that deleted objects go away.

use serde_json::Value;

use super::{Snapshot, dispatch, first_error, provisioning, workloads};
use crate::{
    Kind, MAX_COHORT_DEPTH, Object, history::State, invariants::usage, items, kind, label,
};

pub fn deletions_end(snapshot: &Snapshot) -> Result<(), String> {
    let state = snapshot.state;
    let stuck = state
        .everything()
        .filter(|object| object.is_terminating() && !is_in_use(state, object))
        .filter(|object| {
            items(&object["metadata"]["finalizers"])
                .iter()
                .any(is_kueues)
        });
    first_error(stuck.map(|object| {
        format!(
            "{} {} is terminating, with the finalizers {}",
            object["kind"].text(),
            object.name(),
            object["metadata"]["finalizers"]
        )
    }))
}

fn is_kueues(finalizer: &Value) -> bool {
    finalizer.text().contains(kind::KUEUE)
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
                .get(kind::WORKLOAD, &object.sibling(group))
                .is_some_and(|it| !it.is("Finished"))
    } else if of_kind == kind::TOPOLOGY.name {
        state
            .all(kind::FLAVOR)
            .any(|it| it["spec"]["topologyName"] == name)
    } else if of_kind == kind::FLAVOR.name {
        holders.any(|queue_or_cohort| flavors(queue_or_cohort).any(|flavor| flavor == name))
    } else {
        of_kind == kind::ADMISSION_CHECK.name
            && holders.any(|queue_or_cohort| checks(queue_or_cohort).any(|check| check == name))
    }
}

pub fn activity_is_right(snapshot: &Snapshot) -> Result<(), String> {
    let state = snapshot.state;
    let rules: [(Kind, Expectation); 3] = [
        (kind::ADMISSION_CHECK, check_is_active),
        (kind::CLUSTER_QUEUE, cluster_queue_is_active),
        (kind::LOCAL_QUEUE, local_queue_is_active),
    ];
    first_error(rules.into_iter().filter_map(|(kind, expectation)| {
        let mut objects = state.all(kind).filter(|it| !it.is_terminating());
        let wrong = objects.find(|it| expectation(snapshot, it) == Some(!it.is("Active")))?;
        let message = &wrong.condition("Active").unwrap_or(&Value::Null)["message"];
        Some(match wrong.is("Active") {
            true => format!("{} {} is still active", kind.name, wrong.name()),
            false => format!(
                "{} {} is not active: {}",
                kind.name,
                wrong.name(),
                message.text()
            ),
        })
    }))
}

/// Whether an object must be active or must not be, or `None` if other rules decide.
type Expectation = fn(&Snapshot, &Value) -> Option<bool>;

fn check_is_active(&Snapshot { state, .. }: &Snapshot, check: &Value) -> Option<bool> {
    let parameters = &check["spec"]["parameters"];
    let config = |kind: Kind| {
        (parameters["kind"] == kind.name).then(|| state.get(kind, parameters["name"].text()))
    };
    match check["spec"]["controllerName"].text() {
        provisioning::CONTROLLER => Some(config(kind::PROVISIONING_CONFIG)?.is_some()),
        dispatch::CONTROLLER => match config(kind::MULTIKUEUE_CONFIG)? {
            None => Some(false),
            Some(config) => match dispatch::active_workers(state, config) {
                0 => Some(false),
                active => (active == items(&config["spec"]["clusters"]).len()
                    && config["spec"]["quotaManagement"] != "Automated")
                    .then_some(true),
            },
        },
        _ => None,
    }
}

/// Several checks, a check for only some flavors or a cycle of cohorts may keep a queue
/// inactive although it has all that it names.
fn cluster_queue_is_active(snapshot: &Snapshot, queue: &Value) -> Option<bool> {
    let state = snapshot.state;
    let flavors: Option<Vec<_>> = flavors(queue)
        .map(|it| state.get(kind::FLAVOR, it))
        .collect();
    let check = |name| {
        state
            .get(kind::ADMISSION_CHECK, name)
            .filter(|it| it.is("Active"))
    };
    let checks: Option<Vec<_>> = checks(queue).map(check).collect();
    let Some((flavors, checks)) = flavors.zip(checks).filter(|_| is_open(queue)) else {
        return Some(false);
    };
    let rules = items(&queue["spec"]["admissionChecksStrategy"]["admissionChecks"]);
    let topologies = flavors
        .iter()
        .filter_map(|it| it["spec"]["topologyName"].as_str());
    let topologies = Vec::from_iter(topologies.map(|it| state.get(kind::TOPOLOGY, it)));
    // The manager of a MultiKueue places nothing itself.
    if snapshot.has_topologies() && rules.is_empty() && topologies.contains(&None) {
        return Some(false);
    }
    let parent = |name: &&str| state.get(kind::COHORT, name)?["spec"]["parentName"].as_str();
    let mut cohorts = std::iter::successors(queue["spec"]["cohortName"].as_str(), parent);
    let is_simple = rules.len() <= 1
        && rules.iter().all(|rule| rule["onFlavors"].is_null())
        && cohorts.nth(MAX_COHORT_DEPTH).is_none()
        && topologies
            .iter()
            .all(|it| snapshot.has_topologies() && it.is_some_and(|it| !it.is_terminating()))
        && !flavors.iter().chain(&checks).any(|it| it.is_terminating());
    is_simple.then_some(true)
}

fn local_queue_is_active(&Snapshot { state, .. }: &Snapshot, queue: &Value) -> Option<bool> {
    let behind = state.get(kind::CLUSTER_QUEUE, queue["spec"]["clusterQueue"].text());
    Some(is_open(queue) && behind.is_some_and(|it| it.is("Active")))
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
