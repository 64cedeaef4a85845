//! Lists the Workloads that wait in a ClusterQueue, in the order in which it would take them.

use std::{cmp::Reverse, collections::HashMap, sync::Arc};

use kube::ResourceExt;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    api::{ClusterQueue, LocalQueue, StopPolicy, Workload},
    cache,
    context::Context,
    integrations::admission_gates,
    runtime::{Key, key_of},
};

const DEFAULT_LIMIT: i64 = 1000;
const MAX_LIMIT: i64 = 100_000;

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Window {
    offset: i64,
    /// Zero stands for the default.
    limit: i64,
}

fn is_pending(workload: &Workload) -> bool {
    !workload.has_reservation()
        && !workload.is_finished()
        && workload.is_active()
        && !workload.is_on_hold()
        && workload.metadata.deletion_timestamp.is_none()
        && admission_gates::of(workload).is_empty()
}

/// It reads the stores, so that a replica which does not lead can answer too.
fn in_order(queue: &ClusterQueue, context: &Context) -> Vec<(Key, Arc<Workload>)> {
    let Context { stores, config, .. } = context;
    let sharing = config
        .admission_fair_sharing
        .as_ref()
        .filter(|_| queue.spec.orders_by_usage())
        .map(|it| it.settings());
    let usage = |local: &LocalQueue| match (&sharing, context.cache.get()) {
        (None, _) => 0.0,
        (Some(_), Some(cache)) => cache.read(|it| it.scheduler().local_usage(&key_of(local))),
        (Some(settings), None) => settings.weigh(&local.consumed(), local.weight()),
    };
    let mut local_queues = stores.local_queues.all();
    local_queues.retain(|it| {
        it.spec.cluster_queue == queue.name_any() && it.spec.stop_policy == StopPolicy::None
    });
    let usages: HashMap<_, _> = local_queues
        .iter()
        .map(|it| (key_of(&**it), usage(it)))
        .collect();
    let ranked = stores
        .workloads
        .all()
        .into_iter()
        .filter(|it| is_pending(it))
        .filter_map(|workload| {
            let key = key_of(&*workload);
            let local = key.sibling(&workload.spec.queue_name);
            let usage = *usages.get(&local)?;
            let arrival = context
                .cache
                .get()
                .and_then(|it| it.read(|it| it.arrival(&key)));
            let rank = (
                Reverse(workload.spec.priority.unwrap_or(0)),
                cache::queued_at(&workload, config),
                arrival,
            );
            Some((usage, rank, local, workload))
        });
    let mut ranked = Vec::from_iter(ranked);
    ranked.sort_by(|left, right| left.0.total_cmp(&right.0).then(left.1.cmp(&right.1)));
    ranked
        .into_iter()
        .map(|(_, _, local, workload)| (local, workload))
        .collect()
}

/// The items of a `PendingWorkloadsSummary`, for the whole queue or `only` one of its LocalQueues.
pub fn items(
    queue: &ClusterQueue,
    only: Option<&Key>,
    window: Window,
    context: &Context,
) -> Vec<Value> {
    let mut counts = HashMap::<Key, usize>::new();
    let numbered = in_order(queue, context).into_iter().enumerate();
    let listed = numbered
        .filter(|(_, (local, _))| only.is_none_or(|it| it == local))
        .map(|(position, (local, workload))| {
            let count = counts.entry(local).or_default();
            *count += 1;
            (position, *count - 1, workload)
        });
    let limit = if window.limit == 0 {
        DEFAULT_LIMIT
    } else {
        window.limit.min(MAX_LIMIT)
    };
    let [offset, limit] = [window.offset, limit].map(|it| usize::try_from(it).unwrap_or(0));
    let item = |(in_cluster_queue, in_local_queue, workload): (usize, usize, Arc<Workload>)| {
        let owners = workload.owner_references().iter();
        let owners = owners.map(|it| json!({"apiVersion": it.api_version, "kind": it.kind, "name": it.name, "uid": it.uid}));
        json!({
            "metadata": {
                "name": workload.metadata.name,
                "namespace": workload.metadata.namespace,
                "creationTimestamp": workload.metadata.creation_timestamp,
                "ownerReferences": Vec::from_iter(owners),
            },
            "priority": workload.spec.priority.unwrap_or(0),
            "localQueueName": workload.spec.queue_name,
            "positionInClusterQueue": in_cluster_queue,
            "positionInLocalQueue": in_local_queue,
        })
    };
    listed.skip(offset).take(limit).map(item).collect()
}
