//! Preemption under fair sharing: victims come from whoever borrows most.

use std::collections::{BTreeMap, VecDeque};

use super::{
    PreemptionReason, Slot, Usage,
    preemption::{Candidate, Search, Victim},
    tree::{NodeId, Share},
};
use crate::config::PreemptionStrategy;

/// Each queue's candidates, with their places in the order of least pain.
type Lines<'a> = BTreeMap<NodeId, VecDeque<(usize, Candidate<'a>)>>;

impl Search<'_> {
    pub(super) fn fair_victims(
        &mut self,
        candidates: Vec<Candidate>,
        usage: &Usage,
        contested: &[Slot],
        strategies: &[PreemptionStrategy],
    ) -> Option<Vec<Victim>> {
        let node = self.node;
        let within_nominal = contested
            .iter()
            .all(|slot| usage.get(slot) <= self.tree.spare(node, slot));
        let mut spared: Vec<_> = candidates.into_iter().enumerate().collect();
        let mut victims = Vec::new();
        for &strategy in strategies {
            let mut lines = Lines::new();
            spared
                .drain(..)
                .for_each(|entry| lines.entry(entry.1.node).or_default().push_back(entry));
            while !self.tree.fits(node, usage) {
                // Shares are compared as they would be with the preemptor admitted.
                self.tree.add(node, usage);
                let next = self
                    .richest(&lines)
                    .and_then(|queue| lines.get_mut(&queue)?.pop_front());
                let reason = next.and_then(|(_, candidate)| match candidate.node == node {
                    true => Some(PreemptionReason::WithinQueue),
                    false if within_nominal => Some(PreemptionReason::Reclamation),
                    false => self
                        .is_fair(&candidate, strategy)
                        .then_some(PreemptionReason::FairSharing),
                });
                self.tree.remove(node, usage);
                match (next, reason) {
                    (None, _) => break,
                    (Some((_, candidate)), Some(reason)) => {
                        victims.push(self.take(&candidate, reason))
                    }
                    (Some(entry), None) => spared.push(entry),
                }
            }
        }
        self.conclude(victims, |tree| tree.fits(node, usage))
    }

    /// The queue to take from next: the one reached from the root by always choosing the child with
    /// the highest share. Sides of the tree that do not borrow are safe.
    fn richest(&self, lines: &Lines) -> Option<NodeId> {
        let is_exposed = |queue: NodeId| {
            self.tree
                .branch(queue, self.node)
                .all(|step| self.tree.borrows(step))
        };
        let standings = lines
            .iter()
            .filter(|(queue, _)| is_exposed(**queue))
            .filter_map(|(&queue, line)| {
                let mut shares: Vec<Share> = self
                    .tree
                    .path(queue)
                    .map(|step| self.tree.share(step))
                    .collect();
                shares.reverse();
                Some((shares, std::cmp::Reverse(line.front()?.0), queue))
            });
        standings
            .reduce(|best, next| if next > best { next } else { best })
            .map(|(.., queue)| queue)
    }

    /// Compares the two sides of the tree that the preemptor and the candidate are on.
    fn is_fair(&mut self, candidate: &Candidate, strategy: PreemptionStrategy) -> bool {
        let sides = (
            self.tree.branch(self.node, candidate.node).last(),
            self.tree.branch(candidate.node, self.node).last(),
        );
        let (Some(ours), Some(theirs)) = sides else {
            return false;
        };
        let our_share = self.tree.share(ours);
        match strategy {
            PreemptionStrategy::LessThanInitialShare => our_share < self.tree.share(theirs),
            PreemptionStrategy::LessThanOrEqualToFinalShare => {
                self.tree.remove(candidate.node, &candidate.holding.usage);
                let their_share = self.tree.share(theirs);
                self.tree.add(candidate.node, &candidate.holding.usage);
                our_share <= their_share
            }
        }
    }
}
