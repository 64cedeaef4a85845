//! A history's writes, looked up by object.

use std::collections::HashMap;

use serde_json::Value;

use super::{Entry, History, gains_reservation};
use crate::{Kind, Object};

/// The versions of each object, oldest first.
pub struct Versions<'a> {
    pub history: &'a History,
    by_uid: HashMap<&'a str, Vec<&'a Entry>>,
}

impl<'a> Versions<'a> {
    pub fn new(history: &'a History) -> Self {
        let mut by_uid = HashMap::<_, Vec<_>>::new();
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

    /// Whether an object of one of these kinds has ever been changed or removed.
    pub fn ever_changed(&self, kinds: &[Kind]) -> bool {
        let entries = self
            .history
            .entries
            .iter()
            .filter(|entry| kinds.contains(&entry.kind));
        entries
            .filter(|entry| entry.revision != self.created(&entry.object))
            .any(|entry| self.is_edit(entry))
    }

    /// Whether the write creates or deletes its object, or changes more than its status and finalizers.
    pub fn is_edit(&self, entry: &Entry) -> bool {
        let earlier = self
            .of(&entry.object)
            .iter()
            .rfind(|it| it.revision < entry.revision);
        let (old, new) = (
            earlier.map_or(&Value::Null, |it| &it.object),
            &*entry.object,
        );
        let fields = new
            .as_object()
            .into_iter()
            .chain(old.as_object())
            .flat_map(|fields| fields.keys());
        let mut content = fields.filter(|name| !["metadata", "status"].contains(&name.as_str()));
        entry.deleted || new.is_terminating() || content.any(|name| old[name] != new[name])
    }
}
