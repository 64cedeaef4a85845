//! The pods of a job that come from one template, and so form one pod set.

use serde_json::Value;

use super::{JobKind, PodSetPaths, RoleName, field, segments};
use crate::{Object, history::State, put};

/// One pod set, as the job describes it.
#[derive(Clone, Debug, Default)]
pub struct Role {
    /// The name of the pod set.
    pub name: String,
    /// The JSON pointer of the template in the job, which is empty if it is not stored there.
    pub pointer: String,
    /// The template from which the operator makes its pods now.
    pub template: Value,
    /// The number of pods.
    pub count: i64,
    /// Over how many Jobs the pods are spread, or 0 if the operator makes no Jobs for them.
    pub jobs: i64,
    /// Whether the pod set also covers something that runs in place of these pods.
    pub is_charged_more: bool,
}

impl Role {
    /// Adds labels, annotations, node selectors, tolerations and scheduling gates to the template.
    pub(super) fn add(&mut self, metadata: &Value, spec: &Value) {
        for (part, map, from) in [
            ("metadata", "labels", metadata),
            ("metadata", "annotations", metadata),
            ("spec", "nodeSelector", spec),
        ] {
            for (key, value) in from[map].as_object().into_iter().flatten() {
                put(&mut self.template, &[part, map, key], value.clone());
            }
        }
        for list in ["tolerations", "schedulingGates"] {
            if let Some(added) = spec.get(list) {
                put(&mut self.template, &["spec", list], added.clone());
            }
        }
    }
}

/// The values at a path with `*`, each with its JSON pointer.
fn locate<'a>(job: &'a Value, path: &str) -> Vec<(String, &'a Value)> {
    segments(path).fold(vec![(String::new(), job)], |found, name| {
        let inner = |(pointer, value): (String, &'a Value)| {
            let steps = match (name, value) {
                ("*", Value::Object(map)) => {
                    Vec::from_iter(map.iter().map(|(key, it)| (key.clone(), it)))
                }
                ("*", Value::Array(list)) => {
                    Vec::from_iter(list.iter().enumerate().map(|(at, it)| (at.to_string(), it)))
                }
                _ => Vec::from_iter(value.get(name).map(|it| (name.to_owned(), it))),
            };
            steps
                .into_iter()
                .map(move |(step, it)| (format!("{pointer}/{step}"), it))
        };
        found.into_iter().flat_map(inner).collect()
    })
}

impl PodSetPaths {
    fn role(&self, pointer: &str, role: &Value) -> Role {
        let name = match self.name {
            RoleName::Fixed(name) => name,
            RoleName::Field(path) => field(role, path).text(),
            RoleName::Key => pointer.rsplit('/').next().unwrap_or_default(),
        };
        let factors = self
            .count
            .iter()
            .filter_map(|path| field(role, path).as_i64());
        Role {
            name: name.to_lowercase(),
            pointer: segments(self.template).fold(pointer.to_owned(), |pointer, step| {
                format!("{pointer}/{step}")
            }),
            template: field(role, self.template).clone(),
            count: factors.fold(1, i64::saturating_mul),
            ..Role::default()
        }
    }
}

impl JobKind {
    /// The roles of the job, or of each of its groups.
    pub fn roles(&self, state: &State, job: &Value) -> Vec<Role> {
        self.derive_roles.map_or_else(
            || self.written_roles(job),
            |derive| derive(self, state, job),
        )
    }

    pub(super) fn written_roles(&self, job: &Value) -> Vec<Role> {
        let of_paths = |paths: &PodSetPaths| {
            Vec::from_iter(
                locate(job, paths.roles)
                    .iter()
                    .map(|(pointer, role)| paths.role(pointer, role)),
            )
        };
        self.pod_sets.iter().flat_map(of_paths).collect()
    }
}
