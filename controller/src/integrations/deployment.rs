//! The integration for Deployments. A Deployment passes its queue on to its pods, and each is queued
//! as a plain pod.

use std::sync::Arc;

use futures::FutureExt;

use kube::{ResourceExt, api::ObjectMeta};
use serde::Deserialize;

use super::{Integration, Watched, pod};
use crate::{
    api::{names, pod::PodMetadata},
    config::Configuration,
    context::{Context, Stores},
    controllers::namespaces,
    integrations,
    webhooks::{
        AdmissionRequest, FieldErrors, Webhook, WebhookResult,
        any_job::{self, label_path, set},
        check_fields,
    },
};

const FRAMEWORK: &str = "deployment";

pub fn integration() -> Integration {
    Integration {
        implies: &[pod::FRAMEWORK],
        watched: Watched::Never,
        // Its pods get all that they need from the template.
        prepare_pod: Some(|_, _| async { Ok(()) }.boxed()),
        webhooks: vec![
            Webhook::mutating(handle_mutation).also_on_update(),
            Webhook::validating(handle_validation).only_with_label(names::QUEUE_LABEL),
        ],
        ..Integration::of::<Deployment>(FRAMEWORK)
    }
}

/// The parts of a Deployment that its webhooks read.
#[derive(Clone, Debug, Default, Deserialize, kube::Resource)]
#[resource(inherit = k8s_openapi::api::apps::v1::Deployment)]
#[serde(default)]
struct Deployment {
    metadata: ObjectMeta,
    spec: DeploymentSpec,
    status: DeploymentStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct DeploymentSpec {
    template: TemplateMetadata,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct TemplateMetadata {
    metadata: PodMetadata,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DeploymentStatus {
    ready_replicas: i32,
}

async fn handle_mutation(
    context: Arc<Context>,
    request: AdmissionRequest<Deployment>,
) -> WebhookResult {
    if super::owners::is_child(&request.new.metadata, &context).await? {
        return Ok(Vec::new());
    }
    let has_gates = pod::webhook::has_scheduling_gates(&context).await?;
    let (stores, config) = (&context.stores, &context.config);
    default(
        request.new,
        request.old.is_none(),
        has_gates,
        stores,
        config,
    )
}

async fn handle_validation(
    context: Arc<Context>,
    request: AdmissionRequest<Deployment>,
) -> WebhookResult {
    check_fields(|errors| validate(errors, &request.new, request.old.as_ref(), &context.stores))
}

/// The JSON patch operations for a new or changed Deployment.
fn default(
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
            pod::webhook::without_gates(&deployment)
        } else {
            Ok(operations)
        };
    }
    if is_new && any_job::apply_default_queue(&mut deployment, stores) {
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
        FRAMEWORK.to_owned(),
    );
    operations.push(set("/spec/template/metadata/labels", pods.labels));
    operations.push(set("/spec/template/metadata/annotations", pods.annotations));
    Ok(operations)
}

fn validate(
    errors: &mut FieldErrors,
    deployment: &Deployment,
    old: Option<&Deployment>,
    stores: &Stores,
) {
    errors.add_if_new(deployment, old, |errors, deployment| {
        any_job::validate(errors, deployment);
        crate::integrations::slices::refuse(errors, deployment);
    });
    let Some(old) = old else { return };
    // An update cannot change the status, so both versions have the stored one.
    let has_no_ready_pod = |deployment: &Deployment| deployment.status.ready_replicas == 0;
    any_job::validate_change(errors, deployment, old, has_no_ready_pod, stores);
    if integrations::queue_name(deployment).is_empty() && !integrations::queue_name(old).is_empty()
    {
        errors.forbidden(
            label_path(names::QUEUE_LABEL),
            "field is immutable: it cannot be removed from a Deployment",
        );
    }
}
