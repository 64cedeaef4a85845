//! The idle load: Jobs are submitted one at a time to a manager that has nothing else to do.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{BenchError, Figures, objects, table::quantile, trial::Trial, watcher::Watcher};
use crate::client::Write;
use kueue_conformance_checks::{Object, kind};

const JOBS: u32 = 200;
/// Gives the manager time to write the events of the previous Job.
const PAUSE: Duration = Duration::from_millis(100);

pub async fn measure(trial: &Trial<'_>) -> Result<Figures, BenchError> {
    let count = trial.scaled(JOBS);
    trial
        .create_queues(json!({"nominalQuota": count}), Value::Null)
        .await?;
    let mut jobs = Watcher::open(trial, kind::JOB).await?;
    let mut waits = Vec::new();
    for job in (0..count).map(objects::job) {
        tokio::time::sleep(PAUSE).await;
        let submitted = Instant::now();
        let job = trial.write(Write::Create, kind::JOB, job).await?;
        let is_started = |seen: &Value| seen.name() == job.name() && !seen.is_suspended();
        jobs.count(1, "a Job to start", is_started).await?;
        waits.push(submitted.elapsed().as_secs_f64() * 1000.0);
    }
    Ok(vec![
        ("submission to start, median, ms", quantile(&waits, 0.5)),
        ("99th percentile, ms", quantile(&waits, 0.99)),
    ])
}
