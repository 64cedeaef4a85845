//! A summary of a history for the HTML report: each Workload's phases, each queue's usage, and who
//! holds each node.

use std::{collections::BTreeMap, convert::Infallible};

use jiff::Timestamp;
use serde_json::Value;

use crate::{
    Object,
    history::{History, State},
    invariants::usage::{self, Reclaim},
    items, kind,
    liveness::workloads,
    quantity::Quantity,
    topology::{PlacedSet, node, placed_sets},
};

/// The state that a Workload is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// It is active and has no reservation.
    Waiting,
    /// It has quota, but is not admitted.
    Reserved,
    /// It is admitted.
    Admitted,
    /// It is evicted, and still has its reservation.
    Evicted,
    /// It is inactive and has no reservation.
    Deactivated,
    /// It has the condition Finished.
    Finished,
    /// It no longer exists.
    Deleted,
}

/// A ClusterQueue's usage of one flavor and resource.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct QuotaUsage {
    /// What its Workloads have reserved.
    pub used: Quantity,
    /// Its nominal quota.
    pub nominal: Quantity,
}

/// A node of a fleet.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeUse {
    /// Why it takes no further pods, if it does not.
    pub problem: Option<&'static str>,
    /// The Workloads that are assigned to it or to its leaf, each with its number of pods.
    pub holders: BTreeMap<String, i64>,
}

/// Values over time. Each holds from its time until that of the next.
pub type Series<T> = Vec<(Timestamp, T)>;

/// The changes that the report draws.
#[derive(Debug, Default)]
pub struct Timeline {
    /// The phases of each Workload, by key.
    pub workloads: BTreeMap<String, Series<Phase>>,
    /// The usage by ClusterQueue, flavor and resource.
    pub quotas: BTreeMap<[String; 3], Series<QuotaUsage>>,
    /// The use of each node of a fleet, by name.
    pub nodes: BTreeMap<String, Series<NodeUse>>,
}

impl Timeline {
    /// Summarizes a history.
    pub fn of(history: &History) -> Self {
        let mut timeline = Self::default();
        // Watches of different kinds overtake each other, so time is kept from going backwards.
        let mut now = Timestamp::MIN;
        let replayed = history.replay(|moment| {
            let entry = moment.entry;
            now = now.max(entry.at);
            if entry.kind == kind::WORKLOAD {
                let phase = if entry.deleted {
                    Phase::Deleted
                } else {
                    phase(&entry.object)
                };
                extend(
                    timeline
                        .workloads
                        .entry(entry.object.key().into_owned())
                        .or_default(),
                    now,
                    phase,
                );
            }
            if [kind::WORKLOAD, kind::CLUSTER_QUEUE].contains(&entry.kind) {
                let mut fills = fills(moment.state);
                for gone in timeline.quotas.keys() {
                    fills.entry(gone.clone()).or_default();
                }
                for (key, fill) in fills {
                    extend(timeline.quotas.entry(key).or_default(), now, fill);
                }
            }
            if entry.kind == kind::NODE && node::is_of_fleet(&entry.object) {
                timeline
                    .nodes
                    .entry(entry.object.name().to_owned())
                    .or_default();
            }
            if [kind::WORKLOAD, kind::NODE].contains(&entry.kind) && !timeline.nodes.is_empty() {
                let sets = Vec::from_iter(workloads::reserved(moment.state).flat_map(placed_sets));
                for (name, series) in &mut timeline.nodes {
                    extend(series, now, node_use(moment.state, &sets, name));
                }
            }
            Ok::<_, Infallible>(())
        });
        let Ok(()) = replayed;
        timeline
    }
}

fn extend<T: PartialEq>(series: &mut Series<T>, at: Timestamp, value: T) {
    if series.last().is_none_or(|(_, last)| *last != value) {
        series.push((at, value));
    }
}

fn phase(workload: &Value) -> Phase {
    match workload.is_reserved() {
        _ if workload.is("Finished") => Phase::Finished,
        true if workload.is("Evicted") => Phase::Evicted,
        true if workload.is("Admitted") => Phase::Admitted,
        true => Phase::Reserved,
        false if workload.is_active() => Phase::Waiting,
        false => Phase::Deactivated,
    }
}

fn node_use(state: &State, sets: &[PlacedSet], name: &str) -> NodeUse {
    let found = state.get(kind::NODE, name);
    let mut holders = BTreeMap::new();
    for set in sets {
        let leaf = found.map_or(Some(vec![name.to_owned()]), |it| set.leaf_of(state, it));
        if let Some(pods @ 1..) = leaf.map(|it| set.assignment.count(&it)) {
            *holders.entry(set.workload.key().into_owned()).or_default() += pods;
        }
    }
    let problem = match found {
        None => Some("deleted"),
        Some(node) if !node.is("Ready") => Some("not ready"),
        Some(node) => (!node::is_schedulable(node)).then_some("cordoned"),
    };
    NodeUse { problem, holders }
}

fn fills(state: &State) -> BTreeMap<[String; 3], QuotaUsage> {
    let mut fills = BTreeMap::<_, QuotaUsage>::new();
    for queue in state.all(kind::CLUSTER_QUEUE) {
        let key =
            |flavor: &str, resource: &str| [queue.name(), flavor, resource].map(str::to_owned);
        let groups = items(&queue["spec"]["resourceGroups"]);
        for flavor in groups.iter().flat_map(|group| items(&group["flavors"])) {
            for resource in items(&flavor["resources"]) {
                let fill = fills
                    .entry(key(flavor["name"].text(), resource["name"].text()))
                    .or_default();
                fill.nominal = Quantity::of(&resource["nominalQuota"]).unwrap_or_default();
            }
        }
        let holders = state.all(kind::WORKLOAD).filter(|workload| {
            workload.holds_quota() && usage::cluster_queue(workload) == queue.name()
        });
        for ((flavor, resource), used) in usage::total(holders, Reclaim::FromGranted) {
            fills.entry(key(&flavor, &resource)).or_default().used = used;
        }
    }
    fills
}
