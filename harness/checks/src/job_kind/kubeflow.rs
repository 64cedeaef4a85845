//! The kinds of Kubeflow's training operator, and MPIJob. Each has a map of roles.

use super::{Hold, JobKind, Operator, PodSetPaths, RoleName, Signal::Condition, Statuses};
use crate::Kind;

const STATUSES: Statuses = Statuses {
    starting: "{replicaStatuses: {Worker: {active: $PODS}}, conditions: [{type: Running, status: 'False'}]}",
    running: "{replicaStatuses: {Worker: {active: $PODS}}, conditions: [{type: Running, status: 'True'}]}",
    suspended: "{replicaStatuses: {Worker: {}}, conditions: [{type: Running, status: 'False'}, {type: Suspended, status: 'True'}]}",
    succeeded: "{replicaStatuses: {Worker: {}}, conditions: [{type: Running, status: 'False'}, {type: Succeeded, status: 'True'}]}",
    failed: "{replicaStatuses: {Worker: {}}, conditions: [{type: Running, status: 'False'}, {type: Failed, status: 'True'}]}",
};

macro_rules! kind {
    ($name:literal, $lower:literal, $version:literal, $container:literal, $field:literal, $roles:expr) => {
        JobKind {
            workload_prefix: Some($lower),
            pod_sets: &[PodSetPaths {
                name: RoleName::Key,
                roles: concat!("spec.", $field, ".*"),
                template: "template",
                count: &["replicas"],
            }],
            ended: &[Condition("Succeeded"), Condition("Failed")],
            conditions: &[
                "Created",
                "Running",
                "Restarting",
                "Suspended",
                "Succeeded",
                "Failed",
            ],
            operator: Some(Operator {
                managed_by: Some("spec.runPolicy.managedBy"),
                container: $container,
                ..Operator::new(
                    $lower,
                    concat!("spec: {", $field, ": {", $roles, "}}"),
                    STATUSES,
                )
            }),
            ..JobKind::new(
                Kind::namespaced($name, "kubeflow.org", $version, concat!($lower, "s")),
                concat!("kubeflow.org/", $lower),
                Hold::Suspend("spec.runPolicy.suspend"),
            )
        }
    };
}

macro_rules! led_by {
    ($leader:literal) => {
        concat!(
            $leader,
            ": {replicas: 1, template: $LEADER}, Worker: {replicas: $WORKERS, template: $WORKER}"
        )
    };
}

pub(super) const JOB_KINDS: &[JobKind] = &[
    kind!(
        "PyTorchJob",
        "pytorchjob",
        "v1",
        "pytorch",
        "pytorchReplicaSpecs",
        led_by!("Master")
    ),
    kind!(
        "TFJob",
        "tfjob",
        "v1",
        "tensorflow",
        "tfReplicaSpecs",
        led_by!("Chief")
    ),
    kind!(
        "XGBoostJob",
        "xgboostjob",
        "v1",
        "xgboost",
        "xgbReplicaSpecs",
        led_by!("Master")
    ),
    kind!(
        "PaddleJob",
        "paddlejob",
        "v1",
        "paddle",
        "paddleReplicaSpecs",
        led_by!("Master")
    ),
    kind!(
        "JAXJob",
        "jaxjob",
        "v1",
        "jax",
        "jaxReplicaSpecs",
        "Worker: {replicas: $PODS, template: $WORKER}"
    ),
    kind!(
        "MPIJob",
        "mpijob",
        "v2beta1",
        "main",
        "mpiReplicaSpecs",
        led_by!("Launcher")
    ),
];
