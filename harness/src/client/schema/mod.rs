//! Looks up field paths in a kind's schema. Without this check, a misspelt path would read as an
//! absent field.

mod known;
mod served;

use std::borrow::Cow;

use serde_json::Value;

pub use known::known;
pub use served::missing_in_cluster;

use kueue_conformance_checks::{FieldPath, Object, Segment, items};

/// The JSON Schema of one kind, together with the document that its references point into.
pub struct Schema<'a> {
    document: Cow<'a, Value>,
    /// The JSON pointer to the kind's schema within the document.
    root: String,
}

/// What a schema says of the value at the end of a path.
#[derive(Debug, Default, PartialEq)]
pub struct Field {
    /// Such as `boolean` or `array`, or empty if the schema does not say.
    pub json_type: String,
    /// Empty unless it is an enumeration.
    pub values: Vec<String>,
}

/// Why a path leads to no field.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum NoField {
    #[error("there is no field `{name}`")]
    Unknown { name: String, others: Vec<String> },
    #[error("`{0}` is a list, so an element is named in brackets, as in `{0}[0]`")]
    InList(String),
    #[error("`{0}` is a single value, with nothing inside")]
    InValue(String),
}

impl Schema<'_> {
    pub fn field(&self, path: &FieldPath) -> Result<Field, NoField> {
        let root = self.document.pointer(&self.root).unwrap_or(&Value::Null);
        let (mut node, mut parent) = (self.resolved(root), "");
        for segment in path.segments() {
            node = self.resolved(self.step(node, parent, segment)?);
            parent = segment.text();
        }
        let values = items(&node["enum"]).iter().map(|it| it.text().to_owned());
        Ok(Field {
            json_type: node["type"].text().to_owned(),
            values: values.collect(),
        })
    }

    fn step<'a>(
        &'a self,
        node: &'a Value,
        parent: &str,
        to: &Segment,
    ) -> Result<&'a Value, NoField> {
        match (node["type"].text(), to) {
            ("array", Segment::Field(_)) => Err(NoField::InList(parent.to_owned())),
            ("array", Segment::Pick(pick)) => {
                let element = self.resolved(&node["items"]);
                match pick.split_once('=') {
                    Some((field, _)) => member(element, field).map(|_| element),
                    None => Ok(element),
                }
            }
            ("object" | "", _) => member(node, to.text()),
            _ => Err(NoField::InValue(parent.to_owned())),
        }
    }

    /// Kubernetes wraps a reference in `allOf` to put a description beside it.
    fn resolved<'a>(&'a self, node: &'a Value) -> &'a Value {
        let reference = node["$ref"].as_str().or(node["allOf"][0]["$ref"].as_str());
        let pointer = reference.and_then(|reference| reference.strip_prefix('#'));
        pointer
            .and_then(|it| self.document.pointer(it))
            .unwrap_or(node)
    }
}

fn member<'a>(node: &'a Value, name: &str) -> Result<&'a Value, NoField> {
    let Some(fields) = node["properties"].as_object() else {
        return Ok(&node["additionalProperties"]);
    };
    match fields.get(name) {
        Some(field) => Ok(field),
        None if node["x-kubernetes-preserve-unknown-fields"] == true => Ok(&Value::Null),
        None => Err(NoField::Unknown {
            name: name.to_owned(),
            others: fields.keys().cloned().collect(),
        }),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use kueue_conformance_checks::{Kind, kind};

    #[rstest]
    #[case(kind::JOB, "spec.suspend", "boolean")]
    #[case(kind::JOB, "metadata.labels[a.b/c]", "string")]
    #[case(kind::WORKLOAD, "metadata.generation", "integer")]
    #[case(kind::WORKLOAD, "spec.podSets[main].template.spec.containers", "array")]
    #[case(kind::WORKLOAD, "spec.podSets[0].topologyRequest.required", "string")]
    #[case(
        kind::CLUSTER_QUEUE,
        "status.flavorsUsage[a].resources[cpu].total",
        "string"
    )]
    #[case(kind::WORKLOAD, "status.conditions[reason=Up].type", "string")]
    #[case(kind::WORKLOAD, "status.admision", "there is no field `admision`")]
    #[case(
        kind::WORKLOAD,
        "status.conditions[resaon=Up]",
        "there is no field `resaon`"
    )]
    #[case(
        kind::POD,
        "status.conditions.type",
        "`conditions` is a list, so an element is named in brackets, as in `conditions[0]`"
    )]
    #[case(
        kind::JOB,
        "spec.suspend.now",
        "`suspend` is a single value, with nothing inside"
    )]
    fn follows_a_path(#[case] kind: Kind, #[case] path: &str, #[case] expected: &str) {
        let found = known(kind).field(&path.parse().unwrap());
        let message = found.map_or_else(|error| error.to_string(), |field| field.json_type);
        assert_eq!(message, expected);
    }

    #[test]
    fn only_the_metadata_of_another_kind_is_described() {
        let schema = known(Kind::namespaced("Budget", "example.com", "v1", "budgets"));
        let is_field = |path: &str| schema.field(&path.parse().unwrap()).is_ok();
        assert_eq!(
            ["spec.cpu", "metadata.name", "metadata.nmae"].map(is_field),
            [true, true, false]
        );
    }

    #[test]
    fn every_kind_is_described() {
        let path = "nonsense".parse().unwrap();
        let undescribed = kind::ALL
            .iter()
            .filter(|it| known(**it).field(&path).is_ok());
        assert_eq!(Vec::from_iter(undescribed), [&kind::JOB; 0]);
    }
}
