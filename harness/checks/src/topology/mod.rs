//! Reads what topology-aware scheduling works with: requests, assignments and nodes.

mod assignment;
pub mod node;
mod request;
pub mod room;

#[cfg(test)]
pub(crate) mod samples;

pub use assignment::{Assignment, Leaf, PlacedSet, placed_sets};
pub use request::Request;

use serde_json::Value;

use crate::{Object, history::State, items, kind};

/// The label of a node that the narrowest level of a topology may name.
pub const HOSTNAME: &str = "kubernetes.io/hostname";
/// The scheduling gate that holds a pod until it is sent to its domain.
pub const GATE: &str = "kueue.x-k8s.io/topology";

/// The node labels of a flavor's Topology, widest first. It is `None` if the flavor has none.
pub fn levels<'a>(state: &'a State, flavor: &Value) -> Option<Vec<&'a str>> {
    let topology = state.get(kind::TOPOLOGY, flavor["spec"]["topologyName"].as_str()?)?;
    let levels = items(&topology["spec"]["levels"]).iter();
    Some(levels.map(|it| it["nodeLabel"].text()).collect())
}

/// Whether a pod has yet to be sent to its domain.
pub fn is_gated(pod: &Value) -> bool {
    let mut gates = items(&pod["spec"]["schedulingGates"]).iter();
    gates.any(|gate| gate["name"] == GATE)
}

/// The labels of the levels down to `level`, which together identify one of its domains.
pub fn path_to<'a, 'b>(levels: &'a [&'b str], level: &str) -> Option<&'a [&'b str]> {
    Some(&levels[..=levels.iter().position(|it| *it == level)?])
}
