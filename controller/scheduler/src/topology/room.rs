//! What is free on each node, and how many pods of a shape each domain still holds.
//!
//! The counts for a shape are computed once. After that, only the nodes that have changed since
//! their last use are looked at again.

use std::{cell::Cell, cmp::Reverse, collections::BinaryHeap};

use super::{
    Slices,
    domains::{Domain, Domains},
    table::{NodeTable, PodRequests},
};
use crate::{Amount, Name, Placement, PodSetRequests};

/// Counts are kept for this many shapes. The one that was used longest ago goes first.
const MAX_SHAPES: usize = 64;
const MIN_CHANGES_KEPT: usize = 1024;

/// All that decides how many pods a domain holds.
#[derive(Clone, PartialEq)]
pub struct Shape {
    flavor: Name,
    pub requests: PodRequests,
    pub placement: Placement,
    /// For each depth, the number of pods of which a domain holds a multiple.
    multiples: Vec<i64>,
}

/// Pods on a node.
#[derive(Clone, PartialEq)]
pub struct Charge {
    pub node: usize,
    pub requests: PodRequests,
    pub pods: i64,
}

pub struct Room {
    free: Free,
    changed: Vec<usize>,
    counts: Vec<Counts>,
}

/// A row of amounts for each node. They are negative where a node has more pods than it can hold.
struct Free {
    amounts: Vec<Amount>,
    width: usize,
}

pub struct Counts {
    shape: Shape,
    /// For each depth and domain, the pods that its children hold together.
    sums: Vec<Vec<i64>>,
    /// For each depth, a number of pods that no domain holds. Every queue tries its Workloads again
    /// when room is freed, and most of them ask for what another has just been refused.
    too_many: Vec<Cell<i64>>,
    changes_seen: usize,
}

impl Shape {
    pub fn new(
        table: &NodeTable,
        domains: &Domains,
        pods: &PodSetRequests,
        slices: &[Slices],
    ) -> Self {
        let mut multiples = vec![1; domains.node_depth() + 1];
        for layer in slices {
            if let Some(depth) = domains.topology.depth_of(&layer.level) {
                multiples[depth] = layer.size.max(1).into();
            }
        }
        Self {
            flavor: domains.name.clone(),
            requests: table.pod_requests(&pods.on_node),
            placement: domains.flavor.on_its_nodes(&pods.placement),
            multiples,
        }
    }
}

/// Division of 64-bit numbers is several times faster, and nearly always enough.
fn how_often(free: Amount, request: Amount) -> i64 {
    let times = match (u64::try_from(free), u64::try_from(request)) {
        _ if free < request => 0,
        (Ok(free), Ok(request)) => (free / request).into(),
        _ => free / request,
    };
    times.min(i32::MAX.into()) as i64
}

impl Free {
    fn holds(&self, node: usize, requests: &[(usize, Amount)]) -> i64 {
        let row = &self.amounts[node * self.width..];
        let times = requests
            .iter()
            .map(|(resource, request)| how_often(row[*resource], *request));
        times.min().unwrap_or(0)
    }
}

impl Room {
    pub fn new(table: &NodeTable) -> Self {
        let width = table.width();
        let mut amounts = vec![0; width * table.nodes.len()];
        for (row, (_, node)) in amounts.chunks_mut(width).zip(&table.nodes) {
            table
                .numbered(&node.allocatable)
                .for_each(|(resource, amount)| row[resource] = amount);
        }
        Self {
            free: Free { amounts, width },
            changed: Vec::new(),
            counts: Vec::new(),
        }
    }

    /// Adds to what is free on a node, and notes the node as changed even if there are no amounts.
    pub fn add(&mut self, node: usize, amounts: impl Iterator<Item = (usize, Amount)>) {
        let row = &mut self.free.amounts[node * self.free.width..];
        amounts.for_each(|(resource, amount)| row[resource] += amount);
        // Counting anew then costs no more than following the changes.
        if self.changed.len() > MIN_CHANGES_KEPT.max(self.free.amounts.len()) {
            self.changed.clear();
            self.counts.clear();
        }
        self.changed.push(node);
    }

    pub fn take(&mut self, charge: &Charge) {
        self.shift(charge, -charge.pods);
    }

    pub fn give_back(&mut self, charge: &Charge) {
        self.shift(charge, charge.pods);
    }

