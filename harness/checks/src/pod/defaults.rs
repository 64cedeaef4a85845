//! The pod that the API server will create from a template.

use serde_json::{Map, Value};

use super::requests;
use crate::{Kind, Object, history::State, items, kind, put, quantity::Quantity};

/// The kinds that add to a pod's requests and placement.
pub const KINDS: [Kind; 4] = [
    super::devices::CLASS,
    kind::LIMIT_RANGE,
    kind::RUNTIME_CLASS,
    super::devices::TEMPLATE,
];

/// A Workload's pod spec with the API server's defaults. It is `None` if the pod may be refused, or if the result
/// depends on an order that Kubernetes does not define.
pub fn apply(state: &State, workload: &Value, template: &Value) -> Option<Value> {
    let mut spec = template.clone();
    let ranges = state
        .all(kind::LIMIT_RANGE)
        .filter(|it| it.shares_namespace(workload));
    let ranges = Vec::from_iter(ranges.flat_map(|range| items(&range["spec"]["limits"])));
    let is_simple =
        |range: &&Value| range["type"] == "Container" && range["maxLimitRequestRatio"].is_null();
    if !ranges.iter().all(is_simple) {
        return None;
    }
    for list in ["initContainers", "containers"] {
        let containers = spec.get_mut(list).and_then(Value::as_array_mut);
        for container in containers.into_iter().flatten() {
            complete_container(container, &ranges)?;
        }
    }
    check_pod_level(&spec)?;
    if let Some(name) = template["runtimeClassName"].as_str() {
        add_runtime_class(&mut spec, state.get(kind::RUNTIME_CLASS, name)?)?;
    }
    Some(spec)
}

fn entries(list: &Value) -> impl Iterator<Item = (&String, &Value)> {
    list.as_object().into_iter().flatten()
}

fn complete_container(container: &mut Value, ranges: &[&Value]) -> Option<()> {
    let resources = &container["resources"];
    let given = |field: &str| entries(&resources[field]).map(|(k, v)| (k.clone(), v.clone()));
    let mut limits = Map::from_iter(given("limits"));
    let mut requests = Map::from_iter(given("limits").chain(given("requests")));
    for (amounts, field) in [(&mut limits, "default"), (&mut requests, "defaultRequest")] {
        let own = amounts.clone();
        let defaults = ranges.iter().flat_map(|range| entries(&range[field]));
        for (name, amount) in defaults.filter(|(name, _)| !own.contains_key(*name)) {
            let earlier = amounts.insert(name.clone(), amount.clone());
            earlier.is_none_or(|it| it == *amount).then_some(())?;
        }
    }
    let (limits, requests) = (Value::Object(limits), Value::Object(requests));
    let is_within = |amounts: &Value, bounds: &Value| {
        entries(bounds).all(|(name, bound)| Quantity::of(&amounts[name]) <= Quantity::of(bound))
    };
    let is_allowed = |range: &&Value| {
        entries(&range["min"]).all(|(name, min)| Quantity::of(&requests[name]) >= Quantity::of(min))
            && is_within(&limits, &range["max"])
    };
    (is_within(&requests, &limits) && ranges.iter().all(is_allowed)).then_some(())?;
    put(container, &["resources", "requests"], requests);
    Some(())
}

/// A pod's own request must cover its containers. One that follows from a limit is not predicted.
fn check_pod_level(spec: &Value) -> Option<()> {
    let own = &spec["resources"];
    let of_containers = requests::of_containers(spec);
    let covers = |(name, amount): (&String, &Value)| {
        let amount = Quantity::of(amount);
        amount >= of_containers.get(name).copied()
            && Quantity::of(&own["limits"][name]).is_none_or(|limit| Some(limit) >= amount)
    };
    (entries(&own["requests"]).all(covers)
        && entries(&own["limits"]).all(|(name, _)| !own["requests"][name].is_null()))
    .then_some(())
}

fn add_runtime_class(spec: &mut Value, class: &Value) -> Option<()> {
    let overhead = &class["overhead"]["podFixed"];
    (spec["overhead"].is_null() || spec["overhead"] == *overhead).then_some(())?;
    put(spec, &["overhead"], overhead.clone());
    for (key, value) in entries(&class["scheduling"]["nodeSelector"]) {
        let own = &spec["nodeSelector"][key];
        (own.is_null() || own.text() == value.text()).then_some(())?;
        put(spec, &["nodeSelector", key], value.clone());
    }
    let added = items(&class["scheduling"]["tolerations"]);
    let tolerations = [items(&spec["tolerations"]), added].concat();
    put(spec, &["tolerations"], tolerations.into());
    Some(())
}
