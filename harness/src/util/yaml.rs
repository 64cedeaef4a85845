//! Reads YAML as kubectl does, and writes it. serde-saphyr parses and serde_yaml prints.

mod error;
mod files;
mod parser;
mod render;

use serde::{
    Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::Value;

pub use error::YamlError;
pub(crate) use files::{Files, FilesError, documents_in, kubernetes_objects_in, objects_in};
use parser::parse;
pub use render::Helm;

/// The most keys and items in a stream of manifests. A release has about 30,000.
const MAX_STREAM_ENTRIES: usize = 1_000_000;
/// The most keys and items in a single document, such as a target file or a `Configuration`.
const MAX_DOCUMENT_ENTRIES: usize = 100_000;

/// Every object in a stream of manifests. A `kind: List` is replaced by its items.
pub fn documents(text: &str) -> Result<Vec<Value>, YamlError> {
    let mut objects = Vec::new();
    for document in parse_values(text, MAX_STREAM_ENTRIES)? {
        flatten(document, &mut objects)?;
    }
    Ok(objects)
}

/// A single document or scalar. Empty text is null.
pub fn value(text: &str) -> Result<Value, YamlError> {
    Ok(at_most_one(parse_values(text, MAX_DOCUMENT_ENTRIES)?)?.unwrap_or_default())
}

/// A single document as a `T`. A number given for a text field keeps its spelling, such as `1.30`.
pub(crate) fn typed<T: DeserializeOwned + Send>(text: &str) -> Result<T, YamlError> {
    // A stray `---` is reported as such, and not as the fields that it cuts off.
    at_most_one(parse::<IgnoredAny>(text, MAX_DOCUMENT_ENTRIES)?)?;
    let document = parse(text, MAX_DOCUMENT_ENTRIES)?.pop();
    document.ok_or_else(|| YamlError::new("the document is empty"))
}

/// Prints a value as one YAML document.
pub fn to_string(value: &impl Serialize) -> Result<String, YamlError> {
    serde_yaml::to_string(value).map_err(|error| YamlError::new(error.to_string()))
}

/// The first line on which `word` is a key or a value, for an error that is found after parsing.
pub(crate) fn line_of(text: &str, word: &str) -> Option<usize> {
    let has_word = |line: &str| {
        let code = line.split('#').next().unwrap_or(line);
        code.split(|c| ":,[]{}\"'".contains(c))
            .any(|part| part.trim().trim_start_matches("- ") == word)
    };
    text.lines().position(has_word).map(|index| index + 1)
}

/// As with kubectl, `1e3` and `2.0` are valid in a field that takes integers.
fn whole_floats_to_integers(value: &mut Value) {
    const MAX_EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    match value {
        Value::Array(items) => items.iter_mut().for_each(whole_floats_to_integers),
        Value::Object(fields) => fields.values_mut().for_each(whole_floats_to_integers),
        Value::Number(number) if number.is_f64() => {
            let is_whole = |float: &f64| float.fract() == 0.0 && float.abs() <= MAX_EXACT;
            if let Some(whole) = number.as_f64().filter(is_whole) {
                *number = (whole as i64).into();
            }
        }
        _ => {}
    }
}

fn parse_values(text: &str, max_entries: usize) -> Result<Vec<Value>, YamlError> {
    let mut documents = parse(text, max_entries)?;
    documents.iter_mut().for_each(whole_floats_to_integers);
    Ok(documents)
}

fn flatten(mut document: Value, objects: &mut Vec<Value>) -> Result<(), YamlError> {
    if document.get("kind").is_some_and(|kind| kind == "List") {
        match document.get_mut("items").map(Value::take) {
            Some(Value::Array(items)) => {
                return items
                    .into_iter()
                    .try_for_each(|item| flatten(item, objects));
            }
            Some(Value::Null) => {}
            _ => return Err(YamlError::new("a `kind: List` needs a list of `items`")),
        }
    } else if !document.is_null() {
        objects.push(document);
    }
    Ok(())
}

fn at_most_one<T>(mut documents: Vec<T>) -> Result<Option<T>, YamlError> {
    match documents.len() {
        0 | 1 => Ok(documents.pop()),
        _ => Err(YamlError::new("expected one YAML document, found several")),
    }
}

#[cfg(test)]
mod tests;
