//! Where clusters come from, and what can be done to them there.

mod ability;
mod cleanup;
mod options;

use std::path::PathBuf;

pub use ability::Ability;
pub use cleanup::cleanup;
pub use options::{BackendName, ExistingOptions};

use crate::{
    cluster::{ClusterError, existing::Survey},
    deadline::Deadlines,
    exit::Exit,
    programs::{ProgramError, ProgramStore},
    run::Options,
    steps::Needs,
    version::{Minor, PINNED, Version, VersionSpec},
};

#[derive(Debug, thiserror::Error)]
pub enum BackendError {
    #[error("{option} does not go with --backend {backend}")]
    Misplaced {
        option: &'static str,
        backend: BackendName,
    },
    #[error(
        "name the cluster with --kubeconfig FILE; KUBECONFIG and ~/.kube/config are never read"
    )]
    NoKubeconfig,
    #[error("--kubeconfig {}: {problem}", .path.display())]
    Kubeconfig { path: PathBuf, problem: String },
    #[error("there is no terminal to ask on, so nothing was written; give --yes to go on")]
    NobodyToAsk,
    #[error("nothing was written")]
    Declined,
    #[error("{cluster}: {source}")]
    Cluster {
        cluster: String,
        source: Box<ClusterError>,
    },
    #[error("cannot start: {0}")]
    Runtime(#[from] std::io::Error),
}

impl BackendError {
    pub fn exit(&self) -> Exit {
        match self {
            Self::Cluster { .. } | Self::Runtime(_) => Exit::NoVerdict,
            _ => Exit::BadInput,
        }
    }
}

pub(crate) enum Backend {
    Process,
    Existing(Box<Survey>),
}

impl Backend {
    /// Reads from an existing cluster, and writes nothing.
    pub fn choose(options: &Options) -> Result<Self, BackendError> {
        refuse_misplaced(options)?;
        Ok(match options.backend {
            BackendName::Process => Self::Process,
            BackendName::Existing => {
                let deadlines = Deadlines::scaled(options.timeout_scale);
                let survey = Survey::take(&options.existing, deadlines);
                Self::Existing(Box::new(tokio::runtime::Runtime::new()?.block_on(survey)?))
            }
        })
    }

    fn name(&self) -> BackendName {
        match self {
            Self::Process => BackendName::Process,
            Self::Existing(_) => BackendName::Existing,
        }
    }

    fn can(&self, ability: Ability) -> bool {
        match self {
            Self::Process => ability != Ability::Containers,
            Self::Existing(_) => false,
        }
    }

    /// The error is the reason for a skip.
    pub fn suits(&self, needs: &Needs) -> Result<(), String> {
        if let Some(lacking) = needs.abilities().find(|ability| !self.can(*ability)) {
            return Err(format!("--backend {} cannot {lacking}", self.name()));
        }
        match self {
            Self::Process => Ok(()),
            Self::Existing(survey) => survey.serves_all(&needs.kinds),
        }
    }

    /// The versions that the values of `--kubernetes` name.
    pub fn select(
        &self,
        values: &[String],
        store: &ProgramStore,
    ) -> Result<Vec<VersionSpec>, ProgramError> {
        match self {
            Self::Process => store.select(values),
            Self::Existing(survey) => Ok(vec![survey.version.into()]),
        }
    }

    /// So that `1.30` and `1.30.3` can use the same cluster.
    pub fn pin(&self, version: VersionSpec) -> VersionSpec {
        version.pinned().map_or(version, VersionSpec::from)
    }

    /// The version that an upgrade to `selected` starts from.
    pub fn before(&self, selected: Minor) -> Option<Version> {
        PINNED
            .into_iter()
            .rfind(|pinned| pinned.minor_version() < selected)
    }
}

/// An option that would be ignored makes a run test something else than its user thinks.
fn refuse_misplaced(options: &Options) -> Result<(), BackendError> {
    use BackendName::{Existing, Process};
    let existing = &options.existing;
    let given: [(&str, bool, &[BackendName]); 11] = [
        ("--kubeconfig", existing.kubeconfig.is_some(), &[Existing]),
        ("--context", existing.context.is_some(), &[Existing]),
        ("--yes", existing.yes, &[Existing]),
        ("--kubernetes", !options.kubernetes.is_empty(), &[Process]),
        (
            "--kubernetes-dir",
            options.programs.kubernetes_dir.is_some(),
            &[Process],
        ),
        ("--manifests", options.manifests.is_some(), &[Process]),
        ("--command", options.command.is_some(), &[Process]),
        ("--image", options.image.is_some(), &[Process]),
        ("--config", options.config.is_some(), &[Process]),
        ("--upgrade-from", options.upgrade_from.is_some(), &[Process]),
        (
            "--lanes",
            options.lanes.is_some_and(|lanes| lanes.get() > 1),
            &[Process],
        ),
    ];
    let backend = options.backend;
    given
        .into_iter()
        .find(|(_, is_given, backends)| *is_given && !backends.contains(&backend))
        .map_or(Ok(()), |(option, ..)| {
            Err(BackendError::Misplaced { option, backend })
        })
}
