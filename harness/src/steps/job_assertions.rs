//! Assertions about a Job: whether it runs, waits or was disturbed.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use sha1::{Digest, Sha1};

use super::{
    Args, ParseError, Parsed, StepDefinition, expect,
    parse::{bound::Bound, definition::then, table},
};
use crate::world::{Assertion, DelayedPart, View, disruption};
use kueue_conformance_checks::{Object, history::gains_reservation, key, kind, label, slices};

pub fn definitions() -> Vec<StepDefinition> {
    vec![
        then(
            "Job {name} runs [<at least|at most> ]{count} pod(s)[ on worker {name}]",
            "It is unsuspended with exactly that many pods, all running. If it names a queue, its Workload is admitted. `at most` is negative, and also true of a Job that waits.",
            |args| {
                let (job, bound, count) = (args.job()?, args.bound(), args.count()?);
                if (bound, count) == (Bound::AtLeast, 0) {
                    return Err(ParseError("a Job always runs at least 0 pods".to_owned()));
                }
                let predicate = format!("runs {}{count} pods", bound.prefix());
                let assertion = about(args, &job, &predicate, move |view, job| {
                    let live = started_pods(view, job).len();
                    match bound {
                        Bound::Exactly => runs(view, job, Some(count)),
                        Bound::AtLeast => runs(view, job, Some(live.max(count))),
                        Bound::AtMost if live > count => Err(format!("it has {live} pods")),
                        Bound::AtMost => view.get(kind::JOB, job).map(drop),
                    }
                })?;
                expect(if count == 0 || bound == Bound::AtMost {
                    assertion
                        .negative()
                        .with_delayed_part(Some(DelayedPart::Pods(job)))
                } else {
                    assertion
                })
            },
        ),
        then(
            "Job {name} runs the index(es) {text}[ on worker {name}]",
            "Its running pods have exactly these completion indexes.",
            |args| {
                let (job, mut wanted) = (args.job()?, super::pods::indexes(&args.text())?);
                wanted.sort_unstable();
                expect(about(
                    args,
                    &job,
                    &format!("runs the indexes {wanted:?}"),
                    move |view, job| {
                        runs(view, job, Some(wanted.len()))?;
                        let mut found: Vec<_> = view
                            .state
                            .live_pods(job)
                            .into_iter()
                            .filter_map(Object::completion_index)
                            .collect();
                        found.sort_unstable();
                        if found == wanted {
                            Ok(())
                        } else {
                            Err(format!("it runs the indexes {found:?}"))
                        }
                    },
                )?)
            },
        ),
        then(
            "Job {name} waits[ on worker {name}]",
            "It is suspended with no pods, and its Workload has no reservation and has gained none since the last action. Negative.",
            |args| {
                let job = args.job()?;
                args.needs.expects_waiting = true;
                expect(about(args, &job, "waits", waits)?.negative())
            },
        ),
        then(
            "Job {name} is undisturbed[ on worker {name}]",
            "Since the last action it has not been suspended, lost a running pod or lost its admission. Negative.",
            |args| {
                let job = args.job()?;
                expect(about(args, &job, "is undisturbed", undisturbed)?.negative())
            },
        ),
        then(
            "no finished index of {name} has run again[ on worker {name}]",
            "Some index has succeeded, and no pod was ever made for an index after that. Negative.",
            |args| {
                let job = args.job()?;
                expect(
                    about(
                        args,
                        &job,
                        "runs no finished index again",
                        runs_indexes_once,
                    )?
                    .negative(),
                )
            },
        ),
        then(
            "the Workload of {name} has the name that Kueue derives",
            "`job-NAME-HASH`. The hash is five hex digits of the SHA-1 of the lines `Job`, `batch`, the Job's name and its UID.",
            |args| {
                let job = args.job()?;
                let expected = format!("the Workload of {job} has the derived name");
                expect(Assertion::new(None, expected, move |view| {
                    has_derived_name(view, &job)
                }))
            },
        ),
        then(
            "the Jobs started in the order {text}",
            "Each was first admitted before the next.",
            start_order,
        ),
    ]
}

fn about(
    args: &mut Args,
    job: &str,
    predicate: &str,
    check: impl Fn(&View, &str) -> Result<(), String> + 'static,
) -> Result<Assertion, ParseError> {
    let (name, subject_to_wait_for) = (job.to_owned(), job.to_owned());
    let assertion = Assertion::new(
        args.worker()?,
        format!("Job {job} {predicate}"),
        move |view| check(view, &name),
    );
    Ok(assertion
        .once_subject_exists(move |view| view.get(kind::JOB, &subject_to_wait_for).map(drop)))
}

/// Checks that a Job runs `count` pods. Without a count, it must run as many as it starts with.
pub fn runs(view: &View, name: &str, count: Option<usize>) -> Result<(), String> {
    let job = view.get(kind::JOB, name)?;
    if !job["metadata"]["labels"][label::QUEUE].is_null() {
        let newest = view.workload_of(name)?;
        let workload = view.state.current_workload_of(name).unwrap_or(newest);
        if !workload.is("Admitted") || workload.is("Evicted") || workload.is("Finished") {
            return Err(format!(
                "its Workload has {}",
                workload.describe_conditions()
            ));
        }
    }
    if job.is_suspended() {
        return Err("it is suspended".to_owned());
    }
    let usable = job["spec"]["parallelism"]
        .number()
        .min(job["spec"]["completions"].as_i64().unwrap_or(i64::MAX));
    let wanted = count.unwrap_or(usize::try_from(usable).unwrap_or_default());
    let pods = started_pods(view, name);
    let running = pods.iter().filter(|pod| pod.is_running()).count();
    if (pods.len(), running) == (wanted, wanted) {
        Ok(())
    } else {
        Err(format!(
            "it has {} pods, {running} of them running",
            pods.len()
        ))
    }
}

