//! The ResourceFlavor kind.

use k8s_openapi::api::core::v1::{Taint, Toleration};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::StringMap;

/// The nodes that a flavor represents.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "kueue.x-k8s.io", version = "v1beta2", kind = "ResourceFlavor")]
#[kube(shortname = "flavor", shortname = "flavors", shortname = "rf")]
#[kube(doc = "A variety of resources, such as a machine type or a pricing model.")]
#[serde(rename_all = "camelCase")]
#[schemars(extend("default" = {}))]
pub struct ResourceFlavorSpec {
    /// Labels of those nodes. Admitted pods get them as their node selector.
    #[serde(default, skip_serializing_if = "StringMap::is_empty")]
    #[schemars(extend("maxProperties" = 8))]
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub node_labels: StringMap,
    /// Taints of those nodes. Only pods that tolerate them can get this flavor.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8))]
    pub node_taints: Vec<Taint>,
    /// Tolerations that are added to admitted pods.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8))]
    pub tolerations: Vec<Toleration>,
    /// The Topology of those nodes. With it, pods are admitted only onto nodes that have room.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(super::SUBDOMAIN_PATTERN))]
    pub topology_name: Option<String>,
}
