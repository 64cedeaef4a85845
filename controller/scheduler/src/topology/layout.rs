//! The room on the nodes, as it follows from their pods and from the assignments.
//!
//! An assignment may name racks and not nodes. Its pods then count where they are bound, and until
//! then on the first nodes of the rack that hold them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use ahash::HashMap;

use super::{
    Node, Owner, PlacedPodSet, TopologyAssignment,
    domains::Domains,
    nodes::Occupancy,
    placer::Placer,
    room::{Charge, Room},
    table::NodeTable,
};
use crate::{Flavor, Key, Name};

pub struct Layout {
    table: NodeTable,
    domains: HashMap<Name, Domains>,
    actual: Room,
    /// The room as it will be once the pods that are leaving have gone.
    projected: Room,
    charges: HashMap<Owner, Charges>,
    /// The owners with pods whose nodes are only assumed.
    unbound: BTreeSet<Owner>,
}

#[derive(Default, PartialEq)]
struct Charges {
    staying: Vec<Charge>,
    leaving: Vec<Charge>,
}

/// Assigned pods that may yet be bound to any of several nodes.
struct Unbound<'a> {
    pod_set: &'a PlacedPodSet,
    nodes: Vec<usize>,
    pods: i64,
}

impl Charges {
    fn push(&mut self, charge: Charge, is_leaving: bool) {
        match is_leaving {
            true => self.leaving.push(charge),
            false => self.staying.push(charge),
        }
    }
}

impl Layout {
    pub fn new(nodes: &BTreeMap<Name, Arc<Node>>, flavors: &BTreeMap<Name, Flavor>) -> Self {
        let table = NodeTable::new(nodes);
        let domains = flavors
            .iter()
            .filter_map(|(name, flavor)| Some((name.clone(), Domains::new(name, flavor, &table)?)));
        Self {
            domains: domains.collect(),
            actual: Room::new(&table),
            projected: Room::new(&table),
            charges: HashMap::default(),
            unbound: BTreeSet::new(),
            table,
        }
    }

    /// Returns false if the change needs a new layout.
    pub fn update_node(&mut self, name: &str, node: &Arc<Node>) -> bool {
        let Some((number, old)) = self.table.update(name, node) else {
            return false;
        };
        for room in [&mut self.actual, &mut self.projected] {
            let lost = self
                .table
                .numbered(&old.allocatable)
                .map(|(resource, amount)| (resource, -amount));
            room.add(number, lost.chain(self.table.numbered(&node.allocatable)));
        }
        // Pods may be assumed on a node that no longer takes them.
        self.unbound.is_empty()
    }

