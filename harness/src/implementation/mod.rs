//! The implementation under test: what it is, and how it is installed and run.

mod backend_name;
pub(crate) mod certificates;
pub(crate) mod command_line;
pub(crate) mod companion;
pub(crate) mod configuration;
pub(crate) mod environment;
pub mod expected;
mod extends;
pub mod file;
pub(crate) mod invocation;
pub(crate) mod manifests;
pub(crate) mod overrides;
mod own_kind;
pub(crate) mod rollout;
pub(crate) mod settings;
pub(crate) mod sources;
pub(crate) mod stand_in;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

pub use backend_name::BackendName;
use companion::Companion;
pub use configuration::overlay;
use configuration::{Addresses, Placement};
use file::{ExpectedFailure, StandIn, TargetFile};
use invocation::{Invocation, InvocationError};
use manifests::{Manifests, ManifestsError};
use overrides::Overrides;

use crate::{capability, outcome::Override, text, util::yaml};
use kueue_conformance_checks::defect::Tolerated;
use kueue_conformance_checks::{JobKind, Kind};

/// Where the manager comes from.
pub(crate) enum Program {
    Command(PathBuf),
    Image(String),
    /// It runs from the Deployment in the manifests, with this image.
    Deployed {
        image: String,
        /// Whether nodes can pull the image if this machine does not have it.
        is_published: bool,
    },
    /// It runs in the cluster already.
    Installed,
}

/// An implementation to test, with its manifests loaded and validated.
pub struct Target {
    pub name: String,
    pub version: Option<String>,
    pub capabilities: BTreeSet<String>,
    pub expected_failures: Vec<ExpectedFailure>,
    pub tolerated_defects: Tolerated,
    pub known_findings: BTreeMap<String, String>,
    /// The labels of every namespace that the harness makes.
    pub(crate) namespace_labels: BTreeMap<String, String>,
    pub(crate) companions: Vec<Companion>,
    pub(crate) program: Program,
    pub(crate) invocation: Invocation,
    pub(crate) wait_for_ready: bool,
    pub(crate) manifests: Manifests,
    /// The changes that the harness makes in every scenario.
    pub(crate) overrides: Overrides,
}

