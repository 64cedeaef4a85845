//! What a scenario can do to a cluster, and how each backend does it.
//!
//! The plan skips a scenario that its backend cannot run. Should one get here all the same, it has no verdict.

use std::time::Duration;

use super::{Cluster, ClusterError, cluster::Ground};
use crate::{
    nodes::Node,
    requirements::Ability,
    util::version::{Version, VersionSpec},
};

impl Cluster {
    fn disturb(&self) -> &Ground {
        self.spoil();
        &self.ground
    }

    pub async fn change_version(&self, version: VersionSpec) -> Result<(), ClusterError> {
        let release = self.resolve(version).await?;
        let is_upwards = self.version.replace(release) < release;
        match self.disturb() {
            Ground::Local(local) => {
                local
                    .swap_programs(self.supplies.store.get(version).await?)
                    .await
            }
            Ground::Kind(kind) if is_upwards => kind.upgrade_control_plane(self, release).await,
            Ground::Kind(_) => Err(ClusterError::Unable(Ability::Rollback)),
            Ground::Existing(_) => Err(ClusterError::Unable(Ability::Upgrade)),
        }
    }

    pub async fn change_gates(&self, gates: &str) -> Result<(), ClusterError> {
        match self.disturb() {
            Ground::Local(local) => local.change_gates(gates).await,
            _ => Err(ClusterError::Unable(Ability::GateChange)),
        }
    }

    /// Takes the API server alone away for `outage`, plus the time that it needs to start.
    pub async fn interrupt_api_server(&self, outage: Duration) -> Result<(), ClusterError> {
        match self.disturb() {
            Ground::Local(local) => local.interrupt_api_server(outage).await,
            Ground::Kind(kind) => kind.interrupt_api_server(self, outage).await,
            Ground::Existing(_) => Err(ClusterError::Unable(Ability::Outage)),
        }
    }

    /// Leaves etcd and the API server running.
    pub async fn stop_controllers(&self) -> Result<(), ClusterError> {
        match self.disturb() {
            Ground::Local(local) => local.stop_controllers().await,
            _ => return Err(ClusterError::Unable(Ability::Outage)),
        }
        Ok(())
    }

    pub async fn kill_control_plane(&self) -> Result<(), ClusterError> {
        match self.disturb() {
            Ground::Local(local) => local.kill().await,
            Ground::Kind(kind) => kind.kill(self).await?,
            Ground::Existing(_) => return Err(ClusterError::Unable(Ability::Outage)),
        }
        Ok(())
    }

    pub async fn revive_control_plane(&self) -> Result<(), ClusterError> {
        match self.disturb() {
            Ground::Local(local) => local.revive().await,
            Ground::Kind(kind) => kind.revive(self).await,
            Ground::Existing(_) => Err(ClusterError::Unable(Ability::Outage)),
        }
    }

    pub async fn replace_nodes(&self, wanted: &[(String, Node)]) -> Result<(), ClusterError> {
        match self.disturb() {
            Ground::Local(local) => {
                for name in local.nodes.all().keys() {
                    local.nodes.remove(name).await?;
                }
                for (name, node) in wanted {
                    local.nodes.boot(name, node.clone()).await?;
                }
                Ok(())
            }
            // It was created with them.
            Ground::Kind(_) => Ok(()),
            Ground::Existing(_) => Err(ClusterError::Unable(Ability::NodeFaults)),
        }
    }

    /// Node by node: cordon, evict, start the new kubelet, uncordon.
    pub async fn upgrade_nodes(&self, version: Version) -> Result<(), ClusterError> {
        match self.disturb() {
            Ground::Local(local) => {
                for (name, mut node) in local.nodes.all().into_iter().filter(|(_, node)| !node.lost)
                {
                    node.kubelet = format!("v{version}");
                    let boot = async { Ok(local.nodes.boot(&name, node).await?) };
                    self.while_drained(&name, boot).await?;
                }
                Ok(())
            }
            Ground::Kind(kind) => kind.upgrade_nodes(self, version).await,
            Ground::Existing(_) => Err(ClusterError::Unable(Ability::NodeFaults)),
        }
    }

    /// Silences a node. It is for Kubernetes to notice.
    pub async fn lose_node(&self, name: &str) -> Result<(), ClusterError> {
        match self.disturb() {
            Ground::Local(local) => local.nodes.lose(name),
            Ground::Kind(kind) => kind.lose(name).await?,
            Ground::Existing(_) => return Err(ClusterError::Unable(Ability::NodeFaults)),
        }
        Ok(())
    }

    pub async fn return_lost_nodes(&self) -> Result<(), ClusterError> {
        match self.disturb() {
            Ground::Local(local) => {
                for (name, mut node) in local.nodes.all().into_iter().filter(|(_, node)| node.lost)
                {
                    node.lost = false;
                    local.nodes.boot(&name, node).await?;
                }
                Ok(())
            }
            Ground::Kind(kind) => kind.power_on().await,
            Ground::Existing(_) => Err(ClusterError::Unable(Ability::NodeFaults)),
        }
    }
}
