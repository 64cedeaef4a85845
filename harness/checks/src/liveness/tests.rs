//! Tests of each promise, on one state at rest that each case edits.

mod histories;

use std::sync::Arc;

use jiff::Timestamp;
use rstest::rstest;
use serde_json::{Value, json};

use super::{Context, Snapshot, promises};
use crate::{
    FieldPath, Kind, Object, Scope,
    history::{Entry, History, State},
};

/// `a` runs in all of the queue's quota, and `b` waits for it.
const AT_REST: &str = r#"
- {kind: ResourceFlavor, metadata: {name: plain}}
- {kind: AdmissionCheck, metadata: {name: fleet}, spec: {controllerName: kueue.x-k8s.io/multikueue, parameters: {name: fleet}}}
- {kind: MultiKueueConfig, metadata: {name: fleet}}
- {kind: LocalQueue, metadata: {name: local}, spec: {clusterQueue: team}, status: &active {conditions: [{type: Active, status: "True"}]}}
- kind: ClusterQueue
  metadata: {name: team}
  spec:
    namespaceSelector: {}
    resourceGroups: &groups
      - coveredResources: [cpu]
        flavors: [{name: plain, resources: [{name: cpu, nominalQuota: 2}]}]
  status: *active
- {kind: MultiKueueCluster, metadata: {name: east}, status: *active}
- {kind: ClusterQueue, metadata: {name: other}, spec: {stopPolicy: Hold}}
- {kind: Job, metadata: {name: a, uid: a, labels: &queued {kueue.x-k8s.io/queue-name: local}}, spec: {parallelism: 2, completions: 2}}
- {kind: Job, metadata: {name: b, uid: b, labels: *queued}, spec: {suspend: true}}
- kind: Workload
  metadata: {name: job-a-1, ownerReferences: [{uid: a}], labels: {kueue.x-k8s.io/job-uid: a}}
  spec: {queueName: local, podSets: [{name: main, count: 2}]}
  status:
    conditions: [{type: QuotaReserved, status: "True"}, {type: Admitted, status: "True"}]
    admission:
      clusterQueue: team
      podSetAssignments: [{name: main, count: 2, flavors: {cpu: plain}, resourceUsage: {cpu: 2}}]
- kind: Workload
  metadata: {name: job-b-1, ownerReferences: [{uid: b}]}
  spec: &waiting
    queueName: local
    podSets: [{count: 1, template: {spec: {containers: [{resources: {requests: {cpu: 1}}}]}}}]
- kind: Workload
  metadata: {name: big}
  spec: {queueName: local, podSets: [{count: 9, template: {spec: {containers: [{resources: {limits: {cpu: 1}}}]}}}]}
"#;
const ROOM: &str = "team spec.resourceGroups[0].flavors[0].resources[0].nominalQuota 3";
const TAINT: &str = "[{key: k, value: v, effect: NoSchedule}]";

/// Builds a state. Each edit is an object's name, a path and a value, separated by spaces.
fn state(objects: &str, edits: &[&str]) -> State {
    let mut state = State::default();
    for mut object in serde_yaml::from_str::<Vec<Value>>(objects).unwrap() {
        for edit in edits.iter().flat_map(|edits| edits.split("; ")) {
            let [name, path, value] = edit.splitn(3, ' ').collect::<Vec<_>>()[..] else {
                panic!("{edit}")
            };
            let value = serde_yaml::from_str(&value.replace("TAINT", TAINT)).unwrap();
            if object.name() == name {
                let path: FieldPath = path.parse().unwrap();
                path.set(&mut object, value, &Scope::named("none")).unwrap();
            }
        }
        state.apply(&Entry {
            revision: 0,
            at: Timestamp::MIN,
            kind: Kind::named(object["kind"].text()).unwrap(),
            deleted: false,
            object: Arc::new(object),
        });
    }
    state
}

/// The names of the broken promises, except `books` and `activity`, which have tests of their own.
fn broken(state: &State, workers: &[State]) -> String {
    broken_after(&History::default(), state, workers)
}

