//! The job of an object whose pods cannot be suspended, and are gated as a pod group.
//!
//! Its Workload is made from the object's templates, because its controller may create a pod only
//! once the one before it is ready.

use std::sync::Arc;

use jiff::Timestamp;
use kube::{ResourceExt, api::ObjectMeta};
use serde_json::{Value, json};

use super::{
    Cleanup, Conflict, JobPatch, JobWrite, Phase, PodChanges, QueuedJob, is_group_workload,
    pod::{
        self, Pod,
        assignment::{self, PodState},
        role,
    },
    queue_name,
};
use crate::{
    api::{PodSet, PodTemplate, TopologyRequest, Workload, names},
    config::Configuration,
    context::{Context, Stores},
    controllers::namespaces,
    runtime::{Event, Key, Object, Store},
    webhooks::{WebhookResult, any_job},
};

/// A kind whose objects own one or more pod groups.
pub trait GroupOwner: Object {
    /// The Workload of an object that has only one.
    fn only_workload(&self) -> Option<Key> {
        None
    }

    /// The Workloads that the object should have now.
    fn workloads(&self) -> Vec<Key> {
        Vec::from_iter(self.only_workload())
    }

    /// The object with several Workloads that has or once had this one.
    fn with_workload(_: &Key, _: &Store<Self>) -> Option<Arc<Self>> {
        None
    }

    /// For such an object, the index of a Workload's group, and whether that group should exist.
    fn group(&self, _: &Key) -> Option<(i32, bool)> {
        None
    }

    /// Whether a MultiKueue manager made it, and so also makes and deletes its Workloads.
    fn is_copy(&self) -> bool {
        false
    }

    /// The pod sets of each group.
    fn pod_sets(&self) -> Vec<PodSet>;
}

pub fn pod_set(
    name: &str,
    template: &PodTemplate,
    count: i32,
    index_label: Option<&str>,
) -> PodSet {
    PodSet {
        name: name.to_owned(),
        template: PodTemplate::from_value(&json!({"spec": template.to_value()["spec"]})),
        count,
        min_count: None,
        topology_request: (index_label
            .map(TopologyRequest::indexed_by)
            .unwrap_or_default())
        .with(&template.annotations()),
    }
}

/// Makes a new pod a member of a group, with the metadata that Kueue gives it.
pub fn join(pod: &mut Pod, owner: &impl Object, workload: &Key, size: i32, role: &str) {
    for label in [names::QUEUE_LABEL, names::PRIORITY_CLASS_LABEL] {
        let value = owner.labels().get(label).cloned();
        pod.labels_mut()
            .extend(value.map(|value| (label.to_owned(), value)));
    }
    let size = size.max(1).to_string();
    let annotations = [
        (names::POD_GROUP_NAME, &*workload.name),
        (names::PREBUILT_WORKLOAD, &*workload.name),
        (names::GROUP_SIZE_ANNOTATION, &*size),
        (names::SERVING_ANNOTATION, "true"),
        (names::ROLE_ANNOTATION, role),
    ];
    (pod.annotations_mut())
        .extend(annotations.map(|(key, value)| (key.to_owned(), value.to_owned())));
}

/// The mutating webhook of such a kind. `mark` gives the operations that make a queued object's pods
/// gated.
pub async fn mutate<O: Object>(
    context: &Context,
    mut owner: O,
    is_new: bool,
    mark: fn(&O) -> Vec<Value>,
) -> WebhookResult {
    let (Context { stores, config, .. }, mut operations) = (context, Vec::new());
    if !namespaces::is_managed(&owner.namespace().unwrap_or_default(), stores, config)
        || super::owners::is_child(owner.meta(), context).await?
    {
        return Ok(operations);
    }
    if !pod::webhook::has_scheduling_gates(context).await? {
        return if is_new {
            pod::webhook::without_gates(&owner)
        } else {
            Ok(operations)
        };
    }
    if is_new && any_job::apply_default_queue(&mut owner, stores) {
        operations.push(any_job::set("/metadata/labels", owner.labels()));
    }
    if super::is_managed(&owner, stores, config) {
        operations.extend(mark(&owner));
    }
    Ok(operations)
}

