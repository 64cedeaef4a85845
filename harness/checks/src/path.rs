//! Paths into an object, such as `status.conditions[Admitted].reason`.
//!
//! Brackets hold a map's key, a list's index, `field=value`, or the name, type or key of a list's
//! element.

use std::{fmt, str::FromStr};

use serde_json::{Map, Value, json};

use crate::{Scope, items};

/// Setting a field takes stack space for each part, and no real object is nested this deeply.
const MAX_PARTS: usize = 64;

/// Maps whose values are strings even where they look like numbers or booleans.
const STRING_MAPS: &[&str] = &[
    "labels",
    "annotations",
    "nodeSelector",
    "nodeLabels",
    "matchLabels",
    "requests",
    "limits",
    "parameters",
    "provisioningClassDetails",
    "overhead",
    "data",
];

/// A parsed path.
#[derive(Clone, Debug, PartialEq)]
pub struct FieldPath {
    text: String,
    segments: Vec<Segment>,
}

/// One part of a path.
#[derive(Clone, Debug, PartialEq)]
pub enum Segment {
    /// A field name.
    Field(String),
    /// The text between brackets.
    Pick(String),
}

/// Why a path cannot be parsed or set.
#[derive(Debug, thiserror::Error)]
pub enum PathError {
    /// The text is not a path.
    #[error(
        "`{0}` is not a field path such as spec.parallelism or status.conditions[Admitted].reason"
    )]
    Malformed(String),
    /// The path leads through a value that is not a map or list.
    #[error("`{0}` cannot be set: a field on the way has another type")]
    WrongType(String),
    /// The path has too many parts.
    #[error("a field path has at most {MAX_PARTS} parts")]
    TooLong,
}

impl FromStr for FieldPath {
    type Err = PathError;

    fn from_str(text: &str) -> Result<Self, PathError> {
        let malformed = || PathError::Malformed(text.to_owned());
        let mut segments = Vec::new();
        let mut rest = text;
        loop {
            let end = rest
                .find(|c: char| !c.is_ascii_alphanumeric())
                .unwrap_or(rest.len());
            let (field, mut tail) = rest.split_at(end);
            if field.is_empty() {
                return Err(malformed());
            }
            segments.push(Segment::Field(field.to_owned()));
            while let Some(inside) = tail.strip_prefix('[') {
                let (pick, after) = inside
                    .split_once(']')
                    .filter(|(pick, _)| !pick.is_empty())
                    .ok_or_else(malformed)?;
                segments.push(Segment::Pick(pick.to_owned()));
                tail = after;
            }
            if segments.len() > MAX_PARTS {
                return Err(PathError::TooLong);
            }
            if tail.is_empty() {
                return Ok(Self {
                    text: text.to_owned(),
                    segments,
                });
            }
            rest = tail.strip_prefix('.').ok_or_else(malformed)?;
        }
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Segment {
    /// The field name, or the text between the brackets.
    pub fn text(&self) -> &str {
        let (Self::Field(text) | Self::Pick(text)) = self;
        text
    }
}

impl FieldPath {
    /// The first field, such as `status`.
    pub fn root(&self) -> &str {
        self.segments.first().map_or("", Segment::text)
    }

    /// The parts of the path, in order.
    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// Whether the API wants a string here, whatever the value looks like.
    pub fn holds_text(&self) -> bool {
        match self.segments.as_slice() {
            [.., Segment::Field(map), Segment::Pick(_)] => STRING_MAPS.contains(&map.as_str()),
            _ => false,
        }
    }

    /// The value at this path, or null.
    pub fn get<'a>(&self, object: &'a Value, scope: &Scope) -> &'a Value {
        self.segments
            .iter()
            .fold(object, |value, segment| match (segment, value) {
                (Segment::Pick(pick), Value::Array(list)) => position(list, pick, scope)
                    .and_then(|at| list.get(at))
                    .unwrap_or(&Value::Null),
                _ => &value[segment.text()],
            })
    }

    /// Sets the value, and creates the missing maps and lists on the way. Null removes the value.
    pub fn set(&self, object: &mut Value, new: Value, scope: &Scope) -> Result<(), PathError> {
        if new.is_null() && self.get(object, scope).is_null() {
            return Ok(());
        }
        set(object, "", &self.segments, new, scope)
            .ok_or_else(|| PathError::WrongType(self.text.clone()))
    }
}

fn position(list: &[Value], pick: &str, scope: &Scope) -> Option<usize> {
    if let Ok(index) = pick.parse::<usize>() {
        return (index < list.len()).then_some(index);
    }
    let is = |value: &Value, wanted: &str| {
        value
            .as_str()
            .is_some_and(|text| scope.shorten(text) == wanted)
    };
    list.iter().position(|element| match pick.split_once('=') {
        Some((field, wanted)) => is(&element[field], wanted),
        None => {
            is(element, pick)
                || ["name", "type", "key"]
                    .iter()
                    .any(|field| is(&element[field], pick))
        }
    })
}

