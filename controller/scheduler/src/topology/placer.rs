//! Finds domains for pod sets.
//!
//! For one pod set, and for a group of one leader and its workers, it finds a placement whenever
//! there is one. Further pod sets are placed one after another.

use std::{cmp::Reverse, collections::BinaryHeap, sync::Arc};

use ahash::HashMap;

use super::{
    Constraint, TopologyAssignment, TopologyRequest,
    domains::{Domain, Domains},
    room::{Charge, Counts, Room, Shape},
    table::NodeTable,
};
use crate::{Name, PodSetRequests};

/// A pod set or a group of them, each with its number of pods, on the nodes of one flavor.
#[derive(Clone, PartialEq)]
pub struct Demand<'a> {
    pub flavor: Name,
    pub pod_sets: Vec<(&'a PodSetRequests, i32)>,
}

/// The assignment of each pod set, by its name.
pub type Assignments = Vec<(String, Arc<TopologyAssignment>)>;

/// Numbers of pods by the position of their node.
pub(super) type Picks = Vec<(usize, i64)>;

/// Tries placements on a room, which is as it was once the placer is dropped.
pub struct Placer<'a> {
    pub(super) table: &'a NodeTable,
    pub(super) domains: &'a HashMap<Name, Domains>,
    room: &'a mut Room,
    tried: Vec<Charge>,
}

struct Member<'a> {
    pods: &'a PodSetRequests,
    shape: Shape,
    /// Rounded up to whole slices. A Job that has had completions may need only part of the last.
    count: i64,
    needed: i64,
}

impl Drop for Placer<'_> {
    fn drop(&mut self) {
        self.undo(0);
    }
}

impl PodSetRequests {
    /// A pod set that asks for nothing is placed as an unconstrained one.
    pub(crate) fn topology_request(&self) -> &TopologyRequest {
        static NONE: TopologyRequest = TopologyRequest {
            constraint: Constraint::Unconstrained,
            slices: Vec::new(),
            group: None,
        };
        self.topology.as_ref().unwrap_or(&NONE)
    }

    /// The size of its widest slices.
    pub(crate) fn slice_size(&self) -> i32 {
        self.topology_request()
            .slices
            .first()
            .map_or(1, |it| it.size.max(1))
    }
}

impl Demand<'_> {
    // The message omits what is free, or each change of that would rewrite every pending Workload.
    pub(super) fn no_room(&self) -> String {
        let pods: i64 = self
            .pod_sets
            .iter()
            .map(|(_, count)| i64::from(*count))
            .sum();
        let request = self
            .pod_sets
            .first()
            .map(|(pods, _)| pods.topology_request());
        let mut message = format!(
            "no room for {pods} pod(s) on the nodes of flavor {}",
            self.flavor
        );
        if let Some(Constraint::Required(level)) = request.map(|it| &it.constraint) {
            message += &format!(" within one {level}");
        }
        for layer in request.iter().flat_map(|it| &it.slices) {
            message += &format!(", in slices of {} per {}", layer.size, layer.level);
        }
        message
    }
}

impl<'a> Placer<'a> {
    pub(super) fn new(
        table: &'a NodeTable,
        domains: &'a HashMap<Name, Domains>,
        room: &'a mut Room,
    ) -> Self {
        Self {
            table,
            domains,
            room,
            tried: Vec::new(),
        }
    }

    /// Places all demands or none. An earlier one may take the only domain that suits a later one,
    /// so a demand that finds no room then gets to choose first.
    pub fn place(mut self, demands: &[Demand]) -> Result<Assignments, String> {
        let (mut order, mut first_message) = (Vec::from_iter(demands), None);
        for _ in 0..demands.len().max(1) {
            let placed = Vec::from_iter(order.iter().map_while(|it| self.place_one(it)));
            let turn = placed.len();
            let Some(unplaced) = order.get(turn) else {
                return Ok(placed.concat());
            };
            first_message.get_or_insert_with(|| unplaced.no_room());
            if turn == 0 {
                break;
            }
            order[..=turn].rotate_right(1);
            self.undo(0);
        }
        Err(first_message.unwrap_or_default())
    }

    /// Of the domains that hold the pods, the one with the least room is taken.
    pub(super) fn place_one(&mut self, demand: &Demand) -> Option<Assignments> {
        let domains = self.domains.get(&demand.flavor)?;
        let mut members = Vec::from_iter(demand.pod_sets.iter().map(|&(pods, count)| {
            let (needed, size) = (i64::from(count), i64::from(pods.slice_size()));
            Member {
                shape: Shape::new(self.table, domains, pods, &pods.topology_request().slices),
                count: (needed + size - 1) / size * size,
                pods,
                needed,
            }
        }));
        members.sort_by_key(|it| it.count);
        let largest = members.last()?;
        let constraint = &largest.pods.topology_request().constraint;
        let narrowest = constraint
            .level()
            .map_or(Some(0), |it| domains.topology.depth_of(it))?;
        let widest = if matches!(constraint, Constraint::Required(_)) {
            narrowest
        } else {
            0
        };
        for depth in (widest..=narrowest).rev() {
            let counts = self.counts(domains, &largest.shape);
            let mut tightest = counts.holding(depth, largest.count);
            while let Some(Reverse((_, at))) = tightest.pop() {
                let mark = self.tried.len();
                match self.place_in(domains, (depth, at), &members) {
                    None => self.undo(mark),
                    placed => return placed,
                }
            }
        }
        None
    }