pub struct GatedGroup<O> {
    owner: Arc<O>,
    key: Key,
    pod_sets: Vec<PodSet>,
    /// Each pod, and the pod set that has quota for it.
    pods: Vec<(Arc<Pod>, Option<String>)>,
    has_workload: bool,
    /// Its pods run on a MultiKueue worker, so those here stay gated.
    is_dispatched: bool,
}

impl<O: GroupOwner> GatedGroup<O> {
    fn new(
        owner: Arc<O>,
        key: Key,
        workload: Option<&Workload>,
        stores: &Stores,
        config: &Configuration,
    ) -> Self {
        let mut pods = stores.of::<Pod>().in_namespace(&key.namespace);
        pods.retain(|pod| pod::group_name(pod) == Some(&*key.name) && pod::is_queued(pod));
        assignment::sort_by_precedence(&mut pods);
        let assignments = workload.map(|it| assignment::assign(&pods, it, stores, config));
        let mut sets = assignments
            .into_iter()
            .flatten()
            .map(|(state, set)| (state == PodState::Assigned).then_some(set));
        Self {
            pods: pods
                .into_iter()
                .map(|pod| (pod, sets.next().flatten()))
                .collect(),
            pod_sets: owner.pod_sets(),
            has_workload: workload.is_some(),
            is_dispatched: workload.is_some_and(|it| it.status().cluster_name.is_some()),
            owner,
            key,
        }
    }

    fn size(&self) -> i64 {
        self.pod_sets.iter().map(|it| i64::from(it.count)).sum()
    }

    fn pods_with_quota(&self) -> impl Iterator<Item = &Pod> {
        self.pods
            .iter()
            .filter(|(_, set)| set.is_some())
            .map(|(pod, _)| &**pod)
    }

    /// `patch` gets each pod, and whether there is quota for it.
    fn patch_pods(&self, patch: impl Fn(&Pod, bool) -> Option<JobPatch>) -> Option<JobWrite> {
        let pods = self.pods.iter().enumerate();
        let patches =
            pods.filter_map(|(index, (pod, set))| Some((index, patch(pod, set.is_some())?)));
        JobWrite::of(patches).map(JobWrite::for_pods)
    }
}

impl<O: GroupOwner> QueuedJob for GatedGroup<O> {
    type Member = O;

    const IS_GROUP: bool = true;
    const MANAGES_PODS: bool = true;

    fn workload_of(owner: &O) -> Option<Key> {
        owner.only_workload()
    }

    fn further_workloads_of(owner: &O) -> Vec<Key> {
        owner.workloads()
    }

    fn further_member(key: &Key, store: &Store<O>) -> Option<Arc<O>> {
        O::with_workload(key, store)
    }

    fn from_members(
        owners: Vec<Arc<O>>,
        workload: Option<&Workload>,
        stores: &Stores,
        config: &Configuration,
    ) -> Vec<Arc<Self>> {
        let new = |owner: Arc<O>| {
            let key = owner.only_workload()?;
            Self::from_further_member(owner, &key, workload, stores, config)
        };
        owners.into_iter().filter_map(new).collect()
    }

    fn from_further_member(
        owner: Arc<O>,
        key: &Key,
        workload: Option<&Workload>,
        stores: &Stores,
        config: &Configuration,
    ) -> Option<Arc<Self>> {
        Some(Arc::new(Self::new(
            owner,
            key.clone(),
            workload,
            stores,
            config,
        )))
    }

    fn primary(&self) -> &O {
        &self.owner
    }

    fn workload_key(&self) -> Key {
        self.key.clone()
    }

    fn pods(&self) -> Vec<&Pod> {
        self.pods.iter().map(|(pod, _)| &**pod).collect()
    }

    fn add_workload_metadata(&self, workload: &mut ObjectMeta) {
        let uid = self
            .owner
            .uid()
            .map(|uid| (names::JOB_UID_LABEL.to_owned(), uid));
        workload.labels.get_or_insert_default().extend(uid);
        let index = self
            .owner
            .group(&self.key)
            .map(|(index, _)| (names::COMPONENT_INDEX_ANNOTATION, index.to_string()));
        let owner = [
            (
                names::OWNER_GVK_ANNOTATION,
                format!("{}, Kind={}", O::api_version(&()), O::kind(&())),
            ),
            (names::OWNER_NAME_ANNOTATION, self.owner.name_any()),
        ];
        let annotations = owner
            .into_iter()
            .chain(index)
            .map(|(key, value)| (key.to_owned(), value));
        workload
            .annotations
            .get_or_insert_default()
            .extend(annotations);
    }

