//! Checks the admissions and preemptions of a history.
//!
//! A decision may rest on any earlier version of a queue or a priority. So these rules are applied
//! only up to the first edit of one.

use std::cell::LazyCell;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{cluster_queue_of, nominal_quota, policy, priority, root_cohort};
use crate::{
    Kind, Object,
    history::{Entry, Moment},
    invariants::usage::{self, Reclaim},
    items, kind,
    liveness::Context,
    quantity::Quantity,
};

const QUEUE_KINDS: [Kind; 5] = [
    kind::CLUSTER_QUEUE,
    kind::LOCAL_QUEUE,
    kind::COHORT,
    kind::FLAVOR,
    kind::NAMESPACE,
];

/// Calls `check` for each write to a Workload, until a queue, or a Workload's priority or queue, is edited.
fn replay(
    context: &Context,
    check: impl Fn(&Moment, &Value) -> Option<String>,
) -> Result<(), String> {
    let result = context.snapshot.history.replay(|moment| {
        let (entry, object) = (moment.entry, &*moment.entry.object);
        let is_edit = moment.previous.is_some_and(|old| match entry.kind {
            kind::WORKLOAD => ["priority", "queueName"]
                .iter()
                .any(|it| old["spec"][it] != object["spec"][it]),
            other => QUEUE_KINDS.contains(&other) && context.versions.is_edit(entry),
        });
        if is_edit {
            return Err(None);
        }
        let error = moment
            .written(kind::WORKLOAD)
            .and_then(|workload| check(moment, workload));
        error.map_or(Ok(()), |error| {
            Err(Some(format!("at revision {}, {error}", entry.revision)))
        })
    });
    result.or_else(|stopped| stopped.error.map_or(Ok(()), Err))
}

fn created(workload: &Value) -> Option<Timestamp> {
    workload["metadata"]["creationTimestamp"]
        .text()
        .parse()
        .ok()
}

fn is_waiting(workload: &Value) -> bool {
    workload.is_active()
        && !workload.is_reserved()
        && !workload.is("Finished")
        && !workload.is_terminating()
}

/// Under StrictFIFO no Workload overtakes one that the scheduler had already found blocked.
pub fn admissions_keep_order(context: &Context) -> Result<(), String> {
    let versions = &context.versions;
    replay(context, |moment, _| {
        let workload = moment.new_reservation()?;
        let queue = cluster_queue_of(moment.state, workload)?;
        let is_by_scheduler = !context
            .snapshot
            .history
            .own_writes
            .contains(&moment.entry.revision);
        if !is_by_scheduler
            || queue["spec"]["queueingStrategy"] != "StrictFIFO"
            || queue["spec"]["namespaceSelector"] != json!({})
        {
            return None;
        }
        let is_ahead = |other: &Value| match priority(other) == priority(workload) {
            true => created(other) < created(workload),
            false => priority(other) > priority(workload),
        };
        // A Workload that reserves quota later may have been served first, with its write delayed.
        let was_blocked = |other: &Value| {
            let is_blocked = |entry: &&Entry| {
                let condition = entry.object.condition("QuotaReserved");
                entry.revision < versions.created(workload)
                    && condition.is_some_and(|it| it["reason"] == "Pending")
            };
            let all = versions.of(other);
            all.iter().all(|it| is_waiting(&it.object)) && all.iter().any(is_blocked)
        };
        let overtaken = moment.state.all(kind::WORKLOAD).find(|other| {
            cluster_queue_of(moment.state, other).is_some_and(|it| it.name() == queue.name())
                && is_ahead(other)
                && was_blocked(other)
        })?;
        Some(format!(
            "Workload {} reserved quota in the StrictFIFO queue {}, where Workload {} is ahead of it",
            workload.name(),
            queue.name(),
            overtaken.name()
        ))
    })
}

/// The Workload, if this write preempted it.
fn preempted<'a>(moment: &Moment, workload: &'a Value) -> Option<&'a Value> {
    let is_preempted = |it: &Value| {
        it.is("Evicted")
            && it
                .condition("Evicted")
                .is_some_and(|it| it["reason"] == "Preempted")
    };
    (is_preempted(workload)
        && moment
            .previous
            .is_some_and(|old| old.is_reserved() && !is_preempted(old)))
    .then_some(workload)
}

