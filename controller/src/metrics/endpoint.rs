//! Serves `/metrics` to clients whose bearer token the API server authorizes for that path.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::IntoResponse,
    routing::get,
};
use k8s_openapi::api::{
    authentication::v1::{TokenReview, TokenReviewSpec},
    authorization::v1::{NonResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
};
use kube::{Api, Client, api::PostParams};

use crate::context::Context;

const PATH: &str = "/metrics";
const FORMAT: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const REVIEW_TIMEOUT: Duration = Duration::from_secs(10);

pub fn router(context: Arc<Context>) -> Router {
    Router::new().route(PATH, get(scrape)).with_state(context)
}

async fn scrape(
    State(context): State<Arc<Context>>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, StatusCode> {
    let token = headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "))
        .ok_or(StatusCode::UNAUTHORIZED)?;
    tokio::time::timeout(REVIEW_TIMEOUT, authorize(&context.client, token))
        .await
        .map_err(unavailable)??;
    let with_resources = context.config.metrics.enable_cluster_queue_resources;
    let text = context
        .metrics
        .render(with_resources)
        .map_err(unavailable)?;
    Ok(([(header::CONTENT_TYPE, FORMAT)], text))
}

fn unavailable(error: impl std::error::Error) -> StatusCode {
    tracing::warn!(%error, "cannot answer a request for metrics");
    StatusCode::SERVICE_UNAVAILABLE
}

async fn authorize(client: &Client, token: &str) -> Result<(), StatusCode> {
    let params = PostParams::default();
    let review = TokenReview {
        spec: TokenReviewSpec {
            token: Some(token.to_owned()),
            audiences: None,
        },
        ..TokenReview::default()
    };
    let response = Api::all(client.clone()).create(&params, &review).await;
    let user = (response.map_err(unavailable)?.status)
        .filter(|status| status.authenticated == Some(true))
        .and_then(|status| status.user)
        .ok_or(StatusCode::UNAUTHORIZED)?;
    let review = SubjectAccessReview {
        spec: SubjectAccessReviewSpec {
            user: user.username,
            uid: user.uid,
            groups: user.groups,
            extra: user.extra,
            non_resource_attributes: Some(NonResourceAttributes {
                path: Some(PATH.to_owned()),
                verb: Some("get".to_owned()),
            }),
            resource_attributes: None,
        },
        ..SubjectAccessReview::default()
    };
    let response = Api::all(client.clone()).create(&params, &review).await;
    match response.map_err(unavailable)?.status {
        Some(status) if status.allowed => Ok(()),
        _ => Err(StatusCode::FORBIDDEN),
    }
}
