//! `--faults`: adds steps to a scenario that disturb the manager's requests.

use std::{fmt, rc::Rc};

use clap::ValueEnum;
use cucumber::gherkin;
use rand::{Rng, RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::IndexedRandom};
use sha2::{Digest, Sha256};

use super::plan::{CompiledScenario, PlannedCase};
use crate::steps::{Role, definition_of};
use kueue_conformance_checks::{Kind, kind};

/// With few faults a failure is easy to read, and quick to trace to one of them.
const MAX_FAULTS: usize = 3;
/// An action causes only a few writes, so a later number would often be met by none.
const MAX_WRITE: usize = 4;

/// A value of `--faults`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum FaultKind {
    /// Every kind
    All,
    /// Somebody else changes an object just before the manager does
    Conflict,
    /// A write is refused with 429
    Throttle,
    /// A write is refused with 500
    Error,
    /// A write is applied, and its answer is lost
    LostAnswer,
    /// A write is delayed
    Delay,
    /// The watch of one resource lags
    Lag,
    /// The watch of one resource expires
    Expiry,
    /// The manager is killed right after a write
    Crash,
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().unwrap_or_default().get_name())
    }
}

impl FaultKind {
    /// The kinds that a list names, with `all` spelled out.
    pub(crate) fn expand(given: &[Self]) -> Vec<Self> {
        let is_given =
            |it: &Self| *it != Self::All && (given.contains(it) || given.contains(&Self::All));
        Self::value_variants()
            .iter()
            .copied()
            .filter(is_given)
            .collect()
    }

    fn takes_time(self) -> bool {
        !matches!(self, Self::Conflict | Self::Error | Self::LostAnswer)
    }

    /// The text of a step with such a fault. `kinds` are the kinds whose watches matter, beside the usual ones.
    pub(crate) fn draw(
        self,
        random: &mut impl Rng,
        kinds: impl IntoIterator<Item = Kind>,
    ) -> String {
        let usual = [
            kind::WORKLOAD,
            kind::WORKLOAD,
            kind::WORKLOAD,
            kind::JOB,
            kind::CLUSTER_QUEUE,
        ];
        let kinds = Vec::from_iter(
            kinds
                .into_iter()
                .filter(|it| *it != kind::EVENT)
                .chain(usual),
        );
        let resource = kinds.choose(random).unwrap_or(&kind::WORKLOAD).plural;
        let effect = match self {
            Self::Lag => return format!("the implementation's watch of \"{resource}\" lags"),
            Self::Expiry => return format!("the implementation's watch of \"{resource}\" expires"),
            Self::Conflict => "meets a conflict",
            Self::Throttle => "is refused with 429",
            Self::Error | Self::All => "is refused with 500",
            Self::LostAnswer => "loses its answer",
            Self::Delay => "is delayed",
            Self::Crash => "is followed by a crash",
        };
        // Most writes are to the status of a queue, and the ones that matter are to Workloads.
        let to = if random.random_bool(0.5) {
            " to \"workloads\""
        } else {
            ""
        };
        let number = random.random_range(1..=MAX_WRITE);
        format!("write {number} of the implementation{to} {effect}")
    }
}

/// A step that was added, with the index of the scenario's own step that it comes before.
pub type Fault = (usize, String);

/// The faults of one case, with the scenario as it was written.
#[derive(Clone)]
pub struct Injection {
    pub original: Rc<CompiledScenario>,
    pub faults: Vec<Fault>,
}

impl Injection {
    /// Says where to add each step to get the same faults without `--faults`.
    pub fn describe(&self) -> String {
        let lines = self.faults.iter().filter_map(|(at, text)| {
            let next = self.original.scenario.steps.get(*at)?;
            Some(format!(
                "\n  before line {}: {:?} {text}",
                next.position.line, next.ty
            ))
        });
        lines.collect()
    }
}

