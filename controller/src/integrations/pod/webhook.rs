//! Defaulting and validation of pods.

use std::sync::Arc;

use k8s_openapi::api::core::v1::PodSchedulingGate;
use kube::ResourceExt;

use super::{FRAMEWORK, Pod, group_name, group_size, is_queued, is_unretriable, role::role_of};
use crate::{
    api::{names, syntax},
    config::Configuration,
    context::{Context, Stores},
    controllers::{namespaces, requests},
    integrations::{self, Integration, owners},
    runtime::Object,
    webhooks::{
        AdmissionRequest, FieldErrors, User, Webhook, WebhookResult,
        any_job::{self, annotation_path, label_path, set},
        check_fields,
        topology::{self, Template},
    },
};

pub fn webhooks() -> Vec<Webhook> {
    let validating = || Webhook::validating(handle_validation).when_disabled(handle_resize);
    vec![
        Webhook::mutating(handle_mutation).when_disabled(handle_pod_of_job),
        validating().only_with_label(names::MANAGED_LABEL),
        // This one is for all pods, because a user can remove any label from the pod of a Job.
        validating().for_subresource("resize"),
    ]
}

async fn handle_mutation(context: Arc<Context>, request: AdmissionRequest<Pod>) -> WebhookResult {
    let mut pod = request.new;
    if owners::is_child(&pod.metadata, &context).await?
        && is_from_its_owner(&pod, &request.user, &context.stores, &context.config)
    {
        return refuse_outgrown(&pod, &context);
    }
    let parent = pod.annotation(names::SUSPENDING_PARENT_ANNOTATION);
    if let Some(prepare) = parent.and_then(|name| Integration::named(name)?.prepare_pod) {
        prepare(&context, &mut pod).await?;
    }
    let has_gates = has_scheduling_gates(&context).await?;
    default(pod, has_gates, &context.stores, &context.config)
}

/// The pods of a Job run on quota even while plain pods are not queued.
async fn handle_pod_of_job(context: Arc<Context>, request: AdmissionRequest<Pod>) -> WebhookResult {
    refuse_outgrown(&request.new, &context)
}

/// Refuses a job's pod that a changed LimitRange or RuntimeClass has made too large. The Workload
/// controller evicts such a job, but the job's controller may create the pod first.
fn refuse_outgrown(pod: &Pod, context: &Context) -> WebhookResult {
    let Context { stores, config, .. } = context;
    let owner = owners::ancestors(&pod.metadata, stores, config).next();
    match owner.and_then(|owner| owner.job.workload(stores)) {
        Some(workload) if requests::has_outgrown_reservation(&workload, stores, config) => {
            Err(format!(
                "spec: Forbidden: a LimitRange or RuntimeClass makes the pod larger than Workload {} has reserved",
                workload.name_any()
            ))
        }
        _ => Ok(Vec::new()),
    }
}

/// Whether a new pod was made by the controller of its owner. Anyone can write an owner reference,
/// so that alone must not let a pod skip the queue.
pub(super) fn is_from_its_owner(
    pod: &Pod,
    user: &User,
    stores: &Stores,
    config: &Configuration,
) -> bool {
    // Some clusters run their controllers as the administrator. Then the pod's labels decide.
    let owner = || owners::ancestors(&pod.metadata, stores, config).next();
    // An operator may run under any ServiceAccount.
    let version = owners::controller_of(&pod.metadata).map_or("", |it| &it.api_version);
    let (is_of_operator, is_wrapped) = (version.contains('.'), version == "apps/v1");
    user.is_kubernetes_controller()
        || (is_of_operator && user.is_service_account())
        || (user.is_superuser() && owner().map_or(is_wrapped, |owner| owner.job.selects_pod(pod)))
}

async fn handle_validation(context: Arc<Context>, request: AdmissionRequest<Pod>) -> WebhookResult {
    check_fields(|errors| validate(errors, &request.new, request.old.as_ref(), &context.stores))
}

