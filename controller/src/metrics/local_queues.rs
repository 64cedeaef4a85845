//! The gauges of each LocalQueue.

use std::sync::Arc;

use kueue_conformance_scheduler::FlavorResource;
use prometheus_client::registry::Registry;

use super::{Labels, gauge};
use crate::{
    api::{ClusterQueue, LocalQueue, Quantity, conditions::ACTIVE},
    cache::QueueUsage,
    runtime::key_of,
};

pub struct LocalSnapshot {
    pub queue: Arc<LocalQueue>,
    pub cluster_queue: Option<Arc<ClusterQueue>>,
    pub queue_usage: QueueUsage,
    pub inadmissible: i32,
    pub finished: i32,
    /// It is `None` without admission fair sharing.
    pub past_usage: Option<f64>,
}

pub fn register(registry: &mut Registry, snapshots: &[LocalSnapshot]) {
    let registry = registry.sub_registry_with_prefix("local_queue");
    let pending = gauge(
        registry,
        "pending_workloads",
        "Workloads that wait for quota",
    );
    let reserving = gauge(
        registry,
        "reserving_active_workloads",
        "Unfinished Workloads that hold quota",
    );
    let admitted = gauge(
        registry,
        "admitted_active_workloads",
        "Unfinished Workloads that are admitted",
    );
    let finished = gauge(
        registry,
        "finished_workloads",
        "Finished Workloads that still exist",
    );
    let status = gauge(
        registry,
        "status",
        "1 for the status of the condition Active, else 0",
    );
    let reservation = gauge(
        registry,
        "resource_reservation",
        "Quota held by Workloads with a reservation",
    );
    let usage = gauge(
        registry,
        "resource_usage",
        "Quota held by admitted Workloads",
    );
    let past_usage = gauge(
        registry,
        "admission_fair_sharing_usage",
        "The weighted usage that orders the queue",
    );
    for it in snapshots {
        let (key, counts) = (key_of(&*it.queue), &it.queue_usage);
        let with = |more: &[(&'static str, &str)]| -> Labels {
            let own = [("name", &*key.name), ("namespace", &*key.namespace)];
            own.iter()
                .chain(more)
                .map(|(name, value)| (*name, (*value).to_owned()))
                .collect()
        };
        pending(
            with(&[("status", "active")]),
            (counts.pending - it.inadmissible).into(),
        );
        pending(with(&[("status", "inadmissible")]), it.inadmissible.into());
        reserving(with(&[]), counts.reserving.into());
        admitted(with(&[]), counts.admitted.into());
        finished(with(&[]), it.finished.into());
        let active = it
            .queue
            .status
            .as_ref()
            .and_then(|it| it.queue.conditions.get(ACTIVE));
        for value in ["True", "False", "Unknown"] {
            status(
                with(&[("active", value)]),
                (active.map_or("Unknown", |it| &it.status) == value).into(),
            );
        }
        if let Some(value) = it.past_usage {
            past_usage(
                with(&[("cluster_queue", &it.queue.spec.cluster_queue)]),
                value,
            );
        }
        let groups = it
            .cluster_queue
            .iter()
            .flat_map(|it| &it.spec.resource_groups);
        for flavor in groups.flat_map(|it| &it.flavors) {
            for resource in flavor.resources.iter().map(|it| &*it.name) {
                let labels = with(&[("flavor", &flavor.name), ("resource", resource)]);
                let slot = FlavorResource {
                    flavor: flavor.name.as_str().into(),
                    resource: resource.into(),
                };
                let units = |amount| Quantity::from_amount(resource, amount).in_units();
                reservation(labels.clone(), units(counts.reserved_usage.get(&slot)));
                usage(labels, units(counts.admitted_usage.get(&slot)));
            }
        }
    }
}
