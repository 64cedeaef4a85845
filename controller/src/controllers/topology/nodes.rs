//! The state of the nodes that an admitted Workload is assigned to.

use std::{
    cell::LazyCell,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use kueue_conformance_scheduler::Name;

use crate::{
    api::{
        PodSetAssignment, Workload, names,
        nodes::{AnyPod, PodSetMember},
    },
    cache::placement,
    config::Configuration,
    context::Stores,
    runtime::key_of,
};

pub struct AssignedNodes<'a> {
    pub(super) workload: &'a Workload,
    pub(super) pod_sets: &'a [PodSetAssignment],
    pods: Vec<Arc<AnyPod>>,
    /// The nodes on which no further pod can start, each with whether it has failed.
    unusable: BTreeMap<Name, bool>,
}

impl<'a> AssignedNodes<'a> {
    /// It is `None` unless the Workload runs on a topology assignment and the nodes are known.
    pub fn of(workload: &'a Workload, stores: &Stores, config: &Configuration) -> Option<Self> {
        let admission = workload.reservation()?;
        admission.topology_assignments().next()?;
        let runs = workload.is_admitted()
            && workload.is_active()
            && !workload.is_evicted()
            && !workload.is_finished();
        if !runs || !stores.nodes.are_synced() {
            return None;
        }
        let mut this = Self {
            pods: stores.nodes.pods_of(&key_of(workload)),
            pod_sets: &admission.pod_set_assignments,
            unusable: BTreeMap::new(),
            workload,
        };
        let live = this
            .pods
            .iter()
            .filter(|it| !it.has_ended && !it.is_terminating());
        let in_use = BTreeSet::from_iter(live.map(|it| &*it.node_name));
        for assigned in this
            .pod_sets
            .iter()
            .filter(|_| config.gates.failed_node_replacement)
        {
            let pods = LazyCell::new(|| placement::of_admitted(workload, assigned, stores));
            for hostname in assigned
                .topology_assignment
                .iter()
                .flat_map(|it| it.hostnames())
            {
                let has_failed = match stores
                    .nodes
                    .with_hostname(&hostname)
                    .filter(|it| it.is_ready.is_some())
                {
                    None => true,
                    Some(node)
                        if node.is_ready == Some(true)
                            && (node.taints.is_empty()
                                || pods.tolerates_for_good(&placement::taints(&node.taints))) =>
                    {
                        continue;
                    }
                    Some(node) => !in_use.contains(&*key_of(&*node).name),
                };
                this.unusable.insert(hostname, has_failed);
            }
        }
        Some(this)
    }

    /// The host names of the nodes that have to be replaced.
    pub fn failed(&self) -> Vec<&str> {
        // A plain pod that has left its gate cannot move, and nothing will take its place.
        let is_of_pod = self.workload.owner().is_some_and(|it| it.kind == "Pod");
        let is_fixed = is_of_pod
            && self
                .members()
                .any(|(_, it)| !it.has_gate(names::TOPOLOGY_GATE));
        let failed = self
            .unusable
            .iter()
            .filter(|(_, has_failed)| **has_failed && !is_fixed);
        failed.map(|(hostname, _)| &**hostname).collect()
    }

    pub(super) fn has_failed(&self, hostname: &str) -> bool {
        self.unusable.get(hostname) == Some(&true)
    }

    pub(super) fn is_usable(&self, hostname: &str) -> bool {
        let mut listed = self.workload.status().unhealthy_nodes.iter();
        !self.unusable.contains_key(hostname) && listed.all(|it| it.name != hostname)
    }

    pub(super) fn members(&self) -> impl Iterator<Item = (&Arc<AnyPod>, &PodSetMember)> {
        self.pods
            .iter()
            .filter_map(|pod| Some((pod, pod.member.as_deref()?)))
    }
}
