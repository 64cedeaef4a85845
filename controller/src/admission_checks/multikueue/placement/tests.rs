use CheckState::{Pending, Ready, Rejected, Retry};
use Reach::{Abandoned, Connected, Lost, Unknown};
use rstest::rstest;
use serde_json::{Value, json};

use super::*;
use crate::admission_checks::{multikueue::samples::*, samples::*};

fn next_with(
    change: Value,
    managed_by: Option<&str>,
    dispatcher: &str,
    second: i64,
    sites: &[Site],
) -> Move {
    let workload = workload(change);
    let job: Job = decode(json!({"spec": {"managedBy": managed_by}}));
    let check = workload.status().check("check").unwrap();
    Placement {
        workload: &workload,
        check,
        job: Some(&job),
        sites,
        dispatcher,
        now: at(second),
    }
    .next()
}

fn next(change: Value, sites: &[Site]) -> Move {
    next_with(
        change,
        Some(MULTIKUEUE_CONTROLLER),
        ALL_AT_ONCE_DISPATCHER,
        0,
        sites,
    )
}

fn state(step: Move) -> Option<CheckState> {
    match step {
        Move::Check(state, _) => Some(state),
        Move::Stay => None,
        other => panic!("unexpected {other:?}"),
    }
}

fn nominate(names: &[&str]) -> Move {
    Move::Nominate(names.iter().map(ToString::to_string).collect())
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
        matches!(&step, Move::Check(Rejected, message) if message.contains(why)),
        "{step:?}"
    );
}

#[test]
fn connected_listed_workers_are_nominated_and_stay_so() {
    let sites = [
        site("a"),
        site("b").reach(Lost),
        site("c").reach(Lost),
        Site {
            listed: false,
            ..site("d")
        },
    ];
    assert_eq!(next(nominated(&["c", "d"]), &sites), nominate(&["a", "c"]));
}

#[rstest]
#[case(INCREMENTAL_DISPATCHER, 299, nominate(&["b", "d", "e"]))]
#[case(INCREMENTAL_DISPATCHER, 300, nominate(&["a", "b", "c", "d", "e"]))]
#[case("example.com/dispatcher", 0, Move::Check(Pending, String::new()))]
fn the_dispatcher_limits_nominations(
    #[case] dispatcher: &str,
    #[case] second: i64,
    #[case] expected: Move,
) {
    let sites = ["e", "d", "b", "a", "c"].map(site);
    assert_eq!(
        next_with(
            json!({}),
            Some(MULTIKUEUE_CONTROLLER),
            dispatcher,
            second,
            &sites
        ),
        expected
    );
}

#[test]
fn nothing_is_dispatched_while_another_check_is_pending() {
    let checks = json!({"status": {"admissionChecks": [check("check", "Pending"), check("budget", "Pending")]}});
    assert_eq!(next(checks, &[site("a")]), Move::Stay);
}

#[test]
fn the_first_worker_to_admit_wins() {
    let admitted_at = |second| json!({"status": {"conditions": [condition_at(ADMITTED, second)]}});
    let sites = [
        site("a").copy(admitted_at(5)),
        site("b").copy(admitted_at(4)),
        site("c").copy(json!({})),
    ];
    assert_eq!(
        next(nominated(&["a", "b", "c"]), &sites),
        Move::Choose("b".to_owned())
    );
}

#[rstest]
#[case(Connected, false)]
#[case(Lost, false)]
#[case(Abandoned, true)]
fn an_earlier_job_holds_the_next_back_until_its_worker_is_abandoned(
    #[case] reach: Reach,
    #[case] chosen: bool,
) {
    let earlier = site("a")
        .reach(reach)
        .copy(merged(admitted(), left_over()))
        .job(json!({}));
    let step = next(
        nominated(&["a", "b"]),
        &[earlier, site("b").copy(admitted())],
    );
    assert_eq!(
        step,
        if chosen {
            Move::Choose("b".to_owned())
        } else {
            Move::Check(Pending, String::new())
        }
    );
}

#[test]
fn a_job_placed_by_an_earlier_kueue_is_taken_over() {
    let sites = [site("a"), site("b").copy(admitted()).job(json!({}))];
    assert_eq!(next(with_check("Ready"), &sites), nominate(&["b"]));
    assert_eq!(
        next(merged(with_check("Ready"), nominated(&["b"])), &sites),
        Move::Choose("b".to_owned())
    );
    assert_eq!(
        next(with_check("Ready"), &[site("a"), site("b").reach(Unknown)]),
        Move::Stay
    );
}

#[rstest]
#[case::job_on_its_way("Pending", site("a").copy(admitted()), Some(Pending))]
#[case::job_made("Pending", running("a"), Some(Ready))]
#[case::job_deleted("Ready", site("a").copy(admitted()), Some(Retry))]
#[case::copy_deleted("Ready", site("a").job(json!({})), Some(Retry))]
#[case::evicted_there("Ready", running("a").copy(with_conditions(&["Admitted", "Evicted"])), Some(Retry))]
#[case::edited_there("Ready", running("a").copy(merged(admitted(), json!({"spec": {"active": false}}))), Some(Retry))]
#[case::out_of_sync("Ready", running("a").copy(with_conditions(&["Finished/OutOfSync"])), Some(Retry))]
#[case::outcome_on_its_way("Ready", running("a").copy(with_conditions(&["Finished/Succeeded"])), None)]
#[case::outcome_without_copy("Ready", site("a").job(with_conditions(&["Complete"])), Some(Ready))]
#[case::manager_restarted("Ready", site("a").reach(Unknown), None)]
#[case::within_grace("Ready", running("a").reach(Lost), None)]
#[case::grace_over("Ready", running("a").reach(Abandoned), Some(Retry))]
#[case::grace_over_before_ready("Pending", site("a").reach(Abandoned), Some(Retry))]
#[case::unlisted("Ready", Site { listed: false, ..running("a") }, Some(Retry))]
#[case::already_retrying("Retry", running("a"), None)]
fn the_check_follows_the_chosen_worker(
    #[case] before: &str,
    #[case] site: Site,
    #[case] after: Option<CheckState>,
) {
    assert_eq!(
        state(next(merged(chosen("a"), with_check(before)), &[site])),
        after
    );
}

#[test]
fn a_job_that_cannot_start_on_its_worker_finishes_the_workload() {
    let site = running("a").copy(with_conditions(&["Finished/FailedToStart"]));
    let expected = Move::Finish {
        reason: "FailedToStart".to_owned(),
        message: "Finished said".to_owned(),
    };
    assert_eq!(next(chosen("a"), &[site]), expected);
}

#[test]
fn a_workers_refusal_shows_in_the_check() {
    let site = Site {
        refusal: Some("no namespace".to_owned()),
        ..site("a")
    };
    assert_eq!(
        next(nominated(&["a"]), &[site]),
        Move::Check(Pending, "Worker \"a\": no namespace".to_owned())
    );
}
