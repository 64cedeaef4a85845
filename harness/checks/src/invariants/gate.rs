//! The invariant `gate`: a job is unsuspended, or a pod ungated, only while its Workload is
//! admitted.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    JobKind, Kind, Object,
    history::{History, ReplayError, State},
    job_kind::Hold,
    kind, label,
};

/// Owner references may form a cycle, so no more than this many are followed.
const MAX_OWNERS: usize = 10;

pub fn check_history(history: &History) -> Result<(), ReplayError> {
    // For each job or pod, the revision at which its admitted Workload was deleted. A start may
    // race with that deletion, until a new Workload shows that the implementation has seen it.
    let mut workload_deleted_at = BTreeMap::new();
    history.replay(|moment| {
        let entry = moment.entry;
        if entry.kind == kind::WORKLOAD {
            for job in owner_uids(&entry.object) {
                if entry.deleted && entry.object.is("Admitted") {
                    workload_deleted_at.insert(job.to_owned(), entry.revision);
                } else {
                    workload_deleted_at.remove(job);
                }
            }
        }
        let Some(job_kind) = JobKind::of(entry.kind) else {
            return Ok(());
        };
        // A kind with gated pods has nothing to check in its own writes, only in those of its pods.
        let (is_held, verb): (&dyn Fn(&Value) -> bool, _) = match job_kind.hold {
            Hold::Suspend(_) => (&|job| job_kind.is_suspended(job), "unsuspended"),
            Hold::GatedPods => (&|pod| pod.is_gated(), "ungated"),
        };
        let job = &*entry.object;
        if entry.deleted || is_held(job) || !moment.previous.is_some_and(is_held) {
            return Ok(());
        }
        let uids = admitted_through(moment.state, entry.kind, job);
        let admitted = moment.state.all(kind::WORKLOAD).any(|workload| {
            // MultiKueue's copy of a group's Workload has no owner until the worker adopts it.
            let is_named = workload.owners().is_empty()
                && workload.shares_namespace(job)
                && workload.label_or_annotation(label::ORIGIN).is_some()
                && job.label_or_annotation(label::POD_GROUP) == Some(workload.name());
            workload.is("Admitted")
                && (is_named || owner_uids(workload).any(|owner| uids.contains(&owner)))
        });
        let raced = (uids.iter().filter_map(|uid| workload_deleted_at.get(*uid)))
            .any(|deleted| !history.restarted_between(*deleted, entry.revision));
        if admitted || raced || history.own_writes.contains(&entry.revision) {
            return Ok(());
        }
        Err(format!(
            "at revision {}, {} {} was {verb} with no admitted Workload",
            entry.revision,
            entry.kind.name,
            job.name()
        ))
    })
}

/// The UIDs of the objects whose admission lets this one start: its own, and those of the queued
/// owners that it is a part of.
fn admitted_through<'a>(state: &'a State, kind: Kind, object: &'a Value) -> Vec<&'a str> {
    let owner_of = |child: &&'a Value| {
        child.owners().iter().find_map(|reference| {
            let owner = state.get(
                Kind::named(reference["kind"].text())?,
                &child.sibling(reference["name"].text()),
            )?;
            (reference["uid"] == owner.uid()).then_some(owner)
        })
    };
    let covers = |owner: &&Value| {
        JobKind::named(owner["kind"].text()).is_some_and(|it| it.admission_covers(kind))
    };
    let owners = std::iter::successors(Some(object), owner_of)
        .skip(1)
        .take(MAX_OWNERS);
    owners
        .filter(covers)
        .chain([object])
        .map(Object::uid)
        .collect()
}

fn owner_uids(workload: &Value) -> impl Iterator<Item = &str> {
    workload.owners().iter().map(|owner| owner["uid"].text())
}
