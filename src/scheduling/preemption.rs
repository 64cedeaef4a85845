//! Finds the Workloads to evict so that another fits.

use std::cmp::Reverse;

use ahash::HashMap;

use super::{
    Flavor, Holding, Name, PreemptionReason, QueueSpec, Rank, Slot, Usage,
    scheduler::Queue,
    tree::{NodeId, QuotaTree},
};
use crate::{
    api::{BorrowPolicy, ReclaimPolicy, WithinQueuePolicy},
    config::PreemptionStrategy,
    runtime::Key,
};

/// The search for room for one Workload. It tries things out on the tree and undoes them.
pub struct Search<'a> {
    pub tree: &'a mut QuotaTree,
    pub(super) queues: &'a HashMap<Name, Queue>,
    pub flavors: &'a HashMap<Name, Flavor>,
    pub fair_sharing: Option<&'a [PreemptionStrategy]>,
    pub spec: &'a QueueSpec,
    pub node: NodeId,
    pub rank: Rank,
    /// Another queue has evicted this Workload, or one that waits with at least its priority.
    pub peer_was_reclaimed: bool,
    pub has_preempted: bool,
    /// With one resource, choosing the flavor and choosing the victims ask the same question.
    pub last_question: Option<Question>,
}

pub struct Question {
    usage: Usage,
    contested: Vec<Slot>,
    answer: Option<Vec<Victim>>,
}

#[derive(Clone)]
pub struct Victim {
    pub key: Key,
    pub queue: Name,
    pub reason: PreemptionReason,
    node: NodeId,
    usage: Usage,
}

#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub key: &'a Key,
    pub holding: &'a Holding,
    pub node: NodeId,
}

/// The grounds on which a candidate may be preempted, in the order in which they are used.
#[derive(Clone, Copy, PartialEq)]
enum Grounds {
    /// The preemptor stays within the quota of its own side of the tree.
    Entitled,
    /// Its priority is low enough to yield even to a borrower.
    Outranked,
    /// It yields only if the preemptor ends up within its queue's nominal quota.
    UnlessBorrowing,
    SameQueue,
}

impl<'a> Search<'a> {
    /// A set of victims with none to spare, if there is one that makes `usage` fit.
    pub fn victims(&mut self, usage: &Usage, contested: &[Slot]) -> Option<Vec<Victim>> {
        let is_same = |last: &mut Question| last.usage == *usage && last.contested == contested;
        if let Some(last) = self.last_question.take_if(is_same) {
            return last.answer;
        }
        let answer = self.find_victims(usage, contested);
        self.last_question = Some(Question {
            usage: usage.clone(),
            contested: contested.to_vec(),
            answer: answer.clone(),
        });
        answer
    }

    fn find_victims(&mut self, usage: &Usage, contested: &[Slot]) -> Option<Vec<Victim>> {
        if self.has_preempted
            && let Some(leaving) = self.leaving(usage)
        {
            return Some(leaving);
        }
        let mut candidates = self.candidates(contested);
        let victims = self.choose(candidates.clone(), usage, contested)?;
        let node = self.node;
        let borrows = |tree: &QuotaTree| {
            usage
                .iter()
                .any(|(slot, amount)| amount > tree.spare(node, slot))
        };
        // Evicting its own queue's Workloads to borrow again would bring back the state in which
        // that one was evicted, and the queues would go round for ever.
        if self.peer_was_reclaimed
            && victims.iter().any(|victim| victim.node == node)
            && self.without(&victims, borrows)
        {
            candidates.retain(|candidate| candidate.node != node);
            return self.choose(candidates, usage, contested);
        }
        Some(victims)
    }

    /// The evicted Workloads whose quota will be enough. They need no grounds, and those that
    /// applied at first may have lapsed because other victims have gone already.
    fn leaving(&mut self, usage: &Usage) -> Option<Vec<Victim>> {
        let (own, queues) = (self.node, self.queues);
        let mut taken = Vec::new();
        for name in self.tree.queues_under(self.tree.root(own)).to_vec() {
            let (Some(node), Some(queue)) = (self.tree.queue(&name), queues.get(&name)) else {
                continue;
            };
            let reason = if node == own {
                PreemptionReason::WithinQueue
            } else {
                PreemptionReason::Reclamation
            };
            for (key, holding) in queue.holders.iter().filter(|(_, holding)| holding.evicted) {
                taken.push(self.take(&Candidate { key, holding, node }, reason));
            }
        }
        self.conclude(taken, |tree| tree.fits(own, usage))
    }

    fn choose(
        &mut self,
        candidates: Vec<Candidate>,
        usage: &Usage,
        contested: &[Slot],
    ) -> Option<Vec<Victim>> {
        if candidates.is_empty() {
            return None;
        }
        match self.fair_sharing {
            Some(strategies) => self.fair_victims(candidates, usage, contested, strategies),
            None => self.ranked_victims(candidates, usage, contested),
        }
    }

