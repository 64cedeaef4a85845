//! Profiles, shards, `report` and `compare`, on real runs.

use std::{collections::BTreeSet, fs, path::Path};

use kueue_conformance_harness::report::{Report, Standing};
use rstest::rstest;

use crate::support::Folder;

const SAMPLE: &str = r#"Feature: Sample
  @id.runs
  Scenario: Runs
    Given a queue "team" with 1 cpu
    When Job "a" is submitted to "team"
    Then within 20 seconds, Job "a" runs 1 pod
"#;

const LEAKY: &str = r#"Feature: Leaky
  @id.leaks
  Scenario: A Secret is looked at
    When this is created:
      """
      kind: Secret
      metadata: {name: key}
      stringData: {password: open-sesame}
      """
    Then within 1 second, Secret "key" has:
      | data.password | other |
"#;

#[test]
fn shards_merge_into_a_claim_that_neither_has_alone() {
    let folder = Folder::new();
    let shard = |index| {
        let run = format!("run --profile preemption --shard {index}/2 --out part-{index} --keep");
        folder
            .run(&run)
            .assert(0, &["This run claims no profile: it is one shard"]);
        let results = Report::read(folder.path(&format!("part-{index}")))
            .unwrap()
            .results;
        results
            .into_iter()
            .map(|result| result.case.id)
            .collect::<BTreeSet<_>>()
    };
    let (first, second) = (shard(1), shard(2));
    let listed = folder
        .run("list --profile preemption")
        .output
        .lines()
        .count();
    assert!(first.is_disjoint(&second) && first.len() + second.len() == listed);

    folder
        .run("report part-1")
        .assert(3, &["lacks its shard 2/2"]);
    let checked = format!("Stored histories checked again: {listed}");
    folder
        .run("report part-1 part-2 --require conformant --out reports")
        .assert(0, &[&checked, "conformant: preemption"]);
    let merged = folder.report();
    assert_eq!(merged.profiles()[0].standing, Standing::Conformant);
    assert_eq!(
        merged.run.target_version.as_deref(),
        Some(env!("CARGO_PKG_VERSION"))
    );
    assert_eq!(
        merged.run.repeat_with,
        ["kueue-conformance run --kubernetes 1.34.3 --profile preemption"]
    );
    folder
        .run("compare reports part-1")
        .assert(1, &["Stopped running"]);
}

#[test]
fn a_new_failure_is_a_regression_and_has_a_picture() {
    let folder = Folder::new();
    folder.write("sample.feature", SAMPLE);
    folder.run("run sample.feature --out old").assert(0, &[]);
    folder.write(
        "sample.feature",
        format!("{SAMPLE}    And within 1 second, Job \"a\" runs 2 pods\n"),
    );
    folder.run("run sample.feature").assert(1, &["report.html"]);

    folder
        .run("compare old reports --format markdown")
        .assert(1, &["### New failures (1)", "The suites differ"]);
    folder.run("compare reports old").assert(0, &["Fixed (1)"]);
    let page = fs::read_to_string(folder.path("reports/report.html")).unwrap();
    for part in [
        "<rect class=\"admitted\"",
        "team: cpu of",
        "failed at ",
        "kube-apiserver.log",
        "claims no profile",
    ] {
        assert!(page.contains(part), "{part} is not in the page");
    }
}

fn texts(folder: &Path) -> String {
    let entries = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    entries
        .map(|path| {
            if path.is_dir() {
                texts(&path)
            } else {
                fs::read_to_string(path).unwrap()
            }
        })
        .collect()
}

#[test]
fn no_token_and_no_data_of_a_secret_is_reported() {
    let folder = Folder::new();
    // This manager logs its own kubeconfig, over and over.
    let manager = format!(
        "for word; do [ \"$last\" = --kubeconfig ] && file=$word; last=$word; done\n\
         (while cat \"$file\" && kill -0 $$; do sleep 0.1; done) &\n\
         exec {} controller \"$@\"",
        crate::support::PROGRAM
    );
    let target = "manifests: manifests.yaml\ncommand: ./manager\nconfiguration: {internalCertManagement: {enable: false}}";
    folder
        .with_manifests()
        .script("manager", &manager)
        .write("target.yaml", target)
        .write("leaky.feature", LEAKY);
    let ended = folder.run("run leaky.feature --target target.yaml");
    ended.assert(1, &["***"]);
    let everything = ended.output + &texts(&folder.path("reports"));
    assert!(everything.contains("\"token\":\"***\""));
    for secret in ["open-sesame", "b3Blbi1zZXNhbWU", "eyJ"] {
        assert!(!everything.contains(secret), "{secret} is reported");
    }
}

#[rstest]
#[case("run --profile cor", 2, "did you mean `core`?")]
#[case("run --profile core some.feature", 2, "cannot be used with")]
#[case("run --shard 3/2", 2, "such as 2/4")]
#[case("report nowhere", 2, "cannot read the report nowhere")]
#[case("compare nowhere nowhere", 2, "cannot read the report nowhere")]
#[case("completions bash", 0, "--upgrade-from")]
#[case("--version", 0, env!("CARGO_PKG_VERSION"))]
fn commands_that_need_no_cluster(#[case] arguments: &str, #[case] status: i32, #[case] says: &str) {
    Folder::new().run(arguments).assert(status, &[says]);
}
