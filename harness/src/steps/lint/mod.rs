//! Finds assertions that can never fail, and those that can never pass.
//!
//! While they are parsed, steps record what they write and which names they use. The names are
//! checked once the whole scenario is known, because an object may be created after a step has
//! named it.

mod fields;
mod references;
mod spelling;
mod subjects;
pub mod terms;

#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, path::PathBuf};

use cucumber::gherkin::{self, StepType};
use serde_json::Value;

pub use fields::{FieldUse, condition_status};
pub use spelling::likely_typo_of;

use super::{Args, StepProblem, parse::table::is_resource};
use crate::text;
use kueue_conformance_checks::{Kind, key};

/// Parts of the names of settings and fields that start a timer.
const TIMERS: [&str; 5] = [
    "seconds",
    "timeout",
    "waitforpodsready",
    "retention",
    "retrystrategy",
];

/// The names that are valid in some place.
#[derive(Clone, Debug)]
pub enum ValidNames {
    /// The names of the scenario's objects of this kind.
    Objects(Kind),
    /// These names, and any that the scenario writes or expects elsewhere.
    Listed(Vec<String>),
    /// Any name. Lint reports only a near miss of these names or of the scenario's own words.
    Any(Vec<String>),
}

impl ValidNames {
    pub fn listed(words: &str) -> Self {
        Self::Listed(words.split_whitespace().map(str::to_owned).collect())
    }

    pub fn any(words: &str) -> Self {
        Self::listed(words).opened()
    }

    /// The same names, with others allowed beside them.
    fn opened(self) -> Self {
        match self {
            Self::Listed(words) => Self::Any(words),
            other => other,
        }
    }
}

/// A name in an expectation.
#[derive(Clone, Debug)]
struct Name {
    line: usize,
    word: String,
    /// What the name should be, such as "condition type of a Job".
    noun: String,
    valid_names: ValidNames,
    /// Whether the step passes if nothing has this name.
    is_denied: bool,
}

/// An object that a step creates, or the fields of one that it changes.
#[derive(Clone, Debug)]
struct Written {
    line: usize,
    kind: Kind,
    name: String,
    object: Value,
}

/// What the steps of one scenario create, write and name.
#[derive(Clone, Debug, Default)]
pub struct Mentions {
    /// The objects that the steps so far create.
    pub created: BTreeSet<(Kind, String)>,
    /// The kinds that steps have given by their `apiVersion`, or by a CRD.
    pub discovered: Vec<Kind>,
    /// The feature file.
    pub file: PathBuf,
    /// The line of the step that is being parsed.
    pub line: usize,
    /// Whether some step passes because something does not happen.
    pub has_denial: bool,
    /// The words that the author wrote in the `Given` and `When` steps.
    words: BTreeSet<String>,
    names: Vec<Name>,
    written: Vec<Written>,
    /// The objects that the scenario says are not there.
    missing: BTreeSet<(Kind, String)>,
}

impl Mentions {
    pub fn of(steps: &[gherkin::Step]) -> Self {
        let actions = steps.iter().filter(|step| step.ty != StepType::Then);
        let texts = actions.flat_map(|step| {
            let cells = step.table.iter().flat_map(|it| it.rows.iter().flatten());
            // In a step's text, the author chooses only the quoted names and the resources.
            let quoted = step.value.split('"').skip(1).step_by(2);
            let resources = step.value.split(' ').filter(|word| is_resource(word));
            (cells.chain(&step.docstring).map(String::as_str))
                .chain(quoted)
                .chain(resources)
        });
        let mut mentions = Self::default();
        texts.for_each(|text| mentions.add_words(text));
        mentions
    }

    /// Adds the words of a text that the author wrote.
    pub fn add_words(&mut self, text: &str) {
        let words = text.split(|c: char| !c.is_alphanumeric() && !"._/-".contains(c));
        // The last part of a dotted path may be a map's key.
        let words = words.flat_map(|word| word.rsplit('.').take(1).chain([word]));
        self.words.extend(words.map(str::to_owned));
    }

    /// Whether the steps set something that happens after a time.
    pub fn sets_timers(&self) -> bool {
        let mut words = self.words.iter().map(|word| word.to_lowercase());
        words.any(|word| TIMERS.iter().any(|timer| word.contains(timer)))
    }

