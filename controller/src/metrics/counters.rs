//! The counters and histograms, which are updated when a Workload changes or the scheduler runs.

use std::time::Duration;

use jiff::Timestamp;
use kube::api::ObjectMeta;
use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use super::{
    Labels,
    transitions::{Series, Transition, Transitions},
};
use crate::{
    api::{Workload, conditions::ADMITTED},
    integrations::is_group_workload,
    runtime::Key,
};

type Counts = Family<Labels, Counter>;
type Histograms = Family<Labels, Histogram>;

pub struct Counters {
    attempts: Counts,
    attempt_seconds: Histograms,
    cluster_queues: Transitions,
    local_queues: Transitions,
    preempted: Counts,
    replaced_slices: Counts,
    admitted_in_cohort: Counts,
    gate_removal_seconds: Histograms,
    creation_seconds: Histograms,
    /// Those of each ClusterQueue, outside [`Self::cluster_queues`].
    series: Series,
}

impl Default for Counters {
    fn default() -> Self {
        let delays = || {
            Histograms::new_with_constructor(|| Histogram::new(exponential_buckets(0.01, 2.0, 15)))
        };
        Self {
            attempts: Family::default(),
            attempt_seconds: Histograms::new_with_constructor(|| {
                Histogram::new([
                    0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0,
                ])
            }),
            cluster_queues: Transitions::default(),
            local_queues: Transitions::default(),
            preempted: Family::default(),
            replaced_slices: Family::default(),
            admitted_in_cohort: Family::default(),
            gate_removal_seconds: delays(),
            creation_seconds: delays(),
            series: Series::default(),
        }
    }
}

fn seconds_since(time: Timestamp) -> f64 {
    Timestamp::now().duration_since(time).as_secs_f64().max(0.0)
}

impl Counters {
    /// Records a run of the scheduler that decided something.
    pub fn attempted(&self, reserved_any: bool, took: Duration) {
        let result = if reserved_any {
            "success"
        } else {
            "inadmissible"
        };
        let labels = vec![("result", result.to_owned())];
        self.attempts.get_or_create(&labels).inc();
        self.attempt_seconds
            .get_or_create(&labels)
            .observe(took.as_secs_f64());
    }

    pub fn in_cluster_queue(&self, queue: &str, transition: &Transition) {
        self.cluster_queues.record(
            &Key::cluster(queue),
            vec![("cluster_queue", queue.to_owned())],
            transition,
        );
    }

    pub fn in_local_queue(&self, queue: &Key, transition: &Transition) {
        let labels = vec![
            ("name", queue.name.to_string()),
            ("namespace", queue.namespace.to_string()),
        ];
        self.local_queues.record(queue, labels, transition);
    }

    pub fn admitted_under(&self, cohort: &str, priority_class: &str) {
        let labels = vec![
            ("cohort", cohort.to_owned()),
            ("priority_class", priority_class.to_owned()),
        ];
        self.admitted_in_cohort.get_or_create(&labels).inc();
    }

    pub fn preempted_by(&self, queue: &str, reason: &str) {
        let labels = vec![
            ("preempting_cluster_queue", queue.to_owned()),
            ("reason", reason.to_owned()),
        ];
        self.preempted
            .get_or_create(&self.series.track(&Key::cluster(queue), labels))
            .inc();
    }

    pub fn replaced_slice(&self, queue: &str) {
        let labels = vec![("cluster_queue", queue.to_owned())];
        self.replaced_slices
            .get_or_create(&self.series.track(&Key::cluster(queue), labels))
            .inc();
    }

    pub fn ungated(&self, gate: &str, workload: &Workload, pods: usize) {
        let (Some(admission), Some(admitted)) = (
            workload.reservation(),
            workload.status().conditions.if_true(ADMITTED),
        ) else {
            return;
        };
        let queue = &admission.cluster_queue;
        let labels = vec![
            ("name", gate.to_owned()),
            ("cluster_queue", queue.clone()),
            ("is_group", is_group_workload(workload).to_string()),
        ];
        let labels = self.series.track(&Key::cluster(queue), labels);
        for _ in 0..pods {
            self.gate_removal_seconds
                .get_or_create(&labels)
                .observe(seconds_since(admitted.last_transition_time.0));
        }
    }

    /// The Workload of a job that has been edited may be a later one, so it is left out.
    pub fn created_workload(&self, kind: &str, job: &ObjectMeta) {
        if let Some(created) = job
            .creation_timestamp
            .as_ref()
            .filter(|_| job.generation <= Some(1))
        {
            self.creation_seconds
                .get_or_create(&vec![("job_kind", kind.to_owned())])
                .observe(seconds_since(created.0));
        }
    }

    pub fn forget_queue(&self, queue: &str) {
        self.cluster_queues.forget(&Key::cluster(queue));
        for labels in self.series.take(&Key::cluster(queue)) {
            self.preempted.remove(&labels);
            self.replaced_slices.remove(&labels);
            self.gate_removal_seconds.remove(&labels);
        }
    }

    pub fn forget_local_queue(&self, queue: &Key) {
        self.local_queues.forget(queue);
    }

    pub(super) fn register(&self, registry: &mut Registry) {
        self.cluster_queues.register(registry);
        self.local_queues
            .register(registry.sub_registry_with_prefix("local_queue"));
        for (name, help, family) in [
            (
                "admission_attempts",
                "Runs of the scheduler that decided something",
                &self.attempts,
            ),
            ("preempted_workloads", "Preemptions", &self.preempted),
            (
                "replaced_workload_slices",
                "Slices that a larger one replaced",
                &self.replaced_slices,
            ),
            (
                "cohort_subtree_admitted_workloads",
                "Admissions under the cohort",
                &self.admitted_in_cohort,
            ),
        ] {
            registry.register(name, help, family.clone());
        }
        for (name, help, family) in [
            (
                "admission_attempt_duration_seconds",
                "Length of a run of the scheduler",
                &self.attempt_seconds,
            ),
            (
                "pod_scheduling_gate_removal_seconds",
                "Time from admission until a pod's gate is removed",
                &self.gate_removal_seconds,
            ),
            (
                "workload_creation_latency_seconds",
                "Time from a job's creation to its Workload's",
                &self.creation_seconds,
            ),
        ] {
            registry.register(name, help, family.clone());
        }
    }
}
