//! Finds the Workloads to evict so that another one fits.
//!
//! *Candidates* are the Workloads that the queue's policies allow it to preempt, and *targets* are
//! the candidates that are chosen. A flavor resource is *contested* if the preemptor needs more of
//! it than is available, or needs room on the nodes of its flavor. This module has what classic and fair preemption share.

use std::cmp::Reverse;

use ahash::{HashMap, HashSet};

use crate::{
    Flavor, FlavorResource, Holding, Key, Name, PreemptionReason, PreemptionStrategy, QueueSpec,
    Rank, ReclaimPolicy, Usage, WithinQueuePolicy,
    history::PastTargets,
    local_usage::LocalQueues,
    scheduler::Queue,
    topology::{Demand, Nodes},
    tree::{NodeId, QuotaTree},
};

/// The state of flavor assignment and preemption for one Workload.
pub struct Search<'a> {
    pub tree: &'a QuotaTree,
    /// The tree without evicted Workloads. The search simulates changes on it and undoes them.
    pub projected: &'a mut QuotaTree,
    pub(super) queues: &'a HashMap<Name, Queue>,
    pub flavors: &'a HashMap<Name, Flavor>,
    pub nodes: &'a mut Nodes,
    /// The pods that need room, in the last search for targets.
    pub demands: Vec<Demand<'a>>,
    pub fair_sharing: Option<&'a [PreemptionStrategy]>,
    pub spec: &'a QueueSpec,
    pub node: NodeId,
    pub rank: Rank,
    pub past_targets: PastTargets<'a>,
    pub local_queues: &'a LocalQueues,
    /// The slice whose quota the Workload takes over, and which it must therefore not preempt.
    pub replaces: Option<&'a Key>,
    pub has_preempted: bool,
    /// With a single resource, flavor assignment and target selection run the same search, so its
    /// result is cached.
    pub last_search: Option<CachedSearch>,
}

pub struct CachedSearch {
    usage: Usage,
    result: Option<Vec<Target>>,
}

