//! Passes each Workload to the reconciler for its kind of job, and makes the planned writes.

use std::{sync::Arc, time::Duration};

use futures::StreamExt;
use jiff::Timestamp;
use kube::{Resource, ResourceExt};
use serde_json::json;

use super::{
    job_reconciler::{JobReconciler, Outcome, Slices},
    member_index::ChildIndex,
    plan::{Missing, Planner, Step, Write},
    refusal, slice_reconciler,
};
use crate::{
    api::{Workload, WorkloadStatus, conditions::PREEMPTED, names},
    cache::{Cache, WorkloadView},
    context::Context,
    controllers::topology::{AssignedNodes, PodWrite},
    integrations::{self, JobPatch, JobWrite, QueuedJob},
    runtime::{Event, Key, Object, Store, WorkQueue, WriteError, key_of, patch},
};

/// Kueue clears a reservation by applying a status without it, which works only on fields that this
/// field manager applied. Using Kueue's name lets either implementation take over from the other.
const ADMISSION_MANAGER: &str = "kueue-admission";
const DEFAULT_CONCURRENCY: usize = 16;
/// How many members of one job are written at once.
const MEMBER_CONCURRENCY: usize = 8;
const RETRY_AFTER_REFUSAL: Duration = Duration::from_secs(2);
const REFRESH_PAUSE: Duration = Duration::from_millis(250);

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error(transparent)]
    Missing(#[from] Missing),
}

pub(super) struct Reconciler {
    pub context: Arc<Context>,
    pub cache: Cache,
    queue: WorkQueue<Key>,
    job_reconcilers: Vec<Arc<dyn JobReconciler>>,
}

/// Subscribes to the stores, and returns the task that reconciles.
pub fn run(context: Arc<Context>, cache: Cache, queue: WorkQueue<Key>) -> impl Future<Output = ()> {
    let children = ChildIndex::default();
    let job_reconcilers = (integrations::ALL.iter())
        .filter(|integration| integration.is_enabled(&context.config))
        .flat_map(|integration| &integration.jobs)
        .map(|kind| (kind.start)(&context, &queue, &children))
        .collect();
    let of_external = queue.clone();
    if !context.config.integrations.external_frameworks.is_empty() {
        context.stores.workloads.subscribe(move |_, old, new| {
            let owners = old
                .into_iter()
                .chain(new)
                .filter_map(|it| Some(it.owner()?.uid.clone()));
            children
                .descendants(owners)
                .into_iter()
                .for_each(|key| of_external.add(key));
        });
    }
    let reconciler = Reconciler {
        context,
        cache,
        queue: queue.clone(),
        job_reconcilers,
    };
    async move {
        let settings = &reconciler.context.config.controller;
        let configured = ["Workload.kueue.x-k8s.io", "Job.batch"]
            .map(|kind| settings.concurrency(kind, DEFAULT_CONCURRENCY / 2));
        let concurrency = configured[0].saturating_add(configured[1]);
        queue
            .run("workload", concurrency, |key| reconciler.reconcile(key))
            .await;
    }
}

/// Whether a Workload's job was deleted in a way that left the Workload behind.
fn is_orphaned(workload: &Workload) -> bool {
    let labelled = |label| workload.labels().contains_key(label);
    workload.owner_references().is_empty()
        && labelled(names::JOB_UID_LABEL)
        && !labelled(names::MULTIKUEUE_ORIGIN_LABEL)
}

/// Returns only when every write has ended, since one that is still under way may start a pod.
async fn write_all(
    writes: Vec<impl Future<Output = Result<(), WriteError>>>,
) -> Result<(), WriteError> {
    let outcomes = futures::stream::iter(writes).buffer_unordered(MEMBER_CONCURRENCY);
    outcomes.collect::<Vec<_>>().await.into_iter().collect()
}

impl Reconciler {
    async fn reconcile(&self, key: Key) -> Result<Option<Duration>, Error> {
        let workload = self.context.stores.workloads.get(&key);
        let elastic = (self.job_reconcilers.iter())
            .find_map(|it| Some((it, it.slices_key(&key, workload.as_deref())?)));
        let Some((job_reconciler, slices_key)) = elastic else {
            return self
                .reconcile_view(&key, self.cache.view_for_write(&key))
                .await;
        };
        if slices_key != key {
            self.queue.add(slices_key);
            return Ok(None);
        }
        match job_reconciler.reconcile_slices(self, &key).await? {
            Slices::Wrote(delay) => Ok(delay),
            Slices::AsUsual(view, deadline) => {
                let delay = self.reconcile_view(&key, view.map(|it| *it)).await?;
                Ok(delay.into_iter().chain(deadline).min())
            }
        }
    }

