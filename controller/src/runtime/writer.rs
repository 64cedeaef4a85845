//! Requests to the API server, with a deadline and the configured rate limit.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use kube::{
    Client, Resource,
    api::{
        ApiResource, DeleteParams, DynamicObject, GetParams, Patch, PatchParams, PostParams,
        Preconditions,
    },
    core::Request,
};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until, timeout};

use super::{Key, Object, Store, WriteFence, batching::InFlight, decode, key_of, lock};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const FIELD_MANAGER: &str = "kueue";

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("{}", .0.message)]
    Status(Box<kube::core::Status>),
    #[error(transparent)]
    Transport(Box<kube::Error>),
    #[error("no answer from the API server within {REQUEST_TIMEOUT:?}")]
    Timeout,
    #[error("not writing, because the Lease has not been renewed in time")]
    NotLeader,
    #[error("cannot build the request: {0}")]
    Request(#[from] kube::core::request::Error),
    #[error("malformed JSON: {0}")]
    Json(#[from] serde_json::Error),
}

impl From<kube::Error> for WriteError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Status(status),
            other => Self::Transport(Box::new(other)),
        }
    }
}

impl WriteError {
    fn code(&self) -> Option<u16> {
        match self {
            Self::Status(status) => Some(status.code),
            _ => None,
        }
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    /// Whether the object has changed since it was read, or already exists.
    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    /// Whether the API server, or one of its webhooks or policies, rejected the change.
    pub fn is_refusal(&self) -> bool {
        matches!(self.code(), Some(400 | 403 | 413 | 422))
    }

    /// Whether the write may have been applied despite the error.
    pub fn is_uncertain(&self) -> bool {
        !matches!(self, Self::NotLeader) && self.code().is_none_or(|code| code >= 500)
    }
}

/// Sends requests, and puts each response into the store of its kind. Every patch is conditional on
/// the resource version of the object that is passed in.
#[derive(Clone)]
pub struct Writer {
    client: Client,
    limit: Option<Arc<RateLimit>>,
    write_fence: WriteFence,
    /// Replaces the kind that a request's type stands for.
    kind: Option<Arc<ApiResource>>,
}

struct RateLimit {
    interval: Duration,
    burst: Duration,
    /// When the requests granted so far would end if they were evenly spaced.
    spent_until: Mutex<Instant>,
}

impl RateLimit {
    fn grant(&self, now: Instant) -> Instant {
        let mut spent_until = lock(&self.spent_until);
        *spent_until = now.max(*spent_until) + self.interval;
        now + (*spent_until - now).saturating_sub(self.burst)
    }
}

fn with_resource_version(object: &impl Object, mut patch: Value) -> Value {
    json_patch::merge(
        &mut patch,
        &json!({"metadata": {"resourceVersion": object.meta().resource_version}}),
    );
    patch
}

impl Writer {
    /// A `qps` that is not positive means no limit.
    pub fn new(client: Client, qps: f64, burst: u32, write_fence: WriteFence) -> Self {
        let limit = (qps > 0.0).then(|| {
            let interval = Duration::from_secs_f64((1.0 / qps).min(3600.0));
            Arc::new(RateLimit {
                interval,
                burst: interval * burst.max(1),
                spent_until: Mutex::new(Instant::now()),
            })
        });
        Self {
            client,
            limit,
            write_fence,
            kind: None,
        }
    }

    /// A writer for this kind, which need have no type of its own. It shares this one's rate limit.
    pub fn for_kind(&self, kind: &Arc<ApiResource>) -> Self {
        Self {
            kind: Some(kind.clone()),
            ..self.clone()
        }
    }

    fn collection<K: Object>(&self, key: &Key) -> Request {
        let namespace = Some(&*key.namespace).filter(|name| !name.is_empty());
        Request::new(match &self.kind {
            Some(kind) => DynamicObject::url_path(kind, namespace),
            None => K::url_path(&(), namespace),
        })
    }

    pub fn write_fence(&self) -> WriteFence {
        self.write_fence.clone()
    }

    pub(super) async fn send(&self, request: http::Request<Vec<u8>>) -> Result<String, WriteError> {
        let now = Instant::now();
        if let Some(turn) = self
            .limit
            .as_ref()
            .map(|limit| limit.grant(now))
            .filter(|turn| *turn > now)
        {
            sleep_until(turn).await;
        }
        let _permit = match *request.method() {
            http::Method::GET => None,
            _ => Some(
                self.write_fence
                    .permit(Instant::now())
                    .ok_or(WriteError::NotLeader)?,
            ),
        };
        tracing::trace!(method = %request.method(), uri = %request.uri(), "request");
        let _in_flight = InFlight::begin();
        let result = timeout(REQUEST_TIMEOUT, self.client.request_text(request)).await;
        Ok(result.map_err(|_| WriteError::Timeout)??)
    }

    async fn send_into<K: Object>(
        &self,
        store: &Store<K>,
        request: http::Request<Vec<u8>>,
    ) -> Result<(), WriteError> {
        store.apply_response(decode(&self.send(request).await?)?);
        Ok(())
    }

