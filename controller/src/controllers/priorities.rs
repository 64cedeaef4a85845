//! Copies the value of a WorkloadPriorityClass to its Workloads. That happens only when the class
//! changes, so that a priority which was set on one Workload by hand is kept.

use std::{sync::Arc, time::Duration};

use serde_json::json;

use crate::{
    context::Context,
    runtime::{Key, WorkQueue, WriteError},
};

pub async fn run(context: Arc<Context>) {
    let queue = WorkQueue::default();
    let enqueuer = queue.clone();
    context
        .stores
        .workload_priority_classes
        .subscribe(move |key, old, new| {
            if old.map(|class| class.spec.value) != new.map(|class| class.spec.value) {
                enqueuer.add(key.clone());
            }
        });
    queue
        .run("workloadpriorityclass", 1, |key| reconcile(&context, key))
        .await;
}

async fn reconcile(context: &Context, key: Key) -> Result<Option<Duration>, WriteError> {
    let stores = &context.stores;
    let Some(value) = stores
        .workload_priority_classes
        .get(&key)
        .map(|class| class.spec.value)
    else {
        return Ok(None);
    };
    let mut outcome = Ok(None);
    for workload in stores.workloads.all() {
        if workload.workload_priority_class() == Some(&key.name)
            && workload.spec.priority != Some(value)
            && !workload.is_finished()
        {
            let written = context
                .writer
                .patch(
                    &stores.workloads,
                    &workload,
                    json!({"spec": {"priority": value}}),
                )
                .await;
            outcome = outcome.and(written.map(|()| None));
        }
    }
    outcome
}
