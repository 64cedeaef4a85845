//! A secondary index over a store.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
};

use crate::runtime::{Key, Object, Store, lock};

type Groups<K> = HashMap<Key, BTreeMap<Key, Arc<K>>>;

/// A store's objects, grouped by the other objects that they belong to.
pub struct Index<K>(Arc<Mutex<Groups<K>>>);

impl<K: Object> Index<K> {
    /// Indexes `store`. `changed` is called with a group's key after the index has been updated.
    pub fn over<G: IntoIterator<Item = Key> + 'static>(
        store: &Store<K>,
        groups_of: fn(&K) -> G,
        changed: impl Fn(&Key) + Send + 'static,
    ) -> Self {
        let shared = Arc::new(Mutex::new(Groups::new()));
        let index = Self(shared.clone());
        store.subscribe(move |key, old, new| {
            let [left, joined] =
                [old, new].map(|it| Vec::from_iter(it.into_iter().flat_map(|it| groups_of(it))));
            let mut groups = lock(&shared);
            for group in &left {
                if let Some(members) = groups.get_mut(group) {
                    members.remove(key);
                    if members.is_empty() {
                        groups.remove(group);
                    }
                }
            }
            for (group, new) in joined.iter().zip(new.iter().cycle()) {
                groups
                    .entry(group.clone())
                    .or_default()
                    .insert(key.clone(), Arc::clone(new));
            }
            drop(groups);
            left.iter().chain(&joined).for_each(&changed);
        });
        index
    }

    pub fn members(&self, group: &Key) -> Vec<Arc<K>> {
        lock(&self.0)
            .get(group)
            .into_iter()
            .flat_map(BTreeMap::values)
            .cloned()
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{admission_checks::samples, api::Workload};

    #[test]
    fn an_object_moves_between_groups_and_both_are_notified() {
        let store = Store::<Workload>::default();
        let notified = Arc::new(Mutex::new(Vec::new()));
        let log = notified.clone();
        let index = Index::over(
            &store,
            |workload| Some(Key::cluster(&workload.spec.queue_name)),
            move |group| lock(&log).push(group.to_string()),
        );
        for (version, queue) in [("1", "a"), ("2", "b")] {
            store.apply_response(samples::workload(
                json!({"metadata": {"resourceVersion": version}, "spec": {"queueName": queue}}),
            ));
        }
        assert_eq!(index.members(&Key::cluster("a")).len(), 0);
        assert_eq!(index.members(&Key::cluster("b")).len(), 1);
        assert_eq!(*lock(&notified), ["a", "a", "b"]);
    }
}
