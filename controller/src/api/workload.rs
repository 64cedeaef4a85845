//! The Workload and WorkloadPriorityClass kinds. A Workload's status is in `workload_status`.

use std::sync::LazyLock;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Admission, PodTemplate, TopologyRequest, WorkloadStatus, conditions, names};

/// The pods that need quota, and where they queue for it.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kueue.x-k8s.io",
    version = "v1beta2",
    kind = "Workload",
    namespaced
)]
#[kube(
    status = "WorkloadStatus",
    shortname = "kwl",
    shortname = "kueueworkload",
    shortname = "kueueworkloads"
)]
#[kube(doc = "The unit of admission: pods that get quota together or not at all.")]
#[kube(selectable = ".status.admission.clusterQueue")]
#[kube(printcolumn(name = "Queue", type_ = "string", json_path = ".spec.queueName"))]
#[kube(printcolumn(
    name = "Reserved in",
    type_ = "string",
    json_path = ".status.admission.clusterQueue"
))]
#[kube(printcolumn(
    name = "Admitted",
    type_ = "string",
    json_path = ".status.conditions[?(@.type=='Admitted')].status"
))]
#[kube(printcolumn(
    name = "Finished",
    type_ = "string",
    json_path = ".status.conditions[?(@.type=='Finished')].status"
))]
#[kube(printcolumn(
    name = "Age",
    type_ = "date",
    json_path = ".metadata.creationTimestamp"
))]
#[serde(rename_all = "camelCase")]
pub struct WorkloadSpec {
    /// The sets of identical pods. They cannot be changed while the Workload holds quota.
    #[schemars(length(min = 1, max = 18))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub pod_sets: Vec<PodSet>,
    /// The LocalQueue, in the Workload's namespace.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 253), pattern(super::SUBDOMAIN_PATTERN))]
    pub queue_name: String,
    /// The class that the priority came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority_class_ref: Option<PriorityClassRef>,
    /// Higher values queue first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i32>,
    /// False evicts the Workload and keeps it out of the queue.
    #[serde(default = "active_by_default")]
    pub active: bool,
    /// Deactivates the Workload once it has been admitted for this long in total.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub maximum_execution_time_seconds: Option<i32>,
    /// Not supported: asks for orchestrated preemption.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub preemption_gates: Vec<PreemptionGate>,
}

fn active_by_default() -> bool {
    true
}

/// Pods made from one template.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodSet {
    /// The name of the pod set, which is unique within the Workload.
    #[serde(default = "default_pod_set_name")]
    #[schemars(length(max = 63), pattern(super::LABEL_PATTERN))]
    pub name: String,
    /// The metadata and spec of each pod, as in a Job's template.
    pub template: PodTemplate,
    /// How many pods there are.
    #[serde(default = "default_count")]
    #[schemars(range(min = 0))]
    pub count: i32,
    /// The fewest pods to admit when `count` does not fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub min_count: Option<i32>,
    /// Where the pods have to be, and how they are numbered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub topology_request: Option<Box<TopologyRequest>>,
}

pub(super) fn default_pod_set_name() -> String {
    names::DEFAULT_POD_SET.to_owned()
}

fn default_count() -> i32 {
    1
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PreemptionGate {
    /// The name of the gate.
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PriorityClassRef {
    /// The API group of the class.
    pub group: PriorityClassGroup,
    /// The kind of the class, which must be of that group.
    pub kind: PriorityClassKind,
    /// The name of the class.
    #[schemars(length(max = 253), pattern(super::SUBDOMAIN_PATTERN))]
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum PriorityClassGroup {
    #[serde(rename = "kueue.x-k8s.io")]
    Kueue,
    #[serde(rename = "scheduling.k8s.io")]
    Scheduling,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum PriorityClassKind {
    WorkloadPriorityClass,
    PriorityClass,
}

impl PriorityClassKind {
    pub fn group(self) -> PriorityClassGroup {
        match self {
            Self::WorkloadPriorityClass => PriorityClassGroup::Kueue,
            Self::PriorityClass => PriorityClassGroup::Scheduling,
        }
    }
}

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kueue.x-k8s.io",
    version = "v1beta2",
    kind = "WorkloadPriorityClass",
    no_spec
)]
#[kube(plural = "workloadpriorityclasses", shortname = "wpc")]
#[kube(doc = "A priority for queueing and preemption that leaves the priority of pods alone.")]
#[kube(printcolumn(name = "Value", type_ = "integer", json_path = ".value"))]
pub struct WorkloadPriorityClassFields {
    /// The priority of Workloads of this class. Higher values queue first.
    pub value: i32,
    /// Describes when to use the class.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048))]
    pub description: Option<String>,
}

impl Workload {
    /// The status, empty if none was written yet.
    pub fn status(&self) -> &WorkloadStatus {
        static EMPTY: LazyLock<WorkloadStatus> = LazyLock::new(WorkloadStatus::default);
        self.status.as_ref().unwrap_or(&EMPTY)
    }

    pub fn reservation(&self) -> Option<&Admission> {
        self.status().reservation()
    }

    pub fn has_reservation(&self) -> bool {
        self.reservation().is_some()
    }

    pub fn is_admitted(&self) -> bool {
        self.status().conditions.is_true(conditions::ADMITTED)
    }

    pub fn is_finished(&self) -> bool {
        self.status().conditions.is_true(conditions::FINISHED)
    }

    pub fn is_evicted(&self) -> bool {
        self.status().conditions.is_true(conditions::EVICTED)
    }

    /// Whether it is kept for a job that is scaled to zero, and so neither waits nor holds quota.
    pub fn is_on_hold(&self) -> bool {
        let released = self
            .status()
            .conditions
            .if_false(conditions::QUOTA_RESERVED);
        released.is_some_and(|it| it.reason == conditions::reason::ON_HOLD)
    }

    pub fn is_active(&self) -> bool {
        self.spec.active
    }

    /// The controlling owner.
    pub fn owner(&self) -> Option<&OwnerReference> {
        self.owner_references()
            .iter()
            .find(|owner| owner.controller == Some(true))
    }

    /// The name of the Workload's WorkloadPriorityClass, if it has one.
    pub fn workload_priority_class(&self) -> Option<&str> {
        let class = self.spec.priority_class_ref.as_ref()?;
        (class.kind == PriorityClassKind::WorkloadPriorityClass).then_some(&class.name)
    }

    /// When the Workload was last requeued, or else created.
    pub fn queued_since(&self) -> jiff::Timestamp {
        let requeued = self
            .status()
            .conditions
            .if_true(conditions::REQUEUED)
            .map(|condition| &condition.last_transition_time);
        requeued
            .or(self.metadata.creation_timestamp.as_ref())
            .map(|time| time.0)
            .unwrap_or_default()
    }

    /// The number of pods in a set that still need quota.
    pub fn pods_needed(&self, pod_set: &PodSet) -> i32 {
        pod_set
            .count
            .saturating_sub(self.status().reclaimable(&pod_set.name))
            .max(0)
    }
}
