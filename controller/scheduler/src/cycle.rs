//! The scheduling cycle of one cohort tree.
//!
//! A cycle consists of rounds. In each round, every queue nominates its head, and the resulting
//! entries are processed in order. The cycle ends when no queue can make progress.

use std::sync::Arc;

use crate::{
    Decision, Holding, InadmissibleReason, Key, Name, Placed, Preempted, QueueingStrategy,
    ReclaimPolicy, Reservation, Scheduler, TopologyAssignment, Usage,
    flavors::{Assignment, Outcome},
    pending_queue::Head,
    preemption::{Search, Target},
    reason,
    scheduler::CycleScope,
    topology::Owner,
    tree::NodeId,
};

/// A queue's head, with the assignment that was computed for it.
pub(super) struct Entry {
    queue: Name,
    pub node: NodeId,
    pub head: Head,
    pub assignment: Assignment,
    /// The queues in which targets were evicted for a Workload that is still pending in this queue.
    pub preempted_in: Vec<NodeId>,
}

/// A preemption whose target still holds its quota.
pub(super) struct Eviction {
    preemptor: Key,
    pub target: Key,
    /// The target's queue.
    pub queue: Name,
}

/// Quota that a head cannot use yet, and that the entries after it must not take.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Holdback {
    node: NodeId,
    queue: Name,
    usage: Usage,
    /// The head gets the quota once its targets are gone, so it counts towards its queue's share.
    awaits_preemption: bool,
    /// The head and the room that is kept for it. Other trees share the nodes, so the room is kept
    /// until this tree's next cycle.
    room: Option<(Key, Vec<Arc<TopologyAssignment>>)>,
}

impl Scheduler {
    pub(super) fn run_cycle(&mut self, root: NodeId, mut scope: CycleScope, now: i64) {
        while self.run_rounds(root, scope, now) {
            scope = CycleScope::All;
        }
    }

    /// Runs rounds until no queue can make progress, and returns whether inadmissible Workloads
    /// should be tried again.
    ///
    /// They should if a queue now borrows more, because it may be preempted, or if quota is no
    /// longer held back. Under fair sharing they should after any reservation: it may require one
    /// more target in their own queue, which lowers that queue's share.
    fn run_rounds(&mut self, root: NodeId, scope: CycleScope, now: i64) -> bool {
        let mut should_retry = false;
        let mut active_queues = self.tree.queues_under(root).to_vec();
        if scope == CycleScope::All {
            active_queues
                .iter()
                .for_each(|name| self.queue_mut(name).pending.requeue_inadmissible());
        }
        let mut earlier = self.holdbacks.remove(&root).unwrap_or_default();
        self.release_room(&earlier);
        let mut holdbacks = Vec::new();
        while !active_queues.is_empty() {
            let entries = active_queues
                .drain(..)
                .filter_map(|name| self.nominate_next(&name, &holdbacks))
                .collect();
            let mut has_new_heads = false;
            for (index, entry) in self.sort_entries(entries).into_iter().enumerate() {
                let (queue, node) = (entry.queue.clone(), entry.node);
                let level = entry.assignment.borrowing_level;
                // Earlier entries may have taken the quota that this assignment relied on.
                let current = match index {
                    0 => Some(entry),
                    _ => self.nominate(&queue, entry.head, &holdbacks),
                };
                match current {
                    None => has_new_heads = true,
                    Some(current) if current.assignment.borrowing_level > level => {}
                    Some(current) => {
                        if !self.process_entry(current, &mut holdbacks, now) {
                            continue;
                        }
                        has_new_heads = true;
                        should_retry |= self.settings.fair_sharing.is_some()
                            || self.tree.path(node).any(|step| self.tree.borrows(step));
                    }
                }
                active_queues.push(queue);
            }
            // A new head may sort before the heads for which quota is held back.
            if has_new_heads {
                self.release(&holdbacks);
                self.release_room(&holdbacks);
                active_queues.extend(holdbacks.iter().map(|holdback| holdback.queue.clone()));
                earlier.append(&mut holdbacks);
            }
        }
        self.release(&holdbacks);
        holdbacks.sort();
        earlier.retain(|it| holdbacks.binary_search(it).is_err());
        if earlier.iter().any(|it| it.room.is_some()) {
            self.nodes.note_growth();
        }
        self.holdbacks.insert(root, holdbacks);
        should_retry || (!earlier.is_empty() && scope == CycleScope::Heads)
    }

