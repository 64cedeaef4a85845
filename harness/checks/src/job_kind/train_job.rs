//! A TrainJob, whose roles are those of the JobSet template in its runtime.

use serde_json::Value;

use super::{Hold, JobKind, Operator, Role, Signal::Condition, Statuses, job_set};
use crate::{Kind, Object, history::State, items, kind};

const GROUP: &str = "trainer.kubeflow.org";
const KIND: Kind = Kind::namespaced("TrainJob", GROUP, "v1alpha1", "trainjobs");
const RUNTIME: Kind = Kind::namespaced("TrainingRuntime", GROUP, "v1alpha1", "trainingruntimes");
const CLUSTER_RUNTIME: Kind = Kind::cluster_scoped(
    "ClusterTrainingRuntime",
    GROUP,
    "v1alpha1",
    "clustertrainingruntimes",
);
const NODE: &str = "node";

const SAMPLE: &str = "
kind: TrainingRuntime
spec:
  mlPolicy: {numNodes: 1}
  template:
    spec:
      replicatedJobs:
        - {name: leader, replicas: 1, template: {spec: {backoffLimit: 1000, template: $LEADER}}}
        - name: node
          replicas: 1
          template:
            metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}}
            spec: {backoffLimit: 1000, template: $WORKER}
---
spec:
  runtimeRef: {apiGroup: trainer.kubeflow.org, kind: TrainingRuntime, name: $NAME}
  trainer: {numNodes: $WORKERS}
";

pub(super) const JOB_KINDS: &[JobKind] = &[JobKind {
    workload_prefix: Some("trainjob"),
    derive_roles: Some(|_, state, job| roles(state, job)),
    ended: &[Condition("Complete"), Condition("Failed")],
    conditions: &["Complete", "Failed", "Suspended"],
    children: &[job_set::KIND, kind::JOB],
    operator: Some(Operator {
        related: &[RUNTIME, CLUSTER_RUNTIME],
        container: NODE,
        ..Operator::new(
            "trainjob",
            SAMPLE,
            Statuses {
                succeeded: "{jobsStatus: $JOBS, conditions: [{type: Complete, status: 'True'}]}",
                failed: "{jobsStatus: $JOBS, conditions: [{type: Failed, status: 'True'}]}",
                ..Statuses::always("{jobsStatus: $JOBS}")
            },
        )
    }),
    ..JobKind::new(
        KIND,
        "trainer.kubeflow.org/trainjob",
        Hold::Suspend("spec.suspend"),
    )
}];

fn roles(state: &State, job: &Value) -> Vec<Role> {
    let (spec, name) = (&job["spec"], job["spec"]["runtimeRef"]["name"].text());
    let runtime = match spec["runtimeRef"]["kind"] == RUNTIME.name {
        true => state.get(RUNTIME, &job.sibling(name)),
        false => state.get(CLUSTER_RUNTIME, name),
    };
    let Some(runtime) = runtime else {
        return Vec::new();
    };
    let (template, policy, trainer) = (
        &runtime["spec"]["template"],
        &runtime["spec"]["mlPolicy"],
        &spec["trainer"],
    );
    let mut roles = job_set::roles(template);
    for (role, entry) in roles
        .iter_mut()
        .zip(items(&template["spec"]["replicatedJobs"]))
    {
        role.pointer.clear();
        let patched = items(&spec["runtimePatches"])
            .iter()
            .flat_map(|it| items(&it["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"]));
        for pod in patched
            .filter(|it| it["name"] == entry["name"])
            .map(|it| &it["template"]["spec"]["template"])
        {
            role.add(&pod["metadata"], &pod["spec"]);
        }
        let is_trainer = entry["template"]["metadata"]["labels"]["trainer.kubeflow.org/trainjob-ancestor-step"]
            == "trainer";
        let (is_mpi, launcher_works) = (
            policy["mpi"].is_object(),
            policy["mpi"]["runLauncherAsNode"] == true,
        );
        // Under MPI the trainer is the launcher, and the nodes are a role of their own.
        let nodes = trainer["numNodes"].as_i64().filter(|_| {
            if is_mpi {
                role.name == NODE
            } else {
                is_trainer
            }
        });
        let usual = policy["numNodes"].as_i64().filter(|_| is_trainer);
        if let Some(count) = nodes
            .map(|it| (it - i64::from(launcher_works)).max(1))
            .or(usual)
        {
            (role.count, role.jobs) = (count, 1);
        }
        let is_sized = trainer["resourcesPerNode"].is_object()
            && (is_trainer || (launcher_works && role.name == NODE));
        let containers = role
            .template
            .pointer_mut("/spec/containers")
            .and_then(Value::as_array_mut);
        for node in containers
            .into_iter()
            .flatten()
            .filter(|it| is_sized && it["name"] == NODE)
        {
            node["resources"] = trainer["resourcesPerNode"].clone();
        }
    }
    roles
}
