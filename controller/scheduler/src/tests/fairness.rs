//! Tests of which targets fair sharing picks, and of how many searches a full cohort needs.

use rstest::rstest;

use super::*;
use crate::{
    PreemptionStrategy,
    PreemptionStrategy::{LessThanInitialShare, LessThanOrEqualToFinalShare},
    QueueingStrategy, ReclaimPolicy,
};

const BOTH: &[PreemptionStrategy] = &[LessThanOrEqualToFinalShare, LessThanInitialShare];

fn fair<const N: usize>(
    strategies: &[PreemptionStrategy],
    queues: [(&str, QueueSpec); N],
) -> Cluster {
    let settings = Settings {
        fair_sharing: Some(strategies.to_vec()),
        ..Settings::default()
    };
    Cluster::new(settings, queues)
}

#[test]
fn a_target_that_would_reclaim_from_its_preemptor_is_not_preempted() {
    let mut cluster = fair(
        BOTH,
        [("a", reclaiming(member(3))), ("b", reclaiming(member(1)))],
    );
    cluster.submit("mid", "b", 0, 3);
    cluster.submit("small", "b", 0, 1);
    cluster.submit("big", "a", 0, 4);
    assert_eq!(cluster.targets(), []);
}

#[test]
fn targets_in_its_own_queue_make_it_fair_to_preempt_in_another() {
    let ours = preempting(reclaiming(member(0)));
    let queues = [("ours", ours), ("theirs", member(0)), ("lender", member(9))];
    let mut cluster = fair(&[LessThanOrEqualToFinalShare], queues);
    cluster.submit("low", "ours", 1, 2);
    cluster.submit("three", "theirs", 1, 3);
    cluster.submit("four", "theirs", 1, 4);
    cluster.submit("high", "ours", 50, 4);
    assert_eq!(cluster.evict_all_targets(), ["three", "low"]);
    assert_eq!(cluster.running(), ["four", "high"]);
}

#[test]
fn a_dropped_target_does_not_make_another_fair() {
    let ours = preempting(reclaiming(member(0)));
    let mut cluster = fair(
        BOTH,
        [("ours", ours), ("theirs", member(0)), ("lender", member(7))],
    );
    cluster.submit("low", "ours", 1, 2);
    cluster.submit("five", "theirs", 1, 5);
    cluster.submit("high", "ours", 50, 4);
    assert_eq!(cluster.targets(), []);
}

/// The root splits twelve CPUs into 4 and 8, and those 8 are split into 2, 2 and 4.
#[rstest]
fn a_burst_in_a_tree_evicts_only_what_the_shares_call_for(
    #[values(false, true)] best_effort_stops_first: bool,
) {
    let team = |cohort| {
        let mut spec = queue(Some(cohort), &[("f1", 0)]);
        spec.preemption.reclaim_within_cohort = ReclaimPolicy::LowerPriority;
        (cohort, spec)
    };
    let best_effort = ("spare", queue(Some("spare"), &[("f1", 0)]));
    let mut cluster = fair(
        BOTH,
        [team("chemistry"), team("physics"), team("llm"), best_effort],
    );
    for (name, parent, nominal, weight) in [
        ("root", None, 12, 1.0),
        ("spare", Some("root"), 0, 0.5),
        ("research", Some("root"), 0, 1.0),
        ("chemistry", Some("research"), 0, 1.0),
        ("physics", Some("research"), 0, 1.0),
        ("llm", Some("research"), 0, 2.0),
    ] {
        let member = Member {
            weight,
            ..queue(parent, &[("f1", nominal)]).member
        };
        cluster.scheduler.set_cohort(&name.into(), Some(member));
    }
    let all = ["chemistry", "physics", "llm", "spare"];
    for (queues, priority) in [(&["spare", "physics"][..], -1), (&all, 100)] {
        for (number, queue) in (0..6).flat_map(|at| queues.iter().map(move |it| (at, it))) {
            cluster.submit(&format!("{queue} {priority} {number}"), queue, priority, 1);
        }
    }
    let mut evicted = Vec::new();
    while let Some((target, _)) = (cluster.targets().into_iter())
        .max_by_key(|(name, _)| name.starts_with("spare") == best_effort_stops_first)
    {
        cluster.requeue(&target);
        evicted.push(target);
    }
    let count =
        |names: &[&str]| all.map(|queue| names.iter().filter(|it| it.starts_with(queue)).count());
    assert_eq!(count(&cluster.running()), [2, 2, 4, 4]);
    assert_eq!(
        count(&Vec::from_iter(evicted.iter().map(|it| &**it))),
        [0, 4, 0, 2]
    );
}

#[rstest]
fn a_search_that_found_nothing_is_not_repeated_for_a_change_that_cannot_help(
    #[values(QueueingStrategy::BestEffortFIFO, QueueingStrategy::StrictFIFO)]
    strategy: QueueingStrategy,
) {
    let full = QueueSpec {
        strategy,
        ..reclaiming(member(1))
    };
    let mut cluster = fair(
        BOTH,
        [
            ("full", full),
            ("busy", preempting(member(1))),
            ("late", member(0)),
        ],
    );
    cluster.submit("runs", "full", 0, 1);
    cluster.submit("low", "busy", 0, 1);
    cluster.submit("high", "busy", 1, 1);
    let mut cost_of = |name, queue| {
        let before = cluster.scheduler.searches;
        cluster.submit(name, queue, 0, 2);
        cluster.scheduler.searches - before
    };
    let alone = cost_of("first", "late");
    cost_of("waits", "full");
    assert_eq!(cost_of("second", "late"), alone);
}
