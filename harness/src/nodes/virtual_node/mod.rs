//! A simulated node in a cluster that also has real ones.
//!
//! It has no capacity, so no scheduler sends a pod there, whatever the pod tolerates. Scenarios'
//! pods name a scheduler that does not exist, and the harness binds them to this node itself.

mod placement;

use std::{collections::BTreeSet, pin::pin, time::Duration};

use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

pub use placement::each_pod_spec;

use super::{
    fleet, kubelet,
    simulated::{self, LEASE_NAMESPACE, MAX_CONCURRENT_PODS},
};
use crate::{
    client::{Api, ApiError, Change, Filter, Write},
    process::{ClusterFailure, FailureSignal},
    util::version::Version,
};
use kueue_conformance_checks::{Object, items, kind, label, put};

const NAME_PREFIX: &str = "kueue-conformance-";
const HEARTBEAT: Duration = Duration::from_secs(2);
/// How long to wait after a failed request, so as not to burden a cluster that others use.
pub const RETRY_DELAY: Duration = Duration::from_secs(1);

pub struct VirtualNode {
    node: Node,
    _tasks: [AbortOnDropHandle<()>; 3],
}

#[derive(Clone)]
struct Node {
    api: Api,
    /// Also the name of the scheduler that its pods ask for.
    name: String,
    run: String,
}

impl VirtualNode {
    /// Registers the node and keeps it alive. If the cluster deletes, taints or cordons it, the
    /// failure signal is raised.
    pub async fn register(
        api: &Api,
        run: &str,
        version: Version,
        failure_signal: &FailureSignal,
    ) -> Result<Self, ApiError> {
        let node = Node {
            api: api.clone(),
            name: format!("{NAME_PREFIX}{run}"),
            run: run.to_owned(),
        };
        api.write(Write::Create, kind::LEASE, node.lease()).await?;
        api.write(Write::Create, kind::NODE, node.object(version))
            .await?;
        Ok(Self {
            _tasks: [
                failure_signal.spawn("the node heartbeat", node.clone().renew_lease()),
                failure_signal.spawn("the simulated kubelet", node.clone().sync_pods()),
                failure_signal.spawn(
                    "the node watch",
                    node.clone().watch_node(failure_signal.clone()),
                ),
            ],
            node,
        })
    }

    /// Changes a new object so that its pods run on this node.
    pub fn place(&self, object: &mut Value) {
        placement::place(object, &self.node.name);
    }
}

impl Node {
    fn object(&self, version: Version) -> Value {
        let (none, now) = (
            json!({"cpu": "0", "memory": "0", "pods": "0"}),
            kubelet::now(),
        );
        json!({
            "metadata": {
                "name": self.name,
                // Without kubernetes.io/os, most DaemonSets do not even make a pod for it.
                "labels": {label::RUN: self.run, "node.kubernetes.io/exclude-from-external-load-balancers": ""},
                "annotations": {"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"},
            },
            "spec": {"taints": [{"key": "kueue-conformance/simulated", "effect": "NoSchedule"}]},
            "status": {
                "capacity": none, "allocatable": none, "nodeInfo": {"kubeletVersion": format!("v{version}")},
                "conditions": [{"type": "Ready", "status": "True", "reason": "Simulated", "message": "", "lastHeartbeatTime": now, "lastTransitionTime": now}],
            },
        })
    }

    fn lease(&self) -> Value {
        let mut lease = simulated::lease(&self.name);
        put(
            &mut lease,
            &["metadata", "labels", label::RUN],
            json!(self.run),
        );
        lease
    }

    async fn renew_lease(self) {
        loop {
            tokio::time::sleep(HEARTBEAT).await;
            // If too many heartbeats are missed, the watch of the node reports it.
            let _ = self
                .api
                .write(Write::MergePatch, kind::LEASE, self.lease())
                .await;
        }
    }

    async fn sync_pods(self) {
        loop {
            if self.follow_pods().await.is_err() {
                tokio::time::sleep(RETRY_DELAY).await;
            }
        }
    }

    async fn follow_pods(&self) -> Result<(), ApiError> {
        let ours = Filter::fields(format!("spec.schedulerName={}", self.name));
        let pods = self.api.follow(kind::POD, &ours).await?;
        pods.try_for_each_concurrent(MAX_CONCURRENT_PODS, |change| async move {
            let Change::Written(pod) = change else {
                return Ok(());
            };
            match self.bind_or_sync(&pod).await {
                // The pod has changed or gone since, and the watch will say so.
                Err(error) if matches!(error.code(), Some(404 | 409)) => Ok(()),
                result => result,
            }
        })
        .await
    }

