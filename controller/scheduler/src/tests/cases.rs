//! Example-based tests of queueing, borrowing and preemption.

use rstest::rstest;

use super::*;
use crate::{
    BorrowPolicy, FlavorFungibility, FungibilityPolicy, FungibilityPreference, PreemptionStrategy,
    QueueingStrategy, ReclaimPolicy, WithinQueuePolicy,
};

fn cluster<const N: usize>(queues: [(&str, QueueSpec); N]) -> Cluster {
    Cluster::new(Settings::default(), queues)
}

#[rstest]
#[case(QueueingStrategy::BestEffortFIFO, &["first", "small"])]
#[case(QueueingStrategy::StrictFIFO, &["first"])]
fn only_a_strict_fifo_head_blocks_the_queue(
    #[case] strategy: QueueingStrategy,
    #[case] running: &[&str],
) {
    let mut cluster = cluster([(
        "q",
        QueueSpec {
            strategy,
            ..queue(None, &[("f1", 3)])
        },
    )]);
    cluster.submit("first", "q", 0, 2);
    cluster.submit("big", "q", 0, 2);
    cluster.submit("small", "q", 0, 1);
    assert_eq!(cluster.running(), running);
    cluster.finish("first");
    assert_eq!(cluster.running(), ["big", "small"]);
}

#[test]
fn an_assumed_reservation_holds_quota_until_its_workload_changes() {
    let mut cluster = cluster([("q", queue(None, &[("f1", 1)]))]);
    cluster.enqueue("a", "q", 0, pods(1, 1));
    cluster.scheduler.run(0);
    cluster.submit("b", "q", 9, 1);
    assert!(cluster.running().is_empty());
    assert!(
        !cluster
            .scheduler
            .has_written_up_to("q", cluster.scheduler.serial())
    );
    cluster.finish("a");
    assert_eq!(cluster.running(), ["b"]);
    assert!(
        cluster
            .scheduler
            .has_written_up_to("q", cluster.scheduler.serial())
    );
}

#[rstest]
#[case(6, Some(6))]
#[case(3, Some(3))]
#[case(2, Some(2))]
#[case(1, None)]
fn partial_admission_takes_the_largest_count_that_fits(
    #[case] quota: Amount,
    #[case] admitted: Option<Amount>,
) {
    let mut cluster = cluster([("q", queue(None, &[("f1", quota)]))]);
    cluster.enqueue(
        "a",
        "q",
        0,
        PodSetRequests {
            min_count: Some(2),
            ..pods(6, 1)
        },
    );
    cluster.write_reservations();
    assert_eq!(
        cluster
            .holding
            .get(&key("a"))
            .map(|holding| holding.usage.get(&cpu("f1"))),
        admitted
    );
}

#[test]
fn the_largest_quantities_do_not_overflow() {
    let most = Amount::from(i64::MAX) * 1000;
    let mut cluster = cluster([("a", member(most)), ("b", member(most))]);
    cluster.enqueue(
        "huge",
        "a",
        0,
        PodSetRequests {
            min_count: Some(1),
            ..pods(i32::MAX, most)
        },
    );
    cluster.write_reservations();
    assert_eq!(
        cluster.holding[&key("huge")].usage.get(&cpu("f1")),
        2 * most
    );
}

#[test]
fn an_unnecessary_target_is_not_preempted() {
    let mut cluster = cluster([("q", preempting(queue(None, &[("f1", 4)])))]);
    cluster.submit("small", "q", 1, 1);
    cluster.submit("large", "q", 2, 3);
    cluster.submit("urgent", "q", 9, 3);
    assert_eq!(
        cluster.targets(),
        [("large".into(), PreemptionReason::WithinQueue)]
    );
}

#[test]
fn quota_freed_for_a_preemptor_is_not_lent_meanwhile() {
    let mut cluster = cluster([("owner", reclaiming(member(2))), ("borrower", member(0))]);
    cluster.submit("g1", "borrower", 0, 1);
    cluster.submit("g2", "borrower", 0, 1);
    cluster.submit("own", "owner", 0, 2);
    cluster.requeue("g1");
    assert_eq!(cluster.running(), ["g2"]);
    cluster.finish("own");
    assert_eq!(cluster.running(), ["g1", "g2"]);
}

#[rstest]
#[case(BorrowPolicy::Never, None, None)]
#[case(
    BorrowPolicy::LowerPriority,
    None,
    Some(PreemptionReason::ReclaimWhileBorrowing)
)]
#[case(BorrowPolicy::LowerPriority, Some(4), None)]
fn a_borrower_preempts_only_by_policy(
    #[case] policy: BorrowPolicy,
    #[case] threshold: Option<i32>,
    #[case] reason: Option<PreemptionReason>,
) {
    let mut spec = reclaiming(member(1));
    spec.preemption.borrow_within_cohort.policy = policy;
    spec.preemption.borrow_within_cohort.max_priority_threshold = threshold;
    let mut cluster = cluster([("a", spec), ("b", member(1))]);
    cluster.submit("low", "b", 5, 2);
    cluster.submit("high", "a", 9, 2);
    assert_eq!(cluster.targets().first().map(|(_, reason)| *reason), reason);
}

