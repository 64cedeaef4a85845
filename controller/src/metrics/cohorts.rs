//! The gauges of each cohort, and those that place queues and cohorts in their tree.

use kueue_conformance_scheduler::{Amount, FlavorResource, Name, Usage};
use prometheus_client::registry::Registry;

use super::{Labels, QueueSnapshot, gauge};
use crate::api::Quantity;

pub struct CohortSnapshot {
    pub name: Name,
    /// From its parent up to the root.
    pub ancestors: Vec<Name>,
    pub quota: Vec<(FlavorResource, Amount)>,
    pub reserved: Usage,
    pub admitted: i32,
    /// It is `None` without fair sharing.
    pub weighted_share: Option<f64>,
}

impl CohortSnapshot {
    fn root(&self) -> &Name {
        self.ancestors.last().unwrap_or(&self.name)
    }
}

fn placed(own: (&'static str, &str), parent: Option<&Name>, root: Option<&Name>) -> Labels {
    let text = |it: Option<&Name>| it.map(ToString::to_string).unwrap_or_default();
    vec![
        (own.0, own.1.to_owned()),
        ("parent_cohort", text(parent)),
        ("root_cohort", text(root)),
    ]
}

pub fn register(registry: &mut Registry, cohorts: &[CohortSnapshot], queues: &[QueueSnapshot]) {
    let queue_info = gauge(
        registry,
        "cluster_queue_info",
        "Always 1, with the queue's place in its tree",
    );
    for it in queues.iter().map(|it| &it.queue) {
        let parent = cohorts
            .iter()
            .find(|cohort| Some(&*cohort.name) == it.spec.cohort_name.as_deref());
        let own = (
            "cluster_queue",
            it.metadata.name.as_deref().unwrap_or_default(),
        );
        queue_info(
            placed(
                own,
                parent.map(|it| &it.name),
                parent.map(CohortSnapshot::root),
            ),
            1.0,
        );
    }
    let registry = registry.sub_registry_with_prefix("cohort");
    let info = gauge(
        registry,
        "info",
        "Always 1, with the cohort's place in its tree",
    );
    let quota = gauge(
        registry,
        "subtree_quota",
        "The cohort's own quota, and what its children lend",
    );
    let reserved = gauge(
        registry,
        "subtree_resource_reservations",
        "Quota held under the cohort",
    );
    let admitted = gauge(
        registry,
        "subtree_admitted_active_workloads",
        "Unfinished admitted Workloads under the cohort",
    );
    let share = gauge(
        registry,
        "weighted_share",
        "The cohort's share of lendable quota, in thousandths, by weight",
    );
    for it in cohorts {
        let own = || vec![("cohort", it.name.to_string())];
        info(
            placed(("cohort", &it.name), it.ancestors.first(), Some(it.root())),
            1.0,
        );
        admitted(own(), it.admitted.into());
        it.weighted_share
            .into_iter()
            .for_each(|value| share(own(), value));
        for (slot, amount) in &it.quota {
            let labels = [
                own(),
                vec![
                    ("flavor", slot.flavor.to_string()),
                    ("resource", slot.resource.to_string()),
                ],
            ]
            .concat();
            let units = |amount| Quantity::from_amount(&slot.resource, amount).in_units();
            quota(labels.clone(), units(*amount));
            reserved(labels, units(it.reserved.get(slot)));
        }
    }
}
