//! The scheduler's state, and the methods through which its caller reports changes.

use std::collections::{BTreeMap, BTreeSet};

use ahash::HashMap;

use crate::{
    BoundPod, Decision, Flavor, Holding, Key, Member, Name, Node, Preempted, QueueSpec, Rank,
    Settings, Waiting, WorkloadState,
    cycle::{Eviction, Holdback},
    history::History,
    local_usage::{LocalQueues, LocalUsage, UsageSettings},
    pending_queue::PendingQueue,
    topology::{Nodes, Owner},
    tree::{NodeId, QuotaTree},
};

/// How often one run goes over the trees. Preemptors of several trees could otherwise move each
/// other's room without end. What is left is taken up by the next run.
const MAX_PASSES: usize = 4;

#[derive(Default)]
pub struct Scheduler {
    pub(super) settings: Settings,
    pub(super) queues: HashMap<Name, Queue>,
    pub(super) flavors: HashMap<Name, Flavor>,
    cohorts: BTreeMap<Name, Member>,
    pub(super) nodes: Nodes,
    /// The roots of the trees in which some flavor has a topology.
    roots_with_topology: BTreeSet<NodeId>,
    /// The Workloads that hold quota and wait for a placement.
    pub(super) second_pass: BTreeSet<(Rank, Key)>,
    second_pass_is_due: bool,
    pub(super) tree: QuotaTree,
    /// The tree as it will be once the evicted Workloads have released their quota.
    pub(super) projected: QuotaTree,
    pub(super) history: History,
    pub(super) local_queues: LocalQueues,
    /// Evictions by the preemptor's queue. Each is kept until the cycle after its target is gone.
    pub(super) evictions: HashMap<Name, Vec<Eviction>>,
    pub(super) records: HashMap<Key, Record>,
    /// Whether queues, cohorts or flavors have changed since the tree was built.
    tree_is_stale: bool,
    /// The roots of the trees that need a cycle.
    dirty_roots: BTreeMap<NodeId, CycleScope>,
    /// What the last cycle of each tree held back. Inadmissible Workloads may fit once a holdback
    /// is gone.
    pub(super) holdbacks: BTreeMap<NodeId, Vec<Holdback>>,
    /// The number of admitted Workloads whose pods are not ready.
    pub(super) starting: usize,
    /// The roots of the trees that wait for `starting` to reach zero.
    pub(super) awaiting_start: BTreeSet<NodeId>,
    /// The queue of each reservation that is not known to be written yet, by serial number.
    pub(super) assumed: BTreeMap<u64, Name>,
    pub(super) next_serial: u64,
    /// The Workloads that the current [`Self::run`] will return.
    pub(super) updated: Vec<Key>,
    #[cfg(test)]
    pub(super) searches: u64,
}

/// Whether a cycle tries only the current heads, or first requeues inadmissible Workloads too.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub(super) enum CycleScope {
    Heads,
    All,
}

/// A ClusterQueue's state. It also exists, without a spec, while Workloads name a missing queue.
#[derive(Default)]
pub(super) struct Queue {
    pub spec: Option<QueueSpec>,
    pub pending: PendingQueue,
    pub holders: BTreeMap<Key, Holding>,
}

pub(super) struct Record {
    /// The state that the caller last reported.
    pub state: WorkloadState,
    /// The serial number of the Workload's assumed reservation.
    pub serial: Option<u64>,
    pub decision: Option<Decision>,
    pub preempted: Option<Preempted>,
}

