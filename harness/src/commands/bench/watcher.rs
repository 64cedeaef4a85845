//! Watches one kind without missing a write, and reconnects when needed.

use std::{collections::HashSet, time::Duration};

use futures::{StreamExt, stream::LocalBoxStream};
use serde_json::Value;

use super::{BenchError, objects::NAMESPACE, trial::Trial};
use crate::client::{Api, ApiError, Change, Filter};
use kueue_conformance_checks::{Kind, Object, describe_duration};

pub struct Watcher {
    api: Api,
    kind: Kind,
    revision: u64,
    changes: LocalBoxStream<'static, Result<Change, ApiError>>,
    timeout: Duration,
}

impl Watcher {
    pub async fn open(trial: &Trial<'_>, kind: Kind) -> Result<Self, BenchError> {
        let nothing = Filter::fields("metadata.name=none".to_owned()).within(NAMESPACE);
        let mut watcher = Self {
            api: trial.api().clone(),
            kind,
            revision: trial.api().list(kind, &nothing).await?.revision,
            changes: futures::stream::empty().boxed_local(),
            timeout: trial.cluster.timeouts.expectation(),
        };
        watcher.connect().await?;
        Ok(watcher)
    }

    async fn connect(&mut self) -> Result<(), ApiError> {
        let filter = Filter::namespace(NAMESPACE);
        let changes = self.api.watch(self.kind, &filter, self.revision).await?;
        self.changes = changes.boxed_local();
        Ok(())
    }

    /// Returns the next version of any object. `awaited` is used in the error on a timeout.
    pub async fn next(&mut self, awaited: &'static str) -> Result<Value, BenchError> {
        let timeout = self.timeout;
        let written = async {
            loop {
                match self.changes.next().await.transpose()? {
                    Some(Change::Written(object)) => {
                        self.revision = object.revision();
                        return Ok(object);
                    }
                    Some(Change::Deleted(object)) => self.revision = object.revision(),
                    Some(Change::Bookmark(revision)) => self.revision = revision,
                    // The API server closes the connection of a watcher that falls behind.
                    None => self.connect().await?,
                }
            }
        };
        let written = tokio::time::timeout(timeout, written).await;
        written.map_err(|_| BenchError::Stalled(describe_duration(timeout), awaited))?
    }

    /// Waits until this many different objects have been seen in the wanted state.
    pub async fn count(
        &mut self,
        count: usize,
        awaited: &'static str,
        is_wanted: impl Fn(&Value) -> bool,
    ) -> Result<(), BenchError> {
        let mut seen = HashSet::new();
        while seen.len() < count {
            let object = self.next(awaited).await?;
            seen.extend(is_wanted(&object).then(|| object.name().to_owned()));
        }
        Ok(())
    }
}
