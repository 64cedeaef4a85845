//! Pairs Workloads with Jobs, and carries out the planned writes.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use jiff::Timestamp;
use kube::{Resource, ResourceExt};
use serde_json::json;

use super::{
    job_rules,
    plan::{Missing, Planner, Step, Write},
};
use crate::{
    api::{CheckState, Workload, WorkloadStatus, job::Job, names},
    controllers::{
        Context,
        jobs::{self, JobPatch, Phase, QueuedJob},
        ledger::{Ledger, WorkloadView},
    },
    runtime::{Event, Key, WorkQueue, WriteError, lock, patch},
};

/// Kueue clears a reservation by applying a status without it, which works only on fields that
/// this manager applied. Using its name lets either implementation take over from the other.
const ADMISSION_MANAGER: &str = "kueue-admission";
const DEFAULT_CONCURRENCY: usize = 16;
const BENCH_TIME: Duration = Duration::from_secs(2);
const REFRESH_PAUSE: Duration = Duration::from_millis(250);

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error(transparent)]
    Missing(#[from] Missing),
}

struct Reconciler {
    context: Arc<Context>,
    ledger: Ledger,
    queue: WorkQueue<Key>,
    /// Each Job under the name of the Workload that it would have, and under its parent's.
    claims: Mutex<BTreeSet<(Key, Arc<str>)>>,
}

/// Subscribes to the stores, and returns the task that reconciles.
pub fn run(
    context: Arc<Context>,
    ledger: Ledger,
    queue: WorkQueue<Key>,
) -> impl Future<Output = ()> {
    let reconciler = Arc::new(Reconciler {
        context: context.clone(),
        ledger,
        queue,
        claims: Mutex::default(),
    });
    let stores = &context.stores;
    let this = reconciler.clone();
    stores
        .jobs
        .subscribe(move |key, old, new| this.job_changed(key, old, new));
    let this = reconciler.clone();
    stores
        .workloads
        .subscribe(move |key, old, new| this.relay_check_messages(key, old, new));
    let this = reconciler.clone();
    stores
        .namespaces
        .subscribe(move |key, _, _| this.revisit(this.context.stores.jobs.in_namespace(&key.name)));
    let this = reconciler.clone();
    stores
        .workload_priority_classes
        .subscribe(move |key, _, _| {
            let mut jobs = this.context.stores.jobs.all();
            jobs.retain(|job| {
                job.labels()
                    .get(names::PRIORITY_CLASS_LABEL)
                    .is_some_and(|name| **name == *key.name)
            });
            this.revisit(jobs);
        });
    async move {
        let configured = ["Workload.kueue.x-k8s.io", "Job.batch"].map(|kind| {
            context
                .config
                .controller
                .concurrency(kind, DEFAULT_CONCURRENCY / 2)
        });
        let concurrency = configured[0].saturating_add(configured[1]);
        reconciler
            .queue
            .run("workload", concurrency, |key| reconciler.reconcile(key))
            .await;
    }
}

fn is_owned_by(workload: &Workload, job: &Job) -> bool {
    workload
        .owner()
        .is_some_and(|owner| Some(&owner.uid) == job.metadata.uid.as_ref())
}

fn pending_check_messages(workload: &Workload) -> String {
    let told = workload
        .status()
        .checks_in(CheckState::Pending)
        .filter(|check| !check.message.is_empty());
    told.map(|check| format!("{}: {}", check.name, check.message))
        .collect::<Vec<_>>()
        .join("; ")
}

impl Reconciler {
    fn job_changed(&self, key: &Key, old: Option<&Arc<Job>>, new: Option<&Arc<Job>>) {
        let mut claims = lock(&self.claims);
        for (job, present) in old
            .map(|old| (old, false))
            .into_iter()
            .chain(new.map(|new| (new, true)))
        {
            for workload in
                std::iter::once(jobs::workload_key(&**job)).chain(jobs::parent_workload_key(job))
            {
                let claim = (workload.clone(), key.name.clone());
                _ = if present {
                    claims.insert(claim)
                } else {
                    claims.remove(&claim)
                };
                self.queue.add(workload);
            }
        }
    }

    fn revisit(&self, jobs: Vec<Arc<Job>>) {
        jobs.iter()
            .for_each(|job| self.queue.add(jobs::workload_key(&**job)));
    }

