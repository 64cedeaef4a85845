//! Runs small random clusters until nothing changes. Targets take time to stop, and stop in any
//! order.

use std::thread;

use super::*;
use crate::{
    BorrowPolicy, FungibilityPolicy, FungibilityPreference,
    PreemptionStrategy::{LessThanInitialShare, LessThanOrEqualToFinalShare},
    QueueingStrategy, ReclaimPolicy, WithinQueuePolicy,
};

const CASES: u64 = 100_000;
const QUEUES: [&str; 4] = ["a", "b", "c", "d"];
const WORKLOADS: [&str; 8] = ["w0", "w1", "w2", "w3", "w4", "w5", "w6", "w7"];

/// A random number generator that, unlike proptest's, is fast in a debug build.
struct Rng(u64);

impl Rng {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = (self.0 ^ (self.0 >> 29))
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            .wrapping_add(1);
        (self.0 >> 33) as usize % bound
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }
}

struct Case {
    rng: Rng,
    cluster: Cluster,
    specs: Vec<QueueSpec>,
    resources: &'static [&'static str],
    evictions: usize,
}

impl Case {
    fn new(seed: u64) -> Self {
        let mut rng = Rng(seed);
        let strategies = rng.pick(&[
            &[][..],
            &[],
            &[LessThanOrEqualToFinalShare],
            &[LessThanInitialShare],
            &[LessThanOrEqualToFinalShare, LessThanInitialShare],
        ]);
        let settings = Settings {
            fair_sharing: (!strategies.is_empty()).then(|| strategies.to_vec()),
            ..Settings::default()
        };
        let (flavors, resources): (&[_], &[_]) = match rng.below(8) {
            0 => (&["f1", "f2"], &["cpu"]),
            1 => (&["f1"], &["cpu", "memory"]),
            _ => (&["f1"], &["cpu"]),
        };
        let group = Group {
            resources: resources.iter().map(|&name| name.into()).collect(),
            flavors: flavors.iter().map(|&name| name.into()).collect(),
        };
        let cohorts: &[_] = match rng.below(4) {
            0 => &["all", "left", "right"],
            _ => &["all"],
        };
        let specs = Vec::from_iter((0..rng.pick(&[2, 2, 3, 4])).map(|_| {
            let cohort = rng.pick(cohorts);
            random_queue(&mut rng, &group, cohort)
        }));
        let mut cluster = Cluster::new(settings, QUEUES.into_iter().zip(specs.clone()));
        cluster.requeues_assumed = rng.one_in(2);
        for &name in &cohorts[1..] {
            let member = random_member(&mut rng, &group, "all", &[0, 0, 0, 2]);
            cluster.scheduler.set_cohort(&name.into(), Some(member));
        }
        Self {
            rng,
            cluster,
            specs,
            resources,
            evictions: 0,
        }
    }

    fn submit(&mut self, name: &str) {
        let rng = &mut self.rng;
        let request = |&name: &&str| (name.into(), rng.pick(&[1, 1, 2, 2, 3, 4]));
        let mut pod_set = PodSetRequests {
            per_pod: self.resources.iter().map(request).collect(),
            ..pods(1, 0)
        };
        if rng.one_in(20) {
            (pod_set.count, pod_set.min_count) = (2, Some(1));
        }
        let queue = QUEUES[rng.below(self.specs.len())];
        (self.cluster).enqueue(name, queue, rng.pick(&[0, 1, 2]), pod_set);
    }

    /// Returns whether there was a target to stop.
    fn stop_a_target(&mut self) -> bool {
        let targets = self.cluster.targets();
        if !targets.is_empty() {
            self.evictions += 1;
            (self.cluster).requeue(&targets[self.rng.below(targets.len())].0);
        }
        !targets.is_empty()
    }

    fn run(&mut self) -> Result<(), String> {
        let workloads = &WORKLOADS[..self.rng.pick(&[3, 3, 4, 4, 5, 8])];
        for name in workloads {
            self.submit(name);
            if !self.rng.one_in(3) {
                self.cluster.write_reservations();
            }
            while self.rng.one_in(2) && self.stop_a_target() {}
        }
        self.cluster.write_reservations();
        while self.stop_a_target() {
            if self.evictions > 4 * workloads.len() {
                return Err("preemption does not end".into());
            }
        }
        match self
            .cluster
            .submitted
            .keys()
            .find(|key| self.should_have_reclaimed(key))
        {
            Some(key) => Err(format!("{key} has not reclaimed its queue's quota")),
            None => Ok(()),
        }
    }

