//! A scenario's objects at one moment, and how they relate.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use super::Entry;
use crate::{JobKind, Kind, Object, job_kind, key, kind, slices};

/// The latest version of each object, by kind and [key](crate::key).
#[derive(Clone, Debug, Default)]
pub struct State(BTreeMap<&'static str, BTreeMap<String, Arc<Value>>>);

impl State {
    /// Applies a write, and returns the version that it replaces.
    pub fn apply(&mut self, entry: &Entry) -> Option<Arc<Value>> {
        let objects = self.0.entry(entry.kind.name).or_default();
        let key = entry.object.key();
        if entry.deleted {
            objects.remove(&*key)
        } else {
            objects.insert(key.into_owned(), entry.object.clone())
        }
    }

    /// The object with this key in the cluster, prefix included.
    pub fn get(&self, kind: Kind, key: &str) -> Option<&Value> {
        let objects = self.0.get(kind.name)?;
        objects.get(key::normal(key)).map(Arc::as_ref)
    }

    /// The LocalQueue that a Workload names.
    pub fn local_queue_of(&self, workload: &Value) -> Option<&Value> {
        let name = workload["spec"]["queueName"].text();
        self.get(kind::LOCAL_QUEUE, &workload.sibling(name))
    }

    /// The objects of a kind, sorted by name.
    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Value> {
        self.0
            .get(kind.name)
            .into_iter()
            .flat_map(BTreeMap::values)
            .map(Arc::as_ref)
    }

    /// The objects of every kind.
    pub fn everything(&self) -> impl Iterator<Item = &Value> {
        self.0.values().flat_map(BTreeMap::values).map(Arc::as_ref)
    }

    /// The jobs of every kind that gets a Workload of its own.
    pub fn jobs(&self) -> impl Iterator<Item = (&'static JobKind, &Value)> {
        job_kind::with_workload()
            .flat_map(|job_kind| self.all(job_kind.kind).map(move |job| (job_kind, job)))
    }

    /// The objects of a kind that descend from the object with the key `origin`, oldest first.
    pub fn descendants(&self, kind: Kind, origin: &str) -> Vec<&Value> {
        let (namespace, origin) = key::split(origin);
        let mut found: Vec<_> = self
            .all(kind)
            .filter(|object| key::qualifier(object.namespace()) == namespace)
            .filter(|object| self.descends_from(object, origin, 4))
            .collect();
        found.sort_by_key(|object| {
            // Two slices may be created within one second, and the older is written last.
            (
                !slices::is_replaced(object),
                object["metadata"]["creationTimestamp"].text(),
                slices::to_replace(self, object).is_some(),
                object.revision(),
            )
        });
        found
    }

    /// The recorded objects that control this one, nearest first.
    pub fn controllers<'a>(&'a self, object: &'a Value) -> impl Iterator<Item = &'a Value> {
        // Owner references may form a cycle.
        const MAX_OWNERS: usize = 10;
        let controller = |child: &&'a Value| {
            let reference = child.owners().iter().find(|it| it["controller"] == true)?;
            let owner = self
                .0
                .get(reference["kind"].text())?
                .get(&*child.sibling(reference["name"].text()))?;
            (reference["uid"] == owner.uid()).then_some(&**owner)
        };
        std::iter::successors(Some(object), controller)
            .skip(1)
            .take(MAX_OWNERS)
    }

    /// The newest Workload of a job.
    pub fn workload_of(&self, job: &str) -> Option<&Value> {
        self.descendants(kind::WORKLOAD, job).pop()
    }

    /// The same, or the slice on which an elastic job runs while a larger one waits.
    pub fn current_workload_of(&self, job: &str) -> Option<&Value> {
        let newest = self.workload_of(job)?;
        Some(
            slices::to_replace(self, newest)
                .filter(|_| !newest.is("Admitted"))
                .unwrap_or(newest),
        )
    }

    /// The pods of a job that have neither ended nor been deleted.
    pub fn live_pods(&self, job: &str) -> Vec<&Value> {
        let mut pods = self.descendants(kind::POD, job);
        pods.retain(|pod| !pod.has_ended() && !pod.is_terminating());
        pods
    }

    /// Follows at most `depth` owner references, because they may form a cycle.
    fn descends_from(&self, object: &Value, origin: &str, depth: u8) -> bool {
        // A worker's copy of a Workload has no owner until its Job arrives, and a pod may outlive its Job.
        if object.owners().is_empty() {
            return (object["kind"] == kind::WORKLOAD.name && is_named_for(object.name(), origin))
                || (object["kind"] == kind::POD.name
                    && job_kind::all()
                        .iter()
                        .any(|it| it.job_name_on(object) == Some(origin)));
        }
        object.owners().iter().any(|owner| {
            let name = owner["name"].text();
            let above = Kind::named(owner["kind"].text())
                .and_then(|kind| self.get(kind, &object.sibling(name)));
            name == origin
                || (owner["kind"] == kind::WORKLOAD.name && is_named_for(name, origin))
                || (depth > 0
                    && above.is_some_and(|above| self.descends_from(above, origin, depth - 1)))
        })
    }
}

fn is_named_for(workload: &str, job: &str) -> bool {
    job_kind::all()
        .iter()
        .any(|it| it.job_name_in(workload) == Some(job))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case::owned(json!({"ownerReferences": [{"kind": "Job", "name": "train"}]}), true)]
    #[case::orphaned(json!({"labels": {"job-name": "train"}}), true)]
    #[case::orphan_of_another_job(json!({"labels": {"job-name": "other"}}), false)]
    #[case::plain(json!({}), false)]
    fn an_orphaned_pod_still_belongs_to_its_job(#[case] metadata: Value, #[case] belongs: bool) {
        let pod = json!({"kind": "Pod", "metadata": metadata});
        assert_eq!(State::default().descends_from(&pod, "train", 4), belongs);
    }
}
