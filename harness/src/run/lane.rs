//! Lanes, which run batches one after another and reuse their clusters between batches.

use std::{
    cell::{Cell, LazyCell, RefCell},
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
    batch_queue::{Batch, BatchQueue},
    bundle::{KnownFailures, Targets},
    case::run_case,
    concurrency,
    pause::Pause,
    plan::{self, CompiledScenario, PlannedCase},
};
use crate::{
    backend::{Cluster, ClusterError, ClusterSpec, RunContext},
    evidence,
    outcome::{Case, CaseResult, Event, FailedAt, Failure, Outcome},
    process::ClusterFailure,
    util::version::VersionSpec,
};

/// How many scenarios share a cluster at a time.
const MAX_SCENARIOS_PER_CLUSTER: usize = 12;
/// How many clusters a lane keeps for each target, including those in use, unless a batch needs more.
const KEPT_CLUSTERS: usize = 3;

/// Receives the events of a run.
pub type Emit = Rc<dyn Fn(Event)>;

/// The state that all lanes share.
pub struct RunState {
    pub batch_queue: RefCell<BatchQueue>,
    pub context: Rc<RunContext>,
    pub targets: Targets,
    pub out: PathBuf,
    pub keep: bool,
    pub pause: Option<Pause>,
    /// Whether a subcommand has written the scenarios.
    pub is_generated: bool,
    /// Those of the built-in targets, which are parsed at the first failure.
    pub known_failures: LazyCell<KnownFailures, Box<dyn FnOnce() -> KnownFailures>>,
    pub emit: Emit,
    pub interrupted: CancellationToken,
    /// Limits concurrent cluster starts. Each takes a whole core, so more would only delay each
    /// other.
    pub starts: Semaphore,
    /// Limits how many scenarios run at once on shared clusters. It has `total_slots` permits.
    pub slots: Semaphore,
    pub total_slots: usize,
    pub crashes: Cell<u32>,
    /// The selected Kubernetes versions.
    pub versions: Vec<VersionSpec>,
    pub lanes: usize,
    /// The specs of the clusters that have started successfully.
    pub started: RefCell<Vec<ClusterSpec>>,
    pub aborted: Cell<Option<String>>,
}

/// A worker that runs one batch at a time on its own clusters.
pub struct Lane<'a> {
    pub(super) run_state: &'a RunState,
    /// The clusters that can be reused, with the most recently used first.
    idle: Vec<Rc<Cluster>>,
}

type AcquiredClusters = Result<Vec<Rc<Cluster>>, (ClusterSpec, ClusterError)>;

impl<'a> Lane<'a> {
    pub fn new(run_state: &'a RunState) -> Self {
        Self {
            run_state,
            idle: Vec::new(),
        }
    }

    pub async fn run(mut self) {
        let interrupted = &self.run_state.interrupted;
        while let Some(Some((batch, clusters))) =
            interrupted.run_until_cancelled(self.prepare()).await
        {
            match clusters {
                Ok(clusters) => self.run_and_report(batch, clusters).await,
                Err((cluster_spec, error)) => {
                    self.report_start_failure(batch, &cluster_spec, &error)
                }
            }
        }
    }

    /// A case that fails under injected faults is reported only once it has been tried with fewer.
    async fn run_and_report(&mut self, batch: Batch, clusters: Vec<Rc<Cluster>>) {
        let faulted = batch.cases.iter().filter(|it| it.has_injected_faults());
        let (faulted, failed) = (
            Vec::from_iter(faulted.cloned()),
            Rc::new(RefCell::new(Vec::new())),
        );
        let (held_back, emit) = (failed.clone(), self.run_state.emit.clone());
        let hold_back: Emit = Rc::new(move |event| {
            if let Event::CaseFinished(
                result @ CaseResult {
                    outcome: Outcome::Failed(_),
                    ..
                },
            ) = &event
                && let Some(planned) = faulted.iter().find(|it| it.case == result.case)
            {
                return held_back
                    .borrow_mut()
                    .push((planned.clone(), result.clone()));
            }
            emit(event);
        });
        self.run_batch(batch, clusters, &hold_back).await;
        for (planned, result) in failed.take() {
            let result = self.with_fewest_faults(&planned, result).await;
            (self.run_state.emit)(Event::CaseFinished(result));
        }
    }

