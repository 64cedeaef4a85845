//! The interface through which the Workload controller handles every kind of job.

use std::sync::Arc;

use jiff::Timestamp;
use kube::{Resource, api::ObjectMeta};
use serde_json::Value;

use super::{Conflict, PodChanges, is_group_workload, metadata::workload_key, pod::Pod};
use crate::{
    api::{PodSet, ReclaimablePod, Workload},
    config::Configuration,
    context::Stores,
    runtime::{Event, Key, Object, Store},
};

/// A write to one object of a job. The patches are JSON merge patches.
#[derive(Debug, PartialEq)]
pub enum JobPatch {
    Object(Value),
    Status(Value),
    Delete,
}

/// Writes that may be made at the same time.
#[derive(Debug, PartialEq)]
pub struct JobWrite {
    /// Each is for the object with that index in [`QueuedJob::members`].
    pub patches: Vec<(usize, JobPatch)>,
    /// The indexes refer to [`QueuedJob::pods`] instead.
    pub is_for_pods: bool,
}

impl JobWrite {
    /// `None` if there are no patches.
    pub fn of(patches: impl IntoIterator<Item = (usize, JobPatch)>) -> Option<Self> {
        let patches: Vec<_> = patches.into_iter().collect();
        (!patches.is_empty()).then_some(Self {
            patches,
            is_for_pods: false,
        })
    }

    pub fn for_pods(self) -> Self {
        Self {
            is_for_pods: true,
            ..self
        }
    }
}

impl From<JobPatch> for JobWrite {
    fn from(patch: JobPatch) -> Self {
        Self {
            patches: vec![(0, patch)],
            is_for_pods: false,
        }
    }
}

/// A write that is due whatever the queue decides, and an event for the objects that are written.
pub type Cleanup = (JobWrite, Option<Event>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase<'a> {
    Suspended,
    Running,
    /// It was told to stop, but is not yet restored to what it was before it started.
    Stopping,
    Finished {
        reason: &'static str,
        message: &'a str,
    },
}

/// What the Workload controller needs from a kind of job. Starting and stopping may take several
/// writes. Each call returns the next one, and the job's phase shows when they are done.
pub trait QueuedJob: Send + Sync + 'static {
    /// The kind of object that the job consists of. A pod group has many members, and any other job
    /// has one.
    type Member: Object;

    /// Whether the Workload is a group's: it has several owners, and none of them controls it.
    const IS_GROUP: bool = false;

    /// Whether a job of this kind runs on the Workload of a managed job that owns it.
    const CAN_BE_CHILD: bool = false;
    /// Whether an annotation can make it an elastic job, which is resized while it runs.
    const CAN_BE_ELASTIC: bool = false;

    /// Whether the job cannot be suspended, and is started and stopped through its gated pods. They
    /// form a pod group with the name of its Workload. If the job is deleted and they are not,
    /// they go on as a plain pod group. Its integration must imply `pod`, which watches them.
    const MANAGES_PODS: bool = false;

    /// Whether its operator puts the pod templates together. Only their resources are then compared
    /// with the Workload's, because another implementation may fill in the rest differently.
    const DERIVES_TEMPLATES: bool = false;

    /// The Workload that the object names or would be given. `None` if it is not part of such a
    /// job.
    fn workload_of(member: &Self::Member) -> Option<Key>;

    /// Builds the jobs from the objects that share a Workload key.
    fn from_members(
        members: Vec<Arc<Self::Member>>,
        workload: Option<&Workload>,
        stores: &Stores,
        config: &Configuration,
    ) -> Vec<Arc<Self>>;

    /// The Workloads of an object that is several jobs, each with a Workload of its own.
    fn further_workloads_of(_: &Self::Member) -> Vec<Key> {
        Vec::new()
    }

    /// The object of that sort which has or once had this Workload.
    fn further_member(_: &Key, _: &Store<Self::Member>) -> Option<Arc<Self::Member>> {
        None
    }

    /// Builds the job that such an object has for one Workload.
    fn from_further_member(
        _: Arc<Self::Member>,
        _: &Key,
        _: Option<&Workload>,
        _: &Stores,
        _: &Configuration,
    ) -> Option<Arc<Self>> {
        None
    }

    /// Whether its object has been scaled down so far that this job is no longer needed.
    fn is_surplus(&self) -> bool {
        false
    }

    /// A PriorityClass for the whole job, which goes before those of its pods.
    fn priority_class(&self) -> Option<&str> {
        None
    }

    /// The member whose labels and annotations count for the whole job.
    fn primary(&self) -> &Self::Member;

    /// The primary member comes first.
    fn members(&self) -> Vec<&Self::Member> {
        vec![self.primary()]
    }

    /// The pods of a job that manages them. They own its Workload along with it.
    fn pods(&self) -> Vec<&Pod> {
        Vec::new()
    }

    /// Adds labels and annotations of this kind's own to a new Workload.
    fn add_workload_metadata(&self, _: &mut ObjectMeta) {}

    /// Whether the job needs no pods for now. Its Workload is kept, but is not queued.
    fn is_on_hold(&self) -> bool {
        false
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

    /// Whether the job's controller counts this pod among the job's own, and so deletes it or another
    /// if there are too many.
    fn selects(&self, _: &Pod) -> bool {
        false
    }

    /// Suspends a child job, which gets no Workload of its own, while its parent is not admitted.
    fn suspend_as_child(&self) -> Option<JobWrite> {
        None
    }

    /// Whether the job differs from the Workload in a way that comparing pod sets does not show.
    fn differs_from(&self, _: &Workload, _: &Stores, _: &Configuration) -> bool {
        false
    }

    /// Whether the job owns the Workload or may adopt it.
    fn may_own(&self, workload: &Workload) -> bool {
        match workload.owner() {
            Some(owner) => Some(&owner.uid) == self.primary().meta().uid.as_ref(),
            None => !is_group_workload(workload),
        }
    }

    /// Why no Workload can be created for the job in its present state.
    fn invalid_reason(&self) -> Option<String> {
        None
    }

    /// The members that should own the Workload.
    fn owners(&self) -> Vec<&Self::Member> {
        self.members()
    }

    fn awaits_start(&self) -> bool {
        self.phase() == Phase::Suspended
    }

    /// Until when pods that are terminating but still run keep their quota.
    fn terminating_until(&self) -> Option<Timestamp> {
        None
    }

    /// The pods of the Workload that the job will not need again.
    fn reclaimable_pods(&self, _: &Workload) -> Vec<ReclaimablePod> {
        Vec::new()
    }

    /// Whether the job needs further pods from its template, or may have got one since it started.
    fn needs_more_pods(&self) -> bool {
        false
    }

    /// Whether pods are missing that only the job's user can replace.
    fn lacks_pods(&self) -> bool {
        false
    }

    /// A write that is due whatever the queue decides, such as removing finalizers.
    fn cleanup(&self, _: Option<&Workload>) -> Option<Cleanup> {
        None
    }
}
