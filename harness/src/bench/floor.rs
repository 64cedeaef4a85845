//! The least that any implementation must do for the backlog: four writes and four events for each
//! Job, with no watch, no webhook, no queue status and no decision.

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::{
    BenchError,
    objects::{self, NAMESPACE, condition},
    trial::{CLIENTS, Trial},
};
use crate::api::{Api, ApiError, Deletion, Filter, Object, Write, items, kind, label};

/// A Job and its Workload, as events refer to them.
pub struct Queued {
    job: Value,
    workload: Value,
    queue: String,
}

/// Stops the API server from calling the manager, for admission or for conversion.
pub async fn detach_manager(api: &Api) -> Result<(), ApiError> {
    for kind in [kind::MUTATING_WEBHOOKS, kind::VALIDATING_WEBHOOKS] {
        for webhooks in api.list(kind, &Filter::default()).await?.items {
            api.delete(kind, &webhooks, Deletion::Background).await?;
        }
    }
    for crd in api.list(kind::CRD, &Filter::default()).await?.items {
        if crd["spec"]["conversion"]["strategy"] == "Webhook" {
            let versions = items(&crd["spec"]["versions"]).iter();
            let stored: Vec<_> = versions.filter(|it| it["storage"] == true).collect();
            let patch = json!({"metadata": {"name": crd.name()}, "spec": {"conversion": null, "versions": stored}});
            api.write(Write::MergePatch, kind::CRD, patch).await?;
        }
    }
    Ok(())
}

pub async fn submit_and_queue(trial: &Trial<'_>, count: usize) -> Result<Vec<Queued>, BenchError> {
    let queued = stream::iter(0..count).map(async |number| {
        let job = objects::job(number);
        let job = trial.write(Write::Create, kind::JOB, job).await?;
        queue(trial.api(), &job, objects::queue(number)).await
    });
    Ok(queued.buffer_unordered(CLIENTS).try_collect().await?)
}

pub async fn start(trial: &Trial<'_>, queued: Vec<Queued>) -> Result<(), BenchError> {
    let start = async |queued| Ok(admit(trial.api(), queued).await?);
    let queued = stream::iter(queued).map(Ok);
    queued.try_for_each_concurrent(CLIENTS, start).await
}

async fn queue(api: &Api, job: &Value, queue: String) -> Result<Queued, ApiError> {
    let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": job.name(), "uid": job.uid(), "controller": true, "blockOwnerDeletion": true});
    let workload = json!({
        "apiVersion": format!("{}/{}", kind::WORKLOAD.group, kind::WORKLOAD.version), "kind": "Workload",
        "metadata": {
            "name": job.name(), "labels": {label::JOB_UID: job.uid()},
            "ownerReferences": [owner], "finalizers": ["kueue.x-k8s.io/resource-in-use"],
        },
        "spec": {"queueName": queue, "priority": 0, "podSets": [{"name": "main", "count": 1, "template": job["spec"]["template"]}]},
    });
    let workload = api
        .create_unchecked(kind::WORKLOAD, NAMESPACE, &workload)
        .await?;
    let (job, workload) = (reference(job), reference(&workload));
    record(api, &job, "CreatedWorkload").await?;
    let waits = json!({"conditions": [condition("QuotaReserved", false, "Inadmissible")]});
    write_status(api, &workload, waits).await?;
    Ok(Queued {
        job,
        workload,
        queue,
    })
}

async fn admit(
    api: &Api,
    Queued {
        job,
        workload,
        queue,
    }: Queued,
) -> Result<(), ApiError> {
    const CONDITIONS: [&str; 2] = ["QuotaReserved", "Admitted"];
    let pods = json!({"name": "main", "count": 1, "flavors": {"cpu": objects::FLAVOR}, "resourceUsage": {"cpu": "1"}});
    let admitted = json!({
        "admission": {"clusterQueue": queue, "podSetAssignments": [pods]},
        "conditions": CONDITIONS.map(|kind| condition(kind, true, kind)),
    });
    write_status(api, &workload, admitted).await?;
    let unsuspend = json!({"spec": {"suspend": false}});
    api.patch_unchecked(kind::JOB, NAMESPACE, job["name"].text(), &unsuspend)
        .await?;
    for reason in CONDITIONS {
        record(api, &workload, reason).await?;
    }
    record(api, &job, "Started").await
}

fn reference(object: &Value) -> Value {
    json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "namespace": NAMESPACE, "name": object.name(), "uid": object.uid()})
}

async fn write_status(api: &Api, workload: &Value, status: Value) -> Result<(), ApiError> {
    let path = format!("{}/status", workload["name"].text());
    api.patch_unchecked(kind::WORKLOAD, NAMESPACE, &path, &json!({"status": status}))
        .await
}

async fn record(api: &Api, subject: &Value, reason: &str) -> Result<(), ApiError> {
    let event = json!({
        "metadata": {"name": format!("{}.{}", subject["name"].text(), reason.to_lowercase())},
        "involvedObject": subject, "type": "Normal", "reason": reason, "message": "Written by the benchmark",
        "source": {"component": "floor"}, "firstTimestamp": objects::now(), "lastTimestamp": objects::now(), "count": 1,
    });
    let created = api.create_unchecked(kind::EVENT, NAMESPACE, &event);
    created.await.map(drop)
}
