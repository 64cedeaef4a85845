//! Checks that jobs and their Workloads agree with each other.

use serde_json::Value;

use super::{Context, Snapshot, dispatch, first_error, pods, topology};
use crate::{
    JobKind, Object,
    history::State,
    invariants::usage::{self, Reclaim},
    items,
    job_kind::{self, Hold},
    kind, label,
};

pub fn jobs_are_queued(snapshot: &Snapshot) -> Result<(), String> {
    groups_are_queued(snapshot)?;
    children_are_not_queued(snapshot)?;
    let unqueued = queued_jobs(snapshot).filter(|(job_kind, job)| {
        // A kind with gated pods needs no Workload while it is scaled to zero.
        let needs_one = match job_kind.operator {
            Some(_) => {
                job_kind.group_count(job) > 0 && !job_kind.roles(snapshot.state, job).is_empty()
            }
            None => job_kind.hold != Hold::GatedPods || job_kind.pod_count(job) > 0,
        };
        // One that could not be started keeps its finished Workload, and gets no other.
        let failed_to_start = snapshot.state.all(kind::WORKLOAD).any(|workload| {
            let finished = workload.condition("Finished");
            finished.is_some_and(|it| it["reason"] == "FailedToStart")
                && is_workload_of(workload, job)
        });
        needs_one
            && !is_prebuilt(job)
            && !failed_to_start
            && workloads_of(snapshot.state, job).next().is_none()
    });
    first_error(unqueued.map(|(job_kind, job)| {
        format!(
            "{} {} has no unfinished Workload",
            job_kind.kind.name,
            job.name()
        )
    }))
}

fn groups_are_queued(snapshot: &Snapshot) -> Result<(), String> {
    let with_groups = queued_jobs(snapshot).filter(|(job_kind, _)| job_kind.groups.is_some());
    first_error(with_groups.filter_map(|(job_kind, job)| {
        let (groups, workloads) = (
            job_kind.group_count(job),
            workloads_of(snapshot.state, job).count() as i64,
        );
        // A rolling update may run further groups.
        let most = groups.max(job["status"]["replicas"].number());
        (!(groups..=most).contains(&workloads)).then(|| {
            format!(
                "{} {} has {groups} groups and {workloads} Workloads",
                job_kind.kind.name,
                job.name()
            )
        })
    }))
}

fn children_are_not_queued(snapshot: &Snapshot) -> Result<(), String> {
    let state = snapshot.state;
    let suspendable =
        queued_jobs(snapshot).filter(|(it, _)| it.operator.is_some() && it.hold != Hold::GatedPods);
    first_error(suspendable.filter_map(|(job_kind, parent)| {
        let mut children = state.jobs().map(|(_, job)| job).chain(state.all(kind::POD));
        let is_below = |child: &Value| state.controllers(child).any(|it| it.uid() == parent.uid());
        let child = children
            .find(|child| is_below(child) && workloads_of(state, child).next().is_some())?;
        Some(format!(
            "{} {} has a Workload, and is a part of {} {}",
            child["kind"].text(),
            child.name(),
            job_kind.kind.name,
            parent.name()
        ))
    }))
}

/// A job that names a prebuilt Workload waits for its user to create that.
pub fn is_prebuilt(job: &Value) -> bool {
    job.label_or_annotation(label::PREBUILT_WORKLOAD).is_some()
}

