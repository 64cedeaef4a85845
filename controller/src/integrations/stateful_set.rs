//! The integration for StatefulSets. One Workload covers all replicas.

use std::sync::Arc;

use futures::FutureExt;
use kube::{Resource, ResourceExt, api::ObjectMeta};
use serde::Deserialize;

use super::{
    Integration, Rule,
    gated_group::{self, GatedGroup, GroupOwner},
    is_managed, leader_worker_set, metadata, owners,
    pod::{self, Pod, role},
    queue_name,
};
use crate::{
    api::{PodSet, PodTemplate, names},
    config::Configuration,
    context::{Context, Stores},
    controllers::workload::JobKind,
    runtime::{Key, key_of},
    webhooks::{
        AdmissionRequest, FieldErrors, Webhook, WebhookResult,
        any_job::{self, label_path},
        check_fields,
        topology::{self, Template},
    },
};

const FRAMEWORK: &str = "statefulset";
const POD_INDEX_LABEL: &str = "apps.kubernetes.io/pod-index";
const RBAC: &[Rule] = &[Rule::on_resource(&["get", "list", "watch"])];

pub fn integration() -> Integration {
    Integration {
        implies: &[pod::FRAMEWORK],
        jobs: vec![JobKind::of::<GatedGroup<StatefulSet>>()],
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

    /// The framework that gates its pods, if any does.
    fn suspending_parent(&self) -> Option<String> {
        self.spec
            .template
            .annotations()
            .remove(names::SUSPENDING_PARENT_ANNOTATION)
    }

    /// Whether the mutating webhook has marked it, so that its pods are gated.
    fn is_queued(&self) -> bool {
        self.suspending_parent().as_deref() == Some(FRAMEWORK)
    }
}

impl GroupOwner for StatefulSet {
    fn only_workload(&self) -> Option<Key> {
        let is_queued = self.metadata.deletion_timestamp.is_none() && self.is_queued();
        is_queued.then(|| metadata::workload_key(self))
    }

    fn pod_sets(&self) -> Vec<PodSet> {
        vec![gated_group::pod_set(
            names::DEFAULT_POD_SET,
            &self.spec.template,
            self.replicas(),
            Some(POD_INDEX_LABEL),
        )]
    }
}

/// Whether its pods are queued through the job that owns it.
async fn is_part_of_another(set: &StatefulSet, context: &Context) -> Result<bool, String> {
    Ok(
        set.suspending_parent().as_deref() == Some(leader_worker_set::FRAMEWORK)
            || owners::is_child(&set.metadata, context).await?,
    )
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
    gated_group::join(
        pod,
        &set,
        &metadata::workload_key(&set),
        set.replicas(),
        names::DEFAULT_POD_SET,
    );
    let annotations = [
        (names::FAST_ADMISSION_ANNOTATION, "true"),
        (names::POD_INDEX_LABEL_ANNOTATION, POD_INDEX_LABEL),
    ];
    (pod.annotations_mut())
        .extend(annotations.map(|(key, value)| (key.to_owned(), value.to_owned())));
    Ok(())
}

async fn handle_mutation(
    context: Arc<Context>,
    request: AdmissionRequest<StatefulSet>,
) -> WebhookResult {
    if request.new.suspending_parent().as_deref() == Some(leader_worker_set::FRAMEWORK) {
        return Ok(Vec::new());
    }
    let mark = |set: &StatefulSet| {
        let mut annotations = set.spec.template.annotations();
        let known = annotations.insert(
            names::SUSPENDING_PARENT_ANNOTATION.to_owned(),
            FRAMEWORK.to_owned(),
        );
        Vec::from_iter(
            known
                .is_none()
                .then(|| any_job::set("/spec/template/metadata/annotations", annotations)),
        )
    };
    gated_group::mutate(&context, request.new, request.old.is_none(), mark).await
}

async fn handle_validation(
    context: Arc<Context>,
    request: AdmissionRequest<StatefulSet>,
) -> WebhookResult {
    let Context { stores, config, .. } = &*context;
    let is_queued = [&request.new]
        .into_iter()
        .chain(&request.old)
        .any(StatefulSet::is_queued);
    if !is_queued && is_part_of_another(&request.new, &context).await? {
        return Ok(Vec::new());
    }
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
        crate::integrations::slices::refuse(errors, set);
        if set.is_queued() {
            let template = Template::new(
                "spec.template.",
                set.spec.template.annotations(),
                set.replicas(),
            );
            topology::validate(errors, &[template]);
        }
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
