//! Tests of the promises that read pods and earlier writes.

use std::sync::Arc;

use jiff::Timestamp;
use rstest::rstest;
use serde_json::Value;

use super::broken_after;
use crate::{
    FieldPath, Kind, Object, Scope,
    history::{Entry, History, State},
};

/// The objects that a case can create. Queues have 2 cpu each.
const OBJECTS: &str = r#"
- {kind: ResourceFlavor, metadata: {name: plain}}
- {kind: Topology, metadata: {name: hosts}, spec: {levels: [{nodeLabel: kubernetes.io/hostname}]}}
- kind: Node
  metadata: {name: node, labels: {kubernetes.io/hostname: node, kueue-conformance/fleet: none}}
  status: {allocatable: {cpu: 2, pods: 2}, conditions: [{type: Ready, status: "True"}]}
- {kind: LimitRange, metadata: {name: limits}}
- {kind: Event, metadata: {name: refusal, resourceVersion: "99"}, reason: FailedCreate, involvedObject: {uid: job}}
- {kind: LocalQueue, metadata: {name: ours}, spec: {clusterQueue: team}}
- {kind: LocalQueue, metadata: {name: theirs}, spec: {clusterQueue: other}}
- kind: ClusterQueue
  metadata: {name: team}
  spec: &queue
    namespaceSelector: {}
    resourceGroups: [{coveredResources: [cpu], flavors: [{name: plain, resources: [{name: cpu, nominalQuota: 2}]}]}]
  status: &active {conditions: [{type: Active, status: "True"}]}
- {kind: ClusterQueue, metadata: {name: other}, spec: *queue, status: *active}
- {kind: Job, metadata: {name: job, labels: &queued {kueue.x-k8s.io/queue-name: ours}}}
- {kind: Job, metadata: {name: child, ownerReferences: [{uid: job, controller: true}]}}
- kind: Pod
  metadata: {name: pod, labels: *queued, ownerReferences: [{uid: job}]}
  spec: &pod {containers: [{resources: {requests: {cpu: 1}}}]}
- {kind: Pod, metadata: {name: added, labels: *queued, ownerReferences: [{uid: job}]}, spec: *pod}
- {kind: Workload, metadata: {name: a}, spec: &workload {queueName: ours, podSets: [{name: main, count: 1, template: {spec: *pod}}]}}
- {kind: Workload, metadata: {name: b}, spec: *workload}
- {kind: Workload, metadata: {name: c}, spec: *workload}
"#;

const WORDS: [(&str, &str); 10] = [
    (
        "ADMIT(",
        "status={conditions: [{type: QuotaReserved, status: 'True'}, {type: Admitted, status: 'True'}], admission: {podSetAssignments: [{name: main, count: 1, flavors: {cpu: plain}, resourceUsage: {cpu: ",
    ),
    (" in ", "}}], clusterQueue: "),
    (")", "}}"),
    (
        "PREEMPT",
        "status.conditions[Evicted]={type: Evicted, status: 'True', reason: Preempted} & status.conditions[Preempted].status='True'",
    ),
    (
        "EVICT",
        "status.conditions[Evicted]={type: Evicted, status: 'True', reason: PodsReadyTimeout}",
    ),
    (
        "BLOCK",
        "status={conditions: [{type: QuotaReserved, status: 'False', reason: Pending}]}",
    ),
    (
        "ASKS",
        "spec.podSets[0].template.spec.containers[0].resources.requests.cpu",
    ),
    ("QUOTA", "spec.resourceGroups[0].flavors[0].resources[0]"),
    ("SHARED", "spec.cohortName=shared"),
    ("OWNED", "metadata.ownerReferences=[{kind: Job, uid: job}]"),
];

/// Each write is an object's name and its edits, as in `a spec.priority=1 & spec.active=false`. The
/// first write to an object creates it, and `!` marks a write by the scenario.
fn broken(writes: &[&str]) -> String {
    let mut objects: Vec<Value> = serde_yaml::from_str(OBJECTS).unwrap();
    let (mut history, mut state) = (History::default(), State::default());
    for (revision, write) in (1..).zip(writes.iter().flat_map(|writes| writes.split("; "))) {
        let write = WORDS
            .iter()
            .fold(write.to_owned(), |text, (word, meaning)| {
                text.replace(word, meaning)
            });
        let (name, edits) = write.split_once(' ').unwrap_or((&write, ""));
        if name.starts_with('!') {
            history.own_writes.insert(revision);
        }
        let name = name.trim_start_matches('!');
        let object = objects.iter_mut().find(|it| it.name() == name).unwrap();
        object["metadata"]["uid"] = name.into();
        for (path, value) in edits.split(" & ").filter_map(|edit| edit.split_once('=')) {
            let path: FieldPath = path.parse().unwrap();
            path.set(
                object,
                serde_yaml::from_str(value).unwrap(),
                &Scope::named("none"),
            )
            .unwrap();
        }
        let entry = Entry {
            revision,
            at: Timestamp::MIN,
            kind: Kind::named(object["kind"].text()).unwrap(),
            deleted: false,
            object: Arc::new(object.clone()),
        };
        state.apply(&entry);
        history.entries.push(entry);
    }
    broken_after(&history, &state, &[])
}