    /// Whether a Workload is pending although its queue may always reclaim and has enough unused
    /// nominal quota.
    fn should_have_reclaimed(&self, key: &Key) -> bool {
        let Cluster {
            submitted, holding, ..
        } = &self.cluster;
        let Waiting {
            queue, requests, ..
        } = &submitted[key];
        let spec = &self.specs[QUEUES.iter().position(|name| **name == **queue).unwrap()];
        let has_room = |flavor: &Name| {
            requests.pod_sets[0]
                .per_pod
                .iter()
                .all(|(resource, amount)| {
                    let flavor_resource = FlavorResource {
                        flavor: flavor.clone(),
                        resource: resource.clone(),
                    };
                    let own = holding.values().filter(|it| it.queue == *queue);
                    let used: Amount = own.map(|it| it.usage.get(&flavor_resource)).sum();
                    used + amount * Amount::from(requests.pod_sets[0].count)
                        <= spec.member.quotas[&flavor_resource].nominal
                })
        };
        !holding.contains_key(key)
            && spec.preemption.reclaim_within_cohort == ReclaimPolicy::Any
            && spec.strategy == QueueingStrategy::BestEffortFIFO
            && spec.groups[0].flavors.iter().any(has_room)
    }
}

fn random_member(rng: &mut Rng, group: &Group, parent: &str, nominals: &[Amount]) -> Member {
    let mut quotas = BTreeMap::new();
    for flavor in &group.flavors {
        for resource in &group.resources {
            let nominal = rng.pick(nominals);
            let quota = Quota {
                nominal,
                borrowing_limit: rng.one_in(8).then(|| rng.pick(&[0, 1, 2])),
                lending_limit: rng.one_in(8).then(|| rng.pick(&[0, 1, 2]).min(nominal)),
            };
            let (flavor, resource) = (flavor.clone(), resource.clone());
            quotas.insert(FlavorResource { flavor, resource }, quota);
        }
    }
    Member {
        parent: Some(parent.into()),
        quotas,
        weight: rng.pick(&[1.0, 1.0, 1.0, 0.0, 0.5, 3.0]),
    }
}

fn random_queue(rng: &mut Rng, group: &Group, cohort: &str) -> QueueSpec {
    let mut spec = QueueSpec {
        member: random_member(rng, group, cohort, &[0, 1, 2, 3, 4]),
        groups: vec![group.clone()],
        active: true,
        ..QueueSpec::default()
    };
    if rng.one_in(6) {
        spec.strategy = QueueingStrategy::StrictFIFO;
    }
    let policy = &mut spec.preemption;
    policy.reclaim_within_cohort = rng.pick(&[
        ReclaimPolicy::Never,
        ReclaimPolicy::LowerPriority,
        ReclaimPolicy::Any,
        ReclaimPolicy::Any,
    ]);
    policy.within_cluster_queue = rng.pick(&[
        WithinQueuePolicy::Never,
        WithinQueuePolicy::LowerPriority,
        WithinQueuePolicy::LowerOrNewerEqualPriority,
    ]);
    if policy.reclaim_within_cohort != ReclaimPolicy::Never && rng.one_in(2) {
        policy.borrow_within_cohort.policy = BorrowPolicy::LowerPriority;
        policy.borrow_within_cohort.max_priority_threshold = rng.pick(&[None, Some(0)]);
    }
    let either = [
        FungibilityPolicy::MayStopSearch,
        FungibilityPolicy::TryNextFlavor,
    ];
    spec.fungibility.when_can_borrow = rng.pick(&either);
    spec.fungibility.when_can_preempt = rng.pick(&either);
    spec.fungibility.preference =
        rng.pick(&[None, Some(FungibilityPreference::PreemptionOverBorrowing)]);
    spec
}

/// Runs one case, and returns its number of evictions.
fn run(seed: u64) -> usize {
    let mut case = Case::new(seed);
    if let Err(error) = case.run() {
        panic!(
            "seed {seed}: {error}\n{}\n{:?}",
            case.cluster.describe(),
            case.specs
        );
    }
    case.evictions
}

#[test]
fn preemption_ends_and_leaves_no_quota_to_reclaim() {
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let evictions: usize = thread::scope(|scope| {
        let part =
            |first| scope.spawn(move || (first..CASES).step_by(threads).map(run).sum::<usize>());
        let parts = Vec::from_iter((0..threads as u64).map(part));
        parts.into_iter().map(|part| part.join().unwrap()).sum()
    });
    assert!(evictions as u64 > CASES / 10, "only {evictions} evictions");
}
