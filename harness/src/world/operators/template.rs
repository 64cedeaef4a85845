//! Fills in the samples and statuses of a job kind.

use serde_json::{Value, json};

use crate::util::yaml::{self, YamlError};
use kueue_conformance_checks::{JobKind, Kind, Object, job_kind::Hold, key, put, take};

/// Replaces each text that is one of the placeholders, and the name within any text.
pub fn fill(value: &mut Value, name: &str, placeholders: &[(&str, Value)]) {
    match value {
        Value::String(text) => match placeholders
            .iter()
            .find(|(placeholder, _)| placeholder == text)
        {
            Some((_, filled)) => value.clone_from(filled),
            None => *text = text.replace("$NAME", name),
        },
        Value::Array(items) => items.iter_mut().for_each(|it| fill(it, name, placeholders)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|it| fill(it, name, placeholders)),
        _ => {}
    }
}

/// A job with this key and these templates for its leader and its workers, after the objects that
/// it refers to.
pub fn sample(
    job_kind: &JobKind,
    job: &str,
    pods: i64,
    mut templates: [Value; 2],
) -> Result<Vec<(Kind, Value)>, YamlError> {
    let (namespace, name) = key::split(job);
    let (text, container) = job_kind
        .operator
        .map_or(("", ""), |it| (it.sample, it.container));
    for template in &mut templates {
        if let Some(first) = template.pointer_mut("/spec/containers/0/name") {
            *first = json!(container);
        }
        // Such pods belong to a StatefulSet, which restarts them.
        if job_kind.hold == Hold::GatedPods {
            take(template, &["spec", "restartPolicy"]);
        }
    }
    let [leader, worker] = templates;
    let placeholders = [
        ("$PODS", json!(pods)),
        ("$WORKERS", json!(pods - 1)),
        ("$LEADER", leader),
        ("$WORKER", worker),
    ];
    let complete = |mut object: Value| {
        let kind = Kind::named(object["kind"].text()).unwrap_or(job_kind.kind);
        fill(&mut object, name, &placeholders);
        put(&mut object, &["kind"], json!(kind.name));
        put(&mut object, &["metadata", "name"], json!(name));
        if !namespace.is_empty() {
            put(&mut object, &["metadata", "namespace"], json!(namespace));
        }
        (kind, object)
    };
    Ok(yaml::documents(text)?.into_iter().map(complete).collect())
}