/// An elastic job's pods that no slice covers do not count.
fn started_pods<'a>(view: &View<'a>, job: &str) -> Vec<&'a Value> {
    let mut pods = view.state.live_pods(job);
    pods.retain(|it| !slices::is_gated(it));
    pods
}

pub fn waits(view: &View, name: &str) -> Result<(), String> {
    let (job, workload) = (view.get(kind::JOB, name)?, view.workload_of(name)?);
    if workload.is_reserved() || workload.is("Finished") {
        return Err(format!(
            "its Workload has {}",
            workload.describe_conditions()
        ));
    }
    if !job.is_suspended() {
        return Err("it is not suspended".to_owned());
    }
    if let Some(pod) = view.state.live_pods(name).first() {
        return Err(format!("it has the pod {}", pod.name()));
    }
    gained_no_reservation(view, workload)
}

/// Checks that a Workload has not reserved quota since the last action.
pub fn gained_no_reservation(view: &View, workload: &Value) -> Result<(), String> {
    let mut previous = None;
    for entry in view
        .past
        .iter()
        .filter(|entry| entry.object.uid() == workload.uid())
    {
        if entry.revision > view.since && gains_reservation(previous, &entry.object) {
            return Err(format!(
                "its Workload reserved quota at revision {}",
                entry.revision
            ));
        }
        previous = Some(&*entry.object);
    }
    Ok(())
}

fn undisturbed(view: &View, name: &str) -> Result<(), String> {
    let before = view.before();
    let job = before
        .get(kind::JOB, name)
        .filter(|job| !job.is_suspended())
        .ok_or("it was not running before the last action")?;
    let first = disruption::find_disruptions(view, &before, [job])
        .into_iter()
        .next();
    first.map_or(Ok(()), |disruption| Err(disruption.description))
}

/// Whether an object has the job with this key as an owner.
pub fn is_owned_by(object: &Value, job: &str) -> bool {
    let mut owners = object.owners().iter();
    owners.any(|owner| object.sibling(owner["name"].text()) == key::normal(job))
}

fn runs_indexes_once(view: &View, name: &str) -> Result<(), String> {
    let is_own = |pod: &Value| is_owned_by(pod, name);
    let (mut succeeded, mut seen) = (BTreeMap::new(), BTreeSet::new());
    for pod in view
        .past
        .iter()
        .filter(|entry| entry.kind == kind::POD)
        .map(|entry| &*entry.object)
        .filter(|pod| is_own(pod))
    {
        let index = pod.completion_index().ok_or("it is not an Indexed Job")?;
        if let (true, Some(first)) = (seen.insert(pod.uid()), succeeded.get(&index)) {
            return Err(format!(
                "pod {} was made after {first} had succeeded",
                pod.name()
            ));
        }
        if pod["status"]["phase"] == "Succeeded" {
            succeeded.entry(index).or_insert(pod.name());
        }
    }
    if succeeded.is_empty() {
        Err("no index has succeeded".to_owned())
    } else {
        Ok(())
    }
}

fn has_derived_name(view: &View, job: &str) -> Result<(), String> {
    let found = view.get(kind::JOB, job)?;
    let (name, uid) = (found.name(), found.uid());
    let digest = Sha1::digest(format!("Job\nbatch\n{name}\n{uid}"));
    let due = format!(
        "job-{name}-{:02x}{:02x}{:x}",
        digest[0],
        digest[1],
        digest[2] >> 4
    );
    match view.workload_of(job)?.name() {
        name if name == due => Ok(()),
        name => Err(format!("it is {name}, not {due}")),
    }
}

fn start_order(args: &mut Args) -> Parsed {
    let jobs: Vec<_> = table::list(&args.text())
        .into_iter()
        .map(str::to_owned)
        .collect();
    jobs.iter()
        .try_for_each(|job| args.require_created(kind::JOB, job))?;
    if jobs.len() < 2 || BTreeSet::from_iter(&jobs).len() < jobs.len() {
        return Err(ParseError(
            "an order needs two or more Jobs, each named once".to_owned(),
        ));
    }
    expect(Assertion::new(
        None,
        format!("the Jobs started in the order {}", jobs.join(", ")),
        move |view| {
            let admitted_at = |job: &String| {
                let first = view.past.iter().find(|entry| {
                    entry.kind == kind::WORKLOAD
                        && is_owned_by(&entry.object, job)
                        && entry.object.is("Admitted")
                });
                first
                    .map(|entry| (entry.revision, job.clone()))
                    .ok_or_else(|| format!("{job} has not been admitted"))
            };
            let mut starts = jobs
                .iter()
                .map(admitted_at)
                .collect::<Result<Vec<_>, _>>()?;
            starts.sort();
            let order: Vec<_> = starts.into_iter().map(|(_, job)| job).collect();
            if order == jobs {
                Ok(())
            } else {
                Err(format!("the order was {}", order.join(", ")))
            }
        },
    ))
}
