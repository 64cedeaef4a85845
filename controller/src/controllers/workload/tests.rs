//! Tests that take a Job and its Workload through the planner, applying each write as the API
//! server would.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use rstest::rstest;
use serde_json::{Value, from_value, json};

use super::plan::{Missing, Planner, Write};
use crate::{
    api::{Workload, names},
    cache::WorkloadView,
    config::Configuration,
    context::Stores,
    integrations::{JobPatch, job::Job},
};
use kueue_conformance_scheduler::{
    Decision, FlavorResource, PodSetReservation, Preempted, PreemptionReason, Reservation,
};

struct Pair {
    job: Value,
    workload: Value,
    cluster_queue: Value,
    decision: Option<Decision>,
    preempted: bool,
    config: Configuration,
    stores: Stores,
    now: Timestamp,
}

impl Pair {
    fn new(job_changes: Value) -> Self {
        let stores = Stores::default();
        let flavor = json!({"metadata": {"name": "spot", "resourceVersion": "1"}, "spec": {"nodeLabels": {"pool": "spot"}, "tolerations": [{"key": "spot", "operator": "Exists"}]}});
        stores.flavors.apply_response(from_value(flavor).unwrap());
        let mut job = json!({
            "metadata": {"name": "train", "namespace": "team", "uid": "uid-1", "labels": {names::QUEUE_LABEL: "main"}},
            "spec": {"suspend": true, "parallelism": 6, "completions": 6, "template": {
                "metadata": {"labels": {"job-name": "train"}},
                "spec": {"containers": [{"name": "main"}]},
            }},
        });
        json_patch::merge(&mut job, &job_changes);
        let cluster_queue = json!({"metadata": {"name": "pool"}, "spec": {}});
        let now = Timestamp::from_second(1000).unwrap();
        Self {
            job,
            workload: Value::Null,
            cluster_queue,
            decision: None,
            preempted: false,
            config: Configuration::default(),
            stores,
            now,
        }
    }

    fn running(job_changes: Value, pods: i32) -> Self {
        let mut pair = Self::new(job_changes);
        pair.settle();
        assert_eq!(pair.reserve(pods), ["status", "job"]);
        pair.edit_job(json!({"status": {"active": pods, "startTime": "1970-01-01T00:16:40Z"}}));
        pair
    }

    fn view(&self) -> Option<WorkloadView> {
        let workload: Option<Arc<Workload>> = from_value(self.workload.clone()).unwrap();
        let order = Preempted {
            by: crate::runtime::Key::new("team", "other"),
            by_queue: "pool".into(),
            reason: PreemptionReason::WithinQueue,
        };
        Some(WorkloadView {
            workload: workload?,
            local_queue: from_value(json!({"metadata": {}, "spec": {"clusterQueue": "pool"}}))
                .unwrap(),
            cluster_queue: from_value(self.cluster_queue.clone()).unwrap(),
            decision: self.decision.clone(),
            requests: None,
            preempted: self.preempted.then_some((order, None)),
        })
    }

    fn plan(&self) -> Result<Option<Write>, Missing> {
        let (planner, job) = (
            Planner::new(&self.stores, &self.config, self.now),
            from_value::<Job>(self.job.clone()).unwrap(),
        );
        let plan = self.view().map_or_else(
            || planner.plan_without_workload(&job),
            |view| planner.plan_with_workload(&job, &view),
        );
        Ok(plan?.map(|step| step.write))
    }

