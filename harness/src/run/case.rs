//! Runs one case, from creating its world to reporting its result.

use std::{path::PathBuf, rc::Rc, time::Instant};

use futures::future::{join_all, select_all};

use super::{
    lane::{Emit, RunState, crashed},
    outcome,
    plan::PlannedCase,
    scenario::ScenarioRun,
};
use crate::{
    backend::{Cluster, Health},
    implementation::expected::ExpectedFailures,
    outcome::{Case, CaseResult, Event, FailedAt, Lack, Outcome},
    process::ClusterFailure,
    world::{StepError, World, WorldOptions},
};

/// Runs the case. The result is emitted before the cleanup, which can take long.
pub async fn run_case(
    run_state: &RunState,
    planned: PlannedCase,
    clusters: &[Rc<Cluster>],
    is_alone: bool,
    emit: &Emit,
) {
    emit(Event::CaseStarted(planned.case.clone()));
    let started = Instant::now();
    let scenario_run =
        ScenarioRun::new(planned.compiled.clone(), planned.case.clone(), emit.clone());
    let foreign_writes = || {
        clusters
            .iter()
            .map(|cluster| cluster.writes_by_others())
            .sum::<u64>()
    };
    let foreign_writes_before = foreign_writes();
    let healths: Vec<Rc<Health>> = clusters.iter().map(|_| Rc::default()).collect();
    let run_steps = async {
        let version = run_state.context.resolve(planned.selected).await?;
        let excuses = ExpectedFailures::new(
            &planned.target.expected_failures,
            &planned.compiled.scenario.id,
            version,
            &planned.compiled.scenario.steps,
        );
        let world = open(run_state, &planned, clusters, &healths, emit).await?;
        let result = scenario_run.run(world).await;
        match scenario_run.world().await.as_ref() {
            Some(world) => Ok(outcome::of(result, world, &excuses).await),
            None => Err(StepError::NoVerdict(
                "the harness lost the scenario's state".to_owned(),
            )),
        }
    };
    let broken = select_all(
        clusters
            .iter()
            .map(|cluster| Box::pin(cluster.failure_signal.raised())),
    );
    let watches = healths.iter().zip(clusters);
    let watched = select_all(watches.map(|(health, cluster)| Box::pin(health.watch(cluster))));
    let crashes = select_all(clusters.iter().map(|it| Box::pin(it.crash_on_demand())));
    let result = tokio::select! {
        (never, ..) = crashes => match never {},
        result = run_steps => result,
        (never, ..) = watched => match never {},
        _ = broken => Err(StepError::NoVerdict("a cluster failed".to_owned())),
        () = run_state.interrupted.cancelled() => Err(StepError::NoVerdict("the run was interrupted".to_owned())),
    };

    let world = scenario_run.world().await.take();
    if let Some(world) = &world {
        let scope = world.scope.namespace();
        clusters.iter().for_each(|it| it.end_request_faults(scope));
    }
    let had_foreign_writes =
        planned.compiled.script.needs.alone && foreign_writes() != foreign_writes_before;
    let outcome = match result {
        Ok(outcome) if had_foreign_writes && steps_passed(&outcome) => Outcome::Skipped {
            reason: "its steps passed, but others used the implementation meanwhile, which may be what caused a pending Workload to be retried".to_owned(),
            lacks: Lack::Means,
        },
        // A fault may hide a known defect, as when a restart rebuilds a stale cache.
        Ok(outcome) if planned.has_injected_faults() && steps_passed(&outcome) => Outcome::Passed,
        Ok(outcome) => outcome,
        Err(step_error) => Outcome::NoVerdict {
            cause: outcome::cause_of(step_error),
        },
    };
    if !matches!(outcome, Outcome::Passed) {
        let examined = join_all(clusters.iter().map(|cluster| cluster.check_ready()));
        run_state.interrupted.run_until_cancelled(examined).await;
    }
    let outcome = cluster_failure(clusters, &healths, is_alone).unwrap_or(outcome);
    let wanted = world
        .as_ref()
        .filter(|_| run_state.keep || !matches!(outcome, Outcome::Passed));
    let evidence = match wanted {
        Some(world) => save_evidence(run_state, &planned.case, world).await,
        None => None,
    };
    let steps = scenario_run.results(outcome.failure().map(|failure| &failure.at));
    let result = CaseResult {
        case: planned.case,
        outcome,
        duration: started.elapsed(),
        steps,
        evidence,
    };
    emit(Event::CaseFinished(result));

    match world {
        Some(world) => drop(
            run_state
                .interrupted
                .run_until_cancelled(world.clear())
                .await,
        ),
        None => clusters.iter().for_each(|cluster| cluster.mark_dirty()),
    }
}

async fn open(
    run_state: &RunState,
    planned: &PlannedCase,
    clusters: &[Rc<Cluster>],
    healths: &[Rc<Health>],
    emit: &Emit,
) -> Result<World, StepError> {
    let needs = &planned.compiled.script.needs;
    let names = [None]
        .into_iter()
        .chain(needs.workers.iter().map(|worker| Some(worker.name.clone())));
    let (emit, id) = (emit.clone(), planned.case.id.clone());
    let options = WorldOptions {
        selected: planned.selected,
        target: planned.target.clone(),
        platform: planned.case.platform,
        has_timers: needs.has_timers,
        timeouts: run_state.context.timeouts,
        note: Rc::new(move |note| emit(Event::Note(format!("{id}: {note}")))),
    };
    let members = names.zip(clusters.iter().zip(healths));
    let members = members.map(|(name, (cluster, health))| (name, cluster.clone(), health.clone()));
    World::open(members.collect(), &needs.kinds, options).await
}

fn steps_passed(outcome: &Outcome) -> bool {
    let place = outcome.failure().map(|failure| &failure.at);
    *outcome == Outcome::Passed || place == Some(&FailedAt::UnexpectedPass)
}

/// Returns the outcome if a cluster failed during the case. It replaces whatever the steps found.
fn cluster_failure(
    clusters: &[Rc<Cluster>],
    healths: &[Rc<Health>],
    is_alone: bool,
) -> Option<Outcome> {
    let (cluster, health, cluster_failure) = (clusters.iter().zip(healths))
        .find_map(|(cluster, health)| Some((cluster, health, cluster.failure_signal.current()?)))?;
    // A manager may exit when it cannot reach its API server.
    if let (ClusterFailure::Crash(message), Some(outage)) = (
        &cluster_failure,
        health.outage(cluster.timeouts.kubernetes()),
    ) {
        cluster.failure_signal.mark_reported();
        let cause = format!("{outage}, and the manager exited: {message}");
        return Some(Outcome::NoVerdict { cause });
    }
    match cluster_failure {
        ClusterFailure::Crash(message) if is_alone => {
            cluster.failure_signal.mark_reported();
            Some(crashed(message))
        }
        ClusterFailure::Crash(message) => Some(Outcome::NoVerdict {
            cause: format!("the manager crashed on a shared cluster: {message}"),
        }),
        ClusterFailure::Platform(cause) => Some(Outcome::NoVerdict { cause }),
        ClusterFailure::Reported => None,
    }
}

async fn save_evidence(run_state: &RunState, case: &Case, world: &World) -> Option<PathBuf> {
    let folder = case.evidence_folder();
    match world.save_evidence(&run_state.out, &folder).await {
        Ok(()) => Some(folder),
        Err(error) => {
            (run_state.emit)(Event::Note(format!(
                "cannot save the evidence of {}: {error}",
                case.id
            )));
            None
        }
    }
}
