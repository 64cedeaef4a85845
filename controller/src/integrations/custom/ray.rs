//! RayCluster, and the two kinds that contain one.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Body, Custom, Description, Role, State,
    object::{at, count, items, push, slot, text},
};
use crate::{
    api::{Quantity, conditions::reason},
    context::Stores,
    integrations::{owners, slices},
    runtime::Key,
    webhooks::FieldErrors,
};

const HEAD: &str = "head";
/// A Workload has at most 18 pod sets, and the head takes one.
const MAX_WORKER_GROUPS: usize = 17;
const OF_JOB: &str = "/rayClusterSpec";
const OF_SERVICE: &str = "/rayClusterConfig";

const RAY: Description = Description {
    group: "ray.io",
    operator: "ray.io/kuberay-operator",
    has_paired_groups: true,
    can_be_elastic: true,
    ..Description::USUAL
};

pub const RAY_CLUSTER: Description = Description {
    framework: "ray.io/raycluster",
    kind: "RayCluster",
    plural: "rayclusters",
    roles: |cluster, _| Ok(cluster_roles(cluster, "")),
    state: |cluster, _| serving(cluster.status["state"] == "ready"),
    validate: |errors, cluster| validate_cluster(errors, cluster, ""),
    ..RAY
};

pub const RAY_SERVICE: Description = Description {
    framework: "ray.io/rayservice",
    kind: "RayService",
    plural: "rayservices",
    suspend: "/rayClusterConfig/suspend",
    roles: |service, stores| {
        Ok(as_autoscaled(
            cluster_roles(service, OF_SERVICE),
            service,
            OF_SERVICE,
            stores,
        ))
    },
    state: |service, _| serving(service.is("Ready")),
    validate: |errors, service| validate_cluster(errors, service, OF_SERVICE),
    ..RAY
};

pub const RAY_JOB: Description = Description {
    framework: "ray.io/rayjob",
    kind: "RayJob",
    plural: "rayjobs",
    is_queueable: |job| !selects_cluster(job),
    roles: |job, stores| Ok(as_autoscaled(job_roles(job), job, OF_JOB, stores)),
    state: job_state,
    validate: validate_job,
    ..RAY
};

fn serving(is_ready: bool) -> State {
    State {
        is_active: is_ready,
        is_ready,
        ..State::default()
    }
}

fn selects_cluster(job: &Body) -> bool {
    job.spec["clusterSelector"]
        .as_object()
        .is_some_and(|it| !it.is_empty())
}

fn cluster_roles(object: &Body, cluster: &str) -> Vec<Role> {
    let spec = object.field(cluster);
    let mut head = Role::at(
        &object.spec,
        format!("{cluster}/headGroupSpec/template"),
        HEAD,
        1,
    );
    let annotation = object
        .metadata
        .annotations
        .as_ref()
        .and_then(|it| it.get("ray.io/ft-enabled"));
    if spec["gcsFaultToleranceOptions"].is_object()
        || annotation.is_some_and(|it| it.eq_ignore_ascii_case("true"))
    {
        cover_clean_up(&mut head.template);
    }
    if spec["enableInTreeAutoscaling"] == true {
        let usual = json!({"cpu": "500m", "memory": "512Mi"});
        let resources = match &spec["autoscalerOptions"]["resources"] {
            Value::Null => json!({"requests": usual, "limits": usual}),
            given => given.clone(),
        };
        push(
            &mut head.template,
            "/spec/containers",
            json!({"name": "autoscaler", "resources": resources}),
        );
    }
    let workers = items(&spec["workerGroupSpecs"])
        .iter()
        .enumerate()
        .map(|(index, group)| {
            let hosts = count(&group["numOfHosts"]).unwrap_or(1).max(1);
            let pods = count(&group["replicas"]).unwrap_or(1).saturating_mul(hosts);
            Role::at(
                &object.spec,
                format!("{cluster}/workerGroupSpecs/{index}/template"),
                text(&group["groupName"]),
                pods,
            )
        });
    [head].into_iter().chain(workers).collect()
}

/// Ray's autoscaler changes the RayCluster, and not the object that it was made from.
fn as_autoscaled(mut roles: Vec<Role>, object: &Body, cluster: &str, stores: &Stores) -> Vec<Role> {
    let autoscales = object.field(cluster)["enableInTreeAutoscaling"] == true;
    let status = [&object.status, &object.status["activeServiceStatus"]];
    let name = status
        .into_iter()
        .find_map(|it| it["rayClusterName"].as_str())
        .filter(|_| autoscales);
    let namespace = object.metadata.namespace.as_deref().unwrap_or_default();
    let running = name.and_then(|it| {
        stores
            .of::<Custom<{ super::RAY_CLUSTER }>>()
            .get(&Key::new(namespace, it))
    });
    let is_own = |it: &Body| {
        owners::controller_of(&it.metadata).map(|it| &it.uid) == object.metadata.uid.as_ref()
    };
    for scaled in running
        .iter()
        .filter(|it| is_own(&it.0))
        .flat_map(|it| cluster_roles(&it.0, ""))
    {
        roles
            .iter_mut()
            .filter(|it| it.name == scaled.name)
            .for_each(|it| it.count = scaled.count);
    }
    roles
}

