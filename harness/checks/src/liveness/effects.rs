//! Checks what the implementation made of the writes of others.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Context, Snapshot, first_error, workloads::is_prebuilt};
use crate::{
    Object,
    history::Entry,
    invariants::{checks::required_checks, usage},
    items, kind, label,
};

/// The states of a Workload's admission checks that this write set.
fn new_answers<'a>(old: &'a Entry, new: &'a Entry) -> impl Iterator<Item = &'a Value> {
    let checks = |entry: &'a Entry| items(&entry.object["status"]["admissionChecks"]).iter();
    checks(new).filter(move |check| {
        !checks(old).any(|it| it["name"] == check["name"] && it["state"] == check["state"])
    })
}

pub fn answers_take_effect(context: &Context) -> Result<(), String> {
    let own_writes = &context.snapshot.history.own_writes;
    first_error(
        context
            .snapshot
            .state
            .all(kind::WORKLOAD)
            .filter_map(|workload| {
                let versions = context.versions.of(workload);
                // Only the last write of the scenario counts, because it may have withdrawn an earlier answer.
                let last = versions
                    .iter()
                    .rposition(|it| own_writes.contains(&it.revision))?;
                let (answered, before) = (versions[last], versions[last.checked_sub(1)?]);
                let since = || versions[last..].iter().map(|entry| &*entry.object);
                if !answered.object.holds_quota()
                    || since().any(|it| !it.is_active() || it.is("Finished") || it.is_terminating())
                {
                    return None;
                }
                new_answers(before, answered).find_map(|check| {
                    let missing = match check["state"].text() {
                        "Rejected" => "deactivated",
                        "Retry" if !since().any(|it| it.is("Evicted") || !it.is_reserved()) => {
                            "evicted"
                        }
                        _ => return None,
                    };
                    Some(format!(
                        "check {} said {} at revision {}, and Workload {} was not {missing}",
                        check["name"].text(),
                        check["state"].text(),
                        answered.revision,
                        workload.name()
                    ))
                })
            }),
    )
}

pub fn checks_follow_the_queue(snapshot: &Snapshot) -> Result<(), String> {
    let holders = snapshot
        .state
        .all(kind::WORKLOAD)
        .filter(|it| it.holds_quota());
    let waiting = holders.filter(|it| !it.is("Admitted") && !it.is("Evicted"));
    first_error(waiting.filter_map(|workload| {
        let queue = snapshot
            .state
            .get(kind::CLUSTER_QUEUE, usage::cluster_queue(workload))?;
        let required = BTreeSet::from_iter(required_checks(queue, workload));
        let listed = items(&workload["status"]["admissionChecks"]).iter();
        let listed = BTreeSet::from_iter(listed.map(|check| check["name"].text()));
        (listed != required).then(|| {
            format!(
                "Workload {} has the checks {listed:?}, and its queue has {required:?}",
                workload.name()
            )
        })
    }))
}

pub fn others_are_left_alone(context: &Context) -> Result<(), String> {
    only_named_workloads_are_adopted(context)?;
    let (snapshot, versions) = (context.snapshot, &context.versions);
    let is_unqueued = |object: &&Value| {
        let is_free = |it: &&Entry| {
            it.object["metadata"]["labels"][label::QUEUE].is_null()
                && !is_prebuilt(&it.object)
                && it.object.owners().is_empty()
        };
        snapshot.can_predict_pods
            && snapshot.configuration["manageJobsWithoutQueueName"] != true
            && !versions.of(object).is_empty()
            && versions.of(object).iter().all(is_free)
    };
    let jobs = snapshot
        .state
        .all(kind::JOB)
        .chain(snapshot.state.all(kind::POD));
    let taken = jobs.filter(is_unqueued).filter_map(|job| {
        let is_held = |it: &Value| it.is_suspended() || it.is_gated();
        let owns = |it: &Value| it.owners().iter().any(|owner| owner["uid"] == job.uid());
        let mut workloads = snapshot.state.all(kind::WORKLOAD);
        let what = if workloads.any(|it| owns(it) && versions.submitted(it).is_none()) {
            "got a Workload"
        } else {
            (is_held(job) != is_held(versions.submitted(job)?)
                && !versions.user_changed(job, is_held))
            .then_some("was stopped or started")?
        };
        Some(format!(
            "{} {} names no queue, and {what}",
            job["kind"].text(),
            job.name()
        ))
    });
    let finished = snapshot.state.all(kind::WORKLOAD).filter(|workload| {
        workload.is("Finished")
            && versions.submitted(workload).is_some()
            && versions
                .of(workload)
                .iter()
                .all(|it| it.object.owners().is_empty())
            && items(&workload["status"]["admissionChecks"]).is_empty()
            && !versions.user_changed(workload, |it| it.is("Finished"))
    });
    let finished =
        finished.map(|it| format!("Workload {} has no job, and was finished", it.name()));
    first_error(taken.chain(finished))
}

/// A job may take over a Workload that a user has built only if it names that Workload.
fn only_named_workloads_are_adopted(context: &Context) -> Result<(), String> {
    let (state, own_writes) = (context.snapshot.state, &context.snapshot.history.own_writes);
    first_error(state.all(kind::WORKLOAD).filter_map(|workload| {
        let versions = context.versions.of(workload);
        versions
            .first()
            .filter(|first| own_writes.contains(&first.revision))?;
        let is_given = |owner: &&Value| {
            let first = versions
                .iter()
                .find(|entry| entry.object.owners().contains(owner));
            first.is_none_or(|entry| own_writes.contains(&entry.revision))
        };
        workload
            .owners()
            .iter()
            .filter(|owner| !is_given(owner))
            .find_map(|owner| {
                let job = state
                    .everything()
                    .find(|object| owner["uid"] == object.uid())?;
                let names_it = |entry: &&Entry| {
                    entry.object.label_or_annotation(label::PREBUILT_WORKLOAD)
                        == Some(workload.name())
                };
                (!context.versions.of(job).iter().any(names_it)).then(|| {
                    format!(
                        "{} {} owns Workload {}, which it does not name",
                        owner["kind"].text(),
                        job.name(),
                        workload.name()
                    )
                })
            })
    }))
}
