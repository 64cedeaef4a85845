//! The pinned builds, which are conda packages. Their programs are statically linked, so conda
//! itself is not needed.

use std::{
    fs::{self, File},
    io::{self, BufReader},
    path::{Path, PathBuf},
};

use rattler_conda_types::{Channel, ChannelConfig};
use rattler_package_streaming::{read::stream_tar_bz2, seek::stream_conda_content};

use super::{
    ProgramError,
    cache::PendingEntry,
    download::{BaseUrl, Downloader, shown},
};
use crate::{
    text,
    util::version::{Minor, PINNED, Version},
};

const OPTION: &str = "--conda-channel";

/// The build and SHA-256 of `kubernetes-server` for each of [`PINNED`].
const KUBERNETES_BUILDS: [(&str, &str); PINNED.len()] = [
    (
        "h449c3f6_0",
        "3b8410040ff355d871ce90bcbccc6fba8482d097411da99a73d7bfb7e13bf264",
    ),
    (
        "hca7a7c1_0",
        "5faca8d0481bde579f00d1fda0b4a97e0b33f36526a9ea1188a75a0fbfe381d3",
    ),
    (
        "haa56f51_0",
        "f56586392571c56af013cdf364167ae8dc7d7ab93acc06bab90d5133f62a60f6",
    ),
    (
        "h6d84b8b_0",
        "ff4ff75dcfa1b8642d89129c31eca5b10898364553d1e4a8815766a5e8a636f8",
    ),
    (
        "h6d84b8b_0",
        "2eef4c59ad4505b7b42c3e5aff72bb62fffa1d1c58f8ed8c90a339ff5f58cf6d",
    ),
    (
        "hc050d84_0",
        "a961963d4f91b4763933e3ca79fe67572a9a3a3826b1dfea4e159d0aca2f4cb9",
    ),
    (
        "h6950dcc_0",
        "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
    ),
];
const ETCD_FILE: &str = "etcd-3.4.16-ha8f183a_0.tar.bz2";
const ETCD_SHA256: &str = "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4";
/// etcd's folder in the cache.
pub(super) const ETCD_ENTRY: &str = "etcd-3.4.16";
pub(super) const ETCD_VERSION: Minor = Minor::new(3, 4);

pub(super) const KIND_VERSION: Minor = Minor::new(0, 31);
pub(super) const KIND_ENTRY: &str = "kind-0.31.0";

pub(super) fn kind() -> Package {
    Package {
        file: "kubernetes-kind-0.31.0-ha770c72_0.conda".to_owned(),
        sha256: "141b8dc353e84caa5e2d5bcf7ab82f72b984c0f2cd71cb7ba153376843b9a914".to_owned(),
    }
}

pub(super) struct Package {
    pub file: String,
    pub sha256: String,
}

pub(super) struct Pins {
    pub etcd: Package,
    /// The SHA-256 of the release that stands in for the package on arm64.
    pub etcd_for_arm64: String,
    pub kubernetes: Vec<(Version, Package)>,
}

impl Default for Pins {
    fn default() -> Self {
        let pin = |(version, (build, sha256)): (Version, (&str, &str))| {
            let file = format!("kubernetes-server-{version}-{build}.conda");
            (
                version,
                Package {
                    file,
                    sha256: sha256.to_owned(),
                },
            )
        };
        Self {
            etcd: Package {
                file: ETCD_FILE.to_owned(),
                sha256: ETCD_SHA256.to_owned(),
            },
            etcd_for_arm64: super::github::ETCD_ARM64_SHA256.to_owned(),
            kubernetes: PINNED.into_iter().zip(KUBERNETES_BUILDS).map(pin).collect(),
        }
    }
}

impl Package {
    pub async fn install(
        &self,
        channel: &str,
        downloader: &Downloader,
        pending: PendingEntry,
    ) -> Result<PathBuf, ProgramError> {
        let url = base_url(channel)?.url(&format!("linux-64/{}", self.file));
        downloader
            .file(&url, &self.sha256, &pending, &self.file)
            .await?;
        let archive = pending.folder.join(&self.file);
        let unusable = move |problem: String| ProgramError::Unusable {
            url: shown(&url),
            problem,
        };
        let unusable_package = unusable.clone();
        tokio::task::spawn_blocking(move || {
            // The checksum matched, so an error here comes from the disk.
            unpack(&archive, &pending).map_err(|cause| pending.unwritable(cause))?;
            match pending
                .programs
                .iter()
                .find(|name| !pending.folder.join(name).is_file())
            {
                Some(name) => Err(unusable_package(format!("it has no bin/{name}"))),
                None => pending.publish(),
            }
        })
        .await
        .map_err(|panic| unusable(panic.to_string()))?
    }
}

fn base_url(channel: &str) -> Result<BaseUrl, ProgramError> {
    let config = ChannelConfig::default_with_root_dir(PathBuf::from("/"));
    match Channel::from_str(channel, &config) {
        Ok(channel) => BaseUrl::new(OPTION, channel.base_url.as_str()),
        Err(_) => Err(ProgramError::BadSource {
            option: OPTION,
            value: text::without_credentials(channel),
            problem: "expected the name of a channel, or the address of a mirror".to_owned(),
        }),
    }
}

/// Replaces the archive with the programs in it.
fn unpack(archive: &Path, pending: &PendingEntry) -> io::Result<()> {
    // The two formats give archives of different types, from a crate that is not a dependency.
    macro_rules! copy_programs {
        ($tar:expr) => {
            for entry in $tar.entries()? {
                let mut entry = entry?;
                let path = entry.path()?.into_owned();
                if let Some(name) = pending
                    .programs
                    .iter()
                    .find(|name| path == Path::new("bin").join(name))
                {
                    io::copy(&mut entry, &mut File::create(pending.folder.join(name))?)?;
                }
            }
        };
    }
    let reader = BufReader::new(File::open(archive)?);
    if archive
        .extension()
        .is_some_and(|extension| extension == "conda")
    {
        copy_programs!(stream_conda_content(reader).map_err(io::Error::other)?);
    } else {
        copy_programs!(stream_tar_bz2(reader));
    }
    fs::remove_file(archive)
}
