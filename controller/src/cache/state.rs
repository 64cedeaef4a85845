//! The cache's data, and how each kind of change updates it.
//!
//! The cache keeps the very versions of Workloads and queues that it gave to the scheduler, so a
//! reader always gets an object together with the decisions made for that version.

mod dependencies;
mod metrics;
mod nodes;
mod past_usage;
mod reservations;
#[cfg(test)]
mod tests;
mod views;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
pub use views::WorkloadView;

use super::{
    ActiveCondition, WorkQueues,
    classify::{self, Classification, Inputs},
    queue,
    status_delay::StatusDelay,
    usage::{self, Contribution, QueueUsage},
};
use crate::{
    api::{
        ClusterQueue, Cohort, LocalQueue, ResourceFlavor, StopPolicy, Workload,
        conditions::{EVICTED, reason},
    },
    context::Context,
    integrations::slices,
    runtime::{Key, key_of},
};
use kueue_conformance_scheduler::{
    Decision, InadmissibleReason, Name, Scheduler, Settings, WorkloadState,
};

pub struct CacheState {
    context: Arc<Context>,
    work_queues: WorkQueues,
    scheduler: Scheduler,
    status_delay: StatusDelay,
    started: bool,
    arrivals: u64,
    workloads: HashMap<Key, Entry>,
    /// The unfinished Workloads that name each LocalQueue.
    members: BTreeMap<Key, BTreeSet<Key>>,
    cluster_queues: BTreeMap<Name, (Tracked<ClusterQueue>, ActiveCondition)>,
    local_queues: BTreeMap<Key, Tracked<LocalQueue>>,
    cluster_usage: HashMap<Name, QueueUsage>,
    local_usage: HashMap<Key, QueueUsage>,
    past_usage: HashMap<Key, past_usage::History>,
    /// The pending Workloads whose pods have resource claims.
    with_claims: BTreeSet<Key>,
    /// Pairs of a slice and one that is to replace it.
    replacements: BTreeSet<(Key, Key)>,
}

/// A queue, and the scheduler's serial number at the queue's last change that affects admission.
struct Tracked<K> {
    object: Arc<K>,
    serial: u64,
}

struct Entry {
    workload: Arc<Workload>,
    arrival: u64,
    inadmissible_reason: Option<Arc<InadmissibleReason>>,
    /// Whether the Workload is kept from the scheduler because writing its reservation failed.
    excluded: bool,
    /// Whether a reconciler has been given a reservation to write to this version of the Workload.
    may_be_written: bool,
    counted_in: Option<Counted>,
}

/// The queues in whose status a Workload is counted, and how.
#[derive(PartialEq)]
struct Counted {
    local_queue: Key,
    cluster_queue: Option<Name>,
    contribution: Contribution,
}

fn local_queue_of(key: &Key, workload: &Workload) -> Key {
    key.sibling(&workload.spec.queue_name)
}

impl CacheState {
    pub(super) fn new(context: Arc<Context>, work_queues: WorkQueues) -> Self {
        let config = &context.config;
        let mut scheduler = Scheduler::new(Settings {
            fair_sharing: config
                .fair_sharing
                .as_ref()
                .map(|fair| fair.preemption_strategies.clone()),
            one_start_at_a_time: config
                .wait_for_pods_ready
                .as_ref()
                .is_some_and(|wait| wait.block_admission),
        });
        if let Some(it) = &config.admission_fair_sharing {
            scheduler.set_usage_settings(it.settings());
        }
        Self {
            context,
            work_queues,
            scheduler,
            status_delay: StatusDelay::new(Instant::now()),
            started: false,
            arrivals: 0,
            workloads: HashMap::new(),
            members: BTreeMap::new(),
            cluster_queues: BTreeMap::new(),
            local_queues: BTreeMap::new(),
            cluster_usage: HashMap::new(),
            local_usage: HashMap::new(),
            past_usage: HashMap::new(),
            with_claims: BTreeSet::new(),
            replacements: BTreeSet::new(),
        }
    }

    pub(super) fn start(&mut self) {
        self.started = true;
    }