#[rstest]
#[case(FungibilityPreference::BorrowingOverPreemption, 0)]
#[case(FungibilityPreference::PreemptionOverBorrowing, 1)]
fn the_preference_decides_between_borrowing_and_preempting(
    #[case] preference: FungibilityPreference,
    #[case] targets: usize,
) {
    let next = FungibilityPolicy::TryNextFlavor;
    let fungibility = FlavorFungibility {
        when_can_borrow: next,
        when_can_preempt: next,
        preference: Some(preference),
    };
    let spec = QueueSpec {
        fungibility,
        ..preempting(queue(Some("all"), &[("f1", 0), ("f2", 2)]))
    };
    let mut cluster = cluster([("a", spec), ("b", member(2))]);
    cluster.submit("low", "a", 1, 2);
    cluster.submit("high", "a", 9, 2);
    assert_eq!(cluster.targets().len(), targets);
}

/// Each case lists the nominal quotas of queues a, b and c, and Workloads as queue, priority and
/// amount. The queues b and a preempt where they can.
#[rstest]
#[case::an_overtaken_borrower_does_not_lose_the_freed_quota(false, [1, 4, 0], &[("b", 2, 2), ("c", 2, 2), ("b", 1, 3), ("b", 0, 2)])]
#[case::an_unfair_borrower_does_not_evict_its_own_queue(true, [3, 1, 0], &[("b", 2, 4), ("b", 1, 1), ("a", 0, 4)])]
#[case::targets_that_leave_in_any_order(true, [3, 2, 2], &[("b", 1, 2), ("c", 0, 1), ("b", 0, 1), ("b", 1, 2), ("a", 2, 4)])]
fn preemption_comes_to_an_end(
    #[case] fair: bool,
    #[case] quotas: [Amount; 3],
    #[case] workloads: &[(&str, i32, Amount)],
) {
    let strategies = vec![
        PreemptionStrategy::LessThanOrEqualToFinalShare,
        PreemptionStrategy::LessThanInitialShare,
    ];
    let settings = Settings {
        fair_sharing: fair.then_some(strategies),
        ..Settings::default()
    };
    let [a, b, c] = quotas.map(member);
    let mut cluster = Cluster::new(
        settings,
        [
            ("a", reclaiming(a)),
            ("b", preempting(reclaiming(b))),
            ("c", c),
        ],
    );
    for (index, &(queue, priority, amount)) in workloads.iter().enumerate() {
        cluster.submit(&format!("w{index}"), queue, priority, amount);
    }
    for _ in 0..20 {
        if let Some((target, _)) = cluster.targets().pop() {
            cluster.requeue(&target);
        }
    }
    assert!(cluster.targets().is_empty(), "{}", cluster.describe());
}

#[rstest]
#[case::its_own_limit(true)]
#[case::the_limit_of_its_cohort(false)]
fn a_head_holds_back_nothing_beyond_a_borrowing_limit(
    #[case] is_own_limit: bool,
    #[values(false, true)] preempts: bool,
) {
    let mut strict = QueueSpec {
        strategy: QueueingStrategy::StrictFIFO,
        ..queue(Some("team"), &[("f1", 6)])
    };
    let mut team = member(0).member;
    let limited = if is_own_limit {
        &mut strict.member
    } else {
        &mut team
    };
    limited.quotas.get_mut(&cpu("f1")).unwrap().borrowing_limit = Some(1);
    let strict = if preempts { preempting(strict) } else { strict };
    let mut cluster = cluster([
        ("strict", strict),
        ("borrower", member(0)),
        ("lender", member(8)),
    ]);
    cluster.scheduler.set_cohort(&"team".into(), Some(team));
    cluster.submit("first", "strict", 0, 6);
    cluster.submit("blocked", "strict", 9, 6);
    cluster.submit("visitor", "borrower", 0, 7);
    assert_eq!(cluster.running(), ["first", "visitor"]);
}

#[test]
fn a_blocked_borrower_keeps_quota_from_other_borrowers_but_not_from_its_owner() {
    let strict = QueueSpec {
        strategy: QueueingStrategy::StrictFIFO,
        ..member(4)
    };
    let mut cluster = cluster([
        ("strict", strict),
        ("borrower", member(0)),
        ("owner", member(3)),
    ]);
    cluster.submit("first", "strict", 0, 4);
    cluster.submit("blocked", "strict", 0, 4);
    cluster.submit("visitor", "borrower", 0, 1);
    cluster.enqueue("own-1", "owner", 0, pods(1, 1));
    cluster.submit("own-2", "owner", 0, 1);
    assert_eq!(cluster.running(), ["first", "own-1", "own-2"]);
}

