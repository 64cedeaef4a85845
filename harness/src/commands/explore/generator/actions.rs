//! Chooses among all actions, and generates the ways in which jobs and pods end.

use super::{
    Generator, administration, answers, cell,
    features::Feature,
    fleet,
    job::{Form, Job, pod_runs},
    job_edits, policies, submissions, workers,
};
use crate::{
    commands::explore::plan::{Operation, OperationKind},
    suite::draft::DraftStep,
};
use kueue_conformance_checks::{JobKind, Object, kind};

/// Generates an operation, or returns `None` if the plan has nothing to apply it to.
pub type Action = fn(&mut Generator) -> Option<Operation>;

/// Each action comes with its weight.
const ACTIONS: [(usize, Action); 10] = [
    (9, submissions::submit),
    (3, finish),
    (7, follow_up),
    (3, end_pod),
    (2, delete),
    (2, delete_pod),
    (4, add_member),
    (2, deactivate),
    (1, delete_workload),
    (4, change_readiness),
];

pub fn pool(generator: &mut Generator) -> Vec<Action> {
    let of_features = [
        &job_edits::ACTIONS[..],
        &administration::ACTIONS,
        &policies::ACTIONS,
        &answers::ACTIONS,
        &workers::ACTIONS,
        &fleet::ACTIONS,
    ];
    // Some are left out, so that the rest are combined more often.
    let kept = Vec::from_iter(
        of_features
            .concat()
            .into_iter()
            .filter(|(weight, _)| *weight > 4 || generator.chance(75)),
    );
    let all = ACTIONS.into_iter().chain(kept);
    all.flat_map(|(weight, action)| vec![action; weight])
        .collect()
}

pub fn any(generator: &mut Generator, pool: &[Action]) -> Operation {
    loop {
        if let Some(chosen) = generator
            .pick(pool)
            .and_then(|action| generator.attempt(action))
        {
            // If the queues do not settle, the next action races the implementation's response to
            // this one.
            let settles = generator.environment.is_compared || generator.chance(85);
            return Operation { settles, ..chosen };
        }
    }
}

fn follow_up(generator: &mut Generator) -> Option<Operation> {
    generator.follow_ups.pop()
}

fn ending(generator: &mut Generator, job: &Job) -> (&'static str, &'static str) {
    match !job.retries && generator.chance(35) {
        true => ("fail", "fails"),
        false => ("finish", "succeeds"),
    }
}

fn finish(generator: &mut Generator) -> Option<Operation> {
    let can_end = |form| match form {
        Form::Custom(kind) => JobKind::of(kind).is_some_and(JobKind::can_end),
        _ => matches!(form, Form::Job | Form::Pod | Form::Workload),
    };
    let job = generator.job(|it| can_end(it.form))?;
    let (name, verb) = ending(generator, &job);
    Some(match job.form {
        Form::Job => end_on_worker(
            generator,
            job.clone(),
            name,
            format!("{} {verb}", job.subject()),
        ),
        Form::Custom(_) => {
            let line = DraftStep::new(format!("the job \"{}\" {verb}", job.name));
            (job.operation(name, OperationKind::ClusterEvent, line))
                .when(move |view| job.has_running_pod(view))
        }
        Form::Pod => end_plain_pod(&job, name, job.name.clone(), verb),
        _ => {
            let rows = [("status", "True"), ("reason", "Succeeded")]
                .map(|(field, value)| cell(&format!("status.conditions[Finished].{field}"), value));
            let line = DraftStep::pairs(format!("{} is changed:", job.subject()), rows);
            (job.operation("finish", OperationKind::RacyRequest, line))
                .when(move |view| job.has_workload(view, |_| true))
        }
    })
}

fn end_pod(generator: &mut Generator) -> Option<Operation> {
    let job = generator.job(|it| matches!(it.form, Form::Job | Form::Group))?;
    let (name, verb) = ending(generator, &job);
    let name = format!("{name}-pod");
    Some(match member(generator, &job) {
        Some(pod) => end_plain_pod(&job, &name, pod, verb),
        None => end_on_worker(
            generator,
            job.clone(),
            &name,
            format!("1 pod of \"{}\" {verb}", job.name),
        ),
    })
}

/// The name of one of a group's pods.
fn member(generator: &mut Generator, job: &Job) -> Option<String> {
    Some(generator.pick(&job.members.1)?.first()?.1.clone())
}