    pub fn actual(&mut self) -> Placer<'_> {
        Placer::new(&self.table, &self.domains, &mut self.actual)
    }

    pub fn projected(&mut self) -> Placer<'_> {
        Placer::new(&self.table, &self.domains, &mut self.projected)
    }

    /// Takes a Workload out of the projected room, or puts it back.
    pub fn project(&mut self, workload: &Key, is_present: bool) {
        let charges = self.charges.get(&Owner::Workload(workload.clone()));
        for charge in charges.iter().flat_map(|it| &it.staying) {
            match is_present {
                true => self.projected.take(charge),
                false => self.projected.give_back(charge),
            }
        }
    }

    /// Replaces the charges of these owners, and returns whether that may have made room.
    pub fn recharge(
        &mut self,
        mut owners: BTreeSet<Owner>,
        all: &BTreeMap<Owner, Occupancy>,
    ) -> bool {
        let (mut before, mut unbound) = (Vec::new(), Vec::new());
        let mut has_displaced = false;
        while let Some(owner) = owners.pop_first() {
            self.unbound.remove(&owner);
            before.extend(self.discharge(&owner).map(|old| (owner.clone(), old)));
            let Some(occupancy) = all.get(&owner) else {
                continue;
            };
            let (charges, open) = self.known_charges(&owner, occupancy);
            charges
                .staying
                .iter()
                .for_each(|it| self.charge(&owner, it.clone(), false));
            charges
                .leaving
                .iter()
                .for_each(|it| self.charge(&owner, it.clone(), true));
            // A real pod has taken the place where another was only assumed.
            let mut new = charges.staying.iter().chain(&charges.leaving);
            if !has_displaced && new.any(|it| self.actual.is_overcommitted(it)) {
                has_displaced = true;
                owners.extend(self.unbound.iter().cloned());
            }
            unbound.extend(
                open.into_iter()
                    .map(|it| (owner.clone(), occupancy.is_evicted, it)),
            );
        }
        for (owner, is_evicted, pods) in unbound {
            self.assume_nodes(&owner, &pods, is_evicted);
            self.unbound.insert(owner);
        }
        // A preemptor's room is given up and taken again in every cycle.
        let mut others = before
            .iter()
            .filter(|(owner, _)| !matches!(owner, Owner::Preemptor(_)));
        others.any(|(owner, old)| self.charges.get(owner) != Some(old))
    }

    fn charge(&mut self, owner: &Owner, charge: Charge, is_leaving: bool) {
        self.actual.take(&charge);
        if !is_leaving {
            self.projected.take(&charge);
        }
        self.charges
            .entry(owner.clone())
            .or_default()
            .push(charge, is_leaving);
    }

    fn discharge(&mut self, owner: &Owner) -> Option<Charges> {
        let charges = self.charges.remove(owner)?;
        let all = charges.staying.iter().chain(&charges.leaving);
        all.for_each(|it| self.actual.give_back(it));
        charges
            .staying
            .iter()
            .for_each(|it| self.projected.give_back(it));
        Some(charges)
    }

    fn nodes_of(&self, flavor: &str, assignment: &TopologyAssignment, values: &[Name]) -> &[usize] {
        match values {
            // Such a node keeps its pods even if it no longer belongs to the flavor.
            [hostname] if assignment.names_hosts() => self.table.with_hostname(hostname),
            _ => (self.domains.get(flavor))
                .and_then(|it| Some(&it.nodes[it.nodes_in(it.leaf(values)?)]))
                .unwrap_or_default(),
        }
    }

    /// The charges whose nodes are known. A pod that no assignment covers counts by itself.
    fn known_charges<'a>(
        &self,
        owner: &Owner,
        occupancy: &'a Occupancy,
    ) -> (Charges, Vec<Unbound<'a>>) {
        let mut bound = BTreeMap::<_, Vec<_>>::new();
        for pod in occupancy.pods.values() {
            let Some(node) = self.table.number(&pod.node) else {
                continue;
            };
            let pod_set = pod.pod_set.as_ref().map_or("", |(_, name)| name);
            bound.entry((pod_set, node)).or_default().push(pod);
        }
        let (mut charges, mut unbound) = (Charges::default(), Vec::new());
        for pod_set in occupancy.placed.iter().flat_map(|it| &it.pod_sets) {
            let Some(assignment) = &pod_set.assignment else {
                continue;
            };
            let requests = self.table.pod_requests(&pod_set.pods.on_node);
            for (values, count) in &assignment.domains {
                let (nodes, mut left) = (
                    self.nodes_of(&pod_set.flavor, assignment, values),
                    i64::from(*count),
                );
                for &node in nodes {
                    let here = bound.get_mut(&(pod_set.pods.name.as_str(), node));
                    let covered = here.map_or(0, |pods| {
                        pods.sort_by_key(|it| it.is_terminating);
                        pods.drain(..pods.len().min(left.try_into().unwrap_or(0)))
                            .count() as i64
                    });
                    let pods = if nodes.len() == 1 { left } else { covered };
                    left -= pods;
                    if pods > 0 {
                        let requests = requests.clone();
                        charges.push(
                            Charge {
                                node,
                                requests,
                                pods,
                            },
                            occupancy.is_evicted,
                        );
                    }
                }
                if left > 0 && !nodes.is_empty() {
                    unbound.push(Unbound {
                        pod_set,
                        nodes: nodes.to_vec(),
                        pods: left,
                    });
                }
            }
        }
        for ((_, node), pods) in bound {
            for pod in pods {
                let requests = self.table.pod_requests(&pod.requests);
                // A Workload's pod is stopped once it has lost its place.
                let is_leaving = pod.is_terminating || matches!(owner, Owner::Workload(_));
                charges.push(
                    Charge {
                        node,
                        requests,
                        pods: 1,
                    },
                    is_leaving,
                );
            }
        }
        (charges, unbound)
    }

    /// Pods that no node holds count on the first, so that they are never free of charge.
    fn assume_nodes(&mut self, owner: &Owner, unbound: &Unbound, is_leaving: bool) {
        let (PlacedPodSet { flavor, pods, .. }, mut left) = (unbound.pod_set, unbound.pods);
        let requests = self.table.pod_requests(&pods.on_node);
        let of_flavor = self
            .domains
            .get(flavor)
            .map(|it| it.flavor.on_its_nodes(&pods.placement));
        let filter = self
            .table
            .filter(of_flavor.as_ref().unwrap_or(&pods.placement));
        // A preemptor's room is still in use by its targets.
        let room = if matches!(owner, Owner::Preemptor(_)) {
            &self.projected
        } else {
            &self.actual
        };
        let mut shares = Vec::new();
        for &node in unbound.nodes.iter().filter(|it| filter.admits(**it)) {
            let share = room.holds(node, &requests).min(left);
            left -= share;
            shares.push((node, share));
        }
        shares.extend(unbound.nodes.first().map(|node| (*node, left)));
        for (node, pods) in shares.into_iter().filter(|it| it.1 > 0) {
            let requests = requests.clone();
            self.charge(
                owner,
                Charge {
                    node,
                    requests,
                    pods,
                },
                is_leaving,
            );
        }
    }
}
