//! What goes wrong under the users' actions.

use super::{
    actions::has_running_pod,
    generator::{Generator, WORKERS},
    plan::{Move, Part},
};
use crate::suite::draft::Line;

/// Gives the move that begins it, and the one that ends it if it lasts.
pub type Fault = fn(&mut Generator) -> (Move, Option<Move>);

/// The faults of one plan. Most cost a new cluster, so they are rare.
pub fn choose(world: &mut Generator) -> Vec<Fault> {
    let alone = !world.has_workers;
    let nodes = alone && world.means.can_disturb_nodes;
    let candidates: [(bool, u32, Fault); 8] = [
        (true, 45, restart),
        (true, 25, downtime),
        (alone, 6, outage),
        (alone && world.means.can_upgrade, 5, upgrade),
        (nodes, 5, upgrade_nodes),
        (nodes, 5, lose_node),
        (!alone, 80, lose_worker),
        (!alone, 40, lose_worker),
    ];
    let mut chosen = Vec::new();
    for (is_possible, percent, fault) in candidates {
        if world.chance(percent) && is_possible {
            chosen.insert(world.between(0, chosen.len() as u32) as usize, fault);
        }
    }
    chosen
}

fn jolt(name: &'static str, text: &str) -> (Move, Option<Move>) {
    (Move::new(name, Part::Jolt, Line::new(text)), None)
}

fn restart(_: &mut Generator) -> (Move, Option<Move>) {
    jolt("restart", "the implementation is killed and restarted")
}

fn outage(world: &mut Generator) -> (Move, Option<Move>) {
    let length = world.one_of(["", " after 3 seconds"]);
    jolt("outage", &format!("the API server is restarted{length}"))
}

fn upgrade(_: &mut Generator) -> (Move, Option<Move>) {
    jolt("upgrade", "the control plane is upgraded")
}

fn upgrade_nodes(_: &mut Generator) -> (Move, Option<Move>) {
    jolt("upgrade-nodes", "the nodes are upgraded")
}

/// Both moves have one name, since it is the pair that a finding is about.
fn lasting(
    name: &'static str,
    what: &'static str,
    [begin, end]: [&str; 2],
) -> (Move, Option<Move>) {
    (
        Move::new(name, Part::Breaks(what), Line::new(begin)),
        Some(Move::new(name, Part::Mends(what), Line::new(end))),
    )
}

fn downtime(_: &mut Generator) -> (Move, Option<Move>) {
    let steps = [
        "the implementation is killed",
        "the implementation is started",
    ];
    lasting("restart", "manager", steps)
}

fn lose_node(world: &mut Generator) -> (Move, Option<Move>) {
    let job = world.job().map(|job| job.name).unwrap_or_default();
    let loss = format!("a node of Job \"{job}\" is lost");
    let (begin, end) = lasting("lose-node", "node", [&loss, "the lost nodes return"]);
    (begin.when(move |view| has_running_pod(view, &job)), end)
}

fn lose_worker(world: &mut Generator) -> (Move, Option<Move>) {
    let worker = world.one_of(WORKERS);
    let timing = world.one_of(["resets its connections", "stops answering"]);
    // Below and above the plan's workerLostTimeout.
    let length = world.one_of([1, 8]);
    let loss = format!("worker \"{worker}\" {timing}");
    let recovery = format!("worker \"{worker}\" returns after {length} seconds");
    lasting("lose-worker", worker, [&loss, &recovery])
}
