//! The room that is surely free on the nodes of a fleet, and the pods that surely fit into it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{PlacedSet, Request, node, path_to, placed_sets};
use crate::{
    Object,
    history::State,
    items, kind,
    liveness::workloads,
    pod::{
        defaults,
        placement::UnknownLabel,
        requests::{self, Requests},
    },
};

/// The schedulable nodes of a fleet, each with what is left of it.
pub struct Room<'a> {
    state: &'a State,
    nodes: Vec<(&'a Value, Requests)>,
}

impl<'a> Room<'a> {
    /// Takes away the assignments of Workloads, and the pods that are bound outside of these.
    pub fn unassigned(state: &'a State) -> Self {
        Self::without(state, |_| true)
    }

    /// Takes away only the pods that are bound, as kube-scheduler does.
    pub fn unbound(state: &'a State) -> Self {
        Self::without(state, |_| false)
    }

    /// Like [`Self::unassigned`], with only the assignments of the Workloads that `counts`.
    pub(crate) fn without(state: &'a State, counts: impl Fn(&Value) -> bool) -> Self {
        let sets = Vec::from_iter(
            workloads::reserved(state)
                .filter(|it| counts(it))
                .flat_map(placed_sets),
        );
        let nodes = state
            .all(kind::NODE)
            .filter(|it| node::is_of_fleet(it) && node::is_schedulable(it));
        let nodes = nodes.filter_map(|node| {
            let (taken, mut free) = (taken_of(state, &sets, node)?, node::allocatable(node));
            for (name, amount) in &mut free {
                *amount = amount.above(taken.get(name).copied().unwrap_or_default());
            }
            Some((node, free))
        });
        Self {
            nodes: nodes.collect(),
            state,
        }
    }

    /// Each node that accepts a pod with this spec and these further tolerations, with how many
    /// such pods it has room for.
    pub fn for_pods(&self, pod: &Value, more: &[Value]) -> Vec<(&'a Value, i64)> {
        let tolerations = Vec::from_iter(items(&pod["tolerations"]).iter().chain(more));
        let each = node::taken_by(pod);
        let accepting = self.nodes.iter().filter(|(node, _)| {
            node::untolerated(node, &tolerations).is_none()
                && node::is_selected(node, pod, UnknownLabel::Fails)
        });
        accepting
            .map(|(node, free)| (*node, node::times_fitting(free, &each)))
            .collect()
    }

    /// Whether a flavor surely has room for these pod sets, in whichever order they are placed.
    ///
    /// Several pod sets count as one of their largest pod, which needs the narrowest of their levels.
    pub(crate) fn holds(&self, flavor: &Value, sets: &[Wanted]) -> Option<bool> {
        let levels = super::levels(self.state, flavor)?;
        let (mut largest, mut depth) = (Requests::new(), 0);
        for Wanted {
            pod,
            request,
            count,
        } in sets
        {
            let depths = request.levels().map(|it| Some(path_to(&levels, it)?.len()));
            let depths = depths.collect::<Option<Vec<_>>>()?;
            let slices = &depths[depths.len() - request.slices.len()..];
            let is_valid =
                depths.is_sorted() && slices.is_sorted_by(|a, b| a < b) && request.divides(*count);
            if !is_valid
                || request.unconstrained == Some(false)
                || (sets.len() > 1 && !slices.is_empty())
            {
                return None;
            }
            depth = depth.max(request.required.map_or(0, |_| depths[0]));
            requests::raise(&mut largest, node::taken_by(pod));
        }
        let tolerations = items(&flavor["spec"]["tolerations"]);
        let accepted = Vec::from_iter(sets.iter().map(|it| self.for_pods(&it.pod, tolerations)));
        let mut domains = BTreeMap::<_, i64>::new();
        for (node, free) in self
            .nodes
            .iter()
            .filter(|(it, _)| node::is_of_flavor(it, flavor))
        {
            let takes_all = accepted
                .iter()
                .all(|nodes| nodes.iter().any(|it| it.0.name() == node.name()));
            if let Some(path) = node::domain(node, &levels).filter(|_| takes_all) {
                *domains.entry(path).or_default() += node::times_fitting(free, &largest);
            }
        }
        for (level, size) in sets.first()?.request.slices.iter().rev() {
            domains = widened(domains, path_to(&levels, level)?.len());
            domains.values_mut().for_each(|pods| *pods -= *pods % size);
        }
        let count: i64 = sets.iter().map(|it| it.count).sum();
        Some(widened(domains, depth).values().any(|pods| *pods >= count))
    }
}

