//! Steps that submit Jobs.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::parse::args;
use super::{
    Args, ParseError, Parsed, StepDefinition, act, job_assertions,
    parse::{
        definition::when,
        table::{self, Row},
        topology,
    },
};
use crate::{
    client::{ApiError, Write},
    world::{ScenarioCluster, StepError, World},
};
use kueue_conformance_checks::{Object, key, kind, label, put};

/// The most Jobs that one row may stand for.
const MAX_COUNT: usize = 1000;
pub const GATES: (&str, &str) = (
    "gated by",
    "metadata.annotations[kueue.x-k8s.io/admission-gated-by]",
);

const FIELDS: &[(&str, &str)] = &[
    GATES,
    ("queue", "metadata.labels[kueue.x-k8s.io/queue-name]"),
    ("pods", "spec.parallelism"),
    ("pods", "spec.completions"),
    ("completions", "spec.completions"),
    (
        "min pods",
        "metadata.annotations[kueue.x-k8s.io/job-min-parallelism]",
    ),
    ("mode", "spec.completionMode"),
    ("backoff limit", "spec.backoffLimit"),
    (
        "priority class",
        "metadata.labels[kueue.x-k8s.io/priority-class]",
    ),
];
const OTHER_COLUMNS: &[&str] = &[
    "name",
    "count",
    "cpu",
    "priority",
    "completions follow parallelism",
    "node selector",
    "tolerations",
    "ready",
    "owner",
    "elastic",
    "claim",
];

pub fn definitions() -> Vec<StepDefinition> {
    vec![
        when(
            "Job {name} is submitted to {name}[ with {amounts}]",
            "A Job of one pod, which asks for 1 cpu unless told otherwise.",
            |args| {
                let cells = [
                    ("name".to_owned(), args.text()),
                    ("queue".to_owned(), args.text()),
                ];
                let row = Row::of(
                    cells
                        .into_iter()
                        .chain(args.optional(Args::amounts)?.unwrap_or_default()),
                );
                submit(
                    vec![NewJob::from_row(&row, None, args)?],
                    None,
                    Pace::AtOnce,
                )
            },
        ),
        when(
            "these Jobs are submitted[ to {name}][ on worker {name}][<, a second apart>]:",
            "Columns: name, count (that many Jobs, NAME-1 and so on), queue, pods, completions, min pods, a column per resource, mode, completions follow parallelism, priority (a number), priority class, backoff limit (0 by default), node selector, tolerations, ready, owner (an earlier Job), elastic (yes or no), gated by (admission gates), claim (a ResourceClaimTemplate), topology (`required LEVEL`, `preferred LEVEL` or `unconstrained`, where a level is `block`, `rack`, `node` or a label), slices (`4 per rack, 2 per node`), topology group. Queue order has a resolution of one second, so say `a second apart` where it matters.",
            |args| {
                let (jobs, worker) = (
                    NewJob::from_table(args.optional_text(), args)?,
                    args.worker()?,
                );
                submit(
                    jobs,
                    worker,
                    if args.optional_text().is_some() {
                        Pace::SecondApart
                    } else {
                        Pace::AtOnce
                    },
                )
            },
        ),
        when(
            "these Jobs run[ in {name}][ on worker {name}]:",
            "Submits them one by one, each once the one before runs. Columns as above.",
            |args| {
                let jobs = NewJob::from_table(args.optional_text(), args)?;
                submit(jobs, args.worker()?, Pace::Running)
            },
        ),
    ]
}

#[derive(Clone, Copy, PartialEq)]
enum Pace {
    AtOnce,
    SecondApart,
    Running,
}

pub struct NewJob {
    pub object: Value,
    priority: Priority,
    /// The name of the Job that owns it.
    owner: Option<String>,
}

impl NewJob {
    pub fn from_table(queue: Option<String>, args: &mut Args) -> Result<Vec<Self>, ParseError> {
        let columns: Vec<_> = FIELDS
            .iter()
            .map(|field| field.0)
            .chain(OTHER_COLUMNS.iter().copied())
            .chain(topology::COLUMNS)
            .collect();
        let mut jobs = Vec::new();
        for row in args.table()?.rows(&columns)? {
            let rows = match row.get("count").map(args::parse::<usize>).transpose()? {
                None => vec![row],
                Some(count @ 1..=MAX_COUNT) => Vec::from_iter(
                    (1..=count).map(|it| row.renamed(format!("{}-{it}", row.name()))),
                ),
                Some(_) => return Err(ParseError(format!("a count is from 1 to {MAX_COUNT}"))),
            };
            for row in &rows {
                jobs.push(Self::from_row(row, queue.as_deref(), args)?);
            }
        }
        Ok(jobs)
    }

    fn from_row(row: &Row, queue: Option<&str>, args: &mut Args) -> Result<Self, ParseError> {
        let mut object = json!({"metadata": {"name": row.name()}, "spec": {"backoffLimit": 0, "completions": 1, "template": {"spec": pod_spec(row)?}}});
        if let Some(queue) = queue {
            put(
                &mut object,
                &["metadata", "labels", label::QUEUE],
                json!(queue),
            );
        }
        if let Some(follows) = row.is_yes("completions follow parallelism")? {
            put(
                &mut object,
                &[
                    "metadata",
                    "annotations",
                    "kueue.x-k8s.io/job-completions-equal-parallelism",
                ],
                json!(follows.to_string()),
            );
        }
        if row.is_yes("ready")? == Some(false) {
            put(
                &mut object,
                &[
                    "spec",
                    "template",
                    "metadata",
                    "annotations",
                    label::START_UNREADY,
                ],
                json!("true"),
            );
        }
        topology::annotate(&mut object["spec"]["template"], row)?;
        mark_elastic(&mut object, row)?;
        if let Some(template) = row.get("claim") {
            let claims = json!([{"name": "devices", "resourceClaimTemplateName": template}]);
            put(
                &mut object,
                &["spec", "template", "spec", "resourceClaims"],
                claims,
            );
        }
        let priority = Priority::of(row, &mut object, args)?;
        row.fill(&mut object, FIELDS)?;
        let owner = row.get("owner").map(str::to_owned);
        if let Some(owner) = &owner {
            args.require_created(kind::JOB, &key::sibling(&object.key(), owner))?;
        }
        let mut written = object.clone();
        if let Some(owner) = &owner {
            put(
                &mut written,
                &["metadata", "ownerReferences"],
                json!([{ "name": owner }]),
            );
        }
        args.writes(kind::JOB, &written);
        Ok(Self {
            object,
            priority,
            owner,
        })
    }

