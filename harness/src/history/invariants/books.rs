//! At rest, each queue's counts and usage equal those recomputed from its Workloads.

use serde_json::Value;

use super::usage::{self, Reclaim, Usage};
use crate::{
    api::{Object, items, kind},
    history::State,
    quantity::Quantity,
};

pub const PROMISE: &str = "at rest, each queue's counts and usage equal those of its Workloads";

pub fn balance(state: &State) -> Result<(), String> {
    let is_open = |local: &Value| matches!(local["spec"]["stopPolicy"].text(), "" | "None");
    let local_queue =
        |workload: &Value| state.get(kind::LOCAL_QUEUE, workload["spec"]["queueName"].text());
    for queue in state.all(kind::CLUSTER_QUEUE) {
        let feeds = |local: &Value| is_open(local) && local["spec"]["clusterQueue"] == queue.name();
        let holding = state
            .all(kind::WORKLOAD)
            .filter(|workload| usage::cluster_queue(workload) == queue.name());
        audit(
            queue,
            queue,
            holding,
            state
                .all(kind::WORKLOAD)
                .filter(|workload| local_queue(workload).is_some_and(feeds)),
        )?;
    }
    for local in state.all(kind::LOCAL_QUEUE) {
        let own = || {
            state
                .all(kind::WORKLOAD)
                .filter(|workload| workload["spec"]["queueName"] == local.name())
        };
        let holding = own()
            .filter(|workload| local["spec"]["clusterQueue"] == usage::cluster_queue(workload));
        let cluster_queue = state.get(kind::CLUSTER_QUEUE, local["spec"]["clusterQueue"].text());
        audit(
            local,
            cluster_queue.unwrap_or(&Value::Null),
            holding,
            own().filter(|_| is_open(local)),
        )?;
    }
    Ok(())
}

fn audit<'a>(
    queue: &Value,
    cluster_queue: &Value,
    assigned: impl Iterator<Item = &'a Value>,
    submitted: impl Iterator<Item = &'a Value>,
) -> Result<(), String> {
    let status = &queue["status"];
    let wrong = |field: &str, says: String, due: String| {
        Err(format!(
            "{} {} says {field} is {says}; its Workloads give {due}",
            queue["kind"].text(),
            queue.name()
        ))
    };

    let reserving: Vec<_> = assigned.filter(|workload| workload.holds_quota()).collect();
    let admitted: Vec<_> = reserving
        .iter()
        .copied()
        .filter(|workload| workload.is("Admitted"))
        .collect();
    for (count, amounts, workloads) in [
        ("reservingWorkloads", "flavorsReservation", &reserving),
        ("admittedWorkloads", "flavorsUsage", &admitted),
    ] {
        if usize::try_from(status[count].number()) != Ok(workloads.len()) {
            return wrong(
                count,
                status[count].number().to_string(),
                workloads.len().to_string(),
            );
        }
        let says = reported(&status[amounts]);
        let due = [Reclaim::FromGranted, Reclaim::FromRequested].map(|reclaim| {
            listed_only(
                usage::total(workloads.iter().copied(), reclaim),
                cluster_queue,
            )
        });
        if !due.contains(&says) {
            return wrong(amounts, describe(&says), describe(&due[1]));
        }
    }

    let waiting: Vec<_> = submitted
        .filter(|workload| {
            !workload.is_reserved() && workload.is_active() && !workload.is("Finished")
        })
        .collect();
    let queued = waiting
        .iter()
        .filter(|workload| !may_be_held_back(workload))
        .count();
    let says = status["pendingWorkloads"].number();
    if !usize::try_from(says).is_ok_and(|says| (queued..=waiting.len()).contains(&says)) {
        return wrong("pendingWorkloads", says.to_string(), queued.to_string());
    }
    Ok(())
}

/// A Workload in back-off waits outside the queue, so it may or may not be counted.
fn may_be_held_back(workload: &Value) -> bool {
    workload
        .condition("Requeued")
        .is_some_and(|requeued| requeued["status"] == "False")
        || !workload["status"]["requeueState"]["requeueAt"].is_null()
        || items(&workload["status"]["admissionChecks"])
            .iter()
            .any(|check| check["state"] == "Retry" || check["state"] == "Rejected")
}

fn entries(flavors: &Value) -> impl Iterator<Item = (&str, &Value)> {
    items(flavors).iter().flat_map(|flavor| {
        items(&flavor["resources"])
            .iter()
            .map(|resource| (flavor["name"].text(), resource))
    })
}

pub fn reported(flavors: &Value) -> Usage {
    let mut usage = Usage::new();
    for (flavor, resource) in entries(flavors) {
        usage::add(
            &mut usage,
            flavor,
            resource["name"].text(),
            Quantity::of(&resource["total"]).unwrap_or_default(),
        );
    }
    usage
}

/// A status lists what the ClusterQueue's spec lists, so usage of a flavor that an edit removed
/// from it has no place there.
fn listed_only(mut usage: Usage, cluster_queue: &Value) -> Usage {
    let listed: Vec<_> = items(&cluster_queue["spec"]["resourceGroups"])
        .iter()
        .flat_map(|group| entries(&group["flavors"]))
        .collect();
    usage.retain(|(flavor, resource), _| {
        listed
            .iter()
            .any(|(name, entry)| name == flavor && entry["name"] == *resource)
    });
    usage
}

fn describe(usage: &Usage) -> String {
    let amounts: Vec<_> = usage
        .iter()
        .map(|((flavor, resource), amount)| format!("{amount} {resource} of {flavor}"))
        .collect();
    if amounts.is_empty() {
        "nothing".to_owned()
    } else {
        amounts.join(", ")
    }
}
