//! The counters and histograms of Workloads' transitions, for one kind of queue.

use std::{collections::HashMap, sync::Mutex};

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
        Condition, EvictionCount, Workload,
        conditions::{ADMITTED, EVICTED, FINISHED, PODS_READY, QUOTA_RESERVED, reason},
    },
    runtime::{Key, lock},
};

#[derive(Clone, Copy)]
enum Total {
    Reserved,
    Admitted,
    Evicted,
    Finished,
}

/// In the order of [`Total`].
const TOTALS: [(&str, &str); 4] = [
    ("quota_reserved_workloads", "Reservations of quota"),
    ("admitted_workloads", "Admissions"),
    (
        "evicted_workloads",
        "Evictions of Workloads that held quota",
    ),
    ("finished_workloads", "Workloads that have finished"),
];

#[derive(Clone, Copy)]
enum Wait {
    Reservation,
    Admission,
    Checks,
    Ready,
    AdmittedUntilReady,
}

/// In the order of [`Wait`].
const WAITS: [(&str, &str); 5] = [
    (
        "quota_reserved_wait_time_seconds",
        "Time from queueing to reservation",
    ),
    (
        "admission_wait_time_seconds",
        "Time from queueing to admission",
    ),
    (
        "admission_checks_wait_time_seconds",
        "Time from reservation to admission",
    ),
    (
        "ready_wait_time_seconds",
        "Time from queueing until the pods are first ready",
    ),
    (
        "admitted_until_ready_wait_time_seconds",
        "Time from admission until the pods are first ready",
    ),
];

/// What one change of a Workload adds to the metrics.
pub struct Transition {
    /// Each with the labels that it has beyond those of its queue and priority class.
    totals: Vec<(Total, Labels)>,
    waits: Vec<(Wait, f64)>,
    pub priority_class: String,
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

impl Transition {
    /// It is `None` for a change that is not counted.
    pub fn of(old: &Workload, new: &Workload, now: Timestamp) -> Option<Self> {
        let (before, after) = (&old.status().conditions, &new.status().conditions);
        let gained = |kind| after.if_true(kind).filter(|_| !before.is_true(kind));
        let seconds_since = |time| now.duration_since(time).as_secs_f64().max(0.0);
        let since =
            |it: Option<&Condition>| it.map_or(0.0, |it| seconds_since(it.last_transition_time.0));
        let (mut totals, mut waits, queued) =
            (Vec::new(), Vec::new(), seconds_since(new.queued_since()));
        if gained(QUOTA_RESERVED).is_some() {
            totals.push((Total::Reserved, Vec::new()));
            waits.push((Wait::Reservation, queued));
        }
        if new.is_admitted() && !old.is_admitted() {
            totals.push((Total::Admitted, Vec::new()));
            waits.extend([
                (Wait::Admission, queued),
                (Wait::Checks, since(before.if_true(QUOTA_RESERVED))),
            ]);
        }
        // A recovery is not a start, and would count the whole run as a wait.
        if gained(PODS_READY).is_some_and(|ready| ready.reason == reason::STARTED) {
            waits.extend([
                (Wait::Ready, queued),
                (Wait::AdmittedUntilReady, since(after.if_true(ADMITTED))),
            ]);
        }
        if let Some(eviction) =
            gained(EVICTED).filter(|_| old.has_reservation() || new.has_reservation())
        {
            let (reason, cause) = reason_and_cause(&eviction.reason, old, new);
            totals.push((
                Total::Evicted,
                vec![
                    ("reason", reason.to_owned()),
                    ("underlying_cause", cause.to_owned()),
                ],
            ));
        }
        totals.extend(gained(FINISHED).map(|_| (Total::Finished, Vec::new())));
        let class = new.spec.priority_class_ref.as_ref();
        (!totals.is_empty() || !waits.is_empty()).then(|| Self {
            totals,
            waits,
            priority_class: class.map(|it| it.name.clone()).unwrap_or_default(),
        })
    }

    pub fn is_admission(&self) -> bool {
        self.totals.iter().any(|it| matches!(it.0, Total::Admitted))
    }
}

/// The label sets in use for each queue, so that they can be removed with it.
#[derive(Default)]
pub struct Series(Mutex<HashMap<Key, Vec<Labels>>>);

impl Series {
    pub fn track(&self, queue: &Key, labels: Labels) -> Labels {
        let mut series = lock(&self.0);
        let known = series.entry(queue.clone()).or_default();
        if !known.contains(&labels) {
            known.push(labels.clone());
        }
        labels
    }

    pub fn take(&self, queue: &Key) -> Vec<Labels> {
        lock(&self.0).remove(queue).unwrap_or_default()
    }
}

pub struct Transitions {
    totals: [Family<Labels, Counter>; 4],
    waits: [Family<Labels, Histogram>; 5],
    series: Series,
}

impl Default for Transitions {
    fn default() -> Self {
        let buckets: fn() -> Histogram =
            || Histogram::new([1.0].into_iter().chain(exponential_buckets(2.5, 2.0, 13)));
        Self {
            totals: Default::default(),
            waits: std::array::from_fn(|_| Family::new_with_constructor(buckets)),
            series: Series::default(),
        }
    }
}

impl Transitions {
    pub fn record(&self, queue: &Key, mut labels: Labels, transition: &Transition) {
        labels.push(("priority_class", transition.priority_class.clone()));
        let labels = self.series.track(queue, labels);
        for (total, more) in &transition.totals {
            let labels = self.series.track(queue, [&labels[..], more].concat());
            self.totals[*total as usize].get_or_create(&labels).inc();
        }
        for (wait, seconds) in &transition.waits {
            self.waits[*wait as usize]
                .get_or_create(&labels)
                .observe(*seconds);
        }
    }

    pub fn forget(&self, queue: &Key) {
        for labels in self.series.take(queue) {
            self.totals.iter().for_each(|it| _ = it.remove(&labels));
            self.waits.iter().for_each(|it| _ = it.remove(&labels));
        }
    }

    pub fn register(&self, registry: &mut Registry) {
        for ((name, help), family) in TOTALS.into_iter().zip(&self.totals) {
            registry.register(name, help, family.clone());
        }
        for ((name, help), family) in WAITS.into_iter().zip(&self.waits) {
            registry.register(name, help, family.clone());
        }
    }
}
