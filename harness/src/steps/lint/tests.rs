//! Tests of what lint refuses and accepts.

use rstest::rstest;

use crate::steps::tests::script;

const WORKLOAD: &str = r#"Then the Workload of "a" has:"#;

#[track_caller]
fn assert_refused(steps: &str, message: &str) {
    let problems = script(steps).err().unwrap_or_default();
    assert!(
        problems.iter().any(|it| it.contains(message)),
        "{problems:?}"
    );
}

#[rstest]
#[case("status.admision | (absent)", "the nearest is `admission`")]
#[case("metadata.colour | (absent)", "there is no field `colour`")]
#[case("status.conditions.type | (absent)", "is a list")]
#[case(
    "spec.podSets[main].template.spec.nodeSelecter | (absent)",
    "`nodeSelector`"
)]
#[case(
    "status.conditions[Admited].status | (not) True",
    "the nearest is `Admitted`"
)]
#[case(
    "status.conditions[type=Complete] | (absent)",
    "unknown condition type of a Workload"
)]
#[case(
    "status.conditions[Admitted].status | (not) true",
    "the nearest is `True`"
)]
#[case(
    "status.conditions[Evicted].reason | (not) Prempted",
    "the nearest is `Preempted`"
)]
#[case("status.admissionChecks[budget] | (absent)", "no step creates one")]
#[case(
    "status.admissionChecks[0].state | (not) ready",
    "the nearest is `Ready`"
)]
#[case("status.admission.clusterQueue | (not) taem", "the nearest is `team`")]
#[case(
    "status.admission.podSetAssignments[main].flavors[cpus] | (absent)",
    "`cpu`"
)]
#[case(
    "status.admission.podSetAssignments[main].flavors[cpu] | (not) spot",
    "unknown value `spot`"
)]
#[case("spec.podSets[worker].minCount | (absent)", "unknown pod set")]
#[case(
    "metadata.labels[kueue.x-k8s.io/job-uuid] | (absent)",
    "`kueue.x-k8s.io/job-uid`"
)]
#[case("spec.active | (not) False", "of type boolean")]
#[case("spec.priority | (count) 0", "of type integer")]
#[case("spec.priority | (present) (or) (absent)", "accepts every value")]
#[case("spec.priority | (not) 1 (or) (not) 2", "accepts every value")]
fn refuses_a_row_that_cannot_fail(#[case] row: &str, #[case] message: &str) {
    assert_refused(&format!("{WORKLOAD}\n| {row} |"), message);
}

#[rstest]
#[case(r#"Then the Job of "a" does not exist"#, "no Job can belong to `a`")]
#[case(
    r#"Then the Workload of "team" does not exist"#,
    "no Workload can belong to"
)]
#[case(r#"Then pod 0 of "a" does not exist"#, "not an Indexed Job")]
#[case(
    "When these Jobs are submitted:\n| name | mode | pods |\n| b | Indexed | 2 |\nThen pod 2 of \"b\" does not exist",
    "has 2 completions"
)]
#[case(r#"Then Node "node1" does not exist"#, "`node-1`")]
#[case(
    r#"Then Job "a" lacks the condition Admitted=True"#,
    "condition type of a Job"
)]
#[case(
    r#"Then the Workload of "a" lacks the condition Admitted=True/Admited"#,
    "`Admitted`"
)]
#[case(
    r#"Then the Workload of "a" lacks the condition Admitted=True/Preempted"#,
    "unknown reason"
)]
#[case(r#"Then the Jobs started in the order "a""#, "two or more Jobs")]
#[case(r#"Then the Jobs started in the order "a, a""#, "each named once")]
#[case(r#"Then queue "team" has 0 memory reserved"#, "quota for `memory`")]
#[case(
    "When Job \"b\" is submitted to \"taem\"\nThen Job \"b\" runs 1 pod",
    "the nearest is `team`"
)]
#[case(
    "When Job \"b\" is submitted to \"other\"\nThen Job \"b\" waits",
    "there is no LocalQueue \"other\""
)]
#[case(
    "Given these queues:\n| name | cpu | checks |\n| q | 1 | budget |\nThen Job \"a\" waits",
    "AdmissionCheck `budget`"
)]
#[case(
    "Given these queues:\n| name | cpu | flavor |\n| q | 1 | spot |\nThen Job \"a\" waits",
    "ResourceFlavor `spot`"
)]
#[case(
    "Given these queues:\n| name | cohort |\n| p | research |\n| q | reserach |",
    "Cohort `reserach`"
)]
#[case(
    "Given a queue \"q\" with 1 a.io/gpu\nAnd Job \"b\" is submitted to \"q\" with 1 a.io/gpus",
    "the nearest is `a.io/gpu`"
)]
#[case(
    "When Job \"a\" is changed:\n| spec.suspnd | (absent) |",
    "the nearest is `suspend`"
)]
#[case(
    "Then the metrics show:\n| kueue_admited_workloads_total | (absent) |",
    "`kueue_admitted_workloads_total`"
)]
#[case(
    "Then the metrics show:\n| kueue_admission_wait_time_seconds | (absent) |",
    "_count`"
)]
#[case(
    "Then the metrics show:\n| kueue_pending_workloads{queue=team} | (absent) |",
    "has no label `queue`"
)]
#[case(
    "Then the metrics show:\n| kueue_pending_workloads{cluster_queue=taem} | (absent) |",
    "`team`"
)]
fn refuses_an_unknown_name(#[case] steps: &str, #[case] message: &str) {
    assert_refused(steps, message);
}

#[rstest]
#[case::declared(
    "Given there is no LocalQueue \"taem\"\nWhen Job \"b\" is submitted to \"taem\"\nThen Job \"b\" waits"
)]
#[case::created_later(
    "When Job \"b\" is submitted to \"late\"\nThen Job \"b\" waits\nWhen a queue \"late\" with 1 cpu"
)]
#[case::expected(
    "When Job \"b\" is submitted to \"other\"\nThen Job \"b\" waits\nAnd the Workload of \"b\" has the condition QuotaReserved=False/Inadmissible"
)]
#[case::only_tried(
    "Then these Jobs would be accepted in \"other\":\n| name |\n| b |\nAnd Job \"a\" waits"
)]
#[case::field_of_a_fork("Then the Workload of \"a\" has:\n| status.budget | (absent) |")]
#[case::label_of_a_fork(
    "Then the Workload of \"a\" has:\n| metadata.labels[example.com/tier] | (absent) |"
)]
#[case::reason_of_a_fork(
    "Then the Workload of \"a\" has the condition Evicted=True/OverBudget\nAnd the Workload of \"a\" lacks the condition Evicted=True/OverBudget"
)]
#[case::one_of_two("Then the Workload of \"a\" has:\n| spec.priority | 0 (or) (absent) |")]
fn accepts_what_may_be_intended(#[case] steps: &str) {
    assert_eq!(script(steps).err(), None);
}