fn broken_after(history: &History, state: &State, workers: &[State]) -> String {
    broken_among(
        |name| !["books", "activity"].contains(&name),
        history,
        state,
        workers,
    )
}

fn broken_among(
    is_checked: fn(&str) -> bool,
    history: &History,
    state: &State,
    workers: &[State],
) -> String {
    let snapshot = Snapshot {
        history,
        configuration: &Value::Null,
        can_predict_pods: true,
        follows_priority: true,
        places_pods: true,
        now: "2030-01-01T00:00:00Z".parse().unwrap(),
        approving: &["example.com/eager"],
        frameworks: &["batch/job", "statefulset"],
        rules: &super::books::Rules {
            reclaims: Some(true),
            ..Default::default()
        },
        state,
        workers: &Vec::from_iter(workers.iter().map(|it| ("east".to_owned(), it.clone()))),
    };
    let others = promises().filter(|promise| is_checked(promise.name));
    let context = Context::new(&snapshot);
    let broken = others.filter(|promise| (promise.check)(&context).is_err());
    let mut names = Vec::from_iter(broken.map(|promise| promise.name));
    names.sort_unstable();
    names.dedup();
    // What fits in nominal quota also fits by borrowing or by preempting.
    if let Some(at) = names
        .iter()
        .position(|name| ["admission", "borrowing"].contains(name))
    {
        let first = names[at];
        names.retain(|name| *name == first || !["borrowing", "preemption"].contains(name));
    }
    names.join(" ")
}

#[rstest]
#[case::at_rest("a spec.suspend false", "")]
#[case::no_workload("job-b-1 metadata.ownerReferences []", "queueing")]
#[case::prebuilt_missing(
    "job-b-1 metadata.ownerReferences []; b metadata.labels[kueue.x-k8s.io/prebuilt-workload-name] w",
    ""
)]
#[case::job_ended("a status.conditions [{type: Failed, status: 'True'}]", "release")]
#[case::job_gone("a metadata {name: a, uid: new}", "release")]
#[case::pod_done("a status.succeeded 1", "release")]
#[case::index_failed("a spec.completions 5; a status.failedIndexes '0,2-4'", "release")]
#[case::more_to_run("a spec.completions 6; a status.failedIndexes '0,2-4'", "")]
#[case::reclaimed(
    "a status.succeeded 1; job-a-1 status.reclaimablePods [{name: main, count: 1}]",
    "admission"
)]
#[case::evicted("job-a-1 status.conditions[Evicted].status 'True'", "eviction")]
#[case::evicted_without_job(
    "big status {admission: {}, conditions: [{type: Evicted, status: 'True'}, {type: Admitted, status: 'True'}]}",
    ""
)]
#[case::deactivated("job-a-1 spec.active false", "eviction")]
#[case::retry("job-a-1 status.admissionChecks [{state: Retry}]", "eviction")]
#[case::drained("local spec.stopPolicy HoldAndDrain", "eviction")]
#[case::held("local spec.stopPolicy Hold", "")]
#[case::runs_unadmitted("b spec.suspend false", "stop")]
#[case::stays_suspended("a spec.suspend true", "start")]
#[case::never_admitted("a spec.suspend true; job-a-1 status.conditions []", "start")]
#[case::check_pending(
    "a spec.suspend true; job-a-1 status.conditions []; job-a-1 status.admissionChecks [{name: fleet, state: Pending}]; team spec.admissionChecksStrategy.admissionChecks [{name: fleet}]",
    ""
)]
#[case::check_removed(
    "a spec.suspend true; job-a-1 status.conditions []; job-a-1 status.admissionChecks [{name: fleet, state: Pending}]",
    "edits"
)]
#[case::approval_due(
    "a spec.suspend true; job-a-1 status.conditions []; job-a-1 status.admissionChecks [{name: fleet, state: Pending}]; fleet spec.controllerName example.com/eager; team spec.admissionChecksStrategy.admissionChecks [{name: fleet}]",
    "start"
)]
#[case::unused_queue(
    "other metadata.deletionTimestamp now; other metadata.finalizers [kueue.x-k8s.io/resource-in-use]",
    "deletion"
)]
#[case::unused_check(
    "fleet metadata.deletionTimestamp now; fleet metadata.finalizers [kueue.x-k8s.io/resource-in-use]",
    "deletion"
)]
#[case::used_queue(
    "team metadata.deletionTimestamp now; team metadata.finalizers [kueue.x-k8s.io/resource-in-use]",
    ""
)]
#[case::used_flavor(
    "plain metadata.deletionTimestamp now; plain metadata.finalizers [kueue.x-k8s.io/resource-in-use]",
    ""
)]
#[case::wrong_size("b spec.parallelism 3", "mirroring")]
#[case::wrong_queue("job-b-1 spec.queueName other", "mirroring")]
fn each_fault_breaks_only_its_own_promise(#[case] edits: &str, #[case] expected: &str) {
    assert_eq!(broken(&state(AT_REST, &[edits]), &[]), expected);
}

