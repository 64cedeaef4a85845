//! What flavor assignment and preemption need to know about room on the nodes.

use std::sync::Arc;

use super::{Demand, Placed, PlacedPodSet, placer::Assignments};
use crate::{
    Flavor, FlavorResource, Key, Name, PodSetRequests, Usage,
    preemption::{Search, Target},
};

/// The demands with their assignments, of which a delayed one has none.
fn placed(demands: &[Demand], assignments: &Assignments) -> Option<Arc<Placed>> {
    let of_demand = |demand: &Demand| {
        let pod_set = |&(pods, count): &(&PodSetRequests, i32)| PlacedPodSet {
            flavor: demand.flavor.clone(),
            pods: PodSetRequests {
                count,
                ..pods.clone()
            },
            assignment: assignments
                .iter()
                .find(|it| it.0 == pods.name)
                .map(|it| it.1.clone()),
        };
        Vec::from_iter(demand.pod_sets.iter().map(pod_set))
    };
    let pod_sets = Vec::from_iter(demands.iter().flat_map(of_demand));
    (!pod_sets.is_empty()).then(|| {
        Arc::new(Placed {
            pod_sets,
            second_pass: None,
        })
    })
}

impl<'a> Search<'a> {
    /// Why the flavor's topology, or its lack of one, rules it out for the pod set.
    pub(crate) fn topology_mismatch(
        &self,
        name: &str,
        flavor: &Flavor,
        pods: &PodSetRequests,
    ) -> Option<String> {
        match (&flavor.topology, &pods.topology) {
            (None, None) => None,
            (None, Some(_)) => Some(format!("flavor {name} has no topology")),
            (Some(topology), Some(request)) => topology.mismatch(request),
            (Some(_), None) => {
                let mut all = self.spec.groups.iter().flat_map(|it| &it.flavors);
                (!all.all(|it| self.has_topology(it)))
                    .then(|| format!("flavor {name} is only for pod sets that ask for a topology"))
            }
        }
    }

    pub(crate) fn has_topology(&self, flavor: &Name) -> bool {
        self.flavors
            .get(flavor)
            .is_some_and(|it| it.topology.is_some())
    }

    /// Where the pods fit now. The error says which do not.
    pub(crate) fn place(&mut self, demands: &[Demand]) -> Result<Option<Arc<Placed>>, String> {
        if demands.is_empty() {
            return Ok(None);
        }
        Ok(placed(
            demands,
            &self.nodes.layout().actual().place(demands)?,
        ))
    }

    /// Where the pods will fit once the targets have gone.
    pub(crate) fn place_without(
        &mut self,
        targets: &[Target],
        demands: &[Demand],
    ) -> Option<Arc<Placed>> {
        demands.first()?;
        let layout = self.nodes.layout();
        targets.iter().for_each(|it| layout.project(&it.key, false));
        let assignments = layout.projected().place(demands);
        targets.iter().for_each(|it| layout.project(&it.key, true));
        placed(demands, &assignments.ok()?)
    }

    /// Whether the pods for which targets are sought fit in the projected room.
    pub(crate) fn has_room(&mut self) -> bool {
        self.demands.is_empty() || self.nodes.layout().projected().place(&self.demands).is_ok()
    }

    /// Takes a target out of the projected room, or puts it back.
    pub(crate) fn project(&mut self, target: &Key, is_present: bool) {
        if !self.demands.is_empty() {
            self.nodes.layout().project(target, is_present);
        }
    }

    /// Whoever uses one of these may be in the way of the pods for which targets are sought.
    pub(crate) fn shared_with_demands(&self, usage: &Usage) -> Vec<FlavorResource> {
        let is_demanded =
            |it: &&FlavorResource| self.demands.iter().any(|demand| demand.flavor == it.flavor);
        usage
            .iter()
            .map(|it| it.0)
            .filter(is_demanded)
            .cloned()
            .collect()
    }
}
