//! Managers that must not pass, on live control planes. This program is also each of them.

mod manager;
mod script;
#[path = "../support/mod.rs"]
mod support;
mod witness;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use support::{Folder, Running};

use kueue_conformance_checks::liveness;
use kueue_conformance_harness::{
    capability,
    report::{FailedAt, Outcome, Report},
    util::yaml,
};
use libtest_mimic::{Arguments, Failed, Trial};
use serde_json::json;

fn main() {
    let arguments: Vec<_> = std::env::args().collect();
    match arguments
        .iter()
        .map(String::as_str)
        .collect::<Vec<_>>()
        .as_slice()
    {
        [_, "rogue", "--config", _, "--kubeconfig", kubeconfig, ..] => {
            manager::run(Path::new(kubeconfig))
        }
        [_, "idle", "--config", ..] => loop {
            std::thread::park();
        },
        _ => {
            let trials = vec![
                Trial::test(
                    "each_invariant_catches_a_rogue_writer",
                    each_invariant_catches_a_rogue_writer,
                ),
                Trial::test(
                    "each_promise_catches_a_rogue_manager",
                    each_promise_catches_a_rogue_manager,
                ),
                Trial::test(
                    "each_request_fault_has_its_effect",
                    each_request_fault_has_its_effect,
                ),
                Trial::test(
                    "a_failure_names_the_one_fault_that_caused_it",
                    a_failure_names_the_one_fault_that_caused_it,
                ),
                Trial::test(
                    "a_manager_that_does_nothing_fails",
                    a_manager_that_does_nothing_fails,
                ),
            ];
            libtest_mimic::run(&Arguments::from_args(), trials).exit();
        }
    }
}

fn verdict(outcome: &Outcome) -> String {
    match outcome {
        Outcome::Failed(failure) => match &failure.at {
            FailedAt::Invariant { name } => name.clone(),
            _ => format!("{failure:?}"),
        },
        other => format!("{other:?}"),
    }
}

fn each_promise_catches_a_rogue_manager() -> Result<(), Failed> {
    let [promises, dispatch, topology] = ["promises", "dispatch", "topology"]
        .map(|it| format!("{}/tests/rogue/{it}.feature", env!("CARGO_MANIFEST_DIR")));
    let report = run(
        "rogue",
        &[&promises, &dispatch, &topology, "--timeout-scale", "0.3"],
        1,
    )?;
    let mut uncaught = BTreeSet::from_iter(liveness::promises().map(|it| it.name));
    // `violations.feature` has its case.
    uncaught.remove("books");
    for result in &report.results {
        let promise = result.case.name.split(':').next().unwrap_or_default();
        let expected = if promise == "none" { "Passed" } else { promise };
        assert_eq!(verdict(&result.outcome), expected, "{result:#?}");
        uncaught.remove(promise);
    }
    assert_eq!(uncaught, BTreeSet::new());
    Ok(())
}

fn each_invariant_catches_a_rogue_writer() -> Result<(), Failed> {
    let report = run(
        "rogue",
        &[concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/rogue/violations.feature"
        )],
        1,
    )?;
    let found: BTreeMap<_, _> = report
        .results
        .iter()
        .map(|result| (result.case.id.as_str(), verdict(&result.outcome)))
        .collect();
    let expected = [
        ("rogue.honest", "Passed"),
        ("rogue.over-quota", "quota"),
        ("rogue.unadmitted", "gate"),
        ("rogue.finished", "final"),
        ("rogue.deactivated", "final"),
        ("rogue.unreserved", "checks"),
        ("rogue.unbooked", "books"),
    ];
    assert_eq!(
        found,
        expected
            .map(|(id, verdict)| (id, verdict.to_owned()))
            .into()
    );
    Ok(())
}

const REQUEST_FAULTS: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/rogue/request-faults.feature"
);

fn each_request_fault_has_its_effect() -> Result<(), Failed> {
    let report = run("rogue", &[REQUEST_FAULTS], 0)?;
    assert_eq!(report.counts().passed, 9);
    Ok(())
}

fn a_failure_names_the_one_fault_that_caused_it() -> Result<(), Failed> {
    let options = "--name ^no-faults$ --faults error --seed 1 --repeat 6 --timeout-scale 0.1";
    let report = run(
        "rogue",
        &Vec::from_iter(options.split(' ').chain([REQUEST_FAULTS])),
        1,
    )?;
    let failures = Vec::from_iter(report.results.iter().filter_map(|it| it.outcome.failure()));
    assert!((1..6).contains(&failures.len()), "{failures:#?}");
    for failure in failures {
        let (_, faults) = failure
            .last_seen
            .split_once("The fewest faults that made it fail:")
            .unwrap();
        assert_eq!(faults.matches("is refused with 500").count(), 1, "{faults}");
    }
    Ok(())
}

fn a_manager_that_does_nothing_fails() -> Result<(), Failed> {
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/features/jobs");
    let report = run(
        "idle",
        &[
            sample,
            "--tags",
            "@core",
            "--timeout-scale",
            "0.05",
            "--lanes",
            "2",
        ],
        1,
    )?;
    assert!(report.results.len() >= 2);
    let spared: Vec<_> = report
        .results
        .iter()
        .filter(|result| !matches!(result.outcome, Outcome::Failed(_)))
        .collect();
    assert!(spared.is_empty(), "{spared:#?}");
    Ok(())
}

/// Runs against this program in the given role, with the reference's CRDs and RBAC and no webhooks.
fn run(role: &str, arguments: &[&str], status: i32) -> Result<Report, Failed> {
    let mut objects = yaml::documents(&kueue_conformance_controller::manifests::render()?)?;
    objects.retain(|object| object["webhooks"].is_null());
    let mut capabilities = capability::assumed();
    capabilities.insert("topology".to_owned());
    let target = json!({"command": std::env::current_exe()?, "arguments": [role], "waitForReady": false, "capabilities": capabilities});
    let folder = Folder::new();
    folder.with_target(target, &objects);

    let mut command = folder.command("run --target target.yaml");
    command.args(arguments);
    Running::start_alone(command).finish().assert(status, &[]);
    Ok(folder.report())
}
