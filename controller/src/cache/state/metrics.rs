//! Reports the cache's changes and its current state to the metrics.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;

use super::{CacheState, Contribution, Entry};
use crate::{api::Workload, metrics::QueueSnapshot, runtime::Key};
use kueue_conformance_scheduler::{Decision, QueueingStrategy};

impl CacheState {
    pub(super) fn count_attempt(&self, updated: &[Key], took: Duration) {
        let reserves = |key| matches!(self.scheduler.decision(key), Some(Decision::Reserve(_)));
        if !updated.is_empty() {
            let counters = &self.context.metrics.counters;
            counters.attempted(updated.iter().any(reserves), took);
        }
    }

    /// Call this before applying the change, while the scheduler still knows the Workload's
    /// preemptor.
    pub(super) fn count_change(&self, key: &Key, new: Option<&Arc<Workload>>) {
        if let (Some(Entry { workload: old, .. }), Some(new)) = (self.workloads.get(key), new)
            && old.metadata.uid == new.metadata.uid
        {
            let preemptor = self
                .scheduler
                .preempted(key)
                .map(|preempted| &*preempted.by_queue);
            let counters = &self.context.metrics.counters;
            counters.changed(old, new, preemptor, Timestamp::now());
        }
    }

    pub fn queue_snapshots(&self) -> Vec<QueueSnapshot> {
        let mut inadmissible = HashMap::<&str, i32>::new();
        for (key, entry) in &self.workloads {
            let pending = entry
                .counted_in
                .as_ref()
                .filter(|p| p.contribution == Contribution::Pending);
            let Some((name, (queue, _))) = pending.and_then(|counted_in| {
                self.cluster_queues
                    .get_key_value(counted_in.cluster_queue.as_ref()?)
            }) else {
                continue;
            };
            // Under StrictFIFO a Workload that does not fit keeps its place at the head.
            let is_best_effort =
                queue.object.spec.queueing_strategy != QueueingStrategy::StrictFIFO;
            let does_not_fit = matches!(self.scheduler.decision(key), Some(Decision::Wait(_)));
            let is_queued = self.scheduler.requests(key).is_some();
            if !is_queued || (is_best_effort && does_not_fit) {
                *inadmissible.entry(name).or_default() += 1;
            }
        }
        let shares_fairly = self.context.config.fair_sharing.is_some();
        let queues = self.cluster_queues.iter();
        let queue_snapshots = queues.map(|(name, (queue, active_condition))| QueueSnapshot {
            queue: queue.object.clone(),
            is_active: active_condition.active,
            queue_usage: self.cluster_usage.get(name).cloned().unwrap_or_default(),
            inadmissible: inadmissible.get(&**name).copied().unwrap_or_default(),
            weighted_share: shares_fairly.then(|| self.scheduler.exact_queue_share(name)),
        });
        queue_snapshots.collect()
    }
}
