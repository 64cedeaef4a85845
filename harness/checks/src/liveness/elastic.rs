//! Checks that elastic jobs get the pods that their slices cover, and keep few slices.

use serde_json::Value;

use super::{Context, first_error, pods, workloads};
use crate::{Object, items, label, slices};

pub fn slices_follow_their_jobs(context: &Context) -> Result<(), String> {
    let state = context.snapshot.state;
    let elastic =
        workloads::queued_jobs(context.snapshot).filter(|(_, job)| slices::is_elastic(job));
    first_error(elastic.filter_map(|(_, job)| {
        let own = Vec::from_iter(workloads::workloads_of(state, job));
        let admitted = Vec::from_iter(own.iter().filter(|it| it.is("Admitted")));
        if own.len() > 2 || admitted.len() > 1 {
            return Some(format!(
                "{} has {} unfinished slices, {} of them admitted",
                job.name(),
                own.len(),
                admitted.len()
            ));
        }
        let slice = admitted
            .first()
            .filter(|it| it.holds_quota() && !it.is("Evicted"))?;
        items(&slice["spec"]["podSets"]).iter().find_map(|set| {
            let name = set["name"].text();
            let is_own = |pod: &&Value| {
                pod.label_or_annotation(label::POD_SET) == Some(name) && !pod.has_ended()
            };
            let all = state
                .all(crate::kind::POD)
                .filter(is_own)
                .filter(|it| pods::belongs_to(state, it, slice));
            let (gated, ungated): (Vec<_>, Vec<_>) = all.partition(|it| slices::is_gated(it));
            let reclaimable = items(&slice["status"]["reclaimablePods"])
                .iter()
                .filter(|it| it["name"] == name);
            let covered = slices::admitted_count(slice, name)
                - reclaimable.map(|it| it["count"].number()).sum::<i64>();
            let waiting = gated
                .iter()
                .find(|it| pods::is_live(it) && (ungated.len() as i64) < covered)?;
            Some(format!(
                "pod {} is gated, and Workload {} covers {covered} pods, of which {} have started",
                waiting.name(),
                slice.name(),
                ungated.len()
            ))
        })
    }))
}
