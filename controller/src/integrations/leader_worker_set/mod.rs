//! The integration for LeaderWorkerSets. Each group of a leader and its workers has a Workload.

mod multikueue;

use std::sync::Arc;

use futures::FutureExt;
use kube::{ResourceExt, api::ObjectMeta};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Integration, Rule,
    gated_group::{self, GatedGroup, GroupOwner},
    is_managed, metadata,
    pod::{self, Pod, role},
    queue_name,
};
use crate::{
    admission_checks::multikueue::adapter,
    api::{PodSet, PodTemplate, names},
    context::Context,
    controllers::workload::JobKind,
    runtime::{Key, Store, custom_resource, key_of},
    webhooks::{
        AdmissionRequest, FieldErrors, Webhook, WebhookResult,
        any_job::{self, label_path},
        check_fields,
        topology::{self, Template},
    },
};

pub const FRAMEWORK: &str = "leaderworkerset.x-k8s.io/leaderworkerset";
const NAME_LABEL: &str = "leaderworkerset.sigs.k8s.io/name";
const GROUP_LABEL: &str = "leaderworkerset.sigs.k8s.io/group-index";
const WORKER_INDEX_LABEL: &str = "leaderworkerset.sigs.k8s.io/worker-index";
const LEADER_ANNOTATION: &str = "leaderworkerset.sigs.k8s.io/leader-name";
const LEADER: &str = "leader";
const WORKER: &str = "worker";
/// Every change of an object visits all its groups.
const MAX_GROUPS: i32 = 10_000;
const RBAC: &[Rule] = &[Rule::on_resource(&["get", "list", "watch"])];

pub fn integration() -> Integration {
    Integration {
        is_custom_resource: true,
        implies: &[pod::FRAMEWORK],
        jobs: vec![JobKind::of::<GatedGroup<LeaderWorkerSet>>()],
        prepare_pod: Some(|context, pod| join_group(context, pod).boxed()),
        webhooks: vec![
            Webhook::mutating(handle_mutation).also_on_update(),
            Webhook::validating(handle_validation),
        ],
        rbac: RBAC,
        has_user_roles: true,
        multikueue: Some(adapter::<multikueue::FullSet>),
        ..Integration::of::<LeaderWorkerSet>(FRAMEWORK)
    }
}

/// The parts of a LeaderWorkerSet that bear on queueing.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct LeaderWorkerSet {
    metadata: ObjectMeta,
    spec: Spec,
    status: Status,
}

custom_resource!(
    LeaderWorkerSet,
    "leaderworkerset.x-k8s.io",
    "v1",
    "leaderworkersets",
    NamespaceResourceScope
);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    replicas: Option<i32>,
    leader_worker_template: Templates,
    rollout_strategy: Value,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Templates {
    size: Option<i32>,
    leader_template: Option<PodTemplate>,
    worker_template: PodTemplate,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    replicas: i32,
    ready_replicas: i32,
    updated_replicas: i32,
}

impl LeaderWorkerSet {
    /// Each template, with the name of its field.
    fn templates(&self) -> impl Iterator<Item = (&'static str, &PodTemplate)> {
        let templates = &self.spec.leader_worker_template;
        let leader = templates
            .leader_template
            .iter()
            .map(|it| ("leaderTemplate", it));
        leader.chain([("workerTemplate", &templates.worker_template)])
    }

    fn has_leader_template(&self) -> bool {
        self.spec.leader_worker_template.leader_template.is_some()
    }

    fn size(&self) -> i32 {
        self.spec.leader_worker_template.size.unwrap_or(1).max(1)
    }

    /// A rolling update may run further groups until it is done.
    fn groups(&self) -> i32 {
        let wanted = self.spec.replicas.unwrap_or(1);
        let surge = &self.spec.rollout_strategy["rollingUpdateConfiguration"]["maxSurge"];
        let may_surge = ![Value::Null, json!(0), json!("0%")].contains(surge);
        let surging =
            self.status.replicas * i32::from(may_surge && self.status.updated_replicas < wanted);
        wanted.max(surging).min(MAX_GROUPS)
    }

    /// Whether the mutating webhook has marked it, so that its pods are gated.
    fn is_queued(&self) -> bool {
        let mut marks = self
            .spec
            .leader_worker_template
            .worker_template
            .annotations();
        self.metadata.deletion_timestamp.is_none()
            && marks
                .remove(names::SUSPENDING_PARENT_ANNOTATION)
                .is_some_and(|it| it == FRAMEWORK)
    }

