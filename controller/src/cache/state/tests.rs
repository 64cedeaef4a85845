//! Tests that feed objects to the cache through the stores, without reconcilers or an API server.

use std::{cell::Cell, sync::Arc};

use kube::{Client, Config};
use rstest::rstest;
use serde_json::{Value, json};

use crate::{
    admission_checks::samples::{decode, merged, pod_set},
    cache::{Cache, WorkQueues},
    config::Configuration,
    context::Context,
    runtime::{Key, Object, Recorder, Store, WriteFence, Writer},
};
use kueue_conformance_scheduler::Decision;

/// A cache with one ClusterQueue of 1 CPU that preempts. By default a Workload needs all of it.
struct Fixture {
    context: Arc<Context>,
    cache: Cache,
    version: Cell<u32>,
}

impl Fixture {
    fn new() -> Self {
        let unused = Config::new("http://127.0.0.1:0".parse().unwrap());
        let client = Client::try_from(unused).unwrap();
        let writer = Writer::new(client.clone(), 0.0, 0, WriteFence::new(false));
        let context = Arc::new(Context {
            cache: Default::default(),
            client,
            events: Recorder::new(writer.clone()).0,
            writer,
            config: Configuration::default(),
            server_version: Default::default(),
            metrics: Default::default(),
            stores: Default::default(),
        });
        let fixture = Self {
            cache: Cache::new(&context, WorkQueues::default()),
            context,
            version: Cell::new(0),
        };
        let stores = &fixture.context.stores;
        fixture.put(&stores.namespaces, json!({"metadata": {"name": "team"}}));
        fixture.put(
            &stores.flavors,
            json!({"metadata": {"name": "spot"}, "spec": {}}),
        );
        fixture.add_cluster_queue("pool", 1, json!({}));
        fixture.set_local_queue("main", "pool", "None");
        fixture
    }

    fn put<K: Object>(&self, store: &Store<K>, object: Value) {
        self.version.update(|version| version + 1);
        let version = json!({"metadata": {"resourceVersion": self.version.get().to_string()}});
        store.apply_response(decode(merged(object, version)));
    }

    fn add_cluster_queue(&self, name: &str, cpu: u32, more: Value) {
        let flavor = json!({"name": "spot", "resources": [{"name": "cpu", "nominalQuota": cpu}]});
        let spec = json!({
            "namespaceSelector": {},
            "preemption": {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"},
            "resourceGroups": [{"coveredResources": ["cpu"], "flavors": [flavor]}],
        });
        let queue = json!({"metadata": {"name": name}, "spec": merged(spec, more)});
        self.put(&self.context.stores.cluster_queues, queue);
    }

    fn set_local_queue(&self, name: &str, cluster_queue: &str, stop_policy: &str) {
        let queue = json!({
            "metadata": {"namespace": "team", "name": name},
            "spec": {"clusterQueue": cluster_queue, "stopPolicy": stop_policy},
        });
        self.put(&self.context.stores.local_queues, queue);
    }

    fn submit(&self, name: &str, queue: &str, priority: i32) {
        self.submit_for(1, name, queue, priority);
    }

    fn submit_for(&self, cpu: u32, name: &str, queue: &str, priority: i32) {
        let pods = pod_set("main", 1, json!({"requests": {"cpu": cpu.to_string()}}));
        let workload = json!({
            "metadata": {"namespace": "team", "name": name, "uid": name},
            "spec": {"queueName": queue, "priority": priority, "podSets": [pods]},
        });
        self.put(&self.context.stores.workloads, workload);
    }

    fn delete(&self, name: &str) {
        self.cache
            .change(|state| state.workload_changed(&Key::new("team", name), None));
    }

    fn state(&self, name: &str) -> &'static str {
        let view = self
            .cache
            .read(|state| state.workload(&Key::new("team", name)));
        let view = view.unwrap();
        match (view.decision.unwrap(), view.preempted) {
            (_, Some(_)) => "to be evicted",
            (Decision::Reserve(_) | Decision::Place(_), None) => "reserved",
            (Decision::Wait(_), None) => "waits",
        }
    }
}

#[rstest]
#[case::no_worker_has_it(false, ["waits", "reserved"])]
#[case::its_write_may_be_under_way(true, ["to be evicted", "waits"])]
#[tokio::test]
async fn a_preempted_reservation_is_dropped_only_if_it_cannot_have_been_written(
    #[case] is_being_written: bool,
    #[case] states: [&str; 2],
) {
    let fixture = Fixture::new();
    fixture.submit("low", "main", 1);
    assert_eq!(fixture.state("low"), "reserved");
    if is_being_written {
        fixture.cache.view_for_write(&Key::new("team", "low"));
    }
    fixture.submit("high", "main", 2);
    assert_eq!(["low", "high"].map(|name| fixture.state(name)), states);
}

