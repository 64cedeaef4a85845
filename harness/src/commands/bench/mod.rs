//! The `bench` command, which puts the same load on several implementations in turn, each on a new
//! control plane.

mod arrivals;
mod backlog;
mod churn;
mod contention;
mod floor;
mod idle;
mod meter;
mod objects;
mod recovery;
mod table;
mod topology;
mod trial;
mod watcher;

use std::{
    collections::BTreeSet,
    num::NonZero,
    path::{Path, PathBuf},
    rc::Rc,
};

use clap::ValueEnum;
use table::Table;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use trial::{Contender, Trial};

use super::CommandError;
use crate::{
    backend::{Backend, ClusterError, RunContext},
    binaries::{ProgramOptions, ProgramStore},
    client::ApiError,
    process::pki::Authority,
    run::{self, Bundle, RunError},
    text,
    util::{timeout::Timeouts, version::VersionSpec},
};

const FLOOR: &str = "floor";
/// A manager under load may need minutes for what takes seconds in a scenario.
const TIMEOUT_SCALE: f64 = 10.0;

/// The options of `bench`.
#[derive(Clone, Debug, clap::Parser)]
#[group(id = "bench")]
pub struct Options {
    /// Target files, `reference` or `floor`. Ratios are relative to the first
    #[arg(value_name = "TARGET", default_values = [run::REFERENCE, FLOOR])]
    pub targets: Vec<PathBuf>,

    /// What to measure [default: all]
    #[arg(long, value_enum, value_name = "LOADS", value_delimiter = ',')]
    pub load: Vec<Load>,

    /// Multiply the number of Jobs, Workloads, nodes and contending queues by this. Each value gets its
    /// own column
    #[arg(long, value_name = "X", value_delimiter = ',', default_value = "1", value_parser = scale)]
    pub scale: Vec<f64>,

    /// How many times to repeat each measurement
    #[arg(long, value_name = "N", default_value = "3")]
    pub rounds: NonZero<u16>,

    /// Every manager's limit on requests per second. Its burst is twice that
    #[arg(long, value_name = "N", default_value = "1000")]
    pub qps: NonZero<u16>,

    /// How many requests of one kind the benchmark has under way
    #[arg(long, value_name = "N", default_value = "16")]
    pub clients: NonZero<u16>,

    /// The Kubernetes version [default: the newest pinned]
    #[arg(long, value_name = "VERSION")]
    pub kubernetes: Option<VersionSpec>,

    /// Where the Kubernetes programs come from.
    #[command(flatten)]
    pub programs: ProgramOptions,
}

/// A load to measure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Load {
    /// 3,000 Jobs are submitted to 30 held queues, which are then released
    Backlog,
    /// 15,000 Workloads arrive, borrow, preempt and finish
    Churn,
    /// 600 Jobs contend under fair sharing for a cohort of 300 queues
    Contention,
    /// 200 Jobs are submitted one at a time
    Idle,
    /// The manager restarts over 30,000 Workloads
    Recovery,
    /// 1,830 gangs of 2 to 128 pods come and go on 1,000 nodes
    Topology,
}

