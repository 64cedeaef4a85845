//! Defaulting and validation of Deployments, which pass their queue on to each of their pods.

use k8s_openapi::api::apps::v1::StatefulSet;
use kube::{ResourceExt, core::PartialObjectMeta};

use super::{
    WebhookResult,
    field_errors::FieldErrors,
    pod,
    queued::{self, label_path, set},
};
use crate::{
    api::{deployment::Deployment, names},
    config::{Configuration, DEPLOYMENT},
    context::Stores,
    controllers::namespaces,
    integrations,
};

/// The JSON patch operations for a new or changed Deployment.
pub fn default(
    mut deployment: Deployment,
    is_new: bool,
    has_gates: bool,
    stores: &Stores,
    config: &Configuration,
) -> WebhookResult {
    let mut operations = Vec::new();
    if !namespaces::is_managed(&deployment.namespace().unwrap_or_default(), stores, config) {
        return Ok(operations);
    }
    if !has_gates {
        return if is_new {
            pod::without_gates(&deployment)
        } else {
            Ok(operations)
        };
    }
    if is_new && queued::apply_default_queue(&mut deployment, stores) {
        operations.push(set("/metadata/labels", deployment.labels()));
    }
    if !integrations::is_managed(&deployment, stores, config) {
        return Ok(operations);
    }
    let mut pods = deployment.spec.template.metadata.clone();
    let passed_on = [names::QUEUE_LABEL, names::PRIORITY_CLASS_LABEL]
        .into_iter()
        .filter_map(|key| Some((key, deployment.labels().get(key)?.as_str())))
        .chain([(names::MANAGED_LABEL, "true")]);
    pods.labels
        .extend(passed_on.map(|(key, value)| (key.to_owned(), value.to_owned())));
    pods.annotations.insert(
        names::SUSPENDING_PARENT_ANNOTATION.to_owned(),
        DEPLOYMENT.to_owned(),
    );
    operations.push(set("/spec/template/metadata/labels", pods.labels));
    operations.push(set("/spec/template/metadata/annotations", pods.annotations));
    Ok(operations)
}

pub fn validate(
    errors: &mut FieldErrors,
    deployment: &Deployment,
    old: Option<&Deployment>,
    stores: &Stores,
) {
    errors.add_if_new(deployment, old, |errors, deployment| {
        queued::validate(errors, deployment);
        let pod_annotations = &deployment.spec.template.metadata.annotations;
        queued::refuse_unsupported(errors, deployment, "spec.template.", pod_annotations);
    });
    let Some(old) = old else { return };
    // An update cannot change the status, so both versions have the stored one.
    let has_no_ready_pod = |deployment: &Deployment| deployment.status.ready_replicas == 0;
    queued::validate_change(errors, deployment, old, has_no_ready_pod, stores);
    if integrations::queue_name(deployment).is_empty() && !integrations::queue_name(old).is_empty()
    {
        errors.forbidden(
            label_path(names::QUEUE_LABEL),
            "field is immutable: it cannot be removed from a Deployment",
        );
    }
}

/// One that names a queue would otherwise run without quota, and nothing would say so.
pub fn refuse_stateful_set(
    errors: &mut FieldErrors,
    set: &PartialObjectMeta<StatefulSet>,
    old: Option<&PartialObjectMeta<StatefulSet>>,
) {
    errors.add_if_new(set, old, |errors, set| {
        if !integrations::queue_name(set).is_empty() {
            errors.unsupported(label_path(names::QUEUE_LABEL), "queueing a StatefulSet");
        }
    });
}
