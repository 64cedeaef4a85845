//! The `compare` command, which says what changed between two runs.

use std::{
    collections::{BTreeSet, HashMap},
    fmt::Write,
    path::Path,
};

use super::{ProfileResult, Report, ReportError, ScenarioResult, Standing, Status};
use crate::{
    exit::Exit,
    outcome::{CaseResult, FailedAt},
    text,
    util::version::VersionSpec,
};

/// The output format of a comparison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Plain text
    #[default]
    Text,
    /// Markdown, as for a comment on a pull request
    Markdown,
}

/// A kind of change. The variants are in display order, with the regressions first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Change {
    NewFailure,
    /// The scenario had a verdict, and is now skipped, without a verdict, or absent.
    StoppedRunning,
    /// The standing of a profile fell.
    LowerStanding,
    Fixed,
    StillFailing,
    /// The scenario had no verdict or was absent, and now passes or fails as expected.
    StartedRunning,
}

impl Change {
    fn is_regression(self) -> bool {
        self <= Self::LowerStanding
    }

    fn title(self) -> &'static str {
        match self {
            Self::NewFailure => "New failures",
            Self::StoppedRunning => "Stopped running",
            Self::LowerStanding => "Lower standing",
            Self::Fixed => "Fixed",
            Self::StillFailing => "Still failing",
            Self::StartedRunning => "Started running",
        }
    }

    fn between(old: Option<&ScenarioResult>, new: Option<&ScenarioResult>) -> Option<Self> {
        use Status::{ExpectedFailure, Failed, Flaky, NoVerdict, Passed, Skipped};
        let status =
            |result: Option<&ScenarioResult>| result.map_or(Skipped, ScenarioResult::status);
        let positions = |result: Option<&ScenarioResult>| -> BTreeSet<_> {
            let repetitions = result.into_iter().flat_map(|it| &it.repetitions);
            repetitions
                .filter_map(|result| failure_location(result))
                .collect()
        };
        let seen = |result: Option<&ScenarioResult>| {
            Some(result?.worst.outcome.failure()?.last_seen.clone())
        };
        match (status(old), status(new)) {
            (Skipped | NoVerdict, Skipped | NoVerdict) | (Passed, Passed) => None,
            (_, Skipped | NoVerdict) => Some(Self::StoppedRunning),
            (Skipped | NoVerdict, Passed | ExpectedFailure) => Some(Self::StartedRunning),
            (_, Passed) => Some(Self::Fixed),
            // A failure at a different step or invariant is a new failure.
            _ if !positions(new).is_subset(&positions(old)) => Some(Self::NewFailure),
            // The expected failure may have stopped matching because the symptom changed.
            (ExpectedFailure, Failed | Flaky) if seen(old) != seen(new) => Some(Self::NewFailure),
            (_, Failed | Flaky) => Some(Self::StillFailing),
            (_, ExpectedFailure) => None,
        }
    }
}

