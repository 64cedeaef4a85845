//! Checks each reservation of a history: its queue, its turn and its flavors.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    Key, cluster_queue_of,
    fit::{self, Demand},
    is_waiting, nominal_quota, orders_by_usage, priority,
    window::{Window, replay},
};
use crate::{
    Object,
    history::{Entry, State},
    invariants::usage,
    items, kind,
    liveness::{Context, queues::is_open},
    quantity::Quantity,
    selector::selects_namespace,
    slices,
    waiting::{Waiting, was_tried},
};

fn created(workload: &Value) -> Option<Timestamp> {
    workload["metadata"]["creationTimestamp"]
        .text()
        .parse()
        .ok()
}

pub fn admissions_are_eligible(context: &Context) -> Result<(), String> {
    replay(context, |window, _| {
        let (moment, state) = (window.moment, window.moment.state);
        // A write that only amends a reservation is no new decision.
        let workload = moment
            .new_reservation()
            .filter(|_| !moment.previous.is_some_and(Object::is_reserved))?;
        let local = state.local_queue_of(workload);
        let queue = state.get(kind::CLUSTER_QUEUE, usage::cluster_queue(workload))?;
        let problem = match local {
            None => "its LocalQueue does not exist",
            Some(local) if local["spec"]["clusterQueue"] != queue.name() => {
                "its LocalQueue names another"
            }
            Some(local) if !is_open(local) => "its LocalQueue is stopped",
            _ if !is_open(queue) => "that is stopped or being deleted",
            _ if selects_namespace(state, &queue["spec"]["namespaceSelector"], workload)
                == Some(false) =>
            {
                "that does not select its namespace"
            }
            _ if workload.has_admission_gate() => "it has an admission gate",
            _ if changes_flavors(state, workload) => {
                "in other flavors than the slice that it replaces"
            }
            _ if !has_permitted_counts(workload) => "with a number of pods that it does not allow",
            _ => return None,
        };
        Some(format!(
            "Workload {} reserved quota in ClusterQueue {}, but {problem}",
            workload.name(),
            queue.name()
        ))
    })
}

fn changes_flavors(state: &State, slice: &Value) -> bool {
    fn assignments(slice: &Value) -> &[Value] {
        items(&slice["status"]["admission"]["podSetAssignments"])
    }
    let replaced = slices::to_replace(state, slice).into_iter();
    let mut pairs = replaced.flat_map(|old| assignments(old).iter().zip(assignments(slice)));
    pairs.any(|(old, new): (&Value, &Value)| {
        let mut held = old["flavors"].as_object().into_iter().flatten();
        old["name"] == new["name"]
            && held.any(|(resource, flavor)| {
                new["flavors"].get(resource).is_some_and(|it| it != flavor)
            })
    })
}

fn has_permitted_counts(workload: &Value) -> bool {
    items(&workload["spec"]["podSets"]).iter().all(|set| {
        let count_in = |list: &Value| {
            let mut entries = items(list).iter();
            entries.find(|it| it["name"] == set["name"])?["count"].as_i64()
        };
        let (status, most) = (&workload["status"], set["count"].number());
        let left = most - count_in(&status["reclaimablePods"]).unwrap_or(0);
        let least = set["minCount"].as_i64().unwrap_or(most).min(left);
        count_in(&status["admission"]["podSetAssignments"])
            .is_none_or(|count| (least..=most).contains(&count))
    })
}

