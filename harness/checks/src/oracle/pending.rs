//! At rest, no Workload waits that could start: in nominal quota, by borrowing, or by preempting.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;

use super::{
    Key, cluster_queue_of,
    fit::{self, Demand},
    nominal_quota, orders_by_usage, policy, priority, root_cohort,
};
use crate::{
    Object,
    invariants::usage::{self, Reclaim, Usage},
    items, kind,
    liveness::{Context, Snapshot, first_error, queues::is_open, workloads},
    pod::requests::{self, Requests},
    quantity::Quantity,
    quota_tree::Tree,
    selector::selects_namespace,
    slices,
    topology::room::Room,
    waiting::Waiting,
};

pub fn none_fits_nominal_quota(context: &Context) -> Result<(), String> {
    let cluster = context.queues_at_rest();
    cluster.none_fits("", |queue, _, key, amount| {
        // Quota that another queue may have borrowed is not free.
        cluster.within_nominal(queue, key, cluster.used(queue, key).plus(amount))
            && (cluster.sharing(queue))
                .all(|other| cluster.within_nominal(other, key, cluster.used(other, key)))
            && cluster.allows(queue, key, amount, |_| Quantity::ZERO)
    })
}

pub fn none_fits_by_borrowing(context: &Context) -> Result<(), String> {
    let cluster = context.queues_at_rest();
    cluster.none_fits(
        " with its cohort's unused quota",
        |queue, _, key, amount| cluster.allows(queue, key, amount, |_| Quantity::ZERO),
    )
}

/// Only preemption that leaves the queue within its nominal quota is required, and only if the
/// targets of its own queue, or those of other queues, are enough by themselves.
pub fn none_fits_by_preempting(context: &Context) -> Result<(), String> {
    let cluster = context.queues_at_rest();
    let state = context.snapshot.state;
    // A preemptor waits for its targets, whose owners may take any time to stop.
    if workloads::reserved(state)
        .any(|it| it.is("Evicted") || !it.is_active() || it.is_terminating())
    {
        return Ok(());
    }
    let held_by = |queue: &Value, key: &Key, is_target: &dyn Fn(&Value) -> bool| {
        let holders = cluster.holders.get(queue.name()).into_iter().flatten();
        let targets = holders.filter(|(holder, _)| is_target(holder));
        (targets.filter_map(|(_, held)| held.get(key)))
            .fold(Quantity::ZERO, |sum, held| sum.plus(*held))
    };
    cluster.none_fits(
        " after preempting in that queue",
        |queue, workload, key, amount| {
            if policy(queue, "withinClusterQueue") == "Never" {
                return false;
            }
            let freed = held_by(queue, key, &|target| priority(target) < priority(workload));
            let freed_in = |other: &Value| {
                if other.name() == queue.name() {
                    freed
                } else {
                    Quantity::ZERO
                }
            };
            cluster.within_nominal(
                queue,
                key,
                cluster.used(queue, key).above(freed).plus(amount),
            ) && cluster.allows(queue, key, amount, freed_in)
        },
    )?;
    cluster.none_fits(
        " after reclaiming its nominal quota",
        |queue, workload, key, amount| {
            let policy = policy(queue, "reclaimWithinCohort");
            let is_target =
                |target: &Value| policy == "Any" || priority(target) < priority(workload);
            let freed_in = |other: &Value| {
                let borrowed = cluster.used(other, key).above(nominal_quota(other, key));
                held_by(other, key, &is_target).min(borrowed)
            };
            // Fair sharing compares a queue's share of every resource, and a tree protects whole subtrees.
            let mut own_usage = cluster.usages.get(queue.name()).into_iter().flatten();
            let is_flat = |it: &Value| it["spec"]["cohortName"] == queue["spec"]["cohortName"];
            policy != "Never"
                && own_usage.all(|(key, used)| cluster.within_nominal(queue, key, *used))
                && cluster.sharing(queue).all(is_flat)
                && cluster.within_nominal(queue, key, cluster.used(queue, key).plus(amount))
                && cluster.allows(queue, key, amount, freed_in)
        },
    )
}

/// The queues at rest. The maps go by the name of the ClusterQueue.
pub struct Cluster<'a> {
    snapshot: &'a Snapshot<'a>,
    /// The ClusterQueues of each tree, by its root cohort.
    trees: BTreeMap<&'a str, Vec<&'a Value>>,
    cohorts: Vec<&'a Value>,
    holders: BTreeMap<&'a str, Vec<(&'a Value, Usage)>>,
    usages: BTreeMap<&'a str, Usage>,
    pending: BTreeMap<&'a str, Vec<&'a Value>>,
    /// The most that the blocked head of a StrictFIFO queue may ask for, or `None` if that is unknown.
    blocked_heads: BTreeMap<&'a str, Option<Requests>>,
    room: Option<Room<'a>>,
}

