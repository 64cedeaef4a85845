//! Generates what administrators do to queues and flavors.

use serde_json::json;

use super::{Generator, SPOT, STEADY, actions::Action, features::Feature};
use crate::{
    commands::explore::plan::{Operation, OperationKind},
    suite::draft::DraftStep,
};
use kueue_conformance_checks::{Kind, Object, kind};

pub const ACTIONS: [(usize, Action); 9] = [
    (3, change_quota),
    (6, stop),
    (2, add_local_queue),
    (2, delete_local_queue),
    (2, delete_cluster_queue),
    (2, taint),
    (1, relabel_flavor),
    (2, remove_flavor),
    (1, delete_flavor),
];

/// An object's kind and name.
pub type Named = (Kind, &'static str);

fn on((kind, object): Named, name: &str, line: DraftStep) -> Operation {
    // Another change may have made this one invalid.
    Operation::new(name, OperationKind::RacyRequest, line)
        .when(move |view| view.get(kind, object).is_ok_and(|it| !it.is_terminating()))
}

/// Sets a field. `name` is the name of the operation.
pub fn change(object: Named, path: &str, (name, value): (&str, &str)) -> Operation {
    let subject = format!("{} \"{}\"", object.0.name, object.1);
    on(object, name, DraftStep::change(&subject, path, value))
}

/// Returns one of two opposite changes, and saves the other to undo it later.
pub fn toggle(
    generator: &mut Generator,
    object: Named,
    path: &str,
    mut changes: [(&str, &str); 2],
) -> Option<Operation> {
    if generator.chance(50) {
        changes.reverse();
    }
    let [now, later] = changes.map(|to| change(object, path, to));
    generator.follow_ups.push(later);
    Some(now)
}

pub fn deletion(object: Named, name: &str) -> Operation {
    on(
        object,
        name,
        DraftStep::new(format!("{} \"{}\" is deleted", object.0.name, object.1)),
    )
}

/// Creates an object, if there is none of that name.
pub fn creation((kind, object): Named, name: &str, mut fields: serde_json::Value) -> Operation {
    (fields["kind"], fields["metadata"]) = (json!(kind.name), json!({ "name": object }));
    Operation::new(name, OperationKind::Request, DraftStep::create(&[fields]))
        .when(move |view| view.get(kind, object).is_err())
}

fn change_quota(generator: &mut Generator) -> Option<Operation> {
    let queue = generator.queue()?;
    let flavor = generator.pick(&queue.flavors)?;
    let (name, field) = match queue.has_limit && generator.uses(Feature::QuotaLimits, 60) {
        true => (
            "limit",
            generator.one_of(["borrowingLimit", "lendingLimit"]),
        ),
        false => ("quota", "nominalQuota"),
    };
    let path = format!("spec.resourceGroups[0].flavors[{flavor}].resources[cpu].{field}");
    let amount = generator
        .between(0, if name == "quota" { 7 } else { 3 })
        .to_string();
    Some(change(
        (kind::CLUSTER_QUEUE, queue.name),
        &path,
        (name, &amount),
    ))
}

fn stop(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::StopPolicies)?;
    let (queue, [hold, drain, resume]) = match generator.chance(50) {
        true => (
            (kind::CLUSTER_QUEUE, generator.queue()?.name),
            ["hold", "drain", "resume"],
        ),
        false => (
            (kind::LOCAL_QUEUE, generator.local_queue()?),
            ["hold-local", "drain-local", "resume-local"],
        ),
    };
    let to = |policy| change(queue, "spec.stopPolicy", policy);
    generator.follow_ups.push(to((resume, "None")));
    Some(to(
        generator.one_of([(hold, "Hold"), (drain, "HoldAndDrain")])
    ))
}

fn add_local_queue(generator: &mut Generator) -> Option<Operation> {
    const SPARE: &str = "spare";
    generator.require(Feature::QueueEdits)?;
    if generator.local_queues.contains(&SPARE) || generator.has(Feature::MultiKueue) {
        return None;
    }
    generator.local_queues.push(SPARE);
    Some(local_queue(SPARE, generator.queue()?.name))
}

pub fn local_queue(name: &'static str, cluster_queue: &str) -> Operation {
    let fields = json!({"spec": {"clusterQueue": cluster_queue}});
    creation((kind::LOCAL_QUEUE, name), "add-local-queue", fields)
}

fn delete_local_queue(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::QueueEdits)?;
    let (name, behind) = (generator.queue()?.name, generator.queue()?.name);
    generator.follow_ups.push(local_queue(name, behind));
    Some(deletion((kind::LOCAL_QUEUE, name), "delete-local-queue"))
}

fn delete_cluster_queue(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::QueueEdits)?;
    let queue = generator.queue().filter(|it| it.workers.is_empty())?;
    let quota =
        json!({"name": queue.flavors[0], "resources": [{"name": "cpu", "nominalQuota": 3}]});
    let groups = json!([{"coveredResources": ["cpu"], "flavors": [quota]}]);
    let fields = json!({"spec": {"namespaceSelector": {}, "resourceGroups": groups}});
    let object = (kind::CLUSTER_QUEUE, queue.name);
    generator
        .follow_ups
        .push(creation(object, "add-queue", fields));
    Some(deletion(object, "delete-queue"))
}

fn taint(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::Flavors)?;
    let taints = r#"[{key: spot, value: "true", effect: NoSchedule}]"#;
    let (path, changes) = generator.one_of([
        (
            "spec.nodeTaints",
            [("taint", taints), ("untaint", "(absent)")],
        ),
        (
            "spec.tolerations",
            [("tolerate", taints), ("untolerate", "(absent)")],
        ),
    ]);
    toggle(generator, (kind::FLAVOR, SPOT), path, changes)
}

fn relabel_flavor(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::Flavors)?;
    let changes = [("relabel-flavor", SPOT), ("relabel-flavor", STEADY)];
    toggle(
        generator,
        (kind::FLAVOR, STEADY),
        "spec.nodeLabels[pool]",
        changes,
    )
}

fn remove_flavor(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::QueueEdits)?;
    let queue = generator.queue().filter(|it| it.flavors.len() > 1)?;
    let flavor = generator.pick(&queue.flavors)?;
    let (object, path) = (
        (kind::CLUSTER_QUEUE, queue.name),
        format!("spec.resourceGroups[0].flavors[{flavor}]"),
    );
    let quota =
        json!({"name": flavor, "resources": [{"name": "cpu", "nominalQuota": 3}]}).to_string();
    generator
        .follow_ups
        .push(change(object, &path, ("add-flavor", &quota)));
    Some(change(object, &path, ("remove-flavor", "(absent)")))
}

fn delete_flavor(generator: &mut Generator) -> Option<Operation> {
    generator
        .require(Feature::Flavors)
        .and(generator.require(Feature::QueueEdits))?;
    let object = (kind::FLAVOR, generator.one_of([SPOT, STEADY]));
    generator
        .follow_ups
        .push(creation(object, "create-flavor", json!({})));
    Some(deletion(object, "delete-flavor"))
}
