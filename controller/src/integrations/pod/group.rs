//! Pod groups: pods that are admitted together, under a Workload with the group's name and a pod
//! set for each role. The controller creates no pods, so the group's user replaces those that fail
//! or are evicted.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;

use super::{
    Pod,
    assignment::{PodState, assign, assign_without_workload, role, sort_by_precedence},
    group_name, group_size,
};
use crate::{
    api::{PodSet, ReclaimablePod, Workload, conditions::reason, names},
    config::Configuration,
    context::Stores,
    integrations::{
        self, Cleanup, Conflict, JobPatch, JobWrite, Phase, PodChanges, QueuedJob, pod,
    },
    runtime::{Event, Key, key_of},
};

/// A Workload has at most this many pod sets.
const MAX_ROLES: usize = 18;

pub struct PodGroup {
    /// Sorted by state, and never empty.
    pods: Vec<(PodState, Arc<Pod>)>,
    /// The pod set of each pod, in the same order.
    pod_set_names: Vec<String>,
    lacks_pods: bool,
    /// The message that says how the group ended, if it has.
    end_message: Option<String>,
}

fn is_set(pod: &Pod, annotation: &str) -> bool {
    pod.annotation(annotation) == Some("true")
}

impl PodGroup {
    fn assigned(&self) -> impl Iterator<Item = &Pod> {
        let assigned = self
            .pods
            .iter()
            .take_while(|(state, _)| *state == PodState::Assigned);
        assigned.map(|(_, pod)| &**pod)
    }

    /// Each assigned pod, with the name of its pod set.
    fn assignments(&self) -> impl Iterator<Item = (&Pod, &str)> {
        self.assigned()
            .zip(self.pod_set_names.iter().map(String::as_str))
    }

    fn size(&self) -> usize {
        group_size(self.primary()).map_or(usize::MAX, |size| size as usize)
    }

    /// With fast admission the Workload is made from the first pod, for the whole size of the
    /// group.
    fn has_fast_admission(&self) -> bool {
        is_set(self.primary(), names::FAST_ADMISSION_ANNOTATION)
    }

    /// A serving group never finishes.
    fn is_serving(&self) -> bool {
        is_set(self.primary(), names::SERVING_ANNOTATION)
    }

    fn ending(&self) -> Option<String> {
        let succeeded = self.assigned().filter(|pod| pod.has_succeeded()).count();
        let has_given_up = self.assigned().all(Pod::has_ended)
            && self.pods.iter().any(|(_, pod)| pod::is_unretriable(pod));
        (!self.is_serving() && (succeeded >= self.size() || has_given_up))
            .then(|| format!("Pods succeeded: {succeeded}/{}.", self.size()))
    }

    fn patch_all(&self, wanted: PodState, patch: fn(&Pod) -> Option<JobPatch>) -> Option<JobWrite> {
        let chosen = self
            .pods
            .iter()
            .enumerate()
            .filter(|(_, (state, _))| *state == wanted);
        JobWrite::of(chosen.filter_map(|(index, (_, pod))| Some((index, patch(pod)?))))
    }
}

fn may_own(primary: &Pod, workload: &Workload) -> bool {
    workload.owner().is_none()
        && (integrations::is_group_workload(workload)
            || integrations::prebuilt_workload(primary).is_some())
}

impl QueuedJob for PodGroup {
    type Member = Pod;

    const IS_GROUP: bool = true;

    fn workload_of(pod: &Pod) -> Option<Key> {
        pod::group_workload(pod)
    }

    fn from_members(
        mut pods: Vec<Arc<Pod>>,
        workload: Option<&Workload>,
        stores: &Stores,
        config: &Configuration,
    ) -> Vec<Arc<Self>> {
        sort_by_precedence(&mut pods);
        let Some(first) = pods.first() else {
            return Vec::new();
        };
        let workload = workload.filter(|workload| may_own(first, workload));
        let assignments = match workload {
            Some(workload) => assign(&pods, workload, stores, config),
            None => assign_without_workload(&pods),
        };
        let mut assigned: Vec<_> = assignments.into_iter().zip(pods).collect();
        assigned.sort_by_key(|((state, _), _)| *state);
        let (pods, pod_set_names) = (assigned.into_iter())
            .map(|((state, name), pod)| ((state, pod), name))
            .unzip();
        let mut group = Self {
            pods,
            pod_set_names,
            lacks_pods: false,
            end_message: None,
        };
        group.end_message = group.ending();
        let pod_sets = workload.iter().flat_map(|workload| &workload.spec.pod_sets);
        let assignments: i64 = pod_sets.map(|pod_set| i64::from(pod_set.count)).sum();
        let needed = if group.has_fast_admission() {
            assignments.min(1)
        } else {
            assignments
        };
        group.lacks_pods = (group.assigned().count() as i64) < needed;
        vec![Arc::new(group)]
    }

    fn primary(&self) -> &Pod {
        &self.pods[0].1
    }

