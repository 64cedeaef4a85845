//! What must come true once users and faults have left a cluster alone.
//!
//! Each promise objects only where the API leaves no choice, so none needs a scheduler of its own.

mod dispatch;
mod fit;
mod queues;
mod workloads;

#[cfg(test)]
mod tests;

use jiff::Timestamp;

use crate::{history::State, invariants::books};

/// The objects at one moment.
pub struct Scene<'a> {
    pub state: &'a State,
    pub workers: &'a [State],
    pub now: Timestamp,
    /// The controllers of the checks that are approved as they come.
    pub approving: &'a [&'a str],
    pub rules: &'a books::Rules,
    /// The enabled integrations. Jobs of other kinds are not expected to be queued.
    pub frameworks: &'a [&'a str],
}

impl Scene<'_> {
    /// Whether pods that have succeeded are known to free their quota.
    fn reclaims(&self) -> bool {
        self.rules.reclaims == Some(true)
    }
}

#[derive(Clone, Copy)]
pub struct Promise {
    pub name: &'static str,
    pub text: &'static str,
    /// Its error says what was seen instead.
    judge: fn(&Scene) -> Result<(), String>,
}

/// Causes come before their effects: quota that is not released also keeps others waiting.
pub const PROMISES: [Promise; 10] = [
    Promise {
        name: "queueing",
        text: "every unfinished Job that names a queue has a Workload",
        judge: workloads::jobs_are_queued,
    },
    Promise {
        name: "release",
        text: "no quota is held by nothing",
        judge: workloads::quota_is_released,
    },
    Promise {
        name: "eviction",
        text: "evictions that are due begin, and come to an end",
        judge: workloads::evictions_end,
    },
    Promise {
        name: "stop",
        text: "only admitted Jobs run",
        judge: workloads::only_admitted_run,
    },
    Promise {
        name: "start",
        text: "a Job with quota and Ready checks starts",
        judge: workloads::admitted_start,
    },
    Promise {
        name: "deletion",
        text: "nothing that is out of use stays terminating",
        judge: queues::deletions_end,
    },
    Promise {
        name: "activity",
        text: "a ClusterQueue that lacks nothing is active",
        judge: queues::complete_queues_are_active,
    },
    Promise {
        name: "admission",
        text: "a Workload that fits its queue's free nominal quota, with nothing ahead of it, reserves it",
        judge: fit::none_waits_in_vain,
    },
    Promise {
        name: "dispatch",
        text: "the manager and its workers agree on what runs",
        judge: dispatch::agree,
    },
    Promise {
        name: "books",
        text: books::PROMISE,
        judge: |scene| books::balance(scene.state, scene.rules),
    },
];

/// The first promise that is not kept, with what was seen instead.
pub fn judge(scene: &Scene) -> Result<(), (Promise, String)> {
    PROMISES
        .iter()
        .try_for_each(|promise| (promise.judge)(scene).map_err(|seen| (*promise, seen)))
}

/// Fails with the first objection.
fn none(mut objections: impl Iterator<Item = String>) -> Result<(), String> {
    objections.next().map_or(Ok(()), Err)
}
