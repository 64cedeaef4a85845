//! The nodes of one flavor, as a tree of its topology's domains.
//!
//! The root has the depth 0 and each level is one deeper. Below the *leaves*, which are the domains
//! of the last level, come the nodes. At each depth the order is that of the label values.

use std::ops::Range;

use ahash::HashMap;

use super::{HOSTNAME, Topology, TopologyAssignment, table::NodeTable};
use crate::{Flavor, Name};

/// A depth, and a position at that depth.
pub type Domain = (usize, usize);

pub const ROOT: Domain = (0, 0);

pub struct Domains {
    pub name: Name,
    pub flavor: Flavor,
    pub topology: Topology,
    /// For each depth, the position of each domain's parent.
    parents: Vec<Vec<usize>>,
    /// For each depth but that of the nodes, where each domain's children start, and where the last end.
    first_children: Vec<Vec<usize>>,
    /// The nodes' numbers, by position.
    pub nodes: Vec<usize>,
    positions: Vec<Option<u32>>,
    /// The label values by which an assignment names each leaf.
    leaf_values: Vec<Vec<Name>>,
    leaves: HashMap<Vec<Name>, usize>,
}

impl Domains {
    /// It is `None` for a flavor without a topology.
    pub fn new(name: &Name, flavor: &Flavor, table: &NodeTable) -> Option<Self> {
        let topology = flavor.topology.clone()?;
        let members = table
            .nodes
            .iter()
            .enumerate()
            .filter_map(|(number, (_, node))| {
                let values = topology.levels.iter().map(|level| node.labels.get(level));
                let path = values.collect::<Option<Vec<_>>>()?;
                flavor.selects(&node.labels).then_some((path, number))
            });
        let mut members = Vec::from_iter(members);
        members.sort_unstable();

        let levels = topology.levels.len();
        let mut domains = Self {
            name: name.clone(),
            flavor: flavor.clone(),
            parents: vec![Vec::new(); levels + 2],
            first_children: vec![Vec::new(); levels + 1],
            nodes: Vec::new(),
            positions: vec![None; table.nodes.len()],
            leaf_values: Vec::new(),
            leaves: HashMap::default(),
            topology,
        };
        domains.push(0);
        let mut previous: &[&String] = &[];
        for (path, number) in &members {
            let shared = previous
                .iter()
                .zip(path)
                .take_while(|(a, b)| a == b)
                .count();
            (shared + 1..=levels + 1).for_each(|depth| domains.push(depth));
            if shared < levels {
                let named = &path[levels - domains.assigned_levels().len()..];
                let values = Vec::from_iter(named.iter().map(|it| Name::from(it.as_str())));
                domains
                    .leaves
                    .insert(values.clone(), domains.leaf_values.len());
                domains.leaf_values.push(values);
            }
            domains.positions[*number] = domains.nodes.len().try_into().ok();
            domains.nodes.push(*number);
            previous = path;
        }
        for (depth, starts) in domains.first_children.iter_mut().enumerate() {
            starts.push(domains.parents[depth + 1].len());
        }
        Some(domains)
    }

    /// Adds a child to the last domain of the depth above.
    fn push(&mut self, depth: usize) {
        let parent = depth.checked_sub(1).map_or(0, |above| self.len(above) - 1);
        self.parents[depth].push(parent);
        if let Some(starts) = self.first_children.get_mut(depth) {
            starts.push(self.parents[depth + 1].len());
        }
    }

    fn assigned_levels(&self) -> &[String] {
        match &self.topology.levels[..] {
            [.., last] if last == HOSTNAME => std::slice::from_ref(last),
            all => all,
        }
    }

    pub fn node_depth(&self) -> usize {
        self.parents.len() - 1
    }

    pub fn len(&self, depth: usize) -> usize {
        self.parents[depth].len()
    }

    pub fn parent(&self, (depth, at): Domain) -> Option<Domain> {
        Some((depth.checked_sub(1)?, self.parents[depth][at]))
    }

    /// The domain itself, or its ancestor at a smaller depth.
    pub fn ancestor(&self, domain: Domain, depth: usize) -> Domain {
        let mut path = std::iter::successors(Some(domain), |it| self.parent(*it));
        path.find(|it| it.0 <= depth).unwrap_or(ROOT)
    }

    pub fn children(&self, (depth, at): Domain) -> Range<usize> {
        self.first_children[depth][at]..self.first_children[depth][at + 1]
    }

    /// The positions of the nodes in a domain.
    pub fn nodes_in(&self, (depth, at): Domain) -> Range<usize> {
        let below = self.first_children[depth..].iter();
        below.fold(at..at + 1, |range, starts| {
            starts[range.start]..starts[range.end]
        })
    }

    pub fn position(&self, node: usize) -> Option<usize> {
        self.positions[node].map(|it| it as usize)
    }

    pub fn leaf(&self, values: &[Name]) -> Option<Domain> {
        Some((self.node_depth() - 1, *self.leaves.get(values)?))
    }

    pub fn leaf_of(&self, position: usize) -> Domain {
        (
            self.node_depth() - 1,
            self.parents[self.node_depth()][position],
        )
    }

    /// Sorts and adds up numbers of pods in leaves.
    pub fn assignment(&self, pods: impl IntoIterator<Item = (Domain, i64)>) -> TopologyAssignment {
        let mut pods = Vec::from_iter(pods.into_iter().filter(|(_, count)| *count > 0));
        pods.sort_unstable();
        let entry = |same: &[(Domain, i64)]| {
            let ((_, leaf), count) = (same[0].0, same.iter().map(|it| it.1).sum::<i64>());
            (
                self.leaf_values[leaf].clone(),
                count.try_into().unwrap_or(i32::MAX),
            )
        };
        TopologyAssignment {
            levels: self.assigned_levels().to_vec(),
            domains: pods.chunk_by(|a, b| a.0 == b.0).map(entry).collect(),
        }
    }
}
