//! A node upgrade as an administrator does it.

use serde_json::{Value, json};

use super::{Cluster, ClusterError};
use crate::{
    api::{Filter, Object, Write, kind},
    deadline,
    version::Version,
};

impl Cluster {
    /// Node by node: cordon, evict, start the new kubelet, uncordon.
    pub async fn upgrade_nodes(&self, version: Version) -> Result<(), ClusterError> {
        self.spoil();
        for (name, mut node) in self.nodes.all().into_iter().filter(|(_, node)| !node.lost) {
            self.cordon(&name, true).await?;
            deadline::poll(self.deadlines.control_plane(), async || {
                self.evict_all(&name).await
            })
            .await?;
            node.kubelet = format!("v{version}");
            self.nodes.boot(&name, node).await?;
            self.cordon(&name, false).await?;
        }
        Ok(())
    }

    async fn cordon(&self, node: &str, cordoned: bool) -> Result<Value, ClusterError> {
        let patch = json!({"metadata": {"name": node}, "spec": {"unschedulable": cordoned}});
        Ok(self.api.write(Write::MergePatch, kind::NODE, patch).await?)
    }

    /// Succeeds once nothing runs on the node and the evicted pods are gone, which means that their
    /// Jobs have counted them. A disruption budget may hold an eviction back.
    async fn evict_all(&self, node: &str) -> Result<(), ClusterError> {
        let mut pods = self.api.list(kind::POD, &Filter::default()).await?.items;
        pods.retain(|pod| {
            pod["spec"]["nodeName"] == node && (pod.is_terminating() || !pod.has_ended())
        });
        for pod in pods.iter().filter(|pod| !pod.is_terminating()) {
            let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name(), "namespace": pod.namespace()}});
            self.api
                .post(
                    kind::POD,
                    pod.namespace(),
                    pod.name(),
                    "eviction",
                    &eviction,
                )
                .await?;
        }
        match pods.first() {
            Some(pod) => Err(ClusterError::Stuck(format!(
                "pod {} does not leave node {node}",
                pod.name()
            ))),
            None => Ok(()),
        }
    }
}
