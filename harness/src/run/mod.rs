//! Runs a suite of scenarios against an implementation.
//!
//! A run goes through these steps:
//!
//! 1. **Prepare.** [`Run::prepare`] validates the [`Options`], chooses the backend, and loads the
//!    feature files and the targets, from disk or from the [`Bundle`]. Every step is parsed here,
//!    so a mistake in the input is reported before any cluster starts.
//! 2. **Plan** (`plan.rs`). Each selected scenario becomes one *case* for each Kubernetes version
//!    and repetition. A case gets either the specs of its clusters or a reason to be skipped.
//! 3. **Batch** (`execute.rs`, `batch_queue.rs`). [`Run::execute`] locks the report folder and
//!    fetches the programs and images. Cases that can share clusters are grouped into a *batch*.
//! 4. **Start clusters** (`lane.rs`). Several *lanes* work at once. Each takes a batch, starts the
//!    clusters that it needs or reuses those that the lane has, and runs its cases concurrently.
//! 5. **Run a case** (`case.rs`, `scenario.rs`). The case gets a `World`, which has its own
//!    namespace and records the writes to its objects. The steps then run in order.
//! 6. **Decide the outcome** (`outcome.rs`). The recorded history is checked against the
//!    invariants, and failures are matched against the target's expected failures. If the cluster
//!    or the harness failed, the case has no verdict.
//! 7. **Report.** Each result is an [`Event`](crate::report::Event), which is printed and added to
//!    the files in the report folder. The final [`Report`] gives the exit status.
//!
//! # Example
//!
//! This program runs its own feature file against the implementation that its command line names,
//! for example with `--target my-target.yaml`:
//!
//! ```no_run
//! use std::{error::Error, fs, process::ExitCode};
//!
//! use clap::Parser;
//! use kueue_conformance_harness::{
//!     report::Display,
//!     run::{Bundle, Options, Run},
//!     suite::Source,
//! };
//!
//! fn main() -> Result<ExitCode, Box<dyn Error>> {
//!     let path = "features/quota.feature".to_owned();
//!     let text = fs::read_to_string(&path)?;
//!     let bundle = Bundle {
//!         features: vec![Source { path, text }],
//!         ..Bundle::default()
//!     };
//!     let run = Run::prepare(Options::parse(), &bundle)?;
//!     let report = run.execute(Display::Auto, |_event| {})?;
//!     Ok(report.exit().into())
//! }
//! ```

mod backend;
mod batch_queue;
mod bundle;
mod case;
mod concurrency;
mod execute;
mod faults;
mod fewer_faults;
mod lane;
mod options;
mod outcome;
mod pause;
mod plan;
mod run_info;
pub(crate) mod scenario;
mod shard;
mod single_cluster;
mod step_runner;
mod usage_error;

use std::{cell::OnceCell, collections::BTreeSet, path::Path, rc::Rc};

use regex::Regex;
use serde_json::Value;

pub use bundle::Bundle;
pub(crate) use bundle::REFERENCE;
pub(crate) use bundle::Targets;
pub(crate) use execute::cancel_on_signal;
pub use faults::FaultKind;
pub(crate) use lane::{Emit, Lane, RunState};
pub use options::Options;
pub(crate) use options::without_scenario_options;
pub(crate) use plan::{CompiledScenario, PlannedCase};
pub use shard::Shard;
pub(crate) use step_runner::StepRunner;
pub use usage_error::refuse;

use crate::{
    backend::{Backend, BackendError, ClusterError},
    binaries::{ProgramError, ProgramStore},
    exit::Exit,
    implementation::{Target, TargetError, file::TargetFileError},
    outcome::{Case, RunInfo},
    report::{Display, Folder, Report, ReportError},
    suite::{LintErrors, ReadError, Source, Suite, profile::Profile},
    util::{version::VersionSpec, yaml::YamlError},
};

