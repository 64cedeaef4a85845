//! The scheduling cycle of one cohort tree.
//!
//! A cycle consists of rounds. In each round, every queue nominates its head, and the resulting
//! entries are processed in order. The cycle ends when no queue can make progress.

use std::sync::Arc;

use crate::{
    Holding, InadmissibleReason, Key, Name, Preempted, QueueingStrategy, ReclaimPolicy,
    Reservation, Scheduler, Usage, Verdict,
    flavors::{Assignment, Outcome},
    pending_queue::Head,
    preemption::{Search, Victim},
    reason,
    scheduler::Wake,
    tree::NodeId,
};

/// A queue's head, with the assignment that was computed for it.
pub(super) struct Offer {
    queue: Name,
    pub node: NodeId,
    pub head: Head,
    pub proposal: Assignment,
    /// The queues in which targets were evicted for a Workload that is still pending in this queue.
    pub preempted_in: Vec<NodeId>,
}

/// A preemption whose target still holds its quota.
pub(super) struct Eviction {
    preemptor: Key,
    pub victim: Key,
    /// The target's queue.
    pub queue: Name,
}

/// Quota that a head cannot use yet, and that the entries after it must not take.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Claim {
    node: NodeId,
    queue: Name,
    usage: Usage,
    /// The head gets the quota once its targets are gone, so it counts towards its queue's share.
    is_certain: bool,
}

impl Scheduler {
    pub(super) fn pass(&mut self, root: NodeId, mut wake: Wake, now: i64) {
        while self.serve_all(root, wake, now) {
            wake = Wake::Parked;
        }
    }

    /// Runs rounds until no queue can make progress, and returns whether inadmissible Workloads
    /// should be tried again.
    ///
    /// They should if a queue now borrows more, because it may be preempted, or if quota is no
    /// longer held back. Under fair sharing they should after any reservation: it may require one
    /// more target in their own queue, which lowers that queue's share.
    fn serve_all(&mut self, root: NodeId, wake: Wake, now: i64) -> bool {
        let mut may_help = false;
        let mut moving = self.tree.queues_under(root).to_vec();
        if wake == Wake::Parked {
            moving
                .iter()
                .for_each(|name| self.queue_mut(name).line.wake());
        }
        let mut earlier = self.claims.remove(&root).unwrap_or_default();
        let mut claims = Vec::new();
        while !moving.is_empty() {
            let offers = moving
                .drain(..)
                .filter_map(|name| self.first_offer(&name, &claims))
                .collect();
            let mut has_new_heads = false;
            for (turn, offer) in self.in_serving_order(offers).into_iter().enumerate() {
                let (queue, node) = (offer.queue.clone(), offer.node);
                let level = offer.proposal.borrowing_level;
                // Earlier entries may have taken the quota that this assignment relied on.
                let current = match turn {
                    0 => Some(offer),
                    _ => self.offer(&queue, offer.head, &claims),
                };
                match current {
                    None => has_new_heads = true,
                    Some(current) if current.proposal.borrowing_level > level => {}
                    Some(current) => {
                        if !self.serve(current, &mut claims, now) {
                            continue;
                        }
                        has_new_heads = true;
                        may_help |= self.settings.fair_sharing.is_some()
                            || self.tree.path(node).any(|step| self.tree.borrows(step));
                    }
                }
                moving.push(queue);
            }
            // A new head may sort before the heads for which quota is held back.
            if has_new_heads {
                self.release(&claims);
                moving.extend(claims.iter().map(|claim| claim.queue.clone()));
                earlier.append(&mut claims);
            }
        }
        self.release(&claims);
        claims.sort();
        let lapsed = earlier.iter().any(|it| claims.binary_search(it).is_err());
        self.claims.insert(root, claims);
        may_help || (lapsed && wake == Wake::Heads)
    }

    fn release(&mut self, claims: &[Claim]) {
        for claim in claims {
            self.tree.stop_holding_back(claim.node);
            self.settled.stop_holding_back(claim.node);
            if claim.is_certain {
                self.settled.remove(claim.node, &claim.usage);
            }
        }
    }

    /// Nominates the queue's first Workload that fits, can preempt or blocks the queue. The
    /// Workloads ahead of it are marked inadmissible.
    fn first_offer(&mut self, name: &Name, claims: &[Claim]) -> Option<Offer> {
        self.tree.queue(name)?;
        loop {
            let queue = self.queues.get(name)?;
            queue.spec.as_ref().filter(|spec| spec.active)?;
            if let Some(offer) = self.offer(name, queue.line.head()?.clone(), claims) {
                return Some(offer);
            }
        }
    }

