//! The implementation on one cluster, with the same operations on every backend.

use std::{collections::BTreeSet, path::Path, rc::Rc, time::Duration};

use serde_json::Value;

use kueue_conformance_checks::{Kind, kind};

use super::{
    ClusterError, existing::installation::Installation, installer::Installer,
    kind::deployment::Deployment, process::manager::Manager,
};
use crate::{implementation::Target, outcome::Override, requirements::BackendFeature};

pub enum Implementation {
    /// A process or container outside the cluster.
    Launched(Box<Manager>),
    /// A Deployment that the harness created on kind.
    Deployed(Box<Deployment>),
    /// An installation that was already in an existing cluster.
    Installed(Box<Installation>),
}

impl Implementation {
    pub fn launched(&mut self) -> Result<&mut Manager, ClusterError> {
        match self {
            Self::Launched(manager) => Ok(manager),
            _ => Err(ClusterError::Unsupported(BackendFeature::LaunchedManager)),
        }
    }

    fn target(&self) -> Result<&Target, ClusterError> {
        match self {
            Self::Launched(manager) => Ok(manager.target()),
            Self::Deployed(deployment) => Ok(&deployment.target),
            Self::Installed(_) => Err(ClusterError::Unsupported(BackendFeature::Configuration)),
        }
    }

    pub fn namespace(&self) -> Result<&str, ClusterError> {
        Ok(&self.target()?.manifests.namespace)
    }

    /// What the present scenario adds to the `Configuration`.
    pub fn settings(&self) -> &Value {
        match self {
            Self::Launched(manager) => manager.settings(),
            Self::Deployed(deployment) => &deployment.settings,
            Self::Installed(_) => &Value::Null,
        }
    }

    /// The manager's `Configuration`, with all its gates under `featureGates`. Null if it cannot be read.
    pub fn effective_configuration(&self) -> Value {
        match self {
            Self::Launched(manager) => manager.configuration.clone(),
            Self::Deployed(deployment) => deployment.configuration.clone(),
            Self::Installed(installation) => installation.configuration.clone(),
        }
    }

    /// What the harness has changed in it since the last call.
    pub fn take_overrides(&mut self) -> BTreeSet<Override> {
        match self {
            Self::Launched(manager) => std::mem::take(&mut manager.overrides.all),
            Self::Deployed(deployment) => std::mem::take(&mut deployment.overrides.all),
            Self::Installed(_) => BTreeSet::new(),
        }
    }

    pub fn worker_lost_timeout(&self) -> Result<Duration, ClusterError> {
        let file = self.effective_configuration();
        humantime::parse_duration(
            file["multiKueue"]["workerLostTimeout"]
                .as_str()
                .unwrap_or("15m"),
        )
        .map_err(|error| ClusterError::Failed(format!("cannot read workerLostTimeout: {error}")))
    }

    /// Stops watching a manager that is about to go down with its node, so that this does not count
    /// as a crash.
    pub fn stop_watching(&mut self) {
        if let Self::Deployed(deployment) = self {
            deployment.watch = None;
        }
    }

    pub fn is_running(&self) -> bool {
        match self {
            Self::Launched(manager) => manager.is_running(),
            Self::Deployed(deployment) => deployment.watch.is_some(),
            Self::Installed(_) => true,
        }
    }

    pub async fn start_with(&mut self, settings: &Value) -> Result<(), ClusterError> {
        match self {
            Self::Launched(manager) => manager.start_with(settings).await,
            Self::Deployed(deployment) => deployment.start_with(settings).await,
            Self::Installed(_) => Err(ClusterError::Unsupported(BackendFeature::Restart)),
        }
    }

    pub async fn start(&mut self) -> Result<(), ClusterError> {
        self.start_with(&self.settings().clone()).await
    }

    /// Sends SIGTERM, and returns whether the manager exited before it had to be killed.
    pub async fn stop(&mut self) -> Result<bool, ClusterError> {
        match self {
            Self::Launched(manager) => Ok(manager.stop().await),
            Self::Deployed(deployment) => deployment.stop().await,
            Self::Installed(_) => Err(ClusterError::Unsupported(BackendFeature::Restart)),
        }
    }

    pub async fn kill(&mut self) -> Result<(), ClusterError> {
        match self {
            Self::Launched(manager) => {
                manager.kill().await;
                Ok(())
            }
            Self::Deployed(deployment) => deployment.kill().await,
            Self::Installed(_) => Err(ClusterError::Unsupported(BackendFeature::Restart)),
        }
    }

    /// Applies another release's manifests over the present ones and swaps the managers.
    pub async fn replace(&mut self, target: Rc<Target>) -> Result<(), ClusterError> {
        match self {
            Self::Launched(manager) => manager.replace(target).await,
            Self::Deployed(deployment) => deployment.replace(target).await,
            Self::Installed(_) => Err(ClusterError::Unsupported(BackendFeature::Restart)),
        }
    }

    fn installer(&self) -> Result<Installer<'_>, ClusterError> {
        match self {
            Self::Launched(manager) => Ok(manager.installer()),
            Self::Deployed(deployment) => Ok(deployment.installer()),
            Self::Installed(_) => Err(ClusterError::Unsupported(BackendFeature::Disruption)),
        }
    }

    /// Starts the manager while the CRD of a kind is missing, and then installs that again.
    pub async fn start_without_crd(&mut self, kind: Kind) -> Result<(), ClusterError> {
        let installer = self.installer()?;
        let stored = installer
            .api
            .get(kind::CRD, "", &format!("{}.{}", kind.plural, kind.group))
            .await?;
        let mut crds = Vec::from_iter(stored);
        installer.remove_crds(&crds).await?;
        self.start().await?;
        crds.iter_mut()
            .for_each(super::user_objects::remove_server_fields);
        self.installer()?.install_crds(&crds).await
    }

    /// Saves the manager's logs on an existing cluster. On other backends they are saved with the
    /// cluster's.
    pub async fn save_logs(&self, folder: &Path, hide: &dyn Fn(&str) -> String) {
        if let Self::Installed(installation) = self
            && let Some(pods) = &installation.pods
        {
            pods.save_logs(folder, hide).await;
        }
    }
}
