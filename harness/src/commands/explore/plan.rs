//! A plan: steps of the ordinary vocabulary, each with the condition under which it is taken.

use std::rc::Rc;

use crate::{
    steps::SETTLE,
    suite::draft::{Draft, Keyword, Line},
    world::View,
};

/// The tag that a scenario needs if it has this text.
const TAGS: [(&str, &str); 8] = [
    ("| cohort ", "needs.cohorts"),
    ("spec.cohortName", "needs.cohorts"),
    ("these cohorts:", "needs.cohort-trees"),
    ("fairSharing", "needs.fair-sharing"),
    ("| min pods ", "needs.partial-admission"),
    ("an external check", "needs.admission-checks"),
    ("the workers", "needs.multikueue @kubernetes.min.1.32"),
    ("backoffLimitPerIndex", "kubernetes.min.1.29"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OperationKind {
    /// It builds the queues, under `Given`.
    Setup,
    /// A user's action, which the implementation's webhooks must see.
    Request,
    /// The same, but what it acts on may have changed by then, so a refusal proves nothing.
    RacyRequest,
    /// It can happen while the implementation is down, and may come too late as well.
    ClusterEvent,
    /// A fault that is over when its step ends.
    BriefFault,
    /// It takes the named thing away.
    FaultStart(&'static str),
    /// It brings that back.
    FaultEnd(&'static str),
}

#[derive(Clone)]
pub struct Operation {
    /// What kind of move it is, for the id of a finding.
    pub name: &'static str,
    pub kind: OperationKind,
    pub line: Line,
    /// Looks at this worker, or else at the cluster under test.
    pub worker: Option<&'static str>,
    pub applies: Rc<dyn Fn(&View) -> bool>,
    /// Whether the queues are left to settle afterwards.
    pub settles: bool,
}

impl Operation {
    pub fn new(name: &'static str, kind: OperationKind, line: Line) -> Self {
        Self {
            worker: None,
            applies: Rc::new(|_| true),
            settles: kind != OperationKind::Setup,
            name,
            kind,
            line,
        }
    }

    pub fn when(self, applies: impl Fn(&View) -> bool + 'static) -> Self {
        Self {
            applies: Rc::new(applies),
            ..self
        }
    }
}

#[derive(Clone, Default)]
pub struct Plan(pub Vec<Operation>);

impl Plan {
    /// For each step its move, or nothing where the queues settle, as they always do at the end.
    pub fn steps(&self) -> Vec<Option<&Operation>> {
        let mut steps = Vec::new();
        for (at, next) in self.0.iter().enumerate() {
            steps.push(Some(next));
            if next.settles || at + 1 == self.0.len() {
                steps.push(None);
            }
        }
        steps
    }

    pub fn text(&self) -> String {
        self.draft("plan", "Plan").text()
    }

    pub fn draft(&self, id: &str, scenario: &str) -> Draft {
        let step = |step: Option<&Operation>| match step {
            Some(step) if step.kind == OperationKind::Setup => (Keyword::Given, step.line.clone()),
            Some(step) => (Keyword::When, step.line.clone()),
            None => (Keyword::Then, Line::new(SETTLE)),
        };
        let mut draft = Draft {
            feature: "Exploration".to_owned(),
            scenario: scenario.to_owned(),
            tags: vec![format!("id.{id}")],
            steps: self.steps().into_iter().map(step).collect(),
            ..Draft::default()
        };
        let text = draft.text();
        let needed = TAGS.iter().filter(|(sign, _)| text.contains(sign));
        draft.tags.extend(needed.map(|(_, tag)| (*tag).to_owned()));
        draft.tags.dedup();
        draft
    }
}
