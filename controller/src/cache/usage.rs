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
pub enum Contribution {
    Pending,
    Reserving {
        usage: Usage,
        admitted: bool,
    },
    /// The Workload is not counted, but its ClusterQueue is in use until it has stopped.
    Stopping,
}

/// Adds a Workload's contribution to a queue's usage, or subtracts it if `sign` is -1.
pub fn add<K: Clone + Eq + Hash>(
    by_queue: &mut HashMap<K, QueueUsage>,
    queue: &K,
    contribution: &Contribution,
    sign: i32,
) {
    let queue_usage = by_queue.entry(queue.clone()).or_default();
    match contribution {
        Contribution::Pending => queue_usage.pending += sign,
        Contribution::Stopping => {}
        Contribution::Reserving { usage, admitted } => {
            let admitted_sign = sign * i32::from(*admitted);
            queue_usage.reserving += sign;
            queue_usage.admitted += admitted_sign;
            for (flavor_resource, amount) in usage.iter() {
                queue_usage
                    .reserved_usage
                    .add(flavor_resource, amount * Amount::from(sign));
                queue_usage
                    .admitted_usage
                    .add(flavor_resource, amount * Amount::from(admitted_sign));
            }
        }
    }
    if queue_usage.pending == 0 && queue_usage.reserving == 0 {
        by_queue.remove(queue);
    }
}
