//! The objects that an operator makes for a job.

use serde_json::{Value, json};
use sha1::{Digest, Sha1};

use super::{Action, Observed};
use kueue_conformance_checks::{
    JobKind, Kind, Object, items, job_kind::Role, kind, label, put, slices,
};

/// Holds a hash of the child as it was meant, so that one from an earlier admission is replaced.
const HASH: &str = "kueue-conformance/template-hash";
const GENERATION: &str = "kueue-conformance/owner-generation";
const SET_LABEL: &str = "leaderworkerset.sigs.k8s.io/name";
pub(super) const GROUP_LABEL: &str = "leaderworkerset.sigs.k8s.io/group-index";
/// More would only exhaust the machine.
const MAX_CHILDREN: i64 = 1000;

/// The label that has the job's UID on each of its pods.
pub(super) fn owner_label(job_kind: &JobKind) -> String {
    format!("kueue-conformance/{}", job_kind.kind.name.to_lowercase())
}

pub(super) fn was_made_here(object: &Value) -> bool {
    object.label_or_annotation(HASH).is_some()
}

pub(super) fn actions(observed: &Observed) -> Vec<Action> {
    let Observed {
        job_kind,
        job,
        children,
        ..
    } = observed;
    let has_ended = job_kind.is_ending(job);
    // The job above it has yet to see how these pods ended.
    if has_ended && was_made_here(job) {
        return Vec::new();
    }
    let wanted = if has_ended || job_kind.is_suspended(job) {
        Vec::new()
    } else {
        wanted(observed)
    };
    let is_same = |(kind, one): (Kind, &Value), (other_kind, other): (Kind, &Value)| {
        kind == other_kind && one.name() == other.name()
    };
    let is_current = |kind: Kind, child: &Value| {
        let was_suspended = JobKind::of(kind).is_some_and(|it| it.is_suspended(child))
            && child.label_or_annotation(GENERATION) != Some(&job.generation().to_string());
        let same = wanted
            .iter()
            .find(|(of, it)| is_same((*of, it), (kind, child)));
        same.is_some_and(|(_, it)| it.label_or_annotation(HASH) == child.label_or_annotation(HASH))
            && !was_suspended
    };
    // A JobSet does not run a completed Job again.
    let is_kept = |child: &Value| {
        child.is_terminating()
            || (has_ended && child.has_ended())
            || (child.is("Complete") && child.label_or_annotation(label::ROLE).is_some())
    };
    let surplus = children
        .iter()
        .filter(|(kind, child)| !is_kept(child) && !is_current(*kind, child));
    let missing = wanted
        .iter()
        .filter(|(kind, it)| !children.iter().any(|child| is_same((*kind, it), *child)));
    let deletions = surplus.map(|(kind, child)| Action::Delete(*kind, (*child).clone()));
    deletions
        .chain(missing.map(|(kind, child)| Action::Create(*kind, child.clone())))
        .collect()
}

fn wanted(observed: &Observed) -> Vec<(Kind, Value)> {
    let Observed { job_kind, job, .. } = *observed;
    let roles = Vec::from_iter(
        observed
            .roles
            .iter()
            .map(|role| labelled(observed, role.clone())),
    );
    let started = with_templates(job, &roles);
    let cluster = |field: &str| json!({"kind": "RayCluster", "metadata": {"name": format!("{}-cluster", job.name())}, "spec": started["spec"][field]});
    let mut children = match job_kind.kind.name {
        "RayJob" if job["spec"]["rayClusterSpec"].is_null() => Vec::new(),
        "RayJob" => vec![cluster("rayClusterSpec")],
        "RayService" => vec![cluster("rayClusterConfig")],
        "AppWrapper" => Vec::from_iter(
            items(&started["spec"]["components"])
                .iter()
                .map(|it| it["template"].clone()),
        ),
        "LeaderWorkerSet" => Vec::from_iter(
            (0..job_kind.group_count(job).min(MAX_CHILDREN))
                .flat_map(|group| stateful_sets(job, &roles, group)),
        ),
        _ => Vec::from_iter(
            roles
                .iter()
                .filter(|it| it.jobs == 0)
                .flat_map(|role| pods(job, role)),
        ),
    };
    children.extend(roles.iter().flat_map(|role| jobs(job, role)));
    children
        .into_iter()
        .filter_map(|child| adopt(observed, child))
        .collect()
}

/// A role keeps the name that the topmost job gave it, since that job has the Workload.
fn labelled(observed: &Observed, mut role: Role) -> Role {
    put(
        &mut role.template,
        &["metadata", "labels", &owner_label(observed.job_kind)],
        json!(observed.job.uid()),
    );
    if role.template.label_or_annotation(label::ROLE).is_none() {
        put(
            &mut role.template,
            &["metadata", "labels", label::ROLE],
            json!(role.name),
        );
    }
    role
}

