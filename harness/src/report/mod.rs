//! Reports of a run. The runner sends [`Event`]s to a [`Reporter`], which shows them as they come
//! and keeps a [`Report`] on disk as `report.json` and `junit.xml`.

mod details;
mod json;
mod junit;
pub mod model;
mod reporter;
pub(crate) mod screen;
mod terminal;
mod verdict;

use std::{io, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};

pub use json::FORMAT_VERSION;
pub use model::{
    Case, CaseResult, Event, FailedAt, Failure, Outcome, RunInfo, StepResult, StepStatus,
};
pub use reporter::{Display, Reporter, remove_earlier};
pub use verdict::{Counts, ScenarioResult, Status, Verdict};

pub const JSON_FILE: &str = "report.json";
pub const JUNIT_FILE: &str = "junit.xml";
pub const EVIDENCE_FOLDER: &str = "evidence";

/// All that is known about a run. Verdicts and counts are always worked out from the results.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    #[serde(flatten)]
    pub run: RunInfo,
    pub started: jiff::Timestamp,
    #[serde(rename = "milliseconds", with = "model::milliseconds")]
    pub duration: Duration,
    /// Why the run did not reach its end.
    pub aborted: Option<String>,
    pub results: Vec<CaseResult>,
}

#[derive(Debug, thiserror::Error)]
pub enum ReportError {
    #[error("cannot write reports to {}: {cause}", .path.display())]
    Unwritable { path: PathBuf, cause: io::Error },
    #[error("cannot read the report {}: {cause}", .path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error(
        "{} has format version {found}, and this program reads version {FORMAT_VERSION}; use a newer kueue-conformance",
        .path.display()
    )]
    NewerFormat { path: PathBuf, found: u64 },
}

#[cfg(test)]
mod tests;
