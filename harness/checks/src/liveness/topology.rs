//! Checks that pod sets get their places, that their pods go there, and that failed nodes are replaced.

use serde_json::Value;

use super::{Context, Snapshot, dispatch, first_error, pods, workloads};
use crate::{
    Object,
    history::State,
    items, kind,
    oracle::fit::Demand,
    topology::{self, HOSTNAME, Leaf, PlacedSet, Request, node, placed_sets, room::Room},
};

/// Whether a Workload has quota in a flavor with a topology, and has yet to be placed.
pub fn awaits_placement(workload: &Value) -> bool {
    let mut sets = items(&workload["status"]["admission"]["podSetAssignments"]).iter();
    sets.any(|it| it["delayedTopologyRequest"] == "Pending")
}

pub fn pod_sets_are_placed(context: &Context) -> Result<(), String> {
    let (snapshot, state) = (context.snapshot, context.snapshot.state);
    let local = workloads::reserved(state)
        .filter(|it| snapshot.has_topologies() && !dispatch::is_dispatched(state, it));
    first_error(local.filter_map(|it| {
        admitted_without_place(context, it).or_else(|| delayed_despite_room(snapshot, it))
    }))
}

fn admitted_without_place(context: &Context, workload: &Value) -> Option<String> {
    let (snapshot, versions) = (context.snapshot, &context.versions);
    let reserved = versions.last_reservation(workload)?.revision;
    if !workload.is("Admitted")
        || snapshot.history.own_writes.contains(&reserved)
        || versions.may_be_outdated(&[kind::FLAVOR], reserved)
    {
        return None;
    }
    let granted = items(&workload["status"]["admission"]["podSetAssignments"]);
    let unplaced = items(&workload["spec"]["podSets"]).iter().find(|set| {
        let mut own = granted
            .iter()
            .filter(|it| it["name"] == set["name"] && it["count"] != 0);
        own.any(|it| {
            let mut flavors = flavors_of(snapshot.state, it).peekable();
            let asks = flavors.peek().is_some() && Request::of(set).needs_topology();
            it["topologyAssignment"].is_null()
                && (asks || flavors.any(|it| it["spec"]["topologyName"].is_string()))
        })
    })?;
    Some(format!(
        "Workload {} is admitted, and its pod set {} has no topology assignment",
        workload.name(),
        unplaced["name"].text()
    ))
}

fn flavors_of<'a>(state: &'a State, granted: &'a Value) -> impl Iterator<Item = &'a Value> {
    let names = granted["flavors"].as_object().into_iter().flatten();
    names.filter_map(|(_, name)| state.get(kind::FLAVOR, name.text()))
}

fn delayed_despite_room(snapshot: &Snapshot, workload: &Value) -> Option<String> {
    let (state, checks) = (
        snapshot.state,
        items(&workload["status"]["admissionChecks"]),
    );
    let narrows = |check: &Value| {
        items(&check["podSetUpdates"])
            .iter()
            .any(|it| !it["nodeSelector"].is_null())
    };
    let [granted] = items(&workload["status"]["admission"]["podSetAssignments"]) else {
        return None;
    };
    let is_due = awaits_placement(workload)
        && workload.holds_quota()
        && !workload.is("Evicted")
        && checks
            .iter()
            .all(|it| it["state"] == "Ready" && !narrows(it));
    let demand = Demand::greatest(snapshot, state, workload).filter(|_| is_due)?;
    let has_room = demand.has_room(&Room::unassigned(state), flavors_of(state, granted).next()?);
    has_room.then(|| {
        format!(
            "Workload {} has quota, Ready checks and room, and is not placed",
            workload.name()
        )
    })
}

fn node_at<'a>(state: &'a State, leaf: &Leaf) -> Option<&'a Value> {
    state
        .all(kind::NODE)
        .find(|it| node::label(it, HOSTNAME) == leaf.last().map(String::as_str))
}

/// The pod sets of admitted Workloads whose nodes are all recorded.
fn running_sets(state: &State) -> impl Iterator<Item = PlacedSet<'_>> {
    let has_fleet = |it: &Value| {
        state
            .all(kind::NODE)
            .any(|node| node::is_of_fleet(node) && node::is_of_flavor(node, it))
    };
    pods::admitted(state)
        .flat_map(placed_sets)
        .filter(move |set| set.flavor(state).is_some_and(has_fleet))
}

pub fn placed_pods_are_ungated(context: &Context) -> Result<(), String> {
    let state = context.snapshot.state;
    first_error(running_sets(state).filter_map(|set| {
        // An implementation may hold back a pod for a node that is about to be replaced.
        let is_healthy = |leaf: &Leaf| {
            node_at(state, leaf).is_some_and(|it| {
                node::is_schedulable(it)
                    && items(&it["spec"]["taints"])
                        .iter()
                        .all(|it| it["effect"] != "NoExecute")
                    && node::untolerated(it, &set.tolerations(state)).is_none()
            })
        };
        let (pods, leaves) = (set.pods(state), &set.assignment.leaves);
        let has_place = i64::try_from(pods.len()).ok()? <= leaves.values().sum()
            && items(&set.workload["status"]["unhealthyNodes"]).is_empty()
            && (!set.assignment.names_hosts() || leaves.keys().all(is_healthy));
        let gated = pods.iter().find(|it| {
            has_place && topology::is_gated(it) && !it.is_gated() && !it.is_terminating()
        })?;
        Some(format!(
            "Workload {} has a free place, and pod {} is gated",
            set.workload.name(),
            gated.name()
        ))
    }))
}

pub fn failed_nodes_are_replaced(context: &Context) -> Result<(), String> {
    let (snapshot, state) = (context.snapshot, context.snapshot.state);
    let is_on = |gate: &str| snapshot.configuration["featureGates"][gate] != false;
    let applies = snapshot.has_topologies()
        && is_on("TASFailedNodeReplacement")
        && is_on("TASReplaceNodeOnPodTermination");
    // A plain pod cannot move, and nothing takes its place.
    let can_move = |set: &PlacedSet| !matches!(set.workload.owners(), [owner] if owner["kind"] == kind::POD.name);
    let sets =
        running_sets(state).filter(|it| applies && it.assignment.names_hosts() && can_move(it));
    first_error(sets.filter_map(|set| {
        let is_sought = !items(&set.workload["status"]["unhealthyNodes"]).is_empty();
        let is_left = |node: &Value| {
            let mut all = state
                .all(kind::POD)
                .filter(|it| pods::belongs_to(state, it, set.workload))
                .peekable();
            all.peek().is_some()
                && !all.any(|it| pods::is_live(it) && it["spec"]["nodeName"] == node.name())
        };
        let (leaf, why) =
            set.assignment
                .leaves
                .keys()
                .find_map(|leaf| match node_at(state, leaf) {
                    None => Some((leaf, "is gone")),
                    Some(node) if !node.is("Ready") && is_left(node) => {
                        Some((leaf, "is not Ready and has none of its pods"))
                    }
                    Some(_) => None,
                })?;
        (!is_sought || is_on("TASFailedNodeReplacementFailFast")).then(|| {
            format!(
                "Workload {} is assigned to {}, which {why}",
                set.workload.name(),
                leaf.join("/")
            )
        })
    }))
}
