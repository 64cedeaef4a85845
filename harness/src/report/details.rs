//! Describes a result in words, for the terminal, JUnit and HTML.

use std::path::Path;

use super::{ScenarioResult, Status};
use crate::{
    outcome::{CaseResult, Explanation, FailedAt, Failure, Outcome},
    text,
};

const LABEL_WIDTH: usize = 11;

impl CaseResult {
    /// Says on one line how the case ended.
    pub fn headline(&self) -> String {
        text::one_line(&match &self.outcome {
            Outcome::Passed => "passed".to_owned(),
            Outcome::Failed(failure) => failure.at.to_string(),
            Outcome::ExpectedFailure { reason, .. } => format!("expected failure: {reason}"),
            Outcome::Skipped { reason, .. } => reason.clone(),
            Outcome::NoVerdict { cause } => cause.clone(),
        })
    }

    /// Returns labelled lines that say where and why the case did not pass. `out` is the report
    /// folder.
    pub fn details(&self, out: &Path) -> String {
        let mut fields = vec![(
            "scenario",
            self.with_location(&self.case.name, self.case.line),
        )];
        match &self.outcome {
            Outcome::Passed => {}
            Outcome::Failed(failure) => fields.extend(self.failure_fields(failure)),
            Outcome::ExpectedFailure {
                failure,
                reason,
                also,
            } => {
                fields.push(("known", reason.clone()));
                fields.extend(self.failure_fields(failure));
                fields.extend(also.iter().map(|at| ("also", at.to_string())));
            }
            Outcome::Skipped { reason, .. } => fields.push(("reason", reason.clone())),
            Outcome::NoVerdict { cause } => fields.push(("cause", cause.clone())),
        }
        if let Some(Explanation { target, reason }) = &self.explained_by {
            fields.push((
                "known",
                format!("the built-in target {target} expects this failure: {reason}"),
            ));
        }
        if let (Some(_), Some(page)) = (self.outcome.failure(), &self.case.promised_by) {
            fields.push(("promise", page.clone()));
        }
        if let Some(evidence) = &self.evidence {
            fields.push(("evidence", out.join(evidence).display().to_string()));
        }
        let continuation = format!("\n{:LABEL_WIDTH$}", "");
        let lines = fields
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(label, value)| {
                let value = text::printable(value.trim_end()).replace('\n', &continuation);
                format!("{:LABEL_WIDTH$}{value}", format!("{label}:"))
            });
        lines.collect::<Vec<_>>().join("\n")
    }

    /// Appends the file and line. The case for a crash of the manager has no file.
    fn with_location(&self, text: &str, line: usize) -> String {
        match self.case.file.as_str() {
            "" => text.to_owned(),
            file => format!("{text} ({file}:{line})"),
        }
    }

    fn failure_fields(&self, failure: &Failure) -> Vec<(&'static str, String)> {
        let at = match &failure.at {
            FailedAt::Step { text, line } => {
                let step = self.steps.iter().find(|step| step.line == *line);
                let text = step.map_or(text, |step| &step.text);
                ("step", self.with_location(text, *line))
            }
            FailedAt::Invariant { name } => ("invariant", name.clone()),
            other => ("failure", other.to_string()),
        };
        let mut fields = vec![
            at,
            ("expected", failure.expected.clone()),
            ("last seen", failure.last_seen.clone()),
        ];
        fields.extend(failure.waiting.iter().map(|why| ("waiting", why.clone())));
        fields
    }
}

impl ScenarioResult<'_> {
    /// Returns the headline of the worst repetition. For a flaky scenario, it also says how often
    /// it failed.
    pub fn headline(&self) -> String {
        let headline = self.worst.headline();
        if self.status() != Status::Flaky {
            return headline;
        }
        let (failed, all) = (self.count(Status::Failed), self.repetitions.len());
        format!("flaky, failed {failed} of {all} times: {headline}")
    }
}