    /// Runs a case that is not in the batch queue, and returns its result instead of reporting it.
    /// There is none if its cluster does not start, or the run is interrupted.
    pub async fn run_unreported(&mut self, planned: PlannedCase) -> Option<CaseResult> {
        if let Err(skip) = planned.clusters {
            return Some(skip.result(planned.case));
        }
        let result = Rc::new(Cell::new(None));
        let slot = result.clone();
        let keep: Emit = Rc::new(move |event| {
            if let Event::CaseFinished(result) = event {
                slot.set(Some(result));
            }
        });
        self.run_case(planned, &keep).await;
        result
            .take()
            .filter(|_| !self.run_state.interrupted.is_cancelled())
    }

    /// The events of the case's scenario go to `emit` only.
    async fn run_case(&mut self, planned: PlannedCase, emit: &Emit) {
        self.drop_broken();
        let (run_state, Some(batch)) = (self.run_state, Batch::of(planned)) else {
            return;
        };
        let acquired = run_state
            .interrupted
            .run_until_cancelled(self.acquire_clusters(&batch));
        match acquired.await {
            Some(Ok(clusters)) => self.run_batch(batch, clusters, emit).await,
            Some(Err((cluster_spec, error))) => {
                self.report_start_failure(batch, &cluster_spec, &error)
            }
            None => {}
        }
    }

    fn drop_broken(&mut self) {
        for cluster in self.idle.extract_if(.., |cluster| !cluster.is_reusable()) {
            self.run_state.report_crash(&cluster);
        }
    }

    async fn prepare(&mut self) -> Option<(Batch, AcquiredClusters)> {
        self.drop_broken();
        let mut running = Vec::new();
        for cluster in &self.idle {
            running.push((
                cluster.cluster_spec.clone(),
                cluster.manager.lock().await.settings().clone(),
            ));
        }
        if !self.run_state.batch_queue.borrow().can_reuse(&running) {
            self.idle.clear();
            running.clear();
            // Wait for a turn to start a cluster before taking a batch. Other lanes may finish the
            // remaining batches in the meantime.
            if !self.run_state.batch_queue.borrow().is_empty() {
                drop(self.run_state.starts.acquire().await);
            }
        }
        let batch = self.run_state.batch_queue.borrow_mut().take(&running)?;
        let clusters = self.acquire_clusters(&batch).await;
        Some((batch, clusters))
    }

    async fn acquire_clusters(&mut self, batch: &Batch) -> AcquiredClusters {
        let mut wanted = Vec::new();
        let for_workers = batch.settings_for_workers();
        for (at, cluster_spec) in batch.cluster_specs.iter().enumerate() {
            let running = self
                .idle
                .iter()
                .position(|cluster| cluster.cluster_spec == *cluster_spec)
                .map(|at| self.idle.remove(at));
            wanted.push((
                cluster_spec,
                if at == 0 {
                    &batch.settings
                } else {
                    &for_workers
                },
                running,
            ));
        }
        let kept = KEPT_CLUSTERS * (1 + usize::from(self.run_state.targets.against.is_some()));
        self.idle.truncate(kept.saturating_sub(wanted.len()));
        let run_state = self.run_state;
        try_join_all(
            wanted
                .into_iter()
                .map(async |(cluster_spec, settings, running)| {
                    run_state
                        .cluster(cluster_spec, settings, running)
                        .await
                        .map_err(|error| (cluster_spec.clone(), error))
                }),
        )
        .await
    }

    async fn run_batch(&mut self, batch: Batch, clusters: Vec<Rc<Cluster>>, emit: &Emit) {
        let (run_state, used) = (self.run_state, &clusters);
        let is_alone = batch.cases.len() == 1;
        let slots = concurrency::slots_needed(batch.cluster_specs.len(), run_state.total_slots);
        let cases = stream::iter(batch.cases).enumerate().for_each_concurrent(
            MAX_SCENARIOS_PER_CLUSTER,
            async |(at, planned)| {
                let _permit = match is_alone {
                    true => None,
                    false => Some(run_state.slots.acquire_many(slots).await),
                };
                // Cases go back into the queue if the cluster has failed. The first one never does,
                // so that the run ends even if the manager keeps crashing.
                let is_broken = at > 0
                    && used
                        .iter()
                        .any(|cluster| cluster.failure_signal.current().is_some());
                if is_broken || run_state.interrupted.is_cancelled() {
                    run_state.batch_queue.borrow_mut().add(planned);
                } else {
                    run_case(run_state, planned, used, is_alone, emit).await;
                }
            },
        );
        cases.await;
        for cluster in &clusters {
            for changed in cluster.manager.lock().await.take_overrides() {
                (run_state.emit)(Event::Override(changed));
            }
        }
        for cluster in clusters.into_iter().rev() {
            if cluster.is_reusable() {
                self.idle.insert(0, cluster);
            } else {
                run_state.report_crash(&cluster);
            }
        }
    }

