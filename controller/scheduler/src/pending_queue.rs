//! The pending Workloads of one ClusterQueue.
//!
//! Workloads with equal requests form a class. If its oldest member does not fit, none does, so a
//! class becomes inadmissible and is requeued as a whole. The cost of a backlog thus depends on the
//! number of distinct requests, not on the number of Workloads.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use ahash::{HashMap, HashSet};

use crate::{
    InadmissibleReason, Key, Rank, WorkloadRequests, flavors::Assignment, local_usage::LocalQueues,
};

#[derive(Default)]
pub struct PendingQueue {
    classes: HashMap<Arc<WorkloadRequests>, Class>,
    /// The first member of each class that is not inadmissible.
    heads: BTreeMap<Rank, Head>,
    inadmissible: HashSet<Arc<WorkloadRequests>>,
    /// A head that has preempted stays ahead of the inadmissible Workloads that it overtook.
    /// Otherwise they would take the freed quota.
    preemptor: Option<Rank>,
    /// The cached assignment of a head that blocks the queue. It is valid until
    /// [`Self::requeue_inadmissible`].
    blocked: Option<(Rank, Assignment)>,
}

#[derive(Clone)]
pub struct Head {
    pub key: Key,
    pub rank: Rank,
    pub requests: Arc<WorkloadRequests>,
}

#[derive(Default)]
struct Class {
    members: BTreeMap<Rank, Key>,
    /// Why the class was last found inadmissible.
    inadmissible_reason: Option<Arc<InadmissibleReason>>,
    /// The members that have not been given that reason.
    outdated: BTreeSet<Rank>,
}

impl Class {
    fn head(&self, requests: &Arc<WorkloadRequests>) -> Option<(Rank, Head)> {
        let (&rank, key) = self.members.first_key_value()?;
        Some((
            rank,
            Head {
                key: key.clone(),
                rank,
                requests: requests.clone(),
            },
        ))
    }
}

impl PendingQueue {
    pub fn is_empty(&self) -> bool {
        self.classes.is_empty()
    }

    pub fn head(&self, local_queues: &LocalQueues) -> Option<&Head> {
        if let Some(preemptor) = self.preemptor.and_then(|rank| self.heads.get(&rank)) {
            return Some(preemptor);
        }
        let first = self.heads.values().next()?;
        if first.requests.local_queue.is_none() {
            return Some(first);
        }
        let usage = |head: &Head| local_queues.usage(head.requests.local_queue.as_ref());
        (self.heads.values()).min_by(|left, right| usage(left).total_cmp(&usage(right)))
    }

    /// Adds a Workload and requeues its class. Returns the class's shared copy of the requests.
    pub fn push(
        &mut self,
        key: Key,
        rank: Rank,
        requests: Arc<WorkloadRequests>,
    ) -> Arc<WorkloadRequests> {
        self.preemptor.take_if(|preemptor| rank < *preemptor);
        let entry = self.classes.entry(requests);
        let requests = entry.key().clone();
        let class = entry.or_default();
        if let Some((first, _)) = class.members.first_key_value() {
            self.heads.remove(first);
        }
        class.members.insert(rank, key);
        class.outdated.insert(rank);
        self.inadmissible.remove(&requests);
        self.heads.extend(class.head(&requests));
        requests
    }

    pub fn remove(&mut self, rank: Rank, requests: &Arc<WorkloadRequests>) {
        self.preemptor.take_if(|preemptor| rank == *preemptor);
        self.blocked.take_if(|(blocked, _)| rank == *blocked);
        let Some(class) = self.classes.get_mut(requests) else {
            return;
        };
        class.members.remove(&rank);
        class.outdated.remove(&rank);
        if self.heads.remove(&rank).is_some() {
            self.heads.extend(class.head(requests));
        }
        if class.members.is_empty() {
            self.classes.remove(requests);
            self.inadmissible.remove(requests);
        }
    }

    /// Marks the head's class inadmissible, and returns the members that do not have this reason
    /// yet.
    pub fn mark_inadmissible(
        &mut self,
        head: &Head,
        inadmissible_reason: &Arc<InadmissibleReason>,
    ) -> Vec<Key> {
        self.preemptor = None;
        self.heads.remove(&head.rank);
        self.inadmissible.insert(head.requests.clone());
        let Some(class) = self.classes.get_mut(&head.requests) else {
            return Vec::new();
        };
        let outdated = std::mem::take(&mut class.outdated);
        if class
            .inadmissible_reason
            .replace(inadmissible_reason.clone())
            .as_ref()
            == Some(inadmissible_reason)
        {
            outdated
                .iter()
                .filter_map(|rank| class.members.get(rank))
                .cloned()
                .collect()
        } else {
            class.members.values().cloned().collect()
        }
    }

    /// Notes that the head was given a reason that does not apply to the rest of its class.
    pub fn mark_reason_outdated(&mut self, head: &Head) {
        if let Some(class) = self.classes.get_mut(&head.requests) {
            class.outdated.insert(head.rank);
        }
    }

    pub fn keep_in_front(&mut self, preemptor: &Head) {
        self.preemptor = Some(preemptor.rank);
    }

    pub fn block(&mut self, head: &Head, assignment: Assignment) {
        self.preemptor = None;
        self.blocked = Some((head.rank, assignment));
    }

    pub fn blocked(&self, head: &Head) -> Option<&Assignment> {
        let (rank, assignment) = self.blocked.as_ref()?;
        (*rank == head.rank).then_some(assignment)
    }

    pub fn requeue_inadmissible(&mut self) {
        self.blocked = None;
        for requests in self.inadmissible.drain() {
            self.heads.extend(
                self.classes
                    .get(&requests)
                    .and_then(|class| class.head(&requests)),
            );
        }
    }
}
