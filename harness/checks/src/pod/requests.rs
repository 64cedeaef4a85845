//! A pod's requests as Kubernetes' scheduler adds them up, and as quota counts them.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{Object, history::State, items, quantity::Quantity};

/// Amounts by resource name.
pub type Requests = BTreeMap<String, Quantity>;

pub fn read(list: &Value) -> impl Iterator<Item = (String, Quantity)> {
    let entries = list.as_object().into_iter().flatten();
    entries.map(|(name, amount)| (name.clone(), Quantity::of(amount).unwrap_or_default()))
}

/// Adds each of `more` to `sum`.
pub fn add(sum: &mut Requests, more: impl IntoIterator<Item = (String, Quantity)>) {
    for (name, amount) in more {
        let total = sum.entry(name).or_default();
        *total = total.plus(amount);
    }
}

/// Raises each amount of `peak` to at least that of `other`.
pub fn raise(peak: &mut Requests, other: Requests) {
    for (name, amount) in other {
        let greatest = peak.entry(name).or_default();
        *greatest = amount.max(*greatest);
    }
}

/// A limit stands in for a missing request, as it will once the API server has stored the pod.
fn of_container(container: &Value) -> Requests {
    let resources = &container["resources"];
    read(&resources["limits"])
        .chain(read(&resources["requests"]))
        .collect()
}

/// The most that a pod with this spec needs at any stage of its life.
pub fn of_pod(spec: &Value) -> Requests {
    let mut peak = of_containers(spec);
    peak.extend(read(&spec["resources"]["requests"]));
    add(&mut peak, read(&spec["overhead"]));
    peak
}

/// The same, without the pod's own resources and its overhead.
pub fn of_containers(spec: &Value) -> Requests {
    let (mut running, mut peak) = (Requests::new(), Requests::new());
    for container in items(&spec["initContainers"]) {
        let mut stage = running.clone();
        add(&mut stage, of_container(container));
        // A sidecar keeps running beside all later containers.
        if container["restartPolicy"] == "Always" {
            running = stage.clone();
        }
        raise(&mut peak, stage);
    }
    for container in items(&spec["containers"]) {
        add(&mut running, of_container(container));
    }
    raise(&mut peak, running);
    peak
}

/// The least and the most that may be charged for one pod. They differ because the documents do not
/// say when a fraction is rounded.
#[derive(Default)]
pub struct Charge {
    pub least: Requests,
    pub most: Requests,
}

/// What one pod is charged, with its devices. `neighbour` is any object in the pod's namespace.
pub fn charge(
    state: &State,
    neighbour: &Value,
    spec: &Value,
    configuration: &Value,
) -> Option<Charge> {
    let (mut charge, devices) = (
        of_requests(spec, configuration)?,
        super::devices::charge(state, neighbour, spec, configuration)?,
    );
    // The documents do not say whether transformations apply to devices.
    let mut rules = items(&configuration["resources"]["transformations"]).iter();
    let mut prefixes = items(&configuration["resources"]["excludeResourcePrefixes"]).iter();
    if !devices.is_empty() && (rules.next().is_some() || prefixes.next().is_some()) {
        return None;
    }
    for sum in [&mut charge.least, &mut charge.most] {
        *sum = super::devices::map_extended(state, std::mem::take(sum), configuration)?;
        add(sum, devices.clone());
    }
    Some(charge)
}

