//! The integration for StatefulSets. One Workload covers all replicas. It is made from the
//! StatefulSet's template, because by default a pod is created only once the one before it is ready.

use std::sync::Arc;

use futures::FutureExt;
use jiff::Timestamp;
use kube::{Resource, ResourceExt, api::ObjectMeta};
use serde::Deserialize;
use serde_json::json;

use super::{
    Cleanup, Conflict, Integration, JobPatch, JobWrite, Phase, PodChanges, QueuedJob, Rule,
    is_group_workload, is_managed, metadata, owners,
    pod::{
        self, Pod,
        assignment::{self, PodState},
        role,
    },
    queue_name,
};
use crate::{
    api::{
        JsonText, PodSet, PodTemplate, Workload, names,
        pod::{PodMetadata, PodView},
    },
    config::Configuration,
    context::{Context, Stores},
    controllers::{namespaces, workload::JobKind},
    runtime::{Event, Key, key_of},
    webhooks::{
        AdmissionRequest, FieldErrors, Webhook, WebhookResult,
        any_job::{self, label_path},
        check_fields,
    },
};

const FRAMEWORK: &str = "statefulset";
const POD_INDEX_LABEL: &str = "apps.kubernetes.io/pod-index";
const RBAC: &[Rule] = &[Rule::on_resource(&["get", "list", "watch"])];

pub fn integration() -> Integration {
    Integration {
        implies: &[pod::FRAMEWORK],
        jobs: vec![JobKind::of::<StatefulSetJob>()],
        prepare_pod: Some(|context, pod| join_group(context, pod).boxed()),
        webhooks: vec![
            Webhook::mutating(handle_mutation).also_on_update(),
            Webhook::validating(handle_validation),
        ],
        rbac: RBAC,
        ..Integration::of::<StatefulSet>(FRAMEWORK)
    }
}

