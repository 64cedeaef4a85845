//! Tests of where a Workload is placed.

use CheckState::{Pending, Ready, Rejected, Retry};
use Connectivity::{Abandoned, Connected, Lost, Unknown};
use rstest::rstest;
use serde_json::{Value, json};

use super::*;
use crate::admission_checks::{multikueue::samples::*, samples::*};

fn next_with(
    change: Value,
    managed_by: Option<&str>,
    dispatcher: &str,
    second: i64,
    views: &[WorkerView],
) -> Decision {
    let workload = workload(change);
    let job = LocalJob {
        managed_by: managed_by.map(str::to_owned),
        ..LocalJob::default()
    };
    let check = workload.status().check("check").unwrap();
    Placement {
        workload: &workload,
        check,
        has_adapter: workload.owner().is_some_and(|it| it.kind == "Job"),
        job: Some(&job),
        views,
        dispatcher,
        step_size: 3,
        now: at(second),
    }
    .next()
}

fn next(change: Value, views: &[WorkerView]) -> Decision {
    next_with(
        change,
        Some(MULTIKUEUE_CONTROLLER),
        ALL_AT_ONCE_DISPATCHER,
        0,
        views,
    )
}

fn state(step: Decision) -> Option<CheckState> {
    match step {
        Decision::Check(state, _) => Some(state),
        Decision::Wait => None,
        other => panic!("unexpected {other:?}"),
    }
}

fn nominate(names: &[&str]) -> Decision {
    Decision::Nominate(names.iter().map(ToString::to_string).collect())
}

#[rstest]
#[case(json!({"metadata": {"ownerReferences": null}}), None, "no owner")]
#[case(json!({"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "p", "uid": "u", "controller": true}]}}), None, "no adapter for Pod")]
#[case(json!({}), Some("example.com/other"), "example.com/other")]
#[case(json!({}), None, "Kubernetes before 1.32")]
fn what_cannot_run_on_a_worker_is_rejected(
    #[case] change: Value,
    #[case] managed_by: Option<&str>,
    #[case] why: &str,
) {
    let step = next_with(change, managed_by, ALL_AT_ONCE_DISPATCHER, 0, &[]);
    assert!(
        matches!(&step, Decision::Check(Rejected, message) if message.contains(why)),
        "{step:?}"
    );
}

#[test]
fn connected_listed_workers_are_nominated_and_stay_so() {
    let views = [
        view("a"),
        view("b").connectivity(Lost),
        view("c").connectivity(Lost),
        WorkerView {
            listed: false,
            ..view("d")
        },
    ];
    assert_eq!(next(nominated(&["c", "d"]), &views), nominate(&["a", "c"]));
}

#[rstest]
#[case(INCREMENTAL_DISPATCHER, 299, nominate(&["b", "d", "e"]))]
#[case(INCREMENTAL_DISPATCHER, 300, nominate(&["a", "b", "c", "d", "e"]))]
#[case("example.com/dispatcher", 0, Decision::Check(Pending, String::new()))]
fn the_dispatcher_limits_nominations(
    #[case] dispatcher: &str,
    #[case] second: i64,
    #[case] expected: Decision,
) {
    let views = ["e", "d", "b", "a", "c"].map(view);
    assert_eq!(
        next_with(
            json!({}),
            Some(MULTIKUEUE_CONTROLLER),
            dispatcher,
            second,
            &views
        ),
        expected
    );
}

#[test]
fn nothing_is_dispatched_while_another_check_is_pending() {
    let checks = json!({"status": {"admissionChecks": [check("check", "Pending"), check("budget", "Pending")]}});
    assert_eq!(next(checks, &[view("a")]), Decision::Wait);
}

#[test]
fn the_first_worker_to_admit_wins() {
    let admitted_at = |second| json!({"status": {"conditions": [condition_at(ADMITTED, second)]}});
    let views = [
        view("a").copy(admitted_at(5)),
        view("b").copy(admitted_at(4)),
        view("c").copy(json!({})),
    ];
    assert_eq!(
        next(nominated(&["a", "b", "c"]), &views),
        Decision::Choose("b".to_owned())
    );
}

