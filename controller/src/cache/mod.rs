//! The one account of who waits and who holds quota.
//!
//! It listens to the stores, turns objects into the scheduler's records, runs the scheduler after
//! every change and queues work for those who write. Start-up takes the same path as live changes.

mod demand;
mod pace;
mod placement;
mod queue;
mod standing;
pub(crate) mod state;
mod usage;

use std::sync::{Arc, Mutex};

pub use queue::Activity;
pub use state::{CacheState, WorkloadView};
use tokio::runtime::Handle;
pub use usage::QueueUsage;

use crate::{
    context::Context,
    runtime::{Key, WorkQueue, lock},
};

/// What needs to be looked at, by kind.
#[derive(Clone, Default)]
pub struct Agenda {
    pub workloads: WorkQueue<Key>,
    pub cluster_queues: WorkQueue<Key>,
    pub local_queues: WorkQueue<Key>,
    pub cohorts: WorkQueue<Key>,
}

#[derive(Clone)]
pub struct Cache(Arc<Mutex<CacheState>>);

impl Cache {
    /// Opens the books on synced stores, and decides nothing until all of them are read.
    pub fn open(context: &Arc<Context>, agenda: Agenda) -> Self {
        let cache = Self(Arc::new(Mutex::new(CacheState::new(
            context.clone(),
            agenda,
        ))));
        let stores = &context.stores;

        let this = cache.clone();
        stores
            .flavors
            .subscribe(move |key, _, new| this.change(|state| state.flavor_changed(key, new)));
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
        // Webhooks add to this store too, and their thread must not wait for the books.
        let (this, own_thread) = (cache.clone(), Handle::current());
        stores.namespaces.subscribe(move |key, _, _| {
            let (this, name) = (this.clone(), key.name.clone());
            own_thread
                .spawn(async move { this.change(|state| state.review_namespace(Some(&name))) });
        });
        let this = cache.clone();
        stores.limit_ranges.subscribe(move |key, _, _| {
            this.change(|state| state.review_namespace(Some(&key.namespace)))
        });
        let this = cache.clone();
        stores
            .runtime_classes
            .subscribe(move |_, _, _| this.change(|state| state.review_namespace(None)));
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

    pub fn hand_out(&self, key: &Key) -> Option<WorkloadView> {
        lock(&self.0).hand_out(key)
    }

    pub fn change(&self, change: impl FnOnce(&mut CacheState)) {
        let mut state = lock(&self.0);
        change(&mut state);
        state.schedule();
    }
}
