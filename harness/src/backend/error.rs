//! The error of operations on a cluster.

use crate::{
    binaries::ProgramError, client::ApiError, process::ProcessError, requirements::BackendFeature,
    util::yaml::YamlError,
};

/// Why a cluster, or the implementation on it, could not be brought into the requested state.
#[derive(Debug, thiserror::Error)]
pub enum ClusterError {
    /// The API server rejected an object of the manifests.
    #[error("cannot install {object} from the manifests: {source}")]
    Install {
        /// The object's kind and name.
        object: String,
        /// The error of the request.
        source: ApiError,
    },
    /// An operation failed or timed out.
    #[error("{0}")]
    Failed(String),
    /// An existing cluster does not meet the harness's requirements.
    #[error("{0}")]
    Unsuitable(String),
    /// `kind` or Docker failed.
    #[error("{0}")]
    Kind(String),
    /// The backend lacks this feature.
    #[error("this backend cannot {0}")]
    Unsupported(BackendFeature),
    /// A process or container failed.
    #[error(transparent)]
    Process(#[from] ProcessError),
    /// A request failed.
    #[error(transparent)]
    Api(#[from] ApiError),
    /// A program is not available.
    #[error(transparent)]
    Program(#[from] ProgramError),
    /// YAML could not be read or written.
    #[error(transparent)]
    Yaml(#[from] YamlError),
}
