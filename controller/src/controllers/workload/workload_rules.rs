//! Plans the transitions of any Workload, whether or not a job owns it.

use std::time::Duration;

use kube::ResourceExt;
use serde_json::json;

use super::{
    plan::{Planner, Step, Write},
    status_update::StatusUpdate,
};
use crate::{
    api::{
        CheckState, StopPolicy, Workload,
        conditions::{
            ADMITTED, DEACTIVATION_TARGET, EVICTED, FINISHED, PODS_READY, PREEMPTED,
            QUOTA_RESERVED, REQUEUED, reason,
        },
        names,
    },
    cache::WorkloadView,
    integrations::admission_gates,
    runtime::Event,
};
use kueue_conformance_scheduler::Decision;

pub const WAIT_FOR_START: &str = "WaitForStart";
pub const WAIT_FOR_RECOVERY: &str = "WaitForRecovery";
const DEACTIVATED_MESSAGE: &str = "The workload is deactivated";

pub fn drop_finalizer(workload: &Workload) -> Option<Step> {
    workload
        .finalizers()
        .iter()
        .any(|name| name == names::IN_USE_FINALIZER)
        .then(|| Write::DropFinalizer.into())
}

fn stop_policies(view: &WorkloadView) -> (Option<StopPolicy>, Option<StopPolicy>) {
    (
        view.local_queue
            .as_ref()
            .map(|queue| queue.spec.stop_policy),
        view.cluster_queue
            .as_ref()
            .map(|queue| queue.spec.stop_policy),
    )
}

fn describe_checks(workload: &Workload, state: CheckState) -> Option<String> {
    let checks = workload
        .status()
        .checks_in(state)
        .map(|check| match check.message.as_str() {
            "" => format!("{:?}", check.name),
            message => format!("{:?} ({message})", check.name),
        });
    let checks: Vec<_> = checks.collect();
    (!checks.is_empty())
        .then(|| format!("AdmissionCheck in {state:?} state: {}", checks.join("; ")))
}