    fn members(&self) -> Vec<&Pod> {
        self.pods.iter().map(|(_, pod)| &**pod).collect()
    }

    fn phase(&self) -> Phase<'_> {
        match &self.end_message {
            // Kueue gives this reason also to a group that has given up.
            Some(message) => Phase::Finished {
                reason: reason::SUCCEEDED,
                message,
            },
            None => pod::phase_of(&self.members()),
        }
    }

    fn has_active_pods(&self) -> bool {
        self.pods.iter().any(|(_, pod)| pod.is_started())
    }

    fn are_pods_ready(&self) -> bool {
        let ready = self
            .assigned()
            .filter(|pod| pod.is("Ready") || pod.has_succeeded());
        ready.count() >= self.size()
    }

    fn pod_sets(&self) -> Vec<PodSet> {
        let primary = self.primary();
        if let Some(size) = group_size(primary).filter(|_| self.has_fast_admission()) {
            return vec![pod::pod_set(primary, role(primary), size)];
        }
        let mut roles = BTreeMap::new();
        for (pod, name) in self.assignments() {
            let new = || pod::pod_set(pod, name, 0);
            roles.entry(name).or_insert_with(new).count += 1;
        }
        roles.into_values().collect()
    }

    fn start(&self, changes: &[PodChanges]) -> Result<Option<JobWrite>, Conflict> {
        let mut patches = Vec::new();
        for (index, (pod, name)) in self
            .assignments()
            .enumerate()
            .filter(|(_, (pod, _))| pod.is_gated())
        {
            if let Some(changes) = changes.iter().find(|changes| changes.pod_set == name) {
                patches.push((index, pod::ungate(pod, changes)?));
            }
        }
        Ok(JobWrite::of(patches))
    }

    fn stop(&self, workload: Option<&Workload>, why: &str) -> Option<JobWrite> {
        pod::stop(&self.members(), workload, why)
    }

    fn workload_key(&self) -> Key {
        key_of(self.primary()).sibling(group_name(self.primary()).unwrap_or_default())
    }

    fn may_own(&self, workload: &Workload) -> bool {
        may_own(self.primary(), workload)
    }

    fn invalid_reason(&self) -> Option<String> {
        let primary = self.primary();
        let invalid_reason = if self
            .assigned()
            .any(|pod| group_size(pod) != group_size(primary))
        {
            format!("its pods differ in {}", names::GROUP_SIZE_ANNOTATION)
        } else if self
            .assigned()
            .any(|pod| integrations::queue_name(pod) != integrations::queue_name(primary))
        {
            "its pods name different queues".to_owned()
        } else if self.assigned().count() < self.size() && !self.has_fast_admission() {
            format!(
                "it has fewer runnable pods than {} says",
                names::GROUP_SIZE_ANNOTATION
            )
        } else if self.pod_sets().len() > MAX_ROLES {
            format!("its pods have more than {MAX_ROLES} roles")
        } else {
            return None;
        };
        let name = self.workload_key().name;
        Some(format!(
            "The pod group {name} gets no Workload while {invalid_reason}"
        ))
    }

    fn owners(&self) -> Vec<&Pod> {
        let kept = self
            .pods
            .iter()
            .take_while(|(state, _)| *state <= PodState::AwaitingReplacement);
        kept.map(|(_, pod)| &**pod).collect()
    }

    fn awaits_start(&self) -> bool {
        self.assigned().any(Pod::is_gated)
    }

    fn terminating_until(&self) -> Option<Timestamp> {
        pod::terminating_until(&self.members())
    }

    fn reclaimable_pods(&self, _: &Workload) -> Vec<ReclaimablePod> {
        let mut counts = BTreeMap::new();
        for (_, name) in
            (self.assignments()).filter(|(pod, _)| pod.has_succeeded() && !self.is_serving())
        {
            *counts.entry(name).or_insert(0) += 1;
        }
        let entry = |(name, count): (&str, i32)| ReclaimablePod {
            name: name.to_owned(),
            count,
        };
        counts.into_iter().map(entry).collect()
    }

    fn lacks_pods(&self) -> bool {
        self.lacks_pods
    }

    fn cleanup(&self, workload: Option<&Workload>) -> Option<Cleanup> {
        let finalize = pod::finalize(&self.members(), self.phase(), workload);
        // Pods that are created after the Workload has finished form the next group of this name.
        if finalize.is_some() || workload.is_some_and(Workload::is_finished) {
            return finalize;
        }
        let deleted = || {
            Some(Event::normal(
                "ExcessPodDeleted",
                "The group's Workload has no quota for this pod",
            ))
        };
        let excess = self.patch_all(PodState::Excess, |_| Some(JobPatch::Delete));
        excess.map(|write| (write, deleted())).or_else(|| {
            Some((
                self.patch_all(PodState::Obsolete, pod::drop_finalizer)?,
                None,
            ))
        })
    }
}
