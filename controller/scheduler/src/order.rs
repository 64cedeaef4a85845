//! The order in which a round processes the heads of a tree's queues.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
};

use ahash::HashMap;

use crate::{
    Scheduler,
    cycle::Offer,
    tree::{NodeId, Prospect},
};

/// An entry, with the effect of admitting it on each node from its queue up to the root.
type Entry = (Vec<Prospect>, Offer);

impl Scheduler {
    /// Sorts entries by borrowing level and rank, or by share under fair sharing.
    ///
    /// A head that has preempted goes before other borrowers (under fair sharing, before those in
    /// its targets' queues). Otherwise they would take the quota back as it is freed.
    pub(super) fn in_serving_order(&self, mut offers: Vec<Offer>) -> Vec<Offer> {
        if self.settings.fair_sharing.is_none() || offers.len() < 2 {
            offers.sort_by_key(|offer| {
                let has_preempted = !offer.preempted_in.is_empty();
                let level = offer.proposal.borrowing_level;
                (level, !has_preempted, offer.head.rank)
            });
            return offers;
        }
        let with_prospects = |offer: Offer| {
            let prospects = self.settled.prospects(offer.node, &offer.proposal.usage);
            (prospects, offer)
        };
        let entries = fairest_first(offers.into_iter().map(with_prospects).collect(), 1);
        let mut placed = Vec::from_iter(entries.into_iter().map(|(_, offer)| offer).enumerate());
        let borrowers: HashMap<NodeId, usize> = placed
            .iter()
            .filter(|(_, offer)| offer.proposal.borrowing_level > 0)
            .map(|(place, offer)| (offer.node, *place))
            .collect();
        placed.sort_by_cached_key(|(own, offer)| {
            let rivals = offer.preempted_in.iter().filter_map(|it| borrowers.get(it));
            let place = *rivals.fold(own, Ord::min);
            (place, place == *own)
        });
        placed.into_iter().map(|(_, offer)| offer).collect()
    }
}

/// Orders the entries under one node. Each child's entries are ordered first. The lists are then
/// merged by always taking from the child that would end up with the lowest share.
fn fairest_first(entries: Vec<Entry>, depth: usize) -> Vec<Entry> {
    if entries.len() < 2 {
        return entries;
    }
    let prospect = |(prospects, _): &Entry| prospects.iter().rev().nth(depth).copied();
    let mut by_child = BTreeMap::<NodeId, Vec<_>>::new();
    for entry in entries {
        let child = prospect(&entry).map_or(entry.1.node, |it| it.node);
        by_child.entry(child).or_default().push(entry);
    }
    let mut children: Vec<_> = by_child
        .into_values()
        .map(|own| fairest_first(own, depth + 1).into_iter())
        .collect();
    let turn = |child: usize, rest: &[Entry]| {
        let entry = rest.first()?;
        let standing = prospect(entry).map(|it| (it.borrows, it.share));
        Some(Reverse((standing, entry.1.head.rank, child)))
    };
    let mut turns: BinaryHeap<_> = (children.iter().enumerate())
        .filter_map(|(child, rest)| turn(child, rest.as_slice()))
        .collect();
    std::iter::from_fn(|| {
        let Reverse((.., child)) = turns.pop()?;
        let entry = children[child].next();
        turns.extend(turn(child, children[child].as_slice()));
        entry
    })
    .collect()
}
