//! What the runner tells the reports. The serialised form of these types is `report.json`.

use std::{fmt, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};

/// One run of one scenario on one Kubernetes version.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
}

impl Case {
    /// What tells this case from all others in a run.
    pub(super) fn key(&self) -> (&str, &str, u32) {
        (&self.kubernetes, &self.id, self.repetition)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    pub at: FailedAt,
    pub expected: String,
    pub last_seen: String,
    /// Why the scenario's Workloads say that they wait.
    pub waiting: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "camelCase")]
pub enum Outcome {
    Passed,
    Failed(Failure),
    ExpectedFailure { failure: Failure, reason: String },
    Skipped { reason: String },
    NoVerdict { cause: String },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CaseResult {
    pub case: Case,
    pub outcome: Outcome,
    #[serde(rename = "milliseconds", with = "milliseconds")]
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepResult {
    /// With the keyword.
    pub text: String,
    pub line: usize,
    pub status: StepStatus,
    #[serde(rename = "milliseconds", with = "milliseconds")]
    pub duration: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StepStatus {
    Passed,
    Failed,
    NotRun,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Event {
    Note(String),
    CaseStarted(Case),
    StepStarted(Case, String),
    CaseFinished(CaseResult),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunInfo {
    /// The name of the implementation under test.
    pub target: String,
    /// The command line of the run.
    pub command: Vec<String>,
}

pub(super) mod milliseconds {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(duration.as_millis().try_into().unwrap_or(u64::MAX))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        u64::deserialize(deserializer).map(Duration::from_millis)
    }
}
