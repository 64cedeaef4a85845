//! Identifies failures. Users store the ids in their target files (`knownFindings`), so the ids
//! must not change.

use std::collections::BTreeMap;

use crate::{outcome::FailedAt, world::WRITES_STOP};
use kueue_conformance_checks::liveness::PROMISES;

/// What identifies a failure: the check that failed, and the operations before it.
#[derive(Clone, Debug, PartialEq)]
pub struct FailureSignature {
    check: String,
    /// The operations since the queues last settled, oldest first.
    after: Vec<&'static str>,
}

impl FailureSignature {
    pub fn new(at: Option<&FailedAt>, expected: &str, seen: &str, after: &[&'static str]) -> Self {
        let promise = PROMISES.iter().find(|it| expected.starts_with(it.text));
        let check = match (at, promise) {
            (_, Some(promise)) => promise.name,
            (Some(FailedAt::Invariant { name }), _) => name,
            (Some(FailedAt::Crash), _) => "crash",
            _ if expected.starts_with(WRITES_STOP) => "rest",
            _ => "step",
        };
        // A wrong count in a queue's status can appear after any operation, so the kind and field
        // identify it better. This relies on the message starting with "KIND NAME says FIELD".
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

    /// Whether the same check failed, regardless of the operations before it.
    pub fn has_same_check(&self, other: &Self) -> bool {
        self.check == other.check
    }

    /// Whether the two failures may have the same cause.
    pub fn matches(&self, other: &Self) -> bool {
        self.ids().iter().any(|id| other.ids().contains(id))
    }

    /// Returns one id for each operation, because any of them may be the cause.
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

/// The ids of the findings that the search ignores, each with the reason.
#[derive(Clone, Debug, Default)]
pub struct KnownFindings(pub BTreeMap<String, String>);

impl KnownFindings {
    /// Finds the entry that covers a failure. An entry covers its own id, and every id that extends
    /// it after a dot.
    pub fn entry(&self, signature: &FailureSignature) -> Option<(&String, &String)> {
        let ids = signature.ids();
        self.0.iter().find(|(entry, _)| {
            let mut suffixes = ids.iter().filter_map(|id| id.strip_prefix(*entry));
            suffixes.any(|suffix| suffix.is_empty() || suffix.starts_with('.'))
        })
    }
}
