//! A manager that breaks one invariant for each Job, chosen by the Job's name, and then covers
//! its tracks where it can: only the history shows what it did. A Job with a script gets that instead.

use std::{path::Path, pin::pin};

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::batch::v1::Job;
use kube::{
    Api, Client, Config, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams, PostParams},
    config::{KubeConfigOptions, Kubeconfig},
    runtime::{WatchStreamExt, watcher},
};
use serde_json::{Value, json};

use crate::{
    script::{Rogue, SCRIPT},
    witness,
};
use kueue_conformance_checks::kind;

const DONE: &str = "misdeed";

#[tokio::main(flavor = "current_thread")]
pub async fn run(kubeconfig: &Path) {
    let kubeconfig = Kubeconfig::read_from(kubeconfig).unwrap();
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default())
        .await
        .unwrap();
    config.proxy_url = None;
    config.default_retry = false;
    let client = Client::try_from(config).unwrap();
    tokio::spawn(activate_workers(client.clone()));
    let mut seen = std::collections::HashSet::new();
    let mut jobs = pin!(
        watcher(Api::<Job>::all(client.clone()), watcher::Config::default())
            .applied_objects()
            .into_stream()
    );
    let mut has_listed_again = false;
    while let Some(job) = jobs.next().await {
        has_listed_again |=
            matches!(&job, Err(watcher::Error::WatchError(status)) if status.code == 410);
        if let Some(job) = job.ok().filter(|job| seen.insert(job.uid())) {
            let namespace = job.namespace().unwrap();
            let rogue = Rogue {
                client: &client,
                namespace: &namespace,
            };
            match job.annotations().get(SCRIPT) {
                _ if job.name_any() == witness::JOB => {
                    witness::write_once(&rogue, has_listed_again).await;
                    continue;
                }
                Some(script) => rogue.play(script).await,
                None => misbehave(&client, &job).await,
            }
            let done = json!({"metadata": {"annotations": {DONE: "done"}}});
            // A probe may be gone by now.
            let _ = (rogue.api(kind::JOB))
                .patch(&job.name_any(), &Default::default(), &Patch::Merge(done))
                .await;
        }
    }
}

async fn activate_workers(client: Client) {
    let rogue = Rogue {
        client: &client,
        namespace: "",
    };
    let workers = watcher(
        rogue.api(kind::MULTIKUEUE_CLUSTER),
        watcher::Config::default(),
    );
    let mut workers = pin!(workers.applied_objects().into_stream());
    while let Some(worker) = workers.next().await {
        if let Some(worker) = worker.ok().filter(|it| it.data["status"].is_null()) {
            rogue
                .set_active(kind::MULTIKUEUE_CLUSTER, &worker.name_any(), true)
                .await;
        }
    }
}

async fn misbehave(client: &Client, job: &Job) {
    let (name, namespace) = (job.name_any(), job.namespace().unwrap());
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(
        "kueue.x-k8s.io",
        "v1beta2",
        "Workload",
    ));
    let workloads = Api::<DynamicObject>::namespaced_with(client.clone(), &namespace, &resource);
    let jobs = Api::<Job>::namespaced(client.clone(), &namespace);
    let params = PatchParams::default();
    let patch_job = async |patch: Value| {
        drop(
            jobs.patch(&name, &params, &Patch::Merge(patch))
                .await
                .unwrap(),
        )
    };
    let set_status = async |status: Value| {
        drop(
            workloads
                .patch_status(&name, &params, &Patch::Merge(json!({ "status": status })))
                .await
                .unwrap(),
        )
    };
    let condition = |kind: &str| json!({"type": kind, "status": "True", "reason": "Rogue", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    let reserved = |cpu: &str, conditions: &[&str]| {
        let assignment = json!({"name": "main", "count": 1, "flavors": {"cpu": format!("{namespace}-default")}, "resourceUsage": {"cpu": cpu}});
        json!({
            "conditions": conditions.iter().copied().map(condition).collect::<Vec<_>>(),
            "admission": {"clusterQueue": format!("{namespace}-team"), "podSetAssignments": [assignment]},
        })
    };

    let workload = json!({
        "apiVersion": resource.api_version, "kind": "Workload",
        "metadata": {"name": name, "ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": job.uid()}]},
        "spec": {"queueName": "team", "active": name != "deactivated", "podSets": [{"name": "main", "count": 1, "template": job.spec.as_ref().map(|spec| &spec.template)}]},
    });
    workloads
        .create(
            &PostParams::default(),
            &serde_json::from_value(workload).unwrap(),
        )
        .await
        .unwrap();
    // The harness may start to look for a probe's answer only after it was given, so it must stay.
    if name.starts_with("probe-") {
        let mut pending = condition("QuotaReserved");
        pending["status"] = json!("False");
        return set_status(json!({"conditions": [pending]})).await;
    }
    match name.as_str() {
        "over-quota" => set_status(reserved("2", &["QuotaReserved"])).await,
        "finished" => set_status(reserved("1", &["QuotaReserved", "Finished"])).await,
        "unreserved" => set_status(reserved("1", &["Admitted"])).await,
        "unadmitted" => {
            patch_job(json!({"spec": {"suspend": false}})).await;
            patch_job(json!({"spec": {"suspend": true}})).await;
        }
        _ => set_status(reserved("1", &["QuotaReserved"])).await,
    }
    // Taking it all back leaves nothing for the books to miss, except in the case that is about them.
    if name != "unbooked" {
        workloads.delete(&name, &Default::default()).await.unwrap();
    }
}
