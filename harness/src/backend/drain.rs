//! Draining a node, as an administrator does before upgrading it.

use serde_json::{Value, json};

use super::{Cluster, ClusterError};
use crate::{
    client::{Filter, Write},
    util::timeout,
};
use kueue_conformance_checks::{Object, kind};

impl Cluster {
    /// Cordons a node and evicts its pods, does the work, and uncordons it.
    pub(super) async fn while_drained(
        &self,
        node: &str,
        work: impl Future<Output = Result<(), ClusterError>>,
    ) -> Result<(), ClusterError> {
        self.cordon(node, true).await?;
        self.drain(node).await?;
        work.await?;
        self.cordon(node, false).await.map(drop)
    }

    async fn cordon(&self, node: &str, cordoned: bool) -> Result<Value, ClusterError> {
        let patch = json!({"metadata": {"name": node}, "spec": {"unschedulable": cordoned}});
        Ok(self.api.write(Write::MergePatch, kind::NODE, patch).await?)
    }

    /// Ends once nothing runs on the node and the evicted pods are gone, which means that their
    /// Jobs have counted them. A disruption budget may hold an eviction back.
    pub async fn drain(&self, node: &str) -> Result<(), ClusterError> {
        timeout::poll(self.timeouts.control_plane(), async || {
            match self.evict_from(node).await?.first() {
                Some(pod) => Err(ClusterError::Failed(format!(
                    "pod {} does not leave node {node}",
                    pod.name()
                ))),
                None => Ok(()),
            }
        })
        .await
    }

    /// Asks once for the eviction of a node's pods, and returns those that were there.
    pub async fn evict_from(&self, node: &str) -> Result<Vec<Value>, ClusterError> {
        let mut pods = self.api.list(kind::POD, &Filter::default()).await?.items;
        pods.retain(|pod| {
            let stays = pod
                .owners()
                .iter()
                .any(|owner| owner["kind"] == "DaemonSet");
            pod["spec"]["nodeName"] == node && !stays && (pod.is_terminating() || !pod.has_ended())
        });
        for pod in pods.iter().filter(|pod| !pod.is_terminating()) {
            let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name(), "namespace": pod.namespace()}});
            match self
                .api
                .post(
                    kind::POD,
                    pod.namespace(),
                    pod.name(),
                    "eviction",
                    &eviction,
                )
                .await
            {
                Err(error) if error.code() != Some(404) => return Err(error.into()),
                _ => {}
            }
        }
        Ok(pods)
    }
}
