//! YAML in and out. Nothing else in the crate names the parser, so that it can be replaced here.

mod files;
mod tree;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

pub use files::{FilesError, objects_in};

use crate::text;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{message}", .line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct YamlError {
    pub line: Option<usize>,
    pub message: String,
}

impl YamlError {
    fn new(message: impl Into<String>) -> Self {
        Self {
            line: None,
            message: message.into(),
        }
    }

    /// Rewords the parser's complaint about `source`.
    fn explain(error: &serde_yaml::Error, source: &str) -> Self {
        let mut message = error.to_string();
        let Some(at) = error.location() else {
            return Self::new(with_nearest_key(message));
        };
        let place = format!(" at line {} column {}", at.line(), at.column());
        message = with_nearest_key(message.replacen(&place, "", 1));
        // The parser notices a no-break space only on a later line.
        let no_break = source.lines().take(at.line()).position(|line| {
            line.contains(":\u{a0}") || line.trim_start_matches([' ', '-']).starts_with('\u{a0}')
        });
        if let Some(index) = no_break {
            let message = "this line has a no-break space where YAML needs a plain one".to_owned();
            return Self {
                line: Some(index + 1),
                message,
            };
        }
        let line = source
            .lines()
            .nth(at.line().saturating_sub(1))
            .unwrap_or_default();
        if line.trim_start_matches(' ').starts_with('\t') {
            message = "YAML is indented with spaces, and this line has a tab".to_owned();
        } else if line.starts_with("```") {
            message = "this is a Markdown fence, not YAML; remove the line".to_owned();
        }
        Self {
            line: Some(at.line()),
            message,
        }
    }
}

/// Splits serde's "unknown field `a`, expected one of `b`, `c`" into its start, `a` and the known keys.
/// Where an enum gives the keys, it says "variant".
fn unknown_key(message: &str) -> Option<(&str, &str, Vec<&str>)> {
    let (path, rest) = (message.split_once("unknown field `"))
        .or_else(|| message.split_once("unknown variant `"))?;
    let (key, known) = rest.rsplit_once("`, expected ")?;
    Some((path, key, known.split('`').skip(1).step_by(2).collect()))
}

fn with_nearest_key(message: String) -> String {
    match unknown_key(&message) {
        Some((path, key, known)) => {
            format!(
                "{path}unknown key `{key}`; {}",
                text::suggestion(key, &known)
            )
        }
        None => message,
    }
}

/// Every object in a stream of manifests, with the items of a `kind: List` in the list's place.
pub fn documents(text: &str) -> Result<Vec<Value>, YamlError> {
    let mut objects = Vec::new();
    for document in tree::parse(text, tree::STREAM)?.documents {
        flatten(document, &mut objects)?;
    }
    Ok(objects)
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

/// A single document or scalar. Empty text is null.
pub fn value(text: &str) -> Result<Value, YamlError> {
    let mut documents = tree::parse(text, tree::SINGLE)?.documents;
    Ok(only_document(&documents)?.map_or(Value::Null, |index| documents.swap_remove(index)))
}

/// A single document as a `T`. A field that asks for text gets a number as it was written.
pub fn typed<T: DeserializeOwned>(text: &str) -> Result<T, YamlError> {
    let parsed = tree::parse(text, tree::SINGLE)?;
    let empty = || YamlError::new("the document is empty");
    let index = only_document(&parsed.documents)?.ok_or_else(empty)?;
    if !parsed.has_merges {
        let document = serde_yaml::Deserializer::from_str(text)
            .nth(index)
            .ok_or_else(empty)?;
        return T::deserialize(document).map_err(|error| YamlError::explain(&error, text));
    }
    // The parser cannot merge while it fills a type, so it reads a merged copy, whose lines are not the user's.
    let merged = parsed.merged_text(text, index)?;
    serde_yaml::from_str(&merged).map_err(|error| YamlError {
        line: unknown_key(&error.to_string()).and_then(|(_, key, _)| line_of(text, key)),
        ..YamlError::explain(&error, &merged)
    })
}

/// The first line on which `word` stands as a key or a value, for a fault that is found after parsing.
pub fn line_of(text: &str, word: &str) -> Option<usize> {
    let has_word = |line: &str| {
        let code = line.split('#').next().unwrap_or(line);
        code.split(|c| ":,[]{}\"'".contains(c))
            .any(|part| part.trim().trim_start_matches("- ") == word)
    };
    text.lines().position(has_word).map(|index| index + 1)
}

fn only_document(documents: &[Value]) -> Result<Option<usize>, YamlError> {
    let mut filled = documents
        .iter()
        .enumerate()
        .filter(|(_, document)| !document.is_null());
    match (filled.next(), filled.next()) {
        (first, None) => Ok(first.map(|(index, _)| index)),
        _ => Err(YamlError::new("expected one YAML document, found several")),
    }
}

pub fn to_string(value: &impl Serialize) -> Result<String, YamlError> {
    serde_yaml::to_string(value).map_err(|error| YamlError::new(error.to_string()))
}

#[cfg(test)]
mod tests;
