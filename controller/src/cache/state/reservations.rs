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
    pub(in crate::cache) fn view_for_write(&mut self, key: &Key) -> Option<WorkloadView> {
        self.end_exclusion(key);
        self.schedule();
        self.workloads.get_mut(key)?.may_be_written |= self.scheduler.is_assumed(key);
        self.workload(key)
    }

    /// Requeues a preempted Workload whose reservation no reconciler has been given yet, so that it
    /// is not admitted only to be evicted. Returns whether it did.
    pub(super) fn drop_preempted_reservation(&mut self, key: &Key) -> bool {
        let may_drop = self.scheduler.is_assumed(key)
            && self.scheduler.requests(key).is_some()
            && self.scheduler.preempted(key).is_some()
            && self.workloads.get(key).is_some_and(|it| !it.may_be_written);
        if !may_drop {
            return false;
        }
        self.scheduler.forget_workload(key);
        self.update_workload(key);
        true
    }

    /// Keeps a Workload from the scheduler until its next reconcile, so that others can use the
    /// quota. Call this only when it is certain that this version's reservation was not written.
    pub fn exclude_from_scheduling(&mut self, workload: &Arc<Workload>) {
        let key = key_of(&**workload);
        if let Some(entry) = self
            .workloads
            .get_mut(&key)
            .filter(|entry| Arc::ptr_eq(&entry.workload, workload))
        {
            entry.excluded = true;
            self.scheduler.forget_workload(&key);
        }
    }

    fn end_exclusion(&mut self, key: &Key) {
        if self
            .workloads
            .get_mut(key)
            .is_some_and(|entry| std::mem::take(&mut entry.excluded))
        {
            self.update_workload(key);
        }
    }
}
