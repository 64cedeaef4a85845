//! Generates a random plan: first its queues, then its operations.

use std::collections::BTreeSet;

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::IndexedRandom};

use super::{
    actions, faults,
    plan::{Operation, OperationKind, Plan},
};
use crate::{
    suite::draft::{Cells, DraftStep},
    util::version::Minor,
};

pub const CHECK: &str = "approval";
pub const COHORT: &str = "all";
pub const SPOT: &str = "spot";
pub const SPOT_LABEL: &str = "pool=spot";
pub const SPOT_TAINT: &str = "spot=true:NoSchedule";
pub const WORKERS: [&str; 2] = ["east", "west"];
const QUEUES: [&str; 3] = ["red", "green", "blue"];

/// What the target, the backend and the Kubernetes version support.
#[derive(Clone)]
pub struct Environment {
    pub capabilities: BTreeSet<String>,
    pub kubernetes: Minor,
    pub can_upgrade: bool,
    pub can_disturb_nodes: bool,
}

#[derive(Clone)]
pub struct Queue {
    pub name: &'static str,
    pub flavors: Vec<&'static str>,
    /// Whether the queue has a borrowing or lending limit, and so cannot leave its cohort.
    pub has_limit: bool,
    /// The worker clusters that have a queue with this name.
    pub workers: Vec<&'static str>,
}

#[derive(Clone)]
pub struct Job {
    pub name: String,
    pub workers: Vec<&'static str>,
    pub may_shrink: bool,
    /// Whether a failed pod is replaced. That happens after a back-off which no plan waits for.
    pub retries: bool,
}

/// The state of the generator. It never reads from a cluster, so the seed alone determines the
/// plan.
pub struct Generator {
    random: Xoshiro256PlusPlus,
    pub environment: Environment,
    pub queues: Vec<Queue>,
    pub local_queues: Vec<&'static str>,
    pub jobs: Vec<Job>,
    pub has_spot: bool,
    pub has_check: bool,
    pub has_workers: bool,
    /// Operations that undo earlier ones.
    pub undo_operations: Vec<Operation>,
}

pub fn generate(seed: u64, number: u64, environment: &Environment) -> Plan {
    let mut generator = Generator {
        random: Xoshiro256PlusPlus::seed_from_u64(seed.rotate_left(32) ^ number),
        environment: environment.clone(),
        queues: Vec::new(),
        local_queues: Vec::new(),
        jobs: Vec::new(),
        has_spot: false,
        has_check: false,
        has_workers: false,
        undo_operations: Vec::new(),
    };
    let mut operations = generator.setup();
    operations.extend(actions::submit(&mut generator));
    let (action_pool, mut faults) = (
        actions::action_pool(&mut generator),
        faults::choose(&mut generator),
    );
    // Some actions come before each fault, and some between its start and its end.
    loop {
        for _ in 0..generator.between(3, 9) {
            operations.push(actions::any(&mut generator, &action_pool));
        }
        let Some(fault) = faults.pop() else {
            return Plan(operations);
        };
        let (begin, end) = fault(&mut generator);
        operations.push(begin);
        for _ in 0..end.as_ref().map_or(0, |_| generator.between(0, 3)) {
            operations.push(actions::any(&mut generator, &action_pool));
        }
        operations.extend(end);
    }
}

impl Generator {
    pub fn chance(&mut self, percent: u32) -> bool {
        self.random.random_ratio(percent, 100)
    }

    pub fn between(&mut self, least: u32, most: u32) -> u32 {
        self.random.random_range(least..=most)
    }

    pub fn one_of<T: Clone, const N: usize>(&mut self, choices: [T; N]) -> T {
        const { assert!(N > 0) };
        choices[self.random.random_range(0..N)].clone()
    }

    pub fn job(&mut self) -> Option<Job> {
        self.jobs.choose(&mut self.random).cloned()
    }

