//! Admission webhooks, at the paths that Kueue uses.

pub mod conversion;
mod deployment;
mod field_errors;
mod integrations;
mod job;
mod pod;
#[cfg(test)]
mod pod_tests;
mod queued;
mod queues;
mod review;
#[cfg(test)]
mod tests;
mod workload;

use std::sync::Arc;

use axum::{
    Router,
    body::Bytes,
    extract::{DefaultBodyLimit, State},
    response::Response,
    routing::{MethodRouter, post},
};
use field_errors::FieldErrors;
use k8s_openapi::api::apps::v1::StatefulSet;
use kube::core::PartialObjectMeta;
use review::{Objects, Refusal, WebhookResult};
use serde_json::json;

use crate::{
    api::{
        ClusterQueue, Cohort, ResourceFlavor, Workload, deployment::Deployment, job::Job, names,
        pod::Pod,
    },
    context::Context,
    runtime::Object,
};

/// Room for the old and the new version of the largest object that the API server accepts.
const MAX_REVIEW_BYTES: usize = 8 << 20;
/// A whole list may be converted in one request.
const MAX_CONVERSION_BYTES: usize = 256 << 20;

pub fn path<K: Object>(action: &str) -> String {
    format!(
        "/{action}-{}-{}-{}",
        K::group(&()).replace('.', "-"),
        K::version(&()),
        K::kind(&()).to_lowercase()
    )
}

macro_rules! ruled_by {
    ($rule:path) => {
        post(async |State(context): State<Arc<Context>>, body: Bytes| {
            review::respond(body, |objects| $rule(&context, objects)).await
        })
    };
}

pub fn router(context: Arc<Context>) -> Router {
    Router::new()
        .route(&path::<Job>("mutate"), ruled_by!(integrations::default_job))
        .route(
            &path::<Job>("validate"),
            ruled_by!(integrations::validate_job),
        )
        .route(&path::<Pod>("mutate"), ruled_by!(integrations::default_pod))
        .route(
            &path::<Pod>("validate"),
            ruled_by!(integrations::validate_pod),
        )
        .route(
            &path::<Deployment>("mutate"),
            ruled_by!(integrations::default_deployment),
        )
        .route(
            &path::<Deployment>("validate"),
            ruled_by!(integrations::validate_deployment),
        )
        .route(
            &path::<StatefulSet>("validate"),
            validator(deployment::refuse_stateful_set),
        )
        .route(&path::<ClusterQueue>("mutate"), post(add_finalizer))
        .route(&path::<ResourceFlavor>("mutate"), post(add_finalizer))
        .route(
            &path::<ClusterQueue>("validate"),
            validator(queues::cluster_queue),
        )
        .route(&path::<Cohort>("validate"), validator(queues::cohort))
        .route(
            &path::<ResourceFlavor>("validate"),
            validator(queues::flavor),
        )
        .route(&path::<Workload>("validate"), validator(workload::validate))
        .layer(DefaultBodyLimit::max(MAX_REVIEW_BYTES))
        .route(
            conversion::PATH,
            post(conversion::respond).layer(DefaultBodyLimit::max(MAX_CONVERSION_BYTES)),
        )
        .with_state(context)
}

fn check_fields(check: impl FnOnce(&mut FieldErrors)) -> WebhookResult {
    let mut errors = FieldErrors::default();
    check(&mut errors);
    if errors.is_empty() {
        Ok(Vec::new())
    } else {
        Err(errors.to_string())
    }
}

fn validator<K: Object>(
    validate: fn(&mut FieldErrors, &K, Option<&K>),
) -> MethodRouter<Arc<Context>> {
    post(move |body| {
        review::respond(body, move |objects: Objects<K>| async move {
            let (new, old) = objects.map_err(Refusal::Invalid)?;
            let mut errors = FieldErrors::default();
            validate(&mut errors, &new, old.as_ref());
            if errors.is_empty() {
                Ok(Vec::new())
            } else {
                Err(Refusal::from(errors))
            }
        })
    })
}

/// Reads only the metadata, so that a fault elsewhere is reported by the schema.
async fn add_finalizer(body: Bytes) -> Response {
    let rule = async |objects: Objects<PartialObjectMeta<ClusterQueue>>| {
        let mut finalizers = objects?.0.metadata.finalizers.unwrap_or_default();
        finalizers.retain(|name| name != names::IN_USE_FINALIZER);
        finalizers.push(names::IN_USE_FINALIZER.to_owned());
        let add = json!({"op": "add", "path": "/metadata/finalizers", "value": finalizers});
        WebhookResult::Ok(vec![add])
    };
    review::respond(body, rule).await
}
