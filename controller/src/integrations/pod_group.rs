//! Pods that are admitted together, under a Workload with the group's name and a pod set for each
//! role. Nothing here makes pods: those that fail or are evicted are replaced by the group's user.

use std::{collections::BTreeMap, sync::Arc};

use jiff::{SignedDuration, Timestamp};

use super::{
    Chore, Conflict, JobPatch, JobWrite, Phase, PodChanges, QueuedJob,
    pod::{self, group_name, group_size, has_finalizer},
    pod_places::{Standing, is_viable, line_up, place, role},
};
use crate::{
    api::{PodSet, ReclaimablePod, Workload, conditions::reason, names, pod::Pod},
    config::{Configuration, Integrations},
    context::Stores,
    runtime::{Event, Key, Store, key_of},
};

/// As many as a Workload has pod sets.
const MAX_ROLES: usize = 18;

pub struct PodGroup {
    /// Never empty, and in the order of standing.
    pods: Vec<(Standing, Arc<Pod>)>,
    /// The pod set of each, in the same order.
    pod_set_names: Vec<String>,
    lacks_pods: bool,
    /// How the group has ended, if it has.
    summary: Option<String>,
}

fn is_set(pod: &Pod, annotation: &str) -> bool {
    pod.annotation(annotation) == Some("true")
}

impl PodGroup {
    fn placed(&self) -> impl Iterator<Item = &Pod> {
        let placed = self
            .pods
            .iter()
            .take_while(|(standing, _)| *standing == Standing::Placed);
        placed.map(|(_, pod)| &**pod)
    }

    /// Each placed pod, with the name of its pod set.
    fn places(&self) -> impl Iterator<Item = (&Pod, &str)> {
        self.placed()
            .zip(self.pod_set_names.iter().map(String::as_str))
    }

    fn size(&self) -> usize {
        group_size(self.head()).map_or(usize::MAX, |size| size as usize)
    }

    /// Such a group is admitted on its first pod, for as many like it as it is to have.
    fn is_fast(&self) -> bool {
        is_set(self.head(), names::FAST_ADMISSION_ANNOTATION)
    }

    /// Such a group never finishes.
    fn is_serving(&self) -> bool {
        is_set(self.head(), names::SERVING_ANNOTATION)
    }

    fn summarize(&self) -> Option<String> {
        let succeeded = self.placed().filter(|pod| pod.has_succeeded()).count();
        let has_given_up = self.placed().all(Pod::has_ended)
            && self.pods.iter().any(|(_, pod)| pod::is_unretriable(pod));
        (!self.is_serving() && (succeeded >= self.size() || has_given_up))
            .then(|| format!("Pods succeeded: {succeeded}/{}.", self.size()))
    }

    fn patch_all(&self, wanted: Standing, patch: fn(&Pod) -> Option<JobPatch>) -> Option<JobWrite> {
        let chosen = self
            .pods
            .iter()
            .enumerate()
            .filter(|(_, (standing, _))| *standing == wanted);
        JobWrite::of(chosen.filter_map(|(index, (_, pod))| Some((index, patch(pod)?))))
    }
}

fn may_own(head: &Pod, workload: &Workload) -> bool {
    workload.owner().is_none()
        && (super::is_group_workload(workload) || super::prebuilt_workload(head).is_some())
}

impl QueuedJob for PodGroup {
    type Member = Pod;

    const IS_GROUP: bool = true;

    fn is_enabled(integrations: &Integrations) -> bool {
        integrations.queue_pods()
    }

    fn store(stores: &Stores) -> &Store<Pod> {
        &stores.pods
    }

    fn claim(pod: &Pod) -> Option<Key> {
        let group = group_name(pod).filter(|_| pod::is_queued(pod));
        group.map(|name| key_of(pod).sibling(name))
    }

