//! Which objects of one kind claim which Workload, and which of them control others.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::{integrations::QueuedJob, runtime::Key};

#[derive(Default)]
pub struct MemberIndex {
    /// The name of each object, under the Workload that it claims.
    members: BTreeSet<(Key, Arc<str>)>,
    /// The Workload that an object claims, under its parent and its name.
    children: BTreeMap<(Key, Arc<str>), Key>,
}

impl MemberIndex {
    /// Returns the Workload that the object claims.
    pub fn insert<J: QueuedJob>(&mut self, key: &Key, member: &J::Member) -> Option<Key> {
        let workload = J::workload_of(member)?;
        self.members.insert((workload.clone(), key.name.clone()));
        if let Some(parent) = J::parent(member) {
            self.children
                .insert((parent, key.name.clone()), workload.clone());
        }
        Some(workload)
    }

    /// Returns the Workload that the object claimed.
    pub fn remove<J: QueuedJob>(&mut self, key: &Key, member: &J::Member) -> Option<Key> {
        let workload = J::workload_of(member)?;
        self.members.remove(&(workload.clone(), key.name.clone()));
        if let Some(parent) = J::parent(member) {
            self.children.remove(&(parent, key.name.clone()));
        }
        Some(workload)
    }

    pub fn claimants(&self, workload: &Key) -> impl Iterator<Item = Key> {
        self.members
            .range((workload.clone(), Arc::from(""))..)
            .take_while(move |(indexed, _)| indexed == workload)
            .map(|(indexed, name)| indexed.sibling(name))
    }

    /// The Workloads that the descendants of these objects claim.
    pub fn below(&self, objects: impl IntoIterator<Item = Key>) -> Vec<Key> {
        if self.children.is_empty() {
            return Vec::new();
        }
        let mut parents: Vec<_> = objects.into_iter().collect();
        // Owner references may form a cycle.
        let mut found = BTreeMap::new();
        while let Some(parent) = parents.pop() {
            let from = self.children.range((parent.clone(), Arc::from(""))..);
            for ((_, name), workload) in from.take_while(|((above, _), _)| *above == parent) {
                if found.insert(name, workload.clone()).is_none() {
                    parents.push(parent.sibling(name));
                }
            }
        }
        found.into_values().collect()
    }
}
