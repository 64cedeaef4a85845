//! Tests of pod group edge cases that are hard or impossible to set up in a live cluster.

use std::sync::Arc;

use jiff::Timestamp;
use rstest::rstest;
use serde_json::{Value, from_value, json};

use super::plan::{Planner, Write};
use crate::{
    api::{Workload, names},
    cache::WorkloadView,
    config::Configuration,
    context::Stores,
    integrations::{JobPatch, QueuedJob, pod::PodGroup},
};

const NOW: i64 = 1000;

fn pod(name: &str, changes: &[Value]) -> Value {
    let mut pod = json!({
        "metadata": {
            "name": name, "namespace": "team", "uid": name, "finalizers": [names::POD_FINALIZER],
            "labels": {names::QUEUE_LABEL: "main", names::MANAGED_LABEL: "true", names::POD_GROUP_NAME: "train"},
            "annotations": {names::GROUP_SIZE_ANNOTATION: "2", names::ROLE_ANNOTATION: "worker"},
        },
        "spec": {"schedulingGates": [{"name": names::ADMISSION_GATE}]},
    });
    changes
        .iter()
        .for_each(|change| json_patch::merge(&mut pod, change));
    pod
}

fn in_phase(phase: &str) -> Value {
    json!({"spec": {"schedulingGates": null, "nodeName": "node"}, "status": {"phase": phase}})
}

fn deleted_at(second: i64) -> Value {
    json!({"metadata": {"deletionTimestamp": Timestamp::from_second(second).unwrap(), "deletionGracePeriodSeconds": 30}})
}

fn annotated(key: &str, value: &str) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

/// The Workload of pods `a` and `b`, with these conditions true.
fn workload(conditions: &[&str]) -> Value {
    let owner = |name| json!({"apiVersion": "v1", "kind": "Pod", "name": name, "uid": name});
    let condition = |kind| json!({"type": kind, "status": "True", "reason": "Preempted", "message": "", "lastTransitionTime": "1970-01-01T00:00:00Z"});
    json!({
        "metadata": {"name": "train", "namespace": "team", "ownerReferences": [owner("a"), owner("b")], "annotations": {names::GROUP_WORKLOAD_ANNOTATION: "true"}},
        "spec": {"queueName": "main", "podSets": [{"name": "worker", "count": 2, "template": {}}]},
        "status": {
            "conditions": conditions.iter().map(condition).collect::<Vec<_>>(),
            "admission": {"clusterQueue": "pool", "podSetAssignments": [{"name": "worker", "count": 2}]},
        },
    })
}

fn admitted() -> Value {
    workload(&["QuotaReserved", "Admitted"])
}

/// The next write, in a few words.
fn next(pods: &[Value], workload: Value) -> String {
    let workload: Option<Arc<Workload>> = from_value(workload).unwrap();
    let (stores, config) = (Stores::default(), Configuration::default());
    let pods = from_value(pods.into()).unwrap();
    let group = PodGroup::from_members(pods, workload.as_deref(), &stores, &config).remove(0);
    let planner = Planner::new(&stores, &config, Timestamp::from_second(NOW).unwrap());
    let step = match workload {
        None => planner.plan_without_workload(&*group).unwrap(),
        Some(workload) if !group.may_own(&workload) => planner.plan_name_conflict(&*group),
        Some(workload) => {
            let view = WorkloadView {
                workload,
                local_queue: from_value(json!({"metadata": {}, "spec": {"clusterQueue": "pool"}}))
                    .unwrap(),
                cluster_queue: from_value(json!({"metadata": {}, "spec": {}})).unwrap(),
                decision: None,
                requests: None,
                preempted: None,
            };
            planner.plan_with_workload(&*group, &view).unwrap()
        }
    };
    let describe = |(index, patch): &(usize, JobPatch)| {
        let verb = match patch {
            JobPatch::Delete => "delete".to_owned(),
            JobPatch::Status(_) => "mark".to_owned(),
            JobPatch::Object(patch) if patch["spec"].is_null() => "finalize".to_owned(),
            JobPatch::Object(patch) => format!("gates {}", patch["spec"]["schedulingGates"]),
        };
        format!(
            "{verb} {}",
            group.members()[*index].metadata.name.as_ref().unwrap()
        )
    };
    match step.map(|step| step.write) {
        None => "nothing".to_owned(),
        Some(Write::Job(write)) => write
            .patches
            .iter()
            .map(describe)
            .collect::<Vec<_>>()
            .join(", "),
        Some(Write::Warn(event)) => format!("{}: {}", event.reason, event.message),
        Some(Write::Status(status)) if status.admission.is_none() => "release".to_owned(),
        Some(Write::Status(_)) => "status".to_owned(),
        Some(Write::Patch(_)) => "patch".to_owned(),
        Some(Write::Create(_)) => "create".to_owned(),
        Some(Write::Delete | Write::DropFinalizer) => "delete workload".to_owned(),
    }
}

