//! The three backends that provide clusters (`process`, `kind` and `existing`), and the operations
//! that they share.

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
pub(crate) mod probe;
pub(crate) mod process;
mod request_faults;
pub(crate) mod user_objects;
pub(crate) mod worker_connection;

use std::path::PathBuf;

pub use cluster::{Cluster, ClusterSpec, RunContext};
pub use error::ClusterError;
pub use existing::ExistingOptions;
pub use health::Health;
pub use kind::NodeImage;

pub use crate::implementation::BackendName;

use crate::{
    binaries::{ProgramError, ProgramStore},
    exit::Exit,
    requirements::{BackendFeature, Requirements},
    util::version::{Minor, PINNED, VersionSpec},
};
use existing::ClusterInfo;
use kind::{KindConfig, KindHost};

/// Why the chosen backend cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum BackendError {
    /// An option belongs to another backend.
    #[error("{option} does not go with --backend {backend}")]
    Misplaced {
        /// The option.
        option: &'static str,
        /// The chosen backend.
        backend: BackendName,
    },
    /// `--kubeconfig` is missing.
    #[error(
        "name the cluster with --kubeconfig FILE; KUBECONFIG and ~/.kube/config are never read"
    )]
    NoKubeconfig,
    /// The kubeconfig cannot be used.
    #[error("--kubeconfig {}: {problem}", .path.display())]
    Kubeconfig {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// Confirmation is needed, and standard input is not a terminal.
    #[error("there is no terminal to ask on, so nothing was written; give --yes to go on")]
    NoTerminal,
    /// The user did not confirm.
    #[error("nothing was written")]
    Declined,
    /// An operation on the cluster failed.
    #[error("{cluster}: {source}")]
    Cluster {
        /// The cluster's address and context.
        cluster: String,
        /// The underlying error.
        source: Box<ClusterError>,
    },
    /// The async runtime could not be started.
    #[error("cannot start: {0}")]
    Runtime(#[from] std::io::Error),
}

impl BackendError {
    /// The exit status for this error.
    pub fn exit(&self) -> Exit {
        match self {
            Self::Cluster { .. } | Self::Runtime(_) => Exit::NoVerdict,
            _ => Exit::BadInput,
        }
    }
}

/// The backend of a run, with the state that its clusters share.
pub(crate) enum Backend {
    Process,
    Kind(KindHost),
    Existing(Box<ClusterInfo>),
}

impl Backend {
    fn name(&self) -> BackendName {
        match self {
            Self::Process => BackendName::Process,
            Self::Kind(_) => BackendName::Kind,
            Self::Existing(_) => BackendName::Existing,
        }
    }

    pub fn can(&self, feature: BackendFeature) -> bool {
        match self {
            Self::Process => feature != BackendFeature::Containers,
            Self::Kind(_) => !matches!(
                feature,
                BackendFeature::Rollback
                    | BackendFeature::GateChange
                    | BackendFeature::NodeRoles
                    | BackendFeature::KubeletChoice
                    | BackendFeature::LaunchedManager
            ),
            Self::Existing(_) => false,
        }
    }

    /// The kind configurations of the cluster under test and of its workers. The error is the
    /// reason to skip the scenario.
    pub fn kind_configs(&self, needs: &Requirements) -> Result<[KindConfig; 2], String> {
        if let Some(missing) = needs.backend_features().find(|feature| !self.can(*feature)) {
            return Err(format!("--backend {} cannot {missing}", self.name()));
        }
        match self {
            Self::Process => Ok(Default::default()),
            Self::Kind(_) => KindConfig::of(needs)
                .map(|kind_config| [kind_config.clone(), kind_config.for_worker_clusters()]),
            Self::Existing(cluster_info) => cluster_info
                .serves_all(&needs.kinds)
                .map(|()| Default::default()),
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
            Self::Kind(host) => host.images.select(values),
            Self::Existing(cluster_info) => Ok(vec![cluster_info.version.into()]),
        }
    }

    /// Resolves a minor version to its pinned release, so that `1.30` and `1.30.3` can share a
    /// cluster.
    pub fn pin(&self, version: VersionSpec) -> VersionSpec {
        match self {
            Self::Kind(host) => host.images.resolve(version).into(),
            _ => version.pinned().map_or(version, VersionSpec::from),
        }
    }

    /// The version that an upgrade to `selected` starts from.
    pub fn before(&self, selected: Minor) -> Option<VersionSpec> {
        match self {
            Self::Kind(host) => host.images.before(selected).map(Into::into),
            // An upgrade to a pinned version needs no other download than those that `fetch` makes.
            _ if VersionSpec::from(selected).pinned().is_some() => {
                let mut pinned = PINNED.into_iter();
                pinned
                    .rfind(|it| it.minor_version() < selected)
                    .map(Into::into)
            }
            _ => Some(self.pin(Minor::new(selected.major, selected.minor.checked_sub(1)?).into())),
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(37, Some("1.36"))]
    #[case(35, Some("1.34.3"))]
    #[case(34, Some("1.33.4"))]
    #[case(25, None)]
    fn an_upgrade_starts_from_the_minor_before(#[case] minor: u32, #[case] start: Option<&str>) {
        let found = Backend::Process.before(Minor::new(1, minor));
        assert_eq!(found.map(|it| it.to_string()).as_deref(), start);
    }
}
