use k8s_openapi::{api::core::v1::Toleration, apimachinery::pkg::apis::meta::v1::Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Conditions, Quantity, ResourceList, StringMap, conditions};

/// Every Workload has several, with few entries. The smallest `BTreeMap` has room for eleven.
pub type ByResource<T> = vecmap::VecMap<String, T>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkloadStatus {
    #[serde(skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
    /// The quota that the Workload holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub admission: Option<Admission>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requeue_state: Option<RequeueState>,
    /// Pods that no longer need quota.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub reclaimable_pods: Vec<ReclaimablePod>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub admission_checks: Vec<AdmissionCheckState>,
    /// What a Workload that did not fit asks for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub resource_requests: Vec<PodSetRequest>,
    /// Time spent admitted before the present admission.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accumulated_past_execution_time_seconds: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheduling_stats: Option<SchedulingStats>,
    /// The MultiKueue workers that are offered the Workload.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nominated_cluster_names: Vec<String>,
    /// The MultiKueue worker that runs it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_name: Option<String>,
}

impl WorkloadStatus {
    pub fn reservation(&self) -> Option<&Admission> {
        self.admission
            .as_ref()
            .filter(|_| self.conditions.is_true(conditions::QUOTA_RESERVED))
    }

    pub fn check(&self, name: &str) -> Option<&AdmissionCheckState> {
        self.admission_checks
            .iter()
            .find(|check| check.name == name)
    }

    pub fn checks_in(&self, state: CheckState) -> impl Iterator<Item = &AdmissionCheckState> {
        self.admission_checks
            .iter()
            .filter(move |check| check.state == state)
    }

    pub fn all_checks_ready(&self) -> bool {
        self.admission_checks
            .iter()
            .all(|check| check.state == CheckState::Ready)
    }

    pub fn reclaimable(&self, pod_set: &str) -> i32 {
        self.reclaimable_pods
            .iter()
            .find(|pods| pods.name == pod_set)
            .map_or(0, |pods| pods.count)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Admission {
    pub cluster_queue: String,
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub pod_set_assignments: Vec<PodSetAssignment>,
}

impl Admission {
    pub fn assignment(&self, pod_set: &str) -> Option<&PodSetAssignment> {
        self.pod_set_assignments
            .iter()
            .find(|assignment| assignment.name == pod_set)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodSetAssignment {
    #[serde(default = "super::workload::default_pod_set_name")]
    pub name: String,
    /// The flavor of each resource.
    #[serde(default, skip_serializing_if = "ByResource::is_empty")]
    #[schemars(with = "StringMap")]
    pub flavors: ByResource<String>,
    /// What all the admitted pods ask for together.
    #[serde(default, skip_serializing_if = "ByResource::is_empty")]
    #[schemars(with = "ResourceList")]
    pub resource_usage: ByResource<Quantity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub count: Option<i32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RequeueState {
    /// Evictions because pods were not ready in time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<i32>,
    /// When the Workload queues again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requeue_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReclaimablePod {
    pub name: String,
    #[schemars(range(min = 0))]
    pub count: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum CheckState {
    Pending,
    Ready,
    Retry,
    Rejected,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AdmissionCheckState {
    pub name: String,
    pub state: CheckState,
    pub last_transition_time: Time,
    #[serde(default)]
    #[schemars(length(max = 32768))]
    pub message: String,
    /// With Retry: how long after `lastTransitionTime` the Workload queues again.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub requeue_after_seconds: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub retry_count: Option<i32>,
    /// What the pods gain when the Workload starts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pod_set_updates: Vec<PodSetUpdate>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodSetUpdate {
    pub name: String,
    #[serde(default, skip_serializing_if = "StringMap::is_empty")]
    pub labels: StringMap,
    #[serde(default, skip_serializing_if = "StringMap::is_empty")]
    pub annotations: StringMap,
    #[serde(default, skip_serializing_if = "StringMap::is_empty")]
    pub node_selector: StringMap,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tolerations: Vec<Toleration>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PodSetRequest {
    pub name: String,
    #[serde(default, skip_serializing_if = "ByResource::is_empty")]
    #[schemars(with = "ResourceList")]
    pub resources: ByResource<Quantity>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SchedulingStats {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["reason", "underlyingCause"]))]
    pub evictions: Vec<EvictionCount>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EvictionCount {
    pub reason: String,
    pub underlying_cause: String,
    pub count: i32,
}
