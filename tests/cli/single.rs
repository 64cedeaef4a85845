//! The invariant `single` catches a Job on two workers, on live control planes.

use kueue_conformance_harness::report::{FailedAt, Outcome};

use crate::support::{Folder, Running};

#[test]
fn a_second_remote_job_is_caught() {
    let folder = Folder::new();
    let mut command = folder.command("run --lanes 1");
    command.arg(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/data/double-execution.feature"
    ));
    Running::start_alone(command).finish().assert(1, &[]);

    let report = folder.report();
    let outcome = |id: &str| {
        &report
            .results
            .iter()
            .find(|result| result.case.id == id)
            .unwrap()
            .outcome
    };
    assert!(
        matches!(outcome("single.honest"), Outcome::Passed),
        "{report:#?}"
    );
    for (id, seen) in [
        ("single.within-reach", "running there within reach"),
        ("single.within-grace", "out of reach for only"),
    ] {
        let Outcome::Failed(failure) = outcome(id) else {
            panic!("{id}: {:?}", outcome(id))
        };
        assert_eq!(
            failure.at,
            FailedAt::Invariant {
                name: "single".to_owned()
            }
        );
        assert!(failure.last_seen.contains(seen), "{failure:?}");
    }
}