    pub fn queue(&mut self) -> Option<Queue> {
        self.queues.choose(&mut self.random).cloned()
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> Option<T> {
        choices.choose(&mut self.random).cloned()
    }

    /// Returns true with the given probability, and only if the target has the capability.
    pub fn chance_if_capable(&mut self, capability: &str, percent: u32) -> bool {
        self.chance(percent) && self.environment.capabilities.contains(capability)
    }

    /// Adds a cell with the given probability, and returns whether it did.
    pub fn maybe_add_cell<const N: usize>(
        &mut self,
        percent: u32,
        row: &mut Cells,
        column: &'static str,
        choices: [&str; N],
    ) -> bool {
        let is_added = self.chance(percent);
        if is_added {
            row.push((column, self.one_of(choices).to_owned()));
        }
        is_added
    }

    fn setup(&mut self) -> Vec<Operation> {
        let mut lines = Vec::new();
        self.has_workers = self.chance_if_capable("multikueue", 10)
            && self.environment.kubernetes >= Minor::new(1, 32);
        self.has_spot = !self.has_workers && self.chance(35);
        self.has_check = !self.has_workers && self.chance_if_capable("admission-checks", 30);
        let count = if self.has_workers {
            1
        } else {
            self.one_of([1, 1, 2, 2, 3])
        };
        let shares = count > 1 && self.chance_if_capable("cohorts", 80);
        if shares && self.chance_if_capable("fair-sharing", 15) {
            lines.push(configuration(
                "fairSharing: {preemptionStrategies: [LessThanOrEqualToFinalShare, LessThanInitialShare]}",
            ));
        }
        if self.has_workers {
            let workers = WORKERS.join(", ");
            lines.extend([
                configuration("multiKueue: {workerLostTimeout: 5s, gcInterval: 2s}"),
                DraftStep::new(format!("the workers \"{workers}\"")),
                DraftStep::new(format!("a MultiKueue check \"fleet\" over \"{workers}\"")),
            ]);
        }
        if self.has_spot {
            let mut row = vec![
                ("name", SPOT.to_owned()),
                ("node labels", SPOT_LABEL.to_owned()),
            ];
            self.maybe_add_cell(50, &mut row, "taints", [SPOT_TAINT]);
            self.maybe_add_cell(30, &mut row, "tolerations", [SPOT_TAINT]);
            lines.push(DraftStep::rows("these flavors:", &[row]));
        }
        if self.has_check {
            lines.push(DraftStep::new(format!("an external check \"{CHECK}\"")));
        }
        let rows: Vec<_> = (QUEUES.into_iter().take(count))
            .flat_map(|name| self.queue_rows(name, shares))
            .collect();
        lines.push(DraftStep::rows("these queues:", &rows));
        if shares && self.chance_if_capable("cohort-trees", 25) {
            let row = vec![
                ("name", COHORT.to_owned()),
                ("cpu", self.between(1, 3).to_string()),
            ];
            lines.push(DraftStep::rows("these cohorts:", &[row]));
        }
        for Queue { name, workers, .. } in &self.queues {
            let on = |worker| format!("a queue \"{name}\" with 100 cpu on worker \"{worker}\"");
            lines.extend(workers.iter().map(on).map(DraftStep::new));
        }
        let setup = |line| Operation::new("set-up", OperationKind::Setup, line);
        lines.into_iter().map(setup).collect()
    }

    fn queue_rows(&mut self, name: &'static str, shares: bool) -> Vec<Cells> {
        let flavors = match self.has_spot {
            true => self.one_of([vec![SPOT], vec!["default", SPOT], vec![SPOT, "default"]]),
            false => vec!["default"],
        };
        let mut rows: Vec<Cells> = Vec::new();
        for flavor in &flavors {
            let mut row = vec![
                ("name", name.to_owned()),
                ("cpu", self.between(1, 4).to_string()),
            ];
            row.extend((*flavor == SPOT).then(|| ("flavor", SPOT.to_owned())));
            rows.push(row);
        }
        let (mut has_limit, first) = (false, &mut rows[0]);
        if shares {
            first.push(("cohort", COHORT.to_owned()));
            self.maybe_add_cell(40, first, "reclaim", ["Any", "LowerPriority"]);
            has_limit |= self.maybe_add_cell(15, first, "borrowing limit", ["0", "1"]);
            has_limit |= self.maybe_add_cell(15, first, "lending limit", ["0", "1"]);
        }
        self.maybe_add_cell(15, first, "strategy", ["StrictFIFO"]);
        self.maybe_add_cell(50, first, "preemption", ["LowerPriority"]);
        let mut workers = Vec::new();
        if self.has_workers {
            first.push(("checks", "fleet".to_owned()));
            workers = self.one_of([WORKERS[..1].to_vec(), WORKERS.to_vec()]);
        } else if self.has_check {
            self.maybe_add_cell(80, first, "checks", [CHECK]);
        }
        self.local_queues.push(name);
        self.queues.push(Queue {
            name,
            flavors,
            has_limit,
            workers,
        });
        rows
    }
}

fn configuration(yaml: &str) -> DraftStep {
    DraftStep {
        doc: vec![yaml.to_owned()],
        ..DraftStep::new("the implementation is configured with:")
    }
}