/// The pods of a Job run on quota even while plain pods are not queued.
async fn handle_resize(context: Arc<Context>, request: AdmissionRequest<Pod>) -> WebhookResult {
    check_fields(|errors| {
        if let Some(old) = &request.old {
            refuse_growth(errors, &request.new, old, &context.stores);
        }
    })
}

pub async fn has_scheduling_gates(context: &Context) -> Result<bool, String> {
    let server = &context.server_version;
    if server.get().is_none() {
        server.refresh(&context.client).await;
    }
    let version = server.get().ok_or("cannot read the Kubernetes version")?;
    Ok(version.is_at_least(1, 27))
}

/// Refuses a job that names a queue on Kubernetes before 1.27. There the API server silently drops
/// a scheduling gate, so the pods would run without quota.
pub fn without_gates(job: &impl Object) -> WebhookResult {
    if integrations::queue_name(job).is_empty() {
        return Ok(Vec::new());
    }
    Err(format!(
        "{}: Forbidden: queueing pods needs scheduling gates, which are only supported in Kubernetes 1.27 or newer",
        label_path(names::QUEUE_LABEL)
    ))
}

/// The JSON patch operations for a new pod that no managed Job owns.
pub fn default(
    mut pod: Pod,
    has_gates: bool,
    stores: &Stores,
    config: &Configuration,
) -> WebhookResult {
    let parent = pod
        .annotation(names::SUSPENDING_PARENT_ANNOTATION)
        .map(str::to_owned);
    if !namespaces::is_managed(&pod.namespace().unwrap_or_default(), stores, config)
        || (parent.is_none() && !config.integrations.lists(FRAMEWORK))
    {
        return Ok(Vec::new());
    }
    let gates_its_pods =
        |name: &str| Integration::named(name).is_some_and(|it| it.prepare_pod.is_some());
    if let Some(parent) = parent.as_ref().filter(|parent| !gates_its_pods(parent)) {
        return check_fields(|errors| {
            let path = annotation_path(names::SUSPENDING_PARENT_ANNOTATION);
            errors.unsupported(path, &format!("queueing the pods of a {parent}"));
        });
    }
    if !has_gates {
        return without_gates(&pod);
    }
    any_job::apply_default_queue(&mut pod, stores);
    if !integrations::is_managed(&pod, stores, config) {
        return Ok(Vec::new());
    }

    let role = role_of(&pod.spec).map_err(|error| format!("spec: Invalid value: {error}"))?;
    pod.annotations_mut()
        .entry(names::ROLE_ANNOTATION.to_owned())
        .or_insert(role);
    pod.labels_mut()
        .insert(names::MANAGED_LABEL.to_owned(), "true".to_owned());
    // A parent replaces its own pods, so no finalizer has to keep one that has ended.
    if parent.is_none()
        && !pod
            .finalizers()
            .iter()
            .any(|name| name == names::POD_FINALIZER)
    {
        pod.finalizers_mut().push(names::POD_FINALIZER.to_owned());
    }
    let topology_gate = config.gates.topology.then_some(names::TOPOLOGY_GATE);
    for name in [names::ADMISSION_GATE].into_iter().chain(topology_gate) {
        let gate = PodSchedulingGate {
            name: name.to_owned(),
        };
        if !pod.spec.scheduling_gates.contains(&gate) {
            pod.spec.scheduling_gates.push(gate);
        }
    }
    let index_label = pod.annotation(names::POD_INDEX_LABEL_ANNOTATION);
    if let Some(index) = index_label.and_then(|it| pod.labels().get(it)).cloned() {
        pod.labels_mut()
            .insert(names::POD_INDEX_LABEL.to_owned(), index);
    }
    Ok(vec![
        set("/metadata/labels", pod.labels()),
        set("/metadata/annotations", pod.annotations()),
        set("/metadata/finalizers", pod.finalizers()),
        set("/spec/schedulingGates", &pod.spec.scheduling_gates),
    ])
}

