//! Judges a stored result by another list of expected failures.

use cucumber::gherkin::{LineCol, Step, StepType};

use crate::{
    implementation::expected::{ExpectedFailure, ExpectedFailures},
    outcome::{CaseResult, FailedAt, Failure, Outcome},
    util::version::{Version, VersionSpec},
};

impl CaseResult {
    /// The steps, with as much as an expected failure can name.
    pub(crate) fn source_steps(&self) -> Vec<Step> {
        let step = |text: &str, line| {
            let (keyword, value) = text.split_once(' ').unwrap_or_default();
            let step = Step::builder()
                .keyword(keyword.to_owned())
                .ty(StepType::Then);
            step.value(value.to_owned())
                .position(LineCol { line, col: 0 })
                .build()
        };
        self.steps
            .iter()
            .map(|it| step(&it.text, it.line))
            .collect()
    }

    /// The release that the case selected. Where that is unknown, only an entry for all versions applies.
    pub(crate) fn version(&self) -> Version {
        match self
            .release
            .as_ref()
            .unwrap_or(&self.case.kubernetes)
            .parse()
        {
            Ok(VersionSpec::Exact(version)) => version,
            Ok(VersionSpec::Minor(it)) => Version::new(it.major, it.minor, 0),
            Err(_) => Version::new(0, 0, 0),
        }
    }

    /// Every failure of the case, or `None` if there may have been more than are stored.
    pub(crate) fn all_failures(&self) -> Option<&[Failure]> {
        match &self.outcome {
            _ if !self.failures.is_empty() => Some(&self.failures),
            Outcome::Failed(failure) if failure.at != FailedAt::UnexpectedPass => None,
            Outcome::ExpectedFailure { failure, also, .. } => {
                also.is_empty().then(|| std::slice::from_ref(failure))
            }
            _ => Some(&[]),
        }
    }

    /// Returns whether it could be judged. If not, it has failed.
    pub(super) fn judge_anew(&mut self, entries: &[ExpectedFailure], had_faults: bool) -> bool {
        if matches!(
            self.outcome,
            Outcome::Skipped { .. } | Outcome::NoVerdict { .. }
        ) {
            return true;
        }
        let Some(failures) = self.all_failures().map(<[_]>::to_vec) else {
            if let Some(failure) = self.outcome.failure() {
                self.outcome = Outcome::Failed(failure.clone());
            }
            return false;
        };
        let steps = self.source_steps();
        let expected = ExpectedFailures::new(entries, &self.case.id, self.version(), &steps);
        self.outcome = match expected.outcome(&failures) {
            // A fault may hide a known defect.
            _ if failures.is_empty() && had_faults => Outcome::Passed,
            outcome => outcome,
        };
        self.failures = failures;
        if !matches!(self.outcome, Outcome::Failed(_)) {
            self.explained_by = None;
        }
        true
    }
}
