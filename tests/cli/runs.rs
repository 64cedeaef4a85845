//! Whole runs on real control planes: faulty managers, signals, expected failures and versions.
//!
//! A control plane takes seconds of CPU to start, so a test checks all that one run can show.

use std::{fs, os::unix::fs::FileTypeExt, sync::mpsc, thread};

use kueue_conformance_checks::{Object, kind};
use kueue_conformance_harness::{
    exit::Exit,
    report::{FailedAt, Outcome, Status},
};
use rstest::rstest;

use crate::support::{Folder, PROGRAM, QUICK_AND_ENDLESS, Running, host::Host, processes};

/// A folder with a feature, and a target whose manager is the given shell script.
fn with_manager(script: &str) -> Folder {
    let folder = Folder::new();
    let target = "manifests: manifests.yaml\ncommand: ./manager\nconfiguration: {internalCertManagement: {enable: false}}";
    folder
        .with_manifests()
        .script("manager", script)
        .write("target.yaml", target)
        .write("a.feature", QUICK_AND_ENDLESS);
    folder
}

#[rstest]
#[case::exits("echo no licence; exit 4", "", "manager exited with status 4")]
#[case::never_ready(
    "echo no licence; exec sleep 600",
    "--timeout-scale 0.02",
    "manager was not ready within"
)]
fn a_manager_that_does_not_come_up_gives_no_verdict(
    #[case] script: &str,
    #[case] options: &str,
    #[case] cause: &str,
) {
    let folder = with_manager(script);
    folder
        .run(&format!("run a.feature --target target.yaml {options}"))
        .assert(3, &[cause, "no licence"]);
    folder.assert_no_verdict(cause);
    assert!(crate::support::is_empty(&folder.path("tmp")));
}

#[test]
fn a_manager_that_crashes_fails_the_run() {
    let folder = with_manager(&format!(
        r#"echo $$ > "$0.pid"; exec '{PROGRAM}' controller "$@""#
    ));
    let mut run = folder.start("run a.feature --target target.yaml");
    run.wait_for_pass("quick");
    processes::signal(
        "KILL",
        fs::read_to_string(folder.path("manager.pid"))
            .unwrap()
            .trim()
            .parse()
            .unwrap(),
    );
    run.finish().assert(1, &["manager exited on signal 9"]);
    folder.assert_results(&[
        ("quick", Status::Passed),
        ("endless", Status::NoVerdict),
        ("implementation.keeps-running", Status::Failed),
    ]);
}

#[rstest]
fn after_a_signal_the_report_holds_what_ran_and_no_child_is_left(
    #[values("INT", "TERM", "KILL")] signal: &str,
) {
    let folder = Folder::new();
    let mut run = folder
        .write("a.feature", QUICK_AND_ENDLESS)
        .start("run a.feature");
    run.wait_for_pass("quick");
    let children = processes::children_of(run.id());
    assert_eq!(
        children.len(),
        5,
        "etcd, three Kubernetes programs and the manager"
    );
    processes::signal(signal, run.id());
    let ended = run.finish();
    if signal == "KILL" {
        processes::wait_until_gone(&children);
    } else {
        ended.assert(3, &["the run was interrupted"]);
        assert!(!children.into_iter().any(processes::is_running));
        assert!(crate::support::is_empty(&folder.path("tmp")));
    }
    folder.assert_results(&[("quick", Status::Passed), ("endless", Status::NoVerdict)]);
    assert_eq!(folder.report().exit(), Exit::NoVerdict);
    assert!(folder.junit().contains("<error"));
}

const KNOWN_FAULTS: &str = r#"Feature: Known faults
  @id.fault
  Scenario Outline: A Job of one pod
    Given a queue "team" with 1 cpu
    When Job "a" is submitted to "team"
    Then Job "a" runs 1 pod
    And within 1 second, Job "a" runs <pods> pods

    Examples:
      | case          | pods |
      | listed        | 2    |
      | elsewhere     | 3    |
      | other version | 2    |
      | fixed         | 1    |
      | intermittent  | 1    |
"#;

const KNOWN_FAULTS_TARGET: &str = r#"name: reference
configuration: {internalCertManagement: {enable: false}}
expectedFailures:
  - &entry
    scenario: fault.listed
    step: within 1 second, Job "a" runs 2 pods
    kubernetes: [1.30, 1.34]
    reason: it has one pod
  - {<<: *entry, scenario: fault.elsewhere}
  - {<<: *entry, scenario: fault.other-version, kubernetes: [1.30]}
  - {<<: *entry, scenario: fault.fixed}
  - {<<: *entry, scenario: fault.intermittent, intermittent: true}
"#;