    fn claimants(&self, workload: &Key) -> Vec<Arc<Job>> {
        let claims = lock(&self.claims);
        let claims = claims
            .range((workload.clone(), Arc::from(""))..)
            .take_while(|(claimed, _)| claimed == workload);
        claims
            .filter_map(|(_, job)| self.context.stores.jobs.get(&workload.sibling(job)))
            .collect()
    }

    /// Shows on the Job what its Workload's checks are waiting for.
    fn relay_check_messages(
        &self,
        key: &Key,
        old: Option<&Arc<Workload>>,
        new: Option<&Arc<Workload>>,
    ) {
        let (Some(old), Some(new)) = (
            old,
            new.filter(|new| new.has_reservation() && !new.is_admitted() && !new.is_evicted()),
        ) else {
            return;
        };
        let messages = pending_check_messages(new);
        if !messages.is_empty() && messages != pending_check_messages(old) {
            for job in self
                .claimants(key)
                .iter()
                .filter(|job| is_owned_by(new, job))
            {
                self.context
                    .events
                    .record(&**job, Event::normal("UpdatedAdmissionCheck", &messages));
            }
        }
    }

    async fn reconcile(&self, key: Key) -> Result<Option<Duration>, Error> {
        let Context { stores, config, .. } = &*self.context;
        self.ledger.change(|books| books.unbench(&key));
        let view = self.ledger.read(|books| books.workload(&key));
        let workload = view.as_ref().map(|view| &*view.workload);

        let mut own_job = None;
        for job in self
            .claimants(&key)
            .into_iter()
            .filter(|job| job.metadata.deletion_timestamp.is_none())
        {
            let parent = jobs::managed_parent(&*job, stores, config);
            if jobs::workload_key(parent.as_deref().unwrap_or(&job)) != key {
                continue;
            }
            let may_own = workload
                .is_none_or(|workload| workload.owner().is_none() || is_owned_by(workload, &job));
            if parent.is_none() && may_own && own_job.is_none() {
                own_job = Some(job);
            } else if let Some(step) = self.restrain(&job, parent.is_some(), workload) {
                return self.perform(step, None, Some(&job)).await;
            }
        }
        let ownership = match (&own_job, workload) {
            (None, Some(workload)) => self.ownership(&key, workload).await?,
            _ => Ownership::Independent,
        };
        let (step, deadline) = {
            let planner = Planner::new(stores, config, Timestamp::now());
            let step = match (&own_job, &view, ownership) {
                (Some(job), Some(view), _) => planner.paired(&**job, view)?,
                (Some(job), None, _) => planner.unqueued(&**job)?,
                (None, Some(view), Ownership::Independent) => planner.alone(view),
                (None, Some(view), Ownership::Orphaned) => planner.orphaned(&view.workload),
                (None, Some(_), Ownership::Surplus) => Some(Write::Delete.into()),
                (None, None, _) | (_, _, Ownership::Unseen) => None,
            };
            (step, planner.until_next_deadline())
        };
        match step {
            Some(step) => self.perform(step, view.as_ref(), own_job.as_deref()).await,
            None => Ok(deadline),
        }
    }

    /// Stops a Job that runs on a Workload that is not its own: a child while its parent is not
    /// admitted, or one that names a prebuilt Workload taken by another.
    fn restrain(&self, job: &Job, is_child: bool, workload: Option<&Workload>) -> Option<Step> {
        if !is_child {
            let is_managed = jobs::is_managed(job, &self.context.stores, &self.context.config);
            return job_rules::stop(job, None, "Its Workload belongs to another job")
                .filter(|_| is_managed);
        }
        let is_covered =
            workload.is_some_and(|workload| workload.is_admitted() && !workload.is_finished());
        let suspend = || {
            Step::from(Write::Job(JobPatch::Object(
                json!({"spec": {"suspend": true}}),
            )))
        };
        (job.phase() == Phase::Running && !is_covered)
            .then(|| suspend().telling_job("Suspended", "Suspended until its parent is admitted"))
    }

