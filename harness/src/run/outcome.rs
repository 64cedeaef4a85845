//! From the way in which a scenario's steps ended to its outcome.

use jiff::Timestamp;

use crate::{
    implementation::expected::Excuses,
    outcome::{Failure, Outcome},
    world::{StepError, World},
};

/// A scenario fails as expected only if each of its failures has an excuse of its own.
pub async fn of(result: Result<(), StepError>, world: &World, excuses: &Excuses<'_>) -> Outcome {
    let evaluator = Evaluator { world, excuses };
    let others = evaluator.failures(result).await;
    // A forbidden write is the implementation's, whatever else went wrong.
    let violations = world.violations().into_iter();
    let violations: Vec<_> = violations
        .filter_map(|it| evaluator.failure(it).ok())
        .collect();
    if let Some(violation) = violations.iter().find(|it| !evaluator.is_excused(it)) {
        return Outcome::Failed(excuses.annotate(violation.clone()));
    }
    let others = match others {
        Ok(others) => others,
        Err(cause) => return evaluator.no_verdict(&cause),
    };
    if let Some(failure) = others.iter().find(|it| !evaluator.is_excused(it)) {
        return match world.other_cause(&failure.last_seen).await {
            Some(cause) => evaluator.unattributed(failure, &cause),
            None => Outcome::Failed(excuses.annotate(failure.clone())),
        };
    }
    if let Some(failure) = others.first()
        && let Some(stall) = world.stall().await
    {
        return evaluator.unattributed(failure, &stall);
    }
    let mut expected = violations.into_iter().chain(others);
    match expected.next() {
        Some(failure) => Outcome::ExpectedFailure {
            reason: excuses.reason(&failure).unwrap_or_default().to_owned(),
            also: expected
                .map(|it| it.at)
                .filter(|at| *at != failure.at)
                .collect(),
            failure,
        },
        None => excuses.unmet().map_or(Outcome::Passed, Outcome::Failed),
    }
}

/// Why a halt says nothing of the implementation, if it is outside every step and invariant.
pub fn cause_of(step_error: StepError) -> String {
    match step_error {
        StepError::Failed { seen, .. } => format!("cannot prepare the scenario: {seen}"),
        StepError::NoVerdict(cause) => cause,
    }
}

struct Evaluator<'a> {
    world: &'a World,
    excuses: &'a Excuses<'a>,
}

impl Evaluator<'_> {
    /// All but the forbidden writes, the most telling first. The error is why there is no verdict.
    async fn failures(&self, result: Result<(), StepError>) -> Result<Vec<Failure>, String> {
        let world = self.world;
        let step = result
            .err()
            .map(|step_error| self.failure(step_error))
            .transpose()?;
        // After a failure without an excuse the outcome is settled, so nothing is waited for.
        let at_rest = match step.as_ref().is_none_or(|step| self.is_excused(step)) {
            true => world.await_rest().await.map_err(cause_of)?,
            false => Vec::new(),
        };
        world.catch_up().await.map_err(cause_of)?;
        let single = world.judge_workers().await.err();
        let single = single.map(|step_error| self.failure(step_error));
        let later = world.broken_holds().chain(at_rest);
        (single.into_iter().chain(step.map(Ok)))
            .chain(later.map(|step_error| self.failure(step_error)))
            .collect()
    }

    fn is_excused(&self, failure: &Failure) -> bool {
        self.excuses.reason(failure).is_some()
    }

    /// With names as the scenario gave them, and without secrets.
    fn for_report(&self, text: &str) -> String {
        self.world.scope.shorten(&self.world.secrets().hide(text))
    }

    fn failure(&self, step_error: StepError) -> Result<Failure, String> {
        let StepError::Failed {
            at: Some(at),
            expected,
            seen,
            moment,
        } = step_error
        else {
            return Err(cause_of(step_error));
        };
        let waiting = self.world.reasons_to_wait();
        let secrets = self.world.secrets();
        Ok(Failure {
            at,
            expected: self.for_report(&expected),
            last_seen: self.for_report(&seen),
            waiting: waiting.iter().map(|why| secrets.hide(why)).collect(),
            moment: moment.or_else(|| Some(Timestamp::now())),
        })
    }

    fn no_verdict(&self, cause: &str) -> Outcome {
        let cause = self.for_report(cause);
        Outcome::NoVerdict { cause }
    }

    fn unattributed(&self, failure: &Failure, cause: &str) -> Outcome {
        let Failure { at, last_seen, .. } = failure;
        self.no_verdict(&format!("{cause}. That may be why: {at} ({last_seen})"))
    }
}
