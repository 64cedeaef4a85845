//! The LocalQueue kind.

use k8s_openapi::api::core::v1::Taint;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FairSharing, QueueStatus, StopPolicy, StringMap};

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
    /// Only for admission fair sharing, which this controller does not support.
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