/// Applies a `Configuration`'s exclusions and transformations to a pod's requests. It gives `None`
/// for settings and pods whose charge this module cannot tell.
fn of_requests(spec: &Value, configuration: &Value) -> Option<Charge> {
    let settings = &configuration["resources"];
    let rules = items(&settings["transformations"]);
    let is_plain = |rule: &Value| {
        read(&rule["outputs"])
            .all(|(_, factor)| factor >= Quantity::ZERO && factor == Quantity::ONE.times(factor))
    };
    let ignores_undeclared = settings["quotaCheckStrategy"] == "IgnoreUndeclared";
    if !rules.iter().all(is_plain) || ignores_undeclared {
        return None;
    }
    let prefixes = items(&settings["excludeResourcePrefixes"]);
    let is_excluded = |name: &str| prefixes.iter().any(|it| name.starts_with(it.text()));
    let (mut charge, all) = (Charge::default(), of_pod(spec));
    for (name, &amount) in all.iter().filter(|(name, _)| !is_excluded(name)) {
        let rule = rules.iter().find(|rule| rule["input"] == *name);
        let times = match rule.and_then(|rule| rule["multiplyBy"].as_str()) {
            None | Some("") => Quantity::ONE,
            // The documents do not say what a missing or fractional multiplier means.
            Some(other) => *all
                .get(other)
                .filter(|it| !is_excluded(other) && it.rounded_up("") == **it)?,
        };
        for (sum, input) in [
            (&mut charge.least, amount),
            (&mut charge.most, amount.rounded_up("")),
        ] {
            let outputs = read(&rule.unwrap_or(&Value::Null)["outputs"]);
            add(
                sum,
                outputs.map(|(output, factor)| (output, input.times(times).times(factor))),
            );
            if rule.is_none_or(|rule| rule["strategy"] != "Replace") {
                add(sum, [(name.clone(), amount)]);
            }
        }
    }
    for (name, amount) in &mut charge.most {
        *amount = amount.rounded_up(name);
    }
    Some(charge)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn shown(requests: &Requests) -> String {
        Vec::from_iter(
            requests
                .iter()
                .map(|(name, amount)| format!("{name}={amount}")),
        )
        .join(" ")
    }

    #[rstest]
    #[case::sum("containers: [CPU(1), CPU(2)]", "cpu=3")]
    #[case::limit(
        "containers: [{resources: {limits: {cpu: 2, gpu: 1}, requests: {cpu: 1}}}]",
        "cpu=1 gpu=1"
    )]
    #[case::init("initContainers: [CPU(5)], containers: [CPU(1)]", "cpu=5")]
    #[case::sidecar_before_init("initContainers: [SIDECAR, CPU(5)], containers: [CPU(1)]", "cpu=7")]
    #[case::sidecar_after_init("initContainers: [CPU(5), SIDECAR], containers: [CPU(1)]", "cpu=5")]
    #[case::sidecar_beside("initContainers: [SIDECAR], containers: [CPU(1)]", "cpu=3")]
    #[case::pod_level(
        "resources: {requests: {cpu: 4}}, overhead: {cpu: 1}, containers: [CPU(1)]",
        "cpu=5"
    )]
    fn a_pod_needs_its_peak(#[case] spec: &str, #[case] expected: &str) {
        let spec = spec
            .replace(
                "SIDECAR",
                "{restartPolicy: Always, resources: {requests: {cpu: 2}}}",
            )
            .replace("CPU(", "{resources: {requests: {cpu: ")
            .replace(')', "}}}");
        let spec = serde_yaml::from_str(&format!("{{{spec}}}")).unwrap();
        assert_eq!(shown(&of_pod(&spec)), expected);
    }

    #[test]
    fn a_multiplier_scales_the_outputs_and_not_the_input() {
        let spec = serde_json::json!({"containers": [{"resources": {"limits": {"a/gpu": 2, "a/memory": 5}}}]});
        let rule = "resources: {transformations: [{input: a/memory, multiplyBy: a/gpu, outputs: {total: 3}}]}";
        let found = of_requests(&spec, &serde_yaml::from_str(rule).unwrap()).unwrap();
        assert_eq!(shown(&found.most), "a/gpu=2 a/memory=5 total=30");
    }

    #[rstest]
    #[case::plain("{}", Some(("a/b=1 cpu=500m", "a/b=1 cpu=500m")))]
    #[case::excluded("{excludeResourcePrefixes: [a/]}", Some(("cpu=500m", "cpu=500m")))]
    #[case::replaced("{transformations: [{input: a/b, strategy: Replace, outputs: {cpu: 2}}]}", Some(("cpu=2500m", "cpu=2500m")))]
    #[case::fraction("{transformations: [{input: cpu, outputs: {c: 4}}]}", Some(("a/b=1 c=2 cpu=500m", "a/b=1 c=4 cpu=500m")))]
    #[case::no_multiplier(
        "{transformations: [{input: a/b, multiplyBy: a/c, outputs: {c: 4}}]}",
        None
    )]
    #[case::negative("{transformations: [{input: cpu, outputs: {c: -4}}]}", None)]
    fn the_configuration_decides_what_is_charged(
        #[case] settings: &str,
        #[case] expected: Option<(&str, &str)>,
    ) {
        let spec = serde_json::json!({"containers": [{"resources": {"requests": {"cpu": "500m", "a/b": 1}}}]});
        let configuration = serde_yaml::from_str(&format!("resources: {settings}")).unwrap();
        let found =
            of_requests(&spec, &configuration).map(|it| (shown(&it.least), shown(&it.most)));
        assert_eq!(
            found.as_ref().map(|(least, most)| (&**least, &**most)),
            expected
        );
    }
}
