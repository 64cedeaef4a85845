//! A StatefulSet, whose pods are gated and share one Workload.

use super::{Hold, JobKind, PodSetPaths, RoleName};
use crate::Kind;

pub(super) const KIND: Kind = Kind::namespaced("StatefulSet", "apps", "v1", "statefulsets");

pub(super) const JOB_KINDS: &[JobKind] = &[JobKind {
    workload_prefix: Some("statefulset"),
    pod_sets: &[PodSetPaths {
        name: RoleName::Fixed("main"),
        roles: "spec",
        template: "template",
        count: &["replicas"],
    }],
    creates_pods_in_order: |set| set["spec"]["podManagementPolicy"] != "Parallel",
    ..JobKind::new(KIND, "statefulset", Hold::GatedPods)
}];
