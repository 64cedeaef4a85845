//! Scenarios and sandboxes over a user's own manifests.

use std::fs;

use jiff::Timestamp;
use kueue_conformance_checks::{Object, kind};
use kueue_conformance_harness::{client::ApiError, report::Status};
use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Folder, PROGRAM, Running, host::Host};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/platform-policy");

const QUEUED: &str = r#"Feature: Sample
  @id.runs
  Scenario: Runs
    Given a queue "team" with 1 cpu
    When Job "a" is submitted to "team"
    And Job "b" is submitted to "team" with 2 cpu
    Then Job "a" runs 1 pod
    And Job "b" waits
"#;

fn example() -> Folder {
    let folder = Folder::new();
    folder.tool("cp", &["-R", &format!("{EXAMPLE}/."), "."]);
    folder
}

/// Runs with the folder's `bin` first in `PATH`.
fn run_with_tools(folder: &Folder, arguments: &str) -> crate::support::Ended {
    let mut command = folder.command(arguments);
    let path = std::env::var("PATH").unwrap();
    command.env("PATH", format!("{}:{path}", folder.path("bin").display()));
    Running::start(command).finish()
}

#[test]
fn the_example_policy_holds() {
    let folder = example();
    folder.run("run policy.feature").assert(0, &[]);
    assert_eq!(folder.report().counts().passed, 4);
}

#[test]
fn a_queue_that_is_open_to_the_other_team_breaks_the_example_policy() {
    let folder = example();
    let queue = fs::read_to_string(folder.path("manifests/team-a.yaml")).unwrap();
    folder.write(
        "manifests/team-a.yaml",
        queue.replace("{example.com/team: a}", "{}"),
    );
    folder
        .run("run policy.feature --tags @id.policy.other-teams-queue")
        .assert(1, &["train\" waits"]);
}

#[rstest]
#[case("the manifests \"missing\" are applied", "missing")]
#[case("the manifests \"policy.feature\" are applied", "policy.feature")]
#[case(
    "the implementation is configured with the file \"manifests/roles.yaml\"",
    "holds no Configuration"
)]
#[case("Job \"elsewhere/a\" is submitted to \"team\"", "elsewhere")]
fn a_wrong_file_or_namespace_is_found_without_a_cluster(#[case] step: &str, #[case] message: &str) {
    let folder = example();
    folder.write(
        "a.feature",
        QUEUED.replace("Given a queue", &format!("Given {step}\n    And a queue")),
    );
    folder.run("lint a.feature").assert(2, &[message]);
}

#[test]
fn a_doc_string_can_name_an_owner_by_its_real_uid() {
    let child = r#"    When this is created:
      """
      kind: ConfigMap
      metadata:
        name: owned
        ownerReferences: [{apiVersion: batch/v1, kind: Job, name: $(name of Job "a"), uid: $(uid of Job "a")}]
      """
    And 2 seconds pass
    Then ConfigMap "owned" has:
      | metadata.ownerReferences[0].name | a |
    When the Jobs "a, b" are deleted
    Then ConfigMap "owned" does not exist
"#;
    Folder::new()
        .write("a.feature", format!("{QUEUED}{child}"))
        .run("run a.feature")
        .assert(0, &[]);
}

#[test]
fn a_sandbox_runs_a_command_on_the_manifests_and_passes_its_status_on() {
    let folder = example();
    let feature = "Feature: f\n  @id.own\n  Scenario: s\n    Given a queue \"q\" with 1 cpu\n    Then queue \"q\" has 0 cpu reserved\n";
    folder.write("a.feature", feature);
    folder.script("inside", &format!("{PROGRAM} run a.feature --backend existing --yes --namespace-label example.com/team=a --kubeconfig \"$KUBECONFIG\" || exit 1\nexit 7"));
    folder
        .run("sandbox manifests -- ./inside")
        .assert(7, &["reference runs on Kubernetes"]);
    folder.assert_results(&[("own", Status::Passed)]);
    assert_eq!(fs::read_dir(folder.path("tmp")).unwrap().count(), 0);
}

#[rstest]
#[case::by_default(json!({}), None)]
#[case::with_its_gate_off(json!({"VisibilityOnDemand": false}), Some(404))]
fn a_sandbox_serves_the_visibility_api(#[case] gates: Value, #[case] refusal: Option<u16>) {
    let folder = Folder::new();
    let configuration = json!({"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration", "featureGates": gates});
    let mut run = folder
        .write("config.yaml", configuration.to_string())
        .start("sandbox config.yaml");
    run.wait_for(|line| line.starts_with("export KUBECONFIG="));
    let host = Host::of(folder, run);
    let path = "/apis/visibility.kueue.x-k8s.io/v1beta2";
    let discovery = host.runtime.block_on(host.api.text(path));
    assert_eq!(discovery.as_ref().err().and_then(ApiError::code), refusal);
    let resources = discovery.unwrap_or_default();
    assert_eq!(
        resources.contains("clusterqueues/pendingworkloads"),
        refusal.is_none()
    );
}

