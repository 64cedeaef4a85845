//! Which pods a node takes.

use serde_json::{Value, json};

use crate::{
    Object, items, label,
    pod::{
        placement::{self, UnknownLabel},
        requests::{self, Requests},
    },
    quantity::Quantity,
};

/// The value of one of its labels.
pub fn label<'a>(node: &'a Value, key: &str) -> Option<&'a str> {
    node["metadata"]["labels"][key].as_str()
}

/// Its values for these levels, if it has them all.
pub fn domain<'a>(node: &'a Value, levels: &[&str]) -> Option<Vec<&'a str>> {
    levels.iter().map(|level| label(node, level)).collect()
}

/// Whether it belongs to one scenario, so that all its pods are recorded.
pub fn is_of_fleet(node: &Value) -> bool {
    label(node, label::FLEET).is_some()
}

/// Whether it has all the `nodeLabels` of a flavor.
pub fn is_of_flavor(node: &Value, flavor: &Value) -> bool {
    let mut wanted = flavor["spec"]["nodeLabels"]
        .as_object()
        .into_iter()
        .flatten();
    wanted.all(|(key, value)| label(node, key) == value.as_str())
}

/// Whether it is Ready and not cordoned.
pub fn is_schedulable(node: &Value) -> bool {
    node.is("Ready") && node["spec"]["unschedulable"] != true
}

/// The first of its taints that keeps a pod with these tolerations away.
pub fn untolerated<'a>(node: &'a Value, tolerations: &[&Value]) -> Option<&'a Value> {
    placement::first_untolerated(items(&node["spec"]["taints"]), tolerations)
}

/// Whether the selector and the required affinity of a pod spec accept it. `unknown` is for a rule
/// about a label that the node lacks.
pub(crate) fn is_selected(node: &Value, pod: &Value, unknown: UnknownLabel) -> bool {
    placement::accepts_labels(
        pod,
        &json!({"spec": {"nodeLabels": node["metadata"]["labels"]}}),
        unknown,
    )
}

/// What it offers to pods.
pub(crate) fn allocatable(node: &Value) -> Requests {
    requests::read(&node["status"]["allocatable"]).collect()
}

/// What a pod with this spec takes of a node.
pub(crate) fn taken_by(pod: &Value) -> Requests {
    let mut taken = requests::of_pod(pod);
    taken.insert("pods".to_owned(), Quantity::ONE);
    taken
}

/// How many pods that each take this much fit into what is free.
pub(crate) fn times_fitting(free: &Requests, each: &Requests) -> i64 {
    let asked = each.iter().filter(|(_, amount)| **amount > Quantity::ZERO);
    let times = asked.map(|(name, amount)| {
        free.get(name)
            .map_or(0, |it| it.holds(amount.rounded_up(name)))
    });
    times.min().unwrap_or_default()
}
