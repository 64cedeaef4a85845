//! Passes one request on to the API server, through whichever fault it meets.

use std::sync::Arc;

use futures::{StreamExt, stream};
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, BodyStream, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::{Bytes, Incoming};
use kube::client::Body;
use serde_json::{Value, json};

use super::faults::{Faults, LENGTH, WriteEffect};

/// The annotation that is changed to cause a conflict.
const TOUCHED: &str = "kueue-conformance/touched";

/// The connection is closed without an answer, as it would be by an API server that has gone.
#[derive(Debug, thiserror::Error)]
#[error("the connection is closed")]
pub struct Closed;

type Answer = Response<UnsyncBoxBody<Bytes, Closed>>;

pub struct Forwarder {
    pub upstream: kube::Client,
    pub admin_token: String,
    pub faults: Arc<Faults>,
}

impl Forwarder {
    pub async fn answer(&self, request: Request<Incoming>) -> Result<Answer, Closed> {
        let (mut head, body) = request.into_parts();
        head.headers.remove(header::HOST);
        let body = body.collect().await.map_err(|_| Closed)?.to_bytes();
        let request = Request::from_parts(head, Body::from(body));
        let uri = request.uri().clone();
        let resource = resource_of(uri.path());
        let mut parameters = uri.query().unwrap_or_default().split('&');
        match *request.method() {
            Method::GET if parameters.any(|it| it == "watch=true" || it == "watch=1") => {
                self.watch(request, resource.to_owned()).await
            }
            Method::GET => self.send(request).await,
            _ if self.faults.is_crashing() => Err(Closed),
            _ if resource == "events" || parameters.any(|it| it.starts_with("dryRun=")) => {
                self.send(request).await
            }
            _ => self.write(request, uri.path(), resource).await,
        }
    }

    async fn send(&self, request: Request<Body>) -> Result<Answer, Closed> {
        let answer = self.upstream.send(request).await.map_err(|_| Closed)?;
        Ok(answer.map(|body| body.map_err(|_| Closed).boxed_unsync()))
    }

    async fn write(
        &self,
        request: Request<Body>,
        path: &str,
        resource: &str,
    ) -> Result<Answer, Closed> {
        let is_update = [Method::PUT, Method::PATCH].contains(request.method());
        let Some(effect) = self.faults.count(path, resource, is_update) else {
            return self.send(request).await;
        };
        let in_effect = self.faults.begin();
        match effect {
            WriteEffect::Conflict => self.touch(path).await?,
            WriteEffect::Delayed => tokio::time::sleep(LENGTH).await,
            WriteEffect::ServerError => {
                return refusal(StatusCode::INTERNAL_SERVER_ERROR, "InternalError");
            }
            WriteEffect::Throttled => {
                tokio::spawn(async move {
                    tokio::time::sleep(LENGTH).await;
                    drop(in_effect);
                });
                return refusal(StatusCode::TOO_MANY_REQUESTS, "TooManyRequests");
            }
            WriteEffect::LostAnswer | WriteEffect::Crash => {
                self.send(request).await?;
                if effect == WriteEffect::Crash {
                    self.faults.begin_crash();
                }
                return Err(Closed);
            }
        }
        self.send(request).await
    }

    /// Changes an annotation of the object. If that is refused, the write simply meets no conflict.
    async fn touch(&self, path: &str) -> Result<(), Closed> {
        let now = jiff::Timestamp::now().to_string();
        let patch = json!({"metadata": {"annotations": {TOUCHED: now}}});
        let request = Request::patch(path.trim_end_matches("/status"))
            .header(
                header::AUTHORIZATION,
                format!("Bearer {}", self.admin_token),
            )
            .header(header::CONTENT_TYPE, "application/merge-patch+json")
            .body(patch.to_string().into_bytes().into());
        self.send(request.map_err(|_| Closed)?).await.map(drop)
    }

    async fn watch(&self, request: Request<Body>, resource: String) -> Result<Answer, Closed> {
        let Some((open, expiries)) = self.faults.open_watch(&resource) else {
            let event = json!({"type": "ERROR", "object": status(StatusCode::GONE, "Expired")});
            return json_answer(StatusCode::OK, &event);
        };
        let (head, body) = self.send(request).await?.into_parts();
        let watch = (BodyStream::new(body), self.faults.clone(), resource, open);
        let frames = stream::unfold(watch, move |mut watch| async move {
            let (frames, faults, resource, _) = &mut watch;
            let next = async {
                let frame = frames.next().await;
                faults
                    .until(|state| state.watches(resource).holds == 0)
                    .await;
                frame
            };
            let frame = tokio::select! {
                biased;
                () = faults.until(|state| state.watches(resource).expiries != expiries) => None,
                frame = next => frame,
            };
            Some((frame?, watch))
        });
        Ok(Response::from_parts(
            head,
            StreamBody::new(frames).boxed_unsync(),
        ))
    }
}

/// The resource that a path is about, such as `workloads`.
fn resource_of(path: &str) -> &str {
    let parts = Vec::from_iter(path.split('/'));
    match parts.as_slice() {
        ["", "api", _, rest @ ..] | ["", "apis", _, _, rest @ ..] => match rest {
            ["namespaces", _, resource, ..] | [resource, ..] => resource,
            [] => "",
        },
        _ => "",
    }
}

fn status(code: StatusCode, reason: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure",
        "code": code.as_u16(), "reason": reason, "message": "a fault that kueue-conformance injected",
    })
}

fn refusal(code: StatusCode, reason: &str) -> Result<Answer, Closed> {
    json_answer(code, &status(code, reason))
}

fn json_answer(code: StatusCode, body: &Value) -> Result<Answer, Closed> {
    let mut answer = Response::builder()
        .status(code)
        .header(header::CONTENT_TYPE, "application/json");
    if code == StatusCode::TOO_MANY_REQUESTS {
        answer = answer.header(header::RETRY_AFTER, LENGTH.as_secs());
    }
    let body = Full::from(format!("{body}\n")).map_err(|never| match never {});
    answer.body(body.boxed_unsync()).map_err(|_| Closed)
}
