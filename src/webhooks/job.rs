//! Defaulting and validation of Jobs.

use kube::ResourceExt;
use serde_json::{Value, json};

use super::faults::Faults;
use crate::{
    api::{job::Job, names, pod::PodView},
    config::Configuration,
    controllers::{Stores, jobs, namespaces},
    runtime::{Key, Version},
};

/// Annotations of a Job, and of its pod template, that ask for something that is not built.
const UNSUPPORTED_ON_JOB: [(&str, &str); 2] = [
    ("kueue.x-k8s.io/elastic-job", "resizing a running Job"),
    ("kueue.x-k8s.io/admission-gated-by", "gating admission"),
];
const TOPOLOGY_ANNOTATIONS: [&str; 5] = [
    "kueue.x-k8s.io/podset-required-topology",
    "kueue.x-k8s.io/podset-preferred-topology",
    "kueue.x-k8s.io/podset-unconstrained-topology",
    "kueue.x-k8s.io/podset-slice-required-topology",
    "kueue.x-k8s.io/podset-slice-required-topology-constraints",
];

fn label_path(key: &str) -> String {
    format!("metadata.labels[{key}]")
}

fn annotation_path(key: &str) -> String {
    format!("metadata.annotations[{key}]")
}

fn is_suspended(job: &Job) -> bool {
    job.spec.suspend == Some(true)
}

fn has_default_queue(job: &Job, stores: &Stores) -> bool {
    stores
        .local_queues
        .get(&Key::of(job).sibling(names::DEFAULT_LOCAL_QUEUE))
        .is_some()
}

/// The JSON patch operations for a new Job.
pub fn default(mut job: Job, stores: &Stores, config: &Configuration) -> Vec<Value> {
    let add = |path: &str, value: Value| json!({"op": "add", "path": path, "value": value});
    let mut operations = Vec::new();
    if !namespaces::is_managed(&job.namespace().unwrap_or_default(), stores, config)
        || jobs::managed_parent(&job, stores, config).is_some()
    {
        return operations;
    }
    if jobs::queue_name(&job).is_empty() && has_default_queue(&job, stores) {
        job.labels_mut().insert(
            names::QUEUE_LABEL.to_owned(),
            names::DEFAULT_LOCAL_QUEUE.to_owned(),
        );
        operations.push(add("/metadata/labels", json!(job.labels())));
    }
    if jobs::is_managed(&job, stores, config) {
        operations.push(add("/spec/suspend", true.into()));
    }
    if job
        .spec
        .managed_by
        .as_deref()
        .is_none_or(|controller| controller == names::KUBERNETES_JOB_CONTROLLER)
        && is_dispatched(&job, stores)
    {
        operations.push(add("/spec/managedBy", names::MULTIKUEUE_CONTROLLER.into()));
    }
    operations
}

/// Whether the Job's ClusterQueue sends its Workloads to other clusters.
fn is_dispatched(job: &Job, stores: &Stores) -> bool {
    let local = stores
        .local_queues
        .get(&Key::of(job).sibling(jobs::queue_name(job)));
    local
        .and_then(|local| stores.cluster_queues.named(&local.spec.cluster_queue))
        .is_some_and(|queue| {
            let mut checks = queue
                .spec
                .check_rules()
                .iter()
                .filter_map(|rule| stores.admission_checks.named(&rule.name));
            checks.any(|check| check.spec.controller_name == names::MULTIKUEUE_CONTROLLER)
        })
}

/// Whether the request turns on a feature that this Kubernetes version cannot carry out.
pub fn needs_newer_server(job: &Job, old: Option<&Job>, server: Option<&Version>) -> bool {
    jobs::completions_follow_parallelism(job)
        && !old.is_some_and(jobs::completions_follow_parallelism)
        && !server.is_some_and(|version| version.is_at_least(1, 27))
}

pub fn validate(
    faults: &mut Faults,
    job: &Job,
    old: Option<&Job>,
    server: Option<&Version>,
    stores: &Stores,
) {
    for label in [names::QUEUE_LABEL, names::PREBUILT_WORKLOAD] {
        job.labels()
            .get(label)
            .into_iter()
            .for_each(|name| faults.subdomain(label_path(label), name));
    }
    if let Some(name) = job.annotations().get(names::PREBUILT_WORKLOAD) {
        faults.subdomain(annotation_path(names::PREBUILT_WORKLOAD), name);
    }
    if let Some(text) = job
        .labels()
        .get(names::MAX_EXECUTION_TIME_LABEL)
        .filter(|text| !text.parse::<i32>().is_ok_and(|seconds| seconds > 0))
    {
        faults.invalid(
            label_path(names::MAX_EXECUTION_TIME_LABEL),
            text,
            "should be an integer greater than 0",
        );
    }
    min_parallelism(faults, job, old);
    completions(faults, job);
    if needs_newer_server(job, old, server) {
        faults.invalid(
            annotation_path(names::COMPLETIONS_EQUAL_PARALLELISM_ANNOTATION),
            "true",
            "only supported in Kubernetes 1.27 or newer",
        );
    }
    let known = old.map(unsupported_requests).unwrap_or_default();
    for (path, feature) in unsupported_requests(job)
        .into_iter()
        .filter(|request| !known.contains(request))
    {
        faults.unsupported(path, feature);
    }
    if let Some(old) = old {
        change(faults, job, old, stores);
    }
}

