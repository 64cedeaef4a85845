//! What a backend must be able to do for a scenario, beyond letting it write its own objects.

use std::fmt;

/// Something that only some backends can do. A scenario that needs it is skipped on the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BackendFeature {
    /// Run real containers.
    Containers,
    /// Start MultiKueue worker clusters.
    Workers,
    /// Upgrade the control plane.
    Upgrade,
    /// Roll the control plane back.
    Rollback,
    /// Change the feature gates of a running control plane.
    GateChange,
    /// Stop the API server for a while.
    Outage,
    /// Replace, drain or lose nodes.
    NodeFaults,
    /// Add simulated nodes that have capacity.
    Fleets,
    /// Choose which nodes have the control-plane role.
    NodeRoles,
    /// Run kubelets at another version than the control plane's.
    KubeletChoice,
    /// Choose a cluster's version or feature gates.
    ClusterChoice,
    /// Stop, start or replace the implementation.
    Restart,
    /// Set the implementation's `Configuration`.
    Configuration,
    /// Run the manager as a child of the harness, on this machine's network and file system.
    LaunchedManager,
    /// Do anything else that other users of the cluster would notice.
    Disruption,
}

/// The text completes the sentence "the backend cannot …".
impl fmt::Display for BackendFeature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Containers => "run real containers",
            Self::Workers => "start worker clusters",
            Self::Upgrade => "upgrade the control plane",
            Self::Rollback => "roll the control plane back",
            Self::GateChange => "change the feature gates of a running control plane",
            Self::Outage => "take the API server away",
            Self::NodeFaults => "replace, drain or lose nodes",
            Self::Fleets => "add nodes with capacity, which would attract the pods of others",
            Self::NodeRoles => "choose which nodes have the control-plane role",
            Self::KubeletChoice => "upgrade nodes to another version than the control plane's",
            Self::ClusterChoice => "choose a cluster's version or feature gates",
            Self::Restart => "stop, start or replace the implementation",
            Self::Configuration => "configure the implementation",
            Self::LaunchedManager => "run the manager beside the harness",
            Self::Disruption => "change what the whole cluster shares",
        })
    }
}
