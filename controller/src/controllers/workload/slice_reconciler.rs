//! Reconciles all slices of an elastic job under one key, so that their writes never race.

use std::{sync::Arc, time::Duration};

use kube::Resource;
use serde_json::json;

use super::{job_rules::delete_workload, plan::Step, reconciler::Reconciler, slice_rules::covered};
use crate::{
    api::{Workload, names, nodes::AnyPod},
    cache::WorkloadView,
    context::Stores,
    controllers::topology::PodWrite,
    integrations::{JobPatch, QueuedJob, slices},
    runtime::key_of,
};

/// What to do next for an elastic job.
pub(super) enum Next {
    /// A write to this slice, or the creation of the one after it.
    Write(Step, WorkloadView),
    /// Treat it as any job that has this Workload, or none.
    AsUsual(Option<WorkloadView>),
}

impl Reconciler {
    pub(super) fn plan_slices(&self, job: &impl QueuedJob) -> (Next, Option<Duration>) {
        let all = slices::of(job.primary(), &self.context.stores);
        let view = |slice: &Arc<Workload>| self.cache.view_for_write(&key_of(&**slice));
        self.plan(|planner| {
            let current = slices::current(&all).and_then(view);
            let current_key = current.as_ref().map(|it| key_of(&*it.workload));
            let others = all.iter().filter(|it| Some(key_of(&***it)) != current_key);
            let mut growth = None;
            for other in others.filter_map(view) {
                let slice = &*other.workload;
                let step = if slices::is_replaced(slice) {
                    planner.clean_up_finished(slice)
                } else if growth.is_none() && slices::replaced_key(slice) == current_key {
                    growth = Some(other);
                    continue;
                } else {
                    Some(delete_workload(slice, "Deleted a surplus slice"))
                };
                if let Some(step) = step {
                    return Next::Write(step, other);
                }
            }
            let Some(current) = current else {
                return Next::AsUsual(None);
            };
            let Some(growth) = growth else {
                return match planner.plan_resize(job, &current) {
                    Some(step) => Next::Write(step, current),
                    None => Next::AsUsual(Some(current)),
                };
            };
            if growth.workload.is_admitted()
                && !current.workload.is_finished()
                && let Some(step) = planner.plan_replaced(&current.workload, &growth.workload)
            {
                return Next::Write(step, current);
            }
            match planner.plan_growth(job, &current, &growth) {
                Some(step) => Next::Write(step, growth),
                None => Next::AsUsual(Some(current)),
            }
        })
    }
}

/// The writes that let as many pods start as the admitted slice covers.
pub(super) fn ungating(slice: &Workload, stores: &Stores) -> Vec<PodWrite> {
    let runs = slices::is_elastic(slice.meta())
        && slice.is_admitted()
        && slice.is_active()
        && !slice.is_evicted()
        && !slice.is_finished();
    let Some(first) = slices::first_name(slice).filter(|_| runs && stores.nodes.are_synced())
    else {
        return Vec::new();
    };
    let (pods, mut writes) = (
        stores.nodes.pods_of_slices(&key_of(slice).sibling(first)),
        Vec::new(),
    );
    let gates = |pod: &AnyPod| Vec::from_iter(pod.elastic.iter().flat_map(|it| it.gates.clone()));
    for pod_set in &slice.spec.pod_sets {
        let own = pods.iter().filter(|pod| {
            !pod.has_ended
                && pod
                    .elastic
                    .as_ref()
                    .is_some_and(|it| it.pod_set == pod_set.name)
        });
        let (gated, ungated): (Vec<_>, Vec<_>) =
            own.partition(|pod| gates(pod).iter().any(|it| it.name == names::ELASTIC_GATE));
        let free = usize::try_from(covered(slice, pod_set))
            .unwrap_or(0)
            .saturating_sub(ungated.len());
        for pod in gated
            .into_iter()
            .filter(|it| !it.is_terminating())
            .take(free)
        {
            let mut rest = gates(pod);
            rest.retain(|it| it.name != names::ELASTIC_GATE);
            writes.push((
                pod.clone(),
                JobPatch::Object(json!({"spec": {"schedulingGates": rest}})),
                None,
            ));
        }
    }
    writes
}
