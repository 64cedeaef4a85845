//! What a scenario can do to a cluster, and how each backend does it.
//!
//! The plan skips a scenario that its backend cannot run. Should one get here all the same, it has no verdict.

use std::time::Duration;

use super::{Cluster, ClusterError, Ground, Local, Node};
use crate::{
    backend::Ability,
    version::{Version, VersionSpec},
};

impl Cluster {
    /// The ground, if the harness may damage it.
    fn disturb(&self, ability: Ability) -> Result<&Local, ClusterError> {
        self.spoil();
        match &self.ground {
            Ground::Local(local) => Ok(local),
            Ground::Existing(_) => Err(ClusterError::Unable(ability)),
        }
    }

    pub async fn change_version(&self, version: VersionSpec) -> Result<(), ClusterError> {
        let local = self.disturb(Ability::Upgrade)?;
        let programs = self.supplies.store.get(version).await?;
        self.version.set(programs.version);
        local.swap_programs(programs).await
    }

    pub async fn change_gates(&self, gates: &str) -> Result<(), ClusterError> {
        self.disturb(Ability::GateChange)?.change_gates(gates).await
    }

    /// Takes the API server alone away for `outage`, plus the time that it needs to start.
    pub async fn interrupt_api_server(&self, outage: Duration) -> Result<(), ClusterError> {
        self.disturb(Ability::Outage)?
            .interrupt_api_server(outage)
            .await
    }

    pub async fn kill_control_plane(&self) -> Result<(), ClusterError> {
        self.disturb(Ability::Outage)?.kill().await;
        Ok(())
    }

    pub async fn revive_control_plane(&self) -> Result<(), ClusterError> {
        self.disturb(Ability::Outage)?.revive().await
    }

    pub async fn replace_nodes(&self, wanted: &[(String, Node)]) -> Result<(), ClusterError> {
        let nodes = &self.disturb(Ability::NodeFaults)?.nodes;
        for name in nodes.all().keys() {
            nodes.remove(name).await?;
        }
        for (name, node) in wanted {
            nodes.boot(name, node.clone()).await?;
        }
        Ok(())
    }

    /// Node by node: cordon, evict, start the new kubelet, uncordon.
    pub async fn upgrade_nodes(&self, version: Version) -> Result<(), ClusterError> {
        let nodes = &self.disturb(Ability::NodeFaults)?.nodes;
        for (name, mut node) in nodes.all().into_iter().filter(|(_, node)| !node.lost) {
            node.kubelet = format!("v{version}");
            self.while_drained(&name, async { Ok(nodes.boot(&name, node).await?) })
                .await?;
        }
        Ok(())
    }

    /// Silences a node. It is for Kubernetes to notice.
    pub async fn lose_node(&self, name: &str) -> Result<(), ClusterError> {
        self.disturb(Ability::NodeFaults)?.nodes.lose(name);
        Ok(())
    }

    pub async fn return_lost_nodes(&self) -> Result<(), ClusterError> {
        let nodes = &self.disturb(Ability::NodeFaults)?.nodes;
        for (name, mut node) in nodes.all().into_iter().filter(|(_, node)| node.lost) {
            node.lost = false;
            nodes.boot(&name, node).await?;
        }
        Ok(())
    }
}
