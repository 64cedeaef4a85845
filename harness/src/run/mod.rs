//! A whole run: check the input, plan, execute, report.

mod agenda;
mod bundle;
mod identity;
mod lane;
mod options;
mod performance;
mod plan;
mod play;
mod shard;

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeSet, HashSet},
    num::NonZero,
    panic::AssertUnwindSafe,
    rc::Rc,
};

use futures::{FutureExt, future::join_all};
use regex::Regex;
use serde_json::Value;
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::Semaphore,
};
use tokio_util::{
    sync::CancellationToken,
    task::{AbortOnDropHandle, TaskTracker},
};

use agenda::Agenda;
pub use bundle::Bundle;
use bundle::Targets;
use lane::{Lane, Venue};
pub use options::Options;
use plan::{Planned, Playable, Skip};
pub use shard::Shard;

use crate::{
    backend::{Ability, Backend, BackendError},
    cluster::{ClusterError, Supplies, container, pki::Authority},
    deadline::Deadlines,
    exit::Exit,
    profile::Profile,
    programs::{ProgramError, ProgramStore},
    report::{
        self, Case, CaseResult, Display, Event, Outcome, Report, ReportError, Reporter, RunInfo,
    },
    steps::Script,
    suite::{LintErrors, ReadError, Suite},
    target::{TargetError, file::TargetFileError},
    version::VersionSpec,
    yaml::YamlError,
};

