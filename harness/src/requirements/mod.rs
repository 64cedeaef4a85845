//! What a scenario's steps ask of the clusters that it runs on.

mod ability;

use std::collections::BTreeSet;

use serde_json::Value;

pub use ability::Ability;
use crate::steps::lint::Mentions;
use crate::util::version::VersionSpec;
use crate::world::answerer::PROVISIONING;
use kueue_conformance_checks::Kind;
use kueue_conformance_checks::Object;
use kueue_conformance_checks::kind;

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
pub struct Needs {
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
    /// What its steps have asked for by name. [`Needs::abilities`] has the rest too.
    pub(crate) required: BTreeSet<Ability>,
    /// The objects that the steps so far create.
    pub(crate) created: BTreeSet<(Kind, String)>,
    pub(crate) mentions: Mentions,
    /// Whether a step so far expects a Workload to wait.
    pub(crate) has_parked: bool,
    /// Whether a `When` or `Then` has come.
    pub(crate) has_begun: bool,
}

impl Needs {
    pub(crate) fn require(&mut self, ability: Ability) {
        self.required.insert(ability);
    }

    /// What a backend must be able to do, the most telling first.
    pub fn abilities(&self) -> impl Iterator<Item = Ability> {
        // Waking a parked Workload is the only reason to run alone that harms no other user.
        let reaches_far = [kind::PRIORITY_CLASS, kind::POLICY_BINDING]
            .iter()
            .any(|kind| self.kinds.contains(kind));
        let disturbs = self.wears_out || (self.alone && (!self.has_parked || reaches_far));
        let implied = [
            (Ability::Workers, !self.workers.is_empty()),
            (Ability::Configuration, !self.settings.is_null()),
            (
                Ability::ClusterChoice,
                self.start != Start::Selected || !self.gates.is_empty(),
            ),
            (Ability::Disruption, disturbs),
        ];
        let mut all = self.required.clone();
        all.extend(
            implied
                .into_iter()
                .filter_map(|(ability, is_implied)| is_implied.then_some(ability)),
        );
        all.into_iter()
    }

    pub(crate) fn creates(&mut self, kind: Kind, name: &str) {
        self.kinds.insert(kind);
        self.created.insert((kind, name.to_owned()));
    }

    /// For a step that creates this very object.
    pub(crate) fn writes(&mut self, kind: Kind, object: &Value) {
        let kind = Kind::named(kind.name).unwrap_or(kind);
        self.creates(kind, object.name());
        self.mentions.write(kind, object.name(), object);
        // Such a check is active only where the cluster has ProvisioningRequests.
        if object["spec"]["controllerName"] == PROVISIONING {
            self.kinds.insert(kind::PROVISIONING_REQUEST);
        }
    }

    /// The step disturbs the cluster for good.
    pub(crate) fn disrupts(&mut self) {
        self.alone = true;
        self.wears_out = true;
    }
}
