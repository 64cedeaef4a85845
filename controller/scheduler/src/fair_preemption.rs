//! Preemption under fair sharing: targets come from the queues with the highest dominant resource
//! share.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap, VecDeque},
};

use crate::{
    FlavorResource, PreemptionReason, PreemptionStrategy, Usage,
    preemption::{Candidate, Search, Victim},
    share::Share,
    tree::NodeId,
};

/// A candidate with its index in the sorted list of candidates.
type Placed<'a> = (usize, Candidate<'a>);

impl<'a> Search<'a> {
    /// Whether every other queue's share is too low for it to be preempted. This is the usual case
    /// in a full cohort, and is decided without visiting those queues.
    pub(super) fn is_richest(&self, usage: &Usage, contested: &[FlavorResource]) -> bool {
        // With several flavor resources, evicting a target may not lower its queue's share.
        let tie_loses = self.settled.has_one_slot(self.node);
        self.fair_sharing.is_some()
            && !self.is_within_nominal(usage, contested)
            && self.settled.prospects(self.node, usage).iter().all(|ours| {
                self.settled.parent(ours.node).is_none_or(|parent| {
                    let highest = self.settled.highest_share_under(parent);
                    ours.share > highest || (tie_loses && ours.share == highest)
                })
            })
    }

    fn is_within_nominal(&self, usage: &Usage, contested: &[FlavorResource]) -> bool {
        (contested.iter()).all(|slot| usage.get(slot) <= self.settled.spare(self.node, slot))
    }

    pub(super) fn fair_victims(
        &mut self,
        candidates: &[Candidate<'a>],
        usage: &Usage,
        contested: &[FlavorResource],
        strategies: &[PreemptionStrategy],
    ) -> Option<Vec<Victim>> {
        let (node, reclaims) = (self.node, self.is_within_nominal(usage, contested));
        let mut spared: Vec<Placed> = candidates.iter().copied().enumerate().collect();
        let mut victims = Vec::new();
        // A target in the preemptor's subtree lowers its share, so skipped candidates are retried.
        loop {
            let before = victims.len();
            for &strategy in strategies {
                while self.sweep(
                    &mut spared,
                    &mut victims,
                    usage,
                    (!reclaims).then_some(strategy),
                ) {}
            }
            if victims.len() == before || self.settled.fits(node, usage) {
                return self.conclude(victims, |tree| tree.fits(node, usage));
            }
        }
    }

    /// Visits each candidate once, and takes those that the strategy allows until the preemptor
    /// fits. Returns whether it took any.
    fn sweep(
        &mut self,
        spared: &mut Vec<Placed<'a>>,
        victims: &mut Vec<Victim>,
        usage: &Usage,
        strategy: Option<PreemptionStrategy>,
    ) -> bool {
        let before = victims.len();
        let mut lines = BTreeMap::<NodeId, VecDeque<Placed>>::new();
        for entry in spared.drain(..) {
            lines.entry(entry.1.node).or_default().push_back(entry);
        }
        while !self.settled.fits(self.node, usage) {
            // Shares are compared as they would be with the preemptor admitted.
            self.settled.add(self.node, usage);
            let next = self.next_victim(&mut lines, spared, strategy);
            self.settled.remove(self.node, usage);
            let Some((candidate, reason)) = next else {
                break;
            };
            victims.push(self.take(&candidate, reason));
        }
        victims.len() > before
    }

    /// Picks the next target, starting with the queue that is reached from the root by always
    /// choosing the child with the highest share. Subtrees that do not borrow are left alone.
    fn next_victim(
        &mut self,
        lines: &mut BTreeMap<NodeId, VecDeque<Placed<'a>>>,
        spared: &mut Vec<Placed<'a>>,
        strategy: Option<PreemptionStrategy>,
    ) -> Option<(Candidate<'a>, PreemptionReason)> {
        let tree = &*self.settled;
        let mut richest: BinaryHeap<_> = lines
            .iter()
            .filter(|(queue, _)| tree.branch(**queue, self.node).all(|it| tree.borrows(it)))
            .filter_map(|(&queue, line)| {
                let place = line.front()?.0;
                let mut shares: Vec<Share> = tree.path(queue).map(|it| tree.share(it)).collect();
                shares.reverse();
                Some((shares, Reverse(place), queue))
            })
            .collect();
        loop {
            let (shares, _, queue) = richest.pop()?;
            let line = lines.get_mut(&queue)?;
            let (place, candidate) = line.pop_front()?;
            match strategy {
                _ if queue == self.node => return Some((candidate, PreemptionReason::WithinQueue)),
                None => return Some((candidate, PreemptionReason::Reclamation)),
                Some(strategy) if self.is_fair(queue, &candidate.holding.usage, strategy) => {
                    return Some((candidate, PreemptionReason::FairSharing));
                }
                Some(_) => spared.push((place, candidate)),
            }
            richest.extend(line.front().map(|next| (shares, Reverse(next.0), queue)));
        }
    }

    /// Finds a target that was fair to preempt only together with others that were later dropped.
    pub(super) fn unfair_victim(&mut self, victims: &[Victim], usage: &Usage) -> Option<usize> {
        let strategies = self.fair_sharing?;
        // The nearest targets go first: they lower the share that the others are compared with.
        let mut order = Vec::from_iter((0..victims.len()).rev());
        order.sort_by_key(|&at| self.settled.branch(self.node, victims[at].node).count());
        self.settled.add(self.node, usage);
        let mut unfair = None;
        for at in order {
            let Victim { node, usage, .. } = &victims[at];
            if victims[at].reason == PreemptionReason::FairSharing
                && !strategies.iter().any(|&it| self.is_fair(*node, usage, it))
            {
                unfair = unfair.or(Some(at));
            }
            self.settled.remove(*node, usage);
        }
        (victims.iter()).for_each(|victim| self.settled.add(victim.node, &victim.usage));
        self.settled.remove(self.node, usage);
        unfair
    }

    /// Whether the strategy allows preempting a Workload of `queue`. It compares the shares of the
    /// two subtrees just below the lowest common ancestor of `queue` and the preemptor's queue.
    fn is_fair(&mut self, queue: NodeId, usage: &Usage, strategy: PreemptionStrategy) -> bool {
        let sides = (
            self.settled.branch(self.node, queue).last(),
            self.settled.branch(queue, self.node).last(),
        );
        let (Some(ours), Some(theirs)) = sides else {
            return false;
        };
        let (ours, initial) = (self.settled.share(ours), self.settled.share(theirs));
        match strategy {
            PreemptionStrategy::LessThanInitialShare => ours < initial,
            PreemptionStrategy::LessThanOrEqualToFinalShare if ours > initial => false,
            PreemptionStrategy::LessThanOrEqualToFinalShare => {
                self.settled.remove(queue, usage);
                let last = self.settled.share(theirs);
                self.settled.add(queue, usage);
                ours <= last
            }
        }
    }
}