    /// Those whom the policies allow to preempt, the least painful first.
    fn candidates(&self, contested: &[Slot]) -> Vec<Candidate<'a>> {
        let policy = &self.spec.preemption;
        let mut candidates = Vec::new();
        let scope = if policy.reclaim_within_cohort == ReclaimPolicy::Never {
            self.node
        } else {
            self.tree.root(self.node)
        };
        for name in self.tree.queues_under(scope) {
            let (Some(node), Some(queue)) = (self.tree.queue(name), self.queues.get(name)) else {
                continue;
            };
            let exposed = match node == self.node {
                true => policy.within_cluster_queue != WithinQueuePolicy::Never,
                false => {
                    queue.spec.as_ref().is_some_and(|spec| spec.active)
                        && self.tree.borrows_any(node, contested.iter())
                }
            };
            if exposed {
                let useful = queue.holders.iter().filter(|(_, holding)| {
                    contested.iter().any(|slot| holding.usage.get(slot) > 0)
                });
                let allowed = useful.filter(|(_, holding)| self.outranks(holding.rank, node));
                candidates.extend(allowed.map(|(key, holding)| Candidate { key, holding, node }));
            }
        }
        candidates.sort_by_key(|Candidate { holding, node, .. }| {
            (
                !holding.evicted,
                *node == self.node,
                holding.rank.priority.0,
                Reverse((holding.reserved_at, holding.rank.arrival)),
            )
        });
        candidates
    }

    fn outranks(&self, other: Rank, node: NodeId) -> bool {
        let policy = &self.spec.preemption;
        let higher = self.rank.priority.0 > other.priority.0;
        if node != self.node {
            return higher || policy.reclaim_within_cohort == ReclaimPolicy::Any;
        }
        let older_peer =
            self.rank.priority == other.priority && self.rank.queued_at < other.queued_at;
        higher
            || (older_peer
                && policy.within_cluster_queue == WithinQueuePolicy::LowerOrNewerEqualPriority)
    }

    fn grounds(&self, candidate: &Candidate, usage: &Usage) -> Grounds {
        if candidate.node == self.node {
            return Grounds::SameQueue;
        }
        let own_side: Vec<_> = self.tree.branch(self.node, candidate.node).collect();
        let has_room = |(slot, amount)| {
            self.tree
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

    fn ranked_victims(
        &mut self,
        candidates: Vec<Candidate>,
        usage: &Usage,
        contested: &[Slot],
    ) -> Option<Vec<Victim>> {
        let mut candidates: Vec<_> = candidates
            .into_iter()
            .map(|candidate| (self.grounds(&candidate, usage), candidate))
            .collect();
        candidates.sort_by_key(|(grounds, candidate)| {
            (!candidate.holding.evicted, *grounds != Grounds::Entitled)
        });
        let any = |wanted: Grounds| candidates.iter().any(|(grounds, _)| *grounds == wanted);
        let never_borrows = self.spec.preemption.borrow_within_cohort.policy == BorrowPolicy::Never;
        let has_spare = contested
            .iter()
            .all(|slot| self.tree.spare(self.node, slot) > 0);
        // Taking back its own quota from others comes before evicting more of its own Workloads,
        // but a queue that has used up its quota has nothing to take back.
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
        contested: &[Slot],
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
                .tree
                .branch(candidate.node, node)
                .all(|step| self.tree.borrows_any(step, contested.iter()))
            {
                victims.push(self.take(candidate, reason));
                if fits(self.tree) {
                    break;
                }
            }
        }
        self.conclude(victims, fits)
    }

    /// Removes a candidate's usage from the tree, until [`Self::conclude`].
    pub(super) fn take(&mut self, candidate: &Candidate, reason: PreemptionReason) -> Victim {
        let Candidate { key, holding, node } = *candidate;
        self.tree.remove(node, &holding.usage);
        Victim {
            key: key.clone(),
            queue: holding.queue.clone(),
            reason,
            node,
            usage: holding.usage.clone(),
        }
    }

    /// Restores the tree. If those taken made room, returns the ones that are needed for it.
    pub(super) fn conclude(
        &mut self,
        taken: Vec<Victim>,
        fits: impl Fn(&QuotaTree) -> bool,
    ) -> Option<Vec<Victim>> {
        let succeeded = fits(self.tree);
        let mut needed = Vec::new();
        for victim in taken.into_iter().rev() {
            self.tree.add(victim.node, &victim.usage);
            if succeeded && !fits(self.tree) {
                self.tree.remove(victim.node, &victim.usage);
                needed.push(victim);
            }
        }
        needed
            .iter()
            .for_each(|victim| self.tree.add(victim.node, &victim.usage));
        succeeded.then_some(needed)
    }

    /// Looks at the tree as it will be once the victims are gone.
    pub(super) fn without<T>(
        &mut self,
        victims: &[Victim],
        look: impl FnOnce(&QuotaTree) -> T,
    ) -> T {
        victims
            .iter()
            .for_each(|victim| self.tree.remove(victim.node, &victim.usage));
        let seen = look(self.tree);
        victims
            .iter()
            .for_each(|victim| self.tree.add(victim.node, &victim.usage));
        seen
    }
}
