//! JobSet, which has a pod set for each of its replicated Jobs.

use serde_json::Value;

use super::{
    Description, Role, State,
    object::{at, count, items, text},
};
use crate::{
    api::{ReclaimablePod, TopologyRequest},
    integrations::job::COMPLETION_INDEX,
};

pub const JOB_SET: Description = Description {
    framework: "jobset.x-k8s.io/jobset",
    group: "jobset.x-k8s.io",
    version: "v1alpha2",
    kind: "JobSet",
    plural: "jobsets",
    operator: "jobset.sigs.k8s.io/jobset-controller",
    has_paired_groups: true,
    expiry: Some("/ttlSecondsAfterFinished"),
    roles: |job, _| Ok(roles(&job.spec)),
    state: |job, roles| State {
        end: job.end("Completed"),
        ..progress(&job.status["replicatedJobsStatus"], roles)
    },
    ..Description::USUAL
};

/// The most pods that a Job with this spec runs at once.
pub fn pods_at_once(spec: &Value) -> i32 {
    let parallelism = count(&spec["parallelism"]).unwrap_or(1);
    count(&spec["completions"]).map_or(parallelism, |it| it.min(parallelism))
}

pub fn roles(spec: &Value) -> Vec<Role> {
    let role = |(index, entry): (usize, &Value)| {
        let jobs = count(&entry["replicas"]).unwrap_or(1);
        let pods = jobs.saturating_mul(pods_at_once(at(entry, "/template/spec")));
        let indexes = TopologyRequest {
            sub_group_index_label: Some("jobset.sigs.k8s.io/job-index".to_owned()),
            sub_group_count: Some(jobs),
            ..TopologyRequest::indexed_by(COMPLETION_INDEX)
        };
        let pointer = format!("/replicatedJobs/{index}/template/spec/template");
        Role {
            indexes,
            ..Role::at(spec, pointer, text(&entry["name"]), pods)
        }
    };
    items(&spec["replicatedJobs"])
        .iter()
        .enumerate()
        .map(role)
        .collect()
}

/// Reads the status of each replicated Job, whose numbers count Jobs and not pods.
pub fn progress(statuses: &Value, roles: &[Role]) -> State {
    let is_active = items(statuses)
        .iter()
        .any(|it| count(&it["active"]) > Some(0));
    let mut state = State {
        is_active,
        is_ready: true,
        ..State::default()
    };
    for role in roles {
        let status = items(statuses)
            .iter()
            .find(|it| text(&it["name"]).eq_ignore_ascii_case(&role.name));
        let number = |field: &str| status.and_then(|it| count(&it[field])).unwrap_or(0);
        let jobs = role.indexes.sub_group_count.unwrap_or(0);
        state.is_ready &= number("ready").saturating_add(number("succeeded")) >= jobs;
        let count = role.count.checked_div(jobs).unwrap_or(0) * number("succeeded").min(jobs);
        state
            .reclaimable
            .extend((count > 0).then(|| ReclaimablePod {
                name: role.name.clone(),
                count,
            }));
    }
    state
}
