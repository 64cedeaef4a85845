//! The Gherkin vocabulary.
//!
//! A step is parsed in full, tables included, before any cluster starts. Parsing also collects
//! the scenario's [`Needs`], so the steps decide where it runs, not its author.

mod assertions;
mod checks;
mod control_plane;
mod implementation;
mod job_outcomes;
mod jobs;
mod lint;
mod metrics;
mod nodes;
mod objects;
pub(crate) mod parse;
mod plain_pods;
mod pods;
mod queues;
mod refusals;
mod rest;
mod versions;
mod workers;

#[cfg(test)]
mod tests;

use std::{sync::LazyLock, time::Duration};

use cucumber::gherkin::{self, StepType};
use futures::future::LocalBoxFuture;

use crate::requirements::Needs;
use lint::{FieldUse, Mentions};
use parse::args::{Args, Mistake};
pub use parse::definition::{Phrasing, Role};
pub(crate) use rest::SETTLE;

use crate::{
    client::schema,
    outcome::FailedAt,
    util::timeout,
    world::{Claim, Halt, Manner, Stage, late},
};

pub static VOCABULARY: LazyLock<Vec<Phrasing>> = LazyLock::new(|| {
    let topics = [
        queues::phrasings,
        jobs::phrasings,
        pods::phrasings,
        plain_pods::phrasings,
        objects::phrasings,
        implementation::phrasings,
        control_plane::phrasings,
        nodes::phrasings,
        checks::phrasings,
        workers::phrasings,
        job_outcomes::phrasings,
        assertions::phrasings,
        rest::phrasings,
        refusals::phrasings,
        versions::phrasings,
        metrics::phrasings,
    ];
    topics.iter().flat_map(|phrasings| phrasings()).collect()
});

/// What a parsed step does.
pub(crate) enum Effect {
    /// All is said in the scenario's needs.
    None,
    Act(Box<dyn Run>),
    Claim(Box<Claim>),
    /// An expectation that takes a request of its own, which no watch can answer.
    Ask(Box<dyn Run>),
    /// The same, for an answer that takes time to come: asked until the deadline.
    Await(Box<dyn Run>),
}

type Parsed = Result<Effect, Mistake>;

pub(crate) trait Run {
    fn run<'a>(&'a self, stage: &'a mut Stage) -> LocalBoxFuture<'a, Result<(), Halt>>;
}

impl<F: AsyncFn(&mut Stage) -> Result<(), Halt>> Run for F {
    fn run<'a>(&'a self, stage: &'a mut Stage) -> LocalBoxFuture<'a, Result<(), Halt>> {
        Box::pin(self(stage))
    }
}

fn act(run: impl AsyncFn(&mut Stage) -> Result<(), Halt> + 'static) -> Parsed {
    Ok(Effect::Act(Box::new(run)))
}

fn ask(run: impl AsyncFn(&mut Stage) -> Result<(), Halt> + 'static) -> Parsed {
    Ok(Effect::Ask(Box::new(run)))
}

fn keep_asking(run: impl AsyncFn(&mut Stage) -> Result<(), Halt> + 'static) -> Parsed {
    Ok(Effect::Await(Box::new(run)))
}

fn claim(claim: Claim) -> Parsed {
    Ok(Effect::Claim(Box::new(claim)))
}

pub struct StepProblem {
    pub line: usize,
    pub message: String,
}

pub struct Step {
    effect: Effect,
    manner: Manner,
    fields: Vec<FieldUse>,
    place: FailedAt,
    /// A run of `When` steps counts as one action.
    continues_action: bool,
    /// An action ends by catching up, so only after an expectation is the history behind.
    follows_expectation: bool,
}

/// A scenario's steps, ready to run.
pub struct Script {
    pub steps: Vec<Step>,
    pub needs: Needs,
}

impl Script {
    pub fn parse(source: &[gherkin::Step]) -> Result<Self, Vec<StepProblem>> {
        let (mut steps, mut problems, mut needs) = (Vec::new(), Vec::new(), Needs::default());
        let mut mentions = Mentions::of(source);
        needs.has_timers = mentions.sets_timers();
        let mut previous = None;
        for step in source {
            let line = step.position.line;
            mentions.line = line;
            match parse(step, &mut needs, &mut mentions) {
                Ok((effect, manner, fields)) => {
                    let continues_action =
                        step.ty == StepType::When && previous == Some(StepType::When);
                    steps.push(Step {
                        effect,
                        manner,
                        fields,
                        place: FailedAt::Step {
                            text: step.value.clone(),
                            line,
                        },
                        continues_action,
                        follows_expectation: previous == Some(StepType::Then),
                    });
                }
                Err(Mistake(message)) => problems.push(StepProblem { line, message }),
            }
            needs.has_begun |= step.ty != StepType::Given;
            previous = Some(step.ty);
        }
        // A step that did not parse would make the objects that it creates look missing.
        if problems.is_empty() {
            problems = mentions.lint();
        }
        if problems.is_empty() {
            Ok(Self { steps, needs })
        } else {
            Err(problems)
        }
    }
}

