//! Plans the writes that keep a job and its Workload consistent.

use std::{collections::HashSet, time::Duration};

use kube::ResourceExt;
use serde_json::json;

use super::{
    construct,
    plan::{Missing, Plan, Planner, Step, Write},
    status_update::StatusUpdate,
    workload_rules::drop_finalizer,
};
use crate::{
    api::{
        Workload, WorkloadSpec,
        conditions::{EVICTED, FINISHED, REQUEUED, reason},
        names,
    },
    cache::WorkloadView,
    controllers::requests,
    integrations::{
        self, JobPatch, Phase, PodChanges, QueuedJob, admission_gates, owners::ParentJob,
    },
    runtime::{Event, key_of, patch},
};

/// The reason for evicting a Workload whose new pods would be larger than its reservation.
const REQUESTS_GREW: &str = "PodRequestsGrew";

/// The next write that stops a job which runs or is stopping.
fn stop(job: &impl QueuedJob, workload: Option<&Workload>, why: &str) -> Option<Step> {
    let step = || {
        job.stop(workload, why)
            .map(|patch| Step::from(Write::Job(patch)))
    };
    match job.phase() {
        Phase::Running => step().map(|step| step.with_job_event("Stopped", why)),
        Phase::Stopping => step(),
        Phase::Suspended | Phase::Finished { .. } => None,
    }
}

/// As [`stop`], and also undoes the start of a job that its user has suspended.
fn stop_and_restore(job: &impl QueuedJob, workload: &Workload, why: &str) -> Option<Step> {
    stop(job, Some(workload), why).or_else(|| {
        job.stop(Some(workload), why)
            .filter(|_| workload.has_reservation())
            .map(|patch| Write::Job(patch).into())
    })
}

fn cleanup(job: &impl QueuedJob, workload: Option<&Workload>) -> Option<Step> {
    let (write, event) = job.cleanup(workload)?;
    Some(Step {
        job_events: event.into_iter().collect(),
        ..Write::Job(write).into()
    })
}

/// Removes the finalizer first, so that the deletion is not mistaken for one by the job's user.
pub(super) fn delete_workload(workload: &Workload, message: &str) -> Step {
    drop_finalizer(workload).unwrap_or_else(|| {
        Step::from(Write::Delete).with_job_event(
            "DeletedWorkload",
            format!("{message}: {}", key_of(workload)),
        )
    })
}

/// Adds the owner references that the Workload lacks.
fn adopt<J: QueuedJob>(job: &J, workload: &Workload) -> Option<Step> {
    let present = workload.owner_references();
    let known: HashSet<_> = present.iter().map(|owner| &owner.uid).collect();
    let mut added = construct::owner_references(job);
    added.retain(|owner| !known.contains(&owner.uid));
    if added.is_empty() {
        return None;
    }
    let mut metadata = json!({"ownerReferences": ([present, &added].concat())});
    let mut workload_events = Vec::new();
    if J::IS_GROUP {
        let message = format!("Added {} owner reference(s)", added.len());
        workload_events.push(Event::normal("OwnerReferencesAdded", message));
    } else {
        metadata["labels"] = json!({names::JOB_UID_LABEL: job.primary().uid()});
    }
    Some(Step {
        workload_events,
        ..Write::Patch(json!({"metadata": metadata})).into()
    })
}

pub(super) fn update_spec(workload: &Workload, spec: &WorkloadSpec) -> Option<Step> {
    let step = || {
        Step::from(Write::Patch(
            json!({"spec": patch::difference(&json!(workload.spec), &json!(spec))}),
        ))
    };
    (*spec != workload.spec).then(|| {
        step().with_job_event(
            "UpdatedWorkload",
            format!("Updated Workload: {}", key_of(workload)),
        )
    })
}

/// Takes from the Workload the admission gates that its job no longer has.
fn sync_gates(job: &impl QueuedJob, workload: &Workload) -> Option<Step> {
    let (present, wanted) = (
        admission_gates::of(workload),
        admission_gates::of(job.primary()),
    );
    let kept = Vec::from_iter(present.iter().copied().filter(|it| wanted.contains(it)));
    (kept != present).then(|| {
        let list = Some(kept.join(",")).filter(|it| !it.is_empty());
        Write::Patch(json!({"metadata": {"annotations": {names::GATED_BY_ANNOTATION: list}}}))
            .into()
    })
}

