//! Simulated nodes. They register, renew their Leases and run the pods that the scheduler binds to
//! them.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde_json::{Map, Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::{fleet, kubelet};
use crate::{
    client::{Api, ApiError, Change, Deletion, Filter, Write},
    process::FailureSignal,
    util::timeout::POLL,
};
use kueue_conformance_checks::{Object, items, kind};

pub(crate) const MAX_CONCURRENT_PODS: usize = 32;
pub(crate) const LEASE_NAMESPACE: &str = "kube-node-lease";
const CONTROL_PLANE_ROLE: &str = "node-role.kubernetes.io/control-plane";

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub kubelet: String,
    pub control_plane: bool,
    pub lost: bool,
    labels: Map<String, Value>,
    /// Extended resources, such as GPUs.
    devices: Vec<String>,
}

impl Node {
    pub fn new(kubelet: impl ToString, control_plane: bool) -> Self {
        Self {
            kubelet: format!("v{}", kubelet.to_string()),
            control_plane,
            ..Self::default()
        }
    }

    /// A node of the same version that has the labels and devices which a pod asks for.
    fn suitable_for(&self, pod: &Value) -> Self {
        let spec = &pod["spec"];
        let mut labels = Map::new();
        let term = &spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
            ["nodeSelectorTerms"][0];
        for rule in items(&term["matchExpressions"])
            .iter()
            .filter(|rule| rule["operator"] == "In" || rule["operator"] == "Exists")
        {
            labels.insert(
                rule["key"].text().to_owned(),
                json!(rule["values"][0].text()),
            );
        }
        labels.extend(
            spec["nodeSelector"]
                .as_object()
                .cloned()
                .unwrap_or_default(),
        );
        let containers = items(&spec["containers"])
            .iter()
            .chain(items(&spec["initContainers"]));
        let requested = containers
            .filter_map(|container| container["resources"]["requests"].as_object())
            .flat_map(Map::keys);
        let devices = requested
            .filter(|resource| resource.contains('/') || resource.starts_with("hugepages-"))
            .cloned()
            .collect();
        Self {
            kubelet: self.kubelet.clone(),
            labels,
            devices,
            ..Self::default()
        }
    }

    fn satisfies(&self, wanted: &Self) -> bool {
        wanted
            .labels
            .iter()
            .all(|(key, value)| self.labels.get(key) == Some(value))
            && wanted
                .devices
                .iter()
                .all(|device| self.devices.contains(device))
    }

    fn status(&self) -> Value {
        let mut capacity =
            json!({"cpu": "1T", "memory": "1Ei", "ephemeral-storage": "1Ei", "pods": "10k"});
        for device in &self.devices {
            capacity[device] = json!("1P");
        }
        let now = kubelet::now();
        json!({
            "capacity": capacity, "allocatable": capacity,
            "nodeInfo": {"kubeletVersion": self.kubelet, "operatingSystem": "linux"},
            "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady", "message": "", "lastHeartbeatTime": now, "lastTransitionTime": now}],
        })
    }
}

#[derive(Clone)]
pub struct Nodes {
    api: Api,
    nodes: Arc<Mutex<BTreeMap<String, Node>>>,
    /// The labels of each flavor for which a scenario has made nodes of its own.
    described: Arc<Mutex<Vec<Node>>>,
}

impl Nodes {
    pub fn new(api: Api) -> Self {
        Self {
            api,
            nodes: Arc::default(),
            described: Arc::default(),
        }
    }

    /// Keeps the nodes alive until the handles are dropped.
    pub fn run(
        &self,
        grace: Duration,
        failure_signal: &FailureSignal,
    ) -> [AbortOnDropHandle<()>; 2] {
        [
            failure_signal.spawn("the simulated kubelet", self.clone().sync_pods()),
            failure_signal.spawn("the node heartbeat", self.clone().renew_leases(grace / 8)),
        ]
    }

    pub fn all(&self) -> BTreeMap<String, Node> {
        self.lock().clone()
    }

    /// Registers a node, or updates the status of an existing one, as a kubelet does when it
    /// starts.
    pub async fn start_node(&self, name: &str, node: Node) -> Result<(), ApiError> {
        let mut labels = node.labels.clone();
        labels.insert("kubernetes.io/hostname".to_owned(), json!(name));
        let mut taints = Vec::new();
        if node.control_plane {
            labels.insert(CONTROL_PLANE_ROLE.to_owned(), json!(""));
            taints.push(json!({"key": CONTROL_PLANE_ROLE, "effect": "NoSchedule"}));
        }
        let status = node.status();
        // The node is recorded before it is created, so that no pod bound to it is missed.
        self.lock().insert(name.to_owned(), node);
        let object = json!({"metadata": {"name": name, "labels": labels}, "spec": {"taints": taints}, "status": status});
        match self.api.write(Write::Create, kind::NODE, object).await {
            Err(error) if error.code() == Some(409) => {
                self.api
                    .patch_status(kind::NODE, "", name, &json!({ "status": status }))
                    .await?
            }
            created => created?,
        };
        self.api
            .write(Write::Apply, kind::LEASE, lease(name))
            .await?;
        let pods = self.api.list(kind::POD, &Filter::default()).await?;
        for pod in pods
            .items
            .iter()
            .filter(|pod| pod["spec"]["nodeName"] == name)
        {
            self.sync_pod(pod).await?;
        }
        Ok(())
    }

