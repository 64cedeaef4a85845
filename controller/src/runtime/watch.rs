//! Keeps a store current. kube's own watcher is not used, because it hides a list's resource
//! version, which the store needs to merge lists with the responses to writes.

use std::{pin::pin, sync::Arc, time::Duration};

use futures::{AsyncBufReadExt, TryStreamExt};
use kube::{
    Client, Resource,
    api::{ApiResource, DynamicObject, ListParams, WatchParams},
    core::{ListMeta, Request, Status},
};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout},
};

use super::{Key, Object, Store, WithoutManagedFields, decode};

const PAGE_SIZE: u32 = 500;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// HTTP/1.1 has no ping, so the server is asked to end each watch before [`IDLE_TIMEOUT`].
const WATCH_SECONDS: u32 = 25;
/// A connection that is idle for this long is closed. client-go takes up to 45 s to notice.
pub(super) const IDLE_TIMEOUT: Duration = Duration::from_secs(35);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
/// This can be short, because the client's back-off already limits requests during an outage.
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(15);
/// The pause when a kind is not served, for example because its CRD is not installed yet.
const ABSENT_PAUSE: Duration = Duration::from_secs(1);
/// Most clusters never get most kinds of job, and a first object ends the pause.
const LONGEST_ABSENT_PAUSE: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Client(#[from] kube::Error),
    #[error(transparent)]
    Request(#[from] kube::core::request::Error),
    #[error(transparent)]
    Stream(#[from] std::io::Error),
    #[error("unreadable answer: {0}")]
    Decode(#[from] serde_json::Error),
    #[error("no answer from the API server")]
    Timeout(#[from] tokio::time::error::Elapsed),
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: ListMeta,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
struct WatchEvent<'a, T> {
    #[serde(rename = "type")]
    kind: &'a str,
    object: T,
}

/// The part of an object that identifies it.
#[derive(Deserialize)]
struct Envelope {
    #[serde(default)]
    metadata: Identity,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Identity {
    namespace: String,
    name: String,
    resource_version: String,
}

impl Envelope {
    fn key(&self) -> Key {
        Key::new(&self.metadata.namespace, &self.metadata.name)
    }
}

/// Lists and watches one kind into a store, and reconnects after any outage.
pub struct Watch<K> {
    client: Client,
    store: Store<K>,
    request: Request,
    labels: Option<String>,
    reconnected: Option<Arc<Notify>>,
    is_optional: bool,
}

impl<K: Object> Watch<K> {
    pub fn new(client: Client, store: Store<K>) -> Self {
        Self {
            client,
            store,
            request: Request::new(K::url_path(&(), None)),
            labels: None,
            reconnected: None,
            is_optional: false,
        }
    }

    pub fn in_namespace(mut self, namespace: &str) -> Self {
        self.request = Request::new(K::url_path(&(), Some(namespace)));
        self
    }

    /// Watches this kind, which need have no type of its own, in all namespaces.
    pub fn for_kind(mut self, kind: &ApiResource) -> Self {
        self.request = Request::new(DynamicObject::url_path(kind, None));
        self
    }

    pub fn with_labels(mut self, selector: &str) -> Self {
        self.labels = Some(selector.to_owned());
        self
    }

    /// The store of an optional kind counts as synced while the kind is not served.
    pub fn optional(mut self, is_optional: bool) -> Self {
        self.is_optional = is_optional;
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
            let Err(error) = self.watch_once(&mut position, &mut pause).await else {
                sleep(pause).await;
                pause = (pause * 2).min(LONGEST_PAUSE_AFTER_REFUSAL);
                continue;
            };
            let code = match &error {
                Error::Client(kube::Error::Api(status)) => status.code,
                _ => 0,
            };
            if code != 410 && !self.store.set_interrupted(true) {
                tracing::warn!(kind = %K::kind(&()), %error, "cannot watch; will keep trying");
            }
            if matches!(code, 404 | 410 | 504) {
                position = None;
            }
            pause = pause.min(match code {
                0 | 404 => LONGEST_PAUSE,
                _ => LONGEST_PAUSE_AFTER_REFUSAL,
            });
            sleep(if code == 404 { ABSENT_PAUSE } else { pause }).await;
            pause *= 2;
        }
    }

    /// Like [`Self::run`], but returns the first error instead of retrying.
    pub async fn until_failure(self) -> impl std::error::Error + Send {
        let (mut position, mut pause) = (None, FIRST_PAUSE);
        loop {
            match self.watch_once(&mut position, &mut pause).await {
                Ok(()) => {}
                Err(Error::Client(kube::Error::Api(status))) if status.code == 410 => {
                    position = None
                }
                Err(error) => return error,
            }
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE_AFTER_REFUSAL);
        }
    }

    async fn watch_once(
        &self,
        position: &mut Option<u64>,
        pause: &mut Duration,
    ) -> Result<(), Error> {
        let position = match position {
            Some(position) => position,
            None => position.insert(self.list_once_served().await?),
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
        self.store.set_interrupted(false);
        let opened = Instant::now();
        let read = async {
            while let Some(line) = lines.try_next().await? {
                *position = apply(&self.store, &line)?;
                *pause = FIRST_PAUSE;
            }
            Ok::<_, Error>(())
        };
        let result = read.await;
        if opened.elapsed() > LONGEST_PAUSE {
            *pause = FIRST_PAUSE;
        }
        result
    }

    async fn list_once_served(&self) -> Result<u64, Error> {
        let mut pause = ABSENT_PAUSE;
        loop {
            let listed = self.list().await;
            let is_absent = matches!(&listed, Err(Error::Client(kube::Error::Api(status))) if status.code == 404);
            self.store.set_absent(is_absent);
            if !(is_absent && self.is_optional) {
                return listed;
            }
            // The objects stay, since an API server that has just started may not serve the kind yet.
            self.store.mark_synced();
            self.store.set_interrupted(false);
            if let Some(reconnected) = self.reconnected.as_ref().filter(|_| pause == ABSENT_PAUSE) {
                reconnected.notify_one();
            }
            _ = timeout(pause, self.store.expected()).await;
            pause = (pause * 2).min(LONGEST_ABSENT_PAUSE);
        }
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
                match decode(item.get()) {
                    Ok(object) => objects.push(object),
                    Err(error) => {
                        let key = serde_json::from_str::<Envelope>(item.get())?.key();
                        report_unreadable::<K>(&key, &error);
                        unreadable.push(key);
                    }
                }
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                let version = page
                    .metadata
                    .resource_version
                    .and_then(|text| text.parse().ok())
                    .unwrap_or(0);
                self.store.apply_list(version, objects, unreadable);
                return Ok(version);
            }
        }
    }
}

/// Applies one watch event to the store, and returns its resource version.
fn apply<K: Object>(store: &Store<K>, line: &str) -> Result<u64, Error> {
    let WatchEvent::<Envelope> { kind, object } = serde_json::from_str(line)?;
    let (key, version) = (object.key(), &object.metadata.resource_version);
    let version = version.parse().unwrap_or(0);
    match kind {
        "ERROR" => {
            let WatchEvent::<Status> { object, .. } = serde_json::from_str(line)?;
            return Err(kube::Error::Api(object.boxed()).into());
        }
        "DELETED" => store.watched(&key, version, None),
        // Most changes are this process's own writes, which are already stored from the responses.
        "ADDED" | "MODIFIED" if !store.skip_if_known(&key, version) => {
            let object = serde_json::from_str::<WatchEvent<WithoutManagedFields<K>>>(line)
                .map(|line| line.object.0)
                .or_else(|_| {
                    decode(
                        serde_json::from_str::<WatchEvent<&RawValue>>(line)?
                            .object
                            .get(),
                    )
                });
            match object {
                Ok(object) => store.watched(&key, version, Some(object)),
                Err(error) => report_unreadable::<K>(&key, &error),
            }
        }
        _ => {}
    }
    Ok(version)
}

/// One unreadable object must not stop the others.
fn report_unreadable<K: Object>(key: &Key, error: &serde_json::Error) {
    tracing::error!(kind = %K::kind(&()), object = %key, %error, "ignoring an unreadable object");
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;
    use serde_json::{Value, json};

    use super::*;

    fn at(version: u64, value: impl Into<Value>) -> Value {
        let metadata =
            json!({"namespace": "n", "name": "a", "resourceVersion": version.to_string()});
        json!({"metadata": metadata, "data": {"key": value.into()}})
    }

    fn see(store: &Store<ConfigMap>, kind: &str, object: Value) -> Result<u64, Error> {
        apply(store, &json!({"type": kind, "object": object}).to_string())
    }

    #[test]
    fn only_a_newer_and_readable_version_replaces_the_stored_one() {
        let store = Store::default();
        store.apply_response(serde_json::from_value(at(5, "written")).unwrap());
        let lines = [
            ("ADDED", 4, json!("older"), Some("written")),
            ("MODIFIED", 5, json!("an echo"), Some("written")),
            ("MODIFIED", 6, json!("newer"), Some("newer")),
            ("MODIFIED", 7, json!(["unreadable"]), Some("newer")),
            ("BOOKMARK", 8, json!("no object"), Some("newer")),
            ("DELETED", 9, json!(["unreadable"]), None),
        ];
        for (kind, version, value, expected) in lines {
            assert_eq!(see(&store, kind, at(version, value)).unwrap(), version);
            let stored = store.get(&Key::new("n", "a"));
            let stored = stored.and_then(|it| it.data.as_ref()?.get("key").cloned());
            assert_eq!(stored.as_deref(), expected, "at {version}");
        }
    }

    #[test]
    fn an_error_keeps_its_code() {
        let status = json!({"status": "Failure", "code": 410});
        let error = see(&Store::default(), "ERROR", status).unwrap_err();
        assert!(matches!(error, Error::Client(kube::Error::Api(status)) if status.code == 410));
    }
}
