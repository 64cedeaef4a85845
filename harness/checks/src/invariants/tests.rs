//! Edge cases of the invariants, on made-up histories. Runs on real clusters cover the usual cases.

use std::sync::Arc;

use jiff::Timestamp;
use rstest::rstest;
use serde_json::{Value, json};

use crate::{
    Kind, Object,
    history::{Entry, History},
    put,
};

/// A history with one write for each object, at revisions from 1.
fn history(objects: impl IntoIterator<Item = Value>) -> History {
    let entry = |(mut object, revision): (Value, u64)| {
        let (kind, uid) = (
            Kind::named(object["kind"].text()).unwrap(),
            json!(object.name()),
        );
        put(&mut object, &["metadata", "uid"], uid);
        Entry {
            revision,
            at: Timestamp::UNIX_EPOCH,
            kind,
            deleted: false,
            object: Arc::new(object),
        }
    };
    History {
        entries: objects.into_iter().zip(1..).map(entry).collect(),
        ..History::default()
    }
}

fn broken(history: &History) -> Option<&'static str> {
    super::check(history)
        .err()
        .map(|violation| violation.invariant)
}

fn with(mut object: Value, fields: &[&str], value: Value) -> Value {
    put(&mut object, fields, value);
    object
}

fn queue_or_cohort(kind: &str, name: &str, parent: &str, resource_quota: Value) -> Value {
    let parent_field = if kind == "Cohort" {
        "parentName"
    } else {
        "cohortName"
    };
    json!({"kind": kind, "metadata": {"name": name, "generation": 1}, "spec": {
        parent_field: parent,
        "resourceGroups": [{"flavors": [{"name": "f", "resources": [with(resource_quota, &["name"], json!("cpu"))]}]}],
    }})
}

fn queue(name: &str, cohort: &str, resource_quota: Value) -> Value {
    queue_or_cohort("ClusterQueue", name, cohort, resource_quota)
}

fn pending(name: &str, pods: i64) -> Value {
    json!({"kind": "Workload", "metadata": {"name": name, "generation": 1}, "spec": {"podSets": [{"name": "main", "count": pods}]}})
}

fn reserved(name: &str, queue: &str, pods: i64) -> Value {
    with(
        pending(name, pods),
        &["status"],
        json!({
            "conditions": [{"type": "QuotaReserved", "status": "True", "observedGeneration": 1}],
            "admission": {"clusterQueue": queue, "podSetAssignments": [{"name": "main", "count": pods, "flavors": {"cpu": "f"}, "resourceUsage": {"cpu": pods}}]},
        }),
    )
}

#[rstest]
#[case::borrows_what_is_idle(json!({"nominalQuota": 1}), json!({"nominalQuota": 2}), 3, None)]
#[case::exceeds_the_cohort(json!({"nominalQuota": 1}), json!({"nominalQuota": 2}), 4, Some("quota"))]
#[case::exceeds_its_borrowing_limit(json!({"nominalQuota": 1, "borrowingLimit": 1}), json!({"nominalQuota": 2}), 3, Some("quota"))]
#[case::takes_what_is_lent(json!({"nominalQuota": 1}), json!({"nominalQuota": 5, "lendingLimit": 1}), 2, None)]
#[case::takes_what_is_not_lent(json!({"nominalQuota": 1}), json!({"nominalQuota": 5, "lendingLimit": 1}), 3, Some("quota"))]
fn quota_in_a_cohort(
    #[case] own: Value,
    #[case] other: Value,
    #[case] pods: i64,
    #[case] expected: Option<&str>,
) {
    assert_eq!(
        broken(&history([
            queue("a", "c", own),
            queue("b", "c", other),
            reserved("w", "a", pods)
        ])),
        expected
    );
}

#[rstest]
#[case(3, None)]
#[case(4, Some("quota"))]
fn quota_in_a_tree(#[case] pods: i64, #[case] expected: Option<&str>) {
    let root = queue_or_cohort("Cohort", "root", "", json!({"nominalQuota": 9}));
    let branch = queue_or_cohort(
        "Cohort",
        "c",
        "root",
        json!({"nominalQuota": 0, "borrowingLimit": 2}),
    );
    assert_eq!(
        broken(&history([
            root,
            branch,
            queue("a", "c", json!({"nominalQuota": 1})),
            reserved("w", "a", pods)
        ])),
        expected
    );
}

