//! The pod that the API server will make of a template: after its defaulting, and after the
//! admission plug-ins that are on by default and bear on requests or placement.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{LimitRangeItem, Toleration},
    apimachinery::pkg::api::resource,
};
use kube::ResourceExt;

use crate::{
    api::{
        PodSet, Quantity, ResourceList, Workload,
        pod::{PodSpecView, PodView, Requirements},
        pod_resources::{combine, fill},
    },
    context::Stores,
    integrations,
};

const TOLERATED_BY_DEFAULT: [&str; 2] = [
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
];
const NANOS_PER_MILLI: i128 = 1_000_000;

/// Why the API server would not create the pod.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("unreadable template: {0}")]
    Unreadable(#[from] serde_json::Error),
    #[error("resources validation failed: the request for {0} is negative")]
    Negative(String),
    #[error("resources validation failed: {0}: requests must not exceed its limits")]
    AboveLimit(String),
    #[error(
        "resources didn't satisfy LimitRange constraints: {resource}: requests must not be {rule} ({bound} per {scope})"
    )]
    OutOfRange {
        resource: String,
        rule: &'static str,
        bound: Quantity,
        scope: String,
    },
    #[error("RuntimeClass {0} doesn't exist")]
    NoRuntimeClass(String),
    #[error("the node selector for {key} conflicts with that of RuntimeClass {class}")]
    SelectorConflict { class: String, key: String },
}

/// A pod of the pod set, as it will run.
pub(crate) fn of_pod_set(
    workload: &Workload,
    pod_set: &PodSet,
    stores: &Stores,
) -> Result<PodSpecView, Refusal> {
    let pod = pod_set.template.decode::<PodView>()?.spec;
    // A template that was copied from an existing pod has been through admission, which set its
    // priority. Later changes to LimitRanges and RuntimeClasses do not affect that pod.
    let is_of_pods = integrations::is_group_workload(workload)
        || workload.owner().is_some_and(|owner| owner.kind == "Pod");
    if is_of_pods && pod.priority.is_some() {
        return Ok(defaulted(pod));
    }
    as_created(pod, &workload.namespace().unwrap_or_default(), stores)
}

/// The same for a pod set whose pods may exist already, although no new one would be accepted.
pub(crate) fn of_admitted(workload: &Workload, pod_set: &PodSet, stores: &Stores) -> PodSpecView {
    let as_written = |_| {
        defaulted(
            pod_set
                .template
                .decode::<PodView>()
                .unwrap_or_default()
                .spec,
        )
    };
    of_pod_set(workload, pod_set, stores).unwrap_or_else(as_written)
}

/// Applies defaulting and admission in the API server's order, which decides which default wins.
pub fn as_created(
    pod: PodSpecView,
    namespace: &str,
    stores: &Stores,
) -> Result<PodSpecView, Refusal> {
    let limit_ranges = stores.limit_ranges.in_namespace(namespace);
    let specs = limit_ranges.iter().filter_map(|range| range.spec.as_ref());
    let ranges: Vec<_> = specs.flat_map(|spec| &spec.limits).collect();

    let mut pod = defaulted(pod);
    apply_limit_ranges(&mut pod, &ranges);
    add_default_tolerations(&mut pod);
    apply_runtime_class(&mut pod, stores)?;
    validate(&pod, &ranges)?;
    Ok(pod)
}

/// The pod before any admission plug-in has seen it.
pub(crate) fn defaulted(mut pod: PodSpecView) -> PodSpecView {
    for resources in containers(&mut pod) {
        round_up(resources);
        fill(&mut resources.requests, &resources.limits);
    }
    round_up(&mut pod.resources);
    if !pod.resources.limits.is_empty() {
        // Huge pages cannot be overcommitted, so the pod asks for its whole limit of them.
        let mut asked = pod.of_containers(|resources| &resources.requests);
        asked.retain(|name, _| matches!(name.as_str(), "cpu" | "memory"));
        fill(&mut pod.resources.requests, &asked);
        fill(&mut pod.resources.requests, &pod.resources.limits);
    }
    pod
}

fn containers(pod: &mut PodSpecView) -> impl Iterator<Item = &mut Requirements> {
    let all = pod.init_containers.iter_mut().chain(&mut pod.containers);
    all.map(|container| &mut container.resources)
}

/// A pod's quantities are whole thousandths, whatever the resource.
fn round_up(resources: &mut Requirements) {
    let Requirements { requests, limits } = resources;
    for quantity in requests.values_mut().chain(limits.values_mut()) {
        if quantity.nanos() % NANOS_PER_MILLI > 0 {
            *quantity = Quantity::from_amount("cpu", quantity.amount("cpu"));
        }
    }
}

fn parsed(list: Option<&BTreeMap<String, resource::Quantity>>) -> ResourceList {
    let entries = list.into_iter().flatten();
    entries
        .filter_map(|(name, text)| Some((name.clone(), text.0.parse().ok()?)))
        .collect()
}

