//! The `floor` target, which does the least that any implementation must do.
//!
//! That is four writes and four events for a Job that waits, and one write and two events for a
//! Workload without a Job. It has no watches, webhooks, queue status or scheduling.

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::{
    BenchError,
    objects::{self, NAMESPACE, condition},
    trial::Trial,
};
use crate::client::{Api, ApiError, Deletion, Filter, Write};
use kueue_conformance_checks::{Object, items, kind, label};

/// Each of these is both a condition type and an event reason.
const ADMISSION: [&str; 2] = ["QuotaReserved", "Admitted"];

/// Object references to a Job and its Workload, and the name of their queue.
pub struct Queued {
    job: Value,
    workload: Value,
    queue: String,
}

/// Stops the API server from calling the manager's admission and conversion webhooks.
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
    Ok(queued.buffer_unordered(trial.clients).try_collect().await?)
}

pub async fn start(trial: &Trial<'_>, queued: Vec<Queued>) -> Result<(), BenchError> {
    let start = async |queued| Ok(start_job(trial.api(), queued).await?);
    let queued = stream::iter(queued).map(Ok);
    queued.try_for_each_concurrent(trial.clients, start).await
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

async fn start_job(api: &Api, queued: Queued) -> Result<(), ApiError> {
    write_admission(api, &queued.workload, &queued.queue, 1).await?;
    let (name, unsuspend) = (&queued.job["name"], json!({"spec": {"suspend": false}}));
    api.patch_unchecked(kind::JOB, NAMESPACE, name.text(), &unsuspend)
        .await?;
    record_admission(api, &queued.workload).await?;
    record(api, &queued.job, "Started").await
}

/// Admits a Workload that has no Job, regardless of quota.
pub async fn admit(api: &Api, workload: &Value, cpu: u32) -> Result<(), ApiError> {
    let (queue, workload) = (workload["spec"]["queueName"].text(), reference(workload));
    write_admission(api, &workload, queue, cpu).await?;
    record_admission(api, &workload).await
}

async fn write_admission(
    api: &Api,
    workload: &Value,
    queue: &str,
    cpu: u32,
) -> Result<(), ApiError> {
    let pods = json!({"name": "main", "count": 1, "flavors": {"cpu": objects::FLAVOR}, "resourceUsage": {"cpu": cpu.to_string()}});
    let admitted = json!({
        "admission": {"clusterQueue": queue, "podSetAssignments": [pods]},
        "conditions": ADMISSION.map(|kind| condition(kind, true, kind)),
    });
    write_status(api, workload, admitted).await
}

async fn record_admission(api: &Api, workload: &Value) -> Result<(), ApiError> {
    for reason in ADMISSION {
        record(api, workload, reason).await?;
    }
    Ok(())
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
