//! What one upgrade of a rehearsal did to the queues.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One row of a rehearsal's table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Upgrade {
    /// What was upgraded, such as `the nodes to 1.34`.
    pub of: String,
    /// How many Jobs ran before it, or null if the rehearsal did not get this far.
    pub running_jobs: Option<usize>,
    /// The longest time that a new Job took to start, or null if admission did not resume.
    pub paused_milliseconds: Option<u64>,
    /// The Jobs that were disturbed, under `lost pods`, `lost admission` or `failed`.
    pub disturbed: BTreeMap<String, BTreeSet<String>>,
}

impl Upgrade {
    pub(crate) const COLUMNS: [&str; 4] = [
        "Upgrade of",
        "Admission paused",
        "Running Jobs",
        "Disturbed",
    ];

    /// The texts under [`Self::COLUMNS`].
    pub(crate) fn cells(&self) -> [String; 4] {
        let effect = |(effect, jobs): (&String, &BTreeSet<String>)| {
            format!(
                "{effect}: {}",
                Vec::from_iter(jobs.iter().cloned()).join(", ")
            )
        };
        let effects = Vec::from_iter(self.disturbed.iter().map(effect)).join("; ");
        let seconds = |milliseconds: u64| format!("{:.1} s", milliseconds as f64 / 1000.0);
        let (pause, disturbed) = match (self.running_jobs, self.paused_milliseconds) {
            (None, _) => ("not reached".to_owned(), ""),
            (_, None) => ("did not resume".to_owned(), "unknown"),
            (_, Some(pause)) if effects.is_empty() => (seconds(pause), "none"),
            (_, Some(pause)) => (seconds(pause), &*effects),
        };
        let running = self.running_jobs.map(|it| it.to_string());
        [
            self.of.clone(),
            pause,
            running.unwrap_or_default(),
            disturbed.to_owned(),
        ]
    }
}
