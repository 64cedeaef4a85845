//! Generates changes of MultiKueue's list of workers, and what happens on a worker.

use super::{
    Generator, MULTIKUEUE_CHECK, WORKERS, actions::Action, administration::change,
    features::Feature,
};
use crate::{
    commands::explore::plan::{Operation, OperationKind},
    suite::draft::DraftStep,
};
use kueue_conformance_checks::kind;

pub const ACTIONS: [(usize, Action); 3] = [(5, unlist), (5, change_queue), (5, disturb_copy)];

fn unlist(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::WorkerEdits)?;
    let to = |name, workers: &[&str]| {
        let list = format!("[{}]", workers.join(", "));
        change(
            (kind::MULTIKUEUE_CONFIG, MULTIKUEUE_CHECK),
            "spec.clusters",
            (name, &list),
        )
    };
    generator.follow_ups.push(to("list-worker", &WORKERS));
    Some(to("unlist-worker", &[generator.one_of(WORKERS)]))
}

fn change_queue(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::WorkerEdits)?;
    let queue = generator.queue()?;
    let worker = generator.pick(&queue.workers)?;
    let to = |(name, policy)| {
        let subject = format!("ClusterQueue \"{}\" on worker \"{worker}\"", queue.name);
        let line = DraftStep::change(&subject, "spec.stopPolicy", policy);
        Operation::new(name, OperationKind::Request, line)
    };
    generator.follow_ups.push(to(("resume-worker", "None")));
    Some(to(generator.one_of([
        ("hold-worker", "Hold"),
        ("drain-worker", "HoldAndDrain"),
    ])))
}

fn disturb_copy(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::WorkerEdits)?;
    let job = generator.job(|_| true)?;
    let worker = generator.pick(&job.workers)?;
    let (name, subject) = generator.one_of([
        ("delete-remote-job", job.subject()),
        ("delete-remote-workload", job.workload_subject()),
    ]);
    let line = DraftStep::new(format!("{subject} on worker \"{worker}\" is deleted"));
    let deletion = Operation::new(name, OperationKind::ClusterEvent, line);
    Some(
        Operation {
            worker: Some(worker),
            ..deletion
        }
        .when(move |view| job.has_running_pod(view)),
    )
}