/// Why a run produced no report, or none that can be relied on.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// A feature file cannot be read.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// The feature files have errors.
    #[error(transparent)]
    Lint(#[from] LintErrors),
    /// A target file cannot be read or is invalid.
    #[error(transparent)]
    TargetFile(#[from] TargetFileError),
    /// The implementation cannot be set up as it is described.
    #[error(transparent)]
    Target(#[from] TargetError),
    /// A bundled fixture is not valid YAML.
    #[error(transparent)]
    Fixture(#[from] YamlError),
    /// The Kubernetes programs cannot be found or downloaded.
    #[error(transparent)]
    Program(#[from] ProgramError),
    /// The backend cannot be used.
    #[error(transparent)]
    Backend(#[from] BackendError),
    /// The one cluster of a command did not start.
    #[error(transparent)]
    Cluster(ClusterError),
    /// A report cannot be written or read.
    #[error(transparent)]
    Report(#[from] ReportError),
    /// The target lists an expected failure for a scenario that does not exist.
    #[error("the target expects `{0}` to fail, but the suite has no such scenario")]
    UnknownExpectation(String),
    /// `--require` was given for a run that cannot claim a profile.
    #[error("--require needs a run that claims a profile, and this one does not: {0}")]
    NothingToRequire(String),
    /// An option does not apply to the subcommand.
    #[error("{option} does not go with {subcommand}")]
    Misplaced {
        /// The option.
        option: &'static str,
        /// The subcommand.
        subcommand: &'static str,
    },
    /// An I/O error, such as a failure to start the async runtime.
    #[error("cannot start: {0}")]
    Runtime(#[from] std::io::Error),
}

impl RunError {
    /// Returns the exit status for this error.
    pub fn exit(&self) -> Exit {
        match self {
            Self::Program(error) if !error.is_bad_input() => Exit::NoVerdict,
            Self::Backend(error) => error.exit(),
            Self::Cluster(ClusterError::Program(error)) if error.is_bad_input() => Exit::BadInput,
            Self::Runtime(_) | Self::Cluster(_) => Exit::NoVerdict,
            _ => Exit::BadInput,
        }
    }
}

/// A run whose input has been validated and whose cases are planned. No cluster has started yet.
pub struct Run {
    options: Options,
    backend: Backend,
    store: ProgramStore,
    targets: Targets,
    crds: Vec<Value>,
    bundle: Bundle,
    planned: Vec<PlannedCase>,
    versions: Vec<VersionSpec>,
    info: RunInfo,
    /// The subcommand and its own options, for the command that repeats the run.
    subcommand: Vec<String>,
    folder: OnceCell<Rc<Folder>>,
}

impl Run {
    /// Validates the options, loads the suite and the targets, and plans the cases.
    pub fn prepare(mut options: Options, bundle: &Bundle) -> Result<Self, RunError> {
        if options.pause_on_failure && !options.faults.is_empty() {
            let (option, subcommand) = ("--pause-on-failure", "--faults");
            return Err(RunError::Misplaced { option, subcommand });
        } else if !options.faults.is_empty() {
            options.choose_seed();
        } else if options.seed.is_some() {
            let (option, subcommand) = ("--seed", "a run without --faults");
            return Err(RunError::Misplaced { option, subcommand });
        }
        bundle.describe_job_kinds(&options)?;
        let sources = bundle.sources(&options.features)?;
        let suite = Suite::load(sources.clone())?;
        let mut run = Self::without_cases(options, bundle, &sources)?;
        let Self {
            options, targets, ..
        } = &run;
        // Feature files named by the user may be only part of a suite, so stale expected failures
        // are detected only when the whole suite is loaded.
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
        let compiled_scenarios: Vec<_> = selected
            .filter_map(|scenario| {
                let profile = Profile::of(&scenario).filter(|_| options.features.is_empty());
                CompiledScenario::new(scenario, profile).map(Rc::new)
            })
            .collect();
        run.plan(&compiled_scenarios);
        if let Some(why) = run.info.require.and(run.info.why_no_claim()) {
            return Err(RunError::NothingToRequire(why));
        }
        Ok(run)
    }

    /// Prepares a run for a subcommand that generates its own scenarios, and removes the reports of
    /// an earlier run.
    pub(crate) fn generated(
        subcommand: &'static str,
        arguments: Vec<String>,
        options: Options,
        bundle: &Bundle,
    ) -> Result<Self, RunError> {
        let folder = Folder::acquire_existing(&options.out)?;
        // Most failures of a search are attempts to shrink a finding.
        let pauses =
            (options.pause_on_failure && subcommand == "explore").then_some("--pause-on-failure");
        if let Some(option) = options.scenario_option().or(pauses) {
            return Err(RunError::Misplaced { option, subcommand });
        }
        bundle.describe_job_kinds(&options)?;
        let mut run = Self::without_cases(options, bundle, &[])?.with_folder(folder);
        run.subcommand = [vec![subcommand.to_owned()], arguments].concat();
        run.info.filters.push(subcommand.to_owned());
        Ok(run)
    }

    fn without_cases(
        options: Options,
        bundle: &Bundle,
        sources: &[Source],
    ) -> Result<Self, RunError> {
        let store = ProgramStore::new(options.programs.clone());
        let backend = backend::choose(&options, bundle)?;
        let versions = backend.select(&options.kubernetes, &store)?;
        let targets = bundle.targets(&options)?;
        Ok(Self {
            info: run_info::describe(&options, &targets.tested, run_info::suite(sources, bundle)),
            subcommand: vec!["run".to_owned()],
            crds: bundle.crds()?,
            bundle: bundle.clone(),
            planned: Vec::new(),
            folder: OnceCell::new(),
            versions,
            options,
            backend,
            store,
            targets,
        })
    }

    /// Adds a second implementation, for cases that compare the two.
    pub(crate) fn compare_with(&mut self, path: &Path, bundle: &Bundle) -> Result<(), RunError> {
        let other = bundle.other_targets(path, self.options.backend)?;
        self.targets.against = Some(Box::new(other));
        Ok(())
    }

    /// Plans one generated scenario. Unless it names its own versions, it runs on the default one.
    pub(crate) fn plan_one(&mut self, compiled: CompiledScenario, names_versions: bool) {
        if names_versions {
            self.versions.clear();
        }
        self.plan(&[Rc::new(compiled)]);
    }

    fn plan(&mut self, compiled_scenarios: &[Rc<CompiledScenario>]) {
        let (repeat, shard) = (self.options.repeat, self.options.shard);
        let (targets, backend) = (&self.targets, &self.backend);
        self.planned = plan::plan(compiled_scenarios, &self.versions, repeat, targets, backend);
        self.info.shard = shard.map(|shard| shard.keep(&mut self.planned));
        if let Some(seed) = self
            .options
            .seed
            .filter(|_| !self.options.faults.is_empty())
        {
            for planned in &mut self.planned {
                planned.inject(&self.options.faults, seed);
            }
        }
    }

    /// Returns the implementation under test, and the older release to upgrade from.
    pub(crate) fn targets(&self) -> (&Target, Option<&Target>) {
        (&self.targets.tested, self.targets.older.as_deref())
    }

    /// Prepares and executes a run. The reports of an earlier run are removed first, so that an
    /// error cannot leave them in place.
    pub fn complete(options: Options, bundle: &Bundle) -> Result<Report, RunError> {
        let folder = Folder::acquire_existing(&options.out)?;
        let run = Self::prepare(options, bundle)?.with_folder(folder);
        run.execute(Display::Auto, |_| {})
    }

    fn with_folder(self, folder: Option<Folder>) -> Self {
        let folder = folder.map(Rc::new).map(OnceCell::from).unwrap_or_default();
        Self { folder, ..self }
    }

    /// Returns the report folder, which is locked on the first call.
    pub(crate) fn folder(&self) -> Result<Rc<Folder>, ReportError> {
        if let Some(folder) = self.folder.get() {
            return Ok(folder.clone());
        }
        let folder = Rc::new(Folder::acquire(&self.options.out)?);
        Ok(self.folder.get_or_init(|| folder).clone())
    }

    /// Returns each planned case, with the reason if it will be skipped.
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

    /// Keeps only the cases for which `wanted` is true. If any is removed, the run counts as
    /// filtered and claims no profile.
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
}
