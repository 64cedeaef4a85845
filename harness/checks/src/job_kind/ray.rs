//! A RayCluster, and the two kinds that create one.

use serde_json::{Value, json};

use super::{Hold, JobKind, Operator, PodSetPaths, Role, RoleName, Signal, Statuses};
use crate::{Kind, Object, history::State, items, kind, put};

const CLUSTER: Kind = Kind::namespaced("RayCluster", "ray.io", "v1", "rayclusters");
const JOB: Kind = Kind::namespaced("RayJob", "ray.io", "v1", "rayjobs");
const SERVICE: Kind = Kind::namespaced("RayService", "ray.io", "v1", "rayservices");

macro_rules! pod_sets {
    ($cluster:literal) => {
        &[
            PodSetPaths {
                name: RoleName::Fixed("head"),
                roles: concat!($cluster, ".headGroupSpec"),
                template: "template",
                count: &[],
            },
            PodSetPaths {
                name: RoleName::Field("groupName"),
                roles: concat!($cluster, ".workerGroupSpecs.*"),
                template: "template",
                count: &["replicas", "numOfHosts"],
            },
        ]
    };
}

macro_rules! sample {
    ($before:literal, $after:literal) => {
        concat!(
            $before,
            "{headGroupSpec: {rayStartParams: {}, template: $LEADER}, workerGroupSpecs: [{groupName: workers, rayStartParams: {}, ",
            "replicas: $WORKERS, minReplicas: $WORKERS, maxReplicas: $WORKERS, template: $WORKER}]}",
            $after
        )
    };
}

const fn deployment(value: &'static str) -> Signal {
    Signal::Field {
        path: "status.jobDeploymentStatus",
        value,
    }
}

pub(super) const JOB_KINDS: &[JobKind] = &[
    JobKind {
        workload_prefix: Some("raycluster"),
        pod_sets: pod_sets!("spec"),
        derive_roles: Some(roles),
        conditions: &[
            "HeadPodReady",
            "RayClusterProvisioned",
            "RayClusterSuspended",
            "RayClusterSuspending",
            "ReplicaFailure",
        ],
        operator: Some(Operator::new(
            "raycluster",
            sample!("spec: ", ""),
            Statuses {
                running: "{state: ready}",
                suspended: "{state: suspended}",
                ..Statuses::always("{}")
            },
        )),
        ..JobKind::new(CLUSTER, "ray.io/raycluster", Hold::Suspend("spec.suspend"))
    },
    JobKind {
        workload_prefix: Some("rayjob"),
        pod_sets: pod_sets!("spec.rayClusterSpec"),
        derive_roles: Some(roles),
        ended: &[deployment("Complete"), deployment("Failed")],
        ending: &[deployment("ValidationFailed")],
        children: &[CLUSTER, kind::JOB],
        operator: Some(Operator::new(
            "rayjob",
            sample!(
                "spec: {entrypoint: none, submissionMode: HTTPMode, shutdownAfterJobFinishes: true, rayClusterSpec: ",
                "}"
            ),
            Statuses {
                starting: "{jobDeploymentStatus: Initializing}",
                running: "{jobDeploymentStatus: Running, jobStatus: RUNNING, rayClusterName: $NAME-cluster, rayClusterStatus: {state: ready}}",
                suspended: "{jobDeploymentStatus: Suspended}",
                succeeded: "{jobDeploymentStatus: Complete, jobStatus: SUCCEEDED}",
                failed: "{jobDeploymentStatus: Failed, jobStatus: FAILED}",
            },
        )),
        ..JobKind::new(JOB, "ray.io/rayjob", Hold::Suspend("spec.suspend"))
    },
    JobKind {
        workload_prefix: Some("rayservice"),
        pod_sets: pod_sets!("spec.rayClusterConfig"),
        derive_roles: Some(roles),
        conditions: &["Ready", "UpgradeInProgress"],
        children: &[CLUSTER],
        operator: Some(Operator::new(
            "rayservice",
            sample!("spec: {rayClusterConfig: ", "}"),
            Statuses {
                running: "{conditions: [{type: Ready, status: 'True'}]}",
                ..Statuses::always("{conditions: [{type: Ready, status: 'False'}]}")
            },
        )),
        ..JobKind::new(
            SERVICE,
            "ray.io/rayservice",
            Hold::Suspend("spec.rayClusterConfig.suspend"),
        )
    },
];

/// Adds the submitter of a RayJob, with the size that KubeRay gives it by default.
fn roles(job_kind: &JobKind, _: &State, job: &Value) -> Vec<Role> {
    let (mut roles, spec) = (job_kind.written_roles(job), &job["spec"]);
    let Some(head) = roles.first_mut() else {
        return roles;
    };
    let clusters = [spec, &spec["rayClusterSpec"], &spec["rayClusterConfig"]];
    head.is_charged_more = clusters
        .iter()
        .any(|it| it["gcsFaultToleranceOptions"].is_object())
        || job.label_or_annotation("ray.io/ft-enabled").is_some();
    let submitter = json!({"name": "ray-job-submitter", "image": "none", "resources": {"requests": {"cpu": "500m", "memory": "200Mi"}}});
    match spec["submissionMode"].text() {
        "SidecarMode" => {
            let containers = [items(&head.template["spec"]["containers"]), &[submitter]].concat();
            put(
                &mut head.template,
                &["spec", "containers"],
                json!(containers),
            );
        }
        "K8sJobMode" => {
            let default = json!({"spec": {"restartPolicy": "Never", "containers": [submitter]}});
            let template = spec.get("submitterPodTemplate").cloned().unwrap_or(default);
            roles.push(Role {
                name: "submitter".to_owned(),
                template,
                count: 1,
                jobs: 1,
                ..Role::default()
            });
        }
        _ => {}
    }
    roles
}
