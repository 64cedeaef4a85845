//! One case, from opening its stage to its result.

use std::{path::PathBuf, rc::Rc, time::Instant};

use futures::future::{join_all, select_all};
use jiff::Timestamp;

use super::{
    lane::{Emit, Venue, crashed},
    performance::Performance,
    plan::Planned,
};
use crate::{
    cluster::{Breakage, Cluster},
    report::{Case, CaseResult, Event, FailedAt, Failure, Lack, Outcome},
    stage::{Halt, Setting, Stage},
    target::expected,
};

/// The result goes to `emit` before the cluster is cleared, which may take long.
pub async fn case(
    venue: &Venue,
    planned: Planned,
    clusters: &[Rc<Cluster>],
    is_alone: bool,
    emit: &Emit,
) {
    emit(Event::CaseStarted(planned.case.clone()));
    let started = Instant::now();
    let performance =
        Performance::new(planned.playable.clone(), planned.case.clone(), emit.clone());
    let company = || {
        clusters
            .iter()
            .map(|cluster| cluster.writes_by_others())
            .sum::<u64>()
    };
    let company_before = company();
    let played = async {
        performance
            .run(open(venue, &planned, clusters, emit).await?)
            .await?;
        match performance.stage().await.as_ref() {
            Some(stage) => stage.conclude().await,
            None => Err(Halt::NoVerdict("the scenario lost its stage".to_owned())),
        }
    };
    let broken = select_all(
        clusters
            .iter()
            .map(|cluster| Box::pin(cluster.alarm.raised())),
    );
    let ending = tokio::select! {
        ending = played => ending,
        _ = broken => Err(Halt::NoVerdict("a cluster broke".to_owned())),
        () = venue.interrupted.cancelled() => Err(Halt::NoVerdict("the run was interrupted".to_owned())),
    };

    let stage = performance.stage().await.take();
    let outcome = match (ending, &stage) {
        (Ok(()), _) if planned.playable.script.needs.alone && company() != company_before => Outcome::Skipped {
            reason: "its steps held, but others used the implementation meanwhile, which may be what woke a waiting Workload".to_owned(),
            lacks: Lack::Means,
        },
        (Ok(()), _) => Outcome::Passed,
        (Err(halt), Some(stage)) => explain(halt.when(Timestamp::now()), stage).await,
        (Err(halt), None) => outcome_of(halt, Vec::new()),
    };
    if !matches!(outcome, Outcome::Passed) {
        let examined = join_all(clusters.iter().map(|cluster| cluster.examine()));
        venue.interrupted.run_until_cancelled(examined).await;
    }
    let mut outcome = breakage(clusters, is_alone).unwrap_or(outcome);
    if let Ok(version) = venue.supplies.resolve(planned.selected).await {
        outcome = expected::judge(
            &venue.targets.tested.expected_failures,
            &planned.case.id,
            version,
            outcome,
        );
    }
    let wanted = stage
        .as_ref()
        .filter(|_| venue.keep || !matches!(outcome, Outcome::Passed));
    let evidence = match wanted {
        Some(stage) => save_evidence(venue, &planned.case, stage).await,
        None => None,
    };
    let steps = performance.results(outcome.failure().map(|failure| &failure.at));
    let result = CaseResult {
        case: planned.case,
        outcome,
        duration: started.elapsed(),
        steps,
        evidence,
    };
    emit(Event::CaseFinished(result));

    match stage {
        Some(stage) => drop(venue.interrupted.run_until_cancelled(stage.clear()).await),
        None => clusters.iter().for_each(|cluster| cluster.spoil()),
    }
}

async fn open(
    venue: &Venue,
    planned: &Planned,
    clusters: &[Rc<Cluster>],
    emit: &Emit,
) -> Result<Stage, Halt> {
    let needs = &planned.playable.script.needs;
    let names = [None]
        .into_iter()
        .chain(needs.workers.iter().map(|worker| Some(worker.name.clone())));
    let (emit, id) = (emit.clone(), planned.case.id.clone());
    let setting = Setting {
        selected: planned.selected,
        target: venue.targets.tested.clone(),
        platform: planned.case.platform,
        deadlines: venue.supplies.deadlines,
        note: Rc::new(move |note| emit(Event::Note(format!("{id}: {note}")))),
    };
    Stage::open(
        names.zip(clusters.iter().cloned()).collect(),
        &needs.kinds,
        setting,
    )
    .await
}

/// A broken invariant outranks the step that it made fail, so that a failure which is expected
/// at that step cannot hide it.
async fn explain(halt: Halt, stage: &Stage) -> Outcome {
    let halt = match halt {
        Halt::Failed {
            at: Some(FailedAt::Step { .. }),
            ..
        } => match stage.catch_up().await {
            Ok(()) => {
                let hindered = || stage.hindrance().map_or(halt, Halt::NoVerdict);
                stage.judge_history().await.err().unwrap_or_else(hindered)
            }
            Err(blind) => blind,
        },
        other => other,
    };
    let secrets = stage.secrets();
    outcome_of(
        halt.map_text(|text| stage.scope.shorten(&secrets.hide(text))),
        stage
            .reasons_to_wait()
            .iter()
            .map(|why| secrets.hide(why))
            .collect(),
    )
}

fn outcome_of(halt: Halt, waiting: Vec<String>) -> Outcome {
    match halt {
        Halt::Failed {
            at: Some(at),
            expected,
            seen,
            moment,
        } => Outcome::Failed(Failure {
            at,
            expected,
            last_seen: seen,
            waiting,
            moment,
        }),
        // Outside every step and invariant, nothing was asked of the implementation.
        Halt::Failed { at: None, seen, .. } => Outcome::NoVerdict {
            cause: format!("cannot prepare the scenario: {seen}"),
        },
        Halt::NoVerdict(cause) => Outcome::NoVerdict { cause },
    }
}

/// Whatever the steps found, it does not count if a cluster broke meanwhile.
fn breakage(clusters: &[Rc<Cluster>], is_alone: bool) -> Option<Outcome> {
    let (cluster, breakage) = clusters
        .iter()
        .find_map(|cluster| Some((cluster, cluster.alarm.current()?)))?;
    match breakage {
        Breakage::Crash(account) if is_alone => {
            cluster.alarm.answer();
            Some(crashed(account))
        }
        Breakage::Crash(account) => Some(Outcome::NoVerdict {
            cause: format!("the manager crashed on a shared cluster: {account}"),
        }),
        Breakage::Platform(cause) => Some(Outcome::NoVerdict { cause }),
        Breakage::Answered => None,
    }
}

async fn save_evidence(venue: &Venue, case: &Case, stage: &Stage) -> Option<PathBuf> {
    let folder = case.evidence_folder();
    match stage.save_evidence(&venue.out, &folder).await {
        Ok(()) => Some(folder),
        Err(error) => {
            (venue.emit)(Event::Note(format!(
                "cannot save the evidence of {}: {error}",
                case.id
            )));
            None
        }
    }
}
