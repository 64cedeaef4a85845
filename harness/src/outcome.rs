//! The results and events that a run hands to its reports. Serialised, they make up `report.json`.

mod upgrade;

use std::{collections::BTreeMap, fmt, path::PathBuf, time::Duration};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use upgrade::Upgrade;

use crate::text;

/// The version label of cases that choose their own Kubernetes versions, and so run only once.
pub(crate) const NAMED_VERSIONS: &str = "named versions";

/// The tag of a scenario that no release of Kueue passes.
pub(crate) const PROVISIONAL: &str = "provisional";

/// One run of one scenario on one Kubernetes version.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Case {
    /// The scenario's id, from its `@id.` tag.
    pub id: String,
    /// The scenario's name.
    pub name: String,
    /// The name of the scenario's feature.
    pub feature: String,
    /// The area of the suite that the feature belongs to.
    pub area: String,
    /// The path of the feature file. It is empty for a case that reports a crash of the manager.
    pub file: String,
    /// The line on which the scenario starts.
    pub line: usize,
    /// The scenario's tags.
    pub tags: Vec<String>,
    /// Whether the scenario tests Kubernetes itself rather than the implementation.
    pub platform: bool,
    /// The Kubernetes version, or "named versions" if the scenario chooses its own.
    pub kubernetes: String,
    /// Which repetition of the scenario this is, counted from 1.
    pub repetition: u32,
    /// The profile that the case counts towards on this version.
    #[serde(default)]
    pub profile: Option<String>,
    /// The capabilities that the case needs beyond its profile's. If there are none, the profile
    /// requires the case.
    #[serde(default)]
    pub optional: Vec<String>,
    /// The page that makes the promise which the scenario tests.
    #[serde(
        default,
        rename = "promisedBy",
        skip_serializing_if = "Option::is_none"
    )]
    pub promised_by: Option<String>,
}

impl Case {
    /// Whether no release of Kueue passes the scenario, so that it does not decide a standing.
    pub fn is_provisional(&self) -> bool {
        self.tags.iter().any(|tag| tag == PROVISIONAL)
    }

    /// Identifies the case within a run.
    pub(crate) fn key(&self) -> (&str, &str, u32) {
        (&self.kubernetes, &self.id, self.repetition)
    }
}

/// Where and how a scenario failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    /// What failed.
    pub at: FailedAt,
    /// What should have happened.
    pub expected: String,
    /// What was last observed instead.
    pub last_seen: String,
    /// The reasons that the scenario's pending Workloads give for waiting.
    pub waiting: Vec<String>,
    /// When the offending write was seen, or else when the scenario ended.
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    pub moment: Option<Timestamp>,
}

/// The part of a scenario that failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum FailedAt {
    /// A step failed.
    Step {
        /// The text of the step, without its keyword.
        text: String,
        /// The step's line in the feature file.
        line: usize,
    },
    /// An invariant was violated.
    Invariant {
        /// The name of the invariant.
        name: String,
    },
    /// The implementation's manager exited unexpectedly.
    Crash,
    /// The scenario passed, although it is listed as an expected failure.
    UnexpectedPass,
}

impl fmt::Display for FailedAt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Step { text, .. } => write!(f, "step failed: {text}"),
            Self::Invariant { name } => write!(f, "invariant broken: {name}"),
            Self::Crash => f.write_str("the manager crashed"),
            Self::UnexpectedPass => f.write_str("passed, but is listed as an expected failure"),
        }
    }
}

/// How a case ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "status", rename_all = "camelCase")]
pub enum Outcome {
    /// Every step passed and every invariant held.
    Passed,
    /// The case failed, and the target does not list that failure as expected.
    Failed(Failure),
    /// The case failed only in ways that the target lists as expected.
    ExpectedFailure {
        /// The first failure.
        failure: Failure,
        /// The cause that the target file gives.
        reason: String,
        /// Other places where the scenario failed as expected.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        also: Vec<FailedAt>,
    },
    /// The case was not run, or its result does not count.
    Skipped {
        /// Why the case was skipped.
        reason: String,
        /// What was missing.
        #[serde(default)]
        lacks: Lack,
    },
    /// The cluster, the machine or the harness had a problem, so the case says nothing about the
    /// implementation.
    NoVerdict {
        /// What went wrong.
        cause: String,
    },
}

