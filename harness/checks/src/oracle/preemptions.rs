//! Checks each preemption of a history: that a policy allows it, and that it was needed.

use serde_json::Value;

use super::{
    Key, cluster_queue_of,
    fit::Demand,
    is_waiting, nominal_quota, orders_by_usage, policy, priority, root_cohort,
    window::{Window, changes_inputs, replay},
};
use crate::{
    Object,
    history::{Entry, gains_reservation},
    invariants::usage::{self, Reclaim},
    items, kind,
    liveness::Context,
    quantity::Quantity,
    topology::placed_sets,
};

fn is_preempted(workload: &Value) -> bool {
    let evicted = workload.condition("Evicted");
    evicted.is_some_and(|it| it["status"] == "True" && it["reason"] == "Preempted")
}

/// The Workload, if this write preempted it.
fn target_of<'a>(window: &Window, workload: &'a Value) -> Option<&'a Value> {
    let previous = window.moment.previous?;
    (is_preempted(workload) && previous.is_reserved() && !is_preempted(previous))
        .then_some(workload)
}

/// The API does not say who preempted a Workload, so some Workload must have been allowed to.
pub fn preemptions_are_allowed(context: &Context) -> Result<(), String> {
    replay(context, |window, workload| {
        let (target, state) = (target_of(window, workload)?, window.moment.state);
        let home = state.get(kind::CLUSTER_QUEUE, usage::cluster_queue(target))?;
        let may_preempt = |preemptor: &Value| {
            let Some(queue) = cluster_queue_of(state, preemptor) else {
                return false;
            };
            if queue.name() != home.name() {
                return may_reclaim(window, (preemptor, queue), (target, home));
            }
            match policy(queue, "withinClusterQueue") {
                "Never" => false,
                "LowerPriority" => priority(target) < priority(preemptor),
                // An eviction may give a Workload a new place in its queue, so age is not compared.
                _ => priority(target) <= priority(preemptor),
            }
        };
        // The preemptor may have been admitted or removed between the decision and this write.
        let mut seen = window.others().flatten().map(|entry| &*entry.object);
        (!seen.any(|other| is_waiting(other) && may_preempt(other))).then(|| {
            format!(
                "Workload {} was preempted, and no policy lets any pending Workload do that",
                target.name()
            )
        })
    })
}

/// A Workload with its ClusterQueue.
type Queued<'a> = (&'a Value, &'a Value);

fn may_reclaim(window: &Window, (preemptor, queue): Queued, (target, home): Queued) -> bool {
    let state = window.moment.state;
    let is_lower = priority(target) < priority(preemptor);
    let reclaim = policy(queue, "reclaimWithinCohort");
    let root = root_cohort(state, queue);
    if root.is_none()
        || root != root_cohort(state, home)
        || !(reclaim == "Any" || (reclaim == "LowerPriority" && is_lower))
    {
        return false;
    }
    let held = usage::total([target], Reclaim::Never);
    let borrowed_by_home = |key: &Key| {
        let own = held.get(key).copied().unwrap_or_default();
        (window.most_used(home, key).plus(own)).above(nominal_quota(home, key))
    };
    if quota_keys(home).all(|key| borrowed_by_home(&key) == Quantity::ZERO) {
        return false;
    }
    // In a tree, a queue that borrows may still reclaim for its cohort.
    let is_flat = |it: &Value| it["spec"]["cohortName"].as_str() == root;
    let least = least_borrowed(window, (preemptor, queue), held.keys());
    let Some(borrowed) = least.filter(|it| *it > Quantity::ZERO && is_flat(queue) && is_flat(home))
    else {
        return true;
    };
    let fair_sharing = &window.snapshot.configuration["fairSharing"];
    if fair_sharing.is_null() || fair_sharing["enable"] == false {
        let rule = &queue["spec"]["preemption"]["borrowWithinCohort"];
        let threshold = rule["maxPriorityThreshold"].as_i64();
        return rule["policy"] == "LowerPriority"
            && is_lower
            && threshold.is_none_or(|most| priority(target) <= most);
    }
    // With one resource, both shares have the same denominator.
    let weight = |it: &Value| Quantity::of(&it["spec"]["fairSharing"]["weight"]);
    let [ours, theirs] = [queue, home].map(|it| weight(it).unwrap_or(Quantity::ONE));
    let resource = held.keys().next().map(|(_, resource)| resource);
    let lent = quota_keys(home).map(|key| borrowed_by_home(&key));
    quota_keys(home).any(|key| Some(&key.1) != resource)
        || [ours, theirs].iter().any(|it| *it < Quantity::ONE)
        || borrowed.times(theirs) <= lent.fold(Quantity::ZERO, Quantity::plus).times(ours)
}

