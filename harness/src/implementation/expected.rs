//! The expected failures in a target file. An entry matches only the exact failure that it names.

use std::{fmt, num::NonZero};

use cucumber::gherkin::Step;
use regex::Regex;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{
    outcome::{FailedAt, Failure, Outcome},
    util::version::{Version, VersionSpec},
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExpectedFailure {
    /// The scenario's id.
    pub scenario: String,
    /// The text of the step that fails, without its keyword.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    /// Which of the steps with that text it is, counted from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub occurrence: Option<NonZero<usize>>,
    /// The name of the invariant that fails. An entry has either this or `step`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invariant: Option<String>,
    /// Text that the failure's "last seen" must contain, or `(matches)` and a regular expression
    /// that must match all of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seen: Option<String>,
    pub kubernetes: Versions,
    pub reason: String,
    /// Whether the scenario may also pass.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub intermittent: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Versions {
    All,
    Listed(Vec<VersionSpec>),
}

impl ExpectedFailure {
    /// Why the entry is invalid, worded to follow "the expected failure of X".
    pub(crate) fn problem(&self) -> Option<&'static str> {
        let first_word = self
            .step
            .as_deref()
            .map(|step| step.split_whitespace().next());
        if self.step.is_some() == self.invariant.is_some() {
            Some("needs either `step` or `invariant`")
        } else if matches!(
            first_word,
            Some(None | Some("Given" | "When" | "Then" | "And" | "But"))
        ) {
            Some("needs the text of its step, without its keyword")
        } else if self.occurrence.is_some() && self.step.is_none() {
            Some("has an `occurrence`, which goes only with `step`")
        } else if self.seen.as_deref().map(str::trim) == Some("") {
            Some("has an empty `seen`, which any failure would match")
        } else if matches!(self.pattern(), Some(Err(_))) {
            Some("has a `seen` that is not a regular expression after `(matches)`")
        } else if self.kubernetes == Versions::Listed(Vec::new()) {
            Some("names no Kubernetes version")
        } else if self.reason.trim().is_empty() {
            Some("needs a `reason`")
        } else {
            None
        }
    }

    fn applies(&self, id: &str, version: Version) -> bool {
        self.scenario == id
            && match &self.kubernetes {
                Versions::All => true,
                Versions::Listed(specs) => specs.iter().any(|spec| spec.matches(version)),
            }
    }

    fn pattern(&self) -> Option<Result<Regex, regex::Error>> {
        let source = self.seen.as_deref()?.trim().strip_prefix("(matches) ")?;
        Some(Regex::new(&format!("^(?s:{source})$")))
    }

    /// The line numbers of the steps that the entry names.
    pub fn lines_in(&self, steps: &[Step]) -> Vec<usize> {
        let text = self.step.as_deref().map(str::trim);
        let alike = steps.iter().filter(|step| Some(&*step.value) == text);
        let mut lines = alike.map(|step| step.position.line);
        match self.occurrence {
            Some(occurrence) => lines.nth(occurrence.get() - 1).into_iter().collect(),
            None => lines.collect(),
        }
    }

    /// Whether the entry matches the failure. If it names the right step or invariant and still
    /// does not match, the error says why.
    fn matches(&self, failure: &Failure, steps: &[Step]) -> Result<bool, String> {
        let is_same_place = match &failure.at {
            FailedAt::Step { line, .. } => match self.lines_in(steps).as_slice() {
                lines @ [_, _, ..] if lines.contains(line) => return Err(ambiguity(lines)),
                lines => lines == [*line],
            },
            FailedAt::Invariant { name } => self.invariant.as_ref() == Some(name),
            FailedAt::Crash | FailedAt::UnexpectedPass => false,
        };
        let Some(seen) = self
            .seen
            .as_deref()
            .filter(|_| is_same_place)
            .map(str::trim)
        else {
            return Ok(is_same_place);
        };
        let is_as_expected = match self.pattern() {
            Some(pattern) => pattern.is_ok_and(|it| it.is_match(&failure.last_seen)),
            None => failure.last_seen.contains(seen),
        };
        match is_as_expected {
            true => Ok(true),
            false => Err(format!("the target expects to see `{seen}` here")),
        }
    }

    fn unexpected_pass(&self) -> Failure {
        let place = self
            .step
            .as_ref()
            .or(self.invariant.as_ref())
            .map_or("", |place| place.trim());
        Failure {
            at: FailedAt::UnexpectedPass,
            expected: format!("a failure at `{place}`: {}", self.reason.trim()),
            last_seen:
                "the scenario passed; if the fault is fixed, remove its entry from the target file"
                    .to_owned(),
            waiting: Vec::new(),
            moment: None,
        }
    }
}

