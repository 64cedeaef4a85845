//! The errors of finding and downloading programs.

use std::{io, path::PathBuf, time::Duration};

use crate::util::version::{PINNED, VersionError, VersionSpec};

/// Why a program is not available. URLs in these errors contain no credentials.
#[derive(Debug, thiserror::Error)] #[allow(missing_docs, reason = "each variant's message describes it and its fields")]
pub enum ProgramError {
    #[error("--kubernetes: {0}, or `all`")]
    NotAVersion(#[from] VersionError),
    #[error("unknown Kubernetes version {spec}: {cause}; the pinned versions are {}", PINNED.map(|v| v.to_string()).join(", "))]
    UnknownVersion { spec: VersionSpec, cause: String },
    #[error("--kubernetes-dir {}: {problem}", .path.display())]
    Folder { path: PathBuf, problem: String },
    #[error("{option} {value}: {problem}")]
    BadSource {
        option: &'static str,
        value: String,
        problem: String,
    },
    #[error("there is no home folder for the program cache; give --cache-dir")]
    NoCacheFolder,
    #[error("cannot write to the program cache {}: {cause}; choose another with --cache-dir", .path.display())]
    Cache { path: PathBuf, cause: io::Error },
    #[error(
        "there are no programs to download for {platform}; give your own, etcd included, with --kubernetes-dir"
    )]
    NoBuilds { platform: String },
    #[error(
        "cannot reach {url}: {cause}; to work offline, fill the cache with `fetch` first or give --kubernetes-dir"
    )]
    Unreachable { url: String, cause: String },
    #[error("cannot download {url}: the server answered {status}")]
    Refused {
        url: String,
        status: http::StatusCode,
    },
    #[error("the download of {url} was cut off after {received} bytes: {cause}")]
    Cut {
        url: String,
        received: u64,
        cause: String,
    },
    #[error("the download of {url} stalled: nothing came for {}", humantime::format_duration(*.waited))]
    Stalled { url: String, waited: Duration },
    #[error(
        "wrong checksum for {url}: expected SHA-256 {expected}, got {actual}; the download was discarded"
    )]
    Checksum {
        url: String,
        expected: String,
        actual: String,
    },
    #[error("cannot use {url}: {problem}")]
    Unusable { url: String, problem: String },
}

impl ProgramError {
    /// Whether the user asked for something wrong, as opposed to the machine or network failing.
    pub fn is_bad_input(&self) -> bool {
        matches!(
            self,
            Self::NotAVersion(_)
                | Self::UnknownVersion { .. }
                | Self::Folder { .. }
                | Self::BadSource { .. }
                | Self::NoCacheFolder
        )
    }
}