/// Whether a Workload has ended or was edited, as opposed to only gaining or losing its quota.
fn is_external_change(old: &WorkloadState, new: Option<&WorkloadState>) -> bool {
    match (old, new) {
        (_, None) | (WorkloadState::Waiting(_), Some(WorkloadState::Waiting(_))) => true,
        (WorkloadState::Holding(old), Some(WorkloadState::Holding(new))) => {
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

    pub fn set_usage_settings(&mut self, settings: UsageSettings) {
        self.local_queues.settings = settings;
    }

    pub fn set_local_queue(&mut self, key: &Key, usage: Option<&LocalUsage>) {
        self.local_queues.report(key, usage);
        // Under StrictFIFO, another Workload may be the head now.
        if let Some(usage) = usage {
            self.mark_dirty(&usage.cluster_queue, CycleScope::Heads);
        }
    }

    pub fn set_queue(&mut self, name: &Name, spec: Option<QueueSpec>) {
        let parent = spec.as_ref().and_then(|spec| spec.member.parent.clone());
        let queue = self.queue_mut(name);
        if std::mem::replace(&mut queue.spec, spec) != queue.spec {
            self.invalidate_tree([
                self.tree.queue(name),
                parent.and_then(|it| self.tree.cohort(&it)),
            ]);
        }
        self.forget_if_unused(name);
    }

    pub fn set_cohort(&mut self, name: &Name, member: Option<Member>) {
        if self.cohorts.remove(name) != member {
            let parent = member.as_ref().and_then(|member| member.parent.as_ref());
            self.invalidate_tree([Some(name), parent].map(|name| self.tree.cohort(name?)));
        }
        self.cohorts
            .extend(member.map(|member| (name.clone(), member)));
    }

    pub fn set_flavor(&mut self, name: &Name, flavor: Option<Flavor>) {
        self.nodes.set_flavor(name, flavor.as_ref());
        if self.flavors.remove(name) != flavor {
            let users = self.queues.iter().filter(|(_, queue)| {
                let mut groups = queue.spec.iter().flat_map(|spec| &spec.groups);
                groups.any(|group| group.flavors.contains(name))
            });
            self.invalidate_tree(Vec::from_iter(users.map(|(user, _)| self.tree.queue(user))));
        }
        self.flavors
            .extend(flavor.map(|flavor| (name.clone(), flavor)));
    }

    pub fn set_node(&mut self, name: &Name, node: Option<Node>) {
        if self.nodes.set_node(name, node) {
            self.forget_history_on_nodes();
        }
    }

    /// Reports a pod, or `None` if it is not bound, has ended or is gone.
    pub fn set_pod(&mut self, key: &Key, pod: Option<BoundPod>) {
        if self.nodes.set_pod(key, pod) {
            self.forget_history_on_nodes();
        }
    }

    fn forget_history_on_nodes(&mut self) {
        for root in self.roots_with_topology.clone() {
            self.forget_history(root);
        }
    }

    fn invalidate_tree(&mut self, changed: impl IntoIterator<Item = Option<NodeId>>) {
        self.tree_is_stale = true;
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
            self.dirty_roots.insert(root, CycleScope::All);
        }
    }

    /// Reports a Workload's state, or `None` if it is neither pending nor holding quota.
    ///
    /// A change drops an assumed reservation. So while [`Self::is_assumed`] is true, report a
    /// change only if the reservation's write can no longer succeed, for example because the
    /// Workload has a newer version.
    pub fn update(&mut self, key: &Key, state: Option<WorkloadState>) {
        let old = self.records.get(key).map(|record| &record.state);
        if old == state.as_ref() {
            return;
        }
        let changed = old.filter(|old| is_external_change(old, state.as_ref()));
        let held_room = matches!(changed, Some(WorkloadState::Holding(it)) if it.placed.is_some());
        if let Some(node) = changed.and_then(|old| self.tree.queue(old.queue())) {
            self.forget_history(node);
        }
        if held_room {
            self.forget_history_on_nodes();
        }
        self.replace(key, state);
    }

    /// Drops a Workload and its assumed reservation, but keeps the preemption history. Use it for a
    /// Workload that will be reported again unchanged.
    pub fn forget_workload(&mut self, key: &Key) {
        self.replace(key, None);
    }

    fn replace(&mut self, key: &Key, state: Option<WorkloadState>) {
        let (released, preempted) = self.remove_record(key);
        if let Some(old) = &released {
            let new = match &state {
                Some(WorkloadState::Holding(new)) => {
                    Some((&new.queue, &new.usage, new.rank.priority))
                }
                _ => None,
            };
            if new != Some((&old.queue, &old.usage, old.rank.priority)) {
                self.mark_dirty(&old.queue, CycleScope::All);
            }
        }
        let Some(state) = state else { return };
        let mut record = Record {
            state,
            serial: None,
            decision: None,
            preempted: None,
        };
        match &mut record.state {
            WorkloadState::Waiting(Waiting {
                queue,
                rank,
                requests,
            }) => {
                *requests =
                    self.queue_mut(queue)
                        .pending
                        .push(key.clone(), *rank, requests.clone());
                self.mark_dirty(queue, CycleScope::Heads);
            }
            WorkloadState::Holding(holding) => {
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

    fn remove_record(&mut self, key: &Key) -> (Option<Holding>, Option<Preempted>) {
        let Some(record) = self.records.remove(key) else {
            return (None, None);
        };
        let name = record.state.queue();
        match (record.serial, &record.state) {
            (Some(serial), _) => _ = self.assumed.remove(&serial),
            (None, WorkloadState::Waiting(waiting)) => {
                self.queue_mut(name)
                    .pending
                    .remove(waiting.rank, &waiting.requests);
                self.mark_dirty(name, CycleScope::Heads);
            }
            (None, WorkloadState::Holding(_)) => {}
        }
        let released = self.queue_mut(name).holders.remove(key);
        if let Some(holding) = &released {
            self.starting -= usize::from(holding.starting);
            if let Some(local_queue) = &holding.local_queue {
                self.local_queues.drop_penalty(local_queue, key);
            }
            if holding.placed.is_some() {
                self.nodes
                    .set_placed(Owner::Workload(key.clone()), None, false);
                self.second_pass.remove(&(holding.rank, key.clone()));
            }
            if let Some(node) = self.node(name) {
                self.tree.remove(node, &holding.usage);
                if !holding.evicted {
                    self.projected.remove(node, &holding.usage);
                }
            }
        }
        self.forget_if_unused(name);
        (released, record.preempted)
    }

    pub(super) fn hold(&mut self, key: &Key, holding: Holding) {
        self.starting += usize::from(holding.starting);
        if let Some(local_queue) = holding.local_queue.as_ref().filter(|_| !holding.admitted) {
            self.local_queues
                .add_penalty(local_queue, key, &holding.usage);
        }
        if let Some(placed) = &holding.placed {
            self.nodes.set_placed(
                Owner::Workload(key.clone()),
                Some(placed.clone()),
                holding.evicted,
            );
            if placed.second_pass.is_some() && !holding.evicted {
                self.second_pass.insert((holding.rank, key.clone()));
                self.second_pass_is_due = true;
            }
        }
        if let Some(node) = self.node(&holding.queue) {
            self.tree.add(node, &holding.usage);
            if !holding.evicted {
                self.projected.add(node, &holding.usage);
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
            queue.spec.is_none() && queue.pending.is_empty() && queue.holders.is_empty()
        }) {
            self.queues.remove(name);
        }
    }

    /// The queue's node, unless the tree is about to be rebuilt.
    fn node(&self, queue: &str) -> Option<NodeId> {
        self.tree.queue(queue).filter(|_| !self.tree_is_stale)
    }

    fn mark_dirty(&mut self, queue: &str, scope: CycleScope) {
        if let Some(node) = self.node(queue) {
            let dirty_roots = self
                .dirty_roots
                .entry(self.tree.root(node))
                .or_insert(scope);
            *dirty_roots = scope.max(*dirty_roots);
        }
    }

    fn rebuild(&mut self) {
        // The queues are sorted so that equal input gives equal decisions.
        let members = BTreeMap::from_iter(&self.queues)
            .into_iter()
            .filter_map(|(name, queue)| Some((name, &queue.spec.as_ref()?.member)));
        self.tree = QuotaTree::new(members, &self.cohorts);
        self.projected = self.tree.clone();
        self.tree_is_stale = false;
        self.dirty_roots.clear();
        for holdbacks in std::mem::take(&mut self.holdbacks).values() {
            self.release_room(holdbacks);
        }
        self.roots_with_topology.clear();
        self.awaiting_start.clear();
        for (name, queue) in &self.queues {
            let Some(node) = self.tree.queue(name) else {
                continue;
            };
            for holding in queue.holders.values() {
                self.tree.add(node, &holding.usage);
                if !holding.evicted {
                    self.projected.add(node, &holding.usage);
                }
            }
            let root = self.tree.root(node);
            self.dirty_roots.insert(root, CycleScope::All);
            let mut flavors = queue
                .spec
                .iter()
                .flat_map(|it| &it.groups)
                .flat_map(|it| &it.flavors);
            if flavors.any(|it| self.flavors.get(it).is_some_and(|it| it.topology.is_some())) {
                self.roots_with_topology.insert(root);
            }
        }
    }

    /// Runs a cycle on each tree that needs one, and returns the Workloads that have a new decision
    /// or are to be preempted. `now` is in seconds, and is recorded as the time of new
    /// reservations.
    pub fn run(&mut self, now: i64) -> Vec<Key> {
        if self.tree_is_stale {
            self.rebuild();
        }
        if self.starting == 0 {
            for root in std::mem::take(&mut self.awaiting_start) {
                self.dirty_roots.entry(root).or_insert(CycleScope::Heads);
            }
        }
        // One tree's cycle may give up room that another tree can use.
        for _ in 0..MAX_PASSES {
            self.react_to_room();
            if self.dirty_roots.is_empty() {
                break;
            }
            self.run_dirty_trees(now);
        }
        let is_leaving = |Eviction { target, queue, .. }: &Eviction| {
            let holding = self.queues.get(queue).and_then(|it| it.holders.get(target));
            holding.is_some_and(|holding| holding.evicted)
        };
        self.evictions.retain(|_, evictions| {
            evictions.retain(is_leaving);
            !evictions.is_empty()
        });
        std::mem::take(&mut self.updated)
    }

    fn react_to_room(&mut self) {
        let has_grown = self.nodes.take_growth();
        if std::mem::take(&mut self.second_pass_is_due) || has_grown {
            self.run_second_pass();
        }
        if has_grown {
            let roots = self.roots_with_topology.iter();
            self.dirty_roots
                .extend(roots.map(|root| (*root, CycleScope::All)));
        }
    }

    fn run_dirty_trees(&mut self, now: i64) {
        let mut dirty_roots = Vec::from_iter(std::mem::take(&mut self.dirty_roots));
        // Separate trees compete with each other for nodes, or for the one start that is allowed.
        if self.settings.one_start_at_a_time || self.roots_with_topology.len() > 1 {
            dirty_roots.sort_by_cached_key(|(root, scope)| self.best_rank(*root, *scope));
        }
        for (root, scope) in dirty_roots {
            self.run_cycle(root, scope, now);
        }
    }

    fn best_rank(&mut self, root: NodeId, scope: CycleScope) -> Option<Rank> {
        let first_rank = |name| {
            let pending = &mut self.queues.get_mut(name)?.pending;
            if scope == CycleScope::All {
                pending.requeue_inadmissible();
            }
            Some(pending.head(&self.local_queues)?.rank)
        };
        self.tree
            .queues_under(root)
            .iter()
            .filter_map(first_rank)
            .min()
    }
}
