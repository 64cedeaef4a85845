//! The files that a program embeds, and the loading of suites and targets from them.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    process::Command,
    rc::Rc,
};

use serde_json::Value;

use super::{Options, RunError};
use crate::{
    backend::BackendName,
    capability,
    implementation::{Target, TargetError, expected::ExpectedFailure, file::TargetFile},
    suite::{self, Source, Suite},
    util::yaml,
};

pub const REFERENCE: &str = "reference";
const CONTROLLER: &str = "controller";

/// The names of targets, each with its expected failures.
pub type KnownFailures = Vec<(String, Vec<ExpectedFailure>)>;

/// The scenarios, fixtures and reference controller that a program provides to a run.
#[derive(Clone, Default)]
pub struct Bundle {
    /// The suite that runs when no feature file is named.
    pub features: Vec<Source>,
    /// Supporting files, recognised by their paths. `fixtures/targets/NAME.yaml` is the built-in
    /// target `NAME`, `fixtures/crds/*` are installed on every cluster, and `kind-configs/*`
    /// configure kind clusters.
    pub fixtures: Vec<Source>,
    /// The reference controller: a program with the subcommands `controller` and `manifests`.
    pub reference: Option<PathBuf>,
}

/// The implementations in a run.
#[derive(Clone)]
pub struct Targets {
    pub tested: Rc<Target>,
    pub worker: Rc<Target>,
    pub older: Option<Rc<Target>>,
    /// What `explore --against` compares with.
    pub against: Option<Box<Targets>>,
}

impl Targets {
    pub fn all(&self) -> Vec<&Target> {
        let all = [&self.tested, &self.worker].into_iter().chain(&self.older);
        let others = self.against.iter().flat_map(|it| it.all());
        all.map(Rc::as_ref).chain(others).collect()
    }
}

impl Bundle {
    /// Loads the scenarios in the given files and folders, or the bundled ones if `paths` is empty.
    pub fn suite(&self, paths: &[PathBuf]) -> Result<Suite, RunError> {
        Ok(Suite::load(self.sources(paths)?)?)
    }

    pub(super) fn sources(&self, paths: &[PathBuf]) -> Result<Vec<Source>, RunError> {
        Ok(if paths.is_empty() {
            self.features.clone()
        } else {
            suite::read(paths)?
        })
    }

    pub(super) fn crd_files(&self) -> impl Iterator<Item = &Source> {
        self.fixtures
            .iter()
            .filter(|file| file.path.starts_with("fixtures/crds/"))
    }

    pub(crate) fn crds(&self) -> Result<Vec<Value>, RunError> {
        let files = self.crd_files().map(|file| yaml::documents(&file.text));
        Ok(files.collect::<Result<Vec<_>, _>>()?.concat())
    }

    pub(super) fn targets(&self, options: &Options) -> Result<Targets, RunError> {
        let mut file = match &options.target {
            Some(path) => self.target_file(path)?,
            None if options.manifests.is_some()
                || options.command.is_some()
                || options.image.is_some()
                || options.backend == BackendName::Existing =>
            {
                TargetFile::default()
            }
            None => self.target_file(Path::new(REFERENCE))?,
        };
        file.manifests = options.manifests.clone().or(file.manifests);
        file.helm = options.helm.clone().over(file.helm);
        file.namespace_labels
            .extend(options.namespace_label.clone());
        if options.command.is_some() || options.image.is_some() {
            (file.command, file.image) = (options.command.clone(), options.image.clone());
        }
        file.upgrade_from = options.upgrade_from.clone().or(file.upgrade_from);
        self.with_related(file, options.config.as_deref(), options.backend)
    }

    /// Loads a target file that no option changes.
    pub(super) fn other_targets(
        &self,
        path: &Path,
        backend: BackendName,
    ) -> Result<Targets, RunError> {
        self.with_related(self.target_file(path)?, None, backend)
    }

    fn with_related(
        &self,
        mut file: TargetFile,
        configuration: Option<&Path>,
        backend: BackendName,
    ) -> Result<Targets, RunError> {
        let (worker, older) = (file.worker.take(), file.upgrade_from.take());
        let tested = self.assemble(file, configuration, backend)?;
        let other = |path: PathBuf| self.assemble(self.target_file(&path)?, None, backend);
        Ok(Targets {
            worker: worker
                .map(other)
                .transpose()?
                .unwrap_or_else(|| tested.clone()),
            older: older.map(other).transpose()?,
            against: None,
            tested,
        })
    }

    /// Loads a single target for the process backend.
    pub(crate) fn target(&self, path: &Path) -> Result<Rc<Target>, RunError> {
        self.assemble(self.target_file(path)?, None, BackendName::Process)
    }

