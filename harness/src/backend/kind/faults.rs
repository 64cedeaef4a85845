//! Upgrades, outages and node loss on a kind cluster.

use std::time::{Duration, Instant};

use super::{
    KindCluster,
    commands::{self, UpgradeArchives},
};
use crate::{
    backend::{Cluster, ClusterError},
    util::{timeout, version::Version},
};
use kueue_conformance_checks::{Object, kind};

/// How long the API server must stay ready. A restarted kubelet may restart it a moment later.
const STEADY: Duration = Duration::from_secs(10);

impl KindCluster {
    async fn archives(&self, version: Version) -> Result<UpgradeArchives, ClusterError> {
        let file = |name| {
            self.cli
                .workdir
                .path()
                .join(format!("{name}-{version}.tar"))
        };
        let archives = UpgradeArchives {
            programs: file("programs"),
            images: file("images"),
        };
        if !archives.images.exists() {
            let image = self.images.reference(version);
            self.cli.run_all(archives.pack(&image)).await?;
            // kube-proxy runs on every node.
            let nodes = self
                .workers
                .values()
                .cloned()
                .chain([self.cli.control_plane()]);
            let running = nodes.filter(|node| !self.lost.borrow().contains(node));
            let loads: Vec<_> = running
                .map(|node| commands::load_images(&node, &archives.images))
                .collect();
            self.cli.run_all(loads).await?;
        }
        Ok(archives)
    }

    pub async fn upgrade_control_plane(
        &self,
        cluster: &Cluster,
        version: Version,
    ) -> Result<(), ClusterError> {
        let archives = self.archives(version).await?;
        self.cli
            .run_all(archives.upgrade_control_plane(&self.cli.control_plane(), version))
            .await?;
        wait_for_api_server(cluster, Duration::ZERO).await?;
        super::confirm_version(&cluster.api, version).await
    }

    /// Upgrades the control-plane node first. The manager runs there, so it is stopped in the
    /// meantime.
    pub async fn upgrade_nodes(
        &self,
        cluster: &Cluster,
        version: Version,
    ) -> Result<(), ClusterError> {
        let (archives, node) = (self.archives(version).await?, self.cli.control_plane());
        let mut manager = cluster.manager.lock().await;
        let was_running = manager.is_running();
        manager.stop().await?;
        self.cli.run_all(archives.swap_kubelet(&node)).await?;
        wait_for_kubelet(cluster, &node, version).await?;
        wait_for_api_server(cluster, STEADY).await?;
        if was_running {
            manager.start().await?;
        }
        for (name, container) in &self.workers {
            let upgrade = async {
                self.cli.run_all(archives.upgrade_worker(container)).await?;
                wait_for_kubelet(cluster, name, version).await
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
        let node = self.cli.control_plane();
        self.cli.run_all(commands::stop_api_server(&node)).await?;
        let is_down = async || match cluster.api.ready().await {
            Ok(()) => Err(ClusterError::Failed(
                "the API server does not stop".to_owned(),
            )),
            Err(_) => Ok(()),
        };
        timeout::poll(cluster.timeouts.control_plane(), is_down).await?;
        tokio::time::sleep(outage).await;
        self.cli.run(commands::start_api_server(&node)).await?;
        wait_for_api_server(cluster, Duration::ZERO).await
    }

    /// The manager goes down with its node.
    pub async fn kill(&self, cluster: &Cluster) -> Result<(), ClusterError> {
        cluster.manager.lock().await.stop_watching();
        self.power_off(self.cli.control_plane()).await
    }

    pub async fn restart(&self, cluster: &Cluster) -> Result<(), ClusterError> {
        self.power_on().await?;
        wait_for_api_server(cluster, Duration::ZERO).await?;
        cluster.manager.lock().await.start().await
    }

    pub async fn lose(&self, node: &str) -> Result<(), ClusterError> {
        let container = self
            .workers
            .get(node)
            .ok_or_else(|| ClusterError::Failed(format!("{node} is not a worker node")))?;
        self.power_off(container.clone()).await
    }

    async fn power_off(&self, container: String) -> Result<(), ClusterError> {
        let call = commands::power_off(&container);
        self.lost.borrow_mut().insert(container);
        self.cli.run(call).await.map(drop)
    }

    /// Starts all containers that were stopped.
    pub async fn power_on(&self) -> Result<(), ClusterError> {
        let lost = self.lost.take();
        self.cli
            .run_all(lost.iter().map(|container| commands::power_on(container)))
            .await
    }
}

/// Waits until the API server has been ready for `steady` without interruption.
async fn wait_for_api_server(cluster: &Cluster, steady: Duration) -> Result<(), ClusterError> {
    let mut ready_since = None;
    timeout::poll(cluster.timeouts.kind(), async || {
        cluster
            .api
            .ready()
            .await
            .inspect_err(|_| ready_since = None)?;
        if ready_since.get_or_insert_with(Instant::now).elapsed() < steady {
            return Err(ClusterError::Failed(
                "the API server does not stay ready".to_owned(),
            ));
        }
        Ok(())
    })
    .await
}

async fn wait_for_kubelet(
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
        Err(ClusterError::Failed(format!(
            "node {name} is not Ready at {version}; it reports {reported}"
        )))
    })
    .await
}
