//! The invariant `books`: at rest, each queue's counts and usage equal those of its Workloads.

use serde_json::Value;

use super::usage::{self, Reclaim, Usage};
use crate::{
    Object,
    defect::{Defect, Tolerated},
    history::State,
    items, kind,
    quantity::Quantity,
    slices,
};

/// The invariant as a failure states it.
pub const PROMISE: &str = "at rest, each queue's counts and usage equal those of its Workloads";

/// The settings that decide which counts are right for an implementation.
#[derive(Clone, Default)]
pub struct Rules {
    /// The defects that its target file asks to tolerate.
    pub tolerated: Tolerated,
    /// Whether the gate `ReclaimablePods` is on, or `None` if the manager's settings cannot be
    /// read.
    pub reclaims: Option<bool>,
}

/// One half of a queue's status.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    /// The counts and usage of the Workloads that hold quota.
    Reserving,
    /// The count of the Workloads that wait.
    Pending,
}

/// Checks every ClusterQueue and LocalQueue. The error describes the first wrong field.
pub fn check_all_queues(state: &State, rules: &Rules) -> Result<(), String> {
    let mut queues = (state.all(kind::CLUSTER_QUEUE)).chain(state.all(kind::LOCAL_QUEUE));
    queues.try_for_each(|queue| {
        check_queue(state, queue, Part::Reserving, rules)?;
        check_queue(state, queue, Part::Pending, rules)
    })
}

/// Checks one part of the status of a ClusterQueue or LocalQueue.
pub fn check_queue(state: &State, queue: &Value, part: Part, rules: &Rules) -> Result<(), String> {
    let is_local = queue["kind"] == kind::LOCAL_QUEUE.name;
    let cluster_queue = match is_local {
        true => queue["spec"]["clusterQueue"].text(),
        false => queue.name(),
    };
    let own = (state.all(kind::WORKLOAD)).filter(|it| {
        !is_local || (it["spec"]["queueName"] == queue.name() && it.shares_namespace(queue))
    });
    let mismatch = match part {
        // Once its ClusterQueue has been removed by force, a LocalQueue may count nothing.
        Part::Reserving
            if state.get(kind::CLUSTER_QUEUE, cluster_queue).is_none()
                && queue["status"]["reservingWorkloads"].number() == 0 =>
        {
            None
        }
        // While two slices of one job hold quota, the documents do not say what is counted.
        Part::Reserving
            if state
                .all(kind::WORKLOAD)
                .any(|it| slices::is_superseded(state, it)) =>
        {
            None
        }
        Part::Reserving => {
            let behind = state
                .get(kind::CLUSTER_QUEUE, cluster_queue)
                .unwrap_or(&Value::Null);
            let own = Vec::from_iter(own);
            let assigned = own
                .iter()
                .copied()
                .filter(|it| usage::cluster_queue(it) == cluster_queue);
            // A LocalQueue that was created anew for another ClusterQueue may count what its Workloads
            // still hold in the old one.
            let counts_all = || {
                is_local && reserving_mismatch(queue, behind, own.iter().copied(), rules).is_none()
            };
            reserving_mismatch(queue, behind, assigned, rules).filter(|_| !counts_all())
        }
        Part::Pending => {
            let feeds = |local: &Value| {
                matches!(local["spec"]["stopPolicy"].text(), "" | "None")
                    && local["spec"]["clusterQueue"] == cluster_queue
            };
            let submitted = own.filter(|it| state.local_queue_of(it).is_some_and(feeds));
            let is_tolerated = is_local && rules.tolerated.contains_key(&Defect::UncountedHead);
            pending_mismatch(queue, submitted, usize::from(is_tolerated))
        }
    };
    mismatch.map_or(Ok(()), |(field, actual, expected)| {
        Err(format!(
            "{} {} says {field} is {actual}; its Workloads give {expected}",
            queue["kind"].text(),
            queue.key()
        ))
    })
}

/// A wrong field of the status: its name, its value, and the expected value.
type Mismatch = Option<(&'static str, String, String)>;

fn reserving_mismatch<'a>(
    queue: &Value,
    cluster_queue: &Value,
    assigned: impl Iterator<Item = &'a Value>,
    rules: &Rules,
) -> Mismatch {
    let status = &queue["status"];
    let reserving: Vec<_> = assigned.filter(|workload| workload.holds_quota()).collect();
    let admitted: Vec<_> = reserving
        .iter()
        .copied()
        .filter(|workload| workload.is("Admitted"))
        .collect();
    let reclaim_modes: &[_] = match rules.reclaims {
        Some(true) => &[Reclaim::FromRequested, Reclaim::FromGranted],
        Some(false) => &[Reclaim::Never],
        None => &[Reclaim::FromRequested, Reclaim::FromGranted, Reclaim::Never],
    };
    for (count, amounts, workloads) in [
        ("reservingWorkloads", "flavorsReservation", &reserving),
        ("admittedWorkloads", "flavorsUsage", &admitted),
    ] {
        let actual = status[count].number();
        if usize::try_from(actual) != Ok(workloads.len()) {
            return Some((count, actual.to_string(), workloads.len().to_string()));
        }
        let actual = reported(&status[amounts]);
        let total = |mode: &Reclaim| usage::total(workloads.iter().copied(), *mode);
        let expected = Vec::from_iter(
            reclaim_modes
                .iter()
                .map(|mode| listed_only(total(mode), cluster_queue)),
        );
        if !expected.contains(&actual) {
            return Some((amounts, describe(&actual), describe(expected.first()?)));
        }
    }
    None
}

