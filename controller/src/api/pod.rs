//! Pods and pod templates, whose specs are kept as the JSON that the API server sent.

use std::{borrow::Cow, ops::Deref};

use k8s_openapi::{
    api::core::v1::{NodeSelector, PodSchedulingGate, Toleration},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use super::{JsonText, ResourceList, StringMap, names};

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

/// What a pod that exists takes from a node.
#[derive(Clone, Debug, PartialEq)]
pub struct PodSize {
    pub requests: ResourceList,
    pub has_claims: bool,
}

impl TryFrom<Box<RawValue>> for PodSpec {
    type Error = serde_json::Error;

    fn try_from(text: Box<RawValue>) -> Result<Self, Self::Error> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Placement {
            node_name: String,
            scheduling_gates: Vec<PodSchedulingGate>,
        }
        let placement: Placement = serde_json::from_str(text.get())?;
        let view: PodSpecView = serde_json::from_str(text.get())?;
        Ok(Self {
            size: PodSize {
                requests: view.requests(),
                has_claims: !view.resource_claims.is_empty(),
            },
            text,
            is_bound: !placement.node_name.is_empty(),
            scheduling_gates: placement.scheduling_gates,
        })
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct PodStatus {
    pub phase: String,
    pub message: String,
    /// Whole, since a merge patch that adds one must repeat the others.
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

/// A pod template. As text it keeps the fields of Kubernetes releases newer than this program.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PodTemplate(JsonText);

impl PodTemplate {
    pub fn from_value(template: &Value) -> Self {
        Self(JsonText::from_value(template))
    }
}

impl Deref for PodTemplate {
    type Target = JsonText;

    fn deref(&self) -> &JsonText {
        &self.0
    }
}

impl JsonSchema for PodTemplate {
    fn schema_name() -> Cow<'static, str> {
        "PodTemplate".into()
    }

    // Opaque and atomic, so that the API server neither validates nor tracks ownership of every
    // field of a pod on each write.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "x-kubernetes-preserve-unknown-fields": true,
            "x-kubernetes-map-type": "atomic",
        })
    }
}

/// The parts of a pod template that decide its quota and its flavors.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct PodView {
    pub metadata: PodMetadata,
    pub spec: PodSpecView,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct PodMetadata {
    pub labels: StringMap,
    pub annotations: StringMap,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpecView {
    pub containers: Vec<ContainerView>,
    pub init_containers: Vec<ContainerView>,
    pub resources: Requirements,
    pub overhead: ResourceList,
    pub resource_claims: Vec<serde::de::IgnoredAny>,
    pub runtime_class_name: Option<String>,
    pub priority_class_name: Option<String>,
    pub priority: Option<i32>,
    pub node_selector: StringMap,
    pub tolerations: Vec<Toleration>,
    pub affinity: AffinityView,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerView {
    pub resources: Requirements,
    pub restart_policy: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Requirements {
    pub requests: ResourceList,
    pub limits: ResourceList,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AffinityView {
    pub node_affinity: NodeAffinityView,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct NodeAffinityView {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<NodeSelector>,
}
