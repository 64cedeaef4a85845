//! Records which Workload has preempted which since their cohort tree last changed.
//!
//! Every eviction must add to this record, which is finite, so preemption cannot loop forever.
//! `docs/controller.md` has the full argument.

use std::collections::BTreeSet;

use ahash::HashMap;

use crate::{Key, Name};

#[derive(Default)]
pub struct History {
    /// The targets of each preemptor, grouped by the preemptor's queue.
    targets: HashMap<Name, HashMap<Key, BTreeSet<Key>>>,
    /// The targets that each preemptor has evicted again. It is cleared by a new pair of preemptor
    /// and target, and by a reservation that does not borrow.
    repeated: HashMap<Key, BTreeSet<Key>>,
}

/// The Workloads that a preemptor has evicted before, which limits evicting them again.
pub struct PastTargets<'a> {
    /// These may be evicted again only to reclaim nominal quota.
    pub preempted: BTreeSet<&'a Key>,
    /// These may not be evicted again.
    pub repeated: BTreeSet<&'a Key>,
}

impl History {
    pub fn record(&mut self, queue: &Name, preemptor: &Key, target: &Key) {
        let preemptors = self.targets.entry(queue.clone()).or_default();
        let targets = preemptors.entry(preemptor.clone()).or_default();
        if targets.insert(target.clone()) {
            self.repeated.clear();
        } else {
            let repeated = self.repeated.entry(preemptor.clone()).or_default();
            repeated.insert(target.clone());
        }
    }

    pub fn reserved_without_borrowing(&mut self) {
        self.repeated.clear();
    }

    /// Pending Workloads with equal requests share their past targets. Otherwise each of them would
    /// repeat the same futile preemption once.
    pub fn past_targets(
        &self,
        queue: &Name,
        key: &Key,
        is_waiting_equal: impl Fn(&Key) -> bool,
    ) -> PastTargets<'_> {
        let preemptors = self.targets.get(queue).into_iter().flatten();
        let equals = preemptors.filter(|(preemptor, _)| is_waiting_equal(preemptor));
        PastTargets {
            preempted: equals.flat_map(|(_, targets)| targets).collect(),
            repeated: self.repeated.get(key).into_iter().flatten().collect(),
        }
    }

    /// Drops the history of the affected queues, and returns whether there was any.
    pub fn forget(&mut self, is_affected: impl Fn(&Name) -> bool) -> bool {
        self.repeated.clear();
        let before = self.targets.len();
        self.targets.retain(|queue, _| !is_affected(queue));
        self.targets.len() < before
    }
}