pub fn quota_is_released(snapshot: &Snapshot) -> Result<(), String> {
    let ended = snapshot
        .state
        .jobs()
        .filter(|(job_kind, job)| job_kind.has_ended(job));
    first_error(ended.filter_map(|(job_kind, job)| {
        let waiting =
            workloads_of(snapshot.state, job).find(|it| !it.is_reserved() && it.is_active())?;
        Some(format!(
            "Workload {} waits, but its {} has ended",
            waiting.name(),
            job_kind.kind.name
        ))
    }))?;
    let of_jobs = reserved(snapshot.state).filter(|it| !labels(it)[label::JOB_UID].is_null());
    first_error(of_jobs.filter_map(|workload| {
        let mut job_kinds = job_kind::all().iter();
        let kind = job_kinds
            .find(|it| it.job_name_in(workload.name()).is_some())?
            .kind
            .name;
        let why = match job_of(snapshot.state, workload) {
            None => format!("its {kind} is gone"),
            Some((job_kind, job)) if job_kind.has_ended(job) => format!("its {kind} has ended"),
            Some(_) if !snapshot.reclaims() => return None,
            Some((job_kind, job)) => {
                let left = pods_left(job_kind, job)?;
                let charged = usage::charged_pods(workload, Reclaim::FromGranted);
                (charged > left).then(|| {
                    format!(
                        "it is charged for {charged} pods, and its {kind} has {left} left to run"
                    )
                })?
            }
        };
        Some(format!(
            "Workload {} holds quota, but {why}",
            workload.name()
        ))
    }))
}

pub fn evictions_end(context: &Context) -> Result<(), String> {
    let state = context.snapshot.state;
    first_error(reserved(state).filter_map(|workload| {
        let is_drained = |queue: Option<&Value>| {
            queue.is_some_and(|queue| queue["spec"]["stopPolicy"] == "HoldAndDrain")
        };
        // Whoever made a Workload without a job has to release its quota, after the eviction.
        if workload.owners().is_empty() && workload.is("Evicted") {
            return None;
        }
        // The manager cannot learn that the pods on a lost worker have stopped.
        if workload.is("Evicted") && dispatch::may_be_on_lost_worker(context, workload) {
            return None;
        }
        let why = if workload.is("Evicted") {
            "is evicted"
        } else if !workload.is_active() {
            "is deactivated"
        } else if checks(workload).any(|state| state == "Retry" || state == "Rejected") {
            "has a check in the state Retry or Rejected"
        } else if is_drained(state.get(kind::CLUSTER_QUEUE, usage::cluster_queue(workload)))
            || is_drained(state.local_queue_of(workload))
        {
            "is in a queue that is drained"
        } else {
            return None;
        };
        Some(format!(
            "Workload {} {why}, and still has its reservation",
            workload.name()
        ))
    }))
}

pub fn only_admitted_jobs_run(snapshot: &Snapshot) -> Result<(), String> {
    let state = snapshot.state;
    let is_admitted = |job| workloads_of(state, job).any(|workload| workload.is("Admitted"));
    let waiting = Vec::from_iter(queued_jobs(snapshot).filter(|(_, job)| !is_admitted(job)));
    // A job that a queued job controls runs on its parent's Workload.
    let children = state.jobs().filter(|(job_kind, job)| {
        let is_waiting = |owner: &Value| {
            owner["controller"] == true
                && waiting
                    .iter()
                    .any(|(_, parent)| owner["uid"] == parent.uid())
        };
        job.owners().iter().any(is_waiting) && !job_kind.is_ending(job) && !job.is_terminating()
    });
    let unadmitted = (waiting.iter().copied().chain(children))
        .filter(|(job_kind, job)| job_kind.is_started(state, job));
    first_error(unadmitted.map(|(job_kind, job)| {
        let started = match job_kind.hold {
            Hold::Suspend(_) => "is unsuspended",
            Hold::GatedPods => "has an ungated pod",
        };
        format!(
            "{} {} {started}, and its Workload is not admitted",
            job_kind.kind.name,
            job.name()
        )
    }))
}

