//! Tests of what counts as a difference between two targets.

use std::sync::Arc;

use jiff::Timestamp;
use rstest::rstest;
use serde_json::{Value, json};

use super::{Comparison, Expectation, facts::Facts, mutations, schemas};
use kueue_conformance_checks::{
    FieldPath, Kind, Object, Scope,
    history::{Entry, State},
};

const OBJECTS: &str = r#"
- {kind: Job, metadata: {name: a}, spec: {suspend: false}}
- {kind: Workload, metadata: {name: job-a-HASH, ownerReferences: [{kind: Job, name: a}]}, spec: &spec {podSets: [{name: main}]}}
- {kind: Workload, metadata: {name: b}, spec: *spec}
"#;
const ADMITTED: &str = "status={conditions: [{type: QuotaReserved, status: 'True'}], admission: {podSetAssignments: [{name: main, flavors: {cpu: SCOPE-plain}, resourceUsage: {cpu: 1}}]}}";

/// Each edit is the index of an object, and `path=value`.
fn facts(namespace: &str, edits: &str) -> Facts {
    let (scope, mut state) = (Scope::named(namespace), State::default());
    let mut objects: Vec<Value> =
        serde_yaml::from_str(&OBJECTS.replace("HASH", namespace)).unwrap();
    for edit in edits
        .replace("ADMITTED", ADMITTED)
        .replace("SCOPE", namespace)
        .split_terminator("; ")
    {
        let (at, edit) = edit.split_once(' ').unwrap();
        let (path, value) = edit.split_once('=').unwrap();
        let (path, value): (FieldPath, _) =
            (path.parse().unwrap(), serde_yaml::from_str(value).unwrap());
        path.set(&mut objects[at.parse::<usize>().unwrap()], value, &scope)
            .unwrap();
    }
    for object in objects {
        state.apply(&Entry {
            revision: 0,
            at: Timestamp::MIN,
            kind: Kind::named(object["kind"].text()).unwrap(),
            deleted: false,
            object: Arc::new(object),
        });
    }
    Facts::of(&state, &scope)
}

#[rstest]
#[case::names_differ("1 ADMITTED", "1 ADMITTED", "same")]
#[case::false_or_missing("1 status.conditions[QuotaReserved].status='False'", "", "same")]
#[case::spelling(
    "1 ADMITTED; 1 status.admission.podSetAssignments[0].resourceUsage.cpu=1000m",
    "1 ADMITTED",
    "same"
)]
#[case::set_aside("1 status.conditions[PodsReady].status='True'", "", "same")]
#[case::either_may_win("1 ADMITTED", "2 ADMITTED", "diverged")]
#[case::only_ours(
    "2 ADMITTED",
    "",
    r#"reservation: Workload "b" has: status.conditions[QuotaReserved].status (not) True"#
)]
#[case::only_theirs(
    "",
    "1 ADMITTED",
    r#"reservation: the Workload of "a" has: status.conditions[QuotaReserved].status True"#
)]
#[case::charge(
    "1 ADMITTED; 1 status.admission.podSetAssignments[0].resourceUsage.cpu=2",
    "1 ADMITTED",
    r#"charge: the Workload of "a" has: status.admission.podSetAssignments[main].resourceUsage.cpu 1"#
)]
#[case::gone("", "2 kind=Event", r#"existence: Workload "b" does not exist "#)]
fn only_what_is_promised_is_compared(
    #[case] ours: &str,
    #[case] theirs: &str,
    #[case] expected: &str,
) {
    let seen = match facts("one", ours)
        .compare(&facts("two", theirs), &["pods-ready".to_owned()].into())
    {
        Comparison::Same => "same".to_owned(),
        Comparison::Diverged => "diverged".to_owned(),
        Comparison::Differs(it) => {
            let Some(Expectation::After(step)) = it.expectation else {
                panic!("{it:?}")
            };
            format!(
                "{}: {} {}",
                it.facet,
                step.text,
                step.table.concat().join(" ")
            )
        }
    };
    assert_eq!(seen, expected);
}

#[test]
fn a_stricter_schema_a_new_field_and_a_new_default_are_each_reported_once() {
    let crd = |properties: Value| {
        let schema = json!({"properties": {"spec": {"type": "object", "properties": properties}}});
        json!({"spec": {"names": {"kind": "LocalQueue"}, "versions": [{"name": "v1beta2", "schema": {"openAPIV3Schema": schema}}]}})
    };
    let old = crd(json!({"clusterQueue": {"type": "string"}}));
    let new = crd(json!({"clusterQueue": {"type": "string"}, "weight": {"type": "integer"}}));
    let mutations = mutations::all([&[&new], &[&old]]);
    let answers = |answer: fn(Value) -> schemas::Answer| {
        Vec::from_iter(mutations.iter().map(|it| answer(it.object["spec"].clone())))
    };
    let ours = answers(|mut spec| {
        spec["stopPolicy"] = json!("None");
        (spec["clusterQueue"].text().len() < 64)
            .then_some(spec)
            .ok_or("too long".to_owned())
    });
    let theirs = answers(|spec| {
        spec["weight"]
            .is_null()
            .then_some(spec)
            .ok_or("spec.weight is unknown".to_owned())
    });
    let found = schemas::differences(&mutations, &ours, &theirs);
    let found = found.iter().map(|(_, it)| {
        (
            it.facet.as_str(),
            matches!(it.expectation, Some(Expectation::Instead(_))),
        )
    });
    let expected = [
        ("default.LocalQueue.stopPolicy", false),
        ("refusal.LocalQueue.clusterQueue", false),
        ("refusal.LocalQueue.weight", true),
    ];
    assert_eq!(Vec::from_iter(found), expected);
}

#[test]
fn the_spelling_of_a_quantity_is_no_difference() {
    let differs = |ours, theirs| {
        super::facts::first_difference(
            "spec",
            &json!({"weight": [ours]}),
            &json!({"weight": [theirs]}),
        )
        .is_some()
    };
    assert!(!differs(json!(1), json!("1")));
    assert!(differs(json!(1), json!("2")) && differs(json!("a"), json!("b")));
}
