//! A history's writes, looked up by object.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Entry, History, gains_reservation};
use crate::{Kind, Object, kind};

/// The versions of each object, oldest first.
pub struct Versions<'a> {
    pub history: &'a History,
    by_uid: BTreeMap<&'a str, Vec<&'a Entry>>,
}

impl<'a> Versions<'a> {
    pub fn new(history: &'a History) -> Self {
        let mut by_uid = BTreeMap::<_, Vec<_>>::new();
        for entry in &history.entries {
            by_uid.entry(entry.object.uid()).or_default().push(entry);
        }
        Self { history, by_uid }
    }

    pub fn of(&self, object: &Value) -> &[&'a Entry] {
        self.by_uid.get(object.uid()).map_or(&[], Vec::as_slice)
    }

    /// The revision at which the object was first seen.
    pub fn created(&self, object: &Value) -> u64 {
        self.of(object).first().map_or(0, |entry| entry.revision)
    }

    /// The write that gave a Workload its latest reservation.
    pub fn last_reservation(&self, workload: &Value) -> Option<&'a Entry> {
        let mut pairs = self.of(workload).windows(2);
        Some(pairs.rfind(|pair| gains_reservation(Some(&pair[0].object), &pair[1].object))?[1])
    }

    /// Whether an object of one of these kinds was created, removed or given another spec after the
    /// revision.
    pub fn edited_since(&self, kinds: &[Kind], revision: u64) -> bool {
        let mut later = self
            .history
            .entries
            .iter()
            .rev()
            .take_while(|entry| entry.revision > revision);
        later.any(|entry| kinds.contains(&entry.kind) && self.is_edit(entry))
    }

    /// Whether a decision that was written at this revision may rest on an older version of an object
    /// of these kinds, or one has changed since.
    pub fn may_be_outdated(&self, kinds: &[Kind], revision: u64) -> bool {
        let synced = self.history.synced_before(revision);
        let later = self.history.entries.iter().rev();
        later
            .take_while(|entry| entry.revision > synced)
            .filter(|entry| entry.revision > revision || !self.is_creation(entry))
            .any(|entry| kinds.contains(&entry.kind) && self.is_edit(entry))
    }

    pub fn is_creation(&self, entry: &Entry) -> bool {
        self.created(&entry.object) == entry.revision
    }

    /// The version of the same object that a write replaced.
    pub fn before(&self, entry: &Entry) -> Option<&'a Entry> {
        let all = self.of(&entry.object);
        all[..all.partition_point(|it| it.revision < entry.revision)]
            .last()
            .copied()
    }

    /// The versions of every object of a kind, one list for each object.
    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &[&'a Entry]> {
        let all = self.by_uid.values().map(Vec::as_slice);
        all.filter(move |versions| versions.first().is_some_and(|it| it.kind == kind))
    }

    /// The object as the scenario sent it, before any webhook.
    pub fn submitted(&self, object: &Value) -> Option<&'a Value> {
        Some(self.history.submitted.get(&self.created(object))?)
    }

    /// Whether the scenario has changed what `part` reads, since it created the object.
    pub fn user_changed<T: PartialEq>(
        &self,
        object: &Value,
        part: impl Fn(&'a Value) -> T,
    ) -> bool {
        self.of(object).windows(2).any(|pair| {
            self.history.own_writes.contains(&pair[1].revision)
                && part(&pair[0].object) != part(&pair[1].object)
        })
    }

    /// Whether the write creates or deletes its object, or changes more than its status and finalizers.
    pub fn is_edit(&self, entry: &Entry) -> bool {
        let old = self.before(entry).map_or(&Value::Null, |it| &it.object);
        let new = &*entry.object;
        if entry.kind == kind::NAMESPACE {
            return old["metadata"]["labels"] != new["metadata"]["labels"];
        }
        let fields = new
            .as_object()
            .into_iter()
            .chain(old.as_object())
            .flat_map(|fields| fields.keys());
        let mut content = fields.filter(|name| !["metadata", "status"].contains(&name.as_str()));
        entry.deleted
            || new.is_terminating() != old.is_terminating()
            || content.any(|name| old[name] != new[name])
    }
}
