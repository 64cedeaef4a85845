//! Ties an object to the quota reservation that it was created for.
//!
//! A Workload can lose its quota and reserve again between two reconciles, or while the manager is
//! down. An annotation then distinguishes objects left over from the earlier reservation.

use kube::{ResourceExt, api::ObjectMeta};

use crate::api::{Workload, conditions::QUOTA_RESERVED};

const ANNOTATION: &str = "kueue-conformance/reservation";

/// Identifies the current reservation. Times have whole seconds, so the number of evictions
/// distinguishes reservations within one second.
fn identity(workload: &Workload) -> String {
    let status = workload.status();
    let reserved = status.conditions.get(QUOTA_RESERVED);
    let second = reserved.map_or(0, |reserved| reserved.last_transition_time.0.as_second());
    let evictions = status
        .scheduling_stats
        .iter()
        .flat_map(|stats| &stats.evictions);
    let evictions: i64 = evictions.map(|evictions| i64::from(evictions.count)).sum();
    format!(
        "{}/{second}/{evictions}",
        workload.uid().unwrap_or_default()
    )
}

pub fn stamp(metadata: &mut ObjectMeta, workload: &Workload) {
    metadata
        .annotations
        .get_or_insert_default()
        .insert(ANNOTATION.to_owned(), identity(workload));
}

/// Whether an object belongs to an earlier reservation. One without the annotation was created by
/// another implementation, and is adopted.
pub fn is_left_over(metadata: &ObjectMeta, workload: &Workload) -> bool {
    let stamp = metadata
        .annotations
        .as_ref()
        .and_then(|annotations| annotations.get(ANNOTATION));
    stamp.is_some_and(|stamp| *stamp != identity(workload))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::*;
    use crate::admission_checks::samples::{condition_at, evicted_before, workload};

    #[rstest]
    #[case::same(json!({}), false)]
    #[case::edited(json!({"spec": {"priority": 5}}), false)]
    #[case::evicted_within_the_second(evicted_before(), true)]
    #[case::reserved_later(json!({"status": {"conditions": [condition_at(QUOTA_RESERVED, 9)]}}), true)]
    #[case::made_again(json!({"metadata": {"uid": "other"}}), true)]
    fn a_stamp_lasts_for_one_reservation(#[case] change: Value, #[case] left_over: bool) {
        let mut metadata = ObjectMeta::default();
        assert!(!is_left_over(&metadata, &workload(change.clone())));
        stamp(&mut metadata, &workload(json!({})));
        assert_eq!(is_left_over(&metadata, &workload(change)), left_over);
    }
}
