//! Probes, which show that the implementation has processed everything submitted before them.
//!
//! A probe is a Job sent to a dedicated queue with no quota. Once its Workload is reported as
//! pending, it has passed through the Job controller and the scheduler, and so has everything that
//! was queued there earlier. It never runs, so it frees no quota and causes no other Workload to be
//! requeued.

use std::{pin::pin, time::Duration};

use futures::StreamExt;
use serde_json::{Value, json};

use super::Cluster;
use crate::client::{ApiError, Change, Deletion, Filter, Write};
use kueue_conformance_checks::{Kind, Object, kind, label, waiting};

/// The events of all earlier probes are still there, which makes them slow to list. So they are read
/// only if the Workload has no condition by this time.
const EVENTS_AFTER: Duration = Duration::from_secs(1);

impl Cluster {
    /// The namespace in which probes are created.
    pub fn probe_namespace(&self) -> &str {
        &self.probes
    }

    /// Returns once a probe has been processed. That may never happen, so the caller must set a
    /// deadline.
    pub async fn probe(&self) -> Result<(), ApiError> {
        let (probes, manager_stays) = (self.probes.as_str(), self.postpone_crash().await);
        if self
            .api
            .get(kind::LOCAL_QUEUE, probes, probes)
            .await?
            .is_none()
        {
            self.create_probe_queue().await?;
        }
        // Each probe has its own request, because Kueue skips a Workload, and sets no condition on
        // it, if an identical one did not fit.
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
        drop(manager_stays);
        let event = async {
            tokio::time::sleep(EVENTS_AFTER).await;
            (self.wait_for_object(kind::EVENT, |event| is_pending_event(event, &job))).await
        };
        tokio::select! {
            seen = self.wait_for_object(kind::WORKLOAD, |workload| is_reported_pending(workload, &job)) => seen?,
            seen = event => seen?,
        }
        self.api.delete(kind::JOB, &job, Deletion::Background).await
    }

    /// Returns once an object in the probes' namespace matches.
    async fn wait_for_object(
        &self,
        kind: Kind,
        is_match: impl Fn(&Value) -> bool,
    ) -> Result<(), ApiError> {
        let filter = Filter::namespace(self.probes.as_str());
        loop {
            let mut changes = pin!(self.api.follow(kind, &filter).await?);
            while let Some(Ok(change)) = changes.next().await {
                if matches!(change, Change::Written(object) if is_match(&object)) {
                    return Ok(());
                }
            }
        }
    }

    /// Call this before any outage. Kueue v0.19 permanently ignores a Job that it sees before the
    /// Job's namespace.
    pub(super) async fn create_probe_namespace(&self) -> Result<(), ApiError> {
        let namespace = self.namespace_object(&self.probes);
        self.create_once(kind::NAMESPACE, namespace).await
    }

    async fn create_probe_queue(&self) -> Result<(), ApiError> {
        let probes = self.probes.as_str();
        let objects = [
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
            self.create_once(kind, object).await?;
        }
        Ok(())
    }

    pub(super) async fn create_once(&self, kind: Kind, object: Value) -> Result<(), ApiError> {
        match self.api.write(Write::Create, kind, object).await {
            Err(error) if error.code() != Some(409) => Err(error),
            _ => Ok(()),
        }
    }
}

fn is_reported_pending(workload: &Value, job: &Value) -> bool {
    let mut owners = workload.owners().iter();
    owners.any(|owner| owner["uid"] == job.uid()) && waiting::was_tried(workload)
}

/// Kueue v0.9 drops the condition if its write conflicts with another. The scheduler's event is
/// then the only sign.
fn is_pending_event(event: &Value, job: &Value) -> bool {
    let subject = &event["involvedObject"];
    event["reason"] == "Pending"
        && subject["kind"] == kind::WORKLOAD.name
        && subject["name"]
            .as_str()
            .is_some_and(|name| name.contains(job.name()))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::scheduled("Pending", "Workload", "job-probe-abcde-1f3", true)]
    #[case::an_earlier_probe("Pending", "Workload", "job-probe-vwxyz-1f3", false)]
    #[case::before_scheduling("CreatedWorkload", "Workload", "job-probe-abcde-1f3", false)]
    #[case::about_the_job("Pending", "Job", "probe-abcde", false)]
    fn only_the_schedulers_event_answers_a_probe(
        #[case] reason: &str,
        #[case] kind: &str,
        #[case] name: &str,
        #[case] answers: bool,
    ) {
        let event = json!({"reason": reason, "involvedObject": {"kind": kind, "name": name}});
        let job = json!({"metadata": {"name": "probe-abcde"}});
        assert_eq!(is_pending_event(&event, &job), answers);
    }
}