#[rstest]
#[case::active("a spec.suspend false", "")]
#[case::inactive("team status.conditions []; local status.conditions []", "activity")]
#[case::lacks_a_flavor(
    "team status.conditions []; local status.conditions []; plain metadata.name renamed",
    ""
)]
#[case::still_active("plain metadata.name renamed", "activity")]
#[case::stopped("local spec.stopPolicy Hold", "activity")]
fn a_queue_is_active_exactly_if_it_can_be(#[case] edits: &str, #[case] expected: &str) {
    let state = state(AT_REST, &[edits]);
    assert_eq!(
        broken_among(|name| name == "activity", &History::default(), &state, &[]),
        expected
    );
}

#[rstest]
#[case::plainly("b spec.suspend true", true)]
#[case::not_requeued("job-b-1 status.conditions[Requeued].status 'False'", true)]
#[case::backed_off("job-b-1 status.requeueState.requeueAt 2029-01-01T00:00:00Z", true)]
#[case::backing_off("job-b-1 status.requeueState.requeueAt 2031-01-01T00:00:00Z", false)]
#[case::deactivated("job-b-1 spec.active false", false)]
#[case::on_hold("job-b-1 status.conditions[QuotaReserved].reason OnHold", false)]
#[case::too_wide("job-b-1 spec.podSets[0].count 2; b spec.parallelism 2", false)]
#[case::may_shrink(
    "job-b-1 spec.podSets[0].count 2; job-b-1 spec.podSets[0].minCount 1",
    true
)]
#[case::uncovered(
    "job-b-1 spec.podSets[0].template.spec.containers[0].resources.requests.memory 1",
    false
)]
#[case::tainted("plain spec.nodeTaints TAINT", false)]
#[case::tolerated("plain spec.nodeTaints TAINT; plain spec.tolerations TAINT", true)]
#[case::selects("job-b-1 spec.podSets[0].template.spec.nodeSelector {a: b}", false)]
#[case::selects_it(
    "job-b-1 spec.podSets[0].template.spec.nodeSelector {a: b}; plain spec.nodeLabels {a: b}",
    true
)]
#[case::held("team spec.stopPolicy Hold", false)]
#[case::held_locally("local spec.stopPolicy Hold", false)]
#[case::other_namespaces("team spec.namespaceSelector {matchLabels: {a: b}}", false)]
#[case::behind_the_head("team spec.queueingStrategy StrictFIFO", false)]
#[case::is_the_head("team spec.queueingStrategy StrictFIFO; job-b-1 spec.priority 1", true)]
#[case::in_a_cohort("team spec.cohortName c; other spec.cohortName c", true)]
#[case::lent(
    "team spec.cohortName c; other spec.cohortName c; job-a-1 status.admission.clusterQueue other",
    false
)]
fn admission_is_required_only_where_there_is_no_choice(
    #[case] edits: &str,
    #[case] is_required: bool,
) {
    let expected = if is_required { "admission" } else { "" };
    assert_eq!(broken(&state(AT_REST, &[ROOM, edits]), &[]), expected);
}

