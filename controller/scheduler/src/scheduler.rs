//! The scheduler's state, and the methods through which its caller reports changes and reads
//! decisions.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use ahash::HashMap;

use crate::{
    Flavor, Holding, Key, Member, Name, Preempted, QueueSpec, Rank, Settings, Standing, Verdict,
    Waiting, WorkloadRequests,
    cycle::{Claim, Eviction},
    history::History,
    pending_queue::PendingQueue,
    tree::{NodeId, QuotaTree},
};

#[derive(Default)]
pub struct Scheduler {
    pub(super) settings: Settings,
    pub(super) queues: HashMap<Name, Queue>,
    pub(super) flavors: HashMap<Name, Flavor>,
    cohorts: BTreeMap<Name, Member>,
    pub(super) tree: QuotaTree,
    /// The tree as it will be once the evicted Workloads have released their quota.
    pub(super) settled: QuotaTree,
    pub(super) history: History,
    /// Evictions by the preemptor's queue. Each is kept until the cycle after its target is gone.
    pub(super) evictions: HashMap<Name, Vec<Eviction>>,
    pub(super) records: HashMap<Key, Record>,
    /// Whether queues, cohorts or flavors have changed since the tree was built.
    reshaped: bool,
    /// The roots of the trees that need a cycle.
    pub(super) due: BTreeMap<NodeId, Wake>,
    /// What the last cycle of each tree held back. Inadmissible Workloads may fit once a holdback
    /// is gone.
    pub(super) claims: BTreeMap<NodeId, Vec<Claim>>,
    /// The number of admitted Workloads whose pods are not ready.
    pub(super) starting: usize,
    /// The roots of the trees that wait for `starting` to reach zero.
    pub(super) awaiting_start: BTreeSet<NodeId>,
    /// The queue of each reservation that is not known to be written yet, by serial number.
    pub(super) assumed: BTreeMap<u64, Name>,
    pub(super) next_serial: u64,
    /// The Workloads that the current [`Self::run`] will return.
    pub(super) news: Vec<Key>,
    #[cfg(test)]
    pub(super) searches: u64,
}

/// Whether a cycle tries only the current heads, or first requeues inadmissible Workloads too.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub(super) enum Wake {
    Heads,
    Parked,
}

/// A ClusterQueue's state. It also exists, without a spec, while Workloads name a missing queue.
#[derive(Default)]
pub(super) struct Queue {
    pub spec: Option<QueueSpec>,
    pub line: PendingQueue,
    pub holders: BTreeMap<Key, Holding>,
}

pub(super) struct Record {
    /// The state that the caller last reported.
    pub standing: Standing,
    /// The serial number of the Workload's assumed reservation.
    pub serial: Option<u64>,
    pub verdict: Option<Verdict>,
    pub preempted: Option<Preempted>,
}

/// Whether a Workload has ended or was edited, as opposed to only gaining or losing its quota.
fn is_outside_change(old: &Standing, new: Option<&Standing>) -> bool {
    match (old, new) {
        (_, None) | (Standing::Waiting(_), Some(Standing::Waiting(_))) => true,
        (Standing::Holding(old), Some(Standing::Holding(new))) => {
            (&old.usage, old.rank.priority) != (&new.usage, new.rank.priority)
        }
        _ => false,
    }
}

