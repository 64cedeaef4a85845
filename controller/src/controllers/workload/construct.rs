//! Builds the Workload for a job, and checks whether an existing one still matches.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, ResourceExt, api::ObjectMeta};
use serde::Deserialize;
use serde_json::Value;

use super::plan::{Missing, Planner};
use crate::{
    api::{
        PodSet, PriorityClassKind, PriorityClassRef, Quantity, StringMap, Workload, WorkloadSpec,
        names, pod::PodView,
    },
    integrations::{self, QueuedJob, slices},
};

/// The parts of a pod template that must be the same in a job and its Workload.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ComparedTemplate {
    spec: ComparedSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ComparedSpec {
    containers: Value,
    init_containers: Value,
    resources: Value,
    resource_claims: Value,
    runtime_class_name: Value,
    tolerations: Value,
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_empty),
        other => other.is_null() || other == "",
    }
}

/// Compares as Kubernetes does: quantities by value, and an empty field as equal to an absent one.
/// The API server stores a Job in canonical form, but a Workload's template as it was written.
fn is_equivalent(left: &Value, right: &Value, are_quantities: bool) -> bool {
    match (left, right) {
        _ if left == right => true,
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len()
                && left
                    .iter()
                    .zip(right)
                    .all(|(left, right)| is_equivalent(left, right, false))
        }
        (Value::Object(these), Value::Object(those)) => {
            these.keys().chain(those.keys()).all(|key| {
                is_equivalent(
                    &left[key],
                    &right[key],
                    are_quantities || matches!(key.as_str(), "requests" | "limits" | "divisor"),
                )
            })
        }
        _ if is_empty(left) && is_empty(right) => true,
        _ => {
            are_quantities
                && Quantity::deserialize(left)
                    .is_ok_and(|left| Quantity::deserialize(right).ok() == Some(left))
        }
    }
}

fn maximum_execution_time(job: &impl QueuedJob) -> Option<i32> {
    job.primary()
        .labels()
        .get(names::MAX_EXECUTION_TIME_LABEL)?
        .parse()
        .ok()
        .filter(|seconds| *seconds > 0)
}

pub fn workload_priority_class(job: &impl QueuedJob) -> Option<&str> {
    job.primary()
        .labels()
        .get(names::PRIORITY_CLASS_LABEL)
        .map(String::as_str)
        .filter(|name| !name.is_empty())
}