    pub(super) fn release_room(&mut self, holdbacks: &[Holdback]) {
        for (head, _) in holdbacks.iter().filter_map(|it| it.room.as_ref()) {
            self.nodes
                .set_placed(Owner::Preemptor(head.clone()), None, false);
        }
    }

    fn hold_back_room(
        &mut self,
        head: &Key,
        placed: Arc<Placed>,
    ) -> (Key, Vec<Arc<TopologyAssignment>>) {
        let assignments = placed
            .pod_sets
            .iter()
            .filter_map(|it| it.assignment.clone())
            .collect();
        self.nodes
            .set_placed(Owner::Preemptor(head.clone()), Some(placed), false);
        (head.clone(), assignments)
    }

    fn release(&mut self, holdbacks: &[Holdback]) {
        for holdback in holdbacks {
            self.tree.stop_holding_back(holdback.node);
            self.projected.stop_holding_back(holdback.node);
            if holdback.awaits_preemption {
                self.projected.remove(holdback.node, &holdback.usage);
            }
        }
    }

    /// Nominates the queue's first Workload that fits, can preempt or blocks the queue. The
    /// Workloads ahead of it are marked inadmissible.
    fn nominate_next(&mut self, name: &Name, holdbacks: &[Holdback]) -> Option<Entry> {
        self.tree.queue(name)?;
        loop {
            let queue = self.queues.get(name)?;
            queue.spec.as_ref().filter(|spec| spec.active)?;
            if let Some(entry) = self.nominate(
                name,
                queue.pending.head(&self.local_queues)?.clone(),
                holdbacks,
            ) {
                return Some(entry);
            }
        }
    }

    /// Computes the head's assignment from the current usage. Returns `None` if the head was marked
    /// inadmissible instead.
    fn nominate(&mut self, name: &Name, head: Head, holdbacks: &[Holdback]) -> Option<Entry> {
        let (node, queue) = (self.tree.queue(name)?, self.queues.get(name)?);
        let spec = queue.spec.as_ref()?;
        let evictions = self.evictions.get(name).into_iter().flatten();
        let preempted_in: Vec<_> = evictions
            .filter(|eviction| self.pending_requests(&eviction.preemptor).is_some())
            .filter_map(|eviction| self.tree.queue(&eviction.queue))
            .collect();
        let assignment = if let Some(known) = queue.pending.blocked(&head) {
            known.clone()
        } else {
            let is_equal = |key: &Key| self.pending_requests(key) == Some(&head.requests);
            let past_targets = self.history.past_targets(name, &head.key, is_equal);
            let mut search = Search {
                tree: &self.tree,
                projected: &mut self.projected,
                queues: &self.queues,
                flavors: &self.flavors,
                nodes: &mut self.nodes,
                demands: Vec::new(),
                fair_sharing: self.settings.fair_sharing.as_deref(),
                spec,
                node,
                rank: head.rank,
                past_targets,
                local_queues: &self.local_queues,
                replaces: head.requests.replaces.as_ref(),
                has_preempted: !preempted_in.is_empty(),
                last_search: None,
            };
            #[cfg(test)]
            {
                self.searches += 1;
            }
            search.assign(&head.requests)
        };
        if let Outcome::NoFit(inadmissible_reason) = &assignment.outcome {
            if spec.strategy == QueueingStrategy::BestEffortFIFO {
                for key in self
                    .queue_mut(name)
                    .pending
                    .mark_inadmissible(&head, inadmissible_reason)
                {
                    self.set_decision(key, Decision::Wait(inadmissible_reason.clone()));
                }
                return None;
            }
            // A result that depends on holdbacks is not cached, because the next cycle may process
            // this head before the ones that caused them.
            if holdbacks.is_empty() {
                self.queue_mut(name)
                    .pending
                    .block(&head, assignment.clone());
            }
        }
        Some(Entry {
            queue: name.clone(),
            node,
            head,
            assignment,
            preempted_in,
        })
    }