    async fn bind_or_sync(&self, pod: &Value) -> Result<(), ApiError> {
        let spec = &pod["spec"];
        if spec["nodeName"] == self.name {
            return kubelet::sync_pod(&self.api, pod).await;
        }
        if !awaits_binding(pod) || fleet::is_for_fleet(pod) {
            return Ok(());
        }
        bind(&self.api, pod, &self.name).await
    }

    async fn watch_node(self, failure_signal: FailureSignal) {
        loop {
            match self.wait_for_problem().await {
                Ok(Some(problem)) => {
                    return failure_signal.raise(ClusterFailure::Platform(format!(
                        "simulated nodes do not survive in this cluster: {} {problem}",
                        self.name
                    )));
                }
                Ok(None) => {}
                Err(_) => tokio::time::sleep(RETRY_DELAY).await,
            }
        }
    }

    /// Waits until something is wrong with the node. Returns `None` if the watch ends first.
    async fn wait_for_problem(&self) -> Result<Option<String>, ApiError> {
        let this = Filter::fields(format!("metadata.name={}", self.name));
        let present = self.api.list(kind::NODE, &this).await?;
        if let Some(problem) = problem_of(present.items.first()) {
            return Ok(Some(problem));
        }
        let mut changes = pin!(self.api.watch(kind::NODE, &this, present.revision).await?);
        while let Some(change) = changes.next().await {
            let problem = match change? {
                Change::Written(node) => problem_of(Some(&node)),
                Change::Deleted(_) => problem_of(None),
                Change::Bookmark(_) => None,
            };
            if problem.is_some() {
                return Ok(problem);
            }
        }
        Ok(None)
    }
}

/// Whether a pod names the harness as its scheduler, and is ready to be bound.
pub fn awaits_binding(pod: &Value) -> bool {
    let spec = &pod["spec"];
    let is_held = pod.is_terminating() || !items(&spec["schedulingGates"]).is_empty();
    spec["schedulerName"].text().starts_with(NAME_PREFIX)
        && !is_held
        && !pod.has_ended()
        && spec["nodeName"].is_null()
}

pub async fn bind(api: &Api, pod: &Value, node: &str) -> Result<(), ApiError> {
    let binding = json!({
        "apiVersion": "v1", "kind": "Binding",
        "metadata": {"name": pod.name(), "uid": pod.uid()},
        "target": {"kind": kind::NODE.name, "name": node},
    });
    api.post(kind::POD, pod.namespace(), pod.name(), "binding", &binding)
        .await
        .map(drop)
}

/// Describes any state of the node that would evict its pods or keep new ones away.
fn problem_of(node: Option<&Value>) -> Option<String> {
    let Some(node) = node.filter(|node| !node.is_terminating()) else {
        return Some("was deleted".to_owned());
    };
    let taints = items(&node["spec"]["taints"]);
    match taints.iter().find(|taint| taint["effect"] == "NoExecute") {
        Some(taint) => Some(format!("got the taint {}:NoExecute", taint["key"].text())),
        None if !node.is("Ready") => Some("was marked as not Ready".to_owned()),
        None if node["spec"]["unschedulable"] == true => Some("was cordoned".to_owned()),
        None => None,
    }
}

/// The runs that are still renewing their node's Lease. Renewals are observed over time, because
/// timestamps from other machines cannot be trusted.
pub async fn live_runs(api: &Api) -> Result<BTreeSet<String>, ApiError> {
    let leases = Filter::labels(label::RUN.to_owned()).within(LEASE_NAMESPACE);
    let before = api.list(kind::LEASE, &leases).await?.items;
    if before.is_empty() {
        return Ok(BTreeSet::new());
    }
    tokio::time::sleep(HEARTBEAT * 3).await;
    let after = api.list(kind::LEASE, &leases).await?.items;
    let renewed = after.iter().filter(|lease| !before.contains(lease));
    Ok(renewed
        .map(|lease| lease["metadata"]["labels"][label::RUN].text().to_owned())
        .collect())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(json!({"taints": [{"key": "a", "effect": "NoSchedule"}]}), "True", None)]
    #[case(json!({"taints": [{"key": "a", "effect": "NoExecute"}]}), "True", Some("got the taint a:NoExecute"))]
    #[case(json!({"unschedulable": true}), "True", Some("was cordoned"))]
    #[case(json!({}), "Unknown", Some("was marked as not Ready"))]
    fn notices_what_would_evict_pods(
        #[case] spec: Value,
        #[case] ready: &str,
        #[case] expected: Option<&str>,
    ) {
        let node =
            json!({"spec": spec, "status": {"conditions": [{"type": "Ready", "status": ready}]}});
        assert_eq!(problem_of(Some(&node)).as_deref(), expected);
    }
}
