//! Generates changes of cohorts, of queues' policies, and of the classes and defaults that jobs use.

use serde_json::json;

use super::{
    COHORT, Generator, LIMIT_RANGE, RUNTIME_CLASS, SPOT, SUBCOHORTS, WORKLOAD_CLASSES,
    actions::Action,
    administration::{change, creation, deletion, toggle},
    features::Feature,
    setup,
};
use crate::{
    commands::explore::plan::{Operation, OperationKind},
    suite::draft::DraftStep,
};
use kueue_conformance_checks::kind;

pub const ACTIONS: [(usize, Action); 7] = [
    (2, change_cohort),
    (4, change_tree),
    (3, change_policy),
    (5, label_namespace),
    (3, change_priority_class),
    (3, change_limit_range),
    (2, change_runtime_class),
];

fn change_cohort(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::Cohorts)?;
    let queue = generator.queue().filter(|it| !it.has_limit)?;
    let cohort = match generator.uses(Feature::CohortTrees, 70) {
        true => generator.one_of(SUBCOHORTS),
        false => COHORT,
    };
    let changes = [("join-cohort", cohort), ("leave-cohort", "(absent)")];
    toggle(
        generator,
        (kind::CLUSTER_QUEUE, queue.name),
        "spec.cohortName",
        changes,
    )
}

fn change_tree(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::CohortTrees)?;
    let [left, right] = SUBCOHORTS;
    let cohort = (kind::COHORT, generator.one_of(SUBCOHORTS));
    match generator.between(0, 4) {
        0 => toggle(
            generator,
            cohort,
            "spec.parentName",
            [("attach-cohort", COHORT), ("detach-cohort", "(absent)")],
        ),
        1 => toggle(
            generator,
            (kind::COHORT, left),
            "spec.parentName",
            [("attach-cohort", right), ("attach-cohort", COHORT)],
        ),
        2 => {
            generator.follow_ups.push(creation(
                cohort,
                "add-cohort",
                json!({"spec": {"parentName": COHORT}}),
            ));
            Some(deletion(cohort, "delete-cohort"))
        }
        _ => {
            let flavor = if generator.has(Feature::Flavors) {
                SPOT
            } else {
                "default"
            };
            let quota = json!({"name": flavor, "resources": [{"name": "cpu", "nominalQuota": generator.between(0, 4)}]});
            let groups = json!([{"coveredResources": ["cpu"], "flavors": [quota]}]).to_string();
            let cohort = generator.one_of([cohort, (kind::COHORT, COHORT)]);
            Some(change(
                cohort,
                "spec.resourceGroups",
                ("cohort-quota", &groups),
            ))
        }
    }
}

fn change_policy(generator: &mut Generator) -> Option<Operation> {
    use Feature::{FairSharing, Fungibility, NamespaceSelectors, Preemption, StrictFifo};
    let all = [
        FairSharing,
        Fungibility,
        NamespaceSelectors,
        Preemption,
        StrictFifo,
    ];
    let feature = generator.pick(&Vec::from_iter(
        all.into_iter().filter(|it| generator.has(*it)),
    ))?;
    generator.require(feature)?;
    let queue = (kind::CLUSTER_QUEUE, generator.queue()?.name);
    let (name, (path, value)) = match feature {
        FairSharing => ("weight", setup::weight(generator)),
        Fungibility => ("fungibility", setup::fungibility(generator)),
        NamespaceSelectors => ("selector", setup::namespace_selector(generator)),
        StrictFifo => {
            let changes = [("strategy", "StrictFIFO"), ("strategy", "BestEffortFIFO")];
            return toggle(generator, queue, "spec.queueingStrategy", changes);
        }
        _ => {
            let field = generator.one_of(["withinClusterQueue", "reclaimWithinCohort"]);
            let changes = [
                ("preemption-policy", "LowerPriority"),
                ("preemption-policy", "Never"),
            ];
            return toggle(
                generator,
                queue,
                &format!("spec.preemption.{field}"),
                changes,
            );
        }
    };
    Some(change(queue, &path, (name, &value)))
}

fn label_namespace(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::NamespaceSelectors)?;
    let team = generator.one_of(["a", "a", "b"]);
    let line = DraftStep::new(format!("the namespace has the labels \"team={team}\""));
    Some(Operation::new(
        "label-namespace",
        OperationKind::ClusterEvent,
        line,
    ))
}

fn change_priority_class(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::PriorityClasses)?;
    let class = (
        kind::WORKLOAD_PRIORITY_CLASS,
        generator.one_of(WORKLOAD_CLASSES),
    );
    // A job that names a missing class rightly has no Workload, so the class is only changed.
    Some(change(
        class,
        "value",
        ("class-value", generator.one_of(["-5", "12", "40"])),
    ))
}

fn change_limit_range(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::LimitRanges)?;
    let (range, limits) = ((kind::LIMIT_RANGE, LIMIT_RANGE), setup::limits(generator));
    if generator.chance(60) {
        return Some(change(
            range,
            "spec.limits",
            ("limit-range", &limits.to_string()),
        ));
    }
    generator.follow_ups.push(creation(
        range,
        "add-limit-range",
        json!({"spec": {"limits": limits}}),
    ));
    Some(deletion(range, "delete-limit-range"))
}

fn change_runtime_class(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::RuntimeClasses)?;
    let overhead = generator.one_of([
        "{podFixed: {cpu: 2}}",
        "{podFixed: {cpu: 100m}}",
        "(absent)",
    ]);
    Some(change(
        (kind::RUNTIME_CLASS, RUNTIME_CLASS),
        "overhead",
        ("overhead", overhead),
    ))
}