    fn apply(&mut self, write: Write) -> &'static str {
        let (object, patch, name) = match write {
            Write::Create(workload) => (&mut self.workload, json!(workload), "create"),
            Write::Patch(patch) => (&mut self.workload, patch, "patch"),
            Write::Status(status) => {
                self.workload["status"] = Value::Null;
                (&mut self.workload, json!({"status": status}), "status")
            }
            Write::DropFinalizer => (
                &mut self.workload,
                json!({"metadata": {"finalizers": null}}),
                "finalizer",
            ),
            Write::Delete => (&mut self.workload, Value::Null, "delete"),
            Write::Job(mut write) => match write.patches.remove(0).1 {
                JobPatch::Object(patch) => (&mut self.job, patch, "job"),
                JobPatch::Status(patch) => (&mut self.job, patch, "job status"),
                JobPatch::Delete => unreachable!("retention is off"),
            },
            Write::Warn(event) => unreachable!("{event:?}"),
        };
        json_patch::merge(object, &patch);
        name
    }

    /// The writes made until nothing is left to do.
    fn settle(&mut self) -> Vec<&'static str> {
        let mut writes = Vec::new();
        while let Some(write) = self.plan().unwrap() {
            writes.push(self.apply(write));
            self.decision = None;
            assert!(writes.len() < 20, "does not settle: {writes:?}");
        }
        writes
    }

    fn reserve(&mut self, count: i32) -> Vec<&'static str> {
        let amounts = vec![(
            FlavorResource {
                flavor: "spot".into(),
                resource: "cpu".into(),
            },
            1000 * i128::from(count),
        )];
        let reservation = Reservation {
            queue: "pool".into(),
            pod_sets: vec![PodSetReservation {
                topology: kueue_conformance_scheduler::TopologyDecision::None,
                name: "main".into(),
                count,
                amounts,
            }],
        };
        self.decision = Some(Decision::Reserve(Arc::new(reservation)));
        self.settle()
    }

    fn edit_job(&mut self, patch: Value) -> Vec<&'static str> {
        json_patch::merge(&mut self.job, &patch);
        self.settle()
    }

    fn edit_workload(&mut self, patch: Value) -> Vec<&'static str> {
        json_patch::merge(&mut self.workload, &patch);
        self.settle()
    }

    fn wait(&mut self, seconds: i64) -> Vec<&'static str> {
        self.now += SignedDuration::from_secs(seconds);
        self.settle()
    }

    fn condition(&self, kind: &str) -> String {
        let view = self.view().unwrap();
        view.workload
            .status()
            .conditions
            .get(kind)
            .map_or("absent".into(), |condition| {
                format!("{}/{}", condition.status, condition.reason)
            })
    }

    fn with_check() -> Self {
        let mut pair = Self::new(json!({}));
        pair.cluster_queue["spec"] =
            json!({"admissionChecksStrategy": {"admissionChecks": [{"name": "capacity"}]}});
        pair.settle();
        assert_eq!(pair.reserve(6), ["status"]);
        pair
    }

    fn set_check(&mut self, fields: Value) -> Vec<&'static str> {
        json_patch::merge(&mut self.workload["status"]["admissionChecks"][0], &fields);
        self.settle()
    }
}

fn shrinkable() -> Value {
    let annotations = json!({names::MIN_PARALLELISM_ANNOTATION: "2", names::COMPLETIONS_EQUAL_PARALLELISM_ANNOTATION: "true"});
    json!({"metadata": {"annotations": annotations}, "spec": {"completionMode": "Indexed"}})
}

#[test]
fn a_job_costs_five_writes_from_creation_to_its_end() {
    let mut pair = Pair::new(json!({}));
    assert_eq!(pair.settle(), ["create"]);
    assert_eq!(pair.workload["metadata"]["name"], "job-train-a6870");
    assert_eq!(pair.reserve(6), ["status", "job"]);
    assert_eq!(
        pair.job["spec"]["template"]["spec"]["nodeSelector"],
        json!({"pool": "spot"})
    );
    assert_eq!(
        pair.edit_job(json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}})),
        ["status", "finalizer"]
    );
    assert_eq!(pair.condition("Finished"), "True/Succeeded");
}

