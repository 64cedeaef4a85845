//! The invariant `room`: no node is given more than it has.

use serde_json::Value;

use super::{Placement, each_placement};
use crate::{
    Object,
    history::{History, ReplayError},
    items, kind, label,
    pod::{
        defaults,
        requests::{self, Requests},
    },
    topology::{Leaf, PlacedSet, node, placed_sets},
};

pub fn check_history(history: &History) -> Result<(), ReplayError> {
    each_placement(history, |placement| {
        placement
            .grown
            .iter()
            .find_map(|leaf| overflow(placement, leaf))
    })
}

fn overflow(placement: &Placement, leaf: &Leaf) -> Option<String> {
    let nodes = placement.nodes_in(leaf);
    let mut offered = Requests::new();
    for versions in &nodes {
        let mut most = Requests::new();
        versions
            .iter()
            .for_each(|it| requests::raise(&mut most, node::allocatable(it)));
        requests::add(&mut offered, most);
    }
    let nodes = Vec::from_iter(nodes.iter().filter_map(|it| it.last().copied()));
    let given = given(placement, leaf, &nodes);
    // A node may have shrunk under what it holds, which matters only to pods that need more of that.
    let needed = node::taken_by(&pod_spec(placement, &placement.set));
    needed
        .iter()
        .filter(|(_, amount)| **amount > Default::default() && !nodes.is_empty())
        .find_map(|(resource, _)| {
            let [given, offered] =
                [&given, &offered].map(|it| it.get(resource).copied().unwrap_or_default());
            (given > offered).then(|| {
                format!(
                    "{} then held {given} {resource}, and has {offered}",
                    leaf.join("/")
                )
            })
        })
}

/// The least that the implementation must have known to be taken of a leaf's nodes.
fn given(placement: &Placement, leaf: &Leaf, nodes: &[&Value]) -> Requests {
    let (state, own) = (placement.moment.state, &placement.set);
    let mut given = Requests::new();
    let mut add = |pod: &Value, times: i64| {
        let each = node::taken_by(pod).into_iter();
        requests::add(
            &mut given,
            each.map(|(name, amount)| (name, amount.share(times, 1))),
        );
    };
    let is_here = |pod: &Value| nodes.iter().any(|it| pod["spec"]["nodeName"] == it.name());
    for set in state
        .all(kind::WORKLOAD)
        .filter(|it| it.holds_quota())
        .flat_map(placed_sets)
    {
        // Only host names are the same leaves for every flavor.
        let is_comparable = set.assignment.levels == own.assignment.levels
            && (own.assignment.names_hosts() || set.flavor(state) == own.flavor(state));
        // The room of pods that have succeeded may be kept or freed.
        let mut done = items(&set.workload["status"]["reclaimablePods"]).iter();
        let done = done
            .find(|it| it["name"] == set.name())
            .map_or(0, |it| it["count"].number());
        if is_comparable {
            add(
                &pod_spec(placement, &set),
                (set.assignment.count(leaf) - done).max(0),
            );
        }
    }
    for pod in state
        .all(kind::POD)
        .filter(|it| is_here(it) && !it.has_ended() && !it.is_terminating())
    {
        let mut versions = placement.versions.of(pod).iter();
        let is_known = versions.any(|it| it.revision <= placement.synced && is_here(&it.object));
        if is_known && is_foreign(pod) {
            add(&pod["spec"], 1);
        }
    }
    given
}

/// Whether a pod shows no sign of having been queued, or of asking for a topology.
fn is_foreign(pod: &Value) -> bool {
    let mut annotations = pod["metadata"]["annotations"]
        .as_object()
        .into_iter()
        .flatten();
    pod.label_or_annotation(label::POD_SET).is_none()
        && !annotations.any(|(key, _)| key.starts_with(kind::KUEUE))
}

fn pod_spec(placement: &Placement, set: &PlacedSet) -> Value {
    let (template, versions) = (&set.spec["template"]["spec"], placement.versions);
    let is_current = !versions.may_be_outdated(&defaults::KINDS, versions.created(set.workload));
    let completed = defaults::apply(placement.moment.state, set.workload, template);
    completed
        .filter(|_| is_current)
        .unwrap_or_else(|| template.clone())
}