/// The parts of a StatefulSet that bear on queueing.
#[derive(Clone, Debug, Default, Deserialize, Resource)]
#[resource(inherit = k8s_openapi::api::apps::v1::StatefulSet)]
#[serde(default)]
struct StatefulSet {
    metadata: ObjectMeta,
    spec: StatefulSetSpec,
    status: StatefulSetStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct StatefulSetSpec {
    replicas: Option<i32>,
    template: PodTemplate,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StatefulSetStatus {
    replicas: i32,
    ready_replicas: i32,
}

impl StatefulSet {
    fn replicas(&self) -> i32 {
        self.spec.replicas.unwrap_or(1)
    }

    fn pod_metadata(&self) -> PodMetadata {
        self.spec
            .template
            .decode::<PodView>()
            .unwrap_or_default()
            .metadata
    }

    /// The framework that gates its pods, if any does.
    fn suspending_parent(&self) -> Option<String> {
        self.pod_metadata()
            .annotations
            .remove(names::SUSPENDING_PARENT_ANNOTATION)
    }

    /// Whether the mutating webhook has marked it, so that its pods are gated.
    fn is_queued(&self) -> bool {
        self.suspending_parent().as_deref() == Some(FRAMEWORK)
    }
}

/// A StatefulSet and its pods.
struct StatefulSetJob {
    set: Arc<StatefulSet>,
    /// Each pod, and whether the Workload has quota for it.
    pods: Vec<(Arc<Pod>, bool)>,
    has_workload: bool,
}

impl StatefulSetJob {
    fn new(
        set: Arc<StatefulSet>,
        workload: Option<&Workload>,
        stores: &Stores,
        config: &Configuration,
    ) -> Self {
        let key = metadata::workload_key(&*set);
        let mut pods = stores.of::<Pod>().in_namespace(&key.namespace);
        pods.retain(|pod| pod::group_name(pod) == Some(&*key.name) && pod::is_queued(pod));
        assignment::sort_by_precedence(&mut pods);
        let assignments = workload.map(|it| assignment::assign(&pods, it, stores, config));
        let mut states = assignments.into_iter().flatten().map(|(state, _)| state);
        let with_quota = |pod| (pod, states.next() == Some(PodState::Assigned));
        Self {
            set,
            pods: pods.into_iter().map(with_quota).collect(),
            has_workload: workload.is_some(),
        }
    }

    /// `patch` gets each pod, and whether there is quota for it.
    fn patch_pods(&self, patch: impl Fn(&Pod, bool) -> Option<JobPatch>) -> Option<JobWrite> {
        let pods = self.pods.iter().enumerate();
        let patches =
            pods.filter_map(|(index, (pod, has_quota))| Some((index, patch(pod, *has_quota)?)));
        JobWrite::of(patches).map(JobWrite::for_pods)
    }
}

impl QueuedJob for StatefulSetJob {
    type Member = StatefulSet;

    const IS_GROUP: bool = true;
    const MANAGES_PODS: bool = true;

    fn workload_of(set: &StatefulSet) -> Option<Key> {
        let is_queued = set.metadata.deletion_timestamp.is_none() && set.is_queued();
        is_queued.then(|| metadata::workload_key(set))
    }

    fn from_members(
        sets: Vec<Arc<StatefulSet>>,
        workload: Option<&Workload>,
        stores: &Stores,
        config: &Configuration,
    ) -> Vec<Arc<Self>> {
        let new = |set| Arc::new(Self::new(set, workload, stores, config));
        sets.into_iter().map(new).collect()
    }

    fn primary(&self) -> &StatefulSet {
        &self.set
    }

    fn pods(&self) -> Vec<&Pod> {
        self.pods.iter().map(|(pod, _)| &**pod).collect()
    }

    fn add_workload_metadata(&self, workload: &mut ObjectMeta) {
        let uid = self
            .set
            .uid()
            .map(|uid| (names::JOB_UID_LABEL.to_owned(), uid));
        workload.labels.get_or_insert_default().extend(uid);
        workload.annotations.get_or_insert_default().extend([
            (
                names::OWNER_GVK_ANNOTATION.to_owned(),
                "apps/v1, Kind=StatefulSet".to_owned(),
            ),
            (names::OWNER_NAME_ANNOTATION.to_owned(), self.set.name_any()),
        ]);
    }

    fn is_on_hold(&self) -> bool {
        self.set.replicas() == 0
    }

    fn phase(&self) -> Phase<'_> {
        pod::phase_of(&self.pods())
    }

    fn has_active_pods(&self) -> bool {
        self.pods.iter().any(|(pod, _)| pod.is_started())
    }

    fn are_pods_ready(&self) -> bool {
        let ready = self
            .pods
            .iter()
            .filter(|(pod, has_quota)| *has_quota && pod.is("Ready"));
        ready.count() as i64 >= self.set.replicas().into()
    }

    fn pod_sets(&self) -> Vec<PodSet> {
        let template = self.set.spec.template.to_value();
        vec![PodSet {
            name: names::DEFAULT_POD_SET.to_owned(),
            template: PodTemplate::from_value(&json!({"spec": template["spec"]})),
            count: self.set.replicas(),
            min_count: None,
            topology_request: Some(JsonText::from_value(
                &json!({"podIndexLabel": POD_INDEX_LABEL}),
            )),
        }]
    }

    // Only a pod with quota is ungated, whichever revision of the template it comes from.
    fn start(&self, changes: &[PodChanges]) -> Result<Option<JobWrite>, Conflict> {
        let mut patches = Vec::new();
        for (index, (pod, has_quota)) in self.pods.iter().enumerate() {
            if let Some(changes) = changes.first().filter(|_| *has_quota && pod.is_gated()) {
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
        let [pod_set] = &workload.spec.pod_sets[..] else {
            return true;
        };
        pod_set.name != names::DEFAULT_POD_SET
            || (pod_set.count != self.set.replicas() && !self.is_on_hold())
            || !role::differences(&pod_set.template, &self.set.spec.template).is_empty()
    }

    fn may_own(&self, workload: &Workload) -> bool {
        workload.owner().is_none() && is_group_workload(workload)
    }

    fn awaits_start(&self) -> bool {
        let can_start = |(pod, has_quota): &(Arc<Pod>, bool)| *has_quota && pod.is_gated();
        !self.is_on_hold() && (!self.has_workload || self.pods.iter().any(can_start))
    }

    fn needs_more_pods(&self) -> bool {
        let with_quota = self.pods.iter().filter(|(_, has_quota)| *has_quota);
        (with_quota.count() as i64) < self.set.replicas().into()
    }

    fn terminating_until(&self) -> Option<Timestamp> {
        pod::terminating_until(&self.pods())
    }

    // A gated pod without quota is left alone, because Kubernetes would only create it again.
    fn cleanup(&self, workload: Option<&Workload>) -> Option<Cleanup> {
        workload?;
        let queue = queue_name(&*self.set);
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

/// Makes a new pod a member of its StatefulSet's pod group, with the metadata that Kueue gives it.
/// A pod whose owner is not a queued StatefulSet is left to be treated as a plain pod.
async fn join_group(context: &Context, pod: &mut Pod) -> Result<(), String> {
    let Context { stores, config, .. } = context;
    let is_enabled = Integration::named(FRAMEWORK).is_some_and(|it| it.is_enabled(config));
    let owner = owners::controller_of(&pod.metadata);
    let Some(owner) = owner.filter(|it| is_enabled && it.kind == StatefulSet::kind(&())) else {
        return Ok(());
    };
    // The store may not have seen the change that led to this pod.
    let key = key_of(pod).sibling(&owner.name);
    let set = (context.writer.get::<StatefulSet>(&key).await)
        .map_err(|error| format!("cannot read StatefulSet {key}: {error}"))?;
    let Some(set) = set.filter(|set| {
        set.metadata.uid.as_ref() == Some(&owner.uid) && is_managed(set, stores, config)
    }) else {
        return Ok(());
    };
    for label in [names::QUEUE_LABEL, names::PRIORITY_CLASS_LABEL] {
        let value = set.labels().get(label).cloned();
        pod.labels_mut()
            .extend(value.map(|value| (label.to_owned(), value)));
    }
    let (group, size) = (
        metadata::workload_key(&set).name,
        set.replicas().max(1).to_string(),
    );
    let annotations = [
        (names::POD_GROUP_NAME, &*group),
        (names::PREBUILT_WORKLOAD, &*group),
        (names::GROUP_SIZE_ANNOTATION, &*size),
        (names::FAST_ADMISSION_ANNOTATION, "true"),
        (names::SERVING_ANNOTATION, "true"),
        (names::POD_INDEX_LABEL_ANNOTATION, POD_INDEX_LABEL),
        (names::ROLE_ANNOTATION, names::DEFAULT_POD_SET),
    ];
    (pod.annotations_mut())
        .extend(annotations.map(|(key, value)| (key.to_owned(), value.to_owned())));
    Ok(())
}

async fn handle_mutation(
    context: Arc<Context>,
    request: AdmissionRequest<StatefulSet>,
) -> WebhookResult {
    let Context { stores, config, .. } = &*context;
    let (mut set, is_new) = (request.new, request.old.is_none());
    let mut operations = Vec::new();
    if !namespaces::is_managed(&set.namespace().unwrap_or_default(), stores, config) {
        return Ok(operations);
    }
    if !pod::webhook::has_scheduling_gates(&context).await? {
        return if is_new {
            pod::webhook::without_gates(&set)
        } else {
            Ok(operations)
        };
    }
    if is_new && any_job::apply_default_queue(&mut set, stores) {
        operations.push(any_job::set("/metadata/labels", set.labels()));
    }
    if is_managed(&set, stores, config) && set.suspending_parent().is_none() {
        let mut annotations = set.pod_metadata().annotations;
        annotations.insert(
            names::SUSPENDING_PARENT_ANNOTATION.to_owned(),
            FRAMEWORK.to_owned(),
        );
        operations.push(any_job::set(
            "/spec/template/metadata/annotations",
            annotations,
        ));
    }
    Ok(operations)
}

async fn handle_validation(
    context: Arc<Context>,
    request: AdmissionRequest<StatefulSet>,
) -> WebhookResult {
    let Context { stores, config, .. } = &*context;
    check_fields(|errors| validate(errors, &request.new, request.old.as_ref(), stores, config))
}

fn validate(
    errors: &mut FieldErrors,
    set: &StatefulSet,
    old: Option<&StatefulSet>,
    stores: &Stores,
    config: &Configuration,
) {
    errors.add_if_new(set, old, |errors, set| {
        any_job::validate(errors, set);
        any_job::refuse_unsupported(
            errors,
            set,
            "spec.template.",
            &set.pod_metadata().annotations,
        );
        if !queue_name(set).is_empty() && super::prebuilt_workload(set).is_some() {
            errors.unsupported(
                label_path(names::PREBUILT_WORKLOAD),
                "a prebuilt Workload for a StatefulSet",
            );
        }
        let is_managed = is_managed(set, stores, config);
        if let Some(parent) = set
            .suspending_parent()
            .filter(|it| is_managed && it != FRAMEWORK)
        {
            let path = any_job::annotation_path(names::SUSPENDING_PARENT_ANNOTATION);
            errors.invalid(
                format_args!("spec.template.{path}"),
                parent,
                format_args!("must be {FRAMEWORK}"),
            );
        }
    });
    let Some(old) = old else { return };
    // An update cannot change the status, so both versions have the stored one.
    any_job::validate_change(
        errors,
        set,
        old,
        |set| set.status.ready_replicas == 0,
        stores,
    );
    if queue_name(set).is_empty() && !queue_name(old).is_empty() {
        errors.forbidden(
            label_path(names::QUEUE_LABEL),
            "field is immutable: it cannot be removed from a StatefulSet",
        );
    }
    if !is_managed(set, stores, config) {
        return;
    }
    for path in role::differences(&old.spec.template, &set.spec.template) {
        errors.forbidden(
            format_args!("spec.template.{path}"),
            "field is immutable in a queued StatefulSet",
        );
    }
    match (old.replicas(), set.replicas()) {
        (0, 1..) if old.status.replicas > 0 => {
            errors.forbidden("spec.replicas", "scaling down is still in progress")
        }
        (0, _) | (_, 0) => {}
        (before, after) => errors.immutable(
            "spec.replicas",
            before,
            after,
            "except for scaling to or from zero",
        ),
    }
}
