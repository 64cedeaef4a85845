//! At rest, each queue's counts and usage equal those recomputed from its Workloads.

use serde_json::Value;

use super::usage::{self, Reclaim, Usage};
use crate::{
    api::{Object, items, kind},
    defect::{Defect, Tolerated},
    history::State,
    quantity::Quantity,
};

pub const PROMISE: &str = "at rest, each queue's counts and usage equal those of its Workloads";

pub fn balance(state: &State, tolerated: &Tolerated) -> Result<(), String> {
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
            0,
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
            usize::from(tolerated.contains_key(&Defect::UncountedHead)),
        )?;
    }
    Ok(())
}

fn audit<'a>(
    queue: &Value,
    cluster_queue: &Value,
    assigned: impl Iterator<Item = &'a Value>,
    submitted: impl Iterator<Item = &'a Value>,
    may_go_uncounted: usize,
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
    let allowed = queued.saturating_sub(may_go_uncounted)..=waiting.len();
    if !usize::try_from(says).is_ok_and(|says| allowed.contains(&says)) {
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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use crate::{api::Kind, history::Entry};

    /// Three Workloads wait, and their queues give these counts.
    fn counted(by_cluster_queue: u32, by_local_queue: u32) -> State {
        let queue = |kind, pending| json!({"kind": kind, "metadata": {"name": "q"}, "spec": {"clusterQueue": "q"}, "status": {"pendingWorkloads": pending}});
        let waiting = ["a", "b", "c"].map(
            |name| json!({"kind": "Workload", "metadata": {"name": name}, "spec": {"queueName": "q"}}),
        );
        let queues = [
            queue("ClusterQueue", by_cluster_queue),
            queue("LocalQueue", by_local_queue),
        ];
        let mut state = State::default();
        for object in waiting.into_iter().chain(queues) {
            state.apply(&Entry {
                revision: 0,
                at: jiff::Timestamp::MIN,
                kind: Kind::named(object["kind"].text()).unwrap(),
                deleted: false,
                object: Arc::new(object),
            });
        }
        state
    }

    #[rstest]
    #[case::exact(3, 3, [true, true])]
    #[case::head_left_out(3, 2, [false, true])]
    #[case::two_left_out(3, 1, [false, false])]
    #[case::one_too_many(3, 4, [false, false])]
    #[case::left_out_of_the_cluster_queue(2, 3, [false, false])]
    fn only_the_named_defect_is_tolerated(
        #[case] by_cluster_queue: u32,
        #[case] by_local_queue: u32,
        #[case] balances: [bool; 2],
    ) {
        let state = counted(by_cluster_queue, by_local_queue);
        let targets = [
            Tolerated::new(),
            [(Defect::UncountedHead, "why".to_owned())].into(),
        ];
        assert_eq!(
            targets.map(|tolerated| balance(&state, &tolerated).is_ok()),
            balances
        );
    }
}