    /// Computes the head's assignment from the current usage. Returns `None` if the head was marked
    /// inadmissible instead.
    fn offer(&mut self, name: &Name, head: Head, claims: &[Claim]) -> Option<Offer> {
        let (node, queue) = (self.tree.queue(name)?, self.queues.get(name)?);
        let spec = queue.spec.as_ref()?;
        let evictions = self.evictions.get(name).into_iter().flatten();
        let preempted_in: Vec<_> = evictions
            .filter(|eviction| self.waiting_demand(&eviction.preemptor).is_some())
            .filter_map(|eviction| self.tree.queue(&eviction.queue))
            .collect();
        let proposal = if let Some(known) = queue.line.blocked(&head) {
            known.clone()
        } else {
            let is_equal = |key: &Key| self.waiting_demand(key) == Some(&head.demand);
            let precedents = self.history.precedents(name, &head.key, is_equal);
            let mut search = Search {
                tree: &self.tree,
                settled: &mut self.settled,
                queues: &self.queues,
                flavors: &self.flavors,
                fair_sharing: self.settings.fair_sharing.as_deref(),
                spec,
                node,
                rank: head.rank,
                precedents,
                has_preempted: !preempted_in.is_empty(),
                last_question: None,
            };
            #[cfg(test)]
            {
                self.searches += 1;
            }
            search.propose(&head.demand)
        };
        if let Outcome::Stuck(inadmissible_reason) = &proposal.outcome {
            if spec.strategy == QueueingStrategy::BestEffortFIFO {
                for key in self.queue_mut(name).line.park(&head, inadmissible_reason) {
                    self.tell(key, Verdict::Wait(inadmissible_reason.clone()));
                }
                return None;
            }
            // A result that depends on holdbacks is not cached, because the next cycle may process
            // this head before the ones that caused them.
            if claims.is_empty() {
                self.queue_mut(name).line.block(&head, proposal.clone());
            }
        }
        Some(Offer {
            queue: name.clone(),
            node,
            head,
            proposal,
            preempted_in,
        })
    }

    /// Acts on an entry, and returns whether its queue may nominate another head.
    fn serve(&mut self, offer: Offer, claims: &mut Vec<Claim>, now: i64) -> bool {
        let Offer {
            queue,
            node,
            head,
            proposal,
            ..
        } = offer;
        let is_certain = matches!(proposal.outcome, Outcome::Preempts { .. });
        let (inadmissible_reason, claim) = match proposal.outcome {
            Outcome::Fits(_) if self.settings.one_start_at_a_time && self.starting > 0 => {
                self.awaiting_start.insert(self.tree.root(node));
                (
                    InadmissibleReason::new(
                        "Waiting",
                        "waiting for all admitted workloads to be in PodsReady condition",
                    ),
                    Usage::default(),
                )
            }
            Outcome::Fits(pod_sets) => {
                if proposal.borrowing_level == 0 {
                    self.history.reserved_without_borrowing();
                }
                self.reserve(&head, Reservation { queue, pod_sets }, proposal.usage, now);
                return true;
            }
            Outcome::Preempts { victims, shortage } => {
                for victim in victims {
                    (self.queue_mut(&queue).line).keep_in_front(&head);
                    self.evictions
                        .entry(queue.clone())
                        .or_default()
                        .push(Eviction {
                            preemptor: head.key.clone(),
                            victim: victim.key.clone(),
                            queue: victim.queue.clone(),
                        });
                    (self.history).record(&queue, &head.key, &victim.key);
                    let order = Preempted {
                        by: head.key.clone(),
                        by_queue: queue.clone(),
                        reason: victim.reason,
                    };
                    self.preempt(victim, order);
                }
                (
                    InadmissibleReason::new(
                        reason::PENDING,
                        format!("{shortage}. Pending the preemption of other workloads"),
                    ),
                    proposal.usage,
                )
            }
            Outcome::Stuck(inadmissible_reason) => (
                inadmissible_reason,
                self.claim_of_blocked(&queue, node, &proposal.usage, proposal.borrowing_level),
            ),
        };
        if claim != Usage::default() {
            self.tree.hold_back(node, &claim);
            if is_certain {
                self.settled.add(node, &claim);
            } else {
                self.settled.hold_back(node, &claim);
            }
            claims.push(Claim {
                queue: queue.clone(),
                node,
                usage: claim,
                is_certain,
            });
        }
        self.queue_mut(&queue).line.single_out(&head);
        self.tell(head.key, Verdict::Wait(inadmissible_reason));
        false
    }

    /// The quota to hold back for a head that blocks its queue. Without it, borrowers could starve
    /// the head by taking quota bit by bit as it is freed. A queue that can always reclaim needs
    /// none.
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
        self.assumed.insert(self.next_serial, queue.clone());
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

    fn preempt(&mut self, victim: Victim, order: Preempted) {
        let holders = self.queues.get_mut(&victim.queue).map(|it| &mut it.holders);
        let holding = holders.and_then(|holders| holders.get_mut(&victim.key));
        if let (Some(holding), Some(record)) = (holding, self.records.get_mut(&victim.key)) {
            holding.evicted = true;
            record.preempted = Some(order);
            self.settled.remove(victim.node, &victim.usage);
            self.news.push(victim.key);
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
