//! The copies of one kind's jobs on one worker.

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::Client;
use serde_json::json;
use tokio::sync::Notify;

use super::{
    adapter::{AdapterOf, DispatchedJob, OnChange, RemoteJob, Written},
    remote::Sender,
};
use crate::{
    admission_checks::Index,
    api::Workload,
    integrations::owners::is_of_kind,
    runtime::{Key, Store, Watch, WorkQueue, Writer, key_of, patch},
};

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

    /// Copies the Workload's job from the manager to the worker, if it is of this kind.
    fn create<'a>(
        &'a self,
        manager: &'a Writer,
        worker: &'a Writer,
        sender: Sender<'a>,
        workload: &'a Workload,
        owner: &'a OwnerReference,
    ) -> Written<'a>;

    /// Passes the edits of a job with groups on to its copy.
    fn update<'a>(&'a self, manager: &'a Writer, worker: &'a Writer, job: &'a Key) -> Written<'a>;

    fn delete<'a>(&'a self, worker: &'a Writer, workload: &'a Key) -> Written<'a>;
}

pub(super) struct RemoteJobsOf<K: DispatchedJob> {
    local: AdapterOf<K>,
    store: Store<K>,
    by_workload: Index<K>,
    copies: Store<Workload>,
}

impl<K: DispatchedJob> RemoteJobsOf<K> {
    pub fn new(
        local: AdapterOf<K>,
        copies: Store<Workload>,
        on_change: OnChange,
        mirrors: WorkQueue<Key>,
    ) -> Self {
        let store = Store::<K>::default();
        let by_workload = Index::over(&store, K::workloads, move |key| on_change(key));
        store.subscribe(move |key, _, _| mirrors.add(key.clone()));
        Self {
            local,
            store,
            by_workload,
            copies,
        }
    }

    /// Whether the job stays on the worker for the sake of a group other than this one.
    fn serves_another(&self, job: &K, workload: &Key) -> bool {
        let mut others = job.workloads().into_iter().filter(|it| it != workload);
        others.any(|it| self.copies.get(&it).is_some())
    }
}

impl<K: DispatchedJob> RemoteJobs for RemoteJobsOf<K> {
    fn watch(
        &self,
        client: Client,
        selector: &str,
        opened: Arc<Notify>,
    ) -> BoxFuture<'static, String> {
        let kind = self.local.kind.clone();
        let watch = Watch::new(client, self.store.clone())
            .for_kind(&kind)
            .with_labels(selector);
        // A worker need not serve a kind that the manager's cluster lacks.
        let failure = watch
            .optional(self.local.store.is_absent())
            .notifying(opened)
            .until_failure();
        failure
            .map(move |error| format!("Cannot watch {}s: {error}", kind.kind))
            .boxed()
    }

    fn of_workload(&self, workload: &Key) -> Vec<RemoteJob> {
        let mut jobs = self.by_workload.members(workload);
        jobs.retain(|job| {
            self.copies.get(workload).is_some() || !self.serves_another(job, workload)
        });
        jobs.into_iter().map(RemoteJob::new).collect()
    }

    fn create<'a>(
        &'a self,
        manager: &'a Writer,
        worker: &'a Writer,
        sender: Sender<'a>,
        workload: &'a Workload,
        owner: &'a OwnerReference,
    ) -> Written<'a> {
        Box::pin(async move {
            let key = key_of(workload).sibling(&owner.name);
            if !is_of_kind(owner, &self.local.kind)
                || (K::HAS_GROUPS && self.store.get(&key).is_some())
            {
                return Ok(());
            }
            self.store.expect_to_be_served();
            let Some(job) = self.local.read(manager, &key, &owner.uid).await? else {
                return Ok(());
            };
            let worker = worker.for_kind(&self.local.kind);
            worker
                .create(&self.store, &sender.job(&job, workload))
                .await
        })
    }

    fn update<'a>(&'a self, manager: &'a Writer, worker: &'a Writer, job: &'a Key) -> Written<'a> {
        Box::pin(async move {
            let (Some(copy), Some(stored)) = (self.store.get(job), self.local.store.get(job))
            else {
                return Ok(());
            };
            let uid = kube::ResourceExt::uid(&*stored).unwrap_or_default();
            if !copy.is_outdated(&stored) {
                return Ok(());
            }
            let Some(original) = self.local.read(manager, job, &uid).await? else {
                return Ok(());
            };
            let edited = original.for_worker(copy.meta().clone());
            let patch = patch::difference(&json!(*copy), &json!(edited));
            worker.patch(&self.store, &*copy, patch).await
        })
    }

    fn delete<'a>(&'a self, worker: &'a Writer, workload: &'a Key) -> Written<'a> {
        Box::pin(async move {
            for job in self.by_workload.members(workload) {
                if !self.serves_another(&job, workload) {
                    worker.for_kind(&self.local.kind).delete(&*job).await?;
                }
            }
            Ok(())
        })
    }
}
