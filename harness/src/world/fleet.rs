//! The kubelets of the nodes that belong to one scenario.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::recorder::{Follower, Recorder};
use crate::{
    backend::Cluster,
    client::{Api, ApiError, Write},
    nodes::{
        fleet::is_for_fleet,
        kubelet,
        simulated::{self, MAX_CONCURRENT_PODS},
        virtual_node,
    },
    util::timeout::POLL,
};
use kueue_conformance_checks::{Object, history::State, kind, topology::room::Room};

pub struct Fleet {
    kubelets: Kubelets,
    _tasks: [AbortOnDropHandle<()>; 2],
}

#[derive(Clone)]
struct Kubelets {
    api: Api,
    lost: Arc<Mutex<BTreeSet<String>>>,
}

impl Fleet {
    /// Serves the recorded nodes until it is dropped.
    pub fn start(cluster: &Cluster, recorder: &Recorder) -> Self {
        let kubelets = Kubelets {
            api: cluster.api.clone(),
            lost: Arc::default(),
        };
        let period = Duration::from_secs(if cluster.cluster_spec.quick_node_loss {
            1
        } else {
            10
        });
        let signal = &cluster.failure_signal;
        Self {
            _tasks: [
                signal.spawn(
                    "the kubelets of a fleet",
                    kubelets.clone().sync_pods(recorder.follower()),
                ),
                signal.spawn(
                    "the heartbeat of a fleet",
                    kubelets.clone().renew_leases(recorder.follower(), period),
                ),
            ],
            kubelets,
        }
    }

    /// Stops or starts a node's heartbeats and kubelet.
    pub fn set_lost(&self, node: &str, is_lost: bool) {
        let mut lost = self.kubelets.lost();
        match is_lost {
            true => lost.insert(node.to_owned()),
            false => lost.remove(node),
        };
    }
}

impl Kubelets {
    fn lost(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.lost.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn renew_leases(self, mut recorded: Follower, period: Duration) {
        loop {
            tokio::time::sleep(period).await;
            let state = recorded.state();
            let live = state
                .all(kind::NODE)
                .filter(|it| !self.lost().contains(it.name()));
            let leases = Vec::from_iter(live.map(|node| {
                let mut lease = simulated::lease(node.name());
                lease["metadata"]["ownerReferences"] = json!([{"apiVersion": "v1", "kind": kind::NODE.name, "name": node.name(), "uid": node.uid()}]);
                lease
            }));
            // A real kubelet also misses heartbeats during an outage.
            let renew = async |lease| drop(self.api.write(Write::Apply, kind::LEASE, lease).await);
            futures::future::join_all(leases.into_iter().map(renew)).await;
        }
    }

    async fn sync_pods(self, mut recorded: Follower) {
        // For each pod's UID, the version that has been dealt with.
        let mut done = BTreeMap::<String, u64>::new();
        loop {
            let state = recorded.state();
            let is_due = |pod: &&Value| {
                let node = pod["spec"]["nodeName"].text();
                done.get(pod.uid()) != Some(&pod.revision())
                    && state.get(kind::NODE, node).is_some()
                    && !self.lost().contains(node)
            };
            let due = Vec::from_iter(state.all(kind::POD).filter(is_due).cloned());
            let sync = |pod: Value| {
                let api = self.api.clone();
                async move { (kubelet::sync_pod(&api, &pod).await, pod) }
            };
            let synced: Vec<_> = stream::iter(due)
                .map(sync)
                .buffer_unordered(MAX_CONCURRENT_PODS)
                .collect()
                .await;
            let mut has_failed = !is_settled(&self.bind_next(&state, &recorded).await);
            for (result, pod) in synced {
                match is_settled(&result) {
                    true => drop(done.insert(pod.uid().to_owned(), pod.revision())),
                    false => has_failed = true,
                }
            }
            match has_failed {
                true => tokio::time::sleep(POLL).await,
                false => recorded.changed().await,
            }
        }
    }

    /// Stands in for kube-scheduler in a cluster with real nodes, where pods name another scheduler.
    async fn bind_next(&self, state: &State, recorded: &Follower) -> Result<(), ApiError> {
        let mut unbound = state
            .all(kind::POD)
            .filter(|it| virtual_node::awaits_binding(it) && is_for_fleet(it));
        let found = unbound.find_map(|pod| {
            let nodes = Room::unbound(state).for_pods(&pod["spec"], &[]);
            Some((pod, nodes.into_iter().find(|(_, room)| *room > 0)?.0))
        });
        if let Some((pod, node)) = found {
            virtual_node::bind(&self.api, pod, node.name()).await?;
            let bound = self.api.get(kind::POD, pod.namespace(), pod.name()).await?;
            if let Some(bound) = bound {
                recorded.wait_for(&bound).await;
            }
        }
        Ok(())
    }
}

/// A pod that has changed or gone since needs no second try, because the watch will show it.
fn is_settled(result: &Result<(), ApiError>) -> bool {
    result
        .as_ref()
        .err()
        .is_none_or(|it| matches!(it.code(), Some(404 | 409)))
}
