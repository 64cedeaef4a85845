//! What MultiKueue needs from a kind of job. An integration implements [`DispatchedJob`], and
//! [`adapter`] hides its type from the rest of MultiKueue.

use std::{any::Any, sync::Arc};

use futures::{FutureExt, future::BoxFuture};
use kube::{
    Client, ResourceExt,
    api::{ApiResource, ObjectMeta},
};
use serde::Serialize;
use serde_json::Value;

use super::{
    remote,
    remote_jobs::{RemoteJobs, RemoteJobsOf},
};
use crate::{
    api::{Workload, names::MULTIKUEUE_CONTROLLER},
    context::Stores,
    runtime::{Key, Object, Store, Watch, WorkQueue, WriteError, Writer},
};

pub(super) type Written<'a> = BoxFuture<'a, Result<(), WriteError>>;
/// Is called with the key of an object that has to be looked at again.
pub type OnChange = Arc<dyn Fn(&Key) + Send + Sync>;

/// A job with all of its spec, so that it can be copied to a worker.
pub trait DispatchedJob: Object + Serialize {
    /// The view of the same kind that the manager's store holds.
    type Stored: Object;

    /// Whether a job has a Workload for each of its groups of pods. They share one copy of the job.
    const HAS_GROUPS: bool = false;

    fn managed_by(job: &Self::Stored) -> Option<&str>;

    /// The Workloads of a job with groups, by index.
    fn groups(_: &Self::Stored) -> Vec<Key> {
        Vec::new()
    }

    /// The Workloads that a copy on a worker runs on.
    fn workloads(&self) -> Vec<Key> {
        Vec::from_iter(remote::workload_of(self))
    }

    /// Whether the manager's job has had an edit that this copy must follow.
    fn is_outdated(&self, _: &Self::Stored) -> bool {
        false
    }

    fn has_active_pods(job: &Self::Stored) -> bool;

    fn is_suspended(&self) -> bool;

    fn is_finished(&self) -> bool;

    /// The copy to create on a worker: suspended, and with no status.
    fn for_worker(&self, metadata: ObjectMeta) -> Self;

    /// The patch that makes the manager's job show the status of `remote`, if anything differs.
    /// Without a remote job, the status must count no pods.
    fn status_patch(&self, remote: Option<&Self>, is_evicted: bool) -> Option<Value>;
}

/// A job on the manager.
#[derive(Default)]
pub struct LocalJob {
    pub uid: String,
    pub managed_by: Option<String>,
    pub has_active_pods: bool,
}

/// A job on a worker.
#[derive(Clone, Debug)]
pub struct RemoteJob {
    pub is_suspended: bool,
    pub is_finished: bool,
    /// The MultiKueueCluster through which it was created, if it says so.
    pub made_through: Option<String>,
    object: Arc<dyn Any + Send + Sync>,
}

impl RemoteJob {
    pub fn new<K: DispatchedJob>(job: Arc<K>) -> Self {
        Self {
            is_suspended: job.is_suspended(),
            is_finished: job.is_finished(),
            made_through: remote::made_through(job.meta()).map(str::to_owned),
            object: job,
        }
    }

    pub fn downcast<K: DispatchedJob>(&self) -> Option<&K> {
        self.object.downcast_ref()
    }
}

/// The jobs of one kind on the manager.
pub trait Adapter: Send + Sync {
    fn kind(&self) -> &ApiResource;

    fn has_groups(&self) -> bool;

    /// Keeps the store current, if the kind has no integration that does.
    fn watch(&self, client: &Client) -> BoxFuture<'static, ()>;

    fn local_job(&self, key: &Key) -> Option<LocalJob>;

    /// The Workloads of a job that has one for each group, by index.
    fn groups(&self, key: &Key) -> Vec<Key>;

    /// Calls `changed` whenever a job that MultiKueue manages changes.
    fn subscribe(&self, changed: OnChange);

    /// Writes [`DispatchedJob::status_patch`] to the job with this key and UID.
    fn mirror_status<'a>(
        &'a self,
        writer: &'a Writer,
        job: (&'a Key, &'a str),
        remote: Option<&'a RemoteJob>,
        is_evicted: bool,
    ) -> Written<'a>;

    /// An empty store for a new connection to a worker, on which `copies` are the Workloads. A job
    /// that changes is added to `mirrors`.
    fn remote_jobs(
        &self,
        copies: &Store<Workload>,
        on_change: OnChange,
        mirrors: WorkQueue<Key>,
    ) -> Box<dyn RemoteJobs>;
}

pub fn adapter<K: DispatchedJob>(stores: &Stores) -> Box<dyn Adapter> {
    Box::new(AdapterOf::<K> {
        kind: Arc::new(ApiResource::erase::<K>(&())),
        is_external: false,
        store: stores.of(),
    })
}

#[derive(Clone)]
pub(super) struct AdapterOf<K: DispatchedJob> {
    pub kind: Arc<ApiResource>,
    pub is_external: bool,
    pub store: Store<K::Stored>,
}

impl<K: DispatchedJob> AdapterOf<K> {
    /// Reads the whole job with this key and UID.
    pub async fn read(
        &self,
        writer: &Writer,
        key: &Key,
        uid: &str,
    ) -> Result<Option<K>, WriteError> {
        let job = writer.for_kind(&self.kind).get::<K>(key).await?;
        Ok(job.filter(|job| job.uid().as_deref() == Some(uid)))
    }
}

impl<K: DispatchedJob> Adapter for AdapterOf<K> {
    fn kind(&self) -> &ApiResource {
        &self.kind
    }

    fn has_groups(&self) -> bool {
        K::HAS_GROUPS
    }

    fn watch(&self, client: &Client) -> BoxFuture<'static, ()> {
        if !self.is_external {
            return std::future::ready(()).boxed();
        }
        let watch = Watch::new(client.clone(), self.store.clone()).for_kind(&self.kind);
        watch.run().boxed()
    }

    fn local_job(&self, key: &Key) -> Option<LocalJob> {
        let job = self.store.get(key)?;
        Some(LocalJob {
            uid: job.uid()?,
            managed_by: K::managed_by(&job).map(str::to_owned),
            has_active_pods: K::has_active_pods(&job),
        })
    }

    fn groups(&self, key: &Key) -> Vec<Key> {
        self.store
            .get(key)
            .map(|it| K::groups(&it))
            .unwrap_or_default()
    }

    fn subscribe(&self, changed: OnChange) {
        self.store.subscribe(move |key, _, job| {
            if job.is_some_and(|job| K::managed_by(job) == Some(MULTIKUEUE_CONTROLLER)) {
                changed(key);
            }
        });
    }

    fn mirror_status<'a>(
        &'a self,
        writer: &'a Writer,
        (key, uid): (&'a Key, &'a str),
        remote: Option<&'a RemoteJob>,
        is_evicted: bool,
    ) -> Written<'a> {
        Box::pin(async move {
            let Some(local) = self.read(writer, key, uid).await? else {
                return Ok(());
            };
            let Some(patch) = local.status_patch(remote.and_then(RemoteJob::downcast), is_evicted)
            else {
                return Ok(());
            };
            let writer = writer.for_kind(&self.kind);
            writer.patch_status(&Store::default(), &local, patch).await
        })
    }

    fn remote_jobs(
        &self,
        copies: &Store<Workload>,
        on_change: OnChange,
        mirrors: WorkQueue<Key>,
    ) -> Box<dyn RemoteJobs> {
        Box::new(RemoteJobsOf::new(
            self.clone(),
            copies.clone(),
            on_change,
            mirrors,
        ))
    }
}
