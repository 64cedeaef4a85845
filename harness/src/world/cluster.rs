//! A cluster as one scenario uses it, scoped to that scenario's namespace and names.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    rc::Rc,
};

use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Recorder, StepError, View,
    cluster_rules::{self, Refusals},
    fleet::Fleet,
};
use crate::{
    backend::{Cluster, Health},
    client::{Api, Deletion},
};
use kueue_conformance_checks::{
    JobKind, Kind, Object, Scope,
    history::History,
    kind::{self, Isolation},
};

/// The invariants and the evidence need these kinds, whether or not a step names them.
const ALWAYS_RECORDED: [Kind; 6] = [
    kind::JOB,
    kind::POD,
    kind::WORKLOAD,
    kind::LOCAL_QUEUE,
    kind::CLUSTER_QUEUE,
    kind::EVENT,
];

pub struct ScenarioCluster {
    /// The worker's name, or `None` for the cluster under test.
    pub worker: Option<String>,
    pub cluster: Rc<Cluster>,
    pub scope: Scope,
    pub(super) health: Rc<Health>,
    /// For an existing cluster, how many writes each admission rule had refused when the scenario
    /// began.
    pub(super) earlier_refusals: Option<Refusals>,
    pub(super) recorder: Recorder,
    _operators: Option<AbortOnDropHandle<()>>,
    /// The kubelets of the scenario's own nodes, if it has any.
    pub(crate) fleet: Option<Fleet>,
    /// The client of the user that a step has named, if any.
    pub(super) user: RefCell<Option<Api>>,
    /// How long each log was when the scenario began.
    pub(super) log_offsets: BTreeMap<PathBuf, u64>,
    /// Whether a probe has passed since the last action.
    pub(super) probed: Cell<bool>,
    /// The history is complete up to this revision.
    complete: Cell<u64>,
    /// The revision before the last action.
    since: Cell<u64>,
}

impl ScenarioCluster {
    pub(super) async fn open(
        worker: Option<String>,
        cluster: Rc<Cluster>,
        health: Rc<Health>,
        scope: Scope,
        kinds: &BTreeSet<Kind>,
        changed: watch::Sender<()>,
    ) -> Result<Self, StepError> {
        let api_versions = cluster.api.api_versions();
        let kinds: BTreeSet<_> = kinds
            .iter()
            .copied()
            .chain(ALWAYS_RECORDED)
            // The user of an existing cluster need not have the right to watch namespaces.
            .chain((!cluster.is_existing()).then_some(kind::NAMESPACE))
            // A step may have yet to install the CRD of a discovered kind.
            .filter(|kind| api_versions.serves(*kind) && !kind.is_discovered())
            .collect();
        let recorder = Recorder::start(
            &cluster.api,
            &scope,
            kinds.iter().copied(),
            changed,
            &cluster.failure_signal,
            cluster.is_existing(),
        )
        .await?;
        let length = |log: &PathBuf| log.metadata().map_or(0, |file| file.len());
        let log_offsets = cluster
            .logs()
            .into_iter()
            .map(|log| (log.clone(), length(&log)))
            .collect();
        let earlier_refusals = match cluster.is_existing() {
            true => Some(cluster_rules::count_refusals(&cluster.api).await),
            false => None,
        };
        let scoped = Self {
            _operators: super::operators::start(&cluster, &kinds, recorder.follower()),
            fleet: (scope.isolation(kind::NODE) == Isolation::Prefixed)
                .then(|| Fleet::start(&cluster, &recorder)),
            health,
            earlier_refusals,
            worker,
            cluster,
            scope,
            recorder,
            log_offsets,
            user: RefCell::default(),
            probed: Cell::default(),
            complete: Cell::default(),
            since: Cell::default(),
        };
        let (cluster, name) = (&scoped.cluster, scoped.scope.namespace());
        let namespace = cluster.namespace_object(name);
        if scoped.scope.is_whole_cluster() {
            cluster.mark_dirty();
            cluster.opt_in(cluster.probe_namespace()).await?;
            scoped.apply(Some(kind::NAMESPACE), namespace).await?;
        } else {
            scoped.create(kind::NAMESPACE, namespace).await?;
            cluster.create_default_account(name).await?;
        }
        Ok(scoped)
    }