/// The least that a preemptor's queue would borrow of any of these, once the preemptor has its quota.
fn least_borrowed<'a>(
    window: &Window,
    (preemptor, queue): Queued,
    keys: impl Iterator<Item = &'a Key>,
) -> Option<Quantity> {
    let snapshot = window.snapshot;
    let is_known = snapshot.can_predict_pods && items(&preemptor["spec"]["podSets"]).len() == 1;
    let demand = Demand::least(snapshot, window.moment.state, preemptor).filter(|_| is_known)?;
    let borrowed = keys.filter_map(|key| {
        // Targets in its own queue may be evicted after this one.
        let kept = match policy(queue, "withinClusterQueue") {
            "Never" => window.least_used(queue, key),
            _ => Quantity::ZERO,
        };
        let asked = *demand.requests.get(&key.1)?;
        Some(kept.plus(asked).above(nominal_quota(queue, key)))
    });
    borrowed.min()
}

fn quota_keys(queue: &Value) -> impl Iterator<Item = Key> {
    let groups = items(&queue["spec"]["resourceGroups"]).iter();
    let flavors = groups.flat_map(|group| items(&group["flavors"]));
    flavors.flat_map(|flavor| {
        let resources = items(&flavor["resources"]).iter();
        resources.map(|it| {
            (
                flavor["name"].text().to_owned(),
                it["name"].text().to_owned(),
            )
        })
    })
}

/// A preemption is in vain if its targets have gone and, with nothing else changed, nobody got quota.
pub fn preemptions_serve_somebody(context: &Context) -> Result<(), String> {
    let (snapshot, versions) = (context.snapshot, &context.versions);
    let mut workloads = snapshot.state.all(kind::WORKLOAD);
    if snapshot.configuration["waitForPodsReady"]["blockAdmission"] == true
        || workloads.any(|it| it.is("Evicted") && it.is_reserved() && !it.is("Finished"))
    {
        return Ok(());
    }
    replay(context, |window, workload| {
        let (target, revision) = (target_of(window, workload)?, window.moment.entry.revision);
        let explains = |entry: &Entry| {
            let before = versions.before(entry).map(|it| &*it.object);
            let is_other = entry.kind == kind::WORKLOAD && entry.object.uid() != target.uid();
            let stops_waiting = before.is_some_and(is_waiting)
                && (entry.deleted || !(is_waiting(&entry.object) || entry.object.is_reserved()));
            let is_served_or_new = before.is_none() || gains_reservation(before, &entry.object);
            // A pod that a user has bound may have taken the room that the preemptor counted on.
            let takes_room = entry.kind == kind::POD
                && before.is_none()
                && entry.object["spec"]["nodeName"].is_string();
            changes_inputs(context, entry)
                || takes_room
                || (is_other && (stops_waiting || (entry.revision > revision && is_served_or_new)))
        };
        let later = snapshot.history.entries.iter().rev();
        let mut since = later.take_while(|entry| entry.revision > window.start);
        // A rival that arrived just before may have taken the quota that the preemptor counted on.
        let mut rivals = window
            .others()
            .filter(|it| it.iter().any(|it| is_waiting(&it.object)));
        let is_contested = rivals.any(|it| it.iter().any(|it| it.object.is_reserved()));
        (!is_contested && !since.any(explains)).then(|| {
            format!(
                "Workload {} was preempted, and no other Workload got quota afterwards",
                target.name()
            )
        })
    })
}

/// A target was not needed if it gets the same quota back although nothing else has changed.
///
/// In a cohort one of several targets may rightly come back by borrowing, so there it must be the only one.
pub fn targets_are_needed(context: &Context) -> Result<(), String> {
    let own_writes = &context.snapshot.history.own_writes;
    let assignments = |workload: &Value| usage::total([workload], Reclaim::Never);
    replay(context, |window, _| {
        let moment = window.moment;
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
        let is_target = |versions: &[&Entry]| versions.iter().any(|it| it.object.is("Preempted"));
        if evicted.revision <= window.start
            || (root_cohort(moment.state, queue).is_some() && window.others().any(is_target))
            || !evicted.object.is("Preempted")
// Usage chose it over a lower priority, which it may now have preempted in turn.
|| orders_by_usage(queue)
            // It may have been preempted for its room, and come back elsewhere.
            || placed_sets(&evicted.object).next().is_some()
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
            .filter(|it| (window.start + 1..evicted.revision).contains(&it.revision))?;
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
            .filter(|it| ![arrival.object.uid(), workload.uid()].contains(&it.uid()));
        // With two preemptors, the targets of the second may leave room for those of the first.
        let mut rivals = others.filter(|it| {
            (priority(it) > priority(workload) || root_cohort(moment.state, queue).is_some())
                && context
                    .versions
                    .of(it)
                    .iter()
                    .any(|entry| entry.revision > arrival.revision && is_waiting(&entry.object))
        });
        let preemptor = moment.state.get(kind::WORKLOAD, &arrival.object.key());
        let is_served = preemptor.is_some_and(|it| it.holds_quota());
        (is_served && rivals.next().is_none() && !since.any(changes_quota)).then(|| {
            format!("Workload {} got back the quota that it was preempted from, beside its preemptor {}", workload.name(), arrival.object.name())
        })
    })
}