    /// Finds out about a Workload that no known Job claims. The watch of Jobs may lag, so only the
    /// API server can say that an owner is gone.
    async fn ownership(&self, key: &Key, workload: &Workload) -> Result<Ownership, WriteError> {
        let is_ending = workload.is_finished() || workload.metadata.deletion_timestamp.is_some();
        let Some(owner) = workload.owner().filter(|owner| {
            owner.kind == Job::kind(&()) && owner.api_version == Job::api_version(&()) && !is_ending
        }) else {
            let labelled = |label| workload.labels().contains_key(label);
            let was_disowned = workload.owner_references().is_empty()
                && labelled(names::JOB_UID_LABEL)
                && !labelled(names::MULTIKUEUE_ORIGIN_LABEL);
            return Ok(if was_disowned {
                Ownership::Orphaned
            } else {
                Ownership::Independent
            });
        };
        let job = self
            .context
            .writer
            .get::<Job>(&key.sibling(&owner.name))
            .await?;
        Ok(
            match job.filter(|job| {
                is_owned_by(workload, job) && job.metadata.deletion_timestamp.is_none()
            }) {
                None => Ownership::Orphaned,
                Some(job)
                    if jobs::workload_key(&job) == *key
                        && jobs::managed_parent(
                            &job,
                            &self.context.stores,
                            &self.context.config,
                        )
                        .is_none() =>
                {
                    Ownership::Unseen
                }
                Some(_) => Ownership::Surplus,
            },
        )
    }

    async fn perform(
        &self,
        step: Step,
        view: Option<&WorkloadView>,
        job: Option<&Job>,
    ) -> Result<Option<Duration>, Error> {
        let Context {
            writer,
            stores,
            events,
            ..
        } = &*self.context;
        match (step.write, view.map(|view| &view.workload), job) {
            (Write::Create(workload), _, _) => writer.create(&stores.workloads, &workload).await?,
            (Write::Patch(patch), Some(workload), _) => {
                writer.patch(&stores.workloads, workload, patch).await?
            }
            (Write::Status(status), Some(workload), _) => {
                if !self.write_status(workload, &status).await? {
                    return Ok(Some(BENCH_TIME));
                }
            }
            (Write::DropFinalizer, Some(workload), _) => {
                writer
                    .set_finalizer(&stores.workloads, workload, names::IN_USE_FINALIZER, false)
                    .await?
            }
            (Write::Delete, Some(workload), _) => writer.delete(&**workload).await?,
            (Write::Job(patch), _, Some(job)) => self.patch_job(job, patch).await?,
            (Write::DeleteJob, _, Some(job)) => writer.delete(job).await?,
            _ => return Ok(None),
        }
        if let Some(view) = view {
            if let Some((order, Some(preemptor))) = &view.preempted
                && step
                    .workload_events
                    .iter()
                    .any(|event| event.reason == crate::api::conditions::PREEMPTED)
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
        if let Some(job) = job {
            step.job_events
                .into_iter()
                .for_each(|event| events.record(job, event));
        }
        Ok(None)
    }

    /// Returns false if a reservation was refused, and its quota handed back.
    async fn write_status(
        &self,
        workload: &Arc<Workload>,
        status: &WorkloadStatus,
    ) -> Result<bool, WriteError> {
        let (writer, store) = (&self.context.writer, &self.context.stores.workloads);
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
                // An earlier attempt, whose answer was lost, may have gone through.
                writer.refresh(store, &Key::of(&**workload)).await?;
                tracing::warn!(workload = %Key::of(&**workload), %error, "the reservation was refused");
                self.ledger.change(|books| books.bench(workload));
                Ok(false)
            }
            outcome => outcome.map(|()| true),
        }
    }

    async fn patch_job(&self, job: &Job, patch: JobPatch) -> Result<(), WriteError> {
        let (writer, store) = (&self.context.writer, &self.context.stores.jobs);
        let outcome = match patch {
            JobPatch::Object(patch) => writer.patch(store, job, patch).await,
            JobPatch::Status(patch) => writer.patch_status(store, job, patch).await,
        };
        // The Job may be running now. Its quota must not be released on the word of an older copy.
        if outcome.as_ref().is_err_and(WriteError::is_uncertain) {
            while writer.refresh(store, &Key::of(job)).await.is_err() {
                tokio::time::sleep(REFRESH_PAUSE).await;
            }
        }
        outcome
    }
}

#[derive(Clone, Copy)]
enum Ownership {
    /// It has no owner, or one of a kind that this controller does not run.
    Independent,
    Orphaned,
    /// Its Job has yet to reach the store.
    Unseen,
    /// Its Job uses another Workload.
    Surplus,
}
