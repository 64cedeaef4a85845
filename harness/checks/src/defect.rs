//! Defects that can strike in any scenario, so that no expected failure can name their place.

use std::collections::BTreeMap;

use serde::Deserialize;

/// What a target file may ask the invariants to let pass. Each is as narrow as its symptom.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Defect {
    /// A LocalQueue's `pendingWorkloads` is one too few.
    UncountedHead,
}

impl Defect {
    /// As in target files and reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::UncountedHead => "uncounted-head",
        }
    }
}

/// Each with its cause in the target.
pub type Tolerated = BTreeMap<Defect, String>;
