//! The `baseline` command, which turns a run's failures into a target file that expects them.

use std::{num::NonZero, path::Path, sync::LazyLock};

use regex::{Captures, Regex};
use serde_json::{Map, Value, json};

use super::CommandError;
use crate::{
    capability,
    exit::Exit,
    implementation::{
        expected::{ExpectedFailure, ExpectedFailures, Versions},
        file::FORMAT_VERSION,
    },
    outcome::{CaseResult, FailedAt, Failure, Outcome},
    report::{Report, ScenarioResult},
    run::Bundle,
    util::{prometheus::pattern, version::VersionSpec, yaml},
};

/// The parts of a message that differ from run to run: UIDs, generated names, revisions and times.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|kc[0-9a-f]{8}|\d{4}-\d\d-\d\dT[\d:.]+Z|(?<suffix>-[0-9a-z]{5}\b)|(?<revision>revision \d+)|\b\d+m?s\b( \d+ms)?",
    )
});

/// What `baseline` prints.
pub struct Baseline {
    /// The target file.
    pub text: String,
    /// The results that no entry can describe.
    pub left_out: Vec<String>,
}

impl Baseline {
    /// A file that leaves something out does not make the run pass.
    pub fn exit(&self) -> Exit {
        match self.left_out.is_empty() {
            true => Exit::Conformant,
            false => Exit::NoVerdict,
        }
    }
}

/// Writes the target file for the run in a report folder.
pub fn baseline(folder: &Path, bundle: &Bundle) -> Result<Baseline, CommandError> {
    let report = Report::read(folder)?;
    let (scenarios, known) = (report.scenarios(), bundle.known_failures());
    let mut file = Map::from_iter([("name".to_owned(), json!(report.run.target))]);
    file.extend(report.run.target_options.clone());
    let is_own_target = file.contains_key("extends");

    let failed = Vec::from_iter(scenarios.iter().filter(|it| !failures(it.worst).is_empty()));
    let explained = |entries| {
        failed
            .iter()
            .filter(|it| explains(entries, it.worst))
            .count()
    };
    let likest = known
        .iter()
        .rev()
        .max_by_key(|(_, entries)| explained(entries));
    // That target also knows the races which this run did not happen to meet.
    let likest =
        likest.filter(|(_, entries)| !is_own_target && 2 * explained(entries) > failed.len());
    if let Some((name, _)) = likest {
        file.insert("extends".to_owned(), json!(name));
        file.insert("capabilities".to_owned(), json!(capability::assumed()));
    }

    let (mut entries, mut fixed, mut left_out) = (
        Vec::new(),
        Vec::new(),
        Vec::from_iter(report.aborted.clone()),
    );
    for scenario in &scenarios {
        let (result, id) = (scenario.worst, &scenario.worst.case.id);
        let is_inherited = |entry: &ExpectedFailure| entry.scenario == *id && !entry.intermittent;
        match &result.outcome {
            Outcome::Passed
                if likest.is_some_and(|(_, it)| it.iter().any(is_inherited))
                    && !report.run.has_faults =>
            {
                fixed.push(id)
            }
            Outcome::Failed(failure) if failure.at == FailedAt::UnexpectedPass => fixed.push(id),
            Outcome::NoVerdict { .. }
            | Outcome::Failed(Failure {
                at: FailedAt::Crash,
                ..
            }) => {
                left_out.push(format!("{id}: {}", result.headline()));
            }
            _ => {}
        }
    }
    // Entries of one's own replace the inherited ones, on every version.
    let is_new = |id: &String| {
        let mut results = report.results.iter().filter(|it| it.case.id == *id);
        results.any(|it| matches!(it.outcome, Outcome::Failed(_)))
    };
    for scenario in failed
        .iter()
        .filter(|it| !is_own_target || is_new(&it.worst.case.id))
        .filter(|it| {
            !likest
                .is_some_and(|(_, entries)| it.repetitions.iter().all(|it| explains(entries, it)))
        })
    {
        let built_in = known
            .iter()
            .find(|(_, entries)| explains(entries, scenario.worst));
        match built_in.filter(|_| scenario.repetitions.len() == 1 && report.versions().len() == 1) {
            Some((_, all)) => entries.extend(
                all.iter()
                    .filter(|it| it.scenario == scenario.worst.case.id)
                    .cloned(),
            ),
            None => add_entries(scenario, &mut entries),
        }
    }
    fixed.sort();
    fixed.dedup();
    let text = render(file, &fixed, &entries).map_err(crate::run::RunError::from)?;
    Ok(Baseline { text, left_out })
}

