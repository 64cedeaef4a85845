//! The methods through which the scheduler's caller reads decisions, shares and usage.

use std::sync::Arc;

use crate::{
    Amount, Decision, FlavorResource, Key, Preempted, Scheduler, WorkloadRequests, WorkloadState,
};

impl Scheduler {
    pub fn decision(&self, key: &Key) -> Option<&Decision> {
        self.records.get(key)?.decision.as_ref()
    }

    pub fn preempted(&self, key: &Key) -> Option<&Preempted> {
        self.records.get(key)?.preempted.as_ref()
    }

    pub fn is_assumed(&self, key: &Key) -> bool {
        self.records
            .get(key)
            .is_some_and(|record| record.serial.is_some())
    }

    /// The requests of a Workload that is pending and has no assumed reservation.
    pub(super) fn pending_requests(&self, key: &Key) -> Option<&Arc<WorkloadRequests>> {
        self.requests(key).filter(|_| !self.is_assumed(key))
    }

    pub fn requests(&self, key: &Key) -> Option<&Arc<WorkloadRequests>> {
        match &self.records.get(key)?.state {
            WorkloadState::Waiting(waiting) => Some(&waiting.requests),
            WorkloadState::Holding(_) => None,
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

    /// The cohort's own quota and what its children lend to it.
    pub fn subtree_quota(&self, cohort: &str) -> Vec<(FlavorResource, Amount)> {
        let node = self.tree.cohort(cohort);
        node.map(|node| self.tree.nominals(node))
            .unwrap_or_default()
    }

    /// The LocalQueue's usage as it orders Workloads, with the penalties that are still pending.
    pub fn local_usage(&self, queue: &Key) -> f64 {
        self.local_queues.usage(Some(queue))
    }

    pub fn exact_cohort_share(&self, cohort: &str) -> f64 {
        let node = self.tree.cohort(cohort);
        node.map_or(0.0, |node| self.tree.share(node).exact())
    }

    pub fn cohort_share(&self, cohort: &str) -> i64 {
        self.tree
            .cohort(cohort)
            .map_or(0, |node| self.tree.share(node).rounded_up())
    }
}
