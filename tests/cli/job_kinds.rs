//! Job kinds that a target file describes.

use kueue_conformance_harness::report::Status;
use rstest::rstest;

use crate::support::Folder;

const TARGET: &str = include_str!("../data/own-kind.yaml");

#[test]
fn a_described_kind_gets_the_contract() {
    let folder = Folder::new();
    folder.write("target.yaml", TARGET);
    folder.run(r"run --target target.yaml --name ^job-kinds\.(roles|slow-to-stop|failed|dispatched)\.pytorchjob$").assert(0, &[]);
    // The description has no `managedBy`, so the kind is not dispatched.
    let ids = ["roles", "slow-to-stop", "failed"].map(|it| format!("job-kinds.{it}.pytorchjob"));
    folder.assert_results(&Vec::from_iter(
        ids.iter().map(|id| (id.as_str(), Status::Passed)),
    ));
}

#[test]
fn a_kind_that_the_implementation_does_not_queue_fails_the_contract() {
    let folder = Folder::new();
    folder.write(
        "target.yaml",
        TARGET.replace("kubeflow.org/v1/PyTorchJob", "example.com/v1/Training"),
    );
    folder
        .run(r"run --target target.yaml --name ^job-kinds\.gang\.training$ --timeout-scale 0.3")
        .assert(1, &["is pending"]);
}

#[rstest]
#[case("template: $WORKER}", "template: {}}", "`$WORKER`")]
#[case("roles: spec.pytorch", "roles: spec.torch", "no path of `podSets`")]
#[case("type: Succeeded", "type: Running", "no other state has")]
#[case("suspend: spec", "suspends: spec", "suspends")]
fn a_description_that_cannot_work_is_refused(
    #[case] right: &str,
    #[case] wrong: &str,
    #[case] message: &str,
) {
    let folder = Folder::new();
    folder.write("target.yaml", TARGET.replace(right, wrong));
    folder
        .run("run --target target.yaml")
        .assert(2, &["target.yaml", message]);
}
