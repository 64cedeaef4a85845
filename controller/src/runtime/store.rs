//! A watched copy of all objects of one kind.

use std::{
    collections::{BTreeMap, HashSet},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use kube::api::ObjectMeta;
use tokio::sync::{Notify, watch};

use super::{Key, Object, key_of, lock};

type Listener<K> = Box<dyn Fn(&Key, Option<&Arc<K>>, Option<&Arc<K>>) + Send>;

/// The newest known version of each object, from a [`super::Watch`] and from the responses to this
/// process's own writes. A reader therefore never sees an object older than its last write.
pub struct Store<K>(Arc<Shared<K>>);

struct Shared<K> {
    objects: Mutex<BTreeMap<Key, Arc<K>>>,
    /// This lock is held throughout a change, so that listeners are called in order.
    updates: Mutex<Updates<K>>,
    synced: watch::Sender<bool>,
    interrupted: AtomicBool,
    /// The kind's CRD was missing at the last attempt to watch it.
    absent: AtomicBool,
    expected: Notify,
}

struct Updates<K> {
    listeners: Vec<Listener<K>>,
    /// The resource version up to which the watch has reported everything.
    watched: u64,
}

fn version_of(metadata: &ObjectMeta) -> u64 {
    metadata
        .resource_version
        .as_deref()
        .and_then(|version| version.parse().ok())
        .unwrap_or(0)
}

impl<K> Clone for Store<K> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K> Default for Store<K> {
    fn default() -> Self {
        let updates = Mutex::new(Updates {
            listeners: Vec::new(),
            watched: 0,
        });
        Self(Arc::new(Shared {
            objects: Mutex::default(),
            updates,
            synced: watch::Sender::new(false),
            interrupted: AtomicBool::new(false),
            absent: AtomicBool::new(false),
            expected: Notify::new(),
        }))
    }
}

impl<K: Object> Store<K> {
    pub fn get(&self, key: &Key) -> Option<Arc<K>> {
        lock(&self.0.objects).get(key).cloned()
    }

    /// Whether the store's watch has failed and has not reconnected yet.
    pub fn is_interrupted(&self) -> bool {
        self.0.interrupted.load(Ordering::Relaxed)
    }

    /// Returns the previous value.
    pub(super) fn set_interrupted(&self, interrupted: bool) -> bool {
        self.0.interrupted.swap(interrupted, Ordering::Relaxed)
    }

    pub fn is_absent(&self) -> bool {
        self.0.absent.load(Ordering::Relaxed)
    }

    pub(super) fn set_absent(&self, absent: bool) {
        self.0.absent.store(absent, Ordering::Relaxed);
    }

    /// Makes a watch that waits for the kind's CRD try again at once.
    pub fn expect_to_be_served(&self) {
        self.0.expected.notify_one();
    }

    pub(super) async fn expected(&self) {
        self.0.expected.notified().await;
    }

    /// Gets a cluster-scoped object.
    pub fn named(&self, name: &str) -> Option<Arc<K>> {
        self.get(&Key::cluster(name))
    }

    pub fn all(&self) -> Vec<Arc<K>> {
        lock(&self.0.objects).values().cloned().collect()
    }

    pub fn in_namespace(&self, namespace: &str) -> Vec<Arc<K>> {
        let objects = lock(&self.0.objects);
        let from_start = objects.range(Key::new(namespace, "")..);
        from_start
            .take_while(|(key, _)| &*key.namespace == namespace)
            .map(|(_, object)| object.clone())
            .collect()
    }

    /// The objects of one namespace whose names start with that in `prefix`.
    pub fn with_prefix(&self, prefix: &Key) -> Vec<Arc<K>> {
        let objects = lock(&self.0.objects);
        let matches =
            |key: &Key| key.namespace == prefix.namespace && key.name.starts_with(&*prefix.name);
        let own = objects
            .range(prefix.clone()..)
            .take_while(|(key, _)| matches(key));
        own.map(|(_, object)| object.clone()).collect()
    }

    pub fn is_synced(&self) -> bool {
        *self.0.synced.borrow()
    }

    /// Waits until the first list has arrived.
    pub async fn synced(&self) {
        if !self.is_synced() {
            _ = self.0.synced.subscribe().wait_for(|synced| *synced).await;
        }
    }

    /// Makes [`Self::synced`] wait for the next list.
    pub fn mark_unsynced(&self) {
        self.0.synced.send_replace(false);
    }

    /// Marks a store that has no watch as synced.
    pub fn mark_synced(&self) {
        self.0.synced.send_replace(true);
    }

    /// Calls `listener(key, old, new)` for each present object, and then for every change. It may
    /// read any store and add to work queues, but must not block or change a store.
    pub fn subscribe(
        &self,
        listener: impl Fn(&Key, Option<&Arc<K>>, Option<&Arc<K>>) + Send + 'static,
    ) {
        let mut updates = lock(&self.0.updates);
        let present = lock(&self.0.objects).clone();
        for (key, object) in &present {
            listener(key, None, Some(object));
        }
        updates.listeners.push(Box::new(listener));
    }

    /// Stores an object from a response, unless the watch is already past its version, in which
    /// case the object may have been deleted since.
    pub fn apply_response(&self, object: K) {
        let updates = lock(&self.0.updates);
        if version_of(object.meta()) > updates.watched {
            self.put(&updates, object);
        }
    }

    /// Applies a watch event: the object's new state, or `None` for its deletion.
    pub(super) fn watched(&self, key: &Key, version: u64, object: Option<K>) {
        let mut updates = lock(&self.0.updates);
        updates.watched = version;
        match object {
            Some(object) => self.put(&updates, object),
            None => self.remove(&updates, key, version),
        }
    }

    /// Skips a watch event if this version of the object or a later one is already stored, and
    /// returns whether it did.
    pub(super) fn skip_if_known(&self, key: &Key, version: u64) -> bool {
        let mut updates = lock(&self.0.updates);
        let is_known = (self.get(key)).is_some_and(|known| version_of(known.meta()) >= version);
        if is_known {
            updates.watched = version;
        }
        is_known
    }

    /// Applies a full list taken at `version`. Objects in `unreadable` keep their last known state.
    pub(super) fn apply_list(&self, version: u64, objects: Vec<K>, unreadable: Vec<Key>) {
        let mut updates = lock(&self.0.updates);
        // Versions decrease only after a restore from backup, which invalidates the whole store.
        let restored = version < updates.watched;
        updates.watched = version;
        let present: HashSet<Key> = objects.iter().map(key_of).chain(unreadable).collect();
        let known: Vec<Key> = lock(&self.0.objects).keys().cloned().collect();
        for key in known
            .iter()
            .filter(|key| restored || !present.contains(key))
        {
            self.remove(&updates, key, if restored { u64::MAX } else { version });
        }
        for object in objects {
            self.put(&updates, object);
        }
        self.0.synced.send_replace(true);
    }

    fn put(&self, updates: &Updates<K>, object: K) {
        let key = key_of(&object);
        let old = self.get(&key);
        if old
            .as_ref()
            .is_some_and(|old| version_of(old.meta()) >= version_of(object.meta()))
        {
            return;
        }
        // Decoded vectors have capacity for at least four items. Cloning drops the unused capacity.
        let new = Arc::new(object.clone());
        lock(&self.0.objects).insert(key.clone(), new.clone());
        for listener in &updates.listeners {
            listener(&key, old.as_ref(), Some(&new));
        }
    }

    fn remove(&self, updates: &Updates<K>, key: &Key, version: u64) {
        let Some(old) = self
            .get(key)
            .filter(|old| version_of(old.meta()) <= version)
        else {
            return;
        };
        lock(&self.0.objects).remove(key);
        for listener in &updates.listeners {
            listener(key, Some(&old), None);
        }
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Namespace;

    use super::*;

    fn at(version: u64) -> Namespace {
        let metadata = ObjectMeta {
            name: Some("a".into()),
            resource_version: Some(version.to_string()),
            ..ObjectMeta::default()
        };
        Namespace {
            metadata,
            ..Namespace::default()
        }
    }

    fn stored(store: &Store<Namespace>) -> Option<u64> {
        store.named("a").map(|object| version_of(&object.metadata))
    }

    #[test]
    fn a_lagging_watch_does_not_undo_a_write() {
        let store = Store::default();
        store.apply_response(at(9));
        store.watched(&Key::cluster("a"), 5, Some(at(5)));
        store.watched(&Key::cluster("a"), 6, None);
        store.apply_list(7, vec![], vec![]);
        assert_eq!(stored(&store), Some(9));
    }

    #[test]
    fn a_late_response_does_not_restore_a_deleted_object() {
        let store = Store::default();
        store.watched(&Key::cluster("a"), 6, None);
        store.apply_response(at(5));
        assert_eq!(stored(&store), None);
    }

    #[test]
    fn a_list_drops_what_it_lacks_but_not_what_it_could_not_read() {
        let store = Store::default();
        store.apply_list(5, vec![at(5)], vec![]);
        store.apply_list(6, vec![], vec![Key::cluster("a")]);
        assert_eq!(stored(&store), Some(5));
        store.apply_list(7, vec![], vec![]);
        assert_eq!(stored(&store), None);
    }

    #[test]
    fn a_restored_backup_replaces_newer_objects() {
        let store = Store::default();
        store.apply_list(9, vec![at(9)], vec![]);
        store.apply_list(4, vec![at(3)], vec![]);
        assert_eq!(stored(&store), Some(3));
    }
}