    /// Reports no verdict for the batch, and for queued batches whose clusters would fail to start
    /// in the same way.
    fn report_start_failure(&self, batch: Batch, cluster_spec: &ClusterSpec, error: &ClusterError) {
        let (run_state, started) = (self.run_state, self.run_state.started.borrow());
        // If no cluster has started and this is the newest version, the target is not tried on
        // other versions.
        let newest = run_state
            .versions
            .iter()
            .max_by_key(|it| it.minor_version());
        let never_started = started.is_empty() && Some(&cluster_spec.kubernetes) == newest;
        let is_similar = |other: &ClusterSpec| {
            Rc::ptr_eq(&other.target, &cluster_spec.target)
                && (never_started || other.kubernetes == cluster_spec.kubernetes)
        };
        let would_fail_too = |other: &Batch| {
            if batch.settings.is_null() && cluster_spec.gates.is_empty() {
                !started.contains(cluster_spec) && other.cluster_specs.iter().any(is_similar)
            } else {
                other.cluster_specs.contains(cluster_spec) && other.settings == batch.settings
            }
        };
        let abandoned = self
            .run_state
            .batch_queue
            .borrow_mut()
            .remove_matching(would_fail_too);
        let cause = format!(
            "no cluster with Kubernetes {} and {}: {error}",
            cluster_spec.kubernetes, cluster_spec.target.name
        );
        for PlannedCase { case, .. } in batch.cases.into_iter().chain(abandoned) {
            (self.run_state.emit)(Event::CaseFinished(CaseResult::without_steps(
                case,
                Outcome::NoVerdict {
                    cause: cause.clone(),
                },
            )));
        }
    }
}

impl RunState {
    /// Runs all lanes until the batch queue is empty.
    pub async fn run_batches(&self) {
        join_all((0..self.lanes).map(|_| Lane::new(self).run())).await;
    }

    /// Ends the run early, so that it cannot pass.
    pub fn abort(&self, cause: String) {
        self.aborted.set(Some(cause));
        self.interrupted.cancel();
    }

    pub fn plan(
        &self,
        compiled: CompiledScenario,
        targets: &Targets,
        version: VersionSpec,
        times: u32,
    ) -> Vec<PlannedCase> {
        plan::plan(
            &[Rc::new(compiled)],
            &[version],
            times,
            targets,
            &self.context.backend,
        )
    }

    /// Removes the evidence of a result that will not need it.
    pub fn discard_evidence(&self, result: &mut CaseResult) {
        if let Some(folder) = result.evidence.take() {
            evidence::remove(&self.out, &folder).ok();
        }
    }

    async fn cluster(
        &self,
        cluster_spec: &ClusterSpec,
        settings: &Value,
        running: Option<Rc<Cluster>>,
    ) -> Result<Rc<Cluster>, ClusterError> {
        let Some(cluster) = running else {
            let _permit = self.starts.acquire().await;
            let cluster =
                Cluster::start(cluster_spec.clone(), settings, self.context.clone()).await?;
            self.started.borrow_mut().push(cluster_spec.clone());
            return Ok(Rc::new(cluster));
        };
        let mut manager = cluster.manager.lock().await;
        if manager.settings() != settings {
            manager.start_with(settings).await?;
        }
        drop(manager);
        Ok(cluster)
    }

    /// Reports a crash that was not attributed to any one scenario as a failed case of its own.
    fn report_crash(&self, cluster: &Cluster) {
        let Some(ClusterFailure::Crash(message)) = cluster.failure_signal.current() else {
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
            kubernetes: cluster.cluster_spec.kubernetes.to_string(),
            repetition: self.crashes.get(),
            profile: None,
            optional: Vec::new(),
            promised_by: None,
        };
        (self.emit)(Event::CaseFinished(CaseResult::without_steps(
            case,
            crashed(message),
        )));
    }
}

pub fn crashed(message: String) -> Outcome {
    Outcome::Failed(Failure {
        at: FailedAt::Crash,
        expected: "the manager keeps running".to_owned(),
        last_seen: crate::text::without_credentials(&message),
        waiting: Vec::new(),
        moment: Some(jiff::Timestamp::now()),
    })
}
