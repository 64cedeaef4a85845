//! Prometheus metrics, under the names that Kueue uses.
//!
//! The cache updates `counters` as things happen, `gauges` are computed from a snapshot of the
//! cache at each scrape, and `endpoint` serves both.

mod counters;
mod endpoint;
mod gauges;

use std::sync::OnceLock;

use counters::Counters;
pub use endpoint::router;
pub use gauges::QueueSnapshot;
use prometheus_client::{encoding::text::encode, registry::Registry};

type Labels = Vec<(&'static str, String)>;
type Reader = Box<dyn Fn() -> Vec<QueueSnapshot> + Send + Sync>;

#[derive(Default)]
pub struct Metrics {
    pub counters: Counters,
    /// The source of the gauges. It is set only on the leader.
    queues: OnceLock<Reader>,
}

impl Metrics {
    /// Gauges are read at each scrape, so they cost nothing in between and cannot go stale.
    pub fn read_queues_with(
        &self,
        reader: impl Fn() -> Vec<QueueSnapshot> + Send + Sync + 'static,
    ) {
        self.queues.get_or_init(|| Box::new(reader));
    }

    fn render(&self, with_resources: bool) -> Result<String, std::fmt::Error> {
        let mut registry = Registry::with_prefix("kueue");
        self.counters.register(&mut registry);
        let snapshots = self.queues.get().map(|read| read()).unwrap_or_default();
        gauges::register(&mut registry, &snapshots, with_resources);
        let mut text = String::new();
        encode(&mut text, &registry).map(|()| text)
    }
}
