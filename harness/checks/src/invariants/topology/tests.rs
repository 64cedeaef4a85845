//! Histories that break the invariants of topologies, beside ones that differ little and do not.

use rstest::rstest;
use serde_json::{Value, json};

use crate::{
    put,
    topology::{
        HOSTNAME,
        samples::{RACK, fleet, history, node, pod, workload},
    },
};

fn with(mut object: Value, path: &[&str], value: Value) -> Value {
    put(&mut object, path, value);
    object
}

fn on(name: &str, nodes: &[(&str, i64)]) -> Value {
    workload(name, json!({}), nodes)
}

fn in_a_rack(nodes: &[(&str, i64)]) -> Value {
    workload("a", json!({"required": RACK}), nodes)
}

fn in_pairs(nodes: &[(&str, i64)]) -> Value {
    workload(
        "a",
        json!({"podSetSliceRequiredTopology": HOSTNAME, "podSetSliceSize": 2}),
        nodes,
    )
}

fn tainted(effect: &str) -> Value {
    with(
        node("r1-n1"),
        &["spec", "taints"],
        json!([{"key": "repair", "effect": effect}]),
    )
}

fn miscounted() -> Value {
    let mut workload = on("a", &[("r1-n1", 2)]);
    workload["status"]["admission"]["podSetAssignments"][0]["count"] = json!(3);
    workload
}

#[rstest]
#[case::full(vec![on("a", &[("r1-n1", 2)]), on("b", &[("r1-n1", 1)])], "")]
#[case::overfull(vec![on("a", &[("r1-n1", 2)]), on("b", &[("r1-n1", 2)])], "r1-n1 then held 4 cpu, and has 3")]
#[case::beside_a_foreign_pod(vec![pod("x", "none", Some("r1-n1")), on("a", &[("r1-n1", 3)])], "then held 4 cpu")]
#[case::overfull_replacement(vec![on("a", &[("r1-n1", 2), ("r1-n2", 2)]), on("a", &[("r1-n1", 4)])], "then held 4 cpu")]
#[case::shrunk_under_it(vec![on("a", &[("r1-n1", 3), ("r1-n2", 1)]), with(node("r1-n1"), &["status", "allocatable", "cpu"], json!(1)), on("a", &[("r1-n1", 3), ("r2-n1", 1)])], "")]
#[case::one_rack(vec![in_a_rack(&[("r1-n1", 1), ("r1-n2", 1)])], "")]
#[case::two_racks(vec![in_a_rack(&[("r1-n1", 1), ("r2-n1", 1)])], "requires one rack, and is in r1 and r2")]
#[case::replaced_in_another_rack(vec![in_a_rack(&[("r1-n1", 1), ("r1-n2", 1)]), in_a_rack(&[("r1-n1", 1), ("r2-n2", 1)])], "requires one rack")]
#[case::whole_slices(vec![in_pairs(&[("r1-n1", 2), ("r2-n1", 2)])], "")]
#[case::broken_slices(vec![in_pairs(&[("r1-n1", 3), ("r2-n1", 1)])], "r1/r1-n1 has 3 of its pods")]
#[case::too_few_places(vec![miscounted()], "2 of its 3 pods have a place")]
#[case::unknown_node(vec![on("a", &[("r9-n9", 1)])], "r9-n9 has no node")]
#[case::cordoned(vec![with(node("r1-n1"), &["spec", "unschedulable"], json!(true)), on("a", &[("r1-n1", 1)])], "is cordoned")]
#[case::tainted(vec![tainted("NoSchedule"), on("a", &[("r1-n1", 1)])], "has the taint repair")]
#[case::only_disliked(vec![tainted("PreferNoSchedule"), on("a", &[("r1-n1", 1)])], "")]
#[case::tolerated_by_default(vec![with(node("r1-n1"), &["spec", "taints"], json!([{"key": "node.kubernetes.io/not-ready", "effect": "NoExecute"}])), on("a", &[("r1-n1", 1)])], "")]
#[case::bound_in_its_place(vec![on("a", &[("r1-n1", 1)]), pod("p", "a", Some("r1-n1"))], "")]
#[case::bound_elsewhere(vec![on("a", &[("r1-n1", 1)]), pod("p", "a", Some("r1-n2"))], "has 1 pods and 0 places")]
#[case::bound_twice(vec![on("a", &[("r1-n1", 1), ("r1-n2", 1)]), pod("p", "a", Some("r1-n1")), pod("q", "a", Some("r1-n1"))], "has 2 pods and 1 places")]
fn judges_placements(#[case] writes: Vec<Value>, #[case] expected: &str) {
    let history = history([fleet(), writes].concat());
    let checks = [
        super::room::check_history,
        super::domains::check_history,
        super::pinning::check_history,
    ];
    let seen = String::from_iter(
        checks
            .iter()
            .filter_map(|check| Some(check(&history).err()?.error)),
    );
    assert!(
        seen.contains(expected) && seen.is_empty() == expected.is_empty(),
        "{seen}"
    );
}

#[test]
fn a_change_of_a_node_may_not_have_been_seen_yet() {
    let mut history = history(
        [
            fleet(),
            vec![tainted("NoSchedule"), on("a", &[("r1-n1", 1)])],
        ]
        .concat(),
    );
    history.settled.truncate(fleet().len());
    assert!(super::domains::check_history(&history).is_ok());
}
