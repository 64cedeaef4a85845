//! Asks the API server who a client is, and whether it may do what it asks.

use std::time::Duration;

use axum::http::{HeaderMap, StatusCode, header};
use k8s_openapi::api::{
    authentication::v1::{TokenReview, TokenReviewSpec, UserInfo},
    authorization::v1::{SubjectAccessReview, SubjectAccessReviewSpec},
};
use kube::{Api, Client, api::PostParams};

use crate::runtime::Object;

const REVIEW_TIMEOUT: Duration = Duration::from_secs(10);

pub fn unavailable(error: impl std::error::Error) -> StatusCode {
    tracing::warn!(%error, "cannot answer a request");
    StatusCode::SERVICE_UNAVAILABLE
}

async fn review<K: Object + serde::Serialize + std::fmt::Debug>(
    client: &Client,
    review: K,
) -> Result<K, StatusCode> {
    let (api, params) = (Api::all(client.clone()), PostParams::default());
    let response = tokio::time::timeout(REVIEW_TIMEOUT, api.create(&params, &review)).await;
    response.map_err(unavailable)?.map_err(unavailable)
}

/// The user whose bearer token the request has.
pub async fn authenticate(client: &Client, headers: &HeaderMap) -> Result<UserInfo, StatusCode> {
    let token = headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "))
        .ok_or(StatusCode::UNAUTHORIZED)?;
    let spec = TokenReviewSpec {
        token: Some(token.to_owned()),
        audiences: None,
    };
    let reviewed = review(
        client,
        TokenReview {
            spec,
            ..TokenReview::default()
        },
    )
    .await?;
    let status = reviewed.status.filter(|it| it.authenticated == Some(true));
    status
        .and_then(|it| it.user)
        .ok_or(StatusCode::UNAUTHORIZED)
}

/// `action` has the attributes of what is asked for.
pub async fn authorize(
    client: &Client,
    user: UserInfo,
    action: SubjectAccessReviewSpec,
) -> Result<(), StatusCode> {
    let spec = SubjectAccessReviewSpec {
        user: user.username,
        uid: user.uid,
        groups: user.groups,
        extra: user.extra,
        ..action
    };
    match review(
        client,
        SubjectAccessReview {
            spec,
            ..SubjectAccessReview::default()
        },
    )
    .await?
    .status
    {
        Some(status) if status.allowed => Ok(()),
        _ => Err(StatusCode::FORBIDDEN),
    }
}
