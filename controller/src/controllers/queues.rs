//! The status of ClusterQueues, LocalQueues and cohorts, and the finalizer of ClusterQueues.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use jiff::Timestamp;
use kube::api::ObjectMeta;

use crate::{
    api::{
        ClusterQueue, ClusterQueueStatus, CohortStatus, Conditions, FairSharingStatus,
        FlavorDetails, FlavorUsage, LocalFairSharingStatus, LocalQueue, LocalQueueStatus, Quantity,
        QueueStatus, ResourceUsage, StopPolicy,
        conditions::{ACTIVE, condition},
        names::IN_USE_FINALIZER,
    },
    cache::{ActiveCondition, Cache, QueueUsage, WorkQueues},
    context::Context,
    runtime::{Key, WriteError, patch},
};
use kueue_conformance_scheduler::{FlavorResource, Usage};

const CONCURRENCY: usize = 4;
/// How soon to reconcile a queue again while some of its reservations are not written yet.
const RECHECK_DELAY: Option<Duration> = Some(Duration::from_millis(50));

type Outcome = Result<Option<Duration>, WriteError>;

pub async fn run(context: Arc<Context>, cache: Cache, work_queues: WorkQueues) {
    let concurrency = |kind| context.config.controller.concurrency(kind, CONCURRENCY);
    tokio::join!(
        work_queues.cluster_queues.run(
            "clusterqueue",
            concurrency("ClusterQueue.kueue.x-k8s.io"),
            |key| cluster_queue(&context, &cache, key)
        ),
        work_queues.local_queues.run(
            "localqueue",
            concurrency("LocalQueue.kueue.x-k8s.io"),
            |key| local_queue(&context, &cache, key)
        ),
        work_queues.cohorts.run(
            "cohort",
            concurrency("Cohort.kueue.x-k8s.io"),
            |key| cohort(&context, &cache, key)
        ),
    );
}

async fn cluster_queue(context: &Context, cache: &Cache, key: Key) -> Outcome {
    let (report, in_use, weighted_share) = cache.read(|state| {
        let scheduler = state.scheduler();
        (
            state.cluster_queue(&key.name),
            scheduler.holders(&key.name).next().is_some(),
            scheduler.queue_share(&key.name),
        )
    });
    let Some((report, active_condition)) = report else {
        return Ok(None);
    };
    if !report.reservations_written {
        return Ok(RECHECK_DELAY);
    }
    let (queue, store) = (&*report.object, &context.stores.cluster_queues);
    let is_deleted = queue.metadata.deletion_timestamp.is_some();
    let has_finalizer = queue
        .metadata
        .finalizers
        .iter()
        .flatten()
        .any(|name| name == IN_USE_FINALIZER);
    if (is_deleted && has_finalizer && !in_use) || (!is_deleted && !has_finalizer) {
        return context
            .writer
            .set_finalizer(store, queue, IN_USE_FINALIZER, !is_deleted)
            .await
            .map(|()| None);
    }
    let old = queue.status.as_ref();
    let conditions = with_active_condition(
        old.map(|old| &old.queue),
        &queue.metadata,
        &active_condition,
    );
    let new = ClusterQueueStatus {
        queue: queue_status(conditions, &report.queue_usage, Some(queue), true),
        fair_sharing: context
            .config
            .fair_sharing
            .as_ref()
            .map(|_| FairSharingStatus { weighted_share }),
    };
    if old != Some(&new) {
        context
            .writer
            .patch_status(store, queue, patch::status(&old, &new))
            .await?;
    }
    Ok(None)
}

async fn local_queue(context: &Context, cache: &Cache, key: Key) -> Outcome {
    let mut sample = None;
    if context.config.admission_fair_sharing.is_some() {
        cache.change(|state| sample = state.sample_usage(&key, Timestamp::now()));
    }
    let (past_usage, next_sample) = sample.unzip();
    let reports = cache.read(|state| {
        state
            .local_queue(&key)
            .map(|local| (state.cluster_queue(&local.object.spec.cluster_queue), local))
    });
    let Some((cluster, report)) = reports else {
        return Ok(None);
    };
    if !report.reservations_written
        || cluster
            .as_ref()
            .is_some_and(|(cluster, _)| !cluster.reservations_written)
    {
        return Ok(RECHECK_DELAY);
    }
    let queue = &*report.object;
    let old = queue.status.as_ref();
    let active_condition = local_activity(
        queue,
        cluster
            .as_ref()
            .map(|(_, active_condition)| active_condition),
    );
    let conditions = with_active_condition(
        old.map(|old| &old.queue),
        &queue.metadata,
        &active_condition,
    );
    let cluster = cluster.as_ref().map(|(cluster, _)| &*cluster.object);
    let flavors: BTreeSet<_> = cluster
        .iter()
        .flat_map(|cluster| cluster.spec.flavor_names())
        .collect();
    let new = LocalQueueStatus {
        queue: queue_status(conditions, &report.queue_usage, cluster, false),
        available_flavors: flavors.into_iter().map(String::from).collect(),
        flavor_details: cluster
            .map(|cluster| flavor_details(context, cluster))
            .unwrap_or_default(),
        fair_sharing: past_usage.map(|it| LocalFairSharingStatus {
            weighted_share: 0,
            admission_fair_sharing_status: Some(it),
        }),
    };
    if old != Some(&new) {
        context
            .writer
            .patch_status(
                &context.stores.local_queues,
                queue,
                patch::status(&old, &new),
            )
            .await?;
    }
    Ok(next_sample)
}

