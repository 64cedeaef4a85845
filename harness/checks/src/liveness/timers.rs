//! Checks the time limits of Workloads: execution time, waiting for pods, and retention.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::{Context, first_error, workloads};
use crate::{Object, kind};

/// A condition's time is cut to whole seconds.
const RESOLUTION: Duration = Duration::from_secs(1);

pub fn none_is_overdue(context: &Context) -> Result<(), String> {
    let snapshot = context.snapshot;
    let duration = |value: &Value| humantime::parse_duration(value.as_str()?).ok();
    let pods_ready = &snapshot.configuration["waitForPodsReady"];
    let timeout = duration(&pods_ready["timeout"]).filter(|_| pods_ready["enable"] != false);
    let retention = &snapshot.configuration["objectRetentionPolicies"]["workloads"];
    first_error(snapshot.state.all(kind::WORKLOAD).filter_map(|workload| {
        let has_lasted = |condition: &str, limit: Option<Duration>| {
            let since = workload
                .condition(condition)
                .filter(|_| workload.is(condition))?;
            let since: Timestamp = since["lastTransitionTime"].text().parse().ok()?;
            let end = since.checked_add(limit?.checked_add(RESOLUTION)?).ok()?;
            (end < snapshot.now).then_some(())
        };
        let limit = workload["spec"]["maximumExecutionTimeSeconds"].as_u64();
        let is_running = workload.holds_quota() && !workload.is("Evicted");
        let was_ready = context
            .versions
            .of(workload)
            .iter()
            .any(|it| it.object.is("PodsReady"));
        let what = if has_lasted("Finished", duration(&retention["afterFinished"])).is_some() {
            (!workload.is_terminating())
                .then_some("has been finished for longer than it is kept")?
        } else if !is_running {
            return None;
        } else if has_lasted("Admitted", limit.map(Duration::from_secs)).is_some() {
            "has been admitted for longer than its maximum execution time"
        } else if !was_ready && has_lasted("Admitted", timeout).is_some() {
            "has waited for its pods for longer than the timeout"
        } else {
            let (_, job) = workloads::job_of(snapshot.state, workload)?;
            let pods = job["spec"]["parallelism"].as_i64().filter(|it| *it > 0)?;
            (timeout.is_some() && job["status"]["ready"] == pods && !workload.is("PodsReady"))
                .then_some("still waits for its pods, which are all ready")?
        };
        Some(format!("Workload {} {what}", workload.name()))
    }))
}