    async fn reconcile_view(
        &self,
        key: &Key,
        view: Option<WorkloadView>,
    ) -> Result<Option<Duration>, Error> {
        let mut idle = None;
        let has_parent = (self.job_reconcilers.iter()).any(|it| it.manages_pod_group(key));
        for job_reconciler in &self.job_reconcilers {
            if has_parent && job_reconciler.is_for_pod_groups() {
                continue;
            }
            match job_reconciler
                .reconcile(self, key, view.as_ref(), idle.is_some())
                .await?
            {
                Outcome::Wrote(delay) => return Ok(delay),
                Outcome::Idle(delay) => idle = Some(delay),
                Outcome::None => {}
            }
        }
        let Some(view) = &view else {
            return Ok(idle.flatten());
        };
        let (step, deadline) = match idle {
            Some(delay) => (None, delay),
            None if is_orphaned(&view.workload) => self.plan(|it| it.plan_orphaned(&view.workload)),
            None => self.plan(|it| it.plan_without_job(view)),
        };
        match step {
            Some(step) => self.write_workload(step, Some(view)).await,
            None => Ok(self.place_pods(&view.workload).await.map(|()| deadline)?),
        }
    }

    async fn place_pods(&self, workload: &Workload) -> Result<(), WriteError> {
        let Context { stores, config, .. } = &*self.context;
        // Both kinds of write replace a pod's list of gates, so they are made one after the other.
        let (mut gate, mut writes) = (
            names::ELASTIC_GATE,
            slice_reconciler::ungating(workload, stores),
        );
        if let Some(nodes) = writes
            .is_empty()
            .then(|| AssignedNodes::of(workload, stores, config))
            .flatten()
        {
            (gate, writes) = (names::TOPOLOGY_GATE, nodes.pod_writes());
        }
        let write = |(pod, patch, event): PodWrite| async move {
            let ungates = usize::from(matches!(patch, JobPatch::Object(_)));
            self.write_member(&stores.nodes.pods, &*pod, patch, event.as_slice())
                .await?;
            self.context
                .metrics
                .counters
                .ungated(gate, workload, ungates);
            Ok(())
        };
        write_all(Vec::from_iter(writes.into_iter().map(write))).await
    }

    /// Plans for the present time. Also returns how long the plan holds if nothing changes.
    pub fn plan<T>(&self, plan: impl FnOnce(&Planner) -> T) -> (T, Option<Duration>) {
        let planner = Planner::new(&self.context.stores, &self.context.config, Timestamp::now());
        (plan(&planner), planner.until_next_deadline())
    }

    /// Makes a step's write and records its events. Returns when to try again, if that is needed.
    pub async fn execute<J: QueuedJob>(
        &self,
        mut step: Step,
        view: Option<&WorkloadView>,
        job: Option<&J>,
    ) -> Result<Option<Duration>, Error> {
        let Some(job) = job else {
            return self.write_workload(step, view).await;
        };
        let counters = &self.context.metrics.counters;
        let events = std::mem::take(&mut step.job_events);
        if let Write::Job(write) = step.write {
            let (is_for_pods, count) = (
                write.is_for_pods || J::Member::kind(&()) == "Pod",
                write.patches.len(),
            );
            self.write_job(job, write, &events).await?;
            if let Some(view) =
                view.filter(|_| is_for_pods && events.iter().any(|it| it.reason == "Started"))
            {
                counters.ungated(names::ADMISSION_GATE, &view.workload, count);
            }
            return Ok(None);
        }
        let creates = matches!(step.write, Write::Create(_));
        let retry = self.write_workload(step, view).await?;
        if creates {
            counters.created_workload(&J::Member::kind(&()), job.primary().meta());
        }
        if retry.is_none() {
            for event in events {
                self.context.events.record(job.primary(), event);
            }
        }
        Ok(retry)
    }

