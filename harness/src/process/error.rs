//! The errors of starting processes and containers.

use std::{io, path::PathBuf};

/// Why a process or a container is not running, or its files could not be made.
#[derive(Debug, thiserror::Error)]
pub enum ProcessError {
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
    #[error("cannot start the proxy for the manager's requests: {0}")]
    Proxy(String),
    #[error("{0}")]
    Docker(String),
}
