//! The connection to one worker. Each has its own watches, probe and queue, and nothing else ever
//! waits for a worker's answer, so a slow or dead one delays no other.

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use jiff::Timestamp;
use kube::Client;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use super::{
    Fleet,
    health::{Health, Reach},
    kubeconfig,
    placement::Site,
    remote::{WholeJob, made_through},
};
use crate::{
    admission_checks::{Activity, Index},
    api::{Workload, multikueue::LocationType, names::MULTIKUEUE_ORIGIN_LABEL},
    runtime::{Key, Store, Watch, WorkQueue, Writer, lock},
};

const CONCURRENCY: usize = 5;
const SECRET_KEY: &str = "kubeconfig";
const FILE_POLL: Duration = Duration::from_secs(1);
/// A probe gets the probe interval to answer, within these bounds.
const SHORTEST_PATIENCE: Duration = Duration::from_secs(3);
const LONGEST_PATIENCE: Duration = Duration::from_secs(10);

pub struct Worker {
    pub name: String,
    /// Its MultiKueueCluster or some Secret has changed.
    pub source_changed: Notify,
    state: Mutex<State>,
}

struct State {
    health: Health,
    /// Outlasts its connection, as the last that is known of the worker.
    session: Option<Arc<Session>>,
}

/// What one connection has seen of this manager's objects on the worker.
pub struct Session {
    pub writer: Writer,
    pub copies: Store<Workload>,
    pub jobs: Store<WholeJob>,
    pub jobs_by_workload: Index<WholeJob>,
    pub queue: WorkQueue<Key>,
    /// Why the worker refuses a Workload's objects.
    pub refusals: Mutex<HashMap<Key, String>>,
}

type Source = Result<Vec<u8>, Activity>;

fn unreachable(cause: impl ToString) -> Activity {
    Activity::inactive("ClientConnectionFailed", cause.to_string())
}

impl Worker {
    pub fn new(name: &str, health: Health) -> Self {
        Self {
            name: name.to_owned(),
            source_changed: Notify::new(),
            state: Mutex::new(State {
                health,
                session: None,
            }),
        }
    }

    pub fn health(&self) -> Health {
        lock(&self.state).health.clone()
    }

    pub fn queue(&self, workload: &Key) {
        let state = lock(&self.state);
        if let (Reach::Connected, Some(session)) = (state.health.reach, &state.session) {
            session.queue.add(workload.clone());
        }
    }

    /// This worker's part in a Workload. `listed` says whether the Workload's check lists it.
    pub fn site(&self, workload: &Key, listed: bool) -> Site {
        let state = lock(&self.state);
        let mut site = Site {
            name: self.name.clone(),
            reach: state.health.reach,
            listed,
            ..Site::default()
        };
        if let Some(session) = &state.session {
            let own =
                |metadata: &_| made_through(metadata).map_or(listed, |worker| worker == self.name);
            site.copy = session
                .copies
                .get(workload)
                .filter(|copy| own(&copy.metadata));
            site.job = session
                .jobs_by_workload
                .members(workload)
                .into_iter()
                .find(|job| own(&job.metadata));
            site.refusal = lock(&session.refusals).get(workload).cloned();
        }
        site
    }

    /// Keeps the worker connected. Returns once its MultiKueueCluster is gone and its grace over.
    pub async fn run(self: Arc<Self>, fleet: &Fleet) {
        let settings = &fleet.context.config.multi_kueue;
        loop {
            let source = self.source(fleet).await;
            let attempt = async {
                let failure = self.connect(fleet, &source).await;
                let (grace, longest_pause) =
                    (settings.worker_lost_timeout, settings.worker_probe_interval);
                let pause = self.update(fleet, |state| {
                    state
                        .health
                        .failed(failure, Timestamp::now(), grace, longest_pause)
                });
                sleep(pause).await;
            };
            tokio::select! {
                () = attempt => {}
                () = self.changed_from(fleet, &source) => self.update(fleet, |state| state.health.reconfigured()),
            }
            if self.health().reach == Reach::Abandoned && fleet.forget_if_deleted(&self.name) {
                return;
            }
        }
    }

    fn update<T>(&self, fleet: &Fleet, change: impl FnOnce(&mut State) -> T) -> T {
        let before = self.health().reach;
        let outcome = change(&mut lock(&self.state));
        let health = self.health();
        fleet.queues.clusters.add(Key::cluster(&self.name));
        if health.reach != before {
            let detail = health.activity.map(|activity| activity.message);
            tracing::info!(worker = self.name, reach = ?health.reach, detail, "a worker's state changed");
            fleet.queue_workloads();
        }
        outcome
    }