fn flavor_details(context: &Context, queue: &ClusterQueue) -> Vec<FlavorDetails> {
    let mut details = Vec::new();
    for group in &queue.spec.resource_groups {
        let mut resources = group.covered_resources.clone();
        resources.sort();
        for quotas in &group.flavors {
            let flavor = context.stores.flavors.named(&quotas.name);
            let flavor = flavor.map(|flavor| flavor.spec.clone()).unwrap_or_default();
            details.push(FlavorDetails {
                name: quotas.name.clone(),
                resources: resources.clone(),
                node_labels: flavor.node_labels,
                node_taints: flavor.node_taints,
            });
        }
    }
    details
}

async fn cohort(context: &Context, cache: &Cache, key: Key) -> Outcome {
    let Some(cohort) = context.stores.cohorts.get(&key) else {
        return Ok(None);
    };
    let weighted_share = cache.read(|state| state.scheduler().cohort_share(&key.name));
    let old = cohort.status.clone().unwrap_or_default();
    let new = CohortStatus {
        fair_sharing: context
            .config
            .fair_sharing
            .as_ref()
            .map(|_| FairSharingStatus { weighted_share }),
    };
    if old != new {
        context
            .writer
            .patch_status(&context.stores.cohorts, &cohort, patch::status(&old, &new))
            .await?;
    }
    Ok(None)
}

fn local_activity(queue: &LocalQueue, cluster: Option<&ActiveCondition>) -> ActiveCondition {
    let (reason, message) = match cluster {
        _ if queue.spec.stop_policy != StopPolicy::None => ("Stopped", "The LocalQueue is stopped"),
        None => (
            "ClusterQueueDoesNotExist",
            "Its ClusterQueue does not exist",
        ),
        Some(cluster) if !cluster.active => {
            ("ClusterQueueIsInactive", "Its ClusterQueue is inactive")
        }
        Some(_) => ("Ready", "Can submit new workloads"),
    };
    ActiveCondition {
        active: reason == "Ready",
        reason,
        message: message.to_owned(),
    }
}

fn with_active_condition(
    old: Option<&QueueStatus>,
    queue: &ObjectMeta,
    active_condition: &ActiveCondition,
) -> Conditions {
    let mut conditions = old.map(|old| old.conditions.clone()).unwrap_or_default();
    conditions.set(condition(
        ACTIVE,
        active_condition.active,
        active_condition.reason,
        &active_condition.message,
        queue.generation,
        Timestamp::now(),
    ));
    conditions
}

fn queue_status(
    conditions: Conditions,
    queue_usage: &QueueUsage,
    quotas: Option<&ClusterQueue>,
    with_borrowed: bool,
) -> QueueStatus {
    let by_flavor = |usage| {
        quotas
            .map(|queue| usage_by_flavor(queue, usage, with_borrowed))
            .unwrap_or_default()
    };
    QueueStatus {
        conditions,
        pending_workloads: queue_usage.pending,
        reserving_workloads: queue_usage.reserving,
        admitted_workloads: queue_usage.admitted,
        flavors_reservation: by_flavor(&queue_usage.reserved_usage),
        flavors_usage: by_flavor(&queue_usage.admitted_usage),
    }
}

fn usage_by_flavor(queue: &ClusterQueue, usage: &Usage, with_borrowed: bool) -> Vec<FlavorUsage> {
    let flavors = queue
        .spec
        .resource_groups
        .iter()
        .flat_map(|group| &group.flavors)
        .map(|flavor| {
            let resources = flavor.resources.iter().map(|quota| {
                let name = quota.name.as_str();
                let total = usage.get(&FlavorResource {
                    flavor: flavor.name.as_str().into(),
                    resource: name.into(),
                });
                let borrowed = if queue.spec.cohort_name.is_some() {
                    (total - quota.nominal_quota.amount(name)).max(0)
                } else {
                    0
                };
                ResourceUsage {
                    name: name.to_owned(),
                    total: Quantity::from_amount(name, total),
                    borrowed: with_borrowed.then(|| Quantity::from_amount(name, borrowed)),
                }
            });
            let mut resources: Vec<_> = resources.collect();
            resources.sort_by(|left, right| left.name.cmp(&right.name));
            FlavorUsage {
                name: flavor.name.clone(),
                resources,
            }
        });
    flavors.collect()
}