#[rstest]
#[case(Connected, false)]
#[case(Lost, false)]
#[case(Abandoned, true)]
fn an_earlier_job_holds_the_next_back_until_its_worker_is_abandoned(
    #[case] connectivity: Connectivity,
    #[case] chosen: bool,
) {
    let earlier = view("a")
        .connectivity(connectivity)
        .copy(merged(admitted(), left_over()))
        .job(json!({}));
    let step = next(
        nominated(&["a", "b"]),
        &[earlier, view("b").copy(admitted())],
    );
    assert_eq!(
        step,
        if chosen {
            Decision::Choose("b".to_owned())
        } else {
            Decision::Check(Pending, String::new())
        }
    );
}

#[test]
fn a_job_placed_by_an_earlier_kueue_is_taken_over() {
    let views = [view("a"), view("b").copy(admitted()).job(json!({}))];
    assert_eq!(next(with_check("Ready"), &views), nominate(&["b"]));
    assert_eq!(
        next(merged(with_check("Ready"), nominated(&["b"])), &views),
        Decision::Choose("b".to_owned())
    );
    assert_eq!(
        next(
            with_check("Ready"),
            &[view("a"), view("b").connectivity(Unknown)]
        ),
        Decision::Wait
    );
}

#[rstest]
#[case::job_on_its_way("Pending", view("a").copy(admitted()), Some(Pending))]
#[case::job_made("Pending", running("a"), Some(Ready))]
#[case::job_deleted("Ready", view("a").copy(admitted()), Some(Retry))]
#[case::copy_deleted("Ready", view("a").job(json!({})), Some(Retry))]
#[case::evicted_there("Ready", running("a").copy(with_conditions(&["Admitted", "Evicted"])), Some(Retry))]
#[case::edited_there("Ready", running("a").copy(merged(admitted(), json!({"spec": {"active": false}}))), Some(Retry))]
#[case::out_of_sync("Ready", running("a").copy(with_conditions(&["Finished/OutOfSync"])), Some(Retry))]
#[case::outcome_on_its_way("Ready", running("a").copy(with_conditions(&["Finished/Succeeded"])), None)]
#[case::outcome_without_copy("Ready", view("a").job(with_conditions(&["Complete"])), Some(Ready))]
#[case::manager_restarted("Ready", view("a").connectivity(Unknown), None)]
#[case::within_grace("Ready", running("a").connectivity(Lost), None)]
#[case::grace_over("Ready", running("a").connectivity(Abandoned), Some(Retry))]
#[case::grace_over_before_ready("Pending", view("a").connectivity(Abandoned), Some(Retry))]
#[case::unlisted("Ready", WorkerView { listed: false, ..running("a") }, Some(Retry))]
#[case::already_retrying("Retry", running("a"), None)]
fn the_check_follows_the_chosen_worker(
    #[case] before: &str,
    #[case] view: WorkerView,
    #[case] after: Option<CheckState>,
) {
    assert_eq!(
        state(next(merged(chosen("a"), with_check(before)), &[view])),
        after
    );
}

#[test]
fn a_job_that_cannot_start_on_its_worker_finishes_the_workload() {
    let view = running("a").copy(with_conditions(&["Finished/FailedToStart"]));
    let expected = Decision::Finish {
        reason: "FailedToStart".to_owned(),
        message: "Finished said".to_owned(),
    };
    assert_eq!(next(chosen("a"), &[view]), expected);
}

#[test]
fn a_workers_refusal_shows_in_the_check() {
    let view = WorkerView {
        refusal: Some("no namespace".to_owned()),
        ..view("a")
    };
    assert_eq!(
        next(nominated(&["a"]), &[view]),
        Decision::Check(Pending, "Worker \"a\": no namespace".to_owned())
    );
}
