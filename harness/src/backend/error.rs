use std::io;
use std::path::PathBuf;

use crate::binaries::ProgramError;
use crate::client::ApiError;
use crate::requirements::Ability;
use crate::util::yaml::YamlError;

/// Why a cluster, or the implementation on it, could not be brought into the state asked for.
#[derive(Debug, thiserror::Error)]
pub enum ClusterError {
    #[error("cannot start {}: {source}", program.display())]
    Spawn { program: PathBuf, source: io::Error },
    #[error("{name} {how}; its log ends:\n{log}")]
    Exited {
        name: String,
        how: String,
        log: String,
    },
    #[error("{name} was not ready within {limit} ({last}); its log ends:\n{log}")]
    NotReady {
        name: String,
        limit: String,
        last: String,
        log: String,
    },
    #[error("cannot write {}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("no loopback port is free")]
    NoPort,
    #[error("cannot make certificates: {0}")]
    Certificate(String),
    #[error("cannot install {object} from the manifests: {source}")]
    Install { object: String, source: ApiError },
    #[error("{0}")]
    Stuck(String),
    #[error("{0}")]
    Unfit(String),
    #[error("{0}")]
    Docker(String),
    #[error("this backend cannot {0}")]
    Unable(Ability),
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Program(#[from] ProgramError),
    #[error(transparent)]
    Yaml(#[from] YamlError),
}
