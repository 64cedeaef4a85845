//! What must come true once users and faults have left a cluster alone.
//!
//! Each promise fails only for an outcome that the API rules out. Those about scheduling are in `oracle`.

mod charge;
mod dispatch;
mod effects;
mod elastic;
mod gated;
mod mirroring;
mod placement;
pub(crate) mod pods;
mod provisioning;
pub(crate) mod queues;
mod timers;
mod topology;
pub(crate) mod workloads;

#[cfg(test)]
mod tests;

use std::cell::OnceCell;

use jiff::Timestamp;
use serde_json::Value;

use crate::{
    history::{History, State, Versions},
    invariants::books,
    oracle::{admissions, pending, preemptions, preference},
    selector::selects_namespace,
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
    /// Whether a pending Workload follows a change of its priority class.
    pub follows_priority: bool,
    /// Whether the implementation claims topology-aware scheduling.
    pub places_pods: bool,
    /// The objects on each MultiKueue worker, with the name of its MultiKueueCluster.
    pub workers: &'a [(String, State)],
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

    /// Whether topology-aware scheduling is known to be on.
    pub(crate) fn has_topologies(&self) -> bool {
        self.places_pods && self.configuration["featureGates"]["TopologyAwareScheduling"] != false
    }

    /// Whether the implementation is known to manage an object's namespace.
    pub(crate) fn manages_namespace_of(&self, object: &Value) -> bool {
        let selector = &self.configuration["managedJobsNamespaceSelector"];
        selector.is_null() || selects_namespace(self.state, selector, object) != Some(false)
    }
}

/// A snapshot, with an index of its history that the promises share.
pub(crate) struct Context<'a> {
    pub snapshot: &'a Snapshot<'a>,
    pub versions: Versions<'a>,
    queues: OnceCell<pending::Cluster<'a>>,
}

impl<'a> Context<'a> {
    fn new(snapshot: &'a Snapshot<'a>) -> Self {
        Self {
            snapshot,
            versions: Versions::new(snapshot.history),
            queues: OnceCell::new(),
        }
    }

    pub fn queues_at_rest(&self) -> &pending::Cluster<'a> {
        (self.queues).get_or_init(|| pending::Cluster::new(self.snapshot))
    }
}

/// One thing that must come true.
#[derive(Clone, Copy)]
pub struct Promise {
    /// Its name in reports, target files and the ids of findings.
    pub name: &'static str,
    /// What it says. A failure's expected text starts with this.
    pub text: &'static str,
    /// Its error says what was seen instead.
    check: fn(&Context) -> Result<(), String>,
}

const CHARGE: &str = "a Workload is charged what its pods request";
const PLACEMENT: &str = "an admitted pod can run on its flavor's nodes, and only there";
const TARGETS: &str = "a Workload is preempted only if its quota is needed";

