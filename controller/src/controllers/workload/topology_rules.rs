//! Plans the transitions of a Workload that holds quota in a flavor with a topology.

use kueue_conformance_scheduler::Decision;

use super::{plan::Planner, status_update::StatusUpdate};
use crate::{
    api::{
        DelayedTopologyRequest, PodSetAssignment, TopologyAssignment, UnhealthyNode,
        conditions::{ADMITTED, reason},
    },
    cache::WorkloadView,
    controllers::topology::AssignedNodes,
    runtime::Event,
};

fn pod_sets<'a>(update: &'a mut StatusUpdate) -> impl Iterator<Item = &'a mut PodSetAssignment> {
    update
        .status
        .admission
        .iter_mut()
        .flat_map(|it| &mut it.pod_set_assignments)
}

fn end_delay(pod_set: &mut PodSetAssignment) {
    if pod_set.awaits_placement() {
        pod_set.delayed_topology_request = Some(DelayedTopologyRequest::Ready);
    }
}

impl Planner<'_> {
    /// Lists a failed node, and carries out what the scheduler has decided in its second pass.
    pub(super) fn follow_topology(&self, view: &WorkloadView, update: &mut StatusUpdate) {
        if !self.list_failed_node(view, update) {
            self.apply_second_pass(view, update);
        }
        if update.status.cluster_name.is_some() && update.status.all_checks_ready() {
            pod_sets(update).for_each(end_delay);
        }
    }

    /// Returns whether that changed the status. Only one node is replaced at a time.
    fn list_failed_node(&self, view: &WorkloadView, update: &mut StatusUpdate) -> bool {
        let Some(nodes) = AssignedNodes::of(&view.workload, self.stores, self.config) else {
            return false;
        };
        let failed = nodes.failed();
        if failed.len() > 1 {
            update.evict(
                reason::NODE_FAILURES,
                "",
                &format!("Several of its nodes have failed: {}", failed.join(", ")),
            );
            return true;
        }
        let listed = Vec::from_iter(failed.iter().map(|it| UnhealthyNode {
            name: (*it).to_owned(),
        }));
        std::mem::replace(&mut update.status.unhealthy_nodes, listed)
            != update.status.unhealthy_nodes
    }

    fn apply_second_pass(&self, view: &WorkloadView, update: &mut StatusUpdate) {
        match (
            &view.decision,
            update.status.unhealthy_nodes.first().cloned(),
        ) {
            (Some(Decision::Place(assignments)), failed) => {
                for pod_set in pod_sets(update) {
                    if let Some((_, new)) = assignments.iter().find(|it| it.0 == pod_set.name) {
                        pod_set.topology_assignment =
                            Some(Box::new(TopologyAssignment::encode(new)));
                        end_delay(pod_set);
                    }
                }
                update.status.unhealthy_nodes.clear();
                let announce = |it: UnhealthyNode| {
                    Event::normal(
                        "NodeReplaced",
                        format!("Moved the pods of the failed node {}", it.name),
                    )
                };
                update.events.extend(failed.map(announce));
            }
            (Some(Decision::Wait(why)), None) => {
                let is_new = update.set(
                    ADMITTED,
                    false,
                    "PendingDelayedTopologyRequests",
                    &why.message,
                );
                update
                    .events
                    .extend(is_new.then(|| Event::warning("SecondPassFailed", &why.message)));
            }
            (Some(Decision::Wait(why)), Some(_)) if self.config.gates.replacement_fails_fast => {
                update.evict(
                    reason::NODE_FAILURES,
                    "",
                    &format!("A node has failed, and {}", why.message),
                );
            }
            _ => {}
        }
    }
}
