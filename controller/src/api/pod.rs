//! Pod templates, and views of the parts of them that bear on quota.

use std::{borrow::Cow, ops::Deref};

use k8s_openapi::api::core::v1::{NodeSelector, PodResourceClaim, PodSchedulingGate, Toleration};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{JsonText, ResourceList, StringMap};

/// A pod template. It is kept as JSON text, so that fields of newer Kubernetes releases survive.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PodTemplate(JsonText);

impl PodTemplate {
    pub fn from_value(template: &Value) -> Self {
        Self(JsonText::from_value(template))
    }

    pub fn annotations(&self) -> StringMap {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Template {
            metadata: PodMetadata,
        }
        self.decode::<Template>()
            .unwrap_or_default()
            .metadata
            .annotations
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

    // The schema is opaque and atomic, so that the API server neither validates every field of a
    // pod nor tracks its ownership on each write.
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
    pub resource_claims: Vec<PodResourceClaim>,
    pub runtime_class_name: Option<String>,
    pub priority_class_name: Option<String>,
    pub priority: Option<i32>,
    pub node_selector: StringMap,
    pub tolerations: Vec<Toleration>,
    pub affinity: AffinityView,
    pub node_name: String,
    pub scheduling_gates: Vec<PodSchedulingGate>,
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
