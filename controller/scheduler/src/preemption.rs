//! Finds the Workloads to evict so that another one fits.
//!
//! *Candidates* are the Workloads that the queue's policies allow it to preempt, and *targets* are
//! the candidates that are chosen. A flavor resource is *contested* if the preemptor needs more of
//! it than is available. This module has what classic and fair preemption share.

use std::cmp::Reverse;

use ahash::{HashMap, HashSet};

use crate::{
    Flavor, FlavorResource, Holding, Key, Name, PreemptionReason, PreemptionStrategy, QueueSpec,
    Rank, ReclaimPolicy, Usage, WithinQueuePolicy,
    history::Precedents,
    scheduler::Queue,
    tree::{NodeId, QuotaTree},
};

/// The state of flavor assignment and preemption for one Workload.
pub struct Search<'a> {
    pub tree: &'a QuotaTree,
    /// The tree without evicted Workloads. The search simulates changes on it and undoes them.
    pub settled: &'a mut QuotaTree,
    pub(super) queues: &'a HashMap<Name, Queue>,
    pub flavors: &'a HashMap<Name, Flavor>,
    pub fair_sharing: Option<&'a [PreemptionStrategy]>,
    pub spec: &'a QueueSpec,
    pub node: NodeId,
    pub rank: Rank,
    pub precedents: Precedents<'a>,
    pub has_preempted: bool,
    /// With a single resource, flavor assignment and target selection run the same search, so its
    /// result is cached.
    pub last_question: Option<Question>,
}

pub struct Question {
    usage: Usage,
    answer: Option<Vec<Victim>>,
}

#[derive(Clone)]
pub struct Victim {
    pub key: Key,
    pub queue: Name,
    pub reason: PreemptionReason,
    pub node: NodeId,
    pub usage: Usage,
    priority: i32,
}

#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub key: &'a Key,
    pub holding: &'a Holding,
    pub node: NodeId,
}

impl<'a> Search<'a> {
    /// A minimal set of targets whose eviction makes `usage` fit, if there is one.
    pub fn victims(&mut self, usage: &Usage) -> Option<Vec<Victim>> {
        if let Some(last) = self.last_question.take_if(|last| last.usage == *usage) {
            return last.answer;
        }
        let answer = self.find_victims(usage);
        self.last_question = Some(Question {
            usage: usage.clone(),
            answer: answer.clone(),
        });
        answer
    }

    fn find_victims(&mut self, usage: &Usage) -> Option<Vec<Victim>> {
        let lacking_in = |tree: &QuotaTree| -> Vec<FlavorResource> {
            let lacking = usage
                .iter()
                .filter(|(slot, amount)| *amount > tree.available(self.node, slot));
            lacking.map(|(slot, _)| slot.clone()).collect()
        };
        let (root, contested) = (self.tree.root(self.node), lacking_in(self.settled));
        if contested.is_empty() {
            // Evictions in progress free enough quota. A Workload that could preempt waits for them
            // instead.
            let may_wait = self.has_preempted
                || (self.holders(self.tree, root, &lacking_in(self.tree)).next()).is_some();
            return may_wait.then(Vec::new);
        }
        if self.is_richest(usage, &contested) && self.candidates(self.node, &contested).is_empty() {
            return None;
        }
        let candidates = self.candidates(root, &contested);
        let victims = self.choose(candidates.clone(), usage, &contested)?;
        // This preemption was made before and undone. Trying other targets would only repeat that
        // once for each of them.
        if (victims.iter()).any(|victim| self.precedents.preempted.contains(&victim.key)) {
            return self.reclaim_again(candidates, usage, &contested);
        }
        Some(victims)
    }

    /// Finds targets for the only kind of preemption that may be repeated: the preemptor ends up
    /// within its queue's nominal quota, and no target is within the nominal quota of its own
    /// queue.
    fn reclaim_again(
        &mut self,
        mut candidates: Vec<Candidate<'a>>,
        usage: &Usage,
        contested: &[FlavorResource],
    ) -> Option<Vec<Victim>> {
        if self.borrows_for(self.node, usage) {
            return None;
        }
        let mut safe = HashMap::default();
        candidates.retain(|Candidate { key, holding, node }| {
            let within = || self.within_nominal(&holding.queue, *node);
            *node != self.node
                && !self.precedents.repeated.contains(key)
                && !safe.entry(*node).or_insert_with(within).contains(key)
        });
        self.choose(candidates, usage, contested)
    }

