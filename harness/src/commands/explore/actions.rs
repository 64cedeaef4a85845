//! What users do to their Jobs, and the choice among all actions.

use serde_json::Value;

use super::{
    administration,
    generator::{CHECK, Generator, Job, SPOT_LABEL, SPOT_TAINT},
    plan::{Move, Part},
};
use crate::{
    suite::draft::{Cells, Line},
    util::version::Minor,
    world::View,
};
use kueue_conformance_checks::{Object, items, kind};

/// Gives nothing if this world has nothing for it to act on.
pub type Action = fn(&mut Generator) -> Option<Move>;

/// Each with its weight.
const USUAL: [(usize, Action); 4] = [(5, submit), (3, finish), (4, reverse), (5, answer)];
const RARER: [(usize, Action); 7] = [
    (3, end_pod),
    (2, delete),
    (2, deactivate),
    (1, resize),
    (1, move_job),
    (1, reprioritise),
    (1, delete_workload),
];

/// Each plan leaves out half of the rarer actions, so that the others meet more often.
pub fn repertoire(world: &mut Generator) -> Vec<Action> {
    let rarer = RARER.into_iter().chain(administration::ACTIONS);
    let kept: Vec<_> = rarer.filter(|_| world.chance(50)).collect();
    let all = USUAL.into_iter().chain(kept);
    all.flat_map(|(weight, action)| vec![action; weight])
        .collect()
}

pub fn any(world: &mut Generator, repertoire: &[Action]) -> Move {
    loop {
        if let Some(chosen) = world.among(repertoire).and_then(|action| action(world)) {
            // Without a pause, an action races the implementation's answer to the one before.
            let settles = world.chance(85);
            return Move { settles, ..chosen };
        }
    }
}

fn reverse(world: &mut Generator) -> Option<Move> {
    world.reversals.pop()
}

pub fn submit(world: &mut Generator) -> Option<Move> {
    let count = world.one_of([1, 1, 2, 3]);
    let rows: Option<Vec<_>> = (0..count).map(|_| job_row(world)).collect();
    let line = Line::rows("these Jobs are submitted, a second apart:", &rows?);
    let line = match world.chance(20) {
        true => line,
        false => Line {
            text: "these Jobs are submitted:".to_owned(),
            ..line
        },
    };
    Some(Move::new("submit", Part::Request, line))
}

fn job_row(world: &mut Generator) -> Option<Cells> {
    let name = format!("job-{}", world.jobs.len() + 1);
    let queue = world.among(&world.local_queues.clone())?;
    let mut row = vec![("name", name.clone()), ("queue", queue.to_owned())];
    world.maybe(25, &mut row, "cpu", ["2"]);
    world.maybe(50, &mut row, "priority", ["10", "20"]);
    let is_wide = world.maybe(45, &mut row, "pods", ["2", "3", "4"]);
    let may_shrink = is_wide && !world.has_workers && world.tries("partial-admission", 30);
    let is_recent = world.means.kubernetes >= Minor::new(1, 30);
    let mut retries = false;
    if may_shrink {
        row.push(("min pods", "1".to_owned()));
        if is_recent && world.maybe(50, &mut row, "completions follow parallelism", ["yes"]) {
            row.push(("mode", "Indexed".to_owned()));
        }
    } else if is_wide && is_recent && world.chance(30) {
        let cells = [
            ("mode", "Indexed"),
            ("backoff limit", "100"),
            ("spec.backoffLimitPerIndex", "0"),
        ];
        row.extend(cells.map(|(column, cell)| (column, cell.to_owned())));
    } else {
        world.maybe(15, &mut row, "completions", ["5"]);
        retries = world.maybe(15, &mut row, "backoff limit", ["6"]);
    }
    if world.has_spot {
        world.maybe(30, &mut row, "tolerations", [SPOT_TAINT]);
        world.maybe(15, &mut row, "node selector", [SPOT_LABEL]);
    }
    let workers = world.queues.first()?.workers.clone();
    world.jobs.push(Job {
        name,
        workers,
        may_shrink,
        retries,
    });
    Some(row)
}

fn finish(world: &mut Generator) -> Option<Move> {
    end(world, ["finish", "fail"], |job| format!("Job \"{job}\""))
}