#[derive(Clone)]
pub struct Target {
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
    /// A minimal set of targets whose eviction makes `usage` and `demands` fit, if there is one.
    pub fn targets(&mut self, usage: &Usage, demands: &[Demand<'a>]) -> Option<Vec<Target>> {
        if let Some(last) = self
            .last_search
            .take_if(|last| last.usage == *usage && self.demands == demands)
        {
            return last.result;
        }
        self.demands = demands.to_vec();
        let result = self.find_targets(usage);
        self.last_search = Some(CachedSearch {
            usage: usage.clone(),
            result: result.clone(),
        });
        result
    }

    fn find_targets(&mut self, usage: &Usage) -> Option<Vec<Target>> {
        let (has_room, on_nodes) = (self.has_room(), self.shared_with_demands(usage));
        let lacking_in = |tree: &QuotaTree| -> Vec<FlavorResource> {
            let lacking = usage.iter().filter(|(flavor_resource, amount)| {
                *amount > tree.available(self.node, flavor_resource)
            });
            lacking
                .map(|(flavor_resource, _)| flavor_resource.clone())
                .collect()
        };
        let (root, mut contested) = (self.tree.root(self.node), lacking_in(self.projected));
        if contested.is_empty() && has_room {
            // Evictions in progress free enough. A Workload that could preempt waits for them
            // instead. Its targets' pods may hold their nodes for longer than their quota.
            let awaits_pods = !on_nodes.is_empty() && !self.past_targets.preempted.is_empty();
            let lacking = [lacking_in(self.tree), on_nodes].concat();
            let may_wait = self.has_preempted
                || awaits_pods
                || self.holders(self.tree, root, &lacking).next().is_some();
            return may_wait.then(Vec::new);
        }
        if !has_room {
            contested.extend(on_nodes);
        }
        if self.has_highest_share(usage, &contested)
            && self.candidates(self.node, &contested).is_empty()
        {
            return None;
        }
        let candidates = self.candidates(root, &contested);
        let targets = self.choose(candidates.clone(), usage, &contested)?;
        // This preemption was made before and undone. Trying other targets would only repeat that
        // once for each of them.
        if (targets.iter()).any(|target| self.past_targets.preempted.contains(&target.key)) {
            return self.reclaim_again(candidates, usage, &contested);
        }
        Some(targets)
    }

    /// Finds targets for the only kind of preemption that may be repeated: the preemptor ends up
    /// within its queue's nominal quota, and no target is within the nominal quota of its own
    /// queue.
    fn reclaim_again(
        &mut self,
        mut candidates: Vec<Candidate<'a>>,
        usage: &Usage,
        contested: &[FlavorResource],
    ) -> Option<Vec<Target>> {
        if self.borrows_for(self.node, usage) {
            return None;
        }
        let mut protected = HashMap::default();
        candidates.retain(|Candidate { key, holding, node }| {
            let within = || self.within_nominal(&holding.queue, *node);
            *node != self.node
                && !self.past_targets.repeated.contains(key)
                && !protected.entry(*node).or_insert_with(within).contains(key)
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
        let mut allocated = Usage::default();
        holders.retain(|(_, Holding { usage, .. })| {
            let is_covered = (usage.iter()).all(|(flavor_resource, amount)| {
                allocated.get(flavor_resource) + amount <= self.tree.nominal(node, flavor_resource)
            });
            if is_covered {
                (usage.iter())
                    .for_each(|(flavor_resource, amount)| allocated.add(flavor_resource, amount));
            }
            is_covered
        });
        holders.into_iter().map(|(key, _)| key).collect()
    }

    fn borrows_for(&self, node: NodeId, usage: &Usage) -> bool {
        (usage.iter()).any(|(flavor_resource, amount)| {
            amount > self.projected.unused_nominal(node, flavor_resource)
        })
    }

    fn choose(
        &mut self,
        mut candidates: Vec<Candidate<'a>>,
        usage: &Usage,
        contested: &[FlavorResource],
    ) -> Option<Vec<Target>> {
        while !candidates.is_empty() {
            let targets = match self.fair_sharing {
                Some(strategies) => self.fair_targets(&candidates, usage, contested, strategies),
                None => self.classic_targets(&candidates, usage, contested),
            }?;
            let wrong = (self.unfair_target(&targets, usage))
                .or_else(|| self.futile_target(&targets, usage, contested));
            match wrong {
                Some(at) => candidates.retain(|candidate| *candidate.key != targets[at].key),
                None => return Some(targets),
            }
        }
        None
    }

    /// Finds a target that would immediately reclaim its quota from the preemptor.
    fn futile_target(
        &mut self,
        targets: &[Target],
        usage: &Usage,
        contested: &[FlavorResource],
    ) -> Option<usize> {
        let (own, priority, queues) = (self.node, self.rank.priority.0, self.queues);
        let may_reclaim = |target: &Target| {
            let spec = queues.get(&target.queue).and_then(|it| it.spec.as_ref());
            spec.is_some_and(|spec| match spec.preemption.reclaim_within_cohort {
                ReclaimPolicy::Never => false,
                ReclaimPolicy::LowerPriority => target.priority > priority,
                ReclaimPolicy::Any => true,
            })
        };
        self.projected.add(own, usage);
        let futile = self.without(targets, |tree| {
            targets.iter().position(|target| {
                let Target { node, usage, .. } = target;
                let shared = || {
                    contested
                        .iter()
                        .filter(|flavor_resource| usage.get(flavor_resource) > 0)
                };
                *node != own
                    && may_reclaim(target)
                    && (usage.iter()).all(|(flavor_resource, amount)| {
                        amount <= tree.unused_nominal(*node, flavor_resource)
                    })
                    && (tree.branch(own, *node)).all(|step| tree.borrows_any(step, shared()))
            })
        });
        self.projected.remove(own, usage);
        futile
    }

    /// The candidates under `scope` that are not evicted yet. Other queues come first, then lower
    /// priorities, then more recent reservations.
    fn candidates(&self, scope: NodeId, contested: &[FlavorResource]) -> Vec<Candidate<'a>> {
        let holders = self.holders(self.projected, scope, contested);
        let mut candidates = Vec::from_iter(holders.filter(|it| !it.holding.evicted));
        candidates.sort_by_key(|Candidate { holding, node, .. }| {
            (
                *node == self.node,
                holding.rank.priority.0,
                Reverse((holding.reserved_at, holding.rank.arrival)),
            )
        });
        self.local_queues.sort_candidates(&mut candidates);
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
        let preemptible = tree.queues_under(scope).iter().filter_map(move |name| {
            let (node, queue) = (tree.queue(name)?, queues.get(name)?);
            let is_preemptible = match node == self.node {
                true => policy.within_cluster_queue != WithinQueuePolicy::Never,
                false => queue.spec.as_ref()?.active && tree.borrows_any(node, contested.iter()),
            };
            let candidate = move |(key, holding)| Candidate { key, holding, node };
            is_preemptible.then(|| queue.holders.iter().map(candidate))
        });
        preemptible
            .flatten()
            .filter(move |Candidate { key, holding, node }| {
                self.replaces != Some(*key)
                    && contested
                        .iter()
                        .any(|flavor_resource| holding.usage.get(flavor_resource) > 0)
                    && self.may_preempt(holding.rank, *node)
            })
    }

    fn may_preempt(&self, other: Rank, node: NodeId) -> bool {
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
    pub(super) fn take(&mut self, candidate: &Candidate, reason: PreemptionReason) -> Target {
        let Candidate { key, holding, node } = *candidate;
        self.projected.remove(node, &holding.usage);
        self.project(key, false);
        Target {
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
    pub(super) fn minimize(
        &mut self,
        taken: Vec<Target>,
        fits: impl Fn(&QuotaTree) -> bool,
    ) -> Option<Vec<Target>> {
        let succeeded = fits(self.projected) && self.has_room();
        let mut needed = Vec::new();
        for target in taken.into_iter().rev() {
            self.put_back(&target);
            if succeeded && !(fits(self.projected) && self.has_room()) {
                self.projected.remove(target.node, &target.usage);
                self.project(&target.key, false);
                needed.push(target);
            }
        }
        needed.iter().for_each(|target| self.put_back(target));
        succeeded.then_some(needed)
    }

    fn put_back(&mut self, target: &Target) {
        self.projected.add(target.node, &target.usage);
        self.project(&target.key, true);
    }

    /// Evaluates `read` on the tree as it will be once the targets are gone.
    pub(super) fn without<T>(
        &mut self,
        targets: &[Target],
        read: impl FnOnce(&QuotaTree) -> T,
    ) -> T {
        targets
            .iter()
            .for_each(|target| self.projected.remove(target.node, &target.usage));
        let result = read(self.projected);
        targets
            .iter()
            .for_each(|target| self.projected.add(target.node, &target.usage));
        result
    }
}
