//! Steps that use v1beta1. All other steps use v1beta2.

use serde_json::Value;

use super::{
    Args, ParseError, StepDefinition, act,
    objects::create_all,
    parse::{
        definition::{then, when},
        documents::Documents,
        fields::Fields,
        subject::Subject,
        table::Edits,
    },
    poll,
};
use crate::{client::Write, world::StepError};
use kueue_conformance_checks::{Kind, Object, kind::KUEUE};

pub fn definitions() -> Vec<StepDefinition> {
    vec![
        when(
            "this is created in v1beta1:",
            "The YAML in the doc string is sent in that version, untranslated.",
            |args| {
                let mut documents = Documents::parse(args)?;
                for (kind, _) in &mut documents.objects {
                    *kind = in_v1beta1(*kind)?;
                }
                create_all(None, documents, args)
            },
        ),
        when(
            "{object} is written back in v1beta1[< with:>]",
            "Reads it in that version and replaces it by what was read, after the changes in a table of path and value.",
            |args| {
                let (subject, kind) = subject(args)?;
                let edits = match args.optional_text() {
                    Some(_) => args.table()?.edits()?,
                    None => Edits::default(),
                };
                if edits.0.iter().any(|(path, _)| path.root() == "status") {
                    return Err(ParseError("this step does not write the status".to_owned()));
                }
                args.changes(kind, &subject, &edits)?;
                act(async move |world| {
                    let (scoped, objects) = subject.resolve(world).await?;
                    for object in objects {
                        let change = |object: &mut Value| Ok(edits.apply(object, &scoped.scope)?);
                        scoped
                            .edit(Write::Replace, kind, &object.key(), change)
                            .await??;
                    }
                    Ok(())
                })
            },
        ),
        then(
            "{object} reads in v1beta1:",
            "A table of field path and value, for the object as that version shows it.",
            |args| {
                let (subject, kind) = subject(args)?;
                let fields = Fields::parse(args, kind, &subject)?;
                poll(async move |world| {
                    let (scoped, objects) = subject.resolve(world).await?;
                    if fields.absences().is_some() {
                        world.probe(scoped).await?;
                    }
                    let mut older = Vec::new();
                    for object in &objects {
                        let api = &scoped.cluster.api;
                        older.extend(api.get(kind, object.namespace(), object.name()).await?);
                    }
                    let older: Vec<_> = older.iter().collect();
                    let expected = format!("{subject} reads {} in v1beta1", fields.wording);
                    subject
                        .check_each(&older, |object| fields.check(object, &scoped.scope))
                        .map_err(|seen| StepError::failed(expected, seen))
                })
            },
        ),
    ]
}

fn subject(args: &mut Args) -> Result<(Subject, Kind), ParseError> {
    let subject = args.subject()?;
    in_v1beta1(subject.kind).map(|kind| (subject, kind))
}

fn in_v1beta1(kind: Kind) -> Result<Kind, ParseError> {
    if kind.group != KUEUE {
        return Err(ParseError(format!(
            "a {} is not one of Kueue's kinds",
            kind.name
        )));
    }
    let version = "v1beta1";
    Ok(Kind { version, ..kind })
}