    pub async fn send(&self, scoped: &ScenarioCluster, how: Write) -> Result<Value, ApiError> {
        self.priority.ensure_class(scoped).await?;
        let mut object = self.object.clone();
        if let Some(name) = &self.owner {
            // If the owner is missing, the UID is empty, and the API server refuses the reference
            // with a clear message.
            let owner = scoped
                .cluster
                .api
                .get(kind::JOB, scoped.scope.locate(&object.key()).0, name)
                .await?
                .unwrap_or_default();
            let reference = json!({"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": owner.uid(), "controller": true});
            put(
                &mut object,
                &["metadata", "ownerReferences"],
                json!([reference]),
            );
        }
        scoped.submit(how, kind::JOB, object).await
    }
}

pub fn mark_elastic(job: &mut Value, row: &Row) -> Result<(), ParseError> {
    if row.is_yes("elastic")? == Some(true) {
        put(
            job,
            &["metadata", "annotations", label::ELASTIC],
            json!("true"),
        );
    }
    Ok(())
}

pub fn pod_spec(row: &Row) -> Result<Value, ParseError> {
    let mut amounts = row.resources(&["pods"])?;
    if amounts.is_empty() {
        amounts.push(("cpu", "1"));
    }
    let map = |only_devices: bool| -> Value {
        amounts
            .iter()
            .filter(|(resource, _)| !only_devices || resource.contains('/'))
            .map(|(resource, amount)| (*resource, *amount))
            .collect()
    };
    Ok(json!({
        "restartPolicy": "Never",
        "nodeSelector": table::labels(row.list("node selector"))?,
        "tolerations": table::taints(row.list("tolerations"))?,
        // Kubernetes requires a limit beside the request for an extended resource.
        "containers": [{"name": "main", "image": "none", "resources": {"requests": map(false), "limits": map(true)}}],
    }))
}

/// The number in a row's `priority` column, for which a WorkloadPriorityClass is made.
pub struct Priority(Option<i32>);

impl Priority {
    /// Reads the column, and labels the object with the class.
    pub fn of(row: &Row, object: &mut Value, args: &mut Args) -> Result<Self, ParseError> {
        let priority = row.get("priority").map(args::parse).transpose()?;
        if let Some(priority) = priority {
            args.creates(kind::WORKLOAD_PRIORITY_CLASS, &class_name(priority));
            put(
                object,
                &["metadata", "labels", label::PRIORITY_CLASS],
                json!(class_name(priority)),
            );
        }
        Ok(Self(priority))
    }

    pub async fn ensure_class(&self, scoped: &ScenarioCluster) -> Result<(), ApiError> {
        let Some(priority) = self.0 else {
            return Ok(());
        };
        let class = json!({"metadata": {"name": class_name(priority)}, "value": priority});
        scoped.ensure(kind::WORKLOAD_PRIORITY_CLASS, class).await
    }
}

fn class_name(priority: i32) -> String {
    format!("priority-{priority}")
}

fn submit(jobs: Vec<NewJob>, worker: Option<String>, pace: Pace) -> Parsed {
    act(async move |world| {
        let scoped = world.cluster_of(worker.as_deref())?;
        for job in &jobs {
            let name = &*job.object.key();
            if pace == Pace::SecondApart {
                wait_for_next_second(scoped).await;
            }
            job.send(scoped, Write::Create).await?;
            wait_for_start(world, scoped, name, pace).await?;
        }
        Ok(())
    })
}

async fn wait_for_start(
    world: &World,
    scoped: &ScenarioCluster,
    job: &str,
    pace: Pace,
) -> Result<(), StepError> {
    match pace {
        Pace::AtOnce => Ok(()),
        Pace::SecondApart => {
            world
                .until(scoped, &format!("Job {job} gets a Workload"), |view| {
                    view.workload_of(job).map(drop)
                })
                .await
        }
        Pace::Running => {
            world
                .until(scoped, &format!("Job {job} runs"), |view| {
                    job_assertions::runs(view, job, None)
                })
                .await
        }
    }
}

/// Waits until a new Workload would have a later creation second than all others. It assumes that
/// the API server uses this machine's clock.
async fn wait_for_next_second(scoped: &ScenarioCluster) {
    // An existing cluster's API server has a clock of its own.
    if scoped.cluster.is_existing() {
        return tokio::time::sleep(Duration::from_secs(1)).await;
    }
    let created = |workload: &Value| {
        workload["metadata"]["creationTimestamp"]
            .text()
            .parse::<Timestamp>()
            .ok()
    };
    let youngest = scoped.inspect(|view| view.state.all(kind::WORKLOAD).filter_map(created).max());
    let age = youngest
        .and_then(|youngest| Duration::try_from(Timestamp::now().duration_since(youngest)).ok());
    tokio::time::sleep(age.map_or(Duration::ZERO, |age| {
        Duration::from_secs(1).saturating_sub(age)
    }))
    .await;
}
