//! Tests of the webhooks for Kueue's own kinds.

use rstest::rstest;
use serde_json::{Value, from_value, json};

use super::{queues, testing::*, workload};
use crate::api::Workload;

#[rstest]
#[case(json!({"lendingLimit": 1}), json!({"cohortName": "all"}), "")]
#[case(json!({"nominalQuota": -1}), json!({}), "resources[0].nominalQuota")]
#[case(json!({"name": "memory"}), json!({}), "resources[0].name")]
#[case(json!({"borrowingLimit": 1}), json!({}), "borrowingLimit must be nil")]
#[case(json!({"lendingLimit": "1001m"}), json!({"cohortName": "all"}), "resources[0].lendingLimit")]
#[case(json!({}), json!({"preemption": {"borrowWithinCohort": {"policy": "LowerPriority"}}}), "spec.preemption")]
#[case(json!({}), json!({"namespaceSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}), "matchExpressions[0].values")]
#[case(json!({}), json!({"fairSharing": {"weight": -1}}), "spec.fairSharing.weight")]
#[case(json!({}), json!({"concurrentAdmissionPolicy": {}}), "spec.concurrentAdmissionPolicy")]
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
#[case(json!({"topologyName": "racks"}), "spec.nodeLabels")]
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
#[case::a_null_is_no_change(json!({"spec": {"podSets": [{"count": 2, "template": {"metadata": null}}]}}), "")]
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
