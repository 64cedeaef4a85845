//! Every version of a scenario's objects, in the order in which they were written.

mod state;
pub mod stored;
mod versions;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;
use serde_json::Value;

pub use state::State;
pub(crate) use versions::Versions;

use crate::{Kind, Object};

/// Bounds memory when an implementation writes without end.
pub const MAX_ENTRIES: usize = 100_000;

/// One write to one object.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The resource version of the write.
    pub revision: u64,
    /// When the harness saw the write.
    pub at: Timestamp,
    /// The kind of the object.
    pub kind: Kind,
    /// Whether the write removed the object.
    pub deleted: bool,
    /// The object after the write, or its last version if it was removed.
    pub object: Arc<Value>,
}

/// The writes to one scenario's objects on one cluster.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// The writes, sorted by revision.
    pub entries: Vec<Entry>,
    /// The revisions that the harness wrote itself.
    pub own_writes: BTreeSet<u64>,
    /// For each restart of the implementation, a revision up to which it must have seen every
    /// write.
    pub restarts: Vec<u64>,
    /// The revisions at which the queues had settled, so that the implementation had seen every write.
    /// They are not saved.
    pub settled: Vec<u64>,
    /// The objects that the harness created, as it sent them, by revision. They are not saved.
    pub submitted: BTreeMap<u64, Arc<Value>>,
}

/// One write, with the state that it led to.
pub struct Moment<'a> {
    /// The write.
    pub entry: &'a Entry,
    /// The same object before the write.
    pub previous: Option<&'a Value>,
    /// All objects after the write.
    pub state: &'a State,
    /// All entries up to and including this one.
    pub past: &'a [Entry],
}

/// The error with which a visitor stopped [`History::replay`].
#[derive(Debug)]
pub struct ReplayError<E = String> {
    /// When the harness saw that write.
    pub moment: Timestamp,
    /// What the visitor returned.
    pub error: E,
}

impl History {
    /// Calls `visit` for each write in order, and stops at its first error.
    pub fn replay<E>(
        &self,
        mut visit: impl FnMut(&Moment) -> Result<(), E>,
    ) -> Result<(), ReplayError<E>> {
        let mut state = State::default();
        for (at, entry) in self.entries.iter().enumerate() {
            let replaced = state.apply(entry);
            let previous = replaced
                .as_deref()
                .filter(|previous| previous.uid() == entry.object.uid());
            visit(&Moment {
                entry,
                previous,
                state: &state,
                past: &self.entries[..=at],
            })
            .map_err(|error| ReplayError {
                moment: entry.at,
                error,
            })?;
        }
        Ok(())
    }

    /// The latest revision before this one up to which the implementation must have seen every write.
    pub(crate) fn synced_before(&self, revision: u64) -> u64 {
        let marks = self.settled.iter().chain(&self.restarts).copied();
        marks.filter(|mark| *mark < revision).max().unwrap_or(0)
    }

    /// Whether the implementation restarted between two revisions.
    pub(crate) fn restarted_between(&self, earlier: u64, later: u64) -> bool {
        self.restarts
            .iter()
            .any(|known| (earlier..later).contains(known))
    }
}

impl Moment<'_> {
    /// The object, if this write created or changed one of that kind.
    pub(crate) fn written(&self, kind: Kind) -> Option<&Value> {
        (self.entry.kind == kind && !self.entry.deleted).then_some(&self.entry.object)
    }

    /// The Workload, if this write gave it a reservation or changed the one that it had.
    pub(crate) fn new_reservation(&self) -> Option<&Value> {
        self.written(crate::kind::WORKLOAD)
            .filter(|workload| gains_reservation(self.previous, workload))
    }
}

/// Whether a write that changed `previous` into `workload` added or changed a quota reservation.
/// Where its pods are placed is no part of that.
pub fn gains_reservation(previous: Option<&Value>, workload: &Value) -> bool {
    let is_same = |previous: &Value| {
        let admission = &workload["status"]["admission"];
        previous.is_reserved()
            && (admission.is_null() || is_same_quota(admission, &previous["status"]["admission"]))
            && (previous.is("QuotaReserved") || !workload.is("QuotaReserved"))
    };
    workload.is_reserved() && !previous.is_some_and(is_same)
}

fn is_same_quota(one: &Value, other: &Value) -> bool {
    let without_places = |admission: &Value| {
        let mut admission = admission.clone();
        let sets = admission
            .get_mut("podSetAssignments")
            .and_then(Value::as_array_mut);
        for set in sets.into_iter().flatten().filter_map(Value::as_object_mut) {
            set.remove("topologyAssignment");
            set.remove("delayedTopologyRequest");
        }
        admission
    };
    one == other || without_places(one) == without_places(other)
}
