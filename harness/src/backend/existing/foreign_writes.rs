//! Counts other users' writes to Kueue's objects. Such a write can requeue a Workload that the
//! implementation had forgotten, and so hide a bug.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use futures::StreamExt;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    client::{Api, ApiError, Change, Filter},
    nodes::virtual_node::RETRY_DELAY,
    process::FailureSignal,
};
use kueue_conformance_checks::{Kind, Object, kind, label};

/// The kinds to watch. A ClusterQueue's status reflects its Workloads, so other users' namespaces
/// need not be read.
pub const WATCHED_KINDS: [Kind; 4] = [
    kind::CLUSTER_QUEUE,
    kind::FLAVOR,
    kind::COHORT,
    kind::ADMISSION_CHECK,
];

pub struct ForeignWrites {
    writes: Arc<AtomicU64>,
    _watches: Vec<AbortOnDropHandle<()>>,
}

impl ForeignWrites {
    pub async fn watch(
        api: &Api,
        run: &str,
        failure_signal: &FailureSignal,
    ) -> Result<Self, ApiError> {
        let others = Filter::labels(format!("{}!={run}", label::RUN));
        let (writes, mut watches) = (Arc::<AtomicU64>::default(), Vec::new());
        for kind in WATCHED_KINDS
            .into_iter()
            .filter(|kind| api.api_versions().serves(*kind))
        {
            let counter = WriteCounter {
                seen: api.list(kind, &others).await?.revision,
                api: api.clone(),
                others: others.clone(),
                writes: writes.clone(),
                kind,
            };
            watches.push(failure_signal.spawn("the watch of other users", counter.run()));
        }
        Ok(Self {
            writes,
            _watches: watches,
        })
    }

    /// Grows with every write by others, and whenever one may have been missed.
    pub fn writes(&self) -> u64 {
        self.writes.load(Ordering::SeqCst)
    }
}

struct WriteCounter {
    api: Api,
    kind: Kind,
    others: Filter,
    seen: u64,
    writes: Arc<AtomicU64>,
}

impl WriteCounter {
    async fn run(mut self) {
        loop {
            if self.count().await.is_err() {
                self.writes.fetch_add(1, Ordering::SeqCst);
                tokio::time::sleep(RETRY_DELAY).await;
                if let Ok(present) = self.api.list(self.kind, &self.others).await {
                    self.seen = present.revision;
                }
                self.writes.fetch_add(1, Ordering::SeqCst);
            }
        }
    }

    async fn count(&mut self) -> Result<(), ApiError> {
        let mut changes = pin!(self.api.watch(self.kind, &self.others, self.seen).await?);
        while let Some(change) = changes.next().await {
            self.seen = match change? {
                Change::Bookmark(revision) => revision,
                Change::Written(object) | Change::Deleted(object) => {
                    self.writes.fetch_add(1, Ordering::SeqCst);
                    object.revision()
                }
            };
        }
        Ok(())
    }
}