#[rstest]
#[case::runs_there(true, "Admitted", "a", "")]
#[case::waits_there(false, "Requeued", "", "")]
#[case::evicted_there(true, "Evicted", "", "dispatch")]
#[case::not_mirrored(false, "Admitted", "", "dispatch")]
#[case::finished_there(true, "Finished", "", "dispatch")]
#[case::left_behind(true, "Admitted", "b", "dispatch")]
fn manager_and_worker_must_agree(
    #[case] is_admitted: bool,
    #[case] remote: &str,
    #[case] pod_of: &str,
    #[case] expected: &str,
) {
    let manager = match is_admitted {
        true => {
            "job-a-1 status.admissionChecks [{name: fleet, state: Ready}]; job-a-1 metadata.ownerReferences[0].name a"
        }
        false => DISPATCHED,
    };
    let worker = json!([
        {"kind": "Workload", "metadata": {"name": "job-a-1"}, "status": {"conditions": [{"type": remote, "status": "True"}]}},
        {"kind": "Pod", "metadata": {"name": "p", "labels": {"job-name": pod_of}}, "status": {"phase": "Running"}},
    ]);
    let workers = [state(&worker.to_string(), &[])];
    assert_eq!(broken(&state(AT_REST, &[manager]), &workers), expected);
}

const DISPATCHED: &str = "job-a-1 status.admissionChecks [{name: fleet, state: Pending}]; job-a-1 status.conditions []; a spec.suspend true; team spec.admissionChecksStrategy.admissionChecks [{name: fleet}]";
const LOST: &str = "east status.conditions []";
const EVICTED: &str = r#"job-a-1 status.conditions [{type: Evicted, status: "True"}]"#;

#[rstest]
#[case::taken(&[], "dispatch")]
#[case::taken_by_a_lost_worker(&[LOST], "")]
#[case::taken_without_a_config(&["fleet spec.parameters.name gone"], "dispatch")]
#[case::evicted_from_a_lost_worker(&[LOST, EVICTED, "job-a-1 status.clusterName east"], "")]
#[case::evicted_from_a_live_worker(&[EVICTED, "job-a-1 status.clusterName east"], "eviction")]
fn only_a_lost_worker_excuses_the_manager(#[case] edits: &[&str], #[case] expected: &str) {
    let worker = r#"[{kind: Workload, metadata: {name: job-a-1}, status: {conditions: [{type: Admitted, status: "True"}]}}]"#;
    let objects = format!("{AT_REST}- {{kind: MultiKueueCluster, metadata: {{name: west}}}}");
    let manager = state(&objects, &[&[DISPATCHED], edits].concat());
    assert_eq!(broken(&manager, &[state(worker, &[])]), expected);
}

/// `db` is admitted, and its pod runs.
const WITH_GATED_PODS: &str = r#"
- {kind: StatefulSet, metadata: {name: db, uid: db, labels: {kueue.x-k8s.io/queue-name: local}}, spec: {replicas: 1}}
- {kind: Pod, metadata: {name: db-0, ownerReferences: [{kind: StatefulSet, name: db}]}}
- kind: Workload
  metadata: {name: statefulset-db-1, ownerReferences: [{uid: db}], labels: {kueue.x-k8s.io/job-uid: db}}
  spec: {queueName: local, podSets: [{count: 1}]}
  status: {conditions: [{type: QuotaReserved, status: "True"}, {type: Admitted, status: "True"}]}
"#;
const GATED: &str = "db-0 spec.schedulingGates [{name: kueue.x-k8s.io/admission}]";
const NO_WORKLOAD: &str = "statefulset-db-1 metadata {}; db-0 status.phase Failed";

#[rstest]
#[case::runs(&[], "")]
#[case::waits(&[GATED, "statefulset-db-1 status {}"], "")]
#[case::stays_gated(&[GATED], "start")]
#[case::runs_unadmitted(&["statefulset-db-1 status {}"], "stop")]
#[case::no_workload(&[NO_WORKLOAD], "queueing")]
#[case::scaled_to_zero(&[NO_WORKLOAD, "db spec.replicas 0"], "")]
#[case::gone(&["db metadata {name: new}"], "release")]
fn the_promises_cover_a_kind_with_gated_pods(#[case] edits: &[&str], #[case] expected: &str) {
    assert_eq!(broken(&state(WITH_GATED_PODS, edits), &[]), expected);
}
