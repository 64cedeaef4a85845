//! A step definition: a pattern, and the function that parses the steps which match it.

use std::{fmt, sync::Arc};

use cucumber::gherkin::StepType;
use regex::Regex;

use super::pattern::{Pattern, PatternError};
use crate::steps::{Args, Parsed};

const TIMING: &str =
    r"(?:(within \d+ ?[a-z]+|for \d+ ?[a-z]+|after at least \d+ ?[a-z]+|all along|from now on), )?";

/// The keywords that a step can be used with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// A `Given` that sets up the cluster before the scenario starts.
    Setup,
    /// A `Given` or a `When`.
    Action,
    /// A `Then`.
    Outcome,
}

impl Role {
    pub(crate) fn allows(self, keyword: StepType) -> bool {
        matches!(
            (self, keyword),
            (Self::Setup | Self::Action, StepType::Given)
                | (Self::Action, StepType::When)
                | (Self::Outcome, StepType::Then)
        )
    }
}

/// One step of the vocabulary. It displays as its keyword and pattern.
#[derive(Clone)]
pub struct StepDefinition {
    /// The keywords that it can be used with.
    pub role: Role,
    /// The pattern, as `steps` prints it.
    pub pattern: &'static str,
    /// What it does, as `steps` prints it.
    pub about: &'static str,
    /// Matches a step's text without its keyword.
    pub regex: Regex,
    /// Whether it upgrades, stops or cuts off something.
    pub is_fault: bool,
    pub(crate) parse: SharedParse,
    /// Texts that match the pattern.
    examples: Vec<String>,
}

pub(crate) type SharedParse = Arc<dyn Fn(&mut Args) -> Parsed + Send + Sync>;

type Parse = fn(&mut Args) -> Parsed;

pub(crate) fn given(pattern: &'static str, about: &'static str, parse: Parse) -> StepDefinition {
    StepDefinition::built_in(Role::Setup, pattern, about, parse)
}

pub(crate) fn when(pattern: &'static str, about: &'static str, parse: Parse) -> StepDefinition {
    StepDefinition::built_in(Role::Action, pattern, about, parse)
}

pub(crate) fn fault(pattern: &'static str, about: &'static str, parse: Parse) -> StepDefinition {
    StepDefinition {
        is_fault: true,
        ..when(pattern, about, parse)
    }
}

pub(crate) fn then(pattern: &'static str, about: &'static str, parse: Parse) -> StepDefinition {
    StepDefinition::built_in(Role::Outcome, pattern, about, parse)
}

impl StepDefinition {
    pub(crate) fn new(
        role: Role,
        pattern: &'static str,
        about: &'static str,
        parse: SharedParse,
    ) -> Result<Self, PatternError> {
        let Pattern {
            expression,
            examples,
        } = Pattern::parse(pattern)?;
        let timing = if role == Role::Outcome { TIMING } else { "" };
        let regex =
            Regex::new(&format!("^{timing}{expression}$")).map_err(|_| PatternError::TooLarge)?;
        Ok(Self {
            role,
            pattern,
            about,
            regex,
            is_fault: false,
            parse,
            examples,
        })
    }

    fn built_in(role: Role, pattern: &'static str, about: &'static str, parse: Parse) -> Self {
        Self::new(role, pattern, about, Arc::new(parse))
            .expect("built-in patterns are constants, and a test compiles each")
    }

    /// A text that both definitions match. It tries only their examples, so it can miss one.
    pub(crate) fn overlap<'a>(&'a self, other: &'a Self) -> Option<&'a str> {
        let mut examples = self
            .examples
            .iter()
            .chain(&other.examples)
            .map(String::as_str);
        examples.find(|text| self.regex.is_match(text) && other.regex.is_match(text))
    }

    /// How similar a text is to the pattern, from 0 to 1. Names and arguments are ignored.
    pub(crate) fn similarity(&self, text: &str) -> f64 {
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
