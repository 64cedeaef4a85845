//! Tests of the Job webhooks.

use rstest::rstest;
use serde_json::{Value, from_value, json};

use super::{Job, webhook};
use crate::{
    api::names, config::Configuration, context::Stores, runtime::Version, webhooks::testing::*,
};

const MIN: &str = names::MIN_PARALLELISM_ANNOTATION;
const FOLLOW: &str = names::COMPLETIONS_EQUAL_PARALLELISM_ANNOTATION;

fn a_job(changes: &[&Value]) -> Job {
    let base = json!({
        "metadata": {"name": "train", "namespace": "team", "labels": {names::QUEUE_LABEL: "main"}},
        "spec": {"suspend": true, "parallelism": 4, "completions": 4, "completionMode": "Indexed"},
    });
    changed(base, changes)
}

#[rstest]
#[case(annotated(MIN, "3"), "v1.25.3", "")]
#[case(annotated(MIN, "4"), "v1.34.3", "job-min-parallelism]")]
#[case(annotated(MIN, "0"), "v1.34.3", "job-min-parallelism]")]
#[case(annotated(MIN, "4294967297"), "v1.34.3", "job-min-parallelism]")]
#[case(annotated(FOLLOW, "T"), "v1.27.0", "")]
#[case(annotated(FOLLOW, "false"), "v1.25.3", "")]
#[case(annotated(FOLLOW, "true"), "v1.26.15", "1.27")]
#[case(annotated(FOLLOW, "true"), "unknown", "1.27")]
#[case(
    annotated(FOLLOW, "yes"),
    "v1.34.3",
    "job-completions-equal-parallelism]"
)]
#[case(json!({"metadata": {"annotations": {FOLLOW: "1"}}, "spec": {"completions": 5}}), "v1.34.3", "spec.completions")]
#[case(json!({"metadata": {"annotations": {FOLLOW: "1"}}, "spec": {"completionMode": null}}), "v1.34.3", "NonIndexed")]
#[case(labelled(names::QUEUE_LABEL, "Not_A_Name"), "v1.34.3", "queue-name]")]
#[case(
    labelled(names::MAX_EXECUTION_TIME_LABEL, "0"),
    "v1.34.3",
    "max-exec-time-seconds]"
)]
#[case(
    annotated("kueue.x-k8s.io/admission-gated-by", "budget"),
    "v1.34.3",
    "example.com/name"
)]
fn new_jobs(#[case] change: Value, #[case] server: &str, #[case] message: &str) {
    assert_refusal(message, |errors| {
        webhook::validate(
            errors,
            &a_job(&[&change]),
            None,
            Version::parse(server).ok().as_ref(),
            &Stores::default(),
        )
    });
}

#[rstest]
#[case(true, json!({}), labelled(names::QUEUE_LABEL, "other"), "")]
#[case(false, json!({}), labelled(names::QUEUE_LABEL, "other"), "queue-name]")]
#[case(false, json!({}), labelled(names::MAX_EXECUTION_TIME_LABEL, "5"), "max-exec-time-seconds]")]
#[case(false, json!({}), labelled(names::PRIORITY_CLASS_LABEL, "gold"), "cannot be added")]
#[case(
    true,
    labelled(names::PRIORITY_CLASS_LABEL, "gold"),
    labelled(names::PRIORITY_CLASS_LABEL, Value::Null),
    "cannot be removed"
)]
#[case(false, annotated(MIN, "2"), json!({"spec": {"parallelism": 3}}), "spec.parallelism")]
#[case::shrinking_to_the_minimum(true, annotated(MIN, "2"), json!({"spec": {"parallelism": 2, "suspend": false}}), "")]
#[case::stopping_after_a_rollback(false, annotated(FOLLOW, "true"), json!({"spec": {"suspend": true}}), "")]
fn changed_jobs(
    #[case] suspended: bool,
    #[case] before: Value,
    #[case] change: Value,
    #[case] message: &str,
) {
    let state = json!({"spec": {"suspend": suspended}});
    let (old, new) = (
        a_job(&[&state, &before]),
        a_job(&[&state, &before, &change]),
    );
    assert_refusal(message, |errors| {
        webhook::validate(errors, &new, Some(&old), None, &Stores::default())
    });
}

#[rstest]
#[case("team", "main", &["/spec/suspend"])]
#[case("team", "", &[])]
#[case("kube-system", "main", &[])]
#[case("with-default", "", &["/metadata/labels", "/spec/suspend"])]
fn only_managed_jobs_are_defaulted(
    #[case] namespace: &str,
    #[case] queue: &str,
    #[case] paths: &[&str],
) {
    let stores = Stores::default();
    stores.local_queues.apply_response(from_value(json!({"metadata": {"namespace": "with-default", "name": "default", "resourceVersion": "1"}, "spec": {}})).unwrap());
    let job = a_job(&[
        &labelled(names::QUEUE_LABEL, queue),
        &json!({"metadata": {"namespace": namespace}}),
    ]);
    let operations = webhook::default(job, &stores, &Configuration::default());
    assert_eq!(
        operations
            .iter()
            .map(|operation| &operation["path"])
            .collect::<Vec<_>>(),
        paths
    );
}
