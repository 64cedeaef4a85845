//! Tests of the paths in a job kind, on a made-up kind with several roles.

use rstest::rstest;
use serde_json::json;

use super::*;

const TRAINING: JobKind = JobKind {
    workload_prefix: Some("training"),
    pod_sets: &[
        PodSetPaths {
            name: RoleName::Fixed("head"),
            roles: "spec.head",
            template: "template",
            count: &[],
        },
        PodSetPaths {
            name: RoleName::Key,
            roles: "spec.groups.*",
            template: "template",
            count: &["replicas", "hosts"],
        },
    ],
    ended: &[Signal::Field {
        path: "status.state",
        value: "Done",
    }],
    ..JobKind::new(kind::JOB, "training", Hold::Suspend("spec.policy.suspend"))
};

#[rstest]
#[case::list(json!({"head": {}, "groups": [{"replicas": 2, "hosts": 3}, {}]}), 8)]
#[case::map(json!({"groups": {"a": {"replicas": 2}, "b": {"replicas": 0}}}), 2)]
#[case::no_roles(json!({}), 0)]
fn counts_the_pods_of_every_role(#[case] spec: Value, #[case] expected: i64) {
    assert_eq!(TRAINING.pod_count(&json!({ "spec": spec })), expected);
}

#[test]
fn reads_suspension_and_end_at_the_given_paths() {
    let read = |job| (TRAINING.is_suspended(&job), TRAINING.has_ended(&job));
    let there = json!({"spec": {"policy": {"suspend": true}}, "status": {"state": "Done"}});
    let elsewhere = json!({"spec": {"suspend": true}, "status": {"phase": "Done"}});
    assert_eq!([there, elsewhere].map(read), [(true, true), (false, false)]);
}

#[rstest]
#[case("training-a-b-12345", Some("a-b"))]
#[case("trainings-a-12345", None)]
#[case("job-a-12345", None)]
fn finds_the_job_in_a_workload_name(#[case] workload: &str, #[case] job: Option<&str>) {
    assert_eq!(TRAINING.job_name_in(workload), job);
}

#[test]
fn every_job_kind_is_deleted_before_what_it_creates() {
    let position = |kind: &Kind| kind::all().iter().position(|it| it == kind).unwrap();
    for job_kind in all().iter().filter(|it| it.kind != kind::POD) {
        for child in job_kind.children.iter().chain([&kind::POD]) {
            assert!(position(&job_kind.kind) < position(child), "{job_kind:?}");
        }
    }
}

#[test]
fn added_job_kinds_are_listed_and_deleted_before_earlier_ones() {
    let named = |name| JobKind {
        kind: Kind::namespaced(name, "example.com", "v1", "any"),
        ..TRAINING
    };
    let kinds = kind::Kinds::with(&[], &[named("Child"), named("Parent")]);
    let names = kinds.as_slice().iter().map(|it| it.name);
    let order = Vec::from_iter(names.filter(|it| ["Child", "Parent", "Job"].contains(it)));
    assert_eq!(order, ["Parent", "Child", "Job"]);
    assert_eq!(kinds.jobs.len(), built_in().len() + 2);
}