#[test]
fn eviction_restores_the_job_and_frees_quota_only_when_its_pods_are_gone() {
    let mut pair = Pair::running(shrinkable(), 3);
    assert_eq!(
        [
            &pair.job["spec"]["parallelism"],
            &pair.job["spec"]["completions"]
        ],
        [3, 3]
    );
    pair.preempted = true;
    assert_eq!(pair.settle(), ["status", "job", "job status", "job"]);
    let spec = &pair.job["spec"];
    assert_eq!([&spec["parallelism"], &spec["completions"]], [6, 6]);
    assert_eq!(
        spec["template"]["metadata"]["labels"],
        json!({"job-name": "train"})
    );
    assert_eq!(
        [
            &spec["template"]["spec"]["nodeSelector"],
            &spec["template"]["spec"]["tolerations"]
        ],
        [&json!({}), &json!([])]
    );
    assert_eq!(pair.condition("QuotaReserved"), "True/QuotaReserved");
    assert_eq!(pair.edit_job(json!({"status": {"active": 0}})), ["status"]);
    assert_eq!(
        ["QuotaReserved", "Admitted", "Requeued"].map(|kind| pair.condition(kind)),
        ["False/Pending", "False/NoReservation", "True/Preempted"]
    );
}

#[rstest]
#[case::shrunk(shrinkable(), 3, json!({"completedIndexes": "1"}), 2)]
#[case::failed_index(json!({"spec": {"completionMode": "Indexed"}}), 6, json!({"completedIndexes": "0-1", "failedIndexes": "5"}), 3)]
#[case::more_to_do(json!({"spec": {"completions": 9}}), 6, json!({"succeeded": 3}), 6)]
#[case::few_completions(json!({"spec": {"completions": 3}}), 3, json!({"succeeded": 1}), 2)]
fn ended_pods_give_their_quota_back(
    #[case] job: Value,
    #[case] pods: i32,
    #[case] status: Value,
    #[case] needed: i32,
) {
    let mut pair = Pair::running(job, pods);
    pair.edit_job(json!({"status": status}));
    let workload = pair.view().unwrap().workload;
    assert_eq!(workload.pods_needed(&workload.spec.pod_sets[0]), needed);
}

#[test]
fn a_job_unsuspended_by_hand_is_stopped() {
    let mut pair = Pair::new(json!({}));
    pair.settle();
    pair.edit_job(json!({"spec": {"suspend": false}}));
    assert_eq!(pair.job["spec"]["suspend"], true);
}

#[test]
fn a_changed_job_updates_a_pending_workload_and_replaces_an_admitted_one() {
    let mut pending = Pair::new(json!({}));
    pending.settle();
    assert_eq!(
        pending.edit_job(json!({"spec": {"parallelism": 2}})),
        ["patch"]
    );
    assert_eq!(pending.workload["spec"]["podSets"][0]["count"], 2);

    let mut running = Pair::running(json!({}), 6);
    assert_eq!(
        running.edit_job(json!({"spec": {"parallelism": 2}})),
        ["job", "job status", "job", "finalizer", "delete"]
    );
    assert_eq!(
        running.edit_job(json!({"status": {"active": 0}})),
        ["create"]
    );
}

#[rstest]
#[case(json!({"resources": {"requests": {"cpu": 1}}}), true)]
#[case(json!({"resources": {"requests": {"cpu": "1000m"}, "limits": {}}, "env": [], "image": ""}), true)]
#[case(json!({"resources": {"requests": {"cpu": "1001m"}}}), false)]
#[case(json!({"resources": {}}), false)]
fn a_prebuilt_workload_is_compared_by_meaning(#[case] container: Value, #[case] adopted: bool) {
    let mut pair = Pair::new(json!({
        "metadata": {"labels": {names::PREBUILT_WORKLOAD: "by-hand"}},
        "spec": {"template": {"spec": {"containers": [{"resources": {"requests": {"cpu": "1"}}}]}}},
    }));
    let pod_set = json!({"count": 6, "template": {"spec": {"containers": [container]}}});
    pair.edit_workload(json!({"metadata": {"name": "by-hand"}, "spec": {"queueName": "main", "podSets": [pod_set]}}));
    assert_eq!(
        pair.condition("Finished"),
        if adopted { "absent" } else { "True/OutOfSync" }
    );
}

#[test]
fn a_selector_that_contradicts_the_flavor_fails_the_start() {
    let mut pair =
        Pair::new(json!({"spec": {"template": {"spec": {"nodeSelector": {"pool": "other"}}}}}));
    pair.settle();
    pair.reserve(6);
    assert_eq!(
        (
            pair.condition("Finished").as_str(),
            &pair.job["spec"]["suspend"]
        ),
        ("True/FailedToStart", &json!(true))
    );
}

