//! Measures an implementation's CPU time and memory, and the work that it causes the API server.

use std::time::{Duration, Instant};

use procfs_core::{
    FromRead,
    process::{Stat, Status},
};

use super::{BenchError, Figures, trial::Trial};
use crate::util::prometheus::Sample;
use kueue_conformance_checks::describe_duration;

/// This is longer than any manager is known to delay the status update of a queue.
const QUIET_PERIOD: Duration = Duration::from_secs(6);
/// The time between readings, each of which costs the API server some milliseconds.
const INTERVAL: Duration = Duration::from_secs(1);
/// Linux reports process times in this unit, whatever the kernel's tick rate is.
const TICKS_PER_SECOND: f64 = 100.0;
const CONVERSIONS: &str = "apiserver_crd_conversion_webhook_duration_seconds_count{";
const WRITING_VERBS: [&str; 5] = ["POST", "PUT", "PATCH", "APPLY", "DELETE"];
const COUNTED: [&str; 5] = [
    "jobs",
    "workloads",
    "events",
    "clusterqueues",
    "localqueues",
];

pub struct Reading {
    at: Instant,
    /// The implementation's writes that were accepted, and its attempts that were refused.
    writes: [f64; 2],
    /// Calls of the conversion webhook. The API server converts each write for every served
    /// version, and falls behind under load.
    conversions: f64,
    api_server_seconds: f64,
    /// This is `None` for the floor, and for a manager in a container.
    manager: Option<Process>,
}

pub struct Process {
    seconds: f64,
    pub peak_mebibytes: f64,
}

impl Process {
    pub async fn of_manager(trial: &Trial<'_>) -> Result<Option<Self>, BenchError> {
        let Some(id) = trial.cluster.manager.lock().await.launched()?.process_id() else {
            return Ok(None);
        };
        let stat = Stat::from_file(format!("/proc/{id}/stat"))?;
        let status = Status::from_file(format!("/proc/{id}/status"))?;
        Ok(Some(Self {
            seconds: (stat.utime + stat.stime) as f64 / TICKS_PER_SECOND,
            peak_mebibytes: status.vmhwm.unwrap_or_default() as f64 / 1024.0,
        }))
    }
}

impl Reading {
    pub async fn take(trial: &Trial<'_>) -> Result<Self, BenchError> {
        let text = trial.api().text("/metrics").await?;
        let series = |name: &'static str| {
            let lines = text.lines().filter(move |line| line.starts_with(name));
            lines.filter_map(Sample::parse)
        };
        let is_write = |sample: &Sample| {
            let has = |label, values: &[&str]| {
                (sample.labels.get(label)).is_some_and(|value| values.contains(&value.as_str()))
            };
            has("verb", &WRITING_VERBS) && has("resource", &COUNTED)
        };
        let mut writes = trial.own_writes.get().map(|own| -(own as f64));
        for sample in series("apiserver_request_total{").filter(is_write) {
            let is_accepted = sample
                .labels
                .get("code")
                .is_some_and(|it| it.starts_with('2'));
            writes[usize::from(!is_accepted)] += sample.value;
        }
        Ok(Self {
            at: Instant::now(),
            writes,
            conversions: series(CONVERSIONS).map(|it| it.value).sum(),
            api_server_seconds: series("process_cpu_seconds_total").map(|it| it.value).sum(),
            manager: Process::of_manager(trial).await?,
        })
    }

    /// Waits until writes and conversions have stopped, and returns the first reading after the
    /// last one.
    pub async fn at_rest(trial: &Trial<'_>) -> Result<Self, BenchError> {
        let (started, limit) = (Instant::now(), trial.cluster.timeouts.control_plane());
        let mut last = Self::take(trial).await?;
        while last.at.elapsed() < QUIET_PERIOD {
            if started.elapsed() > limit {
                let limit = describe_duration(limit);
                let cause =
                    format!("the implementation was still writing or converting after {limit}");
                return Err(BenchError::Broken(cause));
            }
            tokio::time::sleep(INTERVAL).await;
            let next = Self::take(trial).await?;
            if (next.writes, next.conversions) != (last.writes, last.conversions) {
                last = next;
            }
        }
        Ok(last)
    }

    /// Returns the cost of handling `count` Jobs or Workloads since an earlier reading.
    pub fn since(&self, earlier: &Self, count: usize) -> Figures {
        let mut figures = vec![
            (
                "until all is at rest, s",
                (self.at - earlier.at).as_secs_f64(),
            ),
            (
                "writes for each",
                (self.writes[0] - earlier.writes[0]) / count as f64,
            ),
            (
                "refused attempts for each",
                (self.writes[1] - earlier.writes[1]) / count as f64,
            ),
            (
                "API server CPU, s",
                self.api_server_seconds - earlier.api_server_seconds,
            ),
        ];
        if let Some((now, then)) = self.manager.as_ref().zip(earlier.manager.as_ref()) {
            figures.push(("manager CPU, s", now.seconds - then.seconds));
            figures.push((PEAK_MEMORY, now.peak_mebibytes));
        }
        figures
    }
}

pub const PEAK_MEMORY: &str = "manager peak memory, MiB";
