//! Where clusters come from, and what can be done to them there.

mod ability;
mod cleanup;
mod options;

use std::path::PathBuf;

pub use ability::Ability;
pub use cleanup::cleanup;
pub use options::{BackendName, ExistingOptions};

pub use crate::cluster::on_kind::NodeImage;

use crate::{
    cluster::{
        ClusterError,
        existing::Survey,
        on_kind::{KindHost, NodeImages, Shape},
    },
    deadline::Deadlines,
    exit::Exit,
    programs::{self, ProgramError, ProgramStore},
    run::{Bundle, Options},
    steps::Needs,
    version::{Minor, PINNED, Version, VersionSpec},
};

const POD_IMAGE: &str = "busybox:1.37";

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
    Kind(KindHost),
    Existing(Box<Survey>),
}

impl Backend {
    /// Reads from an existing cluster, and writes nothing.
    pub fn choose(options: &Options, bundle: &Bundle) -> Result<Self, BackendError> {
        refuse_misplaced(options)?;
        Ok(match options.backend {
            BackendName::Process => Self::Process,
            BackendName::Kind => Self::Kind(KindHost {
                images: NodeImages(options.node_image.clone()),
                pod_image: options.pod_image.as_deref().unwrap_or(POD_IMAGE).to_owned(),
                shapes: bundle.fixtures.clone(),
                out: options.out.clone(),
                keep: options.keep,
                program: Default::default(),
            }),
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
            Self::Kind(_) => BackendName::Kind,
            Self::Existing(_) => BackendName::Existing,
        }
    }

    pub fn can(&self, ability: Ability) -> bool {
        match self {
            Self::Process => ability != Ability::Containers,
            Self::Kind(_) => !matches!(
                ability,
                Ability::Rollback
                    | Ability::GateChange
                    | Ability::NodeRoles
                    | Ability::KubeletChoice
                    | Ability::LaunchedManager
            ),
            Self::Existing(_) => false,
        }
    }

    /// The shapes of the cluster under test and of its workers, or the reason for a skip.
    pub fn shapes(&self, needs: &Needs) -> Result<[Shape; 2], String> {
        if let Some(lacking) = needs.abilities().find(|ability| !self.can(*ability)) {
            return Err(format!("--backend {} cannot {lacking}", self.name()));
        }
        match self {
            Self::Process => Ok(Default::default()),
            Self::Kind(_) => Shape::of(needs).map(|shape| [shape.clone(), shape.of_its_workers()]),
            Self::Existing(survey) => survey.serves_all(&needs.kinds).map(|()| Default::default()),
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
            Self::Kind(host) if values.is_empty() => Ok(vec![host.images.default_version().into()]),
            Self::Kind(_) => {
                let mut selected = Vec::new();
                for value in values.iter().flat_map(|list| list.split(',')) {
                    let named = match value.trim() {
                        "all" => PINNED.map(|pinned| pinned.minor_version().into()).into(),
                        _ => vec![programs::supported(value.parse()?)?],
                    };
                    for version in named.into_iter().map(|version| self.pin(version)) {
                        if !selected.contains(&version) {
                            selected.push(version);
                        }
                    }
                }
                Ok(selected)
            }
            Self::Existing(survey) => Ok(vec![survey.version.into()]),
        }
    }

    /// So that `1.30` and `1.30.3` can use the same cluster.
    pub fn pin(&self, version: VersionSpec) -> VersionSpec {
        match self {
            Self::Kind(host) => host.images.resolve(version).into(),
            _ => version.pinned().map_or(version, VersionSpec::from),
        }
    }

    /// The version that an upgrade to `selected` starts from.
    pub fn before(&self, selected: Minor) -> Option<Version> {
        match self {
            Self::Kind(host) => host.images.before(selected),
            _ => PINNED
                .into_iter()
                .rfind(|pinned| pinned.minor_version() < selected),
        }
    }
}

/// An option that would be ignored makes a run test something else than its user thinks.
fn refuse_misplaced(options: &Options) -> Result<(), BackendError> {
    use BackendName::{Existing, Kind, Process};
    let (existing, own) = (&options.existing, &[Process, Kind]);
    let has_programs = options.programs.kubernetes_dir.is_some();
    let has_lanes = options.lanes.is_some_and(|lanes| lanes.get() > 1);
    let given: [(&str, bool, &[BackendName]); 13] = [
        ("--kubeconfig", existing.kubeconfig.is_some(), &[Existing]),
        ("--context", existing.context.is_some(), &[Existing]),
        ("--yes", existing.yes, &[Existing]),
        ("--node-image", !options.node_image.is_empty(), &[Kind]),
        ("--pod-image", options.pod_image.is_some(), &[Kind]),
        ("--kubernetes-dir", has_programs, &[Process]),
        ("--command", options.command.is_some(), &[Process]),
        ("--kubernetes", !options.kubernetes.is_empty(), own),
        ("--manifests", options.manifests.is_some(), own),
        ("--image", options.image.is_some(), own),
        ("--config", options.config.is_some(), own),
        ("--upgrade-from", options.upgrade_from.is_some(), own),
        ("--lanes", has_lanes, own),
    ];
    let backend = options.backend;
    given
        .into_iter()
        .find(|(_, is_given, backends)| *is_given && !backends.contains(&backend))
        .map_or(Ok(()), |(option, ..)| {
            Err(BackendError::Misplaced { option, backend })
        })
}
