//! Reports of a run. The runner sends [`Event`]s to a [`Reporter`], which shows them as they come
//! and keeps a [`Report`] on disk as `report.json`, `junit.xml` and `report.html`.

mod compare;
mod consistency;
mod details;
mod folder;
mod html;
mod json;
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

pub use crate::outcome::{
    Case, CaseResult, Event, FailedAt, Failure, Lack, NAMED_VERSIONS, Outcome, Override,
    Requirement, RunInfo, ShardInfo, StepResult, StepStatus, SuiteInfo,
};
pub use compare::{Change, Comparison, Difference, Format};
pub use folder::{Folder, remove_earlier};
pub use json::{FORMAT_VERSION, schema};
pub(crate) use merge::check_inputs_are_safe;
pub use merge::{MergeOptions, Merged, merge};
pub use reporter::{Display, Reporter};
pub use standing::{ProfileResult, Remark, Standing, Support};
pub use verdict::{Counts, ScenarioResult, Status, Verdict};

pub const JSON_FILE: &str = "report.json";
pub const JUNIT_FILE: &str = "junit.xml";
pub const HTML_FILE: &str = "report.html";
pub use crate::evidence::EVIDENCE_FOLDER;
pub(crate) const REHEARSAL_FEATURE: &str = "rehearsal.feature";
pub(crate) const REHEARSAL_SUMMARY: &str = "rehearsal.txt";

/// All that is known about a run. Verdicts and counts are always worked out from the results.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    #[serde(flatten)]
    pub run: RunInfo,
    #[schemars(with = "String")]
    pub started: jiff::Timestamp,
    #[serde(rename = "milliseconds", with = "crate::outcome::milliseconds")]
    #[schemars(with = "u64")]
    pub duration: Duration,
    /// Why the run did not reach its end.
    pub aborted: Option<String>,
    pub results: Vec<CaseResult>,
}

#[derive(Debug, thiserror::Error)]
pub enum ReportError {
    #[error("cannot write reports to {}: {cause}", .path.display())]
    Unwritable { path: PathBuf, cause: io::Error },
    #[error("another run is writing to {}; wait for it, or give another --out", .0.display())]
    InUse(PathBuf),
    #[error("the report {} contradicts itself: {contradiction}", .path.display())]
    Contradictory {
        path: PathBuf,
        contradiction: String,
    },
    #[error("there is nothing to compare with: no scenario has a verdict in {}", .0.display())]
    EmptyBaseline(PathBuf),
    #[error("cannot read the report {}: {cause}", .path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error(
        "{} has format version {found}, and this program reads version {FORMAT_VERSION}; use a newer kueue-conformance",
        .path.display()
    )]
    NewerFormat { path: PathBuf, found: u64 },
    #[error(transparent)]
    History(#[from] kueue_conformance_checks::history::stored::UnreadableHistory),
    #[error("cannot merge {} and {}: {difference}", .paths[0].display(), .paths[1].display())]
    Unrelated {
        paths: [PathBuf; 2],
        difference: String,
    },
    #[error("--out would replace the report in {}; name another folder", .0.display())]
    WouldOverwrite(PathBuf),
    #[error("there is no report to merge")]
    NothingToMerge,
}

#[cfg(test)]
mod tests;