#[rstest]
#[case::finished(&["status", "conditions"], json!([{"type": "QuotaReserved", "status": "True"}, {"type": "Finished", "status": "True"}]), None)]
#[case::deactivated(&["spec", "active"], json!(false), None)]
#[case::one_pod_reclaimable(&["status", "reclaimablePods"], json!([{"name": "main", "count": 1}]), None)]
#[case::only_evicted(&["status", "conditions"], json!([{"type": "QuotaReserved", "status": "True"}, {"type": "Evicted", "status": "True"}]), Some("quota"))]
fn what_frees_quota(#[case] field: &[&str], #[case] value: Value, #[case] expected: Option<&str>) {
    let first = reserved("first", "a", 2);
    let writes = [
        queue("a", "", json!({"nominalQuota": 2})),
        first.clone(),
        with(first, field, value),
        reserved("second", "a", 1),
    ];
    assert_eq!(broken(&history(writes)), expected);
}

#[rstest]
#[case::raced(1, &[], None)]
#[case::acknowledged(2, &[], Some("quota"))]
#[case::restarted(1, &[2], Some("quota"))]
#[case::restarted_before_the_edit(1, &[1], None)]
fn a_lowered_quota_applies_once_it_was_seen(
    #[case] observed: i64,
    #[case] restarts: &[u64],
    #[case] expected: Option<&str>,
) {
    let lowered = with(
        queue("a", "", json!({"nominalQuota": 1})),
        &["metadata", "generation"],
        json!(2),
    );
    let answered = with(
        lowered.clone(),
        &["status", "conditions"],
        json!([{"type": "Active", "observedGeneration": observed}]),
    );
    let mut history = history([
        queue("a", "", json!({"nominalQuota": 2})),
        lowered,
        answered,
        reserved("w", "a", 2),
    ]);
    history.restarts = restarts.to_vec();
    assert_eq!(broken(&history), expected);
}

#[rstest]
#[case::raced_a_user(true, &[], None)]
#[case::after_a_restart(true, &[3], Some("final"))]
#[case::deactivated_by_the_implementation(false, &[], Some("final"))]
fn a_deactivation_applies_once_it_was_seen(
    #[case] by_user: bool,
    #[case] restarts: &[u64],
    #[case] expected: Option<&str>,
) {
    let inactive = |workload| {
        with(
            with(workload, &["spec", "active"], json!(false)),
            &["metadata", "generation"],
            json!(2),
        )
    };
    let mut history = history([
        queue("a", "", json!({"nominalQuota": 1})),
        pending("w", 1),
        inactive(pending("w", 1)),
        inactive(reserved("w", "a", 1)),
    ]);
    history.own_writes.extend(by_user.then_some(3));
    history.restarts = restarts.to_vec();
    assert_eq!(broken(&history), expected);
}

#[rstest]
#[case::ready(json!([{"name": "audit", "state": "Ready"}]), None)]
#[case::pending(json!([{"name": "audit", "state": "Pending"}]), Some("checks"))]
#[case::left_out(json!([]), Some("checks"))]
fn admission_needs_the_checks_of_the_queue(#[case] checks: Value, #[case] expected: Option<&str>) {
    let checked = with(
        queue("a", "", json!({"nominalQuota": 1})),
        &["spec", "admissionChecksStrategy"],
        json!({"admissionChecks": [{"name": "audit"}]}),
    );
    let conditions = json!([{"type": "QuotaReserved", "status": "True"}, {"type": "Admitted", "status": "True"}]);
    let admitted = with(
        with(reserved("w", "a", 1), &["status", "conditions"], conditions),
        &["status", "admissionChecks"],
        checks,
    );
    assert_eq!(broken(&history([checked, admitted])), expected);
}