fn with_templates(job: &Value, roles: &[Role]) -> Value {
    let mut job = job.clone();
    for role in roles.iter().filter(|it| !it.pointer.is_empty()) {
        job.pointer_mut(&role.pointer)
            .into_iter()
            .for_each(|it| it.clone_from(&role.template));
    }
    job
}

fn pods(job: &Value, role: &Role) -> Vec<Value> {
    let pod = |index: i64| {
        let mut pod = role.template.clone();
        put(&mut pod, &["kind"], json!(kind::POD.name));
        put(
            &mut pod,
            &["metadata", "name"],
            json!(format!("{}-{}-{index}", job.name(), role.name)),
        );
        put(
            &mut pod,
            &["metadata", "labels", "training.kubeflow.org/replica-index"],
            json!(index.to_string()),
        );
        pod
    };
    (0..role.count.min(MAX_CHILDREN)).map(pod).collect()
}

fn jobs(job: &Value, role: &Role) -> Vec<Value> {
    let child = |index: i64| {
        let (mut template, pods) = (role.template.clone(), role.count / role.jobs);
        put(
            &mut template,
            &["metadata", "labels", "jobset.sigs.k8s.io/job-index"],
            json!(index.to_string()),
        );
        put(&mut template, &["spec", "restartPolicy"], json!("Never"));
        json!({
            "kind": kind::JOB.name,
            "metadata": {"name": format!("{}-{}-{index}", job.name(), role.name), "labels": {label::ROLE: role.name}},
            "spec": {"completionMode": "Indexed", "parallelism": pods, "completions": pods, "backoffLimit": 1000, "template": template},
        })
    };
    (0..role.jobs.min(MAX_CHILDREN)).map(child).collect()
}

/// The real operator has one StatefulSet for all leaders, and tells them apart with a webhook.
fn stateful_sets(job: &Value, roles: &[Role], group: i64) -> Vec<Value> {
    let (Some(leader), Some(workers)) = (roles.first(), roles.last()) else {
        return Vec::new();
    };
    let size: i64 = roles.iter().map(|it| it.count).sum();
    let name = format!("{}-{group}", job.name());
    let set = |(part, role, replicas): (&str, &Role, i64)| {
        let mut template = role.template.clone();
        let labels = json!({SET_LABEL: job.name(), GROUP_LABEL: group.to_string(), "kueue-conformance/part": part});
        for (key, value) in labels.as_object().into_iter().flatten() {
            put(&mut template, &["metadata", "labels", key], value.clone());
        }
        if part == "workers" {
            put(
                &mut template,
                &[
                    "metadata",
                    "annotations",
                    "leaderworkerset.sigs.k8s.io/leader-name",
                ],
                json!(format!("{name}-leader-0")),
            );
        }
        json!({
            "kind": "StatefulSet",
            "metadata": {"name": format!("{name}-{part}"), "labels": labels},
            "spec": {"replicas": replicas, "serviceName": job.name(), "podManagementPolicy": "Parallel", "selector": {"matchLabels": labels}, "template": template},
        })
    };
    [("leader", leader, 1), ("workers", workers, size - 1)]
        .map(set)
        .into()
}

/// Makes an object the job's child. It is `None` for a kind that is not recorded.
fn adopt(observed: &Observed, mut child: Value) -> Option<(Kind, Value)> {
    let Observed { job_kind, job, .. } = *observed;
    let (kind, own) = (JobKind::named(child["kind"].text())?.kind, job_kind.kind);
    // Some operators copy labels. A child must get no Workload even so.
    if let Some(queue) = job["metadata"]["labels"]
        .get(label::QUEUE)
        .filter(|_| kind != kind::POD && job_kind.groups.is_none())
    {
        put(
            &mut child,
            &["metadata", "labels", label::QUEUE],
            queue.clone(),
        );
    }
    // KubeRay copies a job's annotations to its cluster.
    if kind.name == "RayCluster" && slices::is_elastic(job) {
        put(
            &mut child,
            &["metadata", "annotations", label::ELASTIC],
            json!("true"),
        );
    }
    let owner = json!({"apiVersion": kind::api_version(own.group, own.version), "kind": own.name, "name": job.name(), "uid": job.uid(), "controller": true});
    put(&mut child, &["metadata", "ownerReferences"], json!([owner]));
    put(
        &mut child,
        &["metadata", "namespace"],
        json!(job.namespace()),
    );
    let hash = hex::encode(Sha1::digest(child.to_string()));
    put(&mut child, &["metadata", "annotations", HASH], json!(hash));
    put(
        &mut child,
        &["metadata", "annotations", GENERATION],
        json!(job.generation().to_string()),
    );
    Some((kind, child))
}
