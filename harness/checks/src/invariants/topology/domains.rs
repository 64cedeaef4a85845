//! The invariant `domains`: an assignment meets its pod set's request, on nodes that take its pods.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Placement, each_placement};
use crate::{
    Object,
    history::{History, ReplayError},
    kind, label,
    pod::placement::UnknownLabel,
    topology::{self, HOSTNAME, Leaf, PlacedSet, node, path_to, placed_sets},
};

pub fn check_history(history: &History) -> Result<(), ReplayError> {
    each_placement(history, |placement| {
        let (state, set) = (placement.moment.state, &placement.set);
        wrong_count(set).or_else(|| {
            let flavor = set.flavor(state)?;
            // Nothing is known of a Topology or flavor that was made anew.
            let is_remade = |it: &crate::history::Entry| {
                it.deleted && [kind::TOPOLOGY, kind::FLAVOR].contains(&it.kind)
            };
            let levels = topology::levels(state, flavor)
                .filter(|_| !placement.moment.past.iter().any(is_remade))?;
            wrong_levels(set, &levels)
                .or_else(|| {
                    placement
                        .grown
                        .iter()
                        .find_map(|leaf| unusable(placement, flavor, leaf))
                })
                .or_else(|| broken_domain(placement, &levels))
                .or_else(|| broken_slice(placement, &levels))
        })
    })
}

fn wrong_count(set: &PlacedSet) -> Option<String> {
    let counts = set.assignment.leaves.values();
    let sum = counts.fold(0, |sum: i64, count| sum.saturating_add(*count));
    (sum != set.count() && set.request().divides(set.count()))
        .then(|| format!("{sum} of its {} pods have a place", set.count()))
}

fn wrong_levels(set: &PlacedSet, levels: &[&str]) -> Option<String> {
    let written = &set.assignment.levels;
    if written != levels && !(*written == [HOSTNAME] && levels.last() == Some(&HOSTNAME)) {
        return Some(format!(
            "by the levels {written:?}, and its Topology has {levels:?}"
        ));
    }
    let unknown = set.request().levels().find(|it| !levels.contains(it))?;
    Some(format!(
        "it names the level {unknown}, which its Topology lacks"
    ))
}

fn unusable(placement: &Placement, flavor: &Value, leaf: &Leaf) -> Option<String> {
    let set = &placement.set;
    let pod = &set.spec["template"]["spec"];
    let tolerations = set.tolerations(placement.moment.state);
    // A RuntimeClass adds tolerations, and a flavor's may have changed before they were frozen.
    let knows_tolerations = pod["runtimeClassName"].is_null() && set.assignment.names_hosts();
    let problem = |node: &&Value| match node::untolerated(node, &tolerations) {
        _ if !node::is_of_flavor(node, flavor) => {
            Some(format!("is not of the flavor {}", flavor.name()))
        }
        _ if !node::is_schedulable(node) => Some("is cordoned or not Ready".to_owned()),
        Some(taint) if knows_tolerations => Some(format!("has the taint {}", taint["key"].text())),
        _ if set.assignment.names_hosts() && !node::is_selected(node, pod, UnknownLabel::Holds) => {
            Some("does not match its selector or affinity".to_owned())
        }
        _ => None,
    };
    let versions = placement.nodes_in(leaf).concat();
    let problems = versions.iter().map(problem).collect::<Option<Vec<_>>>()?;
    let all_are_recorded = flavor["spec"]["nodeLabels"][label::FLEET].is_string();
    let problem = problems
        .last()
        .map(String::as_str)
        .or(all_are_recorded.then_some("has no node"))?;
    Some(format!("{} {problem}", leaf.join("/")))
}

/// The pods in each domain of a level. It is `None` if a node's place in the topology is not sure.
fn pods_by_domain(
    placement: &Placement,
    set: &PlacedSet,
    path: &[&str],
) -> Option<BTreeMap<String, i64>> {
    let mut domains = BTreeMap::new();
    for (leaf, count) in &set.assignment.leaves {
        let domain = if set.assignment.names_hosts() {
            let nodes = placement.nodes().flatten().map(|it| &*it.object);
            let named =
                nodes.filter(|it| node::label(it, HOSTNAME) == leaf.last().map(String::as_str));
            let mut places = BTreeSet::from_iter(named.map(|it| node::domain(it, path)));
            places.pop_first().filter(|_| places.is_empty())??.join("/")
        } else {
            leaf.get(..path.len())?.join("/")
        };
        *domains.entry(domain).or_default() += count;
    }
    Some(domains)
}

/// The place of a pod set that was wholly on a failed node is free, even in a group.
fn broken_domain(placement: &Placement, levels: &[&str]) -> Option<String> {
    let (own, request) = (&placement.set, placement.set.request());
    let (level, mut domains) = (request.required?, BTreeSet::new());
    let is_in_group = |it: &PlacedSet| {
        request.group.is_some() && it.request().group == request.group && !placement.is_replacement
    };
    for set in placed_sets(own.workload).filter(|it| it.name() == own.name() || is_in_group(it)) {
        domains.extend(pods_by_domain(placement, &set, path_to(levels, level)?)?.into_keys());
    }
    (domains.len() > 1).then(|| {
        format!(
            "it requires one {level}, and is in {}",
            Vec::from_iter(domains).join(" and ")
        )
    })
}

fn broken_slice(placement: &Placement, levels: &[&str]) -> Option<String> {
    let (set, request) = (&placement.set, placement.set.request());
    request
        .slices
        .iter()
        .filter(|_| request.divides(set.count()))
        .find_map(|(level, size)| {
            let mut domains = pods_by_domain(placement, set, path_to(levels, level)?)?.into_iter();
            let (domain, pods) = domains.find(|(_, pods)| pods % size != 0)?;
            Some(format!(
                "{domain} has {pods} of its pods, which come in slices of {size}"
            ))
        })
}
