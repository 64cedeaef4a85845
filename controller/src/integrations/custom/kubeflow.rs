//! The kinds of Kubeflow's training operator, and MPIJob. They differ only in their roles.

use serde_json::{Value, json};

use super::{
    Body, Description, Role, State,
    object::{at, count, slot},
};
use crate::api::names;

pub const REPLICA_INDEX: &str = "training.kubeflow.org/replica-index";

const KUBEFLOW: Description = Description {
    group: "kubeflow.org",
    suspend: "/runPolicy/suspend",
    managed_by: "/runPolicy/managedBy",
    operator: "kubeflow.org/training-operator",
    expiry: Some("/runPolicy/ttlSecondsAfterFinished"),
    priority_class: Some("/runPolicy/schedulingPolicy/priorityClass"),
    state,
    ..Description::USUAL
};

macro_rules! kind {
    ($kind:literal, $lower:literal, $field:literal, $roles:expr) => {
        Description {
            framework: concat!("kubeflow.org/", $lower),
            kind: $kind,
            plural: concat!($lower, "s"),
            roles: |job, _| Ok(roles(&job.spec, $field, &$roles)),
            ..KUBEFLOW
        }
    };
}

pub const PYTORCH_JOB: Description = kind!(
    "PyTorchJob",
    "pytorchjob",
    "pytorchReplicaSpecs",
    ["Master", "Worker"]
);
pub const TF_JOB: Description = kind!(
    "TFJob",
    "tfjob",
    "tfReplicaSpecs",
    ["Chief", "Master", "PS", "Worker", "Evaluator"]
);
pub const XGBOOST_JOB: Description = kind!(
    "XGBoostJob",
    "xgboostjob",
    "xgbReplicaSpecs",
    ["Master", "Worker"]
);
pub const PADDLE_JOB: Description = kind!(
    "PaddleJob",
    "paddlejob",
    "paddleReplicaSpecs",
    ["Master", "Worker"]
);
pub const JAX_JOB: Description = kind!("JAXJob", "jaxjob", "jaxReplicaSpecs", ["Worker"]);
pub const MPI_JOB: Description = Description {
    version: "v2beta1",
    operator: "kubeflow.org/mpi-operator",
    prepare: offset_workers,
    has_paired_groups: true,
    ..kind!(
        "MPIJob",
        "mpijob",
        "mpiReplicaSpecs",
        ["Launcher", "Worker"]
    )
};

/// The operator accepts a role's name in any case, so an unusual spelling must be charged too.
pub fn roles(spec: &Value, field: &str, names: &[&str]) -> Vec<Role> {
    let role = |name: &&str| {
        let (key, role) = spec[field]
            .as_object()?
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        let pods = count(&role["replicas"]).unwrap_or(1);
        Some(
            Role::at(spec, format!("/{field}/{key}/template"), name, pods)
                .indexed_by(REPLICA_INDEX),
        )
    };
    names.iter().filter_map(role).collect()
}

fn state(job: &Body, _: &[Role]) -> State {
    let mut statuses = job.status["replicaStatuses"]
        .as_object()
        .into_iter()
        .flatten();
    State {
        end: job.end("Succeeded"),
        is_active: statuses.any(|(_, it)| count(&it["active"]) > Some(0)),
        is_ready: job.is("Running"),
        ..State::default()
    }
}

/// A launcher that also works has the index 0.
fn offset_workers(spec: &mut Value) {
    let [launcher, worker] =
        ["Launcher", "Worker"].map(|role| at(spec, &format!("/mpiReplicaSpecs/{role}/template")));
    let is_grouped =
        !launcher["metadata"]["annotations"][names::POD_SET_GROUP_ANNOTATION].is_null();
    if spec["runLauncherAsWorker"] == true
        && launcher.is_object()
        && worker.is_object()
        && !is_grouped
    {
        let template = slot(spec, "/mpiReplicaSpecs/Worker/template");
        json_patch::merge(
            template,
            &json!({"metadata": {"annotations": {names::POD_INDEX_OFFSET_ANNOTATION: "1"}}}),
        );
    }
}