    /// The last member is the largest. The others go where they take the least from it.
    fn place_in(
        &mut self,
        domains: &Domains,
        domain: Domain,
        members: &[Member],
    ) -> Option<Assignments> {
        let largest = members.last()?;
        let place = |member: &Member| {
            let request = member.pods.topology_request();
            let mut picks = match std::ptr::eq(member, largest) || !request.slices.is_empty() {
                true => self.fill(
                    domains,
                    domain,
                    &member.shape,
                    member.count,
                    &request.constraint,
                )?,
                false => self.beside(domains, domain, member, &largest.shape)?,
            };
            picks.sort_unstable();
            let mut left = member.needed;
            for (_, pods) in &mut picks {
                *pods = left.min(*pods);
                left -= *pods;
            }
            self.take(domains, &member.shape, &picks);
            let leaves = picks.iter().map(|(at, pods)| (domains.leaf_of(*at), *pods));
            Some((
                member.pods.name.clone(),
                Arc::new(domains.assignment(leaves)),
            ))
        };
        members.iter().map(place).collect()
    }

    fn beside(
        &mut self,
        domains: &Domains,
        domain: Domain,
        member: &Member,
        other: &Shape,
    ) -> Option<Picks> {
        let (depth, counts) = (domains.node_depth(), self.counts(domains, &member.shape));
        let rooms = domains
            .nodes_in(domain)
            .map(|at| (at, counts.holds((depth, at))));
        let mut picks = Vec::from_iter(rooms.filter(|it| it.1 > 0));
        let filter = self.table.filter(&other.placement);
        picks.sort_by_cached_key(|&(at, room)| {
            let node = domains.nodes[at];
            let displaced = self
                .room
                .displaced(node, &other.requests, &member.shape.requests);
            (i64::from(filter.admits(node)) * displaced, room)
        });
        let mut left = member.count;
        picks.retain_mut(|(_, pods)| {
            *pods = left.min(*pods);
            left -= *pods;
            *pods > 0
        });
        (left == 0).then_some(picks)
    }

    /// Spreads pods over the nodes of a domain. It is `None` if the domain does not hold them.
    pub(super) fn fill(
        &mut self,
        domains: &Domains,
        domain: Domain,
        shape: &Shape,
        pods: i64,
        constraint: &Constraint,
    ) -> Option<Picks> {
        let counts = self.counts(domains, shape);
        let share = match constraint {
            Constraint::Unconstrained => fullest_first,
            _ => fewest_children,
        };
        let mut picks = (counts.holds(domain) >= pods).then(|| vec![(domain.1, pods)])?;
        for depth in domain.0..domains.node_depth() {
            let divide = |(at, pods)| {
                let rooms = domains
                    .children((depth, at))
                    .map(|child| (counts.holds((depth + 1, child)), child));
                share(rooms.filter(|it| it.0 > 0).collect(), pods)
            };
            picks = picks.into_iter().flat_map(divide).collect();
        }
        Some(picks)
    }

    fn counts(&mut self, domains: &Domains, shape: &Shape) -> &Counts {
        self.room.counts(self.table, domains, shape)
    }

    pub(super) fn take(&mut self, domains: &Domains, shape: &Shape, picks: &[(usize, i64)]) {
        for &(at, pods) in picks {
            let charge = Charge {
                node: domains.nodes[at],
                requests: shape.requests.clone(),
                pods,
            };
            self.room.take(&charge);
            self.tried.push(charge);
        }
    }

    fn undo(&mut self, mark: usize) {
        self.tried
            .drain(mark..)
            .for_each(|it| self.room.give_back(&it));
    }
}

/// Fills the children with the most room, and gives the rest to the one with the least that holds it.
fn fewest_children(rooms: Vec<(i64, usize)>, mut left: i64) -> Picks {
    let mut roomiest =
        BinaryHeap::from_iter(rooms.into_iter().map(|(room, at)| (room, Reverse(at))));
    let mut picks = Vec::new();
    while let Some(&(room, Reverse(at))) = roomiest.peek().filter(|it| it.0 < left) {
        roomiest.pop();
        picks.push((at, room));
        left -= room;
    }
    let holding = roomiest.into_iter().filter(|it| it.0 >= left);
    picks.extend(
        holding
            .map(|(room, at)| (room, at.0))
            .min()
            .map(|(_, at)| (at, left)),
    );
    picks
}

/// Fills the children with the least room, which leaves whole domains to pod sets that need them.
fn fullest_first(rooms: Vec<(i64, usize)>, mut left: i64) -> Picks {
    let (mut fullest, mut picks) = (
        BinaryHeap::from_iter(rooms.into_iter().map(Reverse)),
        Vec::new(),
    );
    while let Some(Reverse((room, at))) = fullest.pop().filter(|_| left > 0) {
        picks.push((at, room.min(left)));
        left -= room;
    }
    picks
}
