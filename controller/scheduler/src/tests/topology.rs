//! Placement on small fleets, with preemption, failed nodes and delays.

use rstest::rstest;

use super::*;

pub const BLOCK: &str = "block";
pub const RACK: &str = "rack";

pub fn placed(reservation: &Reservation, requests: &WorkloadRequests) -> Option<Arc<Placed>> {
    let pod_set = |(granted, pods): (&PodSetReservation, &PodSetRequests)| {
        Some(PlacedPodSet {
            assignment: match &granted.topology {
                TopologyDecision::None => return None,
                TopologyDecision::Delayed => None,
                TopologyDecision::Assigned(assignment) => Some(assignment.clone()),
            },
            flavor: granted.amounts[0].0.flavor.clone(),
            pods: PodSetRequests {
                count: granted.count,
                ..pods.clone()
            },
        })
    };
    let pod_sets = Vec::from_iter(
        reservation
            .pod_sets
            .iter()
            .zip(&requests.pod_sets)
            .filter_map(pod_set),
    );
    (!pod_sets.is_empty()).then(|| {
        Arc::new(Placed {
            pod_sets,
            second_pass: None,
        })
    })
}

/// The name `ab2` stands for the node 2 of the rack b of the block a.
pub fn node(name: &str, cpus: Amount) -> Node {
    let labels = [(BLOCK, &name[..1]), (RACK, &name[1..2]), (HOSTNAME, name)];
    Node {
        labels: labels
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .into(),
        taints: Vec::new(),
        allocatable: vec![("cpu".into(), cpus), ("pods".into(), 100)],
        is_schedulable: true,
    }
}

pub fn asking(
    constraint: Constraint,
    slices: &[(&str, i32)],
    pods: PodSetRequests,
) -> PodSetRequests {
    let slices = slices.iter().map(|&(level, size)| Slices {
        level: level.to_owned(),
        size,
    });
    PodSetRequests {
        topology: Some(TopologyRequest {
            constraint,
            slices: slices.collect(),
            group: None,
        }),
        ..pods
    }
}

pub fn required(level: &str, count: i32, each: Amount) -> PodSetRequests {
    asking(
        Constraint::Required(level.to_owned()),
        &[],
        pods(count, each),
    )
}

pub fn in_group(name: &str, mut pods: PodSetRequests) -> PodSetRequests {
    pods.name = name.to_owned();
    pods.topology.get_or_insert_default().group = Some("group".to_owned());
    pods
}

fn ample() -> QueueSpec {
    queue(None, &[("f1", 1000)])
}

impl Cluster {
    pub fn with_nodes(nodes: &[(&str, Amount)]) -> Self {
        let mut cluster = Self::new(
            Settings::default(),
            [("q", preempting(ample())), ("other", ample())],
        );
        cluster.set_levels("f1", &[BLOCK, RACK, HOSTNAME]);
        for &(name, cpus) in nodes {
            cluster
                .scheduler
                .set_node(&name.into(), Some(node(name, cpus)));
        }
        cluster
    }

    fn set_levels(&mut self, flavor: &str, levels: &[&str]) {
        let levels = levels.iter().map(|it| (*it).to_owned()).collect();
        let topology = Topology {
            name: "topology".into(),
            levels,
        };
        (self.scheduler).set_flavor(
            &flavor.into(),
            Some(Flavor::default().with_topology(Some(topology))),
        );
    }

    pub fn place(
        &mut self,
        name: &str,
        priority: i32,
        pod_sets: impl Into<Vec<PodSetRequests>>,
    ) -> String {
        self.enqueue_all(name, "q", priority, pod_sets.into());
        self.write_reservations();
        self.location(name)
    }

    pub fn assignments(&self, name: &str) -> Vec<Arc<TopologyAssignment>> {
        let placed = self
            .holding
            .get(&key(name))
            .and_then(|it| it.placed.as_ref());
        placed
            .iter()
            .flat_map(|it| &it.pod_sets)
            .filter_map(|it| it.assignment.clone())
            .collect()
    }

    fn location(&self, name: &str) -> String {
        Vec::from_iter(self.assignments(name).iter().map(|it| show(it))).join(" | ")
    }

    pub fn second_pass(
        &mut self,
        name: &str,
        pass: SecondPass,
    ) -> Option<Vec<Arc<TopologyAssignment>>> {
        let mut holding = self.holding[&key(name)].clone();
        Arc::make_mut(holding.placed.as_mut().unwrap()).second_pass = Some(pass);
        self.scheduler
            .update(&key(name), Some(WorkloadState::Holding(holding)));
        self.scheduler.run(self.clock);
        match self.scheduler.decision(&key(name)).unwrap() {
            Decision::Place(assignments) => {
                Some(assignments.iter().map(|it| it.1.clone()).collect())
            }
            _ => None,
        }
    }

