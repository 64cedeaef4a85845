//! The way from a manager to one of its workers.

use std::{cell::RefCell, fs, io, path::PathBuf, time::Duration};

use jiff::Timestamp;
use serde_json::Value;
use tempfile::TempDir;

use super::Halt;
use crate::{
    api::Access,
    cluster::{
        Cluster,
        relay::{Mode, Relay},
    },
    history::invariants::single::Span,
};

pub struct Link {
    /// Leads through the relay.
    pub kubeconfig: Value,
    relay: Relay,
    cuts: RefCell<Vec<Span>>,
    folder: TempDir,
}

fn broken(error: io::Error) -> Halt {
    Halt::NoVerdict(format!("cannot set up the way to a worker: {error}"))
}

impl Link {
    pub async fn open(manager: &Cluster, worker: &Cluster) -> Result<Self, Halt> {
        let relay = Relay::start(worker.address()?).await.map_err(broken)?;
        let access = Access {
            server: format!("https://{}", relay.address()),
            ..worker.access.clone()
        };
        // A manager in a container sees only its own cluster's folder.
        let folder = tempfile::tempdir_in(manager.folder()).map_err(broken)?;
        Ok(Self {
            kubeconfig: access.kubeconfig(),
            relay,
            cuts: RefCell::default(),
            folder,
        })
    }

    /// Begins an outage, or changes the manner of the present one.
    pub fn cut(&self, mode: Mode) {
        let mut cuts = self.cuts.borrow_mut();
        if cuts.last().is_none_or(Span::has_ended) {
            cuts.push(Span::since(Timestamp::now()));
        }
        self.relay.set_mode(mode);
    }

    /// Ends the outage, and gives its length.
    pub fn mend(&self) -> Duration {
        self.relay.set_mode(Mode::Pass);
        let mut cuts = self.cuts.borrow_mut();
        cuts.last_mut().map_or(Duration::ZERO, |cut| {
            cut.end(Timestamp::now());
            cut.length()
        })
    }

    pub fn cuts(&self) -> Vec<Span> {
        self.cuts.borrow().clone()
    }

    /// Writes or removes the kubeconfig file, and gives its path.
    pub fn write_file(&self, kubeconfig: Option<&Value>) -> Result<PathBuf, Halt> {
        let path = self.folder.path().join("kubeconfig");
        kubeconfig
            .map_or_else(
                || fs::remove_file(&path),
                |content| fs::write(&path, content.to_string()),
            )
            .map_err(broken)?;
        Ok(path)
    }
}
