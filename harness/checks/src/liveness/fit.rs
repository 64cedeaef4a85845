//! Checks that a Workload reserves quota if it fits its active queue's free nominal quota and
//! nothing is ahead of it.
//!
//! A case that would need a scheduler to decide, such as borrowing or affinity, counts as not
//! fitting.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    Snapshot, first_error,
    queues::is_open,
    workloads::{self, job_of, pods_left},
};
use crate::{
    Object,
    history::State,
    invariants::usage::{self, Reclaim, Usage},
    items, kind,
    quantity::Quantity,
};

pub fn fitting_workloads_reserve(snapshot: &Snapshot) -> Result<(), String> {
    let state = snapshot.state;
    // A LimitRange changes what a pod requests.
    if state.all(kind::LIMIT_RANGE).next().is_some() {
        return Ok(());
    }
    let usages: BTreeMap<_, _> = state
        .all(kind::CLUSTER_QUEUE)
        .map(|queue| (queue.name(), used(snapshot, queue)))
        .collect();
    let serving = state.all(kind::CLUSTER_QUEUE).filter(|queue| {
        is_open(queue) && queue.is("Active") && queue["spec"]["namespaceSelector"] == json!({})
    });
    first_error(serving.filter_map(|queue| {
        let free_quota = FreeQuota {
            state,
            queue,
            usages: &usages,
            reclaims: snapshot.reclaims(),
        };
        let (fitting, blocked): (Vec<_>, Vec<_>) =
            waiting(snapshot, queue).partition(|workload| free_quota.fits(workload));
        let priority = |workload: &Value| workload["spec"]["priority"].number();
        let blocking_priority = blocked
            .into_iter()
            .map(priority)
            .max()
            .filter(|_| queue["spec"]["queueingStrategy"] == "StrictFIFO");
        let workload = fitting
            .into_iter()
            .find(|workload| Some(priority(workload)) > blocking_priority)?;
        Some(format!(
            "Workload {} fits ClusterQueue {}, and has {}",
            workload.name(),
            queue.name(),
            workload.describe_conditions()
        ))
    }))
}

fn waiting<'a>(snapshot: &'a Snapshot, queue: &'a Value) -> impl Iterator<Item = &'a Value> {
    snapshot.state.all(kind::WORKLOAD).filter(move |workload| {
        let local = snapshot
            .state
            .get(kind::LOCAL_QUEUE, workload["spec"]["queueName"].text());
        let requeue_at = workload["status"]["requeueState"]["requeueAt"].text();
        local.is_some_and(|local| is_open(local) && local["spec"]["clusterQueue"] == queue.name())
            && workload.is_active()
            && !workload.is_reserved()
            && !workload.is("Finished")
            && !workload.is("WaitingForReplacementPods")
            && !workload.is_on_hold()
            && !requeue_at
                .parse()
                .is_ok_and(|at: Timestamp| at > snapshot.now)
    })
}

/// A queue's usage. A partially admitted Job counts for the pods that it may still run, whichever
/// way the implementation subtracts its reclaimable pods.
fn used(snapshot: &Snapshot, queue: &Value) -> Usage {
    let (state, mut sum) = (snapshot.state, Usage::new());
    for workload in workloads::reserved(state).filter(|it| usage::cluster_queue(it) == queue.name())
    {
        let left = job_of(state, workload).and_then(|(job_kind, job)| pods_left(job_kind, job));
        let reclaim = match snapshot.reclaims() {
            true => left.map_or(Reclaim::FromRequested, Reclaim::DownTo),
            false => Reclaim::Never,
        };
        for ((flavor, resource), amount) in usage::total([workload], reclaim) {
            usage::add(&mut sum, &flavor, &resource, amount);
        }
    }
    sum
}

struct FreeQuota<'a> {
    state: &'a State,
    queue: &'a Value,
    /// The usage of each ClusterQueue.
    usages: &'a BTreeMap<&'a str, Usage>,
    reclaims: bool,
}

