//! What a table cell expects of a field.

use regex::Regex;
use serde_json::{Value, json};

use super::{
    args::{ParseError, require_among},
    bound::Bound,
    table::{self, ABSENT},
};
use kueue_conformance_checks::{FieldPath, Scope, quantity::Quantity};

#[derive(Clone)]
pub enum Matcher {
    Equals(Value),
    Present,
    Contains(String),
    Matches(Regex),
    Count(usize),
    Bounded(Bound, Quantity),
    Not(Box<Matcher>),
    Either(Vec<Matcher>),
}

impl Matcher {
    pub fn parse(path: &FieldPath, cell: &str) -> Result<Self, ParseError> {
        if cell.contains(" (or) ") {
            let choices = cell.split(" (or) ").map(|part| Self::parse(path, part));
            let either = Self::Either(choices.collect::<Result<_, _>>()?);
            return match either.accepts_everything() {
                true => Err(ParseError(format!(
                    "`{cell}` accepts every value, and a missing one too"
                ))),
                false => Ok(either),
            };
        }
        for (words, bound) in [("(at least)", Bound::AtLeast), ("(at most)", Bound::AtMost)] {
            if let Some(limit) = cell.strip_prefix(words) {
                let limit = limit.trim().parse()?;
                return match (bound, limit) {
                    (Bound::AtLeast, Quantity::ZERO) => {
                        Err(ParseError(format!("`{cell}` accepts every count")))
                    }
                    _ => Ok(Self::Bounded(bound, limit)),
                };
            }
        }
        let (word, rest) = cell.split_once(' ').unwrap_or((cell, ""));
        if word.starts_with('(') {
            require_among(
                "unknown matcher",
                word,
                &[
                    ABSENT,
                    "(present)",
                    "(contains)",
                    "(matches)",
                    "(count)",
                    "(not)",
                    "(at least)",
                    "(at most)",
                ],
            )?;
            if rest.is_empty() != [ABSENT, "(present)"].contains(&word) {
                return Err(ParseError(format!(
                    "`{cell}`: only {ABSENT} and (present) stand alone, and they take no value"
                )));
            }
        }
        Ok(match word {
            "(present)" => Self::Present,
            "(contains)" => Self::Contains(rest.to_owned()),
            "(matches)" => Self::Matches(Regex::new(&format!("^(?:{rest})$"))?),
            "(count)" => Self::Count(super::args::parse(rest)?),
            "(not)" if !rest.starts_with(word) => Self::Not(Box::new(Self::parse(path, rest)?)),
            "(not)" => return Err(ParseError("(not) cannot be doubled".to_owned())),
            _ => Self::Equals(table::cell_value(path, cell)?),
        })
    }

    /// Whether it passes where the field is not there.
    pub fn accepts_absence(&self) -> bool {
        self.accepts(&Value::Null, &Scope::named("unscoped"))
    }

    /// Whether it passes on an absent, zero or empty value, as a field has before anything writes
    /// it.
    pub fn accepts_nothing(&self) -> bool {
        let names_nothing = |(leaf, _): (&Self, bool)| {
            let empty = [json!(0), json!(false), json!(""), json!([]), json!({})];
            matches!(leaf, Self::Equals(_))
                && (empty.iter()).any(|it| leaf.accepts(it, &Scope::named("unscoped")))
        };
        self.accepts_absence() || self.leaves().into_iter().any(names_nothing)
    }

    /// Its parts without `(not)` and `(or)`, each with whether it is negated.
    pub fn leaves(&self) -> Vec<(&Self, bool)> {
        match self {
            Self::Not(inner) => vec![(inner, true)],
            Self::Either(choices) => choices.iter().flat_map(Self::leaves).collect(),
            leaf => vec![(leaf, false)],
        }
    }

    /// Whether no value can fail it. It tries each value that the cell names, and some that it does
    /// not.
    fn accepts_everything(&self) -> bool {
        let mut samples = vec![Value::Null, json!("\u{1}?"), json!(-7919)];
        for (leaf, is_negated) in self.leaves() {
            match leaf {
                Self::Equals(value) => samples.push(value.clone()),
                Self::Contains(text) => samples.push(json!(text)),
                Self::Matches(_) | Self::Count(_) if is_negated => return false,
                _ => {}
            }
        }
        let scope = Scope::named("unscoped");
        samples.iter().all(|sample| self.accepts(sample, &scope))
    }

