//! The two forms of table: rows under a header, and pairs of field and value.

use serde_json::{Value, json};

use super::args::{ParseError, require_among};
use crate::util::yaml;
use kueue_conformance_checks::{FieldPath, PathError, Scope, quantity::Quantity};

pub const ABSENT: &str = "(absent)";

/// The top-level fields of the kinds that scenarios use.
const ROOTS: &[&str] = &[
    "metadata",
    "spec",
    "status",
    "value",
    "description",
    "globalDefault",
    "preemptionPolicy",
    "template",
    "overhead",
    "data",
    "rules",
];

pub struct Table(pub Vec<Vec<String>>);

/// The cells of one row that are not empty, by column.
pub struct Row(Vec<(String, String)>);

/// Fields to set, in order.
#[derive(Clone, Default)]
pub struct Edits(pub Vec<(FieldPath, Value)>);

pub fn is_resource(name: &str) -> bool {
    ["cpu", "memory", "ephemeral-storage", "pods"].contains(&name)
        || name.starts_with("hugepages-")
        || (name.contains('/') && !is_path(name))
}

fn is_path(column: &str) -> bool {
    ["metadata.", "spec."]
        .iter()
        .any(|root| column.starts_with(root))
}

pub fn field_path(text: &str) -> Result<FieldPath, ParseError> {
    let path: FieldPath = text.parse()?;
    require_among("no object has the field", path.root(), ROOTS)?;
    Ok(path)
}

impl Table {
    /// Reads the rows under the header. A column is one of `columns`, a field path, or a resource
    /// if `columns` has `cpu`. Each row needs a name.
    pub fn rows(self, columns: &[&str]) -> Result<Vec<Row>, ParseError> {
        let Some((header, rows)) = self.0.split_first().filter(|(_, rows)| !rows.is_empty()) else {
            return Err(ParseError(
                "the table needs a header and at least one row".to_owned(),
            ));
        };
        for (at, column) in header.iter().enumerate() {
            if header.iter().take(at).any(|earlier| earlier == column) {
                return Err(ParseError(format!("the column `{column}` is there twice")));
            }
            if !(is_path(column) || is_resource(column) && columns.contains(&"cpu")) {
                require_among("unknown column", column, columns)?;
            }
        }
        let row = |cells: &Vec<String>| {
            let row = Row(header
                .iter()
                .cloned()
                .zip(cells.iter().cloned())
                .filter(|(_, cell)| !cell.is_empty())
                .collect());
            if row.name().is_empty() {
                Err(ParseError("each row needs a name".to_owned()))
            } else {
                Ok(row)
            }
        };
        rows.iter().map(row).collect()
    }

    /// Rows of a field path and a text.
    pub fn pairs(self) -> Result<Vec<(FieldPath, String)>, ParseError> {
        let pair = |row: &Vec<String>| match row.as_slice() {
            [path, value] if !value.is_empty() => Ok((field_path(path)?, value.clone())),
            _ => Err(ParseError(format!(
                "each row needs two cells, a field and a value; write \"\" for an empty string and {ABSENT} for none"
            ))),
        };
        self.0.iter().map(pair).collect()
    }

    pub fn edits(self) -> Result<Edits, ParseError> {
        let edit =
            |(path, text): (FieldPath, String)| Ok((path.clone(), cell_value(&path, &text)?));
        self.pairs()?
            .into_iter()
            .map(edit)
            .collect::<Result<_, _>>()
            .map(Edits)
    }
}

impl Row {
    pub fn of(cells: impl IntoIterator<Item = (String, String)>) -> Self {
        Self(cells.into_iter().collect())
    }

    pub fn name(&self) -> &str {
        self.get("name").unwrap_or_default()
    }

    /// The same row under another name.
    pub fn renamed(&self, name: String) -> Self {
        let others = self
            .0
            .iter()
            .filter(|(column, _)| column != "name")
            .cloned();
        Self::of(others.chain([("name".to_owned(), name)]))
    }

    pub fn get(&self, column: &str) -> Option<&str> {
        self.0
            .iter()
            .find(|(name, _)| name == column)
            .map(|(_, cell)| cell.as_str())
    }