#[test]
fn a_preemption_that_was_undone_is_made_again_once_its_cause_has_gone() {
    let mut cluster = cluster([
        ("team", preempting(member(3))),
        ("owner", reclaiming(member(1))),
    ]);
    cluster.submit("fixed", "team", 99, 1);
    cluster.submit("low", "team", 0, 1);
    cluster.submit("high", "team", 9, 3);
    assert_eq!(cluster.evict_all_targets(), ["low"]);
    cluster.submit("own", "owner", 0, 1);
    assert_eq!(cluster.evict_all_targets(), ["high"]);
    assert_eq!(cluster.running(), ["fixed", "low", "own"]);
    cluster.finish("own");
    assert_eq!(cluster.evict_all_targets(), ["low"]);
    assert_eq!(cluster.running(), ["fixed", "high"]);
}

#[test]
fn queues_under_a_cohort_cycle_admit_nothing_until_it_is_broken() {
    let mut cluster = cluster([("q", member(1))]);
    let under = |parent: &str| {
        Some(Member {
            parent: Some(parent.into()),
            ..Member::default()
        })
    };
    cluster.scheduler.set_cohort(&"all".into(), under("top"));
    cluster.scheduler.set_cohort(&"top".into(), under("all"));
    cluster.submit("a", "q", 0, 1);
    assert!(cluster.running().is_empty());
    cluster.scheduler.set_cohort(&"top".into(), None);
    cluster.write_reservations();
    assert_eq!(cluster.running(), ["a"]);
}

#[rstest]
#[case(1.0, 2, 500)]
#[case(3.0, 3, 250)]
#[case(0.0, 0, 0)]
fn fair_sharing_splits_idle_quota_by_weight(
    #[case] weight: f64,
    #[case] won: usize,
    #[case] share: i64,
) {
    let settings = Settings {
        fair_sharing: Some(vec![PreemptionStrategy::LessThanOrEqualToFinalShare]),
        ..Settings::default()
    };
    let mut late = reclaiming(member(0));
    late.member.weight = weight;
    let mut cluster = Cluster::new(
        settings,
        [
            ("idle", member(4)),
            ("early", reclaiming(member(0))),
            ("late", late),
        ],
    );
    for queue in ["early", "late"] {
        for index in 0..4 {
            cluster.submit(&format!("{queue}-{index}"), queue, 0, 1);
            cluster
                .targets()
                .iter()
                .for_each(|(name, _)| cluster.requeue(name));
        }
    }
    assert_eq!(
        cluster
            .running()
            .iter()
            .filter(|name| name.starts_with("late"))
            .count(),
        won
    );
    assert_eq!(cluster.scheduler.queue_share("late"), share);
}

#[test]
fn a_starting_workload_holds_back_other_queues() {
    let settings = Settings {
        one_start_at_a_time: true,
        ..Settings::default()
    };
    let mut cluster = Cluster::new(
        settings,
        [
            ("p", queue(None, &[("f1", 1)])),
            ("q", queue(None, &[("f1", 1)])),
        ],
    );
    cluster.submit("a", "p", 0, 1);
    cluster.submit("b", "q", 0, 1);
    assert_eq!(cluster.running(), ["a"]);
    let ready = Holding {
        starting: false,
        ..cluster.holding[&key("a")].clone()
    };
    cluster
        .scheduler
        .update(&key("a"), Some(WorkloadState::Holding(ready)));
    cluster.write_reservations();
    assert_eq!(cluster.running(), ["a", "b"]);
}

/// Each queue can fill its quota with one more small Workload, or exceed it with one more large
/// one.
#[rstest]
#[case::one_large_one_waits(7)]
#[case::many_wait(30)]
fn queues_do_not_take_turns_at_reclaiming_and_borrowing_again(#[case] large: usize) {
    let mut spec = queue(Some("cohort"), &[("f1", 20)]);
    spec.preemption.reclaim_within_cohort = ReclaimPolicy::Any;
    spec.preemption.within_cluster_queue = WithinQueuePolicy::LowerPriority;
    let queues = Vec::from_iter((0..10).map(|number| format!("q{number}")));
    let specs = queues.iter().map(|name| (name.as_str(), spec.clone()));
    let mut cluster = Cluster::new(Settings::default(), specs);
    cluster.requeues_assumed = true;
    for (count, priority, amount) in [(large, 2, 3), (1, 0, 2)] {
        for (number, queue) in (0..count).flat_map(|at| queues.iter().map(move |it| (at, it))) {
            let name = format!("{queue}-{amount}-{number}");
            cluster.enqueue(&name, queue, priority, pods(1, amount));
        }
        cluster.write_reservations();
    }
    let mut evictions = 0;
    while let Some((target, _)) = cluster.targets().pop() {
        evictions += 1;
        assert!(evictions <= 2 * queues.len(), "{}", cluster.describe());
        cluster.requeue(&target);
    }
    assert!(evictions > 0);
}
