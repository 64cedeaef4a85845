//! Converts a pending Workload's pod sets to the scheduler's requests.

use super::{placement, topology};
use crate::{
    api::{PodSet, Workload},
    config::Configuration,
    context::Stores,
    controllers::{effective_pod, requests},
};
use kueue_conformance_scheduler::{PodSetRequests, WorkloadRequests};

/// The Workload's requests, or a message that says why it cannot be scheduled.
pub fn of(
    workload: &Workload,
    stores: &Stores,
    config: &Configuration,
) -> Result<WorkloadRequests, String> {
    let pod_sets = workload.spec.pod_sets.iter().map(|pod_set| {
        of_pod_set(
            pod_set,
            pods_to_charge(workload, pod_set, config),
            workload,
            stores,
            config,
        )
        .map_err(|error| format!("pod set {}: {error}", pod_set.name))
    });
    Ok(WorkloadRequests {
        priority: workload.spec.priority.unwrap_or(0),
        pod_sets: pod_sets.collect::<Result<_, _>>()?,
    })
}

/// The number of pods that need quota. With the ReclaimablePods gate off, this includes pods that
/// were recorded as reclaimable earlier.
pub fn pods_to_charge(workload: &Workload, pod_set: &PodSet, config: &Configuration) -> i32 {
    match config.gates.reclaimable_pods {
        true => workload.pods_needed(pod_set),
        false => pod_set.count,
    }
}

fn of_pod_set(
    pod_set: &PodSet,
    count: i32,
    workload: &Workload,
    stores: &Stores,
    config: &Configuration,
) -> Result<PodSetRequests, String> {
    let pod =
        effective_pod::of_pod_set(workload, pod_set, stores).map_err(|error| error.to_string())?;
    if !pod.resource_claims.is_empty() {
        return Err(
            "quota for resourceClaims (dynamic resource allocation) is not supported".into(),
        );
    }
    let on_node = pod.requests();
    Ok(PodSetRequests {
        name: pod_set.name.clone(),
        count,
        min_count: pod_set.min_count.filter(|_| config.gates.partial_admission),
        on_node: placement::amounts(&on_node),
        per_pod: placement::amounts(&requests::as_counted(on_node, &config.resources)),
        placement: placement::of_pod(pod),
        topology: topology::request(pod_set).filter(|_| config.gates.topology),
    })
}
