//! What one pod asks for, as it will once Kubernetes has filled in its defaults.

use k8s_openapi::{api::core::v1::LimitRangeItem, apimachinery::pkg::api::resource};

use crate::{
    api::{
        Quantity, ResourceList,
        pod::{PodSpecView, Requirements},
    },
    config::{Resources, TransformationStrategy},
};

type WireList = std::collections::BTreeMap<String, resource::Quantity>;

pub fn parsed(list: Option<&WireList>) -> impl Iterator<Item = (&String, Quantity)> {
    list.into_iter()
        .flatten()
        .filter_map(|(name, text)| Some((name, text.0.parse().ok()?)))
}

fn fill<'a>(list: &mut ResourceList, defaults: impl Iterator<Item = (&'a String, Quantity)>) {
    for (name, quantity) in defaults {
        list.entry(name.clone()).or_insert(quantity);
    }
}

fn entries(list: &ResourceList) -> impl Iterator<Item = (&String, Quantity)> {
    list.iter().map(|(name, quantity)| (name, *quantity))
}

fn combine<'a>(
    total: &mut ResourceList,
    part: impl Iterator<Item = (&'a String, Quantity)>,
    how: fn(Quantity, Quantity) -> Quantity,
) {
    for (name, quantity) in part {
        total
            .entry(name.clone())
            .and_modify(|sum| *sum = how(*sum, quantity))
            .or_insert(quantity);
    }
}

/// The pod's requests, or what makes them invalid.
pub fn of_pod(pod: &mut PodSpecView, ranges: &[&LimitRangeItem]) -> Result<ResourceList, String> {
    let of_type = |kind: &'static str| {
        ranges
            .iter()
            .copied()
            .filter(move |range| range.type_ == kind)
    };
    for container in pod.init_containers.iter_mut().chain(&mut pod.containers) {
        let Requirements { requests, limits } = &mut container.resources;
        for range in of_type("Container") {
            fill(limits, parsed(range.default.as_ref()));
            fill(requests, parsed(range.default_request.as_ref()));
        }
        fill(requests, entries(limits));
        check_limits(requests, limits)?;
        let mut peak = requests.clone();
        combine(&mut peak, entries(limits), Quantity::max);
        of_type("Container").try_for_each(|range| check_range(requests, &peak, range))?;
    }
    let mut total = of_containers(pod);
    fill(
        &mut pod.resources.requests,
        entries(&pod.resources.limits).filter(|(name, _)| !total.contains_key(*name)),
    );
    check_limits(&pod.resources.requests, &pod.resources.limits)?;
    total.extend(pod.resources.requests.clone());
    combine(&mut total, entries(&pod.overhead), Quantity::plus);
    of_type("Pod").try_for_each(|range| check_range(&total, &total, range))?;
    Ok(total)
}

/// Sidecars run beside all that starts after them; other init containers run one at a time.
fn of_containers(pod: &PodSpecView) -> ResourceList {
    let (mut running, mut peak) = (ResourceList::new(), ResourceList::new());
    for container in &pod.init_containers {
        let mut with_it = running.clone();
        combine(
            &mut with_it,
            entries(&container.resources.requests),
            Quantity::plus,
        );
        combine(&mut peak, entries(&with_it), Quantity::max);
        if container.restart_policy.as_deref() == Some("Always") {
            running = with_it;
        }
    }
    for container in &pod.containers {
        combine(
            &mut running,
            entries(&container.resources.requests),
            Quantity::plus,
        );
    }
    combine(&mut running, entries(&peak), Quantity::max);
    running
}

fn check_limits(requests: &ResourceList, limits: &ResourceList) -> Result<(), String> {
    for (name, request) in requests {
        if request.is_negative() {
            return Err(format!(
                "resources validation failed: the request for {name} is negative"
            ));
        }
        if limits.get(name).is_some_and(|limit| request > limit) {
            return Err(format!(
                "resources validation failed: {name}: requests must not exceed its limits"
            ));
        }
    }
    Ok(())
}

