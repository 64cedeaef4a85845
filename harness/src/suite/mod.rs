//! Feature files, linted and turned into a flat list of scenarios.
//!
//! The Gherkin parser treats much that it does not understand as description, and a scenario that
//! lost its assertions that way would pass. So `layout` first checks every line of a file, and
//! `feature` then checks what the parser made of it.

pub(crate) mod draft;
mod feature;
mod files;
mod job_kinds;
mod layout;
pub mod profile;
mod selection;
mod tags;

use std::{collections::HashMap, fmt};

use cucumber::gherkin::Step;

pub(crate) use feature::is_too_large;
pub use files::{ReadError, read};
pub use selection::Selection;

pub use crate::text::Source;
use crate::{
    capability, steps,
    text::{self},
    util::version::Minor,
};

/// The scenarios of a set of feature files that passed lint.
#[derive(Clone, Debug)]
pub struct Suite {
    /// The scenarios in file order.
    pub scenarios: Vec<Scenario>,
}

/// A scenario, or one row of an outline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scenario {
    /// The value of its `@id` tag. A row of an outline adds its first cell.
    pub id: String,
    /// The text after `Scenario:`.
    pub name: String,
    /// The text after `Feature:`.
    pub feature: String,
    /// What follows `Promised by` in the description of its feature.
    pub promised_by: Option<String>,
    /// The name of the folder that its file is in.
    pub area: String,
    /// The path of its feature file.
    pub file: String,
    /// The line of its heading, or of its row of examples.
    pub line: usize,
    /// Its own and inherited tags, without `@`.
    pub tags: Vec<String>,
    /// The capabilities that its `@needs` tags name.
    pub capabilities: Vec<String>,
    /// The oldest Kubernetes version that it applies to.
    pub min_kubernetes: Option<Minor>,
    /// The newest Kubernetes version that it applies to.
    pub max_kubernetes: Option<Minor>,
    /// Whether it tests Kubernetes itself and not the implementation.
    pub platform: bool,
    /// Whether it may take minutes, and so should start first.
    pub slow: bool,
    /// Whether its pods must run real containers.
    pub containers: bool,
    /// The backgrounds' steps, then its own.
    pub steps: Vec<Step>,
}

/// One thing that is wrong with a feature file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    /// The path of the file.
    pub file: String,
    /// The line, counted from 1.
    pub line: usize,
    /// What is wrong.
    pub message: String,
}

/// Everything that is wrong with a set of feature files. It displays one problem on each line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LintErrors {
    /// No feature file was given.
    NoFiles,
    /// The problems, sorted by file and line.
    Problems(Vec<Problem>),
}

impl fmt::Display for LintErrors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Problems(problems) = self else {
            return f.write_str("there are no feature files");
        };
        let plural = if problems.len() == 1 { "" } else { "s" };
        write!(f, "{} problem{plural} in the feature files", problems.len())?;
        problems.iter().try_for_each(
            |Problem {
                 file,
                 line,
                 message,
             }| {
                write!(
                    f,
                    "\n{}",
                    text::printable(&format!("{file}:{line}: {message}"))
                )
            },
        )
    }
}

/// The problems of one file, by line.
type FileProblems = Vec<(usize, String)>;

/// The steps and capabilities that scenarios may use. Tests replace them.
struct Vocabulary {
    check: fn(&[Step], &str) -> FileProblems,
    nearest: fn(&str) -> String,
    capabilities: Vec<&'static str>,
}

impl Suite {
    /// Parses and lints feature files, and reports all their problems at once.
    pub fn load(sources: impl IntoIterator<Item = Source>) -> Result<Self, LintErrors> {
        let vocabulary = Vocabulary {
            check: |list, file| {
                steps::check(list, file)
                    .into_iter()
                    .map(|problem| (problem.line, problem.message))
                    .collect()
            },
            nearest: steps::nearest,
            capabilities: capability::known()
                .iter()
                .map(|capability| capability.name)
                .collect(),
        };
        Self::load_with(sources, &vocabulary)
    }

    fn load_with(
        sources: impl IntoIterator<Item = Source>,
        vocabulary: &Vocabulary,
    ) -> Result<Self, LintErrors> {
        let (mut scenarios, mut problems) = (Vec::new(), Vec::new());
        let mut places_of_ids = HashMap::new();
        for source in sources {
            let mut loaded = feature::load(&source, vocabulary);
            for (id, line) in loaded.ids {
                if let Some(first) = places_of_ids.get(&id) {
                    loaded
                        .problems
                        .push((line, format!("the id `{id}` is already used at {first}")));
                } else {
                    places_of_ids.insert(id, format!("{}:{line}", source.path));
                }
            }
            scenarios.extend(loaded.scenarios);
            let located = |(line, message)| Problem {
                file: source.path.clone(),
                line,
                message,
            };
            problems.extend(loaded.problems.into_iter().map(located));
        }
        // A background is checked with each of its scenarios, and an outline with each of its rows.
        problems.sort();
        problems.dedup();
        match (problems.is_empty(), scenarios.is_empty()) {
            (false, _) => Err(LintErrors::Problems(problems)),
            (true, true) => Err(LintErrors::NoFiles),
            (true, false) => Ok(Self { scenarios }),
        }
    }
}

#[cfg(test)]
mod tests;
