//! The webhook server, and the webhooks for Kueue's own kinds. Those for jobs are in `integrations`.

pub mod any_job;
pub mod conversion;
mod definition;
mod field_errors;
mod queues;
mod review;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
pub mod topology;
mod workload;

use std::{collections::BTreeMap, sync::Arc};

use axum::{Router, body::Bytes, extract::DefaultBodyLimit, response::Response, routing::post};
pub use definition::{Action, Webhook};
pub use field_errors::FieldErrors;
use kube::core::PartialObjectMeta;
use review::Parsed;
pub use review::{AdmissionRequest, User, WebhookResult};

use crate::{
    api::{ClusterQueue, ResourceFlavor, names},
    context::Context,
    integrations,
};

/// Enough for the old and the new version of the largest object that the API server accepts.
const MAX_REVIEW_BYTES: usize = 8 << 20;
/// A whole list may be converted in one request.
const MAX_CONVERSION_BYTES: usize = 256 << 20;

/// Every admission webhook, whether or not its integration is enabled.
pub fn all() -> Vec<Webhook> {
    let of_jobs = integrations::ALL.iter().flat_map(|it| it.webhooks.clone());
    of_jobs.chain(of_kueue_kinds()).collect()
}

fn of_kueue_kinds() -> [Webhook; 6] {
    [
        Webhook::new::<ClusterQueue>(Action::Mutate, post(add_finalizer)),
        Webhook::new::<ResourceFlavor>(Action::Mutate, post(add_finalizer)),
        Webhook::checking_fields(queues::cluster_queue),
        Webhook::checking_fields(queues::cohort),
        Webhook::checking_fields(queues::flavor),
        Webhook::checking_fields(workload::validate).also_for_status(),
    ]
}

pub fn router(context: Arc<Context>) -> Router {
    // A map, because the webhook for a subresource has the same path as the one for its object.
    let mut routes = BTreeMap::from(of_kueue_kinds().map(|hook| (hook.path(), hook.route)));
    for integration in integrations::ALL.iter() {
        for hook in &integration.webhooks {
            let route = if integration.is_enabled(&context.config) {
                &hook.route
            } else {
                &hook.disabled_route
            };
            routes.insert(hook.path(), route.clone());
        }
    }
    let convert = post(conversion::respond).layer(DefaultBodyLimit::max(MAX_CONVERSION_BYTES));
    (routes.into_iter())
        .fold(Router::new(), |router, (path, route)| {
            router.route(&path, route)
        })
        .layer(DefaultBodyLimit::max(MAX_REVIEW_BYTES))
        .route(conversion::PATH, convert)
        .with_state(context)
}

/// Allows the object unchanged, unless `check` finds an error.
pub fn check_fields(check: impl FnOnce(&mut FieldErrors)) -> WebhookResult {
    let mut errors = FieldErrors::default();
    check(&mut errors);
    if errors.is_empty() {
        Ok(Vec::new())
    } else {
        Err(errors.to_string())
    }
}

/// Reads only the metadata, so that the schema gets to report an error elsewhere in the object.
async fn add_finalizer(body: Bytes) -> Response {
    let handler = async |request: Parsed<PartialObjectMeta<ClusterQueue>>| {
        let mut finalizers = request?.new.metadata.finalizers.unwrap_or_default();
        finalizers.retain(|name| name != names::IN_USE_FINALIZER);
        finalizers.push(names::IN_USE_FINALIZER.to_owned());
        WebhookResult::Ok(vec![any_job::set("/metadata/finalizers", finalizers)])
    };
    review::respond(body, handler).await
}
