//! The Topology kind, and what a pod set asks of one.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{StringMap, names, syntax};

/// The hierarchy of a cluster's nodes.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "kueue.x-k8s.io", version = "v1beta2", kind = "Topology")]
#[kube(plural = "topologies", shortname = "topo")]
#[kube(doc = "The node labels that divide a cluster into domains, such as blocks and racks.")]
pub struct TopologySpec {
    /// The levels, widest first. They cannot be changed.
    #[schemars(length(min = 1, max = 16))]
    #[schemars(extend("x-kubernetes-list-type" = "atomic", "x-kubernetes-validations" = [
        {"rule": "self == oldSelf", "message": "field is immutable"},
        {"rule": "self.all(a, self.exists_one(b, a.nodeLabel == b.nodeLabel))", "message": "must be unique"},
        {
            "rule": "self.all(a, a.nodeLabel != 'kubernetes.io/hostname' || a == self[size(self) - 1])",
            "message": "kubernetes.io/hostname can only be the lowest level",
        },
    ]))]
    pub levels: Vec<TopologyLevel>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TopologyLevel {
    /// The label whose value names a node's domain at this level.
    #[schemars(length(min = 1, max = 316), pattern(super::QUALIFIED_NAME_PATTERN))]
    pub node_label: String,
}

/// Where a pod set's pods have to be, and how they are numbered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TopologyRequest {
    /// All pods must be in one domain of this level.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub required: Option<String>,
    /// All pods should be in one domain of this level, or else of the nearest wider one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preferred: Option<String>,
    /// The pods may be on any nodes that have room.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unconstrained: Option<bool>,
    /// The label with a pod's index.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_index_label: Option<String>,
    /// The label with the index of a pod's sub-group, such as its Job in a JobSet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sub_group_index_label: Option<String>,
    /// The number of sub-groups.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sub_group_count: Option<i32>,
    /// Pod sets with the same name get the same flavor and the same domain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_set_group_name: Option<String>,
    /// Each slice must be in one domain of this level.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_set_slice_required_topology: Option<String>,
    /// The number of pods in a slice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_set_slice_size: Option<i32>,
    /// Layers of slices, widest first, in place of the two fields for a single layer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 3))]
    pub podset_slice_required_topology_constraints: Vec<SliceConstraint>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SliceConstraint {
    /// Each slice must be in one domain of this level.
    #[schemars(length(min = 1))]
    pub topology: String,
    /// The number of pods in a slice.
    #[schemars(range(min = 1))]
    pub size: i32,
}

impl TopologyRequest {
    pub fn indexed_by(label: &str) -> Self {
        Self {
            pod_index_label: Some(label.to_owned()),
            ..Self::default()
        }
    }

    /// Adds what a pod template's annotations ask for. It is `None` if there is nothing to say.
    pub fn with(self, annotations: &StringMap) -> Option<Box<Self>> {
        let text = |key: &str| annotations.get(key).cloned();
        let (required, preferred) = (
            text(names::REQUIRED_TOPOLOGY),
            text(names::PREFERRED_TOPOLOGY),
        );
        let size = text(names::SLICE_SIZE).and_then(|it| it.parse().ok());
        let (level, size) = text(names::SLICE_TOPOLOGY).zip(size).unzip();
        let layers = text(names::SLICE_CONSTRAINTS).and_then(|it| serde_json::from_str(&it).ok());
        let request = Self {
            pod_set_group_name: text(names::POD_SET_GROUP_ANNOTATION)
                .filter(|_| required.is_some() || preferred.is_some()),
            unconstrained: text(names::UNCONSTRAINED_TOPOLOGY)
                .and_then(|it| syntax::parse_bool(&it)),
            pod_set_slice_required_topology: level,
            pod_set_slice_size: size,
            podset_slice_required_topology_constraints: layers.unwrap_or_default(),
            required,
            preferred,
            ..self
        };
        (request != Self::default()).then(|| Box::new(request))
    }

    /// The layers of slices, whichever fields they are written in.
    pub fn slices(&self) -> Vec<SliceConstraint> {
        let single = self
            .pod_set_slice_required_topology
            .clone()
            .zip(self.pod_set_slice_size);
        match single.filter(|_| self.podset_slice_required_topology_constraints.is_empty()) {
            Some((topology, size)) => vec![SliceConstraint { topology, size }],
            None => self.podset_slice_required_topology_constraints.clone(),
        }
    }
}

/// Whether a pod, or a template, has an annotation that asks for a topology.
pub fn asks_for_topology(annotations: &StringMap) -> bool {
    let slices = [names::SLICE_TOPOLOGY, names::SLICE_CONSTRAINTS];
    (names::TOPOLOGY_MODES.iter().chain(&slices)).any(|key| annotations.contains_key(*key))
}
