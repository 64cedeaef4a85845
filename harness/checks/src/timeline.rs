//! A history in outline, for a picture: what each Workload was doing, and how full each queue was.

use std::{collections::BTreeMap, convert::Infallible};

use jiff::Timestamp;
use serde_json::Value;

use crate::{
    Object,
    history::{History, State},
    invariants::usage::{self, Reclaim},
    items, kind,
    quantity::Quantity,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Waiting,
    Reserved,
    Admitted,
    /// It is evicted, and still has its reservation.
    Evicted,
    Deactivated,
    Finished,
    Deleted,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Fill {
    pub used: Quantity,
    pub nominal: Quantity,
}

/// Each value stands from its time until the next one's.
pub type Series<T> = Vec<(Timestamp, T)>;

#[derive(Debug, Default)]
pub struct Timeline {
    pub workloads: BTreeMap<String, Series<Phase>>,
    /// By ClusterQueue, flavor and resource.
    pub quotas: BTreeMap<[String; 3], Series<Fill>>,
}

impl Timeline {
    pub fn of(history: &History) -> Self {
        let mut course = Self::default();
        // Watches of different kinds overtake each other.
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
                    course
                        .workloads
                        .entry(entry.object.name().to_owned())
                        .or_default(),
                    now,
                    phase,
                );
            }
            if [kind::WORKLOAD, kind::CLUSTER_QUEUE].contains(&entry.kind) {
                let mut fills = fills(moment.state);
                for gone in course.quotas.keys() {
                    fills.entry(gone.clone()).or_default();
                }
                for (key, fill) in fills {
                    extend(course.quotas.entry(key).or_default(), now, fill);
                }
            }
            Ok::<_, Infallible>(())
        });
        let Ok(()) = replayed;
        course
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

fn fills(state: &State) -> BTreeMap<[String; 3], Fill> {
    let mut fills = BTreeMap::<_, Fill>::new();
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