    fn workload(&self, index: i32) -> Key {
        let uid = origin_uid(&self.metadata).or(self.metadata.uid.as_deref());
        metadata::derived_key(self, &format!("{}-{index}", self.name_any()), uid)
    }
}

/// For a copy on a MultiKueue worker, the UID of its original, after which its Workloads are named.
fn origin_uid(set: &ObjectMeta) -> Option<&str> {
    set.labels.as_ref()?.get(names::MULTIKUEUE_ORIGIN_LABEL)?;
    Some(
        set.annotations
            .as_ref()?
            .get(names::MULTIKUEUE_ORIGIN_UID_ANNOTATION)?,
    )
}

/// The object's name and the group's index in the name of a Workload.
fn parse_workload_name(workload: &Key) -> Option<(&str, i32)> {
    let (rest, _hash) = workload
        .name
        .strip_prefix("leaderworkerset-")?
        .rsplit_once('-')?;
    let (name, index) = rest.rsplit_once('-')?;
    Some((name, index.parse().ok()?))
}

impl GroupOwner for LeaderWorkerSet {
    fn workloads(&self) -> Vec<Key> {
        let groups = if self.is_queued() { self.groups() } else { 0 };
        (0..groups).map(|index| self.workload(index)).collect()
    }

    fn with_workload(key: &Key, store: &Store<Self>) -> Option<Arc<Self>> {
        let (name, index) = parse_workload_name(key)?;
        store
            .get(&key.sibling(name))
            .filter(|it| it.is_queued() && it.workload(index) == *key)
    }

    fn group(&self, key: &Key) -> Option<(i32, bool)> {
        parse_workload_name(key).map(|(_, index)| (index, index < self.groups()))
    }

    fn is_copy(&self) -> bool {
        origin_uid(&self.metadata).is_some()
    }

    fn pod_sets(&self) -> Vec<PodSet> {
        let templates = &self.spec.leader_worker_template;
        let workers = |name, count| {
            gated_group::pod_set(
                name,
                &templates.worker_template,
                count,
                Some(WORKER_INDEX_LABEL),
            )
        };
        match &templates.leader_template {
            Some(leader) => vec![
                gated_group::pod_set(LEADER, leader, 1, None),
                workers(WORKER, self.size() - 1),
            ],
            None => vec![workers(names::DEFAULT_POD_SET, self.size())],
        }
    }
}

/// The operator's own webhook labels a leader with its group, and may be called after this one.
fn group_of(pod: &Pod) -> Option<i32> {
    let ordinal = pod
        .metadata
        .name
        .as_deref()
        .and_then(|it| it.rsplit('-').next());
    pod.labels()
        .get(GROUP_LABEL)
        .map(String::as_str)
        .or(ordinal)?
        .parse()
        .ok()
}

/// A pod that belongs to no queued LeaderWorkerSet is left to be treated as a plain pod.
async fn join_group(context: &Context, pod: &mut Pod) -> Result<(), String> {
    let Context { stores, config, .. } = context;
    let is_enabled = Integration::named(FRAMEWORK).is_some_and(|it| it.is_enabled(config));
    let (Some(name), Some(index)) = (
        pod.labels().get(NAME_LABEL).filter(|_| is_enabled),
        group_of(pod),
    ) else {
        return Ok(());
    };
    // The store may not have seen the change that led to this pod.
    let key = key_of(pod).sibling(name);
    let set = (context.writer.get::<LeaderWorkerSet>(&key).await)
        .map_err(|error| format!("cannot read LeaderWorkerSet {key}: {error}"))?;
    if let Some(set) = set.filter(|set| is_managed(set, stores, config)) {
        let role = match pod.annotation(LEADER_ANNOTATION) {
            _ if !set.has_leader_template() => names::DEFAULT_POD_SET,
            Some(_) => WORKER,
            None => LEADER,
        };
        gated_group::join(pod, &set, &set.workload(index), set.size(), role);
    }
    Ok(())
}

async fn handle_mutation(
    context: Arc<Context>,
    request: AdmissionRequest<LeaderWorkerSet>,
) -> WebhookResult {
    context.stores.of::<LeaderWorkerSet>().expect_to_be_served();
    gated_group::mutate(&context, request.new, request.old.is_none(), mark).await
}