    pub(super) fn schedule(&mut self) {
        let mut should_run = self.started;
        while std::mem::take(&mut should_run) {
            let began = Instant::now();
            let updated = self.scheduler.run(Timestamp::now().as_second());
            self.count_attempt(&updated, began.elapsed());
            for key in updated {
                should_run |= self.drop_preempted_reservation(&key);
                let is_waiting = matches!(self.scheduler.decision(&key), Some(Decision::Wait(_)));
                self.enqueue_workload(key, is_waiting);
            }
        }
    }

    /// Queues a Workload for its reconciler. One that stays pending gets low priority, so that
    /// writing its reason does not delay the admission of others.
    fn enqueue_workload(&self, key: Key, is_waiting: bool) {
        if is_waiting {
            self.work_queues.workloads.add_low_priority(key);
        } else {
            self.work_queues.workloads.add(key);
        }
    }

    fn status_delay(&self) -> Duration {
        self.status_delay.delay(Instant::now())
    }

    pub(super) fn flavor_changed(&mut self, key: &Key, flavor: Option<&Arc<ResourceFlavor>>) {
        self.scheduler.set_flavor(
            &key.name,
            flavor.map(|flavor| super::placement::flavor(&flavor.spec, &self.context)),
        );
        let lists_it =
            |queue: &ClusterQueue| queue.spec.flavor_names().any(|name| name == &*key.name);
        self.refresh_cluster_queues(lists_it);
        for (local_key, local) in &self.local_queues {
            let cluster = self
                .cluster_queues
                .get(local.object.spec.cluster_queue.as_str());
            if cluster.is_some_and(|(queue, _)| lists_it(&queue.object)) {
                self.work_queues.local_queues.add(local_key.clone());
            }
        }
    }

    pub(super) fn check_changed(&mut self, key: &Key) {
        self.refresh_cluster_queues(|queue| {
            queue
                .spec
                .check_rules()
                .iter()
                .any(|rule| rule.name == *key.name)
        });
    }

    fn refresh_cluster_queues(&mut self, affected: impl Fn(&ClusterQueue) -> bool) {
        let queues = self.cluster_queues.values().map(|(queue, _)| &queue.object);
        for queue in queues
            .filter(|queue| affected(queue))
            .cloned()
            .collect::<Vec<_>>()
        {
            self.cluster_queue_changed(&key_of(&*queue), Some(&queue));
        }
    }

    pub(super) fn cohort_changed(
        &mut self,
        key: &Key,
        old: Option<&Arc<Cohort>>,
        new: Option<&Arc<Cohort>>,
    ) {
        self.work_queues.cohorts.add(key.clone());
        let spec = new.map(|cohort| &cohort.spec);
        if old.map(|cohort| &cohort.spec) != spec {
            let member = spec.map(|spec| {
                queue::member(
                    spec.parent_name.as_deref(),
                    &spec.resource_groups,
                    spec.fair_sharing,
                )
            });
            self.scheduler.set_cohort(&key.name, member);
            self.all_shares_changed();
        }
    }

    fn all_shares_changed(&self) {
        if self.context.config.fair_sharing.is_some() && self.started {
            self.cluster_queues.keys().for_each(|name| {
                self.work_queues
                    .cluster_queues
                    .add_after(Key::cluster(name), self.status_delay())
            });
            self.cohort_shares_changed();
        }
    }

    fn cohort_shares_changed(&self) {
        if self.context.config.fair_sharing.is_some() && self.started {
            for cohort in self.context.stores.cohorts.all() {
                self.work_queues
                    .cohorts
                    .add_after(key_of(&*cohort), self.status_delay());
            }
        }
    }

    pub(super) fn cluster_queue_changed(&mut self, key: &Key, new: Option<&Arc<ClusterQueue>>) {
        if new.is_none() {
            self.context.metrics.counters.forget_queue(&key.name);
        }
        let old = self.cluster_queues.remove(&key.name);
        let new = new.map(|queue| (queue.clone(), queue::active_condition(queue, &self.context)));
        let unchanged = old.as_ref().filter(|(old, was)| {
            new.as_ref()
                .is_some_and(|(new, is)| old.object.spec == new.spec && was == is)
        });
        let serial = unchanged.map_or(self.scheduler.serial(), |(old, _)| old.serial);
        self.scheduler.set_queue(
            &key.name,
            new.as_ref().map(|(queue, active_condition)| {
                queue::spec(queue, active_condition.active, &self.context.stores)
            }),
        );
        self.cluster_queues
            .extend(new.map(|(object, active_condition)| {
                (
                    key.name.clone(),
                    (Tracked { object, serial }, active_condition),
                )
            }));
        if unchanged.is_some() {
            // This is usually the queue's own status write. Without a delay, a busy queue would be
            // written continuously.
            return (self.work_queues.cluster_queues).add_after(key.clone(), self.status_delay());
        }
        self.work_queues.cluster_queues.add(key.clone());
        self.all_shares_changed();
        let local_queues = self
            .local_queues
            .iter()
            .filter(|(_, local)| local.object.spec.cluster_queue == *key.name);
        for local in local_queues
            .map(|(local, _)| local.clone())
            .collect::<Vec<_>>()
        {
            self.refresh_local_queue(&local);
        }
        // Workloads that hold quota in this queue may have outlived their LocalQueue.
        self.scheduler
            .holders(&key.name)
            .for_each(|holder| self.work_queues.workloads.add(holder.clone()));
    }

