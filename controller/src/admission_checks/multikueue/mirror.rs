//! Shows a remote Job's status on the manager's Job.
//!
//! The API server holds the status of a Job to rules that a plain copy would break when the Job
//! moves to another worker, or runs on an older Kubernetes.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::batch::v1::{JobCondition, JobStatus};

use super::{MultiKueue, health::Connectivity, placement::WorkerView, remote::FullJob};
use crate::{
    api::{Workload, job::Job, names::MULTIKUEUE_CONTROLLER},
    runtime::{Key, Store, WriteError, patch},
};

/// Each terminal condition, and the one that must accompany it from Kubernetes 1.31 on.
const INTERIM_CONDITIONS: [(&str, &str); 2] = [
    ("Complete", "SuccessCriteriaMet"),
    ("Failed", "FailureTarget"),
];

#[derive(Debug)]
enum Source {
    /// The worker cannot be asked, and its pods may well be running.
    Unreachable,
    /// No pods count. This is what lets an evicted Workload's quota go.
    NoPods,
    Remote {
        job: Arc<FullJob>,
        evicted: bool,
    },
}

fn source(workload: &Workload, views: &[WorkerView]) -> Source {
    let chosen = workload
        .status()
        .cluster_name
        .as_ref()
        .filter(|_| workload.has_reservation());
    let Some(view) = views.iter().find(|view| Some(&view.name) == chosen) else {
        return Source::NoPods;
    };
    match (view.connectivity, &view.job) {
        (Connectivity::Unknown | Connectivity::Lost, _) => Source::Unreachable,
        (Connectivity::Connected, Some(job)) => Source::Remote {
            job: job.clone(),
            evicted: workload.is_evicted(),
        },
        _ => Source::NoPods,
    }
}

fn without_pods(status: JobStatus) -> JobStatus {
    JobStatus {
        active: None,
        ready: status.ready.and(Some(0)),
        terminating: status.terminating.and(Some(0)),
        uncounted_terminated_pods: None,
        ..status
    }
}

fn mirrored(local: &FullJob, source: &Source) -> JobStatus {
    let old = local.status.clone();
    let (remote, evicted) = match source {
        _ if local.is_finished() => return old,
        Source::Unreachable => return old,
        Source::NoPods => return without_pods(old),
        Source::Remote { job, evicted } => (job, *evicted),
    };
    if local.is_suspended() && !evicted && !remote.is_finished() {
        return old;
    }
    let mut new = remote.status.clone();
    new.succeeded = new.succeeded.max(old.succeeded);
    new.failed = new.failed.max(old.failed);
    new.ready = new.ready.map(|ready| ready.min(new.active.unwrap_or(0)));
    // A start time cannot move, and on a suspended Job it would freeze the pod template.
    if old.start_time.is_some() || (local.is_suspended() && !remote.is_finished()) {
        new.start_time = old.start_time;
    }
    for (terminal, interim) in INTERIM_CONDITIONS {
        let Some(conditions) = &mut new.conditions else {
            break;
        };
        // A herald cannot be taken back, and on another worker the Job may yet end differently.
        conditions.retain(|condition| condition.type_ != interim);
        let outcome = conditions
            .iter()
            .find(|condition| condition.type_ == terminal && condition.status == "True");
        if let Some(outcome) = outcome.cloned() {
            conditions.insert(
                0,
                JobCondition {
                    type_: interim.to_owned(),
                    ..outcome.clone()
                },
            );
            new.start_time = new.start_time.or(outcome.last_transition_time);
            new.completion_time = new
                .completion_time
                .and_then(|end| Some(end).max(new.start_time.clone()));
            new = without_pods(new);
        }
    }
    new.conditions = new.conditions.filter(|conditions| !conditions.is_empty());
    new
}

pub fn is_mirror(job: &Job) -> bool {
    job.spec.managed_by.as_deref() == Some(MULTIKUEUE_CONTROLLER)
}