impl Planner<'_> {
    /// Plans for a job that has no Workload.
    pub fn plan_without_workload(&self, job: &impl QueuedJob) -> Plan {
        if let Some(step) = cleanup(job, None) {
            return Ok(Some(step));
        }
        if !self.is_managed(job) {
            return Ok(None);
        }
        if job.phase() != Phase::Suspended {
            return Ok(stop(job, None, "Missing Workload"));
        }
        if !job.awaits_start()
            || self.is_busy(job)
            || integrations::prebuilt_workload(job.primary()).is_some()
        {
            return Ok(None);
        }
        if let Some(invalid_reason) = job.invalid_reason().or_else(|| self.label_conflict(job)) {
            return Ok(Some(
                Write::Warn(Event::warning("ErrWorkloadCompose", invalid_reason)).into(),
            ));
        }
        let workload = self.new_workload(job)?;
        let message = format!("Created Workload: {}", key_of(&workload));
        Ok(Some(
            Step::from(Write::Create(Box::new(workload)))
                .with_job_event("CreatedWorkload", message),
        ))
    }

    /// Plans for a job whose Workload name is in use by another job.
    pub fn plan_name_conflict<J: QueuedJob>(&self, job: &J) -> Option<Step> {
        const MESSAGE: &str = "Its Workload belongs to another job";
        let warn = || Write::Warn(Event::warning("WorkloadNameConflict", MESSAGE)).into();
        cleanup(job, None).or_else(|| {
            stop(job, None, MESSAGE)
                .or_else(|| J::IS_GROUP.then(warn))
                .filter(|_| self.is_managed(job))
        })
    }

    /// Plans for a job that runs on its parent's Workload. It may run only while that is admitted.
    pub fn plan_child(&self, job: &impl QueuedJob, parent: &dyn ParentJob) -> Option<Step> {
        let workload = parent.workload(self.stores);
        let is_covered = workload.is_some_and(|it| it.is_admitted() && !it.is_finished());
        if is_covered || job.phase() != Phase::Running {
            return None;
        }
        let step = Step::from(Write::Job(job.suspend_as_child()?));
        Some(step.with_job_event("Suspended", "Suspended until its parent is admitted"))
    }

    fn is_managed(&self, job: &impl QueuedJob) -> bool {
        integrations::is_managed(job.primary(), self.stores, self.config)
    }

    fn is_busy(&self, job: &impl QueuedJob) -> bool {
        let is_still_terminating = |until| !self.has_elapsed(Duration::ZERO, until);
        job.has_active_pods() || job.terminating_until().is_some_and(is_still_terminating)
    }

    /// Plans for a job and the Workload that it owns or may adopt.
    pub fn plan_with_workload(&self, job: &impl QueuedJob, view: &WorkloadView) -> Plan {
        let workload = &*view.workload;
        if let Some(step) = self.plan_ending(job, workload) {
            return Ok(step);
        }
        // New owners are added first, because a Workload whose owners are all gone is garbage
        // collected.
        if let Some(step) = adopt(job, workload).or_else(|| cleanup(job, Some(workload))) {
            return Ok(Some(step));
        }
        let eviction = workload.status().conditions.if_true(EVICTED);
        let stopping = match eviction {
            Some(eviction) => stop_and_restore(job, workload, &eviction.message),
            None if job.phase() == Phase::Running && workload.is_admitted() => None,
            None => stop(job, Some(workload), "Not admitted by cluster queue"),
        };
        if stopping.is_some() {
            return Ok(stopping);
        }
        if job.is_on_hold() && !self.is_busy(job) {
            return Ok((self.report_progress(job, workload)).or_else(|| self.hold(workload)));
        }
        if !self.matches(job, workload) {
            return self.replace(job, workload);
        }
        let step = self
            .sync_labels(job, workload)
            .or_else(|| sync_gates(job, workload))
            .or_else(|| self.resume(job, workload))
            .or_else(|| self.report_progress(job, workload))
            .or_else(|| self.evict_if_outgrown(job, workload))
            .or_else(|| self.advance(view))
            .or_else(|| self.release(job, workload))
            .or_else(|| self.expire_deactivated(job, workload));
        if step.is_none() && job.awaits_start() && workload.is_admitted() && eviction.is_none() {
            return self.start(job, workload);
        }
        Ok(step)
    }

    /// Plans for a job or Workload that is finished, deleted or no longer managed. The outer `None`
    /// means that neither is.
    fn plan_ending(&self, job: &impl QueuedJob, workload: &Workload) -> Option<Option<Step>> {
        if let Some(finished) = workload.status().conditions.if_true(FINISHED) {
            // A job that ran on a MultiKueue worker may get its final status after its Workload has
            // finished.
            let has_completed =
                [reason::SUCCEEDED, reason::FAILED].contains(&finished.reason.as_str());
            return Some(
                stop(job, Some(workload), &finished.message)
                    .filter(|_| !has_completed)
                    .or_else(|| cleanup(job, Some(workload)))
                    .or_else(|| self.clean_up_finished(workload)),
            );
        }
        if workload.metadata.deletion_timestamp.is_some() {
            return Some(
                cleanup(job, Some(workload))
                    .or_else(|| stop_and_restore(job, workload, "Workload is deleted"))
                    .or_else(|| drop_finalizer(workload)),
            );
        }
        if job.is_surplus() {
            const MESSAGE: &str = "Deleted the Workload of a group that was scaled away";
            let deletion = || (!self.is_busy(job)).then(|| delete_workload(workload, MESSAGE));
            return Some(stop(job, Some(workload), "Its group was scaled away").or_else(deletion));
        }
        match job.phase() {
            Phase::Finished { reason, message } => Some(self.finish(workload, reason, message)),
            Phase::Suspended if !self.is_managed(job) => {
                const MESSAGE: &str = "Deleted the Workload of a job that is no longer managed";
                let is_adopted = !workload.owner_references().is_empty();
                Some(is_adopted.then(|| match job.stop(Some(workload), MESSAGE) {
                    Some(write) => Write::Job(write).into(),
                    None => delete_workload(workload, MESSAGE),
                }))
            }
            _ => None,
        }
    }

    fn finish(&self, workload: &Workload, reason: &str, message: &str) -> Option<Step> {
        let mut update = StatusUpdate::new(workload, self.now);
        update.finish(reason, message);
        Some(update.step()?.with_job_event(
            "FinishedWorkload",
            format!("Workload '{}' is declared finished", key_of(workload)),
        ))
    }

    /// Updates, finishes or deletes a Workload that no longer describes its job.
    fn replace<J: QueuedJob>(&self, job: &J, workload: &Workload) -> Plan {
        if let Some(step) = stop_and_restore(job, workload, "No matching Workload") {
            return Ok(Some(step));
        }
        if integrations::prebuilt_workload(job.primary()).is_some() {
            return Ok(self.finish(
                workload,
                reason::OUT_OF_SYNC,
                "The prebuilt workload is out of sync with its job",
            ));
        }
        if workload.has_reservation() || (J::IS_GROUP && !J::MANAGES_PODS) {
            return Ok(Some(delete_workload(
                workload,
                "Deleted not matching Workload",
            )));
        }
        Ok(update_spec(
            workload,
            &WorkloadSpec {
                active: workload.spec.active,
                ..self.new_spec(job)?
            },
        ))
    }

    /// Copies a new queue name or priority class. A class that does not exist changes nothing.
    pub(super) fn sync_labels(&self, job: &impl QueuedJob, workload: &Workload) -> Option<Step> {
        let spec = &workload.spec;
        if !workload.has_reservation() && integrations::queue_name(job.primary()) != spec.queue_name
        {
            return update_spec(
                workload,
                &WorkloadSpec {
                    queue_name: integrations::queue_name(job.primary()).to_owned(),
                    ..spec.clone()
                },
            );
        }
        let (wanted, present) = (
            construct::workload_priority_class(job)?,
            workload.workload_priority_class(),
        );
        if Some(wanted) == present || (present.is_none() && workload.has_reservation()) {
            return None;
        }
        let (priority_class_ref, priority) = self.priority(job, &spec.pod_sets).ok()?;
        update_spec(
            workload,
            &WorkloadSpec {
                priority_class_ref,
                priority: Some(priority),
                ..spec.clone()
            },
        )
    }

    /// Evicts a Workload whose next pod would not fit its reservation, so that it reserves again. A
    /// job that has all its pods keeps running, since those pods do not change.
    fn evict_if_outgrown(&self, job: &impl QueuedJob, workload: &Workload) -> Option<Step> {
        let is_outgrown = workload.is_active()
            && !workload.is_evicted()
            && job.needs_more_pods()
            && requests::has_outgrown_reservation(workload, self.stores, self.config);
        if !is_outgrown {
            return None;
        }
        let mut update = StatusUpdate::new(workload, self.now);
        update.evict(
            REQUESTS_GREW,
            "",
            "A LimitRange or RuntimeClass now makes its pods larger than its reservation",
        );
        update.step()
    }

    /// Frees the quota of a job that needs no pods, and keeps its Workload out of the queue.
    fn hold(&self, workload: &Workload) -> Option<Step> {
        const MESSAGE: &str = "The job needs no pods for now";
        let mut update = StatusUpdate::new(workload, self.now);
        update.reset_checks();
        update.release(reason::ON_HOLD, MESSAGE);
        update.step()
    }

    /// Queues a Workload that was on hold, once its job needs pods again.
    fn resume(&self, job: &impl QueuedJob, workload: &Workload) -> Option<Step> {
        const MESSAGE: &str = "The job needs pods again";
        if job.is_on_hold() || !workload.is_on_hold() {
            return None;
        }
        let mut update = StatusUpdate::new(workload, self.now);
        update.release(reason::PENDING, MESSAGE);
        update.step()
    }

    /// Frees the quota of an evicted Workload once its stopped job has no pods left.
    fn release(&self, job: &impl QueuedJob, workload: &Workload) -> Option<Step> {
        let has_stopped = workload.is_evicted() && workload.has_reservation() && !self.is_busy(job);
        has_stopped.then(|| self.release_quota(job, workload))?
    }

    pub(super) fn release_quota(&self, job: &impl QueuedJob, workload: &Workload) -> Option<Step> {
        let eviction = workload
            .status()
            .conditions
            .if_true(EVICTED)
            .filter(|_| workload.has_reservation())?;
        let mut update = StatusUpdate::new(workload, self.now);
        update.set(
            REQUEUED,
            [reason::PREEMPTED, reason::NODE_FAILURES, REQUESTS_GREW]
                .contains(&eviction.reason.as_str()),
            &eviction.reason,
            &eviction.message,
        );
        update.release(reason::PENDING, &eviction.message);
        update.status.reclaimable_pods = self.reclaimable_pods(job, workload);
        update.step()
    }

    fn expire_deactivated<J: QueuedJob>(&self, _: &J, workload: &Workload) -> Option<Step> {
        let retention = self
            .config
            .object_retention_policies
            .workloads
            .after_deactivated_by_kueue
            // Deleting the Workload of such a job would only bring a new, active one.
            .filter(|_| !J::MANAGES_PODS)?;
        let eviction = workload.status().conditions.if_true(EVICTED)?;
        let by_kueue = !workload.is_active() && eviction.reason.starts_with("DeactivatedDueTo");
        (by_kueue && self.has_elapsed(retention, eviction.last_transition_time.0)).then(|| {
            // A group is deleted through its Workload, whose deletion deletes every pod.
            let deletion = if J::IS_GROUP {
                Write::Delete
            } else {
                Write::Job(JobPatch::Delete.into())
            };
            Step::from(deletion).with_job_event(
                "Deleted",
                "Deleted the deactivated job after its retention period",
            )
        })
    }

    fn start(&self, job: &impl QueuedJob, workload: &Workload) -> Plan {
        let Some(admission) = workload.reservation() else {
            return Ok(None);
        };
        let changes = workload
            .spec
            .pod_sets
            .iter()
            .map(|pod_set| PodChanges::of(workload, pod_set, &self.stores.flavors));
        let changes = changes
            .collect::<Option<Vec<_>>>()
            .ok_or_else(|| Missing("an assigned ResourceFlavor".into()))?;
        Ok(match job.start(&changes) {
            Ok(None) => None,
            Ok(Some(write)) if matches!(write.patches[..], [(_, JobPatch::Status(_))]) => {
                Some(Write::Job(write).into())
            }
            Ok(Some(write)) => Some(Step::from(Write::Job(write)).with_job_event(
                "Started",
                format!("Admitted by clusterQueue {}", admission.cluster_queue),
            )),
            Err(conflict) => self.finish(workload, "FailedToStart", &conflict.to_string()),
        })
    }
}
