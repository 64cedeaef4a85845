//! What is tested is what was given, and every target is run alike.

use std::{fs, process::Command};

use kueue_conformance_harness::{capability, report::Status, util::yaml};
use rstest::rstest;
use serde_json::json;

use crate::support::{Folder, PROGRAM, QUICK_AND_ENDLESS, Running, processes};

const RUN: &str = "run --lanes 1 --target mine.yaml";
const FLAG: &str = "--config=/etc/kueue/config/controller_manager_config.yaml";

/// The reference controller as somebody else's release, with one change to its manifests.
fn release(text: &str, replacement: &str) -> Folder {
    let folder = Folder::new();
    let manifests = folder.tool(PROGRAM, &["manifests"]);
    assert!(manifests.contains(text));
    folder
        .write("manifests.yaml", manifests.replace(text, replacement))
        .write(
            "mine.yaml",
            "name: mine\nmanifests: manifests.yaml\ncommand: ./manager",
        )
        .script(
            "manager",
            &format!(
                "echo \"$COLOUR\" > {}\nexec {PROGRAM} controller \"$@\"",
                folder.path("colour").display()
            ),
        );
    folder
}

#[test]
fn the_deployment_applies_and_all_reports_list_what_does_not() {
    let args = format!(
        "{FLAG}, --feature-gates, PartialAdmission=false, --leader-elect]\n          env: [{{name: COLOUR, value: green}}"
    );
    let folder = release(FLAG, &args);
    folder.write(
        "a.feature",
        r#"Feature: Sample
  @id.whole
  Scenario: A Job is not shrunk
    Given the implementation is configured with:
      """
      clientConnection: {qps: 123}
      """
    And a queue "team" with 3 cpu
    When these Jobs are submitted to "team":
      | name  | pods | min pods |
      | large | 5    | 2        |
      | small | 1    |          |
    Then Job "small" runs 1 pod
    And Job "large" waits
"#,
    );
    let listed = [
        "--leader-elect",
        "integrations.frameworks",
        "mpod.kb.io",
        "clientConnection.qps",
    ];
    folder.run(&format!("{RUN} a.feature")).assert(0, &listed);
    let read = |name: &str| fs::read_to_string(folder.path(name)).unwrap();
    assert_eq!(read("colour"), "green\n");
    for name in ["report.json", "junit.xml", "report.html"] {
        let report = read(&format!("reports/{name}"));
        assert!(listed.iter().all(|it| report.contains(it)), "{name}");
    }
}

#[rstest]
#[case("[pod]", "run --name ^admission.fits$", "batch/job")]
#[case("[batch/job]", "run --name ^pods.workload$", "pod")]
#[case("[pod]", "rehearse queues.yaml --from 1.33 --to 1.34", "batch/job")]
#[case("[pod]", "explore --plans 1", "batch/job")]
fn an_integration_that_is_off_gives_no_pass(
    #[case] given: &str,
    #[case] command: &str,
    #[case] off: &str,
) {
    let folder = release("frameworks: [", &format!("frameworks: {given} # ["));
    folder.write("queues.yaml", include_str!("../data/exported-queues.yaml"));
    let ended = folder.run(&format!("{command} --target mine.yaml"));
    ended.assert(3, &[&format!("leaves the integration {off} off")]);
}

#[test]
fn the_reference_controller_is_described_by_its_target_file() {
    let file = yaml::value(include_str!("../../fixtures/targets/reference.yaml")).unwrap();
    let claimed = file["capabilities"].as_array().unwrap();
    assert!(
        capability::all()
            .iter()
            .all(|name| claimed.contains(&json!(name)))
    );

    // Under another name the same file starts the same programs with the same arguments.
    let mut copy = file;
    (copy["name"], copy["command"]) = (json!("copy"), json!(PROGRAM));
    copy["manifests"] = json!("manifests.yaml");
    let folder = Folder::new();
    folder
        .with_manifests()
        .write("copy.yaml", copy.to_string())
        .write("a.feature", QUICK_AND_ENDLESS);
    let started = ["reference", "copy.yaml"].map(|target| {
        let mut run = folder.start(&format!("run a.feature --lanes 1 --target {target}"));
        run.wait_for_pass("quick");
        let lines = String::from_iter(
            processes::children_of(run.id())
                .into_iter()
                .map(|child| fs::read_to_string(format!("/proc/{child}/cmdline")).unwrap()),
        );
        // Ports and folders differ from cluster to cluster.
        let is_fixed = |word: &&str| {
            !word.contains('/') && !word.contains("port") && !word.contains("127.0.0.1")
        };
        let mut words: Vec<_> = lines
            .split('\0')
            .filter(is_fixed)
            .map(str::to_owned)
            .collect();
        words.sort();
        processes::signal("INT", run.id());
        run.finish();
        words
    });
    assert!(started[0].contains(&"controller".to_owned()), "{started:?}");
    assert_eq!(started[0], started[1]);
}

