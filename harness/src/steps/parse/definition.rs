//! One way of saying a step.
//!
//! In a pattern, `{…}` is an argument, `[…]` is optional, `<a|b>` is a choice and `(s)` is a
//! plural that may be left out.

use std::fmt;

use cucumber::gherkin::StepType;
use regex::Regex;

use crate::steps::{Args, Parsed};

const ARGUMENTS: &[(&str, &str)] = &[
    ("{name}", r#""([^"]+)""#),
    ("{text}", r#""([^"]+)""#),
    ("{count}", r"(\d+)"),
    ("{version}", r"(v?\d[\d.]*)"),
    ("{duration}", r"(\d+ ?[a-z]+)"),
    ("{amounts}", r"(\S+ \S+(?: and \S+ \S+)*)"),
    ("{condition}", r"(\S+)"),
    (
        "{object}",
        r#"((?:[A-Z]\w+|(?:the|every|some) \w+ of|pod \d+ of) "[^"]+"(?: on worker "[^"]+")?)"#,
    ),
];

const TIMING: &str =
    r"(?:(within \d+ ?[a-z]+|for \d+ ?[a-z]+|after at least \d+ ?[a-z]+|all along|from now on), )?";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// A `Given` that shapes the cluster before the scenario starts.
    Setup,
    /// A `Given` or a `When`.
    Action,
    /// A `Then`.
    Outcome,
}

impl Role {
    pub fn allows(self, keyword: StepType) -> bool {
        matches!(
            (self, keyword),
            (Self::Setup | Self::Action, StepType::Given)
                | (Self::Action, StepType::When)
                | (Self::Outcome, StepType::Then)
        )
    }
}

pub struct StepDefinition {
    pub role: Role,
    pub pattern: &'static str,
    pub about: &'static str,
    pub regex: Regex,
    /// Whether it upgrades, stops or cuts off something.
    pub is_fault: bool,
    pub(crate) parse: Parse,
}

type Parse = fn(&mut Args) -> Parsed;

pub(crate) fn given(pattern: &'static str, about: &'static str, parse: Parse) -> StepDefinition {
    StepDefinition::new(Role::Setup, pattern, about, parse)
}

pub(crate) fn when(pattern: &'static str, about: &'static str, parse: Parse) -> StepDefinition {
    StepDefinition::new(Role::Action, pattern, about, parse)
}

pub(crate) fn fault(pattern: &'static str, about: &'static str, parse: Parse) -> StepDefinition {
    StepDefinition {
        is_fault: true,
        ..when(pattern, about, parse)
    }
}

pub(crate) fn then(pattern: &'static str, about: &'static str, parse: Parse) -> StepDefinition {
    StepDefinition::new(Role::Outcome, pattern, about, parse)
}

impl StepDefinition {
    fn new(role: Role, pattern: &'static str, about: &'static str, parse: Parse) -> Self {
        let mut source = pattern
            .replace("(s)", "s?")
            .replace("(es)", "(?:es)?")
            .replace('[', "(?:")
            .replace(']', ")?")
            .replace('<', "(")
            .replace('>', ")");
        for (argument, expression) in ARGUMENTS {
            source = source.replace(argument, expression);
        }
        let timing = if role == Role::Outcome { TIMING } else { "" };
        let regex = Regex::new(&format!("^{timing}{source}$"))
            .expect("patterns are constants, and a test compiles each");
        Self {
            role,
            pattern,
            about,
            regex,
            is_fault: false,
            parse,
        }
    }

    /// From 0 to 1, with the names on both sides left out.
    pub(crate) fn likeness(&self, text: &str) -> f64 {
        let unquoted: String = text.split('"').step_by(2).collect();
        let required: String = self.pattern.split(['[', ']']).step_by(2).collect();
        let score = |pattern: &str| {
            strsim::sorensen_dice(
                &pattern.split(['{', '}']).step_by(2).collect::<String>(),
                &unquoted,
            )
        };
        score(self.pattern).max(score(&required))
    }
}

impl fmt::Display for StepDefinition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keyword = match self.role {
            Role::Setup => "Given",
            Role::Action => "When",
            Role::Outcome => "Then",
        };
        write!(f, "{keyword} {}", self.pattern)
    }
}
