//! Compares placement with a search through every way to put pods on a small fleet.

use proptest::{prelude::*, test_runner::RngSeed};

use super::{topology::*, *};

const NODES: [&str; 7] = ["aa1", "aa2", "aa3", "ab1", "ba1", "ba2", "bb1"];
const LEVELS: [&str; 3] = [BLOCK, RACK, HOSTNAME];

/// The number of pods on each node.
type Counts = [i32; NODES.len()];
type Free = [Amount; NODES.len()];

fn by_domain(counts: &Counts, level: &str) -> Vec<i32> {
    let length = LEVELS.iter().position(|it| *it == level).unwrap() + 1;
    let mut totals = BTreeMap::<_, i32>::new();
    for (node, count) in NODES.iter().zip(counts).filter(|it| *it.1 > 0) {
        *totals.entry(&node[..length]).or_default() += count;
    }
    totals.into_values().collect()
}

/// Every way to put that many pods on the nodes, at most `most` on each.
fn spreads(pods: i32, most: &Counts) -> Vec<Counts> {
    let mut all = vec![[0; NODES.len()]];
    for node in 0..NODES.len() {
        let extend = |start: Counts| {
            (0..=most[node].min(pods - start.iter().sum::<i32>())).map(move |count| {
                let mut longer = start;
                longer[node] = count;
                longer
            })
        };
        all = all.into_iter().flat_map(extend).collect();
    }
    all.retain(|it| it.iter().sum::<i32>() == pods);
    all
}

fn meets(pods: &PodSetRequests, counts: &Counts) -> bool {
    let request = pods.topology.as_ref().unwrap();
    let is_whole = |layer: &Slices| {
        by_domain(counts, &layer.level)
            .iter()
            .all(|it| it % layer.size == 0)
    };
    request.slices.iter().all(is_whole)
        && !matches!(&request.constraint, Constraint::Required(level) if by_domain(counts, level).len() > 1)
}

fn holding(free: &Free, pods: &PodSetRequests) -> Counts {
    free.map(|it| (it.max(0) / pods.on_node[0].1) as i32)
}

fn valid(pods: &PodSetRequests, free: &Free) -> Vec<Counts> {
    let mut all = spreads(pods.count, &holding(free, pods));
    all.retain(|it| meets(pods, it));
    all
}

fn counts_of(assignment: &TopologyAssignment) -> Counts {
    NODES.map(|node| {
        assignment
            .domains
            .iter()
            .filter(|it| &*it.0[0] == node)
            .map(|it| it.1)
            .sum()
    })
}

fn plus(left: &Counts, right: &Counts) -> Counts {
    std::array::from_fn(|node| left[node] + right[node])
}

fn after(free: &Free, pods: &PodSetRequests, counts: &Counts) -> Free {
    std::array::from_fn(|node| free[node] - Amount::from(counts[node]) * pods.on_node[0].1)
}

fn fleet(free: &Free) -> Cluster {
    Cluster::with_nodes(&Vec::from_iter(NODES.into_iter().zip(*free)))
}

fn capacities() -> impl Strategy<Value = Free> {
    prop::array::uniform(0..7_i128)
}

