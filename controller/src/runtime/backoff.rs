//! A client middleware that rejects requests locally while the API server asks for a pause or fails
//! every request.
//!
//! A rejected request fails at once instead of waiting, so no write is sent after the leader's
//! deadline.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, LazyLock, Mutex},
    task::{Context, Poll},
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use http::{Request, Response, StatusCode, header::RETRY_AFTER};
use tokio::{sync::watch, time::Instant};
use tower::{BoxError, Service};

use super::lock;

/// This many distinct requests must fail in a row, so that one bad object or kind blocks no others.
const OUTAGE_THRESHOLD: usize = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(600);

static RECOVERIES: LazyLock<watch::Sender<()>> = LazyLock::new(watch::Sender::default);

/// A channel that signals whenever failing requests may succeed again.
pub(super) fn recoveries() -> watch::Receiver<()> {
    RECOVERIES.subscribe()
}

pub(super) fn announce_recovery() {
    RECOVERIES.send_replace(());
}

#[derive(Debug, PartialEq, thiserror::Error)]
enum NotSent {
    #[error("not sent, because the API server has asked to retry later")]
    RetryAfter,
    #[error("not sent, because the API server is unreachable or refuses every request")]
    Outage,
}

/// The recent failures. A request is identified by its method and path.
#[derive(Default)]
struct State {
    retry_at: HashMap<String, Instant>,
    /// The requests that have failed since the last response that was not a server failure.
    failed: HashSet<String>,
    outage: Option<Outage>,
}

/// One request is let through after each pause, to see whether the outage is over.
struct Outage {
    next_try: Instant,
    pause: Duration,
}

impl State {
    fn admit(&mut self, request: &str, now: Instant) -> Result<(), NotSent> {
        if self.retry_at.get(request).is_some_and(|at| now < *at) {
            return Err(NotSent::RetryAfter);
        }
        if let Some(outage) = &mut self.outage {
            if now < outage.next_try {
                return Err(NotSent::Outage);
            }
            outage.pause = (outage.pause * 2).min(LONGEST_PAUSE);
            outage.next_try = now + outage.pause;
        }
        Ok(())
    }

    fn record_failure(&mut self, request: String, retry_after: Option<Duration>, now: Instant) {
        let retry_at = retry_after.map(|wait| now + wait.min(LONGEST_RETRY_AFTER));
        self.retry_at.retain(|_, at| now < *at);
        self.retry_at
            .extend(retry_at.map(|at| (request.clone(), at)));
        if self.failed.len() < OUTAGE_THRESHOLD {
            self.failed.insert(request);
        }
        if self.failed.len() == OUTAGE_THRESHOLD {
            let outage = self.outage.get_or_insert(Outage {
                next_try: now + FIRST_PAUSE,
                pause: FIRST_PAUSE,
            });
            outage.next_try = outage.next_try.max(retry_at.unwrap_or(now));
        }
    }

    /// Records a response that is not a server failure, and returns whether it ends an outage.
    fn record_success(&mut self) -> bool {
        self.failed.clear();
        self.outage.take().is_some()
    }
}

pub struct Backoff<S> {
    inner: S,
    state: Arc<Mutex<State>>,
}

impl<S> Backoff<S> {
    pub fn new(inner: S) -> Self {
        Self {
            inner,
            state: Arc::default(),
        }
    }
}

fn retry_after<B>(response: &Response<B>) -> Option<Duration> {
    let seconds = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    seconds.parse().ok().map(Duration::from_secs)
}

/// Whether a response points to a problem of the whole server. A 403, or a 500 without Retry-After,
/// may come from a policy or webhook that affects only some objects.
fn is_server_failure<B>(response: &Response<B>) -> bool {
    match response.status() {
        StatusCode::UNAUTHORIZED
        | StatusCode::TOO_MANY_REQUESTS
        | StatusCode::BAD_GATEWAY
        | StatusCode::SERVICE_UNAVAILABLE
        | StatusCode::GATEWAY_TIMEOUT => true,
        status => status.is_server_error() && retry_after(response).is_some(),
    }
}

impl<S, In, Out> Service<Request<In>> for Backoff<S>
where
    S: Service<Request<In>, Response = Response<Out>, Error = BoxError>,
    S::Future: Send + 'static,
    Out: 'static,
{
    type Response = Response<Out>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Response<Out>, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let name = format!("{} {}", request.method(), request.uri().path());
        if let Err(held) = lock(&self.state).admit(&name, Instant::now()) {
            return async move { Err(BoxError::from(held)) }.boxed();
        }
        let state = self.state.clone();
        let note = move |result: &Result<Response<Out>, BoxError>| {
            let mut state = lock(&state);
            match result {
                Ok(response) if !is_server_failure(response) => {
                    if state.record_success() {
                        announce_recovery();
                    }
                }
                failure => {
                    let wait = failure.as_ref().ok().and_then(retry_after);
                    state.record_failure(name, wait, Instant::now());
                }
            }
        };
        self.inner.call(request).inspect(note).boxed()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn one_request_that_must_wait_holds_up_no_other() {
        let (mut state, now) = (State::default(), Instant::now());
        (0..100).for_each(|_| state.record_failure("a".into(), Some(3 * SECOND), now));
        assert_eq!(state.admit("b", now), Ok(()));
        assert!(!state.record_success());
        assert_eq!(state.admit("a", now + SECOND), Err(NotSent::RetryAfter));
        assert_eq!(state.admit("a", now + 3 * SECOND), Ok(()));
    }

    #[rstest::rstest]
    #[case(None, 60..70)]
    #[case(Some(10 * SECOND), 10..11)]
    fn a_server_that_refuses_everything_gets_few_requests_until_it_answers(
        #[case] retry_after: Option<Duration>,
        #[case] in_a_minute: std::ops::Range<usize>,
    ) {
        let (mut state, start, mut sent) = (State::default(), Instant::now(), 0);
        for millis in 0..60_000 {
            let (request, now) = (millis.to_string(), start + Duration::from_millis(millis));
            if state.admit(&request, now).is_ok() {
                sent += 1;
                state.record_failure(request, retry_after, now);
            }
        }
        assert!(in_a_minute.contains(&sent), "{sent}");
        assert!(state.record_success());
        assert_eq!(state.admit("next", start + 60 * SECOND), Ok(()));
    }
}
