//! A cluster's own folder and ports.

use std::{
    fs,
    io::Write,
    net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use super::ClusterError;

/// A folder that only the user can enter, removed on drop.
pub struct Workdir(tempfile::TempDir);

impl Workdir {
    pub fn create() -> Result<Self, ClusterError> {
        let made = tempfile::Builder::new()
            .prefix("kueue-conformance-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir();
        made.map(Self).map_err(|source| ClusterError::File {
            path: std::env::temp_dir(),
            source,
        })
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, content: &str) -> Result<PathBuf, ClusterError> {
        let path = self.path().join(name);
        let file = fs::OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(&path);
        match file.and_then(|mut file| file.write_all(content.as_bytes())) {
            Ok(()) => Ok(path),
            Err(source) => Err(ClusterError::File { path, source }),
        }
    }
}

/// A loopback port that stays ours while its server restarts.
///
/// It lies below the range from which Linux gives ports to outgoing connections, and the UDP
/// port of the same number is held as a lock against other runs.
pub struct Port {
    number: u16,
    _lock: UdpSocket,
}

impl Port {
    pub fn claim() -> Result<Self, ClusterError> {
        let attempt = |_| {
            let number = rand::random_range(12_000..30_000);
            let lock = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            Some(Self {
                number,
                _lock: lock,
            })
        };
        (0..1000).find_map(attempt).ok_or(ClusterError::NoPort)
    }

    pub fn number(&self) -> u16 {
        self.number
    }

    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.number).into()
    }
}
