//! Keeps a store current. kube's own watcher hides the resource version of a list, which a store
//! needs in order to merge lists with the answers to writes.

use std::{pin::pin, sync::Arc, time::Duration};

use futures::{AsyncBufReadExt, TryStreamExt};
use kube::{
    Client,
    api::{ListParams, ObjectMeta, WatchParams},
    core::{ListMeta, Request, Status},
};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use super::{Key, Object, Store, store::version_of};

const PAGE_SIZE: u32 = 500;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const WATCH_SECONDS: u32 = 280;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// For a kind that is not served, as when its CRD is installed later or never.
const ABSENT_PAUSE: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Client(#[from] kube::Error),
    #[error(transparent)]
    Request(#[from] kube::core::request::Error),
    #[error(transparent)]
    Stream(#[from] std::io::Error),
    #[error("unreadable answer: {0}")]
    Answer(#[from] serde_json::Error),
    #[error("no answer from the API server")]
    Silence(#[from] tokio::time::error::Elapsed),
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: ListMeta,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Envelope {
    metadata: ObjectMeta,
}

/// Lists and watches one kind into a store, through any outage.
pub struct Watch<K> {
    client: Client,
    store: Store<K>,
    request: Request,
    labels: Option<String>,
    reconnected: Option<Arc<Notify>>,
}

impl<K: Object> Watch<K> {
    pub fn new(client: Client, store: Store<K>) -> Self {
        Self {
            client,
            store,
            request: Request::new(K::url_path(&(), None)),
            labels: None,
            reconnected: None,
        }
    }

    pub fn in_namespace(mut self, namespace: &str) -> Self {
        self.request = Request::new(K::url_path(&(), Some(namespace)));
        self
    }

    pub fn with_labels(mut self, selector: &str) -> Self {
        self.labels = Some(selector.to_owned());
        self
    }

    /// Notifies `reconnected` each time the watch opens.
    pub fn notifying(mut self, reconnected: Arc<Notify>) -> Self {
        self.reconnected = Some(reconnected);
        self
    }

    /// Never returns. The store of a kind that is not served stays unsynced until it is.
    pub async fn run(self) {
        let mut position = None;
        let mut pause = FIRST_PAUSE;
        loop {
            let Err(error) = self.follow(&mut position, &mut pause).await else {
                sleep(FIRST_PAUSE).await;
                continue;
            };
            let code = match &error {
                Error::Client(kube::Error::Api(status)) => status.code,
                _ => 0,
            };
            if pause == FIRST_PAUSE && code != 410 {
                tracing::warn!(kind = %K::kind(&()), %error, "cannot watch; will keep trying");
            }
            if matches!(code, 404 | 410 | 504) {
                position = None;
            }
            sleep(if code == 404 { ABSENT_PAUSE } else { pause }).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// Like [`Self::run`], for a caller that wants to know of an outage.
    pub async fn until_failure(self) -> impl std::error::Error + Send {
        let (mut position, mut pause) = (None, FIRST_PAUSE);
        loop {
            match self.follow(&mut position, &mut pause).await {
                Ok(()) => {}
                Err(Error::Client(kube::Error::Api(status))) if status.code == 410 => {
                    position = None
                }
                Err(error) => return error,
            }
            sleep(FIRST_PAUSE).await;
        }
    }

    async fn follow(&self, position: &mut Option<u64>, pause: &mut Duration) -> Result<(), Error> {
        let position = match position {
            Some(position) => position,
            None => position.insert(self.list().await?),
        };
        let params = WatchParams {
            label_selector: self.labels.clone(),
            timeout: Some(WATCH_SECONDS),
            ..WatchParams::default()
        };
        let request = self.request.watch(&params, &position.to_string())?;
        let mut lines = pin!(
            timeout(REQUEST_TIMEOUT, self.client.request_stream(request))
                .await??
                .lines()
        );
        if let Some(reconnected) = &self.reconnected {
            reconnected.notify_one();
        }
        let patience = Duration::from_secs(WATCH_SECONDS.into()) + REQUEST_TIMEOUT;
        while let Some(line) = timeout(patience, lines.try_next()).await?? {
            *position = self.apply(&serde_json::from_str(&line)?)?;
            *pause = FIRST_PAUSE;
        }
        Ok(())
    }

    fn apply(&self, line: &Line) -> Result<u64, Error> {
        let metadata = match line.kind {
            "ERROR" => {
                let status: Status = serde_json::from_str(line.object.get())?;
                return Err(kube::Error::Api(status.boxed()).into());
            }
            "ADDED" | "MODIFIED" => match decode::<K>(line.object)? {
                Ok(object) => {
                    let version = version_of(object.meta());
                    self.store.watched(&Key::of(&object), version, Some(object));
                    return Ok(version);
                }
                Err(unreadable) => *unreadable,
            },
            _ => serde_json::from_str::<Envelope>(line.object.get())?.metadata,
        };
        if line.kind == "DELETED" {
            self.store
                .watched(&Key::of_metadata(&metadata), version_of(&metadata), None);
        }
        Ok(version_of(&metadata))
    }

    async fn list(&self) -> Result<u64, Error> {
        let mut params = ListParams {
            label_selector: self.labels.clone(),
            limit: Some(PAGE_SIZE),
            ..ListParams::default()
        };
        let (mut objects, mut unreadable) = (Vec::new(), Vec::new());
        loop {
            let text = timeout(
                REQUEST_TIMEOUT,
                self.client.request_text(self.request.list(&params)?),
            )
            .await??;
            let page: Page = serde_json::from_str(&text)?;
            for item in page.items.unwrap_or_default() {
                match decode(item)? {
                    Ok(object) => objects.push(object),
                    Err(metadata) => unreadable.push(Key::of_metadata(&metadata)),
                }
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                let version = page
                    .metadata
                    .resource_version
                    .and_then(|text| text.parse().ok())
                    .unwrap_or(0);
                self.store.listed(version, objects, unreadable);
                return Ok(version);
            }
        }
    }
}

/// The object, or only its metadata if the rest is unreadable, so that it cannot stop the others.
fn decode<K: Object>(raw: &RawValue) -> serde_json::Result<Result<K, Box<ObjectMeta>>> {
    match super::decode(raw.get()) {
        Ok(object) => Ok(Ok(object)),
        Err(error) => {
            let Envelope { metadata } = serde_json::from_str(raw.get())?;
            tracing::error!(kind = %K::kind(&()), object = %Key::of_metadata(&metadata), %error, "ignoring an unreadable object");
            Ok(Err(Box::new(metadata)))
        }
    }
}
