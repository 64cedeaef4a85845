//! A Deployment, each of whose pods is queued as a plain pod.

use super::{Hold, JobKind, PodSetPaths};
use crate::kind;

pub(super) const JOB_KIND: JobKind = JobKind {
    pod_sets: &[PodSetPaths {
        roles: "spec",
        template: "template",
        count: &["replicas"],
    }],
    conditions: &["Available", "Progressing", "ReplicaFailure"],
    children: &[kind::REPLICA_SET],
    ..JobKind::new(kind::DEPLOYMENT, "deployment", Hold::GatedPods)
};
