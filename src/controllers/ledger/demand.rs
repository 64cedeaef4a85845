//! What a waiting Workload asks of the scheduler.

use k8s_openapi::api::core::v1::{LimitRangeItem, NodeSelectorTerm};

use super::requests;
use crate::{
    api::{PodSet, Workload, pod::PodView},
    config::Configuration,
    controllers::Stores,
    scheduling::{Demand, Placement, PodSetDemand, Requirement},
};

/// The demand, or why the Workload cannot be considered.
pub fn of(workload: &Workload, stores: &Stores, config: &Configuration) -> Result<Demand, String> {
    let limit_ranges = stores
        .limit_ranges
        .in_namespace(workload.metadata.namespace.as_deref().unwrap_or_default());
    let ranges: Vec<_> = limit_ranges
        .iter()
        .filter_map(|range| range.spec.as_ref())
        .flat_map(|spec| &spec.limits)
        .collect();
    let pod_sets = workload.spec.pod_sets.iter().map(|pod_set| {
        of_pod_set(
            pod_set,
            pods_to_charge(workload, pod_set, config),
            &ranges,
            stores,
            config,
        )
        .map_err(|fault| format!("pod set {}: {fault}", pod_set.name))
    });
    Ok(Demand {
        priority: workload.spec.priority.unwrap_or(0),
        pod_sets: pod_sets.collect::<Result<_, _>>()?,
    })
}

/// With the gate off, pods that were recorded as reclaimable earlier free no quota either.
pub fn pods_to_charge(workload: &Workload, pod_set: &PodSet, config: &Configuration) -> i32 {
    match config.gates.reclaimable_pods {
        true => workload.pods_needed(pod_set),
        false => pod_set.count,
    }
}

fn of_pod_set(
    pod_set: &PodSet,
    count: i32,
    ranges: &[&LimitRangeItem],
    stores: &Stores,
    config: &Configuration,
) -> Result<PodSetDemand, String> {
    let mut pod = pod_set
        .template
        .decode::<PodView>()
        .map_err(|error| format!("unreadable template: {error}"))?
        .spec;
    if !pod.resource_claims.is_empty() {
        return Err(
            "quota for resourceClaims (dynamic resource allocation) is not supported".into(),
        );
    }
    if pod.overhead.is_empty()
        && let Some(class) = pod
            .runtime_class_name
            .as_ref()
            .and_then(|name| stores.runtime_classes.named(name))
    {
        let fixed = requests::parsed(
            class
                .overhead
                .as_ref()
                .and_then(|overhead| overhead.pod_fixed.as_ref()),
        );
        pod.overhead = fixed
            .map(|(name, quantity)| (name.clone(), quantity))
            .collect();
    }
    let per_pod = requests::as_counted(requests::of_pod(&mut pod, ranges)?, &config.resources);
    let terms = pod
        .affinity
        .node_affinity
        .required
        .map(|required| required.node_selector_terms)
        .unwrap_or_default();
    Ok(PodSetDemand {
        name: pod_set.name.clone(),
        count,
        min_count: pod_set.min_count.filter(|_| config.gates.partial_admission),
        per_pod: per_pod
            .iter()
            .map(|(name, quantity)| (name.as_str().into(), quantity.amount(name).max(0)))
            .collect(),
        placement: Placement {
            node_selector: pod.node_selector,
            affinity_terms: terms.into_iter().map(requirements).collect(),
            tolerations: pod.tolerations.iter().map(Into::into).collect(),
        },
    })
}

fn requirements(term: NodeSelectorTerm) -> Vec<Requirement> {
    let expressions = term.match_expressions.into_iter().flatten();
    expressions
        .map(|rule| Requirement {
            key: rule.key,
            operator: rule.operator,
            values: rule.values.unwrap_or_default(),
        })
        .collect()
}
