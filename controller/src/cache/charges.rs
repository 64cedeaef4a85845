//! The quota that a Workload with a reservation is charged.

use kueue_conformance_scheduler::{Amount, FlavorResource, Usage};

use crate::{
    api::{PodSet, PodSetAssignment, Workload},
    config::Configuration,
};

/// The number of pods that need quota. With the ReclaimablePods gate off, this includes pods that
/// were recorded as reclaimable earlier.
pub fn pods(workload: &Workload, pod_set: &PodSet, config: &Configuration) -> i32 {
    match config.gates.reclaimable_pods {
        true => workload.pods_needed(pod_set),
        false => pod_set.count,
    }
}

/// The assigned usage, minus that of pods which are reclaimable or were scaled away.
pub fn of_pod_set(
    workload: &Workload,
    assignment: &PodSetAssignment,
    config: &Configuration,
) -> Vec<(FlavorResource, Amount)> {
    let pod_set = (workload.spec.pod_sets.iter()).find(|pod_set| pod_set.name == assignment.name);
    let admitted = assignment
        .count
        .or(pod_set.map(|pod_set| pod_set.count))
        .unwrap_or(1);
    let charged = pod_set.map_or(admitted, |pod_set| {
        pods(workload, pod_set, config).min(admitted)
    });
    let charge = |(resource, flavor): (&String, &String)| {
        let whole = (assignment.resource_usage.get(resource))
            .map_or(0, |quantity| quantity.amount(resource).max(0));
        let amount = match charged < admitted {
            true => whole / Amount::from(admitted) * Amount::from(charged),
            false => whole,
        };
        let (flavor, resource) = (flavor.as_str().into(), resource.as_str().into());
        (FlavorResource { flavor, resource }, amount)
    };
    assignment.flavors.iter().map(charge).collect()
}

/// While the slice that it replaces still holds quota, a Workload is charged only the difference.
pub fn of(workload: &Workload, replaced: Option<&Workload>, config: &Configuration) -> Usage {
    let mut usage = Usage::default();
    for assignment in workload
        .reservation()
        .into_iter()
        .flat_map(|it| &it.pod_set_assignments)
    {
        for (flavor_resource, amount) in of_pod_set(workload, assignment, config) {
            usage.add(&flavor_resource, amount);
        }
    }
    match replaced.map(|it| of(it, None, config)) {
        Some(held) => usage
            .iter()
            .map(|(it, amount)| (it, (amount - held.get(it)).max(0)))
            .collect(),
        None => usage,
    }
}
