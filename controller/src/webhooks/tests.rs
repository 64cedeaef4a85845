use rstest::rstest;
use serde::de::DeserializeOwned;
use serde_json::{Value, from_value, json};

use super::*;
use crate::{config::Configuration, context::Stores, runtime::Version};

const MIN: &str = names::MIN_PARALLELISM_ANNOTATION;
const FOLLOW: &str = names::COMPLETIONS_EQUAL_PARALLELISM_ANNOTATION;

fn changed<K: DeserializeOwned>(mut base: Value, changes: &[&Value]) -> K {
    changes
        .iter()
        .for_each(|change| json_patch::merge(&mut base, change));
    from_value(base).unwrap()
}

/// `fault` is a fragment of the refusal, or empty if the object must be accepted.
#[track_caller]
fn assert_refusal(message: &str, check: impl FnOnce(&mut FieldErrors)) {
    let refusal = check_fields(check).err().unwrap_or_default();
    assert!(
        refusal.contains(message) && refusal.is_empty() == message.is_empty(),
        "wanted {message:?}, got {refusal:?}"
    );
}

fn a_job(changes: &[&Value]) -> Job {
    let base = json!({
        "metadata": {"name": "train", "namespace": "team", "labels": {names::QUEUE_LABEL: "main"}},
        "spec": {"suspend": true, "parallelism": 4, "completions": 4, "completionMode": "Indexed"},
    });
    changed(base, changes)
}

fn annotated(key: &str, value: &str) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

fn labelled(key: &str, value: impl Into<Value>) -> Value {
    json!({"metadata": {"labels": {key: value.into()}}})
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
    annotated("kueue.x-k8s.io/elastic-job", "true"),
    "v1.34.3",
    "not supported"
)]
fn new_jobs(#[case] change: Value, #[case] server: &str, #[case] message: &str) {
    assert_refusal(message, |errors| {
        job::validate(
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
        job::validate(errors, &new, Some(&old), None, &Stores::default())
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
    stores.local_queues.absorb(from_value(json!({"metadata": {"namespace": "with-default", "name": "default", "resourceVersion": "1"}, "spec": {}})).unwrap());
    let job = a_job(&[
        &labelled(names::QUEUE_LABEL, queue),
        &json!({"metadata": {"namespace": namespace}}),
    ]);
    let operations = job::default(job, &stores, &Configuration::default());
    assert_eq!(
        operations
            .iter()
            .map(|operation| &operation["path"])
            .collect::<Vec<_>>(),
        paths
    );
}

#[rstest]
#[case(json!({"lendingLimit": 1}), json!({"cohortName": "all"}), "")]
#[case(json!({"nominalQuota": -1}), json!({}), "resources[0].nominalQuota")]
#[case(json!({"name": "memory"}), json!({}), "resources[0].name")]
#[case(json!({"borrowingLimit": 1}), json!({}), "borrowingLimit must be nil")]
#[case(json!({"lendingLimit": "1001m"}), json!({"cohortName": "all"}), "resources[0].lendingLimit")]
#[case(json!({}), json!({"preemption": {"borrowWithinCohort": {"policy": "LowerPriority"}}}), "spec.preemption")]
#[case(json!({}), json!({"namespaceSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}), "matchExpressions[0].values")]
#[case(json!({}), json!({"fairSharing": {"weight": -1}}), "spec.fairSharing.weight")]
#[case(json!({}), json!({"admissionScope": {"admissionMode": "UsageBasedAdmissionFairSharing"}}), "spec.admissionScope")]
fn cluster_queues(#[case] quota: Value, #[case] spec: Value, #[case] message: &str) {
    let quota: Value = changed(json!({"name": "cpu", "nominalQuota": 1}), &[&quota]);
    let groups =
        json!([{"coveredResources": ["cpu"], "flavors": [{"name": "spot", "resources": [quota]}]}]);
    let queue = changed(
        json!({"metadata": {}, "spec": {"resourceGroups": groups}}),
        &[&json!({"spec": spec})],
    );
    assert_refusal(message, |errors| {
        queues::cluster_queue(errors, &queue, None)
    });
    assert_refusal("", |errors| {
        queues::cluster_queue(errors, &queue, Some(&queue))
    });
}

#[rstest]
#[case(json!({"nodeLabels": {"example.com/pool": "spot"}, "tolerations": [{"operator": "Exists"}]}), "")]
#[case(json!({"nodeLabels": {"a/b/c": "spot"}}), "spec.nodeLabels")]
#[case(json!({"nodeTaints": [{"key": "spot", "effect": "Never"}]}), "spec.nodeTaints[0].effect")]
#[case(json!({"tolerations": [{"value": "x"}]}), "spec.tolerations[0].operator")]
#[case(json!({"topologyName": "racks"}), "spec.topologyName")]
fn flavors(#[case] spec: Value, #[case] message: &str) {
    assert_refusal(message, |errors| {
        queues::flavor(
            errors,
            &from_value(json!({"metadata": {}, "spec": spec})).unwrap(),
            None,
        )
    });
}

fn admission(count: i32) -> Value {
    json!({"clusterQueue": "pool", "podSetAssignments": [{"count": count, "resourceUsage": {"cpu": count}}]})
}

#[rstest]
#[case(json!({"spec": {"priority": 5}}), "")]
#[case(json!({"status": {"conditions": [], "admission": null, "reclaimablePods": null}}), "")]
#[case(json!({"status": {"admission": null}}), "status.admission: Required")]
#[case(json!({"spec": {"podSets": [{"count": 2, "template": {}}]}}), "")]
#[case(json!({"spec": {"podSets": [{"count": 4, "template": {}}]}}), "spec.podSets[0]")]
#[case(json!({"spec": {"queueName": "other"}}), "spec.queueName")]
#[case(json!({"status": {"admission": admission(2)}}), "status.admission")]
#[case(json!({"status": {"reclaimablePods": null}}), "cannot be less than 1")]
#[case(json!({"status": {"reclaimablePods": [{"name": "main", "count": 4}]}}), "less or equal to 3")]
#[case(json!({"spec": {"podSets": [{"template": {"spec": {"containers": [{"resources": {"requests": {"pods": 1}}}]}}}]}}), "requests[pods]")]
#[case(json!({"spec": {"podSets": [{"template": {"spec": {"containers": 1}}}]}}), "spec.podSets[0].template")]
fn changes_to_a_workload_that_holds_quota(#[case] change: Value, #[case] message: &str) {
    let reserved = json!({"type": "QuotaReserved", "status": "True", "reason": "Any", "message": "", "lastTransitionTime": "2000-01-01T00:00:00Z"});
    let base = json!({
        "metadata": {},
        "spec": {"queueName": "main", "podSets": [{"count": 3, "template": {}}]},
        "status": {"conditions": [reserved], "admission": admission(3), "reclaimablePods": [{"name": "main", "count": 1}]},
    });
    let (old, new): (Workload, Workload) = (changed(base.clone(), &[]), changed(base, &[&change]));
    assert_refusal(message, |errors| {
        workload::validate(errors, &new, Some(&old))
    });
}
