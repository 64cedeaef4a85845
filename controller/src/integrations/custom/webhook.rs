//! Defaulting and validation of custom resources.

use std::sync::Arc;

use kube::ResourceExt;
use serde_json::{Value, json};

use super::{Custom, KINDS, Role, object::slot};
use crate::{
    admission_checks::multikueue::is_dispatched,
    api::names,
    context::Context,
    controllers::namespaces,
    integrations::{self, owners, slices},
    webhooks::{
        AdmissionRequest, Webhook, WebhookResult, any_job, check_fields,
        topology::{self, Template},
    },
};

pub fn webhooks<const N: usize>() -> Vec<Webhook> {
    vec![
        Webhook::mutating(handle_mutation::<N>),
        Webhook::validating(handle_validation::<N>),
    ]
}

async fn handle_mutation<const N: usize>(
    context: Arc<Context>,
    request: AdmissionRequest<Custom<N>>,
) -> WebhookResult {
    let (Context { stores, config, .. }, kind, mut job) = (&*context, &KINDS[N], request.new);
    stores.of::<Custom<N>>().expect_to_be_served();
    let mut operations = Vec::new();
    if !namespaces::is_managed(&job.namespace().unwrap_or_default(), stores, config)
        || !(kind.is_queueable)(&job.0)
        || owners::is_child(&job.0.metadata, &context).await?
    {
        return Ok(operations);
    }
    if any_job::apply_default_queue(&mut job, stores) {
        operations.push(any_job::set("/metadata/labels", job.labels()));
    }
    if integrations::is_managed(&job, stores, config) {
        let is_local = job
            .0
            .field(kind.managed_by)
            .as_str()
            .is_none_or(|it| it == kind.operator);
        if is_local && is_dispatched(&job, stores) {
            *slot(&mut job.0.spec, kind.managed_by) = json!(names::MULTIKUEUE_CONTROLLER);
        }
        *slot(&mut job.0.spec, kind.suspend) = json!(true);
        (kind.prepare)(&mut job.0.spec);
        if kind.can_be_elastic && slices::is_elastic(&job.0.metadata) {
            for role in (kind.roles)(&job.0, stores).unwrap_or_default() {
                job.0
                    .spec
                    .pointer_mut(&role.pointer)
                    .into_iter()
                    .for_each(slices::add_gate);
            }
        }
        quote_fractions(&mut job.0.spec);
        operations.push(any_job::set("/spec", &job.0.spec));
    }
    Ok(operations)
}

/// A CRD refuses `cpu: 0.5`, which Kubernetes' own kinds accept. Manifests rely on Kueue's webhook,
/// which turns it into a string.
fn quote_fractions(value: &mut Value) {
    match value {
        Value::Array(list) => list.iter_mut().for_each(quote_fractions),
        Value::Object(fields) => {
            for (name, field) in fields {
                let is_resources = matches!(name.as_str(), "resources" | "resourcesPerNode");
                let lists = field
                    .as_object_mut()
                    .filter(|_| is_resources)
                    .into_iter()
                    .flatten();
                let amounts = lists.filter_map(|(_, list)| list.as_object_mut()).flatten();
                for (_, amount) in amounts.filter(|(_, it)| it.is_f64()) {
                    *amount = json!(amount.to_string());
                }
                quote_fractions(field);
            }
        }
        _ => {}
    }
}

async fn handle_validation<const N: usize>(
    context: Arc<Context>,
    request: AdmissionRequest<Custom<N>>,
) -> WebhookResult {
    let (Context { stores, config, .. }, kind) = (&*context, &KINDS[N]);
    let (job, old) = (&request.new, request.old.as_ref());
    let is_queued = |job: &Custom<N>| {
        integrations::is_managed(job, stores, config)
            && owners::managed_ancestor(&job.0.metadata, stores, config).is_none()
    };
    if let Some(load) = kind
        .load_related
        .filter(|_| old.is_none() && is_queued(job))
    {
        load(&context, &job.0)
            .await
            .map_err(|error| format!("cannot read what the {} refers to: {error}", kind.kind))?;
    }
    check_fields(|errors| {
        errors.add_if_new(job, old, |errors, job| {
            any_job::validate(errors, job);
            if !is_queued(job) {
                return;
            }
            (kind.validate)(errors, &job.0);
            match (kind.roles)(&job.0, stores) {
                Err(problem) => errors.forbidden("spec", problem),
                Ok(roles) => {
                    let template = |role: &Role| {
                        Template::new(
                            format!("spec{}.", role.pointer.replace('/', ".")),
                            role.annotations(),
                            role.count,
                        )
                    };
                    let templates = Vec::from_iter(roles.iter().map(template));
                    topology::validate(errors, &templates);
                    let annotations = Vec::from_iter(roles.iter().map(Role::annotations));
                    match kind.can_be_elastic {
                        true => slices::validate(errors, job, &annotations, stores, config),
                        false => slices::refuse(errors, job),
                    }
                    if kind.has_paired_groups {
                        topology::require_pairs(errors, &templates);
                    }
                }
            }
        });
        if let Some(old) = old {
            any_job::validate_change(
                errors,
                job,
                old,
                |job| KINDS[N].is_suspended(&job.0),
                stores,
            );
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_fractions_of_resources_are_quoted() {
        let spec = |cpu: Value| json!({"ratio": 0.5, "containers": [{"resources": {"limits": {"cpu": cpu, "example.com/gpu": 1}}}]});
        let mut job = spec(json!(0.5));
        quote_fractions(&mut job);
        assert_eq!(job, spec(json!("0.5")));
    }
}
