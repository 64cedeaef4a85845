//! Kubernetes Events, sent in the background so that they never delay a decision.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1 as core;
use kube::{
    api::{ObjectMeta, PostParams},
    core::Request,
};
use tokio::sync::mpsc;

use super::{Object, WriteError, Writer, key_of};
use crate::api::conditions::api_time;

const BACKLOG: usize = 100_000;
const CONCURRENCY: usize = 4;
const ATTEMPTS: u32 = 120;
const PAUSE: Duration = Duration::from_secs(1);
const MAX_MESSAGE_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub warning: bool,
    pub reason: String,
    pub message: String,
}

impl Event {
    pub fn normal(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            warning: false,
            reason: reason.into(),
            message: message.into(),
        }
    }

    pub fn warning(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            warning: true,
            ..Self::normal(reason, message)
        }
    }
}

struct Pending {
    namespace: String,
    body: Box<[u8]>,
}

#[derive(Clone)]
pub struct Recorder(mpsc::Sender<Pending>);

impl Recorder {
    /// Returns the recorder, and the task that sends its events.
    pub fn new(writer: Writer) -> (Self, impl Future<Output = ()> + Send) {
        let (sender, mut receiver) = mpsc::channel(BACKLOG);
        let task = async move {
            let pending = futures::stream::poll_fn(|context| receiver.poll_recv(context));
            pending
                .for_each_concurrent(CONCURRENCY, |event| deliver(&writer, event))
                .await;
        };
        (Self(sender), task)
    }

    pub fn record<K: Object>(&self, object: &K, event: Event) {
        let (key, now) = (key_of(object), Timestamp::now());
        let namespace = if key.namespace.is_empty() {
            "default"
        } else {
            &key.namespace
        };
        tracing::debug!(kind = %K::kind(&()), object = %key, reason = event.reason, "{}", event.message);
        let stem = key.name[..key.name.floor_char_boundary(230)].trim_end_matches(['-', '.']);
        let body = core::Event {
            metadata: ObjectMeta {
                name: Some(format!("{stem}.{:x}", unique_nanosecond(now))),
                ..ObjectMeta::default()
            },
            involved_object: object.object_ref(&()),
            type_: Some(if event.warning { "Warning" } else { "Normal" }.to_owned()),
            reason: Some(event.reason.clone()),
            message: Some(
                event.message[..event.message.floor_char_boundary(MAX_MESSAGE_BYTES)].to_owned(),
            ),
            source: Some(core::EventSource {
                component: Some("kueue".to_owned()),
                host: None,
            }),
            first_timestamp: Some(api_time(now)),
            last_timestamp: Some(api_time(now)),
            count: Some(1),
            ..core::Event::default()
        };
        let pending = match serde_json::to_vec(&body) {
            Ok(body) => Pending {
                namespace: namespace.to_owned(),
                body: body.as_slice().into(),
            },
            Err(error) => return tracing::warn!(%error, "dropping an event"),
        };
        if self.0.try_send(pending).is_err() {
            tracing::warn!(object = %key, reason = event.reason, "dropping an event: too many are waiting");
        }
    }
}

fn unique_nanosecond(now: Timestamp) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_max(now.as_nanosecond() as u64, Ordering::Relaxed);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

async fn deliver(writer: &Writer, event: Pending) {
    let events = Request::new(format!("/api/v1/namespaces/{}/events", event.namespace));
    for attempt in 1..=ATTEMPTS {
        let sent = match events.create(&PostParams::default(), event.body.to_vec()) {
            Ok(request) => writer.send(request).await,
            Err(error) => Err(WriteError::from(error)),
        };
        match sent {
            Ok(_) => return,
            // For example, the namespace is being deleted, or an earlier attempt did succeed.
            Err(error) if error.is_refusal() || error.is_not_found() || error.is_conflict() => {
                return tracing::debug!(%error, "an event was refused");
            }
            Err(error) if attempt == ATTEMPTS => tracing::warn!(%error, "dropping an event"),
            Err(_) => tokio::time::sleep(PAUSE).await,
        }
    }
}
