//! The integration for plain pods. A pod waits behind a scheduling gate. It cannot be gated again,
//! so it is stopped by deletion.

mod api;
pub mod assignment;
mod group;
pub mod role;
pub mod webhook;
#[cfg(test)]
mod webhook_tests;

use std::sync::Arc;

pub use api::{Pod, PodSize};
pub use group::PodGroup;
use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{
    Cleanup, Conflict, Integration, JobPatch, JobWrite, Phase, PodChanges, QueuedJob, Rule,
    metadata::annotation_or_label,
};
use crate::{
    api::{
        PodSet, PodTemplate, TopologyRequest, Workload,
        conditions::{EVICTED, api_time, reason},
        names,
    },
    config::Configuration,
    context::Stores,
    controllers::{requests::PodQuota, workload::JobKind},
    runtime::{Event, Key, key_of},
};

pub const FRAMEWORK: &str = "pod";
const RBAC: &[Rule] = &[
    Rule::on_resource(&["get", "list", "watch", "patch", "delete"]),
    Rule::on("status", &["patch"]),
    Rule::on("finalizers", &["update"]),
];
const TERMINATION_TARGET: &str = "TerminationTarget";

pub fn integration() -> Integration {
    Integration {
        watched_label: Some(names::MANAGED_LABEL),
        jobs: vec![JobKind::of::<Pod>(), JobKind::of::<PodGroup>()],
        webhooks: webhook::webhooks(),
        rbac: RBAC,
        ..Integration::of::<Pod>(FRAMEWORK)
    }
}

/// Whether the webhook has queued the pod. The label is not enough, since any template can carry
/// it.
pub fn is_queued(pod: &Pod) -> bool {
    pod.labels()
        .get(names::MANAGED_LABEL)
        .is_some_and(|value| value == "true")
        && pod.annotation(names::ROLE_ANNOTATION).is_some()
}

pub fn group_name(pod: &Pod) -> Option<&str> {
    annotation_or_label(pod, names::POD_GROUP_NAME)
}

pub fn group_size(pod: &Pod) -> Option<i32> {
    let size = pod.annotation(names::GROUP_SIZE_ANNOTATION)?.parse().ok();
    size.filter(|size| *size > 0)
}

pub fn is_unretriable(pod: &Pod) -> bool {
    pod.annotation(names::RETRIABLE_ANNOTATION) == Some("false")
}

pub(super) fn has_finalizer(pod: &Pod) -> bool {
    pod.finalizers()
        .iter()
        .any(|name| name == names::POD_FINALIZER)
}

pub(super) fn pod_set(pod: &Pod, name: &str, count: i32) -> PodSet {
    PodSet {
        name: name.to_owned(),
        template: PodTemplate::from_value(&json!({"spec": pod.spec.text})),
        count,
        min_count: None,
        topology_request: TopologyRequest::indexed_by(names::POD_INDEX_LABEL)
            .with(pod.annotations()),
    }
}

/// The name of the group that a queued pod belongs to, as the key of the group's Workload.
pub fn group_workload(pod: &Pod) -> Option<Key> {
    let group = group_name(pod).filter(|_| is_queued(pod));
    group.map(|name| key_of(pod).sibling(name))
}

/// Until when terminating pods keep their quota. A pod on a lost node never confirms that it has
/// stopped, so it gets one more grace period and no longer.
pub fn terminating_until(pods: &[&Pod]) -> Option<Timestamp> {
    let running = pods.iter().filter(|pod| pod.status.phase == "Running");
    let ends = running.filter_map(|pod| {
        let grace = pod.metadata.deletion_grace_period_seconds.unwrap_or(0);
        let due = pod.metadata.deletion_timestamp.as_ref()?.0;
        Some(
            due.checked_add(SignedDuration::from_secs(grace))
                .unwrap_or(Timestamp::MAX),
        )
    });
    ends.max()
}

/// The phase of pods that have not finished.
pub fn phase_of(pods: &[&Pod]) -> Phase<'static> {
    let mut started = pods.iter().filter(|pod| pod.is_started()).peekable();
    if started.peek().is_none() {
        Phase::Suspended
    } else if started.all(|pod| pod.is(TERMINATION_TARGET)) {
        Phase::Stopping
    } else {
        Phase::Running
    }
}

/// Kubernetes lets a pod gain node selectors only while it is gated, so one patch adds them and
/// removes the gate.
pub fn ungate(pod: &Pod, changes: &PodChanges) -> Result<JobPatch, Conflict> {
    let metadata = json!({"labels": pod.labels(), "annotations": pod.annotations()});
    let template = PodTemplate::from_value(&json!({"metadata": metadata, "spec": pod.spec.text}));
    let mut patch = changes.apply_to(&template)?.unwrap_or_else(|| json!({}));
    let mut gates = pod.spec.scheduling_gates.clone();
    gates.retain(|gate| {
        gate.name != names::ADMISSION_GATE
            && (changes.has_topology || gate.name != names::TOPOLOGY_GATE)
    });
    patch["spec"]["schedulingGates"] = json!(gates);
    Ok(JobPatch::Object(patch))
}

pub(super) fn drop_finalizer(pod: &Pod) -> Option<JobPatch> {
    let others = pod
        .finalizers()
        .iter()
        .filter(|name| *name != names::POD_FINALIZER);
    has_finalizer(pod)
        .then(|| JobPatch::Object(json!({"metadata": {"finalizers": others.collect::<Vec<_>>()}})))
}