#[rstest]
#[case::within_its_grace(NOW - 29, "nothing")]
#[case::on_a_lost_node(NOW - 30, "release")]
fn an_evicted_group_holds_its_quota_while_a_pod_is_stopping(#[case] due: i64, #[case] write: &str) {
    let pods = [
        pod("a", &[in_phase("Running"), deleted_at(due)]),
        pod("b", &[]),
    ];
    assert_eq!(
        next(&pods, workload(&["QuotaReserved", "Admitted", "Evicted"])),
        write
    );
}

#[test]
fn a_replacement_owns_the_workload_before_the_old_pod_loses_its_finalizer() {
    let pods = [
        pod("a", &[in_phase("Failed"), deleted_at(NOW)]),
        pod("b", &[in_phase("Running")]),
        pod("c", &[]),
    ];
    assert_eq!(next(&pods, admitted()), "patch");
    let mut adopted = admitted();
    adopted["metadata"]["ownerReferences"][0]["uid"] = "c".into();
    assert_eq!(next(&pods, adopted), "finalize a");
}

#[rstest]
#[case::gated(json!({}), "nothing")]
#[case::ungated_by_hand(in_phase("Running"), "delete c")]
#[case::deleted(deleted_at(NOW), "finalize c")]
fn a_pod_of_a_role_that_has_no_quota_never_runs(#[case] state: Value, #[case] write: &str) {
    let running = |name| pod(name, &[in_phase("Running")]);
    let unmatched = pod("c", &[annotated(names::ROLE_ANNOTATION, "larger"), state]);
    assert_eq!(
        next(&[running("a"), running("b"), unmatched], admitted()),
        write
    );
}

#[rstest]
#[case::gated(json!({}), "status")]
#[case::resized(in_phase("Running"), "delete b")]
fn a_pod_that_is_larger_than_its_pod_set_never_runs(#[case] state: Value, #[case] write: &str) {
    let larger = json!({"spec": {"containers": [{"resources": {"requests": {"cpu": "6"}}}]}});
    let pods = [pod("a", &[in_phase("Running")]), pod("b", &[larger, state])];
    assert_eq!(next(&pods, admitted()), write);
}

#[test]
fn a_new_pod_does_not_start_on_quota_that_was_given_back() {
    let mut workload = admitted();
    workload["status"]["reclaimablePods"] = json!([{"name": "worker", "count": 1}]);
    let pods = [pod("a", &[in_phase("Running")]), pod("b", &[])];
    assert_eq!(next(&pods, workload), "status");
}

#[test]
fn a_role_gets_a_pod_set_for_each_size() {
    let sized = |name, cpu| {
        let size = json!({"spec": {"containers": [{"resources": {"requests": {"cpu": cpu}}}]}});
        pod(name, &[size, annotated(names::GROUP_SIZE_ANNOTATION, "3")])
    };
    let pods = json!([sized("a", "1"), sized("b", "6"), sized("c", "1000m")]);
    let (stores, config) = (Stores::default(), Configuration::default());
    let group = PodGroup::from_members(from_value(pods).unwrap(), None, &stores, &config).remove(0);
    let mut counts: Vec<_> = group.pod_sets().iter().map(|set| set.count).collect();
    counts.sort_unstable();
    assert_eq!(counts, [1, 2]);
}

#[test]
fn a_pod_that_was_gated_by_kueue_loses_its_topology_gate_too() {
    let gates = json!({"spec": {"schedulingGates": [{"name": names::ADMISSION_GATE}, {"name": names::TOPOLOGY_GATE}]}});
    let pods = [pod("a", &[in_phase("Running")]), pod("b", &[gates])];
    assert_eq!(next(&pods, admitted()), "gates [] b");
}

#[rstest]
#[case::alike(json!({}), "create")]
#[case::sizes(annotated(names::GROUP_SIZE_ANNOTATION, "1"), "differ in")]
#[case::queues(json!({"metadata": {"labels": {names::QUEUE_LABEL: "other"}}}), "different queues")]
#[case::deleted(deleted_at(NOW), "finalize b")]
fn a_workload_is_made_only_for_pods_that_agree(#[case] change: Value, #[case] write: &str) {
    let next = next(&[pod("a", &[]), pod("b", &[change])], Value::Null);
    assert!(next.contains(write), "{next}");
}

#[test]
fn a_group_does_not_run_on_a_foreign_workload_of_its_name() {
    let mut foreign = admitted();
    foreign["metadata"] = json!({"name": "train", "namespace": "team"});
    let next = next(&[pod("a", &[]), pod("b", &[])], foreign);
    assert!(next.starts_with("WorkloadNameConflict"), "{next}");
}

#[rstest]
#[case("false", "status")]
#[case("true", "nothing")]
fn a_serving_group_neither_finishes_nor_gives_quota_back(
    #[case] serving: &str,
    #[case] write: &str,
) {
    let ended = |name| {
        pod(
            name,
            &[
                in_phase("Succeeded"),
                annotated(names::SERVING_ANNOTATION, serving),
            ],
        )
    };
    assert_eq!(next(&[ended("a"), ended("b")], admitted()), write);
}