    pub async fn remove(&self, name: &str) -> Result<(), ApiError> {
        self.lock().remove(name);
        self.api
            .delete(
                kind::NODE,
                &json!({"metadata": {"name": name}}),
                Deletion::Background,
            )
            .await
    }

    /// Stops a node's heartbeats and kubelet. Kubernetes has to notice the loss by itself.
    pub fn lose(&self, name: &str) {
        if let Some(node) = self.lock().get_mut(name) {
            node.lost = true;
        }
    }

    /// Makes no node for a pod that selects these labels.
    pub fn leave_to_fleet(&self, labels: Map<String, Value>) {
        self.described().push(Node {
            labels,
            ..Node::default()
        });
    }

    fn described(&self) -> MutexGuard<'_, Vec<Node>> {
        self.described
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, Node>> {
        self.nodes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn renew_leases(self, period: Duration) {
        loop {
            tokio::time::sleep(period).await;
            for (name, _) in self.all().iter().filter(|(_, node)| !node.lost) {
                // A real kubelet also misses heartbeats during an outage.
                let _ = self
                    .api
                    .write(Write::MergePatch, kind::LEASE, lease(name))
                    .await;
            }
        }
    }

    async fn sync_pods(self) {
        loop {
            // After any error, such as an outage, list the pods again.
            let _ = self.follow_pods().await;
            tokio::time::sleep(POLL).await;
        }
    }

    async fn follow_pods(&self) -> Result<(), ApiError> {
        let everywhere = Filter::default();
        let present = self.api.list(kind::POD, &everywhere).await?;
        let changes = self
            .api
            .watch(kind::POD, &everywhere, present.revision)
            .await?;
        let written = changes.try_filter_map(async |change| {
            Ok(if let Change::Written(pod) = change {
                Some(pod)
            } else {
                None
            })
        });
        // Syncing one pod at a time would be too slow when many scenarios share the cluster.
        let pods = stream::iter(present.items).map(Ok).chain(written);
        pods.try_for_each_concurrent(MAX_CONCURRENT_PODS, |pod| async move {
            self.observe(&pod).await
        })
        .await
    }

    async fn observe(&self, pod: &Value) -> Result<(), ApiError> {
        match self.missing_node(pod) {
            Some((name, node)) => self.start_node(&name, node).await,
            None => self.sync_pod(pod).await,
        }
    }

    /// The node to create for a pod that no existing node suits. Flavors send pods to nodes with
    /// certain labels, so such nodes are created on demand.
    fn missing_node(&self, pod: &Value) -> Option<(String, Node)> {
        if !pod["spec"]["nodeName"].is_null()
            || pod["spec"]["schedulerName"] != "default-scheduler"
            || fleet::is_for_fleet(pod)
        {
            return None;
        }
        let nodes = self.lock();
        let wanted = nodes.values().next()?.suitable_for(pod);
        let exists = nodes.values().any(|node| node.satisfies(&wanted))
            || self
                .described()
                .iter()
                .any(|flavor| wanted.satisfies(flavor));
        (!exists).then(|| (format!("special-{}", nodes.len()), wanted))
    }

    async fn sync_pod(&self, pod: &Value) -> Result<(), ApiError> {
        let is_ours = self
            .lock()
            .get(pod["spec"]["nodeName"].text())
            .is_some_and(|node| !node.lost);
        if !is_ours {
            return Ok(());
        }
        match kubelet::sync_pod(&self.api, pod).await {
            // The pod has changed or gone since, and the watch will say so.
            Err(error) if matches!(error.code(), Some(404 | 409)) => Ok(()),
            result => result,
        }
    }
}

pub(crate) fn lease(node: &str) -> Value {
    let now = Timestamp::now()
        .strftime("%Y-%m-%dT%H:%M:%S%.6fZ")
        .to_string();
    json!({
        "metadata": {"name": node, "namespace": LEASE_NAMESPACE},
        "spec": {"holderIdentity": node, "leaseDurationSeconds": 40, "renewTime": now},
    })
}
