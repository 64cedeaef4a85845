//! `rehearse`, as an administrator runs it.

use std::fs;

use rstest::rstest;

use crate::support::Folder;

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("queues.yaml", include_str!("../data/exported-queues.yaml"));
    folder
}

#[test]
fn it_names_the_job_that_a_drain_ends_and_what_it_left_out() {
    let folder = folder();
    folder
        .run("rehearse queues.yaml --from 1.33 --to 1.34 --upgrade-from reference")
        .assert(0, &["Admission paused"]);

    let read = |name: &str| fs::read_to_string(folder.path(name)).unwrap();
    let account = read("reports/rehearsal.txt");
    let row = |title: &str| account.lines().find(|row| row.starts_with(title)).unwrap();
    assert!(row("the implementation").ends_with("none"), "{account}");
    assert!(
        row("the control plane to 1.34").ends_with("none"),
        "{account}"
    );
    assert!(
        row("the nodes to 1.34").contains("failed: vision/fragile"),
        "{account}"
    );
    let gaps = account.split("Not exercised:\n").nth(1).unwrap().lines();
    let subjects: Vec<_> = gaps
        .map(|gap| gap.split(':').next().unwrap().trim())
        .collect();
    assert_eq!(
        subjects,
        [
            "AdmissionCheck budget",
            "ClusterQueue archive",
            "ClusterQueue research",
            "Job vision/fragile",
            "Workload"
        ],
        "{account}"
    );
    assert!(folder.junit().contains("podset-required-topology"));
    assert!(
        folder
            .junit()
            .contains("containers.env of Job vision/fragile")
    );
    assert_eq!(folder.report().counts().skipped, subjects.len());
    assert!(account.contains("research: it never borrowed"), "{account}");
    assert!(read("reports/report.html").contains("failed: vision/fragile"));
    assert_eq!(folder.report().run.upgrades.len(), 4);
    assert!(!read("reports/rehearsal.feature").contains("swordfish"));
    folder.run("lint reports/rehearsal.feature").assert(0, &[]);
}

#[test]
fn the_tenants_of_the_example_borrow_and_reclaim_across_an_upgrade_of_the_implementation_alone() {
    let manifests = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/examples/platform-policy/manifests"
    );
    let folder = Folder::new();
    folder
        .run(&format!("rehearse {manifests} --upgrade-from reference"))
        .assert(0, &["the implementation"]);
    let account = fs::read_to_string(folder.path("reports/rehearsal.txt")).unwrap();
    for absent in [
        "ClusterQueue",
        "LocalQueue",
        "ResourceFlavor",
        "Class",
        "control plane",
    ] {
        assert!(!account.contains(absent), "{account}");
    }
}

#[test]
fn queues_in_which_nothing_runs_give_no_verdict() {
    let folder = folder();
    let exported = include_str!("../data/exported-queues.yaml");
    folder.write(
        "queues.yaml",
        exported.replace("cohort: all", "stopPolicy: Hold"),
    );
    folder
        .run("rehearse queues.yaml --from 1.33 --to 1.34")
        .assert(
            3,
            &[
                "no Job runs",
                "not reached",
                "ClusterQueue research: no Job ran in it",
            ],
        );
}

#[test]
fn too_many_queues_are_refused_in_the_terms_of_the_input() {
    let queue = |number| {
        let groups = "[{flavors: [{name: a, resources: [{name: cpu, nominalQuota: 1}]}]}]";
        format!(
            "---\n{{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {{name: q{number}}}, spec: {{namespaceSelector: {{}}, resourceGroups: {groups}}}}}\n"
        )
    };
    let folder = Folder::new();
    folder.write("queues.yaml", (0..1000).map(queue).collect::<String>());
    folder
        .run("rehearse queues.yaml --from 1.33 --to 1.34")
        .assert(2, &["1000 ClusterQueues and 0 Jobs", "fewer"]);
}

#[rstest]
#[case("missing.yaml --from 1.33 --to 1.34", "missing.yaml")]
#[case("queues.yaml --from 1.34 --to 1.33", "not a later minor version")]
#[case("queues.yaml --from 1.20 --to 1.34", "1.20")]
#[case(
    "queues.yaml --from 1.33 --to 1.34 --backend kind",
    "--backend does not go with rehearse"
)]
#[case(
    "queues.yaml --from 1.33 --to 1.34 --tags @core",
    "--tags does not go with rehearse"
)]
#[case("queues.yaml", "nothing would be upgraded")]
#[case("--from 1.33 --to 1.34", "MANIFEST")]
fn bad_input_is_refused(#[case] arguments: &str, #[case] message: &str) {
    folder()
        .run(&format!("rehearse {arguments}"))
        .assert(2, &[message]);
}
