//! Pairs Workloads with the jobs of one kind.

mod event_handlers;

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use kube::{Resource, ResourceExt};

use super::{
    member_index::{ChildIndex, MemberIndex},
    plan::{Step, Write},
    reconciler::{Error, Reconciler},
    refusal,
    slice_reconciler::Next,
};
use crate::{
    api::Workload,
    cache::WorkloadView,
    context::Context,
    integrations::{
        self, QueuedJob,
        owners::{self, ParentJob},
        slices,
    },
    runtime::{Event, Key, Store, WorkQueue, WriteError, key_of, lock},
};

/// What the reconciler of one kind did about a Workload, and when to reconcile it again.
pub(super) enum Outcome {
    Wrote(Option<Duration>),
    /// A job of this kind has the Workload, and nothing needs to be written now.
    Idle(Option<Duration>),
    None,
}

/// What was done for the slices of an elastic job.
pub(super) enum Slices {
    Wrote(Option<Duration>),
    /// The job is to be treated as any other that has this Workload, or none.
    AsUsual(Option<Box<WorkloadView>>, Option<Duration>),
}

pub(super) trait JobReconciler: Send + Sync {
    /// Whether this kind's jobs are plain pod groups.
    fn is_for_pod_groups(&self) -> bool;

    /// Whether a job of this kind manages the pod group whose Workload has this key.
    fn manages_pod_group(&self, key: &Key) -> bool;

    /// The key under which an elastic job of this kind is reconciled, if `key` is that one or
    /// names one of its slices.
    fn slices_key(&self, key: &Key, workload: Option<&Workload>) -> Option<Key>;

    /// Plans the writes that concern an elastic job's slices as a chain.
    fn reconcile_slices<'a>(
        &'a self,
        reconciler: &'a Reconciler,
        key: &'a Key,
    ) -> BoxFuture<'a, Result<Slices, Error>>;

    /// `is_taken` says that a job of another kind has the Workload.
    fn reconcile<'a>(
        &'a self,
        reconciler: &'a Reconciler,
        key: &'a Key,
        view: Option<&'a WorkloadView>,
        is_taken: bool,
    ) -> BoxFuture<'a, Result<Outcome, Error>>;
}

struct JobReconcilerOf<J: QueuedJob> {
    context: Arc<Context>,
    queue: WorkQueue<Key>,
    store: Store<J::Member>,
    members: Mutex<MemberIndex>,
    children: ChildIndex,
    /// How often in a row the API server has refused each Workload.
    refusals: Mutex<HashMap<Key, u32>>,
    /// The last warning for each Workload key that has a job, so that it is not repeated.
    warnings: Mutex<HashMap<Key, Event>>,
    /// Workloads that were deleted while the store had their jobs.
    deleted: Mutex<HashSet<Key>>,
}

/// What became of the owner of a Workload for which the store has no job.
enum Owner {
    Gone,
    /// It exists and uses this Workload, but the watch is behind.
    NotInStoreYet,
    /// It has another Workload, or runs on its parent's.
    UsesAnotherWorkload,
}

type Start = fn(&Arc<Context>, &WorkQueue<Key>, &ChildIndex) -> Arc<dyn JobReconciler>;

/// A [`QueuedJob`] type as a value, so that an integration can list it.
pub struct JobKind {
    pub(super) start: Start,
}

impl JobKind {
    pub fn of<J: QueuedJob>() -> Self {
        Self { start: start::<J> }
    }
}

/// Makes the reconciler for one kind, and subscribes it to the stores.
fn start<J: QueuedJob>(
    context: &Arc<Context>,
    queue: &WorkQueue<Key>,
    children: &ChildIndex,
) -> Arc<dyn JobReconciler> {
    let reconciler = Arc::new(JobReconcilerOf::<J> {
        context: context.clone(),
        queue: queue.clone(),
        store: context.stores.of(),
        members: Mutex::default(),
        children: children.clone(),
        refusals: Mutex::default(),
        warnings: Mutex::default(),
        deleted: Mutex::default(),
    });
    reconciler.subscribe();
    reconciler
}

impl<J: QueuedJob> JobReconciler for JobReconcilerOf<J> {
    fn is_for_pod_groups(&self) -> bool {
        J::IS_GROUP && !J::MANAGES_PODS
    }

    fn manages_pod_group(&self, key: &Key) -> bool {
        J::MANAGES_PODS
            && (!self.members_of(key).is_empty() || J::further_member(key, &self.store).is_some())
    }

