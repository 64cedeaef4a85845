//! Preemption under fair sharing: targets come from the queues with the highest dominant resource
//! share.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap, VecDeque},
};

use crate::{
    FlavorResource, PreemptionReason, PreemptionStrategy, Usage,
    preemption::{Candidate, Search, Target},
    share::DominantResourceShare,
    tree::NodeId,
};

/// A candidate with its index in the sorted list of candidates.
type Indexed<'a> = (usize, Candidate<'a>);

impl<'a> Search<'a> {
    /// Whether every other queue's share is too low for it to be preempted. This is the usual case
    /// in a full cohort, and is decided without visiting those queues.
    pub(super) fn has_highest_share(&self, usage: &Usage, contested: &[FlavorResource]) -> bool {
        // With several flavor resources, evicting a target may not lower its queue's share.
        let tie_loses = self.projected.has_one_flavor_resource(self.node);
        self.fair_sharing.is_some()
            && !self.is_within_nominal(usage, contested)
            && self
                .projected
                .projections(self.node, usage)
                .iter()
                .all(|ours| {
                    self.projected.parent(ours.node).is_none_or(|parent| {
                        let highest = self.projected.highest_share_under(parent);
                        ours.share > highest || (tie_loses && ours.share == highest)
                    })
                })
    }

    fn is_within_nominal(&self, usage: &Usage, contested: &[FlavorResource]) -> bool {
        (contested.iter()).all(|flavor_resource| {
            usage.get(flavor_resource) <= self.projected.unused_nominal(self.node, flavor_resource)
        })
    }

    pub(super) fn fair_targets(
        &mut self,
        candidates: &[Candidate<'a>],
        usage: &Usage,
        contested: &[FlavorResource],
        strategies: &[PreemptionStrategy],
    ) -> Option<Vec<Target>> {
        let (node, reclaims) = (self.node, self.is_within_nominal(usage, contested));
        let mut skipped: Vec<Indexed> = candidates.iter().copied().enumerate().collect();
        let mut targets = Vec::new();
        // A target in the preemptor's subtree lowers its share, so skipped candidates are retried.
        loop {
            let before = targets.len();
            for &strategy in strategies {
                while self.take_allowed(
                    &mut skipped,
                    &mut targets,
                    usage,
                    (!reclaims).then_some(strategy),
                ) {}
            }
            if targets.len() == before || (self.projected.fits(node, usage) && self.has_room()) {
                return self.minimize(targets, |tree| tree.fits(node, usage));
            }
        }
    }

    /// Visits each candidate once, and takes those that the strategy allows until the preemptor
    /// fits. Returns whether it took any.
    fn take_allowed(
        &mut self,
        skipped: &mut Vec<Indexed<'a>>,
        targets: &mut Vec<Target>,
        usage: &Usage,
        strategy: Option<PreemptionStrategy>,
    ) -> bool {
        let before = targets.len();
        let mut by_queue = BTreeMap::<NodeId, VecDeque<Indexed>>::new();
        for entry in skipped.drain(..) {
            by_queue.entry(entry.1.node).or_default().push_back(entry);
        }
        while !(self.projected.fits(self.node, usage) && self.has_room()) {
            // Shares are compared as they would be with the preemptor admitted.
            self.projected.add(self.node, usage);
            let next = self.next_target(&mut by_queue, skipped, strategy);
            self.projected.remove(self.node, usage);
            let Some((candidate, reason)) = next else {
                break;
            };
            targets.push(self.take(&candidate, reason));
        }
        targets.len() > before
    }

    /// Picks the next target, starting with the queue that is reached from the root by always
    /// choosing the child with the highest share. Subtrees that do not borrow are left alone.
    fn next_target(
        &mut self,
        by_queue: &mut BTreeMap<NodeId, VecDeque<Indexed<'a>>>,
        skipped: &mut Vec<Indexed<'a>>,
        strategy: Option<PreemptionStrategy>,
    ) -> Option<(Candidate<'a>, PreemptionReason)> {
        let tree = &*self.projected;
        let mut by_share: BinaryHeap<_> = by_queue
            .iter()
            .filter(|(queue, _)| tree.branch(**queue, self.node).all(|it| tree.borrows(it)))
            .filter_map(|(&queue, candidates)| {
                let index = candidates.front()?.0;
                let mut shares: Vec<DominantResourceShare> =
                    tree.path(queue).map(|it| tree.share(it)).collect();
                shares.reverse();
                Some((shares, Reverse(index), queue))
            })
            .collect();
        loop {
            let (shares, _, queue) = by_share.pop()?;
            let candidates = by_queue.get_mut(&queue)?;
            let (index, candidate) = candidates.pop_front()?;
            match strategy {
                _ if queue == self.node => return Some((candidate, PreemptionReason::WithinQueue)),
                None => return Some((candidate, PreemptionReason::Reclamation)),
                Some(strategy) if self.is_fair(queue, &candidate.holding.usage, strategy) => {
                    return Some((candidate, PreemptionReason::FairSharing));
                }
                Some(_) => skipped.push((index, candidate)),
            }
            by_share.extend(
                candidates
                    .front()
                    .map(|next| (shares, Reverse(next.0), queue)),
            );
        }
    }

    /// Finds a target that was fair to preempt only together with others that were later dropped.
    pub(super) fn unfair_target(&mut self, targets: &[Target], usage: &Usage) -> Option<usize> {
        let strategies = self.fair_sharing?;
        // The nearest targets go first: they lower the share that the others are compared with.
        let mut order = Vec::from_iter((0..targets.len()).rev());
        order.sort_by_key(|&at| self.projected.branch(self.node, targets[at].node).count());
        self.projected.add(self.node, usage);
        let mut unfair = None;
        for at in order {
            let Target { node, usage, .. } = &targets[at];
            if targets[at].reason == PreemptionReason::FairSharing
                && !strategies.iter().any(|&it| self.is_fair(*node, usage, it))
            {
                unfair = unfair.or(Some(at));
            }
            self.projected.remove(*node, usage);
        }
        (targets.iter()).for_each(|target| self.projected.add(target.node, &target.usage));
        self.projected.remove(self.node, usage);
        unfair
    }

    /// Whether the strategy allows preempting a Workload of `queue`. It compares the shares of the
    /// two subtrees just below the lowest common ancestor of `queue` and the preemptor's queue.
    fn is_fair(&mut self, queue: NodeId, usage: &Usage, strategy: PreemptionStrategy) -> bool {
        let sides = (
            self.projected.branch(self.node, queue).last(),
            self.projected.branch(queue, self.node).last(),
        );
        let (Some(ours), Some(theirs)) = sides else {
            return false;
        };
        let (ours, initial) = (self.projected.share(ours), self.projected.share(theirs));
        match strategy {
            PreemptionStrategy::LessThanInitialShare => ours < initial,
            PreemptionStrategy::LessThanOrEqualToFinalShare if ours > initial => false,
            PreemptionStrategy::LessThanOrEqualToFinalShare => {
                self.projected.remove(queue, usage);
                let last = self.projected.share(theirs);
                self.projected.add(queue, usage);
                ours <= last
            }
        }
    }
}
