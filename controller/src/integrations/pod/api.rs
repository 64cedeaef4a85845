//! A view of a pod, whose spec is kept as the JSON that the API server sent.

use k8s_openapi::{
    api::core::v1::PodSchedulingGate, apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::api::{ResourceList, names, pod::PodSpecView};

/// A slim, read-only view of a pod. It lacks most of the status, so change a pod only by patch.
#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = k8s_openapi::api::core::v1::Pod)]
pub struct Pod {
    #[serde(default)]
    pub metadata: ObjectMeta,
    pub spec: PodSpec,
    #[serde(default)]
    pub status: PodStatus,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Box<RawValue>")]
pub struct PodSpec {
    pub text: Box<RawValue>,
    pub is_bound: bool,
    pub scheduling_gates: Vec<PodSchedulingGate>,
    pub size: PodSize,
}

/// The resources that an existing pod takes from a node.
#[derive(Clone, Debug, PartialEq)]
pub struct PodSize {
    pub requests: ResourceList,
    pub has_claims: bool,
}

impl TryFrom<Box<RawValue>> for PodSpec {
    type Error = serde_json::Error;

    fn try_from(text: Box<RawValue>) -> Result<Self, Self::Error> {
        let view: PodSpecView = serde_json::from_str(text.get())?;
        Ok(Self {
            size: PodSize {
                requests: view.requests(),
                has_claims: !view.resource_claims.is_empty(),
            },
            text,
            is_bound: !view.node_name.is_empty(),
            scheduling_gates: view.scheduling_gates,
        })
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct PodStatus {
    pub phase: String,
    pub message: String,
    /// These are kept in full, because a merge patch that adds a condition must repeat the others.
    pub conditions: Vec<Value>,
}

impl Pod {
    pub fn is_gated(&self) -> bool {
        let mut gates = self.spec.scheduling_gates.iter();
        gates.any(|gate| gate.name == names::ADMISSION_GATE)
    }

    pub fn has_succeeded(&self) -> bool {
        self.status.phase == "Succeeded"
    }

    pub fn has_failed(&self) -> bool {
        self.status.phase == "Failed"
    }

    pub fn has_ended(&self) -> bool {
        self.has_succeeded() || self.has_failed()
    }

    pub fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// Whether it runs, or may start at any moment, and nobody has asked it to stop.
    pub fn is_started(&self) -> bool {
        !self.is_gated() && !self.has_ended() && !self.is_terminating()
    }

    pub fn is(&self, condition: &str) -> bool {
        let mut conditions = self.status.conditions.iter();
        conditions.any(|found| found["type"] == condition && found["status"] == "True")
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        Some(self.metadata.annotations.as_ref()?.get(key)?)
    }
}
