//! The implementation on one cluster, however it came to be there.

use std::{path::Path, rc::Rc, time::Duration};

use serde_json::Value;

use super::{Installation, Manager, Target};
use crate::{backend::Ability, cluster::ClusterError};

pub enum Implementation {
    /// A program or container beside the harness.
    Launched(Box<Manager>),
    Installed(Box<Installation>),
}

impl Implementation {
    pub fn launched(&mut self) -> Result<&mut Manager, ClusterError> {
        match self {
            Self::Launched(manager) => Ok(manager),
            Self::Installed(_) => Err(ClusterError::Unable(Ability::LaunchedManager)),
        }
    }

    pub fn namespace(&self) -> Result<&str, ClusterError> {
        match self {
            Self::Launched(manager) => Ok(manager.namespace()),
            Self::Installed(_) => Err(ClusterError::Unable(Ability::Workers)),
        }
    }

    /// What the present scenario adds to the `Configuration`.
    pub fn settings(&self) -> &Value {
        match self {
            Self::Launched(manager) => manager.settings(),
            Self::Installed(_) => &Value::Null,
        }
    }

    pub fn worker_lost_timeout(&self) -> Result<Duration, ClusterError> {
        let timeout = match self {
            Self::Launched(manager) => manager.worker_lost_timeout(),
            Self::Installed(_) => return Err(ClusterError::Unable(Ability::Workers)),
        };
        timeout
            .map_err(|error| ClusterError::Stuck(format!("cannot read workerLostTimeout: {error}")))
    }

    pub fn is_running(&self) -> bool {
        match self {
            Self::Launched(manager) => manager.is_running(),
            Self::Installed(_) => true,
        }
    }

    pub async fn start_with(&mut self, settings: &Value) -> Result<(), ClusterError> {
        match self {
            Self::Launched(manager) => manager.start_with(settings).await,
            Self::Installed(_) => Err(ClusterError::Unable(Ability::Restart)),
        }
    }

    pub async fn start(&mut self) -> Result<(), ClusterError> {
        self.start_with(&self.settings().clone()).await
    }

    /// Sends SIGTERM, and says whether the manager exited before it had to be killed.
    pub async fn stop(&mut self) -> Result<bool, ClusterError> {
        match self {
            Self::Launched(manager) => Ok(manager.stop().await),
            Self::Installed(_) => Err(ClusterError::Unable(Ability::Restart)),
        }
    }

    pub async fn kill(&mut self) -> Result<(), ClusterError> {
        match self {
            Self::Launched(manager) => {
                manager.kill().await;
                Ok(())
            }
            Self::Installed(_) => Err(ClusterError::Unable(Ability::Restart)),
        }
    }

    /// Applies another release's manifests over the present ones and swaps the managers.
    pub async fn replace(&mut self, target: Rc<Target>) -> Result<(), ClusterError> {
        match self {
            Self::Launched(manager) => manager.replace(target).await,
            Self::Installed(_) => Err(ClusterError::Unable(Ability::Restart)),
        }
    }

    pub async fn install_neighbours(&self) -> Result<(), ClusterError> {
        match self {
            Self::Launched(manager) => manager.installer().install_neighbours().await,
            Self::Installed(_) => Err(ClusterError::Unable(Ability::Disruption)),
        }
    }

    pub async fn remove_neighbours(&self) -> Result<(), ClusterError> {
        match self {
            Self::Launched(manager) => manager.installer().remove_neighbours().await,
            Self::Installed(_) => Err(ClusterError::Unable(Ability::Disruption)),
        }
    }

    /// A launched manager's log is in the cluster's folder, and saved with the others there.
    pub async fn save_logs(&self, folder: &Path) {
        if let Self::Installed(installation) = self
            && let Some(pods) = &installation.pods
        {
            pods.save_logs(folder).await;
        }
    }
}
