//! The invariant `final`: a finished or deactivated Workload gains no reservation.

use std::collections::BTreeMap;

use crate::{
    Object,
    history::{History, ReplayError},
    kind,
};

pub fn check_history(history: &History) -> Result<(), ReplayError> {
    // For each Workload UID, the revision and generation at which a user deactivated it.
    let mut deactivations = BTreeMap::new();
    history.replay(|moment| {
        let Some(workload) = moment.written(kind::WORKLOAD) else {
            return Ok(());
        };
        let revision = moment.entry.revision;
        if workload.is_active() {
            deactivations.remove(workload.uid());
        } else if moment.previous.is_some_and(Object::is_active)
            && history.own_writes.contains(&revision)
        {
            deactivations.insert(workload.uid().to_owned(), (revision, workload.generation()));
        }
        if moment.new_reservation().is_none() {
            return Ok(());
        }
        let raced = deactivations
            .get(workload.uid())
            .is_some_and(|(deactivated, generation)| {
                let acknowledged = workload.acknowledges(*generation)
                    || moment
                        .previous
                        .is_some_and(|previous| previous.acknowledges(*generation));
                !acknowledged && !history.restarted_between(*deactivated, revision)
            });
        let state = match (
            workload.is("Finished")
                || moment
                    .previous
                    .is_some_and(|previous| previous.is("Finished")),
            workload.is_active() || raced,
        ) {
            (true, _) => "finished",
            (_, false) => "deactivated",
            _ => return Ok(()),
        };
        Err(format!(
            "at revision {revision}, the {state} Workload {} reserved quota",
            workload.name()
        ))
    })
}
