//! What the runner tells the reports. The serialised form of these types is `report.json`.

use std::{collections::BTreeMap, fmt, path::PathBuf, time::Duration};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text;

/// The label of the cases that choose their own Kubernetes versions, and so run once.
pub const NAMED_VERSIONS: &str = "named versions";

/// One run of one scenario on one Kubernetes version.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Case {
    pub id: String,
    pub name: String,
    pub feature: String,
    pub area: String,
    pub file: String,
    pub line: usize,
    pub tags: Vec<String>,
    /// Whether it is about Kubernetes itself, and not about the implementation.
    pub platform: bool,
    /// The label of its suite: a version, or words such as "named versions".
    pub kubernetes: String,
    /// Counted from 1.
    pub repetition: u32,
    /// The profile that it counts towards on this version.
    #[serde(default)]
    pub profile: Option<String>,
    /// The capabilities that it needs beyond those of its profile. With none, the profile requires it.
    #[serde(default)]
    pub optional: Vec<String>,
}

impl Case {
    /// What tells this case from all others in a run.
    pub(crate) fn key(&self) -> (&str, &str, u32) {
        (&self.kubernetes, &self.id, self.repetition)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    pub at: FailedAt,
    pub expected: String,
    pub last_seen: String,
    /// Why the scenario's Workloads say that they wait.
    pub waiting: Vec<String>,
    /// When the write that is to blame was seen, or else when the scenario ended.
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    pub moment: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum FailedAt {
    /// `text` is without the keyword.
    Step {
        text: String,
        line: usize,
    },
    Invariant {
        name: String,
    },
    /// The implementation's manager ended without being told to.
    Crash,
    /// The scenario is listed as an expected failure, and passed.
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "status", rename_all = "camelCase")]
pub enum Outcome {
    Passed,
    Failed(Failure),
    ExpectedFailure {
        failure: Failure,
        reason: String,
        /// Where else it failed, each time as expected.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        also: Vec<FailedAt>,
    },
    Skipped {
        reason: String,
        #[serde(default)]
        lacks: Lack,
    },
    NoVerdict {
        cause: String,
    },
}

impl Outcome {
    /// Expected or not.
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Failed(failure) | Self::ExpectedFailure { failure, .. } => Some(failure),
            _ => None,
        }
    }
}

/// What a skipped scenario would have needed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Lack {
    /// The target does not claim it.
    Capability,
    /// The scenario does not apply to this Kubernetes.
    Version,
    /// It applies, but the backend or the options do not allow it.
    #[default]
    Means,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CaseResult {
    pub case: Case,
    pub outcome: Outcome,
    #[serde(rename = "milliseconds", with = "milliseconds")]
    #[schemars(with = "u64")]
    pub duration: Duration,
    pub steps: Vec<StepResult>,
    /// Relative to the report folder.
    pub evidence: Option<PathBuf>,
}

impl CaseResult {
    /// The result of a case none of whose steps ran.
    pub fn without_steps(case: Case, outcome: Outcome) -> Self {
        Self {
            case,
            outcome,
            duration: Duration::ZERO,
            steps: Vec::new(),
            evidence: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StepResult {
    /// With the keyword.
    pub text: String,
    pub line: usize,
    pub status: StepStatus,
    /// Whether it upgrades, stops or cuts off something.
    #[serde(default)]
    pub fault: bool,
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    pub started: Option<Timestamp>,
    #[serde(rename = "milliseconds", with = "milliseconds")]
    #[schemars(with = "u64")]
    pub duration: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum StepStatus {
    Passed,
    Failed,
    NotRun,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(
    clippy::large_enum_variant,
    reason = "events are handled one by one, and not stored"
)]
pub enum Event {
    Note(String),
    /// One that is learnt during the run. Repeats are dropped.
    Override(Override),
    CaseStarted(Case),
    StepStarted(Case, String),
    CaseFinished(CaseResult),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunInfo {
    /// The name of the implementation under test.
    pub target: String,
    #[serde(default)]
    pub target_version: Option<String>,
    /// What the target's file asked the invariants to let pass, each with its cause. With any, no profile is conformant.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tolerated_defects: BTreeMap<String, String>,
    /// Where what was tested differs from what the user gave.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<Override>,
    #[serde(default)]
    pub suite: SuiteInfo,
    /// The command line of the run.
    pub command: Vec<String>,
    /// Shell commands that run the same again, all shards of it.
    #[serde(default)]
    pub repeat_with: Vec<String>,
    #[serde(default)]
    pub requested_profiles: Vec<String>,
    /// The standing without which the run fails.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub require: Option<Requirement>,
    /// What chose the scenarios, other than by whole profiles. With any, no profile is claimed.
    #[serde(default)]
    pub filters: Vec<String>,
    #[serde(default)]
    pub shard: Option<ShardInfo>,
}

impl RunInfo {
    /// The target's name and version.
    pub fn title(&self) -> String {
        match &self.target_version {
            Some(version) => format!("{} {version}", self.target),
            None => self.target.clone(),
        }
    }

    /// Drops a repeat.
    pub(crate) fn add_override(&mut self, changed: Override) {
        let changed = changed.without_credentials();
        if !self.overrides.contains(&changed) {
            self.overrides.push(changed);
        }
    }

    /// The names of the tolerated defects.
    pub(crate) fn tolerated(&self) -> String {
        match self.tolerated_defects.is_empty() {
            true => "none".to_owned(),
            false => Vec::from_iter(self.tolerated_defects.keys().cloned()).join(", "),
        }
    }

    pub(crate) fn is_part(&self) -> bool {
        self.shard.as_ref().is_some_and(|shard| shard.count > 1)
    }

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
    Conformant,
}

/// A setting, argument or object that the harness changed, added or dropped.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Override {
    /// The name of the target that it applies to.
    pub target: String,
    pub what: String,
    /// Absent if the user gave none.
    pub given: Option<String>,
    /// Absent if it was dropped.
    pub used: Option<String>,
    pub reason: String,
}

impl Override {
    /// Its values lose their name when they are shown, so they are hidden while it is still known.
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

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SuiteInfo {
    pub version: String,
    /// Of the feature files and the CRDs that they use.
    pub digest: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ShardInfo {
    /// Counted from 1.
    pub index: u32,
    pub count: u32,
    /// A digest of which case went to which shard.
    pub plan: String,
}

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
