//! The integration for batch/v1 Jobs.

mod api;
mod indexes;
pub mod multikueue;
mod webhook;
#[cfg(test)]
mod webhook_tests;

use std::sync::Arc;

pub use api::Job;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{
    Conflict, Integration, JobPatch, JobWrite, Phase, PodChanges, QueuedJob, Rule, Watched,
    owners::ParentKind,
    pod::Pod,
    pod_changes::{self, GENERATED_LABELS, JOB_NAME_LABEL},
};
use crate::{
    admission_checks::multikueue::adapter,
    api::{
        PodSet, PodTemplate, ReclaimablePod, TopologyRequest, Workload, conditions::reason, names,
        pod::PodView, syntax::parse_bool,
    },
    config::Configuration,
    context::Stores,
    controllers::workload::JobKind,
    runtime::Key,
};

pub const FRAMEWORK: &str = "batch/job";
pub const COMPLETION_INDEX: &str = "batch.kubernetes.io/job-completion-index";
const RBAC: &[Rule] = &[
    Rule::on_resource(&["get", "list", "watch", "patch", "delete"]),
    Rule::on("status", &["patch"]),
    Rule::on("finalizers", &["update"]),
];

pub fn integration() -> Integration {
    Integration {
        // Jobs that were admitted earlier still hold quota after the integration is turned off.
        watched: Watched::Always,
        jobs: vec![JobKind::of::<Job>()],
        parent: Some(ParentKind::of::<Job>()),
        webhooks: webhook::webhooks(),
        rbac: RBAC,
        has_user_roles: true,
        multikueue: Some(adapter::<multikueue::FullJob>),
        ..Integration::of::<Job>(FRAMEWORK)
    }
}

fn completions_follow_parallelism(job: &Job) -> bool {
    job.annotations()
        .get(names::COMPLETIONS_EQUAL_PARALLELISM_ANNOTATION)
        .and_then(|text| parse_bool(text))
        == Some(true)
}

/// The most pods that the Job runs at once.
fn pod_count(job: &Job) -> i32 {
    let parallelism = job.spec.parallelism.unwrap_or(1);
    job.spec
        .completions
        .map_or(parallelism, |completions| completions.min(parallelism))
}

/// How many pods have yet to succeed, leaving out indexes that have failed for good.
fn remaining_completions(job: &Job) -> i32 {
    let completions = job.spec.completions.or(job.spec.parallelism).unwrap_or(1);
    let ended = if job.spec.completion_mode.as_deref() == Some("Indexed") {
        let failed = job.status.failed_indexes.as_deref().unwrap_or_default();
        indexes::count_below(&[&job.status.completed_indexes, failed], completions)
    } else {
        job.status.succeeded
    };
    completions.saturating_sub(ended).max(0)
}

fn min_count(job: &Job) -> Option<i32> {
    job.annotations()
        .get(names::MIN_PARALLELISM_ANNOTATION)?
        .parse()
        .ok()
        .filter(|count| *count > 0)
}

/// Adds the fields to a spec patch that make a partially admitted Job run `count` pods.
fn resize(job: &Job, count: i32, spec: &mut Value) {
    if min_count(job).is_some() && count != pod_count(job) {
        spec["parallelism"] = count.into();
        if completions_follow_parallelism(job) {
            spec["completions"] = count.into();
        }
    }
}

/// Kubernetes lets the template change only on a suspended Job with no start time.
fn clear_start_time(job: &Job) -> Option<JobPatch> {
    job.status
        .start_time
        .as_ref()
        .map(|_| JobPatch::Status(json!({"status": {"startTime": null}})))
}

impl QueuedJob for Job {
    type Member = Self;

    const CAN_BE_CHILD: bool = true;
    const CAN_BE_ELASTIC: bool = true;

    fn workload_of(job: &Self) -> Option<Key> {
        Some(job.workload_key())
    }

    fn from_members(
        mut jobs: Vec<Arc<Self>>,
        _: Option<&Workload>,
        _: &Stores,
        _: &Configuration,
    ) -> Vec<Arc<Self>> {
        jobs.retain(|job| job.metadata.deletion_timestamp.is_none());
        jobs
    }

    fn primary(&self) -> &Self {
        self
    }

    // The API server makes sure that the labels of the template satisfy the Job's selector.
    fn selects(&self, pod: &Pod) -> bool {
        self.spec
            .template
            .decode::<PodView>()
            .is_ok_and(|template| {
                let mut labels = template.metadata.labels.iter();
                labels.all(|(key, value)| pod.labels().get(key) == Some(value))
            })
    }

    fn suspend_as_child(&self) -> Option<JobWrite> {
        Some(JobPatch::Object(json!({"spec": {"suspend": true}})).into())
    }

