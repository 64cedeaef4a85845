//! Assertions about the recorded objects, and the timings with which they are checked.

use std::{rc::Rc, time::Duration};

use serde_json::Value;

use super::{DelayedPart, ScenarioCluster, StepError, World};
use crate::outcome::FailedAt;
use kueue_conformance_checks::{
    Kind, Scope, describe_duration,
    history::{Entry, State},
};

/// The recorded objects at one moment, as an assertion sees them.
pub struct View<'a> {
    pub state: &'a State,
    /// The history that led to `state`.
    pub past: &'a [Entry],
    /// The revision before the last action.
    pub since: u64,
    pub scope: &'a Scope,
}

impl<'a> View<'a> {
    /// Finds an object by the name that the scenario gave it.
    pub fn get(&self, kind: Kind, name: &str) -> Result<&'a Value, String> {
        self.state
            .get(kind, &self.scope.name(kind, name))
            .ok_or_else(|| format!("there is no {} {name}", kind.name))
    }

    pub fn workload_of(&self, job: &str) -> Result<&'a Value, String> {
        self.state
            .workload_of(job)
            .ok_or_else(|| format!("Job {job} has no Workload"))
    }

    /// The objects as they were before the last action.
    pub fn before(&self) -> State {
        let mut state = State::default();
        for entry in self
            .past
            .iter()
            .take_while(|entry| entry.revision <= self.since)
        {
            state.apply(entry);
        }
        state
    }

    /// The writes since the last action began.
    pub fn recent(&self, kind: Kind) -> impl Iterator<Item = &'a Entry> + use<'a> {
        let since = self.since;
        self.past
            .iter()
            .filter(move |entry| entry.revision > since && entry.kind == kind)
    }
}

type Check = Rc<dyn Fn(&View) -> Result<(), String>>;

#[derive(Clone)]
pub struct Assertion {
    pub(super) worker: Option<String>,
    expected: String,
    /// Its error says what was seen instead.
    check: Check,
    /// Fails until the subject exists. Nothing is asserted before that.
    subject_exists: Check,
    is_negative: bool,
    absence: Option<Absence>,
    pub(super) delayed_part: Option<DelayedPart>,
}

/// The part of an assertion that says that something is absent. It may pass only because nothing
/// has written the field yet.
#[derive(Clone)]
struct Absence {
    check: Check,
    /// Whether the history shows that a write made it true.
    is_proven: Rc<dyn Fn(&View) -> bool>,
}

/// When an assertion must be true.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timing {
    /// Before the usual deadline, or the given one.
    Within(Option<Duration>),
    /// Before the usual deadline, but not until this long after the last action began.
    NotBefore(Duration),
    /// From the last action until the next.
    AllAlong,
    /// Once true, for this long and until the next action.
    For(Duration),
    /// Once true, until the scenario ends.
    FromNowOn,
}

impl Assertion {
    pub fn new(
        worker: Option<String>,
        expected: impl ToString,
        check: impl Fn(&View) -> Result<(), String> + 'static,
    ) -> Self {
        Self {
            worker,
            expected: expected.to_string(),
            check: Rc::new(check),
            subject_exists: Rc::new(|_| Ok(())),
            is_negative: false,
            absence: None,
            delayed_part: None,
        }
    }

    /// Marks an assertion that an idle implementation would pass. It counts only after a probe has
    /// passed, and must stay true until the next action.
    pub fn negative(self) -> Self {
        Self {
            is_negative: true,
            ..self
        }
    }

    /// Marks the part of an assertion that says that something is absent or zero. Unless it
    /// `is_proven`, it must still be true after the implementation has caught up.
    pub fn with_absence(
        self,
        check: impl Fn(&View) -> Result<(), String> + 'static,
        is_proven: impl Fn(&View) -> bool + 'static,
    ) -> Self {
        let (check, is_proven) = (Rc::new(check), Rc::new(is_proven));
        Self {
            absence: Some(Absence { check, is_proven }),
            ..self
        }
    }

    pub fn with_delayed_part(self, delayed_part: Option<DelayedPart>) -> Self {
        Self {
            delayed_part,
            ..self
        }
    }

    /// Whether an implementation that ignores the scenario's objects might pass it.
    pub fn is_denial(&self) -> bool {
        self.is_negative || self.absence.is_some()
    }

    pub fn once_subject_exists(
        self,
        subject_exists: impl Fn(&View) -> Result<(), String> + 'static,
    ) -> Self {
        Self {
            subject_exists: Rc::new(subject_exists),
            ..self
        }
    }
}

/// An assertion that must be true at every recorded moment from a revision on.
pub(super) struct StandingAssertion {
    pub assertion: Assertion,
    pub step: FailedAt,
    from: u64,
    since: u64,
    timing: Timing,
}

impl StandingAssertion {
    pub fn lasts_to_the_end(&self) -> bool {
        self.timing == Timing::FromNowOn
    }

