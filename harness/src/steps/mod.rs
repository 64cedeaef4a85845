//! The step definitions, and the parsing and running of a scenario's steps.
//!
//! A step is parsed in full, tables included, before any cluster starts. Parsing also collects the
//! scenario's [`Requirements`], so its steps decide where it runs, and its author need not.

mod all_jobs;
mod assertions;
mod checks;
mod control_plane;
mod custom_jobs;
mod fleet_faults;
mod fleets;
mod implementation;
mod job_assertions;
mod job_sets;
mod jobs;
mod lint;
mod manifests;
mod metrics;
mod nodes;
mod objects;
pub(crate) mod parse;
mod placement;
mod plain_pods;
mod pods;
mod queues;
mod refusals;
mod request_faults;
mod tenants;
mod versions;
mod visibility;
mod workers;

#[cfg(test)]
mod tests;

use std::{
    sync::{LazyLock, OnceLock},
    time::Duration,
};

use cucumber::gherkin::{self, StepType};
use futures::future::LocalBoxFuture;

use crate::requirements::Requirements;
pub(crate) use all_jobs::SETTLE;
use lint::{FieldUse, Mentions};
use parse::args::{Args, ParseError};
pub use parse::definition::{Role, StepDefinition};

use crate::{
    client::schema,
    outcome::FailedAt,
    util::timeout,
    world::{Assertion, StepError, Timing, World, late_error},
};

/// The step definitions that a registry has added. The first use of any step leaves it empty.
pub(crate) static REGISTERED: OnceLock<Vec<StepDefinition>> = OnceLock::new();

/// Every step definition: the built-in ones, and then those that were registered.
pub static DEFINITIONS: LazyLock<Vec<StepDefinition>> = LazyLock::new(|| {
    let mut all = built_in();
    all.extend_from_slice(REGISTERED.get_or_init(Vec::new));
    all
});

pub(crate) fn built_in() -> Vec<StepDefinition> {
    let topics = [
        queues::definitions,
        jobs::definitions,
        pods::definitions,
        plain_pods::definitions,
        objects::definitions,
        manifests::definitions,
        tenants::definitions,
        implementation::definitions,
        request_faults::definitions,
        control_plane::definitions,
        nodes::definitions,
        fleets::definitions,
        fleet_faults::definitions,
        checks::definitions,
        workers::definitions,
        job_assertions::definitions,
        job_sets::definitions,
        custom_jobs::definitions,
        placement::definitions,
        assertions::definitions,
        all_jobs::definitions,
        refusals::definitions,
        versions::definitions,
        metrics::definitions,
        visibility::definitions,
    ];
    topics
        .iter()
        .flat_map(|definitions| definitions())
        .collect()
}

/// What a parsed step does.
pub(crate) enum Effect {
    /// The step only adds to the scenario's requirements.
    None,
    /// An action, which runs once.
    Act(Box<dyn Run>),
    /// An expectation about the recorded objects.
    Assertion(Box<Assertion>),
    /// An expectation that sends a request of its own, once.
    Request(Box<dyn Run>),
    /// An expectation that repeats its request until it passes or the deadline does.
    Poll(Box<dyn Run>),
}

pub(crate) type Parsed = Result<Effect, ParseError>;

pub(crate) trait Run {
    fn run<'a>(&'a self, world: &'a mut World) -> LocalBoxFuture<'a, Result<(), StepError>>;
}

impl<F: AsyncFn(&mut World) -> Result<(), StepError>> Run for F {
    fn run<'a>(&'a self, world: &'a mut World) -> LocalBoxFuture<'a, Result<(), StepError>> {
        Box::pin(self(world))
    }
}

fn act(run: impl AsyncFn(&mut World) -> Result<(), StepError> + 'static) -> Parsed {
    Ok(Effect::Act(Box::new(run)))
}

fn request(run: impl AsyncFn(&mut World) -> Result<(), StepError> + 'static) -> Parsed {
    Ok(Effect::Request(Box::new(run)))
}

fn poll(run: impl AsyncFn(&mut World) -> Result<(), StepError> + 'static) -> Parsed {
    Ok(Effect::Poll(Box::new(run)))
}

fn expect(assertion: Assertion) -> Parsed {
    Ok(Effect::Assertion(Box::new(assertion)))
}

pub(crate) struct StepProblem {
    pub line: usize,
    pub message: String,
}

