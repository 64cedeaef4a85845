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
struct Dice(u64);

impl Dice {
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
    dice: Dice,
    cluster: Cluster,
    specs: Vec<QueueSpec>,
    resources: &'static [&'static str],
    evictions: usize,
}

impl Case {
    fn new(seed: u64) -> Self {
        let mut dice = Dice(seed);
        let strategies = dice.pick(&[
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
        let (flavors, resources): (&[_], &[_]) = match dice.below(8) {
            0 => (&["f1", "f2"], &["cpu"]),
            1 => (&["f1"], &["cpu", "memory"]),
            _ => (&["f1"], &["cpu"]),
        };
        let group = Group {
            resources: resources.iter().map(|&name| name.into()).collect(),
            flavors: flavors.iter().map(|&name| name.into()).collect(),
        };
        let cohorts: &[_] = match dice.below(4) {
            0 => &["all", "left", "right"],
            _ => &["all"],
        };
        let specs = Vec::from_iter((0..dice.pick(&[2, 2, 3, 4])).map(|_| {
            let cohort = dice.pick(cohorts);
            random_queue(&mut dice, &group, cohort)
        }));
        let mut cluster = Cluster::new(settings, QUEUES.into_iter().zip(specs.clone()));
        cluster.takes_back = dice.one_in(2);
        for &name in &cohorts[1..] {
            let member = random_member(&mut dice, &group, "all", &[0, 0, 0, 2]);
            cluster.scheduler.set_cohort(&name.into(), Some(member));
        }
        Self {
            dice,
            cluster,
            specs,
            resources,
            evictions: 0,
        }
    }

    fn submit(&mut self, name: &str) {
        let dice = &mut self.dice;
        let request = |&name: &&str| (name.into(), dice.pick(&[1, 1, 2, 2, 3, 4]));
        let mut pod_set = PodSetRequests {
            per_pod: self.resources.iter().map(request).collect(),
            ..pods(1, 0)
        };
        if dice.one_in(20) {
            (pod_set.count, pod_set.min_count) = (2, Some(1));
        }
        let queue = QUEUES[dice.below(self.specs.len())];
        (self.cluster).enqueue(name, queue, dice.pick(&[0, 1, 2]), pod_set);
    }

    /// Returns whether there was a target to stop.
    fn stop_a_victim(&mut self) -> bool {
        let victims = self.cluster.victims();
        if !victims.is_empty() {
            self.evictions += 1;
            (self.cluster).requeue(&victims[self.dice.below(victims.len())].0);
        }
        !victims.is_empty()
    }

    fn play(&mut self) -> Result<(), String> {
        let workloads = &WORKLOADS[..self.dice.pick(&[3, 3, 4, 4, 5, 8])];
        for name in workloads {
            self.submit(name);
            if !self.dice.one_in(3) {
                self.cluster.write_reservations();
            }
            while self.dice.one_in(2) && self.stop_a_victim() {}
        }
        self.cluster.write_reservations();
        while self.stop_a_victim() {
            if self.evictions > 4 * workloads.len() {
                return Err("preemption does not end".into());
            }
        }
        match self
            .cluster
            .asked
            .keys()
            .find(|key| self.is_owed_quota(key))
        {
            Some(key) => Err(format!("{key} has not reclaimed its queue's quota")),
            None => Ok(()),
        }
    }

    /// Whether a Workload is pending although its queue may always reclaim and has enough unused
    /// nominal quota.
    fn is_owed_quota(&self, key: &Key) -> bool {
        let Cluster { asked, holding, .. } = &self.cluster;
        let Waiting { queue, demand, .. } = &asked[key];
        let spec = &self.specs[QUEUES.iter().position(|name| **name == **queue).unwrap()];
        let has_room = |flavor: &Name| {
            demand.pod_sets[0].per_pod.iter().all(|(resource, amount)| {
                let slot = FlavorResource {
                    flavor: flavor.clone(),
                    resource: resource.clone(),
                };
                let own = holding.values().filter(|it| it.queue == *queue);
                let used: Amount = own.map(|it| it.usage.get(&slot)).sum();
                used + amount * Amount::from(demand.pod_sets[0].count)
                    <= spec.member.quotas[&slot].nominal
            })
        };
        !holding.contains_key(key)
            && spec.preemption.reclaim_within_cohort == ReclaimPolicy::Any
            && spec.strategy == QueueingStrategy::BestEffortFIFO
            && spec.groups[0].flavors.iter().any(has_room)
    }
}

fn random_member(dice: &mut Dice, group: &Group, parent: &str, nominals: &[Amount]) -> Member {
    let mut quotas = BTreeMap::new();
    for flavor in &group.flavors {
        for resource in &group.resources {
            let nominal = dice.pick(nominals);
            let quota = Quota {
                nominal,
                borrowing_limit: dice.one_in(8).then(|| dice.pick(&[0, 1, 2])),
                lending_limit: dice.one_in(8).then(|| dice.pick(&[0, 1, 2]).min(nominal)),
            };
            let (flavor, resource) = (flavor.clone(), resource.clone());
            quotas.insert(FlavorResource { flavor, resource }, quota);
        }
    }
    Member {
        parent: Some(parent.into()),
        quotas,
        weight: dice.pick(&[1.0, 1.0, 1.0, 0.0, 0.5, 3.0]),
    }
}

fn random_queue(dice: &mut Dice, group: &Group, cohort: &str) -> QueueSpec {
    let mut spec = QueueSpec {
        member: random_member(dice, group, cohort, &[0, 1, 2, 3, 4]),
        groups: vec![group.clone()],
        active: true,
        ..QueueSpec::default()
    };
    if dice.one_in(6) {
        spec.strategy = QueueingStrategy::StrictFIFO;
    }
    let policy = &mut spec.preemption;
    policy.reclaim_within_cohort = dice.pick(&[
        ReclaimPolicy::Never,
        ReclaimPolicy::LowerPriority,
        ReclaimPolicy::Any,
        ReclaimPolicy::Any,
    ]);
    policy.within_cluster_queue = dice.pick(&[
        WithinQueuePolicy::Never,
        WithinQueuePolicy::LowerPriority,
        WithinQueuePolicy::LowerOrNewerEqualPriority,
    ]);
    if policy.reclaim_within_cohort != ReclaimPolicy::Never && dice.one_in(2) {
        policy.borrow_within_cohort.policy = BorrowPolicy::LowerPriority;
        policy.borrow_within_cohort.max_priority_threshold = dice.pick(&[None, Some(0)]);
    }
    let either = [
        FungibilityPolicy::MayStopSearch,
        FungibilityPolicy::TryNextFlavor,
    ];
    spec.fungibility.when_can_borrow = dice.pick(&either);
    spec.fungibility.when_can_preempt = dice.pick(&either);
    spec.fungibility.preference =
        dice.pick(&[None, Some(FungibilityPreference::PreemptionOverBorrowing)]);
    spec
}

/// Runs one case, and returns its number of evictions.
fn play(seed: u64) -> usize {
    let mut case = Case::new(seed);
    if let Err(fault) = case.play() {
        panic!(
            "seed {seed}: {fault}\n{}\n{:?}",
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
            |first| scope.spawn(move || (first..CASES).step_by(threads).map(play).sum::<usize>());
        let parts = Vec::from_iter((0..threads as u64).map(part));
        parts.into_iter().map(|part| part.join().unwrap()).sum()
    });
    assert!(evictions as u64 > CASES / 10, "only {evictions} evictions");
}
