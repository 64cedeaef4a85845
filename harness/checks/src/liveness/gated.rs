//! Checks what is held back: suspended Jobs, and plain pods with their scheduling gates.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    Context, first_error,
    pods::{admitted, belongs_to, is_live},
    workloads,
};
use crate::{
    Object,
    history::State,
    invariants::usage::{self, Reclaim},
    items,
    job_kind::{self, Hold},
    kind, label,
    pod::requests,
};

const GROUP_SIZE: &str = "kueue.x-k8s.io/pod-group-total-count";
const ROLE: &str = "kueue.x-k8s.io/role-hash";
const SERVING: &str = "kueue.x-k8s.io/pod-group-serving";
/// Every release allows a Workload at least this many pod sets.
const MAX_ROLES: usize = 8;

fn queue_of(object: &Value) -> &Value {
    &object["metadata"]["labels"][label::QUEUE]
}

fn group_of(pod: &Value) -> Option<&str> {
    pod.label_or_annotation(label::POD_GROUP)
}

/// The pods of the group that `member` is in.
fn members<'a>(state: &'a State, member: &'a Value) -> impl Iterator<Item = &'a Value> {
    (state.all(kind::POD))
        .filter(move |pod| group_of(pod) == group_of(member) && pod.shares_namespace(member))
}

fn has_succeeded(pod: &Value) -> bool {
    pod["status"]["phase"] == "Succeeded"
}

pub fn held_jobs_have_workloads(context: &Context) -> Result<(), String> {
    let (state, versions) = (context.snapshot.state, &context.versions);
    let owners = state.all(kind::WORKLOAD).flat_map(Object::owners);
    let with_workload = HashSet::<_>::from_iter(owners.map(|owner| owner["uid"].text()));
    let has_workload = |object: &Value| {
        let mut owners = object.owners().iter();
        with_workload.contains(object.uid())
            || owners.any(|owner| with_workload.contains(owner["uid"].text()))
    };
    let needs_one = |object: &&Value| !workloads::is_prebuilt(object) && !has_workload(object);
    let gated = state
        .all(kind::POD)
        .filter(|it| it.is_gated() && is_live(it));
    let pods = gated.filter(needs_one).filter(|pod| {
        !queue_of(pod).is_null()
            && context.snapshot.manages_namespace_of(pod)
            && group_of(pod).is_none_or(|group| lacks_its_workload(state, pod, group))
    });
    let is_held_by_implementation = |job: &&Value| {
        job.is_suspended()
            && job.owners().is_empty()
            && !job.is_over()
            && !job.is_terminating()
            && context.snapshot.can_predict_pods
            && versions.submitted(job).is_some_and(|it| !it.is_suspended())
            && !versions.user_changed(job, |it| (it.is_suspended(), queue_of(it)))
            && (context.snapshot.manages_namespace_of(job)
                || !versions.edited_since(&[kind::NAMESPACE], versions.created(job)))
    };
    let jobs = state
        .all(kind::JOB)
        .filter(needs_one)
        .filter(is_held_by_implementation);
    let pods = pods.map(|pod| format!("pod {} is gated, and has no Workload", pod.name()));
    let jobs = jobs.map(|job| format!("Job {} was suspended, and has no Workload", job.name()));
    first_error(pods.chain(jobs))
}

/// A group that is incomplete or inconsistent rightly has no Workload.
fn lacks_its_workload(state: &State, member: &Value, group: &str) -> bool {
    let pods = Vec::from_iter(members(state, member));
    let size = pods.len().to_string();
    let is_alike = |pod: &&Value| {
        is_live(pod)
            && pod.owners().is_empty()
            && pod.label_or_annotation(GROUP_SIZE) == Some(&size)
            && pod["metadata"]["labels"] == pods[0]["metadata"]["labels"]
    };
    pods.len() <= MAX_ROLES
        && pods.iter().all(is_alike)
        && state.get(kind::WORKLOAD, &member.sibling(group)).is_none()
}

