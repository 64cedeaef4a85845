//! Which scenarios to run.

use cucumber::{gherkin::tagexpr::TagOperation, tag::Ext};
use regex::Regex;

use super::Scenario;

/// The parser of tag expressions recurses, so their size must be bounded.
const MAX_EXPRESSION_BYTES: usize = 1000;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Selection {
    /// Only scenarios whose tags satisfy this, such as '@core and not @slow'
    #[arg(long, value_name = "EXPR", env = "KUEUE_CONFORMANCE_TAGS", value_parser = tag_expression)]
    pub tags: Option<TagOperation>,

    /// Only scenarios whose id or name matches this regular expression
    #[arg(long, value_name = "REGEX", env = "KUEUE_CONFORMANCE_NAME")]
    pub name: Option<Regex>,
}

impl Selection {
    pub fn matches(&self, scenario: &Scenario) -> bool {
        let named =
            |pattern: &Regex| pattern.is_match(&scenario.id) || pattern.is_match(&scenario.name);
        self.tags
            .as_ref()
            .is_none_or(|tags| tags.eval(&scenario.tags))
            && self.name.as_ref().is_none_or(named)
    }
}

fn tag_expression(text: &str) -> Result<TagOperation, String> {
    if text.len() > MAX_EXPRESSION_BYTES {
        return Err(format!(
            "it is longer than the limit of {MAX_EXPRESSION_BYTES} bytes"
        ));
    }
    let expected =
        "expected tags joined by `and`, `or`, `not` and parentheses, such as '@core and not @slow'";
    text.trim().parse().map_err(|_| expected.to_owned())
}
