//! The error of operations on a cluster.

use crate::{
    binaries::ProgramError, client::ApiError, process::ProcessError, requirements::BackendFeature,
    util::yaml::YamlError,
};

/// Why a cluster, or the implementation on it, could not be brought into the requested state.
#[derive(Debug, thiserror::Error)] #[allow(missing_docs, reason = "each variant's message describes it and its fields")]
pub enum ClusterError {
    #[error("cannot install {object} from the manifests: {source}")]
    Install { object: String, source: ApiError },
    /// An operation failed or timed out.
    #[error("{0}")]
    Stuck(String),
    /// An existing cluster does not meet the harness's requirements.
    #[error("{0}")]
    Unfit(String),
    /// `kind` or Docker failed.
    #[error("{0}")]
    Kind(String),
    #[error("this backend cannot {0}")]
    Unable(BackendFeature),
    #[error(transparent)]
    Process(#[from] ProcessError),
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Program(#[from] ProgramError),
    #[error(transparent)]
    Yaml(#[from] YamlError),
}
