//! Property tests on one cohort, checked by arithmetic that does not use the quota tree.

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::{PreemptionStrategy, ReclaimPolicy, WithinQueuePolicy};

const QUEUES: [&str; 3] = ["a", "b", "c"];

#[derive(Clone, Debug)]
enum Action {
    Submit {
        queue: usize,
        priority: i32,
        amount: Amount,
    },
    Finish(prop::sample::Index),
}

fn specs() -> impl Strategy<Value = Vec<QueueSpec>> {
    let limit = || prop::option::of(0..4_i128);
    let reclaim = prop::sample::select(
        &[
            ReclaimPolicy::Never,
            ReclaimPolicy::LowerPriority,
            ReclaimPolicy::Any,
        ][..],
    );
    let within = prop::sample::select(
        &[
            WithinQueuePolicy::Never,
            WithinQueuePolicy::LowerPriority,
            WithinQueuePolicy::LowerOrNewerEqualPriority,
        ][..],
    );
    let spec = (0..6_i128, limit(), limit(), reclaim, within).prop_map(
        |(nominal, borrowing_limit, lending_limit, reclaim, within)| {
            let mut spec = queue(Some("all"), &[("f1", nominal)]);
            spec.member.quotas.insert(
                cpu("f1"),
                Quota {
                    nominal,
                    borrowing_limit,
                    lending_limit: lending_limit.map(|limit| limit.min(nominal)),
                },
            );
            (
                spec.preemption.reclaim_within_cohort,
                spec.preemption.within_cluster_queue,
            ) = (reclaim, within);
            spec
        },
    );
    prop::collection::vec(spec, QUEUES.len())
}

fn actions() -> impl Strategy<Value = Vec<Action>> {
    let submit =
        (0..QUEUES.len(), 0..3, 1..5_i128).prop_map(|(queue, priority, amount)| Action::Submit {
            queue,
            priority,
            amount,
        });
    prop::collection::vec(
        prop_oneof![2 => submit, 1 => any::<prop::sample::Index>().prop_map(Action::Finish)],
        0..30,
    )
}

fn new_cluster(specs: &[QueueSpec], fair: bool) -> Cluster {
    let strategies = vec![
        PreemptionStrategy::LessThanOrEqualToFinalShare,
        PreemptionStrategy::LessThanInitialShare,
    ];
    Cluster::new(
        Settings {
            fair_sharing: fair.then_some(strategies),
            ..Settings::default()
        },
        QUEUES.into_iter().zip(specs.iter().cloned()),
    )
}

/// Whether these Workloads can all hold quota at once.
fn is_within_limits<'a>(
    cluster: &Cluster,
    specs: &[QueueSpec],
    workloads: impl Iterator<Item = &'a Key> + Clone,
) -> bool {
    let mut pool = 0;
    for (name, spec) in QUEUES.iter().zip(specs) {
        let own = workloads
            .clone()
            .map(|key| &cluster.submitted[key])
            .filter(|submitted| &*submitted.queue == *name);
        let used: Amount = own
            .map(|submitted| submitted.requests.pod_sets[0].per_pod[0].1)
            .sum();
        let quota = spec.member.quotas[&cpu("f1")];
        if quota
            .borrowing_limit
            .is_some_and(|limit| used > quota.nominal + limit)
        {
            return false;
        }
        pool += (quota.nominal - used).min(quota.lending_limit.unwrap_or(Amount::MAX));
    }
    pool >= 0
}

fn apply(cluster: &mut Cluster, step: usize, action: &Action) {
    match action {
        Action::Submit {
            queue,
            priority,
            amount,
        } => cluster.submit(&format!("w{step}"), QUEUES[*queue], *priority, *amount),
        Action::Finish(_) if cluster.submitted.is_empty() => {}
        Action::Finish(index) => {
            let name = cluster
                .submitted
                .keys()
                .nth(index.index(cluster.submitted.len()))
                .unwrap()
                .name
                .clone();
            cluster.finish(&name);
        }
    }
}

/// Requeues targets one at a time until there are none.
fn evict_all_targets(cluster: &mut Cluster, specs: &[QueueSpec]) -> Result<(), TestCaseError> {
    let mut states = Vec::new();
    for _ in 0..100 {
        states.push(cluster.describe());
        prop_assert!(
            is_within_limits(cluster, specs, cluster.holding.keys()),
            "limits are exceeded"
        );
        let Some((target, _)) = cluster.targets().pop() else {
            return Ok(());
        };
        cluster.requeue(&target);
    }
    Err(TestCaseError::fail(format!(
        "preemption does not end:\n{}",
        states[96..].join("\n")
    )))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn limits_hold_and_nothing_that_fits_is_left_waiting(specs in specs(), actions in actions(), fair: bool) {
        let mut cluster = new_cluster(&specs, fair);
        for (step, action) in actions.iter().enumerate() {
            apply(&mut cluster, step, action);
            evict_all_targets(&mut cluster, &specs)?;
            for waiting in cluster.submitted.keys().filter(|key| !cluster.holding.contains_key(key)) {
                prop_assert!(!is_within_limits(&cluster, &specs, cluster.holding.keys().chain([waiting])), "{waiting} fits");
                prop_assert!(matches!(cluster.scheduler.decision(waiting), Some(Decision::Wait(_))), "{waiting} has no inadmissible reason");
            }
        }
    }

    #[test]
    fn targets_make_room_and_none_is_needless(specs in specs(), actions in actions(), amount in 1..5_i128) {
        let mut cluster = new_cluster(&specs, false);
        for (step, action) in actions.iter().enumerate() {
            apply(&mut cluster, step, action);
            evict_all_targets(&mut cluster, &specs)?;
        }
        cluster.submitted.keys().filter(|key| !cluster.holding.contains_key(key)).for_each(|key| cluster.scheduler.update(key, None));
        cluster.submit("urgent", "a", 9, amount);
        let (urgent, targets) = (key("urgent"), cluster.targets());
        let fits_sparing = |spared: &str| {
            let stays = |key: &&Key| &*key.name == spared || targets.iter().all(|(name, _)| **name != *key.name);
            is_within_limits(&cluster, &specs, cluster.holding.keys().filter(stays).chain([&urgent]))
        };
        for (target, reason) in &targets {
            prop_assert!(fits_sparing(""));
            // A Workload of the same queue may be evicted so that the preemptor does not borrow.
            let keeps_within_nominal = *reason == PreemptionReason::WithinQueue && targets.iter().any(|(_, other)| other != reason);
            prop_assert!(keeps_within_nominal || !fits_sparing(target), "{target} is needless");
        }
    }

    #[test]
    fn a_scheduler_rebuilt_from_the_outcome_agrees(specs in specs(), actions in actions(), fair: bool) {
        let mut cluster = new_cluster(&specs, fair);
        for (step, action) in actions.iter().enumerate() {
            apply(&mut cluster, step, action);
            evict_all_targets(&mut cluster, &specs)?;
        }
        let mut rebuilt = new_cluster(&specs, fair).scheduler;
        for (key, waiting) in &cluster.submitted {
            let state = cluster.holding.get(key).cloned().map_or(WorkloadState::Waiting(waiting.clone()), WorkloadState::Holding);
            rebuilt.update(key, Some(state));
        }
        rebuilt.run(cluster.clock);
        for key in cluster.submitted.keys() {
            prop_assert_eq!((rebuilt.decision(key), rebuilt.preempted(key)), (cluster.scheduler.decision(key), None), "{}", key);
        }
        for queue in QUEUES {
            prop_assert_eq!(rebuilt.queue_share(queue), cluster.scheduler.queue_share(queue));
        }
    }
}
