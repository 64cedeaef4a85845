//! What all controllers and webhooks share.

use std::{any::Any, sync::Arc};

use futures::{FutureExt, future::BoxFuture};
use k8s_openapi::api::{
    core::v1::{LimitRange, Namespace},
    node::v1::RuntimeClass,
    scheduling::v1::PriorityClass,
};
use kube::Client;
use tokio::sync::Notify;

use crate::{
    api::{
        AdmissionCheck, ClusterQueue, Cohort, LocalQueue, ResourceFlavor, Workload,
        WorkloadPriorityClass,
    },
    config::Configuration,
    integrations,
    metrics::Metrics,
    runtime::{Object, Recorder, ServerVersion, Store, Watch, Writer},
};

/// Controllers get the context once every store has synced.
pub(crate) struct Context {
    pub client: Client,
    pub writer: Writer,
    pub config: Configuration,
    pub server_version: ServerVersion,
    pub events: Recorder,
    pub metrics: Metrics,
    pub stores: Stores,
}

/// The kinds that the manager watches, in all namespaces.
#[derive(Clone, Default)]
pub struct Stores {
    pub(crate) workloads: Store<Workload>,
    pub(crate) cluster_queues: Store<ClusterQueue>,
    pub(crate) local_queues: Store<LocalQueue>,
    pub(crate) cohorts: Store<Cohort>,
    pub(crate) flavors: Store<ResourceFlavor>,
    pub(crate) admission_checks: Store<AdmissionCheck>,
    pub(crate) workload_priority_classes: Store<WorkloadPriorityClass>,
    pub(crate) priority_classes: Store<PriorityClass>,
    pub(crate) namespaces: Store<Namespace>,
    pub limit_ranges: Store<LimitRange>,
    pub runtime_classes: Store<RuntimeClass>,
    jobs: JobStores,
}

/// A store for each integration, in the order of [`integrations::ALL`].
#[derive(Clone)]
struct JobStores(Arc<[Box<dyn AnyStore>]>);

impl Default for JobStores {
    fn default() -> Self {
        Self(
            integrations::ALL
                .iter()
                .map(|it| (it.new_store)())
                .collect(),
        )
    }
}

impl Stores {
    /// The store of an integration's kind. It stays empty while the kind is not watched.
    pub(crate) fn of<K: Object>(&self) -> Store<K> {
        let mut stores = self.jobs.0.iter().map(|store| &**store as &dyn Any);
        let store = stores.find_map(|store| store.downcast_ref::<Store<K>>());
        store.cloned().unwrap_or_default()
    }

    fn always_watched(&self) -> [&dyn AnyStore; 11] {
        [
            &self.workloads,
            &self.cluster_queues,
            &self.local_queues,
            &self.cohorts,
            &self.flavors,
            &self.admission_checks,
            &self.workload_priority_classes,
            &self.priority_classes,
            &self.namespaces,
            &self.limit_ranges,
            &self.runtime_classes,
        ]
    }

    fn all(&self) -> Vec<&dyn AnyStore> {
        let jobs = self.jobs.0.iter().map(|store| &**store);
        self.always_watched().into_iter().chain(jobs).collect()
    }

    /// The tasks that keep the stores current.
    pub(crate) fn watches(
        &self,
        client: &Client,
        config: &Configuration,
        reconnected: &Arc<Notify>,
    ) -> Vec<BoxFuture<'static, ()>> {
        let watch = |store: &dyn AnyStore, label| store.watch(client, label, reconnected);
        let mut watches = Vec::from(self.always_watched().map(|store| watch(store, None)));
        for (integration, store) in integrations::ALL.iter().zip(&*self.jobs.0) {
            if integration.is_watched(config) {
                watches.push(watch(&**store, integration.watched_label));
            } else {
                store.mark_synced();
            }
        }
        watches
    }

    /// Whether any watch has failed and is not open again yet.
    pub(crate) fn are_interrupted(&self) -> bool {
        self.all().iter().any(|store| store.is_interrupted())
    }

    /// Makes [`Self::synced`] wait until every kind has been listed again.
    pub(crate) fn mark_unsynced(&self) {
        self.all().iter().for_each(|store| store.mark_unsynced());
    }

    pub(crate) async fn synced(&self) {
        for store in self.all() {
            store.synced().await;
        }
    }
}

/// A [`Store`] of any kind.
pub(crate) trait AnyStore: Any + Send + Sync {
    /// With a `label`, only the objects on which it is `true` are watched.
    fn watch(
        &self,
        client: &Client,
        label: Option<&str>,
        reconnected: &Arc<Notify>,
    ) -> BoxFuture<'static, ()>;

    fn mark_synced(&self);

    fn is_interrupted(&self) -> bool;

    fn mark_unsynced(&self);

    fn synced(&self) -> BoxFuture<'_, ()>;
}

impl<K: Object> AnyStore for Store<K> {
    fn watch(
        &self,
        client: &Client,
        label: Option<&str>,
        reconnected: &Arc<Notify>,
    ) -> BoxFuture<'static, ()> {
        let mut watch = Watch::new(client.clone(), self.clone()).notifying(reconnected.clone());
        if let Some(label) = label {
            watch = watch.with_labels(&format!("{label}=true"));
        }
        watch.run().boxed()
    }

    fn mark_synced(&self) {
        Store::mark_synced(self);
    }

    fn is_interrupted(&self) -> bool {
        Store::is_interrupted(self)
    }

    fn mark_unsynced(&self) {
        Store::mark_unsynced(self);
    }

    fn synced(&self) -> BoxFuture<'_, ()> {
        Store::synced(self).boxed()
    }
}
