//! Decides the outcome of a scenario from the result of its steps and its recorded history.

use jiff::Timestamp;

use crate::{
    implementation::expected::ExpectedFailures,
    outcome::{Failure, Outcome},
    world::{StepError, World},
};

/// Returns the outcome. It is an expected failure only if every one of the failures is expected.
pub async fn of(
    result: Result<(), StepError>,
    world: &World,
    excuses: &ExpectedFailures<'_>,
) -> Outcome {
    let evaluator = Evaluator { world, excuses };
    let others = evaluator.failures(result).await;
    // An invariant violation is the implementation's fault, whatever else went wrong.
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
        return match world.platform_cause(&failure.last_seen).await {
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
        None => excuses
            .unexpected_pass()
            .map_or(Outcome::Passed, Outcome::Failed),
    }
}

/// Turns an error that belongs to no step or invariant into a cause for having no verdict.
pub fn cause_of(step_error: StepError) -> String {
    match step_error {
        StepError::Failed { seen, .. } => format!("cannot prepare the scenario: {seen}"),
        StepError::NoVerdict(cause) => cause,
    }
}

struct Evaluator<'a> {
    world: &'a World,
    excuses: &'a ExpectedFailures<'a>,
}

impl Evaluator<'_> {
    /// Collects all failures except invariant violations, the most informative first. An error is
    /// the cause for having no verdict.
    async fn failures(&self, result: Result<(), StepError>) -> Result<Vec<Failure>, String> {
        let world = self.world;
        let step = result
            .err()
            .map(|step_error| self.failure(step_error))
            .transpose()?;
        // An unexpected failure already decides the outcome, so there is no need to wait.
        let at_rest = match step.as_ref().is_none_or(|step| self.is_excused(step)) {
            true => world
                .wait_for_final_state(step.is_none())
                .await
                .map_err(cause_of)?,
            false => Vec::new(),
        };
        world.catch_up().await.map_err(cause_of)?;
        let single = world.check_single_worker().await.err();
        let single = single.map(|step_error| self.failure(step_error));
        let later = world.broken_standing_assertions().chain(at_rest);
        (single.into_iter().chain(step.map(Ok)))
            .chain(later.map(|step_error| self.failure(step_error)))
            .collect()
    }

    fn is_excused(&self, failure: &Failure) -> bool {
        self.excuses.reason(failure).is_some()
    }

    /// Restores the names that the scenario used, and hides secrets.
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
