//! The controllers: they watch, decide and write.

mod check_support;
mod context;
pub mod effective_pod;
mod in_use;
pub(crate) mod jobs;
mod ledger;
pub mod multikueue;
pub(crate) mod namespaces;
mod priorities;
pub mod provisioning;
mod queues;
pub(crate) mod requests;
mod workload;

use std::sync::Arc;

pub use context::{Context, Stores};
pub use ledger::Tally;
use ledger::{Agenda, Ledger};
use tokio::task::JoinSet;

/// Rebuilds all state from the synced stores, and then starts every controller.
pub fn start(context: &Arc<Context>, tasks: &mut JoinSet<()>) {
    let agenda = Agenda::default();
    let ledger = Ledger::open(context, agenda.clone());
    let metered = ledger.clone();
    context
        .metrics
        .read_queues_with(move || metered.read(|books| books.readings()));
    tasks.spawn(workload::run(
        context.clone(),
        ledger.clone(),
        agenda.workloads.clone(),
    ));
    tasks.spawn(queues::run(context.clone(), ledger, agenda));
    tasks.spawn(in_use::run(context.clone()));
    tasks.spawn(priorities::run(context.clone()));
    tasks.spawn(provisioning::run(context.clone()));
    tasks.spawn(multikueue::run(context.clone()));
}
