//! Defaulting and validation of Jobs.

use std::sync::Arc;

use kube::ResourceExt;
use serde_json::Value;

use super::{Job, completions_follow_parallelism, parse_bool, pod_count};
use crate::{
    admission_checks::multikueue::is_dispatched,
    api::names,
    config::Configuration,
    context::{Context, Stores},
    controllers::namespaces,
    integrations::{self, owners, slices},
    runtime::Version,
    webhooks::{
        AdmissionRequest, FieldErrors, Webhook, WebhookResult,
        any_job::{self, WHILE_RUNNING, annotation_path, set},
        check_fields,
        topology::{self, Template},
    },
};

pub fn webhooks() -> Vec<Webhook> {
    vec![
        Webhook::mutating(handle_mutation),
        Webhook::validating(handle_validation),
    ]
}

async fn handle_mutation(context: Arc<Context>, request: AdmissionRequest<Job>) -> WebhookResult {
    if owners::is_child(&request.new.metadata, &context).await? {
        return Ok(Vec::new());
    }
    Ok(default(request.new, &context.stores, &context.config))
}

async fn handle_validation(context: Arc<Context>, request: AdmissionRequest<Job>) -> WebhookResult {
    let (job, old) = (&request.new, request.old.as_ref());
    let server = &context.server_version;
    // The API server may have been upgraded a moment ago.
    if needs_newer_server(job, old, server.get().as_ref()) {
        server.refresh(&context.client).await;
    }
    let Context { stores, config, .. } = &*context;
    check_fields(|errors| {
        validate(errors, job, old, server.get().as_ref(), stores);
        errors.add_if_new(job, old, |errors, job| {
            if slices::is_elastic(&job.metadata) && integrations::is_managed(job, stores, config) {
                slices::validate(
                    errors,
                    job,
                    &[job.spec.template.annotations()],
                    stores,
                    config,
                );
            }
        });
    })
}

fn is_suspended(job: &Job) -> bool {
    job.spec.suspend == Some(true)
}

/// The JSON patch operations for a new Job.
pub fn default(mut job: Job, stores: &Stores, config: &Configuration) -> Vec<Value> {
    let mut operations = Vec::new();
    if !namespaces::is_managed(&job.namespace().unwrap_or_default(), stores, config)
        || owners::managed_ancestor(&job.metadata, stores, config).is_some()
    {
        return operations;
    }
    if any_job::apply_default_queue(&mut job, stores) {
        operations.push(set("/metadata/labels", job.labels()));
    }
    if integrations::is_managed(&job, stores, config) {
        operations.push(set("/spec/suspend", true));
        if slices::is_elastic(&job.metadata) {
            let mut template = job.spec.template.to_value();
            slices::add_gate(&mut template);
            operations.push(set("/spec/template", template));
        }
    }
    if job
        .spec
        .managed_by
        .as_deref()
        .is_none_or(|controller| controller == names::KUBERNETES_JOB_CONTROLLER)
        && is_dispatched(&job, stores)
    {
        operations.push(set("/spec/managedBy", names::MULTIKUEUE_CONTROLLER));
    }
    operations
}

/// Whether the request turns on a feature that this Kubernetes version cannot carry out.
fn needs_newer_server(job: &Job, old: Option<&Job>, server: Option<&Version>) -> bool {
    completions_follow_parallelism(job)
        && !old.is_some_and(completions_follow_parallelism)
        && !server.is_some_and(|version| version.is_at_least(1, 27))
}

pub fn validate(
    errors: &mut FieldErrors,
    job: &Job,
    old: Option<&Job>,
    server: Option<&Version>,
    stores: &Stores,
) {
    any_job::validate(errors, job);
    min_parallelism(errors, job, old);
    completions(errors, job);
    if needs_newer_server(job, old, server) {
        errors.invalid(
            annotation_path(names::COMPLETIONS_EQUAL_PARALLELISM_ANNOTATION),
            "true",
            "only supported in Kubernetes 1.27 or newer",
        );
    }
    errors.add_if_new(job, old, |errors, job| {
        if !integrations::queue_name(job).is_empty() {
            let template = Template::new(
                "spec.template.",
                job.spec.template.annotations(),
                pod_count(job),
            );
            topology::validate(errors, &[template]);
        }
    });
    if let Some(old) = old {
        change(errors, job, old, stores);
    }
}

fn min_parallelism(errors: &mut FieldErrors, job: &Job, old: Option<&Job>) {
    const KEY: &str = names::MIN_PARALLELISM_ANNOTATION;
    let count = pod_count(job);
    if let Some(text) = job.annotations().get(KEY)
        && old.is_none_or(|old| old.annotations().get(KEY) != Some(text))
        && !text
            .parse()
            .is_ok_and(|least: i32| (1..count).contains(&least))
    {
        errors.invalid(
            annotation_path(KEY),
            text,
            format_args!(
                "should be between 0 and {}: an integer above 0 and below the Job's pod count",
                count.saturating_sub(1)
            ),
        );
    }
}

fn completions(errors: &mut FieldErrors, job: &Job) {
    const KEY: &str = names::COMPLETIONS_EQUAL_PARALLELISM_ANNOTATION;
    let Some(text) = job.annotations().get(KEY) else {
        return;
    };
    let Some(enabled) = parse_bool(text) else {
        return errors.invalid(annotation_path(KEY), text, "should be true or false");
    };
    if enabled && job.spec.completion_mode.as_deref() != Some("Indexed") {
        errors.invalid(
            annotation_path(KEY),
            text,
            "should not be enabled for NonIndexed jobs",
        );
    }
    let completions = job.spec.completions.unwrap_or(1);
    if enabled && completions != job.spec.parallelism.unwrap_or(1) {
        errors.invalid(
            "spec.completions",
            completions,
            format_args!("should be equal to parallelism when {KEY} annotation is true"),
        );
    }
}

fn change(errors: &mut FieldErrors, job: &Job, old: &Job, stores: &Stores) {
    any_job::validate_change(errors, job, old, is_suspended, stores);
    let may_shrink = old
        .annotations()
        .contains_key(names::MIN_PARALLELISM_ANNOTATION);
    if may_shrink
        && !is_suspended(old)
        && old.spec.parallelism.unwrap_or(1) != job.spec.parallelism.unwrap_or(1)
    {
        errors.forbidden(
            "spec.parallelism",
            "cannot change when partial admission is enabled and the job is not suspended",
        );
    }
    if !is_suspended(old)
        && !is_suspended(job)
        && completions_follow_parallelism(old) != completions_follow_parallelism(job)
    {
        errors.forbidden(
            annotation_path(names::COMPLETIONS_EQUAL_PARALLELISM_ANNOTATION),
            format_args!("field is immutable {WHILE_RUNNING}"),
        );
    }
}
