//! A pod's requests as quota counts them, and whether a pod set is charged enough for a pod.

use std::sync::Arc;

use super::effective_pod;
use crate::{
    api::{
        ClusterQueue, PodSet, Quantity, ResourceList, Workload, pod::PodView,
        pod_resources::combine,
    },
    config::{Configuration, QuotaCheckStrategy, Resources, TransformationStrategy},
    context::Stores,
    integrations::pod::PodSize,
    runtime::key_of,
};

/// The requests as quota counts them, after the configured exclusions and transformations.
fn as_counted(mut requests: ResourceList, rules: &Resources) -> ResourceList {
    requests.retain(|name, _| {
        !rules
            .exclude_resource_prefixes
            .iter()
            .any(|prefix| name.starts_with(prefix))
    });
    let (mut counted, mut generated) = (ResourceList::new(), ResourceList::new());
    for (name, quantity) in &requests {
        let rule = rules
            .transformations
            .iter()
            .find(|rule| rule.input == *name);
        if rule.is_none_or(|rule| rule.strategy == TransformationStrategy::Retain) {
            counted.insert(name.clone(), *quantity);
        }
        let Some(rule) = rule else { continue };
        let scale = requests.get(&rule.multiply_by);
        let input = scale.map_or(*quantity, |scale| quantity.times(*scale));
        let mut outputs = rule.outputs.clone();
        (outputs.values_mut()).for_each(|factor| *factor = factor.times(input));
        combine(&mut generated, &outputs, Quantity::plus);
    }
    // A negative output offsets other outputs, but never what the pod itself asks for.
    (generated.values_mut()).for_each(|total| *total = Quantity::default().max(*total));
    combine(&mut counted, &generated, Quantity::plus);
    counted
}

/// How one Workload's requests become charges.
pub struct Counting<'a> {
    stores: &'a Stores,
    rules: &'a Resources,
    /// Its ClusterQueue, if resources that this does not cover are ignored.
    declaring: Option<Arc<ClusterQueue>>,
}

impl<'a> Counting<'a> {
    pub fn of(workload: &Workload, stores: &'a Stores, config: &'a Configuration) -> Self {
        let rules = &config.resources;
        let queue = || match workload.reservation() {
            Some(admission) => stores.cluster_queues.named(&admission.cluster_queue),
            None => {
                let local = stores
                    .local_queues
                    .get(&key_of(workload).sibling(&workload.spec.queue_name))?;
                stores.cluster_queues.named(&local.spec.cluster_queue)
            }
        };
        let ignores = rules.quota_check_strategy == QuotaCheckStrategy::IgnoreUndeclared;
        Self {
            stores,
            rules,
            declaring: ignores.then(queue).flatten(),
        }
    }

    /// `devices` is the charge for the pod's claims.
    pub fn with_devices(&self, requests: ResourceList, devices: &ResourceList) -> ResourceList {
        let counted = as_counted(requests, self.rules);
        let mut counted =
            (self.stores.devices).map_extended(counted, &self.rules.device_class_mappings);
        combine(&mut counted, devices, Quantity::plus);
        if let Some(queue) = &self.declaring {
            let groups = &queue.spec.resource_groups;
            counted.retain(|name, _| groups.iter().any(|it| it.covered_resources.contains(name)));
        }
        counted
    }

    fn count(&self, requests: ResourceList) -> ResourceList {
        self.with_devices(requests, &ResourceList::new())
    }
}

/// Whether no request is above what is allowed.
pub fn is_within(requests: &ResourceList, allowed: &ResourceList) -> bool {
    requests.iter().all(|(name, request)| {
        request.amount(name) <= allowed.get(name).map_or(0, |most| most.amount(name))
    })
}

/// The largest pod that a pod set has quota for.
pub struct PodQuota<'a> {
    /// The requests in the template. Pods that match it stay covered when the configuration
    /// changes.
    stated: ResourceList,
    /// What is reserved for each pod, or would be if the Workload got a reservation now.
    charged: ResourceList,
    has_claims: bool,
    counting: Counting<'a>,
}