    async fn source(&self, fleet: &Fleet) -> Source {
        let bad = |message: String| Activity::inactive("BadKubeConfig", message);
        let cluster = fleet
            .clusters
            .named(&self.name)
            .ok_or_else(|| bad("The cluster was deleted".to_owned()))?;
        let Some(source) = &cluster.spec.cluster_source.kube_config else {
            return Err(Activity::inactive(
                "BadClusterProfile",
                "clusterProfileRef is not supported; use kubeConfig",
            ));
        };
        let location = &source.location;
        match source.location_type {
            LocationType::Path => (kubeconfig::read_file(Path::new(location)).await)
                .map_err(|error| bad(format!("Cannot read {location}: {error}"))),
            LocationType::Secret => {
                let key = Key::new(&fleet.context.config.namespace, location);
                let secret = fleet
                    .secrets
                    .get(&key)
                    .ok_or_else(|| bad(format!("Secret {key} does not exist")))?;
                let content = secret.data.as_ref().and_then(|data| data.get(SECRET_KEY));
                let content = content
                    .ok_or_else(|| bad(format!("Secret {key} has no key {SECRET_KEY:?}")))?;
                Ok(content.0.clone())
            }
        }
    }

    async fn changed_from(&self, fleet: &Fleet, source: &Source) {
        loop {
            _ = timeout(FILE_POLL, self.source_changed.notified()).await;
            if self.source(fleet).await != *source {
                return;
            }
        }
    }

    /// Connects and serves the worker until something fails, and returns that.
    async fn connect(&self, fleet: &Fleet, source: &Source) -> Activity {
        let client = match client(source).await {
            Ok(client) => client,
            Err(failure) => return failure,
        };
        let session = Arc::new(Session::new(fleet, client.clone()));
        let origin = format!(
            "{MULTIKUEUE_ORIGIN_LABEL}={}",
            fleet.context.config.multi_kueue.origin
        );
        let (copies_open, jobs_open) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
        let copies = Watch::new(client.clone(), session.copies.clone()).with_labels(&origin);
        let jobs = Watch::new(client, session.jobs.clone()).with_labels(&origin);
        let serve = async {
            tokio::join!(copies_open.notified(), jobs_open.notified());
            self.update(fleet, |state| {
                state.health.connected();
                state.session = Some(session.clone());
            });
            session
                .queue
                .run("multikueue worker", CONCURRENCY, |key| {
                    fleet.tend(self, &session, key)
                })
                .await;
        };
        tokio::select! {
            error = copies.notifying(copies_open.clone()).until_failure() => unreachable(format!("Cannot watch Workloads: {error}")),
            error = jobs.notifying(jobs_open.clone()).until_failure() => unreachable(format!("Cannot watch Jobs: {error}")),
            failure = self.probe(fleet, &session) => failure,
            () = serve => unreachable("The worker's queue stopped"),
        }
    }

    /// A watch on a dead link stays silent for minutes, so the worker is asked regularly.
    async fn probe(&self, fleet: &Fleet, session: &Session) -> Activity {
        let interval = fleet.context.config.multi_kueue.worker_probe_interval;
        let patience = interval.clamp(SHORTEST_PATIENCE, LONGEST_PATIENCE);
        // "Not found" takes credentials and storage to say, and costs the worker next to nothing.
        let absent = Key::new("default", "multikueue-probe");
        loop {
            match timeout(patience, session.writer.get::<Workload>(&absent)).await {
                Err(_) => return unreachable(format!("No answer within {patience:?}")),
                Ok(Err(error)) => return unreachable(format!("The probe failed: {error}")),
                Ok(Ok(_)) => sleep(interval).await,
            }
            lock(&self.state).health.proven();
        }
    }
}

async fn client(source: &Source) -> Result<Client, Activity> {
    let vetted = kubeconfig::vet(source.as_ref().map_err(Activity::clone)?).map_err(|refusal| {
        Activity::inactive(
            "InsecureKubeConfig",
            format!("The kubeconfig is refused: {refusal}"),
        )
    })?;
    vetted.client().await.map_err(unreachable)
}

impl Session {
    fn new(fleet: &Fleet, client: Client) -> Self {
        let context = &fleet.context;
        let (copies, jobs) = (Store::<Workload>::default(), Store::<WholeJob>::default());
        let queue = WorkQueue::default();
        let changed = {
            let (queue, placements, workloads) = (
                queue.clone(),
                fleet.queues.placements.clone(),
                context.stores.workloads.clone(),
            );
            let collects_garbage = !context.config.multi_kueue.gc_interval.is_zero();
            move |workload: &Key| {
                if collects_garbage || workloads.get(workload).is_some() {
                    queue.add(workload.clone());
                    placements.add(workload.clone());
                }
            }
        };
        let jobs_by_workload = Index::over(&jobs, WholeJob::workload, changed.clone());
        copies.subscribe(move |key, _, _| changed(key));
        let mirrors = fleet.queues.mirrors.clone();
        jobs.subscribe(move |key, _, _| mirrors.add(key.clone()));
        let limit = &context.config.client_connection;
        let writer = Writer::new(client, limit.qps, limit.burst, context.writer.write_fence());
        Self {
            writer,
            copies,
            jobs,
            jobs_by_workload,
            queue,
            refusals: Mutex::default(),
        }
    }
}
