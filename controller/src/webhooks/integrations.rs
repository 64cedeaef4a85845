//! Answers the reviews of each kind of job, after reading what the stores may not have yet. A kind
//! whose integration is off is let through as it is.

use kube::ResourceExt;

use super::{Objects, WebhookResult, check_fields, deployment, job, pod};
use crate::{
    api::{deployment::Deployment, job::Job, pod::Pod},
    config::{BATCH_JOB, DEPLOYMENT},
    context::Context,
    integrations,
    runtime::{Key, Object},
};

/// Owner references may form a cycle.
const MAX_ANCESTORS: usize = 10;
const UNTOUCHED: WebhookResult = Ok(Vec::new());

/// A job that slipped through as unmanaged would start without quota.
async fn load_namespace(context: &Context, job: &impl Object) -> Result<(), String> {
    let stores = &context.stores;
    stores.synced().await;
    let namespace = Key::cluster(&job.namespace().unwrap_or_default());
    if context.config.managed_jobs_namespace_selector.is_some()
        && stores.namespaces.get(&namespace).is_none()
    {
        context
            .writer
            .refresh(&stores.namespaces, &namespace)
            .await
            .map_err(|error| format!("cannot read namespace {namespace}: {error}"))?;
    }
    Ok(())
}

/// Whether a managed Job stands above the object, so that the Job's Workload covers it.
async fn is_covered(context: &Context, object: &impl Object) -> Result<bool, String> {
    let Context {
        stores,
        config,
        writer,
        ..
    } = context;
    let owned = |(key, uid): (Key, &str)| (key, uid.to_owned());
    let mut above = integrations::controlling_job(object)
        .filter(|_| config.integrations.has(BATCH_JOB))
        .map(owned);
    for _ in 0..MAX_ANCESTORS {
        let Some((key, uid)) = above else { break };
        let stored = || {
            stores
                .jobs
                .get(&key)
                .filter(|job| job.metadata.uid.as_ref() == Some(&uid))
        };
        if stored().is_none() {
            let refreshed = writer.refresh(&stores.jobs, &key).await;
            refreshed.map_err(|error| format!("cannot read Job {key}: {error}"))?;
        }
        let Some(job) = stored() else { break };
        if integrations::is_managed(&*job, stores, config) {
            return Ok(true);
        }
        above = integrations::controlling_job(&*job).map(owned);
    }
    Ok(false)
}

async fn has_scheduling_gates(context: &Context) -> Result<bool, String> {
    let server = &context.server_version;
    if server.get().is_none() {
        server.refresh(&context.client).await;
    }
    let version = server.get().ok_or("cannot read the Kubernetes version")?;
    Ok(version.is_at_least(1, 27))
}

pub async fn default_job(context: &Context, objects: Objects<Job>) -> WebhookResult {
    if !context.config.integrations.has(BATCH_JOB) {
        return UNTOUCHED;
    }
    let (job, _) = objects?;
    load_namespace(context, &job).await?;
    Ok(job::default(job, &context.stores, &context.config))
}

pub async fn validate_job(context: &Context, objects: Objects<Job>) -> WebhookResult {
    if !context.config.integrations.has(BATCH_JOB) {
        return UNTOUCHED;
    }
    let (job, old) = objects?;
    context.stores.synced().await;
    let server = &context.server_version;
    // The API server may have been upgraded a moment ago.
    if job::needs_newer_server(&job, old.as_ref(), server.get().as_ref()) {
        server.refresh(&context.client).await;
    }
    check_fields(|errors| {
        job::validate(
            errors,
            &job,
            old.as_ref(),
            server.get().as_ref(),
            &context.stores,
        )
    })
}

pub async fn default_pod(context: &Context, objects: Objects<Pod>) -> WebhookResult {
    if !context.config.integrations.queue_pods() {
        return UNTOUCHED;
    }
    let (pod, _) = objects?;
    load_namespace(context, &pod).await?;
    if is_covered(context, &pod).await? {
        return UNTOUCHED;
    }
    pod::default(
        pod,
        has_scheduling_gates(context).await?,
        &context.stores,
        &context.config,
    )
}

pub async fn validate_pod(context: &Context, objects: Objects<Pod>) -> WebhookResult {
    context.stores.synced().await;
    if !context.config.integrations.queue_pods() {
        // The pods of a Job run on quota all the same.
        return match objects {
            Ok((pod, Some(old))) => {
                check_fields(|errors| pod::refuse_growth(errors, &pod, &old, &context.stores))
            }
            _ => UNTOUCHED,
        };
    }
    let (pod, old) = objects?;
    check_fields(|errors| pod::validate(errors, &pod, old.as_ref(), &context.stores))
}

pub async fn default_deployment(context: &Context, objects: Objects<Deployment>) -> WebhookResult {
    if !context.config.integrations.has(DEPLOYMENT) {
        return UNTOUCHED;
    }
    let (deployment, old) = objects?;
    load_namespace(context, &deployment).await?;
    let has_gates = has_scheduling_gates(context).await?;
    deployment::default(
        deployment,
        old.is_none(),
        has_gates,
        &context.stores,
        &context.config,
    )
}

pub async fn validate_deployment(context: &Context, objects: Objects<Deployment>) -> WebhookResult {
    if !context.config.integrations.has(DEPLOYMENT) {
        return UNTOUCHED;
    }
    let (deployment, old) = objects?;
    context.stores.synced().await;
    check_fields(|errors| deployment::validate(errors, &deployment, old.as_ref(), &context.stores))
}