impl<'a> Cluster<'a> {
    pub fn new(snapshot: &'a Snapshot<'a>) -> Self {
        let state = snapshot.state;
        let mut cluster = Self {
            snapshot,
            trees: BTreeMap::new(),
            cohorts: state.all(kind::COHORT).collect(),
            holders: BTreeMap::new(),
            usages: BTreeMap::new(),
            pending: BTreeMap::new(),
            blocked_heads: BTreeMap::new(),
            room: snapshot.has_topologies().then(|| Room::unassigned(state)),
        };
        for queue in state.all(kind::CLUSTER_QUEUE) {
            if let Some(root) = root_cohort(state, queue) {
                cluster.trees.entry(root).or_default().push(queue);
            }
        }
        for workload in workloads::reserved(state).filter(|it| !slices::is_superseded(state, it)) {
            let (queue, held) = (usage::cluster_queue(workload), held_by(snapshot, workload));
            for ((flavor, resource), amount) in &held {
                usage::add(
                    cluster.usages.entry(queue).or_default(),
                    flavor,
                    resource,
                    *amount,
                );
            }
            cluster
                .holders
                .entry(queue)
                .or_default()
                .push((workload, held));
        }
        for workload in state
            .all(kind::WORKLOAD)
            .filter(|it| is_pending(snapshot, it))
        {
            let Some(queue) = cluster_queue_of(state, workload) else {
                continue;
            };
            cluster
                .pending
                .entry(queue.name())
                .or_default()
                .push(workload);
            if queue["spec"]["queueingStrategy"] == "StrictFIFO" {
                let head = cluster
                    .blocked_heads
                    .entry(queue.name())
                    .or_insert(Some(Requests::new()));
                match (head.as_mut(), Demand::greatest(snapshot, state, workload)) {
                    (Some(most), Some(demand)) => requests::raise(most, demand.requests),
                    _ => *head = None,
                }
            }
        }
        cluster
    }

    /// Fails if a Workload with nothing ahead of it has a flavor for each of its resources for which
    /// `is_free` holds. That function takes the queue, the Workload, a key and an amount.
    fn none_fits(
        &self,
        how: &str,
        is_free: impl Fn(&Value, &Value, &Key, Quantity) -> bool,
    ) -> Result<(), String> {
        let state = self.snapshot.state;
        let may_preempt = |queue| {
            ["withinClusterQueue", "reclaimWithinCohort"]
                .iter()
                .any(|it| policy(queue, it) != "Never")
        };
        // A preemptor may wait for its targets although fewer pods, or another flavor, would fit. A
        // target that was evicted before gets no `Preempted` condition.
        let has_preemptors = state.all(kind::CLUSTER_QUEUE).any(may_preempt);
        let is_target = |it: &Value| it.is("Preempted") || (has_preemptors && it.is("Evicted"));
        let is_preempting = workloads::reserved(state).any(is_target);
        let serving = state.all(kind::CLUSTER_QUEUE).filter(|queue| {
            is_open(queue) && !(is_preempting && may_preempt(*queue)) && queue.is("Active")
        });
        first_error(serving.filter_map(|queue| {
            let selector = &queue["spec"]["namespaceSelector"];
            // A preemptor or a blocked head may keep room from queues that share no quota with it.
            let is_contested =
                is_preempting || self.blocked_heads.keys().any(|it| *it != queue.name());
            let room = self.room.as_ref().filter(|_| !is_contested);
            let fits = |workload: &&Value| {
                let demand = Demand::least(self.snapshot, state, workload)
                    .filter(|_| selects_namespace(state, selector, workload) == Some(true))
                    .filter(|_| !is_held_back(self.snapshot, workload));
                demand.is_some_and(|demand| {
                    fit::has_flavors(state, queue, &demand, room, |key, amount| {
                        is_free(queue, workload, key, amount)
                    })
                })
            };
            let (fitting, blocked): (Vec<_>, Vec<_>) = self
                .pending
                .get(queue.name())?
                .iter()
                .copied()
                .partition(fits);
            let is_strict = queue["spec"]["queueingStrategy"] == "StrictFIFO";
            let blocking_priority = blocked
                .into_iter()
                .map(|it| {
                    if orders_by_usage(queue) {
                        i64::MAX
                    } else {
                        priority(it)
                    }
                })
                .max()
                .filter(|_| is_strict);
            let workload = fitting
                .into_iter()
                .find(|it| Some(priority(it)) > blocking_priority)?;
            Some(format!(
                "Workload {} fits ClusterQueue {}{how}, and has {}",
                workload.name(),
                queue.name(),
                workload.describe_conditions()
            ))
        }))
    }

