//! The controller as a process: its options, servers and tasks.

mod certificates;
mod client;
mod election;
mod servers;
mod serving;
mod tls;

use std::{convert::Infallible, path::PathBuf, sync::Arc};

use axum::Router;
use election::Election;
use kube::Client;
use serving::ServingThread;
pub(crate) use tls::ServerTls;
use tokio::{
    runtime::{Builder, Runtime},
    signal::unix::{SignalKind, signal},
    sync::Notify,
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;

use crate::{
    config::{Configuration, InvalidConfiguration},
    context::{Context, Stores},
    controllers,
    metrics::Metrics,
    runtime::{Recorder, ServerVersion, WriteFence, Writer, pause_to_batch_responses},
    webhooks,
};

#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    /// Kueue's Configuration file
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The cluster to manage; without it, the cluster that the controller runs in
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// Feature gates, as NAME=true,NAME=false
    #[arg(
        long,
        value_name = "GATES",
        default_value = "",
        hide_default_value = true
    )]
    pub feature_gates: String,
    /// error, info or debug; or a number: 0 to 2 is info, 3 and 4 debug, more is every request
    #[arg(long, value_name = "LEVEL", default_value = "info", value_parser = log_level)]
    pub zap_log_level: LevelFilter,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    ConfigFile {
        path: PathBuf,
        cause: std::io::Error,
    },
    #[error("invalid configuration: {0}")]
    Config(InvalidConfiguration),
    #[error("cannot use {origin}: {cause}")]
    Credentials { origin: String, cause: String },
    #[error("cannot load tls.crt and tls.key from webhook.certDir {}: {cause}", folder.display())]
    Certificate {
        folder: PathBuf,
        cause: std::io::Error,
    },
    #[error("cannot serve the certificate in its Secret: {0}")]
    OwnCertificate(std::io::Error),
    #[error("cannot apply the settings under tls: {0}")]
    Tls(std::io::Error),
    #[error("cannot listen on {address} for {purpose}: {cause}")]
    Listen {
        purpose: &'static str,
        address: String,
        cause: std::io::Error,
    },
    #[error("cannot listen for signals: {0}")]
    Signals(std::io::Error),
    #[error("cannot start a thread: {0}")]
    Thread(std::io::Error),
    #[error("a task of the controller ended: {0}")]
    TaskEnded(String),
    #[error("the Lease has been taken by another replica, or deleted")]
    LeaseLost,
}

impl Error {
    pub fn is_bad_input(&self) -> bool {
        matches!(
            self,
            Self::ConfigFile { .. }
                | Self::Config(_)
                | Self::Credentials { .. }
                | Self::Certificate { .. }
        )
    }
}

fn log_level(text: &str) -> Result<LevelFilter, &'static str> {
    match (text, text.parse::<u32>()) {
        ("error", _) => Ok(LevelFilter::ERROR),
        ("info", _) | (_, Ok(0..=2)) => Ok(LevelFilter::INFO),
        ("debug", _) | (_, Ok(3..=4)) => Ok(LevelFilter::DEBUG),
        (_, Ok(_)) => Ok(LevelFilter::TRACE),
        _ => Err("expected error, info, debug or a number"),
    }
}

fn load_config(options: &Options) -> Result<Configuration, Error> {
    let config = match &options.config {
        Some(path) => {
            let text = crate::config::read_file(path).map_err(|cause| Error::ConfigFile {
                path: path.clone(),
                cause,
            })?;
            Configuration::parse(&text, &options.feature_gates)
        }
        None => Configuration::default().with_gates(&options.feature_gates),
    };
    config.map_err(Error::Config)
}

/// One thread for all controllers: the API server is the limit, and handing work between threads
/// costs CPU and memory.
pub fn runtime() -> std::io::Result<Runtime> {
    let mut builder = Builder::new_current_thread();
    builder
        .on_thread_park(pause_to_batch_responses)
        .enable_all()
        .build()
}

/// Only the first call has an effect. Without one, [`run`] logs to standard error.
pub fn log_to<W: std::io::Write + 'static>(options: &Options, writer: fn() -> W) {
    let filter = format!("off,{}={}", env!("CARGO_CRATE_NAME"), options.zap_log_level);
    _ = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(writer)
        .with_ansi(false)
        .with_target(false)
        .try_init();
}

