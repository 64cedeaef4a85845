//! The contention load: under fair sharing, half the queues of a large cohort ask for more than the
//! cohort has.

use std::time::Instant;

use futures::{StreamExt, stream};
use serde_json::json;

use super::{BenchError, Figures, meter::Reading, objects, table::quantile, trial::Trial};
use crate::client::Write;
use kueue_conformance_checks::kind;

const QUEUES: u32 = 300;
const JOBS: u32 = 600;

pub async fn measure(trial: &Trial<'_>) -> Result<Figures, BenchError> {
    let (queues, jobs) = (trial.scaled(QUEUES), trial.scaled(JOBS));
    let settings = json!({"cohortName": "all", "preemption": {"reclaimWithinCohort": "Any"}});
    trial
        .create_many_queues(queues, json!({"nominalQuota": 2}), settings)
        .await?;

    let before = Reading::at_rest(trial).await?;
    let create = async |number: usize| {
        // Each queue gets Jobs of several sizes, from 1 to 2 cpu.
        let (round, queue) = (number / queues.div_ceil(2), number % queues.div_ceil(2));
        let cpu = format!("{}m", 1000 + 250 * ((round + queue) % 5));
        let job = objects::job_for(number, queue, &cpu);
        let started = Instant::now();
        let response = trial.write(Write::Create, kind::JOB, job).await;
        (started.elapsed().as_secs_f64() * 1000.0, response.is_err())
    };
    let creations = stream::iter(0..jobs)
        .map(create)
        .buffer_unordered(trial.clients);
    let (times, failures): (Vec<_>, Vec<_>) = creations.unzip().await;

    let failed = failures.into_iter().filter(|failed| *failed).count();
    let mut figures = vec![
        ("creation of a Job, median, ms", quantile(&times, 0.5)),
        ("slowest creation, ms", quantile(&times, 1.0)),
        ("creations that failed", failed as f64),
    ];
    figures.extend(Reading::at_rest(trial).await?.since(&before, jobs));
    Ok(figures)
}