fn min_parallelism(faults: &mut Faults, job: &Job, old: Option<&Job>) {
    const KEY: &str = names::MIN_PARALLELISM_ANNOTATION;
    let count = jobs::pod_count(job);
    if let Some(text) = job.annotations().get(KEY)
        && old.is_none_or(|old| old.annotations().get(KEY) != Some(text))
        && !text
            .parse()
            .is_ok_and(|least: i32| (1..count).contains(&least))
    {
        faults.invalid(
            annotation_path(KEY),
            text,
            format_args!(
                "should be between 0 and {}: an integer above 0 and below the Job's pod count",
                count.saturating_sub(1)
            ),
        );
    }
}

fn completions(faults: &mut Faults, job: &Job) {
    const KEY: &str = names::COMPLETIONS_EQUAL_PARALLELISM_ANNOTATION;
    let Some(text) = job.annotations().get(KEY) else {
        return;
    };
    let Some(enabled) = jobs::parse_bool(text) else {
        return faults.invalid(annotation_path(KEY), text, "should be true or false");
    };
    if enabled && job.spec.completion_mode.as_deref() != Some("Indexed") {
        faults.invalid(
            annotation_path(KEY),
            text,
            "should not be enabled for NonIndexed jobs",
        );
    }
    let completions = job.spec.completions.unwrap_or(1);
    if enabled && completions != job.spec.parallelism.unwrap_or(1) {
        faults.invalid(
            "spec.completions",
            completions,
            format_args!("should be equal to parallelism when {KEY} annotation is true"),
        );
    }
}

fn unsupported_requests(job: &Job) -> Vec<(String, &'static str)> {
    if jobs::queue_name(job).is_empty() {
        return Vec::new();
    }
    let on_job = UNSUPPORTED_ON_JOB.into_iter().filter(|(key, _)| {
        job.annotations()
            .get(*key)
            .is_some_and(|value| !matches!(value.as_str(), "" | "false"))
    });
    let pod = job.spec.template.decode::<PodView>().unwrap_or_default();
    let on_pod = TOPOLOGY_ANNOTATIONS
        .into_iter()
        .filter(|key| pod.metadata.annotations.contains_key(*key));
    let on_pod = on_pod.map(|key| {
        (
            format!("spec.template.{}", annotation_path(key)),
            "topology-aware scheduling",
        )
    });
    on_job
        .map(|(key, feature)| (annotation_path(key), feature))
        .chain(on_pod)
        .collect()
}

fn change(faults: &mut Faults, job: &Job, old: &Job, stores: &Stores) {
    const WHILE_RUNNING: &str = "while the job is not suspended";
    let label = |key| (old.labels().get(key), job.labels().get(key));
    if !is_suspended(job) {
        faults.unchanged(
            label_path(names::QUEUE_LABEL),
            jobs::queue_name(old),
            jobs::queue_name(job),
            WHILE_RUNNING,
        );
        faults.unchanged(
            label_path(names::PREBUILT_WORKLOAD),
            jobs::prebuilt_workload(old),
            jobs::prebuilt_workload(job),
            WHILE_RUNNING,
        );
    }
    if jobs::queue_name(job).is_empty()
        && !jobs::queue_name(old).is_empty()
        && has_default_queue(job, stores)
    {
        faults.invalid(
            label_path(names::QUEUE_LABEL),
            "",
            "queue-name must not be empty in a namespace with a default queue",
        );
    }
    if !is_suspended(job) || !is_suspended(old) {
        let (before, after) = label(names::MAX_EXECUTION_TIME_LABEL);
        faults.unchanged(
            label_path(names::MAX_EXECUTION_TIME_LABEL),
            before,
            after,
            WHILE_RUNNING,
        );
    }
    match label(names::PRIORITY_CLASS_LABEL) {
        (Some(_), None) => faults.invalid(
            label_path(names::PRIORITY_CLASS_LABEL),
            "",
            "WorkloadPriorityClass cannot be removed from a workload",
        ),
        (None, Some(name)) if !is_suspended(job) => faults.invalid(
            label_path(names::PRIORITY_CLASS_LABEL),
            name,
            "WorkloadPriorityClass cannot be added to a non-suspended workload",
        ),
        _ => {}
    }
    let may_shrink = old
        .annotations()
        .contains_key(names::MIN_PARALLELISM_ANNOTATION);
    if may_shrink
        && !is_suspended(old)
        && old.spec.parallelism.unwrap_or(1) != job.spec.parallelism.unwrap_or(1)
    {
        faults.forbidden(
            "spec.parallelism",
            "cannot change when partial admission is enabled and the job is not suspended",
        );
    }
    if !is_suspended(old)
        && !is_suspended(job)
        && jobs::completions_follow_parallelism(old) != jobs::completions_follow_parallelism(job)
    {
        faults.forbidden(
            annotation_path(names::COMPLETIONS_EQUAL_PARALLELISM_ANNOTATION),
            format_args!("field is immutable {WHILE_RUNNING}"),
        );
    }
}
