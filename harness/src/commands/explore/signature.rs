//! Tells one failure from another.

use std::collections::BTreeMap;

use crate::{outcome::FailedAt, world::REST};
use kueue_conformance_checks::liveness::PROMISES;

/// A failure in outline: what did not hold, and after which moves.
#[derive(Clone, Debug, PartialEq)]
pub struct FailureSignature {
    check: String,
    /// The moves since the queues last settled, oldest first.
    after: Vec<&'static str>,
}

impl FailureSignature {
    pub fn new(at: Option<&FailedAt>, expected: &str, seen: &str, after: &[&'static str]) -> Self {
        let promise = PROMISES.iter().find(|it| expected.starts_with(it.text));
        let check = match (at, promise) {
            (_, Some(promise)) => promise.name,
            (Some(FailedAt::Invariant { name }), _) => name,
            (Some(FailedAt::Crash), _) => "crash",
            _ if expected.starts_with(REST) => "rest",
            _ => "step",
        };
        // A wrong count shows after any move, so its place says more.
        if let ("books", [kind, _, "says", field, ..]) = (check, &*Vec::from_iter(seen.split(' ')))
        {
            return Self {
                check: format!("books.{kind}.{field}"),
                after: Vec::new(),
            };
        }
        Self {
            check: check.to_owned(),
            after: after.to_vec(),
        }
    }

    pub fn id(&self) -> String {
        self.ids().pop().unwrap_or_default()
    }

    /// Whether the same thing did not hold, whatever came before.
    pub fn has_same_check(&self, other: &Self) -> bool {
        self.check == other.check
    }

    /// Whether it may be the same defect.
    pub fn matches(&self, other: &Self) -> bool {
        self.ids().iter().any(|id| other.ids().contains(id))
    }

    /// Any of the moves may be the one that matters.
    fn ids(&self) -> Vec<String> {
        match self.after.as_slice() {
            [] => vec![self.check.clone()],
            operations => (operations
                .iter()
                .map(|name| format!("{}.{name}", self.check)))
            .collect(),
        }
    }
}

/// The findings that the search goes on past, each with the reason.
#[derive(Clone, Debug, Default)]
pub struct KnownFindings(pub BTreeMap<String, String>);

impl KnownFindings {
    /// An entry stands for its id, and for all that continue it after a dot.
    pub fn entry(&self, signature: &FailureSignature) -> Option<(&String, &String)> {
        let ids = signature.ids();
        self.0.iter().find(|(entry, _)| {
            let mut suffixes = ids.iter().filter_map(|id| id.strip_prefix(*entry));
            suffixes.any(|suffix| suffix.is_empty() || suffix.starts_with('.'))
        })
    }
}
