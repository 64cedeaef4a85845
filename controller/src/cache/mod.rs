//! Connects the stores to the scheduler, and is the only record of which Workloads are pending and
//! which hold quota.
//!
//! The cache subscribes to the stores, converts each changed object to the scheduler's types, runs
//! the scheduler, and adds the affected keys to the reconcilers' work queues. It never writes to
//! the API server: a reconciler reads a view from it and does the write. Objects that exist at
//! start-up take the same path as later changes.
//!
//! - `state` holds the data and handles each kind of change.
//! - `classify`, `requests`, `charges`, `queue`, `placement` and `topology` convert API objects
//!   for the scheduler.
//! - `usage` keeps the counts for queue statuses, and `status_delay` limits how often they are
//!   written.

mod charges;
mod classify;
pub mod placement;
mod queue;
mod requests;
mod state;
mod status_delay;
mod topology;
mod usage;

use std::sync::{Arc, Mutex};

pub use classify::queued_at;
pub use queue::ActiveCondition;
pub use state::{CacheState, WorkloadView};
use tokio::runtime::Handle;
pub use usage::QueueUsage;

use crate::{
    context::Context,
    runtime::{Key, WorkQueue, lock},
};

/// The reconcilers' work queues, one for each kind.
#[derive(Clone, Default)]
pub struct WorkQueues {
    pub workloads: WorkQueue<Key>,
    pub cluster_queues: WorkQueue<Key>,
    pub local_queues: WorkQueue<Key>,
    pub cohorts: WorkQueue<Key>,
}

#[derive(Clone)]
pub struct Cache(Arc<Mutex<CacheState>>);

impl Cache {
    /// Subscribes to the stores, which must be synced. The scheduler first runs once all of them
    /// have been read.
    pub fn new(context: &Arc<Context>, work_queues: WorkQueues) -> Self {
        let cache = Self(Arc::new(Mutex::new(CacheState::new(
            context.clone(),
            work_queues,
        ))));
        let stores = &context.stores;

        let this = cache.clone();
        stores
            .flavors
            .subscribe(move |key, _, new| this.change(|state| state.flavor_changed(key, new)));
        let this = cache.clone();
        (stores.topologies)
            .subscribe(move |key, _, _| this.change(|state| state.topology_changed(key)));
        let this = cache.clone();
        stores.nodes.nodes.subscribe(move |key, _, new| {
            let node = new.map(|it| placement::node(it));
            this.change(|state| state.scheduler_mut().set_node(&key.name, node))
        });
        let this = cache.clone();
        stores.nodes.pods.subscribe(move |key, old, new| {
            let [old, new] = [old, new].map(|it| placement::bound_pod(it?));
            if old != new {
                this.change(|state| state.scheduler_mut().set_pod(key, new));
            }
        });
        let this = cache.clone();
        stores
            .admission_checks
            .subscribe(move |key, _, _| this.change(|state| state.check_changed(key)));
        let this = cache.clone();
        stores.cohorts.subscribe(move |key, old, new| {
            this.change(|state| state.cohort_changed(key, old, new))
        });
        let this = cache.clone();
        stores.cluster_queues.subscribe(move |key, _, new| {
            this.change(|state| state.cluster_queue_changed(key, new))
        });
        let this = cache.clone();
        stores
            .local_queues
            .subscribe(move |key, _, new| this.change(|state| state.local_queue_changed(key, new)));
        // Webhooks add to this store too, and their thread must not wait for the cache's lock.
        let (this, own_thread) = (cache.clone(), Handle::current());
        stores.namespaces.subscribe(move |key, _, _| {
            let (this, name) = (this.clone(), key.name.clone());
            own_thread
                .spawn(async move { this.change(|state| state.refresh_namespace(Some(&name))) });
        });
        let this = cache.clone();
        stores.limit_ranges.subscribe(move |key, _, _| {
            this.change(|state| state.refresh_namespace(Some(&key.namespace)))
        });
        let this = cache.clone();
        stores
            .runtime_classes
            .subscribe(move |_, _, _| this.change(|state| state.refresh_namespace(None)));
        let (this, devices) = (cache.clone(), &stores.devices);
        devices
            .classes
            .subscribe(move |_, _, _| this.change(|state| state.refresh_namespace(None)));
        let this = cache.clone();
        devices
            .templates
            .subscribe(move |_, _, _| this.change(CacheState::refresh_claims));
        let this = cache.clone();
        devices
            .slices
            .subscribe(move |_, _, _| this.change(CacheState::refresh_claims));
        let this = cache.clone();
        stores
            .workloads
            .subscribe(move |key, _, new| this.change(|state| state.workload_changed(key, new)));

        cache.change(CacheState::start);
        cache
    }

    pub fn read<T>(&self, read: impl FnOnce(&CacheState) -> T) -> T {
        read(&lock(&self.0))
    }

    /// The view of a Workload for the reconciler that is about to write it.
    pub fn view_for_write(&self, key: &Key) -> Option<WorkloadView> {
        lock(&self.0).view_for_write(key)
    }

    /// Applies a change, and then runs the scheduler.
    pub fn change(&self, change: impl FnOnce(&mut CacheState)) {
        let mut state = lock(&self.0);
        change(&mut state);
        state.schedule();
    }
}
