//! `--against`: compares what two targets do with the same plan, and with the same objects.

mod facts;
pub mod mutations;
pub mod schemas;

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use facts::Facts;

use crate::{
    suite::draft::DraftStep,
    world::{StepError, View},
};

/// How the expected text of a difference begins. The facet's name follows.
pub const THE_SAME: &str = "the same ";

/// What a target showed when the queues had settled.
pub struct Observation {
    /// The indexes of the operations that had run.
    pub taken: Vec<usize>,
    /// The last operation, with the message if it was refused.
    request: Option<(DraftStep, Option<String>)>,
    facts: Facts,
}

/// The last step of a finding, which passes on the other target.
#[derive(Clone, Debug, PartialEq)]
pub enum Expectation {
    After(DraftStep),
    /// Takes the place of the last operation, which must be refused.
    Instead(DraftStep),
}

#[derive(Debug)]
pub struct Difference {
    /// What differs, for the finding's id.
    pub facet: String,
    pub theirs: String,
    pub ours: String,
    pub expectation: Option<Expectation>,
}

#[derive(Debug)]
pub enum Comparison {
    Same,
    /// The targets made different choices that are both permitted, so nothing later can be compared.
    Diverged,
    Differs(Difference),
}

impl Difference {
    /// Whether the rest of the two states may differ because of it.
    pub fn has_consequences(&self) -> bool {
        !["pods-ready", "template", "time-limit"].contains(&self.facet.as_str())
    }

    pub fn error(&self, other: &str) -> StepError {
        let Self { facet, theirs, .. } = self;
        StepError::failed(
            format!("{THE_SAME}{facet} as on {other}: {theirs}"),
            &self.ours,
        )
    }

    /// Compares two answers to one request. Each is the message of a refusal, or `None`.
    fn of_answers(request: &DraftStep, ours: Option<&str>, theirs: Option<&str>) -> Option<Self> {
        let describe = |it: Option<&str>| {
            it.map_or("it is accepted".to_owned(), |it| {
                format!("it is refused: {it}")
            })
        };
        (ours.is_some() != theirs.is_some()).then(|| Self {
            facet: "refusal".to_owned(),
            expectation: theirs
                .and_then(|it| refusal_step(request, it))
                .map(Expectation::Instead),
            theirs: describe(theirs),
            ours: describe(ours),
        })
    }
}

fn refusal_step(request: &DraftStep, message: &str) -> Option<DraftStep> {
    let named = ["spec", "metadata"]
        .into_iter()
        .find(|it| message.contains(it));
    let naming = format!("refused, naming \"{}\":", named.unwrap_or(":"));
    let text = match (&*request.text, request.text.strip_suffix(" is changed:")) {
        (_, Some(subject)) => format!("changing {subject} is {naming}"),
        ("these Jobs are submitted:", _) => format!("these Jobs are {naming}"),
        ("this is created:", _) => format!("this is {naming}"),
        _ => return None,
    };
    Some(DraftStep {
        text,
        ..request.clone()
    })
}

impl Observation {
    pub fn new(
        view: &View,
        taken: Vec<usize>,
        request: Option<(DraftStep, Option<String>)>,
    ) -> Self {
        let facts = Facts::of(view.state, view.scope);
        Self {
            taken,
            request,
            facts,
        }
    }

    /// `ignored` has the facets that are left out.
    pub fn compare(&self, theirs: &Self, ignored: &BTreeSet<String>) -> Comparison {
        let answers = self.request.as_ref().zip(theirs.request.as_ref());
        let refusal = answers.and_then(|((request, ours), (_, theirs))| {
            Difference::of_answers(request, ours.as_deref(), theirs.as_deref())
        });
        match refusal {
            _ if self.taken != theirs.taken => Comparison::Diverged,
            Some(difference) => Comparison::Differs(difference),
            None => self.facts.compare(&theirs.facts, ignored),
        }
    }
}
