//! Tests of the pod sets and states that the kinds' objects stand for.

use rstest::rstest;
use serde_json::json;

use super::*;

/// `POD` stands for a template.
fn body(text: &str) -> Body {
    let text = text.replace(
        "POD",
        "{spec: {containers: [{name: node, resources: {requests: {cpu: 100m}}}]}}",
    );
    serde_json::from_value(crate::yaml::parse(text.as_bytes()).unwrap()).unwrap()
}

fn kind(name: &str) -> &'static Description {
    KINDS.iter().find(|it| it.kind == name).unwrap()
}

fn sizes(roles: &[Role]) -> String {
    Vec::from_iter(roles.iter().map(|it| format!("{}={}", it.name, it.count))).join(" ")
}

#[rstest]
#[case(
    "JobSet",
    "{replicatedJobs: [{name: a, template: {spec: {template: POD}}}, {name: b, replicas: 3, template: {spec: {parallelism: 4, completions: 2, template: POD}}}]}",
    "a=1 b=6"
)]
#[case(
    "JobSet",
    "{replicatedJobs: [{name: a, replicas: 2000000000, template: {spec: {parallelism: 9, template: POD}}}]}",
    "a=2147483647"
)]
#[case(
    "TFJob",
    "{tfReplicaSpecs: {Worker: {replicas: 2, template: POD}, ps: {template: POD}, Chief: {template: POD}}}",
    "chief=1 ps=1 worker=2"
)]
#[case(
    "RayCluster",
    "{headGroupSpec: {template: POD}, workerGroupSpecs: [{groupName: TPU, replicas: 2, numOfHosts: 4, template: POD}]}",
    "head=1 tpu=8"
)]
#[case(
    "RayJob",
    "{submissionMode: K8sJobMode, rayClusterSpec: {headGroupSpec: {template: POD}}}",
    "head=1 submitter=1"
)]
#[case(
    "AppWrapper",
    "{components: [{template: {apiVersion: v1, kind: Service}}, {template: {apiVersion: apps/v1, kind: Deployment, spec: {replicas: 2, template: POD}}}, {podSets: [{path: 'template.spec.roles[0]', replicas: 5}], template: {spec: {roles: [POD]}}}]}",
    "w-0=2 w-1=5"
)]
fn each_role_is_a_pod_set(#[case] name: &str, #[case] spec: &str, #[case] expected: &str) {
    let job = body(&format!("{{metadata: {{name: w}}, spec: {spec}}}"));
    assert_eq!(
        sizes(&(kind(name).roles)(&job, &Stores::default()).unwrap()),
        expected
    );
}

#[rstest]
#[case("{numNodes: 2, torch: {}}", "{}", "launcher=2 node=1")]
#[case("{numNodes: 2, torch: {}}", "{numNodes: 5}", "launcher=5 node=1")]
#[case("{numNodes: 1, mpi: {}}", "{numNodes: 5}", "launcher=1 node=5")]
#[case(
    "{numNodes: 1, mpi: {runLauncherAsNode: true}}",
    "{numNodes: 5}",
    "launcher=1 node=4"
)]
fn a_train_job_sizes_the_jobs_of_its_runtime(
    #[case] policy: &str,
    #[case] trainer: &str,
    #[case] expected: &str,
) {
    let launcher = "{name: launcher, template: {metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}}, spec: {template: POD}}}";
    let runtime = body(&format!(
        "{{spec: {{mlPolicy: {policy}, template: {{spec: {{replicatedJobs: [{launcher}, {{name: node, template: {{spec: {{template: POD}}}}}}]}}}}}}}}"
    ));
    let (stores, metadata) = (
        Stores::default(),
        json!({"name": "r", "resourceVersion": "1"}),
    );
    let job = body(&format!(
        "{{spec: {{runtimeRef: {{name: r}}, trainer: {trainer}}}}}"
    ));
    assert!(
        (kind("TrainJob").roles)(&job, &stores)
            .unwrap_err()
            .contains("not found")
    );
    let runtime =
        serde_json::from_value(json!({"metadata": metadata, "spec": runtime.spec})).unwrap();
    stores
        .of::<train_job::ClusterTrainingRuntime>()
        .apply_response(runtime);
    assert_eq!(
        sizes(&(kind("TrainJob").roles)(&job, &stores).unwrap()),
        expected
    );
}

#[rstest]
#[case("{requests: {cpu: 100m, memory: 1Gi}}", json!({"cpu": "200m", "memory": "1Gi"}))]
#[case("{limits: {cpu: 2}}", json!({"memory": "256Mi"}))]
fn a_fault_tolerant_head_is_raised_and_never_lowered(
    #[case] resources: &str,
    #[case] requests: Value,
) {
    let cluster = body(&format!(
        "{{spec: {{gcsFaultToleranceOptions: {{}}, headGroupSpec: {{template: {{spec: {{containers: [{{resources: {resources}}}]}}}}}}}}}}"
    ));
    let roles = (kind("RayCluster").roles)(&cluster, &Stores::default()).unwrap();
    assert_eq!(
        roles[0].template["spec"]["containers"][0]["resources"]["requests"],
        requests
    );
}

#[rstest]
fn no_malformed_object_stops_the_manager(
    #[values(
        "1",
        "[]",
        "[1]",
        "{a: 1}",
        "[{template: 1, podSets: [1]}]",
        "{Launcher: 1, Worker: {template: 1}}"
    )]
    value: &str,
) {
    let fields = [
        "replicatedJobs",
        "runtimePatches",
        "mpiReplicaSpecs",
        "rayClusterSpec",
        "headGroupSpec",
        "workerGroupSpecs",
        "components",
        "runPolicy",
    ];
    let spec = fields.map(|it| format!("{it}: {value}")).join(", ");
    for text in [
        format!("{{spec: {value}, status: {value}}}"),
        format!("{{spec: {{submissionMode: SidecarMode, {spec}}}}}"),
    ] {
        for kind in KINDS {
            let mut job = body(&text);
            let roles = (kind.roles)(&job, &Stores::default()).unwrap_or_default();
            (kind.validate)(&mut FieldErrors::default(), &job);
            (kind.prepare)(&mut job.spec);
            let changes = Vec::from_iter(roles.iter().map(|_| PodChanges::default()));
            (kind.start)(&mut job.spec, &roles, &changes).unwrap();
            (kind.restore)(
                &mut job.spec,
                &roles,
                &Vec::from_iter(roles.iter().map(Role::pod_set)),
            );
            assert_eq!((kind.state)(&job, &roles).end, None);
        }
    }
}
