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
    outcome::{Case, CaseResult, Event, Explanation, FailedAt, Failure, Lack, Outcome, StepResult},
    process::ClusterFailure,
    util::version::Version,
    world::{StepError, World, WorldOptions},
};
use kueue_conformance_checks::Scope;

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
    let (mut release, mut failures) = (None, Vec::new());
    let run_steps = async {
        let version = run_state.context.resolve(planned.selected).await?;
        release = Some(version);
        let excuses = ExpectedFailures::new(
            &planned.target.expected_failures,
            &planned.compiled.scenario.id,
            version,
            &planned.compiled.scenario.steps,
        );
        let world = open(run_state, &planned, clusters, &healths, emit).await?;
        let result = scenario_run.run(world).await;
        match scenario_run.world().await.as_ref() {
            Some(world) => {
                let outcome;
                (outcome, failures) =
                    outcome::of(result, world, &excuses, run_state.is_generated).await;
                Ok(outcome)
            }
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
        let scope = world.scope.path_part();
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
    let cluster_failure = cluster_failure(clusters, &healths, is_alone);
    if cluster_failure.is_some() {
        failures.clear();
    }
    let outcome = cluster_failure.unwrap_or(outcome);
    let wanted = world
        .as_ref()
        .filter(|_| run_state.keep || !matches!(outcome, Outcome::Passed));
    let evidence = match wanted {
        Some(world) => save_evidence(run_state, &planned.case, world).await,
        None => None,
    };
    let mut steps = scenario_run.results(outcome.failure().map(|failure| &failure.at));
    if let Some(world) = world.as_ref().filter(|_| outcome != Outcome::Passed) {
        add_tables(&mut steps, &planned, world);
    }
    let has_failed = matches!(outcome, Outcome::Failed(_));
    let explained = release.filter(|_| has_failed).zip(outcome.failure());
    emit(Event::CaseFinished(CaseResult {
        explained_by: explained.and_then(|(version, it)| {
            explanation(
                run_state,
                &planned,
                version,
                failures.iter().find(|own| own.at == it.at).unwrap_or(it),
            )
        }),
        release: release.map(|it| it.to_string()),
        case: planned.case.clone(),
        duration: started.elapsed(),
        outcome,
        failures,
        steps,
        evidence,
    }));
    if let (true, Some(pause), Some(world)) = (has_failed, &run_state.pause, &world) {
        let paused = pause.wait(&planned.case, world);
        run_state.interrupted.run_until_cancelled(paused).await;
    }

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

fn add_tables(steps: &mut [StepResult], planned: &PlannedCase, world: &World) {
    let secrets = world.secrets();
    for (step, source) in steps.iter_mut().zip(&planned.compiled.scenario.steps) {
        let rows = source.table.iter().flat_map(|table| &table.rows);
        step.table =
            Vec::from_iter(rows.map(|row| row.iter().map(|it| secrets.hide(it)).collect()));
    }
}

/// The newest built-in target that expects this failure, with its reason.
fn explanation(
    run_state: &RunState,
    planned: &PlannedCase,
    version: Version,
    failure: &Failure,
) -> Option<Explanation> {
    let scenario = &planned.compiled.scenario;
    run_state
        .known_failures
        .iter()
        .find_map(|(target, entries)| {
            let expected = ExpectedFailures::new(entries, &scenario.id, version, &scenario.steps);
            Some(Explanation {
                reason: expected.reason(failure)?.to_owned(),
                target: target.clone(),
            })
        })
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
        scope: match needs.owns_cluster {
            true => Scope::whole_cluster(needs.namespaces.clone()),
            false => Scope::fresh(),
        }
        .with_fleet(needs.has_fleet()),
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