pub(crate) struct Step {
    effect: Effect,
    timing: Timing,
    fields: Vec<FieldUse>,
    place: FailedAt,
    /// Whether it is a `When` after a `When`. Consecutive `When` steps count as one action.
    continues_action: bool,
    /// Whether it follows a `Then`. An action ends by catching up, so only then can the history be
    /// behind.
    follows_expectation: bool,
    /// Whether it follows a fault in the manager's requests, and so is meant to run during that.
    follows_request_fault: bool,
}

/// A scenario's steps, ready to run.
pub(crate) struct Script {
    pub steps: Vec<Step>,
    pub needs: Requirements,
}

impl Script {
    /// `file` is the path of the feature file, from which the paths in steps start.
    pub fn parse(source: &[gherkin::Step], file: &str) -> Result<Self, Vec<StepProblem>> {
        let mut needs = Requirements::default();
        let mut steps = Self::parse_steps(source, file, &mut needs);
        // Having a whole cluster changes what the steps before the one that asks for it mean.
        if needs.owns_cluster {
            needs = Requirements::default();
            needs.own_cluster();
            steps = Self::parse_steps(source, file, &mut needs);
        }
        Ok(Self {
            steps: steps?,
            needs,
        })
    }

    fn parse_steps(
        source: &[gherkin::Step],
        file: &str,
        needs: &mut Requirements,
    ) -> Result<Vec<Step>, Vec<StepProblem>> {
        let (mut steps, mut problems) = (Vec::new(), Vec::new());
        let mut mentions = Mentions::of(source);
        mentions.file = file.into();
        needs.has_timers = mentions.sets_timers();
        let (mut previous, mut follows_request_fault) = (None, false);
        for step in source {
            let request_faults = needs.request_faults;
            let line = step.position.line;
            mentions.line = line;
            match parse(step, needs, &mut mentions) {
                Ok((effect, timing, fields)) => {
                    let continues_action =
                        step.ty == StepType::When && previous == Some(StepType::When);
                    steps.push(Step {
                        effect,
                        timing,
                        fields,
                        place: FailedAt::Step {
                            text: step.value.clone(),
                            line,
                        },
                        continues_action,
                        follows_expectation: previous == Some(StepType::Then),
                        follows_request_fault,
                    });
                }
                Err(ParseError(message)) => problems.push(StepProblem { line, message }),
            }
            needs.has_started |= step.ty != StepType::Given;
            previous = Some(step.ty);
            follows_request_fault = needs.request_faults > request_faults;
        }
        // A step that did not parse would make the objects that it creates look missing.
        if problems.is_empty() {
            problems = mentions.lint();
        }
        if problems.is_empty() {
            Ok(steps)
        } else {
            Err(problems)
        }
    }
}

pub(crate) fn check(steps: &[gherkin::Step], file: &str) -> Vec<StepProblem> {
    Script::parse(steps, file).err().unwrap_or_default()
}

/// The definition that matches a step's text, which is given without its keyword.
pub fn definition_of(text: &str) -> Option<&'static StepDefinition> {
    DEFINITIONS
        .iter()
        .find(|definition| definition.regex.is_match(text))
}

pub(crate) fn nearest(text: &str) -> String {
    nearest_among(text, |_| true)
}

fn nearest_among(text: &str, is_possible: impl Fn(&&StepDefinition) -> bool) -> String {
    let closest = definition_of(text).or_else(|| {
        (DEFINITIONS.iter().filter(is_possible))
            .max_by(|a, b| a.similarity(text).total_cmp(&b.similarity(text)))
    });
    closest.map(StepDefinition::to_string).unwrap_or_default()
}

fn unknown(step: &gherkin::Step) -> ParseError {
    let text = &step.value;
    // Authors often say of a Job what is really a condition of its Workload.
    let states = [
        ("preempted", "Preempted"),
        ("evicted", "Evicted"),
        ("admitted", "Admitted"),
        ("finished", "Finished"),
    ];
    let state = states
        .iter()
        .find(|(word, _)| text.ends_with(&format!("is {word}")));
    let nearest = match (step.ty, state, text.split('"').nth(1)) {
        (StepType::Then, Some((_, condition)), Some(name)) => {
            format!("Then the Workload of \"{name}\" has the condition {condition}=True")
        }
        _ => nearest_among(text, |definition| definition.role.allows(step.ty)),
    };
    ParseError(format!("unknown step `{text}`; the nearest is `{nearest}`"))
}