/// The faults of one case, which depend only on the seed, the scenario and the repetition.
fn choose(
    compiled: &CompiledScenario,
    kinds: &[FaultKind],
    seed: u64,
    repetition: u32,
) -> Vec<Fault> {
    let key = format!("{seed} {} {repetition}", compiled.scenario.id);
    let mut random = Xoshiro256PlusPlus::from_seed(Sha256::digest(key).into());
    let (scenario, needs) = (&compiled.scenario, &compiled.script.needs);
    // A pause could make a timer of the scenario expire, or fall into one of its own faults.
    let mut kinds = FaultKind::expand(kinds);
    kinds.retain(|kind| !(needs.has_timers && kind.takes_time()));
    // A manager reports what it knows it has done, in events and in metrics that it keeps in memory.
    if needs.awaits_event || !needs.settings["metrics"].is_null() {
        kinds.retain(|kind| !matches!(kind, FaultKind::LostAnswer | FaultKind::Crash));
    }
    let is_action = |at: &usize| {
        definition_of(&scenario.steps[*at].value).is_some_and(|it| it.role == Role::Action)
    };
    let actions = Vec::from_iter((0..scenario.steps.len()).filter(is_action));
    let count = random.random_range(1..=MAX_FAULTS);
    let faults = (0..count).filter_map(|_| {
        // The first actions only create queues, so later ones are preferred.
        let at = actions
            .choose(&mut random)
            .max(actions.choose(&mut random))?;
        let kind = kinds.choose(&mut random)?;
        Some((*at, kind.draw(&mut random, needs.kinds.iter().copied())))
    });
    let mut faults = Vec::from_iter(faults.filter(|_| !scenario.platform));
    faults.sort();
    faults
}

impl PlannedCase {
    pub(super) fn inject(&mut self, kinds: &[FaultKind], seed: u64) {
        let faults = choose(&self.compiled, kinds, seed, self.case.repetition);
        self.set_faults(Injection {
            original: self.compiled.clone(),
            faults,
        });
    }

    /// Makes this a case of the original scenario with exactly these faults.
    pub(super) fn set_faults(&mut self, injection: Injection) {
        let mut scenario = injection.original.scenario.clone();
        for (at, text) in injection.faults.iter().rev() {
            let Some(next) = scenario.steps.get(*at) else {
                continue;
            };
            let step = gherkin::Step {
                keyword: format!("{:?} ", next.ty),
                ty: next.ty,
                value: text.clone(),
                // No step of the file is on the scenario's own line.
                position: gherkin::LineCol {
                    line: scenario.line,
                    col: 1,
                },
                span: next.span,
                docstring: None,
                table: None,
            };
            scenario.steps.insert(*at, step);
        }
        let compiled = CompiledScenario::new(scenario, injection.original.profile);
        if let (Some(compiled), Ok([tested, ..])) = (compiled, self.clusters.as_deref_mut()) {
            tested.proxied = true;
            (self.compiled, self.injection) = (Rc::new(compiled), Some(injection));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rstest::rstest;

    use super::*;
    use crate::suite::Source;

    fn faults_of(last_steps: &str, seed: u64) -> Vec<Fault> {
        let text = format!(
            "Feature: F\n@id.a\nScenario: A\nGiven a queue \"q\" with 1 cpu\nWhen Job \"a\" is submitted to \"q\"\n{last_steps}"
        );
        let path = "a.feature".to_owned();
        let compiled = CompiledScenario::generated(Source { path, text }, None).unwrap();
        choose(&compiled, &[FaultKind::All], seed, 1)
    }

    #[test]
    fn the_seed_decides_the_faults() {
        let faults = |seed| faults_of("Then Job \"a\" runs 1 pod", seed);
        assert_eq!(faults(1), faults(1));
        assert_ne!(faults(1), faults(2));
    }

    #[rstest]
    #[case::plain(
        "Then Job \"a\" runs 1 pod",
        "409 429 500 answer crash delayed expires lags"
    )]
    #[case::event(
        "Then Job \"a\" has an event \"Started\"",
        "409 429 500 delayed expires lags"
    )]
    #[case::timer(
        "And Job \"a\" is changed:\n| spec.activeDeadlineSeconds | 1 |\nThen Job \"a\" runs 1 pod",
        "409 500 answer"
    )]
    fn a_scenario_gets_no_fault_that_would_make_it_unfair(
        #[case] steps: &str,
        #[case] expected: &str,
    ) {
        let texts = (0..60)
            .flat_map(|seed| faults_of(steps, seed))
            .map(|(_, text)| text);
        let last_words = texts.map(|it| it.rsplit(' ').next().unwrap().replace("conflict", "409"));
        assert_eq!(
            Vec::from_iter(BTreeSet::from_iter(last_words)).join(" "),
            expected
        );
    }
}