/// Why a target cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum TargetError {
    #[error("target {name} has no {missing}: give --{missing}, or `{missing}` in its target file")]
    Incomplete { name: String, missing: &'static str },
    #[error("target {0} has both a command and an image: give one of them")]
    TwoManagers(String),
    #[error(
        "the manifests of {0} have no Deployment that runs as their ServiceAccount, which --backend kind needs"
    )]
    NoDeployment(String),
    #[error("the program {} does not exist", .0.display())]
    NoProgram(PathBuf),
    #[error("the program {} is not an executable file", .0.display())]
    NotExecutable(PathBuf),
    #[error("the reference controller did not print its manifests: {0}")]
    Reference(String),
    #[error("{origin}: {source}")]
    Manifests {
        origin: String,
        source: ManifestsError,
    },
    #[error("{}: not a Configuration: {problem}", path.display())]
    Configuration { path: PathBuf, problem: String },
    #[error("target {name}: {source}")]
    Invocation {
        name: String,
        source: InvocationError,
    },
    #[error("there is no target file {}, and the built-in targets are {known}", path.display())]
    Unknown { path: PathBuf, known: String },
    #[error("{} is a folder, and a target is one file or one of {known}. A folder of manifests goes with --manifests", path.display())]
    Folder { path: PathBuf, known: String },
    #[error("the target file {} extends itself", .0.display())]
    Cycle(PathBuf),
    #[error("`fixed` names `{scenario}`, which the extended target does not expect to fail{hint}")]
    NotInherited { scenario: String, hint: String },
    #[error("the companion `{name}`: {problem}")]
    Companion { name: String, problem: &'static str },
    #[error(transparent)]
    Files(#[from] yaml::FilesError),
    #[error(transparent)]
    Text(#[from] text::TextError),
}

impl Target {
    /// Builds a target from its file. `printed` is used as the manifests if the file names none.
    /// `configuration` replaces the `Configuration` in the manifests.
    pub fn assemble(
        mut file: TargetFile,
        configuration: Option<&Path>,
        printed: Option<String>,
        backend: BackendName,
    ) -> Result<Self, TargetError> {
        let program_name = file
            .command
            .as_deref()
            .and_then(Path::file_name)
            .map(|name| name.to_string_lossy().into_owned());
        let is_installed = backend == BackendName::Existing;
        let name = (file.name.take().or(program_name).or(file.image.clone()))
            .unwrap_or_else(|| if is_installed { "installed" } else { "unnamed" }.to_owned());
        let (program, mut manifests) = match backend {
            BackendName::Process => launched(&file, &name, printed)?,
            BackendName::Kind => deployed(&file, &name, printed)?,
            BackendName::Existing => (Program::Installed, Manifests::default()),
        };
        manifests.add_missing(file.stand_in_kinds.iter().map(StandIn::crd));
        let replacement = configuration.map(configuration::read).transpose()?;
        let mut overrides = Overrides::of(&name);
        let invocation = Invocation::of(&manifests, &file, replacement, &program, &mut overrides);
        let mut invocation = invocation.map_err(|source| TargetError::Invocation {
            name: name.clone(),
            source,
        })?;
        let mut companions = Vec::new();
        if backend != BackendName::Process {
            let names = Vec::from_iter(file.companions.iter().map(|it| it.name.as_str()));
            overrides.dropped_all(
                "companion",
                &names,
                "on this backend it has to be installed with the manager",
            );
        } else {
            companions = Companion::load_all(&file.companions)?;
            certificates::manage_outside_pod(
                &mut invocation.configuration,
                &manifests,
                &mut overrides,
            );
            let addresses = Addresses::described(&manifests.namespace);
            let (own, placement) = (
                &invocation.configuration,
                Placement::OutsideCluster(&addresses),
            );
            // The integrations depend on the scenario, so each running manager reports its own.
            let unchanged = json!({"integrations": {"frameworks": configuration::frameworks(own)}});
            configuration::compose(own, &unchanged, placement, &mut overrides);
            manifests.record_left_out(&configuration::frameworks(&Value::Null), &mut overrides);
        }
        let image = file
            .image
            .as_deref()
            .or(manifests.manager()["image"].as_str());
        Ok(Self {
            version: file.version.or_else(|| image.and_then(tag_of)),
            capabilities: file.capabilities.unwrap_or_else(capability::assumed),
            expected_failures: file.expected_failures,
            tolerated_defects: file.tolerated_defects,
            known_findings: file.known_findings,
            invocation,
            wait_for_ready: file.wait_for_ready.unwrap_or(true),
            namespace_labels: file.namespace_labels,
            companions,
            name,
            program,
            manifests,
            overrides,
        })
    }

    /// The changes that the harness makes in every scenario. A running manager reports further
    /// ones.
    pub fn overrides(&self) -> Vec<Override> {
        self.overrides.all.iter().cloned().collect()
    }

    /// Fails if these scenario settings need an integration that the target's `Configuration`
    /// disables.
    pub fn check_integrations(&self, settings: &Value) -> Result<(), String> {
        let given = configuration::frameworks(&self.invocation.configuration);
        let mut needed = configuration::frameworks(settings).into_iter();
        needed.find(|it| !given.contains(it)).map_or(Ok(()), |off| {
            let name = &self.name;
            Err(format!(
                "the Configuration of {name} leaves the integration {off} off"
            ))
        })
    }

    /// Whether the target's `Configuration` turns an integration on.
    pub fn enables(&self, framework: &str) -> bool {
        configuration::frameworks(&self.invocation.configuration).contains(&framework)
    }

    /// Whether it has a job kind's integration on, and claims the kind's capability if there is one.
    pub(crate) fn queues(&self, job_kind: &JobKind) -> bool {
        let capability = job_kind.operator.and_then(|it| it.capability);
        self.enables(job_kind.framework)
            && capability.is_none_or(|it| self.capabilities.contains(it))
    }

    /// Whether a companion brings the kind's CRD, and so is its operator.
    pub(crate) fn has_companion_for(&self, kind: Kind) -> bool {
        self.companions
            .iter()
            .flat_map(|it| &it.objects)
            .any(|it| stand_in::is_real_crd(it, kind))
    }

    /// Whether the manifests have the kind's real CRD.
    pub(crate) fn ships(&self, kind: Kind) -> bool {
        self.manifests
            .all()
            .iter()
            .any(|it| stand_in::is_real_crd(it, kind))
    }

    /// These settings, with the target's own integrations unless they name some.
    pub fn with_own_integrations(&self, added: &Value) -> Value {
        let own = configuration::frameworks(&self.invocation.configuration);
        let mut all = json!({"integrations": {"frameworks": own}});
        settings::add(&mut all, added);
        all
    }

    /// The image to run as a container outside the cluster, if the manager is given as one.
    pub fn image(&self) -> Option<&str> {
        match &self.program {
            Program::Image(image) => Some(image),
            _ => None,
        }
    }

    /// The image that must be on this machine, because kind's nodes cannot pull it.
    pub fn unpublished_image(&self) -> Option<&str> {
        match &self.program {
            Program::Deployed {
                image,
                is_published: false,
            } => Some(image),
            _ => None,
        }
    }

    pub(crate) fn deployed_image(&self) -> &str {
        match &self.program {
            Program::Deployed { image, .. } => image,
            _ => "",
        }
    }
}

/// The tag of an image, or else its digest.
fn tag_of(image: &str) -> Option<String> {
    let (named, digest) = image
        .split_once('@')
        .map_or((image, None), |(named, digest)| (named, Some(digest)));
    let tag = named
        .rsplit_once(':')
        .map(|(_, tag)| tag)
        .filter(|tag| !tag.contains('/'));
    tag.or(digest).map(str::to_owned)
}

fn launched(
    file: &TargetFile,
    name: &str,
    printed: Option<String>,
) -> Result<(Program, Manifests), TargetError> {
    let program = match (&file.command, &file.image) {
        (Some(_), Some(_)) => return Err(TargetError::TwoManagers(name.to_owned())),
        (Some(command), None) => locate(command).map(Program::Command),
        (None, Some(image)) => Ok(Program::Image(image.clone())),
        (None, None) => return Err(incomplete(name, "command")),
    };
    if file.manifests.is_none() && printed.is_none() {
        return Err(incomplete(name, "manifests"));
    }
    Ok((program?, read_manifests(file, name, printed)?))
}

fn deployed(
    file: &TargetFile,
    name: &str,
    printed: Option<String>,
) -> Result<(Program, Manifests), TargetError> {
    // The manifests' image may hold other code than the program that the file names.
    if file.command.is_some() {
        return Err(incomplete(name, "image"));
    }
    let is_published = printed.is_none() || file.image.is_some();
    let manifests = read_manifests(file, name, printed)?;
    let released = manifests.manager()["image"].as_str();
    let released = released.ok_or_else(|| TargetError::NoDeployment(name.to_owned()))?;
    let program = Program::Deployed {
        image: file.image.as_deref().unwrap_or(released).to_owned(),
        is_published,
    };
    Ok((program, manifests))
}

fn read_manifests(
    file: &TargetFile,
    name: &str,
    printed: Option<String>,
) -> Result<Manifests, TargetError> {
    let (origin, manifests) = match (&file.manifests, printed) {
        (Some(path), _) => (
            path.display().to_string(),
            Manifests::join(yaml::objects_in(path, &file.helm)?),
        ),
        (None, _) if file.helm != yaml::Helm::default() => {
            return Err(incomplete(name, "manifests"));
        }
        (None, Some(text)) => (name.to_owned(), Manifests::parse(&text)),
        (None, None) => return Err(incomplete(name, "manifests")),
    };
    manifests.map_err(|source| TargetError::Manifests { origin, source })
}

fn incomplete(name: &str, missing: &'static str) -> TargetError {
    TargetError::Incomplete {
        name: name.to_owned(),
        missing,
    }
}

/// The absolute path of a program. A bare name is looked for on `PATH`, as a shell would.
pub fn locate(program: &Path) -> Result<PathBuf, TargetError> {
    let search_path = std::env::var_os("PATH")
        .filter(|_| program.components().count() == 1)
        .unwrap_or_default();
    let candidates = std::env::split_paths(&search_path)
        .map(|folder| folder.join(program))
        .chain([program.to_owned()]);
    let found = candidates
        .filter(|path| path.exists())
        .find_map(|path| std::path::absolute(path).ok());
    let path = found.ok_or_else(|| TargetError::NoProgram(program.to_owned()))?;
    match path.metadata() {
        Ok(file) if file.is_file() && file.permissions().mode() & 0o111 != 0 => Ok(path),
        _ => Err(TargetError::NotExecutable(path)),
    }
}
