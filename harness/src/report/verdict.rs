//! Computes the verdict and the exit status from the results.

use std::{collections::HashMap, fmt, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Report, Standing};
use crate::{
    exit::Exit,
    outcome::{CaseResult, Outcome},
};

/// The overall result for the implementation or for the platform.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    /// Scenarios ran, and all of them passed or failed as expected.
    Passed,
    /// At least one scenario failed unexpectedly.
    Failed,
    /// Nothing failed, but the run is incomplete or tested nothing.
    NoVerdict,
}

/// The result of a scenario over all its repetitions. The variants go from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    /// The scenario was skipped.
    Skipped,
    /// The scenario passed.
    Passed,
    /// The scenario failed as the target expects.
    ExpectedFailure,
    /// At least one repetition has no verdict, and none failed.
    NoVerdict,
    /// Some repetitions failed, and others passed or failed as expected.
    Flaky,
    /// The scenario failed in every repetition that has a verdict, or in its only one.
    Failed,
}

impl Status {
    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Passed => "PASS",
            Self::Failed => "FAIL",
            Self::Flaky => "FLAKY",
            Self::ExpectedFailure => "XFAIL",
            Self::Skipped => "SKIP",
            Self::NoVerdict => "NO VERDICT",
        }
    }
}

impl From<&Outcome> for Status {
    fn from(outcome: &Outcome) -> Self {
        match outcome {
            Outcome::Passed => Self::Passed,
            Outcome::Failed(_) => Self::Failed,
            Outcome::ExpectedFailure { .. } => Self::ExpectedFailure,
            Outcome::Skipped { .. } => Self::Skipped,
            Outcome::NoVerdict { .. } => Self::NoVerdict,
        }
    }
}

/// The repetitions of one scenario on one Kubernetes version.
#[derive(Clone, Debug)]
pub struct ScenarioResult<'a> {
    /// The first repetition with the worst outcome.
    pub worst: &'a CaseResult,
    /// All repetitions, in order.
    pub repetitions: Vec<&'a CaseResult>,
}

impl ScenarioResult<'_> {
    /// Returns the status over all repetitions.
    pub fn status(&self) -> Status {
        let held = self.count(Status::Passed) + self.count(Status::ExpectedFailure);
        match Status::from(&self.worst.outcome) {
            Status::Failed if held > 0 => Status::Flaky,
            status => status,
        }
    }

    /// Counts the repetitions that have this status.
    pub fn count(&self, status: Status) -> usize {
        self.repetitions
            .iter()
            .filter(|result| Status::from(&result.outcome) == status)
            .count()
    }

    /// Returns the total duration of all repetitions.
    pub fn duration(&self) -> Duration {
        self.repetitions.iter().map(|result| result.duration).sum()
    }
}

/// The number of scenarios with each status. A scenario counts once for each Kubernetes version,
/// however often it was repeated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    /// Scenarios that passed.
    pub passed: usize,
    /// Scenarios that failed.
    pub failed: usize,
    /// Scenarios that failed in only some repetitions.
    pub flaky: usize,
    /// Scenarios that failed as expected.
    pub expected_failures: usize,
    /// Scenarios that were skipped.
    pub skipped: usize,
    /// Scenarios without a verdict.
    pub no_verdict: usize,
}

impl Counts {
    pub(super) fn of<'a>(scenarios: impl IntoIterator<Item = &'a ScenarioResult<'a>>) -> Self {
        let mut counts = Self::default();
        for scenario in scenarios {
            *match scenario.status() {
                Status::Passed => &mut counts.passed,
                Status::Failed => &mut counts.failed,
                Status::Flaky => &mut counts.flaky,
                Status::ExpectedFailure => &mut counts.expected_failures,
                Status::Skipped => &mut counts.skipped,
                Status::NoVerdict => &mut counts.no_verdict,
            } += 1;
        }
        counts
    }

    /// Whether no scenario was counted.
    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    fn has_only_skips(self) -> bool {
        self.skipped > 0 && Self { skipped: 0, ..self }.is_empty()
    }

    fn verdict(self, aborted: bool) -> Verdict {
        if self.failed + self.flaky > 0 {
            Verdict::Failed
        } else if aborted || self.no_verdict > 0 || self.passed + self.expected_failures == 0 {
            Verdict::NoVerdict
        } else {
            Verdict::Passed
        }
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed", self.passed)?;
        [
            (self.failed, "failed"),
            (self.flaky, "flaky"),
            (self.expected_failures, "failed as expected"),
            (self.skipped, "skipped"),
            (self.no_verdict, "without a verdict"),
        ]
        .into_iter()
        .filter(|&(count, _)| count > 0)
        .try_for_each(|(count, words)| write!(f, ", {count} {words}"))
    }
}

/// The scenarios of one Kubernetes version, about either the implementation or the platform.
pub(super) struct SuiteResult<'a> {
    pub kubernetes: &'a str,
    pub platform: bool,
    pub scenarios: Vec<ScenarioResult<'a>>,
}

impl SuiteResult<'_> {
    pub fn name(&self) -> String {
        let suffix = if self.platform { " (platform)" } else { "" };
        format!("Kubernetes {}{suffix}", self.kubernetes)
    }
}

