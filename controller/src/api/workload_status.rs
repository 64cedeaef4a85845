//! The status of a Workload.

use k8s_openapi::{api::core::v1::Toleration, apimachinery::pkg::apis::meta::v1::Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Conditions, DelayedTopologyRequest, Quantity, ResourceList, StringMap, TopologyAssignment,
    UnhealthyNode, conditions,
};

/// A small map by resource name. Every Workload has several, and a `BTreeMap` would allocate room
/// for eleven entries in each.
pub type ByResource<T> = vecmap::VecMap<String, T>;

/// The Workload's current state, and the quota that it holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkloadStatus {
    #[serde(skip_serializing_if = "Conditions::is_empty")]
    #[schemars(length(max = 16))]
    pub conditions: Conditions,
    /// The quota that the Workload holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub admission: Option<Admission>,
    /// The back-off after an eviction.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requeue_state: Option<RequeueState>,
    /// Pods that no longer need quota.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    #[schemars(length(max = 18))]
    pub reclaimable_pods: Vec<ReclaimablePod>,
    /// The state of each check that the Workload must pass.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub admission_checks: Vec<AdmissionCheckState>,
    /// The requests of a Workload that did not fit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    #[schemars(length(max = 18))]
    pub resource_requests: Vec<PodSetRequest>,
    /// Time spent admitted before the present admission.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accumulated_past_execution_time_seconds: Option<i32>,
    /// Counts of what has happened to the Workload.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheduling_stats: Option<SchedulingStats>,
    /// The MultiKueue worker clusters that are nominated to run the Workload.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20), inner(length(max = 256)))]
    pub nominated_cluster_names: Vec<String>,
    /// The MultiKueue worker cluster that runs the Workload.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub cluster_name: Option<String>,
    /// The failed nodes of its topology assignment, while others are sought in their place.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    #[schemars(length(max = 8))]
    pub unhealthy_nodes: Vec<UnhealthyNode>,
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
    /// The ClusterQueue in which the quota is reserved.
    #[schemars(length(max = 253), pattern(super::SUBDOMAIN_PATTERN))]
    pub cluster_queue: String,
    /// The flavors and quota of each pod set.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    #[schemars(length(max = 18))]
    pub pod_set_assignments: Vec<PodSetAssignment>,
}

impl Admission {
    pub fn awaits_placement(&self) -> bool {
        self.pod_set_assignments
            .iter()
            .any(PodSetAssignment::awaits_placement)
    }

    pub fn topology_assignments(&self) -> impl Iterator<Item = &TopologyAssignment> {
        self.pod_set_assignments
            .iter()
            .filter_map(|it| it.topology_assignment.as_deref())
    }

    pub fn assignment(&self, pod_set: &str) -> Option<&PodSetAssignment> {
        self.pod_set_assignments
            .iter()
            .find(|assignment| assignment.name == pod_set)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodSetAssignment {
    /// The name of the pod set.
    #[serde(default = "super::workload::default_pod_set_name")]
    #[schemars(length(max = 63), pattern(super::LABEL_PATTERN))]
    pub name: String,
    /// The flavor of each resource.
    #[serde(default, skip_serializing_if = "ByResource::is_empty")]
    #[schemars(with = "StringMap")]
    #[schemars(extend("additionalProperties" = {"type": "string", "maxLength": 253, "pattern": super::SUBDOMAIN_PATTERN}))]
    pub flavors: ByResource<String>,
    /// The total requests of the admitted pods.
    #[serde(default, skip_serializing_if = "ByResource::is_empty")]
    #[schemars(with = "ResourceList")]
    pub resource_usage: ByResource<Quantity>,
    /// How many pods were admitted.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub count: Option<i32>,
    /// Where the pods go, in a flavor that has a topology.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topology_assignment: Option<Box<TopologyAssignment>>,
    /// Pending while the pods are to be placed after the admission checks, and then Ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delayed_topology_request: Option<DelayedTopologyRequest>,
}

impl PodSetAssignment {
    pub fn awaits_placement(&self) -> bool {
        self.delayed_topology_request == Some(DelayedTopologyRequest::Pending)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RequeueState {
    /// How often the Workload was evicted because its pods were not ready in time.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub count: Option<i32>,
    /// When the Workload queues again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requeue_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReclaimablePod {
    /// The name of the pod set.
    #[schemars(length(max = 63), pattern(super::LABEL_PATTERN))]
    pub name: String,
    /// How many of its pods need no quota any more.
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
    /// The name of the AdmissionCheck.
    #[schemars(length(min = 1, max = 316))]
    pub name: String,
    /// Ready lets the Workload start, Retry evicts it, and Rejected deactivates it.
    pub state: CheckState,
    /// When the state last changed.
    pub last_transition_time: Time,
    /// A human-readable explanation of the state.
    #[serde(default)]
    #[schemars(length(max = 32768))]
    pub message: String,
    /// With Retry: how long after `lastTransitionTime` the Workload queues again.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub requeue_after_seconds: Option<i32>,
    /// How often the check has asked for a retry.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub retry_count: Option<i32>,
    /// The changes to make to the pods when the Workload starts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 18))]
    pub pod_set_updates: Vec<PodSetUpdate>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodSetUpdate {
    /// The name of the pod set.
    #[schemars(length(max = 63), pattern(super::LABEL_PATTERN))]
    pub name: String,
    /// Labels to add to its pods.
    #[serde(default, skip_serializing_if = "StringMap::is_empty")]
    pub labels: StringMap,
    /// Annotations to add to its pods.
    #[serde(default, skip_serializing_if = "StringMap::is_empty")]
    pub annotations: StringMap,
    /// Entries to add to the node selector of its pods.
    #[serde(default, skip_serializing_if = "StringMap::is_empty")]
    pub node_selector: StringMap,
    /// Tolerations to add to its pods.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8))]
    pub tolerations: Vec<Toleration>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PodSetRequest {
    /// The name of the pod set.
    #[schemars(length(max = 63), pattern(super::LABEL_PATTERN))]
    pub name: String,
    /// The total requests of the pod set.
    #[serde(default, skip_serializing_if = "ByResource::is_empty")]
    #[schemars(with = "ResourceList")]
    pub resources: ByResource<Quantity>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SchedulingStats {
    /// Evictions, by reason and cause.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["reason", "underlyingCause"]))]
    #[schemars(length(max = 256))]
    pub evictions: Vec<EvictionCount>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EvictionCount {
    /// Why the Workload was evicted, such as Preempted.
    #[schemars(length(max = 316))]
    pub reason: String,
    /// The cause behind that reason, or empty if there is none.
    #[schemars(length(max = 316))]
    pub underlying_cause: String,
    /// The number of such evictions.
    #[schemars(range(min = 0))]
    pub count: i32,
}
