//! The AdmissionCheck kind.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Conditions, conditions::ACTIVE};

/// The controller that runs the check, and its parameters.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "kueue.x-k8s.io", version = "v1beta2", kind = "AdmissionCheck")]
#[kube(status = "AdmissionCheckStatus", shortname = "ac")]
#[kube(doc = "A condition that a Workload must meet between reserving quota and being admitted.")]
#[serde(rename_all = "camelCase")]
pub struct AdmissionCheckSpec {
    /// The controller that decides this check.
    #[schemars(extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "field is immutable"}]))]
    #[schemars(length(min = 1, max = 253))]
    pub controller_name: String,
    /// An object that configures that controller.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parameters: Option<ParametersReference>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ParametersReference {
    /// The API group of the object.
    #[schemars(length(max = 253), pattern(super::SUBDOMAIN_PATTERN))]
    pub api_group: String,
    /// The kind of the object.
    #[schemars(length(max = 63), pattern("^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$"))]
    pub kind: String,
    /// The name of the object.
    #[schemars(length(max = 63), pattern(super::LABEL_PATTERN))]
    pub name: String,
}

/// Whether the check's controller is ready.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AdmissionCheckStatus {
    #[serde(default, skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
}

impl AdmissionCheck {
    pub fn is_active(&self) -> bool {
        self.status
            .as_ref()
            .is_some_and(|status| status.conditions.is_true(ACTIVE))
    }
}
