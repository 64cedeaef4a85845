//! The conversion webhook. It looks at nothing but the objects, so it works before the stores are read.

use std::collections::BTreeMap;

use axum::{
    Json,
    body::Bytes,
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::{Map, Value, json, value::RawValue};

use super::review::not_a_review;
use crate::api::v1beta1::{self, UnknownVersion};

pub const PATH: &str = "/convert";

#[derive(Deserialize)]
struct Review<T> {
    request: Request<T>,
}

#[derive(Deserialize)]
struct Request<T> {
    uid: String,
    #[serde(rename = "desiredAPIVersion")]
    desired_api_version: String,
    objects: Vec<T>,
}

/// The API server has pruned every other field.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Object<T> {
    api_version: Value,
    kind: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<T>,
    #[serde(skip_serializing_if = "Option::is_none")]
    spec: Option<T>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<T>,
}

type RawFields<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Serialize)]
struct Section<'a> {
    #[serde(flatten)]
    untouched: RawFields<'a>,
    #[serde(flatten)]
    converted: Value,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ReviewResponse<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: ConversionResponse<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ConversionResponse<'a> {
    uid: String,
    result: Value,
    converted_objects: Vec<Object<Section<'a>>>,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Version(#[from] UnknownVersion),
    #[error("unreadable object: {0}")]
    Object(#[from] serde_json::Error),
}

pub async fn respond(body: Bytes) -> Response {
    match convert_all(&body) {
        Ok(respond) => Json(respond).into_response(),
        Err(error) => not_a_review(&error),
    }
}

fn convert_all(body: &[u8]) -> serde_json::Result<ReviewResponse<'_>> {
    let text = str::from_utf8(body).map_err(serde::de::Error::custom)?;
    let (uid, converted) = match serde_json::from_str::<Review<Object<RawFields>>>(text) {
        Ok(Review { request }) => {
            let objects = request.objects.into_iter();
            let converted = objects.map(|object| convert(object, &request.desired_api_version));
            (request.uid, converted.collect())
        }
        Err(error) => {
            let review: Review<IgnoredAny> = serde_json::from_str(text)?;
            (review.request.uid, Err(error.into()))
        }
    };
    let result = match &converted {
        Ok(_) => json!({"status": "Success"}),
        Err(error) => json!({"status": "Failure", "message": Error::to_string(error)}),
    };
    Ok(ReviewResponse {
        api_version: "apiextensions.k8s.io/v1",
        kind: "ConversionReview",
        response: ConversionResponse {
            uid,
            result,
            converted_objects: converted.unwrap_or_default(),
        },
    })
}

/// Most fields are the same in both versions, and are copied without being decoded.
fn convert<'a>(
    mut object: Object<RawFields<'a>>,
    api_version: &str,
) -> Result<Object<Section<'a>>, Error> {
    // Of the metadata, the API server takes only labels and annotations from the answer.
    if let Some(metadata) = &mut object.metadata {
        metadata.remove("managedFields");
    }
    let mut whole = Value::Object(Map::new());
    (whole["apiVersion"], whole["kind"]) = (object.api_version, object.kind);
    let mut sections = [
        ("metadata", object.metadata),
        ("spec", object.spec),
        ("status", object.status),
    ];
    for (name, fields) in &mut sections {
        let Some(fields) = fields else { continue };
        let changing = fields.extract_if(.., |field, _| !v1beta1::UNTOUCHED.contains(&&**field));
        let decoded = changing.map(|(field, text)| Ok((field, serde_json::from_str(text.get())?)));
        whole[*name] = decoded.collect::<serde_json::Result<Map<_, _>>>()?.into();
    }
    let mut whole = v1beta1::convert(whole, api_version)?;
    let [metadata, spec, status] = sections.map(|(name, untouched)| {
        Some(Section {
            converted: whole.get_mut(name)?.take(),
            untouched: untouched.unwrap_or_default(),
        })
    });
    Ok(Object {
        api_version: whole["apiVersion"].take(),
        kind: whole["kind"].take(),
        metadata,
        spec,
        status,
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const OLD: &str = "kueue.x-k8s.io/v1beta1";
    const NEW: &str = "kueue.x-k8s.io/v1beta2";

    fn response(object: &Value, version: &str) -> Value {
        let request = json!({"uid": "u", "desiredAPIVersion": version, "objects": [object]});
        let body = json!({ "request": request }).to_string();
        let respond = serde_json::to_string(&convert_all(body.as_bytes()).unwrap()).unwrap();
        serde_json::from_str::<Value>(&respond).unwrap()["response"].take()
    }

    #[rstest]
    #[case(json!({
        "kind": "Workload",
        "metadata": {"name": "a", "uid": "1", "labels": {"b": "c"}, "ownerReferences": [{"name": "d"}]},
        "spec": {"podSets": [{"count": 1}], "priorityClassName": "p", "priorityClassSource": "scheduling.k8s.io/priorityclass"},
        "status": {"conditions": [{"type": "Admitted"}], "accumulatedPastExexcutionTimeSeconds": 4, "unheardOf": 1},
    }))]
    #[case::an_old_field_adds_metadata(json!({"kind": "ClusterQueue", "spec": {"admissionChecks": ["a"], "resourceGroups": [{}]}}))]
    #[case(json!({"kind": "MultiKueueCluster", "metadata": {}, "spec": {"kubeConfig": {"location": "s"}}}))]
    #[case::nothing_but_a_kind(json!({"kind": "LocalQueue"}))]
    fn skipping_unchanged_fields_gives_the_same_result(#[case] mut object: Value) {
        object["apiVersion"] = OLD.into();
        for version in [NEW, OLD] {
            let converted = response(&object, version);
            object = v1beta1::convert(object, version).unwrap();
            let expected =
                json!({"uid": "u", "result": {"status": "Success"}, "convertedObjects": [object]});
            assert_eq!(converted, expected);
        }
    }

    #[rstest]
    #[case(json!({"apiVersion": OLD, "kind": "Workload", "spec": 5}), "expected a map")]
    #[case(json!({"apiVersion": OLD, "kind": "Workload", "data": {}}), "unknown field `data`")]
    #[case(json!({"apiVersion": "v1", "kind": "Workload"}), "cannot convert from v1")]
    fn a_failure_gives_its_cause(#[case] object: Value, #[case] cause: &str) {
        let response = response(&object, NEW);
        assert_eq!(response["result"]["status"], "Failure");
        let message = response["result"]["message"].as_str().unwrap();
        assert!(message.contains(cause), "{message}");
    }
}
