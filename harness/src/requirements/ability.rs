//! What a scenario may do to a cluster, beyond writing objects of its own.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BackendFeature {
    Containers,
    Workers,
    Upgrade,
    Rollback,
    GateChange,
    Outage,
    NodeFaults,
    NodeRoles,
    KubeletChoice,
    ClusterChoice,
    Restart,
    Configuration,
    /// The manager is the harness's child, on this machine's network and file system.
    LaunchedManager,
    /// Anything else that others on the cluster would notice.
    Disruption,
}

/// Completes "the backend cannot".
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
