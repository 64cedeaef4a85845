//! Requests to one API server. Each has a deadline, within which it is retried as client-go would.

use std::{
    collections::BTreeMap,
    sync::{Arc, PoisonError, RwLock},
    time::Duration,
};

use futures::{Stream, StreamExt};
use http::{Method, Request, header::CONTENT_TYPE};
use kube::api::WatchEvent;
use serde_json::{Value, json};

use super::{
    Access, ApiError, ApiVersions, Change, Deletion, Filter, Listing, Write,
    credentials::Authenticated, discovery::Resource, retry,
};
use kueue_conformance_checks::{Kind, Object, take};

/// The API server and kube's pool both close a connection after 90 idle seconds, and a request sent
/// at that moment is lost, so connections are closed earlier. The server answers every request
/// except a watch within 60 seconds.
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);

/// A client for one API server. It sends and returns plain JSON, with Kueue's kinds in v1beta2.
#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    /// The client for watches, whose connections may stay idle for any time.
    watcher: kube::Client,
    /// The transport under `client`, which does not retry.
    direct: Arc<Authenticated>,
    api_versions: Arc<RwLock<ApiVersions>>,
    /// What [`Self::discover`] has found.
    pub(super) discovered: Arc<RwLock<BTreeMap<Kind, Resource>>>,
    timeout: Duration,
    run: Option<Arc<str>>,
}

impl Api {
    /// Creates a client. `timeout` is the deadline of each request.
    pub async fn connect(access: &Access, timeout: Duration) -> Result<Self, ApiError> {
        Self::with_idle_timeout(IDLE_TIMEOUT, access, timeout).await
    }

    pub(super) async fn with_idle_timeout(
        idle_timeout: Duration,
        access: &Access,
        timeout: Duration,
    ) -> Result<Self, ApiError> {
        let mut config = access.client_config()?;
        // Unlike client-go, kube would repeat a write after any 503 or 504.
        config.default_retry = false;
        let watcher = Authenticated::new(config.clone()).await?;
        (config.read_timeout, config.reset_reader_on_write) = (Some(idle_timeout), true);
        let direct = Authenticated::new(config).await?;
        Ok(Self {
            client: retry::client(direct.clone(), timeout),
            watcher: retry::client(watcher, timeout),
            direct,
            api_versions: Arc::default(),
            discovered: Arc::default(),
            timeout,
            run: None,
        })
    }

    /// A client that puts this run's label on everything that it creates.
    pub(crate) fn with_run_label(self, run: &str) -> Self {
        Self {
            run: Some(run.into()),
            ..self
        }
    }

    /// A client with other access, which addresses kinds as this one does.
    pub(crate) async fn with_access(&self, access: &Access) -> Result<Self, ApiError> {
        Ok(Self {
            api_versions: self.api_versions.clone(),
            discovered: self.discovered.clone(),
            ..Self::connect(access, self.timeout).await?
        })
    }