/// What must be true at rest. Causes come before their effects, since quota that is not released also
/// keeps other Workloads waiting.
const AT_REST: &[Promise] = &[
    Promise {
        name: "ownership",
        text: "the implementation adopts and changes only what is its own",
        check: effects::others_are_left_alone,
    },
    Promise {
        name: "queueing",
        text: "every unfinished Job that names a queue has a Workload",
        check: |context| workloads::jobs_are_queued(context.snapshot),
    },
    Promise {
        name: "gating",
        text: "a suspended Job or a gated pod has a Workload that can release it",
        check: gated::held_jobs_have_workloads,
    },
    Promise {
        name: "mirroring",
        text: "a Workload has its job's queue, size and priority",
        check: mirroring::workloads_match_their_jobs,
    },
    Promise {
        name: "release",
        text: "quota is released when its Job or pods have ended or are gone",
        check: |context| {
            workloads::quota_is_released(context.snapshot)
                .and_then(|()| gated::quota_is_released(context))
        },
    },
    Promise {
        name: "eviction",
        text: "a Workload that must be evicted loses its reservation",
        check: workloads::evictions_end,
    },
    Promise {
        name: "answers",
        text: "an admission check's Retry or Rejected has its effect",
        check: effects::answers_take_effect,
    },
    Promise {
        name: "edits",
        text: "a Workload that waits for admission has the checks of its queue",
        check: |context| effects::checks_follow_the_queue(context.snapshot),
    },
    Promise {
        name: "stop",
        text: "only admitted Jobs run",
        check: |context| {
            workloads::only_admitted_jobs_run(context.snapshot)
                .and_then(|()| gated::only_admitted_pods_run(context))
        },
    },
    Promise {
        name: "restore",
        text: "a stopped Job is as its user wrote it",
        check: mirroring::stopped_jobs_are_restored,
    },
    Promise {
        name: "provisioning",
        text: "a provisioning check follows its ProvisioningRequest",
        check: provisioning::requests_are_followed,
    },
    Promise {
        name: "start",
        text: "a Job with quota and Ready checks starts",
        check: |context| {
            workloads::admitted_jobs_start(context.snapshot)
                .and_then(|()| gated::admitted_pods_start(context))
        },
    },
    Promise {
        name: "slices",
        text: "an elastic job runs on one slice, and starts the pods which that covers",
        check: elastic::slices_follow_their_jobs,
    },
    Promise {
        name: "assignment",
        text: "a pod set in a flavor with a topology is placed, and admitted only then",
        check: topology::pod_sets_are_placed,
    },
    Promise {
        name: "replacement",
        text: "an admitted Workload leaves a node that has failed",
        check: topology::failed_nodes_are_replaced,
    },
    Promise {
        name: "ungating",
        text: "a pod for which its pod set has a free place is sent there",
        check: topology::placed_pods_are_ungated,
    },
    Promise {
        name: "charge",
        text: CHARGE,
        check: charge::charges_match,
    },
    Promise {
        name: "placement",
        text: PLACEMENT,
        check: placement::pods_suit_their_flavors,
    },
    Promise {
        name: "reservation",
        text: "a Workload that cannot start holds no quota",
        check: pods::reservations_can_be_used,
    },
    Promise {
        name: "timers",
        text: "a time limit that has passed has had its effect",
        check: timers::none_is_overdue,
    },
    Promise {
        name: "deletion",
        text: "a deleted object goes away once it is no longer in use",
        check: |context| queues::deletions_end(context.snapshot),
    },
    Promise {
        name: "activity",
        text: "a queue or check is active exactly if what it needs is available",
        check: |context| queues::activity_is_right(context.snapshot),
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
    Promise {
        name: "targets",
        text: TARGETS,
        check: preemptions::preemptions_serve_somebody,
    },
];

/// What must be true of every write so far. Waiting cannot mend these.
const OF_WRITES: &[Promise] = &[
    Promise {
        name: "charge",
        text: CHARGE,
        check: |context| pods::at_each_start(context, charge::undercharge),
    },
    Promise {
        name: "placement",
        text: PLACEMENT,
        check: |context| pods::at_each_start(context, placement::misplaced_pod),
    },
    Promise {
        name: "eligibility",
        text: "a Workload reserves quota only in an open queue that serves it",
        check: admissions::admissions_are_eligible,
    },
    Promise {
        name: "order",
        text: "no Workload overtakes the blocked head of a StrictFIFO queue",
        check: admissions::admissions_keep_order,
    },
    Promise {
        name: "flavors",
        text: "a Workload gets the first flavor that has room, and all its pods if they fit",
        check: admissions::flavors_are_tried_in_order,
    },
    Promise {
        name: "preference",
        text: "a pod set gets one domain of the level that it prefers, if one has room",
        check: preference::preferences_are_met,
    },
    Promise {
        name: "policy",
        text: "a Workload is preempted only if a policy allows it",
        check: preemptions::preemptions_are_allowed,
    },
    Promise {
        name: "targets",
        text: TARGETS,
        check: preemptions::targets_are_needed,
    },
];

/// Every promise. One that is checked both at rest and at each write comes twice.
pub fn promises() -> impl Iterator<Item = &'static Promise> {
    OF_WRITES.iter().chain(AT_REST)
}

/// A promise that is broken, with what was seen instead.
pub type Broken = (&'static Promise, String);

/// Returns the first promise that the present state breaks.
pub fn check_at_rest(snapshot: &Snapshot) -> Result<(), Broken> {
    check(AT_REST, snapshot)
}

/// Returns the first promise that an earlier write broke.
pub fn check_writes(snapshot: &Snapshot) -> Result<(), Broken> {
    check(OF_WRITES, snapshot)
}

fn check(promises: &'static [Promise], snapshot: &Snapshot) -> Result<(), Broken> {
    let context = Context::new(snapshot);
    let mut promises = promises.iter();
    promises.try_for_each(|promise| (promise.check)(&context).map_err(|seen| (promise, seen)))
}

/// Fails with the first of the messages, if there is one.
pub(crate) fn first_error(mut messages: impl Iterator<Item = String>) -> Result<(), String> {
    messages.next().map_or(Ok(()), Err)
}
