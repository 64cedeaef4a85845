//! Checks that the summary of a stored report matches its results.

use serde::Deserialize;

use super::{Counts, Report, Standing, json::Conclusion};
use crate::{
    exit::Exit,
    outcome::{CaseResult, Outcome, StepStatus},
};

/// The summary fields at the top of `report.json`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Summary {
    exit_status: u8,
    implementation: Conclusion,
    platform: Conclusion,
    profiles: Vec<ProfileSummary>,
}

#[derive(Deserialize, PartialEq)]
struct ProfileSummary {
    profile: String,
    kubernetes: String,
    standing: Standing,
    required: Counts,
}

impl Summary {
    /// Describes the first mismatch between this summary and the report's results.
    pub fn contradiction(&self, report: &Report) -> Option<String> {
        // Before `targetOptions` was stored, a tolerated defect made a standing partial, as an
        // unfinished run does. The exit status is then not checked, since `--require` bears on it.
        if !report.run.tolerated_defects.is_empty() && report.run.target_options.is_empty() {
            let as_judged_then = Report {
                aborted: Some(String::new()),
                ..report.clone()
            };
            if self.check_profiles(&as_judged_then).is_none()
                && self.check_profiles(report).is_some()
            {
                return (self.check_counts(report))
                    .or_else(|| report.results.iter().find_map(check_steps));
            }
        }
        (self.check_counts(report))
            .or_else(|| self.check_profiles(report))
            .or_else(|| self.check_exit(report))
            .or_else(|| report.results.iter().find_map(check_steps))
    }

    fn check_counts(&self, report: &Report) -> Option<String> {
        let mut pairs = [&self.implementation, &self.platform]
            .into_iter()
            .zip(report.conclusions());
        let (stated, found) = pairs.find(|(stated, found)| *stated != found)?;
        Some(format!(
            "its summary says {stated}, and its results give {found}"
        ))
    }

    fn check_profiles(&self, report: &Report) -> Option<String> {
        let found: Vec<_> = (report.profiles().into_iter())
            .map(|result| ProfileSummary {
                profile: result.profile,
                kubernetes: result.kubernetes,
                standing: result.standing,
                required: result.required,
            })
            .collect();
        let mut both = self.profiles.iter().chain(&found);
        let mismatch = both.find(|it| !self.profiles.contains(it) || !found.contains(it))?;
        Some(format!(
            "its summary and its results differ on the profile {} on {}",
            mismatch.profile, mismatch.kubernetes
        ))
    }

    fn check_exit(&self, report: &Report) -> Option<String> {
        let (stated, found) = (self.exit_status, report.exit());
        // Format 1 allows exit status 0 even if every scenario on some version was skipped. Such a
        // report is accepted, and has no verdict.
        let is_lenient = (stated, found) == (Exit::Conformant as u8, Exit::NoVerdict)
            && report.skipped_version().is_some();
        (stated != found as u8 && !is_lenient).then(|| {
            format!(
                "its summary says exit status {stated}, and its results give {}",
                found as u8
            )
        })
    }
}

fn check_steps(result: &CaseResult) -> Option<String> {
    let mismatch = result.steps.iter().find(|step| match result.outcome {
        Outcome::Passed => step.status != StepStatus::Passed,
        Outcome::Skipped { .. } => step.status == StepStatus::Failed,
        _ => false,
    })?;
    Some(format!(
        "{} on {} has no failure, though its step `{}` did not pass",
        result.case.id, result.case.kubernetes, mismatch.text
    ))
}
