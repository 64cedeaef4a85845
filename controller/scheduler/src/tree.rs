//! The quota and usage of ClusterQueues and of the cohorts above them.
//!
//! A node's *guaranteed* quota is the part that its lending limit keeps from others, and the node
//! uses it first. The rest is pooled in its parent, which is charged only for usage beyond the
//! guaranteed quota.

use std::{cell::OnceCell, collections::BTreeMap};

use ahash::HashMap;

use crate::{Amount, FlavorResource, Member, Name, Quota, Usage, share::DominantResourceShare};

pub type NodeId = usize;

#[derive(Clone, Default)]
pub struct QuotaTree {
    nodes: Vec<Node>,
    queues: HashMap<Name, NodeId>,
    cohorts: HashMap<Name, NodeId>,
}

#[derive(Clone)]
struct Node {
    parent: Option<NodeId>,
    children: Vec<NodeId>,
    height: u32,
    weight: f64,
    cells: BTreeMap<FlavorResource, Cell>,
    /// The ClusterQueues at or below this node.
    queues: Vec<Name>,
    /// Whether the node's ancestors form a cycle, in which case it has no parent here.
    in_cycle: bool,
    /// The node's share and the highest share among its children, cached until usage changes.
    share: OnceCell<DominantResourceShare>,
    highest_share: OnceCell<DominantResourceShare>,
}

/// The quota and usage of one flavor resource at one node.
#[derive(Clone, Copy, Default)]
struct Cell {
    /// The nominal quota here includes what the children lend.
    quota: Quota,
    used: Amount,
    /// Quota kept free for pending Workloads. It is unavailable, but does not count as borrowed.
    held_back: Amount,
}

impl Cell {
    fn guaranteed(&self) -> Amount {
        self.quota
            .lending_limit
            .map_or(0, |limit| (self.quota.nominal - limit).max(0))
    }

    fn with_held_back(self) -> Self {
        Self {
            used: self.used + self.held_back,
            ..self
        }
    }

    fn guaranteed_unused(&self) -> Amount {
        (self.guaranteed() - self.used).max(0)
    }

    fn charged_to_parent(&self) -> Amount {
        (self.used - self.guaranteed()).max(0)
    }
}

/// The state that a node would be in with some additional usage.
#[derive(Clone, Copy)]
pub struct Projection {
    pub node: NodeId,
    /// Whether the node would borrow any flavor resource of that usage.
    pub borrows: bool,
    pub share: DominantResourceShare,
}