impl Outcome {
    /// Returns the failure, whether or not it was expected.
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Failed(failure) | Self::ExpectedFailure { failure, .. } => Some(failure),
            _ => None,
        }
    }
}

/// What was missing for a skipped scenario to run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Lack {
    /// The target does not claim a capability that the scenario needs.
    Capability,
    /// The scenario does not apply to this Kubernetes version.
    Version,
    /// The scenario applies, but the backend or the options do not allow it to run.
    #[default]
    Means,
}

/// The result of one case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CaseResult {
    /// The case that ran.
    pub case: Case,
    /// How the case ended.
    pub outcome: Outcome,
    /// How long the case took.
    #[serde(rename = "milliseconds", with = "milliseconds")]
    #[schemars(with = "u64")]
    pub duration: Duration,
    /// The results of the steps, in order.
    pub steps: Vec<StepResult>,
    /// The folder with the case's history and logs, relative to the report folder.
    pub evidence: Option<PathBuf>,
    /// The release of Kubernetes that the case selected, if it ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<String>,
    /// Every failure of the case, expected or not. It is empty if they are not all known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<Failure>,
    /// A built-in target that expects the failure, although the tested one does not.
    #[serde(
        default,
        rename = "explainedBy",
        skip_serializing_if = "Option::is_none"
    )]
    pub explained_by: Option<Explanation>,
}

/// The cause that a built-in target gives for a failure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Explanation {
    /// The name of the target.
    pub target: String,
    /// The reason in its entry.
    pub reason: String,
}

impl CaseResult {
    /// Creates the result of a case in which no step ran.
    pub(crate) fn without_steps(case: Case, outcome: Outcome) -> Self {
        Self {
            case,
            outcome,
            duration: Duration::ZERO,
            steps: Vec::new(),
            evidence: None,
            release: None,
            failures: Vec::new(),
            explained_by: None,
        }
    }
}

/// The result of one step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StepResult {
    /// The text of the step, with its keyword.
    pub text: String,
    /// The step's line in the feature file.
    pub line: usize,
    /// The rows of the step's table. They are kept only for a case that did not pass.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub table: Vec<Vec<String>>,
    /// How the step ended.
    pub status: StepStatus,
    /// Whether the step injects a fault, such as an upgrade, a restart or a lost connection.
    #[serde(default)]
    pub fault: bool,
    /// When the step started, if it ran.
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    pub started: Option<Timestamp>,
    /// How long the step took.
    #[serde(rename = "milliseconds", with = "milliseconds")]
    #[schemars(with = "u64")]
    pub duration: Duration,
}

/// How a step ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum StepStatus {
    /// The step passed.
    Passed,
    /// The step failed.
    Failed,
    /// The step was not reached, or ended without a verdict.
    NotRun,
}

/// Something that happened during a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(
    clippy::large_enum_variant,
    reason = "events are handled one by one, and not stored"
)]
pub enum Event {
    /// A message for the user.
    Note(String),
    /// The harness changed something that the user gave. The report lists each change once.
    Override(Override),
    /// A rehearsal reached its end, with these effects of its upgrades.
    Rehearsed(Vec<Upgrade>),
    /// A case started.
    CaseStarted(Case),
    /// A step with this text started.
    StepStarted(Case, String),
    /// A case finished or was skipped.
    CaseFinished(CaseResult),
}

/// What a run tested, and with which options.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunInfo {
    /// The name of the implementation under test.
    pub target: String,
    /// The version of the implementation, if it is known.
    #[serde(default)]
    pub target_version: Option<String>,
    /// The defects that the target file tells the invariants to ignore, each with its cause.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tolerated_defects: BTreeMap<String, String>,
    /// The options that chose the target, under the keys that a target file has for them.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub target_options: Map<String, Value>,
    /// Whether `--faults` was given.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_faults: bool,
    /// The upgrades of a rehearsal, in their order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub upgrades: Vec<Upgrade>,
    /// The differences between what the user gave and what was tested.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<Override>,
    /// The suite that was run.
    #[serde(default)]
    pub suite: SuiteInfo,
    /// The command line of the run.
    pub command: Vec<String>,
    /// Shell commands that repeat the run, including all of its shards.
    #[serde(default)]
    pub repeat_with: Vec<String>,
    /// The profiles that were selected with `--profile`.
    #[serde(default)]
    pub requested_profiles: Vec<String>,
    /// The standing that every selected profile must reach, from `--require`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub require: Option<Requirement>,
    /// The filters that selected scenarios, other than `--profile`. A filtered run claims no
    /// profile.
    #[serde(default)]
    pub filters: Vec<String>,
    /// Which shard this run is, if `--shard` was given.
    #[serde(default)]
    pub shard: Option<ShardInfo>,
}

