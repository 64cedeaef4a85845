//! Generates a random plan: its features, its set-up, and then its operations.

mod actions;
mod administration;
mod answers;
mod faults;
pub mod features;
mod fleet;
mod job;
mod job_edits;
mod pod_template;
mod policies;
mod settings;
mod setup;
mod submissions;
mod workers;

use std::collections::BTreeSet;

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::IndexedRandom};

use kueue_conformance_checks::JobKind;

use features::{Coverage, Feature, Features};
use job::Job;
pub use pod_template::traits_in;

use super::plan::{Operation, Plan};
use crate::{run::FaultKind, suite::draft::Cells, util::version::Minor};

const CHECK: &str = "approval";
const PROVISIONING_CHECK: &str = "capacity";
const MULTIKUEUE_CHECK: &str = "fleet";
const COHORT: &str = "all";
const SUBCOHORTS: [&str; 2] = ["left", "right"];
const SPOT: &str = "spot";
const STEADY: &str = "steady";
const SPOT_TAINT: &str = "spot=true:NoSchedule";
const GPU: &str = "example.com/gpu";
const DEVICE_CLASS: &str = "gpu.example.com";
const CLAIM_TEMPLATES: [&str; 2] = ["one-gpu", "two-gpus"];
const CREDITS: &str = "example.com/credits";
const RUNTIME_CLASS: &str = "sandbox";
const LIMIT_RANGE: &str = "limits";
const WORKLOAD_CLASSES: [&str; 2] = ["routine", "urgent"];
const POD_CLASS: &str = "important";
const WORKERS: [&str; 2] = ["east", "west"];

/// What the target, the backend and the Kubernetes version support, and what the user asked for.
#[derive(Clone)]
pub struct Environment {
    pub capabilities: BTreeSet<String>,
    /// The custom job kinds that the target queues.
    pub job_kinds: Vec<&'static JobKind>,
    pub kubernetes: Minor,
    pub can_upgrade: bool,
    pub can_disturb_nodes: bool,
    /// Whether the plan will run on two targets, and so should leave little to chance.
    pub is_compared: bool,
    pub request_faults: Vec<FaultKind>,
    /// The feature that every plan has.
    pub required: Option<Feature>,
}

#[derive(Clone)]
struct Queue {
    name: &'static str,
    /// The flavors of its first resource group, which covers cpu.
    flavors: Vec<&'static str>,
    /// Whether the queue has a borrowing or lending limit, and so cannot leave its cohort.
    has_limit: bool,
    /// The worker clusters that have a queue with this name.
    workers: Vec<&'static str>,
}

/// The state of the generator. It never reads from a cluster, so the seed alone determines the
/// plans.
struct Generator {
    random: Xoshiro256PlusPlus,
    environment: Environment,
    features: Features,
    /// The features that the operation in the making uses.
    used: Features,
    queues: Vec<Queue>,
    local_queues: Vec<&'static str>,
    jobs: Vec<Job>,
    /// The nodes of the fleet.
    nodes: Vec<String>,
    /// Operations that undo or complete earlier ones.
    follow_ups: Vec<Operation>,
}

/// Generates a plan, and adds its features to `coverage`.
pub fn generate(
    seed: u64,
    number: u64,
    environment: &Environment,
    coverage: &mut Coverage,
) -> Plan {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed.rotate_left(32) ^ number);
    let mut generator = Generator {
        features: coverage.choose(&mut random, environment),
        random,
        environment: environment.clone(),
        used: Features::new(),
        queues: Vec::new(),
        local_queues: Vec::new(),
        jobs: Vec::new(),
        nodes: Vec::new(),
        follow_ups: Vec::new(),
    };
    // An action may be about a Job or pod that a later follow-up submits.
    let plan = generator.plan().without_dangling();
    coverage.add(&plan.features());
    plan
}

impl Generator {
    fn plan(&mut self) -> Plan {
        let mut operations = setup::operations(self);
        for _ in 0..self.between(2, 3) {
            operations.extend(self.attempt(submissions::submit));
        }
        let (pool, mut faults) = (actions::pool(self), faults::choose(self));
        let act = |generator: &mut Self, operations: &mut Vec<_>, count| {
            for _ in 0..count {
                operations.extend(faults::in_requests(generator));
                operations.push(actions::any(generator, &pool));
            }
        };
        let count = self.between(16, 30);
        act(self, &mut operations, count);
        // Some actions come between a fault's start and its end, and some after it.
        while let Some(fault) = faults.pop() {
            let (begin, end) = fault(self);
            operations.push(self.with_features(begin));
            let count = end.as_ref().map_or(0, |_| self.between(0, 3));
            act(self, &mut operations, count);
            operations.extend(end);
            let count = self.between(2, 5);
            act(self, &mut operations, count);
        }
        Plan(operations)
    }

    /// Generates an operation, unless the plan has nothing to apply it to.
    fn attempt(&mut self, action: actions::Action) -> Option<Operation> {
        self.used.clear();
        action(self).map(|operation| self.with_features(operation))
    }

    fn with_features(&mut self, mut operation: Operation) -> Operation {
        operation.features.append(&mut self.used);
        operation
    }

    fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// Returns true with the given probability if the plan has the feature, which then counts as used.
    fn uses(&mut self, feature: Feature, percent: u32) -> bool {
        let is_used = self.has(feature) && self.chance(percent);
        self.used.extend(is_used.then_some(feature));
        is_used
    }

    /// Like [`Self::uses`], for an operation that makes no sense without the feature.
    fn require(&mut self, feature: Feature) -> Option<()> {
        self.uses(feature, 100).then_some(())
    }

    fn is_capable(&self, capability: &str) -> bool {
        self.environment.capabilities.contains(capability)
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.random.random_ratio(percent, 100)
    }

    fn between(&mut self, least: u32, most: u32) -> u32 {
        self.random.random_range(least..=most)
    }

    fn one_of<T: Clone, const N: usize>(&mut self, choices: [T; N]) -> T {
        const { assert!(N > 0) };
        choices[self.random.random_range(0..N)].clone()
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> Option<T> {
        choices.choose(&mut self.random).cloned()
    }

    fn job(&mut self, suits: impl Fn(&Job) -> bool) -> Option<Job> {
        let job = self.pick(&Vec::from_iter(
            self.jobs.iter().filter(|it| suits(it)).cloned(),
        ))?;
        self.used.extend(job.form.feature());
        Some(job)
    }

    fn queue(&mut self) -> Option<Queue> {
        self.queues.choose(&mut self.random).cloned()
    }

    fn local_queue(&mut self) -> Option<&'static str> {
        self.local_queues.choose(&mut self.random).copied()
    }

    /// Adds a cell with the given probability, and returns whether it did.
    fn maybe_add_cell<const N: usize>(
        &mut self,
        percent: u32,
        row: &mut Cells,
        column: &str,
        choices: [&str; N],
    ) -> bool {
        let is_added = self.chance(percent);
        if is_added {
            row.push(cell(column, self.one_of(choices)));
        }
        is_added
    }
}

fn cell(column: &str, value: impl ToString) -> (String, String) {
    (column.to_owned(), value.to_string())
}
