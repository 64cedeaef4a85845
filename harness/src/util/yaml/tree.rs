//! Builds JSON values straight from the parser, applying merges and limits on the way.

use std::{collections::BTreeSet, fmt};

use serde::de::{self, DeserializeSeed, Deserializer, Error as _};
use serde_json::{Map, Value};

use super::YamlError;

const MAX_DEPTH: usize = 100;
/// What aliases may add to a file, in the units of [`Builder::spend`].
const MAX_EXPANSION: usize = 1 << 20;
/// How many entries a stream of manifests may have. A release has some 30,000.
pub(super) const STREAM: usize = 1_000_000;
/// The same for a target file or a `Configuration`, which is read several times over.
pub(super) const SINGLE: usize = 100_000;
/// A mapping takes about as much memory as this many scalars.
const MAPPING_WEIGHT: usize = 8;
/// Starts a string that stands for a number as it was written.
const VERBATIM: char = '\u{f8ff}';

pub(super) struct Parsed {
    /// Empty documents are null.
    pub documents: Vec<Value>,
    pub has_merges: bool,
    pub bytes: usize,
    /// A measure of the memory that the documents take.
    pub weight: usize,
    numbers: BTreeSet<usize>,
}

pub(super) fn parse(text: &str, entries: usize) -> Result<Parsed, YamlError> {
    refuse_runaway_brackets(text)?;
    refuse_too_many_entries(text, entries)?;
    // Every use of a prefix that this defines would be a copy of it.
    if let Some(index) = text
        .split(is_line_break)
        .position(|line| line.starts_with("%TAG"))
    {
        return Err(YamlError {
            line: Some(index + 1),
            message: "`!` tags are not supported".to_owned(),
        });
    }
    build(text, entries, &BTreeSet::new())
}

fn is_line_break(character: char) -> bool {
    matches!(character, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

pub(super) fn max_weight(entries: usize) -> usize {
    3 * entries
}

fn too_large(entries: usize) -> String {
    format!("the YAML is larger than the limit of about {entries} keys and items")
}

/// The parser holds some 100 bytes for each key and value of a document before it yields any.
/// Each entry needs one of these signs, and those in strings and comments count too.
fn refuse_too_many_entries(text: &str, entries: usize) -> Result<(), YamlError> {
    let is_sign = |pair: &&[u8]| match pair[0] {
        b',' | b':' | b'[' | b'{' | b'?' => true,
        b'-' => !pair[1].is_ascii_graphic(),
        _ => false,
    };
    match text.as_bytes().windows(2).filter(is_sign).nth(entries) {
        Some(_) => Err(YamlError::new(too_large(entries))),
        None => Ok(()),
    }
}

fn build(text: &str, entries: usize, verbatim: &BTreeSet<usize>) -> Result<Parsed, YamlError> {
    let mut builder = Builder {
        budget: 2 * text.len() + MAX_EXPANSION,
        entries,
        weight: 0,
        depth: 0,
        nodes: 0,
        has_merges: false,
        numbers: BTreeSet::new(),
        verbatim,
    };
    let documents = serde_yaml::Deserializer::from_str(text)
        .map(|document| (&mut builder).deserialize(document))
        .collect::<Result<_, _>>()
        .map_err(|error| explain(&error, text, entries))?;
    Ok(Parsed {
        bytes: text.len(),
        weight: builder.weight,
        documents,
        has_merges: builder.has_merges,
        numbers: builder.numbers,
    })
}

const TOO_MANY_ALIASES: &str = "aliases expand to more than the limit of 1 MiB";

fn too_deep() -> String {
    format!("nesting is deeper than the limit of {MAX_DEPTH} levels")
}

/// A limit is hit at the end of a very long path, which would bury the message.
fn explain(error: &serde_yaml::Error, text: &str, entries: usize) -> YamlError {
    let mut error = YamlError::explain(error, text);
    if error.message.contains(TOO_MANY_ALIASES) || error.message.contains("repetition limit") {
        error.message = TOO_MANY_ALIASES.to_owned();
    } else if error.message.contains(&too_deep()) {
        error.message = too_deep();
    } else if error.message.contains(&too_large(entries)) {
        error.message = too_large(entries);
    }
    error
}

/// The parser scans a whole document before it yields any of it, in time quadratic in the depth of brackets.
/// This count includes brackets in strings, so it leaves a wide margin.
fn refuse_runaway_brackets(text: &str) -> Result<(), YamlError> {
    let (mut depth, mut line) = (0_usize, 1);
    for byte in text.bytes() {
        match byte {
            b'\n' => line += 1,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > 20 * MAX_DEPTH {
            return Err(YamlError {
                line: Some(line),
                message: too_deep(),
            });
        }
    }
    Ok(())
}

impl Parsed {
    /// One document of `text` as YAML without merges, in which `1.30` is still `1.30`.
    pub fn merged_text(&self, text: &str, index: usize) -> Result<String, YamlError> {
        let again = build(text, SINGLE, &self.numbers)?;
        Ok(again
            .documents
            .get(index)
            .map(flow_text)
            .unwrap_or_default())
    }
}

fn flow_text(value: &Value) -> String {
    match value {
        Value::String(text) => text
            .strip_prefix(VERBATIM)
            .map_or_else(|| value.to_string(), str::to_owned),
        Value::Array(items) => {
            format!(
                "[{}]",
                items.iter().map(flow_text).collect::<Vec<_>>().join(", ")
            )
        }
        Value::Object(entries) => {
            let entry = |(key, value): (&String, _)| {
                format!("{}: {}", Value::from(key.as_str()), flow_text(value))
            };
            format!(
                "{{{}}}",
                entries.iter().map(entry).collect::<Vec<_>>().join(", ")
            )
        }
        _ => value.to_string(),
    }
}

struct Builder<'a> {
    budget: usize,
    entries: usize,
    weight: usize,
    depth: usize,
    /// How many nodes were begun, which numbers them the same way on every pass.
    nodes: usize,
    has_merges: bool,
    /// The nodes that turned out to be fractional numbers.
    numbers: BTreeSet<usize>,
    /// The nodes to keep as written.
    verbatim: &'a BTreeSet<usize>,
}

impl Builder<'_> {
    /// A node costs one, and text its length. Without aliases a file cannot cost twice its size.
    fn spend<E: de::Error>(&mut self, cost: usize) -> Result<(), E> {
        self.budget = self
            .budget
            .checked_sub(cost)
            .ok_or_else(|| E::custom(TOO_MANY_ALIASES))?;
        Ok(())
    }

    /// Comments raise the budget, so this is what bounds the memory.
    fn weigh<E: de::Error>(&mut self, weight: usize) -> Result<(), E> {
        self.weight += weight;
        match self.weight > max_weight(self.entries) {
            true => Err(E::custom(too_large(self.entries))),
            false => Ok(()),
        }
    }

    fn descend<E: de::Error>(&mut self) -> Result<(), E> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            Err(E::custom(too_deep()))
        } else {
            Ok(())
        }
    }
}

