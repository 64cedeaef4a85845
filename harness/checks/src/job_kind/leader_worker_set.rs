//! A LeaderWorkerSet, each of whose groups has gated pods and a Workload.

use super::{Hold, JobKind, Operator, PodSetPaths, RoleName, Statuses, stateful_set};
use crate::Kind;

const KIND: Kind = Kind::namespaced(
    "LeaderWorkerSet",
    "leaderworkerset.x-k8s.io",
    "v1",
    "leaderworkersets",
);

const SAMPLE: &str = "
spec:
  replicas: 1
  startupPolicy: LeaderCreated
  rolloutStrategy: {type: RollingUpdate}
  leaderWorkerTemplate: {size: $PODS, leaderTemplate: $LEADER, workerTemplate: $WORKER}
";

pub(super) const JOB_KINDS: &[JobKind] = &[JobKind {
    workload_prefix: Some("leaderworkerset"),
    pod_sets: &[
        PodSetPaths {
            name: RoleName::Fixed("leader"),
            roles: "spec.leaderWorkerTemplate.leaderTemplate",
            template: "",
            count: &[],
        },
        PodSetPaths {
            name: RoleName::Fixed("worker"),
            roles: "spec.leaderWorkerTemplate",
            template: "workerTemplate",
            count: &["size"],
        },
    ],
    derive_roles: Some(|job_kind, _, job| {
        let mut roles = job_kind.written_roles(job);
        match &mut roles[..] {
            [_, workers] => workers.count -= 1,
            [all] => all.name = "main".to_owned(),
            _ => {}
        }
        roles
    }),
    groups: Some("spec.replicas"),
    conditions: &["Available", "Progressing", "UpdateInProgress"],
    children: &[stateful_set::KIND],
    operator: Some(Operator {
        managed_by: None,
        ..Operator::new(
            "leaderworkerset",
            SAMPLE,
            Statuses::always(
                "{replicas: $GROUPS, updatedReplicas: $GROUPS, readyReplicas: $READY_GROUPS}",
            ),
        )
    }),
    ..JobKind::new(
        KIND,
        "leaderworkerset.x-k8s.io/leaderworkerset",
        Hold::GatedPods,
    )
}];