/// With fault tolerance, KubeRay runs a Job of this size in place of the head when the cluster goes.
fn cover_clean_up(head: &mut Value) {
    let Some(container) = head.pointer_mut("/spec/containers/0") else {
        return;
    };
    for (resource, least) in [("cpu", json!("200m")), ("memory", json!("256Mi"))] {
        let amount = |value: &Value| Quantity::deserialize(value).ok().map(Quantity::nanos);
        let asked = ["requests", "limits"]
            .into_iter()
            .find_map(|it| amount(&container["resources"][it][resource]));
        if asked < amount(&least) {
            *slot(container, &format!("/resources/requests/{resource}")) = least;
        }
    }
}

fn job_roles(job: &Body) -> Vec<Role> {
    if selects_cluster(job) {
        return Vec::new();
    }
    let mut roles = cluster_roles(job, OF_JOB);
    let resources = json!({"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}});
    let mut container = json!({"name": "ray-job-submitter", "resources": resources});
    match (text(&job.spec["submissionMode"]), roles.first_mut()) {
        ("SidecarMode", Some(head)) => push(&mut head.template, "/spec/containers", container),
        ("K8sJobMode", Some(head)) => {
            container["image"] = at(&head.template, "/spec/containers/0/image").clone();
            let mut submitter = Role::at(
                &job.spec,
                "/submitterPodTemplate".to_owned(),
                "submitter",
                1,
            );
            if submitter.template.is_null() {
                submitter.template =
                    json!({"spec": {"containers": [container], "restartPolicy": "Never"}});
            }
            roles.push(submitter);
        }
        _ => {}
    }
    roles
}

fn job_state(job: &Body, _: &[Role]) -> State {
    let (status, deployment) = (&job.status, text(&job.status["jobDeploymentStatus"]));
    let reason = if status["jobStatus"] == "SUCCEEDED" {
        reason::SUCCEEDED
    } else {
        reason::FAILED
    };
    State {
        end: matches!(deployment, "Complete" | "Failed")
            .then(|| (reason, text(&status["message"]).to_owned())),
        is_active: !matches!(deployment, "" | "Suspended" | "ValidationFailed"),
        is_ready: status["rayClusterStatus"]["state"] == "ready",
        is_on_hold: deployment == "ValidationFailed",
        reclaimable: Vec::new(),
    }
}

fn validate_cluster(errors: &mut FieldErrors, object: &Body, cluster: &str) {
    let (spec, path) = (
        object.field(cluster),
        format!("spec{}", cluster.replace('/', ".")),
    );
    if spec["enableInTreeAutoscaling"] == true && !slices::is_elastic(&object.metadata) {
        errors.invalid(
            format_args!("{path}.enableInTreeAutoscaling"),
            true,
            "only an elastic job can grow beyond its reservation",
        );
    }
    let groups = items(&spec["workerGroupSpecs"]);
    if groups.len() > MAX_WORKER_GROUPS {
        errors.invalid(
            format_args!("{path}.workerGroupSpecs"),
            groups.len(),
            format_args!("must have at most {MAX_WORKER_GROUPS} items"),
        );
    }
    if let Some(index) = groups
        .iter()
        .position(|it| text(&it["groupName"]).eq_ignore_ascii_case(HEAD))
    {
        errors.forbidden(
            format_args!("{path}.workerGroupSpecs[{index}].groupName"),
            "\"head\" names the pod set of the head",
        );
    }
}

fn validate_job(errors: &mut FieldErrors, job: &Body) {
    match (selects_cluster(job), job.field(OF_JOB).is_object()) {
        (true, true) => errors.forbidden(
            "spec.clusterSelector",
            "a queued RayJob cannot both select a cluster and describe one",
        ),
        (true, false) => {}
        (false, false) => errors.required(
            "spec.rayClusterSpec",
            "in a queued RayJob without a clusterSelector",
        ),
        (false, true) => {
            if job.spec["shutdownAfterJobFinishes"] != true {
                errors.invalid(
                    "spec.shutdownAfterJobFinishes",
                    false,
                    "the cluster of a queued RayJob must not outlive its quota",
                );
            }
            validate_cluster(errors, job, OF_JOB);
        }
    }
}
