//! Failures that a target is known to have. An entry excuses exactly the failure that it names.

use std::fmt;

use serde::{Deserialize, Deserializer, de};

use crate::{
    report::{FailedAt, Failure, Outcome},
    version::{Version, VersionSpec},
};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExpectedFailure {
    /// The scenario's id.
    pub scenario: String,
    /// The text of the step that fails, without its keyword.
    pub step: Option<String>,
    pub invariant: Option<String>,
    pub kubernetes: Versions,
    pub reason: String,
    /// Whether the scenario may also pass.
    #[serde(default)]
    pub intermittent: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Versions {
    All,
    Listed(Vec<VersionSpec>),
}

impl ExpectedFailure {
    /// What is wrong with the entry, as the end of a sentence about it.
    pub(super) fn problem(&self) -> Option<&'static str> {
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

    fn names(&self, at: &FailedAt) -> bool {
        match at {
            FailedAt::Step { text, .. } => self.step.as_deref().map(str::trim) == Some(text),
            FailedAt::Invariant { name } => self.invariant.as_ref() == Some(name),
            FailedAt::Crash | FailedAt::UnexpectedPass => false,
        }
    }

    fn unmet(&self) -> Failure {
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

/// The outcome of scenario `id` on `version`, in the light of a target's expected failures.
pub fn judge(entries: &[ExpectedFailure], id: &str, version: Version, outcome: Outcome) -> Outcome {
    let mut entries = entries.iter().filter(|entry| entry.applies(id, version));
    match outcome {
        Outcome::Failed(failure) => match entries.find(|entry| entry.names(&failure.at)) {
            Some(entry) => Outcome::ExpectedFailure {
                failure,
                reason: entry.reason.trim().to_owned(),
            },
            None => Outcome::Failed(failure),
        },
        Outcome::Passed => match entries.find(|entry| !entry.intermittent) {
            Some(entry) => Outcome::Failed(entry.unmet()),
            None => Outcome::Passed,
        },
        other => other,
    }
}

impl<'de> Deserialize<'de> for Versions {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(VersionsVisitor)
    }
}

/// An untagged enum would buffer the list, and turn 1.30 into 1.3 on the way.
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
    use rstest::rstest;

    use super::*;
    use crate::report::Status;

    const ENTRIES: &str = "
        - {scenario: step, step: it runs, kubernetes: [1.30], reason: known}
        - {scenario: patch, step: it runs, kubernetes: [1.30.2, 1.31], reason: known}
        - {scenario: racy, invariant: quota, kubernetes: all, reason: known, intermittent: true}
        - {scenario: racy, step: it runs, kubernetes: all, reason: known, intermittent: true}";

    fn failed(at: FailedAt) -> Outcome {
        Outcome::Failed(Failure {
            at,
            expected: "a".into(),
            last_seen: "b".into(),
            waiting: Vec::new(),
            moment: None,
        })
    }

    fn at_step(text: &str) -> Outcome {
        failed(FailedAt::Step {
            text: text.into(),
            line: 1,
        })
    }

    fn at_invariant(name: &str) -> Outcome {
        failed(FailedAt::Invariant { name: name.into() })
    }

    fn judged(id: &str, outcome: Outcome) -> Outcome {
        let entries: Vec<ExpectedFailure> = crate::yaml::typed(ENTRIES).unwrap();
        judge(&entries, id, Version::new(1, 30, 3), outcome)
    }

    #[rstest]
    #[case::named_step("step", at_step("it runs"), Status::ExpectedFailure)]
    #[case::other_step("step", at_step("it runs twice"), Status::Failed)]
    #[case::invariant_instead("step", at_invariant("quota"), Status::Failed)]
    #[case::crash("step", failed(FailedAt::Crash), Status::Failed)]
    #[case::no_verdict("step", Outcome::NoVerdict { cause: "c".into() }, Status::NoVerdict)]
    #[case::skip("step", Outcome::Skipped { reason: "r".into(), lacks: Default::default() }, Status::Skipped)]
    #[case::other_scenario("step.row", at_step("it runs"), Status::Failed)]
    #[case::other_version("patch", at_step("it runs"), Status::Failed)]
    #[case::pass_on_other_version("patch", Outcome::Passed, Status::Passed)]
    #[case::named_invariant("racy", at_invariant("quota"), Status::ExpectedFailure)]
    #[case::other_invariant("racy", at_invariant("gate"), Status::Failed)]
    #[case::second_entry("racy", at_step("it runs"), Status::ExpectedFailure)]
    #[case::intermittent_pass("racy", Outcome::Passed, Status::Passed)]
    fn an_entry_excuses_only_what_it_names(
        #[case] id: &str,
        #[case] outcome: Outcome,
        #[case] expected: Status,
    ) {
        assert_eq!(Status::from(&judged(id, outcome)), expected);
    }

    #[test]
    fn passing_is_a_failure() {
        let Outcome::Failed(failure) = judged("step", Outcome::Passed) else {
            panic!("the pass was accepted");
        };
        assert_eq!(failure.at, FailedAt::UnexpectedPass);
        assert_eq!(failure.expected, "a failure at `it runs`: known");
    }
}
