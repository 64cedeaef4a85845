//! Takes one scenario's steps through cucumber's runner.

use std::{
    cell::RefCell,
    convert::Infallible,
    rc::Rc,
    time::{Duration, Instant},
};

use cucumber::{
    Runner, World, event, gherkin, runner,
    step::{Collection, Context},
};
use futures::{StreamExt, future::LocalBoxFuture, stream};
use jiff::Timestamp;
use tokio::sync::{Mutex, MutexGuard};

use super::plan::Playable;
use crate::{
    outcome::{Case, Event, FailedAt, StepResult, StepStatus},
    steps::{Role, VOCABULARY, phrasing_of},
    world::{Halt, Stage},
};

#[derive(Clone)]
pub struct Performance(Rc<Shared>);

struct Shared {
    playable: Rc<Playable>,
    case: Case,
    emit: Rc<dyn Fn(Event)>,
    stage: Mutex<Option<Stage>>,
    /// When each step began that has ended, and how long it took.
    took: RefCell<Vec<(Timestamp, Duration)>>,
    halt: RefCell<Option<Halt>>,
}

/// cucumber makes the world itself, so the scenario is handed to it by a hook.
struct Seat(Option<Performance>);

impl World for Seat {
    type Error = Infallible;

    async fn new() -> Result<Self, Infallible> {
        Ok(Self(None))
    }
}

impl Performance {
    pub fn new(playable: Rc<Playable>, case: Case, emit: Rc<dyn Fn(Event)>) -> Self {
        Self(Rc::new(Shared {
            playable,
            case,
            emit,
            stage: Mutex::default(),
            took: RefCell::default(),
            halt: RefCell::default(),
        }))
    }

    pub async fn stage(&self) -> MutexGuard<'_, Option<Stage>> {
        self.0.stage.lock().await
    }

    /// Succeeds only if every step has run and passed.
    pub async fn run(&self, stage: Stage) -> Result<(), Halt> {
        let names = [stage.scope.namespace()];
        let unmanaged = match self.0.playable.script.needs.labels_namespace {
            true => None,
            false => stage.main()?.unmanaged(&names).await,
        };
        *self.stage().await = Some(stage);
        if let Some(cause) = unmanaged {
            return Err(Halt::NoVerdict(cause));
        }
        let performance = self.clone();
        let runner =
            runner::Basic::<Seat>::default()
                .steps(collection())
                .before(move |_, _, _, seat| {
                    seat.0 = Some(performance.clone());
                    Box::pin(async {})
                });
        let mut events = runner.run(
            stream::iter([Ok(self.feature())]),
            runner::basic::Cli::default(),
        );
        let (mut passed, mut trouble) = (0, "a step did not run".to_owned());
        while let Some(Ok(event)) = events.next().await {
            let event::Cucumber::Feature(_, event::Feature::Scenario(_, scenario)) = event.value
            else {
                continue;
            };
            match scenario.event {
                event::Scenario::Step(_, event::Step::Passed(..)) => passed += 1,
                event::Scenario::Step(step, event::Step::Failed(.., error)) => {
                    trouble = format!("the harness broke at `{}`: {error}", step.value)
                }
                _ => {}
            }
        }
        match self.0.halt.borrow().clone() {
            Some(halt) => Err(halt),
            None if passed == self.0.playable.script.steps.len() => Ok(()),
            None => Err(Halt::NoVerdict(trouble)),
        }
    }

    /// A claim that had to keep holding may fail after later steps have passed, hence `blamed`.
    pub fn results(&self, blamed: Option<&FailedAt>) -> Vec<StepResult> {
        let took = self.0.took.borrow();
        let passed = took.len() - usize::from(self.0.halt.borrow().is_some());
        let result = |(at, step): (usize, &gherkin::Step)| {
            let status = match blamed {
                Some(FailedAt::Step { line, .. }) if *line == step.position.line => {
                    StepStatus::Failed
                }
                _ if at < passed => StepStatus::Passed,
                _ => StepStatus::NotRun,
            };
            StepResult {
                text: wording(step),
                line: step.position.line,
                status,
                fault: phrasing_of(&step.value).is_some_and(|phrasing| phrasing.is_fault),
                started: took.get(at).map(|(started, _)| *started),
                duration: took
                    .get(at)
                    .map_or(Duration::ZERO, |(_, duration)| *duration),
            }
        };
        self.0
            .playable
            .scenario
            .steps
            .iter()
            .enumerate()
            .map(result)
            .collect()
    }

    /// Without tags, some of which would make cucumber retry or forgive.
    fn feature(&self) -> gherkin::Feature {
        let source = &self.0.playable.scenario;
        let scenario = gherkin::Scenario::builder()
            .keyword("Scenario".to_owned())
            .name(source.name.clone())
            .steps(source.steps.clone())
            .build();
        gherkin::Feature::builder()
            .keyword("Feature".to_owned())
            .name(source.feature.clone())
            .scenarios(vec![scenario])
            .build()
    }

    /// Says whether the step passed.
    async fn perform(&self, source: &gherkin::Step) -> bool {
        let shared = &self.0;
        let mut stage = self.stage().await;
        let index = shared.took.borrow().len();
        let next = shared.playable.script.steps.get(index);
        let (Some(step), Some(stage)) = (next, stage.as_mut()) else {
            return false;
        };
        (shared.emit)(Event::StepStarted(shared.case.clone(), wording(source)));
        let (started, clock) = (Timestamp::now(), Instant::now());
        let halt = match &shared.playable.guide {
            Some(guide) => guide.perform(index, step, stage).await.err(),
            None => step.perform(stage).await.err(),
        };
        shared.took.borrow_mut().push((started, clock.elapsed()));
        shared.halt.replace(halt);
        shared.halt.borrow().is_none()
    }
}

fn wording(step: &gherkin::Step) -> String {
    format!("{} {}", step.keyword.trim(), step.value)
}

fn collection() -> Collection<Seat> {
    VOCABULARY
        .iter()
        .fold(Collection::new(), |steps, phrasing| {
            let regex = || phrasing.regex.clone();
            match phrasing.role {
                Role::Setup => steps.given(None, regex(), perform),
                Role::Action => steps
                    .given(None, regex(), perform)
                    .when(None, regex(), perform),
                Role::Outcome => steps.then(None, regex(), perform),
            }
        })
}

fn perform(seat: &mut Seat, context: Context) -> LocalBoxFuture<'_, ()> {
    Box::pin(async move {
        let passed = match &seat.0 {
            Some(performance) => performance.perform(&context.step).await,
            None => false,
        };
        if !passed {
            // Unwinding is the only way in which a step can tell cucumber to stop.
            std::panic::resume_unwind(Box::new("the step failed"));
        }
    })
}
