//! The invariant `quota`: no new reservation takes a queue or cohort past its limits.

use serde_json::Value;

use super::{
    spec_versions::SpecVersions,
    usage::{self, Reclaim},
};
use crate::{
    Object,
    history::{History, ReplayError, State},
    kind,
    quota_tree::Tree,
    slices,
};

/// Bounds the work when many edits are unacknowledged at once.
const MAX_COMBINATIONS: usize = 4096;

pub fn check_history(history: &History) -> Result<(), ReplayError> {
    let (mut queues, mut cohorts) = (
        SpecVersions::of(kind::CLUSTER_QUEUE),
        SpecVersions::of(kind::COHORT),
    );
    history.replay(|moment| {
        queues.observe(history, moment);
        cohorts.observe(history, moment);
        let Some(workload) = moment.new_reservation() else {
            return Ok(());
        };
        let combinations = queues.combinations().flat_map(|queues| {
            cohorts
                .combinations()
                .map(move |cohorts| (queues.clone(), cohorts))
        });
        let mut first_error = None;
        for (queues, cohorts) in combinations.take(MAX_COMBINATIONS) {
            match check_fit(workload, &queues, &cohorts, moment.state) {
                Ok(()) => return Ok(()),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(format!(
            "at revision {}, Workload {} reserved quota, but {}",
            moment.entry.revision,
            workload.name(),
            first_error.unwrap_or_default()
        ))
    })
}

fn check_fit(
    workload: &Value,
    queues: &[&Value],
    cohorts: &[&Value],
    state: &State,
) -> Result<(), String> {
    let name = usage::cluster_queue(workload);
    let queue = queues
        .iter()
        .find(|queue| queue.name() == name)
        .ok_or_else(|| format!("there is no ClusterQueue `{name}`"))?;
    usage::total([workload], Reclaim::FromRequested)
        .keys()
        .try_for_each(|key| {
            let usage = |queue: &Value| {
                let holders = state.all(kind::WORKLOAD).filter(|workload| {
                    workload.holds_quota()
                        && usage::cluster_queue(workload) == queue.name()
                        && !slices::is_superseded(state, workload)
                });
                let total = usage::total(holders, Reclaim::FromGranted);
                total.get(key).copied().unwrap_or_default()
            };
            Tree {
                queues,
                cohorts,
                key,
                usage: &usage,
            }
            .check_limits(queue)
        })
}
