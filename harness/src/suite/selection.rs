//! The options that select which scenarios to run.

use std::str::FromStr;

use cucumber::{gherkin::tagexpr::TagOperation, tag::Ext};
use regex::Regex;

use super::{Scenario, profile::Profile};

/// The parser of tag expressions recurses, so their size must be bounded.
const MAX_EXPRESSION_BYTES: usize = 1000;

/// Filters on the scenarios of a suite.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Selection {
    /// Only the scenarios of these profiles, such as core,upgrades
    #[arg(
        long,
        value_name = "PROFILES",
        env = "KUEUE_CONFORMANCE_PROFILE",
        value_delimiter = ','
    )]
    #[arg(value_parser = Profile::named)]
    pub profile: Vec<&'static Profile>,

    /// Only scenarios whose tags satisfy this, such as '@core and not @slow'
    #[arg(long, value_name = "EXPR", env = "KUEUE_CONFORMANCE_TAGS")]
    pub tags: Option<TagExpression>,

    /// Only scenarios whose id or name matches this regular expression
    #[arg(long, value_name = "REGEX", env = "KUEUE_CONFORMANCE_NAME")]
    pub name: Option<Regex>,
}

impl Selection {
    /// Whether a scenario passes every filter.
    pub fn matches(&self, scenario: &Scenario) -> bool {
        let named =
            |pattern: &Regex| pattern.is_match(&scenario.id) || pattern.is_match(&scenario.name);
        let is_wanted = |profile| self.profile.contains(&profile);
        (self.profile.is_empty() || Profile::of(scenario).is_some_and(is_wanted))
            && self
                .tags
                .as_ref()
                .is_none_or(|tags| tags.operation.eval(&scenario.tags))
            && self.name.as_ref().is_none_or(named)
    }
}

/// A Cucumber tag expression, such as `@core and not @slow`.
#[derive(Clone, Debug)]
pub struct TagExpression {
    text: String,
    operation: TagOperation,
}

impl TagExpression {
    /// The expression as it was written.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl FromStr for TagExpression {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > MAX_EXPRESSION_BYTES {
            return Err(format!(
                "it is longer than the limit of {MAX_EXPRESSION_BYTES} bytes"
            ));
        }
        let expected = "expected tags joined by `and`, `or`, `not` and parentheses, such as '@core and not @slow'";
        Ok(Self {
            operation: text.trim().parse().map_err(|_| expected)?,
            text: text.trim().to_owned(),
        })
    }
}
