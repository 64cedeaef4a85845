//! A plain pod, which is queued alone or in a group.

use super::{Hold, JobKind, PodSetPaths, RoleName, Signal};
use crate::kind;

const fn phase(value: &'static str) -> Signal {
    Signal::Field {
        path: "status.phase",
        value,
    }
}

// It has no Workload prefix, because a pod of a group has no Workload of its own.
pub(super) const JOB_KINDS: &[JobKind] = &[JobKind {
    pod_sets: &[PodSetPaths {
        name: RoleName::Fixed("main"),
        roles: "",
        template: "",
        count: &[],
    }],
    ended: &[phase("Succeeded"), phase("Failed")],
    conditions: &[
        "Ready",
        "ContainersReady",
        "Initialized",
        "PodScheduled",
        "PodReadyToStartContainers",
        "DisruptionTarget",
        "TerminationTarget",
        "TerminatedByKueue",
    ],
    ..JobKind::new(kind::POD, "pod", Hold::GatedPods)
}];
