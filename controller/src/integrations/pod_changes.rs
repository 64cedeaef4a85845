//! What admission adds to a pod template, and how to take it out again.

use k8s_openapi::api::core::v1::{PodSchedulingGate, Toleration};
use serde::Serialize;
use serde_json::{Value, json};

use super::slices;
use crate::{
    api::{
        PodSet, PodSetUpdate, PodTemplate, ResourceFlavor, StringMap, Workload, asks_for_topology,
        names, pod::PodView,
    },
    runtime::{Store, patch},
};

/// Labels that the API server gives the pod template of a Job, and that cannot be changed.
pub const GENERATED_LABELS: [&str; 4] = [
    JOB_NAME_LABEL,
    "job-name",
    "controller-uid",
    "batch.kubernetes.io/controller-uid",
];
pub const JOB_NAME_LABEL: &str = "batch.kubernetes.io/job-name";
const MAX_LABEL_VALUE_BYTES: usize = 63;

#[derive(Debug, Default)]
pub struct PodChanges {
    pub pod_set: String,
    /// How many pods to run, if fewer were admitted than the job needs.
    pub reduced_count: Option<i32>,
    /// Whether each pod waits behind a gate until it is sent to its domain.
    pub has_topology: bool,
    /// What flavors and admission checks add. They may add keys, but not change existing ones.
    additions: Vec<PodSetUpdate>,
    /// Kueue's own labels and annotations, which replace any from an earlier admission.
    labels: StringMap,
    annotations: StringMap,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("conflict for key={key} in {field}, value1={present}, value2={added}")]
pub struct Conflict {
    field: &'static str,
    key: String,
    present: String,
    added: String,
}

/// The parts of a template that Kubernetes lets change while a Job is suspended.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct Mutable {
    labels: StringMap,
    annotations: StringMap,
    node_selector: StringMap,
    tolerations: Vec<Toleration>,
    scheduling_gates: Vec<PodSchedulingGate>,
}

impl Mutable {
    fn of(template: &PodTemplate) -> Self {
        let PodView { metadata, spec } = template.decode().unwrap_or_default();
        Self {
            labels: metadata.labels,
            annotations: metadata.annotations,
            node_selector: spec.node_selector,
            tolerations: spec.tolerations,
            scheduling_gates: spec.scheduling_gates,
        }
    }

    fn set_topology_gate(&mut self, is_wanted: bool) {
        let gate = PodSchedulingGate {
            name: names::TOPOLOGY_GATE.to_owned(),
        };
        self.scheduling_gates.retain(|it| is_wanted || *it != gate);
        if is_wanted && !self.scheduling_gates.contains(&gate) {
            self.scheduling_gates.push(gate);
        }
    }

    /// The merge patch for the template, if anything differs.
    fn patch_to(&self, new: &Self) -> Option<Value> {
        let as_template = |parts: &Self| {
            json!({
                "metadata": {"labels": parts.labels, "annotations": parts.annotations},
                "spec": {"nodeSelector": parts.node_selector, "tolerations": parts.tolerations, "schedulingGates": parts.scheduling_gates},
            })
        };
        Some(patch::difference(&as_template(self), &as_template(new)))
            .filter(|patch| *patch != json!({}))
    }
}

fn add(field: &'static str, map: &mut StringMap, additions: &StringMap) -> Result<(), Conflict> {
    for (key, added) in additions {
        if let Some(present) = map
            .insert(key.clone(), added.clone())
            .filter(|present| present != added)
        {
            return Err(Conflict {
                field,
                key: key.clone(),
                present,
                added: added.clone(),
            });
        }
    }
    Ok(())
}

fn is_same(left: &Toleration, right: &Toleration) -> bool {
    fn identity(toleration: &Toleration) -> [&str; 4] {
        let Toleration {
            key,
            operator,
            value,
            effect,
            ..
        } = toleration;
        let operator = operator.as_deref().filter(|operator| *operator != "Equal");
        [
            key.as_deref(),
            operator,
            value.as_deref(),
            effect.as_deref(),
        ]
        .map(Option::unwrap_or_default)
    }
    identity(left) == identity(right)
}

