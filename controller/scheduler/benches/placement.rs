//! Measures the time that the scheduler takes to place a gang of 1,000 pods on a fleet that is in use.

use std::{
    cmp::Reverse,
    sync::Arc,
    time::{Duration, Instant},
};

use kueue_conformance_scheduler::*;

const NODES: usize = 100_000;
const GANG: i32 = 1_000;
const NODES_PER_RACK: usize = 20;
const RACKS_PER_BLOCK: usize = 100;
const ROUNDS: usize = 21;
const GPU: &str = "example.com/gpu";

fn main() {
    let level = |name: &str| name.to_owned();
    let in_racks = vec![Slices {
        level: level("rack"),
        size: 10,
    }];
    let cases = [
        (
            "Required block",
            Constraint::Required(level("block")),
            Vec::new(),
        ),
        (
            "Required block, slices per rack",
            Constraint::Required(level("block")),
            in_racks,
        ),
        (
            "Preferred node",
            Constraint::Preferred(level(HOSTNAME)),
            Vec::new(),
        ),
        ("Unconstrained", Constraint::Unconstrained, Vec::new()),
    ];
    let [(mut tenth, _), (mut whole, set_up)] = [NODES / 10, NODES].map(Fleet::new);
    println!("The first placement, which sorts {NODES} nodes into domains, takes {set_up:.0?}.\n");
    println!("| Request | Pods | Among 100,000 nodes, ms | Ratio to a tenth of the nodes |");
    println!("|---|---|---|---|");
    for (name, constraint, slices) in cases {
        let request = TopologyRequest {
            constraint,
            slices,
            group: None,
        };
        for (pods, is_new) in [("Of a new size", true), ("Of a known size", false)] {
            let (mut times, mut ratios) = (Vec::new(), Vec::new());
            for _ in 0..ROUNDS {
                let [small, large] = [&mut tenth, &mut whole].map(|it| it.place(&request, is_new));
                times.push(large.as_secs_f64() * 1000.0);
                ratios.push(large.div_duration_f64(small));
            }
            println!(
                "| {name} | {pods} | {} | {} |",
                spread(times),
                spread(ratios)
            );
        }
    }
}

fn spread(mut values: Vec<f64>) -> String {
    values.sort_by(f64::total_cmp);
    let [least, median, most] = [0, ROUNDS / 2, ROUNDS - 1].map(|at| values[at]);
    format!("{median:.1} ({least:.1} to {most:.1})")
}

struct Fleet {
    scheduler: Scheduler,
    /// The memory that the pods ask for, which makes each size a new one.
    memory: Amount,
}

impl Fleet {
    /// A third of the nodes have a foreign pod. Also returns the time of the first placement.
    fn new(nodes: usize) -> (Self, Duration) {
        let mut scheduler = Scheduler::new(Settings::default());
        let levels = ["block", "rack", HOSTNAME].map(String::from);
        let topology = Topology {
            name: "default".into(),
            levels: levels.to_vec(),
        };
        scheduler.set_flavor(
            &"gpus".into(),
            Some(Flavor::default().with_topology(Some(topology))),
        );
        scheduler.set_queue(&"queue".into(), Some(queue()));
        for number in 0..nodes {
            let (name, rack) = (format!("node-{number}"), number / NODES_PER_RACK);
            let values = [
                (rack / RACKS_PER_BLOCK).to_string(),
                rack.to_string(),
                name.clone(),
            ];
            let node = Node {
                labels: levels.clone().into_iter().zip(values).collect(),
                allocatable: [amounts(8, 1 << 40), vec![("pods".into(), 110)]].concat(),
                taints: Vec::new(),
                is_schedulable: true,
            };
            scheduler.set_node(&name.as_str().into(), Some(node));
            let pod = (number % 3 == 0).then(|| BoundPod {
                node: name.as_str().into(),
                requests: amounts(1 + number as Amount % 7, 1 << 30),
                is_terminating: false,
                pod_set: None,
            });
            scheduler.set_pod(&Key::new("others", &name), pod);
        }
        let mut fleet = Self {
            scheduler,
            memory: 1 << 30,
        };
        let first = fleet.place(&TopologyRequest::default(), false);
        (fleet, first)
    }

    /// The time from the Workload's arrival to its reservation. It is then removed again.
    fn place(&mut self, request: &TopologyRequest, is_new: bool) -> Duration {
        self.memory += Amount::from(is_new);
        let pods = PodSetRequests {
            name: "main".to_owned(),
            count: GANG,
            per_pod: vec![(GPU.into(), 8)],
            on_node: amounts(8, self.memory),
            topology: Some(request.clone()),
            ..PodSetRequests::default()
        };
        let waiting = Waiting {
            queue: "queue".into(),
            rank: Rank {
                priority: Reverse(0),
                queued_at: 0,
                arrival: 0,
            },
            requests: Arc::new(WorkloadRequests {
                priority: 0,
                pod_sets: vec![pods],
                ..WorkloadRequests::default()
            }),
        };
        let (key, started) = (Key::new("bench", "gang"), Instant::now());
        self.scheduler
            .update(&key, Some(WorkloadState::Waiting(waiting)));
        self.scheduler.run(0);
        let took = started.elapsed();
        assert!(self.scheduler.is_assumed(&key));
        self.scheduler.update(&key, None);
        self.scheduler.run(0);
        took
    }
}

fn amounts(gpus: Amount, memory: Amount) -> Amounts {
    vec![
        ("cpu".into(), gpus * 8000),
        (GPU.into(), gpus),
        ("memory".into(), memory),
    ]
}

fn queue() -> QueueSpec {
    let gpus = FlavorResource {
        flavor: "gpus".into(),
        resource: GPU.into(),
    };
    let quota = Quota {
        nominal: 1 << 30,
        ..Quota::default()
    };
    QueueSpec {
        groups: vec![Group {
            resources: vec![gpus.resource.clone()],
            flavors: vec![gpus.flavor.clone()],
        }],
        member: Member {
            quotas: [(gpus, quota)].into(),
            ..Member::default()
        },
        active: true,
        ..QueueSpec::default()
    }
}
