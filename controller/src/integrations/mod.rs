//! The kinds of job that can be queued, behind one interface.

mod batch;
mod indexes;
pub mod pod;
mod pod_changes;
mod pod_group;
mod pod_places;
mod role;

use std::sync::Arc;

pub use batch::{completions_follow_parallelism, parse_bool, pod_count};
use jiff::Timestamp;
use kube::{Resource, ResourceExt};
pub use pod_changes::{Conflict, PodChanges};
pub use pod_group::PodGroup;
pub use role::role_of;
use serde_json::Value;

use crate::{
    api::{PodSet, ReclaimablePod, Workload, job::Job, names},
    config::{BATCH_JOB, Configuration, Integrations},
    context::Stores,
    controllers::namespaces,
    runtime::{Event, Key, Object, Store, key_of},
};

/// Owner references may form a cycle.
const MAX_ANCESTORS: usize = 10;

/// A write to one object of a job. The patches are merge patches.
#[derive(Debug, PartialEq)]
pub enum JobPatch {
    Object(Value),
    Status(Value),
    Delete,
}

/// Writes that may be made at once, each to the member of a job with that index.
#[derive(Debug, PartialEq)]
pub struct JobWrite(pub Vec<(usize, JobPatch)>);

impl JobWrite {
    /// `None` if there are no patches.
    fn of(patches: impl IntoIterator<Item = (usize, JobPatch)>) -> Option<Self> {
        Some(Self(patches.into_iter().collect())).filter(|write| !write.0.is_empty())
    }
}

impl From<JobPatch> for JobWrite {
    fn from(patch: JobPatch) -> Self {
        Self(vec![(0, patch)])
    }
}

/// A write that the job needs for its own reasons, and what to tell the members that get it.
pub type Cleanup = (JobWrite, Option<Event>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase<'a> {
    Suspended,
    Running,
    /// Told to stop, but not yet as it was before it started.
    Stopping,
    Finished {
        reason: &'static str,
        message: &'a str,
    },
}

/// What queueing needs of a kind of job. Starting and stopping may take several writes: each call
/// returns the next, and the job's phase tells when they are done.
pub trait QueuedJob: Send + Sync + 'static {
    /// The kind of object that the job consists of: one, unless it is a group.
    type Member: Object;

    /// A group's members own its Workload together, and none of them controls it.
    const IS_GROUP: bool = false;

    fn is_enabled(integrations: &Integrations) -> bool;

    fn store(stores: &Stores) -> &Store<Self::Member>;

    /// The Workload that the object names or would be given; `None` if it is no part of such a job.
    fn workload_of(member: &Self::Member) -> Option<Key>;

    /// The object of the same kind that controls this one.
    fn parent(_: &Self::Member) -> Option<Key> {
        None
    }

    /// The jobs that are formed by objects which claim the same Workload.
    fn from_members(
        members: Vec<Arc<Self::Member>>,
        workload: Option<&Workload>,
        stores: &Stores,
        config: &Configuration,
    ) -> Vec<Arc<Self>>;

    /// The member whose labels and annotations speak for the job.
    fn primary(&self) -> &Self::Member;

    /// The head comes first.
    fn members(&self) -> Vec<&Self::Member> {
        vec![self.primary()]
    }

    fn phase(&self) -> Phase<'_>;

    fn has_active_pods(&self) -> bool;

    fn are_pods_ready(&self) -> bool;

    fn pod_sets(&self) -> Vec<PodSet>;

    /// `changes` has an entry for each pod set of the Workload. `None` when nothing is left to do.
    fn start(&self, changes: &[PodChanges]) -> Result<Option<JobWrite>, Conflict>;

    /// Stops the job and undoes what starting it changed; `None` when nothing is left to do.
    fn stop(&self, workload: Option<&Workload>, why: &str) -> Option<JobWrite>;

    /// The Workload that the job has or will have.
    fn workload_key(&self) -> Key {
        workload_key(self.primary())
    }

    /// The managed job above this one, whose Workload then covers this job too.
    fn managed_parent(&self, _: &Stores, _: &Configuration) -> Option<Arc<Self>> {
        None
    }

    /// Whether the job has a pod that asks for more than the Workload pays for.
    fn exceeds(&self, _: &Workload, _: &Stores, _: &Configuration) -> bool {
        false
    }

    /// Whether the Workload is the job's own, or free to be adopted.
    fn may_own(&self, workload: &Workload) -> bool {
        match workload.owner() {
            Some(owner) => Some(&owner.uid) == self.primary().meta().uid.as_ref(),
            None => !is_group_workload(workload),
        }
    }

    /// Why the job cannot be given a Workload as it stands.
    fn invalid_reason(&self) -> Option<String> {
        None
    }

    /// The members that the Workload stands for.
    fn owners(&self) -> Vec<&Self::Member> {
        self.members()
    }

    fn awaits_start(&self) -> bool {
        self.phase() == Phase::Suspended
    }

    /// Until when pods that were told to stop, and still run, hold on to their quota.
    fn terminating_until(&self) -> Option<Timestamp> {
        None
    }

    /// The pods of the Workload that the job will not need again.
    fn reclaimable_pods(&self, _: &Workload) -> Vec<ReclaimablePod> {
        Vec::new()
    }

    /// Whether pods are missing that only the job's user can replace.
    fn lacks_pods(&self) -> bool {
        false
    }

    /// What is due whatever the queue decides, such as removing finalizers.
    fn cleanup(&self, _: Option<&Workload>) -> Option<Cleanup> {
        None
    }
}

