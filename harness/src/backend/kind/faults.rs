//! Upgrades, outages and node loss on a kind cluster.

use std::time::{Duration, Instant};

use super::{
    KindCluster,
    commands::{self, Kit},
};
use crate::{
    backend::{Cluster, ClusterError},
    util::{timeout, version::Version},
};
use kueue_conformance_checks::{Object, kind};

/// How long the API server must stay ready. A restarted kubelet may restart it a moment later.
const STEADY: Duration = Duration::from_secs(10);

impl KindCluster {
    async fn kit(&self, version: Version) -> Result<Kit, ClusterError> {
        let file = |name| {
            self.machines
                .scratch
                .path()
                .join(format!("{name}-{version}.tar"))
        };
        let kit = Kit {
            programs: file("programs"),
            images: file("images"),
        };
        if !kit.images.exists() {
            let image = self.images.reference(version);
            self.machines.run_all(kit.pack(&image)).await?;
            // kube-proxy runs on every node.
            let nodes = self
                .workers
                .values()
                .cloned()
                .chain([self.machines.control_plane()]);
            let running = nodes.filter(|node| !self.lost.borrow().contains(node));
            let loads: Vec<_> = running.map(|node| kit.load_images(&node)).collect();
            self.machines.run_all(loads).await?;
        }
        Ok(kit)
    }

    pub async fn upgrade_control_plane(
        &self,
        cluster: &Cluster,
        version: Version,
    ) -> Result<(), ClusterError> {
        let kit = self.kit(version).await?;
        self.machines
            .run_all(kit.upgrade_control_plane(&self.machines.control_plane(), version))
            .await?;
        await_api_server(cluster, Duration::ZERO).await?;
        super::confirm_version(&cluster.api, version).await
    }

    /// Upgrades the control-plane node first. The manager runs there, so it is stopped in the
    /// meantime.
    pub async fn upgrade_nodes(
        &self,
        cluster: &Cluster,
        version: Version,
    ) -> Result<(), ClusterError> {
        let (kit, node) = (self.kit(version).await?, self.machines.control_plane());
        let mut manager = cluster.manager.lock().await;
        let was_running = manager.is_running();
        manager.stop().await?;
        self.machines.run_all(kit.swap_kubelet(&node)).await?;
        await_kubelet(cluster, &node, version).await?;
        await_api_server(cluster, STEADY).await?;
        if was_running {
            manager.start().await?;
        }
        for (name, container) in &self.workers {
            let upgrade = async {
                self.machines.run_all(kit.upgrade_worker(container)).await?;
                await_kubelet(cluster, name, version).await
            };
            if !self.lost.borrow().contains(container) {
                cluster.while_drained(name, upgrade).await?;
            }
        }
        Ok(())
    }

    pub async fn interrupt_api_server(
        &self,
        cluster: &Cluster,
        outage: Duration,
    ) -> Result<(), ClusterError> {
        let node = self.machines.control_plane();
        self.machines
            .run_all(commands::take_api_server_away(&node))
            .await?;
        let is_away = async || match cluster.api.ready().await {
            Ok(()) => Err(ClusterError::Stuck(
                "the API server does not stop".to_owned(),
            )),
            Err(_) => Ok(()),
        };
        timeout::poll(cluster.timeouts.control_plane(), is_away).await?;
        tokio::time::sleep(outage).await;
        self.machines
            .run(commands::bring_api_server_back(&node))
            .await?;
        await_api_server(cluster, Duration::ZERO).await
    }

    /// The manager goes down with its node.
    pub async fn kill(&self, cluster: &Cluster) -> Result<(), ClusterError> {
        cluster.manager.lock().await.forget();
        self.power_off(self.machines.control_plane()).await
    }

    pub async fn revive(&self, cluster: &Cluster) -> Result<(), ClusterError> {
        self.power_on().await?;
        await_api_server(cluster, Duration::ZERO).await?;
        cluster.manager.lock().await.start().await
    }

    pub async fn lose(&self, node: &str) -> Result<(), ClusterError> {
        let container = self
            .workers
            .get(node)
            .ok_or_else(|| ClusterError::Stuck(format!("{node} is no worker node")))?;
        self.power_off(container.clone()).await
    }

    async fn power_off(&self, container: String) -> Result<(), ClusterError> {
        let call = commands::power_off(&container);
        self.lost.borrow_mut().insert(container);
        self.machines.run(call).await.map(drop)
    }

    /// Starts all containers that were stopped.
    pub async fn power_on(&self) -> Result<(), ClusterError> {
        let lost = self.lost.take();
        self.machines
            .run_all(lost.iter().map(|container| commands::power_on(container)))
            .await
    }
}

/// Waits until the API server has been ready for `steady` without interruption.
async fn await_api_server(cluster: &Cluster, steady: Duration) -> Result<(), ClusterError> {
    let mut ready_since = None;
    timeout::poll(cluster.timeouts.kind(), async || {
        cluster
            .api
            .ready()
            .await
            .inspect_err(|_| ready_since = None)?;
        if ready_since.get_or_insert_with(Instant::now).elapsed() < steady {
            return Err(ClusterError::Stuck(
                "the API server does not stay ready".to_owned(),
            ));
        }
        Ok(())
    })
    .await
}

async fn await_kubelet(
    cluster: &Cluster,
    name: &str,
    version: Version,
) -> Result<(), ClusterError> {
    timeout::poll(cluster.timeouts.kind(), async || {
        let node = cluster
            .api
            .get(kind::NODE, "", name)
            .await?
            .unwrap_or_default();
        let reported = node["status"]["nodeInfo"]["kubeletVersion"].text();
        if node.is("Ready") && Version::from_reported(reported) == Ok(version) {
            return Ok(());
        }
        Err(ClusterError::Stuck(format!(
            "node {name} is not Ready at {version}; it reports {reported}"
        )))
    })
    .await
}