impl FreeQuota<'_> {
    fn fits(&self, workload: &Value) -> bool {
        let is_blocked = workload
            .condition("QuotaReserved")
            .is_some_and(|condition| condition["reason"] == "Waiting");
        let [set] = items(&workload["spec"]["podSets"]) else {
            return false;
        };
        let pod = &set["template"]["spec"];
        let has_extras = ["affinity", "overhead", "resources", "runtimeClassName"]
            .iter()
            .any(|field| !pod[field].is_null());
        if is_blocked || has_extras {
            return false;
        }
        let reclaimable = workload["status"]["reclaimablePods"][0]["count"].number();
        let left = set["count"].number() - if self.reclaims { reclaimable } else { 0 };
        let count = set["minCount"].as_i64().unwrap_or(left).min(left);
        let mut wanted = requests(pod, count);
        let groups = items(&self.queue["spec"]["resourceGroups"]);
        let covers = |group: &Value, resource: &str| {
            items(&group["coveredResources"]).contains(&json!(resource))
        };
        if groups.iter().any(|group| covers(group, "pods")) {
            wanted.insert("pods", Quantity::ONE.share(count, 1));
        }
        let is_served = |resource: &&str| {
            let group = groups.iter().find(|group| covers(group, resource));
            group.is_some_and(|group| {
                let own = || wanted.iter().filter(|(other, _)| covers(group, other));
                items(&group["flavors"]).iter().any(|flavor| {
                    let name = flavor["name"].text();
                    self.flavor_matches(name, pod)
                        && own().all(|(resource, amount)| self.is_free(name, resource, *amount))
                })
            })
        };
        wanted.keys().all(is_served)
    }

    fn flavor_matches(&self, flavor: &str, pod: &Value) -> bool {
        let Some(flavor) = self.state.get(kind::FLAVOR, flavor) else {
            return false;
        };
        let spec = &flavor["spec"];
        let tolerates = |toleration: &Value, taint: &Value| {
            ["key", "value", "effect"]
                .iter()
                .all(|field| toleration[field] == taint[field])
        };
        let is_tolerated = |taint| {
            let mut tolerations = items(&pod["tolerations"])
                .iter()
                .chain(items(&spec["tolerations"]));
            tolerations.any(|toleration| tolerates(toleration, taint))
        };
        let mut selector = pod["nodeSelector"].as_object().into_iter().flatten();
        spec["topologyName"].is_null()
            && selector.all(|(key, value)| spec["nodeLabels"][key] == *value)
            && items(&spec["nodeTaints"]).iter().all(is_tolerated)
    }

    /// Quota that another queue may have borrowed is not free.
    fn is_free(&self, flavor: &str, resource: &str, amount: Quantity) -> bool {
        let key = (flavor.to_owned(), resource.to_owned());
        let holds = |queue: &Value, more: Quantity| {
            let used = self.usages.get(queue.name()).and_then(|all| all.get(&key));
            let nominal =
                Quantity::of(&usage::resource_quota(queue, flavor, resource)["nominalQuota"]);
            used.copied().unwrap_or_default().plus(more) <= nominal.unwrap_or_default()
        };
        let shares = |queue: &&Value| !queue["spec"]["cohortName"].is_null();
        let mut sharing = self.state.all(kind::CLUSTER_QUEUE).filter(shares);
        holds(self.queue, amount)
            && (!shares(&self.queue) || sharing.all(|other| holds(other, Quantity::ZERO)))
    }
}

/// An upper bound on what `count` such pods request, since init containers are simply added.
fn requests(pod: &Value, count: i64) -> BTreeMap<&str, Quantity> {
    let mut sums = BTreeMap::<_, Quantity>::new();
    let containers = items(&pod["containers"])
        .iter()
        .chain(items(&pod["initContainers"]));
    for resources in containers.map(|container| &container["resources"]) {
        let amounts: BTreeMap<_, _> = ["limits", "requests"]
            .iter()
            .flat_map(|field| resources[field].as_object().into_iter().flatten())
            .collect();
        for (resource, amount) in amounts {
            let sum = sums.entry(resource.as_str()).or_default();
            *sum = sum.plus(Quantity::of(amount).unwrap_or_default().share(count, 1));
        }
    }
    sums
}
