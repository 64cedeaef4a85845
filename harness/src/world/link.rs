//! The connection from a MultiKueue manager to one worker, which a step can cut.

use std::{cell::RefCell, fs, io, path::PathBuf, rc::Rc, time::Duration};

use jiff::Timestamp;
use serde_json::Value;
use tempfile::TempDir;

use super::StepError;
use crate::{
    backend::{Cluster, worker_connection::WorkerConnection},
    process::relay::Mode,
};
use kueue_conformance_checks::invariants::single::Span;

pub struct Link {
    /// The worker's kubeconfig, which points at the relay.
    pub kubeconfig: Value,
    wire: WorkerConnection,
    worker: Rc<Cluster>,
    cuts: RefCell<Vec<Span>>,
    folder: TempDir,
}

fn setup_error(error: io::Error) -> StepError {
    StepError::NoVerdict(format!("cannot set up the connection to a worker: {error}"))
}

impl Link {
    pub async fn open(manager: &Cluster, worker: &Rc<Cluster>) -> Result<Self, StepError> {
        let (wire, kubeconfig) = WorkerConnection::between(manager, worker).await?;
        // A manager in a container sees only its own cluster's folder.
        let folder = tempfile::tempdir_in(manager.folder()).map_err(setup_error)?;
        Ok(Self {
            kubeconfig,
            wire,
            worker: worker.clone(),
            cuts: RefCell::default(),
            folder,
        })
    }

    /// Begins an outage, or changes the mode of the current one.
    pub async fn cut(&self, mode: Mode) -> Result<(), StepError> {
        if self.cuts.borrow().last().is_none_or(Span::has_ended) {
            self.cuts.borrow_mut().push(Span::since(Timestamp::now()));
        }
        Ok(self.wire.set_mode(mode, &self.worker).await?)
    }

    /// Ends the outage, and returns its length.
    pub async fn restore(&self) -> Result<Duration, StepError> {
        self.wire.set_mode(Mode::Pass, &self.worker).await?;
        let mut cuts = self.cuts.borrow_mut();
        Ok(cuts.last_mut().map_or(Duration::ZERO, |cut| {
            cut.end(Timestamp::now());
            cut.length()
        }))
    }

    pub fn cuts(&self) -> Vec<Span> {
        self.cuts.borrow().clone()
    }

    /// Writes or removes the kubeconfig file, and returns its path.
    pub fn write_file(&self, kubeconfig: Option<&Value>) -> Result<PathBuf, StepError> {
        let path = self.folder.path().join("kubeconfig");
        kubeconfig
            .map_or_else(
                || fs::remove_file(&path),
                |content| fs::write(&path, content.to_string()),
            )
            .map_err(setup_error)?;
        Ok(path)
    }
}
