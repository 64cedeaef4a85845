//! A whole run: check the input, plan, execute, report.

mod backend;
mod batch_queue;
mod bundle;
mod case;
mod execute;
mod lane;
mod options;
mod outcome;
mod plan;
mod run_info;
pub(crate) mod scenario;
mod shard;
mod step_runner;
mod usage_error;

use std::{cell::OnceCell, collections::BTreeSet, rc::Rc};

use regex::Regex;
use serde_json::Value;

pub use bundle::Bundle;
pub(crate) use bundle::REFERENCE;
use bundle::Targets;
pub(crate) use execute::cancel_on_signal;
pub(crate) use lane::{Emit, Lane, RunState};
pub use options::Options;
pub(crate) use options::without_scenario_options;
pub(crate) use plan::{CompiledScenario, PlannedCase};
pub use shard::Shard;
pub(crate) use step_runner::StepRunner;
pub use usage_error::refuse;

use crate::{
    backend::{Backend, BackendError},
    binaries::{ProgramError, ProgramStore},
    exit::Exit,
    implementation::{Target, TargetError, file::TargetFileError},
    outcome::{Case, RunInfo},
    report::{Display, Folder, Report, ReportError},
    suite::{LintErrors, ReadError, Source, Suite, profile::Profile},
    util::{version::VersionSpec, yaml::YamlError},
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
    #[error("--require needs a run that claims a profile, and this one does not: {0}")]
    NothingToRequire(String),
    #[error("{option} does not go with {subcommand}")]
    Misplaced {
        option: &'static str,
        subcommand: &'static str,
    },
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
    planned: Vec<PlannedCase>,
    versions: Vec<VersionSpec>,
    info: RunInfo,
    /// With its own options, to repeat the run.
    subcommand: Vec<String>,
    folder: OnceCell<Rc<Folder>>,
}

impl Run {
    pub fn prepare(options: Options, bundle: &Bundle) -> Result<Self, RunError> {
        let sources = bundle.sources(&options.features)?;
        let suite = Suite::load(sources.clone())?;
        let mut run = Self::without_cases(options, bundle, &sources)?;
        let Self {
            options, targets, ..
        } = &run;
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

    /// For a subcommand that writes its own scenarios. Removes an earlier run's reports.
    pub(crate) fn generated(
        subcommand: &'static str,
        arguments: Vec<String>,
        options: Options,
        bundle: &Bundle,
    ) -> Result<Self, RunError> {
        let folder = Folder::acquire_existing(&options.out)?;
        if let Some(option) = options.scenario_option() {
            return Err(RunError::Misplaced { option, subcommand });
        }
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
            planned: Vec::new(),
            folder: OnceCell::new(),
            versions,
            options,
            backend,
            store,
            targets,
        })
    }

    /// For a scenario that names its own versions.
    pub(crate) fn plan_named(&mut self, compiled: CompiledScenario) {
        self.versions.clear();
        self.plan(&[Rc::new(compiled)]);
    }

    fn plan(&mut self, compiled_scenarios: &[Rc<CompiledScenario>]) {
        let (repeat, shard) = (self.options.repeat, self.options.shard);
        let (targets, backend) = (&self.targets, &self.backend);
        self.planned = plan::plan(compiled_scenarios, &self.versions, repeat, targets, backend);
        self.info.shard = shard.map(|shard| shard.keep(&mut self.planned));
    }

    /// The implementation under test, and the release that upgrades of it start from.
    pub(crate) fn targets(&self) -> (&Target, Option<&Target>) {
        (&self.targets.tested, self.targets.older.as_deref())
    }

    /// Prepares and executes, after removing an earlier run's reports so that no error leaves them standing.
    pub fn complete(options: Options, bundle: &Bundle) -> Result<Report, RunError> {
        let folder = Folder::acquire_existing(&options.out)?;
        let run = Self::prepare(options, bundle)?.with_folder(folder);
        run.execute(Display::Auto, |_| {})
    }

    fn with_folder(self, folder: Option<Folder>) -> Self {
        let folder = folder.map(Rc::new).map(OnceCell::from).unwrap_or_default();
        Self { folder, ..self }
    }

    /// The report folder, which is this run's alone from the first call on.
    pub(crate) fn folder(&self) -> Result<Rc<Folder>, ReportError> {
        if let Some(folder) = self.folder.get() {
            return Ok(folder.clone());
        }
        let folder = Rc::new(Folder::acquire(&self.options.out)?);
        Ok(self.folder.get_or_init(|| folder).clone())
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
}
