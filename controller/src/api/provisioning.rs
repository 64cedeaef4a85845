//! Kueue's ProvisioningRequestConfig, and the cluster autoscaler's ProvisioningRequest.

use kube::{CustomResource, api::ObjectMeta};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Conditions, JsonText, StringMap};

/// How an AdmissionCheck asks the cluster autoscaler for capacity.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kueue.x-k8s.io",
    version = "v1beta2",
    kind = "ProvisioningRequestConfig",
    shortname = "prc"
)]
#[kube(doc = "The settings of an AdmissionCheck that makes ProvisioningRequests.")]
#[serde(rename_all = "camelCase")]
pub struct ProvisioningRequestConfigSpec {
    /// The provisioning class, which selects how the autoscaler provides the capacity.
    #[schemars(length(min = 1, max = 253), pattern(super::SUBDOMAIN_PATTERN))]
    pub provisioning_class_name: String,
    /// Passed on to the provisioning class.
    #[serde(default, skip_serializing_if = "StringMap::is_empty")]
    #[schemars(extend("maxProperties" = 100, "additionalProperties" = {"type": "string", "maxLength": 255}))]
    pub parameters: StringMap,
    /// Only pod sets that use one of these are provisioned. Empty means every pod set.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub managed_resources: Vec<String>,
    #[serde(default)]
    pub retry_strategy: RetryStrategy,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_set_updates: Option<PodSetUpdates>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_set_merge_policy: Option<PodSetMergePolicy>,
}

/// How often, and after what delay, a failed request is retried.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RetryStrategy {
    /// The number of retries after the first request.
    pub backoff_limit_count: i32,
    /// The delay before the first retry. It doubles with each further retry.
    pub backoff_base_seconds: i32,
    /// The longest delay before a retry.
    pub backoff_max_seconds: i32,
}

impl Default for RetryStrategy {
    fn default() -> Self {
        Self {
            backoff_limit_count: 3,
            backoff_base_seconds: 60,
            backoff_max_seconds: 1800,
        }
    }
}

/// The changes to make to pods once their request is provisioned.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodSetUpdates {
    /// Entries to add to the node selector of the pods.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["key"]))]
    pub node_selector: Vec<NodeSelectorFromDetail>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeSelectorFromDetail {
    /// The node label to select on.
    #[schemars(length(min = 1, max = 317))]
    #[schemars(pattern(super::QUALIFIED_NAME_PATTERN))]
    pub key: String,
    /// The entry of the request's `status.provisioningClassDetails` that holds the label's value.
    #[schemars(length(min = 1, max = 32768))]
    pub value_from_provisioning_class_detail: String,
}

/// Which pod sets share one entry of a request.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum PodSetMergePolicy {
    IdenticalPodTemplates,
    IdenticalWorkloadSchedulingRequirements,
}

/// A core PodTemplate. Its template is kept as text, so fields of newer Kubernetes releases
/// survive.
#[derive(Clone, Debug, Default, Serialize, Deserialize, kube::Resource)]
#[resource(inherit = k8s_openapi::api::core::v1::PodTemplate)]
#[serde(default, rename_all = "camelCase")]
pub struct PodTemplateObject {
    pub api_version: String,
    pub kind: String,
    pub metadata: ObjectMeta,
    pub template: JsonText,
}

/// The autoscaler ships this kind's CRD, so it has no schema here.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "autoscaling.x-k8s.io",
    version = "v1",
    kind = "ProvisioningRequest",
    namespaced
)]
#[kube(status = "ProvisioningRequestStatus", schema = "disabled")]
#[serde(rename_all = "camelCase")]
pub struct ProvisioningRequestSpec {
    pub provisioning_class_name: String,
    #[serde(default, skip_serializing_if = "StringMap::is_empty")]
    pub parameters: StringMap,
    pub pod_sets: Vec<RequestedPods>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RequestedPods {
    pub pod_template_ref: TemplateReference,
    pub count: i32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TemplateReference {
    #[serde(default)]
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProvisioningRequestStatus {
    pub conditions: Conditions,
    pub provisioning_class_details: StringMap,
}
