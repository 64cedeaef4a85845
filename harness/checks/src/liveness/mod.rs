//! What must come true once users and faults have left a cluster alone.
//!
//! Each promise fails only where the API allows one outcome, so none needs a scheduler of its own.

mod dispatch;
mod fit;
mod queues;
mod workloads;

#[cfg(test)]
mod tests;

use jiff::Timestamp;

use crate::{history::State, invariants::books};

/// The objects at one moment, with the settings that the promises depend on.
pub struct Snapshot<'a> {
    /// The objects on the cluster under test.
    pub state: &'a State,
    /// The objects on each MultiKueue worker.
    pub workers: &'a [State],
    /// The time against which back-offs are compared.
    pub now: Timestamp,
    /// The controller names of the admission checks that the scenario approves automatically.
    pub approving: &'a [&'a str],
    /// The settings that decide which queue counts are right.
    pub rules: &'a books::Rules,
    /// The enabled integrations. Jobs of other kinds are not expected to be queued.
    pub frameworks: &'a [&'a str],
}

impl Snapshot<'_> {
    /// Whether pods that have succeeded are known to free their quota.
    fn reclaims(&self) -> bool {
        self.rules.reclaims == Some(true)
    }
}

/// One thing that must come true.
#[derive(Clone, Copy)]
pub struct Promise {
    /// Its name in the ids of findings.
    pub name: &'static str,
    /// What it says. A failure's expected text starts with this.
    pub text: &'static str,
    /// Its error says what was seen instead.
    check: fn(&Snapshot) -> Result<(), String>,
}

/// Every promise. Causes come before their effects, since quota that is not released also keeps
/// other Workloads waiting.
pub const PROMISES: [Promise; 10] = [
    Promise {
        name: "queueing",
        text: "every unfinished Job that names a queue has a Workload",
        check: workloads::jobs_are_queued,
    },
    Promise {
        name: "release",
        text: "quota is released when its Job or pods have ended or are gone",
        check: workloads::quota_is_released,
    },
    Promise {
        name: "eviction",
        text: "a Workload that must be evicted loses its reservation",
        check: workloads::evictions_end,
    },
    Promise {
        name: "stop",
        text: "only admitted Jobs run",
        check: workloads::only_admitted_jobs_run,
    },
    Promise {
        name: "start",
        text: "a Job with quota and Ready checks starts",
        check: workloads::admitted_jobs_start,
    },
    Promise {
        name: "deletion",
        text: "a deleted object goes away once it is no longer in use",
        check: queues::deletions_end,
    },
    Promise {
        name: "activity",
        text: "a ClusterQueue whose flavors and checks are available is active",
        check: queues::complete_queues_are_active,
    },
    Promise {
        name: "admission",
        text: "a Workload that fits its queue's free nominal quota, with nothing ahead of it, reserves it",
        check: fit::fitting_workloads_reserve,
    },
    Promise {
        name: "dispatch",
        text: "the manager and its workers agree on what runs",
        check: dispatch::agree,
    },
    Promise {
        name: "books",
        text: books::PROMISE,
        check: |snapshot| books::check_all_queues(snapshot.state, snapshot.rules),
    },
];

/// Returns the first promise that is broken, with what was seen instead.
pub fn check(snapshot: &Snapshot) -> Result<(), (Promise, String)> {
    PROMISES
        .iter()
        .try_for_each(|promise| (promise.check)(snapshot).map_err(|seen| (*promise, seen)))
}

/// Fails with the first of the messages, if there is one.
fn first_error(mut messages: impl Iterator<Item = String>) -> Result<(), String> {
    messages.next().map_or(Ok(()), Err)
}
