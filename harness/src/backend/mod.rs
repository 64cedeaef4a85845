//! Where clusters come from, and what can be done to them there.

pub(crate) mod abandoned;
pub(crate) mod cluster;
pub(crate) mod drain;
pub(crate) mod error;
pub(crate) mod existing;
pub(crate) mod faults;
pub(crate) mod health;
pub(crate) mod implementation;
pub(crate) mod installer;
pub(crate) mod kind;
pub(crate) mod manager_pods;
mod options;
pub(crate) mod probe;
pub(crate) mod process;
pub(crate) mod wire;

use std::path::PathBuf;

pub use crate::requirements::ability::Ability;
pub use cluster::Blueprint;
pub use cluster::Cluster;
pub use cluster::Supplies;
pub use error::ClusterError;
pub use health::Health;
pub use options::BackendName;
pub use options::ExistingOptions;

pub use kind::NodeImage;

use crate::binaries::ProgramError;
use crate::binaries::ProgramStore;
use crate::binaries::{self};
use crate::exit::Exit;
use crate::requirements::Ability;
use crate::requirements::Needs;
use crate::run::Bundle;
use crate::run::Options;
use crate::util::timeout::Deadlines;
use crate::util::version::Minor;
use crate::util::version::PINNED;
use crate::util::version::Version;
use crate::util::version::VersionSpec;
use existing::Survey;
use kind::KindHost;
use kind::NodeImages;
use kind::Shape;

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
                        _ => vec![binaries::supported(value.parse()?)?],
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
    use BackendName::Existing;
    use BackendName::Kind;
    use BackendName::Process;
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