/// With several LimitRanges the API server may use the default of any one, so the largest is
/// charged.
fn apply_limit_ranges(pod: &mut PodSpecView, ranges: &[&LimitRangeItem]) {
    let mut defaults = Requirements::default();
    for range in ranges.iter().filter(|range| range.type_ == "Container") {
        let requests = parsed(range.default_request.as_ref());
        combine(&mut defaults.requests, &requests, Quantity::max);
        let limits = parsed(range.default.as_ref());
        combine(&mut defaults.limits, &limits, Quantity::max);
    }
    for resources in containers(pod) {
        fill(&mut resources.requests, &defaults.requests);
        fill(&mut resources.limits, &defaults.limits);
    }
}

fn add_default_tolerations(pod: &mut PodSpecView) {
    let covers = |field: &Option<String>, wanted: &str| {
        (field.as_deref()).is_none_or(|given| given.is_empty() || given == wanted)
    };
    for key in TOLERATED_BY_DEFAULT {
        let mut own = pod.tolerations.iter();
        if !own.any(|own| covers(&own.key, key) && covers(&own.effect, "NoExecute")) {
            pod.tolerations.push(Toleration {
                key: Some(key.to_owned()),
                operator: Some("Exists".to_owned()),
                effect: Some("NoExecute".to_owned()),
                ..Toleration::default()
            });
        }
    }
}

fn apply_runtime_class(pod: &mut PodSpecView, stores: &Stores) -> Result<(), Refusal> {
    let Some(name) = (pod.runtime_class_name.as_ref()).filter(|name| !name.is_empty()) else {
        return Ok(());
    };
    let class = (stores.runtime_classes.named(name))
        .ok_or_else(|| Refusal::NoRuntimeClass(name.clone()))?;
    // A template may state the overhead itself, but cannot lower it.
    let fixed = (class.overhead.as_ref()).and_then(|overhead| overhead.pod_fixed.as_ref());
    combine(&mut pod.overhead, &parsed(fixed), Quantity::max);

    let scheduling = class.scheduling.clone().unwrap_or_default();
    for (key, value) in scheduling.node_selector.unwrap_or_default() {
        let own = pod.node_selector.insert(key.clone(), value.clone());
        if own.is_some_and(|own| own != value) {
            let class = name.clone();
            return Err(Refusal::SelectorConflict { class, key });
        }
    }
    (pod.tolerations).extend(scheduling.tolerations.unwrap_or_default());
    Ok(())
}

fn validate(pod: &PodSpecView, ranges: &[&LimitRangeItem]) -> Result<(), Refusal> {
    let check = |resources: &Requirements, scope: &str| {
        let mut ranges = ranges.iter().filter(|range| range.type_ == scope);
        ranges.try_for_each(|range| check_range(resources, range))
    };
    for container in pod.init_containers.iter().chain(&pod.containers) {
        check_limits(&container.resources)?;
        check(&container.resources, "Container")?;
    }
    check_limits(&pod.resources)?;
    // A LimitRange does not count the overhead.
    let mut whole = pod.resources.clone();
    let requests = pod.of_containers(|resources| &resources.requests);
    combine(&mut whole.requests, &requests, Quantity::max);
    let limits = pod.of_containers(|resources| &resources.limits);
    fill(&mut whole.limits, &limits);
    check(&whole, "Pod")
}

fn check_limits(resources: &Requirements) -> Result<(), Refusal> {
    for (name, request) in &resources.requests {
        if request.is_negative() {
            return Err(Refusal::Negative(name.clone()));
        }
        if (resources.limits.get(name)).is_some_and(|limit| request > limit) {
            return Err(Refusal::AboveLimit(name.clone()));
        }
    }
    Ok(())
}

fn check_range(resources: &Requirements, range: &LimitRangeItem) -> Result<(), Refusal> {
    /// Whether a request and a limit satisfy a bound.
    type Satisfies = fn(Option<Quantity>, Option<Quantity>, Quantity) -> bool;
    let rules: [(_, _, Satisfies); 3] = [
        (
            &range.min,
            "below the limitRange min",
            |request, limit, min| {
                request.is_some_and(|request| request >= min)
                    && limit.is_none_or(|limit| limit >= min)
            },
        ),
        (
            &range.max,
            "above the limitRange max",
            |request, limit, max| {
                limit.is_some_and(|limit| limit <= max)
                    && request.is_none_or(|request| request <= max)
            },
        ),
        (
            &range.max_limit_request_ratio,
            "further from their limits than the limitRange maxLimitRequestRatio",
            |request, limit, ratio| {
                (request.zip(limit)).is_some_and(|(request, limit)| {
                    limit.nanos() > 0 && limit <= request.times(ratio)
                })
            },
        ),
    ];
    for (bounds, rule, satisfies) in rules {
        for (resource, bound) in parsed(bounds.as_ref()) {
            let [request, limit] =
                [&resources.requests, &resources.limits].map(|list| list.get(&resource).copied());
            if !satisfies(request, limit, bound) {
                let scope = range.type_.clone();
                return Err(Refusal::OutOfRange {
                    resource,
                    rule,
                    bound,
                    scope,
                });
            }
        }
    }
    Ok(())
}
