//! What a scenario's steps ask of the clusters that it runs on.

mod ability;

use std::collections::BTreeSet;

use serde_json::Value;

use crate::util::version::VersionSpec;
pub use ability::BackendFeature;
use kueue_conformance_checks::{Kind, kind};

/// The Kubernetes version that the cluster starts at.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Start {
    #[default]
    Selected,
    /// The pinned version before the selected one, for an upgrade.
    Previous,
    Named(VersionSpec),
}

/// Names, and kubelet versions that are not the control plane's.
pub type NodeTable = Vec<(String, Option<VersionSpec>)>;

#[derive(Clone, Debug)]
pub struct Worker {
    pub name: String,
    pub start: Start,
}

#[derive(Clone, Debug, Default)]
pub struct Requirements {
    /// No other scenario may run on its clusters meanwhile.
    pub alone: bool,
    /// It leaves a cluster that cannot be used again, so it should be the last on it.
    pub wears_out: bool,
    /// It waits for one of the implementation's events.
    pub awaits_event: bool,
    /// What happens in it depends on how long things take.
    pub has_timers: bool,
    /// It puts labels on its namespace, which may bring that under the implementation's care.
    pub labels_namespace: bool,
    pub start: Start,
    /// Further versions that its steps name.
    pub versions: Vec<VersionSpec>,
    /// The upgrades to named versions, each with its worker.
    pub upgrades: Vec<(Option<String>, VersionSpec)>,
    /// Each table of nodes, with whether it comes before any Job.
    pub node_tables: Vec<(bool, NodeTable)>,
    pub gates: String,
    pub quick_node_loss: bool,
    /// Additions to the implementation's `Configuration`.
    pub settings: Value,
    /// It starts on the release given by `--upgrade-from`.
    pub older_release: bool,
    pub workers: Vec<Worker>,
    /// The kinds to record, beyond the usual ones.
    pub kinds: BTreeSet<Kind>,
    /// What its steps have asked for by name. [`Requirements::abilities`] has the rest too.
    pub(crate) required: BTreeSet<BackendFeature>,
    /// Whether a step so far expects a Workload to wait.
    pub(crate) has_parked: bool,
    /// Whether a `When` or `Then` has come.
    pub(crate) has_begun: bool,
}

impl Requirements {
    pub(crate) fn require(&mut self, ability: BackendFeature) {
        self.required.insert(ability);
    }

    /// What a backend must be able to do, the most telling first.
    pub fn abilities(&self) -> impl Iterator<Item = BackendFeature> {
        // Waking a parked Workload is the only reason to run alone that harms no other user.
        let reaches_far = [kind::PRIORITY_CLASS, kind::POLICY_BINDING]
            .iter()
            .any(|kind| self.kinds.contains(kind));
        let disturbs = self.wears_out || (self.alone && (!self.has_parked || reaches_far));
        let implied = [
            (BackendFeature::Workers, !self.workers.is_empty()),
            (BackendFeature::Configuration, !self.settings.is_null()),
            (
                BackendFeature::ClusterChoice,
                self.start != Start::Selected || !self.gates.is_empty(),
            ),
            (BackendFeature::Disruption, disturbs),
        ];
        let mut all = self.required.clone();
        all.extend(
            implied
                .into_iter()
                .filter_map(|(ability, is_implied)| is_implied.then_some(ability)),
        );
        all.into_iter()
    }

    /// The step disturbs the cluster for good.
    pub(crate) fn disrupts(&mut self) {
        self.alone = true;
        self.wears_out = true;
    }
}