/// Under StrictFIFO no Workload overtakes one that the scheduler had already found blocked.
pub fn admissions_keep_order(context: &Context) -> Result<(), String> {
    let versions = &context.versions;
    replay(context, |window, _| {
        let moment = window.moment;
        let workload = moment.new_reservation()?;
        let queue = cluster_queue_of(moment.state, workload)?;
        if queue["spec"]["queueingStrategy"] != "StrictFIFO"
            || orders_by_usage(queue)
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
                entry.revision < versions.created(workload)
                    && was_tried(&entry.object)
                    && Waiting::Pending.describes(&entry.object)
            };
            let all = versions.of(other);
            moment.state.local_queue_of(other).is_some_and(is_open)
                && all.iter().all(|it| is_waiting(&it.object))
                && all.iter().any(is_blocked)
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

/// Only the first attempt is checked, because a later one may go on from the flavor that was tried last.
pub fn flavors_are_tried_in_order(context: &Context) -> Result<(), String> {
    replay(context, |window, _| {
        let (moment, state) = (window.moment, window.moment.state);
        let workload = moment.new_reservation()?;
        let versions = context.versions.of(workload).iter();
        let mut earlier = versions.take_while(|it| it.revision < moment.entry.revision);
        let [assignment] = items(&workload["status"]["admission"]["podSetAssignments"]) else {
            return None;
        };
        if !context.snapshot.can_predict_pods
            || earlier.any(|it| it.revision <= window.start || it.object.is_reserved())
        {
            return None;
        }
        let queue = state.get(kind::CLUSTER_QUEUE, usage::cluster_queue(workload))?;
        let demand = Demand::greatest(context.snapshot, state, workload)?;
        let asked = workload["spec"]["podSets"][0]["count"].as_i64();
        let is_shrunk = assignment["count"]
            .as_i64()
            .is_some_and(|it| Some(it) < asked);
        if is_shrunk {
            let is_free = |key: &Key, amount| window.had_nominal_room(queue, key, amount);
            let is_whole = items(&workload["status"]["reclaimablePods"]).is_empty();
            return (is_whole && fit::has_flavors(state, queue, &demand, None, is_free)).then(
                || {
                    format!(
                        "Workload {} was shrunk, and all its pods fitted",
                        workload.name()
                    )
                },
            );
        }
        let mut groups = items(&queue["spec"]["resourceGroups"]).iter();
        groups.find_map(|group| {
            let mut assigned = assignment["flavors"].as_object()?.iter();
            let chosen = assigned
                .find(|(name, _)| fit::covers(group, name))?
                .1
                .text();
            let better = better_flavor(window, queue, group, &demand, chosen)?;
            Some(format!(
                "Workload {} got the flavor {chosen}, and {better} had room and comes first",
                workload.name()
            ))
        })
    })
}

/// A flavor that the queue's order and `flavorFungibility` put before the chosen one.
fn better_flavor<'a>(
    window: &Window<'a>,
    queue: &'a Value,
    group: &'a Value,
    demand: &Demand,
    chosen: &str,
) -> Option<&'a str> {
    let state = window.moment.state;
    let names = Vec::from_iter(items(&group["flavors"]).iter().map(|it| it["name"].text()));
    let (earlier, rest) = names.split_at(names.iter().position(|name| *name == chosen)?);
    let avoids_borrowing = queue["spec"]["flavorFungibility"]["whenCanBorrow"] == "TryNextFlavor";
    let had_room = |key: &Key, amount| match avoids_borrowing || !window.knows_all_queues {
        true => window.had_nominal_room(queue, key, amount),
        false => window.had_room(queue, key, amount),
    };
    let borrows = |(resource, amount): (&String, &Quantity)| {
        let key = (chosen.to_owned(), resource.clone());
        fit::covers(group, resource)
            && window.least_used(queue, &key).plus(*amount) > nominal_quota(queue, &key)
    };
    // A search may stop at a flavor in which the Workload can preempt.
    let goes_on = queue["spec"]["flavorFungibility"]["whenCanPreempt"] == "TryNextFlavor";
    let later = match avoids_borrowing && goes_on && demand.requests.iter().any(borrows) {
        true => &rest[1..],
        false => &[],
    };
    let mut candidates = earlier.iter().chain(later).copied();
    candidates.find(|name| demand.fits(state, (group, name), None, had_room))
}
