//! Measures how long admission pauses, by sending one Job after another through a separate queue.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::{
    backend::Cluster,
    client::{Api, ApiError, Deletion, Write},
    util::timeout::POLL,
    world::StepError,
};
use kueue_conformance_checks::{Kind, Object, Scope, describe_duration, kind, label};

const NAME: &str = "canary";
/// The time between one Job's start and the next submission.
const PAUSE: Duration = Duration::from_millis(250);

pub struct Canary {
    api: Api,
    /// How long admission may take to resume.
    limit: Duration,
    scope: Scope,
}

impl Canary {
    pub async fn install(cluster: &Cluster) -> Result<Self, ApiError> {
        let canary = Self {
            scope: Scope::fresh(),
            api: cluster.api.clone(),
            limit: cluster.timeouts.after_outage().expectation(),
        };
        let quota = json!({"name": NAME, "resources": [{"name": "cpu", "nominalQuota": "1k"}]});
        let groups = json!([{"coveredResources": ["cpu"], "flavors": [quota]}]);
        let specs = [
            (kind::FLAVOR, json!({})),
            (
                kind::CLUSTER_QUEUE,
                json!({"namespaceSelector": {}, "resourceGroups": groups}),
            ),
            (kind::LOCAL_QUEUE, json!({ "clusterQueue": NAME })),
        ];
        let namespace = canary.scope.namespace();
        canary
            .create(kind::NAMESPACE, cluster.namespace_object(namespace))
            .await?;
        cluster.opt_in(namespace).await?;
        for (kind, spec) in specs {
            canary
                .create(kind, json!({"metadata": {"name": NAME}, "spec": spec}))
                .await?;
        }
        Ok(canary)
    }

    /// Runs `work`, and returns the longest time that a Job took to start during it or just after
    /// it.
    pub async fn pause_during(
        &self,
        work: impl Future<Output = Result<(), StepError>>,
    ) -> Result<Duration, StepError> {
        let (is_done, longest) = (Cell::new(false), Cell::new(Duration::ZERO));
        let work = async {
            work.await?;
            is_done.set(true);
            let limit = self.limit;
            tokio::time::sleep(limit).await;
            let expected = format!("a new Job starts within {}", describe_duration(limit));
            Err(StepError::failed(expected, "one in an empty queue did not"))
        };
        let probes = async {
            loop {
                let (is_last, started) = (is_done.get(), Instant::now());
                self.run_job().await;
                longest.set(longest.get().max(started.elapsed()));
                if is_last {
                    return Ok(longest.get());
                }
                tokio::time::sleep(PAUSE).await;
            }
        };
        tokio::select! {
            result = work => result,
            result = probes => result,
        }
    }

    /// Submits a Job and waits for it to start. Errors are retried, because an outage is what is
    /// being measured.
    async fn run_job(&self) {
        let api = &self.api;
        // No scheduler has this name, so the pod is never bound and cannot delay a drain.
        let pod = json!({
            "restartPolicy": "Never", "schedulerName": NAME,
            "containers": [{"name": "main", "image": "none", "resources": {"requests": {"cpu": "1m"}}}],
        });
        let job = json!({
            "metadata": {"generateName": "canary-", "labels": {label::QUEUE: NAME}},
            "spec": {"suspend": true, "template": {"spec": pod}},
        });
        let job = loop {
            match self.create(kind::JOB, job.clone()).await {
                Ok(job) => break job,
                Err(_) => tokio::time::sleep(POLL).await,
            }
        };
        let has_started = async || {
            let now = api.get(kind::JOB, job.namespace(), job.name()).await;
            now.is_ok_and(|job| job.is_some_and(|job| !job.is_suspended()))
        };
        while !has_started().await {
            tokio::time::sleep(POLL).await;
        }
        api.delete(kind::JOB, &job, Deletion::Background).await.ok();
    }

    async fn create(&self, kind: Kind, mut object: Value) -> Result<Value, ApiError> {
        self.scope.adopt(kind, &mut object);
        self.api.write(Write::Create, kind, object).await
    }
}
