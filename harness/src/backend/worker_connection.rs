//! The network connection from a MultiKueue manager to a worker's API server, which a scenario can
//! cut.

use serde_json::Value;

use super::{Cluster, ClusterError, cluster::ClusterBackend, kind::Firewall};
use crate::{
    client::Access,
    process::relay::{Mode, Relay},
    requirements::BackendFeature,
};

pub enum WorkerConnection {
    Relay(Relay),
    Firewall(Firewall),
}

impl WorkerConnection {
    /// Sets up the connection, and returns it with the kubeconfig that the manager must use.
    pub async fn between(
        manager: &Cluster,
        worker: &Cluster,
    ) -> Result<(Self, Value), ClusterError> {
        match (&manager.backend, &worker.backend) {
            (ClusterBackend::Process(_), ClusterBackend::Process(cluster)) => {
                let relay = Relay::start(cluster.address).await;
                let relay = relay.map_err(|error| {
                    ClusterError::Failed(format!("cannot start the relay to a worker: {error}"))
                })?;
                let access = Access {
                    server: format!("https://{}", relay.address()),
                    ..worker.access.clone()
                };
                Ok((Self::Relay(relay), access.kubeconfig()))
            }
            (ClusterBackend::Kind(manager), ClusterBackend::Kind(worker)) => {
                let (firewall, kubeconfig) = Firewall::between(manager, worker).await?;
                Ok((Self::Firewall(firewall), kubeconfig))
            }
            _ => Err(ClusterError::Unsupported(BackendFeature::Workers)),
        }
    }

    pub async fn set_mode(&self, mode: Mode, worker: &Cluster) -> Result<(), ClusterError> {
        match self {
            Self::Relay(relay) => relay.set_mode(mode),
            Self::Firewall(firewall) => {
                // Unlike a relay, firewall rules would outlast the scenario.
                worker.mark_dirty();
                firewall.set_mode(mode).await?;
            }
        }
        Ok(())
    }
}
