//! Steps about all of a scenario's Jobs and queues at once.

use std::collections::BTreeSet;

use super::{
    StepDefinition, act,
    parse::definition::{then, when},
    request,
};
use crate::world::{
    StepError, World,
    disruption::{self, Disruption, Loss},
};

/// The text of the step that waits until the implementation has nothing left to do.
pub const SETTLE: &str = "the queues settle";

pub fn definitions() -> Vec<StepDefinition> {
    vec![
        when(
            "{duration} pass(es)",
            "Waits for that long, whatever `--timeout-scale` is.",
            |args| {
                let duration = args.duration()?;
                args.needs.has_timers = true;
                act(async move |_| {
                    tokio::time::sleep(duration).await;
                    Ok(())
                })
            },
        ),
        then(
            SETTLE,
            "A probe passes, every promise in promises.md is kept, and nothing is written for 0.3 seconds.",
            |args| {
                args.needs.expects_waiting = true;
                request(async |world| world.settle(None).await)
            },
        ),
        then(
            "no running Job is disturbed",
            "At least one Job ran before the last action, and none of those has been disturbed since.",
            |_| {
                request(async |world| {
                    require_undisturbed(world, "is disturbed", <[Disruption]>::first).await
                })
            },
        ),
        then(
            "no running Job loses its admission",
            "The same, but they may lose pods, and may be preempted.",
            |_| {
                request(async |world| {
                    require_undisturbed(world, "loses its admission", first_unexpected_eviction)
                        .await
                })
            },
        ),
    ]
}

/// The first loss of admission that is not a preemption. Only each Job's first loss shows the
/// cause, since the others follow from it.
fn first_unexpected_eviction(disruptions: &[Disruption]) -> Option<&Disruption> {
    let mut evicted = BTreeSet::new();
    let is_first = |disruption: &&Disruption| {
        disruption.loss == Loss::Admission && evicted.insert(disruption.job.clone())
    };
    disruptions
        .iter()
        .filter(is_first)
        .find(|disruption| !disruption.is_preemption)
}

async fn require_undisturbed(
    world: &World,
    predicate: &str,
    worst: fn(&[Disruption]) -> Option<&Disruption>,
) -> Result<(), StepError> {
    let scoped = world.main()?;
    world.probe(scoped).await?;
    scoped.catch_up().await?;
    let problem = scoped.inspect(|view| {
        let before = view.before();
        if disruption::running_jobs(&before).next().is_none() {
            return Some("none ran before the last action".to_owned());
        }
        let disruptions =
            disruption::find_disruptions(view, &before, disruption::running_jobs(&before));
        let first = worst(&disruptions)?;
        Some(format!("Job {}: {}", first.job, first.description))
    });
    problem.map_or(Ok(()), |seen| {
        Err(StepError::failed(
            format!("no running Job {predicate}"),
            seen,
        ))
    })
}
