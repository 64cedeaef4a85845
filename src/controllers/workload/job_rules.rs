//! Keeps a job and its Workload in step.

use kube::ResourceExt;
use serde_json::json;

use super::{
    construct,
    draft::Draft,
    plan::{Missing, Plan, Planner, Step, Write},
    workload_rules::{WAIT_FOR_RECOVERY, WAIT_FOR_START, drop_finalizer},
};
use crate::{
    api::{
        ReclaimablePod, Workload, WorkloadSpec,
        conditions::{EVICTED, FINISHED, PODS_READY, REQUEUED, reason},
        names,
    },
    controllers::{
        jobs::{self, Phase, PodChanges, QueuedJob},
        ledger::WorkloadView,
    },
    runtime::{Key, patch},
};

/// The next write that stops a job which runs or is stopping.
pub fn stop(job: &impl QueuedJob, workload: Option<&Workload>, why: &str) -> Option<Step> {
    let step = || {
        job.stop(workload)
            .map(|patch| Step::from(Write::Job(patch)))
    };
    match job.phase() {
        Phase::Running => step().map(|step| step.telling_job("Stopped", why)),
        Phase::Stopping => step(),
        Phase::Suspended | Phase::Finished { .. } => None,
    }
}

/// As [`stop`], and also undoes the start of a job that its user has suspended.
fn stop_and_restore(job: &impl QueuedJob, workload: &Workload, why: &str) -> Option<Step> {
    stop(job, Some(workload), why).or_else(|| {
        job.stop(Some(workload))
            .filter(|_| workload.has_reservation())
            .map(|patch| Write::Job(patch).into())
    })
}

fn update_spec(workload: &Workload, spec: &WorkloadSpec) -> Option<Step> {
    let step = || {
        Step::from(Write::Patch(
            json!({"spec": patch::difference(&json!(workload.spec), &json!(spec))}),
        ))
    };
    (*spec != workload.spec).then(|| {
        step().telling_job(
            "UpdatedWorkload",
            format!("Updated Workload: {}", Key::of(workload)),
        )
    })
}

