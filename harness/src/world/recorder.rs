//! Watches a scenario's objects and records every version of them.

#[cfg(test)]
mod restart_tests;

use std::{
    cell::RefCell,
    collections::BTreeMap,
    pin::pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::{StreamExt, future::try_join_all};
use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    client::{Api, ApiError, Change, Filter, Listing},
    process::FailureSignal,
    util::timeout::POLL,
};
use kueue_conformance_checks::{
    Kind, Object, Scope,
    history::{Entry, History, MAX_ENTRIES, State},
    kind,
};

/// Each revision of a gap costs a request, and in an existing cluster most revisions belong to
/// others.
const MAX_GAP_IN_EXISTING_CLUSTER: u64 = 500;

#[derive(Clone, Debug, thiserror::Error)]
pub enum RecorderError {
    #[error("the history of {kind} has a gap that cannot be filled: {cause}")]
    Gap { kind: &'static str, cause: String },
    #[error("the history has grown past {MAX_ENTRIES} writes")]
    TooLong,
    #[error("the watch of {0} does not catch up")]
    Behind(&'static str),
    #[error("cannot list {kind}: {cause}")]
    Unlisted { kind: &'static str, cause: String },
}

#[derive(Default)]
pub struct Recording {
    pub history: History,
    pub state: State,
    pub fault: Option<RecorderError>,
    progress: BTreeMap<Kind, Progress>,
    /// An existing cluster may keep events in a separate store, and may compact its history at any
    /// time.
    is_existing: bool,
}

#[derive(Clone, Copy, Default)]
struct Progress {
    /// The watch has delivered everything up to here.
    delivered: u64,
    /// A list at this revision showed nothing that the watch had not delivered.
    confirmed: u64,
}

pub struct Recorder {
    api: Api,
    scope: Scope,
    failure_signal: FailureSignal,
    recording: Shared,
    watches: RefCell<Vec<(KindWatch, AbortOnDropHandle<()>)>>,
}

#[derive(Clone)]
struct Shared {
    recording: Arc<Mutex<Recording>>,
    changed: watch::Sender<()>,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Recording> {
        self.recording
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn update(&self, change: impl FnOnce(&mut Recording)) {
        change(&mut self.lock());
        self.changed.send_replace(());
    }
}

/// Reads a recording from another task.
pub struct Follower(Shared, watch::Receiver<()>);

impl Follower {
    pub fn state(&mut self) -> State {
        self.1.mark_unchanged();
        self.0.lock().state.clone()
    }

    /// Returns once something was recorded after the last call of [`Self::state`].
    pub async fn changed(&mut self) {
        _ = self.1.changed().await;
    }

    /// Returns once this version of an object, or a later one, is recorded.
    pub async fn wait_for(&self, written: &Value) {
        let is_it = |entry: &Entry| {
            entry.revision >= written.revision() && entry.object.uid() == written.uid()
        };
        let mut changes = self.1.clone();
        _ = changes
            .wait_for(|()| self.0.lock().history.entries.iter().rev().any(is_it))
            .await;
    }
}

impl Recorder {
    pub fn follower(&self) -> Follower {
        Follower(self.recording.clone(), self.recording.changed.subscribe())
    }

    /// Starts a watch for each kind. `changed` fires on every change, and may be shared between
    /// recorders.
    pub async fn start(
        api: &Api,
        scope: &Scope,
        kinds: impl IntoIterator<Item = Kind>,
        changed: watch::Sender<()>,
        failure_signal: &FailureSignal,
        is_existing: bool,
    ) -> Result<Self, RecorderError> {
        let recording = Shared {
            recording: Arc::new(Mutex::new(Recording {
                is_existing,
                ..Recording::default()
            })),
            changed,
        };
        let recorder = Self {
            api: api.clone(),
            scope: scope.clone(),
            failure_signal: failure_signal.clone(),
            watches: RefCell::default(),
            recording,
        };
        try_join_all(kinds.into_iter().map(|kind| recorder.add(kind))).await?;
        Ok(recorder)
    }

    pub fn records(&self, kind: Kind) -> bool {
        self.watches.borrow().iter().any(|(it, _)| it.kind == kind)
    }

    /// Starts to record a kind.
    pub async fn add(&self, kind: Kind) -> Result<(), RecorderError> {
        let kind_watch = KindWatch {
            kind,
            api: self.api.clone(),
            filter: Filter::scope(&self.scope, kind),
            recording: self.recording.clone(),
        };
        kind_watch.apply_listing(kind_watch.list().await?);
        let task = (self.failure_signal).spawn("the recorder", kind_watch.clone().follow());
        self.watches.borrow_mut().push((kind_watch, task));
        Ok(())
    }

    pub fn read(&self) -> MutexGuard<'_, Recording> {
        self.recording.lock()
    }

    /// Waits until every write from before this call is recorded. Returns a revision up to which
    /// the history is complete for every kind.
    pub async fn catch_up(&self, limit: Duration) -> Result<u64, RecorderError> {
        // Events take no part in any invariant, and are slow to list.
        let mut kind_watches = Vec::from_iter(self.watches.borrow().iter().map(|it| it.0.clone()));
        kind_watches.retain(|it| it.kind != kind::EVENT);
        let revisions = try_join_all(kind_watches.iter().map(|it| it.catch_up(limit))).await?;
        Ok(revisions.into_iter().min().unwrap_or_default())
    }

    /// The history up to a revision.
    pub fn history(&self, through: u64) -> History {
        let mut history = self.read().history.clone();
        history.entries.retain(|entry| entry.revision <= through);
        history
    }
}

/// The recording of one kind.
#[derive(Clone)]
struct KindWatch {
    kind: Kind,
    api: Api,
    filter: Filter,
    recording: Shared,
}

impl KindWatch {
    async fn list(&self) -> Result<Listing, RecorderError> {
        let listed = self.api.list(self.kind, &self.filter).await;
        listed.map_err(|error| RecorderError::Unlisted {
            kind: self.kind.name,
            cause: error.to_string(),
        })
    }

    fn progress(&self) -> Progress {
        self.recording
            .lock()
            .progress
            .get(&self.kind)
            .copied()
            .unwrap_or_default()
    }

    async fn follow(self) {
        loop {
            let mut ended = self.watch().await;
            // A restarted API server cannot watch from before its start, but it can still list
            // those revisions from etcd.
            if is_expired(&ended) {
                ended = self.fill_gap().await;
                if let (true, Err(error)) = (is_expired(&ended), &ended) {
                    let gap = RecorderError::Gap {
                        kind: self.kind.name,
                        cause: error.to_string(),
                    };
                    return self
                        .recording
                        .update(|recording| recording.fault = Some(gap));
                }
            }
            if ended.is_err() {
                tokio::time::sleep(POLL).await;
            }
        }
    }

    async fn watch(&self) -> Result<(), ApiError> {
        let mut changes = pin!(
            self.api
                .watch(self.kind, &self.filter, self.progress().delivered)
                .await?
        );
        while let Some(change) = changes.next().await {
            let change = change?;
            self.recording.update(|recording| match change {
                Change::Written(object) => {
                    recording.add(self.kind, object.revision(), object, false)
                }
                Change::Deleted(object) => {
                    recording.add(self.kind, object.revision(), object, true)
                }
                Change::Bookmark(revision) => recording.advance(self.kind, revision),
            });
        }
        Ok(())
    }

    /// Reads every single revision, since an object may have come and gone between any two.
    async fn fill_gap(&self) -> Result<(), ApiError> {
        let now = self.api.list(self.kind, &self.filter).await?.revision;
        let Progress {
            delivered,
            confirmed,
        } = self.progress();
        let missed = delivered.max(confirmed) + 1..=now;
        if self.recording.lock().is_existing
            && now.saturating_sub(*missed.start()) > MAX_GAP_IN_EXISTING_CLUSTER
        {
            return Err(ApiError::Refused {
                code: 410,
                reason: "Expired".to_owned(),
                message: format!(
                    "the watch has expired, more than {MAX_GAP_IN_EXISTING_CLUSTER} revisions behind"
                ),
            });
        }
        for revision in missed {
            self.apply_listing(self.api.list_at(self.kind, &self.filter, revision).await?);
        }
        self.recording
            .update(|recording| recording.advance(self.kind, now));
        Ok(())
    }

    /// Records how a listing differs from what is known.
    fn apply_listing(&self, listing: Listing) {
        self.recording.update(|recording| {
            let gone: Vec<_> = recording
                .state
                .all(self.kind)
                .filter(|known| !is_listed(&listing, known))
                .cloned()
                .collect();
            for object in gone {
                recording.add(self.kind, listing.revision, object, true);
            }
            for object in listing.items {
                if recording
                    .state
                    .get(self.kind, &object.key())
                    .is_none_or(|known| known.revision() != object.revision())
                {
                    recording.add(self.kind, object.revision(), object, false);
                }
            }
            recording.advance(self.kind, listing.revision);
        });
    }

    async fn catch_up(&self, limit: Duration) -> Result<u64, RecorderError> {
        let listing = self.list().await?;
        let newest = listing
            .items
            .iter()
            .map(Object::revision)
            .max()
            .unwrap_or_default();
        let is_settled = || {
            let recording = self.recording.lock();
            let delivered = recording
                .progress
                .get(&self.kind)
                .is_some_and(|progress| progress.delivered >= newest);
            let deletions_seen = recording
                .state
                .all(self.kind)
                .all(|known| known.revision() > listing.revision || is_listed(&listing, known));
            recording.fault.is_some() || (delivered && deletions_seen)
        };
        let mut changed = self.recording.changed.subscribe();
        let settled = async { while !is_settled() && changed.changed().await.is_ok() {} };
        tokio::time::timeout(limit, settled)
            .await
            .map_err(|_| RecorderError::Behind(self.kind.name))?;
        let mut recording = self.recording.lock();
        recording.progress.entry(self.kind).or_default().confirmed = listing.revision;
        recording.fault.clone().map_or(Ok(listing.revision), Err)
    }
}

fn is_listed(listing: &Listing, object: &Value) -> bool {
    listing
        .items
        .iter()
        .any(|listed| listed.uid() == object.uid())
}

fn is_expired(outcome: &Result<(), ApiError>) -> bool {
    outcome
        .as_ref()
        .is_err_and(|error| error.code() == Some(410))
}

impl Recording {
    fn add(&mut self, kind: Kind, revision: u64, object: Value, deleted: bool) {
        if self.history.entries.len() >= MAX_ENTRIES {
            self.fault = Some(RecorderError::TooLong);
            return;
        }
        self.advance(kind, revision);
        // An event's revision may come from another store, and would then sort before the last
        // action or after all complete writes.
        let revision = if self.is_existing && kind == kind::EVENT {
            self.history
                .entries
                .last()
                .map_or(0, |entry| entry.revision)
        } else {
            revision
        };
        let entry = Entry {
            revision,
            at: Timestamp::now(),
            kind,
            deleted,
            object: Arc::new(object),
        };
        self.state.apply(&entry);
        let place = self
            .history
            .entries
            .partition_point(|known| known.revision <= revision);
        self.history.entries.insert(place, entry);
    }

    fn advance(&mut self, kind: Kind, revision: u64) {
        let progress = self.progress.entry(kind).or_default();
        progress.delivered = progress.delivered.max(revision);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn events_from_another_store_do_not_reorder_the_history_of_an_existing_cluster() {
        let mut recording = Recording {
            is_existing: true,
            ..Recording::default()
        };
        for (kind, revision) in [(kind::JOB, 50), (kind::EVENT, 9000), (kind::JOB, 51)] {
            recording.add(kind, revision, json!({}), false);
        }
        let entries = recording.history.entries.iter();
        let order: Vec<_> = entries.map(|entry| (entry.kind, entry.revision)).collect();
        assert_eq!(order, [(kind::JOB, 50), (kind::EVENT, 50), (kind::JOB, 51)]);
        assert_eq!(recording.progress[&kind::EVENT].delivered, 9000);
    }
}