#[test]
fn expected_failures_are_strict_and_failures_leave_evidence() {
    let folder = Folder::new();
    folder
        .write("a.feature", KNOWN_FAULTS)
        .write("target.yaml", KNOWN_FAULTS_TARGET);
    let ended = folder.run("run a.feature --target target.yaml --kubernetes 1.34");
    ended.assert(
        1,
        &[
            r#"And within 1 second, Job "a" runs 3 pods (a.feature:7)"#,
            "expected:",
            "last seen:",
            "evidence:  reports/evidence/",
        ],
    );
    folder.assert_results(&[
        ("fault.listed", Status::ExpectedFailure),
        ("fault.elsewhere", Status::Failed),
        ("fault.other-version", Status::Failed),
        ("fault.fixed", Status::Failed),
        ("fault.intermittent", Status::Passed),
    ]);
    assert!(folder.junit().contains(
        r#"<skipped type="expected failure" message="expected failure: it has one pod">"#
    ));
    let results = folder.report().results;
    assert!(
        matches!(&results[3].outcome, Outcome::Failed(failure) if failure.at == FailedAt::UnexpectedPass)
    );

    let evidence = folder
        .path("reports")
        .join(results[1].evidence.as_ref().unwrap());
    assert!(
        fs::read_to_string(evidence.join("objects.yaml"))
            .unwrap()
            .contains("kind: Workload")
    );
    for name in ["events.txt", "history.jsonl", "manager.log"] {
        assert!(evidence.join(name).is_file(), "{name} is missing");
    }
}

const TWO_VERSIONS: &str = r#"Feature: Versions
  Background:
    Given a queue "team" with 1 cpu
    When Job "a" is submitted to "team"

  @id.any
  Scenario: On any version
    Then Job "a" runs 1 pod

  @id.new @kubernetes.min.1.30
  Scenario: On new versions
    Then Job "a" runs 1 pod
"#;

#[test]
fn several_versions_share_a_report_and_the_users_kubeconfig_is_left_alone() {
    let folder = Folder::new();
    folder
        .write("a.feature", TWO_VERSIONS)
        .run("fetch --kubernetes 1.34")
        .assert(0, &[]);
    let cache = crate::support::cache_folder();
    for name in [
        "kube-apiserver",
        "kube-controller-manager",
        "kube-scheduler",
    ] {
        let real = cache.join("kubernetes-1.34.3").join(name);
        let script = format!(
            r#"[ "$1" = --version ] || touch "$0.used"; exec '{}' "$@""#,
            real.display()
        );
        folder.script(&format!("own/{name}"), &script);
    }
    // Opening a named pipe for writing returns only once somebody opens it for reading.
    let kubeconfigs = ["kubeconfig", "home/.kube/config"];
    folder
        .write("home/.kube/other", "")
        .tool("mkfifo", &kubeconfigs);
    let (opened, reads) = mpsc::channel();
    for (path, opened) in kubeconfigs.map(|name| (folder.path(name), opened.clone())) {
        thread::spawn(move || {
            fs::File::options()
                .write(true)
                .open(&path)
                .map(|_pipe| opened.send(path.clone()))
        });
    }

    let mut command = folder.command("run a.feature --kubernetes 1.25,v1.34 --kubernetes-dir own");
    command
        .env("KUBECONFIG", folder.path("kubeconfig"))
        .env("HOME", folder.path("home"));
    Running::start(command).finish().assert(
        0,
        &[
            "Kubernetes 1.25.3: 1 passed, 1 skipped",
            "Kubernetes 1.34.3: 2 passed",
        ],
    );

    let junit = folder.junit();
    assert_eq!(junit.matches("<testsuite ").count(), 2);
    assert!(junit.contains(r#"message="needs Kubernetes 1.30 or newer""#));
    assert!(folder.path("own/kube-apiserver.used").exists());
    assert_eq!(reads.try_recv().ok(), None);
    assert!(kubeconfigs.iter().all(|name| {
        fs::metadata(folder.path(name))
            .unwrap()
            .file_type()
            .is_fifo()
    }));
}

/// Made at the first probe, it could reach a manager after the probe's Job, which Kueue then drops.
#[test]
fn the_namespace_of_the_probes_is_there_before_the_first_one() {
    let host = Host::start();
    let has_probes = |kind| {
        host.list(kind)
            .iter()
            .any(|it| it.name().ends_with("probes"))
    };
    assert!(has_probes(kind::NAMESPACE) && !has_probes(kind::LOCAL_QUEUE));
}

#[test]
fn the_deadline_is_longer_only_once_a_killed_worker_returns() {
    let work = Folder::new();
    let mut command = work.command("run");
    command.arg(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/data/worker-outage.feature"
    ));
    let verdicts = ["outage.usual-deadline: step failed", "1 passed, 1 failed"];
    Running::start_alone(command).finish().assert(1, &verdicts);
}