    /// The deadline of each request.
    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// The versions in which this client addresses Kueue's kinds.
    pub fn api_versions(&self) -> ApiVersions {
        self.api_versions
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    /// Sets the versions for this client and all its clones.
    pub fn set_api_versions(&self, api_versions: ApiVersions) {
        *self
            .api_versions
            .write()
            .unwrap_or_else(PoisonError::into_inner) = api_versions;
    }

    /// Asks `/readyz` once: a retry would hide the outage that the caller is looking for.
    pub async fn ready(&self) -> Result<(), ApiError> {
        let once = retry::client(self.direct.clone(), Duration::ZERO);
        let probe = request(Method::GET, "/readyz", "", &Value::Null)?;
        self.timed(once.request_text(probe)).await.map(drop)
    }

    /// The body of a path such as `/version`.
    pub async fn text(&self, path: &str) -> Result<String, ApiError> {
        self.timed(
            self.client
                .request_text(request(Method::GET, path, "", &Value::Null)?),
        )
        .await
    }

    /// Gets an object, or `None` if it does not exist. `namespace` is ignored for a cluster-scoped
    /// kind.
    pub async fn get(
        &self,
        kind: Kind,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, ApiError> {
        let url = format!(
            "{}/{}",
            self.collection(kind, Some(namespace)),
            escape(name)
        );
        let found = missing_is_none(self.send(Method::GET, &url, JSON, &Value::Null).await)?;
        Ok(found.map(|object| self.decoded(kind, object)))
    }

    /// Lists the objects that match a filter.
    pub async fn list(&self, kind: Kind, filter: &Filter) -> Result<Listing, ApiError> {
        self.listing(kind, filter, self.selection(kind, filter))
            .await
    }

    /// Lists the objects as they were at exactly this revision.
    pub async fn list_at(
        &self,
        kind: Kind,
        filter: &Filter,
        revision: u64,
    ) -> Result<Listing, ApiError> {
        let url = format!(
            "{}&resourceVersion={revision}&resourceVersionMatch=Exact",
            self.selection(kind, filter)
        );
        self.listing(kind, filter, url).await
    }

    /// Watches for changes after a revision. Unlike kube's watcher it never lists again by itself,
    /// which would hide a gap.
    pub async fn watch(
        &self,
        kind: Kind,
        filter: &Filter,
        after: u64,
    ) -> Result<impl Stream<Item = Result<Change, ApiError>> + use<>, ApiError> {
        let url = format!(
            "{}&watch=true&allowWatchBookmarks=true&resourceVersion={after}",
            self.selection(kind, filter)
        );
        let opened =
            self.watcher
                .request_events::<Value>(request(Method::GET, &url, JSON, &Value::Null)?);
        let events = self.timed(opened).await?;
        let (api_versions, filter) = (self.api_versions(), filter.clone());
        Ok(events.map(move |event| match event? {
            WatchEvent::Added(object)
            | WatchEvent::Modified(object)
            | WatchEvent::Deleted(object)
                if !filter.keeps(&object) =>
            {
                Ok(Change::Bookmark(object.revision()))
            }
            WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                Ok(Change::Written(decoded(&api_versions, kind, object)))
            }
            WatchEvent::Deleted(object) => {
                Ok(Change::Deleted(decoded(&api_versions, kind, object)))
            }
            WatchEvent::Bookmark(mark) => Ok(Change::Bookmark(
                mark.metadata.resource_version.parse().unwrap_or(after),
            )),
            WatchEvent::Error(status) => Err(kube::Error::Api(status).into()),
        }))
    }

    /// Yields the existing objects as if they had just been written, and then the changes of one
    /// watch.
    pub async fn follow(
        &self,
        kind: Kind,
        filter: &Filter,
    ) -> Result<impl Stream<Item = Result<Change, ApiError>> + use<>, ApiError> {
        let present = self.list(kind, filter).await?;
        let changes = self.watch(kind, filter, present.revision).await?;
        Ok(futures::stream::iter(present.items)
            .map(Change::Written)
            .map(Ok)
            .chain(changes))
    }

    /// Writes an object and returns it as stored. Unknown fields are an error, except with
    /// [`Write::Apply`], so that a misspelt field is noticed.
    pub async fn write(
        &self,
        how: Write,
        kind: Kind,
        mut object: Value,
    ) -> Result<Value, ApiError> {
        self.api_versions().encode(kind, &mut object);
        if let (Some(run), Write::Create | Write::Apply) = (&self.run, how) {
            kueue_conformance_checks::put(
                &mut object,
                &["metadata", "labels", kueue_conformance_checks::label::RUN],
                json!(**run),
            );
        }
        let all = self.collection(kind, Some(object.namespace()));
        let one = format!("{all}/{}", escape(object.name()));
        let reply = match how {
            Write::Create => {
                self.send(Method::POST, &format!("{all}?{STRICT}"), JSON, &object)
                    .await
            }
            Write::DryRun => {
                self.send(
                    Method::POST,
                    &format!("{all}?{STRICT}&dryRun=All"),
                    JSON,
                    &object,
                )
                .await
            }
            Write::Replace => {
                self.send(Method::PUT, &format!("{one}?{STRICT}"), JSON, &object)
                    .await
            }
            Write::ReplaceStatus => {
                self.send(
                    Method::PUT,
                    &format!("{one}/status?{STRICT}"),
                    JSON,
                    &object,
                )
                .await
            }
            Write::Nominate => {
                let metadata = &object["metadata"];
                let applied = json!({
                    "apiVersion": object["apiVersion"], "kind": kind.name, "status": object["status"],
                    "metadata": {"name": metadata["name"], "resourceVersion": metadata["resourceVersion"]},
                });
                let url = format!("{one}/status?fieldManager=kueue-admission&force=true");
                self.send(Method::PATCH, &url, APPLY, &applied).await
            }
            Write::MergePatch => {
                self.send(
                    Method::PATCH,
                    &format!("{one}?{STRICT}"),
                    MERGE_PATCH,
                    &object,
                )
                .await
            }
            Write::Apply => self.overwrite(&all, &one, object).await,
        };
        Ok(self.decoded(kind, reply?))
    }

    /// Creates or replaces an object. Server-side apply is not used because it cannot drop unknown
    /// fields, which newer CRDs have when they are sent to older servers.
    pub(super) async fn overwrite(
        &self,
        all: &str,
        one: &str,
        mut object: Value,
    ) -> Result<Value, ApiError> {
        let mut reply = self
            .send(Method::POST, &format!("{all}?{LENIENT}"), JSON, &object)
            .await;
        while reply.as_ref().is_err_and(|error| error.code() == Some(409)) {
            let stored = self.send(Method::GET, one, JSON, &Value::Null).await?;
            kueue_conformance_checks::put(
                &mut object,
                &["metadata", "resourceVersion"],
                stored["metadata"]["resourceVersion"].clone(),
            );
            reply = self
                .send(Method::PUT, &format!("{one}?{LENIENT}"), JSON, &object)
                .await;
        }
        reply
    }

    /// Creates an object without field validation, which is cheapest for the server.
    pub async fn create_unchecked(
        &self,
        kind: Kind,
        namespace: &str,
        object: &Value,
    ) -> Result<Value, ApiError> {
        let url = format!("{}?{LENIENT}", self.collection(kind, Some(namespace)));
        self.send(Method::POST, &url, JSON, object).await
    }

    /// Sends a merge patch without field validation. `path` is a name, optionally followed by a
    /// subresource.
    pub async fn patch_unchecked(
        &self,
        kind: Kind,
        namespace: &str,
        path: &str,
        patch: &Value,
    ) -> Result<(), ApiError> {
        let url = format!(
            "{}/{path}?{LENIENT}",
            self.collection(kind, Some(namespace))
        );
        let patch = request(Method::PATCH, &url, MERGE_PATCH, patch)?;
        self.timed(self.client.request_text(patch)).await.map(drop)
    }

    /// A strategic merge patch of a built-in object's status, as a kubelet sends it.
    pub async fn patch_status(
        &self,
        kind: Kind,
        namespace: &str,
        name: &str,
        patch: &Value,
    ) -> Result<Value, ApiError> {
        let url = format!(
            "{}/{}/status",
            self.collection(kind, Some(namespace)),
            escape(name)
        );
        self.send(
            Method::PATCH,
            &url,
            "application/strategic-merge-patch+json",
            patch,
        )
        .await
    }

    /// Posts to a subresource, such as a pod's `eviction`.
    pub async fn post(
        &self,
        kind: Kind,
        namespace: &str,
        name: &str,
        subresource: &str,
        body: &Value,
    ) -> Result<Value, ApiError> {
        let url = format!(
            "{}/{}/{subresource}",
            self.collection(kind, Some(namespace)),
            escape(name)
        );
        self.send(Method::POST, &url, JSON, body).await
    }

    /// Deletes an object. It is not an error if the object is already gone.
    pub async fn delete(&self, kind: Kind, object: &Value, how: Deletion) -> Result<(), ApiError> {
        let url = format!(
            "{}/{}",
            self.collection(kind, Some(object.namespace())),
            escape(object.name())
        );
        let options = json!({
            "propagationPolicy": if how == Deletion::Orphaning { "Orphan" } else { "Background" },
            "gracePeriodSeconds": (how == Deletion::AtOnce).then_some(0),
            "preconditions": {"uid": object["metadata"]["uid"]},
        });
        match self.send(Method::DELETE, &url, JSON, &options).await {
            Err(error) if !matches!(error.code(), Some(404 | 409)) => Err(error),
            _ => Ok(()),
        }
    }

    /// Requests a ServiceAccount token that is valid for a week.
    pub async fn token(&self, namespace: &str, account: &str) -> Result<String, ApiError> {
        let request = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {"expirationSeconds": 604_800}});
        let granted = self
            .post(
                kueue_conformance_checks::kind::SERVICE_ACCOUNT,
                namespace,
                account,
                "token",
                &request,
            )
            .await?;
        Ok(granted["status"]["token"].text().to_owned())
    }

    async fn listing(&self, kind: Kind, filter: &Filter, url: String) -> Result<Listing, ApiError> {
        let mut list = self.send(Method::GET, &url, JSON, &Value::Null).await?;
        let items = match take(&mut list, &["items"]) {
            Some(Value::Array(items)) => items
                .into_iter()
                .filter(|item| filter.keeps(item))
                .map(|item| self.decoded(kind, item))
                .collect(),
            _ => Vec::new(),
        };
        Ok(Listing {
            items,
            revision: list.revision(),
        })
    }

    fn collection(&self, kind: Kind, namespace: Option<&str>) -> String {
        let root =
            kueue_conformance_checks::kind::root(&kueue_conformance_checks::kind::api_version(
                kind.group,
                self.api_versions().version(kind),
            ));
        self.resource(kind).collection(&root, namespace)
    }

    fn selection(&self, kind: Kind, filter: &Filter) -> String {
        format!(
            "{}?labelSelector={}&fieldSelector={}",
            self.collection(kind, filter.namespace.as_deref()),
            escape(&filter.labels),
            escape(&filter.fields)
        )
    }

    fn decoded(&self, kind: Kind, object: Value) -> Value {
        decoded(
            &self
                .api_versions
                .read()
                .unwrap_or_else(PoisonError::into_inner),
            kind,
            object,
        )
    }

    pub(super) async fn send(
        &self,
        method: Method,
        url: &str,
        content_type: &str,
        body: &Value,
    ) -> Result<Value, ApiError> {
        self.timed(
            self.client
                .request(request(method, url, content_type, body)?),
        )
        .await
    }

    async fn timed<T>(&self, call: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
        Ok(tokio::time::timeout(self.timeout, call)
            .await
            .map_err(|_| ApiError::TimedOut(self.timeout))??)
    }
}