fn check_range(
    least: &ResourceList,
    most: &ResourceList,
    range: &LimitRangeItem,
) -> Result<(), String> {
    let below = parsed(range.min.as_ref())
        .find(|(name, min)| least.get(*name).is_some_and(|value| value < min));
    let above = parsed(range.max.as_ref())
        .find(|(name, max)| most.get(*name).is_some_and(|value| value > max));
    let (name, bound, rule) = match (below, above) {
        (Some((name, min)), _) => (name, min, "below the limitRange min"),
        (None, Some((name, max))) => (name, max, "above the limitRange max"),
        (None, None) => return Ok(()),
    };
    Err(format!(
        "resources didn't satisfy LimitRange constraints: {name}: requests must not be {rule} ({bound} per {})",
        range.type_
    ))
}

/// The requests as quota counts them, after the configured exclusions and transformations.
pub fn as_counted(mut requests: ResourceList, rules: &Resources) -> ResourceList {
    requests.retain(|name, _| {
        !rules
            .exclude_resource_prefixes
            .iter()
            .any(|prefix| name.starts_with(prefix))
    });
    let mut counted = ResourceList::new();
    for (name, quantity) in entries(&requests) {
        let rule = rules
            .transformations
            .iter()
            .find(|rule| rule.input == *name);
        let scale = rule.and_then(|rule| requests.get(&rule.multiply_by));
        let input = scale.map_or(quantity, |scale| quantity.times(*scale));
        let outputs = rule
            .into_iter()
            .flat_map(|rule| entries(&rule.outputs))
            .map(|(name, factor)| (name, factor.times(input)));
        let retained = rule.is_none_or(|rule| rule.strategy == TransformationStrategy::Retain);
        combine(
            &mut counted,
            outputs.chain(retained.then_some((name, quantity))),
            Quantity::plus,
        );
    }
    counted
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, from_value, json};

    use super::*;

    fn asks(cpu: u32) -> Value {
        json!({"resources": {"requests": {"cpu": cpu}}})
    }

    fn sidecar(cpu: u32) -> Value {
        json!({"restartPolicy": "Always", "resources": {"requests": {"cpu": cpu}}})
    }

    fn cpu(pod: Value, range: Value) -> Result<String, String> {
        let range: LimitRangeItem = from_value(range).unwrap();
        of_pod(&mut from_value(pod).unwrap(), &[&range]).map(|total| total["cpu"].to_string())
    }

    #[rstest]
    #[case::containers_add_up(json!({"containers": [asks(1), asks(2)]}), "3")]
    #[case::init_containers_do_not(json!({"containers": [asks(1)], "initContainers": [asks(3), asks(2)]}), "3")]
    #[case::earlier_sidecar(json!({"containers": [asks(1)], "initContainers": [sidecar(1), asks(3)]}), "4")]
    #[case::later_sidecar(json!({"containers": [asks(1)], "initContainers": [asks(3), sidecar(1)]}), "3")]
    #[case::overhead(json!({"containers": [asks(1)], "overhead": {"cpu": "250m"}}), "1250m")]
    #[case::limit_as_request(json!({"containers": [{"resources": {"limits": {"cpu": 2}}}]}), "2")]
    #[case::pod_level(json!({"containers": [asks(1)], "resources": {"requests": {"cpu": 5}}}), "5")]
    fn sums_a_pod(#[case] pod: Value, #[case] total: &str) {
        assert_eq!(cpu(pod, json!({"type": "Container"})).as_deref(), Ok(total));
    }

    #[test]
    fn a_default_request_wins_over_the_containers_limit() {
        let pod = json!({"containers": [{"resources": {"limits": {"cpu": 3}}}]});
        assert_eq!(
            cpu(
                pod,
                json!({"type": "Container", "defaultRequest": {"cpu": "1"}})
            )
            .as_deref(),
            Ok("1")
        );
    }

    #[rstest]
    #[case(json!({"type": "Container", "default": {"cpu": "1"}}), "exceed its limits")]
    #[case(json!({"type": "Container", "min": {"cpu": "3"}}), "below the limitRange min")]
    #[case(json!({"type": "Pod", "max": {"cpu": "3"}}), "above the limitRange max")]
    fn reports_a_broken_limit_range(#[case] range: Value, #[case] fragment: &str) {
        assert!(
            cpu(json!({"containers": [asks(2), asks(2)]}), range)
                .unwrap_err()
                .contains(fragment)
        );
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