#[rstest]
#[case::admitted("True", "p", json!([]), None)]
#[case::not_admitted("False", "p", json!([]), Some("gate"))]
#[case::admitted_for_another_pod("True", "other", json!([]), Some("gate"))]
#[case::only_a_foreign_gate_is_left("False", "p", json!([{"name": "example.com/wait"}]), Some("gate"))]
#[case::only_a_foreign_gate_is_lifted("False", "p", json!([{"name": "kueue.x-k8s.io/admission"}]), None)]
fn a_pod_is_ungated_only_while_its_workload_is_admitted(
    #[case] admitted: &str,
    #[case] owner: &str,
    #[case] gates_left: Value,
    #[case] expected: Option<&str>,
) {
    let pod = |gates| json!({"kind": "Pod", "metadata": {"name": "p"}, "spec": {"schedulingGates": gates}});
    let conditions = json!([{"type": "QuotaReserved", "status": "True"}, {"type": "Admitted", "status": admitted}]);
    let workload = with(
        with(reserved("w", "a", 1), &["status", "conditions"], conditions),
        &["metadata", "ownerReferences"],
        json!([{"kind": "Pod", "name": owner, "uid": owner}]),
    );
    let writes = [
        queue("a", "", json!({"nominalQuota": 1})),
        pod(json!([{"name": "example.com/wait"}, {"name": "kueue.x-k8s.io/admission"}])),
        workload,
        pod(gates_left),
    ];
    assert_eq!(broken(&history(writes)), expected);
}

#[rstest]
#[case::queued_as_a_whole("StatefulSet", "True", None)]
#[case::not_admitted("StatefulSet", "False", Some("gate"))]
#[case::pods_need_their_own_workload("Deployment", "True", Some("gate"))]
fn a_pod_may_be_ungated_for_its_owners_workload(
    #[case] owner_kind: &str,
    #[case] admitted: &str,
    #[case] expected: Option<&str>,
) {
    let owners = json!([{"kind": owner_kind, "name": "db", "uid": "db"}]);
    let pod = |gates| json!({"kind": "Pod", "metadata": {"name": "p", "ownerReferences": owners}, "spec": {"schedulingGates": gates}});
    let conditions = json!([{"type": "QuotaReserved", "status": "True"}, {"type": "Admitted", "status": admitted}]);
    let workload = with(reserved("w", "a", 1), &["status", "conditions"], conditions);
    let writes = [
        queue("a", "", json!({"nominalQuota": 1})),
        json!({"kind": owner_kind, "metadata": {"name": "db"}}),
        pod(json!([{"name": "kueue.x-k8s.io/admission"}])),
        with(workload, &["metadata", "ownerReferences"], owners.clone()),
        pod(json!([])),
    ];
    assert_eq!(broken(&history(writes)), expected);
}

fn slice(name: &str, count: i64, is_admitted: bool) -> Value {
    let conditions =
        json!([{"type": "Admitted", "status": if is_admitted { "True" } else { "False" }}]);
    json!({
        "kind": "Workload",
        "metadata": {"name": name, "ownerReferences": [{"uid": "job"}]},
        "spec": {"podSets": [{"name": "main", "count": count}]},
        "status": {"conditions": conditions},
    })
}

fn elastic_pod(name: &str, is_gated: bool) -> Value {
    let gates = Vec::from_iter(is_gated.then(|| json!({"name": crate::label::ELASTIC})));
    let metadata = json!({"name": name, "ownerReferences": [{"uid": "job"}], "labels": {crate::label::POD_SET: "main"}});
    json!({"kind": "Pod", "metadata": metadata, "spec": {"schedulingGates": gates}})
}

#[rstest]
#[case::covered(vec![slice("a", 2, true)], vec![], true)]
#[case::one_too_many(vec![slice("a", 1, true)], vec![], false)]
#[case::larger_slice_waits(vec![slice("a", 1, true)], vec![slice("b", 2, false)], false)]
#[case::larger_slice_admitted(vec![slice("a", 1, true)], vec![slice("b", 2, true)], true)]
#[case::shrunk_meanwhile(vec![slice("a", 2, true)], vec![slice("a", 1, true)], true)]
#[case::shrunk_before(vec![slice("a", 2, true), slice("a", 1, true)], vec![], false)]
fn a_second_pod_needs_a_slice_that_covers_it(
    #[case] before: Vec<Value>,
    #[case] meanwhile: Vec<Value>,
    #[case] is_right: bool,
) {
    let created = vec![elastic_pod("p", false), elastic_pod("q", true)];
    let history = history([before, created, meanwhile, vec![elastic_pod("q", false)]].concat());
    assert_eq!(super::resize::check_history(&history).is_ok(), is_right);
}
