//! The conversion webhook. It looks at nothing but the objects, so it works before the stores are read.

use axum::Json;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use crate::{
    api::v1beta1::{UnknownVersion, convert},
    runtime::decode,
};

pub const PATH: &str = "/convert";

#[derive(Deserialize)]
pub struct Review {
    request: Request,
}

#[derive(Deserialize)]
struct Request {
    uid: String,
    #[serde(rename = "desiredAPIVersion")]
    desired_api_version: String,
    objects: Vec<Box<RawValue>>,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Version(#[from] UnknownVersion),
    #[error("unreadable object: {0}")]
    Object(#[from] serde_json::Error),
}

pub async fn answer(Json(Review { request }): Json<Review>) -> Json<Value> {
    let objects = request.objects.into_iter();
    // Of the metadata, the API server takes only labels and annotations from the answer.
    let converted = objects.map(|object| {
        Ok(convert(
            decode(object.get())?,
            &request.desired_api_version,
        )?)
    });
    let mut response = json!({"uid": request.uid, "result": {"status": "Success"}});
    match converted.collect::<Result<_, Error>>() {
        Ok(objects) => response["convertedObjects"] = Value::Array(objects),
        Err(error) => {
            response["result"] = json!({"status": "Failure", "message": error.to_string()});
        }
    }
    let mut review = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview"});
    review["response"] = response;
    Json(review)
}