impl QuotaTree {
    pub fn new<'a>(
        queues: impl Iterator<Item = (&'a Name, &'a Member)>,
        cohorts: &BTreeMap<Name, Member>,
    ) -> Self {
        let mut tree = Self::default();
        for name in cohorts.keys() {
            tree.cohort_node(name, cohorts);
        }
        for (name, member) in queues {
            let id = tree.attach(member, cohorts);
            tree.queues.insert(name.clone(), id);
            for node in tree.path(id).collect::<Vec<_>>() {
                tree.nodes[node].queues.push(name.clone());
            }
        }
        // A parent always precedes its children, so this visits children first.
        for id in (0..tree.nodes.len()).rev() {
            let (before, from) = tree.nodes.split_at_mut(id);
            let child = &from[0];
            let Some(parent) = child.parent.map(|parent| &mut before[parent]) else {
                continue;
            };
            parent.height = parent.height.max(child.height + 1);
            for (flavor_resource, cell) in &child.cells {
                parent
                    .cells
                    .entry(flavor_resource.clone())
                    .or_default()
                    .quota
                    .nominal += cell.quota.nominal - cell.guaranteed();
            }
        }
        tree
    }

    /// Returns a cohort's node, creating it and its ancestors on first use. Returns `None` if the
    /// ancestors form a cycle.
    fn cohort_node(&mut self, name: &Name, cohorts: &BTreeMap<Name, Member>) -> Option<NodeId> {
        let ancestors =
            std::iter::successors(Some(name), |name| cohorts.get(*name)?.parent.as_ref());
        let missing: Vec<&Name> = ancestors
            .take_while(|name| !self.cohorts.contains_key(*name))
            .take(cohorts.len() + 2)
            .collect();
        if missing.len() > cohorts.len() + 1 {
            return None;
        }
        for name in missing.into_iter().rev() {
            let id = self.attach(cohorts.get(name).unwrap_or(&Member::default()), cohorts);
            self.cohorts.insert(name.clone(), id);
        }
        self.cohort(name)
    }

    fn attach(&mut self, member: &Member, cohorts: &BTreeMap<Name, Member>) -> NodeId {
        let parent = member
            .parent
            .as_ref()
            .and_then(|name| self.cohort_node(name, cohorts));
        let id = self.nodes.len();
        if let Some(parent) = parent {
            self.nodes[parent].children.push(id);
        }
        self.nodes.push(Node {
            parent,
            children: Vec::new(),
            share: OnceCell::new(),
            highest_share: OnceCell::new(),
            height: 0,
            weight: member.weight,
            cells: member
                .quotas
                .iter()
                .map(|(flavor_resource, &quota)| {
                    (
                        flavor_resource.clone(),
                        Cell {
                            quota,
                            ..Cell::default()
                        },
                    )
                })
                .collect(),
            queues: Vec::new(),
            in_cycle: member.parent.is_some() && parent.is_none(),
        });
        id
    }

    pub fn queue(&self, name: &str) -> Option<NodeId> {
        self.queues.get(name).copied()
    }

    pub fn cohort(&self, name: &str) -> Option<NodeId> {
        self.cohorts.get(name).copied()
    }

    pub fn parent(&self, node: NodeId) -> Option<NodeId> {
        self.nodes[node].parent
    }

    pub fn is_in_cycle(&self, node: NodeId) -> bool {
        self.nodes[node].in_cycle
    }

    /// The node, then its ancestors.
    pub fn path(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(node), |&node| self.parent(node))
    }

    pub fn root(&self, node: NodeId) -> NodeId {
        self.path(node).last().unwrap_or(node)
    }

    /// The part of `node`'s path that lies below the lowest ancestor it shares with `other`.
    pub fn branch(&self, node: NodeId, other: NodeId) -> impl Iterator<Item = NodeId> {
        self.path(node)
            .take_while(move |&step| !self.path(other).any(|shared| shared == step))
    }

    pub fn queues_under(&self, node: NodeId) -> &[Name] {
        &self.nodes[node].queues
    }

    fn cell(&self, node: NodeId, flavor_resource: &FlavorResource) -> Cell {
        self.nodes[node]
            .cells
            .get(flavor_resource)
            .copied()
            .unwrap_or_default()
    }

    pub fn add(&mut self, node: NodeId, usage: &Usage) {
        usage
            .iter()
            .for_each(|(flavor_resource, amount)| self.charge(node, flavor_resource, amount));
    }

    pub fn remove(&mut self, node: NodeId, usage: &Usage) {
        usage
            .iter()
            .for_each(|(flavor_resource, amount)| self.charge(node, flavor_resource, -amount));
    }

    fn charge(&mut self, node: NodeId, flavor_resource: &FlavorResource, mut amount: Amount) {
        let mut next = Some(node);
        while let Some(node) = next.map(|id| &mut self.nodes[id]) {
            let cell = node.cells.entry(flavor_resource.clone()).or_default();
            let before = cell.charged_to_parent();
            cell.used += amount;
            amount = cell.charged_to_parent() - before;
            node.share.take();
            node.highest_share.take();
            next = node.parent;
        }
    }

    /// Keeps quota free for a queue. Each cohort above it holds back as much as the borrowing
    /// limits would let the queue take from that cohort.
    pub fn hold_back(&mut self, node: NodeId, usage: &Usage) {
        for (flavor_resource, mut amount) in usage.iter() {
            let mut next = Some(node);
            while let Some(node) = next.map(|id| &mut self.nodes[id]) {
                let cell = node.cells.entry(flavor_resource.clone()).or_default();
                let before = cell.with_held_back();
                cell.held_back += amount;
                if let Some(limit) = cell.quota.borrowing_limit {
                    amount = amount.min(cell.quota.nominal + limit - before.used);
                }
                amount = (amount - before.guaranteed_unused()).max(0);
                next = node.parent;
            }
        }
    }

    /// Frees all that is held back in the queue and in the cohorts above it.
    pub fn stop_holding_back(&mut self, node: NodeId) {
        let mut next = Some(node);
        while let Some(node) = next.map(|id| &mut self.nodes[id]) {
            node.cells.values_mut().for_each(|cell| cell.held_back = 0);
            next = node.parent;
        }
    }

    /// The amount that the node can use now, including by borrowing.
    pub fn available(&self, node: NodeId, flavor_resource: &FlavorResource) -> Amount {
        self.headroom(node, flavor_resource, true).max(0)
    }

    /// The amount that the node could use if nothing were in use.
    pub fn capacity(&self, node: NodeId, flavor_resource: &FlavorResource) -> Amount {
        self.headroom(node, flavor_resource, false)
    }

    fn headroom(
        &self,
        node: NodeId,
        flavor_resource: &FlavorResource,
        count_usage: bool,
    ) -> Amount {
        let cell = self.cell(node, flavor_resource).with_held_back();
        let cell = Cell {
            used: if count_usage { cell.used } else { 0 },
            ..cell
        };
        let own = cell.quota.nominal - cell.used;
        let Some(parent) = self.parent(node) else {
            return own;
        };
        let pooled =
            cell.guaranteed_unused() + self.headroom(parent, flavor_resource, count_usage).max(0);
        cell.quota
            .borrowing_limit
            .map_or(pooled, |limit| pooled.min(own + limit))
    }

    pub fn fits(&self, node: NodeId, usage: &Usage) -> bool {
        usage
            .iter()
            .all(|(flavor_resource, amount)| amount <= self.available(node, flavor_resource))
    }

    pub fn nominal(&self, node: NodeId, flavor_resource: &FlavorResource) -> Amount {
        self.cell(node, flavor_resource).quota.nominal
    }

    /// The nominal quota minus usage. It is negative while the node borrows.
    pub fn nominals(&self, node: NodeId) -> Vec<(FlavorResource, Amount)> {
        let cells = self.nodes[node].cells.iter();
        cells
            .map(|(it, cell)| (it.clone(), cell.quota.nominal))
            .collect()
    }

    pub fn unused_nominal(&self, node: NodeId, flavor_resource: &FlavorResource) -> Amount {
        let cell = self.cell(node, flavor_resource);
        cell.quota.nominal - cell.used
    }

    /// The lowest node on the path whose own quota has room for `amount` more.
    pub fn lowest_with_room(
        &self,
        node: NodeId,
        flavor_resource: &FlavorResource,
        mut amount: Amount,
    ) -> Option<NodeId> {
        self.path(node).find(|&step| {
            let has_room = amount <= self.unused_nominal(step, flavor_resource);
            amount -= self.cell(step, flavor_resource).guaranteed_unused();
            has_room
        })
    }

    /// The height of the node that `amount` more would be borrowed from, or 0 without borrowing.
    pub fn borrowing_level(
        &self,
        node: NodeId,
        flavor_resource: &FlavorResource,
        amount: Amount,
    ) -> u32 {
        self.nodes[self
            .lowest_with_room(node, flavor_resource, amount)
            .unwrap_or_else(|| self.root(node))]
        .height
    }

    pub fn borrows_any<'a>(
        &self,
        node: NodeId,
        mut flavor_resources: impl Iterator<Item = &'a FlavorResource>,
    ) -> bool {
        flavor_resources.any(|flavor_resource| self.unused_nominal(node, flavor_resource) < 0)
    }

    pub fn borrows(&self, node: NodeId) -> bool {
        self.borrows_any(node, self.nodes[node].cells.keys())
    }

    pub fn has_one_flavor_resource(&self, node: NodeId) -> bool {
        self.nodes[self.root(node)].cells.len() == 1
    }

    pub fn share(&self, node: NodeId) -> DominantResourceShare {
        let compute = || self.share_with(node, &Usage::default());
        *self.nodes[node].share.get_or_init(compute)
    }

    pub fn highest_share_under(&self, cohort: NodeId) -> DominantResourceShare {
        let Node {
            children,
            highest_share,
            ..
        } = &self.nodes[cohort];
        let shares = children.iter().map(|&child| self.share(child));
        *highest_share.get_or_init(|| shares.max().unwrap_or_default())
    }

    /// The state that the node and each of its ancestors would be in if `usage` were added.
    pub fn projections(&self, node: NodeId, usage: &Usage) -> Vec<Projection> {
        let mut more = usage.clone();
        let projection = |node| {
            let projection = Projection {
                node,
                borrows: (usage.iter()).any(|(flavor_resource, _)| {
                    more.get(flavor_resource) > self.unused_nominal(node, flavor_resource)
                }),
                share: self.share_with(node, &more),
            };
            let beyond_guaranteed = |(flavor_resource, amount): (_, Amount)| {
                (
                    flavor_resource,
                    (amount - self.cell(node, flavor_resource).guaranteed_unused()).max(0),
                )
            };
            more = more.iter().map(beyond_guaranteed).collect();
            projection
        };
        self.path(node).map(projection).collect()
    }

    /// The dominant resource share with `more` added: the largest fraction that the node borrows of
    /// any resource's lendable quota, divided by its weight.
    fn share_with(&self, node: NodeId, more: &Usage) -> DominantResourceShare {
        let Node {
            parent: Some(parent),
            weight,
            ref cells,
            ..
        } = self.nodes[node]
        else {
            return DominantResourceShare::default();
        };
        let mut borrowed = BTreeMap::<&Name, Amount>::new();
        for (flavor_resource, cell) in cells {
            let amount = cell.used + more.get(flavor_resource) - cell.quota.nominal;
            if amount > 0 {
                *borrowed.entry(&flavor_resource.resource).or_default() += amount;
            }
        }
        let flavor_resources = &self.nodes[self.root(node)].cells;
        let fractions = borrowed.into_iter().filter_map(|(resource, amount)| {
            let flavors = flavor_resources
                .keys()
                .filter(|flavor_resource| flavor_resource.resource == *resource);
            let lendable: Amount = flavors
                .map(|flavor_resource| self.capacity(parent, flavor_resource))
                .sum();
            (lendable > 0).then(|| amount as f64 * 1000.0 / lendable as f64)
        });
        DominantResourceShare::new(fractions.fold(0.0, f64::max), weight)
    }
}