fn end_plain_pod(job: &Job, name: &str, pod: String, verb: &str) -> Operation {
    let line = DraftStep::new(format!("the pod \"{pod}\" {verb}"));
    (job.operation(name, OperationKind::ClusterEvent, line)).when(move |view| pod_runs(view, &pod))
}

fn end_on_worker(generator: &mut Generator, job: Job, name: &str, text: String) -> Operation {
    let worker = generator.pick(&job.workers);
    let place = worker.map(|worker| format!(" on worker \"{worker}\""));
    let line = DraftStep::new(text + &place.unwrap_or_default());
    let operation = Operation::new(name, OperationKind::ClusterEvent, line);
    Operation {
        worker,
        ..operation
    }
    .when(move |view| job.has_running_pod(view))
}

fn delete(generator: &mut Generator) -> Option<Operation> {
    let job = generator.job(|it| it.form != Form::Group)?;
    let (name, how) = match job.form == Form::Job && job.workers.is_empty() && generator.chance(15)
    {
        true => ("orphan", ", leaving its dependents"),
        false => ("delete", ""),
    };
    let line = DraftStep::new(format!("{} is deleted{how}", job.subject()));
    let deletion = job.operation(name, OperationKind::ClusterEvent, line);
    Some(deletion.when(move |view| view.get(job.form.kind(), &job.name).is_ok()))
}

fn delete_pod(generator: &mut Generator) -> Option<Operation> {
    let job = generator.job(|it| it.form == Form::Group || it.form.has_replicas())?;
    let deletion = |subject| {
        let line = DraftStep::new(format!("{subject} is deleted"));
        job.operation("delete-pod", OperationKind::ClusterEvent, line)
    };
    let pod = match member(generator, &job) {
        Some(pod) => pod,
        None if job.form == Form::StatefulSet && generator.environment.is_compared => return None,
        None => {
            let deletion = deletion(format!("some pod of \"{}\"", job.name));
            return Some(deletion.when(move |view| job.has_running_pod(view)));
        }
    };
    let deletion = deletion(format!("Pod \"{pod}\""));
    Some(deletion.when(move |view| {
        view.get(kind::POD, &pod)
            .is_ok_and(|it| !it.is_terminating())
    }))
}

/// Submits a replacement for one of a group's pods, or one too many.
fn add_member(generator: &mut Generator) -> Option<Operation> {
    let job = generator.job(|it| it.form == Form::Group)?;
    let (queue, rows) = &job.members;
    let mut row = generator.pick(rows)?;
    row[0] = cell("name", format!("{}-{}", job.name, rows.len() + 1));
    let line = submissions::pods_step(queue, std::slice::from_ref(&row));
    let stored = generator.jobs.iter_mut().find(|it| it.name == job.name)?;
    stored.members.1.push(row);
    let addition = job.operation("add-pod", OperationKind::RacyRequest, line);
    Some(addition.when(move |view| job.has_workload(view, |_| true)))
}

fn delete_workload(generator: &mut Generator) -> Option<Operation> {
    let job = generator.job(|it| it.form != Form::Workload)?;
    let line = DraftStep::new(format!("{} is deleted", job.workload_subject()));
    let deletion = job.operation("delete-workload", OperationKind::ClusterEvent, line);
    Some(deletion.when(move |view| job.has_workload(view, |_| true)))
}

fn deactivate(generator: &mut Generator) -> Option<Operation> {
    let job = generator.job(|_| true)?;
    generator.follow_ups.push(activation(job.clone(), true));
    Some(activation(job, false))
}

pub fn activation(job: Job, active: bool) -> Operation {
    let name = if active { "reactivate" } else { "deactivate" };
    let line = DraftStep::new(format!("{} is {name}d", job.workload_subject()));
    (job.operation(name, OperationKind::RacyRequest, line))
        .when(move |view| job.has_workload(view, |it| it.is_active() != active))
}

fn change_readiness(generator: &mut Generator) -> Option<Operation> {
    generator.require(Feature::PodsReady)?;
    let job = generator.job(|it| it.form == Form::Job)?;
    let state = generator.one_of(["ready", "ready", "unready"]);
    let line = DraftStep::new(format!("the pods of \"{}\" become {state}", job.name));
    let change = Operation::new(state, OperationKind::ClusterEvent, line);
    Some(change.when(move |view| job.has_running_pod(view)))
}
