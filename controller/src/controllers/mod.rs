//! The controllers for Workloads, queues, flavors and priority classes.

pub mod effective_pod;
mod in_use;
pub(crate) mod namespaces;
mod priorities;
mod queues;
pub(crate) mod requests;
pub(crate) mod topology;
pub(crate) mod workload;

use std::sync::Arc;

use crate::{
    admission_checks::{multikueue, provisioning},
    cache::{Cache, WorkQueues},
    context::Context,
};
use tokio::task::JoinSet;

/// Rebuilds all state from the synced stores, and then starts every controller.
pub(crate) fn start(context: &Arc<Context>, tasks: &mut JoinSet<()>) {
    let work_queues = WorkQueues::default();
    let cache = Cache::new(context, work_queues.clone());
    context.cache.get_or_init(|| cache.clone());
    tasks.spawn(workload::run(
        context.clone(),
        cache.clone(),
        work_queues.workloads.clone(),
    ));
    tasks.spawn(topology::run(
        context.clone(),
        cache.clone(),
        work_queues.workloads.clone(),
    ));
    tasks.spawn(queues::run(context.clone(), cache, work_queues));
    tasks.spawn(in_use::run(context.clone()));
    tasks.spawn(priorities::run(context.clone()));
    tasks.spawn(provisioning::run(context.clone()));
    tasks.spawn(multikueue::run(context.clone()));
}