fn patch_each(pods: &[&Pod], patch: impl Fn(&Pod) -> Option<JobPatch>) -> Option<JobWrite> {
    JobWrite::of(
        pods.iter()
            .enumerate()
            .filter_map(|(index, pod)| Some((index, patch(pod)?))),
    )
}

/// Sets the condition `TerminationTarget` on the chosen pods, so that their creator can see why
/// they are deleted.
fn mark_for_termination(
    pods: &[&Pod],
    chosen: fn(&Pod) -> bool,
    reason: &str,
    message: &str,
) -> Option<JobWrite> {
    patch_each(pods, |pod| {
        (chosen(pod) && !pod.is(TERMINATION_TARGET)).then(|| {
            let mut conditions: Vec<Value> = pod.status.conditions.clone();
            conditions.retain(|condition| condition["type"] != TERMINATION_TARGET);
            conditions.push(json!({
                "type": TERMINATION_TARGET, "status": "True", "reason": reason, "message": message,
                "lastTransitionTime": api_time(Timestamp::now()),
            }));
            JobPatch::Status(json!({"status": {"conditions": conditions}}))
        })
    })
}

fn delete(pods: &[&Pod], chosen: fn(&Pod) -> bool) -> Option<JobWrite> {
    patch_each(pods, |pod| chosen(pod).then_some(JobPatch::Delete))
}

/// Marks and then deletes the started pods. Gated pods stay, and wait for the next admission.
pub fn stop(pods: &[&Pod], workload: Option<&Workload>, why: &str) -> Option<JobWrite> {
    let eviction = workload.and_then(|workload| workload.status().conditions.if_true(EVICTED));
    let reason = match (eviction, workload) {
        (Some(eviction), _) => format!("WorkloadEvictedDueTo{}", eviction.reason),
        (None, Some(workload)) if !workload.is_admitted() => "NotAdmitted".to_owned(),
        _ => "NoMatchingWorkload".to_owned(),
    };
    mark_for_termination(pods, Pod::is_started, &reason, why)
        .or_else(|| delete(pods, Pod::is_started))
}

/// Removes the finalizers from the pods of a job that has ended. If an unfinished Workload is
/// deleted, its pods are deleted first.
pub(super) fn finalize(
    pods: &[&Pod],
    phase: Phase,
    workload: Option<&Workload>,
) -> Option<Cleanup> {
    const WHY: &str = "Workload is deleted";
    let remove_finalizers = || Some((patch_each(pods, drop_finalizer)?, None));
    match workload {
        Some(workload) if workload.is_finished() => remove_finalizers(),
        Some(workload) if workload.metadata.deletion_timestamp.is_some() => {
            let remains = |pod: &Pod| !pod.is_terminating();
            let conditions = mark_for_termination(pods, remains, "WorkloadDeleted", WHY);
            conditions
                .map(|conditions| (conditions, Some(Event::normal("Stopped", WHY))))
                .or_else(|| Some((delete(pods, remains)?, None)))
                .or_else(remove_finalizers)
        }
        None if matches!(phase, Phase::Finished { .. }) => remove_finalizers(),
        _ => None,
    }
}

impl QueuedJob for Pod {
    type Member = Self;

    fn workload_of(pod: &Self) -> Option<Key> {
        let is_single = is_queued(pod) && group_name(pod).is_none();
        is_single.then(|| pod.workload_key())
    }

    fn from_members(
        pods: Vec<Arc<Self>>,
        _: Option<&Workload>,
        _: &Stores,
        _: &Configuration,
    ) -> Vec<Arc<Self>> {
        pods
    }

    fn primary(&self) -> &Self {
        self
    }

    fn phase(&self) -> Phase<'_> {
        let (reason, message) = match self.status.message.as_str() {
            message if self.has_succeeded() => (reason::SUCCEEDED, message),
            _ if self.is_terminating() => (reason::OWNER_NOT_FOUND, "The pod is deleted"),
            message if self.has_failed() => (reason::FAILED, message),
            _ => return phase_of(&[self]),
        };
        Phase::Finished { reason, message }
    }

    fn has_active_pods(&self) -> bool {
        self.is_started()
    }

    fn are_pods_ready(&self) -> bool {
        self.is("Ready")
    }

    fn pod_sets(&self) -> Vec<PodSet> {
        vec![pod_set(self, names::DEFAULT_POD_SET, 1)]
    }

    fn differs_from(&self, workload: &Workload, stores: &Stores, config: &Configuration) -> bool {
        let mut pod_sets = workload.spec.pod_sets.iter();
        !pod_sets.any(|set| PodQuota::of(workload, set, stores, config).covers(&self.spec.size))
    }

    fn start(&self, changes: &[PodChanges]) -> Result<Option<JobWrite>, Conflict> {
        let patch = changes.first().map(|changes| ungate(self, changes));
        Ok(patch.transpose()?.map(JobWrite::from))
    }

    fn stop(&self, workload: Option<&Workload>, why: &str) -> Option<JobWrite> {
        stop(&[self], workload, why)
    }

    fn cleanup(&self, workload: Option<&Workload>) -> Option<Cleanup> {
        finalize(&[self], self.phase(), workload)
    }
}