    pub(super) fn local_queue_changed(&mut self, key: &Key, new: Option<&Arc<LocalQueue>>) {
        if !new.is_some_and(|it| metrics::is_metered(it, &self.context.config)) {
            self.context.metrics.counters.forget_local_queue(key);
        }
        self.follow_past_usage(key, new);
        let old = self.local_queues.remove(key);
        let unchanged = old.filter(|old| new.is_some_and(|new| old.object.spec == new.spec));
        let serial = unchanged
            .as_ref()
            .map_or(self.scheduler.serial(), |old| old.serial);
        self.local_queues.extend(new.map(|queue| {
            (
                key.clone(),
                Tracked {
                    object: queue.clone(),
                    serial,
                },
            )
        }));
        match unchanged {
            Some(_) => (self.work_queues.local_queues).add_after(key.clone(), self.status_delay()),
            None => self.refresh_local_queue(key),
        }
    }

    /// Classifies the Workloads of one namespace again, or those of all namespaces for `None`.
    pub(super) fn refresh_namespace(&mut self, namespace: Option<&str>) {
        let from = self
            .members
            .range(Key::new(namespace.unwrap_or_default(), "")..)
            .map(|(queue, _)| queue);
        let within = from
            .take_while(|queue| namespace.is_none_or(|namespace| &*queue.namespace == namespace));
        for queue in within.cloned().collect::<Vec<_>>() {
            self.refresh_local_queue(&queue);
        }
    }

    fn refresh_local_queue(&mut self, queue: &Key) {
        self.work_queues.local_queues.add(queue.clone());
        for key in self.members.get(queue).cloned().unwrap_or_default() {
            // An assumed reservation may be in flight, and only a new version of the Workload shows
            // whether it was written.
            if !self.scheduler.is_assumed(&key) {
                self.update_workload(&key);
            }
        }
    }

    pub(super) fn workload_changed(&mut self, key: &Key, new: Option<&Arc<Workload>>) {
        self.count_change(key, new);
        self.charge_admission(key, new);
        self.index_dependencies(key, new);
        self.replace_entry(key, new);
        self.refresh_replacements(key);
    }

    fn replace_entry(&mut self, key: &Key, new: Option<&Arc<Workload>>) {
        let old = self.workloads.remove(key);
        if let Some(queue) = old.as_ref().map(|old| local_queue_of(key, &old.workload))
            && self
                .members
                .get_mut(&queue)
                .is_some_and(|members| members.remove(key) && members.is_empty())
        {
            self.members.remove(&queue);
        }
        let Some(workload) = new.cloned() else {
            self.scheduler.update(key, None);
            self.update_usage(old.and_then(|old| old.counted_in).as_ref(), None);
            return self.work_queues.workloads.add(key.clone());
        };
        if !workload.is_finished() {
            self.members
                .entry(local_queue_of(key, &workload))
                .or_default()
                .insert(key.clone());
        }
        self.arrivals += 1;
        let same = old
            .as_ref()
            .filter(|old| old.workload.metadata.uid == workload.metadata.uid);
        let arrival = same.map_or(self.arrivals, |old| old.arrival);
        let counted_in = old.and_then(|old| old.counted_in);
        self.workloads.insert(
            key.clone(),
            Entry {
                workload,
                arrival,
                inadmissible_reason: None,
                excluded: false,
                may_be_written: false,
                counted_in,
            },
        );
        self.update_workload(key);
    }