    fn bind(&mut self, pod: &str, node: &str, cpus: Amount, workload: Option<&str>) {
        let bound = BoundPod {
            node: node.into(),
            requests: vec![("cpu".into(), cpus)],
            is_terminating: false,
            pod_set: workload.map(|it| (key(it), "main".into())),
        };
        self.scheduler.set_pod(&key(pod), Some(bound));
    }

    fn end_pod(&mut self, pod: &str) {
        self.scheduler.set_pod(&key(pod), None);
        self.write_reservations();
    }
}

fn show(assignment: &TopologyAssignment) -> String {
    let domains = assignment.domains.iter();
    Vec::from_iter(domains.map(|(values, count)| format!("{}={count}", values.concat()))).join(" ")
}

const UNEVEN: &[(&str, Amount)] = &[
    ("aa1", 3),
    ("aa2", 3),
    ("aa3", 2),
    ("aa4", 1),
    ("ab1", 4),
    ("ba1", 5),
];

#[rstest]
#[case::tightest_rack(required(RACK, 4, 1), "ab1=4")]
#[case::fewest_nodes(required(RACK, 7, 1), "aa1=3 aa2=3 aa4=1")]
#[case::no_rack(required(RACK, 10, 1), "")]
#[case::unknown_level(required("zone", 1, 1), "")]
#[case::next_level(asking(Constraint::Preferred(RACK.to_owned()), &[], pods(10, 1)), "aa1=3 aa2=3 aa3=2 aa4=1 ab1=1")]
#[case::fullest_first(pods(6, 1), "ab1=1 ba1=5")]
#[case::last_slice_in_part(asking(Constraint::Required(RACK.to_owned()), &[(HOSTNAME, 2)], pods(5, 1)), "aa1=2 aa2=2 aa3=1")]
#[case::slices_wider_than_the_whole(asking(Constraint::Required(RACK.to_owned()), &[(BLOCK, 1)], pods(1, 1)), "")]
#[case::shrinks_by_slices(PodSetRequests { min_count: Some(1), ..asking(Constraint::Required(RACK.to_owned()), &[(HOSTNAME, 2)], pods(8, 1)) }, "aa1=2 aa2=2 aa3=2")]
fn chooses_domains(#[case] pods: PodSetRequests, #[case] expected: &str) {
    assert_eq!(Cluster::with_nodes(UNEVEN).place("w", 0, [pods]), expected);
}

#[test]
fn a_later_pod_set_that_finds_no_room_chooses_first() {
    let small = PodSetRequests {
        name: "small".to_owned(),
        ..required(RACK, 2, 1)
    };
    let mut cluster = Cluster::with_nodes(&[("aa1", 2), ("ab1", 1), ("ab2", 1), ("ab3", 1)]);
    assert_eq!(
        cluster.place("w", 0, [small, required(RACK, 1, 2)]),
        "ab1=1 ab2=1 | aa1=1"
    );
}

#[test]
fn the_next_flavor_is_taken_if_the_first_has_quota_and_no_room() {
    let mut cluster = Cluster::with_nodes(&[("aa1", 1), ("aa2", 1)]);
    let only_second = Flavor::new(
        [(HOSTNAME.to_owned(), "aa1".to_owned())].into(),
        Vec::new(),
        &[],
    );
    let topology = Topology {
        name: "t".into(),
        levels: vec![RACK.to_owned(), HOSTNAME.to_owned()],
    };
    cluster.scheduler.set_flavor(
        &"f2".into(),
        Some(only_second.with_topology(Some(topology))),
    );
    cluster
        .scheduler
        .set_queue(&"q".into(), Some(queue(None, &[("f2", 9), ("f1", 9)])));
    assert_eq!(cluster.place("w", 0, [required(RACK, 2, 1)]), "aa1=1 aa2=1");
    assert_eq!(cluster.place("same-nodes", 0, [required(RACK, 1, 1)]), "");
}

#[test]
fn a_rack_holds_only_what_its_nodes_hold() {
    let mut cluster = Cluster::with_nodes(&[("aa1", 2), ("aa2", 2)]);
    cluster.set_levels("f1", &[BLOCK, RACK]);
    assert_eq!(cluster.place("large", 0, [required(RACK, 1, 3)]), "");
    assert_eq!(cluster.place("spread", 0, [required(RACK, 2, 1)]), "aa=2");
    cluster.bind("spread-0", "aa1", 1, Some("spread"));
    cluster.bind("spread-1", "aa2", 1, Some("spread"));
    assert_eq!(cluster.place("whole-node", 0, [required(RACK, 1, 2)]), "");
    assert_eq!(cluster.place("halves", 0, [required(RACK, 2, 1)]), "aa=2");
}