impl Planner<'_> {
    /// Plans for a Workload that no job of a supported kind owns.
    pub fn plan_without_job(&self, view: &WorkloadView) -> Option<Step> {
        let workload = &*view.workload;
        if workload.is_finished() {
            self.clean_up_finished(workload)
        } else if workload.metadata.deletion_timestamp.is_some() {
            drop_finalizer(workload)
        } else {
            self.advance(view)
        }
    }

    /// Plans for a Workload whose job is gone.
    pub fn plan_orphaned(&self, workload: &Workload) -> Option<Step> {
        if workload.is_finished() || workload.metadata.deletion_timestamp.is_some() {
            return self.clean_up_finished(workload);
        }
        let mut update = StatusUpdate::new(workload, self.now);
        update.finish(
            reason::OWNER_NOT_FOUND,
            "The workload's owner no longer exists",
        );
        update.step()
    }

    pub(super) fn clean_up_finished(&self, workload: &Workload) -> Option<Step> {
        drop_finalizer(workload).or_else(|| {
            let retention = self
                .config
                .object_retention_policies
                .workloads
                .after_finished?;
            let finished = workload
                .status()
                .conditions
                .if_true(FINISHED)?
                .last_transition_time
                .0;
            let workload_events = vec![Event::normal(
                "Deleted",
                "Deleted the finished workload after its retention period",
            )];
            (workload.metadata.deletion_timestamp.is_none()
                && self.has_elapsed(retention, finished))
            .then(|| Step {
                workload_events,
                ..Write::Delete.into()
            })
        })
    }

    /// The next transition of an unfinished Workload.
    pub(super) fn advance(&self, view: &WorkloadView) -> Option<Step> {
        let workload = &*view.workload;
        let mut update = StatusUpdate::new(workload, self.now);
        if !workload.is_active() {
            deactivate(workload, &mut update);
            if workload.is_evicted() && holds_without_owner(workload) {
                update.release(reason::PENDING, DEACTIVATED_MESSAGE);
            }
        } else if was_deactivated(workload) && holds_without_owner(workload) {
            // It was reactivated between its eviction and its release.
            update.release(reason::PENDING, DEACTIVATED_MESSAGE);
        } else if workload.status().conditions.is_true(DEACTIVATION_TARGET) {
            return Some(Write::Patch(json!({"spec": {"active": false}})).into());
        } else if let Some(rejection) = describe_checks(workload, CheckState::Rejected) {
            reject(&rejection, &mut update);
        } else if workload.is_evicted() && delay_for_retries(workload, &mut update) {
            // One eviction serves every check that asks for one.
            update.reset_checks();
        } else if !workload.has_reservation() {
            self.advance_pending(view, &mut update);
        } else if !workload.is_evicted() && !self.start_eviction(view, &mut update) {
            view.cluster_queue
                .iter()
                .for_each(|queue| update.sync_checks(queue));
            self.follow_topology(view, &mut update);
            update.admit_if_ready();
        }
        update.step()
    }

    fn advance_pending(&self, view: &WorkloadView, update: &mut StatusUpdate) {
        update.withdraw_admission();
        self.requeue(view, update);
        let waiting = update.status.conditions.if_false(QUOTA_RESERVED);
        if waiting.is_some_and(|it| it.reason == reason::ADMISSION_GATED)
            && admission_gates::of(&*view.workload).is_empty()
        {
            const MESSAGE: &str = "All admission gates are removed";
            update.set(QUOTA_RESERVED, false, reason::PENDING, MESSAGE);
            update
                .events
                .push(Event::normal("AdmissionGateCleared", MESSAGE));
        }
        match &view.decision {
            // The write of a reservation can only add fields, so the next write removes checks that
            // no longer apply.
            Some(Decision::Reserve(reservation)) => {
                let Some(queue) = &view.cluster_queue else {
                    return;
                };
                update.reserve(reservation);
                update.add_checks(queue);
                return update.admit_if_ready();
            }
            Some(Decision::Wait(inadmissible_reason)) => {
                update.wait(inadmissible_reason, view.requests.as_deref())
            }
            Some(Decision::Place(_)) | None => {}
        }
        view.cluster_queue
            .iter()
            .for_each(|queue| update.sync_checks(queue));
    }

    /// Lets an evicted Workload queue again once the cause of its eviction is gone.
    fn requeue(&self, view: &WorkloadView, update: &mut StatusUpdate) {
        if let Some(state) = &mut update.status.requeue_state {
            if state
                .requeue_at
                .as_ref()
                .is_some_and(|at| !self.has_elapsed(Duration::ZERO, at.0))
            {
                return;
            }
            state.requeue_at = None;
            update
                .status
                .requeue_state
                .take_if(|state| state.count.is_none());
        }
        let Some(held) = view.workload.status().conditions.if_false(REQUEUED) else {
            return;
        };
        let (local, cluster) = stop_policies(view);
        let (reason, message) = match held.reason.as_str() {
            reason::ADMISSION_CHECK | reason::PODS_READY_TIMEOUT => {
                ("BackoffFinished", "The workload's backoff has ended")
            }
            reason::LOCAL_QUEUE_STOPPED if local == Some(StopPolicy::None) => {
                ("LocalQueueRestarted", "The LocalQueue is no longer stopped")
            }
            reason::CLUSTER_QUEUE_STOPPED if cluster == Some(StopPolicy::None) => (
                "ClusterQueueRestarted",
                "The ClusterQueue is no longer stopped",
            ),
            other if other.starts_with(reason::DEACTIVATED) => {
                ("Reactivated", "The workload was reactivated")
            }
            _ => return,
        };
        update.set(REQUEUED, true, reason, message);
    }

    /// Starts to evict or deactivate a Workload if there is a reason to. Returns whether it did.
    fn start_eviction(&self, view: &WorkloadView, update: &mut StatusUpdate) -> bool {
        let workload = &*view.workload;
        evict_for_checks(workload, update)
            || evict_for_preemption(view, update)
            || evict_for_stopped_queue(view, update)
            || self.deactivate_for_execution_time(workload, update)
            || self.evict_for_pods_ready_timeout(workload, update)
    }

    fn deactivate_for_execution_time(
        &self,
        workload: &Workload,
        update: &mut StatusUpdate,
    ) -> bool {
        let status = workload.status();
        let (Some(limit), Some(admitted)) = (
            workload.spec.maximum_execution_time_seconds,
            status.conditions.if_true(ADMITTED),
        ) else {
            return false;
        };
        let left =
            limit.saturating_sub(status.accumulated_past_execution_time_seconds.unwrap_or(0));
        if !self.has_elapsed(
            Duration::from_secs(left.try_into().unwrap_or(0)),
            admitted.last_transition_time.0,
        ) {
            return false;
        }
        const CAUSE: &str = "MaximumExecutionTimeExceeded";
        update.status.accumulated_past_execution_time_seconds = None;
        update.events.push(Event::warning(
            CAUSE,
            format!("The maximum execution time ({limit}s) is exceeded"),
        ));
        update.set(
            DEACTIVATION_TARGET,
            true,
            CAUSE,
            "exceeding the maximum execution time",
        )
    }

    fn evict_for_pods_ready_timeout(&self, workload: &Workload, update: &mut StatusUpdate) -> bool {
        let status = workload.status();
        let (Some(wait), Some(admitted)) = (
            &self.config.wait_for_pods_ready,
            status.conditions.if_true(ADMITTED),
        ) else {
            return false;
        };
        let (cause, timeout, since) = match status.conditions.get(PODS_READY) {
            Some(ready) if ready.status == "True" => return false,
            Some(ready) if ready.reason == WAIT_FOR_RECOVERY => (
                WAIT_FOR_RECOVERY,
                wait.recovery_timeout.unwrap_or(wait.timeout),
                ready,
            ),
            _ => (WAIT_FOR_START, wait.timeout, admitted),
        };
        if timeout.is_zero() || !self.has_elapsed(timeout, since.last_transition_time.0) {
            return false;
        }
        let strategy = &wait.requeuing_strategy;
        let earlier = status
            .requeue_state
            .as_ref()
            .and_then(|state| state.count)
            .unwrap_or(0)
            .max(0)
            .unsigned_abs();
        if strategy
            .backoff_limit_count
            .is_some_and(|limit| earlier >= limit)
        {
            return update.set(
                DEACTIVATION_TARGET,
                true,
                "RequeuingLimitExceeded",
                "exceeding the maximum number of re-queuing retries",
            );
        }
        let backoff = strategy
            .backoff_base_seconds
            .saturating_mul(2_u32.saturating_pow(earlier))
            .min(strategy.backoff_max_seconds);
        update.status.requeue_state.get_or_insert_default().count =
            Some((earlier + 1).try_into().unwrap_or(i32::MAX));
        update.delay_requeue(self.now, backoff.into());
        update.evict(
            reason::PODS_READY_TIMEOUT,
            cause,
            "Exceeded the PodsReady timeout",
        );
        true
    }
}

