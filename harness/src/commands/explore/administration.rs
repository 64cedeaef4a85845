//! What administrators do to queues and flavors.

use serde_json::json;

use super::{
    actions::Action,
    generator::{CHECK, COHORT, Generator, SPOT},
    plan::{Move, Part},
};
use crate::suite::draft::Line;
use kueue_conformance_checks::{Kind, Object, kind};

/// Each with its weight.
pub const ACTIONS: [(usize, Action); 8] = [
    (3, change_quota),
    (3, stop),
    (1, add_local_queue),
    (1, delete_local_queue),
    (1, delete_cluster_queue),
    (2, taint),
    (1, change_cohort),
    (1, change_checks),
];

fn on(kind: Kind, object: &'static str, name: &'static str, line: Line) -> Move {
    Move::new(name, Part::Request, line)
        .when(move |view| view.get(kind, object).is_ok_and(|it| !it.is_terminating()))
}

fn change(
    kind: Kind,
    object: &'static str,
    path: &str,
    (name, value): (&'static str, &str),
) -> Move {
    let subject = format!("{} \"{object}\"", kind.name);
    on(kind, object, name, Line::change(&subject, path, value))
}

/// Makes one of two changes now, and keeps the other for later.
fn toggle(
    world: &mut Generator,
    (kind, object): (Kind, &'static str),
    path: &str,
    mut changes: [(&'static str, &str); 2],
) -> Option<Move> {
    if world.chance(50) {
        changes.reverse();
    }
    let [now, later] = changes.map(|to| change(kind, object, path, to));
    world.reversals.push(later);
    Some(now)
}

fn change_quota(world: &mut Generator) -> Option<Move> {
    let queue = world.queue()?;
    let flavor = world.among(&queue.flavors)?;
    let path = format!("spec.resourceGroups[0].flavors[{flavor}].resources[cpu].nominalQuota");
    // No queue may lend more than it has.
    let quota = world.between(queue.has_limit.into(), 6).to_string();
    Some(change(
        kind::CLUSTER_QUEUE,
        queue.name,
        &path,
        ("quota", &quota),
    ))
}

fn stop(world: &mut Generator) -> Option<Move> {
    let (kind, queue, [hold, drain, resume]) = match world.chance(50) {
        true => (
            kind::CLUSTER_QUEUE,
            world.queue()?.name,
            ["hold", "drain", "resume"],
        ),
        false => (
            kind::LOCAL_QUEUE,
            world.among(&world.local_queues.clone())?,
            ["hold-local", "drain-local", "resume-local"],
        ),
    };
    let to = |policy| change(kind, queue, "spec.stopPolicy", policy);
    world.reversals.push(to((resume, "None")));
    Some(to(world.one_of([(hold, "Hold"), (drain, "HoldAndDrain")])))
}

fn add_local_queue(world: &mut Generator) -> Option<Move> {
    const SPARE: &str = "spare";
    if world.local_queues.contains(&SPARE) || world.has_workers {
        return None;
    }
    world.local_queues.push(SPARE);
    Some(local_queue(SPARE, world.queue()?.name))
}

fn local_queue(name: &'static str, feeds: &str) -> Move {
    let object = json!({"kind": kind::LOCAL_QUEUE.name, "metadata": {"name": name}, "spec": {"clusterQueue": feeds}});
    Move::new("add-local-queue", Part::Request, Line::create(&[object]))
        .when(move |view| view.get(kind::LOCAL_QUEUE, name).is_err())
}

fn deletion(kind: Kind, object: &'static str, name: &'static str) -> Move {
    let line = Line::new(format!("{} \"{object}\" is deleted", kind.name));
    on(kind, object, name, line)
}

fn delete_local_queue(world: &mut Generator) -> Option<Move> {
    let queue = world.queue()?.name;
    world.reversals.push(local_queue(queue, queue));
    Some(deletion(kind::LOCAL_QUEUE, queue, "delete-local-queue"))
}

fn delete_cluster_queue(world: &mut Generator) -> Option<Move> {
    let queue = world.queue().filter(|_| world.queues.len() > 1)?.name;
    Some(deletion(kind::CLUSTER_QUEUE, queue, "delete-queue"))
}

fn taint(world: &mut Generator) -> Option<Move> {
    if !world.has_spot {
        return None;
    }
    let taints = r#"[{key: spot, value: "true", effect: NoSchedule}]"#;
    let changes = [("taint", taints), ("untaint", "(absent)")];
    toggle(world, (kind::FLAVOR, SPOT), "spec.nodeTaints", changes)
}

fn change_cohort(world: &mut Generator) -> Option<Move> {
    let is_possible = world.queues.len() > 1 && world.tries("cohorts", 100);
    let queue = world
        .queue()
        .filter(|queue| is_possible && !queue.has_limit)?;
    let changes = [("join-cohort", COHORT), ("leave-cohort", "(absent)")];
    toggle(
        world,
        (kind::CLUSTER_QUEUE, queue.name),
        "spec.cohortName",
        changes,
    )
}

fn change_checks(world: &mut Generator) -> Option<Move> {
    let queue = world.queue().filter(|_| world.has_check)?;
    let rules = format!("{{admissionChecks: [{{name: {CHECK}}}]}}");
    let changes = [("add-check", rules.as_str()), ("remove-check", "(absent)")];
    let path = "spec.admissionChecksStrategy";
    toggle(world, (kind::CLUSTER_QUEUE, queue.name), path, changes)
}
