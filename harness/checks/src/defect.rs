//! Defects that can occur in any scenario, so that an expected failure cannot name where.

use std::collections::BTreeMap;

use serde::Deserialize;

/// A defect that a target file may ask the invariants to tolerate. Each covers one symptom only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Defect {
    /// A LocalQueue's `pendingWorkloads` is one too few.
    UncountedHead,
}

impl Defect {
    /// The name in target files and reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::UncountedHead => "uncounted-head",
        }
    }
}

/// The tolerated defects of a target, each with the cause that its target file gives.
pub type Tolerated = BTreeMap<Defect, String>;
