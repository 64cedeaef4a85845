//! Views of all nodes and all pods of a cluster, with only what is needed to place and ungate pods.

use k8s_openapi::api::core::v1 as core;
use kube::{ResourceExt, api::ObjectMeta};
use kueue_conformance_scheduler::HOSTNAME;
use serde::Deserialize;
use serde_json::Value;

use super::{ResourceList, StringMap, asks_for_topology, names, pod::PodSpecView};
use crate::runtime::{Key, key_of};

#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = core::Node)]
#[serde(from = "FullNode")]
pub struct Node {
    pub metadata: ObjectMeta,
    pub taints: Vec<core::Taint>,
    pub is_cordoned: bool,
    pub allocatable: ResourceList,
    /// It is `None` without the condition `Ready`.
    pub is_ready: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FullNode {
    metadata: ObjectMeta,
    spec: NodeSpec,
    status: NodeStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeSpec {
    taints: Vec<core::Taint>,
    unschedulable: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeStatus {
    allocatable: ResourceList,
    conditions: Vec<NodeCondition>,
}

#[derive(Deserialize)]
struct NodeCondition {
    r#type: String,
    status: String,
}

/// The fields that a store and an event need.
fn identity(metadata: &ObjectMeta) -> ObjectMeta {
    ObjectMeta {
        name: metadata.name.clone(),
        namespace: metadata.namespace.clone(),
        uid: metadata.uid.clone(),
        resource_version: metadata.resource_version.clone(),
        deletion_timestamp: metadata.deletion_timestamp.clone(),
        ..ObjectMeta::default()
    }
}

impl From<FullNode> for Node {
    fn from(
        FullNode {
            metadata,
            spec,
            status,
        }: FullNode,
    ) -> Self {
        let ready = status.conditions.iter().find(|it| it.r#type == "Ready");
        Self {
            is_ready: ready.map(|it| it.status == "True"),
            metadata: ObjectMeta {
                labels: metadata.labels.clone(),
                ..identity(&metadata)
            },
            taints: spec.taints,
            is_cordoned: spec.unschedulable,
            allocatable: status.allocatable,
        }
    }
}

impl Node {
    pub fn hostname(&self) -> Option<&str> {
        self.labels().get(HOSTNAME).map(String::as_str)
    }
}

/// Any pod of the cluster.
#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = core::Pod)]
#[serde(from = "FullPod")]
pub struct AnyPod {
    pub metadata: ObjectMeta,
    /// It is empty until the pod is bound.
    pub node_name: String,
    pub has_ended: bool,
    /// It is empty once the pod has ended.
    pub requests: ResourceList,
    pub member: Option<Box<PodSetMember>>,
    pub elastic: Option<Box<ElasticPod>>,
}

/// A pod of an elastic job.
#[derive(Clone, Debug)]
pub struct ElasticPod {
    pub first_slice: Key,
    pub pod_set: String,
    pub gates: Vec<core::PodSchedulingGate>,
}

/// A pod that a topology assignment places.
#[derive(Clone, Debug)]
pub struct PodSetMember {
    pub workload: Key,
    pub pod_set: String,
    /// Whether no job, and no plain pod's Workload, will ever stop it.
    pub is_orphan: bool,
    pub labels: StringMap,
    pub annotations: StringMap,
    pub node_selector: StringMap,
    pub gates: Vec<core::PodSchedulingGate>,
    /// They are kept while it is not bound, because a patch that fails it must repeat them.
    pub conditions: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FullPod {
    metadata: ObjectMeta,
    spec: PodSpecView,
    status: PodStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodStatus {
    phase: String,
    conditions: Vec<Value>,
}

impl From<FullPod> for AnyPod {
    fn from(
        FullPod {
            metadata,
            spec,
            status,
        }: FullPod,
    ) -> Self {
        let has_ended = matches!(&*status.phase, "Succeeded" | "Failed");
        let mut pod = Self {
            metadata: identity(&metadata),
            requests: if has_ended {
                ResourceList::new()
            } else {
                spec.requests()
            },
            node_name: spec.node_name,
            member: None,
            elastic: None,
            has_ended,
        };
        let (labels, annotations) = (
            metadata.labels.unwrap_or_default(),
            metadata.annotations.unwrap_or_default(),
        );
        let sliced = annotations
            .get(names::SLICE_NAME_ANNOTATION)
            .zip(labels.get(names::POD_SET_LABEL));
        pod.elastic = sliced.map(|(slice, pod_set)| {
            Box::new(ElasticPod {
                first_slice: key_of(&pod).sibling(slice),
                pod_set: pod_set.clone(),
                gates: spec.scheduling_gates.clone(),
            })
        });
        let named = annotations
            .get(names::WORKLOAD_ANNOTATION)
            .zip(labels.get(names::POD_SET_LABEL));
        if let Some((workload, pod_set)) = named.filter(|_| asks_for_topology(&annotations)) {
            pod.member = Some(Box::new(PodSetMember {
                workload: key_of(&pod).sibling(workload),
                pod_set: pod_set.clone(),
                is_orphan: metadata.owner_references.unwrap_or_default().is_empty()
                    && !labels.contains_key(names::MANAGED_LABEL),
                node_selector: spec.node_selector,
                gates: spec.scheduling_gates,
                conditions: if pod.node_name.is_empty() {
                    status.conditions
                } else {
                    Vec::new()
                },
                labels,
                annotations,
            }));
        }
        pod
    }
}

impl AnyPod {
    pub fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }
}

impl PodSetMember {
    pub fn has_gate(&self, name: &str) -> bool {
        self.gates.iter().any(|it| it.name == name)
    }
}
