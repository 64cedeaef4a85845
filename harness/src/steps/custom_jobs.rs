//! Steps that are the same for a job of any kind.

use serde_json::{Value, json};

use super::{
    Args, ParseError, Parsed, StepDefinition, act, expect,
    job_assertions::gained_no_reservation,
    jobs::{Priority, pod_spec},
    parse::{
        args,
        definition::{then, when},
        table::Row,
        topology,
    },
    pods,
};
use crate::{
    client::Write,
    nodes::kubelet::PodState,
    world::{Assertion, View, disruption, operators::sample},
};
use kueue_conformance_checks::{
    JobKind, Kind, Object,
    job_kind::{self, Hold},
    kind, label, put, slices,
};

const FIELDS: &[(&str, &str)] = &[
    super::jobs::GATES,
    ("queue", "metadata.labels[kueue.x-k8s.io/queue-name]"),
    (
        "priority class",
        "metadata.labels[kueue.x-k8s.io/priority-class]",
    ),
];
const COLUMNS: &[&str] = &[
    "name",
    "queue",
    "pods",
    "cpu",
    "priority",
    "priority class",
    "node selector",
    "tolerations",
    "ready",
    "elastic",
    "gated by",
];

pub fn definitions() -> Vec<StepDefinition> {
    vec![
        when(
            "these jobs of the kind {name} are submitted[ to {name}]:",
            "Custom resources such as JobSets, with a leader and workers that are all alike. Columns: name, queue, pods (2 by default), a column per resource, priority, priority class, node selector, tolerations, ready, elastic, gated by, and the three columns about topology that Jobs have.",
            submit,
        ),
        when(
            "the job {name} <succeeds|fails>[ on worker {name}]",
            "For a job of any kind that can end. Ends its pods that way, until its operator reports the end.",
            finish,
        ),
        when(
            "the role {name} of {name} succeeds",
            "Ends the running pods of that pod set of a job.",
            |args| {
                let (role, (_, name)) = (args.text(), args.any_job()?);
                act(async move |world| {
                    let of_role = |view: &View| {
                        let mut pods = pods::running(view, &name);
                        pods.retain(|pod| {
                            [label::ROLE, label::POD_SET]
                                .iter()
                                .any(|it| pod.label_or_annotation(it) == Some(&role))
                        });
                        Some(pods)
                            .filter(|it| !it.is_empty())
                            .ok_or_else(|| "it has none".to_owned())
                    };
                    let pods = world
                        .until(
                            world.main()?,
                            &format!("the job {name} has running pods of the role {role}"),
                            of_role,
                        )
                        .await?;
                    pods::set_all(world.main()?, &pods, PodState::Succeeded).await
                })
            },
        ),
        when(
            "the pods that are terminating are let go",
            "Removes their finalizers, with which a scenario makes them slow to stop.",
            |_| {
                act(async |world| {
                    let scoped = world.main()?;
                    let held = scoped.inspect(|view| {
                        Vec::from_iter(
                            view.state
                                .all(kind::POD)
                                .filter(|it| it.is_terminating())
                                .cloned(),
                        )
                    });
                    for pod in held {
                        let patch = json!({"metadata": {"name": pod.name(), "namespace": pod.namespace(), "finalizers": null}});
                        match scoped
                            .cluster
                            .api
                            .write(Write::MergePatch, kind::POD, patch)
                            .await
                        {
                            Err(error) if error.code() != Some(404) => return Err(error.into()),
                            _ => {}
                        }
                    }
                    Ok(())
                })
            },
        ),
        then(
            "the job {name} runs {count} pod(s)[ on worker {name}]",
            "For a job of any kind. It has exactly that many pods without a gate, all running, and an admitted Workload if it names a queue.",
            |args| {
                let ((job_kind, name), count) = (args.any_job()?, args.count()?);
                if count == 0 {
                    return Err(ParseError("say that the job waits".to_owned()));
                }
                expect(about(
                    args,
                    job_kind,
                    name,
                    &format!("runs {count} pods"),
                    move |view, job| runs(view, job_kind, job, count),
                )?)
            },
        ),
        then(
            "the job {name} waits[ on worker {name}]",
            "It is suspended or gated, no pod of it runs, and none of its Workloads has a reservation or has gained one since the last action. Negative.",
            |args| {
                let (job_kind, name) = args.any_job()?;
                args.needs.expects_waiting = true;
                expect(
                    about(args, job_kind, name, "waits", move |view, job| {
                        waits(view, job_kind, job)
                    })?
                    .negative(),
                )
            },
        ),
        then(
            "the job {name} is undisturbed[ on worker {name}]",
            "As for a Job. Negative.",
            |args| {
                let (job_kind, name) = args.any_job()?;
                expect(
                    about(args, job_kind, name, "is undisturbed", move |view, job| {
                        undisturbed(view, job_kind, job)
                    })?
                    .negative(),
                )
            },
        ),
    ]
}

