//! The Workloads that wait in one ClusterQueue.
//!
//! Those with equal demands form a class. When its oldest member does not fit, none does, so the
//! class is parked and woken as one, and a backlog costs as much as it has different demands.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use ahash::{HashMap, HashSet};

use crate::{InadmissibleReason, Key, Rank, WorkloadRequests, flavors::Assignment};

#[derive(Default)]
pub struct PendingQueue {
    classes: HashMap<Arc<WorkloadRequests>, Class>,
    /// The first member of each class that is not parked.
    heads: BTreeMap<Rank, Head>,
    inadmissible: HashSet<Arc<WorkloadRequests>>,
    /// A head that has preempted others stays in front of those it had passed, which would
    /// otherwise take the freed quota.
    preemptor: Option<Rank>,
    /// What was found for a head that blocks the line. It stands until the line is woken.
    blocked: Option<(Rank, Assignment)>,
}

#[derive(Clone)]
pub struct Head {
    pub key: Key,
    pub rank: Rank,
    pub demand: Arc<WorkloadRequests>,
}

#[derive(Default)]
struct Class {
    members: BTreeMap<Rank, Key>,
    /// Why it was last parked, and the members that have not been told so.
    inadmissible_reason: Option<Arc<InadmissibleReason>>,
    untold: BTreeSet<Rank>,
}

impl Class {
    fn head(&self, demand: &Arc<WorkloadRequests>) -> Option<(Rank, Head)> {
        let (&rank, key) = self.members.first_key_value()?;
        Some((
            rank,
            Head {
                key: key.clone(),
                rank,
                demand: demand.clone(),
            },
        ))
    }
}

impl PendingQueue {
    pub fn is_empty(&self) -> bool {
        self.classes.is_empty()
    }

    pub fn head(&self) -> Option<&Head> {
        let preemptor = self.preemptor.and_then(|rank| self.heads.get(&rank));
        preemptor.or_else(|| self.heads.values().next())
    }

    /// Adds a Workload and wakes its class. Returns the demand as the class shares it.
    pub fn join(
        &mut self,
        key: Key,
        rank: Rank,
        demand: Arc<WorkloadRequests>,
    ) -> Arc<WorkloadRequests> {
        self.preemptor.take_if(|preemptor| rank < *preemptor);
        let entry = self.classes.entry(demand);
        let demand = entry.key().clone();
        let class = entry.or_default();
        if let Some((first, _)) = class.members.first_key_value() {
            self.heads.remove(first);
        }
        class.members.insert(rank, key);
        class.untold.insert(rank);
        self.inadmissible.remove(&demand);
        self.heads.extend(class.head(&demand));
        demand
    }

    pub fn leave(&mut self, rank: Rank, demand: &Arc<WorkloadRequests>) {
        self.preemptor.take_if(|preemptor| rank == *preemptor);
        self.blocked.take_if(|(blocked, _)| rank == *blocked);
        let Some(class) = self.classes.get_mut(demand) else {
            return;
        };
        class.members.remove(&rank);
        class.untold.remove(&rank);
        if self.heads.remove(&rank).is_some() {
            self.heads.extend(class.head(demand));
        }
        if class.members.is_empty() {
            self.classes.remove(demand);
            self.inadmissible.remove(demand);
        }
    }

    /// Sets the head's class aside, and returns the members to whom the obstacle is news.
    pub fn park(&mut self, head: &Head, inadmissible_reason: &Arc<InadmissibleReason>) -> Vec<Key> {
        self.preemptor = None;
        self.heads.remove(&head.rank);
        self.inadmissible.insert(head.demand.clone());
        let Some(class) = self.classes.get_mut(&head.demand) else {
            return Vec::new();
        };
        let untold = std::mem::take(&mut class.untold);
        if class
            .inadmissible_reason
            .replace(inadmissible_reason.clone())
            .as_ref()
            == Some(inadmissible_reason)
        {
            untold
                .iter()
                .filter_map(|rank| class.members.get(rank))
                .cloned()
                .collect()
        } else {
            class.members.values().cloned().collect()
        }
    }

    /// Notes that the head was told something that does not apply to its whole class.
    pub fn single_out(&mut self, head: &Head) {
        if let Some(class) = self.classes.get_mut(&head.demand) {
            class.untold.insert(head.rank);
        }
    }

    pub fn keep_in_front(&mut self, preemptor: &Head) {
        self.preemptor = Some(preemptor.rank);
    }

    pub fn block(&mut self, head: &Head, proposal: Assignment) {
        self.preemptor = None;
        self.blocked = Some((head.rank, proposal));
    }

    pub fn blocked(&self, head: &Head) -> Option<&Assignment> {
        let (rank, proposal) = self.blocked.as_ref()?;
        (*rank == head.rank).then_some(proposal)
    }

    pub fn wake(&mut self) {
        self.blocked = None;
        for demand in self.inadmissible.drain() {
            self.heads.extend(
                self.classes
                    .get(&demand)
                    .and_then(|class| class.head(&demand)),
            );
        }
    }
}