fn deactivate(workload: &Workload, update: &mut StatusUpdate) {
    if !workload.is_evicted() {
        match workload.status().conditions.if_true(DEACTIVATION_TARGET) {
            Some(target) => update.evict(
                reason::DEACTIVATED,
                &target.reason,
                &format!("The workload is deactivated due to {}", target.message),
            ),
            None => update.evict(reason::DEACTIVATED, "", DEACTIVATED_MESSAGE),
        }
    }
    update.reset_checks();
    update.status.conditions.remove(DEACTIVATION_TARGET);
    update.status.requeue_state = None;
}

/// A Workload without an owner runs no pods, and has no job whose stop would release its quota.
fn holds_without_owner(workload: &Workload) -> bool {
    workload.owner_references().is_empty() && workload.has_reservation()
}

fn was_deactivated(workload: &Workload) -> bool {
    let eviction = workload.status().conditions.if_true(EVICTED);
    eviction.is_some_and(|it| it.reason.starts_with(reason::DEACTIVATED))
}

/// A rejection is final, whether the Workload runs, is being evicted or waits.
fn reject(rejection: &str, update: &mut StatusUpdate) {
    update.events.push(Event::warning(
        "AdmissionCheckRejected",
        format!("Deactivated due to {rejection}"),
    ));
    update.set(
        DEACTIVATION_TARGET,
        true,
        reason::ADMISSION_CHECK,
        rejection,
    );
}

/// Delays requeueing for as long as the checks in state Retry ask. Returns whether there are any.
fn delay_for_retries(workload: &Workload, update: &mut StatusUpdate) -> bool {
    let mut retries = workload.status().checks_in(CheckState::Retry).peekable();
    let any = retries.peek().is_some();
    for check in retries {
        update.delay_requeue(
            check.last_transition_time.0,
            check.requeue_after_seconds.unwrap_or(0).into(),
        );
    }
    any
}

fn evict_for_checks(workload: &Workload, update: &mut StatusUpdate) -> bool {
    let Some(retry) = describe_checks(workload, CheckState::Retry) else {
        return false;
    };
    delay_for_retries(workload, update);
    update.evict(
        reason::ADMISSION_CHECK,
        "",
        &format!("Evicted due to {retry}"),
    );
    true
}

fn evict_for_preemption(view: &WorkloadView, update: &mut StatusUpdate) -> bool {
    let Some((order, preemptor)) = &view.preempted else {
        return false;
    };
    // The preemptor may be in another team's namespace, so it is not named.
    let uid = preemptor
        .as_ref()
        .and_then(|workload| workload.uid())
        .unwrap_or_default();
    let message = format!(
        "Preempted to accommodate a workload (UID: {uid}) of ClusterQueue {}",
        order.by_queue
    );
    update.evict(reason::PREEMPTED, "", &message);
    update.set(PREEMPTED, true, order.reason.as_str(), &message);
    update.events.push(Event::normal(PREEMPTED, message));
    true
}

fn evict_for_stopped_queue(view: &WorkloadView, update: &mut StatusUpdate) -> bool {
    let (local, cluster) = stop_policies(view);
    if view.workload.is_admitted() {
        match (local, cluster) {
            (Some(StopPolicy::HoldAndDrain), _) => {
                update.evict(reason::LOCAL_QUEUE_STOPPED, "", "The LocalQueue is stopped")
            }
            (_, Some(StopPolicy::HoldAndDrain)) => update.evict(
                reason::CLUSTER_QUEUE_STOPPED,
                "",
                "The ClusterQueue is stopped",
            ),
            _ => return false,
        }
        return true;
    }
    let terminating = view
        .cluster_queue
        .as_ref()
        .is_some_and(|queue| queue.metadata.deletion_timestamp.is_some());
    let message = match (local, cluster) {
        (Some(StopPolicy::None), Some(StopPolicy::None)) if !terminating => return false,
        (Some(StopPolicy::None), _) => "The ClusterQueue is stopped, terminating or missing",
        _ => "The LocalQueue is stopped or missing",
    };
    update.reset_checks();
    update.release(reason::INADMISSIBLE, message);
    true
}