/// Why a run has no report, or must not be judged by it.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Lint(#[from] LintErrors),
    #[error(transparent)]
    TargetFile(#[from] TargetFileError),
    #[error(transparent)]
    Target(#[from] TargetError),
    #[error(transparent)]
    Fixture(#[from] YamlError),
    #[error(transparent)]
    Program(#[from] ProgramError),
    #[error(transparent)]
    Backend(#[from] BackendError),
    #[error(transparent)]
    Report(#[from] ReportError),
    #[error("the target expects `{0}` to fail, but the suite has no such scenario")]
    UnknownExpectation(String),
    #[error("cannot start: {0}")]
    Runtime(#[from] std::io::Error),
}

impl RunError {
    pub fn exit(&self) -> Exit {
        match self {
            Self::Program(error) if !error.is_bad_input() => Exit::NoVerdict,
            Self::Backend(error) => error.exit(),
            Self::Runtime(_) => Exit::NoVerdict,
            _ => Exit::BadInput,
        }
    }
}

/// A run whose input has been checked. No cluster has started.
pub struct Run {
    options: Options,
    backend: Backend,
    store: ProgramStore,
    targets: Targets,
    crds: Vec<Value>,
    planned: Vec<Planned>,
    versions: Vec<VersionSpec>,
    info: RunInfo,
}

impl Run {
    pub fn prepare(options: Options, bundle: &Bundle) -> Result<Self, RunError> {
        let sources = bundle.sources(&options.features)?;
        let suite_info = identity::suite(&sources, bundle);
        let suite = Suite::load(sources)?;
        let store = ProgramStore::new(options.programs.clone());
        let backend = Backend::choose(&options, bundle)?;
        let versions = backend.select(&options.kubernetes, &store)?;
        let targets = bundle.targets(&options)?;
        // Named files are a part of some suite, so only the whole one can show an entry to be stale.
        let mut expected = targets
            .tested
            .expected_failures
            .iter()
            .filter(|_| options.features.is_empty());
        if let Some(stale) = expected.find(|entry| {
            suite
                .scenarios
                .iter()
                .all(|scenario| scenario.id != entry.scenario)
        }) {
            return Err(RunError::UnknownExpectation(stale.scenario.clone()));
        }
        let selected = suite
            .scenarios
            .into_iter()
            .filter(|scenario| options.selection.matches(scenario));
        // Loading the suite has parsed every step already, and refused what does not parse.
        let playables: Vec<_> = selected
            .filter_map(|scenario| {
                let mut script = Script::parse(&scenario.steps).ok()?;
                if scenario.containers {
                    script.needs.require(Ability::Containers);
                }
                let profile = Profile::of(&scenario).filter(|_| options.features.is_empty());
                Some(Rc::new(Playable {
                    script,
                    scenario,
                    profile,
                }))
            })
            .collect();
        let mut planned = plan::plan(&playables, &versions, options.repeat, &targets, &backend);
        let info = RunInfo {
            shard: options.shard.map(|shard| shard.keep(&mut planned)),
            ..identity::describe(&options, &targets.tested, suite_info)
        };
        Ok(Self {
            crds: bundle.crds()?,
            versions,
            info,
            options,
            backend,
            store,
            targets,
            planned,
        })
    }

    /// Prepares and executes, after removing an earlier run's reports so that no error leaves them standing.
    pub fn complete(options: Options, bundle: &Bundle) -> Result<Report, RunError> {
        report::remove_earlier(&options.out)?;
        Self::prepare(options, bundle)?.execute(Display::Auto, |_| {})
    }

    /// Each case, with the reason if it will be skipped.
    pub fn cases(&self) -> impl Iterator<Item = (&Case, Option<&str>)> {
        self.planned.iter().map(|planned| {
            (
                &planned.case,
                planned
                    .clusters
                    .as_ref()
                    .err()
                    .map(|skip| skip.reason.as_str()),
            )
        })
    }

    pub fn retain(&mut self, wanted: impl Fn(&Case) -> bool) {
        let before = self.planned.len();
        self.planned.retain(|planned| wanted(&planned.case));
        if self.planned.len() < before {
            self.info.filters.push("the names of tests".to_owned());
            let ids: BTreeSet<_> = self
                .cases()
                .map(|(case, _)| regex::escape(&case.id))
                .collect();
            self.options.selection.name =
                Regex::new(&format!("^({})$", Vec::from_iter(ids).join("|"))).ok();
        }
    }

    /// Blocks until all cases have a result and every child process is gone. Child processes die
    /// with the calling thread.
    pub fn execute(
        self,
        display: Display,
        observe: impl Fn(&Event) + 'static,
    ) -> Result<Report, RunError> {
        crate::install_tls();
        if let Backend::Existing(survey) = &self.backend {
            self.options.existing.confirm(&format!(
                "About to run {} scenarios in {survey}, Kubernetes {}. That adds a simulated node, namespaces and queues, and removes them afterwards.",
                self.cases().filter(|(_, skip)| skip.is_none()).count(),
                survey.version
            ))?;
        }
        let runtime = tokio::runtime::Runtime::new()?;
        let info = RunInfo {
            repeat_with: vec![identity::repeat_command(&self.options, &self.versions)],
            ..self.info.clone()
        };
        let cases = self
            .planned
            .iter()
            .map(|planned| planned.case.clone())
            .collect();
        let reporter = Rc::new(RefCell::new(Some(Reporter::open(
            &self.options.out,
            info,
            cases,
            display,
        )?)));
        let listener = reporter.clone();
        let emit = Rc::new(move |event: Event| {
            observe(&event);
            if let Some(reporter) = listener.borrow_mut().as_mut() {
                reporter.record(event);
            }
        });

        // cucumber swaps the panic hook for each scenario, and overlapping ones would leave it silenced.
        let hook = std::panic::take_hook();
        let ending = runtime.block_on(self.supervise(emit));
        std::panic::set_hook(hook);

        let aborted = ending
            .as_ref()
            .map_or_else(|error| Some(error.to_string()), Clone::clone);
        let report = reporter
            .take()
            .map(|reporter| reporter.finish(aborted))
            .transpose()?;
        match ending {
            Err(ClusterError::Program(error)) if error.is_bad_input() => Err(error.into()),
            _ => report.ok_or_else(|| std::io::Error::other("the reporter is gone").into()),
        }
    }

    /// Gives the reason if the run ended early.
    async fn supervise(self, emit: Rc<dyn Fn(Event)>) -> Result<Option<String>, ClusterError> {
        let (interrupted, reapers) = (CancellationToken::new(), TaskTracker::new());
        let _listeners = cancel_on_signal(&interrupted);
        let ending = AssertUnwindSafe(self.perform(emit, interrupted.clone(), reapers.clone()))
            .catch_unwind()
            .await;
        reapers.close();
        reapers.wait().await;
        match ending {
            Ok(ending) => ending.map(|()| {
                interrupted
                    .is_cancelled()
                    .then(|| "the run was interrupted".to_owned())
            }),
            Err(panic) => Ok(Some(format!(
                "the harness panicked: {}",
                crate::panic_message(&*panic)
            ))),
        }
    }

    async fn perform(
        self,
        emit: Rc<dyn Fn(Event)>,
        interrupted: CancellationToken,
        reapers: TaskTracker,
    ) -> Result<(), ClusterError> {
        let runnable = self
            .planned
            .iter()
            .filter(|planned| planned.clusters.is_ok());
        let needs = runnable.map(|planned| &planned.playable.script.needs);
        let supplies = Rc::new(Supplies {
            used_kinds: needs
                .flat_map(|needs| needs.kinds.iter().copied())
                .collect(),
            has_foreign_targets: self.targets.all().iter().any(|target| !target.is_reference),
            backend: self.backend,
            store: self.store,
            authority: Authority::generate()?,
            deadlines: Deadlines::scaled(self.options.timeout_scale),
            neighbour_crds: self.crds,
            reapers,
        });
        let fetched = async {
            let targets = self.targets.all();
            if let Backend::Kind(host) = &supplies.backend {
                host.prepare(&supplies, &targets).await?;
            }
            let images: Vec<_> = targets.iter().filter_map(|target| target.image()).collect();
            if !images.is_empty() {
                container::prepare(&images).await?;
            }
            let mut seen = HashSet::new();
            for wanted in self.planned.iter().flat_map(Planned::versions) {
                let found = supplies.resolve(wanted).await?;
                if seen.insert(wanted) && wanted.pinned().is_none() && wanted != found.into() {
                    emit(Event::Note(format!("Kubernetes {wanted} is {found}")));
                }
            }
            Ok::<_, ClusterError>(())
        };
        interrupted.run_until_cancelled(fetched).await.transpose()?;

        let mut agenda = Agenda::default();
        for planned in self.planned {
            match planned.clusters {
                Ok(_) => agenda.add(planned),
                Err(Skip { reason, lacks }) => emit(Event::CaseFinished(
                    CaseResult::without_steps(planned.case, Outcome::Skipped { reason, lacks }),
                )),
            }
        }
        let default_lanes = || match supplies.backend {
            Backend::Process => agenda::default_lanes(),
            Backend::Kind(_) => agenda::default_lanes().div_ceil(8),
            Backend::Existing(_) => 1,
        };
        let lanes = self.options.lanes.map_or_else(default_lanes, NonZero::get);
        let venue = Venue {
            agenda: RefCell::new(agenda),
            supplies,
            target: self.targets.tested,
            out: self.options.out,
            keep: self.options.keep,
            starts: Semaphore::new(agenda::cores()),
            neighbours: Semaphore::new(lane::NEIGHBOURS_PER_CORE * agenda::cores()),
            crashes: Cell::new(0),
            newest: self
                .versions
                .into_iter()
                .max_by_key(|version| version.minor_version()),
            started: RefCell::default(),
            emit,
            interrupted,
        };
        join_all((0..lanes.min(64)).map(|_| Lane::new(&venue).run())).await;
        Ok(())
    }
}

fn cancel_on_signal(interrupted: &CancellationToken) -> Vec<AbortOnDropHandle<()>> {
    let listen = |mut signals: Signal| {
        let interrupted = interrupted.clone();
        AbortOnDropHandle::new(tokio::spawn(async move {
            signals.recv().await;
            interrupted.cancel();
        }))
    };
    [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ]
    .into_iter()
    .filter_map(|kind| signal(kind).ok())
    .map(listen)
    .collect()
}
