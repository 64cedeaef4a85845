//! Generates the faults that are injected between users' actions.

use super::{Generator, WORKERS, features::Feature, job::Form};
use crate::{
    commands::explore::plan::{Operation, OperationKind},
    suite::draft::DraftStep,
};
use kueue_conformance_checks::kind;

/// Returns the operation that starts a fault and, if the fault lasts, the one that ends it.
pub type Fault = fn(&mut Generator) -> (Operation, Option<Operation>);

/// Chooses the faults of one plan. Most are rare, because the cluster cannot be reused after them.
pub fn choose(generator: &mut Generator) -> Vec<Fault> {
    let alone = !generator.has(Feature::MultiKueue);
    let outages = generator.has(Feature::Outages);
    let nodes = outages
        && alone
        && !generator.has(Feature::Topologies)
        && generator.environment.can_disturb_nodes;
    // A group keeps an evicted pod until it is replaced, so a drain would wait for ever.
    let has_groups = generator.has(Feature::PodGroups) || generator.has(Feature::StatefulSets);
    let candidates: [(bool, u32, Fault); 9] = [
        (true, if outages { 60 } else { 20 }, restart),
        (outages, 100, downtime),
        (outages && alone, 20, outage),
        (
            outages && alone && generator.environment.can_upgrade,
            15,
            upgrade,
        ),
        (nodes && !has_groups, 15, upgrade_nodes),
        (nodes, 15, lose_node),
        (
            generator.has(Feature::NodeFailures) && !has_groups,
            25,
            upgrade_fleet,
        ),
        (!alone, if outages { 100 } else { 40 }, lose_worker),
        (generator.has(Feature::WorkerEdits), 50, remove_kubeconfig),
    ];
    let mut chosen = Vec::new();
    for (is_possible, percent, fault) in candidates {
        if generator.chance(percent) && is_possible {
            chosen.insert(generator.between(0, chosen.len() as u32) as usize, fault);
        }
    }
    chosen
}

/// Sometimes returns a step that disturbs the manager's requests during the next action.
pub fn in_requests(generator: &mut Generator) -> Option<Operation> {
    let fault = generator.pick(&generator.environment.request_faults.clone())?;
    let has_pods = generator.jobs.iter().any(|it| it.form != Form::Job);
    let kinds = [kind::LOCAL_QUEUE]
        .into_iter()
        .chain(has_pods.then_some(kind::POD));
    let line = DraftStep::new(fault.draw(&mut generator.random, kinds));
    let operation = Operation::new(&format!("fault-{fault}"), OperationKind::RequestFault, line);
    generator.chance(20).then_some(Operation {
        settles: false,
        ..operation
    })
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

fn upgrade_fleet(_: &mut Generator) -> (Operation, Option<Operation>) {
    brief_fault("upgrade-fleet", "the fleet is upgraded rack by rack")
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

fn downtime(generator: &mut Generator) -> (Operation, Option<Operation>) {
    generator.used.insert(Feature::Outages);
    let steps = [
        "the implementation is killed",
        "the implementation is started",
    ];
    lasting_fault("restart", "manager", steps)
}

fn lose_node(generator: &mut Generator) -> (Operation, Option<Operation>) {
    let Some(job) = generator.job(|it| it.form == Form::Job) else {
        return restart(generator);
    };
    let loss = format!("a node of {} is lost", job.subject());
    let (begin, end) = lasting_fault("lose-node", "node", [&loss, "the lost nodes return"]);
    (begin.when(move |view| job.has_running_pod(view)), end)
}

fn remove_kubeconfig(generator: &mut Generator) -> (Operation, Option<Operation>) {
    let worker = generator.one_of(WORKERS);
    let [begin, end] =
        ["removed", "restored"].map(|it| format!("the kubeconfig of worker \"{worker}\" is {it}"));
    lasting_fault("remove-kubeconfig", worker, [&begin, &end])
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