#[rstest]
#[case::exact("plain; job; a OWNED; a ADMIT(1 in team); pod", "")]
#[case::too_little("plain; job; a OWNED; a ADMIT(500m in team); pod", "charge")]
#[case::too_much("plain; job; a OWNED; a ADMIT(2 in team); pod", "charge")]
#[case::grown(
    "plain; job; a OWNED; a ADMIT(1 in team); pod; !pod spec.overhead.cpu=1",
    "charge"
)]
#[case::ended(
    "plain; job; a OWNED & ASKS=500m; a ADMIT(500m in team); pod status.phase=Failed",
    ""
)]
#[case::built_larger("plain; job; !a OWNED & ASKS=2; a ADMIT(2 in team); pod", "")]
#[case::default_lowered("plain; job; a OWNED; a ADMIT(2 in team); !limits; pod", "")]
#[case::unselected(
    "plain spec.nodeLabels.zone=x; job; a OWNED; a ADMIT(1 in team); pod",
    "placement"
)]
#[case::selected(
    "plain spec.nodeLabels.zone=x; job; a OWNED; a ADMIT(1 in team); pod spec.nodeSelector.zone=x",
    ""
)]
#[case::repelled(
    "plain spec.nodeLabels.zone=x; job; a OWNED; a ADMIT(1 in team); pod spec.nodeSelector.zone=x & spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms=[{matchExpressions: [{key: zone, operator: NotIn, values: [x]}]}]",
    "placement"
)]
#[case::labelled_later(
    "plain; job; a OWNED; a ADMIT(1 in team); pod; !plain spec.nodeLabels.zone=x",
    ""
)]
#[case::tainted(
    "plain spec.nodeTaints=[{key: k, effect: NoSchedule}]; job; a OWNED; a ADMIT(1 in team); pod",
    "placement"
)]
#[case::tolerated(
    "plain spec.nodeTaints=[{key: k, effect: NoSchedule}]; job; a OWNED & spec.podSets[0].template.spec.tolerations=[{operator: Exists}]; a ADMIT(1 in team); pod spec.tolerations=[{operator: Exists}]",
    ""
)]
#[case::pods_refused(
    "plain; job; a OWNED; a ADMIT(1 in team); refusal message=maximum cpu usage per Pod is 1",
    "reservation"
)]
#[case::resource_quota(
    "plain; job; a OWNED; a ADMIT(1 in team); refusal message=exceeded quota",
    ""
)]
#[case::empty_group(
    "plain; a; a ADMIT(1 in team) & status.conditions[WaitingForReplacementPods].status='True'",
    "reservation"
)]
#[case::failed_group(
    "plain; a; a ADMIT(1 in team); a status.conditions[WaitingForReplacementPods].status='True'",
    ""
)]
#[case::gated(
    "plain; pod spec.schedulingGates=[{name: kueue.x-k8s.io/admission}]",
    "gating"
)]
#[case::incomplete_group(
    "plain; pod spec.schedulingGates=[{name: kueue.x-k8s.io/admission}] & metadata.labels[kueue.x-k8s.io/pod-group-name]=g",
    ""
)]
#[case::awaits_replacement(
    "plain; a ASKS=9; pod metadata.labels[kueue.x-k8s.io/pod-group-name]=a & metadata.deletionTimestamp=now & metadata.finalizers=[kueue.x-k8s.io/managed]",
    ""
)]
#[case::group_is_gone(
    "plain; pod metadata.labels[kueue.x-k8s.io/pod-group-name]=a & metadata.deletionTimestamp=now & metadata.finalizers=[kueue.x-k8s.io/managed]",
    "deletion"
)]
#[case::failed_to_start(
    "plain; job spec.suspend=true; a OWNED & status.conditions=[{type: Finished, status: 'True', reason: FailedToStart}]",
    ""
)]
#[case::child_runs("plain; job spec.suspend=true; a OWNED & ASKS=9; child", "stop")]
#[case::child_waits(
    "plain; job spec.suspend=true; a OWNED & ASKS=9; child spec.suspend=true",
    ""
)]
#[case::adopted("plain; !a; a ADMIT(1 in team); job; a OWNED", "ownership")]
#[case::prebuilt(
    "plain; !a; a ADMIT(1 in team); job metadata.labels[kueue.x-k8s.io/prebuilt-workload-name]=a; a OWNED",
    ""
)]
#[case::rejection_lost(
    "plain; a; a ADMIT(1 in team); !a status.admissionChecks=[{state: Rejected}]; a status.admissionChecks=[]",
    "answers"
)]
#[case::retry_lost(
    "plain; a; a ADMIT(1 in team); !a status.admissionChecks=[{state: Retry}]; a status.admissionChecks=[]",
    "answers"
)]
#[case::rejected(
    "plain; a; a ADMIT(1 in team); !a status.admissionChecks=[{state: Rejected}]; a status={} & spec.active=false",
    ""
)]
fn workloads_are_compared_with_their_pods_and_their_past(
    #[case] writes: &str,
    #[case] expected: &str,
) {
    assert_eq!(broken(&["ours; team", writes]), expected);
}

