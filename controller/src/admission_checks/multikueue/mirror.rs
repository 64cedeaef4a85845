//! Shows the status of a job on a worker on the manager's job.

use std::time::Duration;

use super::{
    MultiKueue,
    adapter::{Adapter, RemoteJob},
    health::Connectivity,
    placement::WorkerView,
};
use crate::{
    api::{Workload, names::MULTIKUEUE_CONTROLLER},
    runtime::{Key, WriteError},
};

/// Where the status of the manager's job comes from.
#[derive(Debug)]
enum Source {
    /// The worker cannot be reached, and its pods may still be running.
    Unreachable,
    /// No pods are counted, which lets the quota of an evicted Workload be released.
    NoPods,
    Remote {
        job: RemoteJob,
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

impl MultiKueue {
    /// `key` names a job, which may be of any kind.
    pub(super) async fn mirror(&self, key: Key) -> Result<Option<Duration>, WriteError> {
        for adapter in &self.adapters {
            self.mirror_with(&**adapter, &key).await?;
        }
        Ok(None)
    }

    async fn mirror_with(&self, adapter: &dyn Adapter, key: &Key) -> Result<(), WriteError> {
        let job = adapter.local_job(key);
        let Some(job) = job.filter(|job| job.managed_by.as_deref() == Some(MULTIKUEUE_CONTROLLER))
        else {
            return Ok(());
        };
        let mut dispatched = self.dispatched_by_job.members(key).into_iter();
        let workload = dispatched.find(|it| it.owner().is_some_and(|owner| owner.uid == job.uid));
        let source = workload.map_or(Source::NoPods, |it| source(&it, &self.views(&it)));
        let (remote, evicted) = match &source {
            Source::Unreachable => return Ok(()),
            Source::NoPods if !job.has_active_pods => return Ok(()),
            Source::NoPods => (None, false),
            Source::Remote { job, evicted } => (Some(job), *evicted),
        };
        let writer = &self.context.writer;
        adapter
            .mirror_status(writer, (key, &job.uid), remote, evicted)
            .await
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        admission_checks::{multikueue::samples::*, samples::*},
        integrations::job::multikueue::FullJob,
    };

    fn mirror(suspended: bool, local: Value, workload_change: Value, view: WorkerView) -> Value {
        let local: FullJob = decode(json!({"spec": {"suspend": suspended}, "status": local}));
        json!(
            match source(&workload(merged(chosen("a"), workload_change)), &[view]) {
                Source::Unreachable => local.status,
                Source::NoPods => local.mirrored_status(None, false),
                Source::Remote { job, evicted } => local.mirrored_status(job.downcast(), evicted),
            }
        )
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
    fn an_outcome_from_an_old_worker_gets_its_interim_condition(
        #[case] terminal: &str,
        #[case] interim: &str,
    ) {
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