    /// Reads an object from the API server rather than from a store.
    pub async fn get<K: Object>(&self, key: &Key) -> Result<Option<K>, WriteError> {
        match self
            .send(
                self.collection::<K>(key)
                    .get(&key.name, &GetParams::default())?,
            )
            .await
        {
            Ok(text) => Ok(Some(decode(&text)?)),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Updates the store's copy of an object, and returns whether the object exists.
    pub async fn refresh<K: Object>(
        &self,
        store: &Store<K>,
        key: &Key,
    ) -> Result<bool, WriteError> {
        Ok(self
            .get(key)
            .await?
            .map(|object| store.apply_response(object))
            .is_some())
    }

    pub async fn create<K: Object + Serialize>(
        &self,
        store: &Store<K>,
        object: &K,
    ) -> Result<(), WriteError> {
        let params = PostParams {
            field_manager: Some(FIELD_MANAGER.to_owned()),
            dry_run: false,
        };
        let request = self
            .collection::<K>(&key_of(object))
            .create(&params, serde_json::to_vec(object)?)?;
        self.send_into(store, request).await
    }

    /// Sends a JSON merge patch.
    pub async fn patch<K: Object>(
        &self,
        store: &Store<K>,
        object: &K,
        patch: Value,
    ) -> Result<(), WriteError> {
        let (key, patch) = (
            key_of(object),
            Patch::Merge(with_resource_version(object, patch)),
        );
        self.send_into(
            store,
            self.collection::<K>(&key)
                .patch(&key.name, &merge_params(), &patch)?,
        )
        .await
    }

    /// Sends a JSON merge patch, such as one from [`super::patch::status`], to the status.
    pub async fn patch_status<K: Object>(
        &self,
        store: &Store<K>,
        object: &K,
        patch: Value,
    ) -> Result<(), WriteError> {
        let (key, patch) = (
            key_of(object),
            Patch::Merge(with_resource_version(object, patch)),
        );
        let request = self.collection::<K>(&key).patch_subresource(
            "status",
            &key.name,
            &merge_params(),
            &patch,
        )?;
        self.send_into(store, request).await
    }

    /// Writes the status by server-side apply, taking its fields over for `manager`.
    pub async fn apply_status<K: Object>(
        &self,
        store: &Store<K>,
        object: &K,
        manager: &str,
        status: Value,
    ) -> Result<(), WriteError> {
        let key = key_of(object);
        let body = json!({
            "apiVersion": K::api_version(&()),
            "kind": K::kind(&()),
            "metadata": {"name": &*key.name},
            "status": status,
        });
        let (params, patch) = (
            PatchParams::apply(manager).force().validation_ignore(),
            Patch::Apply(with_resource_version(object, body)),
        );
        self.send_into(
            store,
            self.collection::<K>(&key)
                .patch_subresource("status", &key.name, &params, &patch)?,
        )
        .await
    }

    /// Adds or removes a finalizer, if that changes anything.
    pub async fn set_finalizer<K: Object>(
        &self,
        store: &Store<K>,
        object: &K,
        finalizer: &str,
        present: bool,
    ) -> Result<(), WriteError> {
        let current = object.meta().finalizers.as_deref().unwrap_or_default();
        if current.iter().any(|name| name == finalizer) == present {
            return Ok(());
        }
        let others = current
            .iter()
            .map(String::as_str)
            .filter(|name| *name != finalizer);
        let wanted: Vec<&str> = others.chain(present.then_some(finalizer)).collect();
        match self
            .patch(store, object, json!({"metadata": {"finalizers": wanted}}))
            .await
        {
            Err(error) if error.is_not_found() => Ok(()),
            outcome => outcome,
        }
    }

    /// Deletes the object with this UID, not a later one of the same name. Its dependents are
    /// deleted in the background.
    pub async fn delete<K: Object>(&self, object: &K) -> Result<(), WriteError> {
        let key = key_of(object);
        let same_object = Preconditions {
            uid: object.meta().uid.clone(),
            resource_version: None,
        };
        let params = DeleteParams::background().preconditions(same_object);
        match self
            .send(self.collection::<K>(&key).delete(&key.name, &params)?)
            .await
        {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }
}

/// Field validation is off, because it costs the API server time and yields only warnings.
fn merge_params() -> PatchParams {
    PatchParams {
        field_manager: Some(FIELD_MANAGER.to_owned()),
        ..PatchParams::default().validation_ignore()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_beyond_the_burst_are_spaced_evenly() {
        let (now, second) = (Instant::now(), Duration::from_secs(1));
        let limit = RateLimit {
            interval: second,
            burst: 2 * second,
            spent_until: Mutex::new(now),
        };
        let waits: Vec<_> = (0..4).map(|_| (limit.grant(now) - now).as_secs()).collect();
        assert_eq!(waits, [0, 0, 1, 2]);
    }
}
