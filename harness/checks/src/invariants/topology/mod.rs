//! The invariants of topology-aware scheduling.

pub mod domains;
pub mod pinning;
pub mod room;

#[cfg(test)]
mod tests;

use serde_json::Value;

use crate::{
    Object,
    history::{Entry, History, Moment, ReplayError, Versions, gains_reservation},
    kind,
    topology::{Leaf, PlacedSet, placed_sets},
};

/// A write that gives a pod set an assignment, or changes the one that it had.
struct Placement<'a> {
    moment: &'a Moment<'a>,
    versions: &'a Versions<'a>,
    set: PlacedSet<'a>,
    /// The leaves that gain pods.
    grown: Vec<Leaf>,
    /// Whether it changes an assignment.
    is_replacement: bool,
    /// The last revision that the implementation has surely seen.
    synced: u64,
}

/// Calls `check` for each placement by the implementation, and stops at the first problem.
fn each_placement(
    history: &History,
    check: impl Fn(&Placement) -> Option<String>,
) -> Result<(), ReplayError> {
    let versions = Versions::new(history);
    history.replay(|moment| {
        let revision = moment.entry.revision;
        let written = moment.written(kind::WORKLOAD).filter(|_| !history.own_writes.contains(&revision));
        for set in written.into_iter().flat_map(placed_sets) {
            let kept = moment.previous.filter(|it| !gains_reservation(Some(it), set.workload));
            let old = kept.into_iter().flat_map(placed_sets).find(|it| it.name() == set.name());
            let old = old.map(|it| it.assignment);
            if old.as_ref() == Some(&set.assignment) {
                continue;
            }
            let leaves = set.assignment.leaves.iter();
            let grown = leaves.filter(|(leaf, count)| old.as_ref().is_none_or(|it| it.count(leaf) < **count));
            let placement = Placement {
                grown: grown.map(|(leaf, _)| leaf.clone()).collect(),
                is_replacement: old.is_some(),
                synced: history.synced_before(revision),
                versions: &versions,
                moment,
                set,
            };
            if let Some(problem) = check(&placement) {
                let (set, workload) = (placement.set.name(), placement.set.workload.name());
                return Err(format!("at revision {revision}, the pod set {set} of Workload {workload} was placed, but {problem}"));
            }
        }
        Ok(())
    })
}

impl<'a> Placement<'a> {
    /// For each node, its versions before this write.
    fn nodes(&self) -> impl Iterator<Item = &'a [&'a Entry]> {
        let revision = self.moment.entry.revision;
        let all = self.versions.of_kind(kind::NODE);
        all.map(move |it| &it[..it.partition_point(|it| it.revision < revision)])
    }

    /// For each node of a leaf, the versions that the implementation may have taken for current.
    fn nodes_in(&self, leaf: &Leaf) -> Vec<Vec<&'a Value>> {
        let seen = self.nodes().map(|versions| {
            let known = versions.partition_point(|it| it.revision <= self.synced);
            let present = versions[known.saturating_sub(1)..]
                .iter()
                .filter(|it| !it.deleted);
            let objects = present.map(|it| &*it.object);
            Vec::from_iter(
                objects.filter(|it| self.set.leaf_of(self.moment.state, it).as_ref() == Some(leaf)),
            )
        });
        seen.filter(|it| !it.is_empty()).collect()
    }
}
