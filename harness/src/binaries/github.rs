//! The releases of etcd and kind on GitHub, for what conda-forge does not have.

use std::{
    fs::{self, File},
    io,
    path::PathBuf,
};

use flate2::read::GzDecoder;

use super::{
    ETCD, Platform, ProgramError,
    cache::{Cache, Entry, PendingEntry},
    download::{BaseUrl, Downloader},
    release::checksum_in,
};
use crate::util::version::Version;

pub(super) const ETCD_VERSION: Version = Version::new(3, 5, 21);
pub(super) const ETCD_ARM64_SHA256: &str =
    "95bf6918623a097c0385b96f139d90248614485e781ec9bee4768dbb6c79c53f";
const KIND_VERSION: Version = Version::new(0, 33, 0);
const KIND: &str = "kind";

pub(super) struct GitHub<'a> {
    base_url: BaseUrl,
    downloader: &'a Downloader,
}

impl<'a> GitHub<'a> {
    pub fn new(address: &str, downloader: &'a Downloader) -> Result<Self, ProgramError> {
        let base_url = BaseUrl::new("--github-server", address)?;
        Ok(Self {
            base_url,
            downloader,
        })
    }

    pub async fn kind(&self, platform: Platform, cache: &Cache) -> Result<PathBuf, ProgramError> {
        let pending = match cache
            .entry(&format!("kind-{KIND_VERSION}"), &[KIND])
            .await?
        {
            Entry::Ready(folder) => return Ok(folder.join(KIND)),
            Entry::Missing(pending) => pending,
        };
        let Platform { os, architecture } = platform;
        let path = format!(
            "kubernetes-sigs/kind/releases/download/v{KIND_VERSION}/kind-{os}-{architecture}"
        );
        let sums = self.base_url.url(&format!("{path}.sha256sum"));
        let sha256 = checksum_in(&self.downloader.text(&sums).await?, &sums)?;
        (self
            .downloader
            .file(&self.base_url.url(&path), &sha256, &pending, KIND))
        .await?;
        Ok(pending.publish()?.join(KIND))
    }

    pub async fn etcd_for_arm64(
        &self,
        sha256: &str,
        cache: &Cache,
    ) -> Result<PathBuf, ProgramError> {
        let pending = match cache
            .entry(&format!("etcd-{ETCD_VERSION}"), &[ETCD])
            .await?
        {
            Entry::Ready(folder) => return Ok(folder.join(ETCD)),
            Entry::Missing(pending) => pending,
        };
        let file = format!("etcd-v{ETCD_VERSION}-linux-arm64.tar.gz");
        let url = (self.base_url).url(&format!(
            "etcd-io/etcd/releases/download/v{ETCD_VERSION}/{file}"
        ));
        self.downloader.file(&url, sha256, &pending, &file).await?;
        // The checksum matched, so an error here comes from the disk.
        unpack_etcd(&file, &pending).map_err(|cause| pending.unwritable(cause))?;
        Ok(pending.publish()?.join(ETCD))
    }
}

/// Replaces the archive with the program in it.
fn unpack_etcd(file: &str, pending: &PendingEntry) -> io::Result<()> {
    let archive = pending.folder.join(file);
    for entry in tar::Archive::new(GzDecoder::new(File::open(&archive)?)).entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_file() && entry.path()?.ends_with(ETCD) {
            io::copy(&mut entry, &mut File::create(pending.folder.join(ETCD))?)?;
        }
    }
    fs::remove_file(archive)
}
