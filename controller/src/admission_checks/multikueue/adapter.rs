//! What MultiKueue needs from a kind of job. An integration implements [`DispatchedJob`], and
//! [`adapter`] hides its type from the rest of MultiKueue.

use std::{any::Any, marker::PhantomData, sync::Arc};

use futures::{FutureExt, future::BoxFuture};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Client, Resource, ResourceExt, api::ObjectMeta};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::Notify;

use super::remote::{self, Sender};
use crate::{
    admission_checks::Index,
    api::{Workload, names::MULTIKUEUE_CONTROLLER},
    config::Configuration,
    context::Stores,
    integrations::{self, Integration},
    runtime::{Key, Object, Store, Watch, WorkQueue, WriteError, Writer, key_of},
};

type Written<'a> = BoxFuture<'a, Result<(), WriteError>>;
/// Is called with the key of a Workload whose objects on a worker have changed.
pub type OnChange = Arc<dyn Fn(&Key) + Send + Sync>;

/// A job with all of its spec, so that it can be copied to a worker.
pub trait DispatchedJob: Object + Serialize {
    /// The view of the same kind that the manager's store holds.
    type Stored: Object;

    fn managed_by(job: &Self::Stored) -> Option<&str>;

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
    fn local_job(&self, stores: &Stores, key: &Key) -> Option<LocalJob>;

    /// Adds a job that MultiKueue manages to `mirrors` whenever it changes.
    fn subscribe(&self, stores: &Stores, mirrors: WorkQueue<Key>);

    /// Writes [`DispatchedJob::status_patch`] to the job with this key and UID.
    fn mirror_status<'a>(
        &'a self,
        writer: &'a Writer,
        job: (&'a Key, &'a str),
        remote: Option<&'a RemoteJob>,
        is_evicted: bool,
    ) -> Written<'a>;

    /// An empty store for a new connection to a worker. A job that changes is added to `mirrors`.
    fn remote_jobs(
        &self,
        stores: &Stores,
        on_change: OnChange,
        mirrors: WorkQueue<Key>,
    ) -> Box<dyn RemoteJobs>;
}

/// The jobs of one kind that this manager has on one worker.
pub trait RemoteJobs: Send + Sync {
    /// Fills the store until the watch fails, and returns a message that says why.
    fn watch(
        &self,
        client: Client,
        selector: &str,
        opened: Arc<Notify>,
    ) -> BoxFuture<'static, String>;

    fn of_workload(&self, workload: &Key) -> Vec<RemoteJob>;

    /// Copies the Workload's owner from the manager to the worker, if it is of this kind.
    fn create<'a>(
        &'a self,
        manager: &'a Writer,
        worker: &'a Writer,
        sender: Sender<'a>,
        workload: &'a Workload,
    ) -> Written<'a>;

    fn delete<'a>(&'a self, worker: &'a Writer, workload: &'a Key) -> Written<'a>;
}

pub fn adapter<K: DispatchedJob>() -> Box<dyn Adapter> {
    Box::new(AdapterOf::<K>(PhantomData))
}

/// The adapters of the kinds that the manager watches.
pub fn all(config: &Configuration) -> impl Iterator<Item = &'static dyn Adapter> {
    let watched = integrations::ALL.iter().filter(|it| it.is_watched(config));
    watched.filter_map(|it| it.multikueue.as_deref())
}

pub fn for_owner(owner: &OwnerReference) -> Option<&'static dyn Adapter> {
    Integration::of_owner(owner)?.multikueue.as_deref()
}

struct AdapterOf<K>(PhantomData<K>);

impl<K: DispatchedJob> Adapter for AdapterOf<K> {
    fn local_job(&self, stores: &Stores, key: &Key) -> Option<LocalJob> {
        let job = stores.of::<K::Stored>().get(key)?;
        Some(LocalJob {
            uid: job.meta().uid.clone()?,
            managed_by: K::managed_by(&job).map(str::to_owned),
            has_active_pods: K::has_active_pods(&job),
        })
    }

    fn subscribe(&self, stores: &Stores, mirrors: WorkQueue<Key>) {
        stores.of::<K::Stored>().subscribe(move |key, _, job| {
            if job.is_some_and(|job| K::managed_by(job) == Some(MULTIKUEUE_CONTROLLER)) {
                mirrors.add(key.clone());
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
            let Some(local) = read::<K>(writer, key, uid).await? else {
                return Ok(());
            };
            match local.status_patch(remote.and_then(RemoteJob::downcast), is_evicted) {
                Some(patch) => writer.patch_status(&Store::default(), &local, patch).await,
                None => Ok(()),
            }
        })
    }

    fn remote_jobs(
        &self,
        stores: &Stores,
        on_change: OnChange,
        mirrors: WorkQueue<Key>,
    ) -> Box<dyn RemoteJobs> {
        let store = Store::<K>::default();
        let by_workload = Index::over(&store, remote::workload_of, move |key| on_change(key));
        store.subscribe(move |key, _, _| mirrors.add(key.clone()));
        let is_optional = stores.of::<K::Stored>().is_absent();
        Box::new(RemoteJobsOf {
            store,
            by_workload,
            is_optional,
        })
    }
}

async fn read<K: Object>(writer: &Writer, key: &Key, uid: &str) -> Result<Option<K>, WriteError> {
    let job = writer.get::<K>(key).await?;
    Ok(job.filter(|job| job.uid().as_deref() == Some(uid)))
}

struct RemoteJobsOf<K> {
    store: Store<K>,
    by_workload: Index<K>,
    /// A worker need not serve a kind that the manager's cluster lacks.
    is_optional: bool,
}

impl<K: DispatchedJob> RemoteJobs for RemoteJobsOf<K> {
    fn watch(
        &self,
        client: Client,
        selector: &str,
        opened: Arc<Notify>,
    ) -> BoxFuture<'static, String> {
        let watch = Watch::new(client, self.store.clone()).with_labels(selector);
        let failure = watch
            .optional(self.is_optional)
            .notifying(opened)
            .until_failure();
        failure
            .map(|error| format!("Cannot watch {}s: {error}", K::kind(&())))
            .boxed()
    }

    fn of_workload(&self, workload: &Key) -> Vec<RemoteJob> {
        let jobs = self.by_workload.members(workload);
        jobs.into_iter().map(RemoteJob::new).collect()
    }

    fn create<'a>(
        &'a self,
        manager: &'a Writer,
        worker: &'a Writer,
        sender: Sender<'a>,
        workload: &'a Workload,
    ) -> Written<'a> {
        Box::pin(async move {
            let Some(owner) = workload.owner().filter(|owner| owner.kind == K::kind(&())) else {
                return Ok(());
            };
            let key = key_of(workload).sibling(&owner.name);
            self.store.expect_to_be_served();
            match read::<K>(manager, &key, &owner.uid).await? {
                Some(job) => {
                    worker
                        .create(&self.store, &sender.job(&job, workload))
                        .await
                }
                None => Ok(()),
            }
        })
    }

    fn delete<'a>(&'a self, worker: &'a Writer, workload: &'a Key) -> Written<'a> {
        Box::pin(async move {
            for job in self.by_workload.members(workload) {
                worker.delete(&*job).await?;
            }
            Ok(())
        })
    }
}
