//! Reduces an administrator's Job to the fields that affect its admission.
//!
//! Other fields may depend on the original cluster, like volumes, or be secret, like environment
//! variables.

use serde_json::{Value, json};

use super::setup::Setup;
use kueue_conformance_checks::{Object, items, key, kind, label, put, take};

const JOB_FIELDS: [&str; 7] = [
    "parallelism",
    "completions",
    "completionMode",
    "backoffLimit",
    "backoffLimitPerIndex",
    "maxFailedIndexes",
    "podFailurePolicy",
];
const POD_FIELDS: [&str; 5] = [
    "restartPolicy",
    "nodeSelector",
    "tolerations",
    "priorityClassName",
    "resources",
];
const LABELS: [&str; 2] = [label::QUEUE, label::PRIORITY_CLASS];
const ANNOTATIONS: [&str; 2] = [
    "kueue.x-k8s.io/job-min-parallelism",
    "kueue.x-k8s.io/job-completions-equal-parallelism",
];

fn only(object: &Value, fields: &[&str]) -> Value {
    let present = fields.iter().filter(|field| !object[field].is_null());
    Value::Object(
        present
            .map(|field| ((*field).to_owned(), object[field].clone()))
            .collect(),
    )
}

/// Adds the Job's relevant labels and annotations to `metadata`.
pub fn metadata(job: &Value, mut metadata: Value) -> Value {
    metadata["labels"] = only(&job["metadata"]["labels"], &LABELS);
    metadata["annotations"] = only(&job["metadata"]["annotations"], &ANNOTATIONS);
    metadata
}

/// The key of the Job's LocalQueue.
pub fn queue_key(job: &Value) -> String {
    key::join(
        job.namespace(),
        job["metadata"]["labels"][label::QUEUE].text(),
    )
    .into_owned()
}

/// Its request for a topology is kept only if that `can_be_placed`.
pub fn simplify(job: &mut Value, can_be_placed: bool) {
    let given = job["spec"]["template"]["spec"].clone();
    let mut pod = only(&given, &POD_FIELDS);
    for list in ["initContainers", "containers"] {
        let bare = |container| {
            let mut bare = only(container, &["name", "resources", "restartPolicy"]);
            bare["image"] = json!("none");
            bare
        };
        pod[list] = items(&given[list]).iter().map(bare).collect();
    }
    if !given["affinity"]["nodeAffinity"].is_null() {
        pod["affinity"] = only(&given["affinity"], &["nodeAffinity"]);
    }
    let mut spec = only(&job["spec"], &JOB_FIELDS);
    spec["suspend"] = json!(true);
    spec["template"] = json!({ "spec": pod });
    let annotations = job["spec"]["template"]["metadata"]["annotations"]
        .as_object()
        .into_iter()
        .flatten();
    for (key, value) in
        annotations.filter(|(key, _)| can_be_placed && key.starts_with("kueue.x-k8s.io/podset-"))
    {
        put(
            &mut spec,
            &["template", "metadata", "annotations", key],
            value.clone(),
        );
    }
    put(job, &["spec"], spec);
}

/// Removes references to classes that are not in the manifests, and describes what it removed.
pub fn drop_missing_classes(setup: &Setup, job: &mut Value) -> Option<String> {
    let runtime = take(job, &["spec", "template", "spec", "runtimeClassName"]);
    let mut missing = Vec::from_iter(runtime.map(|name| name.text().to_owned()));
    let classes: [(_, &[&str]); 2] = [
        (
            kind::PRIORITY_CLASS,
            &["spec", "template", "spec", "priorityClassName"],
        ),
        (
            kind::WORKLOAD_PRIORITY_CLASS,
            &["metadata", "labels", label::PRIORITY_CLASS],
        ),
    ];
    for (kind, path) in classes {
        match take(job, path) {
            Some(name) if setup.get(kind, name.text()).is_some() => put(job, path, name),
            name => missing.extend(name.map(|name| name.text().to_owned())),
        }
    }
    (!missing.is_empty()).then(|| format!("it runs without the class {}", missing.join(" and ")))
}
