//! Generates the scenario of a rehearsal from ordinary steps.

use serde_json::{Value, json};

use super::{
    fill::{self, Filler, LOW_PRIORITY},
    setup::{Gap, MAX_UPGRADES, Setup, SetupError},
};
use crate::{
    steps::SETTLE,
    suite::draft::{
        Draft, DraftStep,
        Keyword::{Given, Then, When},
    },
    util::version::{Minor, VersionSpec},
};
use kueue_conformance_checks::{Object, kind};

pub const ID: &str = "rehearsal";
const JOBS_IN_A_LINE: usize = 20;

/// What a step means to the observer.
#[derive(Clone, Debug, PartialEq)]
pub enum StepRole {
    None,
    /// The step upgrades the named component.
    Upgrade(String),
    /// The step waits for the queues to settle after an upgrade.
    AfterUpgrade,
}

#[derive(Default)]
pub struct Script {
    pub draft: Draft,
    /// The role of each step.
    pub roles: Vec<StepRole>,
}

impl Script {
    pub fn write(
        setup: &Setup,
        from: Option<VersionSpec>,
        to: Option<VersionSpec>,
        upgrades_implementation: bool,
    ) -> Result<Self, SetupError> {
        let versions = from.zip(to).map_or(Ok(Vec::new()), versions_after)?;
        if versions.is_empty() && !upgrades_implementation {
            return Err(SetupError::NothingToUpgrade);
        }
        let mut fillers = fill::fillers(setup);
        if fillers.is_empty() {
            let line = |gap: &Gap| format!("\n  {}: {}", gap.subject, gap.reason);
            let gaps = setup.gaps.iter().map(line).collect();
            return Err(SetupError::NoQueues { gaps });
        }
        let mut script = Self::default();
        script.draft.feature = "Rehearsal of an upgrade".to_owned();
        script.draft.scenario = match from.zip(to) {
            Some((from, to)) => format!("From Kubernetes {from} to {to}"),
            None => "From one release of the implementation to another".to_owned(),
        };
        script.draft.tags = vec![format!("id.{ID}")];
        script.set_up(setup, from, fillers.iter().any(Filler::can_borrow));
        script.exercise(setup, &mut fillers);
        script.submit(setup.all(kind::JOB).to_vec());
        let samples = setup
            .job_kinds
            .iter()
            .zip(fillers.iter().cycle())
            .filter_map(|(kind, filler)| filler.sample(kind));
        script.submit(samples.flatten().collect());
        script.fill(&mut fillers, 0);
        script.submit(fillers.iter_mut().flat_map(Filler::waiting).collect());
        if upgrades_implementation {
            script.upgrade(
                "the implementation",
                "the implementation is upgraded",
                "is disturbed",
            );
            script.replace_oldest(&mut fillers);
        }
        for version in versions {
            let step = format!("the control plane is upgraded to {version}");
            script.upgrade(
                &format!("the control plane to {version}"),
                &step,
                "is disturbed",
            );
            // Restart the manager, as a drain of its node would. That also resets its back-off from
            // the last outage, which was seconds ago here but would be hours ago in a real upgrade.
            script.upgrade(
                &format!("the manager's node to {version}"),
                "the implementation is killed and restarted",
                "is disturbed",
            );
            let nodes = format!("the nodes to {version}");
            script.upgrade(&nodes, "the nodes are upgraded", "loses its admission");
            // A Workload that loses two nodes at once is rightly evicted, so this is only reported.
            if setup.flavors_with_topology().next().is_some() {
                script.observe(
                    &format!("the racks to {version}"),
                    "the fleet is upgraded rack by rack",
                );
            }
            script.replace_oldest(&mut fillers);
        }
        script
            .roles
            .resize(script.draft.steps.len(), StepRole::None);
        Ok(script)
    }

