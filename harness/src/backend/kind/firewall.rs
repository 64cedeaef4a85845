//! Firewall rules between a manager's pod and a worker's API server, on Docker's network.

use std::cell::Cell;

use serde_json::{Value, json};

use super::{KindCli, KindCluster, commands};
use crate::{backend::ClusterError, process::relay::Mode};

pub struct Firewall {
    worker: KindCli,
    /// The address of the manager's node, which its pods' traffic comes from.
    client: String,
    mode: Cell<Mode>,
}

impl Firewall {
    /// Returns the firewall, and the kubeconfig that the manager must use.
    pub async fn between(
        manager: &KindCluster,
        worker: &KindCluster,
    ) -> Result<(Self, Value), ClusterError> {
        let node = manager.cli.control_plane();
        let firewall = Self {
            client: manager.cli.run(commands::address_of(&node)).await?,
            worker: worker.cli.clone(),
            mode: Cell::new(Mode::Pass),
        };
        // The name is used because a restarted container may get another address.
        let server = format!(
            "https://{}:{}",
            worker.cli.control_plane(),
            commands::API_PORT
        );
        let mut kubeconfig = worker.kubeconfig.clone();
        kubeconfig["clusters"][0]["cluster"]["server"] = json!(server);
        Ok((firewall, kubeconfig))
    }

    pub async fn set_mode(&self, mode: Mode) -> Result<(), ClusterError> {
        let before = self.mode.replace(mode);
        let calls = commands::firewall(&self.worker.control_plane(), &self.client, before, mode);
        self.worker.run_all(calls).await
    }
}
