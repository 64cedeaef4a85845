//! Checks a field path and its expected value against the kind's schema and the scenario's names.

use serde_json::{Value, json};

use super::{Mentions, ValidNames, likely_typo_of, terms};
use crate::{
    client::schema::{self, Field, NoField},
    steps::{
        Args, ParseError,
        parse::{args::require_among, matcher::Matcher, subject::Subject, table::Edits},
    },
    text,
};
use kueue_conformance_checks::{FieldPath, Kind, Scope, Segment, kind, quantity::Quantity};

/// A path that a step reads or writes, to be checked against the cluster's schema as well.
#[derive(Clone)]
pub struct FieldUse {
    pub kind: Kind,
    pub worker: Option<String>,
    pub path: FieldPath,
    /// Whether the step passes if the field is not there.
    pub may_be_absent: bool,
}

impl Args<'_> {
    /// Checks and records the fields that a step changes. `kind` is the subject's kind, in the API
    /// version that is written.
    pub fn changes(
        &mut self,
        kind: Kind,
        subject: &Subject,
        edits: &Edits,
    ) -> Result<(), ParseError> {
        let mut changed = json!({});
        for (path, value) in &edits.0 {
            self.uses_field(kind, subject, path, false)?;
            // Rows that contradict each other fail when the step runs.
            let _ = path.set(&mut changed, value.clone(), &Scope::named("unscoped"));
        }
        self.mentions.write(kind, &subject.name, &changed);
        Ok(())
    }

    /// Checks and records a field that a step asserts on. `kind` is the subject's kind, in the API
    /// version that is read.
    pub fn expects_field(
        &mut self,
        kind: Kind,
        subject: &Subject,
        path: &FieldPath,
        matcher: &Matcher,
    ) -> Result<(), ParseError> {
        let may_be_absent = matcher.accepts_absence();
        let field = self.uses_field(kind, subject, path, may_be_absent)?;
        let mentions = &mut self.mentions;
        let segments = path.segments();
        for (at, segment) in segments.iter().enumerate() {
            if let (Segment::Pick(pick), Some(list)) = (segment, at.checked_sub(1)) {
                mentions.pick(subject.kind, &segments[..=list], pick, may_be_absent);
            }
        }
        for (leaf, is_denied) in matcher.leaves() {
            require_type(path, &field, leaf)?;
            if let Matcher::Equals(value) = leaf {
                mentions.value(subject.kind, segments, &field, value, is_denied)?;
            }
        }
        Ok(())
    }

    fn uses_field(
        &mut self,
        kind: Kind,
        subject: &Subject,
        path: &FieldPath,
        may_be_absent: bool,
    ) -> Result<Field, ParseError> {
        self.fields.push(FieldUse {
            kind,
            worker: subject.worker.clone(),
            path: path.clone(),
            may_be_absent,
        });
        let error = match schema::known(kind).field(path) {
            Ok(field) => return Ok(field),
            Err(error) => error,
        };
        let hint = match &error {
            NoField::Unknown { name, others } => {
                let others: Vec<_> = others.iter().map(String::as_str).collect();
                let is_settled = path.root() == "metadata" || path.root() == name;
                match likely_typo_of(name, others.iter().copied()) {
                    Some(meant) => format!("; the nearest is `{meant}`"),
                    None if is_settled => format!("; {}", text::suggestion(name, &others)),
                    // A newer Kubernetes or a fork may have it, which only the cluster can tell.
                    None => return Ok(Field::default()),
                }
            }
            _ => String::new(),
        };
        Err(ParseError(format!(
            "`{path}` in the kind {}: {error}{hint}",
            kind.name
        )))
    }
}

/// Refuses a value that the field can never have.
fn require_type(path: &FieldPath, field: &Field, leaf: &Matcher) -> Result<(), ParseError> {
    let is_possible = match (field.json_type.as_str(), leaf) {
        ("", _) | (_, Matcher::Equals(Value::Null)) => true,
        ("array", Matcher::Equals(value)) => value.is_array(),
        ("object", Matcher::Equals(value)) => value.is_object(),
        ("boolean", Matcher::Equals(value)) => {
            ["true", "false"].contains(&spelling(value).as_str())
        }
        ("integer", Matcher::Equals(value)) => Quantity::of(value).is_some(),
        (_, Matcher::Equals(value)) => !value.is_array() && !value.is_object(),
        (json_type, Matcher::Bounded(..)) => !["array", "object", "boolean"].contains(&json_type),
        (json_type, Matcher::Count(_)) => ["array", "object"].contains(&json_type),
        _ => true,
    };
    match is_possible {
        true => Ok(()),
        false => Err(ParseError(format!(
            "`{path}` is of type {}, so it can never be what this cell names",
            field.json_type
        ))),
    }
}