fn end_pod(world: &mut Generator) -> Option<Move> {
    end(world, ["finish-pod", "fail-pod"], |job| {
        format!("1 pod of \"{job}\"")
    })
}

fn end(
    world: &mut Generator,
    names: [&'static str; 2],
    subject: fn(&str) -> String,
) -> Option<Move> {
    let job = world.job()?;
    let (name, verb) = match !job.retries && world.chance(35) {
        true => (names[1], "fails"),
        false => (names[0], "succeeds"),
    };
    let worker = world.among(&job.workers);
    let place = worker.map(|worker| format!(" on worker \"{worker}\""));
    let text = format!("{} {verb}{}", subject(&job.name), place.unwrap_or_default());
    let ending = Move::new(name, Part::Happening, Line::new(text));
    Some(Move { worker, ..ending }.when(move |view| has_running_pod(view, &job.name)))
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

fn delete(world: &mut Generator) -> Option<Move> {
    let job = world.job()?.name;
    let (name, timing) = match !world.has_workers && world.chance(15) {
        true => ("orphan", ", leaving its dependents"),
        false => ("delete", ""),
    };
    let line = Line::new(format!("Job \"{job}\" is deleted{timing}"));
    Some(Move::new(name, Part::Happening, line).when(move |view| view.get(kind::JOB, &job).is_ok()))
}

fn delete_workload(world: &mut Generator) -> Option<Move> {
    let job = world.job()?.name;
    let line = Line::new(format!("the Workload of \"{job}\" is deleted"));
    let deletion = Move::new("delete-workload", Part::Happening, line);
    Some(deletion.when(move |view| has_workload(view, &job, |_| true)))
}

fn deactivate(world: &mut Generator) -> Option<Move> {
    let job = world.job()?.name;
    world.reversals.push(activation(&job, true));
    Some(activation(&job, false))
}

fn activation(job: &str, active: bool) -> Move {
    let name = if active { "reactivate" } else { "deactivate" };
    let line = Line::new(format!("the Workload of \"{job}\" is {name}d"));
    let job = job.to_owned();
    Move::new(name, Part::Attempt, line)
        .when(move |view| has_workload(view, &job, |it| it.is_active() != active))
}

fn resize(world: &mut Generator) -> Option<Move> {
    let job = world
        .job()
        .filter(|job| !job.may_shrink && !world.has_workers)?
        .name;
    let line = Line::change(
        &format!("Job \"{job}\""),
        "spec.parallelism",
        world.between(1, 3),
    );
    Some(Move::new("resize", Part::Attempt, line).when(move |view| has_job(view, &job, |_| true)))
}

fn move_job(world: &mut Generator) -> Option<Move> {
    let (job, queue) = (world.job()?.name, world.among(&world.local_queues.clone())?);
    let path = "metadata.labels[kueue.x-k8s.io/queue-name]";
    let line = Line::change(&format!("Job \"{job}\""), path, queue);
    Some(Move::new("move", Part::Attempt, line).when(move |view| {
        has_job(view, &job, Object::is_suspended)
            && has_workload(view, &job, |it| it["spec"]["queueName"] != queue)
    }))
}

fn reprioritise(world: &mut Generator) -> Option<Move> {
    let (job, priority) = (world.job()?.name, world.one_of([5, 15, 25]));
    let line = Line::change(
        &format!("the Workload of \"{job}\""),
        "spec.priority",
        priority,
    );
    let change = Move::new("reprioritise", Part::Attempt, line);
    Some(change.when(move |view| has_workload(view, &job, |_| true)))
}

fn answer(world: &mut Generator) -> Option<Move> {
    let job = world.job().filter(|_| world.has_check)?.name;
    let (name, state) = world.one_of([
        ("approve", "Ready"),
        ("approve", "Ready"),
        ("retry", "Retry"),
        ("reject", "Rejected"),
    ]);
    if state == "Rejected" {
        world.reversals.push(activation(&job, true));
    }
    let line = Line::new(format!("check \"{CHECK}\" of \"{job}\" is set to {state}"));
    let asks = |workload: &Value| {
        !items(&workload["status"]["admissionChecks"]).is_empty()
            && workload.holds_quota()
            && !workload.is("Evicted")
    };
    Some(Move::new(name, Part::Attempt, line).when(move |view| has_workload(view, &job, asks)))
}
