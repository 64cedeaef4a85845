//! The objects in a doc string, which may hold `$(uid of OBJECT)` and `$(name of OBJECT)`.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{
    args::{Args, ParseError, mappings},
    subject::Subject,
};
use crate::{
    steps::lint::likely_typo_of,
    util::prometheus::pattern,
    world::{StepError, World},
};
use kueue_conformance_checks::{
    Kind, Object,
    kind::{self, Isolation},
    take,
};

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\((\w+) of ([^)\n]*)\)"));

/// Objects that a step writes.
#[derive(Default)]
pub struct Documents {
    pub objects: Vec<(Kind, Value)>,
    /// For each placeholder, the field of the metadata and whose it is.
    placeholders: Vec<(String, Subject)>,
}

impl From<Vec<(Kind, Value)>> for Documents {
    fn from(objects: Vec<(Kind, Value)>) -> Self {
        Self {
            objects,
            ..Self::default()
        }
    }
}

/// Stands for a placeholder while the YAML is parsed, since that may have quotes in it.
fn token(number: usize) -> String {
    format!("kueue-conformance-placeholder-{number}x")
}

impl Documents {
    pub fn parse(args: &mut Args) -> Result<Self, ParseError> {
        let (written, mut parsed) = (args.doc_string().unwrap_or_default(), Self::default());
        let mut text = written.clone();
        for (whole, [field, subject]) in PLACEHOLDER.captures_iter(&written).map(|it| it.extract())
        {
            super::args::require_among(
                "a placeholder gives the uid or name, not the",
                field,
                &["uid", "name"],
            )?;
            text = text.replace(whole, &token(parsed.placeholders.len()));
            (parsed.placeholders).push((field.to_owned(), Subject::parse(subject, args)?));
        }
        for mut object in mappings(&text)? {
            let kind = args.kind_of(&object)?;
            if object.name().is_empty() {
                return Err(ParseError(format!(
                    "the {} has no metadata.name",
                    kind.name
                )));
            }
            if kind.isolation == Isolation::Shared {
                args.needs.own_cluster();
            }
            if !args.needs.owns_cluster || kind.isolation != Isolation::Namespaced {
                take(&mut object, &["metadata", "namespace"]);
            }
            parsed.objects.push((kind, object));
        }
        Ok(parsed)
    }

    /// The objects with their placeholders filled in. It waits for the objects that those name.
    pub async fn resolve(&self, world: &World) -> Result<Vec<(Kind, Value)>, StepError> {
        let mut objects = self.objects.clone();
        for (number, (field, subject)) in self.placeholders.iter().enumerate() {
            let (_, found) = subject.resolve(world).await?;
            let value = found.first().map_or("", |it| it["metadata"][field].text());
            for (_, object) in &mut objects {
                replace_in(object, &token(number), value);
            }
        }
        Ok(objects)
    }
}

fn replace_in(value: &mut Value, token: &str, by: &str) {
    match value {
        Value::String(text) => *text = text.replace(token, by),
        Value::Array(items) => items.iter_mut().for_each(|it| replace_in(it, token, by)),
        Value::Object(fields) => fields.values_mut().for_each(|it| replace_in(it, token, by)),
        _ => {}
    }
}

impl Args<'_> {
    /// The kind of this name, among those of the harness and those that earlier steps have given.
    pub fn kind(&self, name: &str) -> Result<Kind, ParseError> {
        let discovered = self.mentions.discovered.iter().find(|it| it.name == name);
        discovered.map_or_else(|| super::subject::parse_kind(name), |it| Ok(*it))
    }

    /// The kind of an object. One that the harness does not know needs its `apiVersion`.
    pub fn kind_of(&mut self, object: &Value) -> Result<Kind, ParseError> {
        let (name, api_version) = (object["kind"].text(), object["apiVersion"].text());
        let error = match self.kind(name) {
            Ok(known) => return Ok(known),
            Err(error) => error,
        };
        let kind = Kind::discovered(name, api_version);
        let of_group = kind::all().iter().filter(|it| it.group == kind.group);
        let is_misspelt = likely_typo_of(name, of_group.map(|it| it.name)).is_some();
        if name.is_empty() || api_version.is_empty() || is_misspelt {
            return Err(error);
        }
        self.needs.own_cluster();
        self.mentions.discovered.push(kind);
        Ok(kind)
    }
}