    /// Acts on an entry, and returns whether its queue may nominate another head.
    fn process_entry(&mut self, entry: Entry, holdbacks: &mut Vec<Holdback>, now: i64) -> bool {
        let Entry {
            queue,
            node,
            head,
            assignment,
            ..
        } = entry;
        let awaits_preemption = matches!(assignment.outcome, Outcome::Preempts { .. });
        let (inadmissible_reason, holdback) = match assignment.outcome {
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
                if assignment.borrowing_level == 0 {
                    self.history.reserved_without_borrowing();
                }
                self.reserve(
                    &head,
                    Reservation { queue, pod_sets },
                    (assignment.usage, assignment.placed),
                    now,
                );
                return true;
            }
            Outcome::Preempts { targets, shortage } => {
                for target in targets {
                    (self.queue_mut(&queue).pending).keep_in_front(&head);
                    self.evictions
                        .entry(queue.clone())
                        .or_default()
                        .push(Eviction {
                            preemptor: head.key.clone(),
                            target: target.key.clone(),
                            queue: target.queue.clone(),
                        });
                    (self.history).record(&queue, &head.key, &target.key);
                    let preempted = Preempted {
                        by: head.key.clone(),
                        by_queue: queue.clone(),
                        reason: target.reason,
                    };
                    self.preempt(target, preempted);
                }
                (
                    InadmissibleReason::new(
                        reason::PENDING,
                        format!("{shortage}. Pending the preemption of other workloads"),
                    ),
                    assignment.usage,
                )
            }
            Outcome::NoFit(inadmissible_reason) => (
                inadmissible_reason,
                self.holdback_for_blocked_head(
                    &queue,
                    node,
                    &assignment.usage,
                    assignment.borrowing_level,
                ),
            ),
        };
        if holdback != Usage::default() {
            self.tree.hold_back(node, &holdback);
            if awaits_preemption {
                self.projected.add(node, &holdback);
            } else {
                self.projected.hold_back(node, &holdback);
            }
            let placed = assignment.placed.filter(|_| awaits_preemption);
            holdbacks.push(Holdback {
                room: placed.map(|it| self.hold_back_room(&head.key, it)),
                queue: queue.clone(),
                node,
                usage: holdback,
                awaits_preemption,
            });
        }
        self.queue_mut(&queue).pending.mark_reason_outdated(&head);
        self.set_decision(head.key, Decision::Wait(inadmissible_reason));
        false
    }

    /// The quota to hold back for a head that blocks its queue. Without it, borrowers could starve
    /// the head by taking quota bit by bit as it is freed. A queue that can always reclaim needs
    /// none.
    fn holdback_for_blocked_head(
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
        let within_own = |(flavor_resource, amount)| {
            (
                flavor_resource,
                self.tree
                    .unused_nominal(node, flavor_resource)
                    .clamp(0, amount),
            )
        };
        if borrowing_level > 0 {
            usage.clone()
        } else {
            usage.iter().map(within_own).collect()
        }
    }

    fn reserve(
        &mut self,
        head: &Head,
        reservation: Reservation,
        (usage, placed): (Usage, Option<Arc<Placed>>),
        now: i64,
    ) {
        let queue = reservation.queue.clone();
        self.queue_mut(&queue)
            .pending
            .remove(head.rank, &head.requests);
        self.assume(&head.key, queue.clone());
        self.hold(
            &head.key,
            Holding {
                queue,
                rank: head.rank,
                usage,
                reserved_at: now,
                evicted: false,
                starting: true,
                placed,
                local_queue: head.requests.local_queue.clone(),
                admitted: false,
            },
        );
        self.set_decision(head.key.clone(), Decision::Reserve(Arc::new(reservation)));
    }

    pub(super) fn assume(&mut self, key: &Key, queue: Name) {
        self.assumed.insert(self.next_serial, queue);
        if let Some(record) = self.records.get_mut(key) {
            record.serial = Some(self.next_serial);
        }
        self.next_serial += 1;
    }

    fn preempt(&mut self, target: Target, preempted: Preempted) {
        let holders = self.queues.get_mut(&target.queue).map(|it| &mut it.holders);
        let holding = holders.and_then(|holders| holders.get_mut(&target.key));
        if let (Some(holding), Some(record)) = (holding, self.records.get_mut(&target.key)) {
            holding.evicted = true;
            record.preempted = Some(preempted);
            self.projected.remove(target.node, &target.usage);
            if holding.placed.is_some() {
                self.nodes.mark_evicted(&target.key);
            }
            self.updated.push(target.key);
        }
    }

    pub(super) fn set_decision(&mut self, key: Key, decision: Decision) {
        if let Some(record) = self
            .records
            .get_mut(&key)
            .filter(|record| record.decision.as_ref() != Some(&decision))
        {
            record.decision = Some(decision);
            self.updated.push(key);
        }
    }
}
