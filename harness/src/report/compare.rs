//! `compare`: what changed between two runs.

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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Markdown,
}

/// In the order in which they are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    NewFailure,
    /// It had a verdict, and is now skipped, without one, or gone.
    StoppedRunning,
    /// Of a profile, and not of a scenario.
    LowerStanding,
    Fixed,
    StillFailing,
    /// It had no verdict or was not there, and now holds or fails as expected.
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
            // A failure at another place is another failure.
            _ if !positions(new).is_subset(&positions(old)) => Some(Self::NewFailure),
            // Its entry may no longer fit because something else is seen there.
            (ExpectedFailure, Failed | Flaky) if seen(old) != seen(new) => Some(Self::NewFailure),
            (_, Failed | Flaky) => Some(Self::StillFailing),
            (_, ExpectedFailure) => None,
        }
    }
}

/// Where it failed, and how many earlier steps have the same text. Lines shift between suites.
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
pub struct Difference {
    pub change: Change,
    pub kubernetes: String,
    pub id: String,
    /// What is to be said of it now.
    pub note: String,
}

pub struct Comparison {
    pub differences: Vec<Difference>,
    notes: Vec<String>,
    /// The run that lacks what is needed to rule a regression out: "older" or "newer".
    incomplete: Option<&'static str>,
}

impl Comparison {
    /// Of two report folders or files.
    pub fn read(old: &Path, new: &Path) -> Result<Self, ReportError> {
        let (before, after) = (Report::read(old)?, Report::read(new)?);
        match before.scenarios().iter().any(has_verdict) {
            true => Ok(Self::of(&before, &after)),
            false => Err(ReportError::EmptyBaseline(old.to_owned())),
        }
    }

    pub fn of(old: &Report, new: &Report) -> Self {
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
        // What does not pass now may have passed, if the older run did not get to it.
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

    pub fn exit(&self) -> Exit {
        match (self.regressions(), self.incomplete) {
            (1.., _) => Exit::Failed,
            (0, Some(_)) => Exit::NoVerdict,
            (0, None) => Exit::Conformant,
        }
    }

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
    // A crash is a case only in a run that had one.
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

/// For each newer version, the older one to hold it against: itself, another patch of its minor, or the only one.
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
        // A rehearsal selects no version: its scenario names them.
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

/// Each profile of the newer run, with the standing that it had in the older.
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

/// Text that no Markdown reader takes for markup, a link or a mention.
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
