//! Handles assumed reservations, between the scheduler's decision and the write to the API server.

use std::sync::Arc;

use super::{CacheState, WorkloadView};
use crate::{
    api::Workload,
    runtime::{Key, key_of},
};

impl CacheState {
    /// The view for the reconciler that is about to write this Workload. If it contains a
    /// reservation, that counts as possibly written until a newer version of the Workload is seen.
    pub(in crate::cache) fn hand_out(&mut self, key: &Key) -> Option<WorkloadView> {
        self.unbench(key);
        self.schedule();
        self.workloads.get_mut(key)?.handed_out |= self.scheduler.is_unwritten(key);
        self.workload(key)
    }

    /// Requeues a preempted Workload whose reservation no reconciler has been given yet, so that it
    /// is not admitted only to be evicted. Returns whether it did.
    pub(super) fn recall(&mut self, key: &Key) -> bool {
        let may_recall = self.scheduler.is_unwritten(key)
            && self.scheduler.preempted(key).is_some()
            && self.workloads.get(key).is_some_and(|it| !it.handed_out);
        if !may_recall {
            return false;
        }
        self.scheduler.take_back(key);
        self.assess(key);
        true
    }

    /// Keeps a Workload from the scheduler until its next reconcile, so that others can use the
    /// quota. Call this only when it is certain that this version's reservation was not written.
    pub fn bench(&mut self, workload: &Arc<Workload>) {
        let key = key_of(&**workload);
        if let Some(entry) = self
            .workloads
            .get_mut(&key)
            .filter(|entry| Arc::ptr_eq(&entry.workload, workload))
        {
            entry.benched = true;
            self.scheduler.take_back(&key);
        }
    }

    fn unbench(&mut self, key: &Key) {
        if self
            .workloads
            .get_mut(key)
            .is_some_and(|entry| std::mem::take(&mut entry.benched))
        {
            self.assess(key);
        }
    }
}
