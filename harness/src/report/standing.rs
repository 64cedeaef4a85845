//! Computes the standing of each profile on each Kubernetes version.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Counts, Report, ScenarioResult, Status};
use crate::{
    outcome::{CaseResult, FailedAt, Lack, NAMED_VERSIONS, Outcome},
    suite::profile,
};

/// How far an implementation conforms to a profile. The values go from best to worst.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
pub enum Standing {
    /// Every required scenario that applies to this version passed, and no optional one failed.
    Conformant,
    /// No required scenario failed, but one did not run, or an optional one failed or has no verdict.
    Partial,
    /// A required scenario failed, even if as expected, or needs a capability that the target does
    /// not claim, or the manager crashed.
    NotConformant,
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Conformant => "conformant",
            Self::Partial => "partial",
            Self::NotConformant => "not conformant",
        })
    }
}

/// The combined result of the scenarios of an optional capability.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Support {
    /// At least one scenario passed, and all that apply did.
    Passed,
    /// A scenario failed, even if as expected.
    Failed,
    /// The target does not claim the capability, or some of its scenarios could not run.
    Untested,
}

/// The result of one profile on one Kubernetes version.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProfileResult {
    /// The name of the profile.
    pub profile: String,
    /// The Kubernetes version.
    pub kubernetes: String,
    /// How far the implementation conforms to the profile.
    pub standing: Standing,
    /// The counts of the profile's required scenarios.
    pub required: Counts,
    /// The result of each optional capability.
    pub capabilities: BTreeMap<String, Support>,
    /// The scenarios that keep the profile from being conformant.
    pub obstacles: Vec<Remark>,
    /// The provisional scenarios that failed. They do not decide the standing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deviations: Vec<Remark>,
    /// The scenarios that were skipped.
    pub skipped: Vec<Remark>,
}

/// A scenario, with the reason why it did not pass.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Remark {
    /// The scenario's id.
    pub scenario: String,
    /// Why it did not pass.
    pub reason: String,
}

impl Report {
    /// Returns the result of each profile on each version. There are none if the run was filtered,
    /// or is one of several shards.
    pub fn profiles(&self) -> Vec<ProfileResult> {
        if self.run.why_no_claim().is_some() {
            return Vec::new();
        }
        let (scenarios, versions) = (self.scenarios(), self.versions());
        let mut results = Vec::new();
        for version in &versions {
            for name in self.profile_names() {
                let is_member = |scenario: &ScenarioResult| {
                    scenario.worst.case.profile.as_deref() == Some(name)
                };
                // A case that did not run on a selected version counts for all of them. It named
                // its own versions, or ran on one that an upgrade only passed through.
                let counts = |scenario: &&ScenarioResult| {
                    let ran_on = scenario.worst.case.kubernetes.as_str();
                    (is_member(scenario) || is_crash(scenario))
                        && (ran_on == *version || !versions.contains(&ran_on))
                };
                let counted: Vec<_> = scenarios.iter().filter(counts).collect();
                if counted.iter().any(|scenario| {
                    is_member(scenario) && scenario.worst.case.kubernetes == *version
                }) {
                    results.push(self.profile_result(name, version, &counted));
                }
            }
        }
        results
    }

    /// Lists what keeps the selected profiles from being conformant on every selected version.
    pub(super) fn shortfalls(&self) -> Vec<String> {
        let results = self.profiles();
        if results.is_empty() {
            let why = self.run.why_no_claim().map(|why| format!(", as {why}"));
            return vec![format!(
                "the run claims no profile{}",
                why.unwrap_or_default()
            )];
        }
        let lower = results
            .iter()
            .filter(|it| it.standing != Standing::Conformant);
        let mut shortfalls: Vec<_> = lower
            .map(|it| format!("{} on {} is {}", it.profile, it.kubernetes, it.standing))
            .collect();
        for version in self.versions() {
            let has_standing = |name: &&String| {
                (results.iter()).any(|it| it.profile == **name && it.kubernetes == version)
            };
            let absent = self
                .run
                .requested_profiles
                .iter()
                .filter(|name| !has_standing(name));
            shortfalls.extend(absent.map(|name| format!("{name} has no standing on {version}")));
        }
        shortfalls
    }

    /// Returns the selected Kubernetes versions, in order of first appearance.
    pub fn versions(&self) -> Vec<&str> {
        let mut versions = Vec::new();
        for case in self.results.iter().map(|result| &result.case) {
            let version = case.kubernetes.as_str();
            if !case.file.is_empty() && version != NAMED_VERSIONS && !versions.contains(&version) {
                versions.push(version);
            }
        }
        versions
    }

