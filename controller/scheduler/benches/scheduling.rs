//! Measures the time that an empty scheduler takes to decide on every pending Workload.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use kueue_conformance_scheduler::{
    Key, Preemption,
    PreemptionStrategy::{LessThanInitialShare, LessThanOrEqualToFinalShare},
    ReclaimPolicy, WithinQueuePolicy, *,
};

const QUEUES: usize = 1_000;
const WORKLOADS_PER_QUEUE: usize = 100;
const ROUNDS: usize = 5;

#[derive(Clone, Copy)]
struct Case {
    queues_per_cohort: usize,
    /// Each queue's nominal quota in cores. Its Workloads request about 200 in total.
    quota: Amount,
    /// The number of distinct requests among a queue's Workloads.
    distinct_requests: usize,
    preempts: bool,
    is_fair: bool,
}

const BASE: Case = Case {
    queues_per_cohort: 10,
    quota: 20,
    distinct_requests: 3,
    preempts: false,
    is_fair: false,
};

#[rustfmt::skip]
const CASES: [(&str, Case); 7] = [
    ("Cohorts of 10, a tenth fits", BASE),
    ("All fit", Case { quota: 400, ..BASE }),
    ("No two in a queue are alike", Case { distinct_requests: WORKLOADS_PER_QUEUE, ..BASE }),
    ("With preemption", Case { preempts: true, ..BASE }),
    ("With fair sharing", Case { is_fair: true, ..BASE }),
    ("With fair sharing and preemption", Case { preempts: true, is_fair: true, ..BASE }),
    ("One cohort", Case { queues_per_cohort: QUEUES, ..BASE }),
];

fn main() {
    println!("| Shape | 100,000 Workloads in 1,000 queues, ms | Ratio to a tenth of both |");
    println!("|---|---|---|");
    for (name, case) in CASES {
        let (mut times, mut ratios) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let [tenth, whole] = [QUEUES / 10, QUEUES].map(|queues| decide(case, queues));
            times.push(whole.as_secs_f64() * 1000.0);
            ratios.push(whole.div_duration_f64(tenth));
        }
        println!("| {name} | {} | {} |", spread(times), spread(ratios));
    }
}

fn spread(mut values: Vec<f64>) -> String {
    values.sort_by(f64::total_cmp);
    let [least, median, most] = [0, ROUNDS / 2, ROUNDS - 1].map(|at| values[at]);
    format!("{median:.0} ({least:.0} to {most:.0})")
}

fn decide(case: Case, queues: usize) -> Duration {
    let names: Vec<Name> = (0..queues).map(|at| format!("queue-{at}").into()).collect();
    let waiting: Vec<_> = (0..queues * WORKLOADS_PER_QUEUE)
        .map(|at| {
            workload(
                at,
                &names[at % queues],
                at / queues % case.distinct_requests,
            )
        })
        .collect();
    let by_key: HashMap<_, _> = waiting.iter().cloned().collect();

    let started = Instant::now();
    let mut scheduler = Scheduler::new(Settings {
        fair_sharing: (case.is_fair)
            .then(|| vec![LessThanOrEqualToFinalShare, LessThanInitialShare]),
        ..Settings::default()
    });
    scheduler.set_flavor(&"default".into(), Some(Flavor::default()));
    for (at, name) in names.iter().enumerate() {
        scheduler.set_queue(name, Some(queue(at, case)));
    }
    for (key, waiting) in waiting {
        scheduler.update(&key, Some(WorkloadState::Waiting(waiting)));
    }
    loop {
        let updated = scheduler.run(0).into_iter();
        let targets: BTreeSet<_> = updated
            .filter(|key| scheduler.preempted(key).is_some())
            .collect();
        if targets.is_empty() {
            break;
        }
        // Targets are requeued at once, because a preemptor blocks its queue until they are gone.
        for key in targets {
            scheduler.forget_workload(&key);
            scheduler.update(&key, Some(WorkloadState::Waiting(by_key[&key].clone())));
        }
    }
    let took = started.elapsed();

    assert!(by_key.keys().all(|key| scheduler.decision(key).is_some()));
    assert!(by_key.keys().any(|key| scheduler.is_assumed(key)));
    took
}

fn queue(number: usize, case: Case) -> QueueSpec {
    let flavor_resource = FlavorResource {
        flavor: "default".into(),
        resource: "cpu".into(),
    };
    let quota = Quota {
        nominal: case.quota * 1000,
        ..Quota::default()
    };
    let mut preemption = Preemption::default();
    if case.preempts {
        preemption.reclaim_within_cohort = ReclaimPolicy::Any;
        preemption.within_cluster_queue = WithinQueuePolicy::LowerPriority;
    }
    QueueSpec {
        groups: vec![Group {
            resources: vec![flavor_resource.resource.clone()],
            flavors: vec![flavor_resource.flavor.clone()],
        }],
        member: Member {
            parent: Some(format!("cohort-{}", number / case.queues_per_cohort).into()),
            quotas: [(flavor_resource, quota)].into(),
            ..Member::default()
        },
        active: true,
        preemption,
        ..QueueSpec::default()
    }
}

fn workload(number: usize, queue: &Name, class: usize) -> (Key, Waiting) {
    let priority = (class % 3) as i32;
    let pods = PodSetRequests {
        name: "main".to_owned(),
        count: 1 + priority,
        per_pod: vec![("cpu".into(), 1000 + class as Amount)],
        ..PodSetRequests::default()
    };
    let waiting = Waiting {
        queue: queue.clone(),
        rank: Rank {
            priority: Reverse(priority),
            queued_at: 0,
            arrival: number as u64,
        },
        requests: Arc::new(WorkloadRequests {
            priority,
            pod_sets: vec![pods],
            ..WorkloadRequests::default()
        }),
    };
    let key = Key::new("bench", &format!("workload-{number}"));
    (key, waiting)
}
