//! The counters and histograms, which are updated when a Workload changes or the scheduler runs.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use jiff::Timestamp;
use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use super::Labels;
use crate::{
    api::{
        EvictionCount, Workload,
        conditions::{ADMITTED, EVICTED, PODS_READY, PREEMPTED, QUOTA_RESERVED, reason},
    },
    runtime::lock,
};

type Histograms = Family<Labels, Histogram>;

pub struct Counters {
    attempts: Family<Labels, Counter>,
    attempt_seconds: Histograms,
    reserved: Family<Labels, Counter>,
    admitted: Family<Labels, Counter>,
    evicted: Family<Labels, Counter>,
    preempted: Family<Labels, Counter>,
    reservation_wait: Histograms,
    admission_wait: Histograms,
    checks_wait: Histograms,
    ready_wait: Histograms,
    admitted_until_ready_wait: Histograms,
    /// The label sets in use for each ClusterQueue, so that they can be removed when it is deleted.
    series: Mutex<HashMap<String, Vec<Labels>>>,
}

impl Default for Counters {
    fn default() -> Self {
        let waits = || {
            Histograms::new_with_constructor(|| {
                Histogram::new([1.0].into_iter().chain(exponential_buckets(2.5, 2.0, 13)))
            })
        };
        Self {
            attempts: Family::default(),
            attempt_seconds: Histograms::new_with_constructor(|| {
                Histogram::new([
                    0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0,
                ])
            }),
            reserved: Family::default(),
            admitted: Family::default(),
            evicted: Family::default(),
            preempted: Family::default(),
            reservation_wait: waits(),
            admission_wait: waits(),
            checks_wait: waits(),
            ready_wait: waits(),
            admitted_until_ready_wait: waits(),
            series: Mutex::default(),
        }
    }
}

fn evictions(workload: &Workload) -> &[EvictionCount] {
    let stats = workload.status().scheduling_stats.as_ref();
    stats.map_or(&[], |stats| &stats.evictions)
}

