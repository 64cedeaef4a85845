//! Runs the steps of a rehearsal, and records the effect of each upgrade.

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeMap, BTreeSet},
};

use futures::future::LocalBoxFuture;
use serde_json::Value;

use super::{canary::Canary, script::StepRole, setup::Gap, unexercised::unexercised};
use crate::{
    outcome::Upgrade,
    run::StepRunner,
    steps::Step,
    world::{
        ScenarioCluster, StepError, View, World,
        disruption::{self, Loss},
    },
};
use kueue_conformance_checks::{Object, kind};

#[derive(Default)]
pub struct Observer {
    roles: Vec<StepRole>,
    upgrades: RefCell<Vec<Upgrade>>,
    pub gaps: RefCell<BTreeSet<Gap>>,
    canary: OnceCell<Canary>,
}

impl Observer {
    pub fn new(roles: Vec<StepRole>) -> Self {
        Self {
            roles,
            ..Self::default()
        }
    }

    /// A row for each upgrade, also for those that were not reached.
    pub fn table(&self) -> Vec<Upgrade> {
        let mut rows = self.upgrades.borrow().clone();
        let planned = self.roles.iter().filter_map(|role| match role {
            StepRole::Upgrade(of) => Some(Upgrade {
                of: of.clone(),
                ..Upgrade::default()
            }),
            _ => None,
        });
        rows.extend(planned.skip(rows.len()));
        rows
    }

    async fn canary(&self, cluster: &ScenarioCluster) -> Result<&Canary, StepError> {
        if let Some(canary) = self.canary.get() {
            return Ok(canary);
        }
        let canary = Canary::install(&cluster.cluster).await?;
        Ok(self.canary.get_or_init(|| canary))
    }

    async fn upgrade(&self, title: &str, step: &Step, world: &mut World) -> Result<(), StepError> {
        let cluster = world.main()?;
        self.gaps.replace(cluster.inspect(unexercised));
        let running = cluster.inspect(|view| disruption::running_jobs(view.state).count());
        if running == 0 {
            return Err(StepError::NoVerdict(
                "no Job runs, so an upgrade would show nothing".to_owned(),
            ));
        }
        let canary = self.canary(cluster).await?;
        let pause = canary.pause_during(step.perform(world)).await;
        self.upgrades.borrow_mut().push(Upgrade {
            of: title.to_owned(),
            paused_milliseconds: pause.as_ref().ok().map(|it| it.as_millis() as u64),
            disturbed: BTreeMap::new(),
            running_jobs: Some(running),
        });
        pause
            .map(drop)
            .map_err(|step_error| step.locate_error(step_error))
    }
}

impl StepRunner for Observer {
    fn perform<'a>(
        &'a self,
        index: usize,
        step: &'a Step,
        world: &'a mut World,
    ) -> LocalBoxFuture<'a, Result<(), StepError>> {
        Box::pin(async move {
            let role = self.roles.get(index).unwrap_or(&StepRole::None);
            let result = match role {
                StepRole::Upgrade(title) => self.upgrade(title, step, world).await,
                StepRole::AfterUpgrade | StepRole::None => step.perform(world).await,
            };
            let cluster = world.main()?;
            if index == 0 && result.is_ok() {
                // Create the canary long before any outage, because Kueue v0.19 drops a Job that it
                // sees before the Job's namespace.
                self.canary(cluster).await?;
            }
            if let (StepRole::AfterUpgrade, Some(last)) =
                (role, self.upgrades.borrow_mut().last_mut())
            {
                last.disturbed = cluster.inspect(disturbed);
            }
            if index + 1 == self.roles.len() {
                self.gaps.replace(cluster.inspect(unexercised));
            }
            result
        })
    }
}

/// Groups the disturbed Jobs by the worst thing that happened to each.
fn disturbed(view: &View) -> BTreeMap<String, BTreeSet<String>> {
    let before = view.before();
    let disruptions =
        disruption::find_disruptions(view, &before, disruption::running_jobs(&before));
    let mut effects = BTreeMap::<_, BTreeSet<_>>::new();
    for job in disruptions.iter().map(|it| &it.job) {
        let mut own = disruptions.iter().filter(|it| it.job == *job);
        let has_failed = |job: &Value| job.is("Failed") || job.is("FailureTarget");
        let effect = if view.get(kind::JOB, job).is_ok_and(has_failed) {
            "failed"
        } else if own.any(|it| it.loss == Loss::Admission) {
            "lost admission"
        } else {
            "lost pods"
        };
        effects
            .entry(effect.to_owned())
            .or_default()
            .insert(job.clone());
    }
    effects
}
