//! The recovery load: the manager is killed while the queues are full, and quota is freed before it
//! restarts.

use std::time::Instant;

use serde_json::{Value, json};

use super::{
    BenchError, Figures,
    meter::{PEAK_MEMORY, Process, Reading},
    objects::{self, QUEUES},
    trial::Trial,
    watcher::Watcher,
};
use crate::client::{Deletion, Write};
use kueue_conformance_checks::{Object, kind};

const WORKLOADS: u32 = 30_000;

pub async fn measure(trial: &Trial<'_>) -> Result<Figures, BenchError> {
    // StrictFIFO halves the writes of this set-up, because only the head of a queue gets a pending
    // condition.
    let settings = json!({"queueingStrategy": "StrictFIFO", "cohortName": null});
    trial
        .create_queues(json!({"nominalQuota": 1}), settings)
        .await?;
    let is_admitted = |workload: &Value| workload.is("Admitted");
    let mut workloads = Watcher::open(trial, kind::WORKLOAD).await?;
    let running = |number| objects::workload("running", number, 1, 0);
    trial
        .write_all(Write::Create, kind::WORKLOAD, (1..QUEUES).map(running))
        .await?;
    let leaving = trial.write(Write::Create, kind::WORKLOAD, running(0));
    let leaving = leaving.await?;
    workloads
        .count(QUEUES, "the queues to fill", is_admitted)
        .await?;
    drop(workloads);
    let waiting = (0..trial.scaled(WORKLOADS)).map(|at| objects::workload("waiting", at, 1, 0));
    trial
        .write_all(Write::Create, kind::WORKLOAD, waiting)
        .await?;
    Reading::at_rest(trial).await?;

    let mut manager = trial.cluster.manager.lock().await;
    manager.kill().await?;
    let mut workloads = Watcher::open(trial, kind::WORKLOAD).await?;
    (trial.api())
        .delete(kind::WORKLOAD, &leaving, Deletion::Background)
        .await?;
    let started = Instant::now();
    let first_admission = async {
        let is_next = |it: &Value| it.name().starts_with("waiting") && is_admitted(it);
        workloads.count(1, "an admission", is_next).await?;
        Ok::<_, BenchError>(started.elapsed())
    };
    let ((), took) = tokio::try_join!(async { Ok(manager.start().await?) }, first_admission)?;
    drop(manager);

    let mut figures = vec![("start to first admission, s", took.as_secs_f64())];
    let process = Process::of_manager(trial).await?;
    figures.extend(process.map(|process| (PEAK_MEMORY, process.peak_mebibytes)));
    Ok(figures)
}