impl PodChanges {
    /// The changes for one pod set of an admitted Workload; `None` while one of its flavors is missing.
    pub fn of(
        workload: &Workload,
        pod_set: &PodSet,
        flavors: &Store<ResourceFlavor>,
    ) -> Option<Self> {
        let admission = workload.reservation()?;
        let assignment = admission.assignment(&pod_set.name)?;
        let mut additions = Vec::new();
        for name in assignment.flavors.values() {
            let flavor = flavors.named(name)?;
            let (node_selector, tolerations) = (
                flavor.spec.node_labels.clone(),
                flavor.spec.tolerations.clone(),
            );
            additions.push(PodSetUpdate {
                node_selector,
                tolerations,
                ..PodSetUpdate::default()
            });
        }
        let from_checks = workload
            .status()
            .admission_checks
            .iter()
            .flat_map(|check| &check.pod_set_updates);
        additions.extend(
            from_checks
                .filter(|update| update.name == pod_set.name)
                .cloned(),
        );
        let labels = [
            (names::POD_SET_LABEL, &pod_set.name),
            (names::LOCAL_QUEUE_LABEL, &workload.spec.queue_name),
            (names::CLUSTER_QUEUE_LABEL, &admission.cluster_queue),
        ];
        let labels = labels
            .into_iter()
            .filter(|(_, value)| value.len() <= MAX_LABEL_VALUE_BYTES);
        let mut annotations = StringMap::from([(
            names::WORKLOAD_ANNOTATION.to_owned(),
            workload.metadata.name.clone()?,
        )]);
        if slices::is_elastic(&workload.metadata) {
            annotations.insert(
                names::SLICE_NAME_ANNOTATION.to_owned(),
                slices::first_name(workload)?.clone(),
            );
        }
        Some(Self {
            pod_set: pod_set.name.clone(),
            reduced_count: assignment
                .count
                .filter(|count| *count < workload.pods_needed(pod_set)),
            has_topology: assignment.topology_assignment.is_some(),
            additions,
            labels: labels
                .map(|(key, value)| (key.to_owned(), value.clone()))
                .collect(),
            annotations,
        })
    }

    /// The merge patch that applies the changes, unless the template has them all.
    pub fn apply_to(&self, template: &PodTemplate) -> Result<Option<Value>, Conflict> {
        let old = Mutable::of(template);
        let mut new = old.clone();
        for addition in &self.additions {
            add("labels", &mut new.labels, &addition.labels)?;
            add("annotations", &mut new.annotations, &addition.annotations)?;
            add(
                "nodeSelector",
                &mut new.node_selector,
                &addition.node_selector,
            )?;
            for toleration in &addition.tolerations {
                if !new
                    .tolerations
                    .iter()
                    .any(|present| is_same(present, toleration))
                {
                    new.tolerations.push(toleration.clone());
                }
            }
        }
        new.labels.extend(self.labels.clone());
        new.annotations.extend(self.annotations.clone());
        new.set_topology_gate(self.has_topology);
        // By such an annotation a pod shows that an assignment covers it.
        if self.has_topology && !asks_for_topology(&new.annotations) {
            new.annotations
                .insert(names::UNCONSTRAINED_TOPOLOGY.to_owned(), "true".to_owned());
        }
        Ok(old.patch_to(&new))
    }
}

/// The merge patch that restores a template to `original`, if anything differs.
pub fn restore(template: &PodTemplate, original: &PodTemplate) -> Option<Value> {
    let (now, mut original) = (Mutable::of(template), Mutable::of(original));
    for label in GENERATED_LABELS {
        original.labels.remove(label);
        original.labels.extend(
            now.labels
                .get(label)
                .map(|value| (label.to_owned(), value.clone())),
        );
    }
    original.scheduling_gates.clone_from(&now.scheduling_gates);
    original.set_topology_gate(false);
    now.patch_to(&original)
}

pub fn was_started(template: &PodTemplate) -> bool {
    Mutable::of(template)
        .annotations
        .contains_key(names::WORKLOAD_ANNOTATION)
}
