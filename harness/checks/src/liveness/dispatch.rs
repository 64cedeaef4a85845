//! Checks that a MultiKueue manager and its workers agree on what runs.

use serde_json::Value;

use super::{Context, Snapshot, first_error, workloads};
use crate::{Object, history::State, items, job_kind, kind};

pub const CONTROLLER: &str = "kueue.x-k8s.io/multikueue";
const ALL_AT_ONCE: &str = "kueue.x-k8s.io/multikueue-dispatcher-all-at-once";
const INCREMENTAL: &str = "kueue.x-k8s.io/multikueue-dispatcher-incremental";
const GROUP_INDEX: &str = "kueue.x-k8s.io/component-workload-index";
const ORIGIN: &str = "kueue.x-k8s.io/multikueue-origin";

pub fn agree(snapshot: &Snapshot) -> Result<(), String> {
    if snapshot.workers.is_empty() {
        return Ok(());
    }
    first_error(
        workloads::reserved(snapshot.state)
            .filter(|it| !it.is("Evicted"))
            .filter_map(|workload| disagreement(snapshot, workload)),
    )?;
    first_error(
        workloads::queued_jobs(snapshot).filter_map(|(_, job)| split(snapshot.state, job)),
    )?;
    first_error(reachable(snapshot).filter_map(|worker| stray_pod(snapshot.state, worker)))
}

fn is_active(state: &State, worker: &str) -> bool {
    let cluster = state.get(kind::MULTIKUEUE_CLUSTER, worker);
    cluster.is_some_and(|it| it.is("Active"))
}

/// The manager can neither see nor remove what is on a worker that it has no connection to.
fn reachable<'a>(snapshot: &Snapshot<'a>) -> impl Iterator<Item = &'a State> {
    let workers = snapshot.workers.iter();
    workers.filter_map(|(name, state)| is_active(snapshot.state, name).then_some(state))
}

/// Whether the worker that last took a Workload is lost. Where no status names that worker, as in
/// older releases, it may be any of them.
pub(super) fn may_be_on_lost_worker(context: &Context, workload: &Value) -> bool {
    let state = context.snapshot.state;
    let earlier = context.versions.of(workload).iter().map(|it| &*it.object);
    let mut versions = earlier.chain([workload]).rev();
    match versions.find_map(|it| it["status"]["clusterName"].as_str()) {
        Some(worker) => !is_active(state, worker),
        None => {
            is_dispatched(state, workload)
                && (state.all(kind::MULTIKUEUE_CLUSTER)).any(|it| !it.is("Active"))
        }
    }
}

/// The MultiKueue AdmissionChecks that a Workload lists.
fn dispatching_checks<'a>(state: &'a State, workload: &Value) -> Vec<&'a Value> {
    let listed = items(&workload["status"]["admissionChecks"]).iter();
    let checks = listed.filter_map(|it| state.get(kind::ADMISSION_CHECK, it["name"].text()));
    Vec::from_iter(checks.filter(|it| it["spec"]["controllerName"] == CONTROLLER))
}

pub(super) fn is_dispatched(state: &State, workload: &Value) -> bool {
    !dispatching_checks(state, workload).is_empty()
}

fn dispatcher<'a>(snapshot: &Snapshot<'a>) -> &'a str {
    snapshot.configuration["multiKueue"]["dispatcherName"].text()
}

/// How many of the workers that a MultiKueueConfig lists are active.
pub fn active_workers(state: &State, config: &Value) -> usize {
    let names = items(&config["spec"]["clusters"]).iter();
    names.filter(|name| is_active(state, name.text())).count()
}

/// On how many workers a Workload must be while none has taken it.
fn copies_due(snapshot: &Snapshot, check: &Value, workload: &Value) -> usize {
    let (state, config) = (snapshot.state, check["spec"]["parameters"]["name"].text());
    let Some(config) = state.get(kind::MULTIKUEUE_CONFIG, config) else {
        return 0;
    };
    match dispatcher(snapshot) {
        // The groups of a job go where one of them is, so each may have to wait for another.
        _ if !workload["metadata"]["annotations"][GROUP_INDEX].is_null() => 0,
        "" | ALL_AT_ONCE => active_workers(state, config),
        INCREMENTAL => active_workers(state, config).min(1),
        _ => items(&workload["status"]["nominatedClusterNames"])
            .iter()
            .filter(|name| items(&config["spec"]["clusters"]).contains(name))
            .filter(|name| is_active(state, name.text()))
            .count(),
    }
}

fn disagreement(snapshot: &Snapshot, workload: &Value) -> Option<String> {
    let check = *dispatching_checks(snapshot.state, workload).first()?;
    let mut checks = items(&workload["status"]["admissionChecks"]).iter();
    if checks.any(|it| it["name"] != check.name() && it["state"] != "Ready") {
        return None;
    }
    let name = &*workload.key();
    let copies: Vec<_> = reachable(snapshot)
        .filter_map(|worker| worker.get(kind::WORKLOAD, name))
        .collect();
    let is_taken = copies.iter().any(|copy| copy.is("Admitted"));
    // A Workload keeps its admission for a while after its worker is lost.
    let is_taken_unseen = snapshot.workers.iter().any(|(worker, state)| {
        let copy = state.get(kind::WORKLOAD, name);
        !is_active(snapshot.state, worker) && copy.is_some_and(|it| it.is_reserved())
    });
    let due = copies_due(snapshot, check, workload);
    let holders = copies.iter().filter(|copy| copy.holds_quota()).count();
    let what = match (workload.is("Admitted"), is_taken) {
        _ if copies.iter().any(|copy| copy.is("Finished")) => "has finished on a worker only",
        (true, false) if !is_taken_unseen => "is admitted on the manager only",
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

fn split(manager: &State, job: &Value) -> Option<String> {
    let admitted =
        workloads::workloads_of(manager, job).filter(|it| it.is("Admitted") && !it.is("Evicted"));
    let mut workers = admitted.filter_map(|it| it["status"]["clusterName"].as_str());
    let first = workers.next()?;
    let other = workers.find(|it| *it != first)?;
    Some(format!(
        "the groups of {} are split between workers {first} and {other}",
        job.name()
    ))
}

fn stray_pod(manager: &State, worker: &State) -> Option<String> {
    let is_stray = |pod: &&Value| {
        let labelled = job_kind::all()
            .iter()
            .find_map(|it| Some((it.kind, it.job_name_on(pod)?)));
        let Some((kind, job)) = labelled else {
            return false;
        };
        let job = &*pod.sibling(job);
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