impl Planner<'_> {
    /// For a job that has no Workload.
    pub fn unqueued(&self, job: &impl QueuedJob) -> Plan {
        if !jobs::is_managed(job, self.stores, self.config) {
            return Ok(None);
        }
        if job.phase() != Phase::Suspended {
            return Ok(stop(job, None, "Missing Workload"));
        }
        if job.has_active_pods() || jobs::prebuilt_workload(job).is_some() {
            return Ok(None);
        }
        let workload = self.new_workload(job)?;
        let message = format!("Created Workload: {}", Key::of(&workload));
        Ok(Some(
            Step::from(Write::Create(Box::new(workload))).telling_job("CreatedWorkload", message),
        ))
    }

    /// For a job and the Workload that it owns or may adopt.
    pub fn paired(&self, job: &impl QueuedJob, view: &WorkloadView) -> Plan {
        let workload = &*view.workload;
        if let Some(step) = self.end(job, workload) {
            return Ok(step);
        }
        if workload.owner().is_none() {
            let owners = [
                workload.owner_references(),
                &construct::owner_references(job),
            ]
            .concat();
            let metadata =
                json!({"ownerReferences": owners, "labels": {names::JOB_UID_LABEL: job.uid()}});
            return Ok(Some(Write::Patch(json!({"metadata": metadata})).into()));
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
        if !self.matches(job, workload) {
            return self.replace(job, workload);
        }
        let step = self
            .follow_labels(job, workload)
            .or_else(|| self.report_progress(job, workload))
            .or_else(|| self.advance(view))
            .or_else(|| self.release(job, workload))
            .or_else(|| self.expire_deactivated(workload));
        if step.is_none()
            && job.phase() == Phase::Suspended
            && workload.is_admitted()
            && eviction.is_none()
        {
            return self.start(job, workload);
        }
        Ok(step)
    }

    /// The steps of a pair that is coming to its end; `None` if it is not.
    fn end(&self, job: &impl QueuedJob, workload: &Workload) -> Option<Option<Step>> {
        if let Some(finished) = workload.status().conditions.if_true(FINISHED) {
            // A job that ran elsewhere may learn of its own end after its Workload does.
            let ran_to_its_end =
                [reason::SUCCEEDED, reason::FAILED].contains(&finished.reason.as_str());
            return Some(
                stop(job, Some(workload), &finished.message)
                    .filter(|_| !ran_to_its_end)
                    .or_else(|| self.retire(workload)),
            );
        }
        if workload.metadata.deletion_timestamp.is_some() {
            return Some(
                stop_and_restore(job, workload, "Workload is deleted")
                    .or_else(|| drop_finalizer(workload)),
            );
        }
        match job.phase() {
            Phase::Finished { succeeded, message } => Some(self.finish(
                workload,
                if succeeded {
                    reason::SUCCEEDED
                } else {
                    reason::FAILED
                },
                message,
            )),
            Phase::Suspended if !jobs::is_managed(job, self.stores, self.config) => {
                Some(workload.owner().map(|_| {
                    job.stop(Some(workload))
                        .map_or(Write::Delete, Write::Job)
                        .into()
                }))
            }
            _ => None,
        }
    }

    fn finish(&self, workload: &Workload, reason: &str, message: &str) -> Option<Step> {
        let mut draft = Draft::new(workload, self.now);
        draft.finish(reason, message);
        Some(draft.step()?.telling_job(
            "FinishedWorkload",
            format!("Workload '{}' is declared finished", Key::of(workload)),
        ))
    }

    /// Deals with a Workload that no longer describes its job.
    fn replace(&self, job: &impl QueuedJob, workload: &Workload) -> Plan {
        if let Some(step) = stop_and_restore(job, workload, "No matching Workload") {
            return Ok(Some(step));
        }
        if jobs::prebuilt_workload(job).is_some() {
            return Ok(self.finish(
                workload,
                reason::OUT_OF_SYNC,
                "The prebuilt workload is out of sync with its job",
            ));
        }
        if workload.has_reservation() {
            let message = format!("Deleted not matching Workload: {}", Key::of(workload));
            return Ok(Some(
                Step::from(Write::Delete).telling_job("DeletedWorkload", message),
            ));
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
    fn follow_labels(&self, job: &impl QueuedJob, workload: &Workload) -> Option<Step> {
        let spec = &workload.spec;
        if !workload.has_reservation() && jobs::queue_name(job) != spec.queue_name {
            return update_spec(
                workload,
                &WorkloadSpec {
                    queue_name: jobs::queue_name(job).to_owned(),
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

    fn reclaimable_pods(&self, job: &impl QueuedJob, workload: &Workload) -> Vec<ReclaimablePod> {
        if self.config.gates.reclaimable_pods {
            job.reclaimable_pods(workload)
        } else {
            Vec::new()
        }
    }

    fn report_progress(&self, job: &impl QueuedJob, workload: &Workload) -> Option<Step> {
        let mut draft = Draft::new(workload, self.now);
        let reclaimable = self.reclaimable_pods(job, workload);
        // Quota that was given back may be in use by others, so it cannot be taken again.
        let keeps = |old: &ReclaimablePod| {
            reclaimable
                .iter()
                .any(|new| new.name == old.name && new.count >= old.count)
        };
        if !workload.has_reservation() || draft.status.reclaimable_pods.iter().all(keeps) {
            draft.status.reclaimable_pods = reclaimable;
        }
        if self.config.wait_for_pods_ready.is_some() {
            let was = workload
                .status()
                .conditions
                .get(PODS_READY)
                .map_or(WAIT_FOR_START, |condition| &condition.reason);
            match (was, job.are_pods_ready()) {
                _ if !workload.is_admitted() => draft.set(
                    PODS_READY,
                    false,
                    WAIT_FOR_START,
                    "Not all pods are ready or succeeded",
                ),
                (WAIT_FOR_START, false) => draft.set(
                    PODS_READY,
                    false,
                    WAIT_FOR_START,
                    "Not all pods are ready or succeeded",
                ),
                (_, false) => draft.set(
                    PODS_READY,
                    false,
                    WAIT_FOR_RECOVERY,
                    "A pod is no longer ready",
                ),
                (WAIT_FOR_START | "Started", true) => draft.set(
                    PODS_READY,
                    true,
                    "Started",
                    "All pods are ready or succeeded",
                ),
                (_, true) => draft.set(
                    PODS_READY,
                    true,
                    "Recovered",
                    "All pods are ready or succeeded",
                ),
            };
        }
        draft.step()
    }

    /// Frees the quota of an evicted Workload once its stopped job has no pods left.
    fn release(&self, job: &impl QueuedJob, workload: &Workload) -> Option<Step> {
        let eviction = workload
            .status()
            .conditions
            .if_true(EVICTED)
            .filter(|_| workload.has_reservation() && !job.has_active_pods())?;
        let mut draft = Draft::new(workload, self.now);
        draft.set(
            REQUEUED,
            eviction.reason == reason::PREEMPTED,
            &eviction.reason,
            &eviction.message,
        );
        draft.release(reason::PENDING, &eviction.message);
        draft.status.reclaimable_pods = self.reclaimable_pods(job, workload);
        draft.step()
    }

    fn expire_deactivated(&self, workload: &Workload) -> Option<Step> {
        let retention = self
            .config
            .object_retention_policies
            .workloads
            .after_deactivated_by_kueue?;
        let eviction = workload.status().conditions.if_true(EVICTED)?;
        let by_kueue = !workload.is_active() && eviction.reason.starts_with("DeactivatedDueTo");
        (by_kueue && self.has_elapsed(retention, eviction.last_transition_time.0)).then(|| {
            Step::from(Write::DeleteJob).telling_job(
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
            Ok(patch @ jobs::JobPatch::Status(_)) => Some(Write::Job(patch).into()),
            Ok(patch) => Some(Step::from(Write::Job(patch)).telling_job(
                "Started",
                format!("Admitted by clusterQueue {}", admission.cluster_queue),
            )),
            Err(conflict) => self.finish(workload, "FailedToStart", &conflict.to_string()),
        })
    }
}
