//! Reports the cache's changes and its current state to the metrics.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use kube::{
    ResourceExt,
    core::{Selector, SelectorExt},
};
use kueue_conformance_scheduler::{Decision, Name, QueueingStrategy, Usage};

use super::{CacheState, Contribution, Entry, local_queue_of};
use crate::{
    api::{LocalQueue, Workload, conditions::PREEMPTED},
    config::Configuration,
    integrations::slices,
    metrics::{CohortSnapshot, LocalSnapshot, QueueSnapshot, Snapshot, Transition},
    runtime::Key,
};

pub(super) fn is_metered(queue: &LocalQueue, config: &Configuration) -> bool {
    let settings = &config.metrics.local_queue_metrics;
    settings.enable
        && Selector::try_from(settings.local_queue_selector.clone())
            .is_ok_and(|it| it.matches(queue.labels()))
}

/// The counts that only a scrape needs, by the key of a ClusterQueue or a LocalQueue.
#[derive(Default)]
struct Counts {
    inadmissible: HashMap<Key, i32>,
    finished: HashMap<Key, i32>,
}

fn count_of(counts: &HashMap<Key, i32>, queue: &Key) -> i32 {
    counts.get(queue).copied().unwrap_or_default()
}

impl CacheState {
    pub(super) fn count_attempt(&self, updated: &[Key], took: Duration) {
        let reserves = |key| matches!(self.scheduler.decision(key), Some(Decision::Reserve(_)));
        if !updated.is_empty() {
            let counters = &self.context.metrics.counters;
            counters.attempted(updated.iter().any(reserves), took);
        }
    }

    /// The ClusterQueue in which the Workload has or had quota, or else that of its LocalQueue.
    fn cluster_queue_of<'a>(&'a self, key: &Key, workload: &'a Workload) -> Option<&'a str> {
        let admitted = workload
            .status()
            .admission
            .as_ref()
            .map(|it| &it.cluster_queue);
        let local = || self.local_queues.get(&local_queue_of(key, workload));
        admitted
            .or_else(|| Some(&local()?.object.spec.cluster_queue))
            .map(String::as_str)
    }

    /// The cohort and those above it. A cycle is followed once.
    fn cohorts_from(&self, cohort: Option<&str>) -> Vec<Name> {
        let (mut path, mut next) = (Vec::new(), cohort.map(Name::from));
        while let Some(name) = next.filter(|it| !path.contains(it)) {
            next = self
                .context
                .stores
                .cohorts
                .named(&name)
                .and_then(|it| it.spec.parent_name.as_deref().map(Name::from));
            path.push(name);
        }
        path
    }

    /// Call this before applying the change, while the scheduler still knows the Workload's
    /// preemptor.
    pub(super) fn count_change(&self, key: &Key, new: Option<&Arc<Workload>>) {
        let (Some(Entry { workload: old, .. }), Some(new)) = (self.workloads.get(key), new) else {
            return;
        };
        let is_same = old.metadata.uid == new.metadata.uid;
        let Some(transition) = Transition::of(old, new, Timestamp::now()).filter(|_| is_same)
        else {
            return;
        };
        let (counters, local) = (&self.context.metrics.counters, local_queue_of(key, new));
        if self
            .local_queues
            .get(&local)
            .is_some_and(|it| is_metered(&it.object, &self.context.config))
        {
            counters.in_local_queue(&local, &transition);
        }
        let preemption = new
            .status()
            .conditions
            .if_true(PREEMPTED)
            .filter(|_| !old.status().conditions.is_true(PREEMPTED));
        if let (Some(preemption), Some(order)) = (preemption, self.scheduler.preempted(key)) {
            counters.preempted_by(&order.by_queue, &preemption.reason);
        }
        let name = self.cluster_queue_of(key, if new.has_reservation() { new } else { old });
        let Some((name, (queue, _))) = name.and_then(|it| self.cluster_queues.get_key_value(it))
        else {
            return;
        };
        counters.in_cluster_queue(name, &transition);
        if slices::is_replaced(new) && !old.is_finished() {
            counters.replaced_slice(name);
        }
        let cohort = queue
            .object
            .spec
            .cohort_name
            .as_deref()
            .filter(|_| transition.is_admission());
        for cohort in self.cohorts_from(cohort) {
            counters.admitted_under(&cohort, &transition.priority_class);
        }
    }

    fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        for (key, entry) in &self.workloads {
            let cluster_queue = self.cluster_queue_of(key, &entry.workload);
            let is_pending = entry
                .counted_in
                .as_ref()
                .is_some_and(|it| it.contribution == Contribution::Pending);
            // Under StrictFIFO a Workload that does not fit keeps its place at the head.
            let queue = cluster_queue.and_then(|it| self.cluster_queues.get(it));
            let is_strict = queue.is_some_and(|it| {
                it.0.object.spec.queueing_strategy == QueueingStrategy::StrictFIFO
            });
            let does_not_fit = matches!(self.scheduler.decision(key), Some(Decision::Wait(_)));
            let counted = if entry.workload.is_finished() {
                &mut counts.finished
            } else if is_pending
                && (self.scheduler.requests(key).is_none() || (!is_strict && does_not_fit))
            {
                &mut counts.inadmissible
            } else {
                continue;
            };
            for queue in cluster_queue
                .map(Key::cluster)
                .into_iter()
                .chain([local_queue_of(key, &entry.workload)])
            {
                *counted.entry(queue).or_default() += 1;
            }
        }
        counts
    }

    fn cohort_snapshots(&self) -> Vec<CohortSnapshot> {
        let mut cohorts = BTreeMap::<Name, (Usage, i32)>::new();
        for cohort in self.context.stores.cohorts.all() {
            cohorts.extend(
                self.cohorts_from(cohort.metadata.name.as_deref())
                    .into_iter()
                    .map(|it| (it, Default::default())),
            );
        }
        for (name, (queue, _)) in &self.cluster_queues {
            let usage = self.cluster_usage.get(name).cloned().unwrap_or_default();
            for cohort in self.cohorts_from(queue.object.spec.cohort_name.as_deref()) {
                let (reserved, admitted) = cohorts.entry(cohort).or_default();
                usage
                    .reserved_usage
                    .iter()
                    .for_each(|(slot, amount)| reserved.add(slot, amount));
                *admitted += usage.admitted;
            }
        }
        let snapshot = |(name, (reserved, admitted)): (Name, _)| CohortSnapshot {
            ancestors: self.cohorts_from(Some(&name)).split_off(1),
            quota: self.scheduler.subtree_quota(&name),
            weighted_share: self
                .context
                .config
                .fair_sharing
                .as_ref()
                .map(|_| self.scheduler.exact_cohort_share(&name)),
            reserved,
            admitted,
            name,
        };
        cohorts.into_iter().map(snapshot).collect()
    }

    pub fn snapshot(&self) -> Snapshot {
        let (config, counts) = (&self.context.config, self.counts());
        let cluster_queues = self
            .cluster_queues
            .iter()
            .map(|(name, (queue, active_condition))| QueueSnapshot {
                queue: queue.object.clone(),
                is_active: active_condition.active,
                queue_usage: self.cluster_usage.get(name).cloned().unwrap_or_default(),
                inadmissible: count_of(&counts.inadmissible, &Key::cluster(name)),
                finished: count_of(&counts.finished, &Key::cluster(name)),
                weighted_share: config
                    .fair_sharing
                    .as_ref()
                    .map(|_| self.scheduler.exact_queue_share(name)),
            });
        let metered = self
            .local_queues
            .iter()
            .filter(|(_, it)| is_metered(&it.object, config));
        let local_queues = metered.map(|(key, queue)| LocalSnapshot {
            queue: queue.object.clone(),
            cluster_queue: self
                .cluster_queues
                .get(&*queue.object.spec.cluster_queue)
                .map(|it| it.0.object.clone()),
            queue_usage: self.local_usage.get(key).cloned().unwrap_or_default(),
            inadmissible: count_of(&counts.inadmissible, key),
            finished: count_of(&counts.finished, key),
            past_usage: config
                .admission_fair_sharing
                .as_ref()
                .map(|_| self.scheduler.local_usage(key)),
        });
        Snapshot {
            cluster_queues: cluster_queues.collect(),
            local_queues: local_queues.collect(),
            cohorts: self.cohort_snapshots(),
        }
    }
}
