//! A JobSet, which runs some Jobs for each role.

use serde_json::Value;

use super::{Hold, JobKind, Operator, PodSetPaths, Role, RoleName, Signal::Condition, Statuses};
use crate::{Kind, items, kind};

pub(super) const KIND: Kind = Kind::namespaced("JobSet", "jobset.x-k8s.io", "v1alpha2", "jobsets");

const SAMPLE: &str = "
spec:
  replicatedJobs:
    - {name: leader, replicas: 1, template: {spec: {backoffLimit: 1000, template: $LEADER}}}
    - name: workers
      replicas: 1
      template: {spec: {parallelism: $WORKERS, completions: $WORKERS, backoffLimit: 1000, template: $WORKER}}
";

pub(super) const JOB_SET: JobKind = JobKind {
    workload_prefix: Some("jobset"),
    pod_sets: &[PodSetPaths {
        name: RoleName::Field("name"),
        roles: "spec.replicatedJobs.*",
        template: "template.spec.template",
        count: &[],
    }],
    derive_roles: Some(|_, _, job| roles(job)),
    ended: &[Condition("Completed"), Condition("Failed")],
    conditions: &[
        "Completed",
        "Failed",
        "Suspended",
        "StartupPolicyInProgress",
        "StartupPolicyCompleted",
    ],
    children: &[kind::JOB],
    operator: Some(Operator::new(
        "jobset",
        SAMPLE,
        Statuses {
            succeeded: "{replicatedJobsStatus: $JOBS, conditions: [{type: Completed, status: 'True'}]}",
            failed: "{replicatedJobsStatus: $JOBS, conditions: [{type: Failed, status: 'True'}]}",
            ..Statuses::always("{replicatedJobsStatus: $JOBS}")
        },
    )),
    ..JobKind::new(
        KIND,
        "jobset.x-k8s.io/jobset",
        Hold::Suspend("spec.suspend"),
    )
};

pub(super) const JOB_KINDS: &[JobKind] = &[JOB_SET];

/// The most pods that a Job with this spec runs at once.
pub(super) fn pods_at_once(spec: &Value) -> i64 {
    let parallelism = spec["parallelism"].as_i64().unwrap_or(1);
    parallelism.min(spec["completions"].as_i64().unwrap_or(parallelism))
}

pub(super) fn roles(job_set: &Value) -> Vec<Role> {
    let entries = items(&job_set["spec"]["replicatedJobs"]);
    let sized = |(role, entry): (Role, &Value)| {
        let jobs = entry["replicas"].as_i64().unwrap_or(1);
        Role {
            count: jobs.saturating_mul(pods_at_once(&entry["template"]["spec"])),
            jobs,
            ..role
        }
    };
    JOB_SET
        .written_roles(job_set)
        .into_iter()
        .zip(entries)
        .map(sized)
        .collect()
}
