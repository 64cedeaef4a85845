//! Prometheus metrics, under the names that Kueue uses.
//!
//! The cache updates `counters` and `transitions` as things happen. The `gauges`, and those of
//! `local_queues` and `cohorts`, are computed from a snapshot of the cache at each scrape, so they
//! cost nothing in between and cannot go stale. `endpoint` serves both.

mod cohorts;
mod counters;
mod endpoint;
mod gauges;
mod local_queues;
mod transitions;

use std::sync::atomic::AtomicU64;

pub use cohorts::CohortSnapshot;
use counters::Counters;
pub use endpoint::router;
pub use gauges::QueueSnapshot;
pub use local_queues::LocalSnapshot;
use prometheus_client::{
    encoding::text::encode,
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};
pub use transitions::Transition;

type Labels = Vec<(&'static str, String)>;

#[derive(Default)]
pub struct Metrics {
    pub counters: Counters,
}

#[derive(Default)]
pub struct Snapshot {
    pub cluster_queues: Vec<QueueSnapshot>,
    pub local_queues: Vec<LocalSnapshot>,
    pub cohorts: Vec<CohortSnapshot>,
}

/// Registers a gauge, and returns the function that sets one of its series.
fn gauge(registry: &mut Registry, name: &str, help: &str) -> impl Fn(Labels, f64) + use<> {
    let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
    registry.register(name, help, family.clone());
    move |labels, value| _ = family.get_or_create(&labels).set(value)
}

impl Metrics {
    fn render(&self, snapshot: &Snapshot, with_resources: bool) -> Result<String, std::fmt::Error> {
        let mut registry = Registry::with_prefix("kueue");
        self.counters.register(&mut registry);
        gauges::register(&mut registry, &snapshot.cluster_queues, with_resources);
        local_queues::register(&mut registry, &snapshot.local_queues);
        cohorts::register(&mut registry, &snapshot.cohorts, &snapshot.cluster_queues);
        let mut text = String::new();
        encode(&mut text, &registry)?;
        Ok(as_prometheus_text(&text))
    }
}

/// Kueue has a gauge `finished_workloads` beside the counter `finished_workloads_total`. In
/// OpenMetrics both would be one family, so counters are declared as in Prometheus' older format.
fn as_prometheus_text(text: &str) -> String {
    let mut lines = Vec::from_iter(text.lines().filter(|it| *it != "# EOF").map(str::to_owned));
    for at in 1..lines.len() {
        let counter = lines[at]
            .strip_prefix("# TYPE ")
            .and_then(|it| it.strip_suffix(" counter"));
        if let Some(name) = counter.map(str::to_owned) {
            for line in &mut lines[at - 1..=at] {
                *line = line.replacen(&name, &format!("{name}_total"), 1);
            }
        }
    }
    lines.join("\n") + "\n"
}
