//! Converts objects between the versions as JSON, so that unknown fields are preserved.

use serde_json::{Value, json};

use super::{
    Fields, MAY_STOP_SEARCH_SYNONYMS, NEW, OLD, PRIORITY_SOURCES, RENAMED, fields_at, rename,
};
use crate::{api::names::GROUP, runtime::patch::difference};

/// v1beta1 can express some settings in two ways. This annotation holds the merge patch from the
/// canonical form to the one that the author wrote. It is stored in clusters, so a new format needs
/// a new name.
pub(super) const SPELLING: &str = "kueue-conformance/v1beta1-spelling.v1";

#[derive(Debug, thiserror::Error)]
#[error("cannot convert from {from} to {to}")]
pub struct UnknownVersion {
    from: String,
    to: String,
}

pub fn convert(mut object: Value, api_version: &str) -> Result<Value, UnknownVersion> {
    let text = |field: &str| object[field].as_str().unwrap_or_default().to_owned();
    let (kind, from) = (text("kind"), text("apiVersion"));
    let version = |name: &'_ str| Some(name.strip_prefix(GROUP)?.strip_prefix('/')?.to_owned());
    let renamed = RENAMED.iter().filter(|renamed| renamed.0 == kind);
    match (version(&from).as_deref(), version(api_version).as_deref()) {
        (Some(OLD), Some(NEW)) => {
            upgrade_spec(&kind, &mut object);
            super::topology::upgrade(&mut object);
            for (_, _, old, new) in renamed.filter(|renamed| renamed.1 == "status") {
                rename(fields_at(&mut object, "/status"), old, new);
            }
        }
        (Some(NEW), Some(OLD)) => {
            downgrade_spec(&kind, &mut object);
            super::topology::downgrade(&mut object);
            for (_, _, old, new) in renamed.filter(|renamed| renamed.1 == "status") {
                rename(fields_at(&mut object, "/status"), new, old);
            }
        }
        (Some(OLD), Some(OLD)) | (Some(NEW), Some(NEW)) => {}
        _ => {
            let to = api_version.to_owned();
            return Err(UnknownVersion { from, to });
        }
    }
    object["apiVersion"] = api_version.into();
    Ok(object)
}

fn upgrade_spec(kind: &str, object: &mut Value) {
    take_spelling(object);
    let Some(spec) = object.get_mut("spec") else {
        return;
    };
    let written = std::mem::take(spec);
    *spec = to_v1beta2(kind, written.clone());
    let canonical = to_v1beta1(kind, spec.clone());
    if canonical != written {
        let spelling = difference(&canonical, &written).to_string();
        json_patch::merge(
            object,
            &json!({"metadata": {"annotations": {SPELLING: spelling}}}),
        );
    }
}

fn downgrade_spec(kind: &str, object: &mut Value) {
    let spelling = take_spelling(object);
    let Some(spec) = object.get_mut("spec") else {
        return;
    };
    let canonical = to_v1beta1(kind, spec.clone());
    let written = spelling.map(|spelling| {
        let mut written = canonical.clone();
        json_patch::merge(&mut written, &spelling);
        written
    });
    // The spec may have been edited in v1beta2 since.
    *spec = written
        .filter(|written| to_v1beta2(kind, written.clone()) == *spec)
        .unwrap_or(canonical);
}

fn take_spelling(object: &mut Value) -> Option<Value> {
    let annotations = fields_at(object, "/metadata/annotations")?;
    let spelling = annotations.remove(SPELLING)?;
    if annotations.is_empty() {
        fields_at(object, "/metadata")?.remove("annotations");
    }
    serde_json::from_str(spelling.as_str()?).ok()
}

fn renames_in_spec(kind: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let renamed = RENAMED.iter().filter(move |r| (r.0, r.1) == (kind, "spec"));
    renamed.map(|renamed| (renamed.2, renamed.3))
}

fn to_v1beta2(kind: &str, spec: Value) -> Value {
    let Value::Object(mut spec) = spec else {
        return spec;
    };
    for (old, new) in renames_in_spec(kind) {
        rename(Some(&mut spec), old, new);
    }
    match kind {
        "ClusterQueue" => {
            merge_checks(&mut spec);
            for (field, synonym) in MAY_STOP_SEARCH_SYNONYMS {
                let fungibility = spec.get_mut("flavorFungibility");
                let word = fungibility.and_then(|fungibility| fungibility.get_mut(field));
                if let Some(word) = word.filter(|word| **word == synonym) {
                    *word = "MayStopSearch".into();
                }
            }
        }
        "Workload" => {
            let name = spec.remove("priorityClassName");
            let source = spec.remove("priorityClassSource").unwrap_or_default();
            let known = PRIORITY_SOURCES.iter().find(|known| source == known.0);
            if let (Some(name), Some((_, group, kind))) = (name, known) {
                let class = json!({"group": group, "kind": kind, "name": name});
                spec.insert("priorityClassRef".to_owned(), class);
            }
        }
        "MultiKueueCluster" => return json!({ "clusterSource": spec }),
        _ => {}
    }
    spec.into()
}

/// Merges v1beta1's `admissionChecks` into `admissionChecksStrategy`.
fn merge_checks(spec: &mut Fields) {
    let Some(Value::Array(names)) = spec.remove("admissionChecks") else {
        return;
    };
    let strategy = spec.get("admissionChecksStrategy");
    let given = strategy.and_then(|strategy| strategy["admissionChecks"].as_array());
    let mut rules = given.cloned().unwrap_or_default();
    for name in names {
        if rules.iter().all(|rule| rule["name"] != name) {
            rules.push(json!({ "name": name }));
        }
    }
    if !rules.is_empty() {
        let strategy = json!({ "admissionChecks": rules });
        spec.insert("admissionChecksStrategy".to_owned(), strategy);
    }
}

fn to_v1beta1(kind: &str, spec: Value) -> Value {
    let Value::Object(mut spec) = spec else {
        return spec;
    };
    for (old, new) in renames_in_spec(kind) {
        rename(Some(&mut spec), new, old);
    }
    match kind {
        "Workload" => {
            let class = spec.remove("priorityClassRef").unwrap_or_default();
            let known = PRIORITY_SOURCES
                .iter()
                .find(|known| class["kind"] == known.2);
            if let Some((source, _, _)) = known {
                spec.insert("priorityClassSource".to_owned(), (*source).into());
                spec.insert("priorityClassName".to_owned(), class["name"].clone());
            }
        }
        "MultiKueueCluster" => return spec.remove("clusterSource").unwrap_or_else(|| json!({})),
        _ => {}
    }
    spec.into()
}
