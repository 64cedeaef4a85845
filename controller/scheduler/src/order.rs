//! The order in which a round processes the heads of a tree's queues.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
};

use ahash::HashMap;

use crate::{
    Scheduler,
    cycle::Entry,
    tree::{NodeId, Projection},
};

/// An entry, with the effect of admitting it on each node from its queue up to the root.
type ProjectedEntry = (Vec<Projection>, Entry);

impl Scheduler {
    /// Sorts entries by borrowing level and rank, or by share under fair sharing.
    ///
    /// A head that has preempted goes before other borrowers (under fair sharing, before those in
    /// its targets' queues). Otherwise they would take the quota back as it is freed.
    pub(super) fn sort_entries(&self, mut entries: Vec<Entry>) -> Vec<Entry> {
        if self.settings.fair_sharing.is_none() || entries.len() < 2 {
            entries.sort_by_key(|entry| {
                let has_preempted = !entry.preempted_in.is_empty();
                let level = entry.assignment.borrowing_level;
                (level, !has_preempted, entry.head.rank)
            });
            return entries;
        }
        let with_projections = |entry: Entry| {
            let projections = self
                .projected
                .projections(entry.node, &entry.assignment.usage);
            (projections, entry)
        };
        let entries = fairest_first(entries.into_iter().map(with_projections).collect(), 1);
        let mut indexed = Vec::from_iter(entries.into_iter().map(|(_, entry)| entry).enumerate());
        let borrowers: HashMap<NodeId, usize> = indexed
            .iter()
            .filter(|(_, entry)| entry.assignment.borrowing_level > 0)
            .map(|(index, entry)| (entry.node, *index))
            .collect();
        indexed.sort_by_cached_key(|(own, entry)| {
            let competitors = entry.preempted_in.iter().filter_map(|it| borrowers.get(it));
            let index = *competitors.fold(own, Ord::min);
            (index, index == *own)
        });
        indexed.into_iter().map(|(_, entry)| entry).collect()
    }
}

/// Orders the entries under one node. Each child's entries are ordered first. The lists are then
/// merged by always taking from the child that would end up with the lowest share.
fn fairest_first(entries: Vec<ProjectedEntry>, depth: usize) -> Vec<ProjectedEntry> {
    if entries.len() < 2 {
        return entries;
    }
    let projection =
        |(projections, _): &ProjectedEntry| projections.iter().rev().nth(depth).copied();
    let mut by_child = BTreeMap::<NodeId, Vec<_>>::new();
    for entry in entries {
        let child = projection(&entry).map_or(entry.1.node, |it| it.node);
        by_child.entry(child).or_default().push(entry);
    }
    let mut children: Vec<_> = by_child
        .into_values()
        .map(|own| fairest_first(own, depth + 1).into_iter())
        .collect();
    let sort_key = |child: usize, rest: &[ProjectedEntry]| {
        let entry = rest.first()?;
        let cost = projection(entry).map(|it| (it.borrows, it.share));
        Some(Reverse((cost, entry.1.head.rank, child)))
    };
    let mut heap: BinaryHeap<_> = (children.iter().enumerate())
        .filter_map(|(child, rest)| sort_key(child, rest.as_slice()))
        .collect();
    std::iter::from_fn(|| {
        let Reverse((.., child)) = heap.pop()?;
        let entry = children[child].next();
        heap.extend(sort_key(child, children[child].as_slice()));
        entry
    })
    .collect()
}
