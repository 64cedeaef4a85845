//! What a scenario's steps ask of the clusters that it runs on.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{api::Kind, version::VersionSpec};

/// The Kubernetes version that the cluster starts at.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Start {
    #[default]
    Selected,
    /// The pinned version before the selected one, for an upgrade.
    Previous,
    Named(VersionSpec),
}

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
    pub start: Start,
    /// Further versions that its steps name.
    pub versions: Vec<VersionSpec>,
    pub gates: String,
    pub quick_node_loss: bool,
    /// Additions to the implementation's `Configuration`.
    pub settings: Value,
    /// It starts on the release given by `--upgrade-from`.
    pub older_release: bool,
    pub workers: Vec<Worker>,
    /// The kinds to record, beyond the usual ones.
    pub kinds: BTreeSet<Kind>,
    /// The objects that the steps so far create.
    pub(super) created: BTreeSet<(Kind, String)>,
    /// Whether a step so far expects a Workload to wait.
    pub(super) has_parked: bool,
    /// Whether a `When` or `Then` has come.
    pub(super) has_begun: bool,
}

impl Needs {
    pub(super) fn creates(&mut self, kind: Kind, name: &str) {
        self.kinds.insert(kind);
        self.created.insert((kind, name.to_owned()));
    }

    /// The step disturbs the cluster for good.
    pub(super) fn disrupts(&mut self) {
        self.alone = true;
        self.wears_out = true;
    }
}
