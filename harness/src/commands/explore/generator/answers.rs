//! Generates the answers of admission checks and of the autoscaler, and changes of the checks.

use serde_json::Value;

use super::{
    CHECK, Generator, PROVISIONING_CHECK,
    actions::{Action, activation},
    administration::{change, creation, deletion, toggle},
    cell,
    features::Feature,
    job::{Form, Job},
};
use crate::{
    commands::explore::plan::{Operation, OperationKind},
    suite::draft::DraftStep,
    world::View,
};
use kueue_conformance_checks::{Object, items, kind};

pub const ACTIONS: [(usize, Action); 5] = [
    (12, answer_check),
    (12, answer_request),
    (2, change_checks),
    (1, stop_check),
    (2, change_provisioning_config),
];

fn answer_check(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::Checks)?;
    let job = generator.job(|_| true)?;
    let (name, state) = generator.one_of([
        ("approve", "Ready"),
        ("approve", "Ready"),
        ("approve", "Ready"),
        ("retry", "Retry"),
        ("reject", "Rejected"),
    ]);
    if state == "Rejected" {
        generator.follow_ups.push(activation(job.clone(), true));
    }
    let field = |name: &str| format!("status.admissionChecks[{CHECK}].{name}");
    let mut more = Vec::new();
    if state == "Retry"
        && generator.is_capable("delayed-retries")
        && !generator.environment.is_compared
    {
        generator.maybe_add_cell(40, &mut more, &field("requeueAfterSeconds"), ["0", "2"]);
    } else if state == "Ready" && job.form == Form::Job {
        let updates = [
            "[{name: main, nodeSelector: {zone: a}}]",
            "[{name: main, labels: {approved: \"yes\"}}]",
        ];
        generator.maybe_add_cell(25, &mut more, &field("podSetUpdates"), updates);
    }
    let text = format!("check \"{CHECK}\" of \"{}\" is set to {state}", job.name);
    let line = match job.form {
        Form::Job if more.is_empty() => DraftStep::new(text),
        Form::Job => DraftStep::pairs(text + " with:", more),
        _ => {
            more.push(cell(&field("state"), state));
            DraftStep::pairs(format!("{} is changed:", job.workload_subject()), more)
        }
    };
    let answer = job.operation(name, OperationKind::RacyRequest, line);
    Some(answer.when(move |view| {
        let check = view.scope.name(kind::ADMISSION_CHECK, CHECK);
        job.has_workload(view, |workload| {
            items(&workload["status"]["admissionChecks"])
                .iter()
                .any(|it| it["name"] == check)
                && workload.holds_quota()
                && !workload.is("Evicted")
        })
    }))
}

fn answer_request(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::Provisioning)?;
    let job = generator.job(|_| true)?;
    let (name, condition) = generator.one_of([
        ("provision", "Provisioned"),
        ("provision", "Provisioned"),
        ("provision", "Provisioned"),
        ("fail-request", "Failed"),
        ("expire-booking", "BookingExpired"),
        ("revoke", "CapacityRevoked"),
    ]);
    let line = match job.form {
        Form::Job => DraftStep::new(format!(
            "the autoscaler marks the request of \"{}\" as {condition}",
            job.name
        )),
        _ => {
            let rows = [("status", "True"), ("reason", condition)].map(|(field, value)| {
                cell(&format!("status.conditions[{condition}].{field}"), value)
            });
            DraftStep::pairs(
                format!("the ProvisioningRequest of \"{}\" is changed:", job.name),
                rows,
            )
        }
    };
    if condition != "Provisioned" {
        generator.follow_ups.push(activation(job.clone(), true));
    }
    // An autoscaler takes back only what it has provisioned.
    let follows_provisioned = matches!(condition, "BookingExpired" | "CapacityRevoked");
    let answer = job.operation(name, OperationKind::RacyRequest, line);
    Some(answer.when(move |view| {
        open_request(view, &job).is_some_and(|it| it.is("Provisioned") == follows_provisioned)
    }))
}

fn open_request<'a>(view: &View<'a>, job: &Job) -> Option<&'a Value> {
    let newest = view
        .state
        .descendants(kind::PROVISIONING_REQUEST, &job.name)
        .pop()?;
    let is_over = ["Failed", "BookingExpired", "CapacityRevoked"]
        .iter()
        .any(|it| newest.is(it));
    (!is_over && !newest.is_terminating()).then_some(newest)
}

fn change_checks(generator: &mut Generator) -> Option<Operation> {
    let (feature, check) = generator.one_of([
        (Feature::Checks, CHECK),
        (Feature::Provisioning, PROVISIONING_CHECK),
    ]);
    generator.require(feature)?;
    let queue = generator.queue().filter(|it| it.workers.is_empty())?;
    let rules = format!("{{admissionChecks: [{{name: {check}}}]}}");
    let changes = [("add-check", rules.as_str()), ("remove-check", "(absent)")];
    toggle(
        generator,
        (kind::CLUSTER_QUEUE, queue.name),
        "spec.admissionChecksStrategy",
        changes,
    )
}

fn stop_check(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::Checks)?;
    let to = |status| {
        change(
            (kind::ADMISSION_CHECK, CHECK),
            "status.conditions[Active].status",
            status,
        )
    };
    generator.follow_ups.push(to(("start-check", "True")));
    Some(to(("stop-check", "False")))
}

fn change_provisioning_config(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::Provisioning)?;
    let config = (kind::PROVISIONING_CONFIG, PROVISIONING_CHECK);
    if generator.chance(65) {
        let (path, value) = generator.one_of([
            ("spec.provisioningClassName", "other.example.com"),
            ("spec.parameters", "{zone: a}"),
            ("spec.managedResources", "[example.com/gpu]"),
        ]);
        return Some(change(config, path, ("provisioning-config", value)));
    }
    let fields = serde_json::json!({"spec": {"provisioningClassName": "conformance.example.com"}});
    generator
        .follow_ups
        .push(creation(config, "add-provisioning-config", fields));
    Some(deletion(config, "delete-provisioning-config"))
}