    fn slices_key(&self, key: &Key, workload: Option<&Workload>) -> Option<Key> {
        J::CAN_BE_ELASTIC.then_some(())?;
        let owner = workload
            .filter(|it| slices::is_elastic(it.meta()))
            .and_then(Workload::owner);
        let job = owner.and_then(|owner| {
            self.store
                .get(&key.sibling(&owner.name))
                .filter(|it| it.meta().uid.as_ref() == Some(&owner.uid))
        });
        let key = job
            .and_then(|it| J::workload_of(&it))
            .unwrap_or_else(|| key.clone());
        self.elastic_job(&key).map(|_| key)
    }

    fn reconcile_slices<'a>(
        &'a self,
        reconciler: &'a Reconciler,
        key: &'a Key,
    ) -> BoxFuture<'a, Result<Slices, Error>> {
        async move {
            let Some(job) = self.elastic_job(key) else {
                return Ok(Slices::Wrote(None));
            };
            Ok(match reconciler.plan_slices(&*job) {
                (Next::Write(step, view), _) => {
                    Slices::Wrote(reconciler.execute(step, Some(&view), Some(&*job)).await?)
                }
                (Next::AsUsual(view), deadline) => Slices::AsUsual(view.map(Box::new), deadline),
            })
        }
        .boxed()
    }

    fn reconcile<'a>(
        &'a self,
        reconciler: &'a Reconciler,
        key: &'a Key,
        view: Option<&'a WorkloadView>,
        is_taken: bool,
    ) -> BoxFuture<'a, Result<Outcome, Error>> {
        self.reconcile_jobs(reconciler, key, view, is_taken).boxed()
    }
}

impl<J: QueuedJob> JobReconcilerOf<J> {
    fn members_of(&self, workload: &Key) -> Vec<Arc<J::Member>> {
        lock(&self.members)
            .members(workload)
            .filter_map(|member| self.store.get(&member))
            .collect()
    }

    /// The jobs that name the Workload with this key, or would be given it.
    fn jobs_of(&self, key: &Key, workload: Option<&Workload>) -> Vec<Arc<J>> {
        let Context { stores, config, .. } = &*self.context;
        if let Some(member) = J::further_member(key, &self.store) {
            return Vec::from_iter(J::from_further_member(
                member, key, workload, stores, config,
            ));
        }
        let mut members = self.members_of(key);
        // The store changes a moment before the index does.
        members.retain(|member| J::workload_of(member).as_ref() == Some(key));
        J::from_members(members, workload, stores, config)
    }

    fn elastic_job(&self, key: &Key) -> Option<Arc<J>> {
        self.members_of(key)
            .iter()
            .find(|it| slices::is_elastic(it.meta()))?;
        let mut jobs = self.jobs_of(key, None).into_iter();
        jobs.find(|it| {
            self.parent_of(it).is_none() && integrations::prebuilt_workload(it.primary()).is_none()
        })
    }

    /// The managed job whose Workload this job runs on, if it is a child.
    fn parent_of(&self, job: &J) -> Option<Arc<dyn ParentJob>> {
        let Context { stores, config, .. } = &*self.context;
        J::CAN_BE_CHILD.then(|| owners::managed_ancestor(job.primary().meta(), stores, config))?
    }

    async fn reconcile_jobs(
        &self,
        reconciler: &Reconciler,
        key: &Key,
        view: Option<&WorkloadView>,
        is_taken: bool,
    ) -> Result<Outcome, Error> {
        let workload = view.map(|view| &*view.workload);
        let jobs = self.jobs_of(key, workload);
        if jobs.is_empty() {
            lock(&self.warnings).remove(key);
            lock(&self.refusals).remove(key);
            lock(&self.deleted).remove(key);
        }
        let mut own_job = None;
        for job in jobs {
            // A parent that its store has not seen yet must not leave its child to be queued.
            if J::CAN_BE_CHILD && workload.is_none() {
                owners::has_managed_ancestor(job.primary().meta(), &self.context).await?;
            }
            let parent = self.parent_of(&job);
            let is_free = own_job.is_none() && !is_taken;
            let (step, _) = match parent {
                Some(parent) => reconciler.plan(|planner| planner.plan_child(&*job, &*parent)),
                None if is_free && workload.is_none_or(|workload| job.may_own(workload)) => {
                    own_job = Some(job);
                    continue;
                }
                None => reconciler.plan(|planner| planner.plan_name_conflict(&*job)),
            };
            if let Some(step) = self.record_if_warning(key, &job, step) {
                let delay = reconciler.execute(step, None, Some(&*job)).await?;
                return Ok(Outcome::Wrote(delay));
            }
        }
        let (step, deadline) = match (&own_job, view) {
            (Some(job), _) => {
                let (plan, deadline) = reconciler.plan(|planner| match view {
                    Some(view) => planner.plan_with_workload(&**job, view),
                    None => planner.plan_without_workload(&**job),
                });
                (self.record_if_warning(key, job, plan?), deadline)
            }
            (None, Some(view)) if !is_taken => match self.find_owner(key, &view.workload).await? {
                Some(Owner::Gone) => {
                    reconciler.plan(|planner| planner.plan_orphaned(&view.workload))
                }
                Some(Owner::UsesAnotherWorkload) => (Some(Write::Delete.into()), None),
                Some(Owner::NotInStoreYet) => (None, None),
                None => return Ok(Outcome::None),
            },
            (None, _) => return Ok(Outcome::None),
        };
        let Some(step) = step else {
            return Ok(Outcome::Idle(deadline));
        };
        if let (Write::Create(_), Some(job)) = (&step.write, &own_job)
            && self.has_gone_with_workload(key, job).await?
        {
            return Ok(Outcome::Idle(None));
        }
        let writes_spec = matches!(step.write, Write::Create(_) | Write::Patch(_));
        let writes_workload = !matches!(step.write, Write::Job(_));
        match (
            reconciler.execute(step, view, own_job.as_deref()).await,
            own_job,
        ) {
            (Err(Error::Write(error)), Some(job))
                if (writes_spec && error.is_refusal())
                    || (writes_workload && refusal::is_too_large(&error)) =>
            {
                Ok(Outcome::Wrote(self.report_refusal(key, &job, &error)))
            }
            (outcome, _) => {
                let delay = outcome?;
                lock(&self.refusals).remove(key);
                Ok(Outcome::Wrote(delay))
            }
        }
    }

