//! Which pods of a group its Workload has quota for. A pod's role only says which pod set it asks
//! for: its user can write any role, so its size is checked too.

use std::{collections::BTreeMap, sync::Arc};

use kube::ResourceExt;

use super::pod::group_size;
use crate::{
    api::{PodSet, Workload, names, pod::Pod},
    config::Configuration,
    context::Stores,
    controllers::requests::Allowance,
};

/// Leaves room for a suffix in the name of a pod set.
const MAX_ROLE_PREFIX: usize = 56;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// It fills a place in the group.
    Placed,
    /// It will never run, but is kept until it is replaced, so that its user can learn of its fate.
    Lost,
    /// The Workload has no quota for a pod like it, so it stays gated.
    Stray,
    /// The group is full without it.
    Excess,
    /// It has nothing more to do with the group.
    Spent,
}

/// A pod's standing, and the name of its pod set.
pub type Place = (Standing, String);

pub fn role(pod: &Pod) -> &str {
    pod.annotation(names::ROLE_ANNOTATION).unwrap_or_default()
}

/// The pod set for the pods of one size, in a role whose pods differ in size.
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
pub fn is_viable(pod: &Pod) -> bool {
    !pod.has_failed() && (pod.spec.is_bound || !pod.is_terminating())
}

/// What is left of a pod set.
struct Room<'a> {
    places: i32,
    /// For pods that have yet to end. Quota that was given back is gone, even once the pod that
    /// gave it back is.
    paid_places: i32,
    allowance: Allowance<'a>,
}

impl Room<'_> {
    /// `None` if the pod set has no quota for a pod like this.
    fn admit(&mut self, pod: &Pod) -> Option<Standing> {
        let needs_quota = is_viable(pod) && !pod.has_succeeded();
        if needs_quota && !self.allowance.covers(&pod.spec.size) {
            return None;
        }
        if self.places <= 0 {
            return Some(Standing::Excess);
        }
        if needs_quota && self.paid_places <= 0 {
            return None;
        }
        self.places -= 1;
        self.paid_places -= i32::from(needs_quota);
        Some(if is_viable(pod) {
            Standing::Placed
        } else {
            Standing::Lost
        })
    }
}

/// Gives out the places in the Workload's pod sets, first come first served.
pub fn place(
    pods: &[Arc<Pod>],
    workload: &Workload,
    stores: &Stores,
    config: &Configuration,
) -> Vec<Place> {
    let has_given_back = workload.has_reservation() && config.gates.reclaimable_pods;
    let room = |set: &PodSet| Room {
        places: set.count,
        paid_places: if has_given_back {
            workload.pods_needed(set)
        } else {
            set.count
        },
        allowance: Allowance::of(workload, set, stores, config),
    };
    let pod_sets = workload.spec.pod_sets.iter();
    let mut rooms: BTreeMap<_, _> = pod_sets.map(|set| (set.name.as_str(), room(set))).collect();
    let place = |pod: &Arc<Pod>| {
        // A pod that has started keeps its pod set, though it may shrink.
        let started_in = pod
            .labels()
            .get(names::POD_SET_LABEL)
            .filter(|_| !pod.is_gated());
        let mut known = [role(pod)]
            .into_iter()
            .chain(started_in.map(String::as_str));
        let name = (known.find(|name| rooms.contains_key(name)))
            .map_or_else(|| sized_role(pod), str::to_owned);
        let standing = match rooms
            .get_mut(name.as_str())
            .and_then(|room| room.admit(pod))
        {
            Some(kept @ (Standing::Placed | Standing::Lost)) => kept,
            _ if !is_viable(pod) || pod.is_terminating() => Standing::Spent,
            None if !pod.is_started() => Standing::Stray,
            _ => Standing::Excess,
        };
        (standing, name)
    };
    pods.iter().map(place).collect()
}

/// The same before there is a Workload. While pods disagree on the size, none is taken for excess.
pub fn line_up(pods: &[Arc<Pod>]) -> Vec<Place> {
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
    let standing = |pod: &Arc<Pod>| match free {
        _ if !is_present(pod) => Standing::Spent,
        0 => Standing::Excess,
        _ => {
            free -= 1;
            Standing::Placed
        }
    };
    let standings: Vec<_> = pods.iter().map(standing).zip(pods).collect();
    // The one size of each role, or `None` if it has several.
    let mut sizes = BTreeMap::new();
    for (_, pod) in standings
        .iter()
        .filter(|(standing, _)| *standing == Standing::Placed)
    {
        let size = sizes.entry(role(pod)).or_insert(Some(&pod.spec.size));
        size.take_if(|size| **size != pod.spec.size);
    }
    let place = |(standing, pod): &(Standing, &Arc<Pod>)| match sizes.get(role(pod)) {
        Some(None) => (*standing, sized_role(pod)),
        _ => (*standing, role(pod).to_owned()),
    };
    standings.iter().map(place).collect()
}
