//! The suite can fail: each scenario in `tests/wrong` expects something untrue of the reference
//! controller, and must fail at that step. It is the last one, unless a tag `@fails-at.N` says otherwise.

use std::{collections::BTreeSet, path::PathBuf};

use kueue_conformance_harness::{
    report::{FailedAt, Outcome, StepStatus},
    steps::{DEFINITIONS, Role, definition_of},
    suite::{self, Scenario, Suite},
};

use crate::support::{Folder, Running};

fn folder() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/wrong")
}

fn scenarios() -> Vec<Scenario> {
    Suite::load(suite::read(&[folder()]).unwrap())
        .unwrap()
        .scenarios
}

fn wrong_step(scenario: &Scenario) -> usize {
    let tagged = scenario
        .tags
        .iter()
        .find_map(|tag| tag.strip_prefix("fails-at.")?.parse::<usize>().ok());
    tagged.unwrap_or(scenario.steps.len()) - 1
}

#[test]
fn every_expectation_has_a_wrong_use() {
    let scenarios = scenarios();
    let used: BTreeSet<_> = scenarios
        .iter()
        .map(|scenario| {
            definition_of(&scenario.steps[wrong_step(scenario)].value)
                .unwrap()
                .pattern
        })
        .collect();
    let expectations = DEFINITIONS
        .iter()
        .filter(|definition| definition.role == Role::Outcome);
    let missing: Vec<_> = expectations
        .map(|definition| definition.pattern)
        .filter(|pattern| !used.contains(pattern))
        .collect();
    assert_eq!(missing, [""; 0]);
}

#[test]
fn each_wrong_expectation_fails_at_its_step() {
    let work = Folder::new();
    let mut command = work.command("run");
    command.arg(folder());
    Running::start_alone(command).finish().assert(1, &[]);

    let (report, out) = (work.report(), work.path("reports"));
    let scenarios = scenarios();
    assert_eq!(report.results.len(), scenarios.len());
    for scenario in &scenarios {
        let result = report
            .results
            .iter()
            .find(|result| result.case.id == scenario.id)
            .unwrap();
        let (at, details) = (wrong_step(scenario), result.details(&out));
        let step = FailedAt::Step {
            text: scenario.steps[at].value.clone(),
            line: scenario.steps[at].position.line,
        };
        let Outcome::Failed(failure) = &result.outcome else {
            panic!("{} did not fail: {:?}", scenario.id, result.outcome)
        };
        assert_eq!(
            (&failure.at, result.steps[at].status),
            (&step, StepStatus::Failed),
            "{details}"
        );
        assert!(
            !failure.expected.is_empty() && !failure.last_seen.is_empty(),
            "{details}"
        );
    }

    let waiting = report
        .results
        .iter()
        .find(|result| result.case.id == "wrong.runs-while-waiting")
        .unwrap();
    assert!(
        waiting
            .details(&out)
            .contains("QuotaReserved=False/Pending")
    );
    let evidence = out.join(waiting.evidence.as_ref().unwrap());
    for (file, content) in [
        ("objects.yaml", "kind: Workload"),
        ("events.txt", "CreatedWorkload"),
        ("history.jsonl", "\"formatVersion\":1"),
    ] {
        assert!(
            std::fs::read_to_string(evidence.join(file))
                .unwrap()
                .contains(content),
            "{file}"
        );
    }
    assert!(
        evidence.join("manager.log").is_file() && evidence.join("kube-apiserver.log").is_file()
    );
}