impl Planner<'_> {
    fn copied_labels<'j>(
        &'j self,
        job: &'j impl QueuedJob,
    ) -> impl Iterator<Item = (&'j String, &'j String)> {
        let keys = &self.config.integrations.label_keys_to_copy;
        let labels = job.owners().into_iter().flat_map(|member| member.labels());
        labels.filter(|(key, _)| keys.contains(key))
    }

    /// A message, if the job's members disagree on a label that is to be copied.
    pub(super) fn label_conflict(&self, job: &impl QueuedJob) -> Option<String> {
        let mut values = BTreeMap::new();
        let (key, _) = (self.copied_labels(job)).find(|(key, value)| {
            values
                .insert(*key, *value)
                .is_some_and(|other| other != *value)
        })?;
        let name = job.workload_key().name;
        Some(format!(
            "The pod group {name} gets no Workload while its pods differ in the label {key}"
        ))
    }

    pub(super) fn new_workload<J: QueuedJob>(&self, job: &J) -> Result<Workload, Missing> {
        let (mut key, primary) = (job.workload_key(), job.primary());
        let mut labels: StringMap = (self.copied_labels(job))
            .map(|(label, value)| (label.clone(), value.clone()))
            .collect();
        let mut annotations = primary.annotations().clone();
        annotations.retain(|name, _| {
            name.starts_with(names::PROVISIONING_ANNOTATION_PREFIX)
                || name == names::GATED_BY_ANNOTATION
        });
        if J::CAN_BE_ELASTIC && slices::is_elastic(primary.meta()) {
            key = key.sibling(&slices::next_name(
                primary,
                &slices::of(primary, self.stores),
            ));
            annotations.insert(names::ELASTIC_ANNOTATION.to_owned(), "true".to_owned());
            annotations.insert(
                names::SLICE_NAME_ANNOTATION.to_owned(),
                key.name.to_string(),
            );
        }
        if J::IS_GROUP {
            annotations.insert(
                names::GROUP_WORKLOAD_ANNOTATION.to_owned(),
                "true".to_owned(),
            );
        } else {
            labels.extend(
                primary
                    .uid()
                    .map(|uid| (names::JOB_UID_LABEL.to_owned(), uid)),
            );
        }
        let mut metadata = ObjectMeta {
            name: Some(key.name.to_string()),
            namespace: Some(key.namespace.to_string()),
            labels: Some(labels),
            annotations: Some(annotations).filter(|annotations| !annotations.is_empty()),
            owner_references: Some(owner_references(job)),
            finalizers: Some(vec![names::IN_USE_FINALIZER.to_owned()]),
            ..ObjectMeta::default()
        };
        job.add_workload_metadata(&mut metadata);
        Ok(Workload {
            metadata,
            spec: self.new_spec(job)?,
            status: None,
        })
    }

    pub(super) fn new_spec(&self, job: &impl QueuedJob) -> Result<WorkloadSpec, Missing> {
        let mut pod_sets = job.pod_sets();
        for pod_set in &mut pod_sets {
            pod_set.min_count = self.min_count(pod_set, pod_set.count);
        }
        let (priority_class_ref, priority) = self.priority(job, &pod_sets)?;
        Ok(WorkloadSpec {
            pod_sets,
            queue_name: integrations::queue_name(job.primary()).to_owned(),
            priority_class_ref,
            priority: Some(priority),
            active: true,
            maximum_execution_time_seconds: maximum_execution_time(job),
            preemption_gates: Vec::new(),
        })
    }

    /// A job may have been scaled below its minimum since that was validated.
    fn min_count(&self, pod_set: &PodSet, count: i32) -> Option<i32> {
        pod_set
            .min_count
            .map(|least| least.min(count))
            .filter(|least| *least > 0 && self.config.gates.partial_admission)
    }

    pub(super) fn priority(
        &self,
        job: &impl QueuedJob,
        pod_sets: &[PodSet],
    ) -> Result<(Option<PriorityClassRef>, i32), Missing> {
        let reference = |kind: PriorityClassKind, name: String| {
            Some(PriorityClassRef {
                group: kind.group(),
                kind,
                name,
            })
        };
        if let Some(name) = workload_priority_class(job) {
            let class = self
                .stores
                .workload_priority_classes
                .named(name)
                .ok_or_else(|| Missing(format!("WorkloadPriorityClass {name}")))?;
            return Ok((
                reference(PriorityClassKind::WorkloadPriorityClass, name.to_owned()),
                class.spec.value,
            ));
        }
        let of_pods = pod_sets.iter().filter_map(|pod_set| {
            pod_set
                .template
                .decode::<PodView>()
                .ok()?
                .spec
                .priority_class_name
        });
        let mut named = job
            .priority_class()
            .map(str::to_owned)
            .into_iter()
            .chain(of_pods);
        let class = match named.find(|name| !name.is_empty()) {
            Some(name) => Some(
                self.stores
                    .priority_classes
                    .named(&name)
                    .ok_or_else(|| Missing(format!("PriorityClass {name}")))?,
            ),
            None => self
                .stores
                .priority_classes
                .all()
                .into_iter()
                .filter(|class| class.global_default == Some(true))
                .min_by_key(|class| class.value),
        };
        Ok(class.map_or((None, 0), |class| {
            (
                reference(PriorityClassKind::PriorityClass, class.name_any()),
                class.value,
            )
        }))
    }

    /// Whether the job is the one that the Workload describes, allowing for what admission changed.
    pub(super) fn matches<J: QueuedJob>(&self, job: &J, workload: &Workload) -> bool {
        if maximum_execution_time(job) != workload.spec.maximum_execution_time_seconds {
            return false;
        }
        if job.differs_from(workload, self.stores, self.config) {
            return false;
        }
        // A group's pods change over time, and only those that the Workload has quota for are its
        // owners. A group cannot shrink, so its Workload must not allow partial admission.
        if J::IS_GROUP {
            let mut pod_sets = workload.spec.pod_sets.iter();
            return !job.owners().is_empty()
                && pod_sets.all(|set| set.min_count.is_none_or(|least| least >= set.count));
        }
        let pod_sets = job.pod_sets();
        pod_sets.len() == workload.spec.pod_sets.len()
            && pod_sets
                .iter()
                .zip(&workload.spec.pod_sets)
                .all(|(actual, recorded)| self.pod_set_matches::<J>(actual, recorded, workload))
    }

    fn pod_set_matches<J: QueuedJob>(
        &self,
        actual: &PodSet,
        recorded: &PodSet,
        workload: &Workload,
    ) -> bool {
        let admitted_count = workload
            .reservation()
            .and_then(|admission| admission.assignment(&recorded.name)?.count);
        let [actual_pod, recorded_pod] = [actual, recorded].map(|pod_set| {
            let mut spec = pod_set
                .template
                .decode::<ComparedTemplate>()
                .unwrap_or_default()
                .spec;
            for list in [&mut spec.containers, &mut spec.init_containers]
                .into_iter()
                .filter(|_| J::DERIVES_TEMPLATES)
            {
                let containers = list.as_array_mut().into_iter().flatten();
                containers.for_each(|it| *it = it["resources"].clone());
            }
            spec
        });
        // A slice that has run keeps its quota whatever the job's size, until it is replaced.
        let is_resizable = slices::is_elastic(&workload.metadata)
            && workload.has_reservation()
            && (workload.is_admitted() || workload.is_evicted());
        (actual.count == recorded.count
            || is_resizable
            || (recorded.min_count.is_some() && Some(actual.count) == admitted_count))
            && self.min_count(actual, recorded.count) == self.min_count(recorded, recorded.count)
            && is_equivalent(&actual_pod.containers, &recorded_pod.containers, false)
            && is_equivalent(
                &actual_pod.init_containers,
                &recorded_pod.init_containers,
                false,
            )
            && is_equivalent(&actual_pod.resources, &recorded_pod.resources, false)
            && is_equivalent(
                &actual_pod.resource_claims,
                &recorded_pod.resource_claims,
                false,
            )
            && is_equivalent(
                &actual_pod.runtime_class_name,
                &recorded_pod.runtime_class_name,
                false,
            )
            && (workload.is_admitted()
                || is_equivalent(&actual_pod.tolerations, &recorded_pod.tolerations, false))
    }
}

pub fn owner_references<J: QueuedJob>(job: &J) -> Vec<OwnerReference> {
    let controls = (!J::IS_GROUP).then_some(true);
    let members = job.owners().into_iter().filter_map(|it| it.owner_ref(&()));
    let pods = job.pods().into_iter().filter(|pod| !pod.is_terminating());
    members
        .chain(pods.filter_map(|pod| pod.owner_ref(&())))
        .map(|reference| OwnerReference {
            controller: controls,
            block_owner_deletion: controls,
            ..reference
        })
        .collect()
}
