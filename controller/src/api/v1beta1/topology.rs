//! A topology assignment, which v1beta1 has as a plain list of domains.

use kueue_conformance_scheduler as scheduler;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::TopologyAssignment;

#[derive(Deserialize)]
struct Listed {
    levels: Vec<String>,
    domains: Vec<Domain>,
}

#[derive(Deserialize)]
struct Domain {
    values: Vec<scheduler::Name>,
    count: i32,
}

fn assignments(workload: &mut Value) -> impl Iterator<Item = &mut Value> {
    let pod_sets = workload.pointer_mut("/status/admission/podSetAssignments");
    let pod_sets = pod_sets.and_then(Value::as_array_mut).into_iter().flatten();
    pod_sets.filter_map(|it| it.get_mut("topologyAssignment"))
}

pub fn upgrade(workload: &mut Value) {
    for assignment in assignments(workload) {
        if let Ok(Listed { levels, domains }) = Listed::deserialize(&*assignment) {
            let domains = domains
                .into_iter()
                .map(|it| (it.values, it.count))
                .collect();
            *assignment = json!(TopologyAssignment::encode(&scheduler::TopologyAssignment {
                levels,
                domains
            }));
        }
    }
}

pub fn downgrade(workload: &mut Value) {
    for assignment in assignments(workload) {
        if let Ok(plain) = TopologyAssignment::deserialize(&*assignment).map(|it| it.decode()) {
            let domains = plain
                .domains
                .iter()
                .map(|(values, count)| json!({"values": values, "count": count}));
            *assignment = json!({"levels": plain.levels, "domains": Vec::from_iter(domains)});
        }
    }
}

/// Changes the schema of a Workload's status.
pub fn adapt_schema(status: &mut Value) {
    const ASSIGNMENT: &str =
        "/properties/admission/properties/podSetAssignments/items/properties/topologyAssignment";
    let domain = json!({"type": "object", "required": ["values", "count"], "properties": {
        "values": {"description": "The domain's label value for each level.", "type": "array", "items": {"type": "string"}},
        "count": {"description": "The number of pods in the domain.", "type": "integer", "format": "int32", "minimum": 1},
    }});
    let domains =
        json!({"description": "The domains that have pods.", "type": "array", "items": domain});
    if let Some(assignment) = status.pointer_mut(ASSIGNMENT) {
        json_patch::merge(
            assignment,
            &json!({"required": ["levels", "domains"], "properties": {"slices": null, "domains": domains}}),
        );
    }
}