#[test]
fn a_sandbox_is_ready_once_the_api_server_no_longer_delays_new_workloads() {
    let folder = Folder::new();
    let mut run = folder.start("sandbox");
    run.wait_for(|line| line.starts_with("export KUBECONFIG="));
    let ready = Timestamp::now();
    let crd = Host::of(folder, run).wait_for(kind::CRD, |it| it.name().starts_with("workloads."));
    let conditions = crd["status"]["conditions"].as_array().unwrap();
    let established = conditions.iter().find(|it| it["type"] == "Established");
    let since: Timestamp = established.unwrap()["lastTransitionTime"]
        .text()
        .parse()
        .unwrap();
    assert!(
        ready.duration_since(since).as_secs() >= 2,
        "{since} to {ready}"
    );
}

#[test]
fn a_sandbox_names_the_object_that_is_refused() {
    let folder = example();
    let queue = fs::read_to_string(folder.path("manifests/team-a.yaml")).unwrap();
    folder.write("manifests/team-a.yaml", queue.replace("Any", "Always"));
    folder.run("sandbox manifests -- true").assert(
        2,
        &["cannot apply ClusterQueue team-a", "reclaimWithinCohort"],
    );
}

#[test]
fn a_run_pauses_at_a_failure_with_its_cluster_up() {
    let folder = Folder::new();
    folder.write(
        "a.feature",
        QUEUED.replace(
            "Then Job \"a\" runs 1",
            "Then within 1 second, Job \"a\" runs 2",
        ),
    );
    let mut run = folder.start("run a.feature --pause-on-failure");
    run.wait_past_failure_for("kubectl --kubeconfig");
    assert!(
        fs::read_dir(folder.path("tmp")).unwrap().any(|it| it
            .unwrap()
            .path()
            .join("admin.kubeconfig")
            .is_file())
    );
    folder.tool("kill", &["-INT", &run.id().to_string()]);
    run.finish().assert(1, &[]);
}

#[test]
fn only_labelled_namespaces_are_managed_until_the_label_is_given() {
    let folder = Folder::new();
    let selector = json!({"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration", "managedJobsNamespaceSelector": {"matchLabels": {"queued": "yes"}}});
    folder
        .write("a.feature", QUEUED)
        .write("config.yaml", selector.to_string());
    folder
        .run("run a.feature --config config.yaml --namespace-label queued=yes")
        .assert(0, &[]);
    folder
        .run("run a.feature --namespace-label queued")
        .assert(2, &["queued"]);
}

#[rstest]
#[case::chart(
    "Chart.yaml",
    "helm",
    "--helm-release acme",
    "template*-- acme /*/source"
)]
#[case::kustomization("kustomization.yaml", "kubectl", "", "kustomize /*/source")]
fn a_chart_or_kustomization_is_rendered_by_its_program(
    #[case] file: &str,
    #[case] tool: &str,
    #[case] options: &str,
    #[case] expected: &str,
) {
    let folder = Folder::new();
    let pattern = expected.replace(' ', "\\ ");
    let body = format!(
        "case \"$*\" in {pattern}) exec {PROGRAM} manifests;; esac\necho \"unexpected: $*\" >&2; exit 1"
    );
    folder
        .write("a.feature", QUEUED)
        .write(&format!("source/{file}"), "{}")
        .script(&format!("bin/{tool}"), &body);
    let arguments = format!("run a.feature --target reference --manifests source {options}");
    run_with_tools(&folder, &arguments).assert(0, &[]);
    folder.script(&format!("bin/{tool}"), "echo broken template >&2; exit 1");
    run_with_tools(&folder, &arguments).assert(2, &[tool, "broken template"]);
}

#[test]
fn a_companion_has_its_own_identity_and_log_and_its_exit_is_no_verdict() {
    let folder = Folder::new();
    let target = json!({"formatVersion": 1, "name": "mine", "extends": "reference", "companions": [{"name": "budget", "command": "./budget", "manifests": "account.yaml"}]});
    folder.write("target.yaml", target.to_string());
    folder.write(
        "account.yaml",
        "{apiVersion: v1, kind: ServiceAccount, metadata: {name: budget, namespace: budgets}}",
    );
    folder.write(
        "a.feature",
        QUEUED.replace("Job \"b\" waits", "within 1 second, Job \"b\" runs 1 pod"),
    );
    // The evidence has only what was logged during the scenario.
    folder.script(
        "budget",
        "while sleep 0.2; do echo \"started with $KUBECONFIG\"; done",
    );
    folder
        .run("run a.feature --target target.yaml")
        .assert(1, &[]);
    let evidence = folder
        .path("reports")
        .join(folder.report().results[0].evidence.as_ref().unwrap());
    let log = fs::read_to_string(evidence.join("companion-budget.log")).unwrap();
    assert!(
        log.contains("started with /") && !log.contains("admin"),
        "{log}"
    );

    folder.script("budget", "exit 4");
    folder
        .run("run a.feature --target target.yaml")
        .assert(3, &["budget"]);
}
