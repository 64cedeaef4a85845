//! The backlog load: Jobs are submitted to held queues, which are then released.

use std::time::Instant;

use serde_json::{Value, json};

use super::{BenchError, Figures, floor, meter::Reading, objects, trial::Trial, watcher::Watcher};
use crate::client::Write;
use kueue_conformance_checks::{Object, kind};

const JOBS: u32 = 3_000;

pub async fn measure(trial: &Trial<'_>) -> Result<Figures, BenchError> {
    let count = trial.scaled(JOBS);
    let quota = json!({"nominalQuota": count.div_ceil(objects::QUEUES)});
    trial
        .create_queues(quota, json!({"stopPolicy": "Hold"}))
        .await?;

    // Watch only one kind at a time, because every watch adds load to the API server.
    let mut workloads = Watcher::open(trial, kind::WORKLOAD).await?;
    let before = Reading::take(trial).await?;
    let started = Instant::now();
    let submit = async {
        if trial.contender.is_floor {
            return floor::submit_and_queue(trial, count).await;
        }
        let jobs = (0..count).map(objects::job);
        trial.write_all(Write::Create, kind::JOB, jobs).await?;
        Ok(Vec::new())
    };
    let has_quota_condition = |workload: &Value| workload.condition("QuotaReserved").is_some();
    let (queued, ()) = tokio::try_join!(
        submit,
        workloads.count(count, "Jobs to be queued", has_quota_condition)
    )?;
    let to_queue = started.elapsed();
    drop(workloads);

    let mut jobs = Watcher::open(trial, kind::JOB).await?;
    let release = async {
        let open =
            |at| json!({"metadata": {"name": objects::queue(at)}, "spec": {"stopPolicy": "None"}});
        let queues = (0..objects::QUEUES).map(open);
        trial
            .write_all(Write::MergePatch, kind::CLUSTER_QUEUE, queues)
            .await?;
        floor::start(trial, queued).await
    };
    let last_start = async {
        jobs.count(count, "Jobs to start", |job| !job.is_suspended())
            .await?;
        Ok(started.elapsed())
    };
    let ((), in_all) = tokio::try_join!(release, last_start)?;

    let mut figures = vec![
        ("first submission to last start, s", in_all.as_secs_f64()),
        ("of that, until all are queued, s", to_queue.as_secs_f64()),
    ];
    figures.extend(Reading::at_rest(trial).await?.since(&before, count));
    Ok(figures)
}