    pub fn name(
        &mut self,
        word: &str,
        noun: impl ToString,
        valid_names: ValidNames,
        is_denied: bool,
    ) {
        self.names.push(Name {
            line: self.line,
            word: word.to_owned(),
            noun: noun.to_string(),
            valid_names,
            is_denied,
        });
    }

    pub fn object(&mut self, kind: Kind, name: &str, is_denied: bool) {
        self.name(name, kind.name, ValidNames::Objects(kind), is_denied);
    }

    pub fn write(&mut self, kind: Kind, name: &str, object: &Value) {
        self.written.push(Written {
            line: self.line,
            kind: Kind::named(kind.name).unwrap_or(kind),
            name: key::normal(name).to_owned(),
            object: object.clone(),
        });
    }

    /// The names of the created objects of a kind that match a name, which may end with `*`.
    pub fn created_like(&self, kind: Kind, pattern: &str) -> Vec<String> {
        let is_meant = |name: &str| {
            pattern
                .strip_suffix('*')
                .map_or(name == pattern, |it| name.starts_with(it))
        };
        let matching = self
            .created
            .iter()
            .filter(|(of, name)| *of == kind && is_meant(name));
        matching.map(|(_, name)| name.clone()).collect()
    }

    pub fn declare_missing(&mut self, kind: Kind, name: &str) {
        self.missing.insert((kind, key::normal(name).to_owned()));
    }

    fn versions<'a>(&'a self, kind: Kind, name: &'a str) -> impl Iterator<Item = &'a Value> {
        let own = move |it: &&Written| it.kind == kind && it.name == key::normal(name);
        self.written.iter().filter(own).map(|it| &it.object)
    }

    /// The names that some step needs to find.
    fn expected(&self) -> impl Iterator<Item = &str> {
        let expected = self.names.iter().filter(|name| !name.is_denied);
        expected.map(|name| name.word.as_str())
    }
}

impl Args<'_> {
    /// Parses a dry run or a write that must be refused. The objects that it refers to need not
    /// exist.
    pub fn without_storing<T>(&mut self, parse: impl FnOnce(&mut Self) -> T) -> T {
        let stored = self.mentions.written.len();
        let parsed = parse(self);
        self.mentions.written.truncate(stored);
        parsed
    }
}

impl Mentions {
    /// The problems with names, in a scenario whose steps have all been parsed.
    pub(super) fn lint(&self) -> Vec<StepProblem> {
        let names = self.names.iter().filter_map(|name| {
            let (line, message) = (name.line, self.problem(name)?);
            Some(StepProblem { line, message })
        });
        let references = self.missing_namespaces().chain(self.dangling_references());
        names.chain(references).collect()
    }

    fn problem(&self, name: &Name) -> Option<String> {
        let (Name { word, noun, .. }, mentions) = (name, self);
        let (mut known, is_closed): (Vec<&str>, _) = match &name.valid_names {
            ValidNames::Objects(kind) => (
                (self.names_of(*kind).map(|it| key::split(it).1))
                    .chain(self.referenced(*kind))
                    .collect(),
                true,
            ),
            ValidNames::Listed(words) => (words.iter().map(String::as_str).collect(), true),
            ValidNames::Any(words) => (words.iter().map(String::as_str).collect(), false),
        };
        let is_own_word = !matches!(name.valid_names, ValidNames::Objects(_))
            && (mentions.words.contains(word)
                || (name.is_denied && mentions.expected().any(|it| it == word)));
        if is_own_word || known.contains(&word.as_str()) {
            return None;
        }
        let listed = known.clone();
        if name.is_denied && !matches!(name.valid_names, ValidNames::Objects(_)) {
            known.extend(mentions.words.iter().map(String::as_str));
            known.extend(mentions.expected());
        }
        match likely_typo_of(word, known) {
            Some(meant) => Some(format!("unknown {noun} `{word}`; the nearest is `{meant}`")),
            None if name.is_denied && is_closed => Some(format!(
                "unknown {noun} `{word}`; {}",
                match listed.is_empty() {
                    true => "no step creates one".to_owned(),
                    false => text::suggestion(word, &listed),
                }
            )),
            None => None,
        }
    }

    /// The names of the objects of a kind that the steps create or declare to be missing.
    fn names_of(&self, kind: Kind) -> impl Iterator<Item = &str> {
        let all = self.created.iter().chain(&self.missing);
        all.filter(move |(of, _)| *of == kind)
            .map(|(_, name)| name.as_str())
    }
}