    /// While the job's watch lags, each new Workload would only be garbage collected like the last.
    async fn has_gone_with_workload(&self, key: &Key, job: &J) -> Result<bool, WriteError> {
        if !lock(&self.deleted).contains(key) {
            return Ok(false);
        }
        let found = self
            .context
            .writer
            .get::<J::Member>(&key_of(job.primary()))
            .await?;
        let identity = |it: &J::Member| (it.uid(), it.meta().deletion_timestamp.is_some());
        let exists = found.as_ref().map(identity) == Some(identity(job.primary()));
        if exists {
            lock(&self.deleted).remove(key);
        }
        Ok(!exists)
    }

    /// Records a warning on the job, and returns when to try again.
    fn report_refusal(&self, key: &Key, job: &J, error: &WriteError) -> Option<Duration> {
        self.record_if_warning(key, job, Some(Write::Warn(refusal::event(error)).into()));
        let mut refusals = lock(&self.refusals);
        let count = refusals.entry(key.clone()).or_default();
        let wait = refusal::next_try(error, *count);
        *count = count.saturating_add(1);
        wait
    }

    /// Records a step that is only a warning, unless it repeats the last. Returns any other step.
    fn record_if_warning(&self, key: &Key, job: &J, step: Option<Step>) -> Option<Step> {
        let Some(Write::Warn(event)) = step.as_ref().map(|step| &step.write) else {
            return step;
        };
        if lock(&self.warnings)
            .insert(key.clone(), event.clone())
            .as_ref()
            != Some(event)
        {
            self.context.events.record(job.primary(), event.clone());
        }
        None
    }

    /// `None` if no object of this kind controls the Workload, or if that no longer matters. The
    /// watch may lag, so only the API server can say that an owner is gone.
    async fn find_owner(
        &self,
        key: &Key,
        workload: &Workload,
    ) -> Result<Option<Owner>, WriteError> {
        let Context {
            writer,
            stores,
            config,
            ..
        } = &*self.context;
        let is_ending = workload.is_finished() || workload.metadata.deletion_timestamp.is_some();
        let Some(owner) = workload.owner().filter(|owner| {
            owner.kind == J::Member::kind(&())
                && owner.api_version == J::Member::api_version(&())
                && !is_ending
        }) else {
            return Ok(None);
        };
        let found = writer.get::<J::Member>(&key.sibling(&owner.name)).await?;
        let Some(member) = found.filter(|member| {
            let metadata = member.meta();
            metadata.uid.as_ref() == Some(&owner.uid) && metadata.deletion_timestamp.is_none()
        }) else {
            return Ok(Some(Owner::Gone));
        };
        let is_slice = slices::is_elastic(member.meta())
            && slices::of(&member, stores)
                .iter()
                .any(|it| it.meta().uid == workload.meta().uid);
        let still_uses_it = (is_slice || J::workload_of(&member).as_ref() == Some(key))
            && J::from_members(vec![Arc::new(member)], Some(workload), stores, config)
                .iter()
                .any(|job| self.parent_of(job).is_none());
        Ok(Some(if still_uses_it {
            Owner::NotInStoreYet
        } else {
            Owner::UsesAnotherWorkload
        }))
    }
}
