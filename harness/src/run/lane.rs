//! A lane takes batch after batch, and keeps its clusters from one to the next.

use std::{
    cell::{Cell, RefCell},
    path::PathBuf,
    rc::Rc,
};

use futures::{
    StreamExt,
    future::{join_all, try_join_all},
    stream,
};
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::{
    agenda::{self, Agenda, Batch},
    bundle::Targets,
    plan::{self, Planned, Playable},
    play,
};
use crate::{
    backend::{Blueprint, Cluster, ClusterError, Supplies},
    outcome::{Case, CaseResult, Event, FailedAt, Failure, Outcome},
    process::Breakage,
    util::version::VersionSpec,
};

/// How many scenarios share a cluster at a time.
const NEIGHBOURS: usize = 12;
/// How many clusters a lane keeps, those in use included, unless a batch needs more.
const KEPT_CLUSTERS: usize = 3;

pub type Emit = Rc<dyn Fn(Event)>;

/// What all lanes share.
pub struct Venue {
    pub agenda: RefCell<Agenda>,
    pub supplies: Rc<Supplies>,
    pub targets: Targets,
    pub out: PathBuf,
    pub keep: bool,
    pub emit: Emit,
    pub interrupted: CancellationToken,
    /// Starting a cluster takes a whole core, so more starts at once only delay each other.
    pub starts: Semaphore,
    /// The places of scenarios that run beside others, and how many there are.
    pub neighbours: Semaphore,
    pub places: usize,
    pub crashes: Cell<u32>,
    /// The selected ones.
    pub versions: Vec<VersionSpec>,
    pub lanes: usize,
    /// The blueprints of the clusters that have come up.
    pub started: RefCell<Vec<Blueprint>>,
    pub aborted: Cell<Option<String>>,
}

pub struct Lane<'a> {
    venue: &'a Venue,
    /// Most recently used first.
    idle: Vec<Rc<Cluster>>,
}

type Provided = Result<Vec<Rc<Cluster>>, (Blueprint, ClusterError)>;

impl<'a> Lane<'a> {
    pub fn new(venue: &'a Venue) -> Self {
        Self {
            venue,
            idle: Vec::new(),
        }
    }

    pub async fn run(mut self) {
        let interrupted = &self.venue.interrupted;
        while let Some(Some((batch, clusters))) =
            interrupted.run_until_cancelled(self.prepare()).await
        {
            match clusters {
                Ok(clusters) => self.perform(batch, clusters, &self.venue.emit).await,
                Err((blueprint, error)) => self.give_up(batch, &blueprint, &error),
            }
        }
    }

    /// Plays a case that is on no agenda, and tells only `emit` of it.
    pub async fn play(&mut self, planned: Planned, emit: &Emit) {
        self.drop_broken();
        if let Err(skip) = &planned.clusters {
            (self.venue.emit)(Event::Note(format!(
                "{} is skipped: {}",
                planned.case.id, skip.reason
            )));
        }
        let (venue, Some(batch)) = (self.venue, Batch::of(planned)) else {
            return;
        };
        let provided = venue.interrupted.run_until_cancelled(self.provide(&batch));
        match provided.await {
            Some(Ok(clusters)) => self.perform(batch, clusters, emit).await,
            Some(Err((blueprint, error))) => self.give_up(batch, &blueprint, &error),
            None => {}
        }
    }

    fn drop_broken(&mut self) {
        for cluster in self.idle.extract_if(.., |cluster| !cluster.is_reusable()) {
            self.venue.report_crash(&cluster);
        }
    }

    async fn prepare(&mut self) -> Option<(Batch, Provided)> {
        self.drop_broken();
        let mut running = Vec::new();
        for cluster in &self.idle {
            running.push((
                cluster.blueprint.clone(),
                cluster.manager.lock().await.settings().clone(),
            ));
        }
        if !self.venue.agenda.borrow().has_use_for(&running) {
            self.idle.clear();
            running.clear();
            // By the time that this lane may start a cluster, the others may have done all.
            if !self.venue.agenda.borrow().is_empty() {
                drop(self.venue.starts.acquire().await);
            }
        }
        let batch = self.venue.agenda.borrow_mut().take(&running)?;
        let clusters = self.provide(&batch).await;
        Some((batch, clusters))
    }

    async fn provide(&mut self, batch: &Batch) -> Provided {
        let mut wanted = Vec::new();
        for (at, blueprint) in batch.blueprints.iter().enumerate() {
            let running = self
                .idle
                .iter()
                .position(|cluster| cluster.blueprint == *blueprint)
                .map(|at| self.idle.remove(at));
            // A scenario's settings are for the cluster under test, not for its workers.
            wanted.push((
                blueprint,
                if at == 0 {
                    &batch.settings
                } else {
                    &Value::Null
                },
                running,
            ));
        }
        self.idle
            .truncate(KEPT_CLUSTERS.saturating_sub(wanted.len()));
        let venue = self.venue;
        try_join_all(
            wanted
                .into_iter()
                .map(async |(blueprint, settings, running)| {
                    venue
                        .cluster(blueprint, settings, running)
                        .await
                        .map_err(|error| (blueprint.clone(), error))
                }),
        )
        .await
    }