    pub fn accepts(&self, actual: &Value, scope: &Scope) -> bool {
        match self {
            Self::Equals(expected) => equal(expected, actual, scope),
            Self::Present => !actual.is_null(),
            Self::Contains(fragment) => !actual.is_null() && show(actual, scope).contains(fragment),
            Self::Matches(pattern) => !actual.is_null() && pattern.is_match(&show(actual, scope)),
            Self::Count(count) => match actual {
                Value::Array(list) => list.len() == *count,
                Value::Object(map) => map.len() == *count,
                other => other.is_null() && *count == 0,
            },
            // Kubernetes leaves out a count that is zero.
            Self::Bounded(bound, limit) if actual.is_null() => {
                bound.accepts(Quantity::ZERO, *limit)
            }
            Self::Bounded(bound, limit) => {
                Quantity::of(actual).is_some_and(|it| bound.accepts(it, *limit))
            }
            Self::Not(inner) => !inner.accepts(actual, scope),
            Self::Either(choices) => choices.iter().any(|choice| choice.accepts(actual, scope)),
        }
    }
}

/// Formats a value as it would be written in a table cell.
pub fn show(value: &Value, scope: &Scope) -> String {
    match value {
        Value::Null => ABSENT.to_owned(),
        Value::String(text) => scope.shorten(text),
        other => scope.shorten(&other.to_string()),
    }
}

fn equal(expected: &Value, actual: &Value, scope: &Scope) -> bool {
    match (expected, actual) {
        (Value::Array(expected), Value::Array(actual)) => {
            expected.len() == actual.len()
                && expected
                    .iter()
                    .zip(actual)
                    .all(|(expected, actual)| equal(expected, actual, scope))
        }
        (Value::Object(expected), Value::Object(fields)) => {
            expected.len() == fields.len()
                && expected
                    .iter()
                    .all(|(key, expected)| equal(expected, &actual[key], scope))
        }
        (Value::Null, _) | (_, Value::Null) => expected == actual,
        _ => {
            show(expected, scope) == show(actual, scope)
                || Quantity::of(expected).is_some_and(|amount| Quantity::of(actual) == Some(amount))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    #[rstest]
    #[case("1000m", json!("1"), true)]
    #[case("1", json!("2"), false)]
    #[case("0", Value::Null, false)]
    #[case("0 (or) (absent)", Value::Null, true)]
    #[case("True", json!("True"), true)]
    #[case("team", json!("kc1-team"), true)]
    #[case("(absent)", json!(""), false)]
    #[case("(absent)", json!("(absent)"), false)]
    #[case("(present)", Value::Null, false)]
    #[case("(contains) sent", Value::Null, false)]
    #[case("(matches) a.", json!("abc"), false)]
    #[case("(not) a", json!("b"), true)]
    #[case("(count) 1", json!([1, 2]), false)]
    #[case("(at least) 2", json!("2000m"), true)]
    #[case("(at least) 2", json!(1), false)]
    #[case("(at least) 2", Value::Null, false)]
    #[case("(at most) 2", json!(3), false)]
    #[case("(at most) 2", Value::Null, true)]
    #[case("(at most) 2", json!("few"), false)]
    #[case("[a, b]", json!(["kc1-a", "kc1-b"]), true)]
    #[case("[a]", json!(["a", "b"]), false)]
    #[case("{cpu: 1}", json!({"cpu": "1000m"}), true)]
    #[case("{cpu: 1}", json!({"cpu": "1", "memory": "1"}), false)]
    fn matches_values(#[case] cell: &str, #[case] actual: Value, #[case] accepted: bool) {
        let matcher = Matcher::parse(&"spec".parse().unwrap(), cell).unwrap();
        assert_eq!(matcher.accepts(&actual, &Scope::named("kc1")), accepted);
    }
}
