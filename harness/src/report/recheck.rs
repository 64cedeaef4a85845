//! Finds a result's stored evidence, and judges it again.

use std::path::{Component, Path, PathBuf};

use kueue_conformance_checks::{history::stored, invariants};

use super::ReportError;
use crate::{
    evidence::{EVIDENCE_FOLDER, clusters, history_in},
    outcome::{Case, CaseResult, FailedAt, Failure, Outcome},
};

impl Case {
    /// Where its evidence goes, relative to the report folder.
    pub(crate) fn evidence_folder(&self) -> PathBuf {
        let plain = |text: &str| text.replace([' ', '/'], "-").replace("..", "-");
        // No id has a `+`, so this is not the folder of another scenario.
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
    /// Its evidence below the report folder `out`, if that is there.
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

    /// Judges the histories in `evidence` by this program's invariants, and says how many there are.
    pub(super) fn recheck(&mut self, evidence: &Path) -> Result<usize, ReportError> {
        let mut checked = 0;
        for (worker, folder) in clusters(evidence) {
            let Some(file) = history_in(&folder) else {
                continue;
            };
            checked += 1;
            let history = stored::read(&file)?;
            // An invariant that is expected to break must not hide the others.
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
                self.outcome = Outcome::Failed(Failure {
                    expected: violation.promise.to_owned(),
                    last_seen: violation.seen + &location.unwrap_or_default(),
                    waiting: Vec::new(),
                    moment: Some(violation.moment),
                    at,
                });
            }
        }
        Ok(checked)
    }
}