pub(super) const STRICT: &str = "fieldManager=kueue-conformance&fieldValidation=Strict";
pub(super) const JSON: &str = "application/json";
const MERGE_PATCH: &str = "application/merge-patch+json";
pub(super) const APPLY: &str = "application/apply-patch+yaml";
const LENIENT: &str = "fieldManager=kueue-conformance&fieldValidation=Ignore";

fn request(
    method: Method,
    url: &str,
    content_type: &str,
    body: &Value,
) -> Result<Request<Vec<u8>>, ApiError> {
    let bytes = if body.is_null() {
        Vec::new()
    } else {
        body.to_string().into_bytes()
    };
    Request::builder()
        .method(method)
        .uri(url)
        .header(CONTENT_TYPE, content_type)
        .body(bytes)
        .map_err(ApiError::unreachable)
}

fn decoded(api_versions: &ApiVersions, kind: Kind, mut object: Value) -> Value {
    take(&mut object, &["metadata", "managedFields"]);
    api_versions.decode(kind, &mut object);
    object
}

fn missing_is_none(reply: Result<Value, ApiError>) -> Result<Option<Value>, ApiError> {
    match reply {
        Err(error) if error.code() == Some(404) => Ok(None),
        reply => reply.map(Some),
    }
}

pub(super) fn escape(text: &str) -> String {
    percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string()
}