fn is_of_plain_pods(workload: &&Value) -> bool {
    let owners = workload.owners();
    !owners.is_empty() && owners.iter().all(|owner| owner["kind"] == kind::POD.name)
}

pub fn quota_is_released(context: &Context) -> Result<(), String> {
    let (snapshot, state) = (context.snapshot, context.snapshot.state);
    let holders = workloads::reserved(state).filter(is_of_plain_pods);
    first_error(holders.filter_map(|workload| {
        let pods = Vec::from_iter(
            state
                .all(kind::POD)
                .filter(|it| belongs_to(state, it, workload)),
        );
        let why = match pods
            .iter()
            .find_map(|it| it.label_or_annotation(GROUP_SIZE))
        {
            _ if pods
                .iter()
                .any(|it| it.label_or_annotation(SERVING).is_some()) =>
            {
                return None;
            }
            None if pods.iter().all(|it| it.has_ended()) => "its pods have ended or are gone",
            None => return None,
            Some(size) => {
                let succeeded = pods.iter().filter(|it| has_succeeded(it)).count();
                let left = size.parse::<i64>().ok()? - i64::try_from(succeeded).ok()?;
                let is_overcharged = succeeded > 0
                    && snapshot.reclaims()
                    && usage::charged_pods(workload, Reclaim::FromRequested) > left;
                (left <= 0 || is_overcharged).then_some("pods of its group have succeeded")?
            }
        };
        Some(format!(
            "Workload {} holds quota, but {why}",
            workload.name()
        ))
    }))
}

pub fn only_admitted_pods_run(context: &Context) -> Result<(), String> {
    let (snapshot, state) = (context.snapshot, context.snapshot.state);
    let gates_pods = job_kind::all()
        .iter()
        .any(|it| it.hold == Hold::GatedPods && snapshot.frameworks.contains(&it.framework));
    let is_unadmitted = |pod: &&Value| {
        let mut workloads = state.all(kind::WORKLOAD);
        is_live(pod)
            && !pod.is_gated()
            && !queue_of(pod).is_null()
            && (context.versions.of(pod).first()).is_some_and(|it| it.object.is_gated())
            && gates_pods
            && snapshot.manages_namespace_of(pod)
            && !workloads
                .any(|it| it.is("Admitted") && !it.is("Finished") && belongs_to(state, pod, it))
    };
    let pods = state.all(kind::POD).filter(is_unadmitted);
    first_error(pods.map(|pod| {
        format!(
            "pod {} is ungated, and has no admitted Workload",
            pod.name()
        )
    }))
}

pub fn admitted_pods_start(context: &Context) -> Result<(), String> {
    let state = context.snapshot.state;
    first_error(
        admitted(state)
            .filter(is_of_plain_pods)
            .filter_map(|workload| {
                let owns = |pod: &Value| workload.owners().iter().any(|it| it["uid"] == pod.uid());
                let mut gated = state
                    .all(kind::POD)
                    .filter(|it| it.is_gated() && is_live(it) && owns(it));
                let pod =
                    gated.find(|pod| group_of(pod).is_none() || has_room(state, workload, pod))?;
                Some(format!(
                    "Workload {} is admitted, and pod {} is gated",
                    workload.name(),
                    pod.name()
                ))
            }),
    )
}

/// Whether the pod set of a pod's role has its size, and a place for it.
fn has_room(state: &State, workload: &Value, pod: &Value) -> bool {
    let role = pod.label_or_annotation(ROLE);
    let alike = members(state, pod).filter(|it| it.label_or_annotation(ROLE) == role);
    let taken = alike.filter(|it| is_live(it) || has_succeeded(it)).count();
    let mut sets = items(&workload["spec"]["podSets"]).iter();
    items(&workload["status"]["reclaimablePods"]).is_empty()
        && sets.any(|set| {
            set["name"].as_str() == role
                && set["count"].as_u64() >= u64::try_from(taken).ok()
                && requests::of_pod(&set["template"]["spec"]) == requests::of_pod(&pod["spec"])
        })
}
