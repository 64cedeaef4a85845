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
struct Shape {
    queues_per_cohort: usize,
    /// Each queue's nominal quota in cores. Its Workloads request about 200 in total.
    quota: Amount,
    /// The number of distinct requests among a queue's Workloads.
    demands: usize,
    preempts: bool,
    is_fair: bool,
}

const PLAIN: Shape = Shape {
    queues_per_cohort: 10,
    quota: 20,
    demands: 3,
    preempts: false,
    is_fair: false,
};

#[rustfmt::skip]
const SHAPES: [(&str, Shape); 7] = [
    ("Cohorts of 10, a tenth fits", PLAIN),
    ("All fit", Shape { quota: 400, ..PLAIN }),
    ("No two in a queue are alike", Shape { demands: WORKLOADS_PER_QUEUE, ..PLAIN }),
    ("With preemption", Shape { preempts: true, ..PLAIN }),
    ("With fair sharing", Shape { is_fair: true, ..PLAIN }),
    ("With fair sharing and preemption", Shape { preempts: true, is_fair: true, ..PLAIN }),
    ("One cohort", Shape { queues_per_cohort: QUEUES, ..PLAIN }),
];

fn main() {
    println!("| Shape | 100,000 Workloads in 1,000 queues, ms | Ratio to a tenth of both |");
    println!("|---|---|---|");
    for (name, shape) in SHAPES {
        let (mut times, mut ratios) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let [tenth, whole] = [QUEUES / 10, QUEUES].map(|queues| decide(shape, queues));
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

fn decide(shape: Shape, queues: usize) -> Duration {
    let names: Vec<Name> = (0..queues).map(|at| format!("queue-{at}").into()).collect();
    let waiting: Vec<_> = (0..queues * WORKLOADS_PER_QUEUE)
        .map(|at| workload(at, &names[at % queues], at / queues % shape.demands))
        .collect();
    let by_key: HashMap<_, _> = waiting.iter().cloned().collect();

    let started = Instant::now();
    let mut scheduler = Scheduler::new(Settings {
        fair_sharing: (shape.is_fair)
            .then(|| vec![LessThanOrEqualToFinalShare, LessThanInitialShare]),
        ..Settings::default()
    });
    scheduler.set_flavor(&"default".into(), Some(Flavor::default()));
    for (at, name) in names.iter().enumerate() {
        scheduler.set_queue(name, Some(queue(at, shape)));
    }
    for (key, waiting) in waiting {
        scheduler.update(&key, Some(Standing::Waiting(waiting)));
    }
    loop {
        let news = scheduler.run(0).into_iter();
        let victims: BTreeSet<_> = news
            .filter(|key| scheduler.preempted(key).is_some())
            .collect();
        if victims.is_empty() {
            break;
        }
        // Targets are requeued at once, because a preemptor blocks its queue until they are gone.
        for key in victims {
            scheduler.take_back(&key);
            scheduler.update(&key, Some(Standing::Waiting(by_key[&key].clone())));
        }
    }
    let took = started.elapsed();

    assert!(by_key.keys().all(|key| scheduler.verdict(key).is_some()));
    assert!(by_key.keys().any(|key| scheduler.is_unwritten(key)));
    took
}

fn queue(number: usize, shape: Shape) -> QueueSpec {
    let slot = FlavorResource {
        flavor: "default".into(),
        resource: "cpu".into(),
    };
    let quota = Quota {
        nominal: shape.quota * 1000,
        ..Quota::default()
    };
    let mut preemption = Preemption::default();
    if shape.preempts {
        preemption.reclaim_within_cohort = ReclaimPolicy::Any;
        preemption.within_cluster_queue = WithinQueuePolicy::LowerPriority;
    }
    QueueSpec {
        groups: vec![Group {
            resources: vec![slot.resource.clone()],
            flavors: vec![slot.flavor.clone()],
        }],
        member: Member {
            parent: Some(format!("cohort-{}", number / shape.queues_per_cohort).into()),
            quotas: [(slot, quota)].into(),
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
        demand: Arc::new(WorkloadRequests {
            priority,
            pod_sets: vec![pods],
        }),
    };
    let key = Key::new("bench", &format!("workload-{number}"));
    (key, waiting)
}
