//! Tests of conversion between v1beta1 and v1beta2.

use proptest::prelude::*;
use rstest::rstest;
use serde_json::{Value, json};

use super::convert::{SPELLING, convert};

const OLD: &str = "kueue.x-k8s.io/v1beta1";
const NEW: &str = "kueue.x-k8s.io/v1beta2";

fn object(version: &str, kind: &str, mut body: Value) -> Value {
    let envelope = json!({"apiVersion": version, "kind": kind, "metadata": {"name": "a"}});
    json_patch::merge(&mut body, &envelope);
    body
}

#[rstest]
#[case("ClusterQueue", json!({"spec": {"cohort": "c", "unheardOf": 1}}), json!({"spec": {"cohortName": "c", "unheardOf": 1}}))]
#[case("LocalQueue",
    json!({"status": {"flavorUsage": [1], "flavors": [2], "availableFlavors": [3]}}),
    json!({"status": {"flavorsUsage": [1], "flavorDetails": [2], "availableFlavors": [3]}}))]
#[case("Workload",
    json!({"spec": {"priorityClassName": "p", "priorityClassSource": "scheduling.k8s.io/priorityclass"}, "status": {"accumulatedPastExexcutionTimeSeconds": 4}}),
    json!({"spec": {"priorityClassRef": {"group": "scheduling.k8s.io", "kind": "PriorityClass", "name": "p"}}, "status": {"accumulatedPastExecutionTimeSeconds": 4}}))]
#[case("MultiKueueCluster", json!({"spec": {"kubeConfig": {"location": "s"}}}), json!({"spec": {"clusterSource": {"kubeConfig": {"location": "s"}}}}))]
#[case("Cohort", json!({"spec": {"parentName": "p"}}), json!({"spec": {"parentName": "p"}}))]
fn converts_both_ways(#[case] kind: &str, #[case] old: Value, #[case] new: Value) {
    let (old, new) = (object(OLD, kind, old), object(NEW, kind, new));
    assert_eq!(convert(old.clone(), NEW).unwrap(), new);
    assert_eq!(convert(new, OLD).unwrap(), old);
}

fn spelt_the_old_way() -> Value {
    let spec = json!({"admissionChecks": ["a"], "flavorFungibility": {"whenCanBorrow": "Borrow"}});
    object(OLD, "ClusterQueue", json!({ "spec": spec }))
}

/// The annotation is kept in clusters, so this exact text must stay readable.
#[test]
fn older_spellings_are_stored_in_the_usual_form_and_remembered() {
    let spelling = r#"{"admissionChecks":["a"],"admissionChecksStrategy":null,"flavorFungibility":{"whenCanBorrow":"Borrow"}}"#;
    let body = json!({
        "metadata": {"annotations": {"kueue-conformance/v1beta1-spelling.v1": spelling}},
        "spec": {"admissionChecksStrategy": {"admissionChecks": [{"name": "a"}]}, "flavorFungibility": {"whenCanBorrow": "MayStopSearch"}},
    });
    let stored = object(NEW, "ClusterQueue", body);
    let converted = convert(spelt_the_old_way(), NEW).unwrap();
    assert_eq!(converted["spec"], stored["spec"]);
    assert_eq!(convert(stored, OLD).unwrap(), spelt_the_old_way());
}

#[test]
fn a_remembered_spelling_never_hides_a_later_edit() {
    let mut stored = convert(spelt_the_old_way(), NEW).unwrap();
    let strategy = json!({"admissionChecks": [{"name": "a", "onFlavors": ["spot"]}]});
    stored["spec"]["admissionChecksStrategy"] = strategy.clone();
    let spec = convert(stored, OLD).unwrap()["spec"].take();
    assert_eq!(spec["admissionChecksStrategy"], strategy);
    assert_eq!(spec["admissionChecks"], Value::Null);
}

#[rstest]
#[case("not JSON")]
#[case("7")]
#[case(r#"{"cohort": "forged"}"#)]
fn a_damaged_spelling_is_ignored(#[case] spelling: &str) {
    let body =
        json!({"metadata": {"annotations": {SPELLING: spelling}}, "spec": {"cohortName": "c"}});
    let converted = convert(object(NEW, "ClusterQueue", body), OLD).unwrap();
    assert_eq!(converted["spec"], json!({"cohort": "c"}));
}

#[rstest]
#[case(object(OLD, "Workload", json!({})), "kueue.x-k8s.io/v1")]
#[case(json!(7), NEW)]
fn refuses_what_it_does_not_know(#[case] object: Value, #[case] version: &str) {
    assert!(convert(object, version).is_err());
}

/// Generates specs in which each field is absent or has one of the given values.
fn specs(fields: &[(&'static str, Value)]) -> impl Strategy<Value = Value> + use<> {
    let choices = fields.iter().map(|(name, values)| {
        let values = values.as_array().unwrap().clone();
        (Just(*name), prop::option::of(prop::sample::select(values)))
    });
    choices.collect::<Vec<_>>().prop_map(|chosen| {
        let present = chosen
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), value?)));
        Value::Object(present.collect())
    })
}

fn old_objects() -> impl Strategy<Value = Value> {
    let queues = specs(&[
        ("cohort", json!(["c"])),
        ("admissionChecks", json!([[], ["a"], ["b", "a", "b"]])),
        (
            "admissionChecksStrategy",
            json!([{"admissionChecks": [{"name": "a", "onFlavors": ["f"]}]}]),
        ),
        (
            "flavorFungibility",
            json!([{"whenCanBorrow": "Borrow", "whenCanPreempt": "Preempt"}, {"whenCanBorrow": "MayStopSearch"}]),
        ),
    ]);
    let workloads = specs(&[
        ("priorityClassName", json!(["p"])),
        (
            "priorityClassSource",
            json!(["", "kueue.x-k8s.io/workloadpriorityclass"]),
        ),
    ]);
    prop_oneof![
        queues.prop_map(|spec| object(OLD, "ClusterQueue", json!({ "spec": spec }))),
        workloads.prop_map(|spec| object(OLD, "Workload", json!({ "spec": spec }))),
    ]
}

proptest! {
    #[test]
    fn a_round_trip_loses_nothing(old in old_objects()) {
        let new = convert(old.clone(), NEW).unwrap();
        prop_assert_eq!(convert(new, OLD).unwrap(), old);
    }
}
