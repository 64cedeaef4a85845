//! The invariant `resize`: a pod of an elastic job is ungated only if an admitted slice covers it.

use serde_json::Value;

use crate::{
    Object,
    history::{History, ReplayError},
    kind, label,
    liveness::pods::{belongs_to, is_live},
    slices,
};

pub fn check_history(history: &History) -> Result<(), ReplayError> {
    history.replay(|moment| {
        let (state, revision) = (moment.state, moment.entry.revision);
        let is_ungated = |pod: &&Value| !slices::is_gated(pod) && moment.previous.is_some_and(slices::is_gated);
        let Some(pod) = moment.written(kind::POD).filter(is_ungated).filter(|_| !history.own_writes.contains(&revision)) else {
            return Ok(());
        };
        let pod_set = pod.label_or_annotation(label::POD_SET).unwrap_or_default();
        // The decision may have been made at any time since the pod was created.
        let created = moment.past.iter().position(|it| it.object.uid() == pod.uid()).unwrap_or(moment.past.len());
        let own = moment.past.iter().enumerate().filter(|(_, it)| it.kind == kind::WORKLOAD && belongs_to(state, pod, &it.object));
        let own = Vec::from_iter(own);
        let is_outdated = |at: usize, uid: &str| own.iter().any(|(later, it)| (at + 1..created).contains(later) && it.object.uid() == uid);
        let in_force = own.iter().filter(|(at, it)| it.object.is("Admitted") && !is_outdated(*at, it.object.uid()));
        let covered = in_force.filter(|(_, it)| !it.object.is("Finished")).map(|(_, it)| slices::admitted_count(&it.object, pod_set));
        // The job may be gone, and with it what ties the pod to a slice.
        let Some((_, slice)) = own.last() else { return Ok(()) };
        let is_peer = |it: &&Value| {
            is_live(it) && !slices::is_gated(it) && it.label_or_annotation(label::POD_SET) == Some(pod_set) && belongs_to(state, it, &slice.object)
        };
        let (ungated, covered) = (state.all(kind::POD).filter(is_peer).count() as i64, covered.max().unwrap_or(0));
        if ungated <= covered {
            return Ok(());
        }
        Err(format!(
            "at revision {revision}, pod {} was ungated, which makes {ungated} pods, and {covered} are admitted",
            pod.name()
        ))
    })
}
