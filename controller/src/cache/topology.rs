//! Converts a Workload's topology requests and assignments to the scheduler's types.

use std::sync::Arc;

use kueue_conformance_scheduler::{
    Constraint, Placed, PlacedPodSet, PodSetRequests, SecondPass, Slices, TopologyRequest,
};

use super::placement;
use crate::{
    api::{Admission, PodSet, PodSetAssignment, Workload},
    context::Stores,
};

/// It is `None` for a pod set that asks for nothing, which includes `unconstrained: false`.
pub fn request(pod_set: &PodSet) -> Option<TopologyRequest> {
    let asked = pod_set.topology_request.as_ref()?;
    let constraint = match (&asked.required, &asked.preferred) {
        (Some(level), _) => Constraint::Required(level.clone()),
        (None, Some(level)) => Constraint::Preferred(level.clone()),
        (None, None) => Constraint::Unconstrained,
    };
    let slices = asked.slices().into_iter().map(|it| Slices {
        level: it.topology,
        size: it.size,
    });
    let request = TopologyRequest {
        group: asked
            .pod_set_group_name
            .clone()
            .filter(|_| constraint != Constraint::Unconstrained),
        slices: slices.collect(),
        constraint,
    };
    (request != TopologyRequest::default() || asked.unconstrained == Some(true)).then_some(request)
}

pub fn placed(workload: &Workload, admission: &Admission, stores: &Stores) -> Option<Arc<Placed>> {
    let placed = |assigned: &PodSetAssignment| {
        let assignment = assigned.topology_assignment.as_ref();
        (assignment.is_some() || assigned.awaits_placement()).then_some(())?;
        let pod_set = workload
            .spec
            .pod_sets
            .iter()
            .find(|it| it.name == assigned.name)?;
        let pod = placement::admitted_pod(workload, assigned, stores);
        Some(PlacedPodSet {
            flavor: assigned.flavors.values().next()?.as_str().into(),
            assignment: assignment.map(|it| Arc::new(it.decode())),
            pods: PodSetRequests {
                name: assigned.name.clone(),
                count: assigned.count.unwrap_or(pod_set.count),
                on_node: placement::amounts(&pod.requests()),
                placement: placement::of_pod(pod),
                topology: request(pod_set),
                ..PodSetRequests::default()
            },
        })
    };
    let pod_sets = Vec::from_iter(admission.pod_set_assignments.iter().filter_map(placed));
    pod_sets.first()?;
    let second_pass = second_pass(workload, admission).filter(|_| stores.nodes.are_synced());
    Some(Arc::new(Placed {
        pod_sets,
        second_pass,
    }))
}

fn second_pass(workload: &Workload, admission: &Admission) -> Option<SecondPass> {
    let status = workload.status();
    // A MultiKueue worker places the pods on its own nodes.
    if admission.awaits_placement() && status.all_checks_ready() && status.cluster_name.is_none() {
        return Some(SecondPass::Delayed);
    }
    let failed = status.unhealthy_nodes.first()?;
    Some(SecondPass::Replace(failed.name.as_str().into()))
}
