//! Identifies failures. Users store the ids in their target files (`knownFindings`), so the ids
//! must not change.

use std::collections::BTreeMap;

use super::against::THE_SAME;
use crate::{
    outcome::{FailedAt, Failure},
    world::WRITES_STOP,
};
use kueue_conformance_checks::liveness::promises;

const DIFFERS: &str = "differs.";

/// What identifies a failure: the check that failed, and the operations before it.
#[derive(Clone, Debug, PartialEq)]
pub struct FailureSignature {
    check: String,
    /// The operations since the queues last settled, oldest first.
    after: Vec<String>,
}

impl FailureSignature {
    pub fn new(at: Option<&FailedAt>, expected: &str, seen: &str, after: &[String]) -> Self {
        if let Some((facet, _)) = expected
            .strip_prefix(THE_SAME)
            .and_then(|it| it.split_once(" as on "))
        {
            return Self::of_difference(facet, after);
        }
        let promise = promises().find(|it| expected.starts_with(it.text));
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

    pub fn of(failure: &Failure, after: &[String]) -> Self {
        Self::new(
            Some(&failure.at),
            &failure.expected,
            &failure.last_seen,
            after,
        )
    }

    pub fn of_difference(facet: &str, after: &[String]) -> Self {
        Self {
            check: format!("{DIFFERS}{facet}"),
            after: after.to_vec(),
        }
    }

    pub fn is_difference(&self) -> bool {
        self.check.starts_with(DIFFERS)
    }

    pub fn id(&self) -> String {
        self.ids().pop().unwrap_or_default()
    }

    /// Whether this failure of a finding's feature file is the one that was found. A difference has
    /// become an ordinary step there.
    pub fn shows(&self, found: &Self) -> bool {
        self.check == found.check || (found.is_difference() && self.check == "step")
    }

    /// Whether the other failure may have the same cause. Its operation may have more traits.
    pub fn matches(&self, other: &Self) -> bool {
        let mut ids = self.ids().into_iter();
        ids.any(|id| other.ids().iter().any(|other| covers(&id, other)))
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

/// Whether `id` is `entry`, or extends it after a dot.
fn covers(entry: &str, id: &str) -> bool {
    id.strip_prefix(entry)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// The ids of the findings that the search ignores, each with the reason.
#[derive(Clone, Debug, Default)]
pub struct KnownFindings(pub BTreeMap<String, String>);

impl KnownFindings {
    pub fn entry(&self, signature: &FailureSignature) -> Option<(&String, &String)> {
        let ids = signature.ids();
        self.0
            .iter()
            .find(|(entry, _)| ids.iter().any(|id| covers(entry, id)))
    }
}