    /// The text ` on worker NAME` for a message, or nothing for the cluster under test.
    pub fn on_worker(&self) -> String {
        self.worker
            .as_ref()
            .map(|worker| format!(" on worker {worker}"))
            .unwrap_or_default()
    }

    /// Whether the API server and the implementation both run.
    pub async fn is_live(&self) -> bool {
        self.cluster.is_serving().await && self.cluster.manager.lock().await.is_running()
    }

    pub fn inspect<T>(&self, inspect: impl Fn(&View) -> T) -> T {
        let recording = self.recorder.read();
        inspect(&View {
            state: &recording.state,
            past: &recording.history.entries,
            since: self.since.get(),
            scope: &self.scope,
        })
    }

    /// The kind of an object for which the implementation made a Workload, if it is no job kind.
    pub(super) fn unknown_job_kind(&self) -> Option<String> {
        let history = &self.recorder.read().history;
        let mut seen = BTreeSet::new();
        let created = history
            .entries
            .iter()
            .filter(|it| it.kind == kind::WORKLOAD && seen.insert(it.object.uid()));
        let owners = created
            .filter(|it| !history.own_writes.contains(&it.revision))
            .flat_map(|it| it.object.owners());
        owners
            .map(|it| it["kind"].text())
            .find(|it| JobKind::named(it).is_none())
            .map(str::to_owned)
    }

    /// The history, as far as it is complete.
    pub fn history(&self) -> History {
        self.recorder.history(self.complete.get())
    }

    pub(super) fn complete(&self) -> u64 {
        self.complete.get()
    }

    pub async fn catch_up(&self) -> Result<(), StepError> {
        if self.cluster.is_serving().await {
            self.complete.set(
                self.recorder
                    .catch_up(self.cluster.timeouts.request())
                    .await?,
            );
        }
        Ok(())
    }

    pub(super) fn begin_actions(&self) {
        self.since.set(self.complete.get());
        self.probed.set(false);
    }

    /// Records a restart. Call it after one manager has stopped and before the next starts, which
    /// must then see every write so far.
    pub async fn note_restart(&self) -> Result<(), StepError> {
        self.catch_up().await?;
        self.recorder
            .read()
            .history
            .restarts
            .push(self.complete.get());
        Ok(())
    }

    /// Records that the implementation has seen every write so far.
    pub(super) fn note_settled(&self) {
        let settled = self.complete.get();
        self.recorder.read().history.settled.push(settled);
    }

    pub(super) async fn delete_all(&self, kinds: &[Kind]) -> Result<(), StepError> {
        for &kind in kinds {
            let objects = self.inspect(|view| view.state.all(kind).cloned().collect::<Vec<_>>());
            for object in objects.iter().filter(|object| !object.is_terminating()) {
                self.cluster
                    .api
                    .delete(kind, object, Deletion::AtOnce)
                    .await?;
            }
        }
        Ok(())
    }
}

pub(super) fn none_left(view: &View, kinds: &[Kind]) -> Result<(), String> {
    let mut left = kinds.iter().flat_map(|kind| view.state.all(*kind));
    left.next().map_or(Ok(()), |it| Err(it.name().to_owned()))
}

/// The kinds to delete, in two rounds. Admission checks come second, because Kueue v0.9 releases
/// them only when no queue is left, and so do nodes, because pods need their kubelets to end.
/// The namespace stays, with its events, because deleting one
/// takes longer than most scenarios.
pub(super) fn deletion_rounds(scope: &Scope) -> [Vec<Kind>; 2] {
    let all = kind::all().iter().copied().filter(|kind| {
        scope.isolation(*kind) != Isolation::Shared
            && ![kind::EVENT, kind::SERVICE_ACCOUNT, kind::CONFIG_MAP].contains(kind)
    });
    all.partition(|kind| ![kind::ADMISSION_CHECK, kind::NODE].contains(kind))
        .into()
}
