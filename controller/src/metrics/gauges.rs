//! The gauges, which show the current state of each ClusterQueue.

use std::sync::Arc;

use prometheus_client::registry::Registry;

use super::Labels;
use crate::{
    api::{ClusterQueue, Quantity, ResourceQuota},
    cache::QueueUsage,
};
use kueue_conformance_scheduler::{FlavorResource, Usage};

pub struct QueueSnapshot {
    pub queue: Arc<ClusterQueue>,
    pub is_active: bool,
    pub queue_usage: QueueUsage,
    /// How many of the pending Workloads are not tried again until something changes.
    pub inadmissible: i32,
    pub finished: i32,
    /// The queue's share, or `None` without fair sharing.
    pub weighted_share: Option<f64>,
}

/// A gauge's name, its help text, and a function that reads its value for a queue.
type QueueGauge = (&'static str, &'static str, fn(&QueueSnapshot) -> f64);
/// Like [`QueueGauge`], for a gauge that has a value for each flavor resource. `None` stands for
/// no limit.
type QuotaGauge = (
    &'static str,
    &'static str,
    fn(&QueueUsage, &FlavorResource, &ResourceQuota) -> Option<Quantity>,
);

const QUEUE_GAUGES: [QueueGauge; 4] = [
    (
        "finished_workloads",
        "Finished Workloads that still exist",
        |snapshot| snapshot.finished.into(),
    ),
    (
        "reserving_active_workloads",
        "Unfinished Workloads that hold quota",
        |snapshot| snapshot.queue_usage.reserving.into(),
    ),
    (
        "admitted_active_workloads",
        "Unfinished Workloads that are admitted",
        |snapshot| snapshot.queue_usage.admitted.into(),
    ),
    (
        "admission_cycle_preemption_skips",
        "Always 0: Workloads are decided one at a time, so no preemption is skipped",
        |_| 0.0,
    ),
];

const QUOTA_GAUGES: [QuotaGauge; 5] = [
    (
        "cluster_queue_resource_reservation",
        "Quota held by Workloads with a reservation",
        |queue_usage, flavor_resource, _| used(&queue_usage.reserved_usage, flavor_resource),
    ),
    (
        "cluster_queue_resource_usage",
        "Quota held by admitted Workloads",
        |queue_usage, flavor_resource, _| used(&queue_usage.admitted_usage, flavor_resource),
    ),
    (
        "cluster_queue_nominal_quota",
        "The nominal quota",
        |_, _, quota| Some(quota.nominal_quota),
    ),
    (
        "cluster_queue_borrowing_limit",
        "The borrowing limit, or infinity if there is none",
        |_, _, quota| quota.borrowing_limit,
    ),
    (
        "cluster_queue_lending_limit",
        "The lending limit, or infinity if there is none",
        |_, _, quota| quota.lending_limit,
    ),
];

fn used(usage: &Usage, flavor_resource: &FlavorResource) -> Option<Quantity> {
    Some(Quantity::from_amount(
        &flavor_resource.resource,
        usage.get(flavor_resource),
    ))
}

impl QueueSnapshot {
    fn labels(&self, more: &[(&'static str, &str)]) -> Labels {
        let name = self.queue.metadata.name.as_deref().unwrap_or_default();
        let own = [("cluster_queue", name)];
        let labels = own.iter().chain(more);
        labels
            .map(|(key, value)| (*key, (*value).to_owned()))
            .collect()
    }

    fn status(&self) -> &'static str {
        match (&self.queue.metadata.deletion_timestamp, self.is_active) {
            (Some(_), _) => "terminating",
            (None, true) => "active",
            (None, false) => "pending",
        }
    }
}

pub fn register(registry: &mut Registry, snapshots: &[QueueSnapshot], with_resources: bool) {
    let mut gauge = |name: &str, help: &str| super::gauge(registry, name, help);
    let set_pending = gauge("pending_workloads", "Workloads that wait for quota");
    let set_status = gauge("cluster_queue_status", "1 for the queue's status, else 0");
    let set_share = gauge(
        "cluster_queue_weighted_share",
        "The queue's share of its cohort's lendable quota, in thousandths, by weight",
    );
    for snapshot in snapshots {
        if let Some(share) = snapshot.weighted_share {
            let cohort = snapshot.queue.spec.cohort_name.as_deref();
            set_share(
                snapshot.labels(&[("cohort", cohort.unwrap_or_default())]),
                share,
            );
        }
        let of = |status| snapshot.labels(&[("status", status)]);
        let active = snapshot.queue_usage.pending - snapshot.inadmissible;
        set_pending(of("active"), active.into());
        set_pending(of("inadmissible"), snapshot.inadmissible.into());
        for status in ["pending", "active", "terminating"] {
            set_status(of(status), (snapshot.status() == status).into());
        }
    }
    for (name, help, read) in QUEUE_GAUGES {
        let set = gauge(name, help);
        for snapshot in snapshots {
            set(snapshot.labels(&[]), read(snapshot));
        }
    }
    for (name, help, read) in QUOTA_GAUGES.into_iter().filter(|_| with_resources) {
        let set = gauge(name, help);
        for snapshot in snapshots {
            for (labels, flavor_resource, quota) in quotas(snapshot) {
                let amount = read(&snapshot.queue_usage, &flavor_resource, quota);
                set(labels, amount.map_or(f64::INFINITY, Quantity::in_units));
            }
        }
    }
}

fn quotas(
    snapshot: &QueueSnapshot,
) -> impl Iterator<Item = (Labels, FlavorResource, &ResourceQuota)> {
    let spec = &snapshot.queue.spec;
    let cohort = spec.cohort_name.as_deref().unwrap_or_default();
    let flavors = spec.resource_groups.iter().flat_map(|group| &group.flavors);
    flavors.flat_map(move |flavor| {
        flavor.resources.iter().map(move |quota| {
            let (flavor, resource) = (flavor.name.as_str(), quota.name.as_str());
            let labels = [
                ("cohort", cohort),
                ("flavor", flavor),
                ("resource", resource),
            ];
            let (flavor, resource) = (flavor.into(), resource.into());
            (
                snapshot.labels(&labels),
                FlavorResource { flavor, resource },
                quota,
            )
        })
    })
}
