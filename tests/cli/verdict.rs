//! Who is blamed for a failure, and how far an excuse reaches.

use std::{
    fs,
    process::{Child, Command},
    thread,
    time::Duration,
};

use kueue_conformance_checks::{Object, kind};
use kueue_conformance_harness::{
    client::{Deletion, Write},
    report::{Outcome, Status},
};
use rstest::rstest;
use serde_json::json;

use crate::support::{Folder, Running, cores::Turn, host::Host, processes};

/// Goes on when the test has labelled the first pod.
const SECOND_JOB: &str = r#"Feature: Sample
  @id.second
  Scenario: Second
    Given a queue "team" with 2 cpu
    When Job "first" is submitted to "team"
    Then within 10 minutes, the pod of "first" has:
      | metadata.labels[go] | now |
    When Job "second" is submitted to "team"
    Then within 3 seconds, Job "second" runs 1 pod
"#;

/// The child of the host's run whose command line has this text.
fn program(host: &Host, name: &str) -> u32 {
    let has_name = |child: &u32| {
        let line = fs::read(format!("/proc/{child}/cmdline")).unwrap_or_default();
        String::from_utf8_lossy(&line).contains(name)
    };
    let mut children = processes::children_of(host.run.id()).into_iter();
    children.find(has_name).unwrap()
}

fn go_on(host: &Host) {
    let pod = host.wait_for(kind::POD, Object::is_running);
    let metadata =
        json!({"name": pod.name(), "namespace": pod.namespace(), "labels": {"go": "now"}});
    host.write(
        Write::MergePatch,
        kind::POD,
        json!({ "metadata": metadata }),
    );
}

#[rstest]
#[case::scheduler("kube-scheduler", 3, "kube-scheduler is frozen")]
#[case::controllers("kube-controller-manager", 3, "kube-controller-manager is frozen")]
#[case::the_manager_itself("controller\0--config", 1, "failed calling webhook")]
fn a_frozen_program_is_named(#[case] name: &str, #[case] status: i32, #[case] cause: &str) {
    let host = Host::running(SECOND_JOB);
    processes::signal("STOP", program(&host, name));
    go_on(&host);
    host.run.finish().assert(status, &[cause]);
}

#[test]
fn a_store_that_was_frozen_for_a_time_leaves_no_verdict() {
    let host = Host::running(&SECOND_JOB.replace("runs 1 pod", "runs 2 pods"));
    let etcd = program(&host, "--data-dir");
    processes::signal("STOP", etcd);
    // The length of the fault.
    thread::sleep(Duration::from_secs(3));
    processes::signal("CONT", etcd);
    go_on(&host);
    host.run.finish().assert(3, &["etcd was frozen for a time"]);
}

struct Busy(Child);

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

#[test]
fn on_an_overloaded_machine_only_a_scenario_without_timers_can_fail() {
    let feature = r#"Feature: Sample
  Background:
    Given a queue "team" with 2 cpu

  @id.timed
  Scenario: Timed
    When these Jobs are submitted to "team":
      | name  | spec.activeDeadlineSeconds |
      | train | 600                        |
    Then within 5 seconds, Job "train" runs 2 pods

  @id.untimed
  Scenario: Untimed
    When Job "train" is submitted to "team"
    Then within 5 seconds, Job "train" runs 2 pods
"#;
    let turn = Turn::alone();
    let spin = |_| {
        Busy(
            Command::new("sh")
                .args(["-c", "while :; do :; done"])
                .spawn()
                .unwrap(),
        )
    };
    let _others: Vec<_> = (0..thread::available_parallelism().unwrap().get())
        .map(spin)
        .collect();
    let folder = Folder::new();
    let command = folder.write("a.feature", feature).command("run a.feature");
    let ended = Running::start_in(turn, command).finish();
    ended.assert(1, &["the machine was overloaded"]);
    folder.assert_results(&[("timed", Status::NoVerdict), ("untimed", Status::Failed)]);
}

#[test]
fn a_namespace_that_the_user_leaves_unmanaged_is_no_failure() {
    let selector = json!({"matchLabels": {"queued": "yes"}});
    let target =
        json!({"name": "reference", "configuration": {"managedJobsNamespaceSelector": selector}});
    let folder = Folder::new();
    folder.write("target.yaml", target.to_string());
    let ended = folder.run("run --target target.yaml --name ^admission.fits$");
    ended.assert(3, &[]);
    folder.assert_no_verdict("is configured to ignore");
}

