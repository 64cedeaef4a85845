//! Preemption without fair sharing: targets come first from queues that borrow, lowest priority
//! first, and then from the preemptor's own queue.

use crate::{
    BorrowPolicy, FlavorResource, PreemptionReason, Usage,
    preemption::{Candidate, Search, Target},
    tree::QuotaTree,
};

/// The rule that allows a candidate to be preempted.
#[derive(Clone, Copy, PartialEq)]
enum Rule {
    /// The preemptor fits in the nominal quota of a subtree that does not contain the candidate.
    HierarchicalReclaim,
    /// The candidate's priority is low enough for `borrowWithinCohort`.
    BorrowWithinCohort,
    /// The candidate may be preempted only if the preemptor ends up within its nominal quota.
    ReclaimWithoutBorrowing,
    SameQueue,
}

impl Search<'_> {
    fn rule(&self, candidate: &Candidate, usage: &Usage) -> Rule {
        if candidate.node == self.node {
            return Rule::SameQueue;
        }
        let own_side: Vec<_> = self.projected.branch(self.node, candidate.node).collect();
        let has_room = |(flavor_resource, amount)| {
            self.projected
                .lowest_with_room(self.node, flavor_resource, amount)
                .is_some_and(|node| own_side.contains(&node))
        };
        let (policy, priority) = (
            self.spec.preemption.borrow_within_cohort,
            candidate.holding.rank.priority.0,
        );
        if usage.iter().all(has_room) {
            Rule::HierarchicalReclaim
        } else if policy.policy == BorrowPolicy::LowerPriority
            && priority < self.rank.priority.0
            && policy
                .max_priority_threshold
                .is_none_or(|threshold| priority <= threshold)
        {
            Rule::BorrowWithinCohort
        } else {
            Rule::ReclaimWithoutBorrowing
        }
    }

    pub(super) fn classic_targets(
        &mut self,
        candidates: &[Candidate],
        usage: &Usage,
        contested: &[FlavorResource],
    ) -> Option<Vec<Target>> {
        let mut candidates: Vec<_> = candidates
            .iter()
            .map(|candidate| (self.rule(candidate, usage), *candidate))
            .collect();
        candidates.sort_by_key(|(rule, _)| *rule != Rule::HierarchicalReclaim);
        let any = |wanted: Rule| candidates.iter().any(|(rule, _)| *rule == wanted);
        let never_borrows = self.spec.preemption.borrow_within_cohort.policy == BorrowPolicy::Never;
        let has_unused_nominal = contested
            .iter()
            .all(|flavor_resource| self.projected.unused_nominal(self.node, flavor_resource) > 0);
        // Reclaiming from other queues is preferred to evicting more of the queue's own Workloads.
        // But a queue that has used up its nominal quota has nothing to reclaim.
        let may_borrow: &[bool] = match never_borrows {
            true if !has_unused_nominal => &[true],
            true if any(Rule::ReclaimWithoutBorrowing) && !any(Rule::HierarchicalReclaim) => {
                &[false, true]
            }
            _ => &[true, false],
        };
        may_borrow
            .iter()
            .find_map(|&may_borrow| self.take_in_order(&candidates, usage, contested, may_borrow))
    }

    fn take_in_order(
        &mut self,
        candidates: &[(Rule, Candidate)],
        usage: &Usage,
        contested: &[FlavorResource],
        may_borrow: bool,
    ) -> Option<Vec<Target>> {
        let node = self.node;
        let fits = |tree: &QuotaTree| {
            tree.fits(node, usage)
                && (may_borrow
                    || usage.iter().all(|(flavor_resource, amount)| {
                        amount <= tree.unused_nominal(node, flavor_resource)
                    }))
        };
        let mut targets = Vec::new();
        for (rule, candidate) in candidates {
            let reason = match rule {
                Rule::ReclaimWithoutBorrowing if may_borrow => continue,
                Rule::ReclaimWithoutBorrowing | Rule::HierarchicalReclaim => {
                    PreemptionReason::Reclamation
                }
                Rule::BorrowWithinCohort => PreemptionReason::ReclaimWhileBorrowing,
                Rule::SameQueue => PreemptionReason::WithinQueue,
            };
            if self
                .projected
                .branch(candidate.node, node)
                .all(|step| self.projected.borrows_any(step, contested.iter()))
            {
                targets.push(self.take(candidate, reason));
                if fits(self.projected) && self.has_room() {
                    break;
                }
            }
        }
        self.minimize(targets, fits)
    }
}