fn mark(set: &LeaderWorkerSet) -> Vec<Value> {
    let mut operations = Vec::new();
    for (field, template) in set.templates() {
        let mut marks = json!({names::SUSPENDING_PARENT_ANNOTATION: FRAMEWORK, names::SERVING_ANNOTATION: "true"});
        let is_grouped = template
            .annotations()
            .contains_key(names::POD_SET_GROUP_ANNOTATION);
        if field == "workerTemplate" && set.has_leader_template() && !is_grouped {
            marks[names::POD_INDEX_OFFSET_ANNOTATION] = json!("1");
        }
        let mut marked = template.to_value();
        json_patch::merge(&mut marked, &json!({"metadata": {"annotations": marks}}));
        operations.push(any_job::set(
            &format!("/spec/leaderWorkerTemplate/{field}"),
            marked,
        ));
    }
    operations
}

async fn handle_validation(
    context: Arc<Context>,
    request: AdmissionRequest<LeaderWorkerSet>,
) -> WebhookResult {
    let (set, old) = (&request.new, request.old.as_ref());
    check_fields(|errors| {
        errors.add_if_new(set, old, validate);
        if let Some(old) = old.filter(|old| old.is_queued()) {
            any_job::validate_change(
                errors,
                set,
                old,
                |set| set.status.ready_replicas == 0,
                &context.stores,
            );
            validate_change(errors, set, old);
        }
    })
}

fn validate(errors: &mut FieldErrors, set: &LeaderWorkerSet) {
    any_job::validate(errors, set);
    if !set.is_queued() {
        return;
    }
    crate::integrations::slices::refuse(errors, set);
    let template = |((field, template), pod_set): ((_, &PodTemplate), PodSet)| {
        Template::new(
            format!("spec.leaderWorkerTemplate.{field}."),
            template.annotations(),
            pod_set.count,
        )
    };
    let templates = Vec::from_iter(set.templates().zip(set.pod_sets()).map(template));
    topology::validate(errors, &templates);
    topology::require_pairs(errors, &templates);
    if super::prebuilt_workload(set).is_some() {
        errors.unsupported(
            label_path(names::PREBUILT_WORKLOAD),
            "a prebuilt Workload for a LeaderWorkerSet",
        );
    }
    if let Some(replicas) = set.spec.replicas.filter(|it| *it > MAX_GROUPS) {
        errors.invalid(
            "spec.replicas",
            replicas,
            format_args!("must be at most {MAX_GROUPS} in a queued LeaderWorkerSet"),
        );
    }
}

fn validate_change(errors: &mut FieldErrors, set: &LeaderWorkerSet, old: &LeaderWorkerSet) {
    const WHEN: &str = "in a queued LeaderWorkerSet";
    if queue_name(set).is_empty() {
        errors.immutable(label_path(names::QUEUE_LABEL), queue_name(old), "", WHEN);
    }
    errors.immutable(
        "spec.leaderWorkerTemplate.size",
        old.size(),
        set.size(),
        WHEN,
    );
    errors.immutable(
        "spec.leaderWorkerTemplate.leaderTemplate",
        old.has_leader_template(),
        set.has_leader_template(),
        WHEN,
    );
    for ((field, before), (_, after)) in old.templates().zip(set.templates()) {
        for path in role::differences(before, after) {
            errors.forbidden(
                format_args!("spec.leaderWorkerTemplate.{field}.{path}"),
                format_args!("field is immutable {WHEN}"),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(json!({"name": "serve-3"}), 3)]
    #[case(json!({"name": "serve-3-1", "labels": {GROUP_LABEL: "3"}}), 3)]
    fn a_leader_without_the_label_is_in_the_group_of_its_ordinal(
        #[case] metadata: Value,
        #[case] index: i32,
    ) {
        let pod =
            serde_json::from_str(&json!({"metadata": metadata, "spec": {}}).to_string()).unwrap();
        assert_eq!(group_of(&pod), Some(index));
    }

    #[rstest]
    #[case(json!(1), 1, 3)]
    #[case(json!("50%"), 1, 3)]
    #[case(json!(1), 2, 2)]
    #[case(json!(0), 1, 2)]
    fn only_a_rolling_update_with_a_surge_has_further_groups(
        #[case] surge: Value,
        #[case] updated: i32,
        #[case] groups: i32,
    ) {
        let spec = json!({"replicas": 2, "rolloutStrategy": {"rollingUpdateConfiguration": {"maxSurge": surge}}});
        let set = json!({"spec": spec, "status": {"replicas": 3, "updatedReplicas": updated}});
        assert_eq!(
            serde_json::from_value::<LeaderWorkerSet>(set)
                .unwrap()
                .groups(),
            groups
        );
    }
}