/// Splits an eviction's reason from its underlying cause. Only a deactivation has the cause in its
/// condition. For other evictions it is taken from the eviction count that has increased.
fn reason_and_cause<'a>(written: &'a str, old: &Workload, new: &'a Workload) -> (&'a str, &'a str) {
    written.split_once("DueTo").unwrap_or_else(|| {
        let has_risen =
            |count: &&EvictionCount| count.reason == written && !evictions(old).contains(count);
        let risen = evictions(new).iter().find(has_risen);
        (written, risen.map_or("", |count| &count.underlying_cause))
    })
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

    /// Records a change of a Workload. `preemptor` is the ClusterQueue that preempts it, if any.
    pub fn changed(&self, old: &Workload, new: &Workload, preemptor: Option<&str>, now: Timestamp) {
        let Some(admission) = new.reservation().or(old.reservation()) else {
            return;
        };
        let (before, after) = (&old.status().conditions, &new.status().conditions);
        let gained = |kind| after.if_true(kind).filter(|_| !before.is_true(kind));
        let seconds_since = |time| now.duration_since(time).as_secs_f64().max(0.0);
        let class = new.spec.priority_class_ref.as_ref();
        let of_queue = |more: &[(&'static str, &str)]| {
            let class = class.map(|class| class.name.clone()).unwrap_or_default();
            let queue = ("cluster_queue", admission.cluster_queue.clone());
            let mut labels = vec![queue, ("priority_class", class)];
            labels.extend(more.iter().map(|(key, value)| (*key, (*value).to_owned())));
            self.track_series(&admission.cluster_queue, labels)
        };
        if gained(QUOTA_RESERVED).is_some() {
            let (labels, waited) = (of_queue(&[]), seconds_since(new.queued_since()));
            self.reserved.get_or_create(&labels).inc();
            self.reservation_wait.get_or_create(&labels).observe(waited);
        }
        if new.is_admitted() && !old.is_admitted() {
            let (labels, waited) = (of_queue(&[]), seconds_since(new.queued_since()));
            self.admitted.get_or_create(&labels).inc();
            self.admission_wait.get_or_create(&labels).observe(waited);
            let reserved = before.if_true(QUOTA_RESERVED);
            let waited = reserved.map_or(0.0, |since| seconds_since(since.last_transition_time.0));
            self.checks_wait.get_or_create(&labels).observe(waited);
        }
        // A recovery is not a start, and would count the whole run as a wait.
        if gained(PODS_READY).is_some_and(|ready| ready.reason == reason::STARTED) {
            let (labels, waited) = (of_queue(&[]), seconds_since(new.queued_since()));
            self.ready_wait.get_or_create(&labels).observe(waited);
            let admitted = after.if_true(ADMITTED);
            let waited = admitted.map_or(0.0, |since| seconds_since(since.last_transition_time.0));
            let histogram = self.admitted_until_ready_wait.get_or_create(&labels);
            histogram.observe(waited);
        }
        if let Some(eviction) = gained(EVICTED) {
            let (reason, cause) = reason_and_cause(&eviction.reason, old, new);
            let labels = of_queue(&[("reason", reason), ("underlying_cause", cause)]);
            self.evicted.get_or_create(&labels).inc();
        }
        if let (Some(preemption), Some(queue)) = (gained(PREEMPTED), preemptor) {
            let reason = ("reason", preemption.reason.clone());
            let labels = vec![("preempting_cluster_queue", queue.to_owned()), reason];
            self.preempted
                .get_or_create(&self.track_series(queue, labels))
                .inc();
        }
    }

    fn track_series(&self, queue: &str, labels: Labels) -> Labels {
        let mut series = lock(&self.series);
        let known = series.entry(queue.to_owned()).or_default();
        if !known.contains(&labels) {
            known.push(labels.clone());
        }
        labels
    }

    pub fn forget_queue(&self, queue: &str) {
        let series = lock(&self.series).remove(queue);
        for labels in series.unwrap_or_default() {
            for (_, _, family) in self.totals() {
                family.remove(&labels);
            }
            for (_, _, family) in self.durations() {
                family.remove(&labels);
            }
        }
    }

    fn totals(&self) -> [(&'static str, &'static str, &Family<Labels, Counter>); 5] {
        [
            (
                "admission_attempts",
                "Runs of the scheduler that decided something",
                &self.attempts,
            ),
            (
                "quota_reserved_workloads",
                "Reservations of quota",
                &self.reserved,
            ),
            ("admitted_workloads", "Admissions", &self.admitted),
            (
                "evicted_workloads",
                "Evictions of Workloads that held quota",
                &self.evicted,
            ),
            ("preempted_workloads", "Preemptions", &self.preempted),
        ]
    }

    fn durations(&self) -> [(&'static str, &'static str, &Histograms); 6] {
        [
            (
                "admission_attempt_duration_seconds",
                "Length of a run of the scheduler",
                &self.attempt_seconds,
            ),
            (
                "quota_reserved_wait_time_seconds",
                "Time from queueing to reservation",
                &self.reservation_wait,
            ),
            (
                "admission_wait_time_seconds",
                "Time from queueing to admission",
                &self.admission_wait,
            ),
            (
                "admission_checks_wait_time_seconds",
                "Time from reservation to admission",
                &self.checks_wait,
            ),
            (
                "ready_wait_time_seconds",
                "Time from queueing until the pods are first ready",
                &self.ready_wait,
            ),
            (
                "admitted_until_ready_wait_time_seconds",
                "Time from admission until the pods are first ready",
                &self.admitted_until_ready_wait,
            ),
        ]
    }

    pub(super) fn register(&self, registry: &mut Registry) {
        for (name, help, family) in self.totals() {
            registry.register(name, help, family.clone());
        }
        for (name, help, family) in self.durations() {
            registry.register(name, help, family.clone());
        }
    }
}
