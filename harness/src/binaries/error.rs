//! The errors of finding and downloading programs.

use std::{io, path::PathBuf, time::Duration};

use crate::util::version::{PINNED, VersionError, VersionSpec};

/// Why a program is not available. URLs in these errors contain no credentials.
#[derive(Debug, thiserror::Error)]
pub enum ProgramError {
    /// A value of `--kubernetes` is not a version.
    #[error("--kubernetes: {0}, or `all`")]
    NotAVersion(#[from] VersionError),
    /// The version does not exist, or is too old.
    #[error("unknown Kubernetes version {spec}: {cause}; the pinned versions are {}", PINNED.map(|v| v.to_string()).join(", "))]
    UnknownVersion {
        /// The requested version.
        spec: VersionSpec,
        /// The underlying error.
        cause: String,
    },
    /// The folder given by `--kubernetes-dir` cannot be used.
    #[error("--kubernetes-dir {}: {problem}", .path.display())]
    Folder {
        /// The folder.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// The conda channel or release server is not a valid address.
    #[error("{option} {value}: {problem}")]
    BadSource {
        /// The command-line option.
        option: &'static str,
        /// The option's value.
        value: String,
        /// What is wrong with it.
        problem: String,
    },
    /// No cache folder was given, and there is no default.
    #[error("there is no home folder for the program cache; give --cache-dir")]
    NoCacheFolder,
    /// The cache is not writable.
    #[error("cannot write to the program cache {}: {cause}; choose another with --cache-dir", .path.display())]
    Cache {
        /// The folder.
        path: PathBuf,
        /// The underlying error.
        cause: io::Error,
    },
    /// Nothing can be downloaded for this platform.
    #[error("there is {what} to download for {platform}; {remedy}")]
    NoBuilds {
        /// The programs, with "no" before them.
        what: &'static str,
        /// The operating system and architecture.
        platform: String,
        /// What the user can do.
        remedy: &'static str,
    },
    /// The connection failed.
    #[error(
        "cannot reach {url}: {cause}; to work offline, fill the cache with `fetch` first or give --kubernetes-dir"
    )]
    Unreachable {
        /// The URL of the download.
        url: String,
        /// The underlying error.
        cause: String,
    },
    /// The server answered with an error status.
    #[error("cannot download {url}: the server answered {status}")]
    Refused {
        /// The URL of the download.
        url: String,
        /// The HTTP status.
        status: http::StatusCode,
    },
    /// The connection broke during the download.
    #[error("the download of {url} was cut off after {received} bytes: {cause}")]
    Cut {
        /// The URL of the download.
        url: String,
        /// The number of bytes received.
        received: u64,
        /// The underlying error.
        cause: String,
    },
    /// The server stopped sending.
    #[error("the download of {url} stalled: nothing came for {}", humantime::format_duration(*.waited))]
    Stalled {
        /// The URL of the download.
        url: String,
        /// How long nothing arrived.
        waited: Duration,
    },
    /// The download has the wrong checksum.
    #[error(
        "wrong checksum for {url}: expected SHA-256 {expected}, got {actual}; the download was discarded"
    )]
    Checksum {
        /// The URL of the download.
        url: String,
        /// The expected SHA-256 checksum.
        expected: String,
        /// The checksum of what was downloaded.
        actual: String,
    },
    /// The download does not have the expected content.
    #[error("cannot use {url}: {problem}")]
    Unusable {
        /// The URL of the download.
        url: String,
        /// What is wrong with it.
        problem: String,
    },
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
