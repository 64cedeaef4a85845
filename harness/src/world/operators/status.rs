//! The status that a job's pods call for.

use serde_json::{Value, json};

use super::{Observed, children::GROUP_LABEL, template::fill};
use crate::{nodes::kubelet::now, util::yaml};
use kueue_conformance_checks::{Object, items, job_kind::Role, kind, label, put};

/// The job with its new status, if that differs.
pub(super) fn next(observed: &Observed) -> Option<Value> {
    let Observed {
        job_kind,
        job,
        roles,
        pods,
        ..
    } = observed;
    let statuses = job_kind.operator?.statuses;
    let size = roles.iter().map(|it| it.count).fold(0, i64::saturating_add);
    let (groups, all) = (
        job_kind.group_count(job),
        size.saturating_mul(job_kind.group_count(job)),
    );
    let count = |test: &dyn Fn(&Value) -> bool| {
        pods.iter()
            .filter(|it| !it.is_terminating() && test(it))
            .count() as i64
    };
    let is = |pod: &Value, phase: &str| pod["status"]["phase"] == phase;
    let text = if job_kind.is_ending(job) {
        return None;
    } else if job_kind.is_suspended(job) {
        let has_children = observed.children.iter().any(|(_, it)| !it.is("Complete"));
        if has_children || pods.iter().any(|it| it.is_terminating() || !it.has_ended()) {
            return None;
        }
        statuses.suspended
    } else if job_kind.can_end() && count(&|pod| is(pod, "Failed")) > 0 {
        statuses.failed
    } else if job_kind.can_end() && all > 0 && count(&|pod| is(pod, "Succeeded")) >= all {
        statuses.succeeded
    } else if count(&|pod| pod.is("Ready") || is(pod, "Succeeded")) >= all {
        statuses.running
    } else {
        statuses.starting
    };
    let is_ready = |group: &i64| {
        let index = group.to_string();
        count(&|pod| pod.is("Ready") && pod["metadata"]["labels"][GROUP_LABEL] == index) >= size
    };
    let placeholders = [
        ("$PODS", json!(all)),
        ("$GROUPS", json!(groups)),
        ("$READY_GROUPS", json!((0..groups).filter(is_ready).count())),
        (
            "$JOBS",
            roles.iter().map(|role| of_jobs(observed, role)).collect(),
        ),
    ];
    let mut status = yaml::value(text).ok()?;
    fill(&mut status, job.name(), &placeholders);
    for condition in status
        .get_mut("conditions")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        complete(condition, job);
    }
    let is_new = status != job["status"] && !(status == json!({}) && job["status"].is_null());
    is_new.then(|| {
        let mut job = (*job).clone();
        put(&mut job, &["status"], status);
        job
    })
}

/// Adds the fields that a real CRD requires, and keeps the time of a condition that has not changed.
fn complete(condition: &mut Value, job: &Value) {
    let mut earlier = items(&job["status"]["conditions"]).iter();
    let same =
        earlier.find(|it| it["type"] == condition["type"] && it["status"] == condition["status"]);
    let since = same.map_or_else(|| json!(now()), |it| it["lastTransitionTime"].clone());
    for (field, value) in [
        ("lastTransitionTime", since),
        ("reason", condition["type"].clone()),
        ("message", json!("Simulated")),
    ] {
        if condition[field].is_null() {
            put(condition, &[field], value);
        }
    }
}

/// How many of a role's Jobs are in each state.
fn of_jobs(observed: &Observed, role: &Role) -> Value {
    let jobs = observed.children.iter().filter(|(kind, it)| {
        *kind == kind::JOB && it["metadata"]["labels"][label::ROLE] == *role.name
    });
    let count =
        |test: &dyn Fn(&Value) -> bool| jobs.clone().filter(|(_, it)| test(it)).count() as i64;
    let is_ready = |job: &Value| {
        let has_enough = job["status"]["ready"].number() + job["status"]["succeeded"].number()
            >= job["spec"]["parallelism"].number();
        has_enough && !job.is("Complete")
    };
    let succeeded = count(&|job| job.is("Complete"));
    let active = if observed.job_kind.is_suspended(observed.job) {
        0
    } else {
        role.jobs - succeeded
    };
    json!({"name": role.name, "active": active, "ready": count(&is_ready), "succeeded": succeeded, "failed": 0, "suspended": 0})
}