    fn set_up(&mut self, setup: &Setup, from: Option<VersionSpec>, has_borrowers: bool) {
        let mut steps = Vec::from_iter(
            from.map(|from| DraftStep::new(format!("a cluster at Kubernetes {from}"))),
        );
        if !setup.settings.is_null() {
            let doc = vec![setup.settings.to_string()];
            steps.push(DraftStep {
                doc,
                ..DraftStep::new("the implementation is configured with:")
            });
        }
        let namespaces = setup.namespaces.iter().map(|(name, labels)| {
            let labels = Vec::from_iter(
                labels
                    .iter()
                    .map(|(key, value)| format!("{key}={}", value.text())),
            );
            vec![("name", name.clone()), ("labels", labels.join(", "))]
        });
        steps.push(DraftStep::rows(
            "these namespaces:",
            &Vec::from_iter(namespaces),
        ));
        let mut objects = setup.objects_except_jobs();
        if has_borrowers {
            objects.push(json!({"kind": kind::WORKLOAD_PRIORITY_CLASS.name, "metadata": {"name": LOW_PRIORITY}, "value": -1_000_000}));
        }
        steps.push(DraftStep::create(&objects));
        steps.extend(setup.fleet_steps());
        steps.push(DraftStep::new("every check is approved as it comes"));
        self.draft
            .steps
            .extend(steps.into_iter().map(|step| (Given, step)));
        self.draft.steps.push((Then, DraftStep::new(SETTLE)));
    }

    /// Uses each flavor, loan and class while the cluster is empty, and empties it again.
    fn exercise(&mut self, setup: &Setup, fillers: &mut [Filler]) {
        for round in 0..2 {
            if round > 0 && fillers.iter().all(|it| it.round != round) {
                break;
            }
            self.fill(fillers, round);
            if round == 0 {
                let classes = [kind::PRIORITY_CLASS, kind::WORKLOAD_PRIORITY_CLASS]
                    .into_iter()
                    .flat_map(|it| setup.all(it));
                let turns = classes.zip((0..fillers.len()).cycle());
                self.submit(
                    turns
                        .flat_map(|(class, turn)| fillers[turn].with_class(class))
                        .collect(),
                );
            }
            for keys in
                Vec::from_iter(fillers.iter_mut().flat_map(Filler::take_all)).chunks(JOBS_IN_A_LINE)
            {
                let deletion = format!("the Jobs \"{}\" are deleted", keys.join(", "));
                self.draft.steps.push((When, DraftStep::new(deletion)));
            }
            self.draft.steps.push((Then, DraftStep::new(SETTLE)));
        }
    }

    /// Half of each cohort fills its quota and borrows. Then the other half wants its own back.
    fn fill(&mut self, fillers: &mut [Filler], round: usize) {
        let (mut first, second): (Vec<_>, Vec<_>) =
            fillers.iter_mut().partition(|it| it.round == round);
        self.submit(first.iter_mut().flat_map(|it| it.running()).collect());
        self.submit(first.iter_mut().flat_map(|it| it.borrowing()).collect());
        self.submit(second.into_iter().flat_map(Filler::running).collect());
    }

    fn submit(&mut self, jobs: Vec<Value>) {
        if !jobs.is_empty() {
            let steps = [
                (When, DraftStep::create(&jobs)),
                (Then, DraftStep::new(SETTLE)),
            ];
            self.draft.steps.extend(steps);
        }
    }

    fn upgrade(&mut self, title: &str, step: &str, disruption: &str) {
        self.observe(title, step);
        (self.draft.steps).push((Then, DraftStep::new(format!("no running Job {disruption}"))));
    }

    fn observe(&mut self, title: &str, step: &str) {
        self.roles.resize(self.draft.steps.len(), StepRole::None);
        self.roles
            .extend([StepRole::Upgrade(title.to_owned()), StepRole::AfterUpgrade]);
        self.draft
            .steps
            .extend([(When, DraftStep::new(step)), (Then, DraftStep::new(SETTLE))]);
    }

    /// Replaces the oldest Job of each queue. This shows that the queue still admits, and gives it
    /// running pods while the drained Jobs back off.
    fn replace_oldest(&mut self, fillers: &mut [Filler]) {
        let mut successors = Vec::new();
        for (oldest, jobs) in fillers.iter_mut().filter_map(Filler::replace_oldest) {
            let deletion = DraftStep::new(format!("Job \"{oldest}\" is deleted"));
            self.draft.steps.push((When, deletion));
            successors.extend(jobs);
        }
        self.submit(successors);
    }
}

/// Each version on the way, because Kubernetes allows no minor version to be skipped.
fn versions_after((from, to): (VersionSpec, VersionSpec)) -> Result<Vec<VersionSpec>, SetupError> {
    let (first, last) = (from.minor_version(), to.minor_version());
    if first.major != last.major || first >= last {
        return Err(SetupError::NoUpgrade { from, to });
    }
    if last.minor - first.minor > MAX_UPGRADES {
        return Err(SetupError::TooFar);
    }
    let between = (first.minor + 1..last.minor).map(|minor| Minor::new(first.major, minor).into());
    Ok(between.chain([to]).collect())
}
