//! From a failing run to a passing gate: `baseline`, `extends`, `report --target` and `show`.

use kueue_conformance_harness::report::Status;
use rstest::rstest;

use crate::support::{Folder, PROGRAM};

const FEATURE: &str = r#"Feature: Sample
  Background:
    Given a queue "team" with 1 cpu
    When these Jobs are submitted to "team":
      | name | cpu |
      | a    | 1   |
    Then Job "a" runs 1 pod

  @id.holds
  Scenario: Holds
    Then queue "team" has 1 cpu reserved

  @id.differs
  Scenario: Differs
    Then within 1 second, queue "team" has 2 cpu reserved
"#;

#[test]
fn a_baseline_makes_the_same_failure_pass_and_no_other() {
    let folder = Folder::new();
    folder
        .write("a.feature", FEATURE)
        .run("run a.feature --out first")
        .assert(1, &[]);
    folder.write("target.yaml", folder.tool(PROGRAM, &["baseline", "first"]));

    let page = std::fs::read_to_string(folder.path("first/report.html")).unwrap();
    assert!(page.contains("<td><code>cpu</code></td>"), "{page}");

    folder.run("report first").assert(1, &[]);
    folder
        .run("report first --target target.yaml")
        .assert(0, &[]);
    folder
        .run("run a.feature --target target.yaml")
        .assert(0, &[]);
    folder.assert_results(&[
        ("holds", Status::Passed),
        ("differs", Status::ExpectedFailure),
    ]);

    // Stored results keep what was seen, so they can also be judged more strictly.
    folder.write(
        "strict.yaml",
        "{formatVersion: 1, name: strict, extends: target.yaml, fixed: [differs]}",
    );
    folder
        .run("report reports --target strict.yaml")
        .assert(1, &[]);

    folder.write(
        "a.feature",
        FEATURE
            .replace("| 1   |", "| 500m |")
            .replace("has 1 cpu", "has 500m cpu"),
    );
    folder
        .run("run a.feature --target target.yaml")
        .assert(1, &["500m"]);
}

#[rstest]
#[case("{formatVersion: 1, name: a, extends: target.yaml}", "extends")]
#[case("{formatVersion: 1, name: a, extends: kueue-v0.91}", "kueue-v0.91")]
#[case(
    "{formatVersion: 1, name: a, extends: reference, fixed: [differs]}",
    "differs"
)]
fn a_wrong_parent_is_refused(#[case] target: &str, #[case] message: &str) {
    let folder = Folder::new();
    folder
        .write("a.feature", FEATURE)
        .write("target.yaml", target);
    folder
        .run("run a.feature --target target.yaml")
        .assert(2, &[message]);
}

#[test]
fn a_shown_scenario_can_be_run() {
    let folder = Folder::new();
    let shown = folder.tool(PROGRAM, &["show", "admission.fits"]);
    assert!(shown.contains("Promised by https://"), "{shown}");
    folder
        .write("a.feature", shown)
        .run("run a.feature")
        .assert(0, &[]);
    folder.assert_results(&[("admission.fits", Status::Passed)]);
    folder
        .run("show admission.fit")
        .assert(2, &["did you mean `admission.fits`"]);
}