const SLICE: &str = "OWNED & metadata.annotations[kueue.x-k8s.io/elastic-job]='true'";
const REPLACES: &str =
    "metadata.annotations[kueue.x-k8s.io/workload-slice-replacement-for]=default/a";

#[test]
fn a_slice_is_charged_until_its_replacement_is_admitted() {
    let writes = [
        "ours; team; plain; job",
        &format!("a {SLICE}; a ADMIT(1 in team); pod"),
        &format!("!b {SLICE} & {REPLACES} & ASKS=2"),
        "b ADMIT(2 in team) & status.conditions[Admitted].status='False'; added",
        "b status.conditions[Admitted].status='True'",
        "a status={conditions: [{type: Finished, status: 'True', reason: WorkloadSliceReplaced}]}",
        "added status.phase=Succeeded",
    ];
    assert_eq!(broken(&writes), "charge");
}

#[rstest]
#[case::covered(2, "")]
#[case::not_covered(1, "charge")]
fn a_pod_that_starts_before_the_old_slice_is_finished_counts_against_the_new_one(
    #[case] cpu: u32,
    #[case] expected: &str,
) {
    let writes = [
        "ours; team; plain; job",
        &format!("a {SLICE}; a ADMIT(1 in team); pod"),
        &format!("!b {SLICE} & {REPLACES} & ASKS={cpu}; b ADMIT({cpu} in team); added"),
        "a status={conditions: [{type: Finished, status: 'True', reason: WorkloadSliceReplaced}]}",
        "added status.phase=Succeeded",
    ];
    assert_eq!(broken(&writes), expected);
}

