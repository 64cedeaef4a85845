//! The clusters of one running scenario, and what its steps can do with them.

pub mod approver;
pub(crate) mod assertion;
mod catch_up;
pub(crate) mod cluster;
mod cluster_rules;
pub(crate) mod disruption;
pub(crate) mod error;
mod evidence;
mod final_checks;
mod fleet;
mod link;
pub(crate) mod operators;
mod platform_faults;
pub(crate) mod recorder;
mod secrets;
mod settle;
mod writes;

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    time::Duration,
};

use jiff::Timestamp;
use tokio::sync::watch;

use assertion::StandingAssertion;
pub use assertion::{Assertion, Timing, View};
pub use catch_up::DelayedPart;
pub use cluster::ScenarioCluster;
pub use error::StepError;
pub use link::Link;
pub use platform_faults::late_error;
pub use recorder::{Recorder, RecorderError};
pub use settle::WRITES_STOP;

use crate::{
    backend::{Cluster, Health},
    implementation::Target,
    util::{timeout::Timeouts, version::VersionSpec},
};
use kueue_conformance_checks::{Kind, Scope, describe_duration};

/// What a scenario needs to know about the run.
#[derive(Clone)]
pub struct WorldOptions {
    /// The Kubernetes version that the case is reported under.
    pub selected: VersionSpec,
    pub target: Rc<Target>,
    /// Whether the scenario is about Kubernetes alone.
    pub platform: bool,
    /// Whether the scenario's outcome depends on how long things take.
    pub has_timers: bool,
    pub scope: Scope,
    pub timeouts: Timeouts,
    pub note: Rc<dyn Fn(String)>,
}

/// The state of one running scenario.
pub struct World {
    pub scope: Scope,
    pub options: WorldOptions,
    /// The cluster under test, then its workers.
    clusters: Vec<ScenarioCluster>,
    changes: watch::Sender<()>,
    standing_assertions: Vec<StandingAssertion>,
    /// When the last action began.
    acted_at: Timestamp,
    /// The connection to each worker, by name.
    pub links: BTreeMap<String, Link>,
    pub approver: Option<approver::Approver>,
    /// Whether a step has changed the settings or the release, which earlier decisions rested on.
    pub is_reconfigured: bool,
}

impl World {
    /// Starts recording and creates the scenario's namespace on each cluster. `clusters` has the
    /// cluster under test first, with no name, and then the workers.
    pub async fn open(
        backends: Vec<(Option<String>, Rc<Cluster>, Rc<Health>)>,
        kinds: &BTreeSet<Kind>,
        options: WorldOptions,
    ) -> Result<Self, StepError> {
        let (scope, changes) = (options.scope.clone(), watch::Sender::new(()));
        let mut clusters = Vec::new();
        for (worker, cluster, health) in backends {
            let scoped = ScenarioCluster::open(
                worker,
                cluster,
                health,
                scope.clone(),
                kinds,
                changes.clone(),
            );
            clusters.push(scoped.await?);
        }
        Ok(Self {
            scope,
            options,
            clusters,
            changes,
            standing_assertions: Vec::new(),
            acted_at: Timestamp::now(),
            links: BTreeMap::new(),
            approver: None,
            is_reconfigured: false,
        })
    }

    /// The cluster under test, or the worker of that name.
    pub fn cluster_of(&self, worker: Option<&str>) -> Result<&ScenarioCluster, StepError> {
        self.clusters
            .iter()
            .find(|scoped| scoped.worker.as_deref() == worker)
            .ok_or_else(|| unknown_worker(worker))
    }

    pub fn clusters(&self) -> &[ScenarioCluster] {
        &self.clusters
    }

    pub fn link(&self, worker: &str) -> Result<&Link, StepError> {
        self.links
            .get(worker)
            .ok_or_else(|| unknown_worker(Some(worker)))
    }

    pub fn main(&self) -> Result<&ScenarioCluster, StepError> {
        self.cluster_of(None)
    }

    /// Runs `look` after every write until it succeeds, and returns its value. It fails at the
    /// usual deadline.
    pub async fn until<T>(
        &self,
        scoped: &ScenarioCluster,
        expected: &str,
        inspect: impl Fn(&View) -> Result<T, String>,
    ) -> Result<T, StepError> {
        self.within(
            self.options.timeouts.expectation(),
            scoped,
            expected,
            inspect,
        )
        .await
    }

    async fn within<T>(
        &self,
        limit: Duration,
        scoped: &ScenarioCluster,
        expected: &str,
        inspect: impl Fn(&View) -> Result<T, String>,
    ) -> Result<T, StepError> {
        let mut changes = self.changes.subscribe();
        let found = async {
            loop {
                if let Ok(found) = scoped.inspect(&inspect) {
                    return found;
                }
                let _ = changes.changed().await;
            }
        };
        if let Ok(found) = tokio::time::timeout(limit, found).await {
            return Ok(found);
        }
        // Catch up first, so that a recorder that is behind is not mistaken for an idle
        // implementation.
        scoped.catch_up().await?;
        let seen = match scoped.inspect(&inspect) {
            Ok(found) => return Ok(found),
            Err(seen) => seen,
        };
        match self.wait_for_platform().await? {
            Some(cause) if scoped.inspect(&inspect).is_ok() => Err(late_error(&cause)),
            _ => {
                let limit = describe_duration(limit);
                Err(StepError::failed(
                    format!("{expected}, within {limit}"),
                    seen,
                ))
            }
        }
    }

    /// Starts a new action, which ends the assertions that had to hold until the next one. Call
    /// [`Self::catch_up`] first.
    pub fn begin_actions(&mut self) -> Result<(), StepError> {
        self.check_standing_assertions()?;
        self.standing_assertions
            .retain(StandingAssertion::lasts_to_the_end);
        self.clusters
            .iter()
            .for_each(ScenarioCluster::begin_actions);
        self.acted_at = Timestamp::now();
        Ok(())
    }

    /// Waits until every write so far is recorded.
    pub async fn catch_up(&self) -> Result<(), StepError> {
        futures::future::try_join_all(self.clusters.iter().map(ScenarioCluster::catch_up))
            .await
            .map(drop)
    }

    pub async fn worker_lost_timeout(&self) -> Result<Duration, StepError> {
        Ok(self
            .main()?
            .cluster
            .manager
            .lock()
            .await
            .worker_lost_timeout()?)
    }

    /// Deletes everything that the scenario created. A cluster on which that fails is not used
    /// again.
    pub async fn clear(&self) {
        for scoped in self
            .clusters
            .iter()
            .filter(|scoped| scoped.cluster.is_reusable())
        {
            let cleared = async {
                for kinds in cluster::deletion_rounds(&self.scope) {
                    scoped.delete_all(&kinds).await?;
                    self.until(scoped, "the scenario's objects are deleted", |view| {
                        cluster::none_left(view, &kinds)
                    })
                    .await?;
                }
                Ok::<_, StepError>(())
            };
            if !scoped.is_live().await || cleared.await.is_err() {
                scoped.cluster.mark_dirty();
            }
        }
    }
}

fn unknown_worker(worker: Option<&str>) -> StepError {
    StepError::NoVerdict(format!(
        "the scenario has no worker `{}`",
        worker.unwrap_or_default()
    ))
}