    /// Returns the profile names in the documented order. A report from another release may have
    /// unknown names, which come first.
    pub(super) fn profile_names(&self) -> Vec<&str> {
        let mut names: Vec<_> = self
            .results
            .iter()
            .filter_map(|result| result.case.profile.as_deref())
            .collect();
        names.sort_by_key(|name| {
            (
                profile::known()
                    .iter()
                    .position(|known| known.name == *name),
                *name,
            )
        });
        names.dedup();
        names
    }

    fn profile_result(
        &self,
        name: &str,
        version: &str,
        scenarios: &[&ScenarioResult],
    ) -> ProfileResult {
        let remarks_for = |wanted: &dyn Fn(&ScenarioResult) -> bool| {
            let remark = |scenario: &&ScenarioResult| Remark {
                scenario: scenario.worst.case.id.clone(),
                reason: scenario.headline(),
            };
            scenarios
                .iter()
                .filter(|scenario| wanted(scenario))
                .map(remark)
                .collect()
        };
        let deciding = Vec::from_iter(scenarios.iter().copied().filter(|it| !is_provisional(it)));
        let required = Counts::of(
            deciding
                .iter()
                .copied()
                .filter(|scenario| is_required(scenario)),
        );
        let is_unproven = self.aborted.is_some() || required.passed == 0;
        let best = if is_unproven {
            Standing::Partial
        } else {
            Standing::Conformant
        };
        ProfileResult {
            profile: name.to_owned(),
            kubernetes: version.to_owned(),
            standing: scenarios
                .iter()
                .map(|scenario| best_standing(scenario))
                .fold(best, Ord::max),
            capabilities: capabilities(&deciding),
            deviations: remarks_for(&|it| {
                is_provisional(it) && it.worst.outcome.failure().is_some()
            }),
            obstacles: remarks_for(&|scenario| best_standing(scenario) != Standing::Conformant),
            skipped: remarks_for(&|scenario| scenario.status() == Status::Skipped),
            required,
        }
    }
}

fn is_required(scenario: &ScenarioResult) -> bool {
    scenario.worst.case.optional.is_empty()
}

/// A crash of the manager counts in any scenario.
fn is_provisional(scenario: &ScenarioResult) -> bool {
    let mut failures = scenario
        .repetitions
        .iter()
        .filter_map(|it| it.outcome.failure());
    scenario.worst.case.is_provisional() && failures.all(|it| it.at != FailedAt::Crash)
}

fn is_crash(scenario: &ScenarioResult) -> bool {
    scenario.worst.case.file.is_empty()
        && matches!(&scenario.worst.outcome, Outcome::Failed(failure) if failure.at == FailedAt::Crash)
}

/// Returns the best standing that a profile can have with this result.
fn best_standing(scenario: &ScenarioResult) -> Standing {
    let allowed = |result: &&CaseResult| match (&result.outcome, is_required(scenario)) {
        (
            Outcome::Passed
            | Outcome::Skipped {
                lacks: Lack::Version,
                ..
            },
            _,
        )
        | (Outcome::Skipped { .. }, false) => Standing::Conformant,
        (
            Outcome::NoVerdict { .. }
            | Outcome::Skipped {
                lacks: Lack::Means, ..
            },
            _,
        )
        | (_, false) => Standing::Partial,
        (_, true) => Standing::NotConformant,
    };
    scenario
        .repetitions
        .iter()
        .filter(|_| !is_provisional(scenario))
        .map(allowed)
        .fold(Standing::Conformant, Ord::max)
}

fn capabilities(scenarios: &[&ScenarioResult]) -> BTreeMap<String, Support> {
    let support = |name: &String| {
        let own = scenarios
            .iter()
            .filter(|scenario| scenario.worst.case.optional.contains(name));
        let outcomes: Vec<_> = own
            .flat_map(|scenario| &scenario.repetitions)
            .map(|result| &result.outcome)
            .collect();
        let any = |is_such: fn(&&Outcome) -> bool| outcomes.iter().any(is_such);
        if any(|outcome| outcome.failure().is_some()) {
            Support::Failed
        } else if any(|outcome| {
            matches!(
                outcome,
                Outcome::NoVerdict { .. }
                    | Outcome::Skipped {
                        lacks: Lack::Means,
                        ..
                    }
            )
        }) || !any(|outcome| **outcome == Outcome::Passed)
        {
            Support::Untested
        } else {
            Support::Passed
        }
    };
    let names = scenarios
        .iter()
        .flat_map(|scenario| &scenario.worst.case.optional);
    names.map(|name| (name.clone(), support(name))).collect()
}