#[rstest]
#[case::wrong_queue("team; other; a; a ADMIT(1 in other)", "eligibility")]
#[case::held_queue("team spec.stopPolicy=Hold; a; a ADMIT(1 in team)", "eligibility")]
#[case::alone("team; other; a ASKS=2; a ADMIT(2 in team); b", "")]
#[case::could_borrow(
    "team SHARED; other SHARED; a ASKS=2; a ADMIT(2 in team); b",
    "borrowing"
)]
#[case::borrowing_limit(
    "team SHARED & QUOTA.borrowingLimit=0; other SHARED; a ASKS=2; a ADMIT(2 in team); b",
    ""
)]
#[case::lending_limit(
    "team SHARED; other SHARED & QUOTA.lendingLimit=0; a ASKS=2; a ADMIT(2 in team); b",
    ""
)]
#[case::kept_for_a_blocked_head(
    "team SHARED; other SHARED & spec.queueingStrategy=StrictFIFO; c spec.queueName=theirs & ASKS=9; b ASKS=3",
    ""
)]
#[case::kept_beyond_its_limit(
    "team SHARED; other SHARED & spec.queueingStrategy=StrictFIFO & QUOTA.borrowingLimit=0; c spec.queueName=theirs & ASKS=9; b ASKS=2",
    "admission"
)]
#[case::could_preempt(
    "team spec.preemption.withinClusterQueue=LowerPriority; a ASKS=2; a ADMIT(2 in team); b spec.priority=1",
    "preemption"
)]
#[case::equal_priority(
    "team spec.preemption.withinClusterQueue=LowerPriority; a ASKS=2; a ADMIT(2 in team); b",
    ""
)]
#[case::too_large_anyway(
    "team spec.preemption.withinClusterQueue=LowerPriority; a ASKS=2; a ADMIT(2 in team); b spec.priority=1 & ASKS=3",
    ""
)]
#[case::could_reclaim(
    "team SHARED & spec.preemption.reclaimWithinCohort=Any; other SHARED; a ASKS=4 & spec.queueName=theirs; a ADMIT(4 in other); b",
    "preemption"
)]
#[case::may_not_reclaim(
    "team SHARED & spec.preemption.reclaimWithinCohort=LowerPriority; other SHARED; a ASKS=4 & spec.queueName=theirs; a ADMIT(4 in other); b",
    ""
)]
#[case::overtakes(
    "team spec.queueingStrategy=StrictFIFO; a spec.priority=1 & ASKS=9; a BLOCK; b; b ADMIT(1 in team)",
    "order"
)]
#[case::passes("team; a spec.priority=1 & ASKS=9; a BLOCK; b; b ADMIT(1 in team)", "")]
#[case::was_first(
    "team spec.queueingStrategy=StrictFIFO; b; a spec.priority=1 & ASKS=9; a BLOCK; b ADMIT(1 in team)",
    ""
)]
#[case::no_policy(
    "team; a ASKS=2; a ADMIT(2 in team); b spec.priority=1; a PREEMPT",
    "policy"
)]
#[case::higher_target(
    "team spec.preemption.withinClusterQueue=LowerPriority; a spec.priority=1 & ASKS=2; a ADMIT(2 in team); b; a PREEMPT",
    "policy"
)]
#[case::lower_target(
    "team spec.preemption.withinClusterQueue=LowerPriority; a ASKS=2; a ADMIT(2 in team); b spec.priority=1; a PREEMPT",
    ""
)]
#[case::waits_for_its_target(
    "team spec.preemption.withinClusterQueue=LowerPriority; a; a ADMIT(1 in team); b spec.priority=1 & spec.podSets[0].count=2 & spec.podSets[0].minCount=1; a PREEMPT",
    ""
)]
#[case::waits_for_a_target_that_was_already_evicted(
    "team spec.preemption.withinClusterQueue=LowerPriority; a; a ADMIT(1 in team); a EVICT; b spec.priority=1 & spec.podSets[0].count=2 & spec.podSets[0].minCount=1",
    ""
)]
#[case::policy_edited(
    "team spec.preemption.withinClusterQueue=LowerPriority; a ASKS=2; a ADMIT(2 in team); b spec.priority=1; !team spec.preemption={}; a PREEMPT",
    ""
)]
#[case::target_not_borrowing(
    "team SHARED & spec.preemption.reclaimWithinCohort=Any; other SHARED; a ASKS=2 & spec.queueName=theirs; a ADMIT(2 in other); b ASKS=9; a PREEMPT",
    "policy"
)]
#[case::target_borrowing(
    "team SHARED & spec.preemption.reclaimWithinCohort=Any; other SHARED; a ASKS=4 & spec.queueName=theirs; a ADMIT(4 in other); b; a PREEMPT",
    ""
)]
#[case::needless_target(
    "team spec.preemption.withinClusterQueue=LowerPriority; a; a ADMIT(1 in team); b spec.priority=1; a PREEMPT; a status={}; b ADMIT(1 in team); a ADMIT(1 in team)",
    "targets"
)]
#[case::returns_later(
    "team spec.preemption.withinClusterQueue=LowerPriority; a ASKS=2; a ADMIT(2 in team); b spec.priority=1; a PREEMPT; a status={}; b ADMIT(1 in team); b status.conditions[Finished].status='True'; a ADMIT(2 in team)",
    ""
)]
fn the_oracle_accepts_only_what_is_permitted(#[case] writes: &str, #[case] expected: &str) {
    assert_eq!(broken(&["plain; ours; theirs", writes]), expected);
}

/// `a` is evicted and still holds quota, and `b` waits although its node is free.
#[rstest]
#[case::no_queue_preempts("other", true)]
#[case::a_preemptor_may_wait_for_it(
    "other spec.preemption.withinClusterQueue=LowerPriority",
    false
)]
fn room_in_a_topology_is_judged_unless_a_preemptor_may_keep_it(
    #[case] other: &str,
    #[case] is_blamed: bool,
) {
    let found = broken(&[
        "hosts; node; plain spec.topologyName=hosts; ours; theirs; team",
        other,
        "a spec.queueName=theirs; a ADMIT(1 in other); a EVICT; b",
    ]);
    assert_eq!(found.contains("admission"), is_blamed, "{found}");
}
