//! TrainJob. Its pods come from the JobSet template of a runtime, and it is started through an
//! entry in `spec.runtimePatches`.

use futures::FutureExt;
use kube::api::ObjectMeta;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Body, Description, Role, State, job_set,
    object::{at, count, items, push, remove, slot, text},
};
use crate::{
    api::PodSet,
    context::{Context, Stores},
    integrations::{Conflict, PodChanges, Related},
    runtime::{Key, WriteError, custom_resource},
};

const GROUP: &str = "trainer.kubeflow.org";
const MANAGER: &str = "kueue.x-k8s.io/manager";
const PATCHED_JOBS: &str = "/trainingRuntimeSpec/template/spec/replicatedJobs";
const STEP_LABEL: &str = "trainer.kubeflow.org/trainjob-ancestor-step";
/// The name of the trainer's container, and of the replicated Job of MPI's workers.
const NODE: &str = "node";

pub const TRAIN_JOB: Description = Description {
    framework: "trainer.kubeflow.org/trainjob",
    group: GROUP,
    version: "v1alpha1",
    kind: "TrainJob",
    plural: "trainjobs",
    operator: "trainer.kubeflow.org/trainjob-controller",
    changes_only_while_suspended: true,
    derives_templates: true,
    roles,
    state: |job, roles| State {
        end: job.end("Complete"),
        ..job_set::progress(&job.status["jobsStatus"], roles)
    },
    start,
    restore,
    prepare: |spec| _ = own_entry(spec),
    prepare_copy: |spec| {
        if let Some(Value::Array(patches)) = spec.get_mut("runtimePatches") {
            patches.retain(|it| it["manager"] != MANAGER);
        }
    },
    related: || {
        vec![
            Related::of::<TrainingRuntime>(),
            Related::of::<ClusterTrainingRuntime>(),
        ]
    },
    load_related: Some(|context, job| load_runtime(context, job).boxed()),
    ..Description::USUAL
};

macro_rules! runtime {
    ($name:ident, $plural:literal, $scope:ident) => {
        #[derive(Clone, Default, Deserialize)]
        #[serde(default)]
        pub struct $name {
            metadata: ObjectMeta,
            spec: Value,
        }

        custom_resource!($name, GROUP, "v1alpha1", $plural, $scope);
    };
}

runtime!(TrainingRuntime, "trainingruntimes", NamespaceResourceScope);
runtime!(
    ClusterTrainingRuntime,
    "clustertrainingruntimes",
    ClusterResourceScope
);

/// The key has a namespace only if the runtime is a TrainingRuntime.
fn runtime_key(job: &Body) -> Key {
    let reference = &job.spec["runtimeRef"];
    let namespace = job
        .metadata
        .namespace
        .as_deref()
        .filter(|_| reference["kind"] == "TrainingRuntime");
    Key::new(namespace.unwrap_or_default(), text(&reference["name"]))
}

async fn load_runtime(context: &Context, job: &Body) -> Result<(), WriteError> {
    let (key, Context { writer, stores, .. }) = (runtime_key(job), context);
    let (namespaced, shared) = (
        stores.of::<TrainingRuntime>(),
        stores.of::<ClusterTrainingRuntime>(),
    );
    namespaced.expect_to_be_served();
    shared.expect_to_be_served();
    match (&*key.name, &*key.namespace) {
        ("", _) => Ok(()),
        (_, "") => writer.refresh(&shared, &key).await.map(drop),
        _ => writer.refresh(&namespaced, &key).await.map(drop),
    }
}

fn roles(job: &Body, stores: &Stores) -> Result<Vec<Role>, String> {
    let key = runtime_key(job);
    let runtime = match key.namespace.is_empty() {
        true => stores
            .of::<ClusterTrainingRuntime>()
            .get(&key)
            .map(|it| it.spec.clone()),
        false => stores
            .of::<TrainingRuntime>()
            .get(&key)
            .map(|it| it.spec.clone()),
    };
    let runtime = runtime
        .ok_or_else(|| format!("the runtime {:?} of spec.runtimeRef is not found", key.name))?;
    let entries = items(at(&runtime, "/template/spec/replicatedJobs")).iter();
    let entries = Vec::from_iter(
        entries.map(|entry| customised(entry.clone(), &job.spec, &runtime["mlPolicy"])),
    );
    Ok(job_set::roles(&json!({"replicatedJobs": entries})))
}