struct NewJob {
    /// The job comes last, after what it refers to.
    objects: Vec<(Kind, Value)>,
    priority: Priority,
}

fn new_job(
    job_kind: &JobKind,
    row: &Row,
    queue: Option<&str>,
    args: &mut Args,
) -> Result<NewJob, ParseError> {
    let mut template = json!({"spec": pod_spec(row)?});
    if row.is_yes("ready")? == Some(false) {
        template["metadata"] = json!({"annotations": {label::START_UNREADY: "true"}});
    }
    topology::annotate(&mut template, row)?;
    let pods = row.get("pods").map_or(Ok(2), args::parse::<u16>)?;
    if pods < 2 {
        return Err(ParseError(
            "such a job has a leader and a worker, so at least 2 pods".to_owned(),
        ));
    }
    let mut objects = sample(
        job_kind,
        row.name(),
        pods.into(),
        [template.clone(), template],
    )?;
    let (_, job) = objects
        .last_mut()
        .ok_or_else(|| ParseError("the kind's sample is empty".to_owned()))?;
    if let Some(queue) = queue {
        put(job, &["metadata", "labels", label::QUEUE], json!(queue));
    }
    let priority = Priority::of(row, job, args)?;
    super::jobs::mark_elastic(job, row)?;
    row.fill(job, FIELDS)?;
    objects
        .iter()
        .for_each(|(kind, object)| args.writes(*kind, object));
    Ok(NewJob { objects, priority })
}

fn submit(args: &mut Args) -> Parsed {
    let (name, queue) = (args.text(), args.optional_text());
    args::require_among(
        "no custom job kind is called",
        &name,
        &Vec::from_iter(job_kind::operated().map(|(it, _)| it.kind.name)),
    )?;
    let job_kind = JobKind::named(&name).ok_or(ParseError(name))?;
    let rows = args
        .table()?
        .rows(&[COLUMNS, &topology::COLUMNS].concat())?;
    let jobs = rows
        .iter()
        .map(|row| new_job(job_kind, row, queue.as_deref(), args))
        .collect::<Result<Vec<_>, _>>()?;
    act(async move |world| {
        for NewJob { objects, priority } in &jobs {
            priority.ensure_class(world.main()?).await?;
            for (kind, object) in objects {
                // MultiKueue copies only the job, so a worker needs the rest already.
                let clusters = if *kind == job_kind.kind {
                    1
                } else {
                    usize::MAX
                };
                for scoped in world.clusters().iter().take(clusters) {
                    scoped.create(*kind, object.clone()).await?;
                }
            }
        }
        Ok(())
    })
}

fn finish(args: &mut Args) -> Parsed {
    let ((job_kind, name), state, worker) = (args.any_job()?, pods::ending(args), args.worker()?);
    if !job_kind.can_end() {
        return Err(ParseError(format!(
            "a {} runs until it is deleted",
            job_kind.kind.name
        )));
    }
    act(async move |world| {
        let scoped = world.cluster_of(worker.as_deref())?;
        let next = |view: &View| match pods::running(view, &name) {
            // MultiKueue deletes the copy of a job that has ended.
            _ if view
                .recent(job_kind.kind)
                .any(|it| it.object.key() == name && job_kind.has_ended(&it.object)) =>
            {
                Ok(None)
            }
            _ if job_kind.has_ended(view.get(job_kind.kind, &name)?) => Ok(None),
            pods if pods.is_empty() => Err("it has none".to_owned()),
            pods => Ok(Some(pods)),
        };
        let expected = format!("the job {name} has running pods to end, or has ended");
        while let Some(running) = world.until(scoped, &expected, next).await? {
            pods::set_all(scoped, &running, state).await?;
        }
        Ok(())
    })
}

