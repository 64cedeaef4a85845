//! Waits until the implementation has kept every liveness promise and has stopped writing.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::Value;

use super::{
    ScenarioCluster, StepError, World,
    approver::{EXTERNAL, PROVISIONING},
    catch_up::wait_for_quiet,
    final_checks::invariant,
    late_error,
};
use crate::{
    implementation::configuration,
    util::timeout::{self, Timeouts},
};
use kueue_conformance_checks::{
    Object, describe_duration,
    history::Entry,
    invariants::books,
    kind,
    liveness::{self, Broken, Snapshot},
};

/// The cluster counts as idle after this long without a write.
const QUIET_PERIOD: Duration = Duration::from_millis(300);
/// The expected text of a failure in which the writes never stop.
pub const WRITES_STOP: &str = "the writes come to an end";

/// What the promises depend on, besides the recorded objects.
struct Liveness<'a> {
    world: &'a World,
    main: &'a ScenarioCluster,
    rules: books::Rules,
    configuration: Value,
    /// A manager cannot agree with a worker that it cannot reach, or that has no implementation.
    workers_are_up: bool,
}

impl Liveness<'_> {
    fn check(&self, promises: fn(&Snapshot) -> Result<(), Broken>) -> Result<(), Broken> {
        let (world, state_of) = (self.world, |it: &ScenarioCluster| {
            it.inspect(|view| view.state.clone())
        });
        let workers = world
            .clusters
            .iter()
            .skip(1)
            .filter(|_| self.workers_are_up)
            .map(|it| {
                let name = it.worker.as_deref().unwrap_or_default();
                (it.scope.name(kind::MULTIKUEUE_CLUSTER, name), state_of(it))
            });
        promises(&Snapshot {
            now: Timestamp::now(),
            approving: match world.approver {
                Some(_) => &[EXTERNAL, PROVISIONING],
                None => &[],
            },
            rules: &self.rules,
            frameworks: &configuration::frameworks(&self.configuration),
            history: &self.main.recorder.history(u64::MAX),
            configuration: &self.configuration,
            can_predict_pods: !self.main.cluster.is_existing() && !world.is_reconfigured,
            follows_priority: world
                .options
                .target
                .capabilities
                .contains("mutable-priority"),
            places_pods: world.options.target.capabilities.contains("topology"),
            state: &state_of(self.main),
            workers: &Vec::from_iter(workers),
        })
    }
}

impl World {
    /// The timeouts for settling. They are longer after a worker's outage, because the manager
    /// backs off from it.
    pub fn settle_timeouts(&self) -> Timeouts {
        match self.links.values().any(|link| !link.cuts().is_empty()) {
            true => self.options.timeouts.after_outage(),
            false => self.options.timeouts,
        }
    }