impl MultiKueue {
    pub(super) async fn mirror(&self, key: Key) -> Result<Option<Duration>, WriteError> {
        let Some(job) = self
            .context
            .stores
            .jobs
            .get(&key)
            .filter(|job| is_mirror(job))
        else {
            return Ok(None);
        };
        let mut placed = self.placed_by_job.members(&key).into_iter();
        let workload = placed
            .find(|workload| workload.owner().map(|owner| &owner.uid) == job.metadata.uid.as_ref());
        let source = workload.map_or(Source::NoPods, |workload| {
            source(&workload, &self.views(&workload))
        });
        match source {
            Source::Unreachable => return Ok(None),
            Source::NoPods if job.status.active == 0 => return Ok(None),
            _ => {}
        }
        let local = self.context.writer.get::<FullJob>(&key).await?;
        let Some(local) = local.filter(|local| local.metadata.uid == job.metadata.uid) else {
            return Ok(None);
        };
        let status = mirrored(&local, &source);
        if status != local.status {
            let patch = patch::status(&local.status, &status);
            self.context
                .writer
                .patch_status(&Store::default(), &local, patch)
                .await?;
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::*;
    use crate::admission_checks::{multikueue::samples::*, samples::*};

    fn mirror(suspended: bool, local: Value, workload_change: Value, view: WorkerView) -> Value {
        let local = decode(json!({"spec": {"suspend": suspended}, "status": local}));
        json!(mirrored(
            &local,
            &source(&workload(merged(chosen("a"), workload_change)), &[view])
        ))
    }

    fn reporting(status: Value) -> WorkerView {
        running("a").job(json!({"status": status}))
    }

    #[rstest]
    #[case::connected(reporting(json!({"active": 1, "ready": 1})), json!({"active": 1, "ready": 1}))]
    #[case::within_grace(reporting(json!({})).connectivity(Connectivity::Lost), json!({"active": 2, "ready": 2}))]
    #[case::after_a_restart(view("a").connectivity(Connectivity::Unknown), json!({"active": 2, "ready": 2}))]
    #[case::grace_over(reporting(json!({"active": 2})).connectivity(Connectivity::Abandoned), json!({"ready": 0}))]
    #[case::job_gone(view("a"), json!({"ready": 0}))]
    #[case::cluster_gone(running("b"), json!({"ready": 0}))]
    fn pods_count_while_they_may_be_running(#[case] view: WorkerView, #[case] expected: Value) {
        assert_eq!(
            mirror(false, json!({"active": 2, "ready": 2}), admitted(), view),
            expected
        );
    }

    #[rstest]
    #[case::about_to_start(admitted(), json!({}))]
    #[case::stopping(evicted(), json!({"active": 1}))]
    fn a_suspended_job_gets_no_start_time(#[case] change: Value, #[case] expected: Value) {
        assert_eq!(
            mirror(
                true,
                json!({}),
                change,
                reporting(json!({"active": 1, "startTime": at(5)}))
            ),
            expected
        );
    }

    #[test]
    fn a_move_to_another_worker_lowers_no_count() {
        let local = json!({"succeeded": 3, "failed": 1, "startTime": at(1)});
        let remote =
            reporting(json!({"active": 1, "ready": 2, "succeeded": 1, "startTime": at(9)}));
        assert_eq!(
            mirror(false, local.clone(), admitted(), remote),
            merged(local, json!({"active": 1, "ready": 1}))
        );
    }

    #[rstest]
    #[case("Complete", "SuccessCriteriaMet")]
    #[case("Failed", "FailureTarget")]
    fn an_old_workers_outcome_is_made_acceptable(#[case] terminal: &str, #[case] interim: &str) {
        let remote = json!({"active": 1, "startTime": at(1), "completionTime": at(2), "conditions": [condition_at(terminal, 2)]});
        let status = mirror(
            true,
            json!({"startTime": at(3)}),
            admitted(),
            reporting(remote),
        );
        assert_eq!(
            [
                &status["conditions"][0]["type"],
                &status["conditions"][1]["type"]
            ],
            [interim, terminal]
        );
        assert_eq!(
            (&status["completionTime"], &status["active"]),
            (&json!(at(3)), &Value::Null)
        );
    }

    #[test]
    fn an_interim_condition_is_not_copied_before_the_final_one() {
        let remote = reporting(json!({"conditions": [condition_at("FailureTarget", 2)]}));
        assert_eq!(mirror(false, json!({}), admitted(), remote), json!({}));
    }

    #[test]
    fn an_outcome_is_final() {
        let local = json!({"conditions": [condition_at("Complete", 2)]});
        assert_eq!(
            mirror(
                false,
                local.clone(),
                admitted(),
                reporting(json!({"active": 1}))
            ),
            local
        );
    }
}
