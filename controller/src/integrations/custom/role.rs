//! The pods of a job that come from one template.

use serde_json::{Value, json};

use super::object::{at, slot};
use crate::{
    api::{PodSet, PodTemplate, StringMap, TopologyRequest},
    integrations::{Conflict, PodChanges, pod_changes},
};

#[derive(Clone, Debug, Default)]
pub struct Role {
    pub name: String,
    /// Where the template is below `spec`, or would be if it is a default.
    pub pointer: String,
    /// With the containers that the operator will add.
    pub template: Value,
    pub count: i32,
    /// The labels that number its pods, as a Workload's `topologyRequest` names them.
    pub indexes: TopologyRequest,
}

impl Role {
    pub fn at(spec: &Value, pointer: String, name: &str, count: i32) -> Self {
        Self {
            name: name.to_lowercase(),
            template: at(spec, &pointer).clone(),
            pointer,
            count,
            indexes: TopologyRequest::default(),
        }
    }

    pub fn indexed_by(self, label: &str) -> Self {
        Self {
            indexes: TopologyRequest::indexed_by(label),
            ..self
        }
    }

    pub fn annotations(&self) -> StringMap {
        serde::Deserialize::deserialize(&self.template["metadata"]["annotations"])
            .unwrap_or_default()
    }

    pub fn pod_set(&self) -> PodSet {
        PodSet {
            name: self.name.clone(),
            template: PodTemplate::from_value(&self.template),
            count: self.count,
            min_count: None,
            topology_request: self.indexes.clone().with(&self.annotations()),
        }
    }

    /// The merge patch that makes its template fit the admission.
    pub fn patch(&self, changes: &PodChanges) -> Result<Value, Conflict> {
        Ok(changes
            .apply_to(&PodTemplate::from_value(&self.template))?
            .unwrap_or_else(|| json!({})))
    }
}

pub fn start_templates(
    spec: &mut Value,
    roles: &[Role],
    changes: &[PodChanges],
) -> Result<(), Conflict> {
    for (role, changes) in roles.iter().zip(changes) {
        let template = slot(spec, &role.pointer);
        if template.is_null() {
            template.clone_from(&role.template);
        }
        json_patch::merge(template, &role.patch(changes)?);
    }
    Ok(())
}

pub fn restore_templates(spec: &mut Value, roles: &[Role], pod_sets: &[PodSet]) {
    for role in roles {
        let (Some(template), Some(original)) = (
            spec.pointer_mut(&role.pointer),
            pod_sets.iter().find(|it| it.name == role.name),
        ) else {
            continue;
        };
        let now = PodTemplate::from_value(template);
        // A template that was never started holds only what its user wrote.
        if let Some(patch) = pod_changes::restore(&now, &original.template)
            .filter(|_| pod_changes::was_started(&now))
        {
            json_patch::merge(template, &patch);
        }
    }
}