/// Runs until SIGTERM or SIGINT. All state is in the API, so there is nothing to save.
pub async fn run(options: Options) -> Result<(), Error> {
    // This fails only if the program has already made the call.
    #[allow(deprecated, reason = "ring is the provider that kube uses too")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    log_to(&options, std::io::stderr);
    let mut terminate = signal(SignalKind::terminate()).map_err(Error::Signals)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Error::Signals)?;

    let config = load_config(&options)?;
    let shutdown = CancellationToken::new();
    let _stop_spawned_tasks = shutdown.clone().drop_guard();
    let serving = ServingThread::start(shutdown.clone())?;
    let client = client::connect(options.kubeconfig.as_deref()).await?;
    let connect = async move { client::connect(options.kubeconfig.as_deref()).await };
    let serving_client = serving.run(connect).await??;

    let write_fence = WriteFence::new(config.leader_election.leader_elect);
    let election = (config.leader_election.leader_elect).then(|| {
        Arc::new(Election::new(
            serving_client.clone(),
            &config,
            write_fence.clone(),
        ))
    });
    let writer = |client: &Client| {
        let limits = &config.client_connection;
        Writer::new(
            client.clone(),
            limits.qps,
            limits.burst,
            write_fence.clone(),
        )
    };
    let (serving_writer, writer) = (writer(&serving_client), writer(&client));
    let (events, send_events) = Recorder::new(writer.clone());
    let (server_version, stores) = (ServerVersion::default(), Stores::default());
    let context = |client, writer| {
        Arc::new(Context {
            client,
            writer,
            config: config.clone(),
            server_version: server_version.clone(),
            events: events.clone(),
            metrics: Metrics::default(),
            stores: stores.clone(),
            cache: Default::default(),
        })
    };
    let webhooks = webhooks::router(context(serving_client, serving_writer));
    let context = context(client, writer);

    let mut tasks = JoinSet::new();
    tasks.spawn(send_events);
    let result = tokio::select! {
        Err(error) = run_tasks(&context, &serving, webhooks, election.clone(), &mut tasks) => Err(error),
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    };
    if let Some(election) = election {
        serving.run(async move { election.resign().await }).await?;
    }
    result
}

/// Every replica serves webhooks. Only the leader runs the controllers.
async fn run_tasks(
    context: &Arc<Context>,
    serving: &ServingThread,
    webhooks: Router,
    election: Option<Arc<Election>>,
    tasks: &mut JoinSet<()>,
) -> Result<Infallible, Error> {
    let (ready, reconnected) = (CancellationToken::new(), Arc::new(Notify::new()));
    servers::start(context, serving, webhooks, &ready, tasks).await?;
    let (client, stores) = (&context.client, &context.stores);
    let version = context.server_version.clone();
    tasks.spawn(version.follow(client.clone(), reconnected.clone()));
    let watch = || JoinSet::from_iter(stores.watches(client, &context.config, &reconnected));
    let mut watches = watch();
    run_until_a_task_ends([tasks, &mut watches], stores.synced()).await?;
    ready.cancel();
    tracing::info!("ready");

    if let Some(election) = election.clone() {
        let acquire = serving.run(async move { election.acquire().await });
        run_until_a_task_ends([tasks, &mut watches], acquire).await??;
        // Quota is counted from the stores, and they may lack the last leader's final writes. So
        // list again.
        watches.shutdown().await;
        stores.mark_unsynced();
        watches = watch();
    }
    let lead = async {
        run_until_a_task_ends([tasks, &mut watches], stores.synced()).await?;
        controllers::start(context, tasks);
        run_until_a_task_ends([tasks, &mut watches], std::future::pending()).await
    };
    match election {
        Some(election) => tokio::select! {
            result = lead => result,
            ended = serving.run(async move { election.keep_renewing().await }) => ended.and(Err(Error::LeaseLost)),
        },
        None => lead.await,
    }
}

/// Runs `work`, and fails if any task ends first, since tasks are meant to run for ever.
async fn run_until_a_task_ends<T>(
    [tasks, watches]: [&mut JoinSet<()>; 2],
    work: impl Future<Output = T>,
) -> Result<T, Error> {
    let ended = tokio::select! {
        done = work => return Ok(done),
        Some(ended) = tasks.join_next() => ended,
        Some(ended) = watches.join_next() => ended,
    };
    let cause = ended.map_or_else(|error| error.to_string(), |()| "it returned".to_owned());
    Err(Error::TaskEnded(cause))
}
