//! One case, from opening its stage to its result.

use std::{path::PathBuf, rc::Rc, time::Instant};

use futures::future::{join_all, select_all};

use super::{
    lane::{Emit, Venue, crashed},
    outcome,
    plan::Planned,
    scenario::Performance,
};
use crate::{
    backend::{Cluster, Health},
    implementation::expected::Excuses,
    outcome::{Case, CaseResult, Event, FailedAt, Lack, Outcome},
    process::Breakage,
    world::{Halt, Setting, Stage},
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
    let healths: Vec<Rc<Health>> = clusters.iter().map(|_| Rc::default()).collect();
    let played = async {
        let version = venue.supplies.resolve(planned.selected).await?;
        let excuses = Excuses::new(
            &venue.targets.tested.expected_failures,
            &planned.case.id,
            version,
            &planned.playable.scenario.steps,
        );
        let stage = open(venue, &planned, clusters, &healths, emit).await?;
        let ending = performance.run(stage).await;
        match performance.stage().await.as_ref() {
            Some(stage) => Ok(outcome::of(ending, stage, &excuses).await),
            None => Err(Halt::NoVerdict("the scenario lost its stage".to_owned())),
        }
    };
    let broken = select_all(
        clusters
            .iter()
            .map(|cluster| Box::pin(cluster.alarm.raised())),
    );
    let watches = healths.iter().zip(clusters);
    let watched = select_all(watches.map(|(health, cluster)| Box::pin(health.watch(cluster))));
    let ending = tokio::select! {
        ending = played => ending,
        (never, ..) = watched => match never {},
        _ = broken => Err(Halt::NoVerdict("a cluster broke".to_owned())),
        () = venue.interrupted.cancelled() => Err(Halt::NoVerdict("the run was interrupted".to_owned())),
    };

    let stage = performance.stage().await.take();
    let had_company = planned.playable.script.needs.alone && company() != company_before;
    let outcome = match ending {
        Ok(outcome) if had_company && has_held(&outcome) => Outcome::Skipped {
            reason: "its steps held, but others used the implementation meanwhile, which may be what woke a waiting Workload".to_owned(),
            lacks: Lack::Means,
        },
        Ok(outcome) => outcome,
        Err(halt) => Outcome::NoVerdict {
            cause: outcome::cause_of(halt),
        },
    };
    if !matches!(outcome, Outcome::Passed) {
        let examined = join_all(clusters.iter().map(|cluster| cluster.examine()));
        venue.interrupted.run_until_cancelled(examined).await;
    }
    let outcome = breakage(clusters, &healths, is_alone).unwrap_or(outcome);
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
    healths: &[Rc<Health>],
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
        has_timers: needs.has_timers,
        deadlines: venue.supplies.deadlines,
        note: Rc::new(move |note| emit(Event::Note(format!("{id}: {note}")))),
    };
    let sites = names.zip(clusters.iter().zip(healths));
    let sites = sites.map(|(name, (cluster, health))| (name, cluster.clone(), health.clone()));
    Stage::open(sites.collect(), &needs.kinds, setting).await
}

fn has_held(outcome: &Outcome) -> bool {
    let place = outcome.failure().map(|failure| &failure.at);
    *outcome == Outcome::Passed || place == Some(&FailedAt::UnexpectedPass)
}

/// Whatever the steps found, it does not count if a cluster broke meanwhile.
fn breakage(clusters: &[Rc<Cluster>], healths: &[Rc<Health>], is_alone: bool) -> Option<Outcome> {
    let (cluster, health, breakage) = (clusters.iter().zip(healths))
        .find_map(|(cluster, health)| Some((cluster, health, cluster.alarm.current()?)))?;
    // A manager may exit when it cannot reach its API server.
    if let (Breakage::Crash(account), Some(outage)) =
        (&breakage, health.outage(cluster.deadlines.kubernetes()))
    {
        cluster.alarm.answer();
        let cause = format!("{outage}, and the manager exited: {account}");
        return Some(Outcome::NoVerdict { cause });
    }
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
