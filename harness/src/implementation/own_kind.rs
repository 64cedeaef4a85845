//! A job kind that a target file describes by its field paths.

use serde::Deserialize;
use serde_json::{Value, json};

use super::stand_in::StandIn;
use kueue_conformance_checks::{
    JobKind, Kind, Object, items,
    job_kind::{Hold, Operator, PodSetPaths, RoleName, Signal, Statuses},
    kind::intern,
};

/// An entry of `jobKinds`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct OwnKind {
    kind: StandIn,
    plural: Option<String>,
    framework: String,
    suspend: String,
    managed_by: Option<String>,
    pod_sets: Vec<PodSets>,
    sample: Value,
    status: Status,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct PodSets {
    roles: String,
    template: String,
    #[serde(default)]
    count: Vec<String>,
    name: Option<String>,
    name_field: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Status {
    starting: Option<Value>,
    running: Value,
    suspended: Value,
    succeeded: Option<Value>,
    failed: Option<Value>,
}

impl Status {
    fn unended(&self) -> impl Iterator<Item = &Value> {
        self.starting.iter().chain([&self.running, &self.suspended])
    }

    fn ends(&self) -> impl Iterator<Item = &Value> {
        self.succeeded.iter().chain(&self.failed)
    }

    /// The conditions and texts by which a final status differs from all the others.
    fn signals(&self, end: &Value) -> Vec<Signal> {
        let has = |status: &Value, condition| json!({"status": status}).is(condition);
        let conditions = condition_types(end)
            .filter(|it| has(end, it) && !self.unended().any(|other| has(other, it)));
        let texts = end
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, value)| {
                value.is_string() && self.unended().all(|it| it[*key] != **value)
            });
        let fields = texts.map(|(key, value)| Signal::Field {
            path: intern(&format!("status.{key}")),
            value: intern(value.text()),
        });
        conditions.map(Signal::Condition).chain(fields).collect()
    }
}

fn condition_types(status: &Value) -> impl Iterator<Item = &'static str> {
    items(&status["conditions"])
        .iter()
        .map(|it| intern(it["type"].text()))
}

impl OwnKind {
    /// Says what would make the contract meaningless.
    pub fn problem(&self) -> Option<String> {
        let (status, sample) = (&self.status, self.sample.to_string());
        let problem = if self.pod_sets.is_empty() {
            "`podSets` is empty"
        } else if !self.sample.is_object() || !sample.contains("\"$WORKER\"") {
            "`sample` must be a mapping with the pod template `$WORKER`"
        } else if status.succeeded.is_some() != status.failed.is_some() {
            "`status` needs both `succeeded` and `failed`, or neither"
        } else if status.ends().any(|it| status.signals(it).is_empty()) {
            "`succeeded` and `failed` each need a condition or a text that no other state has"
        } else if self
            .job_kind()
            .roles(&Default::default(), &self.sample)
            .iter()
            .all(|it| it.template != "$WORKER")
        {
            "no path of `podSets` leads to `$WORKER` in `sample`"
        } else {
            return None;
        };
        Some(format!("the job kind {}: {problem}", self.kind.kind().name))
    }

    pub fn job_kind(&self) -> JobKind {
        let (kind, status) = (self.kind.kind(), &self.status);
        let kind = Kind {
            plural: self.plural.as_deref().map_or(kind.plural, intern),
            ..kind
        };
        let paths = |set: &PodSets| PodSetPaths {
            name: match (&set.name, &set.name_field) {
                (Some(name), _) => RoleName::Fixed(intern(name)),
                (_, Some(field)) => RoleName::Field(intern(field)),
                _ => RoleName::Key,
            },
            roles: intern(&set.roles),
            template: intern(&set.template),
            count: Vec::from_iter(set.count.iter().map(|it| intern(it))).leak(),
        };
        let text = |given: Option<&Value>| intern(&given.unwrap_or(&status.running).to_string());
        let statuses = Statuses {
            starting: text(status.starting.as_ref()),
            suspended: text(Some(&status.suspended)),
            succeeded: text(status.succeeded.as_ref()),
            failed: text(status.failed.as_ref()),
            running: text(None),
        };
        JobKind {
            workload_prefix: Some(intern(&kind.name.to_lowercase())),
            pod_sets: Vec::from_iter(self.pod_sets.iter().map(paths)).leak(),
            ended: Vec::from_iter(status.ends().flat_map(|it| status.signals(it))).leak(),
            conditions: Vec::from_iter(
                status
                    .unended()
                    .chain(status.ends())
                    .flat_map(condition_types),
            )
            .leak(),
            operator: Some(Operator {
                capability: None,
                managed_by: self.managed_by.as_deref().map(intern),
                ..Operator::new("", intern(&self.sample.to_string()), statuses)
            }),
            ..JobKind::new(
                kind,
                intern(&self.framework),
                Hold::Suspend(intern(&self.suspend)),
            )
        }
    }
}
