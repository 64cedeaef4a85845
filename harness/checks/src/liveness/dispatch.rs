//! Checks that a MultiKueue manager and its workers agree on what runs.

use serde_json::Value;

use super::{Snapshot, first_error, workloads};
use crate::{Object, history::State, items, job_kind, kind};

pub const CONTROLLER: &str = "kueue.x-k8s.io/multikueue";
const ALL_AT_ONCE: &str = "kueue.x-k8s.io/multikueue-dispatcher-all-at-once";
const INCREMENTAL: &str = "kueue.x-k8s.io/multikueue-dispatcher-incremental";
const ORIGIN: &str = "kueue.x-k8s.io/multikueue-origin";

pub fn agree(snapshot: &Snapshot) -> Result<(), String> {
    // Kueue requires an external dispatcher to write as its own field manager, which no step does.
    if snapshot.workers.is_empty()
        || !["", ALL_AT_ONCE, INCREMENTAL].contains(&dispatcher(snapshot))
    {
        return Ok(());
    }
    first_error(
        workloads::reserved(snapshot.state)
            .filter(|it| !it.is("Evicted"))
            .filter_map(|workload| disagreement(snapshot, workload)),
    )?;
    first_error(
        snapshot
            .workers
            .iter()
            .filter_map(|worker| stray_pod(snapshot.state, worker)),
    )
}

fn dispatcher<'a>(snapshot: &Snapshot<'a>) -> &'a str {
    snapshot.configuration["multiKueue"]["dispatcherName"].text()
}

/// How many of the workers that a MultiKueueConfig lists are active.
pub fn active_workers(state: &State, config: &Value) -> usize {
    let names = items(&config["spec"]["clusters"]).iter();
    let workers = names.filter_map(|name| state.get(kind::MULTIKUEUE_CLUSTER, name.text()));
    workers.filter(|worker| worker.is("Active")).count()
}

fn disagreement(snapshot: &Snapshot, workload: &Value) -> Option<String> {
    let dispatches = |check: &&Value| {
        let found = snapshot
            .state
            .get(kind::ADMISSION_CHECK, check["name"].text());
        found.is_some_and(|found| found["spec"]["controllerName"] == CONTROLLER)
    };
    let checks = items(&workload["status"]["admissionChecks"]).iter();
    let (dispatching, others): (Vec<_>, Vec<_>) = checks.partition(dispatches);
    if dispatching.is_empty() || others.iter().any(|check| check["state"] != "Ready") {
        return None;
    }
    let name = workload.name();
    let copies: Vec<_> = snapshot
        .workers
        .iter()
        .filter_map(|worker| worker.get(kind::WORKLOAD, name))
        .collect();
    let is_taken = copies.iter().any(|copy| copy.is("Admitted"));
    let check = snapshot
        .state
        .get(kind::ADMISSION_CHECK, dispatching[0]["name"].text())?;
    let config = check["spec"]["parameters"]["name"].text();
    let config = snapshot.state.get(kind::MULTIKUEUE_CONFIG, config)?;
    let active = active_workers(snapshot.state, config);
    let due = match dispatcher(snapshot) {
        INCREMENTAL => active.min(1),
        _ => active,
    };
    let holders = copies.iter().filter(|copy| copy.holds_quota()).count();
    let what = match (workload.is("Admitted"), is_taken) {
        _ if copies.iter().any(|copy| copy.is("Finished")) => "has finished on a worker only",
        (true, false) => "is admitted on the manager only",
        (false, true) => "is admitted on a worker only",
        (true, true) if holders > 1 => "holds quota on several workers",
        (false, false) if copies.is_empty() && due > 0 => "has quota, and is on no worker",
        (false, false) if holders == 0 && copies.len() < due => {
            "has quota, and is not on every worker"
        }
        _ => return None,
    };
    Some(format!("Workload {name} {what}"))
}

fn stray_pod(manager: &State, worker: &State) -> Option<String> {
    let is_stray = |pod: &&Value| {
        let labelled = job_kind::all()
            .iter()
            .find_map(|it| Some((it.kind, it.job_name_on(pod)?)));
        let Some((kind, job)) = labelled else {
            return false;
        };
        let is_the_workers_own = worker
            .get(kind, job)
            .is_some_and(|job| job["metadata"]["labels"][ORIGIN].is_null());
        let is_admitted = manager.workload_of(job).is_some_and(|it| it.is("Admitted"));
        pod.is_running() && !job.is_empty() && !is_the_workers_own && !is_admitted
    };
    let pod = worker.all(kind::POD).find(is_stray)?;
    Some(format!(
        "pod {} runs on a worker, and the manager has no admitted Workload for it",
        pod.name()
    ))
}