pub fn admitted_jobs_start(snapshot: &Snapshot) -> Result<(), String> {
    first_error(reserved(snapshot.state).filter_map(|workload| {
        let name = workload.name();
        if workload.is("Evicted") {
            return None;
        }
        if workload.is("Admitted") {
            let (job_kind, job) = job_of(snapshot.state, workload)?;
            let held = match job_kind.hold {
                Hold::Suspend(_) => "is suspended",
                Hold::GatedPods => "has a gated pod",
            };
            // Gated pods cannot be left to a MultiKueue worker, so the manager keeps its own gated.
            if job_kind.hold == Hold::GatedPods && dispatch::is_dispatched(snapshot.state, workload) {
                let pod = pods::running_pods(snapshot.state, workload).next()?;
                return Some(format!("Workload {name} is admitted for a worker, and pod {} is ungated on the manager", pod.name()));
            }
            let is_held = match job_kind.groups {
                Some(_) => pods::pods_of(snapshot.state, workload).any(Object::is_gated),
                None => job_kind.is_held(snapshot.state, job),
            };
            return is_held.then(|| {
                format!(
                    "Workload {name} is admitted, and {} {} {held}",
                    job_kind.kind.name,
                    job.name()
                )
            });
        }
        let is_approved = |check: &Value| {
            let found = snapshot
                .state
                .get(kind::ADMISSION_CHECK, check["name"].text());
            let controller = found.map_or("", |it| it["spec"]["controllerName"].text());
            check["state"] == "Ready" || snapshot.approving.contains(&controller)
        };
        (items(&workload["status"]["admissionChecks"]).iter())
            .all(|check| is_approved(check) && !topology::awaits_placement(workload))
            .then(|| {
                format!("Workload {name} has quota and waits for no check, but is not admitted")
            })
    }))
}

pub fn reserved(state: &State) -> impl Iterator<Item = &Value> {
    state
        .all(kind::WORKLOAD)
        .filter(|workload| workload.is_reserved() && !workload.is("Finished"))
}

pub fn job_of<'a>(state: &'a State, workload: &Value) -> Option<(&'static JobKind, &'a Value)> {
    state.jobs().find(|(_, job)| is_workload_of(workload, job))
}

/// How many pods a job may still need. That is known only for a batch Job with `completions`.
pub fn pods_left(job_kind: &JobKind, job: &Value) -> Option<i64> {
    if job_kind.kind != kind::JOB {
        return None;
    }
    let failed_indexes: i64 = job["status"]["failedIndexes"]
        .text()
        .split_terminator(',')
        .filter_map(|range| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            Some(last.parse::<i64>().ok()? - first.parse::<i64>().ok()? + 1)
        })
        .sum();
    let left = job["spec"]["completions"].as_i64()? - job["status"]["succeeded"].number();
    // With no pods left the Job is about to end, which frees all its quota at once.
    Some((left - failed_indexes).max(1))
}

pub fn queued_jobs<'a>(
    snapshot: &'a Snapshot,
) -> impl Iterator<Item = (&'static JobKind, &'a Value)> {
    snapshot.state.jobs().filter(|(job_kind, job)| {
        let has_parent = job.owners().iter().any(|owner| owner["kind"] != "CronJob");
        // A RayJob that selects a running cluster has no pods of its own.
        !labels(job)[label::QUEUE].is_null()
            && job["spec"]["clusterSelector"].is_null()
            && !has_parent
            && !job.is_terminating()
            && !job_kind.is_ending(job)
            && snapshot.frameworks.contains(&job_kind.framework)
            && snapshot.manages_namespace_of(job)
    })
}

pub fn workloads_of<'a>(state: &'a State, job: &'a Value) -> impl Iterator<Item = &'a Value> {
    state.all(kind::WORKLOAD).filter(move |workload| {
        is_workload_of(workload, job) && !workload.is("Finished") && !workload.is_terminating()
    })
}

fn is_workload_of(workload: &Value, job: &Value) -> bool {
    let mut owners = workload.owners().iter();
    owners.any(|owner| owner["uid"] == job.uid())
}

fn checks(workload: &Value) -> impl Iterator<Item = &str> {
    let checks = items(&workload["status"]["admissionChecks"]);
    checks.iter().map(|check| check["state"].text())
}

fn labels(object: &Value) -> &Value {
    &object["metadata"]["labels"]
}
