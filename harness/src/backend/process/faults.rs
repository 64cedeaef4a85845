//! Upgrades, outages and node changes on a cluster of child processes.

use std::time::Duration;

use super::{ProcessCluster, control_plane::ControlPlane};
use crate::{
    backend::{Cluster, ClusterError},
    binaries::Programs,
    nodes::Node,
    util::version::Version,
};

impl ProcessCluster {
    /// Restarts the control plane with other programs, on the same etcd and address. The API server
    /// is replaced first in an upgrade and last in a rollback, so that no controller is ever newer
    /// than it.
    pub async fn swap_programs(&self, programs: Programs) -> Result<(), ClusterError> {
        let mut plane = self.plane.lock().await;
        if programs.version < plane.version() {
            plane.stop_controllers().await;
        }
        plane.programs = programs;
        restart_all(&mut plane).await
    }

    pub async fn change_gates(&self, gates: &str) -> Result<(), ClusterError> {
        let mut plane = self.plane.lock().await;
        gates.clone_into(&mut plane.gates);
        restart_all(&mut plane).await
    }

    pub async fn interrupt_api_server(&self, outage: Duration) -> Result<(), ClusterError> {
        let mut plane = self.plane.lock().await;
        plane.stop_api_server().await;
        tokio::time::sleep(outage).await;
        plane.start_api_server().await
    }

    pub async fn stop_controllers(&self) {
        self.plane.lock().await.stop_controllers().await;
    }

    pub async fn kill(&self) {
        self.plane.lock().await.stop().await;
    }

    pub async fn restart(&self) -> Result<(), ClusterError> {
        restart_all(&mut *self.plane.lock().await).await
    }

    pub async fn replace_nodes(&self, wanted: &[(String, Node)]) -> Result<(), ClusterError> {
        for name in self.nodes.all().keys() {
            self.nodes.remove(name).await?;
        }
        for (name, node) in wanted {
            self.nodes.start_node(name, node.clone()).await?;
        }
        Ok(())
    }

    pub async fn upgrade_nodes(
        &self,
        cluster: &Cluster,
        version: Version,
    ) -> Result<(), ClusterError> {
        for (name, mut node) in self.nodes.all().into_iter().filter(|(_, node)| !node.lost) {
            node.kubelet = format!("v{version}");
            let start = async { Ok(self.nodes.start_node(&name, node).await?) };
            cluster.while_drained(&name, start).await?;
        }
        Ok(())
    }

    pub async fn return_lost_nodes(&self) -> Result<(), ClusterError> {
        for (name, mut node) in self.nodes.all().into_iter().filter(|(_, node)| node.lost) {
            node.lost = false;
            self.nodes.start_node(&name, node).await?;
        }
        Ok(())
    }
}

async fn restart_all(plane: &mut ControlPlane) -> Result<(), ClusterError> {
    plane.stop_api_server().await;
    plane.start_api_server().await?;
    plane.stop_controllers().await;
    plane.start_controllers().await
}
