//! Decides which pods of a group its Workload has quota for. A pod's role names the pod set that it
//! asks for. Its user can write any role, so its size is checked too.

use std::{collections::BTreeMap, sync::Arc};

use kube::ResourceExt;

use super::{Pod, group_size, has_finalizer};
use crate::{
    api::{PodSet, Workload, names},
    config::Configuration,
    context::Stores,
    controllers::requests::PodQuota,
};

/// Leaves room for a suffix in the name of a pod set.
const MAX_ROLE_PREFIX: usize = 56;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PodState {
    /// It counts as one of its pod set's pods.
    Assigned,
    /// It has failed or was deleted. It is kept until it is replaced, so that its user can see what
    /// happened.
    AwaitingReplacement,
    /// The Workload has no quota for a pod like it, so it stays gated.
    Unmatched,
    /// The group is full without it.
    Excess,
    /// It has ended or is terminating, and the group no longer needs it.
    Obsolete,
}

/// A pod's state, and the name of its pod set.
pub type Assignment = (PodState, String);

pub fn role(pod: &Pod) -> &str {
    pod.annotation(names::ROLE_ANNOTATION).unwrap_or_default()
}

/// The name of the pod set for pods of this size, in a role whose pods differ in size.
fn sized_role(pod: &Pod) -> String {
    let (role, size) = (role(pod), &pod.spec.size);
    let requests = size.requests.iter();
    let amounts: BTreeMap<_, _> = requests
        .map(|(name, asked)| (name, asked.nanos()))
        .collect();
    let identity = serde_json::json!([role, size.has_claims]).to_string();
    let identity = (amounts.iter()).fold(identity, |text, (name, nanos)| {
        format!("{text} {name}={nanos}")
    });
    names::with_hash_suffix(
        &role[..role.floor_char_boundary(MAX_ROLE_PREFIX)],
        &identity,
    )
}

/// Whether the pod runs, has succeeded or may yet run.
fn is_viable(pod: &Pod) -> bool {
    !pod.has_failed() && (pod.spec.is_bound || !pod.is_terminating())
}

/// Puts the pods in the order in which they get quota: those that run first, then the oldest.
pub fn sort_by_precedence(pods: &mut [Arc<Pod>]) {
    pods.sort_by_cached_key(|pod| {
        let age = (
            pod.metadata.creation_timestamp.clone(),
            pod.metadata.name.clone(),
        );
        (!is_viable(pod), !has_finalizer(pod), pod.is_gated(), age)
    });
}

/// How many more pods a pod set can take.
struct Capacity<'a> {
    free_pods: i32,
    /// How many more unfinished pods there is quota for. Reclaimed quota stays gone, even after the
    /// pod that freed it is deleted.
    reserved_pods: i32,
    quota: PodQuota<'a>,
}

impl Capacity<'_> {
    /// `None` if the pod set has no quota for a pod like this.
    fn admit(&mut self, pod: &Pod) -> Option<PodState> {
        let needs_quota = is_viable(pod) && !pod.has_succeeded();
        if needs_quota && !self.quota.covers(&pod.spec.size) {
            return None;
        }
        if self.free_pods <= 0 {
            return Some(PodState::Excess);
        }
        if needs_quota && self.reserved_pods <= 0 {
            return None;
        }
        self.free_pods -= 1;
        self.reserved_pods -= i32::from(needs_quota);
        Some(if is_viable(pod) {
            PodState::Assigned
        } else {
            PodState::AwaitingReplacement
        })
    }
}

/// Assigns the pods to the Workload's pod sets, in the given order.
pub fn assign(
    pods: &[Arc<Pod>],
    workload: &Workload,
    stores: &Stores,
    config: &Configuration,
) -> Vec<Assignment> {
    let has_reclaimed = workload.has_reservation() && config.gates.reclaimable_pods;
    let capacity = |set: &PodSet| Capacity {
        free_pods: set.count,
        reserved_pods: if has_reclaimed {
            workload.pods_needed(set)
        } else {
            set.count
        },
        quota: PodQuota::of(workload, set, stores, config),
    };
    let pod_sets = workload.spec.pod_sets.iter();
    let mut capacities: BTreeMap<_, _> = pod_sets
        .map(|set| (set.name.as_str(), capacity(set)))
        .collect();
    let assign = |pod: &Arc<Pod>| {
        // A pod that has started keeps its pod set, though it may shrink.
        let started_in = pod
            .labels()
            .get(names::POD_SET_LABEL)
            .filter(|_| !pod.is_gated());
        let mut known = [role(pod)]
            .into_iter()
            .chain(started_in.map(String::as_str));
        let name = (known.find(|name| capacities.contains_key(name)))
            .map_or_else(|| sized_role(pod), str::to_owned);
        let state = match capacities
            .get_mut(name.as_str())
            .and_then(|capacity| capacity.admit(pod))
        {
            Some(kept @ (PodState::Assigned | PodState::AwaitingReplacement)) => kept,
            _ if !is_viable(pod) || pod.is_terminating() => PodState::Obsolete,
            None if !pod.is_started() => PodState::Unmatched,
            _ => PodState::Excess,
        };
        (state, name)
    };
    pods.iter().map(assign).collect()
}

/// Like [`assign`], before the group has a Workload. No pod counts as excess while the pods
/// disagree on the size of the group.
pub fn assign_without_workload(pods: &[Arc<Pod>]) -> Vec<Assignment> {
    let is_present = |pod: &Pod| is_viable(pod) && !pod.is_terminating();
    let mut sizes = pods
        .iter()
        .filter(|pod| is_present(pod))
        .map(|pod| group_size(pod));
    let agreed = sizes
        .next()
        .flatten()
        .filter(|size| sizes.all(|other| other == Some(*size)));
    let mut free = agreed.unwrap_or(i32::MAX);
    let state = |pod: &Arc<Pod>| match free {
        _ if !is_present(pod) => PodState::Obsolete,
        0 => PodState::Excess,
        _ => {
            free -= 1;
            PodState::Assigned
        }
    };
    let states: Vec<_> = pods.iter().map(state).zip(pods).collect();
    // The one size of each role, or `None` if it has several.
    let mut sizes = BTreeMap::new();
    for (_, pod) in states
        .iter()
        .filter(|(state, _)| *state == PodState::Assigned)
    {
        let size = sizes.entry(role(pod)).or_insert(Some(&pod.spec.size));
        size.take_if(|size| **size != pod.spec.size);
    }
    let assign = |(state, pod): &(PodState, &Arc<Pod>)| match sizes.get(role(pod)) {
        Some(None) => (*state, sized_role(pod)),
        _ => (*state, role(pod).to_owned()),
    };
    states.iter().map(assign).collect()
}