    fn gather(
        mut pods: Vec<Arc<Pod>>,
        workload: Option<&Workload>,
        stores: &Stores,
        config: &Configuration,
    ) -> Vec<Arc<Self>> {
        pods.sort_by_cached_key(|pod| {
            let age = (
                pod.metadata.creation_timestamp.clone(),
                pod.metadata.name.clone(),
            );
            (!is_viable(pod), !has_finalizer(pod), pod.is_gated(), age)
        });
        let Some(first) = pods.first() else {
            return Vec::new();
        };
        let workload = workload.filter(|workload| may_own(first, workload));
        let places = match workload {
            Some(workload) => place(&pods, workload, stores, config),
            None => line_up(&pods),
        };
        let mut placed: Vec<_> = places.into_iter().zip(pods).collect();
        placed.sort_by_key(|((standing, _), _)| *standing);
        let (pods, pod_set_names) = (placed.into_iter())
            .map(|((standing, name), pod)| ((standing, pod), name))
            .unzip();
        let mut group = Self {
            pods,
            pod_set_names,
            lacks_pods: false,
            summary: None,
        };
        group.summary = group.summarize();
        let pod_sets = workload.iter().flat_map(|workload| &workload.spec.pod_sets);
        let places: i64 = pod_sets.map(|pod_set| i64::from(pod_set.count)).sum();
        let needed = if group.is_fast() {
            places.min(1)
        } else {
            places
        };
        group.lacks_pods = (group.placed().count() as i64) < needed;
        vec![Arc::new(group)]
    }

    fn head(&self) -> &Pod {
        &self.pods[0].1
    }

    fn members(&self) -> Vec<&Pod> {
        self.pods.iter().map(|(_, pod)| &**pod).collect()
    }

    fn phase(&self) -> Phase<'_> {
        match &self.summary {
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
            .placed()
            .filter(|pod| pod.is("Ready") || pod.has_succeeded());
        ready.count() >= self.size()
    }

    fn pod_sets(&self) -> Vec<PodSet> {
        let head = self.head();
        if let Some(size) = group_size(head).filter(|_| self.is_fast()) {
            return vec![pod::pod_set(head, role(head), size)];
        }
        let mut roles = BTreeMap::new();
        for (pod, name) in self.places() {
            let new = || pod::pod_set(pod, name, 0);
            roles.entry(name).or_insert_with(new).count += 1;
        }
        roles.into_values().collect()
    }

    fn start(&self, changes: &[PodChanges]) -> Result<Option<JobWrite>, Conflict> {
        let mut patches = Vec::new();
        for (index, (pod, name)) in self
            .places()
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
        key_of(self.head()).sibling(group_name(self.head()).unwrap_or_default())
    }

    fn may_own(&self, workload: &Workload) -> bool {
        may_own(self.head(), workload)
    }

    fn objection(&self) -> Option<String> {
        let head = self.head();
        let objection = if self.placed().any(|pod| group_size(pod) != group_size(head)) {
            format!("its pods differ in {}", names::GROUP_SIZE_ANNOTATION)
        } else if self
            .placed()
            .any(|pod| super::queue_name(pod) != super::queue_name(head))
        {
            "its pods name different queues".to_owned()
        } else if self.placed().count() < self.size() && !self.is_fast() {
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
            "The pod group {name} gets no Workload while {objection}"
        ))
    }

    fn owners(&self) -> Vec<&Pod> {
        let kept = self
            .pods
            .iter()
            .take_while(|(standing, _)| *standing <= Standing::Lost);
        kept.map(|(_, pod)| &**pod).collect()
    }

    fn awaits_start(&self) -> bool {
        self.placed().any(Pod::is_gated)
    }

    // A pod on a lost node never confirms its end, so it gets its grace period once more and no longer.
    fn terminating_until(&self) -> Option<Timestamp> {
        let running = self
            .pods
            .iter()
            .filter(|(_, pod)| pod.status.phase == "Running");
        let ends = running.filter_map(|(_, pod)| {
            let grace = pod.metadata.deletion_grace_period_seconds.unwrap_or(0);
            let due = pod.metadata.deletion_timestamp.as_ref()?.0;
            Some(
                due.checked_add(SignedDuration::from_secs(grace))
                    .unwrap_or(Timestamp::MAX),
            )
        });
        ends.max()
    }

    fn reclaimable_pods(&self, _: &Workload) -> Vec<ReclaimablePod> {
        let mut counts = BTreeMap::new();
        for (_, name) in
            (self.places()).filter(|(pod, _)| pod.has_succeeded() && !self.is_serving())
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

    fn chore(&self, workload: Option<&Workload>) -> Option<Chore> {
        let wind_up = pod::wind_up(&self.members(), self.phase(), workload);
        // Pods that come after the end are the next group of this name.
        if wind_up.is_some() || workload.is_some_and(Workload::is_finished) {
            return wind_up;
        }
        let deleted = || {
            Some(Event::normal(
                "ExcessPodDeleted",
                "The group's Workload has no quota for this pod",
            ))
        };
        let excess = self.patch_all(Standing::Excess, |_| Some(JobPatch::Delete));
        excess
            .map(|write| (write, deleted()))
            .or_else(|| Some((self.patch_all(Standing::Spent, pod::drop_finalizer)?, None)))
    }
}