/// One of the runtime's replicated Jobs, with what the TrainJob says about it.
fn customised(mut entry: Value, spec: &Value, policy: &Value) -> Value {
    let others = items(&spec["runtimePatches"])
        .iter()
        .filter(|it| it["manager"] != MANAGER);
    for patch in others.flat_map(|it| items(at(it, PATCHED_JOBS))) {
        if patch["name"] == entry["name"] {
            let mut pod = at(patch, "/template/spec/template").clone();
            // A patch of a container cannot change its resources.
            ["/spec/containers", "/spec/initContainers"]
                .into_iter()
                .for_each(|list| remove(&mut pod, list));
            json_patch::merge(
                &mut entry,
                &json!({"template": {"spec": {"template": if pod.is_null() { json!({}) } else { pod }}}}),
            );
        }
    }
    let (trainer, step) = (
        &spec["trainer"],
        text(&entry["template"]["metadata"]["labels"][STEP_LABEL]).to_owned(),
    );
    let (is_trainer, is_mpi_node) = (
        step == "trainer",
        policy["mpi"].is_object() && entry["name"] == NODE,
    );
    let launcher_works = policy["mpi"]["runLauncherAsNode"] == true;
    let nodes = match count(&trainer["numNodes"]) {
        Some(nodes) if is_mpi_node => Some((nodes - i32::from(launcher_works)).max(1)),
        Some(nodes) if is_trainer && !policy["mpi"].is_object() => Some(nodes),
        _ if is_trainer && policy.is_object() => Some(count(&policy["numNodes"]).unwrap_or(1)),
        _ => None,
    };
    let pods = nodes
        .or(count(at(&entry, "/template/spec/parallelism")))
        .unwrap_or(1);
    json_patch::merge(
        &mut entry,
        &json!({"template": {"spec": {"parallelism": pods, "completions": pods}}}),
    );
    if !step.is_empty() {
        entry["replicas"] = json!(1);
    }
    let containers = entry
        .pointer_mut("/template/spec/template/spec/containers")
        .and_then(Value::as_array_mut);
    let node = containers
        .into_iter()
        .flatten()
        .find(|it| it["name"] == NODE);
    if let Some(node) = node.filter(|_| is_trainer || (is_mpi_node && launcher_works)) {
        let resources = &trainer["resourcesPerNode"];
        if ["requests", "limits"]
            .iter()
            .any(|it| resources[it].is_object())
        {
            node["resources"] = resources.clone();
        }
        for field in ["image", "command", "args"]
            .into_iter()
            .filter(|it| is_trainer && !trainer[it].is_null())
        {
            node[field] = trainer[field].clone();
        }
    }
    entry
}

/// The entry of `runtimePatches` that belongs to Kueue. It is added if it is missing.
fn own_entry(spec: &mut Value) -> &mut Value {
    let patches = items(&spec["runtimePatches"]);
    let index = patches
        .iter()
        .position(|it| it["manager"] == MANAGER)
        .unwrap_or(patches.len());
    if index == patches.len() {
        push(
            spec,
            "/runtimePatches",
            json!({"manager": MANAGER, "trainingRuntimeSpec": {"template": {"spec": {}}}}),
        );
    }
    slot(spec, &format!("/runtimePatches/{index}"))
}

fn start(spec: &mut Value, roles: &[Role], changes: &[PodChanges]) -> Result<(), Conflict> {
    let patch = |(role, changes): (&Role, _)| {
        Ok(json!({"name": role.name, "template": {"spec": {"template": role.patch(changes)?}}}))
    };
    *slot(own_entry(spec), PATCHED_JOBS) = roles
        .iter()
        .zip(changes)
        .map(patch)
        .collect::<Result<_, Conflict>>()?;
    Ok(())
}

fn restore(spec: &mut Value, _: &[Role], _: &[PodSet]) {
    let patches = spec.get_mut("runtimePatches").and_then(Value::as_array_mut);
    for entry in patches
        .into_iter()
        .flatten()
        .filter(|it| it["manager"] == MANAGER)
    {
        remove(entry, PATCHED_JOBS);
    }
}
