//! How much quota Workloads hold.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{Object, items, quantity::Quantity, slices};

/// Amounts by flavor and resource. Zero amounts are left out.
pub type Usage = BTreeMap<(String, String), Quantity>;

/// How reclaimable pods are subtracted from a Workload's usage. The first three differ only for a
/// Job that started with fewer pods than it asked for.
#[derive(Clone, Copy)]
pub enum Reclaim {
    /// Subtract them from the pods that were admitted.
    FromGranted,
    /// Subtract them from the pods that were requested.
    FromRequested,
    /// Subtract them from the admitted pods, but keep at least this many.
    DownTo(i64),
    /// The gate `ReclaimablePods` is off.
    Never,
}

pub fn cluster_queue(workload: &Value) -> &str {
    workload["status"]["admission"]["clusterQueue"].text()
}

pub fn total<'a>(workloads: impl IntoIterator<Item = &'a Value>, reclaim: Reclaim) -> Usage {
    let mut usage = Usage::new();
    for workload in workloads {
        for assignment in items(&workload["status"]["admission"]["podSetAssignments"]) {
            let (charged, granted) = pods(workload, assignment, reclaim);
            for (resource, amount) in assignment["resourceUsage"]
                .as_object()
                .into_iter()
                .flatten()
            {
                let amount = Quantity::of(amount)
                    .unwrap_or_default()
                    .share(charged, granted);
                add(
                    &mut usage,
                    assignment["flavors"][resource].text(),
                    resource,
                    amount,
                );
            }
        }
    }
    usage
}

/// How many pods of a Workload are charged.
pub fn charged_pods(workload: &Value, reclaim: Reclaim) -> i64 {
    let assignments = items(&workload["status"]["admission"]["podSetAssignments"]);
    let charged = |assignment| pods(workload, assignment, reclaim).0;
    assignments.iter().map(charged).sum()
}

/// The nominal quota and limits that a queue or cohort has for a flavor and resource, or null.
pub fn resource_quota<'a>(queue_or_cohort: &'a Value, flavor: &str, resource: &str) -> &'a Value {
    let groups = items(&queue_or_cohort["spec"]["resourceGroups"]).iter();
    groups
        .flat_map(|group| items(&group["flavors"]))
        .filter(|listed| listed["name"] == flavor)
        .flat_map(|listed| items(&listed["resources"]))
        .find(|listed| listed["name"] == resource)
        .unwrap_or(&Value::Null)
}

pub fn add(usage: &mut Usage, flavor: &str, resource: &str, amount: Quantity) {
    if amount != Quantity::ZERO {
        let sum = usage
            .entry((flavor.to_owned(), resource.to_owned()))
            .or_default();
        *sum = sum.plus(amount);
    }
}

/// How many pods of an assignment are still charged, and how many it granted.
fn pods(workload: &Value, assignment: &Value, reclaim: Reclaim) -> (i64, i64) {
    let count_in = |list: &Value| {
        items(list)
            .iter()
            .find(|entry| entry["name"] == assignment["name"])
            .map(|entry| entry["count"].number())
    };
    let requested = count_in(&workload["spec"]["podSets"]).unwrap_or_default();
    let granted = assignment["count"].as_i64().unwrap_or(requested);
    let reclaimable = count_in(&workload["status"]["reclaimablePods"]).unwrap_or_default();
    let may_shrink = items(&workload["spec"]["podSets"])
        .iter()
        .any(|set| set["name"] == assignment["name"] && !set["minCount"].is_null());
    let charged = match reclaim {
        Reclaim::Never if slices::is_elastic(workload) => granted.min(requested),
        Reclaim::Never => granted,
        Reclaim::DownTo(least) => {
            (pods(workload, assignment, Reclaim::FromGranted).0).max(least.min(granted))
        }
        Reclaim::FromGranted if may_shrink && reclaimable < granted => granted - reclaimable,
        _ => granted.min(requested - reclaimable),
    };
    (charged.max(0), granted)
}
