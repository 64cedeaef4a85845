//! Bad input is refused before any cluster starts, with its cause.

use std::fs;

use rstest::rstest;

use crate::support::{Folder, QUICK_AND_ENDLESS, Running};

#[test]
fn the_built_in_suite_lints_clean() {
    Folder::new().run("lint").assert(0, &["no problems"]);
}

#[rstest]
#[case::unknown_step("runs 1 pod", "rnus 1 pod", &["a.feature:8: unknown step", "the nearest is `Then Job {name} runs"])]
#[case::misspelt_keyword("Given a", "Gvien a", &["a.feature:3: `Gvien`", "`Given`", "a queue {name}"])]
#[case::misspelt_scenario("Scenario: Quick", "Senario: Quick", &["a.feature:7: `Senario:`"])]
#[case::surplus_cell(
    "Job \"a\" runs 1 pod",
    "Job \"a\" has:\n| spec.suspend | false |\n| spec.parallelism | 1 | 2 |",
    &["a.feature:10: this row has 3 cells"]
)]
#[case::no_then("Then Job \"a\" runs 1 pod", "When Job \"a\" succeeds", &["a.feature:7: the scenario has no `Then`"])]
#[case::repeated_id("@id.endless", "@id.quick", &["a.feature:11: the id `quick` is already used at a.feature:7"])]
fn a_faulty_feature_is_refused_with_its_line(
    #[case] right: &str,
    #[case] wrong: &str,
    #[case] phrases: &[&str],
    #[values("lint", "run --name nothing")] command: &str,
) {
    let folder = Folder::new();
    folder.write("a.feature", QUICK_AND_ENDLESS.replace(right, wrong));
    folder
        .run(&format!("{command} a.feature"))
        .assert(2, phrases);
}

#[test]
fn a_feature_saved_on_windows_lists_the_same() {
    let windows = format!("\u{feff}{}", QUICK_AND_ENDLESS.replace('\n', "\r\n"));
    let folder = Folder::new();
    folder.write(
        "a.feature",
        windows
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    assert_eq!(
        folder.run("list a.feature").output,
        "quick    Quick\nendless  Endless\n"
    );
}

#[rstest]
#[case::missing_feature("gone.feature", "cannot read gone.feature")]
#[case::folder_without_features("tmp", "no .feature file in tmp")]
#[case::missing_manager("--manifests manifests.yaml --command ./gone", "./gone does not exist")]
#[case::manager_is_no_program(
    "--manifests manifests.yaml --command ./manifests.yaml",
    "not an executable file"
)]
#[case::manager_without_manifests("--command sh", "give --manifests")]
#[case::manifests_without_manager("--manifests manifests.yaml", "give --command")]
#[case::missing_manifests("--manifests gone.yaml --command sh", "cannot read gone.yaml")]
#[case::other_yaml_as_manifests(
    "--manifests misspelt.yaml --command sh",
    "no CustomResourceDefinition"
)]
#[case::missing_target("--target gone.yaml", "gone.yaml")]
#[case::misspelt_target_key(
    "--target misspelt.yaml",
    "misspelt.yaml:2: unknown key `comand`; did you mean `command`?"
)]
#[case::target_without_manager("--target nameless.yaml", "target mine has no command")]
#[case::stale_expected_failure("--target stale.yaml", "no such scenario")]
#[case::not_a_version("--kubernetes 1.34,newest", "\"newest\" is not a Kubernetes version")]
#[case::ancient_version("--kubernetes 1.3", "unknown Kubernetes version 1.3")]
#[case::folder_without_programs("--kubernetes-dir tmp", "kube-apiserver is missing")]
fn wrong_options_are_refused_and_leave_no_earlier_report(
    #[case] options: &str,
    #[case] cause: &str,
) {
    let folder = Folder::new();
    let stale =
        "expectedFailures: [{scenario: gone, invariant: quota, kubernetes: all, reason: old}]";
    folder
        .with_manifests()
        .write("misspelt.yaml", "name: mine\ncomand: sh")
        .write("nameless.yaml", "name: mine")
        .write("stale.yaml", format!("name: reference\n{stale}"))
        .with_earlier_pass("reports");
    folder.run(&format!("run {options}")).assert(2, &[cause]);
    assert!(crate::support::is_empty(&folder.path("reports")));
}

/// Modes do not stop root, so these are unwritable in other ways.
#[rstest]
#[case::a_file("file")]
#[case::below_a_file("file/reports")]
#[case::a_folder_in_the_reports_place("taken")]
fn an_unwritable_report_folder_is_refused(#[case] out: &str) {
    let folder = Folder::new();
    folder.write("file", "").write("taken/junit.xml/mine", "");
    folder
        .run(&format!("run --out {out}"))
        .assert(2, &[&format!("cannot write reports to {out}")]);
}

#[rstest]
#[case::no_name_matches("--name nothing", "no scenario ran")]
#[case::no_tag_matches("--tags @nothing", "no scenario ran")]
#[case::all_skipped("--kubernetes 1.25", "every scenario was skipped")]
fn a_run_of_nothing_has_no_verdict(#[case] options: &str, #[case] cause: &str) {
    let folder = Folder::new();
    folder.write(
        "a.feature",
        format!("@kubernetes.min.1.30\n{QUICK_AND_ENDLESS}"),
    );
    folder
        .run(&format!("run a.feature {options}"))
        .assert(3, &[cause]);
    assert!(
        folder
            .junit()
            .contains(&format!(r#"<error type="no verdict" message="{cause}""#))
    );
}

#[test]
fn options_come_from_the_environment_too() {
    let folder = Folder::new();
    let mut command = folder.command("run");
    command
        .env("KUEUE_CONFORMANCE_NAME", "^nothing$")
        .env("KUEUE_CONFORMANCE_OUT", "elsewhere");
    Running::start(command)
        .finish()
        .assert(3, &["no scenario ran"]);
    assert!(fs::exists(folder.path("elsewhere/junit.xml")).unwrap());
}
