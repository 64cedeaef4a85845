//! The LocalQueue kind.

use k8s_openapi::{api::core::v1::Taint, apimachinery::pkg::apis::meta::v1::Time};
use kube::CustomResource;
use kueue_conformance_scheduler::Consumed;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FairSharing, QueueStatus, ResourceList, StopPolicy, StringMap};

/// Where the queue's Workloads get their quota.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kueue.x-k8s.io",
    version = "v1beta2",
    kind = "LocalQueue",
    namespaced
)]
#[kube(
    status = "LocalQueueStatus",
    shortname = "queue",
    shortname = "queues",
    shortname = "lq"
)]
#[kube(doc = "A namespaced queue that submits Workloads to a ClusterQueue.")]
#[kube(printcolumn(
    name = "ClusterQueue",
    type_ = "string",
    json_path = ".spec.clusterQueue"
))]
#[kube(printcolumn(
    name = "Pending Workloads",
    type_ = "integer",
    json_path = ".status.pendingWorkloads"
))]
#[kube(printcolumn(
    name = "Admitted Workloads",
    type_ = "integer",
    json_path = ".status.admittedWorkloads"
))]
#[serde(rename_all = "camelCase")]
pub struct LocalQueueSpec {
    /// The ClusterQueue that this queue submits to. It need not exist yet.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 253), pattern(super::SUBDOMAIN_PATTERN))]
    #[schemars(extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "field is immutable"}]))]
    pub cluster_queue: String,
    #[serde(default)]
    pub stop_policy: StopPolicy,
    /// Under admission fair sharing, the queue's usage is divided by this weight.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fair_sharing: Option<FairSharing>,
}

/// Whether the queue is active, the quota that its Workloads hold, and the flavors that they can
/// get.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LocalQueueStatus {
    #[serde(flatten)]
    pub queue: QueueStatus,
    /// The flavors that the ClusterQueue lists, whether or not they exist.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub available_flavors: Vec<String>,
    /// The same flavors in the ClusterQueue's order, with what they offer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub flavor_details: Vec<FlavorDetails>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fair_sharing: Option<LocalFairSharingStatus>,
}

/// The queue's standing under admission fair sharing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LocalFairSharingStatus {
    /// Always 0.
    #[serde(default)]
    pub weighted_share: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub admission_fair_sharing_status: Option<PastUsage>,
}

/// The queue's usage, in which older samples count for less.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PastUsage {
    /// The amount of each resource.
    #[serde(default)]
    pub consumed_resources: ResourceList,
    /// The time of the last sample.
    pub last_update: Time,
}

impl LocalQueue {
    pub fn past_usage(&self) -> Option<&PastUsage> {
        self.status
            .as_ref()?
            .fair_sharing
            .as_ref()?
            .admission_fair_sharing_status
            .as_ref()
    }

    pub fn consumed(&self) -> Consumed {
        let amounts = self
            .past_usage()
            .into_iter()
            .flat_map(|it| &it.consumed_resources);
        amounts
            .map(|(name, it)| (name.as_str().into(), it.in_units().max(0.0)))
            .collect()
    }

    pub fn weight(&self) -> f64 {
        self.spec.fair_sharing.unwrap_or_default().weight.in_units()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FlavorDetails {
    /// The name of the ResourceFlavor.
    pub name: String,
    /// The resources that the ClusterQueue offers in this flavor.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<String>,
    /// The labels of the flavor's nodes.
    #[serde(default, skip_serializing_if = "StringMap::is_empty")]
    pub node_labels: StringMap,
    /// The taints of the flavor's nodes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub node_taints: Vec<Taint>,
}