/// Why a benchmark did not finish.
#[derive(Debug, thiserror::Error)]
pub enum BenchError {
    /// A cluster or a manager could not be started or stopped.
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    /// A request to the API server failed.
    #[error(transparent)]
    Api(#[from] ApiError),
    /// The cluster failed, or the implementation never stopped writing.
    #[error("{0}")]
    Broken(String),
    /// Nothing happened for the given time while the benchmark waited for the given event.
    #[error("nothing happened for {0} while waiting for {1}")]
    Stalled(String, &'static str),
    /// The manager's CPU time or memory cannot be read from `/proc`.
    #[error("cannot read what the manager has used: {0}")]
    Process(#[from] procfs_core::ProcError),
    /// An error occurred in a particular trial.
    #[error("{trial}: {source}")]
    During {
        /// The load, round and implementation.
        trial: String,
        /// The error.
        source: Box<Self>,
    },
    /// A signal stopped the benchmark.
    #[error("the benchmark was interrupted")]
    Interrupted,
    /// No target supports any of the selected loads.
    #[error(
        "there is nothing to measure: the floor has only the backlog and the churn, and the load `topology` needs that capability"
    )]
    OnlyFloor,
}

/// The measurements of one trial, each labelled with its name and unit. Less is better, unless the
/// label says otherwise.
type Figures = Vec<(&'static str, f64)>;

/// Runs the benchmark. `show` receives each load's table as soon as it is complete, and `progress`
/// a line for each trial.
pub fn bench(
    options: Options,
    bundle: &Bundle,
    mut show: impl FnMut(&str),
    progress: impl Fn(&str),
) -> Result<(), CommandError> {
    let contenders = contenders(&options, bundle)?;
    let mut loads = BTreeSet::from_iter(options.load.iter().copied());
    if loads.is_empty() {
        loads.extend(Load::value_variants());
    }
    loads.retain(|load| contenders.iter().any(|it| it.supports(*load)));
    if loads.is_empty() {
        return Err(BenchError::OnlyFloor.into());
    }
    crate::util::install_tls();
    let store = ProgramStore::new(options.programs.clone());
    let wanted = Vec::from_iter(options.kubernetes.map(|version| version.to_string()));
    let versions = store.select(&wanted)?;
    let context = Rc::new(RunContext {
        backend: Backend::Process,
        store,
        authority: Authority::generate().map_err(|error| BenchError::Cluster(error.into()))?,
        timeouts: Timeouts::scaled(TIMEOUT_SCALE),
        third_party_crds: bundle.crds()?,
        namespace_labels: Default::default(),
        used_kinds: BTreeSet::new(),
        cleanup_tasks: TaskTracker::new(),
    });
    tokio::runtime::Runtime::new()?.block_on(async {
        let interrupted = CancellationToken::new();
        let _listeners = run::cancel_on_signal(&interrupted);
        let all = async {
            for version in versions {
                let release = context.store.get(version).await?.version;
                for &load in &loads {
                    let table = rounds(load, &contenders, &options, version, &context, &progress);
                    let title = format!("{load:?}, on Kubernetes {release}");
                    show(&table.await?.render(&title));
                }
            }
            Ok(())
        };
        let result = interrupted.run_until_cancelled(all).await;
        context.cleanup_tasks.close();
        context.cleanup_tasks.wait().await;
        result.unwrap_or(Err(BenchError::Interrupted.into()))
    })
}

fn contenders(options: &Options, bundle: &Bundle) -> Result<Vec<Contender>, RunError> {
    let mut contenders = Vec::new();
    for path in &options.targets {
        let is_floor = path == Path::new(FLOOR);
        let reference = Path::new(run::REFERENCE);
        let target = bundle.target(if is_floor { reference } else { path })?;
        let name = text::one_line(if is_floor { FLOOR } else { &target.name });
        contenders.extend(options.scale.iter().map(|&scale| Contender {
            name: match options.scale[..] {
                [1.0] => name.clone(),
                _ => format!("{name} ×{scale}"),
            },
            target: target.clone(),
            is_floor,
            scale,
        }));
    }
    Ok(contenders)
}

async fn rounds(
    load: Load,
    contenders: &[Contender],
    options: &Options,
    version: VersionSpec,
    context: &Rc<RunContext>,
    progress: &impl Fn(&str),
) -> Result<Table, BenchError> {
    let (participants, others): (Vec<_>, Vec<_>) =
        contenders.iter().partition(|it| it.supports(load));
    for other in others.iter().filter(|it| !it.is_floor) {
        progress(&format!(
            "{load:?}: {} is left out, because it does not claim the capability `topology`",
            other.name
        ));
    }
    let mut table = Table::new(participants.iter().map(|it| it.name.clone()));
    let mut order: Vec<_> = participants.into_iter().enumerate().collect();
    for round in 1..=options.rounds.get() {
        for &(column, contender) in &order {
            let title = format!("{load:?}, round {round}, {}", contender.name);
            let measured = async {
                let trial = Trial::start(contender, version, load, options, context).await?;
                trial.measure(load).await
            };
            let figures = measured.await.map_err(|source| BenchError::During {
                trial: title.clone(),
                source: Box::new(source),
            })?;
            progress(&format!("{title}: {}", table::line(&figures)));
            table.add(column, figures);
        }
        // Alternate the order, so that a drift in the machine's speed favours no implementation.
        order.reverse();
    }
    Ok(table)
}

fn scale(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|scale| (0.01..=100.0).contains(scale))
        .ok_or("expected a number from 0.01 to 100")
}