/// A pod set that is to be placed.
pub(crate) struct Wanted<'a> {
    /// Its pod spec, with the API server's defaults.
    pub pod: Value,
    pub request: Request<'a>,
    pub count: i64,
}

/// Adds up the domains that agree on their first levels.
fn widened(domains: BTreeMap<Vec<&str>, i64>, depth: usize) -> BTreeMap<Vec<&str>, i64> {
    let mut wider = BTreeMap::new();
    for (mut path, pods) in domains {
        path.truncate(depth);
        *wider.entry(path).or_default() += pods;
    }
    wider
}

/// The most that may be taken of a node. It is `None` if that is not known, as when an assignment
/// names only the node's rack.
fn taken_of(state: &State, sets: &[PlacedSet], node: &Value) -> Option<Requests> {
    let mut taken = Requests::new();
    let mut pods = Vec::from_iter(
        state
            .all(kind::POD)
            .filter(|it| it["spec"]["nodeName"] == node.name() && !it.has_ended()),
    );
    let mut add = |pod: &Value, times: i64| {
        let each = node::taken_by(pod).into_iter();
        requests::add(
            &mut taken,
            each.map(|(name, amount)| (name.clone(), amount.rounded_up(&name).share(times, 1))),
        );
    };
    for set in sets {
        let Some(leaf) = set.leaf_of(state, node) else {
            continue;
        };
        let pod = defaults::apply(state, set.workload, &set.spec["template"]["spec"]);
        let mut places = set.assignment.count(&leaf);
        add(&pod.filter(|_| set.assignment.names_hosts())?, places);
        pods.retain(|pod| {
            let has_place = places > 0 && set.has(state, pod);
            places -= i64::from(has_place);
            !has_place
        });
    }
    pods.iter().for_each(|pod| add(&pod["spec"], 1));
    Some(taken)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use crate::topology::samples::{self, RACK};

    /// The fleet has 2 racks of 2 nodes with 3 cpu, and 1 cpu of the first node is assigned.
    #[rstest]
    #[case::a_whole_rack(json!({"required": RACK}), 1, 6, Some(true))]
    #[case::more_than_a_rack(json!({"required": RACK}), 1, 7, Some(false))]
    #[case::a_preference(json!({"preferred": RACK}), 1, 11, Some(true))]
    #[case::more_than_is_left(json!({"unconstrained": true}), 1, 12, Some(false))]
    #[case::whole_pods(json!({"unconstrained": true}), 2, 5, Some(false))]
    #[case::slices(json!({"podSetSliceRequiredTopology": RACK, "podSetSliceSize": 5}), 1, 10, Some(true))]
    #[case::broken_slices(json!({"podSetSliceRequiredTopology": "kubernetes.io/hostname", "podSetSliceSize": 2}), 1, 10, Some(false))]
    #[case::unknown_level(json!({"required": "row"}), 1, 1, None)]
    fn knows_what_surely_fits(
        #[case] request: Value,
        #[case] cpu: i64,
        #[case] count: i64,
        #[case] fits: Option<bool>,
    ) {
        let mut objects = samples::fleet();
        objects.push(samples::workload("other", json!({}), &[("r1-n1", 1)]));
        let state = samples::state(&samples::history(objects));
        let set = json!({"topologyRequest": request});
        let wanted = Wanted {
            pod: samples::pod_spec(cpu),
            request: Request::of(&set),
            count,
        };
        let flavor = state.get(kind::FLAVOR, "default").unwrap();
        assert_eq!(Room::unassigned(&state).holds(flavor, &[wanted]), fits);
    }
}