    fn phase(&self) -> Phase<'_> {
        let mut true_conditions = self
            .status
            .conditions
            .iter()
            .filter(|condition| condition.status == "True");
        if let Some(end) = true_conditions
            .find(|condition| matches!(condition.kind.as_str(), "Complete" | "Failed"))
        {
            Phase::Finished {
                reason: if end.kind == "Complete" {
                    reason::SUCCEEDED
                } else {
                    reason::FAILED
                },
                message: &end.message,
            }
        } else if self.spec.suspend != Some(true) {
            Phase::Running
        } else if self.annotations().contains_key(names::STOPPING_ANNOTATION) {
            Phase::Stopping
        } else {
            Phase::Suspended
        }
    }

    fn has_active_pods(&self) -> bool {
        self.status.active > 0
    }

    fn are_pods_ready(&self) -> bool {
        let status = &self.status;
        let uncounted = status.uncounted_terminated_pods.succeeded.len() as i64;
        i64::from(status.ready.unwrap_or(0)) + i64::from(status.succeeded) + uncounted
            >= pod_count(self).into()
    }

    fn pod_sets(&self) -> Vec<PodSet> {
        let mut template = self.spec.template.to_value();
        if let Some(Value::Object(labels)) = template.pointer_mut("/metadata/labels") {
            labels.retain(|key, _| {
                key == JOB_NAME_LABEL || !GENERATED_LABELS.contains(&key.as_str())
            });
        }
        vec![PodSet {
            name: names::DEFAULT_POD_SET.to_owned(),
            template: PodTemplate::from_value(&template),
            count: pod_count(self),
            min_count: min_count(self),
            topology_request: TopologyRequest::indexed_by(COMPLETION_INDEX)
                .with(&self.spec.template.annotations()),
        }]
    }

    // This counts from the Workload's size, because the Job's is smaller after partial admission.
    fn reclaimable_pods(&self, workload: &Workload) -> Vec<ReclaimablePod> {
        let remaining = remaining_completions(self);
        // A single pod is not reported, because the Job finishes a moment later and frees its
        // quota.
        let pod_set = workload
            .spec
            .pod_sets
            .first()
            .filter(|pod_set| pod_set.count > remaining.max(1) && remaining < pod_count(self));
        pod_set
            .map(|pod_set| ReclaimablePod {
                name: pod_set.name.clone(),
                count: pod_set.count - remaining,
            })
            .into_iter()
            .collect()
    }

    fn needs_more_pods(&self) -> bool {
        let status = &self.status;
        let uncounted = status.uncounted_terminated_pods.succeeded.len() as i64;
        let is_ending = status.conditions.iter().any(|it| {
            it.status == "True"
                && matches!(it.kind.as_str(), "FailureTarget" | "SuccessCriteriaMet")
        });
        // A Job without `completions` creates no more pods once one has succeeded.
        let is_draining =
            self.spec.completions.is_none() && (status.succeeded > 0 || uncounted > 0);
        let runs_elsewhere = self.spec.managed_by.as_deref() == Some(names::MULTIKUEUE_CONTROLLER);
        // Kubernetes may replace a failed pod in the same step, so that `active` never shows the gap.
        let has_replaced = status.failed > 0 || !status.uncounted_terminated_pods.failed.is_empty();
        let lacks_pods = i64::from(remaining_completions(self)) - uncounted > status.active.into();
        !(is_ending || is_draining || runs_elsewhere) && (lacks_pods || has_replaced)
    }

    fn start(&self, changes: &[PodChanges]) -> Result<Option<JobWrite>, Conflict> {
        let mut spec = json!({"suspend": false});
        for changes in changes {
            if let Some(template) = changes.apply_to(&self.spec.template)? {
                if let Some(patch) = clear_start_time(self) {
                    return Ok(Some(patch.into()));
                }
                spec["template"] = template;
            }
            if let Some(count) = changes.reduced_count {
                resize(self, count, &mut spec);
            }
        }
        Ok(Some(JobPatch::Object(json!({"spec": spec})).into()))
    }

    fn stop(&self, workload: Option<&Workload>, _: &str) -> Option<JobWrite> {
        let marked = |mark: Value, spec: Value| {
            JobPatch::Object(
                json!({"metadata": {"annotations": {names::STOPPING_ANNOTATION: mark}}, "spec": spec}),
            )
        };
        match self.phase() {
            Phase::Running => return Some(marked("true".into(), json!({"suspend": true})).into()),
            Phase::Stopping => {}
            // Its user suspended it while it ran, so its template still has to be restored.
            Phase::Suspended if pod_changes::was_started(&self.spec.template) => {}
            Phase::Suspended | Phase::Finished { .. } => return None,
        }
        let mut spec = json!({});
        if let Some(original) = workload.and_then(|workload| workload.spec.pod_sets.first()) {
            if let Some(template) = pod_changes::restore(&self.spec.template, &original.template) {
                spec["template"] = template;
            }
            if original.min_count.is_some() && original.count > pod_count(self) {
                resize(self, original.count, &mut spec);
            }
        }
        let is_done = self.phase() == Phase::Suspended && spec == json!({});
        (!is_done).then(|| {
            clear_start_time(self)
                .unwrap_or_else(|| marked(Value::Null, spec))
                .into()
        })
    }
}
