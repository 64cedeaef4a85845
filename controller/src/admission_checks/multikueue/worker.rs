//! The connection to one worker. Each has its own watches, probe and queue, and nothing else ever
//! waits for a worker's answer, so a slow or dead one delays no other.

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use jiff::Timestamp;
use kube::Client;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use super::{
    MultiKueue,
    adapter::OnChange,
    health::{Connectivity, Health},
    kubeconfig,
    placement::WorkerView,
    remote::made_through,
    remote_jobs::RemoteJobs,
};
use crate::{
    admission_checks::ActiveCondition,
    api::{Workload, multikueue::LocationType, names::MULTIKUEUE_ORIGIN_LABEL},
    runtime::{Key, Store, Watch, WorkQueue, Writer, lock},
};

const CONCURRENCY: usize = 5;
const SECRET_KEY: &str = "kubeconfig";
const FILE_POLL: Duration = Duration::from_secs(1);
/// A probe's timeout is the probe interval, within these bounds.
const MIN_PROBE_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_PROBE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Worker {
    pub name: String,
    /// Is notified when its MultiKueueCluster or any Secret changes.
    pub source_changed: Notify,
    state: Mutex<State>,
}

struct State {
    health: Health,
    /// This is kept after the connection breaks, as the last known state of the worker.
    connection: Option<Arc<Connection>>,
}

/// What one connection has seen of this manager's objects on the worker.
pub struct Connection {
    pub writer: Writer,
    pub copies: Store<Workload>,
    /// One entry for each kind of job.
    pub jobs: Vec<Box<dyn RemoteJobs>>,
    pub queue: WorkQueue<Key>,
    /// Why the worker refuses a Workload's objects.
    pub refusals: Mutex<HashMap<Key, String>>,
}

type Source = Result<Vec<u8>, ActiveCondition>;

fn unreachable(cause: impl ToString) -> ActiveCondition {
    ActiveCondition::inactive("ClientConnectionFailed", cause.to_string())
}

impl Worker {
    pub fn new(name: &str, health: Health) -> Self {
        Self {
            name: name.to_owned(),
            source_changed: Notify::new(),
            state: Mutex::new(State {
                health,
                connection: None,
            }),
        }
    }

    pub fn health(&self) -> Health {
        lock(&self.state).health.clone()
    }

    pub fn queue(&self, workload: &Key) {
        let state = lock(&self.state);
        if let (Connectivity::Connected, Some(connection)) =
            (state.health.connectivity, &state.connection)
        {
            connection.queue.add(workload.clone());
        }
    }

    /// What is known about a Workload on this worker. `listed` says whether the Workload's check
    /// lists the worker.
    pub fn view(&self, workload: &Key, listed: bool) -> WorkerView {
        let state = lock(&self.state);
        let mut view = WorkerView {
            name: self.name.clone(),
            connectivity: state.health.connectivity,
            listed,
            ..WorkerView::default()
        };
        if let Some(connection) = &state.connection {
            let is_own = |worker: Option<&str>| worker.map_or(listed, |name| name == self.name);
            let copy = connection.copies.get(workload);
            view.copy = copy.filter(|copy| is_own(made_through(&copy.metadata)));
            view.job = (connection.jobs.iter())
                .flat_map(|jobs| jobs.of_workload(workload))
                .find(|job| is_own(job.made_through.as_deref()));
            view.refusal = lock(&connection.refusals).get(workload).cloned();
        }
        view
    }

    /// Keeps the worker connected. Returns once its MultiKueueCluster is deleted and the grace
    /// period is over.
    pub async fn run(self: Arc<Self>, multikueue: &MultiKueue) {
        let settings = &multikueue.context.config.multi_kueue;
        loop {
            let source = self.source(multikueue).await;
            let attempt = async {
                let failure = self.connect(multikueue, &source).await;
                let (grace, longest_pause) =
                    (settings.worker_lost_timeout, settings.worker_probe_interval);
                let pause = self.update(multikueue, |state| {
                    state
                        .health
                        .failed(failure, Timestamp::now(), grace, longest_pause)
                });
                sleep(pause).await;
            };
            tokio::select! {
                () = attempt => {}
                () = self.changed_from(multikueue, &source) => self.update(multikueue, |state| state.health.reconfigured()),
            }
            if self.health().connectivity == Connectivity::Abandoned
                && multikueue.forget_if_deleted(&self.name)
            {
                return;
            }
        }
    }

    fn update<T>(&self, multikueue: &MultiKueue, change: impl FnOnce(&mut State) -> T) -> T {
        let before = self.health().connectivity;
        let outcome = change(&mut lock(&self.state));
        let health = self.health();
        multikueue.queues.clusters.add(Key::cluster(&self.name));
        if health.connectivity != before {
            let detail = health.activity.map(|activity| activity.message);
            tracing::info!(worker = self.name, connectivity = ?health.connectivity, detail, "a worker's state changed");
            multikueue.queue_workloads();
        }
        outcome
    }

