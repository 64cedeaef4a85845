//! Finds the stored evidence of a result, and checks its histories again.

use std::path::{Component, Path, PathBuf};

use kueue_conformance_checks::{history::stored, invariants};

use super::ReportError;
use crate::{
    evidence::{EVIDENCE_FOLDER, clusters, history_in},
    outcome::{Case, CaseResult, FailedAt, Failure, Outcome},
};

impl Case {
    /// Returns the folder for the case's evidence, relative to the report folder.
    pub(crate) fn evidence_folder(&self) -> PathBuf {
        let plain = |text: &str| text.replace([' ', '/'], "-").replace("..", "-");
        // Ids cannot contain `+`, so this cannot collide with another scenario's folder.
        let repetition = if self.repetition > 1 {
            format!("+{}", self.repetition)
        } else {
            String::new()
        };
        [
            EVIDENCE_FOLDER.to_owned(),
            plain(&self.kubernetes),
            plain(&self.id) + &repetition,
        ]
        .iter()
        .collect()
    }
}

impl CaseResult {
    /// Returns the case's evidence folder, if it exists inside the report folder `out`. Symbolic
    /// links are not followed.
    pub(super) fn evidence_in(&self, out: &Path) -> Option<PathBuf> {
        let relative = self
            .evidence
            .as_ref()
            .filter(|path| path.starts_with(EVIDENCE_FOLDER))?;
        relative
            .components()
            .try_fold(out.to_owned(), |above, part| {
                let folder = above.join(part);
                (matches!(part, Component::Normal(_)) && folder.symlink_metadata().ok()?.is_dir())
                    .then_some(folder)
            })
    }

    /// Checks the histories in `evidence` against the current invariants, and returns how many it
    /// checked.
    pub(super) fn recheck(&mut self, evidence: &Path) -> Result<usize, ReportError> {
        let mut checked = 0;
        for (worker, folder) in clusters(evidence) {
            let Some(file) = history_in(&folder) else {
                continue;
            };
            checked += 1;
            let history = stored::read(&file)?;
            // An expected violation of one invariant must not hide violations of others.
            let is_new = |violation: &invariants::Violation| match &self.outcome {
                Outcome::Passed => true,
                Outcome::ExpectedFailure { failure, also, .. } => {
                    let is_it = |at: &FailedAt| matches!(at, FailedAt::Invariant { name } if name == violation.invariant);
                    !is_it(&failure.at) && !also.iter().any(is_it)
                }
                _ => false,
            };
            let new_violation = invariants::violations(&history).find(is_new);
            if let Some(violation) = new_violation {
                let at = FailedAt::Invariant {
                    name: violation.invariant.to_owned(),
                };
                let location = worker.map(|name| format!(" on worker {name}"));
                let failure = Failure {
                    expected: violation.promise.to_owned(),
                    last_seen: violation.seen + &location.unwrap_or_default(),
                    waiting: Vec::new(),
                    moment: Some(violation.moment),
                    at,
                };
                self.failures = self
                    .all_failures()
                    .map_or_else(Vec::new, |it| [std::slice::from_ref(&failure), it].concat());
                self.outcome = Outcome::Failed(failure);
            }
        }
        Ok(checked)
    }
}
