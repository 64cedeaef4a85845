//! The reports of a run.
//!
//! A run produces [`Event`]s, which are shown on the terminal as they arrive and collected into a
//! [`Report`]. The report is kept on disk as `report.json`, `junit.xml` and `report.html`. Stored
//! reports can be merged with [`merge()`] and compared with [`Comparison`].

mod compare;
mod consistency;
mod details;
mod folder;
mod html;
mod json;
mod judge_anew;
mod junit;
mod merge;
mod recheck;
mod reporter;
mod standing;
mod terminal;
mod verdict;

use std::{io, path::PathBuf, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::evidence::EVIDENCE_FOLDER;
pub use crate::outcome::{
    Case, CaseResult, Event, FailedAt, Failure, Lack, Outcome, Override, Requirement, RunInfo,
    ShardInfo, StepResult, StepStatus, SuiteInfo, Upgrade,
};
pub use compare::{Comparison, Format};
pub(crate) use folder::Folder;
pub use folder::remove_earlier;
use json::FORMAT_VERSION;
pub use json::schema;
pub(crate) use merge::check_inputs_are_safe;
pub use merge::{MergeOptions, Merged, merge};
pub use reporter::Display;
pub(crate) use reporter::Reporter;
pub use standing::{ProfileResult, Remark, Standing, Support};
pub use verdict::{Counts, ScenarioResult, Status, Verdict};

/// The name of the JSON report in a report folder.
pub const JSON_FILE: &str = "report.json";
/// The name of the JUnit report in a report folder.
pub const JUNIT_FILE: &str = "junit.xml";
/// The name of the HTML report in a report folder.
pub const HTML_FILE: &str = "report.html";
pub(crate) const REHEARSAL_FEATURE: &str = "rehearsal.feature";
pub(crate) const REHEARSAL_SUMMARY: &str = "rehearsal.txt";

/// Everything that is known about a run. Verdicts and counts are always computed from the results.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    /// What was tested, and with which options.
    #[serde(flatten)]
    pub run: RunInfo,
    /// When the run started.
    #[schemars(with = "String")]
    pub started: jiff::Timestamp,
    /// How long the run took.
    #[serde(rename = "milliseconds", with = "crate::outcome::milliseconds")]
    #[schemars(with = "u64")]
    pub duration: Duration,
    /// Why the run ended early, if it did.
    pub aborted: Option<String>,
    /// The result of every case.
    pub results: Vec<CaseResult>,
}

/// The start of the tags that name the features which a generated plan has used.
pub(crate) const COVERS: &str = "covers.";

/// Why a report could not be written, read, merged or compared.
#[derive(Debug, thiserror::Error)]
pub enum ReportError {
    /// The report folder cannot be written.
    #[error("cannot write reports to {}: {cause}", .path.display())]
    Unwritable {
        /// The folder.
        path: PathBuf,
        /// The underlying error.
        cause: io::Error,
    },
    /// Another run holds the lock on the report folder.
    #[error("another run is writing to {}; wait for it, or give another --out", .0.display())]
    InUse(PathBuf),
    /// The summary of a stored report does not match its results.
    #[error("the report {} contradicts itself: {contradiction}", .path.display())]
    Contradictory {
        /// The report file.
        path: PathBuf,
        /// The first mismatch.
        contradiction: String,
    },
    /// No scenario has a verdict in the older report of a comparison.
    #[error("there is nothing to compare with: no scenario has a verdict in {}", .0.display())]
    EmptyBaseline(PathBuf),
    /// A report cannot be read or parsed.
    #[error("cannot read the report {}: {cause}", .path.display())]
    Unreadable {
        /// The report file.
        path: PathBuf,
        /// The underlying error.
        cause: String,
    },
    /// A report has a newer format than this program reads.
    #[error(
        "{} has format version {found}, and this program reads version {FORMAT_VERSION}; use a newer kueue-conformance",
        .path.display()
    )]
    NewerFormat {
        /// The report file.
        path: PathBuf,
        /// Its format version.
        found: u64,
    },
    /// A stored history cannot be read.
    #[error(transparent)]
    History(#[from] kueue_conformance_checks::history::stored::UnreadableHistory),
    /// Two runs cannot be merged.
    #[error("cannot merge {} and {}: {difference}", .paths[0].display(), .paths[1].display())]
    Unrelated {
        /// The two runs.
        paths: [PathBuf; 2],
        /// Why they do not belong together.
        difference: String,
    },
    /// The output folder of a merge contains one of its inputs.
    #[error("--out would replace the report in {}; name another folder", .0.display())]
    WouldOverwrite(PathBuf),
    /// A merge was given no report.
    #[error("there is no report to merge")]
    NothingToMerge,
}

#[cfg(test)]
mod tests;
