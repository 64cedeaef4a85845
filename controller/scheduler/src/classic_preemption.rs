//! Preemption without fair sharing: targets come first from queues that borrow, lowest priority
//! first, and then from the preemptor's own queue.

use crate::{
    BorrowPolicy, FlavorResource, PreemptionReason, Usage,
    preemption::{Candidate, Search, Victim},
    tree::QuotaTree,
};

/// The rule that allows a candidate to be preempted.
#[derive(Clone, Copy, PartialEq)]
enum Grounds {
    /// The preemptor fits in the nominal quota of a subtree that does not contain the candidate.
    Entitled,
    /// The candidate's priority is low enough for `borrowWithinCohort`.
    Outranked,
    /// The candidate may be preempted only if the preemptor ends up within its nominal quota.
    UnlessBorrowing,
    SameQueue,
}

impl Search<'_> {
    fn grounds(&self, candidate: &Candidate, usage: &Usage) -> Grounds {
        if candidate.node == self.node {
            return Grounds::SameQueue;
        }
        let own_side: Vec<_> = self.settled.branch(self.node, candidate.node).collect();
        let has_room = |(slot, amount)| {
            self.settled
                .lowest_with_room(self.node, slot, amount)
                .is_some_and(|node| own_side.contains(&node))
        };
        let (policy, priority) = (
            self.spec.preemption.borrow_within_cohort,
            candidate.holding.rank.priority.0,
        );
        if usage.iter().all(has_room) {
            Grounds::Entitled
        } else if policy.policy == BorrowPolicy::LowerPriority
            && priority < self.rank.priority.0
            && policy
                .max_priority_threshold
                .is_none_or(|threshold| priority <= threshold)
        {
            Grounds::Outranked
        } else {
            Grounds::UnlessBorrowing
        }
    }

    pub(super) fn ranked_victims(
        &mut self,
        candidates: &[Candidate],
        usage: &Usage,
        contested: &[FlavorResource],
    ) -> Option<Vec<Victim>> {
        let mut candidates: Vec<_> = candidates
            .iter()
            .map(|candidate| (self.grounds(candidate, usage), *candidate))
            .collect();
        candidates.sort_by_key(|(grounds, _)| *grounds != Grounds::Entitled);
        let any = |wanted: Grounds| candidates.iter().any(|(grounds, _)| *grounds == wanted);
        let never_borrows = self.spec.preemption.borrow_within_cohort.policy == BorrowPolicy::Never;
        let has_spare = contested
            .iter()
            .all(|slot| self.settled.spare(self.node, slot) > 0);
        // Reclaiming from other queues is preferred to evicting more of the queue's own Workloads.
        // But a queue that has used up its nominal quota has nothing to reclaim.
        let may_borrow: &[bool] = match never_borrows {
            true if !has_spare => &[true],
            true if any(Grounds::UnlessBorrowing) && !any(Grounds::Entitled) => &[false, true],
            _ => &[true, false],
        };
        may_borrow
            .iter()
            .find_map(|&may_borrow| self.take_in_order(&candidates, usage, contested, may_borrow))
    }

    fn take_in_order(
        &mut self,
        candidates: &[(Grounds, Candidate)],
        usage: &Usage,
        contested: &[FlavorResource],
        may_borrow: bool,
    ) -> Option<Vec<Victim>> {
        let node = self.node;
        let fits = |tree: &QuotaTree| {
            tree.fits(node, usage)
                && (may_borrow
                    || usage
                        .iter()
                        .all(|(slot, amount)| amount <= tree.spare(node, slot)))
        };
        let mut victims = Vec::new();
        for (grounds, candidate) in candidates {
            let reason = match grounds {
                Grounds::UnlessBorrowing if may_borrow => continue,
                Grounds::UnlessBorrowing | Grounds::Entitled => PreemptionReason::Reclamation,
                Grounds::Outranked => PreemptionReason::ReclaimWhileBorrowing,
                Grounds::SameQueue => PreemptionReason::WithinQueue,
            };
            if self
                .settled
                .branch(candidate.node, node)
                .all(|step| self.settled.borrows_any(step, contested.iter()))
            {
                victims.push(self.take(candidate, reason));
                if fits(self.settled) {
                    break;
                }
            }
        }
        self.conclude(victims, fits)
    }
}