fn about(
    args: &mut Args,
    job_kind: &'static JobKind,
    name: String,
    predicate: &str,
    check: impl Fn(&View, &Value) -> Result<(), String> + 'static,
) -> Result<Assertion, ParseError> {
    let (kind, subject) = (job_kind.kind, name.clone());
    let expected = format!("{} {name} {predicate}", kind.name);
    let assertion = Assertion::new(args.worker()?, expected, move |view| {
        check(view, view.get(kind, &name)?)
    });
    Ok(assertion.once_subject_exists(move |view| view.get(kind, &subject).map(drop)))
}

fn workloads<'a>(view: &View<'a>, job: &Value) -> Result<Vec<&'a Value>, String> {
    let all = view.state.all(kind::WORKLOAD);
    // On a worker, Kueue gives the Workload of a group only its pods as owners.
    let mut owners = view.state.live_pods(&job.key());
    owners.retain(|pod| pod.label_or_annotation(label::POD_GROUP).is_some());
    owners.push(job);
    let is_own = |owner: &Value| owners.iter().any(|it| owner["uid"] == it.uid());
    let own =
        Vec::from_iter(all.filter(|it| it.owners().iter().any(is_own) && !slices::is_replaced(it)));
    Some(own)
        .filter(|it| !it.is_empty())
        .ok_or_else(|| "it has no Workload".to_owned())
}

fn started_pods<'a>(view: &View<'a>, job: &Value) -> Vec<&'a Value> {
    Vec::from_iter(
        view.state
            .live_pods(&job.key())
            .into_iter()
            .filter(|pod| !pod.is_gated() && !slices::is_gated(pod)),
    )
}

fn runs(view: &View, job_kind: &JobKind, job: &Value, count: usize) -> Result<(), String> {
    if !job["metadata"]["labels"][label::QUEUE].is_null() {
        let workloads = workloads(view, job)?;
        if !workloads
            .iter()
            .any(|it| it.is("Admitted") && !it.is("Evicted") && !it.is("Finished"))
        {
            return Err(format!(
                "its Workload has {}",
                workloads[0].describe_conditions()
            ));
        }
    }
    if job_kind.is_suspended(job) {
        return Err("it is suspended".to_owned());
    }
    let pods = started_pods(view, job);
    let running = pods.iter().filter(|pod| pod.is_running()).count();
    match (pods.len(), running) == (count, count) {
        true => Ok(()),
        false => Err(format!(
            "it has {} pods, {running} of them running",
            pods.len()
        )),
    }
}

fn waits(view: &View, job_kind: &JobKind, job: &Value) -> Result<(), String> {
    for workload in workloads(view, job)? {
        if workload.is_reserved() || workload.is("Finished") {
            return Err(format!(
                "its Workload has {}",
                workload.describe_conditions()
            ));
        }
        gained_no_reservation(view, workload)?;
    }
    if job_kind.hold != Hold::GatedPods && !job_kind.is_suspended(job) {
        return Err("it is not suspended".to_owned());
    }
    started_pods(view, job)
        .first()
        .map_or(Ok(()), |pod| Err(format!("it has the pod {}", pod.name())))
}

fn undisturbed(view: &View, job_kind: &JobKind, job: &Value) -> Result<(), String> {
    let before = view.before();
    let running = before
        .get(job_kind.kind, &job.key())
        .filter(|it| job_kind.is_started(&before, it));
    let job = running.ok_or("it was not running before the last action")?;
    let first = disruption::find_disruptions(view, &before, [job])
        .into_iter()
        .next();
    first.map_or(Ok(()), |disruption| Err(disruption.description))
}