    async fn write_workload(
        &self,
        step: Step,
        view: Option<&WorkloadView>,
    ) -> Result<Option<Duration>, Error> {
        let Context {
            writer,
            stores,
            events,
            ..
        } = &*self.context;
        match (step.write, view.map(|view| &view.workload)) {
            (Write::Create(workload), _) => writer.create(&stores.workloads, &workload).await?,
            (Write::Patch(patch), Some(workload)) => {
                writer.patch(&stores.workloads, workload, patch).await?
            }
            (Write::Status(status), Some(workload)) => {
                if !self.write_status(workload, &status).await? {
                    return Ok(Some(RETRY_AFTER_REFUSAL));
                }
            }
            (Write::DropFinalizer, Some(workload)) => {
                writer
                    .set_finalizer(&stores.workloads, workload, names::IN_USE_FINALIZER, false)
                    .await?
            }
            (Write::Delete, Some(workload)) => writer.delete(&**workload).await?,
            _ => return Ok(None),
        }
        if let Some(view) = view {
            if let Some((order, Some(preemptor))) = &view.preempted
                && step
                    .workload_events
                    .iter()
                    .any(|event| event.reason == PREEMPTED)
            {
                let message = format!(
                    "Preempted the workload with UID {}: {}",
                    view.workload.uid().unwrap_or_default(),
                    order.reason.as_str()
                );
                events.record(&**preemptor, Event::normal("PreemptedWorkload", message));
            }
            step.workload_events
                .into_iter()
                .for_each(|event| events.record(&*view.workload, event));
        }
        Ok(None)
    }

    /// Returns false if the API server refused a reservation. Its quota is then free again.
    async fn write_status(
        &self,
        workload: &Arc<Workload>,
        status: &WorkloadStatus,
    ) -> Result<bool, WriteError> {
        let (writer, store) = (&self.context.writer, &self.context.stores.workloads);
        // Kueue can clear only what was applied, so a new placement or failed node is applied too.
        let is_amended = status.admission != workload.status().admission
            || status.unhealthy_nodes.len() > workload.status().unhealthy_nodes.len();
        if workload.has_reservation() && status.reservation().is_some() && is_amended {
            let applied = writer.apply_status(store, workload, ADMISSION_MANAGER, json!(status));
            return applied.await.map(|()| true);
        }
        if workload.has_reservation() || status.reservation().is_none() {
            return writer
                .patch_status(store, workload, patch::status(workload.status(), status))
                .await
                .map(|()| true);
        }
        match writer
            .apply_status(store, workload, ADMISSION_MANAGER, json!(status))
            .await
        {
            Err(error) if error.is_refusal() => {
                // An earlier attempt may have succeeded although its response was lost.
                writer.refresh(store, &key_of(&**workload)).await?;
                tracing::warn!(workload = %key_of(&**workload), %error, "the reservation was refused");
                self.cache
                    .change(|state| state.exclude_from_scheduling(workload));
                Ok(false)
            }
            Err(error) if refusal::is_too_large(&error) => {
                self.cache
                    .change(|state| state.exclude_from_scheduling(workload));
                Err(error)
            }
            outcome => outcome.map(|()| true),
        }
    }

    async fn write_job<J: QueuedJob>(
        &self,
        job: &J,
        write: JobWrite,
        events: &[Event],
    ) -> Result<(), WriteError> {
        if write.is_for_pods {
            self.write_objects(job.pods(), write, events).await
        } else {
            self.write_objects(job.members(), write, events).await
        }
    }

    async fn write_objects<K: Object>(
        &self,
        members: Vec<&K>,
        write: JobWrite,
        events: &[Event],
    ) -> Result<(), WriteError> {
        let store = &self.context.stores.of::<K>();
        let mut writes = Vec::new();
        for (index, patch) in write.patches {
            writes.extend(
                members
                    .get(index)
                    .map(|member| self.write_member(store, *member, patch, events)),
            );
        }
        write_all(writes).await
    }

    async fn write_member<K: Object>(
        &self,
        store: &Store<K>,
        member: &K,
        patch: JobPatch,
        events: &[Event],
    ) -> Result<(), WriteError> {
        let writer = &self.context.writer;
        let outcome = match patch {
            JobPatch::Object(patch) => writer.patch(store, member, patch).await,
            JobPatch::Status(patch) => writer.patch_status(store, member, patch).await,
            JobPatch::Delete => writer.delete(member).await,
        };
        // The job may be running now, so its quota must not be released based on an older copy.
        if outcome.as_ref().is_err_and(WriteError::is_uncertain) {
            while writer.refresh(store, &key_of(member)).await.is_err() {
                tokio::time::sleep(REFRESH_PAUSE).await;
            }
        }
        outcome?;
        for event in events {
            self.context.events.record(member, event.clone());
        }
        Ok(())
    }
}
