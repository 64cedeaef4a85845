//! Steps for plain pods, which are queued alone or in groups.

use serde_json::{Value, json};

use super::{
    Args, ParseError, Parsed, StepDefinition, act, expect,
    jobs::{Priority, pod_spec},
    parse::{
        definition::{then, when},
        table, topology,
    },
    pods,
};
use crate::world::{Assertion, View};
use kueue_conformance_checks::{Object, key, kind, label, put};

const FIELDS: &[(&str, &str)] = &[
    ("group", "metadata.labels[kueue.x-k8s.io/pod-group-name]"),
    (
        "group size",
        "metadata.annotations[kueue.x-k8s.io/pod-group-total-count]",
    ),
];
const COLUMNS: &[&str] = &[
    "name",
    "group",
    "group size",
    "cpu",
    "priority",
    "node selector",
    "tolerations",
    "node",
];

pub fn definitions() -> Vec<StepDefinition> {
    vec![
        when(
            "these pods are submitted[ to {name}]:",
            "Pods that no controller owns. Columns: name, group, group size, a column per resource, priority (a number), node selector, tolerations, node (of a fleet, to which it is bound), and the three columns about topology that Jobs have.",
            submit,
        ),
        when(
            "the pod(s) {text} <succeed|fail>(s)",
            "Waits until the pods of these names run, and ends them that way.",
            |args| {
                let (names, state) = (names(args)?, pods::ending(args));
                act(async move |world| {
                    let (scoped, expected) =
                        (world.main()?, format!("the pods {} run", names.join(", ")));
                    let all_running = |view: &View| {
                        let running = |name: &String| runs(view, name).cloned();
                        names.iter().map(running).collect::<Result<Vec<_>, _>>()
                    };
                    pods::set_all(
                        scoped,
                        &world.until(scoped, &expected, all_running).await?,
                        state,
                    )
                    .await
                })
            },
        ),
        then(
            "the pod(s) {text} <run|wait>(s)",
            "`run`: each is running, and if it names a queue its Workload is admitted. `wait`: each has Kueue's scheduling gate, and no Workload with a reservation; this is negative.",
            outcome,
        ),
    ]
}

fn names(args: &mut Args) -> Result<Vec<String>, ParseError> {
    let text = args.text();
    let known = |name: &str| {
        args.require_created(kind::POD, name)
            .map(|()| name.to_owned())
    };
    table::list(&text).into_iter().map(known).collect()
}

fn submit(args: &mut Args) -> Parsed {
    let (queue, mut pods) = (args.optional_text(), Vec::new());
    for row in args
        .table()?
        .rows(&[COLUMNS, &topology::COLUMNS].concat())?
    {
        let mut pod = json!({"metadata": {"name": row.name()}, "spec": pod_spec(&row)?});
        if let Some(queue) = &queue {
            put(
                &mut pod,
                &["metadata", "labels", label::QUEUE],
                json!(queue),
            );
        }
        topology::annotate(&mut pod, &row)?;
        if let Some(node) = row.get("node") {
            args.require_created(kind::NODE, node)?;
            pod["spec"]["nodeName"] = json!(node);
        }
        let priority = Priority::of(&row, &mut pod, args)?;
        row.fill(&mut pod, FIELDS)?;
        args.writes(kind::POD, &pod);
        // A group's Workload has the group's name.
        if let Some(group) = row.get("group") {
            args.creates(kind::WORKLOAD, &key::sibling(&pod.key(), group));
        }
        pods.push((pod, priority));
    }
    act(async move |world| {
        let scoped = world.main()?;
        for (pod, priority) in &pods {
            priority.ensure_class(scoped).await?;
            scoped.create(kind::POD, pod.clone()).await?;
        }
        Ok(())
    })
}

fn outcome(args: &mut Args) -> Parsed {
    let (names, verb) = (names(args)?, args.text());
    let (expected, subject_to_wait_for) = (
        format!("the pods {} {verb}", names.join(", ")),
        names.clone(),
    );
    let is_waiting = verb == "wait";
    args.needs.expects_waiting |= is_waiting;
    let check = if is_waiting { waits } else { runs };
    let assertion = Assertion::new(None, expected, move |view| {
        names
            .iter()
            .try_for_each(|name| check(view, name).map(drop))
    })
    .once_subject_exists(move |view| {
        subject_to_wait_for
            .iter()
            .try_for_each(|name| view.get(kind::POD, name).map(drop))
    });
    expect(if is_waiting {
        assertion.negative()
    } else {
        assertion
    })
}

fn runs<'a>(view: &View<'a>, name: &str) -> Result<&'a Value, String> {
    let pod = view.get(kind::POD, name)?;
    if !pod["metadata"]["labels"][label::QUEUE].is_null() {
        let workload = view
            .state
            .workload_of(name)
            .ok_or_else(|| format!("{name} has no Workload"))?;
        if !workload.is("Admitted") || workload.is("Evicted") || workload.is("Finished") {
            return Err(format!(
                "the Workload of {name} has {}",
                workload.describe_conditions()
            ));
        }
    }
    match pod["status"]["phase"].text() {
        _ if pod.is_running() => Ok(pod),
        _ if pod.is_terminating() => Err(format!("{name} is being deleted")),
        _ if pod.is_gated() => Err(format!("{name} is gated")),
        phase => Err(format!("{name} is {phase}")),
    }
}

fn waits<'a>(view: &View<'a>, name: &str) -> Result<&'a Value, String> {
    let pod = view.get(kind::POD, name)?;
    match view.state.workload_of(name) {
        _ if pod.is_terminating() => Err(format!("{name} is being deleted")),
        _ if !pod.is_gated() => Err(format!("{name} is not gated")),
        Some(workload) if workload.is_reserved() || workload.is("Finished") => Err(format!(
            "the Workload of {name} has {}",
            workload.describe_conditions()
        )),
        _ => Ok(pod),
    }
}