#[test]
fn what_an_existing_cluster_forbids_or_lacks_is_no_failure() {
    let host = Host::start();
    let requests = json!({"metadata": {"name": "provisioningrequests.autoscaling.x-k8s.io"}});
    let deletion = host.api.delete(kind::CRD, &requests, Deletion::Background);
    host.runtime.block_on(deletion).unwrap();
    // One stops the harness's write, the other the implementation's.
    for (name, group, resource, expression) in [
        (
            "no-job",
            "batch",
            "jobs",
            "object.metadata.?name.orValue('') != 'forbidden'",
        ),
        (
            "no-workload",
            kind::KUEUE,
            "workloads",
            "!object.metadata.name.startsWith('job-unqueued')",
        ),
    ] {
        let rule = json!({"apiGroups": [group], "apiVersions": ["*"], "operations": ["CREATE"], "resources": [resource]});
        let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": expression}]});
        host.write(
            Write::Create,
            kind::POLICY,
            json!({"metadata": {"name": name}, "spec": spec}),
        );
        let spec = json!({"policyName": name, "validationActions": ["Deny"]});
        host.write(
            Write::Create,
            kind::POLICY_BINDING,
            json!({"metadata": {"name": name}, "spec": spec}),
        );
    }
    let feature = r#"Feature: Sample
  @id.job
  Scenario Outline: A refused write
    Given a queue "team" with 1 cpu
    When Job "<name>" is submitted to "team"
    Then within 3 seconds, Job "<name>" runs 1 pod

    Examples:
      | name      |
      | forbidden |
      | unqueued  |

  @id.provisioning
  Scenario: A check that needs the missing CRD
    Given a provisioning check "capacity"
    Then AdmissionCheck "capacity" has the condition Active=True
"#;
    let folder = host.visitor();
    folder.write("a.feature", feature);
    let ended = folder.run("run --backend existing --kubeconfig kubeconfig --yes a.feature");
    ended.assert(3, &["no-job", "ValidatingAdmissionPolicy no-workload"]);
    folder.assert_results(&[
        ("job.forbidden", Status::NoVerdict),
        ("job.unqueued", Status::NoVerdict),
        ("provisioning", Status::Skipped),
    ]);
}

#[test]
fn a_name_that_only_the_cluster_can_check_leaves_no_verdict() {
    let feature = r#"Feature: Sample
  Background:
    Given a queue "team" with 1 cpu
    And Job "train" is submitted to "team"

  @id.field
  Scenario Outline: A field
    Then within 1 second, <object> has:
      | <path> | <value> |

    Examples:
      | case     | object                  | path          | value    |
      | absent   | the Workload of "train" | status.budget | (absent) |
      | built-in | Job "train"             | spec.budget   | (absent) |
      | older    | ClusterQueue "team"     | spec.cohort   | (absent) |
      | present  | Job "train"             | spec.budget   | 1        |

  @id.metric
  Scenario: A metric
    Then the metrics show:
      | budget_total | (absent) |
"#;
    let folder = Folder::new();
    let ended = folder
        .write("a.feature", feature)
        .run("run a.feature --lanes 1");
    ended.assert(
        3,
        &[
            "there is no field `budget`",
            "there is no field `cohort`",
            "such a metric",
        ],
    );
    let results = folder.report().results;
    let statuses: Vec<_> = results.iter().map(|it| Status::from(&it.outcome)).collect();
    assert_eq!(statuses, [Status::NoVerdict; 5]);
}

#[test]
fn an_excuse_hides_nothing_else() {
    let known = r#"within 1 second, Job "train" has an event "Known""#;
    let entry = |id: &str, key: &str, place: &str| json!({"scenario": format!("excuse.{id}"), key: place, "kubernetes": "all", "reason": "Known."});
    let entries = [
        entry("same-text", "step", r#"within 1 second, Job "train" has:"#),
        entry("lasting-claim", "step", known),
        entry("books", "step", known),
        entry("alone", "step", known),
        entry("invariant", "invariant", "quota"),
    ];
    let folder = Folder::new();
    let target = json!({"name": "reference", "expectedFailures": entries});
    folder.write("target.yaml", target.to_string());
    folder.write("a.feature", include_str!("../data/excuses.feature"));
    let ended = folder.run("run --target target.yaml a.feature --lanes 2");
    ended.assert(1, &["`occurrence: 1` for line 7"]);

    let describe = |outcome: &Outcome| match outcome {
        Outcome::Failed(failure) => failure.at.to_string(),
        other => format!("{:?}", Status::from(other)),
    };
    let results = folder.report().results;
    let found: Vec<_> = results.iter().map(|it| describe(&it.outcome)).collect();
    let expected = [
        r#"step failed: within 1 second, Job "train" has:"#,
        r#"step failed: from now on, Job "train" runs 1 pod"#,
        "invariant broken: books",
        "ExpectedFailure",
        &format!("step failed: {known}"),
    ];
    assert_eq!(found, expected);
}

#[test]
fn an_assertion_that_must_stay_true_is_listed_once_when_it_breaks() {
    let feature = r#"Feature: A broken assertion
  @id.once
  Scenario: It is false from the start
    Given a queue "team" with 1 cpu
    When Job "train" is submitted to "team"
    Then all along, Job "train" has:
      | spec.parallelism | 7 |
"#;
    let folder = Folder::new();
    let ended = folder.write("a.feature", feature).run("run a.feature");
    ended.assert(1, &[]);
    assert_eq!(folder.report().results[0].failures.len(), 1);
}
