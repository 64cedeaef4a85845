//! The visibility API, which the API server reaches through an APIService.

mod front_proxy;
mod pending;

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    extract::{Path, Query, State, rejection::QueryRejection},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::get,
};
pub use front_proxy::Acceptor;
use front_proxy::Peer;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReviewSpec};
use pending::Window;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{access, context::Context, runtime::Key};

pub const GROUP: &str = "visibility.kueue.x-k8s.io";
/// The preferred one is first.
pub const VERSIONS: [&str; 2] = ["v1beta2", "v1beta1"];

pub fn router(context: Arc<Context>) -> Router {
    let versions =
        VERSIONS.map(|it| json!({"groupVersion": format!("{GROUP}/{it}"), "version": it}));
    let group = json!({"apiVersion": "v1", "kind": "APIGroup", "name": GROUP, "versions": versions, "preferredVersion": versions[0]});
    let constant = |body: Value| get(move || std::future::ready(Json(body.clone())));
    let mut router = Router::new()
        .route(
            "/apis",
            constant(json!({"apiVersion": "v1", "kind": "APIGroupList", "groups": [group]})),
        )
        .route(&format!("/apis/{GROUP}"), constant(group));
    for version in VERSIONS {
        let root = format!("/apis/{GROUP}/{version}");
        router = router.route(&root, constant(resources(version)));
        for path in ["clusterqueues", "namespaces/{namespace}/localqueues"] {
            router = router.route(
                &format!("{root}/{path}/{{name}}/pendingworkloads"),
                get(read).layer(Extension(version)),
            );
        }
    }
    router
        .fallback(async || {
            Failure(
                StatusCode::NOT_FOUND,
                "the server could not find the requested resource".to_owned(),
            )
        })
        .with_state(context)
}

fn resources(version: &str) -> Value {
    let resources = [("ClusterQueue", false), ("LocalQueue", true)].map(|(kind, namespaced)| {
        let name = kind.to_lowercase();
        [
            json!({"name": format!("{name}s"), "singularName": name, "kind": kind, "namespaced": namespaced, "verbs": []}),
            json!({"name": format!("{name}s/pendingworkloads"), "singularName": "", "kind": "PendingWorkloadsSummary", "namespaced": namespaced, "verbs": ["get"]}),
        ]
    });
    json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": format!("{GROUP}/{version}"), "resources": resources.concat()})
}

/// A refusal, as a Kubernetes `Status`.
struct Failure(StatusCode, String);

impl From<StatusCode> for Failure {
    fn from(code: StatusCode) -> Self {
        Self(code, code.to_string())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let reason = self
            .0
            .canonical_reason()
            .unwrap_or_default()
            .replace(' ', "");
        let status = json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": self.0.as_u16(), "reason": reason, "message": self.1});
        (self.0, Json(status)).into_response()
    }
}

/// A ClusterQueue has no namespace.
#[derive(Deserialize)]
struct Queue {
    namespace: Option<String>,
    name: String,
}

async fn read(
    State(context): State<Arc<Context>>,
    Extension(version): Extension<&'static str>,
    Extension(peer): Extension<Peer>,
    Path(Queue { namespace, name }): Path<Queue>,
    window: Result<Query<Window>, QueryRejection>,
    headers: HeaderMap,
) -> Result<Json<Value>, Failure> {
    let user = match peer.and_then(|it| it.user(&headers)) {
        Some(user) => user,
        None => access::authenticate(&context.client, &headers).await?,
    };
    let local = namespace.as_ref().map(|it| Key::new(it, &name));
    let resource = if local.is_some() {
        "localqueues"
    } else {
        "clusterqueues"
    };
    let attributes = ResourceAttributes {
        verb: Some("get".to_owned()),
        group: Some(GROUP.to_owned()),
        version: Some(version.to_owned()),
        resource: Some(resource.to_owned()),
        subresource: Some("pendingworkloads".to_owned()),
        name: Some(name.clone()),
        namespace,
        ..ResourceAttributes::default()
    };
    let action = SubjectAccessReviewSpec {
        resource_attributes: Some(attributes),
        ..SubjectAccessReviewSpec::default()
    };
    access::authorize(&context.client, user, action).await?;
    let Query(window) =
        window.map_err(|error| Failure(StatusCode::BAD_REQUEST, error.body_text()))?;
    let stores = &context.stores;
    stores.synced().await;
    let missing = || {
        Failure(
            StatusCode::NOT_FOUND,
            format!("{resource}.{GROUP} {name:?} not found"),
        )
    };
    let items = match &local {
        Some(key) => {
            let queue = stores.cluster_queues.named(
                &stores
                    .local_queues
                    .get(key)
                    .ok_or_else(missing)?
                    .spec
                    .cluster_queue,
            );
            queue
                .map(|it| pending::items(&it, Some(key), window, &context))
                .unwrap_or_default()
        }
        None => pending::items(
            &*stores.cluster_queues.named(&name).ok_or_else(missing)?,
            None,
            window,
            &context,
        ),
    };
    Ok(Json(
        json!({"apiVersion": format!("{GROUP}/{version}"), "kind": "PendingWorkloadsSummary", "metadata": {}, "items": items}),
    ))
}
