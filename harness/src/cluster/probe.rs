//! Evidence that the implementation has looked at what came before.
//!
//! A probe is a Job sent to a queue of its own that has no quota. Once its Workload says that it
//! waits, the implementation has taken it through its Job controller and its scheduler, and with
//! it all that was queued there earlier. It never runs, so it frees no quota and wakes nobody.

use std::pin::pin;

use futures::StreamExt;
use serde_json::{Value, json};

use super::{Cluster, ClusterError};
use crate::api::{ApiError, Change, Deletion, Filter, Object, Write, kind, label};

impl Cluster {
    /// Returns once a probe has passed through, which may be never: the caller sets the deadline.
    pub async fn probe(&self) -> Result<(), ApiError> {
        let probes = self.probes.as_str();
        if self
            .api
            .get(kind::LOCAL_QUEUE, probes, probes)
            .await?
            .is_none()
        {
            self.create_probe_queue().await?;
        }
        // Kueue sets aside unseen, and without a condition, what is shaped like a Workload that did not fit.
        let cpu = format!("{}m", rand::random_range(1..=u32::MAX));
        let mut job = json!({
            "metadata": {"generateName": "probe-", "namespace": probes, "labels": {label::QUEUE: probes}},
            "spec": {"suspend": true, "template": {"spec": {
                "restartPolicy": "Never",
                "containers": [{"name": "main", "image": "none", "resources": {"requests": {"cpu": cpu}}}],
            }}},
        });
        self.place(&mut job);
        let job = self.api.write(Write::Create, kind::JOB, job).await?;
        let passed = |workload: &Value| {
            let is_ours = workload
                .owners()
                .iter()
                .any(|owner| owner["uid"] == job.uid());
            // `Inadmissible` is said of an inactive queue, before any scheduling.
            is_ours
                && workload
                    .condition("QuotaReserved")
                    .is_some_and(|said| said["reason"] != "Inadmissible")
        };
        let filter = Filter::namespace(probes);
        'watching: loop {
            let present = self.api.list(kind::WORKLOAD, &filter).await?;
            if present.items.iter().any(passed) {
                break;
            }
            let mut changes = pin!(
                self.api
                    .watch(kind::WORKLOAD, &filter, present.revision)
                    .await?
            );
            while let Some(Ok(change)) = changes.next().await {
                if matches!(change, Change::Written(workload) if passed(&workload)) {
                    break 'watching;
                }
            }
        }
        self.api.delete(kind::JOB, &job, Deletion::Background).await
    }

    /// For a manager whose readiness says too little, such as one that may not be the leader yet.
    pub(super) async fn require_answer(&self) -> Result<(), ClusterError> {
        let limit = self.deadlines.manager_start().max(self.deadlines.request());
        match tokio::time::timeout(limit, self.probe()).await {
            Ok(passed) => Ok(passed?),
            Err(_) => Err(ClusterError::Unfit(format!(
                "the implementation did not answer a Job in the namespace {} within {}: it may be down, or not manage that namespace",
                self.probes,
                crate::deadline::describe(limit)
            ))),
        }
    }

    async fn create_probe_queue(&self) -> Result<(), ApiError> {
        let probes = self.probes.as_str();
        let objects = [
            (kind::NAMESPACE, json!({"metadata": {"name": probes}})),
            (
                kind::CLUSTER_QUEUE,
                json!({"metadata": {"name": probes}, "spec": {"namespaceSelector": {}}}),
            ),
            (
                kind::LOCAL_QUEUE,
                json!({"metadata": {"name": probes, "namespace": probes}, "spec": {"clusterQueue": probes}}),
            ),
        ];
        for (kind, object) in objects {
            match self.api.write(Write::Create, kind, object).await {
                Err(error) if error.code() != Some(409) => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }
}
