//! The nodes by number, so that placement can work on arrays.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use ahash::HashMap;

use super::{Amounts, HOSTNAME, Node};
use crate::{Amount, Name, PODS, Placement, Taint};

/// The amounts that one pod takes from a node, by the resource's number.
pub type PodRequests = Arc<[(usize, Amount)]>;

#[derive(Default)]
pub struct NodeTable {
    pub nodes: Vec<(Name, Arc<Node>)>,
    numbers: HashMap<Name, usize>,
    by_hostname: HashMap<Name, Vec<usize>>,
    /// The resources that any node has. The number after the last stands for all others.
    resources: Vec<Name>,
    /// Nodes share a few sets of taints, so each set is checked only once for a pod.
    taint_sets: Vec<Vec<Taint>>,
    /// It is `None` for a node that is not schedulable.
    taint_set_of: Vec<Option<u32>>,
}

/// Decides which nodes a pod may use.
pub struct NodeFilter<'a> {
    table: &'a NodeTable,
    placement: &'a Placement,
    tolerated: Vec<bool>,
}

impl NodeTable {
    pub fn new(nodes: &BTreeMap<Name, Arc<Node>>) -> Self {
        let resources = nodes.values().flat_map(|node| &node.allocatable);
        let mut table = Self {
            resources: Vec::from_iter(
                BTreeSet::from_iter(resources.map(|it| &it.0))
                    .into_iter()
                    .cloned(),
            ),
            ..Self::default()
        };
        for (number, (name, node)) in nodes.iter().enumerate() {
            table.nodes.push((name.clone(), node.clone()));
            table.numbers.insert(name.clone(), number);
            if let Some(hostname) = node.labels.get(HOSTNAME) {
                let namesakes = table.by_hostname.entry(hostname.as_str().into());
                namesakes.or_default().push(number);
            }
            let taints = table.taint_set(node);
            table.taint_set_of.push(taints);
        }
        table
    }

    fn taint_set(&mut self, node: &Node) -> Option<u32> {
        let known = self.taint_sets.iter().rposition(|it| *it == node.taints);
        let set = known.unwrap_or_else(|| {
            self.taint_sets.push(node.taints.clone());
            self.taint_sets.len() - 1
        });
        u32::try_from(set).ok().filter(|_| node.is_schedulable)
    }

    /// Takes a new version of a node, and returns its number and the old version. It is `None` if
    /// the change needs a new table.
    pub fn update(&mut self, name: &str, node: &Arc<Node>) -> Option<(usize, Arc<Node>)> {
        let number = self.number(name)?;
        let is_known = |(resource, _): &(Name, Amount)| self.resources.contains(resource);
        if self.nodes[number].1.labels != node.labels
            || !node.allocatable.iter().all(is_known)
            || self.taint_sets.len() > 2 * self.nodes.len()
        {
            return None;
        }
        self.taint_set_of[number] = self.taint_set(node);
        Some((
            number,
            std::mem::replace(&mut self.nodes[number].1, node.clone()),
        ))
    }

    pub fn number(&self, name: &str) -> Option<usize> {
        self.numbers.get(name).copied()
    }

    pub fn with_hostname(&self, hostname: &str) -> &[usize] {
        self.by_hostname.get(hostname).map_or(&[], Vec::as_slice)
    }

    /// How many numbers stand for resources.
    pub fn width(&self) -> usize {
        self.resources.len() + 1
    }

    fn resource(&self, name: &str) -> usize {
        let found = self.resources.binary_search_by(|it| (**it).cmp(name));
        found.unwrap_or(self.resources.len())
    }

    pub fn numbered(&self, amounts: &Amounts) -> impl Iterator<Item = (usize, Amount)> {
        let positive = amounts.iter().filter(|(_, amount)| *amount > 0);
        positive.map(|(name, amount)| (self.resource(name), *amount))
    }

    /// Every pod also takes one of a node's `pods`.
    pub fn pod_requests(&self, amounts: &Amounts) -> PodRequests {
        self.numbered(amounts)
            .chain([(self.resource(PODS), 1)])
            .collect()
    }

    pub fn filter<'a>(&'a self, placement: &'a Placement) -> NodeFilter<'a> {
        let tolerated = self
            .taint_sets
            .iter()
            .map(|it| placement.tolerates_for_good(it));
        NodeFilter {
            table: self,
            tolerated: tolerated.collect(),
            placement,
        }
    }
}

impl NodeFilter<'_> {
    pub fn admits(&self, node: usize) -> bool {
        let taints = self.table.taint_set_of[node];
        taints.is_some_and(|set| self.tolerated[set as usize])
            && (self.placement.selects_all_nodes() || {
                let (name, node) = &self.table.nodes[node];
                self.placement.selects(name, &node.labels)
            })
    }
}
