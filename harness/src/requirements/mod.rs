//! What a scenario's steps require of the clusters that it runs on.

mod backend_feature;

use std::collections::BTreeSet;

use serde_json::Value;

use crate::util::version::VersionSpec;
pub use backend_feature::BackendFeature;
use kueue_conformance_checks::{JobKind, Kind, job_kind, kind};

/// The Kubernetes version that the cluster starts at.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Start {
    /// The version that the run selects.
    #[default]
    Selected,
    /// The version before the selected one, for an upgrade.
    Previous,
    /// The version that the scenario names.
    Named(VersionSpec),
}

/// Node names, each with its kubelet's version if that differs from the control plane's.
pub type NodeTable = Vec<(String, Option<VersionSpec>)>;

/// A MultiKueue worker cluster that a scenario needs.
#[derive(Clone, Debug)]
pub struct Worker {
    /// Its name in the scenario.
    pub name: String,
    /// The version that it starts at.
    pub start: Start,
}

/// What a scenario needs. It is collected while the steps are parsed.
#[derive(Clone, Debug, Default)]
pub struct Requirements {
    /// No other scenario may run on its clusters at the same time.
    pub alone: bool,
    /// It leaves a cluster that cannot be used again, so it should be the last on it.
    pub dirties_cluster: bool,
    /// It waits for one of the implementation's events.
    pub awaits_event: bool,
    /// What happens in it depends on how long things take.
    pub has_timers: bool,
    /// It has a whole cluster, where its names stay as they are written.
    pub owns_cluster: bool,
    /// The namespaces that it creates.
    pub namespaces: BTreeSet<String>,
    /// It labels its namespace, which may make the implementation manage that namespace.
    pub labels_namespace: bool,
    /// The version that the cluster under test starts at.
    pub start: Start,
    /// The other versions that its steps name.
    pub versions: Vec<VersionSpec>,
    /// The upgrades to named versions, each with its worker, or `None` for the cluster under test.
    pub upgrades: Vec<(Option<String>, VersionSpec)>,
    /// Each table of nodes, with whether it comes before any Job.
    pub node_tables: Vec<(bool, NodeTable)>,
    /// Kubernetes' feature gates, as `Name=true,Other=false`.
    pub gates: String,
    /// Kubernetes must notice a lost node within seconds.
    pub quick_node_loss: bool,
    /// How many of its steps inject a fault into the requests of the manager.
    pub request_faults: usize,
    /// Additions to the implementation's `Configuration`.
    pub settings: Value,
    /// It starts on the release given by `--upgrade-from`.
    pub older_release: bool,
    /// The worker clusters, in the order in which the steps name them.
    pub workers: Vec<Worker>,
    /// The kinds to record, beyond the usual ones.
    pub kinds: BTreeSet<Kind>,
    /// The integrations of the custom jobs that it submits. They apply unless its settings name some.
    pub(crate) frameworks: BTreeSet<&'static str>,
    /// The backend features that steps require directly. [`Requirements::abilities`] adds the
    /// implied ones.
    pub(crate) required: BTreeSet<BackendFeature>,
    /// Whether an earlier step expects a Workload to wait.
    pub(crate) expects_waiting: bool,
    /// Whether an earlier step is a `When` or a `Then`.
    pub(crate) has_started: bool,
}

impl Requirements {
    pub(crate) fn require(&mut self, backend_feature: BackendFeature) {
        self.required.insert(backend_feature);
    }

    /// What a backend must be able to do. The feature that best explains a skip comes first.
    pub fn backend_features(&self) -> impl Iterator<Item = BackendFeature> {
        // Running alone so that no other scenario requeues a waiting Workload does not affect other
        // users. Every other reason to run alone does.
        let reaches_far = [kind::PRIORITY_CLASS, kind::POLICY_BINDING]
            .iter()
            .any(|kind| self.kinds.contains(kind));
        let disturbs =
            self.dirties_cluster || (self.alone && (!self.expects_waiting || reaches_far));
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
                .filter_map(|(backend_feature, is_implied)| is_implied.then_some(backend_feature)),
        );
        all.into_iter()
    }

    /// Whether it has nodes of its own.
    pub(crate) fn has_fleet(&self) -> bool {
        self.required.contains(&BackendFeature::Fleets)
    }

    /// The custom job kinds among its kinds.
    pub(crate) fn operated(&self) -> impl Iterator<Item = &'static JobKind> {
        job_kind::operated()
            .map(|(it, _)| it)
            .filter(|it| self.kinds.contains(&it.kind))
    }

    /// Records that a step needs a whole cluster.
    pub(crate) fn own_cluster(&mut self) {
        self.owns_cluster = true;
        self.disrupts();
    }

    /// Records that a step changes the cluster so that no other scenario can use it.
    pub(crate) fn disrupts(&mut self) {
        self.alone = true;
        self.dirties_cluster = true;
    }
}