    async fn source(&self, multikueue: &MultiKueue) -> Source {
        let bad = |message: String| ActiveCondition::inactive("BadKubeConfig", message);
        let cluster = multikueue
            .clusters
            .named(&self.name)
            .ok_or_else(|| bad("The cluster was deleted".to_owned()))?;
        let Some(source) = &cluster.spec.cluster_source.kube_config else {
            return Err(ActiveCondition::inactive(
                "BadClusterProfile",
                "clusterProfileRef is not supported; use kubeConfig",
            ));
        };
        let location = &source.location;
        match source.location_type {
            LocationType::Path => (kubeconfig::read_file(Path::new(location)).await)
                .map_err(|error| bad(format!("Cannot read {location}: {error}"))),
            LocationType::Secret => {
                let key = Key::new(&multikueue.context.config.namespace, location);
                let secret = multikueue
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

    async fn changed_from(&self, multikueue: &MultiKueue, source: &Source) {
        loop {
            _ = timeout(FILE_POLL, self.source_changed.notified()).await;
            if self.source(multikueue).await != *source {
                return;
            }
        }
    }

    /// Connects and keeps the worker in sync until something fails. Returns the failure.
    async fn connect(&self, multikueue: &MultiKueue, source: &Source) -> ActiveCondition {
        let client = match client(source).await {
            Ok(client) => client,
            Err(failure) => return failure,
        };
        let connection = Arc::new(Connection::new(multikueue, client.clone()));
        let origin = format!(
            "{MULTIKUEUE_ORIGIN_LABEL}={}",
            multikueue.context.config.multi_kueue.origin
        );
        let copies_open = Arc::new(Notify::new());
        let copies = Watch::new(client.clone(), connection.copies.clone()).with_labels(&origin);
        let (mut job_watches, mut all_open) = (FuturesUnordered::new(), vec![copies_open.clone()]);
        for jobs in &connection.jobs {
            let open = Arc::new(Notify::new());
            job_watches.push(jobs.watch(client.clone(), &origin, open.clone()));
            all_open.push(open);
        }
        let serve = async {
            for open in &all_open {
                open.notified().await;
            }
            self.update(multikueue, |state| {
                state.health.connected();
                state.connection = Some(connection.clone());
            });
            connection
                .queue
                .run("multikueue worker", CONCURRENCY, |key| {
                    multikueue.sync_worker(self, &connection, key)
                })
                .await;
        };
        tokio::select! {
            error = copies.notifying(copies_open.clone()).until_failure() => unreachable(format!("Cannot watch Workloads: {error}")),
            Some(message) = job_watches.next() => unreachable(message),
            failure = self.probe(multikueue, &connection) => failure,
            () = serve => unreachable("The worker's queue stopped"),
        }
    }

    /// A watch on a dead connection stays silent for minutes, so the worker is probed regularly.
    async fn probe(&self, multikueue: &MultiKueue, connection: &Connection) -> ActiveCondition {
        let interval = multikueue.context.config.multi_kueue.worker_probe_interval;
        let probe_timeout = interval.clamp(MIN_PROBE_TIMEOUT, MAX_PROBE_TIMEOUT);
        // A "not found" response proves that credentials and storage work, and costs the worker
        // almost nothing.
        let absent = Key::new("default", "multikueue-probe");
        loop {
            match timeout(probe_timeout, connection.writer.get::<Workload>(&absent)).await {
                Err(_) => return unreachable(format!("No answer within {probe_timeout:?}")),
                Ok(Err(error)) => return unreachable(format!("The probe failed: {error}")),
                Ok(Ok(_)) => sleep(interval).await,
            }
            lock(&self.state).health.reset_backoff();
        }
    }
}

async fn client(source: &Source) -> Result<Client, ActiveCondition> {
    let validated = kubeconfig::validate(source.as_ref().map_err(ActiveCondition::clone)?)
        .map_err(|refusal| {
            ActiveCondition::inactive(
                "InsecureKubeConfig",
                format!("The kubeconfig is refused: {refusal}"),
            )
        })?;
    validated.client().await.map_err(unreachable)
}

impl Connection {
    fn new(multikueue: &MultiKueue, client: Client) -> Self {
        let context = &multikueue.context;
        let copies = Store::<Workload>::default();
        let queue = WorkQueue::default();
        let changed = {
            let (queue, placements, workloads) = (
                queue.clone(),
                multikueue.queues.placements.clone(),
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
        let changed: OnChange = Arc::new(changed);
        let jobs = multikueue
            .adapters
            .iter()
            .map(|adapter| {
                adapter.remote_jobs(&copies, changed.clone(), multikueue.queues.mirrors.clone())
            })
            .collect();
        copies.subscribe(move |key, _, _| changed(key));
        let limit = &context.config.client_connection;
        let writer = Writer::new(client, limit.qps, limit.burst, context.writer.write_fence());
        Self {
            writer,
            copies,
            jobs,
            queue,
            refusals: Mutex::default(),
        }
    }
}
