//! What all controllers and webhooks share.

use std::{
    any::Any,
    sync::{Arc, OnceLock},
};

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
        AdmissionCheck, ClusterQueue, Cohort, LocalQueue, ResourceFlavor, Topology, Workload,
        WorkloadPriorityClass,
    },
    cache::Cache,
    config::Configuration,
    controllers::topology::NodeStores,
    devices::DeviceStores,
    integrations::{self, Integration},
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
    /// It is set once this replica leads.
    pub cache: OnceLock<Cache>,
}

/// The kinds that the manager watches, in all namespaces.
#[derive(Clone, Default)]
pub struct Stores {
    pub(crate) workloads: Store<Workload>,
    pub(crate) cluster_queues: Store<ClusterQueue>,
    pub(crate) local_queues: Store<LocalQueue>,
    pub(crate) cohorts: Store<Cohort>,
    pub(crate) flavors: Store<ResourceFlavor>,
    pub(crate) topologies: Store<Topology>,
    /// The leader fills these once a flavor has a topology.
    pub(crate) nodes: NodeStores,
    pub(crate) devices: DeviceStores,
    pub(crate) admission_checks: Store<AdmissionCheck>,
    pub(crate) workload_priority_classes: Store<WorkloadPriorityClass>,
    pub(crate) priority_classes: Store<PriorityClass>,
    pub(crate) namespaces: Store<Namespace>,
    pub limit_ranges: Store<LimitRange>,
    pub runtime_classes: Store<RuntimeClass>,
    jobs: JobStores,
}

/// The stores of each integration: that of its own kind, and then those of the related ones.
#[derive(Clone)]
struct JobStores(Arc<[(&'static Integration, Box<dyn AnyStore>)]>);

impl Default for JobStores {
    fn default() -> Self {
        let stores = integrations::ALL.iter().flat_map(|integration| {
            let related = integration.related.iter().map(|it| it.new_store);
            [integration.new_store]
                .into_iter()
                .chain(related)
                .map(move |new| (integration, new()))
        });
        Self(stores.collect())
    }
}

impl Stores {
    /// The store of an integration's kind. It stays empty while the kind is not watched.
    pub(crate) fn of<K: Object>(&self) -> Store<K> {
        let mut stores = self.jobs.0.iter().map(|(_, store)| &**store as &dyn Any);
        let store = stores.find_map(|store| store.downcast_ref::<Store<K>>());
        store.cloned().unwrap_or_default()
    }

    fn always_watched(&self) -> [&dyn AnyStore; 12] {
        [
            &self.workloads,
            &self.cluster_queues,
            &self.local_queues,
            &self.cohorts,
            &self.flavors,
            &self.topologies,
            &self.admission_checks,
            &self.workload_priority_classes,
            &self.priority_classes,
            &self.namespaces,
            &self.limit_ranges,
            &self.runtime_classes,
        ]
    }

    fn all(&self) -> Vec<&dyn AnyStore> {
        let jobs = self.jobs.0.iter().map(|(_, store)| &**store);
        let others = self.always_watched().into_iter().chain(self.of_devices());
        others.chain(jobs).collect()
    }

    fn of_devices(&self) -> [&dyn AnyStore; 3] {
        [
            &self.devices.classes,
            &self.devices.templates,
            &self.devices.slices,
        ]
    }

    /// The tasks that keep the stores current.
    pub(crate) fn watches(
        &self,
        client: &Client,
        config: &Configuration,
        reconnected: &Arc<Notify>,
    ) -> Vec<BoxFuture<'static, ()>> {
        let mut watches = Vec::from(
            self.always_watched()
                .map(|store| store.watch(client, None, reconnected)),
        );
        match config.resources.device_class_mappings.is_empty() {
            true => self
                .of_devices()
                .iter()
                .for_each(|store| store.mark_synced()),
            false => watches.extend(self.devices.watches(client)),
        }
        for (integration, store) in &*self.jobs.0 {
            if integration.is_watched(config) {
                watches.push(store.watch(client, Some(integration), reconnected));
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
    fn watch(
        &self,
        client: &Client,
        integration: Option<&Integration>,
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
        integration: Option<&Integration>,
        reconnected: &Arc<Notify>,
    ) -> BoxFuture<'static, ()> {
        let mut watch = Watch::new(client.clone(), self.clone()).notifying(reconnected.clone());
        watch = watch.optional(integration.is_some_and(|it| it.is_custom_resource));
        if let Some(label) = integration.and_then(|it| it.watched_label) {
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
