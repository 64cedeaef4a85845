//! The counts and usage that a queue's status reports.

use std::{collections::HashMap, hash::Hash};

use kueue_conformance_scheduler::{Amount, Usage};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct QueueUsage {
    pub pending: i32,
    pub reserving: i32,
    pub admitted: i32,
    pub reserved_usage: Usage,
    pub admitted_usage: Usage,
}

/// How one Workload counts.
#[derive(Clone, Debug, PartialEq)]
pub enum Share {
    Pending,
    Reserving {
        usage: Usage,
        admitted: bool,
    },
    /// In no count, but its ClusterQueue is in use until it has stopped.
    Stopping,
}

/// Adds a share to a queue's tally, or with a `sign` of -1 takes it away.
pub fn post<K: Clone + Eq + Hash>(
    tallies: &mut HashMap<K, QueueUsage>,
    queue: &K,
    share: &Share,
    sign: i32,
) {
    let tally = tallies.entry(queue.clone()).or_default();
    match share {
        Share::Pending => tally.pending += sign,
        Share::Stopping => {}
        Share::Reserving { usage, admitted } => {
            let admitted_sign = sign * i32::from(*admitted);
            tally.reserving += sign;
            tally.admitted += admitted_sign;
            for (slot, amount) in usage.iter() {
                tally.reserved_usage.add(slot, amount * Amount::from(sign));
                tally
                    .admitted_usage
                    .add(slot, amount * Amount::from(admitted_sign));
            }
        }
    }
    if tally.pending == 0 && tally.reserving == 0 {
        tallies.remove(queue);
    }
}
