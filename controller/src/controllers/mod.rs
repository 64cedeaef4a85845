//! The controllers for Workloads, queues, flavors and priority classes.

pub mod effective_pod;
mod in_use;
pub(crate) mod namespaces;
mod priorities;
mod queues;
pub(crate) mod requests;
pub(crate) mod workload;

use std::sync::Arc;

use crate::{
    admission_checks::{multikueue, provisioning},
    cache::{Agenda, Cache},
    context::Context,
};
use tokio::task::JoinSet;

/// Rebuilds all state from the synced stores, and then starts every controller.
pub(crate) fn start(context: &Arc<Context>, tasks: &mut JoinSet<()>) {
    let agenda = Agenda::default();
    let cache = Cache::open(context, agenda.clone());
    let metered = cache.clone();
    context
        .metrics
        .read_queues_with(move || metered.read(|state| state.readings()));
    tasks.spawn(workload::run(
        context.clone(),
        cache.clone(),
        agenda.workloads.clone(),
    ));
    tasks.spawn(queues::run(context.clone(), cache, agenda));
    tasks.spawn(in_use::run(context.clone()));
    tasks.spawn(priorities::run(context.clone()));
    tasks.spawn(provisioning::run(context.clone()));
    tasks.spawn(multikueue::run(context.clone()));
}
