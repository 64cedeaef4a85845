//! `compare`: what changed between two runs.

use std::{collections::HashMap, fmt::Write};

use super::{Report, ScenarioResult, Status};
use crate::{exit::Exit, text, version::VersionSpec};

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
    Fixed,
    StillFailing,
    /// It had no verdict or was not there, and now holds or fails as expected.
    StartedRunning,
}

impl Change {
    fn is_regression(self) -> bool {
        self <= Self::StoppedRunning
    }

    fn title(self) -> &'static str {
        match self {
            Self::NewFailure => "New failures",
            Self::StoppedRunning => "Stopped running",
            Self::Fixed => "Fixed",
            Self::StillFailing => "Still failing",
            Self::StartedRunning => "Started running",
        }
    }

    fn between(old: Option<&ScenarioResult>, new: Option<&ScenarioResult>) -> Option<Self> {
        use Status::{ExpectedFailure, Failed, Flaky, NoVerdict, Passed, Skipped};
        let status =
            |result: Option<&ScenarioResult>| result.map_or(Skipped, ScenarioResult::status);
        let place =
            |result: Option<&ScenarioResult>| Some(result?.worst.outcome.failure()?.at.to_string());
        match (status(old), status(new)) {
            (Skipped | NoVerdict, Skipped | NoVerdict) | (Passed, Passed) => None,
            (_, Skipped | NoVerdict) => Some(Self::StoppedRunning),
            (Skipped | NoVerdict, Passed | ExpectedFailure) => Some(Self::StartedRunning),
            (_, Passed) => Some(Self::Fixed),
            // A failure at another place is another failure.
            _ if place(old) != place(new) => Some(Self::NewFailure),
            (_, Failed | Flaky) => Some(Self::StillFailing),
            (_, ExpectedFailure) => None,
        }
    }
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
    remarks: Vec<String>,
    /// Whether the newer run reached a verdict.
    is_conclusive: bool,
}

impl Comparison {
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
        let partners = partners(&old.versions(), &new.versions());
        let mut pairs = Vec::new();
        for result in &after {
            let (version, id) = key(result);
            let earlier =
                unpaired.remove(&(partners.get(&version).cloned().unwrap_or(version), id));
            pairs.push((earlier, Some(result)));
        }
        pairs.extend(unpaired.into_values().map(|result| (Some(result), None)));
        let mut differences: Vec<_> = pairs
            .into_iter()
            .filter_map(|(old, new)| difference(old, new))
            .collect();
        differences.sort();
        Self {
            remarks: remarks(old, new, &partners),
            is_conclusive: new.why_no_verdict().is_none()
                && new.counts().no_verdict + new.platform_counts().no_verdict == 0,
            differences,
        }
    }

    fn regressions(&self) -> usize {
        self.differences
            .iter()
            .filter(|difference| difference.change.is_regression())
            .count()
    }

    pub fn exit(&self) -> Exit {
        match (self.regressions(), self.is_conclusive) {
            (1.., _) => Exit::Failed,
            (0, false) => Exit::NoVerdict,
            (0, true) => Exit::Conformant,
        }
    }

    pub fn render(&self, format: Format) -> String {
        let conclusion = match (self.regressions(), self.is_conclusive) {
            (0, true) => "No regression".to_owned(),
            (0, false) => "No verdict: the newer run is incomplete".to_owned(),
            (1, _) => "1 regression".to_owned(),
            (count, _) => format!("{count} regressions"),
        };
        let (escape, heading, bullet): (fn(&str) -> String, _, _) = match format {
            Format::Text => (text::one_line, "", ""),
            Format::Markdown => (markdown, "## ", "- "),
        };
        let mut page = format!("{heading}{conclusion}\n\n");
        for remark in &self.remarks {
            let _ = writeln!(page, "{bullet}{}", escape(remark));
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
fn partners(old: &[&str], new: &[&str]) -> HashMap<String, String> {
    let minor = |label: &str| label.parse().ok().map(VersionSpec::minor_version);
    let partner = |version: &&str| {
        let mut spare = old.iter().filter(|other| !new.contains(other));
        let is_alike =
            |other: &&&str| (old.len(), new.len()) == (1, 1) || minor(other) == minor(version);
        let partner = spare.rfind(is_alike).filter(|_| !old.contains(version))?;
        Some(((*version).to_owned(), (*partner).to_owned()))
    };
    new.iter().filter_map(partner).collect()
}

fn remarks(old: &Report, new: &Report, partners: &HashMap<String, String>) -> Vec<String> {
    let describe = |label, report: &Report| {
        format!(
            "{label}: {} on Kubernetes {}: {}",
            report.run.title(),
            report.versions().join(", "),
            report.counts()
        )
    };
    let mut remarks = vec![describe("Old", old), describe("New", new)];
    if old.run.suite.digest != new.run.suite.digest {
        remarks.push("The suites differ, so a scenario may have changed under its id".to_owned());
    }
    remarks.extend(
        new.why_no_verdict()
            .map(|cause| format!("The newer run is incomplete: {cause}")),
    );
    let earlier = old.profiles();
    for now in new.profiles() {
        let version = partners.get(&now.kubernetes).unwrap_or(&now.kubernetes);
        let before = earlier
            .iter()
            .find(|before| before.profile == now.profile && before.kubernetes == *version);
        if let Some(before) = before.filter(|before| before.standing != now.standing) {
            remarks.push(format!(
                "Profile {} on {}: was {}, is {}",
                now.profile, now.kubernetes, before.standing, now.standing
            ));
        }
    }
    remarks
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