/// Returns where a case failed, and how many earlier steps have the same text. Line numbers would
/// not do, because they differ between versions of the suite.
fn failure_location(result: &CaseResult) -> Option<(String, usize)> {
    let at = &result.outcome.failure()?.at;
    let FailedAt::Step { line, .. } = at else {
        return Some((at.to_string(), 0));
    };
    let step_text = |index: usize| {
        result.steps[index]
            .text
            .split_once(' ')
            .map(|(_, text)| text)
    };
    let failed = result.steps.iter().position(|step| step.line == *line);
    let earlier = |failed| {
        (0..failed)
            .filter(|index| step_text(*index) == step_text(failed))
            .count()
    };
    Some((at.to_string(), failed.map_or(0, earlier)))
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Difference {
    pub change: Change,
    pub kubernetes: String,
    pub id: String,
    /// The state in the newer run, on one line.
    pub note: String,
}

/// The differences between two runs.
pub struct Comparison {
    pub(super) differences: Vec<Difference>,
    notes: Vec<String>,
    /// Which run is too incomplete to rule out a regression: "older" or "newer".
    incomplete: Option<&'static str>,
}

impl Comparison {
    /// Reads and compares two reports. Each path is a report folder or a `report.json`.
    pub fn read(old: &Path, new: &Path) -> Result<Self, ReportError> {
        let (before, after) = (Report::read(old)?, Report::read(new)?);
        match before.scenarios().iter().any(has_verdict) {
            true => Ok(Self::of(&before, &after)),
            false => Err(ReportError::EmptyBaseline(old.to_owned())),
        }
    }

    pub(super) fn of(old: &Report, new: &Report) -> Self {
        let (before, after) = (old.scenarios(), new.scenarios());
        let key = |result: &ScenarioResult| {
            (
                result.worst.case.kubernetes.clone(),
                result.worst.case.id.clone(),
            )
        };
        let mut unpaired: HashMap<_, _> =
            before.iter().map(|result| (key(result), result)).collect();
        let baseline_versions = baseline_versions(&old.versions(), &new.versions());
        let mut pairs = Vec::new();
        for result in &after {
            let (version, id) = key(result);
            let earlier = unpaired.remove(&(
                baseline_versions.get(&version).cloned().unwrap_or(version),
                id,
            ));
            pairs.push((earlier, Some(result)));
        }
        pairs.extend(unpaired.into_values().map(|result| (Some(result), None)));
        // A scenario that does not pass now could be a regression if the older run never reached
        // it.
        let is_unknown = |(before, now): &(Option<&ScenarioResult>, Option<&ScenarioResult>)| {
            let did_not_run =
                before.map_or(old.aborted.is_some(), |it| it.status() == Status::NoVerdict);
            did_not_run && now.is_none_or(|now| now.status() != Status::Passed)
        };
        let is_cut_short = new.why_no_verdict().is_some()
            || new.counts().no_verdict + new.platform_counts().no_verdict > 0;
        let incomplete = match is_cut_short {
            true => Some("newer"),
            false => pairs.iter().any(is_unknown).then_some("older"),
        };
        let mut differences: Vec<_> = pairs
            .into_iter()
            .filter_map(|(old, new)| difference(old, new))
            .collect();
        let mut notes = notes(old, new);
        for (was, now) in standings(old, new, &baseline_versions) {
            let note = format!("was {was}, is {}", now.standing);
            if now.standing > was {
                differences.push(Difference {
                    change: Change::LowerStanding,
                    kubernetes: now.kubernetes,
                    id: format!("profile {}", now.profile),
                    note,
                });
            } else if now.standing < was {
                notes.push(format!(
                    "Profile {} on {}: {note}",
                    now.profile, now.kubernetes
                ));
            }
        }
        differences.sort();
        Self {
            differences,
            notes,
            incomplete,
        }
    }

    fn regressions(&self) -> usize {
        self.differences
            .iter()
            .filter(|difference| difference.change.is_regression())
            .count()
    }

    /// Returns the exit status: a failure if anything regressed, and no verdict if an incomplete
    /// run could hide a regression.
    pub fn exit(&self) -> Exit {
        match (self.regressions(), self.incomplete) {
            (1.., _) => Exit::Failed,
            (0, Some(_)) => Exit::NoVerdict,
            (0, None) => Exit::Conformant,
        }
    }

    /// Renders the comparison, starting with its conclusion.
    pub fn render(&self, format: Format) -> String {
        let conclusion = match (self.regressions(), self.incomplete) {
            (0, None) => "No regression".to_owned(),
            (0, Some(run)) => format!("No verdict: the {run} run is incomplete"),
            (1, _) => "1 regression".to_owned(),
            (count, _) => format!("{count} regressions"),
        };
        let (escape, heading, bullet): (fn(&str) -> String, _, _) = match format {
            Format::Text => (text::one_line, "", ""),
            Format::Markdown => (markdown, "## ", "- "),
        };
        let mut page = format!("{heading}{conclusion}\n\n");
        for note in &self.notes {
            let _ = writeln!(page, "{bullet}{}", escape(note));
        }
        for group in self
            .differences
            .chunk_by(|one, other| one.change == other.change)
        {
            let title = format!("{} ({})", group[0].change.title(), group.len());
            let _ = match format {
                Format::Text => writeln!(page, "\n{title}"),
                Format::Markdown => writeln!(
                    page,
                    "\n### {title}\n\n| Kubernetes | Scenario | Now |\n|---|---|---|"
                ),
            };
            for difference in group {
                let [version, id, note] =
                    [&difference.kubernetes, &difference.id, &difference.note]
                        .map(|cell| escape(cell));
                let _ = match format {
                    Format::Text => writeln!(page, "  {version} {id}: {note}"),
                    Format::Markdown => writeln!(page, "| {version} | {id} | {note} |"),
                };
            }
        }
        page
    }
}

fn has_verdict(scenario: &ScenarioResult) -> bool {
    !matches!(scenario.status(), Status::Skipped | Status::NoVerdict)
}

fn difference(old: Option<&ScenarioResult>, new: Option<&ScenarioResult>) -> Option<Difference> {
    let case = &new.or(old)?.worst.case;
    // The case for a crash exists only in runs that had one, so its absence is a fix.
    let is_crash_gone = new.is_none() && case.file.is_empty();
    Some(Difference {
        change: if is_crash_gone {
            Change::Fixed
        } else {
            Change::between(old, new)?
        },
        kubernetes: case.kubernetes.clone(),
        id: case.id.clone(),
        note: new.map_or_else(|| "not in the run".to_owned(), ScenarioResult::headline),
    })
}

/// Maps each version that only the newer run has to the older version to compare it with: another
/// patch of the same minor version, or the only version if each run has just one.
fn baseline_versions(old: &[&str], new: &[&str]) -> HashMap<String, String> {
    let minor = |label: &str| label.parse().ok().map(VersionSpec::minor_version);
    let baseline = |version: &&str| {
        let mut unmatched = old.iter().filter(|other| !new.contains(other));
        let is_alike =
            |other: &&&str| (old.len(), new.len()) == (1, 1) || minor(other) == minor(version);
        let baseline = unmatched
            .rfind(is_alike)
            .filter(|_| !old.contains(version))?;
        Some(((*version).to_owned(), (*baseline).to_owned()))
    };
    new.iter().filter_map(baseline).collect()
}

fn notes(old: &Report, new: &Report) -> Vec<String> {
    let describe = |label, report: &Report| {
        // A rehearsal has no selected version, because its scenario names its own.
        let versions = match report.versions().join(", ") {
            none if none.is_empty() => none,
            versions => format!(" on Kubernetes {versions}"),
        };
        format!(
            "{label}: {}{versions}: {}",
            report.run.title(),
            report.counts()
        )
    };
    let mut notes = vec![describe("Old", old), describe("New", new)];
    if old.run.suite.digest != new.run.suite.digest {
        notes.push("The suites differ, so a scenario may have changed under its id".to_owned());
    }
    notes.extend(
        new.why_no_verdict()
            .map(|cause| format!("The newer run is incomplete: {cause}")),
    );
    notes
}

/// Returns each profile result of the newer run, with its standing in the older run.
fn standings(
    old: &Report,
    new: &Report,
    baseline_versions: &HashMap<String, String>,
) -> Vec<(Standing, ProfileResult)> {
    let earlier = old.profiles();
    let pair = |now: ProfileResult| {
        let version = baseline_versions
            .get(&now.kubernetes)
            .unwrap_or(&now.kubernetes);
        let before = earlier
            .iter()
            .find(|before| before.profile == now.profile && before.kubernetes == *version)?;
        Some((before.standing, now))
    };
    new.profiles().into_iter().filter_map(pair).collect()
}

/// Escapes text so that Markdown does not render it as markup, a link or a mention.
fn markdown(text: &str) -> String {
    let mut safe = String::new();
    for character in text::one_line(text)
        .replace("://", ":\u{2060}//")
        .replace("www.", "www\u{2060}.")
        .chars()
    {
        match character {
            '@' | '#' => safe.extend([character, '\u{2060}']),
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' | '!' => {
                safe.extend(['\\', character])
            }
            _ => safe.push(character),
        }
    }
    safe
}