impl<'a> PodQuota<'a> {
    pub fn of(
        workload: &Workload,
        pod_set: &PodSet,
        stores: &'a Stores,
        config: &'a Configuration,
    ) -> Self {
        let counting = Counting::of(workload, stores, config);
        let template = pod_set.template.decode::<PodView>().unwrap_or_default();
        let assignment =
            (workload.reservation()).and_then(|admission| admission.assignment(&pod_set.name));
        let charged = match assignment {
            Some(assignment) => {
                let count = i128::from(assignment.count.unwrap_or(pod_set.count).max(1));
                let share = |(name, total): (&String, &Quantity)| {
                    (
                        name.clone(),
                        Quantity::from_amount(name, total.amount(name) / count),
                    )
                };
                assignment.resource_usage.iter().map(share).collect()
            }
            None => effective_pod::of_pod_set(workload, pod_set, stores)
                .map(|pod| counting.count(pod.requests()))
                .unwrap_or_default(),
        };
        Self {
            has_claims: !template.spec.resource_claims.is_empty(),
            stated: counting.count(effective_pod::defaulted(template.spec).requests()),
            charged,
            counting,
        }
    }

    pub fn covers(&self, pod: &PodSize) -> bool {
        let asked = self.counting.count(pod.requests.clone());
        (self.has_claims || !pod.has_claims)
            && (is_within(&asked, &self.stated) || is_within(&asked, &self.charged))
    }
}

/// Whether a pod created now would ask for more than the Workload has reserved for it, because a
/// LimitRange or RuntimeClass has changed since the reservation.
pub fn has_outgrown_reservation(
    workload: &Workload,
    stores: &Stores,
    config: &Configuration,
) -> bool {
    let Some(admission) = workload.reservation() else {
        return false;
    };
    workload.spec.pod_sets.iter().any(|pod_set| {
        let has_pods = (admission.assignment(&pod_set.name))
            .is_some_and(|assignment| assignment.count.unwrap_or(pod_set.count) > 0);
        has_pods
            && effective_pod::of_pod_set(workload, pod_set, stores).is_ok_and(|pod| {
                let size = PodSize {
                    requests: pod.requests(),
                    has_claims: false,
                };
                !PodQuota::of(workload, pod_set, stores, config).covers(&size)
            })
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, from_value, json};

    use super::*;

    #[rstest]
    #[case::own_request_stays(json!({"gpu": 3, "voucher": 2}), "3")]
    #[case::outputs_offset(json!({"gpu": 3, "slice": 5, "voucher": 2}), "6")]
    #[case::never_below_zero(json!({"slice": 1, "voucher": 2}), "0")]
    fn a_negative_output_offsets_only_outputs(#[case] requests: Value, #[case] gpu: &str) {
        let rules = json!({"transformations": [
            {"input": "voucher", "outputs": {"gpu": -1}},
            {"input": "slice", "outputs": {"gpu": 1}},
        ]});
        let counted = as_counted(from_value(requests).unwrap(), &from_value(rules).unwrap());
        assert_eq!(counted["gpu"].to_string(), gpu);
    }

    #[rstest]
    #[case(json!({"cores": 30, "gpu": 2}), json!({"cores": "30", "gpu": "2", "total": "60"}))]
    #[case(json!({"cores": 30}), json!({"cores": "30", "total": "30"}))]
    fn a_multiplier_scales_only_the_outputs(#[case] requests: Value, #[case] expected: Value) {
        let rules = json!({"transformations": [{"input": "cores", "multiplyBy": "gpu", "outputs": {"total": 1}}]});
        let counted = as_counted(from_value(requests).unwrap(), &from_value(rules).unwrap());
        assert_eq!(json!(counted), expected);
    }

    #[test]
    fn excludes_and_transforms() {
        let rules = json!({"excludeResourcePrefixes": ["x.io/"], "transformations": [
            {"input": "gpu", "strategy": "Replace", "outputs": {"credits": 10}},
            {"input": "cpu", "outputs": {"credits": 1}},
        ]});
        let counted = as_counted(
            from_value(json!({"cpu": 3, "gpu": 2, "x.io/a": 1})).unwrap(),
            &from_value(rules).unwrap(),
        );
        assert_eq!(json!(counted), json!({"cpu": "3", "credits": "23"}));
    }
}
