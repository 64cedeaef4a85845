//! Waits until the implementation has kept every liveness promise and has stopped writing.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{
    StepError, World,
    approver::{EXTERNAL, PROVISIONING},
    late_error,
};
use crate::{implementation::configuration, util::timeout::Timeouts};
use kueue_conformance_checks::{
    Object, describe_duration,
    history::{Entry, State},
    invariants::books,
    kind,
    liveness::{self, Snapshot},
};

/// The cluster counts as idle after this long without a write.
const QUIET_PERIOD: Duration = Duration::from_millis(300);
/// The expected text of a failure in which the writes never stop.
pub const WRITES_STOP: &str = "the writes come to an end";

impl World {
    /// The timeouts for settling. They are longer after a worker's outage, because the manager
    /// backs off from it.
    pub fn settle_timeouts(&self) -> Timeouts {
        match self.links.values().any(|link| !link.cuts().is_empty()) {
            true => self.options.timeouts.after_outage(),
            false => self.options.timeouts,
        }
    }

    /// Waits until the cluster is at rest. With a `patience`, it fails before the deadline if
    /// nothing has been written for that long.
    pub async fn settle(&self, idle_limit: Option<Duration>) -> Result<(), StepError> {
        let main = self.main()?;
        main.probed.set(false);
        self.probe(main).await?;

        let (limit, started) = (self.settle_timeouts().expectation(), Instant::now());
        let (mut quiet_since, rules) = (started, self.counting_rules(main).await);
        let effective = main.cluster.manager.lock().await.effective_configuration();
        loop {
            let before = self.last_writes();
            tokio::time::sleep(QUIET_PERIOD).await;
            let is_over = |quiet_since: Instant| {
                started.elapsed() >= limit
                    || idle_limit.is_some_and(|idle_limit| quiet_since.elapsed() >= idle_limit)
            };
            // A recorder that is behind must not be taken for a cluster at rest.
            if is_over(quiet_since)
                || (before == self.last_writes() && self.check_liveness(&rules, &effective).is_ok())
            {
                self.catch_up().await?;
            }
            let after = self.last_writes();
            let written = after.iter().find(|write| !before.contains(write));
            if written.is_some() {
                quiet_since = Instant::now();
            }
            let (promise, seen) = match (self.check_liveness(&rules, &effective), written) {
                (Ok(()), None) => return Ok(()),
                (Ok(()), Some((_, what))) => {
                    (WRITES_STOP, format!("{what} is still being written"))
                }
                (Err(broken), _) => broken,
            };
            if is_over(quiet_since) {
                let waited = describe_duration(Duration::from_secs(started.elapsed().as_secs()));
                let behind = match started.elapsed() >= limit {
                    true => self.wait_for_platform().await?,
                    false => None,
                };
                return Err(match behind {
                    // Endless writes also keep Kubernetes behind, so that is no excuse for them.
                    Some(cause)
                        if promise != WRITES_STOP
                            && self.check_liveness(&rules, &effective).is_ok() =>
                    {
                        late_error(&cause)
                    }
                    _ => StepError::failed(format!("{promise}, within {waited}"), seen),
                });
            }
        }
    }

    fn check_liveness(
        &self,
        rules: &books::Rules,
        effective: &serde_json::Value,
    ) -> Result<(), (&'static str, String)> {
        let states: Vec<State> = (self.clusters.iter())
            .map(|scoped| scoped.inspect(|view| view.state.clone()))
            .collect();
        let Some(((state, workers), main)) = states.split_first().zip(self.clusters.first()) else {
            return Ok(());
        };
        let snapshot = Snapshot {
            now: Timestamp::now(),
            approving: match self.approver {
                Some(_) => &[EXTERNAL, PROVISIONING],
                None => &[],
            },
            rules,
            frameworks: &configuration::frameworks(effective),
            history: &main.history(),
            configuration: effective,
            can_predict_pods: !main.cluster.is_existing() && !self.is_reconfigured,
            state,
            workers,
        };
        liveness::check(&snapshot).map_err(|(promise, seen)| (promise.text, seen))
    }

    /// For each cluster, the number of writes so far and the object that was written last.
    pub(super) fn last_writes(&self) -> Vec<(usize, String)> {
        // An event may be repeated for as long as a Workload waits.
        let counts = |entry: &&Entry| entry.kind != kind::EVENT;
        let last_write = |scoped: &super::ScenarioCluster| {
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