    fn check(&self, scoped: &ScenarioCluster) -> Result<(), StepError> {
        let history = scoped.history();
        let entries_before = history
            .entries
            .partition_point(|entry| entry.revision <= self.from);
        let mut appeared = false;
        let outcome = history.replay(|moment| {
            let view = View {
                state: moment.state,
                past: moment.past,
                since: self.since,
                scope: &scoped.scope,
            };
            let has_started = moment.past.len() >= entries_before
                && moment.entry.revision.max(self.from) <= scoped.complete();
            appeared = appeared || (has_started && (self.assertion.subject_exists)(&view).is_ok());
            if appeared {
                (self.assertion.check)(&view)
                    .map_err(|seen| format!("at revision {}: {seen}", moment.entry.revision))
            } else {
                Ok(())
            }
        });
        let how_long = if self.lasts_to_the_end() {
            "until the end"
        } else {
            "until the next action"
        };
        outcome.map_err(|stopped| {
            StepError::failed(
                format!("{}, {how_long}", self.assertion.expected),
                stopped.error,
            )
            .at(self.step.clone())
            .when(stopped.moment)
        })
    }
}

impl World {
    pub async fn assert(
        &mut self,
        assertion: Assertion,
        timing: Timing,
        step: FailedAt,
    ) -> Result<(), StepError> {
        let timeouts = self.options.timeouts;
        let limit = match timing {
            Timing::Within(Some(limit)) => timeouts.stretch(limit),
            Timing::NotBefore(delay) => delay + timeouts.expectation(),
            _ => timeouts.expectation(),
        };
        let scoped = self.cluster_of(assertion.worker.as_deref())?;
        let (seen_at, since, is_proven) = self
            .within(limit, scoped, &assertion.expected, |view| {
                // What must have been true all along cannot come true by waiting.
                if timing == Timing::AllAlong {
                    (assertion.subject_exists)(view)?
                } else {
                    (assertion.check)(view)?
                }
                Ok((
                    view.past.last().map_or(0, |entry| entry.revision),
                    view.since,
                    (assertion.absence.as_ref()).is_none_or(|absence| (absence.is_proven)(view)),
                ))
            })
            .await?;
        let from = match timing {
            Timing::Within(_) if !assertion.is_negative && is_proven => return Ok(()),
            Timing::Within(_) if !assertion.is_negative => {
                return self.confirm_absence(scoped, &assertion, limit).await;
            }
            Timing::NotBefore(delay) => return self.check_delay(scoped, &assertion, delay),
            Timing::AllAlong => since,
            _ => seen_at,
        };
        if let Timing::For(duration) = timing {
            tokio::time::sleep(duration).await;
        }
        if timing != Timing::FromNowOn {
            self.wait_for_effects(&assertion).await?;
        }
        self.standing_assertions.push(StandingAssertion {
            assertion,
            step,
            from,
            since,
            timing,
        });
        self.catch_up().await?;
        self.check_standing_assertions()
    }

    async fn confirm_absence(
        &self,
        scoped: &ScenarioCluster,
        assertion: &Assertion,
        limit: Duration,
    ) -> Result<(), StepError> {
        let Some(absence) = &assertion.absence else {
            return Ok(());
        };
        self.wait_for_effects(assertion).await?;
        if scoped.inspect(|view| (absence.check)(view)).is_ok() {
            return Ok(());
        }
        // It passed before the implementation had caught up, and fails now. It may still come true.
        let both = |view: &View| (assertion.check)(view).and_then(|()| (absence.check)(view));
        self.within(limit, scoped, &assertion.expected, both).await
    }

    /// Fails if the assertion was true before `delay` had passed. A write is seen after it is made,
    /// so a slow machine cannot make it look early.
    fn check_delay(
        &self,
        scoped: &ScenarioCluster,
        assertion: &Assertion,
        delay: Duration,
    ) -> Result<(), StepError> {
        let (since, history) = (
            scoped.inspect(|view| view.since),
            scoped.recorder.read().history.clone(),
        );
        let entries_before = history
            .entries
            .partition_point(|entry| entry.revision <= since);
        let outcome = history.replay(|moment| {
            let view = View {
                state: moment.state,
                past: moment.past,
                since,
                scope: &scoped.scope,
            };
            let elapsed = Duration::try_from(moment.entry.at.duration_since(self.acted_at))
                .unwrap_or_default();
            if moment.past.len() < entries_before
                || elapsed >= delay
                || (assertion.check)(&view).is_err()
            {
                return Ok(());
            }
            Err(StepError::failed(
                format!(
                    "{}, but not before {} have passed",
                    assertion.expected,
                    describe_duration(delay)
                ),
                format!("it was so after {}", describe_duration(elapsed)),
            ))
        });
        outcome.map_err(|stopped| stopped.error.when(stopped.moment))
    }

    /// A failure for each standing assertion that the history breaks.
    pub fn broken_standing_assertions(&self) -> impl Iterator<Item = StepError> {
        let check = |standing: &StandingAssertion| {
            standing.check(self.cluster_of(standing.assertion.worker.as_deref())?)
        };
        self.standing_assertions
            .iter()
            .filter_map(move |standing| check(standing).err())
    }

    pub(super) fn check_standing_assertions(&self) -> Result<(), StepError> {
        self.broken_standing_assertions().next().map_or(Ok(()), Err)
    }
}
