//! The disruptions that a scenario can cause, each dispatched to the cluster's backend.
//!
//! The plan skips a scenario that its backend cannot run. If one gets here anyway, it has no
//! verdict.

use std::time::Duration;

use super::{Cluster, ClusterError, cluster::ClusterBackend};
use crate::{
    nodes::Node,
    requirements::BackendFeature,
    util::version::{Version, VersionSpec},
};

impl Cluster {
    /// Returns the backend for a disruption, after which the cluster is not reused.
    fn disrupt(&self) -> &ClusterBackend {
        self.mark_dirty();
        &self.backend
    }

    /// Upgrades the control plane, or rolls it back.
    pub async fn change_version(&self, version: VersionSpec) -> Result<(), ClusterError> {
        let release = self.resolve(version).await?;
        let is_upwards = self.version.replace(release) < release;
        match self.disrupt() {
            ClusterBackend::Process(cluster) => {
                cluster
                    .swap_programs(self.context.store.get(version).await?)
                    .await
            }
            ClusterBackend::Kind(kind) if is_upwards => {
                kind.upgrade_control_plane(self, release).await
            }
            ClusterBackend::Kind(_) => Err(ClusterError::Unsupported(BackendFeature::Rollback)),
            ClusterBackend::Existing(_) => Err(ClusterError::Unsupported(BackendFeature::Upgrade)),
        }
    }

    /// Restarts the control plane with other feature gates.
    pub async fn change_gates(&self, gates: &str) -> Result<(), ClusterError> {
        match self.disrupt() {
            ClusterBackend::Process(cluster) => cluster.change_gates(gates).await,
            _ => Err(ClusterError::Unsupported(BackendFeature::GateChange)),
        }
    }

    /// Stops only the API server for `outage`, plus the time that it needs to start.
    pub async fn interrupt_api_server(&self, outage: Duration) -> Result<(), ClusterError> {
        match self.disrupt() {
            ClusterBackend::Process(cluster) => cluster.interrupt_api_server(outage).await,
            ClusterBackend::Kind(kind) => kind.interrupt_api_server(self, outage).await,
            ClusterBackend::Existing(_) => Err(ClusterError::Unsupported(BackendFeature::Outage)),
        }
    }

    /// Stops the controller manager and the scheduler. etcd and the API server keep running.
    pub async fn stop_controllers(&self) -> Result<(), ClusterError> {
        match self.disrupt() {
            ClusterBackend::Process(cluster) => cluster.stop_controllers().await,
            _ => return Err(ClusterError::Unsupported(BackendFeature::Outage)),
        }
        Ok(())
    }

    /// Kills every component of the control plane. Its data is kept.
    pub async fn kill_control_plane(&self) -> Result<(), ClusterError> {
        match self.disrupt() {
            ClusterBackend::Process(cluster) => cluster.kill().await,
            ClusterBackend::Kind(kind) => kind.kill(self).await?,
            ClusterBackend::Existing(_) => {
                return Err(ClusterError::Unsupported(BackendFeature::Outage));
            }
        }
        Ok(())
    }

    /// Starts the control plane again after [`Self::kill_control_plane`].
    pub async fn restart_control_plane(&self) -> Result<(), ClusterError> {
        match self.disrupt() {
            ClusterBackend::Process(cluster) => cluster.restart().await,
            ClusterBackend::Kind(kind) => kind.restart(self).await,
            ClusterBackend::Existing(_) => Err(ClusterError::Unsupported(BackendFeature::Outage)),
        }
    }

    /// Replaces all nodes with these.
    pub async fn replace_nodes(&self, wanted: &[(String, Node)]) -> Result<(), ClusterError> {
        match self.disrupt() {
            ClusterBackend::Process(cluster) => cluster.replace_nodes(wanted).await,
            // A kind cluster is created with the scenario's nodes.
            ClusterBackend::Kind(_) => Ok(()),
            ClusterBackend::Existing(_) => {
                Err(ClusterError::Unsupported(BackendFeature::NodeFaults))
            }
        }
    }

    /// Upgrades one node at a time: cordon, evict, start the new kubelet, uncordon.
    pub async fn upgrade_nodes(&self, version: Version) -> Result<(), ClusterError> {
        match self.disrupt() {
            ClusterBackend::Process(cluster) => cluster.upgrade_nodes(self, version).await,
            ClusterBackend::Kind(kind) => kind.upgrade_nodes(self, version).await,
            ClusterBackend::Existing(_) => {
                Err(ClusterError::Unsupported(BackendFeature::NodeFaults))
            }
        }
    }

    /// Stops a node without telling Kubernetes, which has to notice the loss by itself.
    pub async fn lose_node(&self, name: &str) -> Result<(), ClusterError> {
        match self.disrupt() {
            ClusterBackend::Process(cluster) => cluster.nodes.lose(name),
            ClusterBackend::Kind(kind) => kind.lose(name).await?,
            ClusterBackend::Existing(_) => {
                return Err(ClusterError::Unsupported(BackendFeature::NodeFaults));
            }
        }
        Ok(())
    }

    /// Starts every lost node again.
    pub async fn return_lost_nodes(&self) -> Result<(), ClusterError> {
        match self.disrupt() {
            ClusterBackend::Process(cluster) => cluster.return_lost_nodes().await,
            ClusterBackend::Kind(kind) => kind.power_on().await,
            ClusterBackend::Existing(_) => {
                Err(ClusterError::Unsupported(BackendFeature::NodeFaults))
            }
        }
    }
}