    pub fn is_yes(&self, column: &str) -> Result<Option<bool>, ParseError> {
        self.get(column)
            .map(|cell| {
                require_among("expected yes or no, not", cell, &["yes", "no"])
                    .map(|()| cell == "yes")
            })
            .transpose()
    }

    /// The comma-separated items of a cell.
    pub fn list(&self, column: &str) -> Vec<&str> {
        self.get(column).map(list).unwrap_or_default()
    }

    /// The resource columns with their quantities, except those in `taken`.
    pub fn resources(&self, taken: &[&str]) -> Result<Vec<(&str, &str)>, ParseError> {
        let cells = self
            .0
            .iter()
            .filter(|(column, _)| is_resource(column) && !taken.contains(&column.as_str()));
        cells
            .map(|(resource, amount)| {
                Ok(amount
                    .parse::<Quantity>()
                    .map(|_| (resource.as_str(), amount.as_str()))?)
            })
            .collect()
    }

    /// Refuses field paths in a row that does not become one object, where they would be ignored.
    pub fn refuse_paths(&self) -> Result<(), ParseError> {
        self.0
            .iter()
            .find(|(column, _)| is_path(column))
            .map_or(Ok(()), |(column, _)| {
                Err(ParseError(format!("unknown column `{column}`")))
            })
    }

    /// Sets the fields that the `aliases` stand for, then those of the columns that are field paths.
    pub fn fill(&self, object: &mut Value, aliases: &[(&str, &str)]) -> Result<(), ParseError> {
        let aliased = aliases
            .iter()
            .filter_map(|(column, path)| Some((*path, self.get(column)?)));
        let spelled = self
            .0
            .iter()
            .filter(|(column, _)| is_path(column))
            .map(|(path, cell)| (path.as_str(), cell.as_str()));
        for (path, cell) in aliased.chain(spelled) {
            let path = field_path(path)?;
            path.set(object, cell_value(&path, cell)?, &Scope::named("unscoped"))?;
        }
        Ok(())
    }
}

impl Edits {
    pub fn apply(&self, object: &mut Value, scope: &Scope) -> Result<(), PathError> {
        self.0
            .iter()
            .try_for_each(|(path, value)| path.set(object, value.clone(), scope))
    }
}

pub fn list(text: &str) -> Vec<&str> {
    text.split(',').map(str::trim).collect()
}

/// Whole numbers, `true` and `false`, and YAML in brackets, braces or quotes are typed. All else
/// is a string, so that `True` is a condition's status and `0.5` a quantity.
pub fn cell_value(path: &FieldPath, text: &str) -> Result<Value, ParseError> {
    let is_typed = !path.holds_text()
        && (text.parse::<i64>().is_ok()
            || text == "true"
            || text == "false"
            || text.starts_with(['[', '{']));
    match text {
        ABSENT => Ok(Value::Null),
        _ if is_typed || text.starts_with('"') => Ok(yaml::value(text)?),
        _ => Ok(json!(text)),
    }
}

/// `key=value, other=value` as a map.
pub fn labels(items: Vec<&str>) -> Result<Value, ParseError> {
    let label = |item: &str| {
        item.split_once('=')
            .map(|(key, value)| (key.to_owned(), json!(value)))
            .ok_or_else(|| ParseError(format!("`{item}` is not key=value")))
    };
    items
        .into_iter()
        .map(label)
        .collect::<Result<_, _>>()
        .map(Value::Object)
}

/// Parses `key=value:Effect`, whose result is valid both as a taint and as its toleration.
pub fn taints(items: Vec<&str>) -> Result<Value, ParseError> {
    let taint = |item: &str| {
        let parts = item
            .split_once('=')
            .and_then(|(key, rest)| Some((key, rest.split_once(':')?)));
        let (key, (value, effect)) =
            parts.ok_or_else(|| ParseError(format!("`{item}` is not key=value:Effect")))?;
        Ok(json!({"key": key, "value": value, "effect": effect}))
    };
    items.into_iter().map(taint).collect()
}
