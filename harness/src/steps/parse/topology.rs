//! The levels and nodes of a fleet, and the table columns that ask for a topology.

use serde_json::{Map, Value, json};

use super::{
    args::{self, Args, ParseError},
    table::{self, Row},
};
use crate::nodes::fleet::LEVELS;
use kueue_conformance_checks::{kind, put};

/// The columns of a table of jobs or pods that [`annotate`] reads.
pub const COLUMNS: [&str; 3] = ["topology", "slices", "topology group"];

/// The label of a level, which is `block`, `rack`, `node` or a label with a prefix.
pub fn level(word: &str) -> Result<&str, ParseError> {
    if !word.contains('/') {
        args::require_among(
            "a level is block, rack, node or a label with a prefix, not",
            word,
            &LEVELS.map(|it| it.0),
        )?;
    }
    Ok(LEVELS
        .iter()
        .find(|it| it.0 == word)
        .map_or(word, |it| it.1))
}

/// Adds the annotations that a row's columns stand for to a pod or its template.
pub fn annotate(template: &mut Value, row: &Row) -> Result<(), ParseError> {
    let mut added = Map::new();
    let mut set = |name: &str, value: &str| {
        added.insert(format!("kueue.x-k8s.io/podset-{name}"), json!(value))
    };
    match row
        .get("topology")
        .map(|it| it.split_once(' ').unwrap_or((it, "")))
    {
        None => None,
        Some(("unconstrained", "")) => set("unconstrained-topology", "true"),
        Some((how @ ("required" | "preferred"), word)) => {
            set(&format!("{how}-topology"), level(word.trim())?)
        }
        Some(_) => {
            return Err(ParseError(
                "a topology is `required LEVEL`, `preferred LEVEL` or `unconstrained`".to_owned(),
            ));
        }
    };
    match row
        .list("slices")
        .into_iter()
        .map(slice)
        .collect::<Result<Vec<_>, _>>()?
        .as_slice()
    {
        [] => None,
        [(size, level)] => {
            set("slice-size", &size.to_string());
            set("slice-required-topology", level)
        }
        layers => {
            let layers = Value::from_iter(
                layers
                    .iter()
                    .map(|(size, level)| json!({"topology": level, "size": size})),
            );
            set("slice-required-topology-constraints", &layers.to_string())
        }
    };
    row.get("topology group")
        .map(|group| set("group-name", group));
    for (key, value) in added {
        put(template, &["metadata", "annotations", &key], value);
    }
    Ok(())
}

fn slice(text: &str) -> Result<(u32, &str), ParseError> {
    let parts = text.split_once(" per ");
    let (size, word) =
        parts.ok_or_else(|| ParseError(format!("`{text}` is not a slice such as `4 per rack`")))?;
    Ok((args::parse(size.trim())?, level(word.trim())?))
}

impl Args<'_> {
    /// Takes a list of nodes of a fleet. `r1-*` stands for all so far that start like that.
    pub fn nodes(&mut self) -> Result<Vec<String>, ParseError> {
        let (text, mut nodes) = (self.text(), Vec::new());
        for item in table::list(&text) {
            let matching = self.mentions.created_like(kind::NODE, item);
            if matching.is_empty() || !self.needs.has_fleet() {
                self.require_created(kind::NODE, item)?;
                return Err(ParseError(format!("`{item}` is not a node of a fleet")));
            }
            nodes.extend(matching);
        }
        Ok(nodes)
    }
}
