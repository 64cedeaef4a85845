//! Generates the scenario of a rehearsal from ordinary steps.

use super::{
    fill::{self, Filler},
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
use kueue_conformance_checks::kind;

pub const ID: &str = "rehearsal";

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
        [from, to]: [VersionSpec; 2],
        upgrades_implementation: bool,
    ) -> Result<Self, SetupError> {
        let (first, last) = (from.minor_version(), to.minor_version());
        if first.major != last.major || first >= last {
            return Err(SetupError::NoUpgrade { from, to });
        }
        if last.minor - first.minor > MAX_UPGRADES {
            return Err(SetupError::TooFar);
        }
        let mut fillers = fill::fillers(setup);
        if fillers.is_empty() {
            let line = |gap: &Gap| format!("\n  {}: {}", gap.subject, gap.reason);
            let gaps = setup.gaps.iter().map(line).collect();
            return Err(SetupError::NoQueues { gaps });
        }
        let mut script = Self::default();
        script.draft.feature = "Rehearsal of an upgrade".to_owned();
        script.draft.scenario = format!("From Kubernetes {from} to {to}");
        script.draft.tags = vec![format!("id.{ID}")];
        script.draft.steps.extend([
            (
                Given,
                DraftStep::new(format!("a cluster at Kubernetes {from}")),
            ),
            (Given, DraftStep::create(&setup.objects_except_jobs())),
            (Given, DraftStep::new("every check is approved as it comes")),
            (Then, DraftStep::new(SETTLE)),
        ]);
        script.submit(setup.all(kind::JOB).to_vec());
        script.submit(fillers.iter_mut().flat_map(Filler::running).collect());
        script.submit(fillers.iter_mut().flat_map(Filler::waiting).collect());
        if upgrades_implementation {
            script.upgrade(
                "the implementation",
                "the implementation is upgraded",
                "is disturbed",
            );
            script.replace_oldest(&mut fillers);
        }
        let between =
            (first.minor + 1..last.minor).map(|minor| Minor::new(first.major, minor).into());
        for version in between.chain([to]) {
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
            script.replace_oldest(&mut fillers);
        }
        script
            .roles
            .resize(script.draft.steps.len(), StepRole::None);
        Ok(script)
    }

    fn submit(&mut self, jobs: Vec<serde_json::Value>) {
        if !jobs.is_empty() {
            let steps = [
                (When, DraftStep::create(&jobs)),
                (Then, DraftStep::new(SETTLE)),
            ];
            self.draft.steps.extend(steps);
        }
    }

    fn upgrade(&mut self, title: &str, step: &str, disruption: &str) {
        self.roles.resize(self.draft.steps.len(), StepRole::None);
        self.roles
            .extend([StepRole::Upgrade(title.to_owned()), StepRole::AfterUpgrade]);
        self.draft.steps.extend([
            (When, DraftStep::new(step)),
            (Then, DraftStep::new(SETTLE)),
            (Then, DraftStep::new(format!("no running Job {disruption}"))),
        ]);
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
