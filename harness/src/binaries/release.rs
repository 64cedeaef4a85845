//! Versions that are not pinned, from Kubernetes' release server.

use std::path::PathBuf;

use http::StatusCode;
use reqwest::Url;

use super::{
    KUBERNETES, ProgramError,
    cache::{Cache, Entry, kubernetes_entry},
    download::{BaseUrl, Downloader, shown},
};
use crate::util::{
    screen,
    version::{Version, VersionSpec},
};

pub(super) struct Server<'a> {
    base_url: BaseUrl,
    downloader: &'a Downloader,
}

impl<'a> Server<'a> {
    pub fn new(address: &str, downloader: &'a Downloader) -> Result<Self, ProgramError> {
        Ok(Self {
            base_url: BaseUrl::new("--release-server", address)?,
            downloader,
        })
    }

    pub async fn get(
        &self,
        spec: VersionSpec,
        architecture: &str,
        cache: &Cache,
    ) -> Result<(Version, PathBuf), ProgramError> {
        let version = self.resolve(spec, cache).await?;
        let pending = match cache.entry(&kubernetes_entry(version), &KUBERNETES).await? {
            Entry::Ready(folder) => return Ok((version, folder)),
            Entry::Missing(pending) => pending,
        };
        for name in KUBERNETES {
            let path = format!("release/v{version}/bin/linux/{architecture}/{name}");
            let sha256 = self
                .checksum(version, &self.base_url.url(&format!("{path}.sha256")))
                .await?;
            self.downloader
                .file(&self.base_url.url(&path), &sha256, &pending, name)
                .await?;
        }
        Ok((version, pending.publish()?))
    }

    /// Resolves a minor version to its newest release or, when offline, to the newest one in the
    /// cache.
    async fn resolve(&self, spec: VersionSpec, cache: &Cache) -> Result<Version, ProgramError> {
        if let VersionSpec::Exact(version) = spec {
            return Ok(version);
        }
        let url = self.base_url.url(&format!("release/stable-{spec}.txt"));
        match self.release_file(spec, &url).await {
            Ok(answer) => answer
                .parse()
                .ok()
                .filter(|&version| spec.matches(version))
                .ok_or_else(|| ProgramError::Unusable {
                    url: shown(&url),
                    problem: format!("it names no release of {spec}"),
                }),
            Err(error @ (ProgramError::Unreachable { .. } | ProgramError::Stalled { .. })) => {
                let cached = cache
                    .kubernetes_versions()
                    .into_iter()
                    .filter(|&version| spec.matches(version));
                let version = cached.max().ok_or(error)?;
                screen::remark(&format!(
                    "Cannot reach {}; using {version} from the cache",
                    shown(&url)
                ));
                Ok(version)
            }
            Err(error) => Err(error),
        }
    }

    async fn checksum(&self, version: Version, url: &Url) -> Result<String, ProgramError> {
        checksum_in(&self.release_file(version.into(), url).await?, url)
    }

    /// Downloads a file that exists for every release, so that a 404 means an unknown version.
    async fn release_file(&self, spec: VersionSpec, url: &Url) -> Result<String, ProgramError> {
        self.downloader
            .text(url)
            .await
            .map_err(|error| match error {
                ProgramError::Refused {
                    url,
                    status: StatusCode::NOT_FOUND,
                } => ProgramError::UnknownVersion {
                    spec,
                    cause: format!("there is no {url}"),
                },
                other => other,
            })
    }
}

/// The first word of a checksum file.
pub(super) fn checksum_in(answer: &str, url: &Url) -> Result<String, ProgramError> {
    match answer.split_whitespace().next() {
        Some(sum) if sum.len() == 64 && sum.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            Ok(sum.to_owned())
        }
        _ => Err(ProgramError::Unusable {
            url: shown(url),
            problem: "it holds no SHA-256 checksum".to_owned(),
        }),
    }
}
