//! Converts a pending Workload's pod sets to the scheduler's requests.

use std::sync::Arc;

use kueue_conformance_scheduler::{InadmissibleReason, PodSetRequests, WorkloadRequests};

use super::{charges, classify::Inputs, placement, topology};
use crate::{
    api::{PodSet, Workload, conditions::reason},
    controllers::{effective_pod, requests::Counting},
    runtime::key_of,
};

/// The Workload's requests, or why it cannot be scheduled.
pub fn of(
    workload: &Workload,
    inputs: &Inputs,
) -> Result<WorkloadRequests, Arc<InadmissibleReason>> {
    let replaced = inputs.replaced.and_then(Workload::reservation);
    if replaced.is_some_and(|it| it.topology_assignments().next().is_some()) {
        const MESSAGE: &str = "An elastic job cannot grow in a flavor with a topology";
        return Err(InadmissibleReason::new(reason::INADMISSIBLE, MESSAGE));
    }
    let pod_sets = workload.spec.pod_sets.iter();
    Ok(WorkloadRequests {
        priority: workload.spec.priority.unwrap_or(0),
        pod_sets: pod_sets
            .map(|it| of_pod_set(it, workload, inputs))
            .collect::<Result<_, _>>()?,
        local_queue: inputs.ordering_local_queue(),
        replaces: inputs.replaced.map(key_of),
    })
}

fn of_pod_set(
    pod_set: &PodSet,
    workload: &Workload,
    inputs: &Inputs,
) -> Result<PodSetRequests, Arc<InadmissibleReason>> {
    let Inputs {
        stores,
        config,
        replaced,
        ..
    } = *inputs;
    let because = |reason, error: &dyn std::error::Error| {
        InadmissibleReason::new(reason, format!("pod set {}: {error}", pod_set.name))
    };
    let pod = effective_pod::of_pod_set(workload, pod_set, stores)
        .map_err(|error| because(reason::PENDING, &error))?;
    let namespace = workload.metadata.namespace.as_deref().unwrap_or_default();
    let devices = (stores.devices)
        .charge(
            namespace,
            &pod.resource_claims,
            &config.resources.device_class_mappings,
        )
        .map_err(|error| because(reason::INADMISSIBLE, &error))?;
    let requests = pod.requests();
    let mut on_node = placement::amounts(&requests);
    // A node does not list what a DeviceClass provides.
    on_node.retain(|(resource, _)| stores.devices.class_of(resource).is_none());
    let per_pod = Counting::of(workload, stores, config).with_devices(requests, &devices);
    let held = replaced.and_then(|it| {
        Some(charges::of_pod_set(
            it,
            it.reservation()?.assignment(&pod_set.name)?,
            config,
        ))
    });
    Ok(PodSetRequests {
        name: pod_set.name.clone(),
        count: charges::pods(workload, pod_set, config),
        min_count: pod_set.min_count.filter(|_| config.gates.partial_admission),
        on_node,
        per_pod: placement::amounts(&per_pod),
        placement: placement::of_pod(pod),
        topology: topology::request(pod_set).filter(|_| config.gates.topology),
        held: held.unwrap_or_default(),
    })
}
