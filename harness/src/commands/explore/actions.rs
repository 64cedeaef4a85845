//! Generates what users do to their Jobs, and chooses among all actions.

use serde_json::Value;

use super::{
    administration,
    generator::{CHECK, Generator, Job, SPOT_LABEL, SPOT_TAINT},
    plan::{Operation, OperationKind},
};
use crate::{
    suite::draft::{Cells, DraftStep},
    util::version::Minor,
    world::View,
};
use kueue_conformance_checks::{Object, items, kind};

/// Generates an operation, or returns `None` if the plan has nothing to apply it to.
pub type Action = fn(&mut Generator) -> Option<Operation>;

/// The actions that every plan can use, each with its weight.
const COMMON_ACTIONS: [(usize, Action); 4] =
    [(5, submit), (3, finish), (4, undo), (5, set_check_state)];
const RARE_ACTIONS: [(usize, Action); 7] = [
    (3, end_pod),
    (2, delete),
    (2, deactivate),
    (1, resize),
    (1, move_job),
    (1, reprioritise),
    (1, delete_workload),
];

/// Chooses the actions of one plan. About half of the rare ones are left out, so that the rest are
/// combined more often.
pub fn action_pool(generator: &mut Generator) -> Vec<Action> {
    let rarer = RARE_ACTIONS.into_iter().chain(administration::ACTIONS);
    let kept: Vec<_> = rarer.filter(|_| generator.chance(50)).collect();
    let all = COMMON_ACTIONS.into_iter().chain(kept);
    all.flat_map(|(weight, action)| vec![action; weight])
        .collect()
}

pub fn any(generator: &mut Generator, action_pool: &[Action]) -> Operation {
    loop {
        if let Some(chosen) = generator
            .pick(action_pool)
            .and_then(|action| action(generator))
        {
            // If the queues do not settle, the next action races the implementation's response to
            // this one.
            let settles = generator.chance(85);
            return Operation { settles, ..chosen };
        }
    }
}

fn undo(generator: &mut Generator) -> Option<Operation> {
    generator.undo_operations.pop()
}

pub fn submit(generator: &mut Generator) -> Option<Operation> {
    let count = generator.one_of([1, 1, 2, 3]);
    let rows: Option<Vec<_>> = (0..count).map(|_| job_row(generator)).collect();
    let line = DraftStep::rows("these Jobs are submitted, a second apart:", &rows?);
    let line = match generator.chance(20) {
        true => line,
        false => DraftStep {
            text: "these Jobs are submitted:".to_owned(),
            ..line
        },
    };
    Some(Operation::new("submit", OperationKind::Request, line))
}

fn job_row(generator: &mut Generator) -> Option<Cells> {
    let name = format!("job-{}", generator.jobs.len() + 1);
    let queue = generator.pick(&generator.local_queues.clone())?;
    let mut row = vec![("name", name.clone()), ("queue", queue.to_owned())];
    generator.maybe_add_cell(25, &mut row, "cpu", ["2"]);
    generator.maybe_add_cell(50, &mut row, "priority", ["10", "20"]);
    let is_wide = generator.maybe_add_cell(45, &mut row, "pods", ["2", "3", "4"]);
    let may_shrink =
        is_wide && !generator.has_workers && generator.chance_if_capable("partial-admission", 30);
    let is_recent = generator.environment.kubernetes >= Minor::new(1, 30);
    let mut retries = false;
    if may_shrink {
        row.push(("min pods", "1".to_owned()));
        if is_recent
            && generator.maybe_add_cell(50, &mut row, "completions follow parallelism", ["yes"])
        {
            row.push(("mode", "Indexed".to_owned()));
        }
    } else if is_wide && is_recent && generator.chance(30) {
        let cells = [
            ("mode", "Indexed"),
            ("backoff limit", "100"),
            ("spec.backoffLimitPerIndex", "0"),
        ];
        row.extend(cells.map(|(column, cell)| (column, cell.to_owned())));
    } else {
        generator.maybe_add_cell(15, &mut row, "completions", ["5"]);
        retries = generator.maybe_add_cell(15, &mut row, "backoff limit", ["6"]);
    }
    if generator.has_spot {
        generator.maybe_add_cell(30, &mut row, "tolerations", [SPOT_TAINT]);
        generator.maybe_add_cell(15, &mut row, "node selector", [SPOT_LABEL]);
    }
    let workers = generator.queues.first()?.workers.clone();
    generator.jobs.push(Job {
        name,
        workers,
        may_shrink,
        retries,
    });
    Some(row)
}

fn finish(generator: &mut Generator) -> Option<Operation> {
    end(generator, ["finish", "fail"], |job| {
        format!("Job \"{job}\"")
    })
}

fn end_pod(generator: &mut Generator) -> Option<Operation> {
    end(generator, ["finish-pod", "fail-pod"], |job| {
        format!("1 pod of \"{job}\"")
    })
}