fn pending_mismatch<'a>(
    queue: &Value,
    submitted: impl Iterator<Item = &'a Value>,
    may_go_uncounted: usize,
) -> Mismatch {
    let waiting: Vec<_> = submitted
        .filter(|workload| {
            !workload.is_reserved() && workload.is_active() && !workload.is("Finished")
        })
        .collect();
    let queued = waiting
        .iter()
        .filter(|workload| !may_be_held_back(workload))
        .count();
    let actual = queue["status"]["pendingWorkloads"].number();
    let allowed = queued.saturating_sub(may_go_uncounted)..=waiting.len();
    let is_right = usize::try_from(actual).is_ok_and(|actual| allowed.contains(&actual));
    (!is_right).then(|| ("pendingWorkloads", actual.to_string(), queued.to_string()))
}

/// A Workload in back-off, gated or on hold, or a pod group that lacks pods, waits outside the queue, so
/// it may or may not be counted.
fn may_be_held_back(workload: &Value) -> bool {
    workload
        .condition("Requeued")
        .is_some_and(|requeued| requeued["status"] == "False")
        || workload.is("WaitingForReplacementPods")
        || workload.is_on_hold()
        || workload.has_admission_gate()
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

/// The totals in a status field such as `flavorsReservation`.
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

/// Drops the usage of flavors that an edit has removed from the ClusterQueue, because a status
/// lists only what the spec lists.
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
    use crate::{Kind, history::Entry};

    /// A state in which three Workloads wait and their queues report these counts.
    fn counted(by_cluster_queue: u32, by_local_queue: u32) -> State {
        let queue = |kind, pending| json!({"kind": kind, "metadata": {"name": "q"}, "spec": {"clusterQueue": "q"}, "status": {"pendingWorkloads": pending}});
        let waiting = ["a", "b", "c"].map(
            |name| json!({"kind": "Workload", "metadata": {"name": name}, "spec": {"queueName": "q"}}),
        );
        let queues = [
            queue("ClusterQueue", by_cluster_queue),
            queue("LocalQueue", by_local_queue),
        ];
        state_of(waiting.into_iter().chain(queues))
    }

    fn state_of(objects: impl IntoIterator<Item = Value>) -> State {
        let mut state = State::default();
        for object in objects {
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
        #[case] passes: [bool; 2],
    ) {
        let state = counted(by_cluster_queue, by_local_queue);
        let targets = [
            Tolerated::new(),
            [(Defect::UncountedHead, "why".to_owned())].into(),
        ];
        let rules = targets.map(|tolerated| Rules {
            tolerated,
            ..Rules::default()
        });
        assert_eq!(
            rules.map(|it| check_all_queues(&state, &it).is_ok()),
            passes
        );
    }

    #[rstest]
    #[case::lacks_pods("True", true)]
    #[case::has_them_again("False", false)]
    fn a_group_that_lacks_pods_need_not_be_counted(#[case] lacks: &str, #[case] passes: bool) {
        let conditions = json!([{"type": "WaitingForReplacementPods", "status": lacks}]);
        let state = state_of([
            json!({"kind": "LocalQueue", "metadata": {"name": "q"}, "spec": {"clusterQueue": "q"}}),
            json!({"kind": "Workload", "spec": {"queueName": "q"}, "status": {"conditions": conditions}}),
        ]);
        assert_eq!(check_all_queues(&state, &Rules::default()).is_ok(), passes);
    }

    #[rstest]
    #[case::on(Some(true), [true, false])]
    #[case::off(Some(false), [false, true])]
    #[case::unknown(None, [true, true])]
    fn reclaimable_pods_free_quota_only_with_their_gate(
        #[case] reclaims: Option<bool>,
        #[case] passes: [bool; 2],
    ) {
        let cpu = |total| json!([{"name": "f", "resources": [{"name": "cpu", "total": total}]}]);
        let assignment = json!({"name": "main", "count": 2, "flavors": {"cpu": "f"}, "resourceUsage": {"cpu": "2"}});
        let workload = json!({"kind": "Workload", "spec": {"podSets": [{"name": "main", "count": 2}]}, "status": {
            "admission": {"clusterQueue": "q", "podSetAssignments": [assignment]},
            "reclaimablePods": [{"name": "main", "count": 1}],
        }});
        let rules = Rules {
            reclaims,
            ..Rules::default()
        };
        let passes_at = |total| {
            let queue = json!({
                "kind": "ClusterQueue", "metadata": {"name": "q"}, "spec": {"resourceGroups": [{"flavors": cpu(total)}]},
                "status": {"reservingWorkloads": 1, "flavorsReservation": cpu(total)},
            });
            check_all_queues(&state_of([queue, workload.clone()]), &rules).is_ok()
        };
        assert_eq!(["1", "2"].map(passes_at), passes);
    }

    #[rstest]
    #[case::moved("new", 0, true)]
    #[case::moved("new", 1, true)]
    #[case::moved("new", 2, false)]
    #[case::removed_by_force("former", 0, true)]
    fn a_local_queue_may_count_quota_in_its_former_cluster_queue(
        #[case] behind: &str,
        #[case] count: u32,
        #[case] is_right: bool,
    ) {
        let mut state = State::default();
        let status = json!({"admission": {"clusterQueue": "former"}});
        state.apply(&Entry {
            revision: 1,
            at: jiff::Timestamp::MIN,
            kind: kind::WORKLOAD,
            deleted: false,
            object: Arc::new(
                json!({"metadata": {"name": "a"}, "spec": {"queueName": "q"}, "status": status}),
            ),
        });
        let queue = json!({"kind": "LocalQueue", "metadata": {"name": "q"}, "spec": {"clusterQueue": behind}, "status": {"reservingWorkloads": count}});
        assert_eq!(
            check_queue(&state, &queue, Part::Reserving, &Rules::default()).is_ok(),
            is_right
        );
    }
}
