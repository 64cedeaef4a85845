//! Decides the outcome of a scenario from the result of its steps and its recorded history.

use jiff::Timestamp;

use crate::{
    implementation::expected::ExpectedFailures,
    outcome::{Failure, Outcome},
    world::{StepError, World},
};

/// Returns the outcome, and all the failures if they are known. With `is_hurried`, it does not look
/// for more after an unexpected one.
pub async fn of(
    result: Result<(), StepError>,
    world: &World,
    excuses: &ExpectedFailures<'_>,
    is_hurried: bool,
) -> (Outcome, Vec<Failure>) {
    let evaluator = Evaluator { world, excuses };
    let others = evaluator.failures(result, is_hurried).await;
    let violations = world.violations().into_iter();
    let mut all = Vec::from_iter(violations.filter_map(|it| evaluator.failure(it).ok()));
    // An invariant violation is the implementation's fault, whatever else went wrong.
    let is_decided = all.iter().any(|it| !evaluator.is_excused(it));
    let (others, is_complete) = match others {
        Ok(others) => others,
        Err(_) if is_decided => (Vec::new(), false),
        Err(cause) => return (evaluator.no_verdict(&cause), Vec::new()),
    };
    if !is_decided && let Some(outcome) = evaluator.unless_attributable(&others).await {
        return (outcome, Vec::new());
    }
    all.extend(others);
    (
        excuses.outcome(&all),
        if is_complete { all } else { Vec::new() },
    )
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
    /// Collects the failures except invariant violations, the most informative first, and says
    /// whether these are all. An error is the cause for having no verdict.
    async fn failures(
        &self,
        result: Result<(), StepError>,
        is_hurried: bool,
    ) -> Result<(Vec<Failure>, bool), String> {
        let world = self.world;
        let step = result
            .err()
            .map(|step_error| self.failure(step_error))
            .transpose()?;
        // An unexpected failure already decides the outcome. The others matter to `baseline`.
        let at_rest = match step.as_ref().is_none_or(|step| self.is_excused(step)) {
            true => Some(
                world
                    .wait_for_final_state(step.is_none())
                    .await
                    .map_err(cause_of)?,
            ),
            false if is_hurried || world.stall().await.is_some() => None,
            false => world.wait_for_final_state(false).await.ok(),
        };
        let (is_complete, at_rest) = (at_rest.is_some(), at_rest.unwrap_or_default());
        world.catch_up().await.map_err(cause_of)?;
        let single = world.check_single_worker().await.err();
        let single = single.map(|step_error| self.failure(step_error));
        let later = world.broken_standing_assertions().chain(at_rest);
        let mut all = Vec::from_iter(single.transpose()?.into_iter().chain(step));
        for step_error in later {
            let failure = self.failure(step_error)?;
            // A broken standing assertion may be what stopped the steps.
            let is_same = |it: &Failure| it.at == failure.at && it.last_seen == failure.last_seen;
            if !all.iter().any(is_same) {
                all.push(failure);
            }
        }
        Ok((all, is_complete))
    }

    /// The outcome, if Kubernetes or the machine may have caused these failures.
    async fn unless_attributable(&self, failures: &[Failure]) -> Option<Outcome> {
        let (failure, cause) = match failures.iter().find(|it| !self.is_excused(it)) {
            Some(failure) => (
                failure,
                self.world.platform_cause(&failure.last_seen).await?,
            ),
            None => (failures.first()?, self.world.stall().await?),
        };
        let Failure { at, last_seen, .. } = failure;
        Some(self.no_verdict(&format!("{cause}. That may be why: {at} ({last_seen})")))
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
}