#[test]
fn no_workload_is_made_for_a_missing_priority_class() {
    let pair = Pair::new(json!({"metadata": {"labels": {names::PRIORITY_CLASS_LABEL: "gold"}}}));
    assert_eq!(
        pair.plan().unwrap_err(),
        Missing("WorkloadPriorityClass gold".into())
    );
}

#[test]
fn a_check_that_asks_for_a_retry_delays_the_next_reservation() {
    let mut pair = Pair::with_check();
    pair.set_check(json!({"state": "Retry", "requeueAfterSeconds": 30}));
    assert_eq!(
        pair.workload["status"]["admissionChecks"][0]["retryCount"],
        1
    );
    pair.wait(29);
    assert_eq!(pair.condition("Requeued"), "False/AdmissionCheck");
    pair.wait(1);
    assert_eq!(pair.condition("Requeued"), "True/BackoffFinished");
}

#[test]
fn a_rejected_workload_can_be_reactivated_and_admitted() {
    let mut pair = Pair::with_check();
    pair.set_check(json!({"state": "Rejected"}));
    assert_eq!(
        (
            pair.condition("Evicted").as_str(),
            &pair.workload["spec"]["active"]
        ),
        ("True/DeactivatedDueToAdmissionCheck", &json!(false))
    );
    pair.edit_workload(json!({"spec": {"active": true}}));
    assert_eq!(pair.condition("Requeued"), "True/Reactivated");
    assert_eq!(pair.reserve(6), ["status"]);
    assert_eq!(pair.set_check(json!({"state": "Ready"})), ["status", "job"]);
}

#[test]
fn execution_time_adds_up_over_admissions() {
    let mut pair = Pair::running(
        json!({"metadata": {"labels": {names::MAX_EXECUTION_TIME_LABEL: "10"}}}),
        6,
    );
    pair.wait(6);
    pair.edit_workload(json!({"spec": {"active": false}}));
    pair.edit_job(json!({"status": {"active": 0}}));
    pair.wait(100);
    pair.edit_workload(json!({"spec": {"active": true}}));
    pair.reserve(6);
    assert!(pair.wait(3).is_empty());
    pair.wait(1);
    assert_eq!(
        pair.condition("Evicted"),
        "True/DeactivatedDueToMaximumExecutionTimeExceeded"
    );
}

#[rstest]
#[case::still_deactivated(false)]
#[case::reactivated_after_its_eviction(true)]
fn a_deactivated_workload_without_an_owner_loses_its_reservation(#[case] is_active: bool) {
    let mut pair = Pair::running(json!({}), 6);
    pair.workload["metadata"]["ownerReferences"] = Value::Null;
    for active in [false, is_active] {
        pair.workload["spec"]["active"] = json!(active);
        let planner = Planner::new(&pair.stores, &pair.config, pair.now);
        let step = planner.plan_without_job(&pair.view().unwrap());
        if let Some(step) = step {
            pair.apply(step.write);
        }
    }
    assert!(!pair.view().unwrap().workload.has_reservation());
}

#[test]
fn pods_that_never_get_ready_back_off_and_then_deactivate() {
    let mut pair = Pair::new(json!({}));
    let wait = json!({"timeout": "10s", "requeuingStrategy": {"backoffLimitCount": 2, "backoffBaseSeconds": 5}});
    pair.config.wait_for_pods_ready = from_value(wait).unwrap();
    pair.settle();
    for backoff in [5, 10] {
        pair.reserve(6);
        pair.wait(10);
        pair.wait(backoff - 1);
        assert_eq!(pair.condition("Requeued"), "False/PodsReadyTimeout");
        pair.wait(1);
        assert_eq!(pair.condition("Requeued"), "True/BackoffFinished");
    }
    pair.reserve(6);
    pair.wait(10);
    assert_eq!(
        pair.condition("Evicted"),
        "True/DeactivatedDueToRequeuingLimitExceeded"
    );
}