impl RunInfo {
    /// Returns the target's name and version.
    pub fn title(&self) -> String {
        match &self.target_version {
            Some(version) => format!("{} {version}", self.target),
            None => self.target.clone(),
        }
    }

    /// Adds an override, unless it is already listed.
    pub(crate) fn add_override(&mut self, changed: Override) {
        let changed = changed.without_credentials();
        if !self.overrides.contains(&changed) {
            self.overrides.push(changed);
        }
    }

    /// Returns the names of the tolerated defects, or "none".
    pub(crate) fn tolerated(&self) -> String {
        match self.tolerated_defects.is_empty() {
            true => "none".to_owned(),
            false => Vec::from_iter(self.tolerated_defects.keys().cloned()).join(", "),
        }
    }

    /// Whether the run is one of several shards.
    pub(crate) fn is_part(&self) -> bool {
        self.shard.as_ref().is_some_and(|shard| shard.count > 1)
    }

    /// Says why the run cannot claim conformance to any profile, if it cannot.
    pub(crate) fn why_no_claim(&self) -> Option<String> {
        if !self.filters.is_empty() {
            return Some(format!(
                "its scenarios were chosen by {}",
                self.filters.join(" and ")
            ));
        }
        self.is_part()
            .then(|| "it is one shard; `report` merges them".to_owned())
    }
}

/// A value of `--require`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "camelCase")]
pub enum Requirement {
    /// Every selected profile must be conformant
    Conformant,
}

/// A setting, argument or object that the harness changed, added or dropped.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Override {
    /// The name of the target that the change applies to.
    pub target: String,
    /// The setting, argument or object that was changed.
    pub what: String,
    /// The value that the user gave, if any.
    pub given: Option<String>,
    /// The value that was used, unless it was dropped.
    pub used: Option<String>,
    /// Why the harness changed it.
    pub reason: String,
}

impl Override {
    /// Hides credentials in the values. Only `what` tells whether a value is a credential, so this
    /// cannot be left to the code that prints it.
    pub(crate) fn without_credentials(self) -> Self {
        let hide = |value: String| {
            let named = format!("{}={value}", self.what);
            let shown = text::without_credentials(&named);
            let shown = shown.strip_prefix(&named[..=self.what.len()]);
            shown.unwrap_or(text::HIDDEN).to_owned()
        };
        let (given, used) = (self.given.clone().map(hide), self.used.clone().map(hide));
        Self {
            given,
            used,
            ..self
        }
    }
}

impl fmt::Display for Override {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} ", self.target, self.what)?;
        match (&self.given, &self.used) {
            (Some(given), Some(used)) => write!(f, "is {used} in place of {given}"),
            (None, Some(used)) => write!(f, "is set to {used}"),
            (Some(given), None) => write!(f, "({given}) is dropped"),
            (None, None) => f.write_str("is dropped"),
        }?;
        write!(f, ": {}", self.reason)
    }
}

/// Identifies the suite that was run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SuiteInfo {
    /// The version of kueue-conformance.
    pub version: String,
    /// A digest of the feature files and the CRDs that they use.
    pub digest: String,
}

/// Identifies one part of a run that was split with `--shard`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ShardInfo {
    /// The number of this shard, counted from 1.
    pub index: u32,
    /// The total number of shards.
    pub count: u32,
    /// A digest of the assignment of cases to shards.
    pub plan: String,
}

/// Serialises a duration as whole milliseconds.
pub(crate) mod milliseconds {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(duration.as_millis().try_into().unwrap_or(u64::MAX))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        u64::deserialize(deserializer).map(Duration::from_millis)
    }
}
