//! Indexes that lead from a Workload to the objects of its job, and from a job to its children.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
};

use kube::api::ObjectMeta;

use crate::{
    integrations::owners,
    runtime::{Key, lock},
};

/// The names of one kind's objects, sorted by the Workload that each belongs to.
#[derive(Default)]
pub struct MemberIndex(BTreeSet<(Key, Arc<str>)>);

impl MemberIndex {
    pub fn insert(&mut self, workload: &Key, member: &Key) {
        self.0.insert((workload.clone(), member.name.clone()));
    }

    pub fn remove(&mut self, workload: &Key, member: &Key) {
        self.0.remove(&(workload.clone(), member.name.clone()));
    }

    pub fn members(&self, workload: &Key) -> impl Iterator<Item = Key> {
        self.0
            .range((workload.clone(), Arc::from(""))..)
            .take_while(move |(indexed, _)| indexed == workload)
            .map(|(indexed, name)| indexed.sibling(name))
    }
}

/// The Workload key of every job that has a controlling owner, by the UIDs of the owner and the
/// job. All kinds share one index, since a chain of owners may cross kinds.
#[derive(Clone, Default)]
pub struct ChildIndex(Arc<Mutex<BTreeMap<(String, String), Key>>>);

fn uids(child: &ObjectMeta) -> Option<(String, String)> {
    Some((
        owners::controller_of(child)?.uid.clone(),
        child.uid.clone()?,
    ))
}

impl ChildIndex {
    pub fn insert(&self, child: &ObjectMeta, workload: &Key) {
        lock(&self.0).extend(uids(child).map(|uids| (uids, workload.clone())));
    }

    pub fn remove(&self, child: &ObjectMeta) {
        if let Some(uids) = uids(child) {
            lock(&self.0).remove(&uids);
        }
    }

    /// The Workload keys of all descendants of the objects with these UIDs.
    pub fn descendants(&self, uids: impl IntoIterator<Item = String>) -> Vec<Key> {
        let children = lock(&self.0);
        if children.is_empty() {
            return Vec::new();
        }
        let mut parents: Vec<_> = uids.into_iter().collect();
        // Owner references may form a cycle, so each object is visited once.
        let mut found = BTreeMap::new();
        while let Some(parent) = parents.pop() {
            let from = children.range((parent.clone(), String::new())..);
            for ((_, child), workload) in from.take_while(|((owner, _), _)| *owner == parent) {
                if found.insert(child, workload.clone()).is_none() {
                    parents.push(child.clone());
                }
            }
        }
        found.into_values().collect()
    }
}
