//! The invariant `pinning`: a pod is bound only where its pod set has a place for it.

use serde_json::Value;

use crate::{
    Object,
    history::{Entry, History, Moment, ReplayError, Versions, gains_reservation},
    items, kind,
    liveness::pods,
    topology::placed_sets,
};

pub fn check_history(history: &History) -> Result<(), ReplayError> {
    let versions = Versions::new(history);
    history.replay(|moment| {
        let is_bound = |pod: &Value| pod["spec"]["nodeName"].is_string();
        let bound = moment
            .written(kind::POD)
            .filter(|it| is_bound(it) && !moment.previous.is_some_and(is_bound));
        let problem = bound.and_then(|pod| Some((pod, misplacement(&versions, moment, pod)?)));
        problem.map_or(Ok(()), |(pod, problem)| {
            let (revision, node) = (moment.entry.revision, pod["spec"]["nodeName"].text());
            Err(format!(
                "at revision {revision}, pod {} was bound to {node}, where {problem}",
                pod.name()
            ))
        })
    })
}

fn misplacement(versions: &Versions, moment: &Moment, pod: &Value) -> Option<String> {
    let state = moment.state;
    let node = state.get(kind::NODE, pod["spec"]["nodeName"].text())?;
    let workload = pods::admitted(state).find(|it| pods::belongs_to(state, pod, it))?;
    let set = placed_sets(workload).find(|it| it.has(state, pod))?;
    let all = versions.of(workload);
    let all = &all[..all.partition_point(|it| it.revision < moment.entry.revision)];
    let reserved = all
        .windows(2)
        .rposition(|it| gains_reservation(Some(&it[0].object), &it[1].object));
    let current = &all[reserved.map_or(0, |at| at + 1)..];
    // A pod of an earlier admission may be bound late, and a user may move a node to another domain.
    let is_current = |pod: &Value| {
        let is_free = |it: &&&Entry| items(&it.object["spec"]["schedulingGates"]).is_empty();
        versions.of(pod).iter().find(is_free).map(|it| it.revision)
            > current.first().map(|it| it.revision)
    };
    let leaf_at = |node: &Value| set.assignment.leaf_at(&node["metadata"]["labels"]);
    let leaf = leaf_at(node).filter(|_| is_current(pod));
    if !is_current(pod)
        || versions
            .of(node)
            .iter()
            .any(|it| leaf_at(&it.object) != leaf)
    {
        return None;
    }
    // The pod may have been sent there before that node was replaced.
    let assignments = current
        .iter()
        .flat_map(|it| placed_sets(&it.object))
        .filter(|it| it.name() == set.name());
    let places = assignments
        .filter_map(|it| Some(it.assignment.count(leaf.as_ref()?)))
        .max()
        .unwrap_or(0);
    let is_there = |other: &&Value| {
        let node = state.get(kind::NODE, other["spec"]["nodeName"].text());
        !other.is_terminating() && is_current(other) && node.is_some_and(|it| leaf_at(it) == leaf)
    };
    let there = set.pods(state).into_iter().filter(is_there).count();
    (i64::try_from(there).ok()? > places).then(|| {
        format!(
            "the pod set {} of Workload {} has {there} pods and {places} places",
            set.name(),
            workload.name()
        )
    })
}