    async fn liveness(&self) -> Result<Liveness<'_>, StepError> {
        let main = self.main()?;
        let mut cuts = self.links.values().flat_map(|link| link.cuts());
        let mut workers_are_up = cuts.all(|cut| cut.has_ended());
        for worker in self.clusters.iter().skip(1) {
            workers_are_up &= worker.is_live().await;
        }
        Ok(Liveness {
            rules: self.counting_rules(main).await,
            configuration: main.cluster.manager.lock().await.effective_configuration(),
            world: self,
            main,
            workers_are_up,
        })
    }

    /// Waits until the cluster is at rest. With an `idle_limit`, it fails before the deadline if
    /// nothing has been written for that long.
    pub async fn settle(&self, idle_limit: Option<Duration>) -> Result<(), StepError> {
        let main = self.main()?;
        self.probe_again(main).await?;

        let liveness = self.liveness().await?;
        let (limit, started) = (self.settle_timeouts().expectation(), Instant::now());
        let mut quiet_since = started;
        let unmet = loop {
            let before = self.last_writes();
            tokio::time::sleep(QUIET_PERIOD).await;
            if self.last_writes() != before {
                quiet_since = Instant::now();
            }
            let is_over = started.elapsed() >= limit
                || idle_limit.is_some_and(|idle_limit| quiet_since.elapsed() >= idle_limit);
            let seems_at_rest =
                || self.last_writes() == before && liveness.check(liveness::check_at_rest).is_ok();
            if !is_over && !seems_at_rest() {
                continue;
            }
            // A recorder that is behind must not be taken for a cluster at rest.
            self.catch_up().await?;
            if main.cluster.wait_for_request_faults().await {
                quiet_since = Instant::now();
                self.probe_again(main).await?;
                continue;
            }
            let written = self
                .last_writes()
                .into_iter()
                .find(|it| !before.contains(it));
            if written.is_none() && !is_over {
                break None;
            }
            if is_over {
                let broken = liveness.check(liveness::check_at_rest).err();
                let endless = written
                    .map(|(_, what)| (WRITES_STOP, format!("{what} is still being written")));
                break broken
                    .map(|(promise, seen)| (promise.text, seen))
                    .or(endless);
            }
        };
        let wrong_write = liveness.check(liveness::check_writes);
        wrong_write.map_err(|(promise, seen)| StepError::failed(promise.text, seen))?;
        let Some((promise, seen)) = unmet else {
            main.note_settled();
            return Ok(());
        };
        let waited = describe_duration(Duration::from_secs(started.elapsed().as_secs()));
        // Endless writes also keep Kubernetes behind, so that is no excuse for them.
        if started.elapsed() >= limit && promise != WRITES_STOP {
            self.require_timely(&liveness).await?;
        }
        Err(StepError::failed(
            format!("{promise}, within {waited}"),
            seen,
        ))
    }

    async fn probe_again(&self, scoped: &ScenarioCluster) -> Result<(), StepError> {
        scoped.probed.set(false);
        self.probe(scoped).await
    }

    /// Gives no verdict if the promises are kept once a slow platform has caught up.
    async fn require_timely(&self, liveness: &Liveness<'_>) -> Result<(), StepError> {
        match self.wait_for_platform().await? {
            Some(cause) if liveness.check(liveness::check_at_rest).is_ok() => {
                Err(late_error(&cause))
            }
            _ => Ok(()),
        }
    }

    /// Checks the promises after a scenario's last step. Unlike [`Self::settle`] it lets the writes go
    /// on, because a scenario may end while a Workload is evicted and requeued again and again.
    pub(super) async fn check_promises(&self) -> Result<(), StepError> {
        let main = self.main()?;
        if self.options.platform || !main.is_live().await {
            return Ok(());
        }
        wait_for_quiet(main).await;
        let (liveness, limit) = (self.liveness().await?, self.settle_timeouts().expectation());
        let mut kept = timeout::poll(limit, async || liveness.check(liveness::check_at_rest)).await;
        self.catch_up().await?;
        if kept.is_err() {
            kept = liveness.check(liveness::check_at_rest);
        }
        if kept.is_err() {
            self.require_timely(&liveness).await?;
        }
        let broken = liveness.check(liveness::check_writes).and(kept);
        broken.map_err(|(promise, seen)| {
            StepError::failed(promise.text, seen).at(invariant(promise.name))
        })?;
        main.unknown_job_kind().map_or(Ok(()), |kind| {
            Err(StepError::NoVerdict(format!(
                "a {kind} was queued, and the invariants do not know that kind; describe it under `jobKinds` in the target file"
            )))
        })
    }

    /// For each cluster, the number of writes so far and the object that was written last.
    pub(super) fn last_writes(&self) -> Vec<(usize, String)> {
        // An event may be repeated for as long as a Workload waits.
        let counts = |entry: &&Entry| entry.kind != kind::EVENT;
        let last_write = |scoped: &ScenarioCluster| {
            scoped.inspect(|view| {
                let last = view.past.iter().rfind(counts)?;
                let (kind, name) = (last.kind.name, last.object.name());
                let what = format!("{kind} {name}{}", scoped.on_worker());
                Some((view.past.iter().filter(counts).count(), what))
            })
        };
        self.clusters.iter().filter_map(last_write).collect()
    }
}