impl Scheduler {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            ..Self::default()
        }
    }

    pub fn set_queue(&mut self, name: &Name, spec: Option<QueueSpec>) {
        let parent = spec.as_ref().and_then(|spec| spec.member.parent.clone());
        let queue = self.queue_mut(name);
        if std::mem::replace(&mut queue.spec, spec) != queue.spec {
            self.reshape([
                self.tree.queue(name),
                parent.and_then(|it| self.tree.cohort(&it)),
            ]);
        }
        self.forget_if_unused(name);
    }

    pub fn set_cohort(&mut self, name: &Name, member: Option<Member>) {
        if self.cohorts.remove(name) != member {
            let parent = member.as_ref().and_then(|member| member.parent.as_ref());
            self.reshape([Some(name), parent].map(|name| self.tree.cohort(name?)));
        }
        self.cohorts
            .extend(member.map(|member| (name.clone(), member)));
    }

    pub fn set_flavor(&mut self, name: &Name, flavor: Option<Flavor>) {
        if self.flavors.remove(name) != flavor {
            let users = self.queues.iter().filter(|(_, queue)| {
                let mut groups = queue.spec.iter().flat_map(|spec| &spec.groups);
                groups.any(|group| group.flavors.contains(name))
            });
            self.reshape(Vec::from_iter(users.map(|(user, _)| self.tree.queue(user))));
        }
        self.flavors
            .extend(flavor.map(|flavor| (name.clone(), flavor)));
    }

    fn reshape(&mut self, changed: impl IntoIterator<Item = Option<NodeId>>) {
        self.reshaped = true;
        for node in changed.into_iter().flatten() {
            self.forget_history(node);
        }
    }

    /// Allows past preemptions again, because after an external change they may no longer be
    /// undone.
    fn forget_history(&mut self, node: NodeId) {
        let (tree, root) = (&self.tree, self.tree.root(node));
        let is_affected = |queue: &Name| tree.queue(queue).is_none_or(|it| tree.root(it) == root);
        if self.history.forget(is_affected) {
            self.due.insert(root, Wake::Parked);
        }
    }

    /// Reports a Workload's state, or `None` if it is neither pending nor holding quota.
    ///
    /// A change drops an assumed reservation. So while [`Self::is_assumed`] is true, report a
    /// change only if the reservation's write can no longer succeed, for example because the
    /// Workload has a newer version.
    pub fn update(&mut self, key: &Key, standing: Option<Standing>) {
        let old = self.records.get(key).map(|record| &record.standing);
        if old == standing.as_ref() {
            return;
        }
        let changed = old.filter(|old| is_outside_change(old, standing.as_ref()));
        if let Some(node) = changed.and_then(|old| self.tree.queue(old.queue())) {
            self.forget_history(node);
        }
        self.replace(key, standing);
    }

    /// Drops a Workload and its assumed reservation, but keeps the preemption history. Use it for a
    /// Workload that will be reported again unchanged.
    pub fn take_back(&mut self, key: &Key) {
        self.replace(key, None);
    }

    fn replace(&mut self, key: &Key, standing: Option<Standing>) {
        let (released, preempted) = self.withdraw(key);
        if let Some(old) = &released {
            let new = match &standing {
                Some(Standing::Holding(new)) => Some((&new.queue, &new.usage, new.rank.priority)),
                _ => None,
            };
            if new != Some((&old.queue, &old.usage, old.rank.priority)) {
                self.mark_due(&old.queue, Wake::Parked);
            }
        }
        let Some(standing) = standing else { return };
        let mut record = Record {
            standing,
            serial: None,
            verdict: None,
            preempted: None,
        };
        match &mut record.standing {
            Standing::Waiting(Waiting {
                queue,
                rank,
                demand,
            }) => {
                *demand = self
                    .queue_mut(queue)
                    .line
                    .join(key.clone(), *rank, demand.clone());
                self.mark_due(queue, Wake::Heads);
            }
            Standing::Holding(holding) => {
                record.preempted = preempted.filter(|_| !holding.evicted);
                let evicted = holding.evicted || record.preempted.is_some();
                self.hold(
                    key,
                    Holding {
                        evicted,
                        ..holding.clone()
                    },
                );
            }
        }
        self.records.insert(key.clone(), record);
    }

    fn withdraw(&mut self, key: &Key) -> (Option<Holding>, Option<Preempted>) {
        let Some(record) = self.records.remove(key) else {
            return (None, None);
        };
        let name = record.standing.queue();
        match (record.serial, &record.standing) {
            (Some(serial), _) => _ = self.assumed.remove(&serial),
            (None, Standing::Waiting(waiting)) => {
                self.queue_mut(name)
                    .line
                    .leave(waiting.rank, &waiting.demand);
                self.mark_due(name, Wake::Heads);
            }
            (None, Standing::Holding(_)) => {}
        }
        let released = self.queue_mut(name).holders.remove(key);
        if let Some(holding) = &released {
            self.starting -= usize::from(holding.starting);
            if let Some(node) = self.node(name) {
                self.tree.remove(node, &holding.usage);
                if !holding.evicted {
                    self.settled.remove(node, &holding.usage);
                }
            }
        }
        self.forget_if_unused(name);
        (released, record.preempted)
    }

    pub(super) fn hold(&mut self, key: &Key, holding: Holding) {
        self.starting += usize::from(holding.starting);
        if let Some(node) = self.node(&holding.queue) {
            self.tree.add(node, &holding.usage);
            if !holding.evicted {
                self.settled.add(node, &holding.usage);
            }
        }
        self.queue_mut(&holding.queue)
            .holders
            .insert(key.clone(), holding);
    }

    pub(super) fn queue_mut(&mut self, name: &Name) -> &mut Queue {
        self.queues.entry(name.clone()).or_default()
    }

    fn forget_if_unused(&mut self, name: &Name) {
        if self.queues.get(name).is_some_and(|queue| {
            queue.spec.is_none() && queue.line.is_empty() && queue.holders.is_empty()
        }) {
            self.queues.remove(name);
        }
    }

    /// The queue's node, unless the tree is about to be rebuilt.
    fn node(&self, queue: &str) -> Option<NodeId> {
        self.tree.queue(queue).filter(|_| !self.reshaped)
    }

    fn mark_due(&mut self, queue: &str, wake: Wake) {
        if let Some(node) = self.node(queue) {
            let due = self.due.entry(self.tree.root(node)).or_insert(wake);
            *due = wake.max(*due);
        }
    }

    fn rebuild(&mut self) {
        // The queues are sorted so that equal input gives equal decisions.
        let members = BTreeMap::from_iter(&self.queues)
            .into_iter()
            .filter_map(|(name, queue)| Some((name, &queue.spec.as_ref()?.member)));
        self.tree = QuotaTree::new(members, &self.cohorts);
        self.settled = self.tree.clone();
        self.reshaped = false;
        self.due.clear();
        self.claims.clear();
        self.awaiting_start.clear();
        for (name, queue) in &self.queues {
            let Some(node) = self.tree.queue(name) else {
                continue;
            };
            for holding in queue.holders.values() {
                self.tree.add(node, &holding.usage);
                if !holding.evicted {
                    self.settled.add(node, &holding.usage);
                }
            }
            self.due.insert(self.tree.root(node), Wake::Parked);
        }
    }

    /// Runs a cycle on each tree that needs one, and returns the Workloads that have a new decision
    /// or are to be preempted. `now` is in seconds, and is recorded as the time of new
    /// reservations.
    pub fn run(&mut self, now: i64) -> Vec<Key> {
        if self.reshaped {
            self.rebuild();
        }
        if self.starting == 0 {
            for root in std::mem::take(&mut self.awaiting_start) {
                self.due.entry(root).or_insert(Wake::Heads);
            }
        }
        let mut due: Vec<_> = std::mem::take(&mut self.due).into_iter().collect();
        if self.settings.one_start_at_a_time {
            // Only one Workload may start, so separate trees compete with each other too.
            due.sort_by_cached_key(|(root, _)| self.best_rank(*root));
        }
        for (root, wake) in due {
            self.pass(root, wake, now);
        }
        let is_leaving = |Eviction { victim, queue, .. }: &Eviction| {
            let holding = self.queues.get(queue).and_then(|it| it.holders.get(victim));
            holding.is_some_and(|holding| holding.evicted)
        };
        self.evictions.retain(|_, evictions| {
            evictions.retain(is_leaving);
            !evictions.is_empty()
        });
        std::mem::take(&mut self.news)
    }

    fn best_rank(&self, root: NodeId) -> Option<Rank> {
        let lines = self
            .tree
            .queues_under(root)
            .iter()
            .filter_map(|name| self.queues.get(name));
        lines
            .filter_map(|queue| Some(queue.line.head()?.rank))
            .min()
    }

    pub fn verdict(&self, key: &Key) -> Option<&Verdict> {
        self.records.get(key)?.verdict.as_ref()
    }

    pub fn preempted(&self, key: &Key) -> Option<&Preempted> {
        self.records.get(key)?.preempted.as_ref()
    }

    pub fn is_unwritten(&self, key: &Key) -> bool {
        self.records
            .get(key)
            .is_some_and(|record| record.serial.is_some())
    }

    /// The requests of a Workload that is pending and has no assumed reservation.
    pub(super) fn waiting_demand(&self, key: &Key) -> Option<&Arc<WorkloadRequests>> {
        self.demand(key).filter(|_| !self.is_unwritten(key))
    }

    pub fn demand(&self, key: &Key) -> Option<&Arc<WorkloadRequests>> {
        match &self.records.get(key)?.standing {
            Standing::Waiting(waiting) => Some(&waiting.demand),
            Standing::Holding(_) => None,
        }
    }

    /// The Workloads that have a reservation in the queue, including assumed ones.
    pub fn holders(&self, queue: &str) -> impl Iterator<Item = &Key> {
        self.queues
            .get(queue)
            .into_iter()
            .flat_map(|queue| queue.holders.keys())
    }

    /// The serial number of the next reservation, for [`Self::has_written_up_to`].
    pub fn serial(&self) -> u64 {
        self.next_serial
    }

    /// Whether every reservation before `serial` in the queue's tree has been written or dropped.
    pub fn has_written_up_to(&self, queue: &str, serial: u64) -> bool {
        let root = |queue: &str| self.tree.queue(queue).map(|node| self.tree.root(node));
        self.assumed
            .range(..serial)
            .all(|(_, other)| root(other) != root(queue))
    }

    pub fn queue_share(&self, queue: &str) -> i64 {
        self.tree
            .queue(queue)
            .map_or(0, |node| self.tree.share(node).rounded_up())
    }

    pub fn exact_queue_share(&self, queue: &str) -> f64 {
        let node = self.tree.queue(queue);
        node.map_or(0.0, |node| self.tree.share(node).exact())
    }

    pub fn cohort_share(&self, cohort: &str) -> i64 {
        self.tree
            .cohort(cohort)
            .map_or(0, |node| self.tree.share(node).rounded_up())
    }
}