    /// Classifies a Workload, and updates the scheduler and the queues' usage with the result.
    fn update_workload(&mut self, key: &Key) {
        let replaced = self.workloads.get(key).and_then(|entry| {
            let replaced = &self
                .workloads
                .get(&slices::replaced_key(&entry.workload)?)?
                .workload;
            slices::takes_over_from(&entry.workload, replaced).then(|| replaced.clone())
        });
        let Some(entry) = self.workloads.get_mut(key) else {
            return;
        };
        let local_key = local_queue_of(key, &entry.workload);
        let local_queue = self
            .local_queues
            .get(&local_key)
            .map(|queue| &*queue.object);
        let target = local_queue.map(|queue| Name::from(queue.spec.cluster_queue.as_str()));
        let inputs = Inputs {
            local_queue,
            cluster_queue: target
                .as_ref()
                .and_then(|name| self.cluster_queues.get(name))
                .map(|(queue, active_condition)| (&*queue.object, active_condition)),
            stores: &self.context.stores,
            config: &self.context.config,
            replaced: replaced.as_deref(),
        };
        let is_open = local_queue.is_some_and(|queue| queue.spec.stop_policy == StopPolicy::None);
        let pending = is_open.then_some((target, Contribution::Pending));
        let classification = classify::classify(&entry.workload, entry.arrival, &inputs);
        // A preempted Workload that waits for new pods has not ended, so its preemption history
        // must be kept.
        let eviction = entry.workload.status().conditions.if_true(EVICTED);
        if matches!(classification, Classification::Delayed)
            && eviction.is_some_and(|it| it.reason == reason::PREEMPTED)
        {
            self.scheduler.forget_workload(key);
        }
        let (state, inadmissible_reason, counted) = match classification {
            Classification::Ignored => (None, None, None),
            Classification::Stopping(holding) => {
                let counted = Some((Some(holding.queue.clone()), Contribution::Stopping));
                (Some(WorkloadState::Holding(holding)), None, counted)
            }
            Classification::Delayed => (None, None, pending),
            Classification::Gated(reason) => (None, Some(reason), None),
            Classification::Inadmissible(inadmissible_reason) => {
                (None, Some(inadmissible_reason), pending)
            }
            Classification::Waiting(waiting) => (
                (!entry.excluded).then_some(WorkloadState::Waiting(waiting)),
                None,
                pending,
            ),
            Classification::Holding(holding) => {
                let contribution = Contribution::Reserving {
                    usage: holding.usage.clone(),
                    admitted: entry.workload.is_admitted(),
                };
                let counted = Some((Some(holding.queue.clone()), contribution));
                (Some(WorkloadState::Holding(holding)), None, counted)
            }
        };
        let is_waiting =
            inadmissible_reason.is_some() || matches!(state, Some(WorkloadState::Waiting(_)));
        entry.inadmissible_reason = inadmissible_reason;
        let (old, new) = (
            entry.counted_in.take(),
            counted.map(|(cluster_queue, contribution)| Counted {
                local_queue: local_key,
                cluster_queue,
                contribution,
            }),
        );
        self.update_usage(old.as_ref(), new.as_ref());
        self.workloads
            .entry(key.clone())
            .and_modify(|entry| entry.counted_in = new);
        self.scheduler.update(key, state);
        self.enqueue_workload(key.clone(), is_waiting && !self.scheduler.is_assumed(key));
    }

    fn update_usage(&mut self, old: Option<&Counted>, new: Option<&Counted>) {
        if old == new {
            return;
        }
        self.status_delay.count(Instant::now());
        for (counted_in, sign) in old
            .map(|old| (old, -1))
            .into_iter()
            .chain(new.map(|new| (new, 1)))
        {
            usage::add(
                &mut self.local_usage,
                &counted_in.local_queue,
                &counted_in.contribution,
                sign,
            );
            self.work_queues
                .local_queues
                .add_after(counted_in.local_queue.clone(), self.status_delay());
            if let Some(queue) = &counted_in.cluster_queue {
                usage::add(
                    &mut self.cluster_usage,
                    queue,
                    &counted_in.contribution,
                    sign,
                );
                self.work_queues
                    .cluster_queues
                    .add_after(Key::cluster(queue), self.status_delay());
            }
        }
        self.cohort_shares_changed();
    }
}
