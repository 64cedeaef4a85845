//! One pass over a tree of queues: rounds in which each queue offers its head, until none can move.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Holding, Name, Obstacle, Preempted, Rank, Reservation, Scheduler, Usage, Verdict,
    flavors::{Outcome, Proposal},
    line::Head,
    preemption::Search,
    scheduler::Wake,
    tree::{NodeId, Share},
};
use crate::{
    api::{QueueingStrategy, ReclaimPolicy, conditions::reason},
    runtime::Key,
};

struct Offer {
    queue: Name,
    node: NodeId,
    head: Head,
    proposal: Proposal,
    /// Victims were already evicted for it. It goes before other borrowers, who would otherwise
    /// take the idle quota that it counted on, and the victims would have left for nothing.
    has_preempted: bool,
}

/// Where an offer would leave each node from the root down to its queue.
type Prospects = Vec<(NodeId, bool, Share)>;

impl Scheduler {
    pub(super) fn pass(&mut self, root: NodeId, mut wake: Wake, now: i64) {
        // A queue that has begun to borrow may be preempted by Workloads that were parked before.
        while self.serve_all(root, wake, now) {
            wake = Wake::Parked;
        }
    }

    /// Says whether it lent any quota.
    fn serve_all(&mut self, root: NodeId, wake: Wake, now: i64) -> bool {
        let mut lent = false;
        let mut moving = self.tree.queues_under(root).to_vec();
        if self.claimed.remove(&root) || wake == Wake::Parked {
            moving
                .iter()
                .for_each(|name| self.queue_mut(name).line.wake());
        }
        let mut claims = Vec::new();
        while !moving.is_empty() {
            let offers = moving
                .drain(..)
                .filter_map(|name| self.offer(&name))
                .collect();
            for (turn, offer) in self.in_serving_order(offers).into_iter().enumerate() {
                let (queue, level) = (offer.queue.clone(), offer.proposal.borrowing_level);
                // Those served before may have taken what this offer counted on.
                let Some(current) = (if turn == 0 {
                    Some(offer)
                } else {
                    self.renew(offer)
                }) else {
                    moving.push(queue);
                    continue;
                };
                if current.proposal.borrowing_level > level {
                    moving.push(queue);
                } else if self.serve(current, &mut claims, now) {
                    lent |= level > 0;
                    moving.push(queue);
                }
            }
        }
        for (node, usage) in claims {
            self.tree.remove(node, &usage);
            self.claimed.insert(root);
        }
        lent
    }

    /// The first Workload in line that can move or that blocks the line; those before it are parked.
    fn offer(&mut self, name: &Name) -> Option<Offer> {
        let node = self.tree.queue(name)?;
        loop {
            let queue = self.queues.get(name)?;
            let (spec, head) = (
                queue.spec.as_ref().filter(|spec| spec.active)?,
                queue.line.head()?.clone(),
            );
            let has_preempted = queue.line.has_preemptor();
            let mut search = Search {
                tree: &mut self.tree,
                queues: &self.queues,
                flavors: &self.flavors,
                fair_sharing: self.settings.fair_sharing.as_deref(),
                spec,
                node,
                rank: head.rank,
                peer_was_reclaimed: queue.line.has_reclaimed(head.rank),
                has_preempted,
                last_question: None,
            };
            let proposal = search.propose(&head.demand);
            match &proposal.outcome {
                Outcome::Stuck(obstacle) if spec.strategy == QueueingStrategy::BestEffortFIFO => {
                    for key in self.queue_mut(name).line.park(&head, obstacle) {
                        self.tell(key, Verdict::Wait(obstacle.clone()));
                    }
                }
                _ => {
                    return Some(Offer {
                        queue: name.clone(),
                        node,
                        head,
                        proposal,
                        has_preempted,
                    });
                }
            }
        }
    }

    /// The same Workload's offer as things stand now, unless it had to be parked.
    fn renew(&mut self, old: Offer) -> Option<Offer> {
        self.offer(&old.queue)
            .filter(|new| new.head.rank == old.head.rank)
    }

    fn in_serving_order(&mut self, mut offers: Vec<Offer>) -> Vec<Offer> {
        offers.sort_by_key(|offer| {
            (
                offer.proposal.borrowing_level,
                !offer.has_preempted,
                offer.head.rank,
            )
        });
        if self.settings.fair_sharing.is_none() || offers.len() < 2 {
            return offers;
        }
        let prospects = offers
            .into_iter()
            .map(|offer| (self.prospects(&offer), offer))
            .collect();
        fairest_first(prospects, 1)
            .into_iter()
            .map(|(_, offer)| offer)
            .collect()
    }

    fn prospects(&mut self, offer: &Offer) -> Prospects {
        let usage = &offer.proposal.usage;
        self.tree.add(offer.node, usage);
        let prospect = |node| {
            (
                node,
                self.tree
                    .borrows_any(node, usage.iter().map(|(slot, _)| slot)),
                self.tree.share(node),
            )
        };
        let mut prospects: Prospects = self.tree.path(offer.node).map(prospect).collect();
        self.tree.remove(offer.node, usage);
        prospects.reverse();
        prospects
    }

