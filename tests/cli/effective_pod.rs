//! The controller against what a real API server makes of pods, and will not store.

use std::collections::BTreeSet;

use kueue_conformance_checks::kind;
use kueue_conformance_controller::{
    api::pod::PodSpecView, context::Stores, controllers::effective_pod,
};
use kueue_conformance_harness::{client::Write, util::version::PINNED};
use proptest::{
    collection::vec,
    option,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed, TestRunner},
};
use rstest::rstest;
use serde_json::{Value, from_value, json};

use crate::support::host::{ENDLESS, Host, eventually};

const CASES: u32 = 400;

/// The limits of each namespace's LimitRange.
fn limit_ranges() -> Vec<Value> {
    let defaults = json!({"type": "Container", "default": {"cpu": "2"}, "defaultRequest": {"cpu": "500m", "memory": "1Gi"}});
    vec![
        json!([]),
        json!([defaults]),
        json!([{"type": "Container", "defaultRequest": {"cpu": "250m"}}]),
        json!([{"type": "Container", "min": {"cpu": "500m"}, "max": {"cpu": "3", "memory": "4Gi"}}]),
        json!([{"type": "Container", "default": {"cpu": "2"}, "maxLimitRequestRatio": {"cpu": "3"}}]),
        json!([defaults, {"type": "Pod", "min": {"cpu": "1"}, "max": {"cpu": "4"}}]),
    ]
}

fn runtime_classes() -> [Value; 2] {
    let tolerations = json!([
        {"key": "sandbox", "operator": "Exists"},
        {"key": "node.kubernetes.io/not-ready", "value": "a", "effect": "NoExecute"},
    ]);
    [
        json!({"metadata": {"name": "heavy"}, "handler": "a", "overhead": {"podFixed": {"cpu": "750m", "memory": "64Mi"}}}),
        json!({"metadata": {"name": "placed"}, "handler": "a", "scheduling": {"nodeSelector": {"pool": "a"}, "tolerations": tolerations}}),
    ]
}

/// Drops the fields that are null.
fn pruned(object: Value) -> Value {
    let mut pruned = json!({});
    json_patch::merge(&mut pruned, &object);
    pruned
}

fn resources(
    requests: &'static [&'static str],
    limits: &'static [&'static str],
) -> impl Strategy<Value = Value> {
    let list = |cpu: &'static [&'static str], memory: &'static [&'static str]| {
        (option::of(select(cpu)), option::of(select(memory)))
            .prop_map(|(cpu, memory)| json!({"cpu": cpu, "memory": memory}))
    };
    (
        list(requests, &["512Mi", "2Gi"]),
        list(limits, &["2Gi", "3Gi"]),
    )
        .prop_map(|(requests, limits)| pruned(json!({"requests": requests, "limits": limits})))
}

fn containers(prefix: &'static str, least: usize, sidecars: bool) -> impl Strategy<Value = Value> {
    let container = (
        resources(&["500100u", "500m", "1", "1500m"], &["1", "2", "3"]),
        any::<bool>(),
    );
    vec(container, least..3).prop_map(move |drawn| {
        let container = |(index, (resources, restarts)): (usize, (Value, bool))| {
            let policy = (sidecars && restarts).then_some("Always");
            pruned(json!({"name": format!("{prefix}{index}"), "image": "none", "resources": resources, "restartPolicy": policy}))
        };
        drawn.into_iter().enumerate().map(container).collect()
    })
}

fn specs(has_newer_fields: bool) -> impl Strategy<Value = Value> {
    let tolerations = vec![
        json!({"operator": "Exists"}),
        json!({"operator": "Exists", "effect": "NoSchedule"}),
        json!({"key": "sandbox", "value": "a"}),
        json!({"key": "node.kubernetes.io/unreachable", "value": "a"}),
        json!({"key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoSchedule"}),
    ];
    let parts = (
        containers("main", 1, false),
        containers("init", 0, has_newer_fields),
        option::weighted(0.4, resources(&["4", "6"], &["4", "8"])),
        option::of(select(vec![
            "heavy", "heavy", "placed", "placed", "missing",
        ])),
        option::weighted(
            0.3,
            select(vec![
                json!({"pool": "a"}),
                json!({"pool": "b"}),
                json!({"zone": "a"}),
            ]),
        ),
        vec(select(tolerations), 0..3),
    );
    parts.prop_map(move |(main, init, own, class, selector, tolerations)| {
        pruned(json!({
            "containers": main, "initContainers": init, "resources": own.filter(|_| has_newer_fields),
            "runtimeClassName": class, "nodeSelector": selector, "tolerations": tolerations,
        }))
    })
}

