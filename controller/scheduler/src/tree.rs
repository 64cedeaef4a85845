//! The quota and usage of ClusterQueues and of the cohorts above them.
//!
//! A node's *guaranteed* quota is the part that its lending limit keeps from others, and the node
//! uses it first. The rest is pooled in its parent, which is charged only for usage beyond the
//! guaranteed quota.

use std::{cell::OnceCell, collections::BTreeMap};

use ahash::HashMap;

use crate::{Amount, FlavorResource, Member, Name, Quota, Usage, share::Share};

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
    share: OnceCell<Share>,
    highest_share: OnceCell<Share>,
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
    fn kept(&self) -> Amount {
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

    fn kept_unused(&self) -> Amount {
        (self.kept() - self.used).max(0)
    }

    fn charged_to_parent(&self) -> Amount {
        (self.used - self.kept()).max(0)
    }
}

/// The state that a node would be in with some additional usage.
#[derive(Clone, Copy)]
pub struct Prospect {
    pub node: NodeId,
    /// Whether the node would borrow any flavor resource of that usage.
    pub borrows: bool,
    pub share: Share,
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
            for (slot, cell) in &child.cells {
                parent.cells.entry(slot.clone()).or_default().quota.nominal +=
                    cell.quota.nominal - cell.kept();
            }
        }
        tree
    }

    /// Returns a cohort's node, creating it and its ancestors on first use. Returns `None` if the
    /// ancestors form a cycle.
    fn cohort_node(&mut self, name: &Name, cohorts: &BTreeMap<Name, Member>) -> Option<NodeId> {
        let lineage = std::iter::successors(Some(name), |name| cohorts.get(*name)?.parent.as_ref());
        let missing: Vec<&Name> = lineage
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
                .map(|(slot, &quota)| {
                    (
                        slot.clone(),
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

    fn cell(&self, node: NodeId, slot: &FlavorResource) -> Cell {
        self.nodes[node]
            .cells
            .get(slot)
            .copied()
            .unwrap_or_default()
    }

    pub fn add(&mut self, node: NodeId, usage: &Usage) {
        usage
            .iter()
            .for_each(|(slot, amount)| self.charge(node, slot, amount));
    }

    pub fn remove(&mut self, node: NodeId, usage: &Usage) {
        usage
            .iter()
            .for_each(|(slot, amount)| self.charge(node, slot, -amount));
    }

    fn charge(&mut self, node: NodeId, slot: &FlavorResource, mut amount: Amount) {
        let mut next = Some(node);
        while let Some(node) = next.map(|id| &mut self.nodes[id]) {
            let cell = node.cells.entry(slot.clone()).or_default();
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
        for (slot, mut amount) in usage.iter() {
            let mut next = Some(node);
            while let Some(node) = next.map(|id| &mut self.nodes[id]) {
                let cell = node.cells.entry(slot.clone()).or_default();
                let before = cell.with_held_back();
                cell.held_back += amount;
                if let Some(limit) = cell.quota.borrowing_limit {
                    amount = amount.min(cell.quota.nominal + limit - before.used);
                }
                amount = (amount - before.kept_unused()).max(0);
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
    pub fn available(&self, node: NodeId, slot: &FlavorResource) -> Amount {
        self.headroom(node, slot, true).max(0)
    }

    /// The amount that the node could use if nothing were in use.
    pub fn capacity(&self, node: NodeId, slot: &FlavorResource) -> Amount {
        self.headroom(node, slot, false)
    }

    fn headroom(&self, node: NodeId, slot: &FlavorResource, count_usage: bool) -> Amount {
        let cell = self.cell(node, slot).with_held_back();
        let cell = Cell {
            used: if count_usage { cell.used } else { 0 },
            ..cell
        };
        let own = cell.quota.nominal - cell.used;
        let Some(parent) = self.parent(node) else {
            return own;
        };
        let pooled = cell.kept_unused() + self.headroom(parent, slot, count_usage).max(0);
        cell.quota
            .borrowing_limit
            .map_or(pooled, |limit| pooled.min(own + limit))
    }

    pub fn fits(&self, node: NodeId, usage: &Usage) -> bool {
        usage
            .iter()
            .all(|(slot, amount)| amount <= self.available(node, slot))
    }

    pub fn nominal(&self, node: NodeId, slot: &FlavorResource) -> Amount {
        self.cell(node, slot).quota.nominal
    }

    /// The nominal quota minus usage. It is negative while the node borrows.
    pub fn spare(&self, node: NodeId, slot: &FlavorResource) -> Amount {
        let cell = self.cell(node, slot);
        cell.quota.nominal - cell.used
    }

    /// The lowest node on the path whose own quota has room for `amount` more.
    pub fn lowest_with_room(
        &self,
        node: NodeId,
        slot: &FlavorResource,
        mut amount: Amount,
    ) -> Option<NodeId> {
        self.path(node).find(|&step| {
            let has_room = amount <= self.spare(step, slot);
            amount -= self.cell(step, slot).kept_unused();
            has_room
        })
    }

    /// The height of the node that `amount` more would be borrowed from, or 0 without borrowing.
    pub fn borrowing_level(&self, node: NodeId, slot: &FlavorResource, amount: Amount) -> u32 {
        self.nodes[self
            .lowest_with_room(node, slot, amount)
            .unwrap_or_else(|| self.root(node))]
        .height
    }

    pub fn borrows_any<'a>(
        &self,
        node: NodeId,
        mut slots: impl Iterator<Item = &'a FlavorResource>,
    ) -> bool {
        slots.any(|slot| self.spare(node, slot) < 0)
    }

    pub fn borrows(&self, node: NodeId) -> bool {
        self.borrows_any(node, self.nodes[node].cells.keys())
    }

    pub fn has_one_slot(&self, node: NodeId) -> bool {
        self.nodes[self.root(node)].cells.len() == 1
    }

    pub fn share(&self, node: NodeId) -> Share {
        let compute = || self.share_with(node, &Usage::default());
        *self.nodes[node].share.get_or_init(compute)
    }

    pub fn highest_share_under(&self, cohort: NodeId) -> Share {
        let Node {
            children,
            highest_share,
            ..
        } = &self.nodes[cohort];
        let shares = children.iter().map(|&child| self.share(child));
        *highest_share.get_or_init(|| shares.max().unwrap_or_default())
    }

    /// The state that the node and each of its ancestors would be in if `usage` were added.
    pub fn prospects(&self, node: NodeId, usage: &Usage) -> Vec<Prospect> {
        let mut more = usage.clone();
        let prospect = |node| {
            let prospect = Prospect {
                node,
                borrows: (usage.iter()).any(|(slot, _)| more.get(slot) > self.spare(node, slot)),
                share: self.share_with(node, &more),
            };
            let beyond_kept = |(slot, amount): (_, Amount)| {
                (slot, (amount - self.cell(node, slot).kept_unused()).max(0))
            };
            more = more.iter().map(beyond_kept).collect();
            prospect
        };
        self.path(node).map(prospect).collect()
    }

    /// The dominant resource share with `more` added: the largest fraction that the node borrows of
    /// any resource's lendable quota, divided by its weight.
    fn share_with(&self, node: NodeId, more: &Usage) -> Share {
        let Node {
            parent: Some(parent),
            weight,
            ref cells,
            ..
        } = self.nodes[node]
        else {
            return Share::default();
        };
        let mut borrowed = BTreeMap::<&Name, Amount>::new();
        for (slot, cell) in cells {
            let amount = cell.used + more.get(slot) - cell.quota.nominal;
            if amount > 0 {
                *borrowed.entry(&slot.resource).or_default() += amount;
            }
        }
        let slots = &self.nodes[self.root(node)].cells;
        let fractions = borrowed.into_iter().filter_map(|(resource, amount)| {
            let flavors = slots.keys().filter(|slot| slot.resource == *resource);
            let lendable: Amount = flavors.map(|slot| self.capacity(parent, slot)).sum();
            (lendable > 0).then(|| amount as f64 * 1000.0 / lendable as f64)
        });
        Share::new(fractions.fold(0.0, f64::max), weight)
    }
}
