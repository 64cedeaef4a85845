//! Finds, downloads and caches the programs of a control plane.
//!
//! A version is looked for in `--kubernetes-dir`, then among the pinned conda packages, then on
//! Kubernetes' release server.

mod cache;
mod conda;
mod download;
mod error;
mod github;
mod local;
mod platform;
mod release;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, OnceLock},
};

use cache::Cache;
use download::Downloader;
pub use error::ProgramError;
use github::GitHub;
use platform::Platform;

use crate::util::version::{Minor, PINNED, Version, VersionSpec};

const OLDEST: Minor = PINNED[0].minor_version();
const NEWEST_PINNED: Version = PINNED[PINNED.len() - 1];
const ETCD: &str = "etcd";
const KUBERNETES: [&str; 3] = [
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
];
const DEFAULT_CHANNEL: &str = "conda-forge";
const DEFAULT_RELEASE_SERVER: &str = "https://dl.k8s.io";
const DEFAULT_GITHUB_SERVER: &str = "https://github.com";

/// Where the programs of a control plane come from.
#[derive(Clone, Debug, clap::Args)]
pub struct ProgramOptions {
    /// Where downloaded programs are kept [default: kueue-conformance in $XDG_CACHE_HOME or ~/.cache]
    #[arg(long, value_name = "DIR", env = "KUEUE_CONFORMANCE_CACHE_DIR")]
    pub cache_dir: Option<PathBuf>,

    /// A folder with your own kube-apiserver, kube-controller-manager, kube-scheduler and, optionally, etcd
    #[arg(long, value_name = "DIR", env = "KUEUE_CONFORMANCE_KUBERNETES_DIR")]
    pub kubernetes_dir: Option<PathBuf>,

    /// The conda channel, or the URL of a mirror, for pinned Kubernetes versions and etcd
    #[arg(long, value_name = "CHANNEL", env = "KUEUE_CONFORMANCE_CONDA_CHANNEL")]
    #[arg(default_value = DEFAULT_CHANNEL, hide_env_values = true)]
    pub conda_channel: String,

    /// Kubernetes' release server, or a mirror, for versions that are not pinned
    #[arg(long, value_name = "URL", env = "KUEUE_CONFORMANCE_RELEASE_SERVER")]
    #[arg(default_value = DEFAULT_RELEASE_SERVER, hide_env_values = true)]
    pub release_server: String,

    /// GitHub, or a mirror of its releases, for kind and for etcd on arm64
    #[arg(long, value_name = "URL", env = "KUEUE_CONFORMANCE_GITHUB_SERVER")]
    #[arg(default_value = DEFAULT_GITHUB_SERVER, hide_env_values = true)]
    pub github_server: String,
}

impl Default for ProgramOptions {
    fn default() -> Self {
        Self {
            cache_dir: None,
            kubernetes_dir: None,
            conda_channel: DEFAULT_CHANNEL.to_owned(),
            release_server: DEFAULT_RELEASE_SERVER.to_owned(),
            github_server: DEFAULT_GITHUB_SERVER.to_owned(),
        }
    }
}

/// The programs of one control plane, by absolute path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Programs {
    /// The Kubernetes release.
    pub version: Version,
    /// `etcd`.
    pub etcd: PathBuf,
    /// The version of `etcd`, if it says so.
    pub etcd_version: Option<Minor>,
    /// `kube-apiserver`.
    pub api_server: PathBuf,
    /// `kube-controller-manager`.
    pub controller_manager: PathBuf,
    /// `kube-scheduler`.
    pub scheduler: PathBuf,
}

impl Programs {
    fn new(
        version: Version,
        folder: &Path,
        (etcd, etcd_version): (PathBuf, Option<Minor>),
    ) -> Self {
        let [api_server, controller_manager, scheduler] = KUBERNETES.map(|name| folder.join(name));
        Self {
            version,
            etcd,
            etcd_version,
            api_server,
            controller_manager,
            scheduler,
        }
    }

    /// The flag that sets how often etcd reports progress to a watch. It lost its prefix in 3.6.
    pub(crate) fn etcd_progress_flag(&self) -> &'static str {
        match self.etcd_version >= Some(Minor::new(3, 6)) {
            true => "--watch-progress-notify-interval",
            false => "--experimental-watch-progress-notify-interval",
        }
    }
}

/// A command for a control-plane program, with only the environment that it needs to load. These
/// programs take settings from many variables (`ETCD_*`, `KUBE_*`, `GO*`, proxies), and a run must
/// not depend on the user's shell.
pub(crate) fn command(program: &Path) -> Command {
    // etcd 3.4 refuses to start on arm64 without `ETCD_UNSUPPORTED_ARCH`.
    let kept = ["PATH", "LD_LIBRARY_PATH", "ETCD_UNSUPPORTED_ARCH"];
    let kept = kept.map(|name| Some((name, std::env::var_os(name)?)));
    let mut command = Command::new(program);
    command.env_clear().envs(kept.into_iter().flatten());
    command
}

/// Provides the programs for each Kubernetes version, and downloads them when needed.
#[derive(Clone)]
pub struct ProgramStore {
    options: ProgramOptions,
    platform: Platform,
    pins: Arc<conda::Pins>,
    downloader: Downloader,
    local: Arc<OnceLock<local::Folder>>,
    /// Results are remembered, so that a minor version means the same release throughout a run.
    found: Arc<tokio::sync::Mutex<HashMap<VersionSpec, Programs>>>,
}

impl ProgramStore {
    /// Creates a store. Nothing is read or downloaded until it is used.
    pub fn new(options: ProgramOptions) -> Self {
        Self {
            options,
            platform: Platform::of(std::env::consts::OS, std::env::consts::ARCH),
            pins: Arc::default(),
            downloader: Downloader::default(),
            local: Arc::default(),
            found: Arc::default(),
        }
    }