    fn assemble(
        &self,
        mut file: TargetFile,
        configuration: Option<&Path>,
        backend: BackendName,
    ) -> Result<Rc<Target>, RunError> {
        let printed = self.fill_in_reference(&mut file, backend)?;
        let target = Target::assemble(file, configuration, printed, backend)?;
        Ok(Rc::new(target))
    }

    /// Makes the job kinds of the target file known. The suite depends on them, so this comes first.
    pub(super) fn describe_job_kinds(&self, options: &Options) -> Result<(), RunError> {
        let file = options
            .target
            .as_deref()
            .map(|path| self.target_file(path))
            .transpose()?;
        for own in file.iter().flat_map(|it| &it.job_kinds) {
            kueue_conformance_checks::kind::describe(&[own.job_kind()]);
        }
        Ok(())
    }

    /// Completes the target file of the reference controller with the path of the bundled program,
    /// and returns the manifests that the program prints. Only `reference` and what extends it are
    /// completed, so that a file which omits its command does not test the reference by accident.
    fn fill_in_reference(
        &self,
        file: &mut TargetFile,
        backend: BackendName,
    ) -> Result<Option<String>, TargetError> {
        let is_reference = (file.extends_reference || file.name.as_deref() == Some(REFERENCE))
            && file.command.is_none();
        let Some(program) = self.reference.as_ref().filter(|_| is_reference) else {
            return Ok(None);
        };
        // A user's file may contain nothing but the name.
        file.capabilities.get_or_insert_with(capability::all);
        if file.arguments.first().is_none_or(|word| word != CONTROLLER) {
            file.arguments.insert(0, CONTROLLER.to_owned());
        }
        if backend == BackendName::Process && file.image.is_none() {
            file.command = Some(program.clone());
        }
        if file.manifests.is_some() || backend == BackendName::Existing {
            return Ok(None);
        }
        let output = Command::new(program).arg("manifests").output();
        let output = output.map_err(|error| TargetError::Reference(error.to_string()))?;
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        match output.status.success() {
            true => Ok(Some(text(&output.stdout))),
            false => Err(TargetError::Reference(text(&output.stderr))),
        }
    }

    /// Each built-in target file with its name, the newest release first.
    pub(crate) fn built_in_targets(&self) -> Vec<(&str, &Source)> {
        let mut all = Vec::from_iter(self.fixtures.iter().filter_map(|file| {
            let name = file.path.strip_prefix("fixtures/targets/")?;
            Some((name.strip_suffix(".yaml")?, file))
        }));
        // A longer number is a higher one.
        all.sort_by_key(|(name, _)| std::cmp::Reverse((name.len(), *name)));
        all
    }

    /// The expected failures of each built-in target.
    pub(crate) fn known_failures(&self) -> KnownFailures {
        let entries = |(name, _): (&str, _)| {
            let file = self.target_file(Path::new(name)).ok()?;
            Some((name.to_owned(), file.expected_failures))
        };
        Vec::from_iter(self.built_in_targets().into_iter().filter_map(entries))
    }

    /// Loads a target file, with all that it extends.
    pub(crate) fn target_file(&self, path: &Path) -> Result<TargetFile, RunError> {
        let (mut chain, mut seen, mut next) = (Vec::new(), HashSet::new(), Some(path.to_owned()));
        while let Some(path) = next {
            if !seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
                return Err(TargetError::Cycle(path).into());
            }
            let file = self.single_file(&path)?;
            next = file.extends.clone();
            chain.push(file);
        }
        let mut files = chain.into_iter().rev();
        let mut base = files.next().unwrap_or_default();
        base.extends_reference = base.name.as_deref() == Some(REFERENCE) && base.command.is_none();
        Ok(files.try_fold(base, |base, file| file.extend(base))?)
    }

    /// A built-in name is also recognised as the last part of a path, because a target file names
    /// another by a path relative to itself.
    fn single_file(&self, path: &Path) -> Result<TargetFile, RunError> {
        let (names, files): (Vec<_>, Vec<_>) = self.built_in_targets().into_iter().unzip();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let bundled = names.iter().zip(files).find(|(known, _)| **known == name);
        let (known, path) = (names.join(", "), path.to_owned());
        match bundled {
            Some((_, file)) if !path.is_file() => {
                Ok(TargetFile::parse(&file.path, &file.text, Path::new(""))?)
            }
            _ if path.is_dir() => Err(TargetError::Folder { path, known }.into()),
            _ if matches!(path.try_exists(), Ok(false)) => {
                Err(TargetError::Unknown { path, known }.into())
            }
            _ => Ok(TargetFile::load(path)?),
        }
    }
}
