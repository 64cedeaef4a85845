//! Admission webhooks, at the paths that Kueue uses.

pub mod conversion;
mod deployment;
mod faults;
mod integrations;
mod job;
mod pod;
#[cfg(test)]
mod pod_tests;
mod queued;
mod queues;
#[cfg(test)]
mod tests;
mod workload;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, State},
    routing::{MethodRouter, post},
};
use faults::Faults;
use k8s_openapi::api::apps::v1::StatefulSet;
use kube::api::ObjectMeta;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use crate::{
    api::{
        ClusterQueue, Cohort, ResourceFlavor, Workload, deployment::Deployment, job::Job, names,
        pod::Pod,
    },
    controllers::Context,
    runtime::{Object, decode},
};

/// Room for the old and the new version of the largest object that the API server accepts.
const MAX_REVIEW_BYTES: usize = 8 << 20;
/// A whole list may be converted in one request.
const MAX_CONVERSION_BYTES: usize = 256 << 20;

#[derive(Deserialize)]
struct Review {
    request: Request,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    uid: String,
    namespace: Option<String>,
    object: Box<RawValue>,
    old_object: Option<Box<RawValue>>,
}

/// JSON patch operations for an allowed object, or the reason for its refusal.
type Ruling = Result<Vec<Value>, String>;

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
        post(
            async |State(context): State<Arc<Context>>, Json(Review { request }): Json<Review>| {
                request.answer($rule(&context, &request).await)
            },
        )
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
            post(conversion::answer).layer(DefaultBodyLimit::max(MAX_CONVERSION_BYTES)),
        )
        .with_state(context)
}

impl Request {
    /// The object and, in an update, its old version.
    fn objects<K: Object>(&self) -> Result<(K, Option<K>), String> {
        let mut new: K = decode(self.object.get()).or_else(|_| {
            // Slower, but it names the field.
            let mut json = serde_json::Deserializer::from_str(self.object.get());
            serde_path_to_error::deserialize(&mut json)
                .map_err(|error| format!("{}: Invalid value: {}", error.path(), error.inner()))
        })?;
        new.meta_mut().namespace.clone_from(&self.namespace);
        Ok((
            new,
            self.old_object
                .as_ref()
                .and_then(|old| decode(old.get()).ok()),
        ))
    }

    fn answer(&self, ruling: Ruling) -> Json<Value> {
        let mut response = json!({"uid": self.uid, "allowed": ruling.is_ok()});
        match ruling {
            Ok(operations) if operations.is_empty() => {}
            Ok(operations) => {
                response["patchType"] = "JSONPatch".into();
                response["patch"] = json!(k8s_openapi::ByteString(
                    Value::from(operations).to_string().into_bytes()
                ));
            }
            Err(message) => {
                response["status"] = json!({"code": 403, "reason": "Forbidden", "message": message})
            }
        }
        Json(
            json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}),
        )
    }
}

fn judge(check: impl FnOnce(&mut Faults)) -> Ruling {
    let mut faults = Faults::default();
    check(&mut faults);
    if faults.is_empty() {
        Ok(Vec::new())
    } else {
        Err(faults.to_string())
    }
}

fn validator<K: Object>(validate: fn(&mut Faults, &K, Option<&K>)) -> MethodRouter<Arc<Context>> {
    post(move |Json(Review { request }): Json<Review>| async move {
        request.answer(
            request
                .objects()
                .and_then(|(new, old)| judge(|faults| validate(faults, &new, old.as_ref()))),
        )
    })
}

async fn add_finalizer(Json(Review { request }): Json<Review>) -> Json<Value> {
    #[derive(Deserialize)]
    struct Envelope {
        metadata: ObjectMeta,
    }
    let envelope =
        serde_json::from_str::<Envelope>(request.object.get()).map_err(|error| error.to_string());
    request.answer(envelope.map(|envelope| {
        let mut finalizers = envelope.metadata.finalizers.unwrap_or_default();
        finalizers.retain(|name| name != names::IN_USE_FINALIZER);
        finalizers.push(names::IN_USE_FINALIZER.to_owned());
        vec![json!({"op": "add", "path": "/metadata/finalizers", "value": finalizers})]
    }))
}
