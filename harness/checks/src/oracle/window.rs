//! What a scheduler may have believed when it made a decision.
//!
//! It has seen every write up to the last time that the queues settled or it restarted. Of later
//! writes it may have seen any, so only bounds on the usage are known. A decision that follows an
//! edit of a queue or a priority within that time is not checked.

use serde_json::Value;

use super::{Key, cluster_queue_of, fit::Demand, is_waiting, nominal_quota, root_cohort};
use crate::{
    Kind, Object,
    history::{Entry, Moment, Versions},
    invariants::usage::{self, Reclaim},
    kind,
    liveness::{Context, Snapshot},
    quantity::Quantity,
    quota_tree::Tree,
    topology::node,
};

const INPUTS: [Kind; 8] = [
    kind::CLUSTER_QUEUE,
    kind::LOCAL_QUEUE,
    kind::COHORT,
    kind::FLAVOR,
    kind::TOPOLOGY,
    kind::NAMESPACE,
    kind::LIMIT_RANGE,
    kind::RUNTIME_CLASS,
];

/// The writes between the last point at which the implementation had caught up, and a write to a Workload.
pub struct Window<'a> {
    pub snapshot: &'a Snapshot<'a>,
    versions: &'a Versions<'a>,
    pub moment: &'a Moment<'a>,
    /// The last revision that the implementation has surely seen.
    pub start: u64,
    /// Whether it has surely seen every queue, cohort and flavor.
    pub knows_all_queues: bool,
}

/// Whether a write changes what a scheduler decides from, other than by adding an object.
pub fn changes_inputs(context: &Context, entry: &Entry) -> bool {
    let Some(old) = context.versions.before(entry) else {
        return false;
    };
    let differs = |field: &&str| old.object["spec"][field] != entry.object["spec"][field];
    match entry.kind {
        kind::WORKLOAD => ["priority", "queueName", "podSets"].iter().any(differs),
        kind::NODE => node::is_of_fleet(&entry.object),
        other => INPUTS.contains(&other) && context.versions.is_edit(entry),
    }
}

/// Calls `check` for each write by the implementation to a Workload that no edit can have raced.
pub fn replay(
    context: &Context,
    check: impl Fn(&Window, &Value) -> Option<String>,
) -> Result<(), String> {
    let history = context.snapshot.history;
    let (mut last_edit, mut last_addition) = (0, 0);
    let result = history.replay(|moment| {
        let revision = moment.entry.revision;
        if changes_inputs(context, moment.entry) {
            last_edit = revision;
        } else if INPUTS.contains(&moment.entry.kind) && moment.previous.is_none() {
            last_addition = revision;
        }
        let start = history.synced_before(revision);
        let window = Window {
            knows_all_queues: last_addition <= start,
            snapshot: context.snapshot,
            versions: &context.versions,
            moment,
            start,
        };
        let decided = moment
            .written(kind::WORKLOAD)
            .filter(|_| last_edit <= start && !history.own_writes.contains(&revision));
        match decided.and_then(|workload| check(&window, workload)) {
            Some(error) => Err(format!("at revision {revision}, {error}")),
            None => Ok(()),
        }
    });
    result.map_err(|stopped| stopped.error)
}

impl<'a> Window<'a> {
    /// For each Workload other than the written one, the versions that the scheduler may have seen.
    pub fn others(&self) -> impl Iterator<Item = &'a [&'a Entry]> {
        let (start, written) = (self.start, self.moment.entry);
        let all = self.versions.of_kind(kind::WORKLOAD);
        all.filter_map(move |versions| {
            let end = versions.partition_point(|it| it.revision < written.revision);
            let known = versions.partition_point(|it| it.revision <= start);
            let seen = versions.get(known.saturating_sub(1)..end)?;
            let first = seen.first()?;
            (!first.deleted && first.object.uid() != written.object.uid()).then_some(seen)
        })
    }

    /// The most that other Workloads may have held in a queue. A pending one may have been given
    /// any flavor, with the write still to come.
    pub fn most_used(&self, queue: &Value, key: &Key) -> Quantity {
        let state = self.moment.state;
        let claim = |entry: &&Entry| {
            let workload = &*entry.object;
            let is_queued_here =
                || cluster_queue_of(state, workload).is_some_and(|it| it.name() == queue.name());
            if !is_waiting(workload) || !is_queued_here() {
                return held(workload, queue, key, Reclaim::Never);
            }
            Demand::greatest(self.snapshot, state, workload).map_or(Quantity::MAX, |it| {
                it.requests.get(&key.1).copied().unwrap_or_default()
            })
        };
        let claims = self.others().filter_map(|it| it.iter().map(claim).max());
        claims.fold(Quantity::ZERO, Quantity::plus)
    }

    /// The least that other Workloads have held in a queue.
    pub fn least_used(&self, queue: &Value, key: &Key) -> Quantity {
        let kept = |entry: &&Entry| {
            let workload = &*entry.object;
            match entry.deleted || !workload.holds_quota() || workload.is("Evicted") {
                true => Quantity::ZERO,
                false => held(workload, queue, key, Reclaim::FromGranted),
            }
        };
        let amounts = self.others().filter_map(|it| it.iter().map(kept).min());
        amounts.fold(Quantity::ZERO, Quantity::plus)
    }

    /// The queues that share quota with this one, itself included.
    pub fn sharing(&self, queue: &'a Value) -> Vec<&'a Value> {
        let state = self.moment.state;
        match root_cohort(state, queue) {
            None => vec![queue],
            root => (state.all(kind::CLUSTER_QUEUE))
                .filter(|other| root_cohort(state, other) == root)
                .collect(),
        }
    }

    /// Whether the amount surely fitted, with or without borrowing.
    pub fn had_room(&self, queue: &'a Value, key: &Key, amount: Quantity) -> bool {
        let usage = |other: &Value| match other.name() == queue.name() {
            true => self.most_used(other, key).plus(amount),
            false => self.most_used(other, key),
        };
        let queues = self.sharing(queue);
        let tree = Tree {
            queues: &queues,
            cohorts: &Vec::from_iter(self.moment.state.all(kind::COHORT)),
            key,
            usage: &usage,
        };
        let is_within_limits = |other: &&Value| {
            usage(other) <= nominal_quota(other, key) || tree.check_limits(other).is_ok()
        };
        tree.check_limits(queue).is_ok() && queues.iter().all(is_within_limits)
    }

    /// Whether the amount surely fitted in nominal quota that nobody had borrowed.
    pub fn had_nominal_room(&self, queue: &'a Value, key: &Key, amount: Quantity) -> bool {
        let is_within = |other: &Value, more| {
            self.most_used(other, key).plus(more) <= nominal_quota(other, key)
        };
        is_within(queue, amount)
            && (self.sharing(queue).iter()).all(|other| is_within(other, Quantity::ZERO))
            && self.had_room(queue, key, amount)
    }
}

fn held(workload: &Value, queue: &Value, key: &Key, reclaim: Reclaim) -> Quantity {
    if usage::cluster_queue(workload) != queue.name() || workload.is("Finished") {
        return Quantity::ZERO;
    }
    let held = usage::total([workload], reclaim);
    held.get(key).copied().unwrap_or_default()
}
