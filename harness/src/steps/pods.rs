//! Steps that end a Job's pods or change their readiness, as their containers would.

use serde_json::Value;

use super::{
    Args, ParseError, Parsed, StepDefinition, act,
    parse::{definition::when, table},
};
use crate::{
    nodes::kubelet::{self, PodState},
    world::{ScenarioCluster, StepError, View, World},
};
use kueue_conformance_checks::{Object, items, kind, kubernetes::TRACKING_FINALIZER};

const FAILED: PodState = PodState::Failed { exit_code: 1 };

pub fn definitions() -> Vec<StepDefinition> {
    vec![
        when(
            "Job {name} <succeeds|fails>[ on worker {name}]",
            "Ends its pods that way, and those that follow, until the Job is Complete or Failed.",
            finish,
        ),
        when(
            "{count} pod(s) of {name} <succeed|fail>(s)[ on worker {name}]",
            "Ends that many running pods, lowest index first, and waits until the Job has counted them.",
            |args| {
                let count = args.count()?;
                end_some(args, format!("{count} running pods"), move |running| {
                    Some(running.get(..count)?.to_vec())
                })
            },
        ),
        when(
            "index(es) {text} of {name} <succeed|fail>(s)[ on worker {name}]",
            "The same for the pods with these completion indexes, such as `0, 2, 3`.",
            |args| {
                let indexes = indexes(&args.text())?;
                end_some(
                    args,
                    format!("running pods for indexes {indexes:?}"),
                    move |running| {
                        indexes
                            .iter()
                            .map(|index| {
                                running
                                    .iter()
                                    .find(|pod| pod.completion_index() == Some(*index))
                                    .cloned()
                            })
                            .collect()
                    },
                )
            },
        ),
        when(
            "the pods of {name} become <ready|unready>",
            "Changes the Ready condition of its running pods.",
            |args| {
                let (job, state) = (
                    args.job()?,
                    if args.text() == "ready" {
                        PodState::Ready
                    } else {
                        PodState::Unready
                    },
                );
                act(async move |world| {
                    let scoped = world.main()?;
                    let all_running = |view: &View| {
                        super::job_assertions::runs(view, &job, None).map(|()| running(view, &job))
                    };
                    set_all(
                        scoped,
                        &world
                            .until(scoped, &format!("Job {job} runs"), all_running)
                            .await?,
                        state,
                    )
                    .await
                })
            },
        ),
    ]
}

pub fn indexes(text: &str) -> Result<Vec<u64>, ParseError> {
    table::list(text)
        .into_iter()
        .map(super::parse::args::parse)
        .collect()
}

pub fn running(view: &View, job: &str) -> Vec<Value> {
    let mut pods: Vec<_> = view
        .state
        .live_pods(job)
        .into_iter()
        .filter(|pod| pod.is_running())
        .cloned()
        .collect();
    pods.sort_by_key(Object::completion_index);
    pods
}

pub fn ending(args: &mut Args) -> PodState {
    if args.text().starts_with("succeed") {
        PodState::Succeeded
    } else {
        FAILED
    }
}

pub async fn set_all(
    scoped: &ScenarioCluster,
    pods: &[Value],
    state: PodState,
) -> Result<(), StepError> {
    futures::future::try_join_all(
        pods.iter()
            .map(|pod| kubelet::set_state(&scoped.cluster.api, pod, state)),
    )
    .await?;
    scoped.catch_up().await
}

fn finish(args: &mut Args) -> Parsed {
    let (job, state, worker) = (args.job()?, ending(args), args.worker()?);
    let (wanted, unwanted) = if state == FAILED {
        ("Failed", "Complete")
    } else {
        ("Complete", "Failed")
    };
    act(async move |world| {
        let scoped = world.cluster_of(worker.as_deref())?;
        let expected = format!("Job {job} has running pods to end, or is {wanted}");
        let next = |view: &View| match (view.get(kind::JOB, &job)?, running(view, &job)) {
            (object, _) if object.is(wanted) => Ok(None),
            (object, _) if object.is(unwanted) => Err(format!("it is {unwanted}")),
            (_, pods) if pods.is_empty() => Err("it has none".to_owned()),
            (_, pods) => Ok(Some(pods)),
        };
        while let Some(pods) = world.until(scoped, &expected, next).await? {
            set_all(scoped, &pods, state).await?;
        }
        Ok(())
    })
}

fn end_some(
    args: &mut Args,
    wanted: String,
    choose: impl Fn(&[Value]) -> Option<Vec<Value>> + 'static,
) -> Parsed {
    let (job, state, worker) = (args.job()?, ending(args), args.worker()?);
    act(async move |world| {
        let scoped = world.cluster_of(worker.as_deref())?;
        let chosen = |view: &View| {
            let running = running(view, &job);
            choose(&running).ok_or_else(|| format!("it runs {} pods", running.len()))
        };
        let pods = world
            .until(scoped, &format!("Job {job} has {wanted}"), chosen)
            .await?;
        set_all(scoped, &pods, state).await?;
        wait_until_counted(world, scoped, &job, &pods).await
    })
}

/// The Job controller drops its finalizer from a pod, and then adds the pod to its counters.
async fn wait_until_counted(
    world: &World,
    scoped: &ScenarioCluster,
    job: &str,
    pods: &[Value],
) -> Result<(), StepError> {
    let is_counted = |view: &View, pod: &Value| {
        let is_tracked = view.get(kind::POD, &pod.key()).is_ok_and(|pod| {
            items(&pod["metadata"]["finalizers"])
                .iter()
                .any(|name| name == TRACKING_FINALIZER)
        });
        let is_queued = view.get(kind::JOB, job).is_ok_and(|job| {
            job["status"]["uncountedTerminatedPods"]
                .to_string()
                .contains(pod.uid())
        });
        !is_tracked && !is_queued
    };
    let counted = |view: &View| {
        pods.iter()
            .find(|pod| !is_counted(view, pod))
            .map_or(Ok(()), |pod| {
                Err(format!("it has not counted {}", pod.name()))
            })
    };
    world
        .until(scoped, &format!("Job {job} counts its ended pods"), counted)
        .await
}
