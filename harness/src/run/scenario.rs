//! Runs the steps of one scenario with cucumber's runner.

use std::{
    cell::RefCell,
    convert::Infallible,
    rc::Rc,
    time::{Duration, Instant},
};

use cucumber::{
    Runner, event, gherkin, runner,
    step::{Collection, Context},
};
use futures::{StreamExt, future::LocalBoxFuture, stream};
use jiff::Timestamp;
use tokio::sync::{Mutex, MutexGuard};

use super::plan::CompiledScenario;
use crate::{
    outcome::{Case, Event, FailedAt, StepResult, StepStatus},
    steps::{DEFINITIONS, Role, definition_of},
    world::{StepError, World},
};

#[derive(Clone)]
pub struct ScenarioRun(Rc<Shared>);

struct Shared {
    compiled: Rc<CompiledScenario>,
    case: Case,
    emit: Rc<dyn Fn(Event)>,
    world: Mutex<Option<World>>,
    /// The start time and duration of each finished step.
    timings: RefCell<Vec<(Timestamp, Duration)>>,
    step_error: RefCell<Option<StepError>>,
}

/// cucumber constructs its world itself, so a `before` hook puts the scenario into it.
struct CucumberWorld(Option<ScenarioRun>);

impl cucumber::World for CucumberWorld {
    type Error = Infallible;

    async fn new() -> Result<Self, Infallible> {
        Ok(Self(None))
    }
}

impl ScenarioRun {
    pub fn new(compiled: Rc<CompiledScenario>, case: Case, emit: Rc<dyn Fn(Event)>) -> Self {
        Self(Rc::new(Shared {
            compiled,
            case,
            emit,
            world: Mutex::default(),
            timings: RefCell::default(),
            step_error: RefCell::default(),
        }))
    }

    pub async fn world(&self) -> MutexGuard<'_, Option<World>> {
        self.0.world.lock().await
    }

    /// Succeeds only if every step has run and passed.
    pub async fn run(&self, world: World) -> Result<(), StepError> {
        let (names, needs) = ([world.scope.namespace()], &self.0.compiled.script.needs);
        let unmanaged = match needs.labels_namespace || needs.owns_cluster {
            true => None,
            false => world.main()?.unmanaged(&names).await,
        };
        *self.world().await = Some(world);
        if let Some(cause) = unmanaged {
            return Err(StepError::NoVerdict(cause));
        }
        let scenario_run = self.clone();
        let runner = runner::Basic::<CucumberWorld>::default()
            .steps(collection())
            .before(move |_, _, _, cucumber_world| {
                cucumber_world.0 = Some(scenario_run.clone());
                Box::pin(async {})
            });
        let mut events = runner.run(
            stream::iter([Ok(self.feature())]),
            runner::basic::Cli::default(),
        );
        let (mut passed, mut cause) = (0, "a step did not run".to_owned());
        while let Some(Ok(event)) = events.next().await {
            let event::Cucumber::Feature(_, event::Feature::Scenario(_, scenario)) = event.value
            else {
                continue;
            };
            match scenario.event {
                event::Scenario::Step(_, event::Step::Passed(..)) => passed += 1,
                event::Scenario::Step(step, event::Step::Failed(.., error)) => {
                    cause = format!("the harness failed at `{}`: {error}", step.value)
                }
                _ => {}
            }
        }
        match self.0.step_error.borrow().clone() {
            Some(step_error) => Err(step_error),
            None if passed == self.0.compiled.script.steps.len() => Ok(()),
            None => Err(StepError::NoVerdict(cause)),
        }
    }

    /// Returns the result of each step. `failed_at` is needed because an assertion that must keep
    /// holding can fail after later steps have passed.
    pub fn results(&self, failed_at: Option<&FailedAt>) -> Vec<StepResult> {
        let timings = self.0.timings.borrow();
        let passed = timings.len() - usize::from(self.0.step_error.borrow().is_some());
        let result = |(at, step): (usize, &gherkin::Step)| {
            let status = match failed_at {
                Some(FailedAt::Step { line, .. }) if *line == step.position.line => {
                    StepStatus::Failed
                }
                _ if at < passed => StepStatus::Passed,
                _ => StepStatus::NotRun,
            };
            StepResult {
                text: step_text(step),
                line: step.position.line,
                status,
                table: Vec::new(),
                fault: definition_of(&step.value).is_some_and(|definition| definition.is_fault),
                started: timings.get(at).map(|(started, _)| *started),
                duration: timings
                    .get(at)
                    .map_or(Duration::ZERO, |(_, duration)| *duration),
            }
        };
        self.0
            .compiled
            .scenario
            .steps
            .iter()
            .enumerate()
            .map(result)
            .collect()
    }

    /// Builds the feature for cucumber. Tags are left out, because some would make it retry or
    /// ignore a failure.
    fn feature(&self) -> gherkin::Feature {
        let source = &self.0.compiled.scenario;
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

    /// Runs the next step, and returns whether it passed.
    async fn perform(&self, source: &gherkin::Step) -> bool {
        let shared = &self.0;
        let mut world = self.world().await;
        let index = shared.timings.borrow().len();
        let next = shared.compiled.script.steps.get(index);
        let (Some(step), Some(world)) = (next, world.as_mut()) else {
            return false;
        };
        (shared.emit)(Event::StepStarted(shared.case.clone(), step_text(source)));
        let (started, clock) = (Timestamp::now(), Instant::now());
        let step_error = match &shared.compiled.step_runner {
            Some(step_runner) => step_runner.perform(index, step, world).await.err(),
            None => step.perform(world).await.err(),
        };
        shared.timings.borrow_mut().push((started, clock.elapsed()));
        shared.step_error.replace(step_error);
        shared.step_error.borrow().is_none()
    }
}

fn step_text(step: &gherkin::Step) -> String {
    format!("{} {}", step.keyword.trim(), step.value)
}

fn collection() -> Collection<CucumberWorld> {
    DEFINITIONS
        .iter()
        .fold(Collection::new(), |steps, definition| {
            let regex = || definition.regex.clone();
            match definition.role {
                Role::Setup => steps.given(None, regex(), perform),
                Role::Action => steps
                    .given(None, regex(), perform)
                    .when(None, regex(), perform),
                Role::Outcome => steps.then(None, regex(), perform),
            }
        })
}

fn perform(cucumber_world: &mut CucumberWorld, context: Context) -> LocalBoxFuture<'_, ()> {
    Box::pin(async move {
        let passed = match &cucumber_world.0 {
            Some(scenario_run) => scenario_run.perform(&context.step).await,
            None => false,
        };
        if !passed {
            // Unwinding is the only way in which a step can tell cucumber to stop.
            std::panic::resume_unwind(Box::new("the step failed"));
        }
    })
}