/// The taints that a pod tolerates, of those that any toleration here is about. The API server
/// drops a toleration that another covers, so the lists themselves may differ.
fn tolerated(pod: &PodSpecView) -> BTreeSet<[&'static str; 3]> {
    let keys = [
        "other",
        "sandbox",
        "node.kubernetes.io/not-ready",
        "node.kubernetes.io/unreachable",
    ];
    let taints = keys.into_iter().flat_map(|key| {
        let with = move |value| ["NoSchedule", "NoExecute"].map(|effect| [key, value, effect]);
        ["a", "b"].into_iter().flat_map(with)
    });
    let is_tolerated = |taint: &[&str; 3]| {
        pod.tolerations.iter().any(|own| {
            let mut fields = [&own.key, &own.value, &own.effect].into_iter().zip(taint);
            fields.all(|(own, wanted)| own.as_deref().is_none_or(|own| own == *wanted))
        })
    };
    taints.filter(is_tolerated).collect()
}

/// Creates the namespaces and classes, and returns stores that hold them.
fn set_up(host: &Host) -> Stores {
    let stores = Stores::default();
    for class in runtime_classes() {
        let created = host.write(Write::Create, kind::RUNTIME_CLASS, class);
        stores
            .runtime_classes
            .apply_response(from_value(created).unwrap());
    }
    for (index, limits) in limit_ranges().into_iter().enumerate() {
        let name = format!("range-{index}");
        host.write(
            Write::Create,
            kind::NAMESPACE,
            json!({"metadata": {"name": name}}),
        );
        let range =
            json!({"metadata": {"name": "range", "namespace": name}, "spec": {"limits": limits}});
        let created = host.write(Write::Create, kind::LIMIT_RANGE, range);
        stores
            .limit_ranges
            .apply_response(from_value(created).unwrap());
        let plain = json!({"containers": [{"name": "main", "image": "none", "resources": {"limits": {"cpu": "2"}}}]});
        eventually("the namespace takes pods", || {
            dry_run(host, &name, &plain).ok()
        });
    }
    stores
}

fn dry_run(host: &Host, namespace: &str, spec: &Value) -> Result<PodSpecView, String> {
    let pod = json!({"metadata": {"name": "pod", "namespace": namespace}, "spec": spec});
    let answer = host
        .runtime
        .block_on(host.api.write(Write::DryRun, kind::POD, pod));
    let mut created = answer.map_err(|error| error.to_string())?;
    Ok(from_value(created["spec"].take()).unwrap())
}

#[rstest]
#[case::oldest(0, false)]
#[case::newest(PINNED.len() - 1, true)]
fn a_pod_is_charged_and_placed_as_it_is_created(
    #[case] pin: usize,
    #[case] has_newer_fields: bool,
) {
    let cluster = format!("Given a cluster at Kubernetes {}\n    And", PINNED[pin]);
    let host = Host::running(&ENDLESS.replace("Given", &cluster));
    let stores = set_up(&host);
    let created_count = std::cell::Cell::new(0);
    let mut runner = TestRunner::new(Config {
        cases: CASES,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    });
    let cases = (0..limit_ranges().len(), specs(has_newer_fields));
    let outcome = runner.run(&cases, |(index, spec)| {
        let namespace = format!("range-{index}");
        let predicted =
            effective_pod::as_created(from_value(spec.clone()).unwrap(), &namespace, &stores);
        match (predicted, dry_run(&host, &namespace, &spec)) {
            (Ok(predicted), Ok(created)) => {
                created_count.set(created_count.get() + 1);
                prop_assert_eq!(predicted.requests(), created.requests());
                prop_assert_eq!(tolerated(&predicted), tolerated(&created));
                prop_assert_eq!(predicted.node_selector, created.node_selector);
            }
            (Err(refusal), Ok(_)) => prop_assert!(false, "created, in spite of: {refusal}"),
            // How a pod's own resources must relate to its containers' differs between releases.
            (Ok(_), Err(refusal)) => prop_assert!(
                spec.get("resources").is_some() && refusal.contains("is invalid"),
                "refused: {refusal}"
            ),
            (Err(_), Err(_)) => {}
        }
        Ok(())
    });
    outcome.unwrap();
    assert!(
        created_count.get() > CASES / 4,
        "few pods were valid: {created_count:?}"
    );
}

#[test]
fn a_job_is_told_that_its_workload_is_too_large_to_store() {
    let host = Host::start();
    let namespace = host.list(kind::JOB)[0]["metadata"]["namespace"].clone();
    // This character takes one byte of a Job, which is stored as protobuf, and six of a Workload's JSON.
    let container = json!({"name": "main", "image": "none", "args": ["\u{1}".repeat(300_000)]});
    let job = json!({
        "metadata": {"name": "large", "namespace": namespace, "labels": {"kueue.x-k8s.io/queue-name": "team"}},
        "spec": {"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}},
    });
    host.write(Write::Create, kind::JOB, job);
    let event = host.wait_for(kind::EVENT, |event| event["reason"] == "WorkloadRefused");
    assert_eq!(event["involvedObject"]["name"], "large");
    assert!(
        event["message"].to_string().contains("too large"),
        "{event}"
    );
}