fn parse(
    step: &gherkin::Step,
    needs: &mut Requirements,
    mentions: &mut Mentions,
) -> Result<(Effect, Timing, Vec<FieldUse>), ParseError> {
    let definition = definition_of(&step.value).ok_or_else(|| unknown(step))?;
    // A registry refuses the overlaps that it can find, but only a step's text shows them all.
    let mut registered = REGISTERED.get().into_iter().flatten();
    if let Some(other) =
        registered.find(|it| it.pattern != definition.pattern && it.regex.is_match(&step.value))
    {
        return Err(ParseError(format!(
            "this step is ambiguous: it matches both `{definition}` and `{other}`"
        )));
    }
    if !definition.role.allows(step.ty) {
        return Err(ParseError(format!(
            "this step cannot be used with {:?}; it is `{definition}`",
            step.ty
        )));
    }
    if definition.role == Role::Setup && needs.has_started {
        return Err(ParseError(
            "this step sets up the cluster, so it must come before the first When or Then"
                .to_owned(),
        ));
    }
    // A scenario that acts after a Workload has started to wait tests whether that action requeues
    // it. Another scenario's activity would requeue it too, so this one must run alone.
    needs.alone |= definition.role == Role::Action && needs.expects_waiting;
    let mut args = Args::new(definition, step, needs, mentions);
    let timing = if definition.role == Role::Outcome {
        args.timing()?
    } else {
        Timing::Within(None)
    };
    let effect = (definition.parse)(&mut args)?;
    let fields = args.finish()?;
    needs.has_timers |= definition.is_fault;
    mentions.has_denial |= matches!(&effect, Effect::Assertion(it) if it.is_denial());
    if matches!(effect, Effect::Request(_) | Effect::Poll(_))
        && !matches!(timing, Timing::Within(_))
    {
        return Err(ParseError(
            "this step sends a request, so it takes only `within` as its timing".to_owned(),
        ));
    }
    Ok((effect, timing, fields))
}

impl Step {
    pub async fn perform(&self, world: &mut World) -> Result<(), StepError> {
        let result = self.run_effect(world).await;
        if !matches!(result, Err(StepError::NoVerdict(_))) {
            self.require_fields(world).await?;
        }
        result.map_err(|error| self.locate_error(error))
    }

    /// Gives no verdict if the step names a field that the cluster's schema lacks. This runs after
    /// the step, so that its requests cannot make the step miss a brief state.
    async fn require_fields(&self, world: &World) -> Result<(), StepError> {
        let Some(FieldUse { kind, worker, .. }) = self.fields.first() else {
            return Ok(());
        };
        let cluster = &world.cluster_of(worker.as_deref())?.cluster;
        if !cluster.is_serving().await {
            return Ok(());
        }
        let paths = self.fields.iter().map(|it| (&it.path, it.may_be_absent));
        let missing = schema::missing_in_cluster(&cluster.api, *kind, paths).await;
        let cause = match missing {
            Ok(None) => return Ok(()),
            Ok(Some((path, error))) => format!(
                "the scenario names `{path}` in the kind {}, but in the schema that this cluster serves {error}",
                kind.name
            ),
            Err(error) => format!("cannot read the schema of the kind {}: {error}", kind.name),
        };
        Err(StepError::NoVerdict(cause))
    }

    pub(crate) fn locate_error(&self, error: StepError) -> StepError {
        error.at(self.place.clone())
    }

    async fn run_effect(&self, world: &mut World) -> Result<(), StepError> {
        match (&self.effect, self.timing) {
            (Effect::None, _) => Ok(()),
            (Effect::Act(action), _) => {
                // Scenarios count on the implementation seeing their actions in order.
                if !self.follows_request_fault {
                    world.main()?.cluster.wait_for_request_faults().await;
                }
                if self.follows_expectation {
                    world.catch_up().await?;
                }
                if !self.continues_action {
                    world.begin_actions()?;
                }
                action.run(world).await?;
                world.catch_up().await
            }
            (Effect::Assertion(assertion), timing) => {
                world
                    .assert(Assertion::clone(assertion), timing, self.place.clone())
                    .await
            }
            (Effect::Request(check) | Effect::Poll(check), Timing::Within(Some(limit))) => {
                poll_until(world.options.timeouts.stretch(limit), &**check, world).await
            }
            (Effect::Poll(check), _) => {
                poll_until(world.options.timeouts.expectation(), &**check, world).await
            }
            (Effect::Request(check), _) => check.run(world).await,
        }
    }
}

async fn poll_until(limit: Duration, check: &dyn Run, world: &mut World) -> Result<(), StepError> {
    let answer = timeout::poll(limit, async || check.run(world).await).await;
    if matches!(answer, Err(StepError::Failed { .. }))
        && let Some(cause) = world.wait_for_platform().await?
        && check.run(world).await.is_ok()
    {
        return Err(late_error(&cause));
    }
    answer
}