    /// The Workloads that a queue's nominal quota covers when it is allocated in order of rank.
    fn within_nominal(&self, queue: &Name, node: NodeId) -> HashSet<&'a Key> {
        let holders = self
            .queues
            .get(queue)
            .into_iter()
            .flat_map(|it| &it.holders);
        let mut holders = Vec::from_iter(holders.filter(|(_, holding)| !holding.evicted));
        holders.sort_by_key(|(_, holding)| holding.rank);
        let mut dealt = Usage::default();
        holders.retain(|(_, Holding { usage, .. })| {
            let is_covered = (usage.iter())
                .all(|(slot, amount)| dealt.get(slot) + amount <= self.tree.nominal(node, slot));
            if is_covered {
                (usage.iter()).for_each(|(slot, amount)| dealt.add(slot, amount));
            }
            is_covered
        });
        holders.into_iter().map(|(key, _)| key).collect()
    }

    fn borrows_for(&self, node: NodeId, usage: &Usage) -> bool {
        (usage.iter()).any(|(slot, amount)| amount > self.settled.spare(node, slot))
    }

    fn choose(
        &mut self,
        mut candidates: Vec<Candidate<'a>>,
        usage: &Usage,
        contested: &[FlavorResource],
    ) -> Option<Vec<Victim>> {
        while !candidates.is_empty() {
            let victims = match self.fair_sharing {
                Some(strategies) => self.fair_victims(&candidates, usage, contested, strategies),
                None => self.ranked_victims(&candidates, usage, contested),
            }?;
            let wrong = (self.unfair_victim(&victims, usage))
                .or_else(|| self.futile_victim(&victims, usage, contested));
            match wrong {
                Some(at) => candidates.retain(|candidate| *candidate.key != victims[at].key),
                None => return Some(victims),
            }
        }
        None
    }

    /// Finds a target that would immediately reclaim its quota from the preemptor.
    fn futile_victim(
        &mut self,
        victims: &[Victim],
        usage: &Usage,
        contested: &[FlavorResource],
    ) -> Option<usize> {
        let (own, priority, queues) = (self.node, self.rank.priority.0, self.queues);
        let may_reclaim = |victim: &Victim| {
            let spec = queues.get(&victim.queue).and_then(|it| it.spec.as_ref());
            spec.is_some_and(|spec| match spec.preemption.reclaim_within_cohort {
                ReclaimPolicy::Never => false,
                ReclaimPolicy::LowerPriority => victim.priority > priority,
                ReclaimPolicy::Any => true,
            })
        };
        self.settled.add(own, usage);
        let futile = self.without(victims, |tree| {
            victims.iter().position(|victim| {
                let Victim { node, usage, .. } = victim;
                let shared = || contested.iter().filter(|slot| usage.get(slot) > 0);
                *node != own
                    && may_reclaim(victim)
                    && (usage.iter()).all(|(slot, amount)| amount <= tree.spare(*node, slot))
                    && (tree.branch(own, *node)).all(|step| tree.borrows_any(step, shared()))
            })
        });
        self.settled.remove(own, usage);
        futile
    }

    /// The candidates under `scope` that are not evicted yet. Other queues come first, then lower
    /// priorities, then more recent reservations.
    fn candidates(&self, scope: NodeId, contested: &[FlavorResource]) -> Vec<Candidate<'a>> {
        let holders = self.holders(self.settled, scope, contested);
        let mut candidates = Vec::from_iter(holders.filter(|it| !it.holding.evicted));
        candidates.sort_by_key(|Candidate { holding, node, .. }| {
            (
                *node == self.node,
                holding.rank.priority.0,
                Reverse((holding.reserved_at, holding.rank.arrival)),
            )
        });
        candidates
    }

    /// The Workloads under `scope` that hold contested quota and that the policies allow
    /// preempting.
    fn holders(
        &self,
        tree: &QuotaTree,
        scope: NodeId,
        contested: &[FlavorResource],
    ) -> impl Iterator<Item = Candidate<'a>> {
        let (policy, queues) = (&self.spec.preemption, self.queues);
        let scope = match policy.reclaim_within_cohort {
            ReclaimPolicy::Never => self.node,
            _ => scope,
        };
        let exposed = tree.queues_under(scope).iter().filter_map(move |name| {
            let (node, queue) = (tree.queue(name)?, queues.get(name)?);
            let is_exposed = match node == self.node {
                true => policy.within_cluster_queue != WithinQueuePolicy::Never,
                false => queue.spec.as_ref()?.active && tree.borrows_any(node, contested.iter()),
            };
            let candidate = move |(key, holding)| Candidate { key, holding, node };
            is_exposed.then(|| queue.holders.iter().map(candidate))
        });
        exposed
            .flatten()
            .filter(move |Candidate { holding, node, .. }| {
                contested.iter().any(|slot| holding.usage.get(slot) > 0)
                    && self.outranks(holding.rank, *node)
            })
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

    /// Makes a candidate a target, and removes its usage from the tree until [`Self::minimize`].
    pub(super) fn take(&mut self, candidate: &Candidate, reason: PreemptionReason) -> Victim {
        let Candidate { key, holding, node } = *candidate;
        self.settled.remove(node, &holding.usage);
        Victim {
            key: key.clone(),
            queue: holding.queue.clone(),
            reason,
            priority: holding.rank.priority.0,
            node,
            usage: holding.usage.clone(),
        }
    }

    /// Restores the tree. If the targets made room, returns only the necessary ones, in reverse
    /// order.
    pub(super) fn conclude(
        &mut self,
        taken: Vec<Victim>,
        fits: impl Fn(&QuotaTree) -> bool,
    ) -> Option<Vec<Victim>> {
        let succeeded = fits(self.settled);
        let mut needed = Vec::new();
        for victim in taken.into_iter().rev() {
            self.settled.add(victim.node, &victim.usage);
            if succeeded && !fits(self.settled) {
                self.settled.remove(victim.node, &victim.usage);
                needed.push(victim);
            }
        }
        needed
            .iter()
            .for_each(|victim| self.settled.add(victim.node, &victim.usage));
        succeeded.then_some(needed)
    }

    /// Evaluates `read` on the tree as it will be once the targets are gone.
    pub(super) fn without<T>(
        &mut self,
        victims: &[Victim],
        look: impl FnOnce(&QuotaTree) -> T,
    ) -> T {
        victims
            .iter()
            .for_each(|victim| self.settled.remove(victim.node, &victim.usage));
        let seen = look(self.settled);
        victims
            .iter()
            .for_each(|victim| self.settled.add(victim.node, &victim.usage));
        seen
    }
}
