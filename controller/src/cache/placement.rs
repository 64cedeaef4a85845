//! Converts flavors, nodes and what a pod asks of its node to the scheduler's types.

use k8s_openapi::api::core::v1 as core;
use kube::ResourceExt;
use kueue_conformance_scheduler::{
    Amounts, BoundPod, Flavor, NODE_NAME, Node, Placement, Requirement, Taint, Toleration, Topology,
};

use crate::{
    api::{
        CheckState, PodSetAssignment, ResourceFlavorSpec, ResourceList, Workload, nodes,
        pod::PodSpecView,
    },
    context::{Context, Stores},
    controllers::effective_pod,
};

pub fn flavor(spec: &ResourceFlavorSpec, context: &Context) -> Flavor {
    let tolerations = Vec::from_iter(spec.tolerations.iter().map(toleration));
    let name = spec
        .topology_name
        .as_ref()
        .filter(|_| context.config.gates.topology);
    let topology = name
        .and_then(|name| context.stores.topologies.named(name))
        .map(|it| Topology {
            name: it.name_any().into(),
            levels: it
                .spec
                .levels
                .iter()
                .map(|it| it.node_label.clone())
                .collect(),
        });
    Flavor::new(
        spec.node_labels.clone(),
        taints(&spec.node_taints),
        &tolerations,
    )
    .with_topology(topology)
}

pub fn taints(taints: &[core::Taint]) -> Vec<Taint> {
    let convert = |taint: &core::Taint| Taint {
        key: taint.key.clone(),
        value: taint.value.clone().unwrap_or_default(),
        effect: taint.effect.clone(),
    };
    taints.iter().map(convert).collect()
}

fn toleration(toleration: &core::Toleration) -> Toleration {
    let any_value = toleration.operator.as_deref() == Some("Exists");
    Toleration {
        key: toleration.key.clone().unwrap_or_default(),
        value: (!any_value).then(|| toleration.value.clone().unwrap_or_default()),
        effect: toleration.effect.clone().unwrap_or_default(),
        is_temporary: toleration.toleration_seconds.is_some(),
    }
}

pub fn amounts(list: &ResourceList) -> Amounts {
    let amounts = list
        .iter()
        .map(|(name, quantity)| (name.as_str().into(), quantity.amount(name).max(0)));
    amounts.collect()
}

pub fn node(node: &nodes::Node) -> Node {
    Node {
        labels: node.labels().clone(),
        taints: taints(&node.taints),
        allocatable: amounts(&node.allocatable),
        is_schedulable: node.is_ready == Some(true) && !node.is_cordoned,
    }
}

pub fn bound_pod(pod: &nodes::AnyPod) -> Option<BoundPod> {
    let member = pod.member.as_ref().filter(|it| !it.is_orphan);
    (!pod.has_ended && !pod.node_name.is_empty()).then(|| BoundPod {
        node: pod.node_name.as_str().into(),
        requests: amounts(&pod.requests),
        is_terminating: pod.is_terminating(),
        pod_set: member.map(|it| (it.workload.clone(), it.pod_set.as_str().into())),
    })
}

pub fn of_pod(pod: PodSpecView) -> Placement {
    let terms = pod
        .affinity
        .node_affinity
        .required
        .map(|it| it.node_selector_terms);
    Placement {
        node_selector: pod.node_selector,
        affinity_terms: terms.into_iter().flatten().map(requirements).collect(),
        tolerations: pod.tolerations.iter().map(toleration).collect(),
    }
}

/// A pod of an assignment, with the selectors and tolerations that its admission adds.
pub fn admitted_pod(
    workload: &Workload,
    assigned: &PodSetAssignment,
    stores: &Stores,
) -> PodSpecView {
    let pod_set = workload
        .spec
        .pod_sets
        .iter()
        .find(|it| it.name == assigned.name);
    let mut pod = pod_set
        .map(|it| effective_pod::of_admitted(workload, it, stores))
        .unwrap_or_default();
    let flavor = assigned
        .flavors
        .values()
        .find_map(|it| stores.flavors.named(it));
    pod.tolerations
        .extend(flavor.iter().flat_map(|it| it.spec.tolerations.clone()));
    let updates = workload
        .status()
        .checks_in(CheckState::Ready)
        .flat_map(|it| &it.pod_set_updates);
    for update in updates.filter(|it| it.name == assigned.name) {
        pod.node_selector.extend(update.node_selector.clone());
        pod.tolerations.extend_from_slice(&update.tolerations);
    }
    pod
}

pub fn of_admitted(workload: &Workload, assigned: &PodSetAssignment, stores: &Stores) -> Placement {
    of_pod(admitted_pod(workload, assigned, stores))
}

fn requirements(term: core::NodeSelectorTerm) -> Vec<Requirement> {
    // The name is the only field by which a node can be selected.
    let fields = term.match_fields.into_iter().flatten();
    let fields = fields.map(|rule| core::NodeSelectorRequirement {
        key: NODE_NAME.to_owned(),
        ..rule
    });
    let convert = |rule: core::NodeSelectorRequirement| Requirement {
        key: rule.key,
        operator: rule.operator,
        values: rule.values.unwrap_or_default(),
    };
    term.match_expressions
        .into_iter()
        .flatten()
        .chain(fields)
        .map(convert)
        .collect()
}