    /// The versions that the values of `--kubernetes` name, in their order and without repeats.
    pub fn select(&self, values: &[String]) -> Result<Vec<VersionSpec>, ProgramError> {
        let local = self.local()?;
        let own = local.map(|folder| folder.version);
        if values.is_empty() {
            return Ok(vec![own.unwrap_or(NEWEST_PINNED).into()]);
        }
        let mut wanted = Vec::new();
        for value in values.iter().flat_map(|list| list.split(',')) {
            if value.trim() == "all" {
                wanted.extend(PINNED.into_iter().chain(own).map(VersionSpec::from));
            } else {
                let spec = supported(value.parse()?)?;
                let known = own.filter(|&own| spec.matches(own)).or(spec.pinned());
                wanted.push(known.map_or(spec, VersionSpec::from));
            }
        }
        if let Some(folder) = local.filter(|folder| !wanted.contains(&folder.version.into())) {
            let problem = format!(
                "it holds {}, which --kubernetes does not select",
                folder.version
            );
            return Err(ProgramError::Folder {
                path: folder.path.clone(),
                problem,
            });
        }
        let mut selected = Vec::new();
        for spec in wanted {
            if !selected.contains(&spec) {
                selected.push(spec);
            }
        }
        Ok(selected)
    }

    /// Finds the programs of a version, and downloads those that are not in the cache.
    pub async fn get(&self, spec: VersionSpec) -> Result<Programs, ProgramError> {
        let mut found = self.found.lock().await;
        if let Some(programs) = found.get(&spec) {
            return Ok(programs.clone());
        }
        let local = self.local()?;
        let (version, folder) = match local.filter(|folder| spec.matches(folder.version)) {
            Some(folder) => (folder.version, folder.path.clone()),
            None => self.cached_kubernetes(supported(spec)?).await?,
        };
        let etcd = match local.and_then(|folder| folder.etcd.clone()) {
            Some(etcd) => (etcd.clone(), local::etcd_version(&etcd)),
            None => self.cached_etcd().await?,
        };
        let programs = Programs::new(version, &folder, etcd);
        found.insert(spec, programs.clone());
        Ok(programs)
    }

    /// A `kind` program of at least this version, downloaded unless it is in the cache.
    pub async fn kind(&self, oldest: Minor) -> Result<PathBuf, ProgramError> {
        self.platform.require_kind()?;
        if self.platform != Platform::PINNED || oldest > conda::KIND_VERSION {
            return self.github()?.kind(self.platform, &self.cache()?).await;
        }
        let package = conda::kind();
        Ok((self
            .cached_package(conda::KIND_ENTRY, &package, &["kind"])
            .await?)
            .join("kind"))
    }

    async fn cached_etcd(&self) -> Result<(PathBuf, Option<Minor>), ProgramError> {
        self.platform.require_control_plane()?;
        if self.platform != Platform::PINNED {
            let (github, cache) = (self.github()?, self.cache()?);
            let etcd = github
                .etcd_for_arm64(&self.pins.etcd_for_arm64, &cache)
                .await?;
            return Ok((etcd, Some(github::ETCD_VERSION.minor_version())));
        }
        let folder = self.cached_package(conda::ETCD_ENTRY, &self.pins.etcd, &[ETCD]);
        Ok((folder.await?.join(ETCD), Some(conda::ETCD_VERSION)))
    }

    fn github(&self) -> Result<GitHub<'_>, ProgramError> {
        GitHub::new(&self.options.github_server, &self.downloader)
    }

    fn local(&self) -> Result<Option<&local::Folder>, ProgramError> {
        if let (Some(path), None) = (&self.options.kubernetes_dir, self.local.get()) {
            let folder = local::Folder::inspect(path)?;
            supported(folder.version.into())?;
            self.local.get_or_init(|| folder);
        }
        Ok(self.local.get())
    }

    fn cache(&self) -> Result<Cache, ProgramError> {
        let cache = Cache::at(self.options.cache_dir.as_deref())?;
        cache.remove_abandoned_downloads();
        Ok(cache)
    }

    async fn cached_kubernetes(
        &self,
        spec: VersionSpec,
    ) -> Result<(Version, PathBuf), ProgramError> {
        self.platform.require_control_plane()?;
        if let Some((version, package)) = self
            .pins
            .kubernetes
            .iter()
            .find(|(version, _)| spec.matches(*version) && self.platform == Platform::PINNED)
        {
            let entry = cache::kubernetes_entry(*version);
            return Ok((
                *version,
                self.cached_package(&entry, package, &KUBERNETES).await?,
            ));
        }
        release::Server::new(&self.options.release_server, &self.downloader)?
            .get(
                spec.pinned().map_or(spec, Into::into),
                self.platform.architecture,
                &self.cache()?,
            )
            .await
    }

    async fn cached_package(
        &self,
        entry: &str,
        package: &conda::Package,
        programs: &'static [&'static str],
    ) -> Result<PathBuf, ProgramError> {
        match self.cache()?.entry(entry, programs).await? {
            cache::Entry::Ready(folder) => Ok(folder),
            cache::Entry::Missing(pending) => {
                package
                    .install(&self.options.conda_channel, &self.downloader, pending)
                    .await
            }
        }
    }
}

pub(crate) fn supported(spec: VersionSpec) -> Result<VersionSpec, ProgramError> {
    let minor = spec.minor_version();
    if minor.major == OLDEST.major && minor >= OLDEST {
        return Ok(spec);
    }
    Err(ProgramError::UnknownVersion {
        spec,
        cause: format!("the harness runs 1.x from {OLDEST} on"),
    })
}

#[cfg(test)]
mod tests;