fn end(
    generator: &mut Generator,
    names: [&'static str; 2],
    subject: fn(&str) -> String,
) -> Option<Operation> {
    let job = generator.job()?;
    let (name, verb) = match !job.retries && generator.chance(35) {
        true => (names[1], "fails"),
        false => (names[0], "succeeds"),
    };
    let worker = generator.pick(&job.workers);
    let place = worker.map(|worker| format!(" on worker \"{worker}\""));
    let text = format!("{} {verb}{}", subject(&job.name), place.unwrap_or_default());
    let operation = Operation::new(name, OperationKind::ClusterEvent, DraftStep::new(text));
    Some(
        Operation {
            worker,
            ..operation
        }
        .when(move |view| has_running_pod(view, &job.name)),
    )
}

pub fn has_running_pod(view: &View, job: &str) -> bool {
    let pods = view.state.live_pods(job);
    has_job(view, job, |job| !job.is_suspended()) && pods.iter().any(|pod| pod.is_running())
}

fn has_job(view: &View, name: &str, test: impl Fn(&Value) -> bool) -> bool {
    view.get(kind::JOB, name)
        .is_ok_and(|job| !job.is_over() && test(job))
}

fn has_workload(view: &View, job: &str, test: impl Fn(&Value) -> bool) -> bool {
    let is_live = |it: &Value| !it.is("Finished") && !it.is_terminating() && test(it);
    has_job(view, job, |_| true) && view.workload_of(job).is_ok_and(is_live)
}

fn delete(generator: &mut Generator) -> Option<Operation> {
    let job = generator.job()?.name;
    let (name, timing) = match !generator.has_workers && generator.chance(15) {
        true => ("orphan", ", leaving its dependents"),
        false => ("delete", ""),
    };
    let line = DraftStep::new(format!("Job \"{job}\" is deleted{timing}"));
    Some(
        Operation::new(name, OperationKind::ClusterEvent, line)
            .when(move |view| view.get(kind::JOB, &job).is_ok()),
    )
}

fn delete_workload(generator: &mut Generator) -> Option<Operation> {
    let job = generator.job()?.name;
    let line = DraftStep::new(format!("the Workload of \"{job}\" is deleted"));
    let deletion = Operation::new("delete-workload", OperationKind::ClusterEvent, line);
    Some(deletion.when(move |view| has_workload(view, &job, |_| true)))
}

fn deactivate(generator: &mut Generator) -> Option<Operation> {
    let job = generator.job()?.name;
    generator.undo_operations.push(activation(&job, true));
    Some(activation(&job, false))
}

fn activation(job: &str, active: bool) -> Operation {
    let name = if active { "reactivate" } else { "deactivate" };
    let line = DraftStep::new(format!("the Workload of \"{job}\" is {name}d"));
    let job = job.to_owned();
    Operation::new(name, OperationKind::RacyRequest, line)
        .when(move |view| has_workload(view, &job, |it| it.is_active() != active))
}

fn resize(generator: &mut Generator) -> Option<Operation> {
    let job = generator
        .job()
        .filter(|job| !job.may_shrink && !generator.has_workers)?
        .name;
    let line = DraftStep::change(
        &format!("Job \"{job}\""),
        "spec.parallelism",
        generator.between(1, 3),
    );
    Some(
        Operation::new("resize", OperationKind::RacyRequest, line)
            .when(move |view| has_job(view, &job, |_| true)),
    )
}

fn move_job(generator: &mut Generator) -> Option<Operation> {
    let (job, queue) = (
        generator.job()?.name,
        generator.pick(&generator.local_queues.clone())?,
    );
    let path = "metadata.labels[kueue.x-k8s.io/queue-name]";
    let line = DraftStep::change(&format!("Job \"{job}\""), path, queue);
    Some(
        Operation::new("move", OperationKind::RacyRequest, line).when(move |view| {
            has_job(view, &job, Object::is_suspended)
                && has_workload(view, &job, |it| it["spec"]["queueName"] != queue)
        }),
    )
}

fn reprioritise(generator: &mut Generator) -> Option<Operation> {
    let (job, priority) = (generator.job()?.name, generator.one_of([5, 15, 25]));
    let line = DraftStep::change(
        &format!("the Workload of \"{job}\""),
        "spec.priority",
        priority,
    );
    let change = Operation::new("reprioritise", OperationKind::RacyRequest, line);
    Some(change.when(move |view| has_workload(view, &job, |_| true)))
}

fn set_check_state(generator: &mut Generator) -> Option<Operation> {
    let job = generator.job().filter(|_| generator.has_check)?.name;
    let (name, state) = generator.one_of([
        ("approve", "Ready"),
        ("approve", "Ready"),
        ("retry", "Retry"),
        ("reject", "Rejected"),
    ]);
    if state == "Rejected" {
        generator.undo_operations.push(activation(&job, true));
    }
    let line = DraftStep::new(format!("check \"{CHECK}\" of \"{job}\" is set to {state}"));
    let asks = |workload: &Value| {
        !items(&workload["status"]["admissionChecks"]).is_empty()
            && workload.holds_quota()
            && !workload.is("Evicted")
    };
    Some(
        Operation::new(name, OperationKind::RacyRequest, line)
            .when(move |view| has_workload(view, &job, asks)),
    )
}