pub fn check(steps: &[gherkin::Step]) -> Vec<StepProblem> {
    Script::parse(steps).err().unwrap_or_default()
}

/// The phrasing that a step's text, without its keyword, has.
pub fn phrasing_of(text: &str) -> Option<&'static Phrasing> {
    VOCABULARY
        .iter()
        .find(|phrasing| phrasing.regex.is_match(text))
}

pub fn nearest(text: &str) -> String {
    nearest_among(text, |_| true)
}

fn nearest_among(text: &str, is_possible: impl Fn(&&Phrasing) -> bool) -> String {
    let closest = phrasing_of(text).or_else(|| {
        (VOCABULARY.iter().filter(is_possible))
            .max_by(|a, b| a.likeness(text).total_cmp(&b.likeness(text)))
    });
    closest.map(Phrasing::to_string).unwrap_or_default()
}

fn unknown(step: &gherkin::Step) -> Mistake {
    let text = &step.value;
    // What people say of a Job is often a condition of its Workload.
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
        _ => nearest_among(text, |phrasing| phrasing.role.allows(step.ty)),
    };
    Mistake(format!("unknown step `{text}`; the nearest is `{nearest}`"))
}

fn parse(
    step: &gherkin::Step,
    needs: &mut Needs,
    mentions: &mut Mentions,
) -> Result<(Effect, Manner, Vec<FieldUse>), Mistake> {
    let phrasing = phrasing_of(&step.value).ok_or_else(|| unknown(step))?;
    if !phrasing.role.allows(step.ty) {
        return Err(Mistake(format!(
            "this step cannot stand under {:?}; it is `{phrasing}`",
            step.ty
        )));
    }
    if phrasing.role == Role::Setup && needs.has_begun {
        return Err(Mistake(
            "this step shapes the cluster, so it must come before the first When or Then"
                .to_owned(),
        ));
    }
    // Whatever acts after a Workload was parked may be what wakes it, and a neighbour's activity would wake it too.
    needs.alone |= phrasing.role == Role::Action && needs.has_parked;
    let mut args = Args::new(phrasing, step, needs, mentions);
    let manner = if phrasing.role == Role::Outcome {
        args.manner()?
    } else {
        Manner::Within(None)
    };
    let effect = (phrasing.parse)(&mut args)?;
    let fields = args.finish()?;
    needs.has_timers |= phrasing.is_fault;
    mentions.has_denial |= matches!(&effect, Effect::Claim(it) if it.denies_something());
    if matches!(effect, Effect::Ask(_) | Effect::Await(_)) && !matches!(manner, Manner::Within(_)) {
        return Err(Mistake(
            "this step sends a request, so of the ways to say when it takes only `within`"
                .to_owned(),
        ));
    }
    Ok((effect, manner, fields))
}

impl Step {
    pub async fn perform(&self, stage: &mut Stage) -> Result<(), Halt> {
        let ending = self.take_effect(stage).await;
        if !matches!(ending, Err(Halt::NoVerdict(_))) {
            self.require_fields(stage).await?;
        }
        ending.map_err(|halt| self.blame(halt))
    }

    /// Neither a pass nor a failure counts if the step names a field that is not there. This comes
    /// after the step, so that its requests cannot make the step miss a brief state.
    async fn require_fields(&self, stage: &Stage) -> Result<(), Halt> {
        let Some(FieldUse { kind, worker, .. }) = self.fields.first() else {
            return Ok(());
        };
        let cluster = &stage.site(worker.as_deref())?.cluster;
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
            Err(error) => format!("cannot read the schema of {}: {error}", kind.plural),
        };
        Err(Halt::NoVerdict(cause))
    }

    pub(crate) fn blame(&self, halt: Halt) -> Halt {
        halt.at(self.place.clone())
    }

    async fn take_effect(&self, stage: &mut Stage) -> Result<(), Halt> {
        match (&self.effect, self.manner) {
            (Effect::None, _) => Ok(()),
            (Effect::Act(action), _) => {
                if self.follows_expectation {
                    stage.catch_up().await?;
                }
                if !self.continues_action {
                    stage.begin_actions()?;
                }
                action.run(stage).await?;
                stage.catch_up().await
            }
            (Effect::Claim(claim), manner) => {
                stage
                    .assert(Claim::clone(claim), manner, self.place.clone())
                    .await
            }
            (Effect::Ask(question) | Effect::Await(question), Manner::Within(Some(limit))) => {
                ask_until(stage.setting.deadlines.stretch(limit), &**question, stage).await
            }
            (Effect::Await(question), _) => {
                ask_until(stage.setting.deadlines.expectation(), &**question, stage).await
            }
            (Effect::Ask(question), _) => question.run(stage).await,
        }
    }
}

async fn ask_until(limit: Duration, question: &dyn Run, stage: &mut Stage) -> Result<(), Halt> {
    let answer = timeout::poll(limit, async || question.run(stage).await).await;
    if matches!(answer, Err(Halt::Failed { .. }))
        && let Some(cause) = stage.await_stragglers().await?
        && question.run(stage).await.is_ok()
    {
        return Err(late(&cause));
    }
    answer
}
