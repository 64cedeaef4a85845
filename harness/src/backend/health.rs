//! Monitors the control plane and the machine during a scenario, so that their slowness is not
//! blamed on the implementation.

use std::{
    cell::RefCell,
    convert::Infallible,
    time::{Duration, Instant},
};

use super::Cluster;
use crate::process::machine::{self, CpuSample};
use kueue_conformance_checks::{describe_duration, kind};

const PERIOD: Duration = Duration::from_secs(1);
/// A read normally takes milliseconds, even while a run keeps all cores busy.
const SLOW_READ: Duration = Duration::from_secs(2);
/// Overload counts once it has lasted for this many periods, or for half of a shorter scenario.
const MIN_OVERLOADED_PERIODS: u32 = 4;

/// The measurements of one scenario.
#[derive(Default)]
pub struct Health(RefCell<Measurements>);

#[derive(Default)]
struct Measurements {
    /// When the read that is still in flight began.
    reading_since: Option<Instant>,
    slowest_read: Duration,
    /// The control-plane program that was last seen stopped, and whether it still is.
    stopped: Option<(String, bool)>,
    periods: u32,
    overloaded_periods: u32,
    overload: Option<String>,
}

impl Health {
    /// Takes measurements until the future is dropped.
    pub async fn watch(&self, cluster: &Cluster) -> Infallible {
        tokio::select! {
            never = self.time_reads(cluster) => never,
            never = self.watch_processes(cluster) => never,
        }
    }

    async fn time_reads(&self, cluster: &Cluster) -> Infallible {
        loop {
            tokio::time::sleep(PERIOD).await;
            // An outage that a step causes is not a health problem.
            if cluster.is_serving().await {
                let started = Instant::now();
                self.0.borrow_mut().reading_since = Some(started);
                // This read has to reach etcd, and involves no webhook.
                let _ = cluster.api.get(kind::JOB, &cluster.probes, "none").await;
                let mut measurements = self.0.borrow_mut();
                measurements.reading_since = None;
                measurements.slowest_read = measurements.slowest_read.max(started.elapsed());
            }
        }
    }

    async fn watch_processes(&self, cluster: &Cluster) -> Infallible {
        let mut earlier = CpuSample::take();
        loop {
            tokio::time::sleep(PERIOD).await;
            let mut programs = cluster.process_ids().await.into_iter();
            let stopped = programs.find(|(_, id)| machine::is_stopped(*id));
            let sample = CpuSample::take();
            let samples = sample.zip(std::mem::replace(&mut earlier, sample));
            let mut measurements = self.0.borrow_mut();
            let before = measurements.stopped.take().map(|(name, _)| (name, false));
            measurements.stopped = stopped.map(|(name, _)| (name, true)).or(before);
            measurements.periods += 1;
            if let Some(overload) = samples.and_then(|(now, then)| now.overload_since(&then)) {
                measurements.overloaded_periods += 1;
                measurements.overload = Some(overload);
            }
        }
    }

    /// Why the control plane is not working now.
    pub fn stall(&self, limit: Duration) -> Option<String> {
        let measurements = self.0.borrow();
        if let Some((program, true)) = &measurements.stopped {
            return Some(format!("{program} is frozen"));
        }
        let waited = measurements.reading_since?.elapsed();
        (waited >= limit).then(|| unanswered(waited))
    }

    /// Why the API could not be used at some time in the scenario.
    pub fn outage(&self, limit: Duration) -> Option<String> {
        let measurements = self.0.borrow();
        let open = measurements.reading_since.map(|since| since.elapsed());
        let slowest = measurements.slowest_read.max(open.unwrap_or_default());
        (slowest >= limit).then(|| unanswered(slowest))
    }

    /// Why the control plane did not work at some time in the scenario.
    pub fn delay(&self, limit: Duration) -> Option<String> {
        let stopped = self.0.borrow().stopped.clone();
        let frozen = stopped.map(|(program, _)| format!("{program} was frozen for a time"));
        frozen.or_else(|| self.outage(limit))
    }

    /// Why everything on the cluster may have been slow.
    pub fn overload(&self) -> Option<String> {
        let measurements = self.0.borrow();
        let has_lasted = measurements.overloaded_periods
            >= MIN_OVERLOADED_PERIODS.min(measurements.periods.div_ceil(2));
        let overload = measurements.overload.as_ref().filter(|_| has_lasted);
        let overload = overload.map(|why| format!("the machine was overloaded: {why}"));
        overload.or_else(|| self.delay(SLOW_READ))
    }
}

fn unanswered(waited: Duration) -> String {
    let waited = describe_duration(Duration::from_secs(waited.as_secs()));
    format!("the API server or etcd left a read unanswered for {waited}")
}
