//! How MultiKueue copies a Job to a worker, and its status back.

use k8s_openapi::api::batch::v1::{JobCondition, JobStatus};
use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Job;
use crate::{admission_checks::multikueue::DispatchedJob, runtime::patch};

/// Each terminal condition, and the interim one that must accompany it from Kubernetes 1.31 on.
const INTERIM_CONDITIONS: [(&str, &str); 2] = [
    ("Complete", "SuccessCriteriaMet"),
    ("Failed", "FailureTarget"),
];

/// A Job whose spec keeps the fields of Kubernetes releases newer than this program.
#[derive(Clone, Debug, Default, Serialize, Deserialize, kube::Resource)]
#[resource(inherit = k8s_openapi::api::batch::v1::Job)]
#[serde(default)]
pub struct FullJob {
    pub metadata: ObjectMeta,
    pub spec: Value,
    pub status: JobStatus,
}

impl DispatchedJob for FullJob {
    type Stored = Job;

    fn managed_by(job: &Job) -> Option<&str> {
        job.spec.managed_by.as_deref()
    }

    fn has_active_pods(job: &Job) -> bool {
        job.status.active > 0
    }

    fn is_suspended(&self) -> bool {
        self.spec["suspend"] == true
    }

    fn is_finished(&self) -> bool {
        (self.status.conditions.iter().flatten())
            .any(|it| matches!(it.type_.as_str(), "Complete" | "Failed") && it.status == "True")
    }

    fn for_worker(&self, metadata: ObjectMeta) -> Self {
        let mut job = Self {
            metadata,
            spec: self.spec.clone(),
            status: JobStatus::default(),
        };
        let left_to_the_worker = json!({
            "suspend": true,
            "managedBy": null,
            "selector": null,
            "manualSelector": null,
            // If the Job expired before its outcome was read, it would be run again.
            "ttlSecondsAfterFinished": null,
            "template": {"metadata": {"labels": {
                "controller-uid": null,
                "job-name": null,
                "batch.kubernetes.io/controller-uid": null,
                "batch.kubernetes.io/job-name": null,
            }}},
        });
        json_patch::merge(&mut job.spec, &left_to_the_worker);
        job
    }

    fn status_patch(&self, remote: Option<&Self>, is_evicted: bool) -> Option<Value> {
        let status = self.mirrored_status(remote, is_evicted);
        (status != self.status).then(|| patch::status(&self.status, &status))
    }
}

impl FullJob {
    /// The status that the manager's Job should have. A plain copy would break the API server's
    /// rules when the Job moves to another worker, or runs on an older Kubernetes.
    pub fn mirrored_status(&self, remote: Option<&Self>, evicted: bool) -> JobStatus {
        let old = self.status.clone();
        let remote = match remote {
            _ if self.is_finished() => return old,
            None => return without_pods(old),
            Some(remote) => remote,
        };
        if self.is_suspended() && !evicted && !remote.is_finished() {
            return old;
        }
        let mut new = remote.status.clone();
        new.succeeded = new.succeeded.max(old.succeeded);
        new.failed = new.failed.max(old.failed);
        new.ready = new.ready.map(|ready| ready.min(new.active.unwrap_or(0)));
        // A start time cannot change, and on a suspended Job it would freeze the pod template.
        if old.start_time.is_some() || (self.is_suspended() && !remote.is_finished()) {
            new.start_time = old.start_time;
        }
        for (terminal, interim) in INTERIM_CONDITIONS {
            let Some(conditions) = &mut new.conditions else {
                break;
            };
            // An interim condition cannot be removed, and on another worker the Job may still end
            // differently.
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
