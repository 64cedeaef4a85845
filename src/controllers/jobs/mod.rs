//! The kinds of job that can be queued, behind one interface.

mod batch;
mod indexes;
mod pod_changes;

use std::sync::Arc;

pub use batch::{completions_follow_parallelism, parse_bool, pod_count};
use kube::ResourceExt;
pub use pod_changes::{Conflict, PodChanges};
use serde_json::Value;

use super::{Stores, namespaces};
use crate::{
    api::{PodSet, ReclaimablePod, Workload, job::Job, names},
    config::Configuration,
    runtime::{Key, Object},
};

/// A merge patch for a job.
#[derive(Debug, PartialEq)]
pub enum JobPatch {
    Object(Value),
    Status(Value),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase<'a> {
    Suspended,
    Running,
    /// Suspended, but not yet as it was before it started.
    Stopping,
    Finished {
        succeeded: bool,
        message: &'a str,
    },
}

/// What queueing needs of a kind of job. Starting and stopping may take several writes: each call
/// returns the next, and the job's phase tells when they are done.
pub trait QueuedJob: Object {
    fn phase(&self) -> Phase<'_>;

    fn has_active_pods(&self) -> bool;

    fn are_pods_ready(&self) -> bool;

    fn pod_sets(&self) -> Vec<PodSet>;

    /// The pods of the Workload that the job will not need again.
    fn reclaimable_pods(&self, workload: &Workload) -> Vec<ReclaimablePod>;

    /// `changes` has an entry for each pod set.
    fn start(&self, changes: &[PodChanges]) -> Result<JobPatch, Conflict>;

    /// Suspends the job and undoes what starting it changed; `None` when nothing is left to do.
    fn stop(&self, workload: Option<&Workload>) -> Option<JobPatch>;
}

pub fn queue_name(job: &impl Object) -> &str {
    job.labels()
        .get(names::QUEUE_LABEL)
        .map_or("", String::as_str)
}

pub fn prebuilt_workload(job: &impl Object) -> Option<&str> {
    let named = [job.annotations(), job.labels()]
        .into_iter()
        .filter_map(|map| map.get(names::PREBUILT_WORKLOAD));
    named.map(String::as_str).find(|name| !name.is_empty())
}

/// The Workload that a job has or will have.
pub fn workload_key<J: Object>(job: &J) -> Key {
    let key = Key::of(job);
    if let Some(name) = prebuilt_workload(job) {
        return key.sibling(name);
    }
    derived_key::<J>(&key, job.meta().uid.as_deref().unwrap_or_default())
}

fn derived_key<J: Object>(job: &Key, uid: &str) -> Key {
    let (kind, name) = (J::kind(&()), &job.name);
    let identity = format!("{kind}\n{}\n{name}\n{uid}", J::group(&()));
    job.sibling(&names::with_hash_suffix(
        &format!("{}-{name}", kind.to_lowercase()),
        &identity,
    ))
}

/// The Workload that the Job which controls this one would have.
pub fn parent_workload_key(job: &Job) -> Option<Key> {
    let owner = job
        .owner_references()
        .iter()
        .find(|owner| owner.controller == Some(true) && owner.kind == "Job")?;
    Some(derived_key::<Job>(
        &Key::of(job).sibling(&owner.name),
        &owner.uid,
    ))
}

/// Whether a job goes through a queue, itself or as part of its parent.
pub fn is_managed(job: &impl Object, stores: &Stores, config: &Configuration) -> bool {
    (config.manage_jobs_without_queue_name || !queue_name(job).is_empty())
        && namespaces::is_managed(
            job.meta().namespace.as_deref().unwrap_or_default(),
            stores,
            config,
        )
}

/// The Job that controls this one, if it is managed. Its Workload then covers both.
pub fn managed_parent(
    job: &impl Object,
    stores: &Stores,
    config: &Configuration,
) -> Option<Arc<Job>> {
    let owner = job
        .owner_references()
        .iter()
        .find(|owner| owner.controller == Some(true))?;
    let parent = stores.jobs.get(&Key::of(job).sibling(&owner.name))?;
    (parent.metadata.uid.as_ref() == Some(&owner.uid) && is_managed(&*parent, stores, config))
        .then_some(parent)
}
