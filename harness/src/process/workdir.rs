//! A cluster's private working folder and its ports.

use std::{
    fs::{self, File},
    io::{self, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket},
    os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use super::ProcessError;

const PREFIX: &str = "kueue-conformance-";
/// This file is locked while the run lives. It contains the folder's name, so that a user's copy of
/// the folder is not mistaken for a run's.
const LOCK: &str = "run.lock";

/// A folder that only the user can enter, removed on drop.
pub struct Workdir {
    folder: tempfile::TempDir,
    _lock: File,
}

impl Workdir {
    pub fn create() -> Result<Self, ProcessError> {
        let parent = std::env::temp_dir();
        Self::create_in(&parent).map_err(|source| ProcessError::File {
            path: parent,
            source,
        })
    }

    fn create_in(parent: &Path) -> io::Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(parent)?;
        let mut lock = File::create_new(folder.path().join(LOCK))?;
        // The name is written after locking. Other runs leave the folder alone until the name is
        // there.
        lock.lock()?;
        let name = folder.path().file_name().unwrap_or_default();
        lock.write_all(name.as_encoded_bytes())?;
        Ok(Self {
            folder,
            _lock: lock,
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn write(&self, name: &str, content: &str) -> Result<PathBuf, ProcessError> {
        let path = self.path().join(name);
        let file = fs::OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(&path);
        match file.and_then(|mut file| file.write_all(content.as_bytes())) {
            Ok(()) => Ok(path),
            Err(source) => Err(ProcessError::File { path, source }),
        }
    }
}

/// The folder of one of this user's killed runs. It is locked against other runs while this value
/// lives.
pub struct Abandoned {
    path: PathBuf,
    _lock: File,
}

impl Abandoned {
    pub fn find(parent: &Path) -> Vec<Self> {
        let entries = fs::read_dir(parent).into_iter().flatten().flatten();
        entries.filter_map(|entry| Self::take(&entry)).collect()
    }

    fn take(entry: &fs::DirEntry) -> Option<Self> {
        let name = entry.file_name().into_string().ok()?;
        let is_ours = name.starts_with(PREFIX)
            && entry.metadata().is_ok_and(|folder| {
                folder.is_dir() && folder.uid() == nix::unistd::geteuid().as_raw()
            });
        let path = is_ours.then(|| entry.path())?;
        let lock = File::options().read(true).write(true).open(path.join(LOCK));
        let lock = lock.ok()?;
        lock.try_lock().ok()?;
        // A run that has just exited normally has unlinked the file.
        let is_there = lock.metadata().ok()?.nlink() > 0;
        (is_there && io::read_to_string(&lock).ok()? == name).then_some(Self { path, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Removes the folder. The lock file goes last, so that the next run can finish an interrupted
    /// removal.
    pub fn remove(self) -> io::Result<()> {
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                fs::remove_dir_all(entry.path())?;
            } else if entry.file_name() != LOCK {
                fs::remove_file(entry.path())?;
            }
        }
        fs::remove_dir_all(&self.path)
    }
}

/// A loopback port that stays reserved while its server restarts.
///
/// It is below the range that Linux uses for outgoing connections, and the UDP port of the same
/// number is held as a lock against other runs.
pub struct Port {
    number: u16,
    _lock: UdpSocket,
}

impl Port {
    pub fn reserve() -> Result<Self, ProcessError> {
        let attempt = |_| {
            let number = rand::random_range(12_000..30_000);
            let lock = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            Some(Self {
                number,
                _lock: lock,
            })
        };
        (0..1000).find_map(attempt).ok_or(ProcessError::NoPort)
    }

    pub fn number(&self) -> u16 {
        self.number
    }

    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.number).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_folder_of_a_run_that_has_ended_is_abandoned() {
        let parent = tempfile::tempdir().unwrap();
        let at = |name: &str| parent.path().join(format!("{PREFIX}{name}"));
        let with_lock = |name: &str, content: &str| {
            fs::create_dir(at(name)).unwrap();
            fs::write(at(name).join(LOCK), content).unwrap();
        };
        let _live = Workdir::create_in(parent.path()).unwrap();
        with_lock("killed", "kueue-conformance-killed");
        with_lock("copy", "kueue-conformance-killed");
        with_lock("starting", "");
        fs::create_dir(at("checkout")).unwrap();
        with_lock("elsewhere", "kueue-conformance-link");
        std::os::unix::fs::symlink(at("elsewhere"), at("link")).unwrap();
        with_lock("theirs", "kueue-conformance-theirs");
        // Only root can change a folder's owner.
        if std::os::unix::fs::chown(at("theirs"), Some(65_533), None).is_err() {
            fs::remove_dir_all(at("theirs")).unwrap();
        }

        let mut found = Abandoned::find(parent.path());

        let paths: Vec<_> = found.iter().map(Abandoned::path).collect();
        assert_eq!(paths, [at("killed")]);
        assert!(Abandoned::find(parent.path()).is_empty());
        found.remove(0).remove().unwrap();
        assert!(!at("killed").exists());
    }
}
