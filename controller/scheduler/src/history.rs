//! Who has preempted whom since a tree last changed. No eviction may leave this as it was,
//! which is why preemption ends; `docs/controller.md` has the argument.

use std::collections::BTreeSet;

use ahash::HashMap;

use crate::{Key, Name};

#[derive(Default)]
pub struct History {
    /// By queue and preemptor.
    victims: HashMap<Name, HashMap<Key, BTreeSet<Key>>>,
    /// By preemptor, since the last new pair and the last reservation without borrowing.
    repeated: HashMap<Key, BTreeSet<Key>>,
}

/// The Workloads that one preemptor may not evict as it otherwise could.
pub struct Precedents<'a> {
    /// Only reclaiming may evict these.
    pub preempted: BTreeSet<&'a Key>,
    /// Nothing may evict these.
    pub repeated: BTreeSet<&'a Key>,
}

impl History {
    pub fn record(&mut self, queue: &Name, preemptor: &Key, victim: &Key) {
        let preemptors = self.victims.entry(queue.clone()).or_default();
        let victims = preemptors.entry(preemptor.clone()).or_default();
        if victims.insert(victim.clone()) {
            self.repeated.clear();
        } else {
            let repeated = self.repeated.entry(preemptor.clone()).or_default();
            repeated.insert(victim.clone());
        }
    }

    pub fn reserved_without_borrowing(&mut self) {
        self.repeated.clear();
    }

    /// Equal Workloads that wait together share their precedents, or each would go round once.
    pub fn precedents(
        &self,
        queue: &Name,
        key: &Key,
        is_waiting_equal: impl Fn(&Key) -> bool,
    ) -> Precedents<'_> {
        let preemptors = self.victims.get(queue).into_iter().flatten();
        let equals = preemptors.filter(|(preemptor, _)| is_waiting_equal(preemptor));
        Precedents {
            preempted: equals.flat_map(|(_, victims)| victims).collect(),
            repeated: self.repeated.get(key).into_iter().flatten().collect(),
        }
    }

    /// Says whether there was anything to forget about these queues.
    pub fn forget(&mut self, is_affected: impl Fn(&Name) -> bool) -> bool {
        self.repeated.clear();
        let before = self.victims.len();
        self.victims.retain(|queue, _| !is_affected(queue));
        self.victims.len() < before
    }
}
