//! `explore`, on the reference controller and on one with a defect.

use std::fs;

use kueue_conformance_checks::{Object, items};
use kueue_conformance_harness::util::yaml;
use rstest::rstest;
use serde_json::json;

use crate::support::{Folder, PROGRAM};

#[test]
fn a_short_search_finds_nothing_in_the_reference_controller() {
    let folder = Folder::new();
    folder
        .run("explore --seed 1 --plans 4 --lanes 2 --faults all")
        .assert(
            0,
            &[
                "Plans: 4. New findings: 0.",
                "Pairs of features that have met",
            ],
        );
    let report = folder.report();
    assert_eq!(report.counts().passed, 4);
    assert!(
        report
            .results
            .iter()
            .flat_map(|it| &it.steps)
            .any(|it| it.text.contains("of the implementation"))
    );
    let page = fs::read_to_string(folder.path("reports/report.html")).unwrap();
    assert!(page.contains("<h2>Coverage</h2>"));
}

#[test]
fn a_comparison_finds_a_changed_default_and_a_changed_setting() {
    let mut objects =
        yaml::documents(&kueue_conformance_controller::manifests::render().unwrap()).unwrap();
    let crd = objects
        .iter_mut()
        .find(|it| it["spec"]["names"]["kind"] == "ProvisioningRequestConfig");
    for version in crd.unwrap()["spec"]["versions"].as_array_mut().unwrap() {
        let fields = &mut version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"];
        fields["podSetMergePolicy"]["default"] = json!("IdenticalPodTemplates");
    }
    // Each promise is kept with this setting, so only the comparison can show it.
    let target = json!({
        "command": PROGRAM, "arguments": ["controller"], "capabilities": [],
        "configuration": {"internalCertManagement": {"enable": false}, "resources": {"transformations": [{"input": "cpu", "outputs": {"example.com/credits": 1}}]}},
    });
    let folder = Folder::new();
    folder.with_target(target, &objects);
    let options = "--seed 1 --plans 1 --lanes 1 --replays 1 --shrink 0s --timeout-scale 0.3";
    let run = folder.run_alone(&format!(
        "explore --target target.yaml --against reference {options}"
    ));
    run.assert(
        1,
        &[
            "New findings: 2.",
            "differs.default.ProvisioningRequestConfig.podSetMergePolicy: ",
            "differs.reservation.submit",
        ],
    );
    folder.run("run reports/findings").assert(0, &["2 passed"]);
}

#[test]
fn a_defect_is_found_shrunk_to_a_scenario_and_then_passed_by() {
    // A controller that may only read Jobs cannot start them.
    let mut objects =
        yaml::documents(&kueue_conformance_controller::manifests::render().unwrap()).unwrap();
    let rules = objects
        .iter_mut()
        .filter_map(|it| it.get_mut("rules")?.as_array_mut());
    for rule in rules.flatten() {
        if items(&rule["resources"])
            .iter()
            .any(|it| it.text() == "jobs")
        {
            rule["verbs"] = json!(["get", "list", "watch"]);
        }
    }
    let target = json!({
        "command": PROGRAM, "arguments": ["controller"], "capabilities": [],
        "configuration": {"internalCertManagement": {"enable": false}},
    });
    let folder = Folder::new();
    folder.with_target(target, &objects);
    let explore = "explore --target target.yaml --seed 1 --plans 1 --replays 1 --timeout-scale 0.3";

    folder
        .run_alone(explore)
        .assert(1, &["start.submit: 3 steps", "failed again in 1 of 1 runs"]);
    let finding = "reports/findings/start.submit.feature";
    assert!(
        fs::read_to_string(folder.path(finding))
            .unwrap()
            .contains("seed 1, plan 1")
    );
    folder
        .run(&format!("run {finding}"))
        .assert(0, &["1 passed"]);
    folder
        .run_alone(&format!("{explore} --known start.submit"))
        .assert(0, &["New findings: 0.", "start.submit: known"]);
}

#[rstest]
#[case("--plans 0", 3, "No verdict")]
#[case("--feature job-kind", 2, "job-kinds")]
#[case(
    "--feature multikueue --kubernetes 1.29",
    3,
    "No plan can have the feature multikueue"
)]
#[case("--duration soon", 2, "--duration")]
#[case("--shard 1/2", 2, "--shard does not go with explore")]
#[case("--backend existing", 2, "--backend existing does not go with explore")]
#[case("--against nobody", 2, "nobody")]
#[case("--faults sometimes", 2, "lost-answer")]
#[case("a.feature", 2, "a.feature")]
fn no_search_is_no_pass(#[case] arguments: &str, #[case] status: i32, #[case] message: &str) {
    Folder::new()
        .run(&format!("explore {arguments}"))
        .assert(status, &[message]);
}