#[test]
fn a_foreign_pod_takes_room_until_it_ends() {
    let mut cluster = Cluster::with_nodes(&[("aa1", 2)]);
    cluster.bind("daemon", "aa1", 1, None);
    assert_eq!(cluster.place("w", 9, [required(RACK, 2, 1)]), "");
    cluster.end_pod("daemon");
    assert_eq!(cluster.location("w"), "aa1=2");
}

#[test]
fn only_the_targets_in_one_domain_are_preempted() {
    let mut cluster = Cluster::with_nodes(&[("aa1", 2), ("ab1", 2)]);
    for (name, priority) in [("a", 1), ("b", 2), ("c", 0), ("d", 9)] {
        cluster.place(name, priority, [required(RACK, 1, 1)]);
    }
    assert_eq!(cluster.place("urgent", 5, [required(RACK, 2, 1)]), "");
    assert_eq!(
        Vec::from_iter(cluster.targets().into_iter().map(|it| it.0)),
        ["a", "b"]
    );
    cluster.evict_all_targets();
    assert_eq!(cluster.location("urgent"), "aa1=2");
}

#[test]
fn a_preemptor_keeps_the_room_of_its_targets_until_their_pods_have_gone() {
    let mut cluster = Cluster::with_nodes(&[("aa1", 2)]);
    cluster.place("low", 0, [required(RACK, 2, 1)]);
    cluster.bind("low-0", "aa1", 1, Some("low"));
    cluster.bind("low-1", "aa1", 1, Some("low"));
    cluster.place("urgent", 5, [required(RACK, 2, 1)]);
    cluster.enqueue("small", "other", 0, required(RACK, 1, 1));
    assert_eq!(cluster.evict_all_targets(), ["low"]);
    cluster.end_pod("low-0");
    assert!(cluster.running().is_empty());
    cluster.end_pod("low-1");
    assert_eq!(cluster.running(), ["urgent"]);
}

#[test]
fn room_that_was_kept_for_a_deleted_preemptor_goes_to_another_tree() {
    let mut cluster = Cluster::with_nodes(&[("aa1", 2)]);
    cluster.place("low", 0, [required(RACK, 1, 1)]);
    cluster.place("urgent", 5, [required(RACK, 2, 1)]);
    cluster.enqueue("small", "other", 0, required(RACK, 1, 1));
    cluster.write_reservations();
    assert_eq!(cluster.running(), ["low"]);
    cluster.finish("urgent");
    assert_eq!(cluster.running(), ["low", "small"]);
}

#[test]
fn freed_room_goes_to_the_highest_priority_of_any_tree() {
    let mut cluster = Cluster::with_nodes(&[("aa1", 1)]);
    cluster.place("first", 9, [required(RACK, 1, 1)]);
    cluster.enqueue("low", "other", 1, required(RACK, 1, 1));
    cluster.place("high", 2, [required(RACK, 1, 1)]);
    cluster.finish("first");
    assert_eq!(cluster.running(), ["high"]);
}

#[test]
fn a_delayed_placement_waits_for_nodes_and_then_takes_their_room() {
    let mut cluster = Cluster::with_nodes(&[]);
    let delaying = QueueSpec {
        delayed_flavors: vec!["f1".into()],
        ..ample()
    };
    cluster.scheduler.set_queue(&"q".into(), Some(delaying));
    assert_eq!(cluster.place("w", 0, [required(RACK, 2, 1)]), "");
    assert_eq!(cluster.second_pass("w", SecondPass::Delayed), None);
    cluster.enqueue("rival", "other", 9, required(RACK, 1, 1));
    cluster
        .scheduler
        .set_node(&"aa1".into(), Some(node("aa1", 2)));
    cluster.write_reservations();
    assert_eq!(
        show(&cluster.second_pass("w", SecondPass::Delayed).unwrap()[0]),
        "aa1=2"
    );
    assert_eq!(cluster.running(), ["w"]);
}

#[test]
fn a_leader_on_a_failed_node_stays_with_its_workers() {
    let mut cluster = Cluster::with_nodes(&[("aa1", 1), ("aa2", 4)]);
    let group = [
        in_group("leader", required(RACK, 1, 1)),
        in_group("workers", required(RACK, 2, 2)),
    ];
    assert_eq!(cluster.place("w", 0, group), "aa1=1 | aa2=2");
    for (name, cpus) in [("ab1", 1), ("aa3", 9)] {
        cluster
            .scheduler
            .set_node(&name.into(), Some(node(name, cpus)));
    }
    let replaced = cluster.second_pass("w", SecondPass::Replace("aa1".into()));
    assert_eq!(show(&replaced.unwrap()[0]), "aa3=1");
}
