//! Reads an AdmissionReview, and writes the response.

use axum::{
    Json,
    body::Bytes,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use k8s_openapi::ByteString;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::{Value, json, value::RawValue};

use crate::runtime::{Object, WithoutManagedFields, decode};

/// A request to create or update an object.
#[derive(Debug)]
pub struct AdmissionRequest<K> {
    pub new: K,
    /// `None` for a creation, and if the stored object is unreadable.
    pub old: Option<K>,
    pub user: User,
}

/// Who sent a request, as the API server has authenticated them.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct User {
    username: String,
    groups: Vec<String>,
}

impl User {
    /// Kubernetes' controllers act as the controller manager, or each as a ServiceAccount of its own.
    pub fn is_kubernetes_controller(&self) -> bool {
        self.username == "system:kube-controller-manager"
            || self
                .username
                .starts_with("system:serviceaccount:kube-system:")
    }

    pub fn is_service_account(&self) -> bool {
        self.username.starts_with("system:serviceaccount:")
    }

    pub fn is_superuser(&self) -> bool {
        self.groups.iter().any(|group| group == "system:masters")
    }
}

/// The request, or why its object is unreadable.
pub type Parsed<K> = Result<AdmissionRequest<K>, String>;

/// JSON patch operations for an allowed object, or the reason for its refusal.
pub type WebhookResult = Result<Vec<Value>, String>;

/// The reason for a refusal, by the status that the client gets.
pub enum Refusal {
    /// 403, as from any of Kueue's webhooks.
    Forbidden(String),
    /// 422, as from a rule in a CRD.
    Invalid(String),
}

impl From<String> for Refusal {
    fn from(message: String) -> Self {
        Self::Forbidden(message)
    }
}

#[derive(Deserialize)]
struct Review<T> {
    request: Request<T>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request<T> {
    uid: String,
    namespace: Option<String>,
    #[serde(default)]
    user_info: User,
    object: T,
    old_object: Option<T>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ReviewResponse {
    api_version: &'static str,
    kind: &'static str,
    response: AdmissionResponse,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct AdmissionResponse {
    uid: String,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<ByteString>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Value>,
}

pub async fn respond<K: Object, E: Into<Refusal>, F: Future<Output = Result<Vec<Value>, E>>>(
    body: Bytes,
    handler: impl FnOnce(Parsed<K>) -> F,
) -> Response {
    match read(&body) {
        Ok((uid, request)) => {
            Json(write(uid, handler(request).await.map_err(E::into))).into_response()
        }
        Err(error) => not_a_review(&error),
    }
}

/// Allows any object, without reading it.
pub async fn allow(body: Bytes) -> Response {
    match serde_json::from_slice::<Review<IgnoredAny>>(&body) {
        Ok(Review { request }) => Json(write(request.uid, Ok(Vec::new()))).into_response(),
        Err(error) => not_a_review(&error),
    }
}

pub fn not_a_review(error: &serde_json::Error) -> Response {
    (StatusCode::BAD_REQUEST, format!("not a review: {error}")).into_response()
}

fn read<K: Object>(body: &[u8]) -> serde_json::Result<(String, Parsed<K>)> {
    // Checking the whole body for UTF-8 is faster than checking each string.
    let text = str::from_utf8(body).map_err(serde::de::Error::custom)?;
    let (uid, namespace, user, objects) =
        match serde_json::from_str::<Review<WithoutManagedFields<K>>>(text) {
            Ok(Review { request }) => {
                let objects = (request.object.0, request.old_object.map(|old| old.0));
                (
                    request.uid,
                    request.namespace,
                    request.user_info,
                    Ok(objects),
                )
            }
            Err(_) => {
                let Review { request } = serde_json::from_str(text)?;
                let objects = read_each(&request);
                (request.uid, request.namespace, request.user_info, objects)
            }
        };
    let request = objects.map(|(mut new, old): (K, _)| {
        new.meta_mut().namespace = namespace;
        AdmissionRequest { new, old, user }
    });
    Ok((uid, request))
}

/// This is slower, but names the invalid field, and lets an update repair an unreadable object.
fn read_each<K: Object>(request: &Request<&RawValue>) -> Result<(K, Option<K>), String> {
    let mut json = serde_json::Deserializer::from_str(request.object.get());
    let new = decode(request.object.get()).or_else(|_| {
        serde_path_to_error::deserialize(&mut json)
            .map_err(|error| format!("{}: Invalid value: {}", error.path(), error.inner()))
    })?;
    let old = request.old_object.and_then(|old| decode(old.get()).ok());
    Ok((new, old))
}

fn write(uid: String, result: Result<Vec<Value>, Refusal>) -> ReviewResponse {
    let mut response = AdmissionResponse {
        uid,
        allowed: result.is_ok(),
        ..AdmissionResponse::default()
    };
    match result {
        Ok(operations) if operations.is_empty() => {}
        Ok(operations) => {
            response.patch_type = Some("JSONPatch");
            response.patch = Some(ByteString(Value::from(operations).to_string().into()));
        }
        Err(Refusal::Invalid(message)) => {
            response.status = Some(json!({"code": 422, "reason": "Invalid", "message": message}));
        }
        Err(Refusal::Forbidden(message)) => {
            response.status = Some(json!({"code": 403, "reason": "Forbidden", "message": message}));
        }
    }
    ReviewResponse {
        api_version: "admission.k8s.io/v1",
        kind: "AdmissionReview",
        response,
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;
    use rstest::rstest;

    use super::*;

    fn holding(value: Value) -> Value {
        json!({"metadata": {"name": "a"}, "data": {"key": value}})
    }

    fn objects(new: Value, old: Value) -> Parsed<ConfigMap> {
        let request = json!({"uid": "u", "namespace": "team", "object": new, "oldObject": old});
        let (uid, objects) = read(json!({ "request": request }).to_string().as_bytes()).unwrap();
        assert_eq!(uid, "u");
        objects
    }

    #[rstest]
    #[case::a_creation(Value::Null, None)]
    #[case::an_update(holding(json!("old")), Some("old"))]
    #[case::a_repair(holding(json!(7)), None)]
    fn an_object_gets_the_namespace_of_its_request(#[case] old: Value, #[case] was: Option<&str>) {
        let AdmissionRequest { new, old, .. } = objects(holding(json!("new")), old).unwrap();
        assert_eq!(new.metadata.namespace.as_deref(), Some("team"));
        assert_eq!(new.data.unwrap()["key"], "new");
        let old = old.map(|old| old.data.unwrap()["key"].clone());
        assert_eq!(old.as_deref(), was);
    }

    #[test]
    fn the_faulty_field_is_named() {
        let refusal = objects(holding(json!(7)), Value::Null).unwrap_err();
        assert!(refusal.starts_with("data.key: Invalid value"), "{refusal}");
    }

    #[rstest]
    #[case(b"")]
    #[case(b"{\"request\": {}}")]
    #[case(b"\xff")]
    #[tokio::test]
    async fn a_body_that_is_not_a_review_is_a_bad_request(#[case] body: &'static [u8]) {
        let allow = async |_: Parsed<ConfigMap>| WebhookResult::Ok(Vec::new());
        let status = respond(body.into(), allow).await.status();
        assert_eq!(status, StatusCode::BAD_REQUEST);
    }
}