fn ambiguity(lines: &[usize]) -> String {
    let choices = lines
        .iter()
        .zip(1..)
        .map(|(line, occurrence)| format!("`occurrence: {occurrence}` for line {line}"));
    format!(
        "the target's entry fits {} steps; choose one by adding {}",
        lines.len(),
        Vec::from_iter(choices).join(" or ")
    )
}

/// A target's expected failures for one scenario on one Kubernetes version.
pub struct ExpectedFailures<'a> {
    entries: Vec<&'a ExpectedFailure>,
    steps: &'a [Step],
}

impl<'a> ExpectedFailures<'a> {
    pub fn new(all: &'a [ExpectedFailure], id: &str, version: Version, steps: &'a [Step]) -> Self {
        let entries = all.iter().filter(|entry| entry.applies(id, version));
        Self {
            entries: entries.collect(),
            steps,
        }
    }

    /// The outcome of a scenario with these failures. It is expected only if each of them is.
    pub fn outcome(&self, failures: &[Failure]) -> Outcome {
        if let Some(failure) = failures.iter().find(|it| self.reason(it).is_none()) {
            return Outcome::Failed(self.annotate(failure.clone()));
        }
        let Some((failure, others)) = failures.split_first() else {
            return self
                .unexpected_pass()
                .map_or(Outcome::Passed, Outcome::Failed);
        };
        let also = others.iter().map(|it| it.at.clone());
        Outcome::ExpectedFailure {
            reason: self.reason(failure).unwrap_or_default().to_owned(),
            also: also.filter(|at| *at != failure.at).collect(),
            failure: failure.clone(),
        }
    }

    /// The reason given by the entry that matches this failure, if one does.
    pub fn reason(&self, failure: &Failure) -> Option<&'a str> {
        let mut entries = self.entries.iter();
        let entry = entries.find(|entry| entry.matches(failure, self.steps) == Ok(true))?;
        Some(entry.reason.trim())
    }

    /// If an entry nearly matches the failure, appends why it does not.
    fn annotate(&self, mut failure: Failure) -> Failure {
        let mut entries = self.entries.iter();
        if let Some(why) = entries.find_map(|entry| entry.matches(&failure, self.steps).err()) {
            failure.last_seen += &format!("\nNot excused: {why}");
        }
        failure
    }

    /// The failure to report if the scenario passes although it was expected to fail.
    fn unexpected_pass(&self) -> Option<Failure> {
        let certain = self.entries.iter().find(|entry| !entry.intermittent);
        certain.map(|entry| entry.unexpected_pass())
    }
}

impl Serialize for Versions {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::All => serializer.serialize_str("all"),
            Self::Listed(versions) => versions.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Versions {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(VersionsVisitor)
    }
}

/// An untagged enum would buffer the list, which turns 1.30 into 1.3.
struct VersionsVisitor;

impl<'de> de::Visitor<'de> for VersionsVisitor {
    type Value = Versions;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("`all` or a list of versions such as [1.30, 1.31]")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Versions, E> {
        match text {
            "all" => Ok(Versions::All),
            _ => Err(E::invalid_value(de::Unexpected::Str(text), &self)),
        }
    }

    fn visit_f64<E: de::Error>(self, _: f64) -> Result<Versions, E> {
        Err(E::invalid_type(
            de::Unexpected::Other("a bare number"),
            &self,
        ))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Versions, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(list)).map(Versions::Listed)
    }
}

#[cfg(test)]
mod tests {
    use cucumber::gherkin::{Feature, GherkinEnv};
    use rstest::rstest;

    use super::*;

