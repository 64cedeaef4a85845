//! A Deployment, each of whose pods is queued as a plain pod.

use super::{Hold, JobKind, PodSetPaths, RoleName};
use crate::kind;

pub(super) const JOB_KINDS: &[JobKind] = &[JobKind {
    pod_sets: &[PodSetPaths {
        name: RoleName::Fixed("main"),
        roles: "spec",
        template: "template",
        count: &["replicas"],
    }],
    conditions: &["Available", "Progressing", "ReplicaFailure"],
    children: &[kind::REPLICA_SET],
    ..JobKind::new(kind::DEPLOYMENT, "deployment", Hold::GatedPods)
}];
