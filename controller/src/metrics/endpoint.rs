//! Serves `/metrics` to clients whose bearer token the API server authorizes for that path.

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::IntoResponse,
    routing::get,
};
use k8s_openapi::api::authorization::v1::{NonResourceAttributes, SubjectAccessReviewSpec};

use crate::{access, cache::CacheState, context::Context};

const PATH: &str = "/metrics";
const FORMAT: &str = "text/plain; version=0.0.4; charset=utf-8";

pub fn router(context: Arc<Context>) -> Router {
    Router::new().route(PATH, get(scrape)).with_state(context)
}

async fn scrape(
    State(context): State<Arc<Context>>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, StatusCode> {
    let user = access::authenticate(&context.client, &headers).await?;
    let action = SubjectAccessReviewSpec {
        non_resource_attributes: Some(NonResourceAttributes {
            path: Some(PATH.to_owned()),
            verb: Some("get".to_owned()),
        }),
        ..SubjectAccessReviewSpec::default()
    };
    access::authorize(&context.client, user, action).await?;
    let snapshot = context
        .cache
        .get()
        .map(|it| it.read(CacheState::snapshot))
        .unwrap_or_default();
    let with_resources = context.config.metrics.enable_cluster_queue_resources;
    let text = (context.metrics.render(&snapshot, with_resources)).map_err(access::unavailable)?;
    Ok(([(header::CONTENT_TYPE, FORMAT)], text))
}
