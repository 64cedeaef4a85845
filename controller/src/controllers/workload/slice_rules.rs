//! Plans the writes that resize an elastic job.

use kube::{ResourceExt, api::ObjectMeta};

use super::{
    construct,
    job_rules::{delete_workload, update_spec},
    plan::{Planner, Step, Write},
    status_update::StatusUpdate,
};
use crate::{
    api::{PodSet, Workload, WorkloadSpec, conditions::reason, names},
    cache::WorkloadView,
    integrations::{Phase, QueuedJob, slices},
    runtime::{Event, key_of},
};

/// The pods that a slice has quota for.
pub fn covered(slice: &Workload, pod_set: &PodSet) -> i32 {
    let admitted = slice
        .reservation()
        .and_then(|it| it.assignment(&pod_set.name)?.count);
    slice
        .pods_needed(pod_set)
        .min(admitted.unwrap_or(pod_set.count))
}

/// How a job differs in size from its admitted slice.
enum Resize {
    Grow(WorkloadSpec),
    Shrink(WorkloadSpec),
}

impl Planner<'_> {
    /// The slice's own templates are kept, since the job's have what its admission added.
    fn resize(&self, job: &impl QueuedJob, slice: &Workload) -> Option<Resize> {
        let mut wanted = Workload::new("", slice.spec.clone());
        for (own, actual) in wanted.spec.pod_sets.iter_mut().zip(job.pod_sets()) {
            own.count = actual.count;
        }
        wanted.status.get_or_insert_default().reclaimable_pods =
            self.reclaimable_pods(job, &wanted);
        let mut smaller = slice.spec.clone();
        for (own, actual) in smaller.pod_sets.iter_mut().zip(&wanted.spec.pod_sets) {
            let (needed, held) = (wanted.pods_needed(actual), covered(slice, own));
            if needed > held {
                return Some(Resize::Grow(wanted.spec));
            }
            // Reclaimable pods are subtracted from the count, so they stay in it.
            if actual.count < own.count {
                own.count = actual.count.max(own.count - (held - needed));
            }
        }
        (smaller != slice.spec).then_some(Resize::Shrink(smaller))
    }

    fn may_resize(&self, job: &impl QueuedJob, current: &WorkloadView) -> bool {
        let slice = &*current.workload;
        slice.is_admitted()
            && current.preempted.is_none()
            && !slice.is_finished()
            && !slice.is_evicted()
            && slice.metadata.deletion_timestamp.is_none()
            && !matches!(job.phase(), Phase::Finished { .. })
            && self.matches(job, slice)
    }

    /// The write that shrinks the job's only slice, or creates a larger one.
    pub fn plan_resize(&self, job: &impl QueuedJob, current: &WorkloadView) -> Option<Step> {
        let slice = &*current.workload;
        let spec = match self
            .may_resize(job, current)
            .then(|| self.resize(job, slice))??
        {
            Resize::Shrink(spec) => return update_spec(slice, &spec),
            Resize::Grow(spec) => spec,
        };
        let name = slices::next_name(job.primary(), &slices::of(job.primary(), self.stores));
        let mut annotations = slice.annotations().clone();
        annotations.insert(
            names::SLICE_NAME_ANNOTATION.to_owned(),
            slices::first_name(slice)?.clone(),
        );
        annotations.insert(
            names::REPLACEMENT_ANNOTATION.to_owned(),
            key_of(slice).to_string(),
        );
        let message = format!("Created Workload: {}", key_of(slice).sibling(&name));
        let metadata = ObjectMeta {
            name: Some(name),
            namespace: slice.namespace(),
            labels: slice.metadata.labels.clone(),
            annotations: Some(annotations),
            owner_references: Some(construct::owner_references(job)),
            finalizers: Some(vec![names::IN_USE_FINALIZER.to_owned()]),
            ..ObjectMeta::default()
        };
        let next = Workload {
            metadata,
            spec,
            status: None,
        };
        Some(Step::from(Write::Create(Box::new(next))).with_job_event("CreatedWorkload", message))
    }

    /// Finishes a slice whose replacement is admitted. Its pods go on running.
    pub fn plan_replaced(&self, slice: &Workload, next: &Workload) -> Option<Step> {
        let message = format!("Replaced by the slice {}", next.name_any());
        let mut update = StatusUpdate::new(slice, self.now);
        update.finish(reason::SLICE_REPLACED, &message);
        update
            .events
            .push(Event::normal(reason::SLICE_REPLACED, message));
        update.step()
    }

    /// Plans for a larger slice that is not admitted yet. It is deleted as soon as it is not needed,
    /// and before the job loses the quota that it counts on.
    pub fn plan_growth(
        &self,
        job: &impl QueuedJob,
        current: &WorkloadView,
        next: &WorkloadView,
    ) -> Option<Step> {
        let slice = &*next.workload;
        let goes_on = self.may_resize(job, current)
            && !slice.is_finished()
            && slice.metadata.deletion_timestamp.is_none();
        let counts = |spec: &WorkloadSpec| Vec::from_iter(spec.pod_sets.iter().map(|it| it.count));
        match goes_on
            .then(|| self.resize(job, &current.workload))
            .flatten()
        {
            Some(Resize::Grow(spec)) if counts(&spec) == counts(&slice.spec) => self
                .sync_labels(job, slice)
                .or_else(|| self.report_progress(job, slice))
                .or_else(|| self.advance(next))
                .or_else(|| self.release_quota(job, slice)),
            Some(Resize::Grow(spec)) if !slice.has_reservation() => update_spec(
                slice,
                &WorkloadSpec {
                    pod_sets: spec.pod_sets,
                    ..slice.spec.clone()
                },
            ),
            _ => Some(delete_workload(
                slice,
                "Deleted a slice that is no longer needed",
            )),
        }
    }
}
