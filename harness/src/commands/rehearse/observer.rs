//! Runs the steps of a rehearsal, and records the effect of each upgrade.

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::future::LocalBoxFuture;
use serde_json::Value;

use super::{canary::Canary, script::StepRole, setup::Gap};
use crate::{
    run::StepRunner,
    steps::Step,
    world::{
        ScenarioCluster, StepError, View, World,
        disruption::{self, Loss},
    },
};
use kueue_conformance_checks::{Object, items, kind};

#[derive(Debug, Default)]
pub struct Upgrade {
    pub title: String,
    /// How long admission paused, or `None` if the upgrade did not finish.
    pub pause: Option<Duration>,
    pub running: usize,
    /// The names of the disturbed Jobs, grouped by what happened to them.
    pub disturbed: BTreeMap<&'static str, BTreeSet<String>>,
}

#[derive(Default)]
pub struct Observer {
    pub roles: Vec<StepRole>,
    pub upgrades: RefCell<Vec<Upgrade>>,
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
            title: title.to_owned(),
            pause: pause.as_ref().ok().copied(),
            disturbed: BTreeMap::new(),
            running,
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
fn disturbed(view: &View) -> BTreeMap<&'static str, BTreeSet<String>> {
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
        effects.entry(effect).or_default().insert(job.clone());
    }
    effects
}

/// Finds the objects and resources that the recorded history shows no use of.
fn unexercised(view: &View) -> BTreeSet<Gap> {
    let versions = |kind| {
        let of_kind = view.past.iter().filter(move |entry| entry.kind == kind);
        of_kind.map(|entry| &*entry.object)
    };
    let admitted = || versions(kind::WORKLOAD).filter(|workload| workload.is("Admitted"));
    let admissions = || admitted().map(|workload| &workload["status"]["admission"]);
    let mut gaps = BTreeSet::new();
    let mut add = |object: &Value, reason: String| {
        let Gap { subject, reason } = Gap::of(object, reason);
        let [subject, reason] = [subject, reason].map(|text| view.scope.shorten(&text));
        gaps.insert(Gap { subject, reason });
    };
    for queue in view.state.all(kind::CLUSTER_QUEUE) {
        if !admissions().any(|admission| admission["clusterQueue"] == queue.name()) {
            let inactive = queue.condition("Active").filter(|_| !queue.is("Active"));
            let why = inactive.map(|condition| format!(": {}", condition["message"].text()));
            add(
                queue,
                format!("no Job ran in it{}", why.unwrap_or_default()),
            );
            continue;
        }
        if queue["status"]["pendingWorkloads"].number() == 0 {
            add(queue, "no Job waited in it".to_owned());
        }
        let is_granted = |resource: &str| {
            let own = admissions().filter(|admission| admission["clusterQueue"] == queue.name());
            own.flat_map(|admission| items(&admission["podSetAssignments"]))
                .any(|set| !set["flavors"][resource].is_null())
        };
        let groups = items(&queue["spec"]["resourceGroups"]).iter();
        let covered = groups.flat_map(|group| items(&group["coveredResources"]));
        for resource in covered.map(Object::text).filter(|it| !is_granted(it)) {
            add(queue, format!("no Job was granted its {resource}"));
        }
    }
    for local in view.state.all(kind::LOCAL_QUEUE) {
        if !versions(kind::WORKLOAD).any(|workload| workload["spec"]["queueName"] == local.name()) {
            add(local, "no Job was sent to it".to_owned());
        } else if !matches!(local["spec"]["stopPolicy"].text(), "" | "None") {
            add(local, "no Job ran in it, since it is stopped".to_owned());
        }
    }
    let assigned: BTreeSet<_> = admissions()
        .flat_map(|admission| items(&admission["podSetAssignments"]))
        .flat_map(|set| set["flavors"].as_object().into_iter().flatten())
        .map(|(_, flavor)| flavor.text())
        .collect();
    for flavor in view
        .state
        .all(kind::FLAVOR)
        .filter(|it| !assigned.contains(it.name()))
    {
        add(flavor, "no Job ran on it".to_owned());
    }
    let asked: BTreeSet<_> = admitted()
        .flat_map(|workload| items(&workload["status"]["admissionChecks"]))
        .map(|check| check["name"].text())
        .collect();
    for check in view
        .state
        .all(kind::ADMISSION_CHECK)
        .filter(|it| !asked.contains(it.name()))
    {
        add(check, "no Job passed it".to_owned());
    }
    let started: BTreeSet<_> = versions(kind::POD)
        .filter(|pod| pod.is_running())
        .flat_map(|pod| pod.owners().iter().map(|owner| owner["uid"].text()))
        .collect();
    let given = view
        .state
        .all(kind::JOB)
        .filter(|job| !job.name().starts_with("rehearsal-"));
    for job in given.filter(|job| !started.contains(job.uid())) {
        add(job, "no pod of it ran".to_owned());
    }
    gaps
}
