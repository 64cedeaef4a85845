//! The checks that every scenario gets after its last step.

use jiff::Timestamp;

use super::{Link, ScenarioCluster, StepError, View, World};
use crate::outcome::FailedAt;
use kueue_conformance_checks::{
    invariants::{self, books, single},
    kind,
};

pub(super) fn invariant(name: &str) -> FailedAt {
    let name = name.to_owned();
    FailedAt::Invariant { name }
}

/// Adds a failure to the list, and returns any other error.
fn collect(failures: &mut Vec<StepError>, outcome: Result<(), StepError>) -> Result<(), StepError> {
    match outcome {
        Err(failure @ StepError::Failed { .. }) => failures.push(failure),
        other => other?,
    }
    Ok(())
}

impl World {
    /// Waits until the implementation has caught up with the last action and its queues' counts are
    /// right. If the scenario `is_complete`, the liveness promises must be kept too. Returns the
    /// failures of these waits.
    pub async fn wait_for_final_state(
        &self,
        is_complete: bool,
    ) -> Result<Vec<StepError>, StepError> {
        self.main()?.cluster.wait_for_request_faults().await;
        let mut failures = Vec::new();
        for standing in self
            .standing_assertions
            .iter()
            .filter(|standing| standing.lasts_to_the_end())
        {
            let waited = self.wait_for_effects(&standing.assertion).await;
            collect(
                &mut failures,
                waited.map_err(|error| error.at(standing.step.clone())),
            )?;
        }
        for scoped in &self.clusters {
            if scoped.is_live().await {
                let rules = self.counting_rules(scoped).await;
                let check_all_queues = |view: &View| books::check_all_queues(view.state, &rules);
                let checked = self.until(scoped, books::PROMISE, check_all_queues).await;
                collect(
                    &mut failures,
                    checked.map_err(|error| error.at(invariant("books"))),
                )?;
            }
        }
        if is_complete && failures.is_empty() {
            collect(&mut failures, self.check_promises().await)?;
        }
        Ok(failures)
    }

    /// The settings that decide which queue counts are right on that cluster.
    pub(super) async fn counting_rules(&self, scoped: &ScenarioCluster) -> books::Rules {
        let target = match scoped.worker {
            Some(_) => &scoped.cluster.cluster_spec.target,
            None => &self.options.target,
        };
        let configuration = scoped
            .cluster
            .manager
            .lock()
            .await
            .effective_configuration();
        let gate = &configuration["featureGates"]["ReclaimablePods"];
        books::Rules {
            tolerated: target.tolerated_defects.clone(),
            reclaims: (!configuration.is_null()).then(|| *gate != false),
        }
    }

    /// The invariants that the recorded writes break. A slow machine cannot cause these.
    pub fn violations(&self) -> Vec<StepError> {
        let of_cluster = |scoped: &ScenarioCluster| {
            let error = |violation: invariants::Violation| {
                let seen = format!("{}{}", violation.seen, scoped.on_worker());
                StepError::failed(violation.promise, seen)
                    .when(violation.moment)
                    .at(invariant(violation.invariant))
            };
            Vec::from_iter(invariants::violations(&scoped.history()).map(error))
        };
        self.clusters.iter().flat_map(of_cluster).collect()
    }

    /// Fails with the first broken invariant of those that must hold at every moment.
    pub async fn check_invariants(&self) -> Result<(), StepError> {
        match self.violations().into_iter().next() {
            Some(violation) => Err(violation),
            None => self.check_single_worker().await,
        }
    }

    /// Checks the invariant `single`.
    pub async fn check_single_worker(&self) -> Result<(), StepError> {
        if self.links.len() < 2 {
            return Ok(());
        }
        let worker = |(name, link): (&String, &Link)| {
            Ok(single::Worker {
                name: name.clone(),
                cluster: self.scope.name(kind::MULTIKUEUE_CLUSTER, name),
                history: self.cluster_of(Some(name))?.history(),
                cuts: link.cuts(),
            })
        };
        let workers = self
            .links
            .iter()
            .map(worker)
            .collect::<Result<Vec<_>, StepError>>()?;
        let (manager, timeouts) = (self.main()?, self.options.timeouts);
        let rules = single::Rules {
            lost_timeout: self.worker_lost_timeout().await?,
            stale_limit: timeouts.expectation(),
            lag: timeouts.stretch(single::WATCH_LAG),
        };
        single::check_history(&manager.history(), &workers, &rules, Timestamp::now())
            .map_err(|seen| StepError::failed(single::PROMISE, seen).at(invariant("single")))
    }
}
