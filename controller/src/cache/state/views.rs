//! The views of Workloads and queues that reconcilers read from the cache.

use std::sync::Arc;

use super::{ActiveCondition, CacheState, QueueUsage, local_queue_of};
use crate::{
    api::{ClusterQueue, LocalQueue, Workload},
    runtime::Key,
};
use kueue_conformance_scheduler::{Decision, Preempted, Scheduler, WorkloadRequests};

pub struct WorkloadView {
    pub workload: Arc<Workload>,
    pub local_queue: Option<Arc<LocalQueue>>,
    /// The ClusterQueue in which the Workload holds quota, or else that of its LocalQueue.
    pub cluster_queue: Option<Arc<ClusterQueue>>,
    pub decision: Option<Decision>,
    pub requests: Option<Arc<WorkloadRequests>>,
    pub preempted: Option<(Preempted, Option<Arc<Workload>>)>,
}

pub struct QueueView<K> {
    pub object: Arc<K>,
    pub queue_usage: QueueUsage,
    /// Whether every reservation decided before the queue's last change has been written or
    /// dropped, and the nodes that it needs are known. Until then, the queue's status must not acknowledge that change.
    pub reservations_written: bool,
}

impl CacheState {
    pub(super) fn workload(&self, key: &Key) -> Option<WorkloadView> {
        let entry = self.workloads.get(key)?;
        let local_queue = self
            .local_queues
            .get(&local_queue_of(key, &entry.workload))
            .map(|queue| queue.object.clone());
        let decision = entry
            .inadmissible_reason
            .clone()
            .map(Decision::Wait)
            .or_else(|| self.scheduler.decision(key).cloned());
        let cluster_queue = match (entry.workload.reservation(), &decision) {
            (Some(admission), _) => Some(admission.cluster_queue.as_str()),
            (None, Some(Decision::Reserve(reservation))) => Some(&*reservation.queue),
            (None, _) => local_queue
                .as_ref()
                .map(|queue| queue.spec.cluster_queue.as_str()),
        };
        let preemptor = |preempted: &Preempted| {
            self.workloads
                .get(&preempted.by)
                .map(|entry| entry.workload.clone())
        };
        Some(WorkloadView {
            workload: entry.workload.clone(),
            cluster_queue: cluster_queue
                .and_then(|name| self.cluster_queues.get(name))
                .map(|(queue, _)| queue.object.clone()),
            local_queue,
            decision,
            requests: self.scheduler.requests(key).cloned(),
            preempted: self
                .scheduler
                .preempted(key)
                .map(|preempted| (preempted.clone(), preemptor(preempted))),
        })
    }

    pub fn cluster_queue(&self, name: &str) -> Option<(QueueView<ClusterQueue>, ActiveCondition)> {
        let (queue, active_condition) = self.cluster_queues.get(name)?;
        let queue_usage = self.cluster_usage.get(name).cloned().unwrap_or_default();
        let reservations_written = self.scheduler.has_written_up_to(name, queue.serial)
            && !super::queue::awaits_nodes(
                &queue.object,
                &self.context.stores,
                &self.context.config,
            );
        Some((
            QueueView {
                object: queue.object.clone(),
                queue_usage,
                reservations_written,
            },
            active_condition.clone(),
        ))
    }

    pub fn local_queue(&self, key: &Key) -> Option<QueueView<LocalQueue>> {
        let queue = self.local_queues.get(key)?;
        let queue_usage = self.local_usage.get(key).cloned().unwrap_or_default();
        let reservations_written = self
            .scheduler
            .has_written_up_to(&queue.object.spec.cluster_queue, queue.serial);
        Some(QueueView {
            object: queue.object.clone(),
            queue_usage,
            reservations_written,
        })
    }

    /// The number that orders Workloads which were queued within one second.
    pub fn arrival(&self, key: &Key) -> Option<u64> {
        self.workloads.get(key).map(|entry| entry.arrival)
    }

    pub fn scheduler(&self) -> &Scheduler {
        &self.scheduler
    }
}
