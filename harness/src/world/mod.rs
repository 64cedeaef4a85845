//! The clusters of one running scenario, and what its steps can do with them.

pub mod answerer;
pub(crate) mod assertion;
mod blame;
pub(crate) mod cluster;
mod cluster_rules;
mod conclusion;
pub(crate) mod disruption;
pub(crate) mod error;
mod evidence;
mod link;
mod look;
pub(crate) mod recorder;
mod secrets;
mod settle;

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    time::Duration,
};

use jiff::Timestamp;
use tokio::sync::watch;

use assertion::Hold;
pub use assertion::{Assertion, Timing, View};
pub use blame::late;
pub use cluster::ScenarioCluster;
pub use error::StepError;
pub use link::Link;
pub use look::Lag;
pub use recorder::{Recorder, RecorderError};
pub use settle::REST;

use crate::{
    backend::{Cluster, Health},
    implementation::Target,
    util::{timeout::Timeouts, version::VersionSpec},
};
use kueue_conformance_checks::{Kind, Scope, describe_duration};

/// What a scenario needs to know about the run.
#[derive(Clone)]
pub struct Setting {
    /// The Kubernetes version that the case is reported under.
    pub selected: VersionSpec,
    pub target: Rc<Target>,
    /// Whether the scenario is about Kubernetes alone.
    pub platform: bool,
    /// Whether the scenario's outcome depends on how long things take.
    pub has_timers: bool,
    pub timeouts: Timeouts,
    pub note: Rc<dyn Fn(String)>,
}

/// The state of one running scenario.
pub struct World {
    pub scope: Scope,
    pub setting: Setting,
    /// The cluster under test, then its workers.
    sites: Vec<ScenarioCluster>,
    news: watch::Sender<()>,
    holds: Vec<Hold>,
    /// When the last action began.
    acted_at: Timestamp,
    /// The connection to each worker, by name.
    pub links: BTreeMap<String, Link>,
    pub answerer: Option<answerer::Answerer>,
}

impl World {
    /// Starts recording and creates the scenario's namespace on each cluster. `clusters` has the
    /// cluster under test first, with no name, and then the workers.
    pub async fn open(
        clusters: Vec<(Option<String>, Rc<Cluster>, Rc<Health>)>,
        kinds: &BTreeSet<Kind>,
        setting: Setting,
    ) -> Result<Self, StepError> {
        let (scope, news) = (Scope::fresh(), watch::Sender::new(()));
        let mut sites = Vec::new();
        for (worker, cluster, health) in clusters {
            let site =
                ScenarioCluster::open(worker, cluster, health, scope.clone(), kinds, news.clone());
            sites.push(site.await?);
        }
        Ok(Self {
            scope,
            setting,
            sites,
            news,
            holds: Vec::new(),
            acted_at: Timestamp::now(),
            links: BTreeMap::new(),
            answerer: None,
        })
    }

    pub fn sites(&self) -> &[ScenarioCluster] {
        &self.sites
    }

    /// The cluster under test, or the worker of that name.
    pub fn site(&self, worker: Option<&str>) -> Result<&ScenarioCluster, StepError> {
        self.sites
            .iter()
            .find(|site| site.worker.as_deref() == worker)
            .ok_or_else(|| no_such(worker))
    }

    pub fn site_mut(&mut self, worker: Option<&str>) -> Result<&mut ScenarioCluster, StepError> {
        self.sites
            .iter_mut()
            .find(|site| site.worker.as_deref() == worker)
            .ok_or_else(|| no_such(worker))
    }

    pub fn link(&self, worker: &str) -> Result<&Link, StepError> {
        self.links.get(worker).ok_or_else(|| no_such(Some(worker)))
    }

    pub fn main(&self) -> Result<&ScenarioCluster, StepError> {
        self.site(None)
    }

    /// Runs `look` after every write until it succeeds, and returns its value. It fails at the
    /// usual deadline.
    pub async fn until<T>(
        &self,
        site: &ScenarioCluster,
        expected: &str,
        look: impl Fn(&View) -> Result<T, String>,
    ) -> Result<T, StepError> {
        self.within(self.setting.timeouts.expectation(), site, expected, look)
            .await
    }

    async fn within<T>(
        &self,
        limit: Duration,
        site: &ScenarioCluster,
        expected: &str,
        look: impl Fn(&View) -> Result<T, String>,
    ) -> Result<T, StepError> {
        let mut news = self.news.subscribe();
        let found = async {
            loop {
                if let Ok(found) = site.look(&look) {
                    return found;
                }
                let _ = news.changed().await;
            }
        };
        if let Ok(found) = tokio::time::timeout(limit, found).await {
            return Ok(found);
        }
        // Catch up first, so that a recorder that is behind is not mistaken for an idle
        // implementation.
        site.catch_up().await?;
        let seen = match site.look(&look) {
            Ok(found) => return Ok(found),
            Err(seen) => seen,
        };
        match self.await_stragglers().await? {
            Some(cause) if site.look(&look).is_ok() => Err(late(&cause)),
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
        self.check_holds()?;
        self.holds.retain(Hold::lasts_to_the_end);
        self.sites.iter().for_each(ScenarioCluster::begin_actions);
        self.acted_at = Timestamp::now();
        Ok(())
    }

    /// Waits until every write so far is recorded.
    pub async fn catch_up(&self) -> Result<(), StepError> {
        futures::future::try_join_all(self.sites.iter().map(ScenarioCluster::catch_up))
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
        for site in self.sites.iter().filter(|site| site.cluster.is_reusable()) {
            let cleared = async {
                for kinds in cluster::disposable() {
                    site.delete_all(&kinds).await?;
                    self.until(site, "the scenario's objects are deleted", |view| {
                        cluster::lacks(view, &kinds)
                    })
                    .await?;
                }
                Ok::<_, StepError>(())
            };
            if !site.is_live().await || cleared.await.is_err() {
                site.cluster.mark_dirty();
            }
        }
    }
}

fn no_such(worker: Option<&str>) -> StepError {
    StepError::NoVerdict(format!(
        "the scenario has no worker `{}`",
        worker.unwrap_or_default()
    ))
}
