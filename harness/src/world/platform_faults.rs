//! Decides whether Kubernetes or the machine, and not the implementation, may have caused a
//! failure.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{ScenarioCluster, StepError, World};
use crate::util::timeout::POLL;
use kueue_conformance_checks::{
    describe_duration,
    kubernetes::{self, Component, Delays, Task},
};

/// On an overloaded machine, the cluster counts as idle after this long without a write.
const QUIET_PERIOD: Duration = Duration::from_secs(1);

impl ScenarioCluster {
    fn is_expected(&self, task: &Task) -> bool {
        // The kubelet of a lost node is expected to do nothing.
        task.component != Component::Kubelet || !self.cluster.cluster_spec.quick_node_loss
    }

    pub(super) fn open_tasks(&self) -> Vec<Task> {
        let tasks = self.inspect(|view| kubernetes::open_tasks(view.state, view.past));
        tasks
            .into_iter()
            .filter(|it| self.is_expected(it))
            .collect()
    }

    fn delays(&self) -> Delays {
        let mut delays = self.inspect(|view| kubernetes::delays(view.past, Timestamp::now()));
        delays.open.retain(|task, _| self.is_expected(task));
        delays
    }

    fn overdue(&self, task: &Task, length: Duration) -> String {
        let length = describe_duration(Duration::from_secs(length.as_secs()));
        format!("{task} for {length}{}", self.on_worker())
    }

    /// Waits for the open tasks of Kubernetes, and describes one that does not finish in time.
    async fn stall(&self, limit: Duration) -> Option<String> {
        let (mut open, started) = (self.delays().open, Instant::now());
        loop {
            if let Some(stall) = self.health.stall(limit) {
                return Some(format!("{stall}{}", self.on_worker()));
            }
            let (task, age) = open.iter().max_by_key(|(_, age)| **age)?;
            let age = *age + started.elapsed();
            if age >= limit {
                return Some(self.overdue(task, age));
            }
            tokio::time::sleep(POLL).await;
            let left = self.open_tasks();
            open.retain(|task, _| left.contains(task));
        }
    }
}

impl World {
    /// The clusters whose control plane no step has stopped.
    async fn serving_clusters(&self) -> Vec<&ScenarioCluster> {
        let mut serving = Vec::new();
        for scoped in &self.clusters {
            if scoped.cluster.is_serving().await {
                serving.push(scoped);
            }
        }
        serving
    }

    /// Describes what keeps Kubernetes from making progress now, if anything does.
    pub async fn stall(&self) -> Option<String> {
        if let Some(cause) = self.unstartable_pod() {
            return Some(cause);
        }
        for scoped in self.serving_clusters().await {
            if let Some(stall) = scoped.stall(self.options.timeouts.kubernetes()).await {
                return Some(stall);
            }
        }
        None
    }

    fn overload(&self) -> Option<String> {
        self.clusters
            .iter()
            .find_map(|scoped| scoped.health.overload())
    }

    /// A cause other than the implementation that may have made a step fail. `seen` is what the
    /// step saw.
    pub async fn platform_cause(&self, seen: &str) -> Option<String> {
        if let Some(stall) = self.stall().await {
            return Some(stall);
        }
        let limit = self.options.timeouts.kubernetes();
        for scoped in self.serving_clusters().await {
            let longest = scoped
                .delays()
                .longest
                .filter(|(length, _)| *length >= limit);
            let delay = longest.map(|(length, task)| scoped.overdue(&task, length));
            let read_limit = scoped.cluster.timeouts.kubernetes();
            if let Some(delay) = scoped.health.delay(read_limit).or(delay) {
                return Some(delay);
            }
            if let Some(rule) = scoped.obstructing_rule(seen).await {
                return Some(rule);
            }
        }
        // Without timers, a slow machine only delays things, and the deadline has allowed for that.
        self.overload().filter(|_| self.options.has_timers)
    }

    /// Call this after a deadline has passed. If Kubernetes or the machine was behind, it waits
    /// until they have caught up and returns the cause. The caller then checks once more: an
    /// expectation that is true by now was late through no fault of the implementation.
    pub async fn wait_for_platform(&self) -> Result<Option<String>, StepError> {
        let (clusters, overload) = (self.serving_clusters().await, self.overload());
        let open_task = || clusters.iter().find_map(|scoped| scoped.open_tasks().pop());
        let behind = open_task().map(|task| format!("{task} in time"));
        let Some(cause) = overload.clone().or(behind) else {
            return Ok(None);
        };
        let (timeouts, started) = (self.options.timeouts, Instant::now());
        // One task leads to the next: a pod is created, then bound, then started.
        while open_task().is_some() && started.elapsed() < timeouts.kubernetes() {
            if let Some(stall) = self.stall().await {
                return Err(StepError::NoVerdict(stall));
            }
            tokio::time::sleep(POLL).await;
        }
        if overload.is_some() && !self.wait_for_idle(&clusters).await? {
            return Err(StepError::NoVerdict(cause));
        }
        Ok(Some(cause))
    }

    /// Gives the implementation time to catch up after an overload, and returns whether the writes
    /// stopped.
    async fn wait_for_idle(&self, clusters: &[&ScenarioCluster]) -> Result<bool, StepError> {
        let timeouts = self.options.timeouts;
        for scoped in clusters {
            if !self.options.platform && scoped.is_live().await {
                // Load does not explain a manager that stays silent while the API server answers.
                let _ = tokio::time::timeout(timeouts.expectation(), scoped.cluster.probe()).await;
            }
        }
        let started = Instant::now();
        while started.elapsed() < timeouts.request() {
            let before = self.last_writes();
            tokio::time::sleep(QUIET_PERIOD).await;
            self.catch_up().await?;
            if before == self.last_writes() && clusters.iter().all(|it| it.open_tasks().is_empty())
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The result of a step whose expectation came true only after Kubernetes or the machine had caught
/// up.
pub fn late_error(cause: &str) -> StepError {
    StepError::NoVerdict(format!(
        "an expectation came true after its deadline, and {cause}"
    ))
}
