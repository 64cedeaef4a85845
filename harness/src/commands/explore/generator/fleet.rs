//! Generates a fleet, the requests for its topology, and what happens to its nodes.

use serde_json::{Value, json};

use super::{GPU, Generator, actions::Action, cell, features::Feature};
use crate::{
    commands::explore::plan::{Operation, OperationKind},
    steps::parse::{table::Row, topology},
    suite::draft::{Cells, DraftStep},
    world::View,
};
use kueue_conformance_checks::{Object, kind, label, topology::room::Room};

pub const ACTIONS: [(usize, Action); 7] = [
    (3, add_node),
    (3, cordon),
    (2, taint),
    (3, add_foreign_pod),
    (5, fail_node),
    (3, delete_node),
    (2, evict),
];

const TAINTS: [&str; 2] = ["repair=yes:NoSchedule", "repair=yes:NoExecute"];

pub fn set_up(generator: &mut Generator) -> Option<Vec<DraftStep>> {
    generator.require(Feature::Topologies)?;
    let rows = Vec::from_iter((0..generator.between(3, 6)).map(|_| new_node(generator)));
    Some(vec![DraftStep::rows("a fleet of these nodes:", &rows)])
}

fn new_node(generator: &mut Generator) -> Cells {
    let (block, rack) = generator.one_of([("b1", "r1"), ("b1", "r1"), ("b1", "r2"), ("b2", "r1")]);
    let name = format!("n{}", generator.nodes.len() + 1);
    let cpu = generator.one_of(["1", "2", "2", "3", "4"]);
    let mut row = vec![
        cell("name", &name),
        cell("block", block),
        cell("rack", rack),
        cell("cpu", cpu),
    ];
    if generator.has(Feature::Devices) {
        row.extend([cell("memory", "4Gi"), cell(GPU, generator.between(0, 2))]);
    }
    generator.maybe_add_cell(10, &mut row, "pods", ["1", "2"]);
    generator.nodes.push(name);
    row
}

/// The cells with which that many pods ask for a topology.
pub fn request(generator: &mut Generator, pods: u32) -> Cells {
    let mut row = Cells::new();
    if generator.uses(Feature::Topologies, 80) {
        let wishes = [
            "required node",
            "required rack",
            "required rack",
            "required block",
            "preferred node",
            "preferred rack",
            "unconstrained",
        ];
        let wish = generator.one_of(wishes);
        row.push(cell("topology", wish));
        if pods == 4 && !wish.ends_with("node") && wish != "unconstrained" {
            generator.maybe_add_cell(
                50,
                &mut row,
                "slices",
                ["2 per node", "2 per rack", "4 per rack, 2 per node"],
            );
        }
    }
    row
}

/// Makes a pod template ask for a topology, or for none.
pub fn annotate(generator: &mut Generator, mut template: Value) -> Option<Value> {
    topology::annotate(&mut template, &Row::of(request(generator, 1))).ok()?;
    Some(template)
}

fn on_node(
    node: &str,
    name: &str,
    text: String,
    applies: impl Fn(&View, &Value) -> bool + 'static,
) -> Operation {
    let node = node.to_owned();
    let operation = Operation::new(name, OperationKind::ClusterEvent, DraftStep::new(text));
    operation.when(move |view| {
        view.get(kind::NODE, &node)
            .is_ok_and(|it| applies(view, it))
    })
}

/// Returns the first of two opposite changes of a node, and saves the other.
fn there_and_back(generator: &mut Generator, changes: [(&str, &str); 2]) -> Option<Operation> {
    let node = generator.pick(&generator.nodes.clone())?;
    let [now, later] = changes.map(|(name, what)| {
        on_node(
            &node,
            name,
            format!("the node \"{node}\" {what}"),
            |_, _| true,
        )
    });
    generator.follow_ups.push(later);
    Some(now)
}

fn add_node(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::Topologies)?;
    let line = DraftStep::rows("these nodes join the fleet:", &[new_node(generator)]);
    Some(Operation::new(
        "add-node",
        OperationKind::ClusterEvent,
        line,
    ))
}

fn cordon(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::Topologies)?;
    there_and_back(
        generator,
        [("cordon", "is cordoned"), ("uncordon", "is uncordoned")],
    )
}

fn taint(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::NodeFailures)?;
    let taint = generator.one_of(TAINTS);
    let [gets, loses] = ["gets", "loses"].map(|verb| format!("{verb} the taint \"{taint}\""));
    there_and_back(generator, [("taint-node", &gets), ("untaint-node", &loses)])
}

fn fail_node(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::NodeFailures)?;
    there_and_back(
        generator,
        [("fail-node", "is not ready"), ("recover-node", "is back")],
    )
}

fn delete_node(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::NodeFailures)?;
    let node = generator.pick(&generator.nodes.clone())?;
    Some(on_node(
        &node,
        "delete-node",
        format!("the node \"{node}\" is deleted"),
        |_, _| true,
    ))
}

fn evict(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::NodeFailures)?;
    let node = generator.pick(&generator.nodes.clone())?;
    Some(on_node(
        &node,
        "evict",
        format!("the pods on the node \"{node}\" are evicted"),
        |_, _| true,
    ))
}

/// It goes only where there is room, since a placed pod could otherwise never be bound.
fn add_foreign_pod(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::Topologies).filter(|()| {
        !generator.has(Feature::NoQueueName) && !generator.has(Feature::LimitRanges)
    })?;
    let (node, name) = (
        generator.pick(&generator.nodes.clone())?,
        format!("agent-{}", generator.between(0, u32::MAX)),
    );
    let line = DraftStep::rows(
        "these pods are submitted:",
        &[vec![cell("name", &name), cell("node", &node)]],
    );
    let ending = Operation::new(
        "end-foreign-pod",
        OperationKind::ClusterEvent,
        DraftStep::new(format!("the pod \"{name}\" succeeds")),
    );
    generator
        .follow_ups
        .push(ending.when(move |view| view.get(kind::POD, &name).is_ok_and(Object::is_running)));
    let has_room = |view: &View, node: &Value| {
        let pod = json!({"containers": [{"resources": {"requests": {"cpu": 1}}}], "tolerations": [{"key": label::FLEET, "operator": "Exists"}]});
        let nodes = Room::unassigned(view.state).for_pods(&pod, &[]);
        nodes
            .iter()
            .any(|(it, room)| it.name() == node.name() && *room > 0)
    };
    Some(Operation {
        kind: OperationKind::RacyRequest,
        line,
        ..on_node(&node, "add-foreign-pod", String::new(), has_room)
    })
}
