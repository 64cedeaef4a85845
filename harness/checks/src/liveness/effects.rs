//! Checks what the implementation made of the writes of others.

use serde_json::Value;

use super::{Context, first_error};
use crate::{Object, history::Entry, items, kind, label};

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

/// A job may take over a Workload that a user has built only if it names that Workload.
pub fn only_named_workloads_are_adopted(context: &Context) -> Result<(), String> {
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
