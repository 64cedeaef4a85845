//! What must come true once users and faults have left a cluster alone.
//!
//! Each promise fails only for an outcome that the API rules out. Those about scheduling are in `oracle`.

mod dispatch;
mod effects;
mod pods;
pub(crate) mod queues;
pub(crate) mod workloads;

#[cfg(test)]
mod tests;

use jiff::Timestamp;
use serde_json::Value;

use crate::{
    history::{History, State, Versions},
    invariants::books,
    oracle::{decisions, pending},
};

/// The objects at one moment, with the settings that the promises depend on.
pub struct Snapshot<'a> {
    /// The objects on the cluster under test.
    pub state: &'a State,
    /// The writes that led to `state`.
    pub history: &'a History,
    /// The implementation's `Configuration`, or null if it is not known.
    pub configuration: &'a Value,
    /// Whether the recorded objects and the configuration decide what a pod becomes and is charged.
    /// That is not so in an existing cluster, whose webhooks may change pods, or after the
    /// implementation was reconfigured or replaced.
    pub can_predict_pods: bool,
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
    pub(crate) fn reclaims(&self) -> bool {
        self.rules.reclaims == Some(true)
    }
}

/// A snapshot, with an index of its history that the promises share.
pub(crate) struct Context<'a> {
    pub snapshot: &'a Snapshot<'a>,
    pub versions: Versions<'a>,
}

impl<'a> Context<'a> {
    fn new(snapshot: &'a Snapshot<'a>) -> Self {
        Self {
            snapshot,
            versions: Versions::new(snapshot.history),
        }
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
    check: fn(&Context) -> Result<(), String>,
}

/// Every promise. Causes come before their effects, since quota that is not released also keeps
/// other Workloads waiting.
pub const PROMISES: [Promise; 21] = [
    Promise {
        name: "ownership",
        text: "a job adopts only a Workload that it names",
        check: effects::only_named_workloads_are_adopted,
    },
    Promise {
        name: "queueing",
        text: "every unfinished Job that names a queue has a Workload",
        check: |context| workloads::jobs_are_queued(context.snapshot),
    },
    Promise {
        name: "gating",
        text: "a gated pod has a Workload that can release it",
        check: pods::gated_pods_have_workloads,
    },
    Promise {
        name: "release",
        text: "quota is released when its Job or pods have ended or are gone",
        check: |context| workloads::quota_is_released(context.snapshot),
    },
    Promise {
        name: "eviction",
        text: "a Workload that must be evicted loses its reservation",
        check: |context| workloads::evictions_end(context.snapshot),
    },
    Promise {
        name: "answers",
        text: "an admission check's Retry or Rejected has its effect",
        check: effects::answers_take_effect,
    },
    Promise {
        name: "stop",
        text: "only admitted Jobs run",
        check: |context| workloads::only_admitted_jobs_run(context.snapshot),
    },
    Promise {
        name: "start",
        text: "a Job with quota and Ready checks starts",
        check: |context| workloads::admitted_jobs_start(context.snapshot),
    },
    Promise {
        name: "charge",
        text: "a Workload is charged what its pods request",
        check: pods::charges_match,
    },
    Promise {
        name: "placement",
        text: "an admitted pod can run on its flavor's nodes, and only there",
        check: pods::pods_suit_their_flavors,
    },
    Promise {
        name: "reservation",
        text: "a Workload that cannot start holds no quota",
        check: pods::reservations_can_be_used,
    },
    Promise {
        name: "deletion",
        text: "a deleted object goes away once it is no longer in use",
        check: |context| queues::deletions_end(context.snapshot),
    },
    Promise {
        name: "activity",
        text: "a ClusterQueue whose flavors and checks are available is active",
        check: |context| queues::complete_queues_are_active(context.snapshot),
    },
    Promise {
        name: "order",
        text: "no Workload overtakes the blocked head of a StrictFIFO queue",
        check: decisions::admissions_keep_order,
    },
    Promise {
        name: "policy",
        text: "a Workload is preempted only if a policy allows it",
        check: decisions::preemptions_are_allowed,
    },
    Promise {
        name: "targets",
        text: "a Workload is preempted only if its quota is needed",
        check: decisions::targets_are_needed,
    },
    Promise {
        name: "admission",
        text: "a Workload that fits its queue's free nominal quota, with nothing ahead of it, reserves it",
        check: pending::none_fits_nominal_quota,
    },
    Promise {
        name: "borrowing",
        text: "a Workload that fits by borrowing, with nothing ahead of it, reserves quota",
        check: pending::none_fits_by_borrowing,
    },
    Promise {
        name: "preemption",
        text: "a Workload that may preempt its way into nominal quota, with nothing ahead of it, does so",
        check: pending::none_fits_by_preempting,
    },
    Promise {
        name: "dispatch",
        text: "the manager and its workers agree on what runs",
        check: |context| dispatch::agree(context.snapshot),
    },
    Promise {
        name: "books",
        text: books::PROMISE,
        check: |context| books::check_all_queues(context.snapshot.state, context.snapshot.rules),
    },
];

/// Returns the first promise that is broken, with what was seen instead.
pub fn check(snapshot: &Snapshot) -> Result<(), (Promise, String)> {
    let context = Context::new(snapshot);
    PROMISES
        .iter()
        .try_for_each(|promise| (promise.check)(&context).map_err(|seen| (*promise, seen)))
}

/// Fails with the first of the messages, if there is one.
pub(crate) fn first_error(mut messages: impl Iterator<Item = String>) -> Result<(), String> {
    messages.next().map_or(Ok(()), Err)
}
