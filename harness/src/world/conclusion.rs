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
    /// right. Returns the failures of these waits.
    pub async fn await_rest(&self) -> Result<Vec<StepError>, StepError> {
        let mut failures = Vec::new();
        for hold in self.holds.iter().filter(|hold| hold.lasts_to_the_end()) {
            let looked = self.await_look(&hold.claim).await;
            collect(
                &mut failures,
                looked.map_err(|step_error| step_error.at(hold.step.clone())),
            )?;
        }
        for site in &self.sites {
            if site.is_live().await {
                let rules = self.counting_rules(site).await;
                let balance = |view: &View| books::balance(view.state, &rules);
                let balanced = self.until(site, books::PROMISE, balance).await;
                collect(
                    &mut failures,
                    balanced.map_err(|step_error| step_error.at(invariant("books"))),
                )?;
            }
        }
        Ok(failures)
    }

    /// The settings that decide which queue counts are right on that cluster.
    pub(super) async fn counting_rules(&self, site: &ScenarioCluster) -> books::Rules {
        let target = match site.worker {
            Some(_) => &site.cluster.cluster_spec.target,
            None => &self.setting.target,
        };
        let configuration = site.cluster.manager.lock().await.effective_configuration();
        let gate = &configuration["featureGates"]["ReclaimablePods"];
        books::Rules {
            tolerated: target.tolerated_defects.clone(),
            reclaims: (!configuration.is_null()).then(|| *gate != false),
        }
    }

    /// The invariants that the recorded writes break. A slow machine cannot cause these.
    pub fn violations(&self) -> Vec<StepError> {
        let of_site = |site: &ScenarioCluster| {
            let step_error = |violation: invariants::Violation| {
                let seen = format!("{}{}", violation.seen, site.whereabouts());
                StepError::failed(violation.promise, seen)
                    .when(violation.moment)
                    .at(invariant(violation.invariant))
            };
            Vec::from_iter(invariants::violations(&site.history()).map(step_error))
        };
        self.sites.iter().flat_map(of_site).collect()
    }

    /// Fails with the first broken invariant of those that must hold at every moment.
    pub async fn judge_history(&self) -> Result<(), StepError> {
        match self.violations().into_iter().next() {
            Some(violation) => Err(violation),
            None => self.judge_workers().await,
        }
    }

    /// Checks the invariant `single`.
    pub async fn judge_workers(&self) -> Result<(), StepError> {
        if self.links.len() < 2 {
            return Ok(());
        }
        let worker = |(name, link): (&String, &Link)| {
            Ok(single::Worker {
                name: name.clone(),
                cluster: self.scope.name(kind::MULTIKUEUE_CLUSTER, name),
                history: self.site(Some(name))?.history(),
                cuts: link.cuts(),
            })
        };
        let workers = self
            .links
            .iter()
            .map(worker)
            .collect::<Result<Vec<_>, StepError>>()?;
        let (manager, timeouts) = (self.main()?, self.setting.timeouts);
        let rules = single::Rules {
            grace: self.worker_lost_timeout().await?,
            soon: timeouts.expectation(),
            lag: timeouts.stretch(single::WATCH_LAG),
        };
        single::judge(&manager.history(), &workers, &rules, Timestamp::now())
            .map_err(|seen| StepError::failed(single::PROMISE, seen).at(invariant("single")))
    }
}