pub fn validate(errors: &mut FieldErrors, pod: &Pod, old: Option<&Pod>, stores: &Stores) {
    errors.add_if_new(pod, old, validate_metadata);
    if let Some(old) = old {
        refuse_growth(errors, pod, old, stores);
    }
    let Some(old) = old.filter(|old| is_queued(old)) else {
        return;
    };
    any_job::validate_change(
        errors,
        pod,
        old,
        |pod| pod.is_gated() || pod.has_ended(),
        stores,
    );
    if group_name(old).is_some() {
        let path = label_path(names::POD_GROUP_NAME);
        errors.immutable(path, group_name(old), group_name(pod), "once it is set");
        if is_unretriable(old) && !is_unretriable(pod) {
            let path = annotation_path(names::RETRIABLE_ANNOTATION);
            errors.forbidden(path, "cannot be changed once it is \"false\"");
        }
    }
    // Without these the controller would stop seeing the pod, and never free it or its quota.
    const WHILE_QUEUED: &str = "on a queued pod";
    let [before, after] = [old, pod].map(|pod| pod.labels().get(names::MANAGED_LABEL));
    errors.immutable(
        label_path(names::MANAGED_LABEL),
        before,
        after,
        WHILE_QUEUED,
    );
    let [before, after] = [old, pod].map(|pod| pod.annotation(names::ROLE_ANNOTATION));
    errors.immutable(
        annotation_path(names::ROLE_ANNOTATION),
        before,
        after,
        WHILE_QUEUED,
    );
}

/// Quota is reserved for a pod at the size that it was created with.
fn refuse_growth(errors: &mut FieldErrors, pod: &Pod, old: &Pod, stores: &Stores) {
    if requests::is_within(&pod.spec.size.requests, &old.spec.size.requests) {
        return;
    }
    // The settings add only external frameworks, whose pods are for their own controller to guard.
    let config = Configuration::default();
    let mut ancestors = owners::ancestors(&old.metadata, stores, &config);
    if is_queued(old) || ancestors.any(|it| it.job.workload(stores).is_some()) {
        errors.forbidden(
            "spec",
            "the requests of a pod that runs on a queue's quota cannot grow",
        );
    }
}

fn validate_metadata(errors: &mut FieldErrors, pod: &Pod) {
    let Some(managed) = pod.labels().get(names::MANAGED_LABEL) else {
        return;
    };
    errors.one_of(label_path(names::MANAGED_LABEL), managed, &["true"]);
    any_job::validate(errors, pod);
    crate::integrations::slices::refuse(errors, pod);
    topology::validate(errors, &[Template::new("", pod.annotations().clone(), 0)]);

    let size_path = annotation_path(names::GROUP_SIZE_ANNOTATION);
    let size = pod.annotation(names::GROUP_SIZE_ANNOTATION);
    let Some(group) = group_name(pod) else {
        if size.is_some() {
            errors.required(
                label_path(names::POD_GROUP_NAME),
                format_args!("with {size_path}"),
            );
        }
        return;
    };
    errors.subdomain(label_path(names::POD_GROUP_NAME), group);
    match (size, group_size(pod)) {
        (None, _) => errors.required(size_path, "on every pod of a group"),
        (Some(text), None) => {
            errors.invalid(size_path, text, "should be an integer greater than 0")
        }
        (Some(_), Some(_)) => {}
    }
    if let Some(prebuilt) =
        integrations::prebuilt_workload(pod).filter(|prebuilt| *prebuilt != group)
    {
        errors.invalid(
            label_path(names::PREBUILT_WORKLOAD),
            prebuilt,
            "must be the name of the pod group",
        );
    }
    let names_a_pod_set =
        |role: &str| role.len() <= 63 && !role.contains('.') && syntax::is_dns_subdomain(role);
    if let Some(role) = pod
        .annotation(names::ROLE_ANNOTATION)
        .filter(|role| !names_a_pod_set(role))
    {
        errors.invalid(
            annotation_path(names::ROLE_ANNOTATION),
            role,
            "must be a lowercase RFC 1123 label",
        );
    }
}