fn pod_sets() -> impl Strategy<Value = PodSetRequests> {
    let layers = prop::array::uniform3(prop::option::weighted(0.35, 1..3));
    (0..3, 0..3_usize, layers, 1..4, 1..3_i128).prop_map(|(mode, depth, layers, count, each)| {
        let (constraint, widest) = match mode {
            0 => (Constraint::Unconstrained, 0),
            1 => (Constraint::Preferred(LEVELS[depth].to_owned()), depth),
            _ => (Constraint::Required(LEVELS[depth].to_owned()), depth),
        };
        let (mut size, mut slices) = (1, Vec::new());
        for (level, factor) in LEVELS.into_iter().zip(layers).skip(widest).rev() {
            size *= factor.unwrap_or(1);
            slices.splice(..0, factor.map(|_| (level, size)));
        }
        asking(
            constraint,
            &slices,
            pods(size * if size > 2 { count / 2 + 1 } else { count }, each),
        )
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(21), ..ProptestConfig::default() })]

    /// Each Workload sees the counts that those before it have left, so this also tests their upkeep.
    #[test]
    fn a_pod_set_is_placed_exactly_if_it_can_be(mut free in capacities(), steps in prop::collection::vec((pod_sets(), 0..7_usize, 0..3_i128), 1..5)) {
        let (mut cluster, mut capacity) = (fleet(&free), free);
        for (index, (pods, changed, more)) in steps.into_iter().enumerate() {
            let (name, possible) = (index.to_string(), valid(&pods, &free));
            cluster.place(&name, 0, [pods.clone()]);
            match cluster.assignments(&name).first().map(|it| counts_of(it)) {
                None => prop_assert!(possible.is_empty(), "{possible:?}"),
                Some(found) => {
                    prop_assert!(possible.contains(&found), "{found:?}");
                    if let Constraint::Preferred(level) = &pods.topology.as_ref().unwrap().constraint {
                        for wider in &LEVELS[..=LEVELS.iter().position(|it| it == level).unwrap()] {
                            let is_compact = |it| by_domain(it, wider).len() == 1;
                            prop_assert_eq!(is_compact(&found), possible.iter().any(is_compact));
                        }
                    }
                    free = after(&free, &pods, &found);
                }
            }
            if possible.is_empty() || more == 0 {
                cluster.assignments(&name).iter().for_each(|it| free = after(&free, &pods, &counts_of(it).map(|it| -it)));
                cluster.finish(&name);
            }
            (free[changed], capacity[changed]) = (free[changed] + more, capacity[changed] + more);
            cluster.scheduler.set_node(&NODES[changed].into(), Some(node(NODES[changed], capacity[changed])));
        }
    }

    #[test]
    fn a_leader_and_its_workers_are_placed_exactly_if_they_can_be(free in capacities(), depth in 0..3_usize, count in 1..5, sizes in (1..5_i128, 1..4_i128)) {
        let level = LEVELS[depth];
        let (leader, workers) = (in_group("leader", required(level, 1, sizes.0)), in_group("workers", required(level, count, sizes.1)));
        let mut possible = Vec::new();
        for first in valid(&leader, &free) {
            let rest = valid(&workers, &after(&free, &leader, &first)).into_iter();
            possible.extend(rest.filter(|it| by_domain(&plus(&first, it), level).len() == 1).map(|it| vec![first, it]));
        }
        let mut cluster = fleet(&free);
        cluster.place("w", 0, [leader, workers]);
        let found = Vec::from_iter(cluster.assignments("w").iter().map(|it| counts_of(it)));
        prop_assert!(if found.is_empty() { possible.is_empty() } else { possible.contains(&found) }, "{found:?}");
    }

    #[test]
    fn a_failed_node_is_replaced_exactly_if_it_can_be(free in capacities(), pods in pod_sets(), pick in any::<prop::sample::Index>(), is_deleted in any::<bool>()) {
        let mut cluster = fleet(&free);
        cluster.place("w", 0, [pods.clone()]);
        let Some(mut kept) = cluster.assignments("w").first().map(|it| counts_of(it)) else { return Ok(()) };
        let failed = *pick.get(&Vec::from_iter((0..NODES.len()).filter(|it| kept[*it] > 0)));
        let mut left = after(&free, &pods, &kept);
        left[failed] = 0;
        let added = spreads(std::mem::take(&mut kept[failed]), &holding(&left, &pods));
        let possible = Vec::from_iter(added.iter().map(|it| plus(&kept, it)).filter(|it| meets(&pods, it)));
        if is_deleted {
            cluster.scheduler.set_node(&NODES[failed].into(), None);
        }
        match cluster.second_pass("w", SecondPass::Replace(NODES[failed].into())) {
            None => prop_assert!(possible.is_empty(), "{possible:?}"),
            Some(found) => prop_assert!(possible.contains(&counts_of(&found[0])), "{found:?}"),
        }
    }
}