pub fn is_group_workload(workload: &Workload) -> bool {
    let mark = workload.annotations().get(names::GROUP_WORKLOAD_ANNOTATION);
    mark.is_some_and(|mark| mark == "true")
}

pub fn queue_name(job: &impl Object) -> &str {
    job.labels()
        .get(names::QUEUE_LABEL)
        .map_or("", String::as_str)
}

pub fn prebuilt_workload(job: &impl Object) -> Option<&str> {
    annotation_or_label(job, names::PREBUILT_WORKLOAD)
}

fn annotation_or_label<'a>(job: &'a impl Object, key: &str) -> Option<&'a str> {
    let named = [job.annotations(), job.labels()]
        .into_iter()
        .filter_map(|map| map.get(key));
    named.map(String::as_str).find(|name| !name.is_empty())
}

fn workload_key<J: Object>(job: &J) -> Key {
    let key = key_of(job);
    if let Some(name) = prebuilt_workload(job) {
        return key.sibling(name);
    }
    let (kind, name) = (J::kind(&()), &key.name);
    let uid = job.meta().uid.as_deref().unwrap_or_default();
    let identity = format!("{kind}\n{}\n{name}\n{uid}", J::group(&()));
    key.sibling(&names::with_hash_suffix(
        &format!("{}-{name}", kind.to_lowercase()),
        &identity,
    ))
}

/// The key and UID of the Job that controls an object.
pub fn controlling_job(object: &impl Object) -> Option<(Key, &str)> {
    let mut owners = object.owner_references().iter();
    let owner = owners.find(|owner| owner.controller == Some(true) && owner.kind == "Job")?;
    Some((key_of(object).sibling(&owner.name), &owner.uid))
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

/// The Jobs above an object, nearest first.
pub fn ancestors<'a>(
    object: &impl Object,
    stores: &'a Stores,
) -> impl Iterator<Item = Arc<Job>> + 'a {
    let find = move |(key, uid): (Key, &str)| {
        (stores.jobs.get(&key)).filter(|job| job.metadata.uid.as_deref() == Some(uid))
    };
    let parent = controlling_job(object).and_then(find);
    std::iter::successors(parent, move |job| controlling_job(&**job).and_then(find))
        .take(MAX_ANCESTORS)
}

/// The topmost managed Job above this one. Its Workload covers all below it.
pub fn managed_parent(
    job: &impl Object,
    stores: &Stores,
    config: &Configuration,
) -> Option<Arc<Job>> {
    ancestors(job, stores)
        .filter(|above| config.integrations.has(BATCH_JOB) && is_managed(&**above, stores, config))
        .last()
}
