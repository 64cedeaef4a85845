//! Reports the state of a job's pods in its Workload's status.

use super::{
    plan::{Planner, Step},
    status_update::StatusUpdate,
    workload_rules::{WAIT_FOR_RECOVERY, WAIT_FOR_START},
};
use crate::{
    api::{
        ReclaimablePod, Workload,
        conditions::{EVICTED, PODS_READY, WAITING_FOR_REPLACEMENT_PODS, reason},
    },
    integrations::{QueuedJob, slices},
};

impl Planner<'_> {
    pub(super) fn reclaimable_pods(
        &self,
        job: &impl QueuedJob,
        workload: &Workload,
    ) -> Vec<ReclaimablePod> {
        if self.config.gates.reclaimable_pods {
            job.reclaimable_pods(workload)
        } else {
            Vec::new()
        }
    }

    pub(super) fn report_progress(
        &self,
        job: &impl QueuedJob,
        workload: &Workload,
    ) -> Option<Step> {
        // The job's gated pods are not this slice's, and the next slice counts on all of its quota.
        if slices::is_growing(workload, self.stores) {
            return None;
        }
        let mut update = StatusUpdate::new(workload, self.now);
        let reclaimable = self.reclaimable_pods(job, workload);
        // Reclaimed quota may be in use by other Workloads, so it cannot be taken again.
        let keeps = |old: &ReclaimablePod| {
            reclaimable
                .iter()
                .any(|new| new.name == old.name && new.count >= old.count)
        };
        if !workload.has_reservation() || update.status.reclaimable_pods.iter().all(keeps) {
            update.status.reclaimable_pods = reclaimable;
        }
        report_replacements(&mut update, job.lacks_pods());
        if self.config.wait_for_pods_ready.is_some() {
            let was = workload
                .status()
                .conditions
                .get(PODS_READY)
                .map_or(WAIT_FOR_START, |condition| &condition.reason);
            match (was, job.are_pods_ready()) {
                _ if !workload.is_admitted() => update.set(
                    PODS_READY,
                    false,
                    WAIT_FOR_START,
                    "Not all pods are ready or succeeded",
                ),
                (WAIT_FOR_START, false) => update.set(
                    PODS_READY,
                    false,
                    WAIT_FOR_START,
                    "Not all pods are ready or succeeded",
                ),
                (_, false) => update.set(
                    PODS_READY,
                    false,
                    WAIT_FOR_RECOVERY,
                    "A pod is no longer ready",
                ),
                (WAIT_FOR_START | reason::STARTED, true) => update.set(
                    PODS_READY,
                    true,
                    reason::STARTED,
                    "All pods are ready or succeeded",
                ),
                (_, true) => update.set(
                    PODS_READY,
                    true,
                    "Recovered",
                    "All pods are ready or succeeded",
                ),
            };
        }
        update.step()
    }
}

/// The condition's reason says why pods are missing. It is kept when an evicted Workload is
/// admitted again.
fn report_replacements(update: &mut StatusUpdate, lacks_pods: bool) {
    const KIND: &str = WAITING_FOR_REPLACEMENT_PODS;
    let conditions = &update.status.conditions;
    let was_waiting = conditions.is_true(KIND);
    match (lacks_pods, conditions.if_true(EVICTED).cloned()) {
        (true, Some(eviction)) => update.set(KIND, true, &eviction.reason, &eviction.message),
        (true, None) if !was_waiting => {
            update.set(KIND, true, "PodsFailed", "Pods have failed or were deleted")
        }
        (false, _) if was_waiting => update.set(KIND, false, PODS_READY, "No pod is missing"),
        _ => false,
    };
}
