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

/// What one Workload adds to its queue's counts and usage.
#[derive(Clone, Debug, PartialEq)]
pub enum Share {
    Pending,
    Reserving {
        usage: Usage,
        admitted: bool,
    },
    /// The Workload is not counted, but its ClusterQueue is in use until it has stopped.
    Stopping,
}

/// Adds a Workload's contribution to a queue's usage, or subtracts it if `sign` is -1.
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