/// The same as `folder.command`, started by another program.
fn under(wrapper: &[&str], folder: &Folder, arguments: &str) -> Running {
    let plain = folder.command(arguments);
    let mut command = Command::new(wrapper[0]);
    command
        .args(&wrapper[1..])
        .arg(PROGRAM)
        .args(plain.get_args())
        .current_dir(folder.path(""));
    for (name, value) in plain.get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    Running::start(command)
}

#[test]
fn nohup_protects_a_run() {
    let folder = Folder::new();
    let two_steps = QUICK_AND_ENDLESS.replace(
        r#"within 10 minutes, Job "a" runs 2 pods"#,
        "Job \"a\" runs 1 pod\n    And for 5 seconds, Job \"a\" runs 1 pod",
    );
    folder.write("a.feature", two_steps);
    let mut run = under(&["nohup"], &folder, "run a.feature --lanes 1");
    run.wait_for_pass("quick");
    processes::signal("HUP", run.id());
    run.finish().assert(0, &[]);
    folder.assert_results(&[("quick", Status::Passed), ("endless", Status::Passed)]);
}

#[rstest]
fn huge_yaml_is_refused_within_two_gib(
    #[values(
        "--target big.yaml",
        "--config big.yaml",
        "--command sh --manifests big.yaml"
    )]
    options: &str,
    #[values("items", "aliases")] shape: &str,
) {
    let text = match shape {
        "items" => format!("arguments: [{}]", "a,".repeat(15 << 19)),
        _ => format!(
            "# {}\na: &a [{}]\nb: [{}]",
            "x".repeat(15 << 20),
            "{a: 1},".repeat(5000),
            "*a,".repeat(5000)
        ),
    };
    let folder = Folder::new();
    folder.write("big.yaml", text);
    let limited = ["sh", "-c", "ulimit -v 2097152; exec \"$@\"", "sh"];
    let run = under(&limited, &folder, &format!("run {options}"));
    run.finish()
        .assert(2, &["big.yaml", "larger than the limit"]);
}

#[rstest]
#[case("run --target kueue-v0.2", "the built-in targets are kueue-v0.19, ")]
#[case("run --upgrade-from nope", "the built-in targets are")]
#[case("run --target tmp", "tmp is a folder, and a target is one file")]
#[case("run --config tmp", "give the one YAML file")]
#[case(
    "run --command sh --manifests tmp",
    "there is no .yaml, .yml or .json file in tmp"
)]
#[case(
    "run --command sh --manifests overlay",
    "cannot render overlay with `kubectl`"
)]
#[case(
    "run --command sh --manifests two",
    "Role a is in two/new.yaml and, differently, in two/old.yaml"
)]
#[case(
    "rehearse two --from 1.33 --to 1.34",
    "two/new.yaml: a document has no"
)]
fn a_wrong_name_or_folder_is_told_what_is_wanted(#[case] arguments: &str, #[case] message: &str) {
    let folder = Folder::new();
    folder
        .write("overlay/kustomization.yaml", "")
        .write("two/new.yaml", "{kind: Role, metadata: {name: a}}")
        .write(
            "two/old.yaml",
            "{kind: Role, metadata: {name: a}, rules: []}",
        );
    folder.run(arguments).assert(2, &[message]);
}

#[test]
fn manifests_may_be_a_folder() {
    let folder = release(FLAG, FLAG);
    let objects = yaml::documents(&fs::read_to_string(folder.path("manifests.yaml")).unwrap());
    for (number, object) in objects.unwrap().iter().enumerate() {
        let kind = object["kind"].as_str().unwrap();
        folder.write(&format!("release/{kind}/{number}.yml"), object.to_string());
    }
    folder
        .write("release/README.md", "- [")
        .write("release/.draft.yaml", "- [");
    folder
        .run(&format!(
            "{RUN} --manifests release --name ^admission.fits$"
        ))
        .assert(0, &[]);
}