fn spelling(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

impl Mentions {
    /// Records the name in brackets. `to_list` is the path of the list or map that it selects from.
    fn pick(&mut self, kind: Kind, to_list: &[Segment], pick: &str, is_denied: bool) {
        let list = to_list.last().map_or("", Segment::text);
        let name = match pick.split_once('=') {
            Some(("name" | "type" | "key", name)) => name,
            Some(("reason", reason)) if list == "conditions" => {
                return self.name(
                    reason,
                    "reason",
                    terms::label_values("reason").opened(),
                    is_denied,
                );
            }
            Some((_, value)) => return self.name(value, "value", ValidNames::any(""), is_denied),
            None if pick.parse::<usize>().is_ok() => return,
            None => pick,
        };
        match list {
            "conditions" => self.condition_type(kind, name, is_denied),
            "admissionChecks" => self.object(kind::ADMISSION_CHECK, name, is_denied),
            "clusters" | "nominatedClusterNames" => {
                self.object(kind::MULTIKUEUE_CLUSTER, name, is_denied)
            }
            "flavors" if kind == kind::WORKLOAD => self.resource(name, is_denied),
            "flavors" | "onFlavors" | "availableFlavors" | "flavorsReservation"
            | "flavorsUsage" | "flavorUsage" => self.object(kind::FLAVOR, name, is_denied),
            "resources" | "requests" | "limits" | "overhead" | "resourceUsage"
            | "coveredResources" => self.resource(name, is_denied),
            "podSets" | "podSetAssignments" | "podSetUpdates" | "reclaimablePods"
            | "resourceRequests" => {
                self.name(name, "pod set", ValidNames::listed("main"), is_denied)
            }
            _ => self.name(name, "name", ValidNames::any(terms::KEYS), is_denied),
        }
    }

    pub fn condition_type(&mut self, kind: Kind, name: &str, is_denied: bool) {
        let noun = format!("condition type of a {}", kind.name);
        self.name(name, noun, terms::condition_types(kind), is_denied);
    }

    fn resource(&mut self, name: &str, is_denied: bool) {
        self.name(
            name,
            "resource",
            ValidNames::listed(terms::RESOURCES),
            is_denied,
        );
    }

    fn value(
        &mut self,
        kind: Kind,
        path: &[Segment],
        field: &Field,
        value: &Value,
        is_denied: bool,
    ) -> Result<(), ParseError> {
        if value.is_null() || value.is_array() || value.is_object() {
            return Ok(());
        }
        let word = spelling(value);
        let valid_names = match Vec::from_iter(path.iter().map(Segment::text)).as_slice() {
            [.., "conditions", _, "status"] => return condition_status(&word),
            [.., "conditions", condition, "reason"] => terms::reasons(kind, condition, ""),
            [.., "conditions", _, "type"] => terms::condition_types(kind),
            [.., "clusterQueue"] => ValidNames::Objects(kind::CLUSTER_QUEUE),
            [.., "queueName"] => ValidNames::Objects(kind::LOCAL_QUEUE),
            [.., "clusterName"] => ValidNames::Objects(kind::MULTIKUEUE_CLUSTER),
            [.., "podSetAssignments", _, "flavors", _] => ValidNames::Objects(kind::FLAVOR),
            ["status", "phase"] if kind == kind::POD => {
                ValidNames::listed("Pending Running Succeeded Failed Unknown")
            }
            [.., "completionMode"] => ValidNames::listed("Indexed NonIndexed"),
            _ if !field.values.is_empty() => ValidNames::Listed(field.values.clone()),
            _ if value.is_string() && Quantity::of(value).is_none() => ValidNames::any(""),
            _ => return Ok(()),
        };
        if !word.is_empty() {
            self.name(&word, "value", valid_names, is_denied);
        }
        Ok(())
    }
}

pub fn condition_status(word: &str) -> Result<(), ParseError> {
    require_among(
        "unknown condition status",
        word,
        &["True", "False", "Unknown"],
    )
}