    fn shift(&mut self, charge: &Charge, pods: i64) {
        let amounts = charge.requests.iter();
        self.add(
            charge.node,
            amounts.map(|(resource, each)| (*resource, each * Amount::from(pods))),
        );
    }

    /// How many such pods the node's resources hold.
    pub fn holds(&self, node: usize, requests: &[(usize, Amount)]) -> i64 {
        self.free.holds(node, requests)
    }

    /// How many fewer `pods` the node holds once it has got one `other` pod.
    pub fn displaced(
        &self,
        node: usize,
        pods: &[(usize, Amount)],
        other: &[(usize, Amount)],
    ) -> i64 {
        let row = &self.free.amounts[node * self.free.width..];
        let left = pods.iter().map(|(resource, request)| {
            let taken = other.iter().filter(|it| it.0 == *resource).map(|it| it.1);
            how_often(row[*resource] - taken.sum::<Amount>(), *request)
        });
        self.holds(node, pods) - left.min().unwrap_or(0)
    }

    pub fn is_overcommitted(&self, charge: &Charge) -> bool {
        let row = &self.free.amounts[charge.node * self.free.width..];
        charge
            .requests
            .iter()
            .any(|(resource, _)| row[*resource] < 0)
    }

    pub fn counts(&mut self, table: &NodeTable, domains: &Domains, shape: &Shape) -> &Counts {
        let known = self.counts.iter().rposition(|it| it.shape == *shape);
        let mut counts = match known {
            Some(at) => self.counts.remove(at),
            None => self.count(table, domains, shape),
        };
        let changed = &self.changed[counts.changes_seen..];
        if !changed.is_empty() {
            counts.too_many.fill(Cell::new(i64::MAX));
            let filter = table.filter(&shape.placement);
            for (&node, position) in changed
                .iter()
                .filter_map(|it| Some((it, domains.position(*it)?)))
            {
                let pods = i64::from(filter.admits(node)) * self.holds(node, &shape.requests);
                counts.set(domains, position, pods);
            }
        }
        counts.changes_seen = self.changed.len();
        if self.counts.len() == MAX_SHAPES {
            self.counts.remove(0);
        }
        self.counts.push(counts);
        &self.counts[self.counts.len() - 1]
    }

    fn count(&self, table: &NodeTable, domains: &Domains, shape: &Shape) -> Counts {
        let filter = table.filter(&shape.placement);
        let holds = |&node| match filter.admits(node) {
            true => self.holds(node, &shape.requests),
            false => 0,
        };
        let mut counts = Counts {
            shape: shape.clone(),
            sums: vec![Vec::new(); domains.node_depth() + 1],
            too_many: vec![Cell::new(i64::MAX); domains.node_depth() + 1],
            changes_seen: self.changed.len(),
        };
        counts.sums[domains.node_depth()] = domains.nodes.iter().map(holds).collect();
        for depth in (0..domains.node_depth()).rev() {
            let sum = |at| {
                domains
                    .children((depth, at))
                    .map(|child| counts.holds((depth + 1, child)))
                    .sum()
            };
            counts.sums[depth] = (0..domains.len(depth)).map(sum).collect();
        }
        counts
    }
}

impl Counts {
    /// How many pods the domain holds, in whole slices.
    pub fn holds(&self, (depth, at): Domain) -> i64 {
        let sum = self.sums[depth][at];
        match self.shape.multiples[depth] {
            1 => sum,
            size => sum - sum % size,
        }
    }

    /// The room and position of each domain at this depth that holds the pods, least room first.
    pub fn holding(&self, depth: usize, pods: i64) -> BinaryHeap<Reverse<(i64, usize)>> {
        if pods >= self.too_many[depth].get() {
            return BinaryHeap::new();
        }
        let rooms = (0..self.sums[depth].len()).map(|at| Reverse((self.holds((depth, at)), at)));
        let holding = BinaryHeap::from_iter(rooms.filter(|it| it.0.0 >= pods));
        if holding.is_empty() {
            self.too_many[depth].set(pods);
        }
        holding
    }

    fn set(&mut self, domains: &Domains, position: usize, pods: i64) {
        let node = (domains.node_depth(), position);
        let (mut next, mut change) = (Some(node), pods - self.holds(node));
        while let Some(domain) = next.filter(|_| change != 0) {
            let before = self.holds(domain);
            self.sums[domain.0][domain.1] += change;
            (next, change) = (domains.parent(domain), self.holds(domain) - before);
        }
    }
}