/// The API does not say who preempted a Workload, so some Workload must have been allowed to.
pub fn preemptions_are_allowed(context: &Context) -> Result<(), String> {
    replay(context, |moment, workload| {
        let (target, state) = (preempted(moment, workload)?, moment.state);
        let home = state.get(kind::CLUSTER_QUEUE, usage::cluster_queue(target))?;
        let home_may_borrow = LazyCell::new(|| may_borrow(moment, home));
        let may_preempt = |preemptor: &Value| {
            let Some(queue) = cluster_queue_of(state, preemptor) else {
                return false;
            };
            let is_lower = priority(target) < priority(preemptor);
            if queue.name() == home.name() {
                return match policy(queue, "withinClusterQueue") {
                    "Never" => false,
                    "LowerPriority" => is_lower,
                    // An eviction may give a Workload a new place in its queue, so age is not compared.
                    _ => priority(target) <= priority(preemptor),
                };
            }
            let shares_quota = root_cohort(state, queue).is_some()
                && root_cohort(state, queue) == root_cohort(state, home);
            let reclaim = policy(queue, "reclaimWithinCohort");
            shares_quota
                && (reclaim == "Any" || (reclaim == "LowerPriority" && is_lower))
                && *home_may_borrow
        };
        // The preemptor may have been admitted or removed between the decision and this write.
        let mut seen = moment
            .past
            .iter()
            .filter(|entry| entry.kind == kind::WORKLOAD)
            .map(|entry| &*entry.object);
        let is_allowed = seen
            .any(|other| other.uid() != target.uid() && is_waiting(other) && may_preempt(other));
        (!is_allowed).then(|| {
            format!(
                "Workload {} was preempted, and no policy lets any pending Workload do that",
                target.name()
            )
        })
    })
}

/// Whether all the reservations that a queue's Workloads have had so far add up to more than its nominal quota.
fn may_borrow(moment: &Moment, queue: &Value) -> bool {
    let mut largest = std::collections::BTreeMap::<_, Quantity>::new();
    let in_queue = |it: &&Value| usage::cluster_queue(it) == queue.name();
    for workload in moment
        .past
        .iter()
        .map(|entry| &*entry.object)
        .filter(in_queue)
    {
        for (key, amount) in usage::total([workload], Reclaim::Never) {
            let most = largest.entry((key, workload.uid())).or_default();
            *most = amount.max(*most);
        }
    }
    // The reservation of a pending Workload may have been decided, and not yet written.
    let mut pending = moment.state.all(kind::WORKLOAD).filter(|it| is_waiting(it));
    let mut sum = usage::Usage::new();
    for (((flavor, resource), _), amount) in largest {
        usage::add(&mut sum, &flavor, &resource, amount);
    }
    pending.any(|it| cluster_queue_of(moment.state, it).is_some_and(|it| it.name() == queue.name()))
        || sum
            .iter()
            .any(|(key, used)| *used > nominal_quota(queue, key))
}

/// A target was not needed if it gets the same quota back although nothing else has changed.
///
/// In a cohort it may rightly come back by borrowing, so only queues without one are checked.
pub fn targets_are_needed(context: &Context) -> Result<(), String> {
    let own_writes = &context.snapshot.history.own_writes;
    let assignments = |workload: &Value| usage::total([workload], Reclaim::Never);
    replay(context, |moment, _| {
        let workload = moment.new_reservation()?;
        let queue = moment
            .state
            .get(kind::CLUSTER_QUEUE, usage::cluster_queue(workload))?;
        let earlier = context
            .versions
            .of(workload)
            .iter()
            .take_while(|it| it.revision < moment.entry.revision);
        let evicted = earlier.filter(|it| it.object.is_reserved()).last()?;
        if root_cohort(moment.state, queue).is_some()
            || !evicted.object.is("Preempted")
            || assignments(&evicted.object) != assignments(workload)
        {
            return None;
        }
        // Anything since the last Workload arrived, other than this preemption, may have freed quota.
        let arrives = |entry: &&Entry| {
            entry.kind == kind::WORKLOAD
                && context.versions.created(&entry.object) == entry.revision
        };
        let arrival = moment
            .past
            .iter()
            .rfind(arrives)
            .filter(|it| it.revision < evicted.revision)?;
        let changes_quota = |entry: &Entry| {
            let object = &*entry.object;
            let is_other_eviction = object.is("Evicted") && !object.is("Preempted");
            entry.deleted
                || !object.is_active()
                || object.is("Finished")
                || is_other_eviction
                || own_writes.contains(&entry.revision)
                || !items(&object["status"]["reclaimablePods"]).is_empty()
        };
        let mut since = moment
            .past
            .iter()
            .filter(|it| it.revision > arrival.revision && it.kind == kind::WORKLOAD);
        let others = moment
            .state
            .all(kind::WORKLOAD)
            .filter(|it| it.uid() != arrival.object.uid());
        // With two preemptors, the targets of the second may leave room for those of the first.
        let mut rivals = others.filter(|it| {
            priority(it) > priority(workload)
                && context
                    .versions
                    .of(it)
                    .iter()
                    .any(|entry| entry.revision > arrival.revision && is_waiting(&entry.object))
        });
        let is_served = moment
            .state
            .get(kind::WORKLOAD, arrival.object.name())
            .is_some_and(|it| it.holds_quota());
        (is_served && rivals.next().is_none() && !since.any(changes_quota)).then(|| {
            format!("Workload {} got back the quota that it was preempted from, beside its preemptor {}", workload.name(), arrival.object.name())
        })
    })
}
