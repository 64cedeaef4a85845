//! Defaulting and validation of the labels and annotations that mean the same on every kind of job.

use kube::ResourceExt;
use serde_json::{Value, json};

use super::field_errors::FieldErrors;
use crate::{
    api::names,
    context::Stores,
    integrations::{self, admission_gates, slices},
    runtime::{Object, key_of},
};

pub const WHILE_RUNNING: &str = "while the job is not suspended";

pub fn label_path(key: &str) -> String {
    format!("metadata.labels[{key}]")
}

pub fn annotation_path(key: &str) -> String {
    format!("metadata.annotations[{key}]")
}

/// The JSON patch operation that sets a field.
pub fn set(path: &str, value: impl serde::Serialize) -> Value {
    json!({"op": "add", "path": path, "value": value})
}

fn has_default_queue(job: &impl Object, stores: &Stores) -> bool {
    let default = key_of(job).sibling(names::DEFAULT_LOCAL_QUEUE);
    stores.local_queues.get(&default).is_some()
}

/// Labels a job that names no queue with the namespace's default queue. Returns whether it did.
pub fn apply_default_queue(job: &mut impl Object, stores: &Stores) -> bool {
    let is_needed = integrations::queue_name(job).is_empty() && has_default_queue(job, stores);
    if is_needed {
        let (label, queue) = (names::QUEUE_LABEL, names::DEFAULT_LOCAL_QUEUE);
        job.labels_mut().insert(label.to_owned(), queue.to_owned());
    }
    is_needed
}

pub fn validate(errors: &mut FieldErrors, job: &impl Object) {
    admission_gates::validate(errors, job);
    for label in [names::QUEUE_LABEL, names::PREBUILT_WORKLOAD] {
        job.labels()
            .get(label)
            .into_iter()
            .for_each(|name| errors.subdomain(label_path(label), name));
    }
    if let Some(name) = job.annotations().get(names::PREBUILT_WORKLOAD) {
        errors.subdomain(annotation_path(names::PREBUILT_WORKLOAD), name);
    }
    if let Some(text) = job
        .labels()
        .get(names::MAX_EXECUTION_TIME_LABEL)
        .filter(|text| !text.parse::<i32>().is_ok_and(|seconds| seconds > 0))
    {
        errors.invalid(
            label_path(names::MAX_EXECUTION_TIME_LABEL),
            text,
            "should be an integer greater than 0",
        );
    }
}

pub fn validate_change<K: Object>(
    errors: &mut FieldErrors,
    job: &K,
    old: &K,
    is_suspended: fn(&K) -> bool,
    stores: &Stores,
) {
    admission_gates::validate_change(errors, job, old);
    slices::validate_change(errors, job, old);
    let label = |key| (old.labels().get(key), job.labels().get(key));
    if !is_suspended(job) {
        errors.immutable(
            label_path(names::QUEUE_LABEL),
            integrations::queue_name(old),
            integrations::queue_name(job),
            WHILE_RUNNING,
        );
        errors.immutable(
            label_path(names::PREBUILT_WORKLOAD),
            integrations::prebuilt_workload(old),
            integrations::prebuilt_workload(job),
            WHILE_RUNNING,
        );
    }
    if integrations::queue_name(job).is_empty()
        && !integrations::queue_name(old).is_empty()
        && has_default_queue(job, stores)
    {
        errors.invalid(
            label_path(names::QUEUE_LABEL),
            "",
            "queue-name must not be empty in a namespace with a default queue",
        );
    }
    if !is_suspended(job) || !is_suspended(old) {
        let (before, after) = label(names::MAX_EXECUTION_TIME_LABEL);
        errors.immutable(
            label_path(names::MAX_EXECUTION_TIME_LABEL),
            before,
            after,
            WHILE_RUNNING,
        );
    }
    match label(names::PRIORITY_CLASS_LABEL) {
        (Some(_), None) => errors.invalid(
            label_path(names::PRIORITY_CLASS_LABEL),
            "",
            "WorkloadPriorityClass cannot be removed from a workload",
        ),
        (None, Some(name)) if !is_suspended(job) => errors.invalid(
            label_path(names::PRIORITY_CLASS_LABEL),
            name,
            "WorkloadPriorityClass cannot be added to a non-suspended workload",
        ),
        _ => {}
    }
}