#[tokio::test]
async fn a_reservation_made_after_an_exclusion_counts_as_possibly_written() {
    let (fixture, low) = (Fixture::new(), Key::new("team", "low"));
    fixture.submit("low", "main", 1);
    let workload = fixture.context.stores.workloads.get(&low).unwrap();
    fixture
        .cache
        .change(|state| state.exclude_from_scheduling(&workload));
    let decision = fixture.cache.view_for_write(&low).unwrap().decision;
    assert!(matches!(decision, Some(Decision::Reserve(_))));
    fixture.submit("high", "main", 2);
    assert_eq!(fixture.state("low"), "to be evicted");
}

#[tokio::test]
async fn a_later_reservation_is_dropped_too() {
    let fixture = Fixture::new();
    fixture.submit("low", "main", 1);
    fixture.submit("high", "main", 2);
    fixture.delete("high");
    assert_eq!(fixture.state("low"), "reserved");
    fixture.submit("high", "main", 2);
    assert_eq!(fixture.state("low"), "waits");
}

/// Each queue can fill its quota with the small Workload, or exceed it with one more large one.
#[tokio::test]
async fn queues_do_not_reclaim_and_borrow_forever() {
    let fixture = Fixture::new();
    let queues = Vec::from_iter((0..10).map(|number| format!("q{number}")));
    for queue in &queues {
        fixture.add_cluster_queue(queue, 20, json!({"cohortName": "all"}));
        fixture.set_local_queue(queue, queue, "None");
    }
    let mut names = Vec::new();
    for (count, priority, cpu) in [(7, 2, 3), (1, 0, 2)] {
        for (number, queue) in (0..count).flat_map(|at| queues.iter().map(move |it| (at, it))) {
            let name = format!("{queue}-{cpu}-{number}");
            fixture.submit_for(cpu, &name, queue, priority);
            names.push(name);
        }
    }
    assert!(
        names
            .iter()
            .all(|name| fixture.state(name) != "to be evicted")
    );
    let mut small = names.iter().filter(|name| name.contains("-2-"));
    assert!(small.any(|name| fixture.state(name) == "reserved"));
}

#[tokio::test]
async fn a_deactivated_workload_keeps_its_quota_while_reactivation_could_bring_it_back() {
    let fixture = Fixture::new();
    let condition = |kind| json!({"type": kind, "status": "True", "reason": "Any", "message": "", "lastTransitionTime": "2025-01-01T00:00:00Z"});
    let assignment =
        json!({"name": "main", "flavors": {"cpu": "spot"}, "resourceUsage": {"cpu": "1"}});
    let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "first", "uid": "job"});
    let deactivated = |status| {
        let pods = pod_set("main", 1, json!({"requests": {"cpu": "1"}}));
        json!({
            "metadata": {"namespace": "team", "name": "first", "ownerReferences": [owner]},
            "spec": {"queueName": "main", "active": false, "podSets": [pods]},
            "status": status,
        })
    };
    let workloads = &fixture.context.stores.workloads;
    let stopping = json!({
        "admission": {"clusterQueue": "pool", "podSetAssignments": [assignment]},
        "conditions": [condition("QuotaReserved"), condition("Evicted")],
    });
    fixture.put(workloads, deactivated(stopping));
    fixture.submit("next", "main", 0);
    assert_eq!(fixture.state("next"), "waits");
    fixture.put(
        workloads,
        deactivated(json!({"conditions": [condition("Evicted")]})),
    );
    assert_eq!(fixture.state("next"), "reserved");
}

#[tokio::test]
async fn a_webhook_can_store_a_namespace_while_the_scheduler_runs() {
    let fixture = Fixture::new();
    let namespaces = &fixture.context.stores.namespaces;
    fixture
        .cache
        .change(|_| fixture.put(namespaces, json!({"metadata": {"name": "new"}})));
    assert!(namespaces.named("new").is_some());
}

#[tokio::test]
async fn a_queue_that_was_stopped_meanwhile_does_not_get_the_workload_back() {
    let fixture = Fixture::new();
    fixture.set_local_queue("other", "pool", "None");
    fixture.submit("low", "other", 1);
    fixture.set_local_queue("other", "pool", "Hold");
    fixture.submit("high", "main", 2);
    fixture.delete("high");
    assert_eq!(fixture.state("low"), "waits");
}
