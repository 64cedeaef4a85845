//! Derives a CRD's v1beta1 from its v1beta2.

use serde_json::{Value, json};

use super::{MAY_STOP_SEARCH_SYNONYMS, OLD, PRIORITY_SOURCES, RENAMED, fields_at, rename};

const PARTS: &str = "/schema/openAPIV3Schema/properties";

/// Adds v1beta1 to a CustomResourceDefinition that has only v1beta2.
pub fn add_to(definition: &mut Value) {
    let kind = definition["spec"]["names"]["kind"].clone();
    let Some(versions) = definition["spec"]["versions"].as_array_mut() else {
        return;
    };
    let Some(mut version) = versions.first().cloned() else {
        return;
    };
    // The API server refuses field selectors that are the same in versions with different schemas.
    json_patch::merge(
        &mut version,
        &json!({"name": OLD, "storage": false, "deprecated": true, "selectableFields": null}),
    );
    for (_, part, old, new) in RENAMED.iter().filter(|renamed| kind == renamed.0) {
        let properties = format!("{PARTS}/{part}/properties");
        rename(fields_at(&mut version, &properties), new, old);
        let columns = version["additionalPrinterColumns"].as_array_mut();
        for column in columns.into_iter().flatten() {
            if column["jsonPath"] == format!(".{part}.{new}") {
                column["jsonPath"] = format!(".{part}.{old}").into();
            }
        }
    }
    if let Some(spec) = version.pointer_mut(&format!("{PARTS}/spec")) {
        adapt_spec(kind.as_str().unwrap_or_default(), spec);
    }
    if let Some(status) = version.pointer_mut(&format!("{PARTS}/status")) {
        super::topology::adapt_schema(status);
    }
    versions.insert(0, version);
}

fn adapt_spec(kind: &str, spec: &mut Value) {
    let properties = &mut spec["properties"];
    match kind {
        "ClusterQueue" => {
            properties["admissionChecks"] = json!({
                "description": "Checks for Workloads of every flavor, besides those in admissionChecksStrategy.",
                "type": "array", "maxItems": 64, "items": {"type": "string"},
            });
            for (field, synonym) in MAY_STOP_SEARCH_SYNONYMS {
                let words = &mut properties["flavorFungibility"]["properties"][field]["enum"];
                if let Some(words) = words.as_array_mut() {
                    words.push(synonym.into());
                }
            }
        }
        "Workload" => {
            let sources = PRIORITY_SOURCES.map(|known| known.0);
            let changes = json!({
                "priorityClassRef": null,
                "priorityClassName": {"description": "The class that the priority came from.", "type": "string", "maxLength": 253, "pattern": crate::api::SUBDOMAIN_PATTERN},
                "priorityClassSource": {"description": "The kind of that class.", "type": "string", "enum": ["", sources[0], sources[1]]},
            });
            json_patch::merge(properties, &changes);
        }
        "MultiKueueCluster" => *spec = properties["clusterSource"].take(),
        _ => {}
    }
}
