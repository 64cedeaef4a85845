//! The kinds that describe a manager's worker clusters.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Conditions;

/// The worker clusters to which an AdmissionCheck dispatches Workloads.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kueue.x-k8s.io",
    version = "v1beta2",
    kind = "MultiKueueConfig",
    shortname = "mkconf"
)]
#[kube(doc = "A set of worker clusters for a MultiKueue AdmissionCheck.")]
#[serde(rename_all = "camelCase")]
pub struct MultiKueueConfigSpec {
    /// Names of MultiKueueClusters.
    #[schemars(length(min = 1, max = 20), inner(length(max = 256)), extend("x-kubernetes-list-type" = "set"))]
    pub clusters: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quota_management: Option<QuotaManagement>,
}

/// Who sets the manager's quotas.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum QuotaManagement {
    Manual,
    Automated,
}

/// How to connect to one worker cluster.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kueue.x-k8s.io",
    version = "v1beta2",
    kind = "MultiKueueCluster",
    shortname = "mkc"
)]
#[kube(status = "MultiKueueClusterStatus")]
#[kube(doc = "A worker cluster that MultiKueue can send Jobs to.")]
#[kube(
    printcolumn = r#"{"name":"Connected","type":"string","jsonPath":".status.conditions[?(@.type=='Active')].status"}"#
)]
#[kube(
    printcolumn = r#"{"name":"Since","type":"date","jsonPath":".status.conditions[?(@.type=='Active')].lastTransitionTime"}"#
)]
#[kube(printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#)]
#[serde(rename_all = "camelCase")]
pub struct MultiKueueClusterSpec {
    /// Where the worker's address and credentials are.
    pub cluster_source: ClusterSource,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.kubeConfig) != has(self.clusterProfileRef)",
    "message": "give exactly one of kubeConfig and clusterProfileRef",
}]))]
#[serde(rename_all = "camelCase")]
pub struct ClusterSource {
    /// A kubeconfig for the worker.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kube_config: Option<KubeConfigLocation>,
    /// Not supported: a ClusterProfile that describes the worker.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_profile_ref: Option<ClusterProfileReference>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KubeConfigLocation {
    /// A Secret in the manager's namespace with the key `kubeconfig`, or a file on the manager's host.
    #[schemars(length(min = 1, max = 256))]
    pub location: String,
    /// Whether `location` names a Secret or a file.
    #[serde(default)]
    pub location_type: LocationType,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum LocationType {
    #[default]
    Secret,
    Path,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClusterProfileReference {
    /// The name of the ClusterProfile.
    #[schemars(length(min = 1, max = 256))]
    pub name: String,
}

/// The state of the connection to the worker.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MultiKueueClusterStatus {
    /// `Active` tells whether the worker is reachable. While it is False, its `lastTransitionTime`
    /// is the time of the first failure.
    #[serde(default, skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
}