impl<'de> DeserializeSeed<'de> for &mut Builder<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.spend(1)?;
        self.weigh(1)?;
        self.nodes += 1;
        if self.verbatim.contains(&self.nodes) {
            let written: String = de::Deserialize::deserialize(deserializer)?;
            return Ok(format!("{VERBATIM}{written}").into());
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> de::Visitor<'de> for &mut Builder<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Value, E> {
        const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
        self.numbers.insert(self.nodes);
        if !value.is_finite() {
            Err(E::custom("a number must be finite"))
        } else if value.fract() == 0.0 && value.abs() <= EXACT {
            // As with kubectl, `1e3` is fit for a field that takes integers.
            Ok((value as i64).into())
        } else {
            Ok(value.into())
        }
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Value, E> {
        self.spend(value.len())?;
        Ok(value.into())
    }

    fn visit_enum<A: de::EnumAccess<'de>>(self, _: A) -> Result<Value, A::Error> {
        Err(A::Error::custom(
            "`!` tags are not supported; quote a value that starts with `!`",
        ))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        self.descend()?;
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(&mut *self)? {
            items.push(item);
        }
        self.depth -= 1;
        Ok(items.into())
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        self.descend()?;
        self.weigh(MAPPING_WEIGHT)?;
        let mut entries = Map::new();
        let mut bases = Vec::new();
        while let Some(key) = access.next_key_seed(NewKey(&entries))? {
            self.spend(key.len())?;
            match (key == "<<", access.next_value_seed(&mut *self)?) {
                (true, Value::Array(several)) => bases.extend(several),
                (true, one) => bases.push(one),
                (false, value) => drop(entries.insert(key, value)),
            }
        }
        // A base was built before the mapping that merges it, so its own merges are already applied.
        for base in bases {
            let Value::Object(base) = base else {
                return Err(A::Error::custom(
                    "`<<` merges a mapping or a list of mappings",
                ));
            };
            self.has_merges = true;
            for (key, value) in base {
                entries.entry(key).or_insert(value);
            }
        }
        self.depth -= 1;
        Ok(entries.into())
    }
}

/// A key that the mapping does not have yet. Refusing a repeat here gives the error the key's own line.
struct NewKey<'a>(&'a Map<String, Value>);

impl<'de> DeserializeSeed<'de> for NewKey<'_> {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<String, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl de::Visitor<'_> for NewKey<'_> {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<String, E> {
        if self.0.contains_key(key) {
            return Err(E::custom(format!("the key `{key}` is given twice")));
        }
        Ok(key.to_owned())
    }
}