    fn is_on_hold(&self) -> bool {
        self.size() == 0
    }

    fn is_surplus(&self) -> bool {
        let group = self.owner.group(&self.key);
        !self.owner.is_copy() && group.is_some_and(|(_, is_wanted)| !is_wanted)
    }

    fn phase(&self) -> Phase<'_> {
        pod::phase_of(&self.pods())
    }

    fn has_active_pods(&self) -> bool {
        self.pods.iter().any(|(pod, _)| pod.is_started())
    }

    fn are_pods_ready(&self) -> bool {
        // The worker applies its own timeout, and its eviction reaches the manager.
        self.is_dispatched
            || self.pods_with_quota().filter(|pod| pod.is("Ready")).count() as i64 >= self.size()
    }

    fn pod_sets(&self) -> Vec<PodSet> {
        self.pod_sets.clone()
    }

    // Only a pod with quota is ungated, whichever revision of the template it comes from.
    fn start(&self, changes: &[PodChanges]) -> Result<Option<JobWrite>, Conflict> {
        let mut patches = Vec::new();
        for (index, (pod, set)) in self.pods.iter().enumerate() {
            if let Some(changes) = changes
                .iter()
                .find(|it| Some(&it.pod_set) == set.as_ref() && pod.is_gated())
            {
                patches.push((index, pod::ungate(pod, changes)?));
            }
        }
        Ok(JobWrite::of(patches).map(JobWrite::for_pods))
    }

    fn stop(&self, workload: Option<&Workload>, why: &str) -> Option<JobWrite> {
        pod::stop(&self.pods(), workload, why).map(JobWrite::for_pods)
    }

    // The count changes after scaling to zero, and through the `scale` subresource, which no webhook
    // sees. A new image is no difference: it is rolled out under the same admission.
    fn differs_from(&self, workload: &Workload, _: &Stores, _: &Configuration) -> bool {
        let differ = |(recorded, own): (&PodSet, &PodSet)| {
            recorded.name != own.name
                || (recorded.count != own.count && !self.is_on_hold())
                || !role::differences(&recorded.template, &own.template).is_empty()
        };
        let recorded = &workload.spec.pod_sets;
        recorded.len() != self.pod_sets.len() || recorded.iter().zip(&self.pod_sets).any(differ)
    }

    fn may_own(&self, workload: &Workload) -> bool {
        workload.owner().is_none() && is_group_workload(workload)
    }

    fn awaits_start(&self) -> bool {
        let needs_workload = !self.has_workload && !self.owner.is_copy();
        !(self.is_on_hold() || self.is_surplus() || self.is_dispatched)
            && (needs_workload || self.pods_with_quota().any(Pod::is_gated))
    }

    fn needs_more_pods(&self) -> bool {
        (self.pods_with_quota().count() as i64) < self.size()
    }

    fn terminating_until(&self) -> Option<Timestamp> {
        pod::terminating_until(&self.pods())
    }

    // A gated pod without quota is left alone, because Kubernetes would only create it again.
    fn cleanup(&self, workload: Option<&Workload>) -> Option<Cleanup> {
        workload?;
        let queue = queue_name(&*self.owner);
        let excess = self.patch_pods(|pod, has_quota| {
            (pod.is_started() && !has_quota).then_some(JobPatch::Delete)
        });
        let relabel = || {
            self.patch_pods(|pod, _| {
                let patch = || json!({"metadata": {"labels": {names::QUEUE_LABEL: queue}}});
                (pod.is_gated() && !queue.is_empty() && queue_name(pod) != queue)
                    .then(|| JobPatch::Object(patch()))
            })
        };
        let event = || Event::normal("ExcessPodDeleted", "The Workload has no quota for this pod");
        (excess.map(|write| (write, Some(event())))).or_else(|| Some((relabel()?, None)))
    }
}