    fn used(&self, queue: &Value, key: &Key) -> Quantity {
        let used = self.usages.get(queue.name()).and_then(|all| all.get(key));
        used.copied().unwrap_or_default()
    }

    fn within_nominal(&self, queue: &Value, key: &Key, amount: Quantity) -> bool {
        amount <= nominal_quota(queue, key)
    }

    /// The queues in the same tree, including this one.
    fn sharing(&self, queue: &Value) -> impl Iterator<Item = &'a Value> {
        let tree = root_cohort(self.snapshot.state, queue).and_then(|root| self.trees.get(root));
        tree.into_iter().flatten().copied()
    }

    /// Whether all limits hold if the queue takes `amount`, and each queue gives up what `freed_in` says.
    fn allows(
        &self,
        queue: &Value,
        key: &Key,
        amount: Quantity,
        freed_in: impl Fn(&Value) -> Quantity,
    ) -> bool {
        let usage = |other: &Value| {
            let kept = self.used(other, key).above(freed_in(other));
            kept.plus(if other.name() == queue.name() {
                amount
            } else {
                self.held_back(other, key)
            })
        };
        let queues = Vec::from_iter(self.sharing(queue));
        let tree = Tree {
            queues: &queues,
            cohorts: &self.cohorts,
            key,
            usage: &usage,
        };
        // Once a quota has been lowered below its usage, even a guaranteed part may be unavailable.
        let is_overdrawn = |other: &&Value| {
            let usage = |it: &Value| self.used(it, key);
            !self.within_nominal(other, key, self.used(other, key))
                && Tree {
                    usage: &usage,
                    ..tree
                }
                .check_limits(other)
                .is_err()
        };
        tree.check_limits(queue).is_ok() && !queues.iter().any(is_overdrawn)
    }

    /// The most that the blocked head of a StrictFIFO queue may keep from the other queues.
    fn held_back(&self, queue: &Value, key: &Key) -> Quantity {
        let limits = usage::resource_quota(queue, &key.0, &key.1);
        let Some(head) = self
            .blocked_heads
            .get(queue.name())
            .filter(|_| !limits.is_null())
        else {
            return Quantity::ZERO;
        };
        let asked = head.as_ref().map_or(Quantity::MAX, |it| {
            it.get(&key.1).copied().unwrap_or_default()
        });
        let limit = Quantity::of(&limits["borrowingLimit"]).unwrap_or(Quantity::MAX);
        asked.min(
            nominal_quota(queue, key)
                .plus(limit)
                .above(self.used(queue, key)),
        )
    }
}

fn is_pending(snapshot: &Snapshot, workload: &Value) -> bool {
    let local = snapshot.state.local_queue_of(workload);
    let requeue_at = workload["status"]["requeueState"]["requeueAt"].text();
    local.is_some_and(is_open)
        && workload.is_active()
        && !workload.is_reserved()
        && !workload.is("Finished")
        && !workload.is_on_hold()
        && !workload.has_admission_gate()
        && !requeue_at
            .parse()
            .is_ok_and(|at: Timestamp| at > snapshot.now)
}

/// Whether something other than quota may keep a Workload waiting.
fn is_held_back(snapshot: &Snapshot, workload: &Value) -> bool {
    let blocks_admission = snapshot.configuration["waitForPodsReady"]["blockAdmission"] == true
        && workloads::reserved(snapshot.state).any(|it| !it.is("PodsReady"));
    let mut checks = items(&workload["status"]["admissionChecks"]).iter();
    Waiting::Blocked.describes(workload)
        || blocks_admission
        || workload.is("WaitingForReplacementPods")
        || workload.is_terminating()
        || checks.any(|check| check["state"] == "Rejected")
        || !items(&workload["spec"]["preemptionGates"]).is_empty()
}

/// A Workload's usage. A partially admitted Job counts for the pods that it may still run, whichever
/// way the implementation subtracts its reclaimable pods.
fn held_by(snapshot: &Snapshot, workload: &Value) -> Usage {
    let left = || {
        let (job_kind, job) = workloads::job_of(snapshot.state, workload)?;
        workloads::pods_left(job_kind, job)
    };
    let reclaim =
        match snapshot.reclaims() && !items(&workload["status"]["reclaimablePods"]).is_empty() {
            true => left().map_or(Reclaim::FromRequested, Reclaim::DownTo),
            false => Reclaim::Never,
        };
    usage::total([workload], reclaim)
}
