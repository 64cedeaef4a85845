//! The download cache. It has a folder for each release, which is created atomically.

use std::{
    env,
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use super::{KUBERNETES, ProgramError};
use crate::util::{screen, version::Version};

const KUBERNETES_PREFIX: &str = "kubernetes-";
/// The lock is polled because a blocking wait could not be interrupted.
const LOCK_POLL: Duration = Duration::from_millis(100);

pub(super) fn kubernetes_entry(version: Version) -> String {
    format!("{KUBERNETES_PREFIX}{version}")
}

pub(super) struct Cache {
    root: PathBuf,
}

pub(super) enum Entry {
    Ready(PathBuf),
    Missing(PendingEntry),
}

/// A cache entry that is being filled, and the lock on it. Dropping it discards whatever was not
/// published.
pub(super) struct PendingEntry {
    pub folder: PathBuf,
    pub programs: &'static [&'static str],
    root: PathBuf,
    destination: PathBuf,
    _lock: File,
}

impl Cache {
    pub fn at(chosen: Option<&Path>) -> Result<Self, ProgramError> {
        let default = || {
            let xdg = env::var_os("XDG_CACHE_HOME")
                .map(PathBuf::from)
                .filter(|path| path.is_absolute());
            Some(
                xdg.or_else(|| Some(env::home_dir()?.join(".cache")))?
                    .join("kueue-conformance"),
            )
        };
        let root = chosen
            .map(Path::to_owned)
            .or_else(default)
            .ok_or(ProgramError::NoCacheFolder)?;
        let root = std::path::absolute(&root).map_err(|cause| unwritable(&root, cause))?;
        Ok(Self { root })
    }

    /// A complete entry is only read, so a filled cache may be read-only.
    pub async fn entry(
        &self,
        name: &str,
        programs: &'static [&'static str],
    ) -> Result<Entry, ProgramError> {
        let destination = self.root.join(name);
        if has_programs(&destination, programs) {
            return Ok(Entry::Ready(destination));
        }
        let lock = self
            .lock(name)
            .await
            .map_err(|cause| unwritable(&self.root, cause))?;
        if has_programs(&destination, programs) {
            return Ok(Entry::Ready(destination));
        }
        let folder = self.root.join(format!(".{name}.draft"));
        remove(&folder)
            .and_then(|()| fs::create_dir(&folder))
            .map_err(|cause| unwritable(&self.root, cause))?;
        Ok(Entry::Missing(PendingEntry {
            folder,
            programs,
            root: self.root.clone(),
            destination,
            _lock: lock,
        }))
    }

    async fn lock(&self, name: &str) -> io::Result<File> {
        fs::create_dir_all(&self.root)?;
        let lock = File::create(self.root.join(format!(".{name}.lock")))?;
        let mut announced = false;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::Error(cause)) => return Err(cause),
                Err(TryLockError::WouldBlock) => {}
            }
            if !std::mem::replace(&mut announced, true) {
                screen::remark(&format!("Waiting for another run to download {name}"));
            }
            tokio::time::sleep(LOCK_POLL).await;
        }
    }

    /// Removes the partial downloads of this user's killed runs. A live run holds the lock of its
    /// download.
    pub fn remove_abandoned_downloads(&self) {
        let remove_if_abandoned = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let name = name.strip_prefix('.')?.strip_suffix(".draft")?;
            let (program, version) = name.split_once('-')?;
            let is_ours = ["kubernetes", "etcd", "kind"].contains(&program)
                && version.parse::<Version>().is_ok()
                && entry.metadata().is_ok_and(|pending| {
                    pending.is_dir() && pending.uid() == nix::unistd::geteuid().as_raw()
                });
            let lock = is_ours.then(|| self.root.join(format!(".{name}.lock")))?;
            let lock = File::options().write(true).open(lock).ok()?;
            lock.try_lock().ok()?;
            remove(&entry.path()).ok()
        };
        for entry in fs::read_dir(&self.root).into_iter().flatten().flatten() {
            remove_if_abandoned(entry);
        }
    }

    pub fn kubernetes_versions(&self) -> Vec<Version> {
        let entries = fs::read_dir(&self.root).into_iter().flatten().flatten();
        entries
            .filter(|entry| has_programs(&entry.path(), &KUBERNETES))
            .filter_map(|entry| {
                entry
                    .file_name()
                    .to_str()?
                    .strip_prefix(KUBERNETES_PREFIX)?
                    .parse()
                    .ok()
            })
            .collect()
    }
}

impl PendingEntry {
    pub fn publish(self) -> Result<PathBuf, ProgramError> {
        let publish = || {
            for name in self.programs {
                let program = File::open(self.folder.join(name))?;
                program.set_permissions(fs::Permissions::from_mode(0o755))?;
                program.sync_all()?;
            }
            remove(&self.destination)?;
            fs::rename(&self.folder, &self.destination)
        };
        publish().map_err(|cause| self.unwritable(cause))?;
        Ok(self.destination.clone())
    }

    pub fn unwritable(&self, cause: io::Error) -> ProgramError {
        unwritable(&self.root, cause)
    }
}

impl Drop for PendingEntry {
    fn drop(&mut self) {
        // The next run to take the lock tries again.
        remove(&self.folder).ok();
    }
}

/// Whether this is a non-empty executable file. A cache restored from an archive may have lost its
/// file modes.
pub(super) fn is_program(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| {
        file.is_file() && file.len() > 0 && file.permissions().mode() & 0o111 != 0
    })
}

fn has_programs(folder: &Path, programs: &[&str]) -> bool {
    programs.iter().all(|name| is_program(&folder.join(name)))
}

fn remove(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

fn unwritable(root: &Path, cause: io::Error) -> ProgramError {
    ProgramError::Cache {
        path: root.to_owned(),
        cause,
    }
}
