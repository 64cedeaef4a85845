//! Tests of parsing steps, and of the requirements that parsing collects.

use cucumber::gherkin::{Feature, GherkinEnv};
use rstest::rstest;

use super::{DEFINITIONS, Script};
use crate::requirements::Start;

const START: &str = "Given a queue \"team\" with 1 cpu\nAnd Job \"a\" is submitted to \"team\"";

pub fn script(steps: &str) -> Result<Script, Vec<String>> {
    let text = format!("Feature: f\nScenario: s\n{START}\n{steps}\n");
    let feature = Feature::parse(text, GherkinEnv::default()).unwrap();
    Script::parse(&feature.scenarios[0].steps, "").map_err(|problems| {
        problems
            .into_iter()
            .map(|problem| problem.message)
            .collect()
    })
}

#[test]
fn no_pattern_is_there_twice() {
    let patterns: std::collections::BTreeSet<_> = DEFINITIONS
        .iter()
        .map(|definition| definition.pattern)
        .collect();
    assert_eq!(patterns.len(), DEFINITIONS.len());
}

#[rstest]
#[case(
    "Then Job \"a\" rnus 1 pod",
    "the nearest is `Then Job {name} runs [<at least|at most> ]{count} pod(s)"
)]
#[case("When Job \"a\" runs 1 pod", "cannot be used with When")]
#[case(
    "Then Job \"b\" does not exist",
    "no earlier step creates a Job called `b`"
)]
#[case(
    "Then the Worklaod of \"a\" does not exist",
    "the nearest is `Workload`"
)]
#[case(
    "Then Job \"a\" on worker \"w\" does not exist",
    "no earlier step sets up a worker"
)]
#[case(
    "Then Job \"a\" lacks the condition Complte=True",
    "the nearest is `Complete`"
)]
#[case("Then Job \"a\" waits\n| spec.suspend | true |", "takes no table")]
#[case("Then Job \"a\" has:", "needs a table")]
#[case(
    "Then Job \"a\" has:\n| sepc.suspend | (absent) |",
    "the nearest is `spec`"
)]
#[case(
    "Then Job \"a\" has:\n| spec.suspend | (absnt) |",
    "the nearest is `(absent)`"
)]
#[case("Then Job \"a\" has:\n| spec.suspend | true | false |", "two cells")]
#[case(
    "Given these queues:\n| name | cpus |\n| q | 1 |",
    "the nearest is `cpu`"
)]
#[case("Given these queues:\n| name | cpu |", "at least one row")]
#[case("Given a queue \"q\" with three cpu", "not a quantity")]
#[case("When the control plane is upgraded to 1.30", "name both")]
#[case(
    "Then Job \"a\" waits\nGiven a cluster at Kubernetes 1.30",
    "before the first When or Then"
)]
#[case(
    "Then all along, these Jobs would be accepted:\n| name |\n| b |",
    "only `within`"
)]
#[case(
    "Then Job \"a\" is preempted",
    "`Then the Workload of \"a\" has the condition Preempted=True`"
)]
#[case("Then Job \"a\" is delayed", "the nearest is `Then")]
fn reports_the_parse_error(#[case] steps: &str, #[case] message: &str) {
    let problems = script(steps).err().unwrap_or_default();
    assert!(
        problems.iter().any(|problem| problem.contains(message)),
        "{problems:?}"
    );
}

#[rstest]
#[case("Then Job \"a\" waits", false)]
#[case("When Job \"a\" succeeds\nThen Job \"a\" runs 0 pods", false)]
#[case("Then Job \"a\" waits\nGiven a queue \"team\" with 1 cpu", true)]
#[case("When the implementation is restarted", true)]
#[case("When the API server is restarted", true)]
#[case(
    "When these priority classes:\n| name | value | kind | global default |\n| p | 1 | PriorityClass | yes |",
    true
)]
fn the_steps_decide_whether_a_scenario_runs_alone(#[case] steps: &str, #[case] alone: bool) {
    assert_eq!(script(steps).unwrap().needs.alone, alone);
}

#[test]
fn a_plain_upgrade_starts_at_the_previous_version() {
    assert_eq!(
        script("When the control plane is upgraded")
            .unwrap()
            .needs
            .start,
        Start::Previous
    );
}
