//! The implementation unsuspends a Job only while its Workload is admitted.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    api::{Object, kind},
    history::History,
};

pub fn judge(history: &History) -> Result<(), String> {
    // By Job: when its admitted Workload was deleted. Starting the Job may have raced that, until
    // the implementation shows by a new Workload that it knows.
    let mut bereaved = BTreeMap::new();
    history.replay(|moment| {
        let entry = moment.entry;
        if entry.kind == kind::WORKLOAD {
            for job in owner_uids(&entry.object) {
                if entry.deleted && entry.object.is("Admitted") {
                    bereaved.insert(job.to_owned(), entry.revision);
                } else {
                    bereaved.remove(job);
                }
            }
        }
        let started =
            |job: &&Value| !job.is_suspended() && moment.previous.is_some_and(Object::is_suspended);
        let Some(job) = moment.written(kind::JOB).filter(started) else {
            return Ok(());
        };
        let admitted = moment.state.all(kind::WORKLOAD).any(|workload| {
            workload.is("Admitted") && owner_uids(workload).any(|owner| owner == job.uid())
        });
        let raced = bereaved
            .get(job.uid())
            .is_some_and(|deleted| !history.restarted_between(*deleted, entry.revision));
        if admitted || raced || history.own_writes.contains(&entry.revision) {
            return Ok(());
        }
        Err(format!(
            "at revision {}, Job {} was unsuspended with no admitted Workload",
            entry.revision,
            job.name()
        ))
    })
}

fn owner_uids(workload: &Value) -> impl Iterator<Item = &str> {
    workload.owners().iter().map(|owner| owner["uid"].text())
}
