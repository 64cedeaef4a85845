//! Generates what administrators do to queues and flavors.

use serde_json::json;

use super::{
    actions::Action,
    generator::{CHECK, COHORT, Generator, SPOT},
    plan::{Operation, OperationKind},
};
use crate::suite::draft::DraftStep;
use kueue_conformance_checks::{Kind, Object, kind};

/// The actions, each with its weight.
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

fn on(kind: Kind, object: &'static str, name: &'static str, line: DraftStep) -> Operation {
    Operation::new(name, OperationKind::Request, line)
        .when(move |view| view.get(kind, object).is_ok_and(|it| !it.is_terminating()))
}

fn change(
    kind: Kind,
    object: &'static str,
    path: &str,
    (name, value): (&'static str, &str),
) -> Operation {
    let subject = format!("{} \"{object}\"", kind.name);
    on(kind, object, name, DraftStep::change(&subject, path, value))
}

/// Returns one of two opposite changes, and saves the other to undo it later.
fn toggle(
    generator: &mut Generator,
    (kind, object): (Kind, &'static str),
    path: &str,
    mut changes: [(&'static str, &str); 2],
) -> Option<Operation> {
    if generator.chance(50) {
        changes.reverse();
    }
    let [now, later] = changes.map(|to| change(kind, object, path, to));
    generator.undo_operations.push(later);
    Some(now)
}

fn change_quota(generator: &mut Generator) -> Option<Operation> {
    let queue = generator.queue()?;
    let flavor = generator.pick(&queue.flavors)?;
    let path = format!("spec.resourceGroups[0].flavors[{flavor}].resources[cpu].nominalQuota");
    // The quota must not fall below the queue's lending limit.
    let quota = generator.between(queue.has_limit.into(), 6).to_string();
    Some(change(
        kind::CLUSTER_QUEUE,
        queue.name,
        &path,
        ("quota", &quota),
    ))
}

fn stop(generator: &mut Generator) -> Option<Operation> {
    let (kind, queue, [hold, drain, resume]) = match generator.chance(50) {
        true => (
            kind::CLUSTER_QUEUE,
            generator.queue()?.name,
            ["hold", "drain", "resume"],
        ),
        false => (
            kind::LOCAL_QUEUE,
            generator.pick(&generator.local_queues.clone())?,
            ["hold-local", "drain-local", "resume-local"],
        ),
    };
    let to = |policy| change(kind, queue, "spec.stopPolicy", policy);
    generator.undo_operations.push(to((resume, "None")));
    Some(to(
        generator.one_of([(hold, "Hold"), (drain, "HoldAndDrain")])
    ))
}

fn add_local_queue(generator: &mut Generator) -> Option<Operation> {
    const SPARE: &str = "spare";
    if generator.local_queues.contains(&SPARE) || generator.has_workers {
        return None;
    }
    generator.local_queues.push(SPARE);
    Some(local_queue(SPARE, generator.queue()?.name))
}

fn local_queue(name: &'static str, cluster_queue: &str) -> Operation {
    let object = json!({"kind": kind::LOCAL_QUEUE.name, "metadata": {"name": name}, "spec": {"clusterQueue": cluster_queue}});
    Operation::new(
        "add-local-queue",
        OperationKind::Request,
        DraftStep::create(&[object]),
    )
    .when(move |view| view.get(kind::LOCAL_QUEUE, name).is_err())
}

fn deletion(kind: Kind, object: &'static str, name: &'static str) -> Operation {
    let line = DraftStep::new(format!("{} \"{object}\" is deleted", kind.name));
    on(kind, object, name, line)
}

fn delete_local_queue(generator: &mut Generator) -> Option<Operation> {
    let queue = generator.queue()?.name;
    generator.undo_operations.push(local_queue(queue, queue));
    Some(deletion(kind::LOCAL_QUEUE, queue, "delete-local-queue"))
}

fn delete_cluster_queue(generator: &mut Generator) -> Option<Operation> {
    let queue = generator
        .queue()
        .filter(|_| generator.queues.len() > 1)?
        .name;
    Some(deletion(kind::CLUSTER_QUEUE, queue, "delete-queue"))
}

fn taint(generator: &mut Generator) -> Option<Operation> {
    if !generator.has_spot {
        return None;
    }
    let taints = r#"[{key: spot, value: "true", effect: NoSchedule}]"#;
    let changes = [("taint", taints), ("untaint", "(absent)")];
    toggle(generator, (kind::FLAVOR, SPOT), "spec.nodeTaints", changes)
}

fn change_cohort(generator: &mut Generator) -> Option<Operation> {
    let is_possible = generator.queues.len() > 1 && generator.chance_if_capable("cohorts", 100);
    let queue = generator
        .queue()
        .filter(|queue| is_possible && !queue.has_limit)?;
    let changes = [("join-cohort", COHORT), ("leave-cohort", "(absent)")];
    toggle(
        generator,
        (kind::CLUSTER_QUEUE, queue.name),
        "spec.cohortName",
        changes,
    )
}

fn change_checks(generator: &mut Generator) -> Option<Operation> {
    let queue = generator.queue().filter(|_| generator.has_check)?;
    let rules = format!("{{admissionChecks: [{{name: {CHECK}}}]}}");
    let changes = [("add-check", rules.as_str()), ("remove-check", "(absent)")];
    let path = "spec.admissionChecksStrategy";
    toggle(generator, (kind::CLUSTER_QUEUE, queue.name), path, changes)
}