fn render(
    mut file: Map<String, Value>,
    fixed: &[&String],
    entries: &[ExpectedFailure],
) -> Result<String, yaml::YamlError> {
    let mut text = format!("formatVersion: {FORMAT_VERSION}\n");
    if !fixed.is_empty() {
        file.insert("fixed".to_owned(), json!(fixed));
    }
    text += &yaml::to_string(&file)?;
    if !entries.is_empty() {
        text += &format!("expectedFailures:\n{}", yaml::to_string(&entries)?);
    }
    Ok(text)
}

/// The failures of a result that an entry can describe.
fn failures(result: &CaseResult) -> Vec<&Failure> {
    let all = match result.all_failures() {
        Some(all) => Vec::from_iter(all),
        None => Vec::from_iter(result.outcome.failure()),
    };
    Vec::from_iter(all.into_iter().filter(|it| it.at != FailedAt::Crash))
}

fn explains(entries: &[ExpectedFailure], result: &CaseResult) -> bool {
    let steps = result.source_steps();
    let expected = ExpectedFailures::new(entries, &result.case.id, result.version(), &steps);
    failures(result)
        .iter()
        .all(|it| expected.reason(it).is_some())
}

fn add_entries(scenario: &ScenarioResult, entries: &mut Vec<ExpectedFailure>) {
    let intermittent = scenario
        .repetitions
        .iter()
        .any(|it| failures(it).is_empty());
    for result in &scenario.repetitions {
        let version = VersionSpec::from(result.version().minor_version());
        for failure in failures(result) {
            let new = ExpectedFailure {
                intermittent,
                ..entry(result, failure)
            };
            let is_same = |it: &ExpectedFailure| {
                *it == ExpectedFailure {
                    kubernetes: it.kubernetes.clone(),
                    ..new.clone()
                }
            };
            match entries
                .iter_mut()
                .find(|it| is_same(it))
                .map(|it| &mut it.kubernetes)
            {
                Some(Versions::Listed(versions)) if !versions.contains(&version) => {
                    versions.push(version)
                }
                Some(_) => {}
                None => entries.push(new),
            }
        }
    }
}

fn entry(result: &CaseResult, failure: &Failure) -> ExpectedFailure {
    let reason = match (&result.outcome, &result.explained_by) {
        (Outcome::ExpectedFailure { reason, .. }, _) => reason.clone(),
        (_, Some(known)) => known.reason.clone(),
        _ => "It failed when this baseline was taken. The cause is not known.".to_owned(),
    };
    let mut entry = ExpectedFailure {
        scenario: result.case.id.clone(),
        step: None,
        occurrence: None,
        invariant: None,
        seen: seen(&failure.last_seen),
        kubernetes: match result.version().minor_version() {
            unknown if unknown.major == 0 => Versions::All,
            minor => Versions::Listed(vec![minor.into()]),
        },
        intermittent: false,
        reason,
    };
    match &failure.at {
        FailedAt::Step { text, line } => {
            entry.step = Some(text.clone());
            let lines = entry.lines_in(&result.source_steps());
            let position = lines
                .iter()
                .position(|it| it == line)
                .filter(|_| lines.len() > 1);
            entry.occurrence = position.and_then(|at| NonZero::new(at + 1));
        }
        FailedAt::Invariant { name } => entry.invariant = Some(name.clone()),
        FailedAt::Crash | FailedAt::UnexpectedPass => {}
    }
    entry
}

/// A value of `seen` that the same failure matches in another run.
fn seen(message: &str) -> Option<String> {
    let line = message
        .lines()
        .map(str::trim)
        .find(|line| !line.is_empty())?;
    if !VARIABLE.is_match(line) && !line.starts_with("(matches)") {
        return Some(line.to_owned());
    }
    let general = |found: Captures| match (found.name("suffix"), found.name("revision")) {
        (Some(_), _) => r"-\w+",
        (_, Some(_)) => r"revision \d+",
        _ => ".+",
    };
    let mut variable = VARIABLE.captures_iter(line).map(general);
    let parts = VARIABLE
        .split(line)
        .map(|it| regex::escape(it) + variable.next().unwrap_or_default());
    Some(format!("(matches) .*{}.*", parts.collect::<String>()))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(
        "at revision 7: job-a-1f3b2: Admitted=True",
        "at revision 912: job-a-00c4d: Admitted=True",
        true
    )]
    #[case(
        "at revision 7: job-a-1f3b2: Admitted=True",
        "at revision 7: job-a-1f3b2: Admitted=False",
        false
    )]
    #[case("it was so after 1s 20ms (of 3)", "it was so after 730ms (of 3)", true)]
    fn what_varies_between_runs_is_not_pinned(
        #[case] first: &str,
        #[case] later: &str,
        #[case] matches: bool,
    ) {
        let seen = seen(first).unwrap();
        let regex = Regex::new(&format!(
            "^(?s:{})$",
            seen.strip_prefix("(matches) ").unwrap()
        ));
        assert_eq!(regex.unwrap().is_match(later), matches, "{seen}");
    }
}
