//! Generates the changes that users make to their jobs and Workloads.

use super::{
    Generator, SPOT, WORKLOAD_CLASSES,
    actions::Action,
    features::Feature,
    job::{Form, Job},
};
use crate::{
    commands::explore::plan::{Operation, OperationKind},
    suite::draft::DraftStep,
};
use kueue_conformance_checks::label;

pub const ACTIONS: [(usize, Action); 8] = [
    (4, resize),
    (10, resize_elastic),
    (3, move_job),
    (1, reprioritise),
    (3, change_class),
    (2, suspend),
    (3, change_template),
    (2, change_time_limit),
];

/// The implementation may refuse any of these, depending on the job's state.
pub fn change(job: Job, name: &str, path: &str, value: impl ToString) -> Option<Operation> {
    let line = DraftStep::change(&job.subject(), path, value);
    let change = job.operation(name, OperationKind::RacyRequest, line);
    Some(change.when(move |view| job.is_there(view, |_| true)))
}

fn label_path(key: &str) -> String {
    format!("metadata.labels[{key}]")
}

fn has_labels(job: &Job) -> bool {
    !matches!(job.form, Form::Group | Form::Workload)
}

fn resize(generator: &mut Generator) -> Option<Operation> {
    let job = generator.job(|it| !matches!(it.form, Form::Pod | Form::Group | Form::Custom(_)))?;
    let path = match job.form {
        Form::Job => generator
            .require(Feature::JobEdits)
            .map(|()| "spec.parallelism")?,
        Form::Workload => "spec.podSets[0].count",
        _ => "spec.replicas",
    };
    let size = generator.between(0, 3);
    if size == 0 {
        let again = change(job.clone(), "resize", path, generator.between(1, 3));
        generator.follow_ups.extend(again);
    }
    change(job, "resize", path, size)
}

fn resize_elastic(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::Elastic)?;
    let job = generator.job(|it| it.is_elastic)?;
    change(
        job,
        "resize-elastic",
        "spec.parallelism",
        generator.between(1, 5),
    )
}

fn move_job(generator: &mut Generator) -> Option<Operation> {
    generator
        .require(Feature::JobEdits)
        .or_else(|| generator.require(Feature::NoQueueName))?;
    let (job, queue) = (
        generator.job(|it| it.form != Form::Group)?,
        generator.local_queue()?,
    );
    match job.form {
        Form::Workload => change(job, "move", "spec.queueName", queue),
        _ if generator.chance(20) => change(
            job,
            "remove-queue-name",
            &label_path(label::QUEUE),
            "(absent)",
        ),
        _ => change(job, "move", &label_path(label::QUEUE), queue),
    }
}

fn reprioritise(generator: &mut Generator) -> Option<Operation> {
    let (job, priority) = (generator.job(|_| true)?, generator.one_of([5, 15, 25]));
    let line = DraftStep::change(&job.workload_subject(), "spec.priority", priority);
    let change = job.operation("reprioritise", OperationKind::RacyRequest, line);
    Some(change.when(move |view| job.has_workload(view, |_| true)))
}

fn change_class(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::PriorityClasses)?;
    let [low, high] = WORKLOAD_CLASSES;
    let class = generator.one_of([low, high, high, "(absent)"]);
    change(
        generator.job(has_labels)?,
        "change-class",
        &label_path(label::PRIORITY_CLASS),
        class,
    )
}

fn suspend(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::JobEdits)?;
    let (name, value) = generator.one_of([("suspend", true), ("unsuspend", false)]);
    change(
        generator.job(|it| it.form == Form::Job)?,
        name,
        "spec.suspend",
        value,
    )
}

fn change_template(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::JobEdits)?;
    let job = generator.job(|it| it.form == Form::Job || it.form.has_replicas())?;
    let pool = ("spec.template.spec.nodeSelector[pool]", SPOT);
    let annotation = ("spec.template.metadata.annotations[note]", "changed");
    let cpu = (
        "spec.template.spec.containers[main].resources.requests[cpu]",
        "2",
    );
    let (path, value) = match job.form {
        Form::Job => generator.one_of([pool, annotation]),
        _ => generator.one_of([pool, annotation, cpu]),
    };
    change(job, "change-template", path, value)
}

fn change_time_limit(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::TimeLimits)?;
    let job = generator.job(has_labels)?;
    generator
        .follow_ups
        .push(super::actions::activation(job.clone(), true));
    let path = label_path("kueue.x-k8s.io/max-exec-time-seconds");
    change(
        job,
        "change-time-limit",
        &path,
        generator.one_of(["2", "600", "(absent)"]),
    )
}