fn set(
    value: &mut Value,
    parent: &str,
    segments: &[Segment],
    new: Value,
    scope: &Scope,
) -> Option<()> {
    let Some((segment, rest)) = segments.split_first() else {
        *value = new;
        return Some(());
    };
    let key = segment.text();
    if value.is_null() {
        let is_list = matches!(segment, Segment::Pick(_)) && !STRING_MAPS.contains(&parent);
        *value = if is_list { json!([]) } else { json!({}) };
    }
    let removes = rest.is_empty() && new.is_null();
    match (segment, value) {
        (_, Value::Object(map)) if removes => map.remove(key).map(drop),
        (_, Value::Object(map)) => {
            set(map.entry(key).or_insert(Value::Null), key, rest, new, scope)
        }
        (Segment::Pick(_), Value::Array(list)) => {
            let at = position(list, key, scope).unwrap_or_else(|| {
                list.push(new_element(parent, key));
                list.len() - 1
            });
            if removes {
                list.remove(at);
                return Some(());
            }
            set(list.get_mut(at)?, key, rest, new, scope)
        }
        _ => None,
    }
}

fn new_element(list: &str, pick: &str) -> Value {
    match pick.split_once('=') {
        Some((field, value)) => json!({ field: value }),
        None if pick.parse::<usize>().is_ok() => Value::Null,
        None if list == "conditions" => json!({ "type": pick }),
        None => json!({ "name": pick }),
    }
}

/// The values at a path of field names, in which `*` stands for every element of a list or map.
pub fn select<'a, 'p>(
    object: &'a Value,
    path: impl IntoIterator<Item = &'p str>,
) -> Vec<&'a Value> {
    path.into_iter().fold(vec![object], |found, name| {
        let inner = |value: &'a Value| match (name, value) {
            ("*", Value::Object(map)) => map.values().collect(),
            ("*", list) => items(list).iter().collect(),
            _ => Vec::from_iter(value.get(name)),
        };
        found.into_iter().flat_map(inner).collect()
    })
}

/// Sets a nested field, replacing whatever is in the way.
pub fn put(object: &mut Value, fields: &[&str], new: Value) {
    let slot = fields.iter().fold(object, |value, field| {
        if !value.is_object() {
            *value = Value::Object(Map::new());
        }
        &mut value[*field]
    });
    *slot = new;
}

/// Removes a nested field and returns its value.
pub fn take(object: &mut Value, fields: &[&str]) -> Option<Value> {
    let (last, parents) = fields.split_last()?;
    let parent = parents
        .iter()
        .try_fold(object, |value, field| value.get_mut(field))?;
    parent.as_object_mut()?.remove(*last)
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    fn sample() -> Value {
        json!({
            "metadata": {"labels": {"a.b/c": "1"}},
            "status": {"conditions": [{"type": "Ready", "reason": "Up"}], "usage": [{"name": "kc1-spot", "total": 2}]},
        })
    }

    #[rstest]
    #[case("metadata.labels[a.b/c]", json!("1"))]
    #[case("status.conditions[Ready].reason", json!("Up"))]
    #[case("status.conditions[0].type", json!("Ready"))]
    #[case("status.conditions[reason=Up].type", json!("Ready"))]
    #[case("status.usage[spot].total", json!(2))]
    #[case("status.conditions[1]", Value::Null)]
    #[case("status.conditions.type", Value::Null)]
    fn reads(#[case] path: &str, #[case] expected: Value) {
        let path: FieldPath = path.parse().unwrap();
        assert_eq!(path.get(&sample(), &Scope::named("kc1")), &expected);
    }

    #[rstest]
    #[case("spec.nodeSelector[a.b]", json!("x"), "/spec", json!({"nodeSelector": {"a.b": "x"}}))]
    #[case("spec.env[A].value", json!("x"), "/spec/env", json!([{"name": "A", "value": "x"}]))]
    #[case("status.conditions[New].status", json!("True"), "/status/conditions/1", json!({"type": "New", "status": "True"}))]
    #[case("status.usage[spot]", Value::Null, "/status/usage", json!([]))]
    #[case("metadata.labels[a.b/c]", Value::Null, "/metadata/labels", json!({}))]
    fn writes(#[case] path: &str, #[case] new: Value, #[case] at: &str, #[case] expected: Value) {
        let mut object = sample();
        path.parse::<FieldPath>()
            .unwrap()
            .set(&mut object, new, &Scope::named("kc1"))
            .unwrap();
        assert_eq!(object.pointer(at), Some(&expected));
    }

    #[rstest]
    fn refuses_a_path_of_too_many_parts(#[values(".a", "[a]")] part: &str) {
        let path = format!("spec{}", part.repeat(100_000));
        assert!(matches!(path.parse::<FieldPath>(), Err(PathError::TooLong)));
    }

    #[rstest]
    fn refuses_malformed_paths(
        #[values("", "a.", "a..b", "a[b", "a[]", "a b", "[a]", "a[b]c")] path: &str,
    ) {
        assert!(path.parse::<FieldPath>().is_err());
    }
}
