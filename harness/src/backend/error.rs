use crate::{
    binaries::ProgramError, client::ApiError, process::ProcessError, requirements::BackendFeature,
    util::yaml::YamlError,
};

/// Why a cluster, or the implementation on it, could not be brought into the state asked for.
#[derive(Debug, thiserror::Error)]
pub enum ClusterError {
    #[error("cannot install {object} from the manifests: {source}")]
    Install { object: String, source: ApiError },
    #[error("{0}")]
    Stuck(String),
    #[error("{0}")]
    Unfit(String),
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