    /// The steps are on lines 3 to 5.
    const FEATURE: &str = "Feature: f\nScenario: s\nThen it runs\nAnd it ends\nAnd it ends\n";
    const ENTRIES: &str = "
        - {scenario: step, step: it runs, kubernetes: [1.30], reason: known}
        - {scenario: patch, step: it runs, kubernetes: [1.30.2, 1.31], reason: known}
        - {scenario: racy, invariant: quota, kubernetes: all, reason: known, intermittent: true}
        - {scenario: racy, step: it runs, kubernetes: all, reason: known, intermittent: true}
        - {scenario: ambiguous, step: it ends, kubernetes: all, reason: known}
        - {scenario: second, step: it ends, occurrence: 2, kubernetes: all, reason: known}
        - {scenario: third, step: it ends, occurrence: 3, kubernetes: all, reason: known}
        - {scenario: pinned, step: it runs, seen: 2 pods, kubernetes: all, reason: known}
        - {scenario: other-pin, step: it runs, seen: 3 pods, kubernetes: all, reason: known}
        - {scenario: pattern, step: it runs, seen: (matches) it has . pods, kubernetes: all, reason: known}
        - {scenario: part, step: it runs, seen: (matches) . pods, kubernetes: all, reason: known}";

    fn failure(at: FailedAt) -> Failure {
        Failure {
            at,
            expected: "a".into(),
            last_seen: "it has 2 pods".into(),
            waiting: Vec::new(),
            moment: None,
        }
    }

    fn at_line(line: usize) -> FailedAt {
        let text = if line == 3 { "it runs" } else { "it ends" }.into();
        FailedAt::Step { text, line }
    }

    fn at_invariant(name: &str) -> FailedAt {
        FailedAt::Invariant { name: name.into() }
    }

    fn with_entries<T>(id: &str, ask: impl FnOnce(&ExpectedFailures) -> T) -> T {
        let entries: Vec<ExpectedFailure> = crate::util::yaml::typed(ENTRIES).unwrap();
        let feature = Feature::parse(FEATURE, GherkinEnv::default()).unwrap();
        let steps = &feature.scenarios[0].steps;
        ask(&ExpectedFailures::new(
            &entries,
            id,
            Version::new(1, 30, 3),
            steps,
        ))
    }

    #[rstest]
    #[case::named_step("step", at_line(3), true)]
    #[case::other_step("step", at_line(4), false)]
    #[case::invariant_instead("step", at_invariant("quota"), false)]
    #[case::crash("step", FailedAt::Crash, false)]
    #[case::other_scenario("step.row", at_line(3), false)]
    #[case::other_version("patch", at_line(3), false)]
    #[case::named_invariant("racy", at_invariant("quota"), true)]
    #[case::other_invariant("racy", at_invariant("gate"), false)]
    #[case::second_entry("racy", at_line(3), true)]
    #[case::ambiguous_first("ambiguous", at_line(4), false)]
    #[case::ambiguous_last("ambiguous", at_line(5), false)]
    #[case::chosen("second", at_line(5), true)]
    #[case::not_chosen("second", at_line(4), false)]
    #[case::no_such_occurrence("third", at_line(5), false)]
    #[case::seen("pinned", at_line(3), true)]
    #[case::something_else_seen("other-pin", at_line(3), false)]
    #[case::pattern("pattern", at_line(3), true)]
    #[case::pattern_for_a_part("part", at_line(3), false)]
    fn an_entry_excuses_only_what_it_names(
        #[case] id: &str,
        #[case] at: FailedAt,
        #[case] is_excused: bool,
    ) {
        let reason = with_entries(id, |it| it.reason(&failure(at)).map(str::to_owned));
        assert_eq!(reason.as_deref(), is_excused.then_some("known"));
    }

    #[rstest]
    #[case(
        "ambiguous",
        4,
        "`occurrence: 1` for line 4 or `occurrence: 2` for line 5"
    )]
    #[case("other-pin", 3, "expects to see `3 pods`")]
    fn says_why_an_entry_does_not_excuse(#[case] id: &str, #[case] line: usize, #[case] why: &str) {
        let seen = with_entries(id, |it| it.annotate(failure(at_line(line))).last_seen);
        assert!(seen.contains(why), "{seen}");
    }

    #[rstest]
    #[case::certain("step", Some("a failure at `it runs`: known"))]
    #[case::other_version("patch", None)]
    #[case::intermittent("racy", None)]
    fn passing_is_a_failure(#[case] id: &str, #[case] expected: Option<&str>) {
        let unmet = with_entries(id, |it| it.unexpected_pass());
        assert_eq!(unmet.map(|it| it.expected).as_deref(), expected);
    }
}
