//! Generates the faults that are injected between users' actions.

use super::{
    actions::has_running_pod,
    generator::{Generator, WORKERS},
    plan::{Operation, OperationKind},
};
use crate::suite::draft::DraftStep;

/// Returns the operation that starts a fault and, if the fault lasts, the one that ends it.
pub type Fault = fn(&mut Generator) -> (Operation, Option<Operation>);

/// Chooses the faults of one plan. Most are rare, because the cluster cannot be reused after them.
pub fn choose(generator: &mut Generator) -> Vec<Fault> {
    let alone = !generator.has_workers;
    let nodes = alone && generator.environment.can_disturb_nodes;
    let candidates: [(bool, u32, Fault); 8] = [
        (true, 45, restart),
        (true, 25, downtime),
        (alone, 6, outage),
        (alone && generator.environment.can_upgrade, 5, upgrade),
        (nodes, 5, upgrade_nodes),
        (nodes, 5, lose_node),
        (!alone, 80, lose_worker),
        (!alone, 40, lose_worker),
    ];
    let mut chosen = Vec::new();
    for (is_possible, percent, fault) in candidates {
        if generator.chance(percent) && is_possible {
            chosen.insert(generator.between(0, chosen.len() as u32) as usize, fault);
        }
    }
    chosen
}

fn brief_fault(name: &'static str, text: &str) -> (Operation, Option<Operation>) {
    (
        Operation::new(name, OperationKind::BriefFault, DraftStep::new(text)),
        None,
    )
}

fn restart(_: &mut Generator) -> (Operation, Option<Operation>) {
    brief_fault("restart", "the implementation is killed and restarted")
}

fn outage(generator: &mut Generator) -> (Operation, Option<Operation>) {
    let length = generator.one_of(["", " after 3 seconds"]);
    brief_fault("outage", &format!("the API server is restarted{length}"))
}

fn upgrade(_: &mut Generator) -> (Operation, Option<Operation>) {
    brief_fault("upgrade", "the control plane is upgraded")
}

fn upgrade_nodes(_: &mut Generator) -> (Operation, Option<Operation>) {
    brief_fault("upgrade-nodes", "the nodes are upgraded")
}

/// Both operations have the same name, because a finding is about the pair.
fn lasting_fault(
    name: &'static str,
    what: &'static str,
    [begin, end]: [&str; 2],
) -> (Operation, Option<Operation>) {
    (
        Operation::new(name, OperationKind::FaultStart(what), DraftStep::new(begin)),
        Some(Operation::new(
            name,
            OperationKind::FaultEnd(what),
            DraftStep::new(end),
        )),
    )
}

fn downtime(_: &mut Generator) -> (Operation, Option<Operation>) {
    let steps = [
        "the implementation is killed",
        "the implementation is started",
    ];
    lasting_fault("restart", "manager", steps)
}

fn lose_node(generator: &mut Generator) -> (Operation, Option<Operation>) {
    let job = generator.job().map(|job| job.name).unwrap_or_default();
    let loss = format!("a node of Job \"{job}\" is lost");
    let (begin, end) = lasting_fault("lose-node", "node", [&loss, "the lost nodes return"]);
    (begin.when(move |view| has_running_pod(view, &job)), end)
}

fn lose_worker(generator: &mut Generator) -> (Operation, Option<Operation>) {
    let worker = generator.one_of(WORKERS);
    let timing = generator.one_of(["resets its connections", "stops answering"]);
    // One duration is below the plan's workerLostTimeout, and one is above it.
    let length = generator.one_of([1, 8]);
    let loss = format!("worker \"{worker}\" {timing}");
    let recovery = format!("worker \"{worker}\" returns after {length} seconds");
    lasting_fault("lose-worker", worker, [&loss, &recovery])
}
