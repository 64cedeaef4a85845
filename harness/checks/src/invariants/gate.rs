//! The implementation unsuspends a Job, or ungates a pod, only while its Workload is admitted.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    Object,
    history::{Breach, History},
    items, kind,
};

pub fn judge(history: &History) -> Result<(), Breach> {
    // By Job or pod: when its admitted Workload was deleted. Starting it may have raced that, until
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
        let (is_held, lifted): (fn(&Value) -> bool, _) = match entry.kind {
            kind::JOB => (Object::is_suspended, "unsuspended"),
            kind::POD => (is_gated, "ungated"),
            _ => return Ok(()),
        };
        let job = &*entry.object;
        if entry.deleted || is_held(job) || !moment.previous.is_some_and(is_held) {
            return Ok(());
        }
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
            "at revision {}, {} {} was {lifted} with no admitted Workload",
            entry.revision,
            entry.kind.name,
            job.name()
        ))
    })
}

/// Whether a pod waits for Kueue. Gates of other names are not the implementation's.
pub fn is_gated(pod: &Value) -> bool {
    let gates = items(&pod["spec"]["schedulingGates"]);
    gates
        .iter()
        .any(|gate| gate["name"] == "kueue.x-k8s.io/admission")
}

fn owner_uids(workload: &Value) -> impl Iterator<Item = &str> {
    workload.owners().iter().map(|owner| owner["uid"].text())
}
