//! A plan is a list of ordinary steps, each with a precondition that decides whether it runs.

use std::{collections::BTreeSet, rc::Rc};

use cucumber::gherkin::{Feature, GherkinEnv};

use super::generator::features::Features;
use crate::{
    steps::{self, SETTLE},
    suite::draft::{Draft, DraftStep, Keyword},
    world::View,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OperationKind {
    /// A `Given` step that creates the queues.
    Setup,
    /// A user's request, which needs the implementation's webhooks to be up.
    Request,
    /// A request whose object may have changed in the meantime, so its failure proves nothing.
    RacyRequest,
    /// An event that can happen while the implementation is down. It may also come too late to
    /// apply.
    ClusterEvent,
    /// A step that disturbs the manager's next requests.
    RequestFault,
    /// A fault that is over when its step ends.
    BriefFault,
    /// The start of a fault that makes the named component unavailable.
    FaultStart(&'static str),
    /// The end of the fault of the named component.
    FaultEnd(&'static str),
}

/// One action or fault in a plan.
#[derive(Clone)]
pub struct Operation {
    /// The name of the action or fault. It is part of the ids of findings, which users store, so it
    /// must not change.
    pub name: String,
    pub features: Features,
    pub kind: OperationKind,
    pub line: DraftStep,
    /// The worker on which the precondition is checked. The default is the cluster under test.
    pub worker: Option<&'static str>,
    pub applies: Rc<dyn Fn(&View) -> bool>,
    /// Whether to wait for the queues to settle afterwards.
    pub settles: bool,
}

impl Operation {
    pub fn new(name: &str, kind: OperationKind, line: DraftStep) -> Self {
        Self {
            worker: None,
            applies: Rc::new(|_| true),
            settles: kind != OperationKind::Setup,
            name: name.to_owned(),
            features: Features::new(),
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
    /// Returns the operation of each step, or `None` for a step that waits for the queues to
    /// settle. The last step always does.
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
            None => (Keyword::Then, DraftStep::new(SETTLE)),
        };
        let needed = BTreeSet::from_iter(self.features().into_iter().flat_map(|it| it.tags()));
        Draft {
            feature: "Exploration".to_owned(),
            scenario: scenario.to_owned(),
            tags: [format!("id.{id}")].into_iter().chain(needed).collect(),
            steps: self.steps().into_iter().map(step).collect(),
            ..Draft::default()
        }
    }

    pub fn features(&self) -> Features {
        self.0.iter().flat_map(|it| &it.features).copied().collect()
    }

    /// Removes the operations that refer to an object which no earlier operation creates.
    pub fn without_dangling(mut self) -> Self {
        while let Some(dangling) = self.first_dangling() {
            self.0.remove(dangling);
        }
        self
    }

    fn first_dangling(&self) -> Option<usize> {
        let feature = Feature::parse(self.text(), GherkinEnv::default()).ok()?;
        let parsed = &feature.scenarios.first()?.steps;
        let line = steps::check(parsed, "").first()?.line;
        let index = parsed.iter().position(|step| step.position.line == line)?;
        Some(self.steps()[..index].iter().flatten().count())
    }
}