    /// Acts on an offer, and says whether its queue may make another in this pass.
    fn serve(&mut self, offer: Offer, claims: &mut Vec<(NodeId, Usage)>, now: i64) -> bool {
        let Offer {
            queue,
            node,
            head,
            proposal,
            ..
        } = offer;
        let (obstacle, claim) = match proposal.outcome {
            Outcome::Fits(_) if self.settings.one_start_at_a_time && self.starting > 0 => {
                self.awaiting_start.insert(self.tree.root(node));
                (
                    Obstacle::new(
                        "Waiting",
                        "waiting for all admitted workloads to be in PodsReady condition",
                    ),
                    Usage::default(),
                )
            }
            Outcome::Fits(pod_sets) => {
                self.reserve(&head, Reservation { queue, pod_sets }, proposal.usage, now);
                return true;
            }
            Outcome::Preempts { victims, shortage } => {
                self.queue_mut(&queue).line.keep_in_front(&head);
                for victim in victims {
                    let order = Preempted {
                        by: head.key.clone(),
                        by_queue: queue.clone(),
                        reason: victim.reason,
                    };
                    self.preempt(victim.key, &victim.queue, order);
                }
                (
                    Obstacle::new(
                        reason::PENDING,
                        format!("{shortage}. Pending the preemption of other workloads"),
                    ),
                    proposal.usage,
                )
            }
            Outcome::Stuck(obstacle) => (
                obstacle,
                self.claim_of_blocked(&queue, node, &proposal.usage, proposal.borrowing_level),
            ),
        };
        if claim != Usage::default() {
            self.tree.add(node, &claim);
            claims.push((node, claim));
        }
        self.queue_mut(&queue).line.single_out(&head);
        self.tell(head.key, Verdict::Wait(obstacle));
        false
    }

    /// What to hold back for a head that blocks its line, so that borrowers cannot starve it by
    /// taking quota bit by bit as it frees up. A queue that can always reclaim needs no such help.
    fn claim_of_blocked(
        &self,
        queue: &Name,
        node: NodeId,
        usage: &Usage,
        borrowing_level: u32,
    ) -> Usage {
        let spec = self.queues.get(queue).and_then(|queue| queue.spec.as_ref());
        if spec.is_none_or(|spec| spec.preemption.reclaim_within_cohort == ReclaimPolicy::Any) {
            return Usage::default();
        }
        let within_own = |(slot, amount)| (slot, self.tree.spare(node, slot).clamp(0, amount));
        if borrowing_level > 0 {
            usage.clone()
        } else {
            usage.iter().map(within_own).collect()
        }
    }

    fn reserve(&mut self, head: &Head, reservation: Reservation, usage: Usage, now: i64) {
        let queue = reservation.queue.clone();
        self.queue_mut(&queue).line.leave(head.rank, &head.demand);
        self.unwritten.insert(self.next_serial, queue.clone());
        if let Some(record) = self.records.get_mut(&head.key) {
            record.serial = Some(self.next_serial);
        }
        self.next_serial += 1;
        self.hold(
            &head.key,
            Holding {
                queue,
                rank: head.rank,
                usage,
                reserved_at: now,
                evicted: false,
                starting: true,
            },
        );
        self.tell(head.key.clone(), Verdict::Reserve(Arc::new(reservation)));
    }

    fn preempt(&mut self, key: Key, queue: &Name, order: Preempted) {
        let holding = self
            .queues
            .get_mut(queue)
            .and_then(|queue| queue.holders.get_mut(&key));
        if let (Some(holding), Some(record)) = (
            holding.filter(|holding| !holding.evicted),
            self.records.get_mut(&key),
        ) {
            holding.evicted = true;
            record.preempted = Some(order);
            self.news.push(key);
        }
    }

    fn tell(&mut self, key: Key, verdict: Verdict) {
        if let Some(record) = self
            .records
            .get_mut(&key)
            .filter(|record| record.verdict.as_ref() != Some(&verdict))
        {
            record.verdict = Some(verdict);
            self.news.push(key);
        }
    }
}

/// Orders offers under one node: each child's own are ordered first, and then the children take
/// turns, the one that would be left with the lowest share going next.
fn fairest_first(offers: Vec<(Prospects, Offer)>, depth: usize) -> Vec<(Prospects, Offer)> {
    if offers.len() < 2 {
        return offers;
    }
    let mut by_child = BTreeMap::<NodeId, Vec<_>>::new();
    for entry in offers {
        let child = entry.0.get(depth).map_or(entry.1.node, |(node, ..)| *node);
        by_child.entry(child).or_default().push(entry);
    }
    let mut children: Vec<_> = by_child
        .into_values()
        .map(|own| fairest_first(own, depth + 1).into_iter())
        .collect();
    let standing =
        |(prospects, offer): &(Prospects, Offer)| -> (Option<(bool, bool, Share)>, Rank) {
            (
                prospects
                    .get(depth)
                    .map(|&(_, borrows, share)| (borrows, !offer.has_preempted, share)),
                offer.head.rank,
            )
        };
    std::iter::from_fn(|| {
        let fronts = children
            .iter_mut()
            .filter_map(|child| Some((standing(child.as_slice().first()?), child)));
        fronts
            .reduce(|best, next| if next.0 < best.0 { next } else { best })?
            .1
            .next()
    })
    .collect()
}
