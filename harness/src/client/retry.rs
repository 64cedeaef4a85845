//! Retries a request in exactly the cases in which client-go would.

use std::{error::Error, io, sync::Arc, time::Duration};

use http::{Method, Request, Response, StatusCode, header::RETRY_AFTER};
use kube::client::Body;
use tokio::time::Instant;

use super::credentials::Authenticated;

/// client-go's limit.
const MAX_RETRIES: usize = 10;
const PAUSE_AFTER_RESET: Duration = Duration::from_secs(1);

type SendResult = kube::Result<Response<Body>>;

/// A client whose retries end before `timeout` has passed, so that the caller learns the last cause.
pub(super) fn client(inner: Arc<Authenticated>, timeout: Duration) -> kube::Client {
    let send = move |request| send(inner.clone(), request, timeout);
    kube::Client::new(tower::service_fn(send), "default")
}

async fn send(client: Arc<Authenticated>, request: Request<Body>, timeout: Duration) -> SendResult {
    let started = Instant::now();
    let (head, body) = request.into_parts();
    let request = Request::from_parts(head, Vec::from(body.collect_bytes().await?));
    for _ in 0..MAX_RETRIES {
        let reply = client.send(&request).await;
        let pause = match pause_before_retry(&request, &reply) {
            Some(pause) if pause < timeout.saturating_sub(started.elapsed()) => pause,
            _ => return reply,
        };
        drop(reply);
        tokio::time::sleep(pause).await;
    }
    client.send(&request).await
}

fn pause_before_retry(request: &Request<Vec<u8>>, reply: &SendResult) -> Option<Duration> {
    match reply {
        Ok(response) => {
            let status = response.status();
            let seconds = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
            let pause = Duration::from_secs(seconds.parse().ok()?);
            (status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error()).then_some(pause)
        }
        // A write that got no answer may have been carried out.
        Err(error) => {
            (request.method() == Method::GET && is_cut_off(error)).then_some(PAUSE_AFTER_RESET)
        }
    }
}

/// Whether the connection was reset or closed before a response came. A refused connection does not
/// count.
fn is_cut_off(error: &(dyn Error + 'static)) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    if let Some(error) = error.downcast_ref::<io::Error>() {
        // Its `source` would skip the error that it wraps.
        return matches!(error.kind(), BrokenPipe | ConnectionReset | UnexpectedEof)
            || error.get_ref().is_some_and(|inner| is_cut_off(inner));
    }
    let is_closed = |error: &hyper::Error| error.is_incomplete_message() || error.is_canceled();
    error.downcast_ref().is_some_and(is_closed) || error.source().is_some_and(is_cut_off)
}
