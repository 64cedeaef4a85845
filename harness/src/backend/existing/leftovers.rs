//! Removes what runs have created in an existing cluster. Only objects with a run's label, and the
//! contents of such namespaces, are touched.

use std::{collections::BTreeSet, time::Instant};

use serde_json::{Value, json};

use super::ClusterInfo;
use crate::{
    backend::ClusterError,
    client::{Api, ApiError, Deletion, Filter, Write},
    nodes::{simulated::LEASE_NAMESPACE, virtual_node::RETRY_DELAY},
    util::timeout::Timeouts,
};
use kueue_conformance_checks::{
    Kind, Object, items,
    kind::{self, Isolation},
    label,
};

pub struct Leftovers {
    api: Api,
    selector: String,
    served: Vec<Kind>,
}

impl Leftovers {
    pub fn of_run(run: &str, api: &Api, cluster_info: &ClusterInfo) -> Self {
        Self::selected(format!("{}={run}", label::RUN), api, cluster_info)
    }

    pub fn of_all_runs_except(
        spared: &BTreeSet<String>,
        api: &Api,
        cluster_info: &ClusterInfo,
    ) -> Self {
        let exceptions = spared.iter().map(|run| format!(",{}!={run}", label::RUN));
        let selector = label::RUN.to_owned() + &exceptions.collect::<String>();
        Self::selected(selector, api, cluster_info)
    }

    fn selected(selector: String, api: &Api, cluster_info: &ClusterInfo) -> Self {
        let served = kind::all()
            .iter()
            .copied()
            .filter(|kind| cluster_info.serves(*kind));
        Self {
            api: api.clone(),
            served: served.collect(),
            selector,
        }
    }

    /// Lists the labelled objects. A namespace is listed without its contents.
    pub async fn list(&self) -> Result<Vec<(Kind, Value)>, ApiError> {
        let labelled = Filter::labels(self.selector.clone());
        let mut found = Vec::new();
        for &kind in &self.served {
            let objects = match kind {
                kind::NAMESPACE | kind::NODE => self.api.list(kind, &labelled).await?.items,
                kind::LEASE => {
                    let leases = labelled.clone().within(LEASE_NAMESPACE);
                    self.api.list(kind, &leases).await?.items
                }
                _ if kind.isolation == Isolation::Prefixed => {
                    self.list_if_allowed(kind, &labelled).await?
                }
                _ => continue,
            };
            found.extend(objects.into_iter().map(|object| (kind, object)));
        }
        Ok(found)
    }

    /// Treats a 403 as an empty list. A user who may not list a kind could not have started a run
    /// that creates it.
    async fn list_if_allowed(&self, kind: Kind, filter: &Filter) -> Result<Vec<Value>, ApiError> {
        match self.api.list(kind, filter).await {
            Err(error) if error.code() == Some(403) => Ok(Vec::new()),
            listed => Ok(listed?.items),
        }
    }

    /// Deletes everything, and fails if there has been no progress for too long.
    pub async fn remove(&self, timeouts: Timeouts) -> Result<(), ClusterError> {
        let (mut fewest, mut since) = (usize::MAX, Instant::now());
        loop {
            let is_stalled = since.elapsed() > timeouts.request();
            let problem = match self.delete_once(is_stalled).await {
                Ok(left) if left.is_empty() => return Ok(()),
                Ok(left) => {
                    if left.len() < fewest {
                        (fewest, since) = (left.len(), Instant::now());
                    }
                    let (kind, first) = &left[0];
                    ClusterError::Failed(format!(
                        "{} objects do not go away, such as {} {}",
                        left.len(),
                        kind.name,
                        first.name()
                    ))
                }
                Err(error) if matches!(error.code(), Some(401 | 403)) => return Err(error.into()),
                Err(error) => error.into(),
            };
            if since.elapsed() > timeouts.control_plane() {
                return Err(problem);
            }
            tokio::time::sleep(RETRY_DELAY).await;
        }
    }

    /// Deletes what is left, and returns it. Finalizers are removed by force only once deletion has
    /// stalled.
    async fn delete_once(&self, is_stalled: bool) -> Result<Vec<(Kind, Value)>, ApiError> {
        let left = self.list().await?;
        for (kind, object) in &left {
            if !object.is_terminating() {
                self.api.delete(*kind, object, Deletion::Background).await?;
            }
            if *kind == kind::NAMESPACE {
                self.empty_namespace(object.name(), is_stalled).await?;
            } else if is_stalled {
                self.remove_finalizers(*kind, object).await?;
            }
        }
        Ok(left)
    }

    async fn empty_namespace(&self, namespace: &str, is_stalled: bool) -> Result<(), ApiError> {
        let inside = Filter::namespace(namespace);
        // No kubelet is left to complete the deletion of these pods.
        for pod in self.api.list(kind::POD, &inside).await?.items {
            self.api.delete(kind::POD, &pod, Deletion::AtOnce).await?;
        }
        let kinds = self.served.iter();
        for &kind in kinds.filter(|kind| is_stalled && kind.isolation == Isolation::Namespaced) {
            for object in self.list_if_allowed(kind, &inside).await? {
                self.remove_finalizers(kind, &object).await?;
            }
        }
        Ok(())
    }

    async fn remove_finalizers(&self, kind: Kind, object: &Value) -> Result<(), ApiError> {
        if items(&object["metadata"]["finalizers"]).is_empty() {
            return Ok(());
        }
        let patch = json!({"metadata": {"name": object.name(), "namespace": object.namespace(), "uid": object.uid(), "finalizers": null}});
        match self.api.write(Write::MergePatch, kind, patch).await {
            Err(error) if error.code() != Some(404) => Err(error),
            _ => Ok(()),
        }
    }
}
