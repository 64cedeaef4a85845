//! MultiKueue: the admission check that runs a Job on one of several worker clusters.
//!
//! ```text
//! manager's Workload ── dispatch ─> nominations, chosen worker, the check's state
//! manager's Workload ── sync ─────> a worker's copy and job      (one queue per worker)
//! worker's job ──────── mirror ───> status of the manager's job
//! ```
//!
//! Only `sync` writes to workers. The others read what each worker's watches have seen.

mod activity;
mod adapter;
mod dispatch;
mod external;
mod groups;
mod health;
mod kubeconfig;
mod mirror;
mod placement;
mod remote;
mod remote_jobs;
#[cfg(test)]
mod samples;
mod sync;
mod worker;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use futures::{FutureExt, StreamExt, channel::mpsc, future::join_all};
use k8s_openapi::{api::core::v1::Secret, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::ResourceExt;

pub use self::adapter::{Adapter, DispatchedJob, adapter};
use self::{groups::Allowed, health::Health, placement::WorkerView, worker::Worker};
use super::{Index, checks_of, parameters, queue_checks};
use crate::{
    api::{
        AdmissionCheckState, Workload,
        conditions::ACTIVE,
        multikueue::{MultiKueueCluster, MultiKueueConfig},
        names::MULTIKUEUE_CONTROLLER,
    },
    context::{Context, Stores},
    integrations,
    runtime::{Key, Object, Store, Watch, WorkQueue, key_of, lock},
};

const CONCURRENCY: usize = 5;

/// A manager's workers, and the objects that describe them.
struct MultiKueue {
    context: Arc<Context>,
    adapters: Vec<Box<dyn Adapter>>,
    configs: Store<MultiKueueConfig>,
    clusters: Store<MultiKueueCluster>,
    secrets: Store<Secret>,
    /// Workloads that have a chosen worker.
    dispatched_by_job: Index<Workload>,
    workers: Mutex<BTreeMap<String, Arc<Worker>>>,
    queues: Queues,
}

#[derive(Default)]
struct Queues {
    checks: WorkQueue<Key>,
    clusters: WorkQueue<Key>,
    placements: WorkQueue<Key>,
    mirrors: WorkQueue<Key>,
}

pub async fn run(context: Arc<Context>) {
    let queues = Queues::default();
    let mirrors = queues.mirrors.clone();
    let watched = integrations::ALL
        .iter()
        .filter(|it| it.is_watched(&context.config));
    let mut adapters =
        Vec::from_iter(watched.filter_map(|it| Some(it.multikueue?(&context.stores))));
    for framework in &context.config.multi_kueue.external_frameworks {
        adapters.push(external::adapter(&context.client, &framework.name).await);
    }
    let multikueue = Arc::new(MultiKueue {
        dispatched_by_job: Index::over(&context.stores.workloads, dispatched_job, move |job| {
            mirrors.add(job.clone())
        }),
        context,
        adapters,
        configs: Store::default(),
        clusters: Store::default(),
        secrets: Store::default(),
        workers: Mutex::default(),
        queues,
    });
    let MultiKueue {
        context,
        configs,
        clusters,
        secrets,
        queues,
        ..
    } = &*multikueue;
    let reconcile = async {
        tokio::join!(configs.synced(), clusters.synced(), secrets.synced());
        let new_workers = multikueue.subscribe();
        tokio::join!(
            new_workers
                .for_each_concurrent(None, |worker| worker.run(&multikueue))
                .boxed(),
            queues.checks.run("multikueue checks", 1, |key| multikueue
                .reconcile_check(key)),
            queues
                .clusters
                .run("multikueue clusters", CONCURRENCY, |key| multikueue
                    .reconcile_cluster(key)),
            queues
                .placements
                .run("multikueue placement", CONCURRENCY, |key| multikueue
                    .dispatch_workload(key)),
            queues
                .mirrors
                .run("multikueue job status", CONCURRENCY, |key| multikueue
                    .mirror(key)),
        );
    };
    tokio::join!(
        Watch::new(context.client.clone(), configs.clone()).run(),
        Watch::new(context.client.clone(), clusters.clone()).run(),
        Watch::new(context.client.clone(), secrets.clone())
            .in_namespace(&context.config.namespace)
            .run(),
        join_all(
            multikueue
                .adapters
                .iter()
                .map(|it| it.watch(&context.client))
        ),
        reconcile,
    );
}

/// Whether the job's ClusterQueue sends its Workloads to other clusters.
pub fn is_dispatched(job: &impl Object, stores: &Stores) -> bool {
    let local = stores
        .local_queues
        .get(&key_of(job).sibling(integrations::queue_name(job)));
    local
        .and_then(|local| stores.cluster_queues.named(&local.spec.cluster_queue))
        .is_some_and(|queue| {
            let mut checks = queue
                .spec
                .check_rules()
                .iter()
                .filter_map(|rule| stores.admission_checks.named(&rule.name));
            checks.any(|check| check.spec.controller_name == MULTIKUEUE_CONTROLLER)
        })
}

fn dispatched_job(workload: &Workload) -> Option<Key> {
    workload.status().cluster_name.as_ref()?;
    Some(key_of(workload).sibling(&workload.owner()?.name))
}

impl MultiKueue {
    /// Subscribes to the stores. Returns a stream of the workers to connect to.
    fn subscribe(self: &Arc<Self>) -> mpsc::UnboundedReceiver<Arc<Worker>> {
        let (sender, new_workers) = mpsc::unbounded();
        let multikueue = self.clone();
        self.clusters.subscribe(move |key, _, cluster| {
            let mut workers = lock(&multikueue.workers);
            if let Some(worker) = workers.get(&*key.name) {
                worker.source_changed.notify_one();
            } else if let Some(cluster) = cluster {
                let lost = cluster
                    .status
                    .as_ref()
                    .and_then(|status| status.conditions.if_false(ACTIVE));
                let worker = Arc::new(Worker::new(
                    &key.name,
                    Health::resuming(lost.map(|lost| lost.last_transition_time.0)),
                ));
                workers.insert(worker.name.clone(), worker.clone());
                // Fails only while the manager stops.
                _ = sender.unbounded_send(worker);
            }
            multikueue.queues.clusters.add(key.clone());
            queue_checks(
                &multikueue.context,
                MULTIKUEUE_CONTROLLER,
                &multikueue.queues.checks,
            );
        });
        let multikueue = self.clone();
        self.secrets.subscribe(move |_, _, _| {
            multikueue
                .workers()
                .iter()
                .for_each(|worker| worker.source_changed.notify_one())
        });
        let multikueue = self.clone();
        self.configs
            .subscribe(move |_, _, _| multikueue.queue_everything());

        let stores = &self.context.stores;
        let multikueue = self.clone();
        stores.admission_checks.subscribe(move |_, _, check| {
            if check.is_some_and(|check| check.spec.controller_name == MULTIKUEUE_CONTROLLER) {
                multikueue.queue_everything();
            }
        });
        let multikueue = self.clone();
        stores.workloads.subscribe(move |_, old, new| {
            old.into_iter()
                .chain(new)
                .for_each(|workload| multikueue.queue_if_dispatched(workload));
            let [before, after] = [old, new].map(|it| it?.status().cluster_name.as_ref());
            if let Some(workload) = new.or(old).filter(|_| before != after) {
                multikueue.queue_keys(&multikueue.groups_of(workload));
            }
        });
        for (at, adapter) in self.adapters.iter().enumerate() {
            let multikueue = self.clone();
            adapter.subscribe(Arc::new(move |job| {
                multikueue.job_changed(&*multikueue.adapters[at], job)
            }));
        }
        new_workers
    }

    fn job_changed(&self, adapter: &dyn Adapter, key: &Key) {
        match adapter.has_groups() {
            true => self.queue_keys(&adapter.groups(key)),
            false => self.queues.mirrors.add(key.clone()),
        }
    }

    fn queue_keys(&self, workloads: &[Key]) {
        for workload in workloads
            .iter()
            .filter_map(|it| self.context.stores.workloads.get(it))
        {
            self.queue_if_dispatched(&workload);
        }
    }

    /// The Workload's job, if MultiKueue can run its kind. A job with groups controls none of its
    /// Workloads.
    fn adapted_owner<'a>(
        &self,
        workload: &'a Workload,
    ) -> Option<(&'a OwnerReference, &dyn Adapter)> {
        workload.owner_references().iter().find_map(|owner| {
            let adapter = self
                .adapters
                .iter()
                .find(|it| integrations::owners::is_of_kind(owner, it.kind()))?;
            (adapter.has_groups() || owner.controller == Some(true)).then_some((owner, &**adapter))
        })
    }

    fn queue_if_dispatched(&self, workload: &Workload) {
        let job = dispatched_job(workload);
        if job.is_none() && self.check_of(workload).is_none() {
            return;
        }
        let key = key_of(workload);
        self.workers().iter().for_each(|worker| worker.queue(&key));
        self.queues.placements.add(key);
        if let Some(job) = job {
            self.queues.mirrors.add(job);
        }
    }

    fn queue_workloads(&self) {
        for workload in self.context.stores.workloads.all() {
            self.queue_if_dispatched(&workload);
        }
    }

    fn queue_everything(&self) {
        queue_checks(&self.context, MULTIKUEUE_CONTROLLER, &self.queues.checks);
        self.queue_workloads();
    }

    fn workers(&self) -> Vec<Arc<Worker>> {
        lock(&self.workers).values().cloned().collect()
    }

    fn worker(&self, name: &str) -> Option<Arc<Worker>> {
        lock(&self.workers).get(name).cloned()
    }

    /// This holds the lock throughout, so that a MultiKueueCluster which is recreated meanwhile
    /// keeps its worker.
    fn forget_if_deleted(&self, name: &str) -> bool {
        let mut workers = lock(&self.workers);
        self.clusters.named(name).is_none() && workers.remove(name).is_some()
    }

    fn check_of<'a>(&'a self, workload: &'a Workload) -> Option<&'a AdmissionCheckState> {
        checks_of(&self.context, workload, MULTIKUEUE_CONTROLLER)
            .next()
            .map(|(state, _)| state)
    }

    /// The clusters that the Workload's check lists, and that its job's other groups allow. A broken
    /// check must evict nothing, so without a config the chosen worker stays listed.
    fn listed(&self, workload: &Workload) -> Vec<String> {
        let mut checks = checks_of(&self.context, workload, MULTIKUEUE_CONTROLLER);
        let mut listed = match checks
            .next()
            .and_then(|(_, check)| parameters(&check, &self.configs).ok())
        {
            Some(config) => config.spec.clusters.clone(),
            None => workload.status().cluster_name.iter().cloned().collect(),
        };
        if let Allowed::Only(worker) = self.allowed_workers(workload) {
            listed.retain(|it| Some(it) == worker.as_ref());
        }
        listed
    }

    fn views(&self, workload: &Workload) -> Vec<WorkerView> {
        let (key, listed) = (key_of(workload), self.listed(workload));
        let mut views: Vec<WorkerView> = self
            .workers()
            .iter()
            .map(|worker| worker.view(&key, listed.contains(&worker.name)))
            .collect();
        views.sort_by_key(|view| {
            listed
                .iter()
                .position(|name| *name == view.name)
                .unwrap_or(usize::MAX)
        });
        views
    }
}