impl Report {
    /// Groups the results by scenario and version, in order of first appearance.
    pub fn scenarios(&self) -> Vec<ScenarioResult<'_>> {
        let mut scenarios: Vec<ScenarioResult<'_>> = Vec::new();
        let mut positions = HashMap::new();
        for result in &self.results {
            let case = &result.case;
            let position = *positions
                .entry((&case.kubernetes, &case.id))
                .or_insert_with(|| {
                    scenarios.push(ScenarioResult {
                        worst: result,
                        repetitions: Vec::new(),
                    });
                    scenarios.len() - 1
                });
            let scenario = &mut scenarios[position];
            scenario.repetitions.push(result);
            if Status::from(&result.outcome) > Status::from(&scenario.worst.outcome) {
                scenario.worst = result;
            }
        }
        scenarios
    }

    pub(super) fn suites(&self) -> Vec<SuiteResult<'_>> {
        let mut suites: Vec<SuiteResult<'_>> = Vec::new();
        for scenario in self.scenarios() {
            let (kubernetes, platform) = (
                scenario.worst.case.kubernetes.as_str(),
                scenario.worst.case.platform,
            );
            match suites
                .iter_mut()
                .find(|suite| (suite.kubernetes, suite.platform) == (kubernetes, platform))
            {
                Some(suite) => suite.scenarios.push(scenario),
                None => suites.push(SuiteResult {
                    kubernetes,
                    platform,
                    scenarios: vec![scenario],
                }),
            }
        }
        suites
    }

    /// Counts the scenarios that test the implementation.
    pub fn counts(&self) -> Counts {
        Counts::of(
            self.scenarios()
                .iter()
                .filter(|scenario| !scenario.worst.case.platform),
        )
    }

    /// Counts the scenarios that test Kubernetes itself.
    pub fn platform_counts(&self) -> Counts {
        Counts::of(
            self.scenarios()
                .iter()
                .filter(|scenario| scenario.worst.case.platform),
        )
    }

    /// Returns the verdict on the implementation. `@platform` scenarios do not count towards it.
    pub fn verdict(&self) -> Verdict {
        self.counts().verdict(self.aborted.is_some())
    }

    /// Returns the verdict on Kubernetes itself, from the `@platform` scenarios.
    pub fn platform_verdict(&self) -> Verdict {
        self.platform_counts().verdict(self.aborted.is_some())
    }

    /// Returns the exit status of the run.
    pub fn exit(&self) -> Exit {
        let all = Counts::of(&self.scenarios());
        match all.verdict(self.why_no_verdict().is_some()) {
            Verdict::Failed => Exit::Failed,
            _ if self.unmet_requirement().is_some() => Exit::Failed,
            Verdict::Passed => Exit::Conformant,
            Verdict::NoVerdict => Exit::NoVerdict,
        }
    }

    /// Says why the run fails `--require`, if it does. A run that is merely incomplete has no
    /// verdict instead.
    pub fn unmet_requirement(&self) -> Option<String> {
        self.run.require?;
        let is_complete =
            self.why_no_verdict().is_none() && Counts::of(&self.scenarios()).no_verdict == 0;
        let is_refuted = (self.profiles().iter()).any(|it| it.standing == Standing::NotConformant);
        let shortfalls = self.shortfalls();
        (!shortfalls.is_empty() && (is_complete || is_refuted))
            .then(|| format!("--require conformant is not met: {}", shortfalls.join("; ")))
    }

    /// Says why the run as a whole has no verdict. Single cases without a verdict are not
    /// considered.
    pub(super) fn why_no_verdict(&self) -> Option<String> {
        let cause = if let Some(cause) = &self.aborted {
            cause
        } else if self.results.is_empty() {
            "no scenario ran"
        } else if Counts::of(&self.scenarios()).has_only_skips() {
            "every scenario was skipped"
        } else if self.counts().has_only_skips() {
            "every scenario about the implementation was skipped"
        } else if let Some(version) = self.skipped_version() {
            return Some(format!(
                "nothing was tested on Kubernetes {version}: its scenarios were skipped"
            ));
        } else {
            let untested = self.untested_profile()?;
            return Some(format!(
                "the profile {untested} was asked for, and none of its required scenarios could run"
            ));
        };
        Some(cause.to_owned())
    }

    /// Returns a selected version on which everything was skipped. Shards are exempt, because one
    /// may be assigned only skipped cases.
    pub(super) fn skipped_version(&self) -> Option<&str> {
        let suites = self.suites();
        let counts = |version: &str, platform: bool| {
            let same =
                (suites.iter()).filter(|it| (it.kubernetes, it.platform) == (version, platform));
            Counts::of(same.flat_map(|suite| &suite.scenarios))
        };
        let is_skipped = |version: &&str| match counts(version, false) {
            none if none.is_empty() => counts(version, true).has_only_skips(),
            some => some.has_only_skips(),
        };
        let skipped = self.versions().into_iter().find(is_skipped);
        skipped.filter(|_| !self.run.is_part())
    }

    fn untested_profile(&self) -> Option<&String> {
        let is_tested = |name: &String| {
            self.results.iter().any(|CaseResult { case, outcome, .. }| {
                case.profile.as_ref() == Some(name)
                    && case.optional.is_empty()
                    && Status::from(outcome) != Status::Skipped
            })
        };
        let mut requested = self
            .run
            .requested_profiles
            .iter()
            .filter(|_| self.run.why_no_claim().is_none());
        requested.find(|name| !is_tested(name))
    }
}