    async fn perform(&mut self, batch: Batch, clusters: Vec<Rc<Cluster>>, emit: &Emit) {
        let (venue, used) = (self.venue, &clusters);
        let is_alone = batch.cases.len() == 1;
        let places = agenda::places(batch.blueprints.len(), venue.places);
        let cases = stream::iter(batch.cases).enumerate().for_each_concurrent(
            NEIGHBOURS,
            async |(at, planned)| {
                let _turn = match is_alone {
                    true => None,
                    false => Some(venue.neighbours.acquire_many(places).await),
                };
                // The first always gets its result, so that a manager which keeps crashing ends the run.
                let is_broken =
                    at > 0 && used.iter().any(|cluster| cluster.alarm.current().is_some());
                if is_broken || venue.interrupted.is_cancelled() {
                    venue.agenda.borrow_mut().add(planned);
                } else {
                    play::case(venue, planned, used, is_alone, emit).await;
                }
            },
        );
        cases.await;
        for cluster in &clusters {
            for changed in cluster.manager.lock().await.take_overrides() {
                (venue.emit)(Event::Override(changed));
            }
        }
        for cluster in clusters.into_iter().rev() {
            if cluster.is_reusable() {
                self.idle.insert(0, cluster);
            } else {
                venue.report_crash(&cluster);
            }
        }
    }

    /// What has never started is not tried again for every scenario.
    fn give_up(&self, batch: Batch, blueprint: &Blueprint, error: &ClusterError) {
        let (venue, started) = (self.venue, self.venue.started.borrow());
        // A target that has not come up even on the newest version is not tried on others.
        let newest = venue.versions.iter().max_by_key(|it| it.minor_version());
        let is_hopeless = started.is_empty() && Some(&blueprint.kubernetes) == newest;
        let is_alike = |other: &Blueprint| {
            Rc::ptr_eq(&other.target, &blueprint.target)
                && (is_hopeless || other.kubernetes == blueprint.kubernetes)
        };
        let is_doomed = |other: &Batch| {
            if batch.settings.is_null() && blueprint.gates.is_empty() {
                !started.contains(blueprint) && other.blueprints.iter().any(is_alike)
            } else {
                other.blueprints.contains(blueprint) && other.settings == batch.settings
            }
        };
        let doomed = self.venue.agenda.borrow_mut().withdraw(is_doomed);
        let cause = format!(
            "no cluster with Kubernetes {} and {}: {error}",
            blueprint.kubernetes, blueprint.target.name
        );
        for Planned { case, .. } in batch.cases.into_iter().chain(doomed) {
            (self.venue.emit)(Event::CaseFinished(CaseResult::without_steps(
                case,
                Outcome::NoVerdict {
                    cause: cause.clone(),
                },
            )));
        }
    }
}

impl Venue {
    /// Lets all lanes work through the agenda.
    pub async fn work(&self) {
        join_all((0..self.lanes).map(|_| Lane::new(self).run())).await;
    }

    /// Ends the run, so that it cannot pass.
    pub fn abort(&self, cause: String) {
        self.aborted.set(Some(cause));
        self.interrupted.cancel();
    }

    pub fn plan(&self, playable: Playable, version: VersionSpec, times: u32) -> Vec<Planned> {
        let (targets, backend) = (&self.targets, &self.supplies.backend);
        plan::plan(&[Rc::new(playable)], &[version], times, targets, backend)
    }

    async fn cluster(
        &self,
        blueprint: &Blueprint,
        settings: &Value,
        running: Option<Rc<Cluster>>,
    ) -> Result<Rc<Cluster>, ClusterError> {
        let Some(cluster) = running else {
            let _turn = self.starts.acquire().await;
            let cluster =
                Cluster::start(blueprint.clone(), settings, self.supplies.clone()).await?;
            self.started.borrow_mut().push(blueprint.clone());
            return Ok(Rc::new(cluster));
        };
        let mut manager = cluster.manager.lock().await;
        if manager.settings() != settings {
            manager.start_with(settings).await?;
        }
        drop(manager);
        Ok(cluster)
    }

    /// A crash that no single scenario answers for is a failed case of its own.
    fn report_crash(&self, cluster: &Cluster) {
        let Some(Breakage::Crash(account)) = cluster.alarm.current() else {
            return;
        };
        self.crashes.update(|crashes| crashes + 1);
        let case = Case {
            id: "implementation.keeps-running".to_owned(),
            name: "The manager keeps running".to_owned(),
            feature: "The implementation".to_owned(),
            area: "implementation".to_owned(),
            file: String::new(),
            line: 0,
            tags: Vec::new(),
            platform: false,
            kubernetes: cluster.blueprint.kubernetes.to_string(),
            repetition: self.crashes.get(),
            profile: None,
            optional: Vec::new(),
        };
        (self.emit)(Event::CaseFinished(CaseResult::without_steps(
            case,
            crashed(account),
        )));
    }
}

pub fn crashed(account: String) -> Outcome {
    Outcome::Failed(Failure {
        at: FailedAt::Crash,
        expected: "the manager keeps running".to_owned(),
        last_seen: crate::text::without_credentials(&account),
        waiting: Vec::new(),
        moment: Some(jiff::Timestamp::now()),
    })
}
