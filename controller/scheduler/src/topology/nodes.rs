//! The nodes, pods and assignments that the caller has reported.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use ahash::HashMap;

use super::{BoundPod, Node, Placed, layout::Layout};
use crate::{Flavor, Key, Name};

/// Something that takes room on nodes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Owner {
    ForeignPod(Key),
    Workload(Key),
    /// A pending Workload, for which the room of its targets is held back.
    Preemptor(Key),
}

/// What one owner has on the nodes.
#[derive(Default)]
pub struct Occupancy {
    pub placed: Option<Arc<Placed>>,
    pub is_evicted: bool,
    pub pods: BTreeMap<Key, BoundPod>,
}

#[derive(Default)]
pub struct Nodes {
    nodes: BTreeMap<Name, Arc<Node>>,
    /// The flavors that have a topology.
    flavors: BTreeMap<Name, Flavor>,
    owners: BTreeMap<Owner, Occupancy>,
    owner_of_pod: HashMap<Key, Owner>,
    /// It is built when it is first needed after a change of the domains.
    layout: Option<Layout>,
    /// The owners that have changed since the layout was last brought up to date.
    outdated: BTreeSet<Owner>,
    has_grown: bool,
}

impl Nodes {
    /// Returns whether anything changed.
    pub fn set_node(&mut self, name: &Name, node: Option<Node>) -> bool {
        if self.nodes.get(name).map(|it| &**it) == node.as_ref() {
            return false;
        }
        let node = node.map(Arc::new);
        (self.layout).take_if(|layout| {
            !node
                .as_ref()
                .is_some_and(|node| layout.update_node(name, node))
        });
        match node {
            Some(node) => self.nodes.insert(name.clone(), node),
            None => self.nodes.remove(name),
        };
        self.has_grown = true;
        true
    }

    pub fn set_flavor(&mut self, name: &Name, flavor: Option<&Flavor>) {
        let flavor = flavor.filter(|it| it.topology.is_some());
        if self.flavors.remove(name).as_ref() != flavor {
            (self.layout, self.has_grown) = (None, true);
        }
        self.flavors
            .extend(flavor.map(|it| (name.clone(), it.clone())));
    }

    /// Returns whether a foreign pod has gone.
    pub fn set_pod(&mut self, key: &Key, pod: Option<BoundPod>) -> bool {
        let old = self.owner_of_pod.get(key).cloned();
        let known = old
            .as_ref()
            .and_then(|owner| self.owners.get(owner)?.pods.get(key));
        if known == pod.as_ref() {
            return false;
        }
        let has_gone = matches!(old, Some(Owner::ForeignPod(_))) && pod.is_none();
        if let Some(old) = old {
            self.owner_of_pod.remove(key);
            self.change(old, |it| _ = it.pods.remove(key));
        }
        if let Some(pod) = pod {
            let workload = pod
                .pod_set
                .as_ref()
                .map(|(workload, _)| Owner::Workload(workload.clone()));
            let owner = workload.unwrap_or_else(|| Owner::ForeignPod(key.clone()));
            self.owner_of_pod.insert(key.clone(), owner.clone());
            self.change(owner, |it| _ = it.pods.insert(key.clone(), pod));
        }
        has_gone
    }

    pub fn set_placed(&mut self, owner: Owner, placed: Option<Arc<Placed>>, is_evicted: bool) {
        self.change(owner, |it| {
            (it.placed, it.is_evicted) = (placed, is_evicted)
        });
    }

    pub fn mark_evicted(&mut self, workload: &Key) {
        self.change(Owner::Workload(workload.clone()), |it| it.is_evicted = true);
    }

    fn change(&mut self, owner: Owner, change: impl FnOnce(&mut Occupancy)) {
        let occupancy = self.owners.entry(owner.clone()).or_default();
        change(occupancy);
        if occupancy.placed.is_none() && occupancy.pods.is_empty() {
            self.owners.remove(&owner);
        }
        if self.layout.is_some() {
            self.outdated.insert(owner);
        }
    }

    /// The layout, with every reported change in it.
    pub fn layout(&mut self) -> &mut Layout {
        let layout = self.layout.get_or_insert_with(|| {
            self.outdated = self.owners.keys().cloned().collect();
            Layout::new(&self.nodes, &self.flavors)
        });
        if !self.outdated.is_empty() {
            self.has_grown |= layout.recharge(std::mem::take(&mut self.outdated), &self.owners);
        }
        layout
    }

    /// Whether there may be more room than at the last call.
    pub fn take_growth(&mut self) -> bool {
        if self.layout.is_some() {
            self.layout();
        }
        std::mem::take(&mut self.has_grown)
    }

    pub fn note_growth(&mut self) {
        self.has_grown = true;
    }
}
