//! Steps for namespaces, and for users with rights of their own.

use super::{
    Args, Parsed, StepDefinition, act,
    parse::{
        definition::{then, when},
        table,
    },
    poll, request,
};
use crate::world::{StepError, World};
use kueue_conformance_checks::{key::DEFAULT_NAMESPACE, kind, put};

pub fn definitions() -> Vec<StepDefinition> {
    vec![
        when(
            "these namespaces[ on worker {name}]:",
            "Columns: name, labels (`key=value, …`). Steps call an object in one `NAMESPACE/NAME`.",
            namespaces,
        ),
        when(
            "the user is {name}[ in the group(s) {text}]",
            "The steps that follow create, apply, change and delete objects with that user's rights.",
            |args| {
                let (name, groups) = (args.text(), args.optional_text());
                let groups = Vec::from_iter(
                    groups
                        .iter()
                        .flat_map(|it| table::list(it))
                        .map(str::to_owned),
                );
                args.needs.own_cluster();
                act(async move |world| Ok(world.main()?.act_as(Some((&name, &groups))).await?))
            },
        ),
        when(
            "the user is the administrator",
            "As at the start of a scenario.",
            |_| act(async |world| Ok(world.main()?.act_as(None).await?)),
        ),
        then(
            "the user <may|may not> <get|list|watch|create|update|patch|delete> the kind {name}[ in the namespace {name}]",
            "Asks the API server, as `kubectl auth can-i` does.",
            may,
        ),
    ]
}

fn namespaces(args: &mut Args) -> Parsed {
    let (worker, mut namespaces) = (args.worker()?, Vec::new());
    args.needs.own_cluster();
    for row in args.table()?.rows(&["name", "labels"])? {
        row.refuse_paths()?;
        args.creates(kind::NAMESPACE, row.name());
        namespaces.push((row.name().to_owned(), table::labels(row.list("labels"))?));
    }
    act(async move |world| {
        let scoped = world.cluster_of(worker.as_deref())?;
        for (name, labels) in &namespaces {
            let mut namespace = scoped.cluster.namespace_object(name);
            for (key, value) in labels.as_object().into_iter().flatten() {
                put(&mut namespace, &["metadata", "labels", key], value.clone());
            }
            scoped.apply(Some(kind::NAMESPACE), namespace).await?;
        }
        Ok(())
    })
}

fn may(args: &mut Args) -> Parsed {
    let (modal, verb, kind) = (args.text(), args.text(), args.text());
    let (kind, namespace) = (args.kind(&kind)?, args.optional_text());
    if let Some(namespace) = namespace.as_ref().filter(|it| *it != DEFAULT_NAMESPACE) {
        args.require_created(kind::NAMESPACE, namespace)?;
    }
    let is_allowed = modal == "may";
    let check = async move |world: &mut World| {
        let scoped = world.main()?;
        // A probe takes longer than the API server needs to see a new role.
        world.probe(scoped).await?;
        let namespace = namespace.as_deref().unwrap_or(scoped.scope.namespace());
        if scoped.user().may(&verb, kind, namespace).await? == is_allowed {
            return Ok(());
        }
        let expected = format!("the user {modal} {verb} the kind {}", kind.name);
        Err(StepError::failed(
            expected,
            if is_allowed {
                "it is forbidden"
            } else {
                "it is allowed"
            },
        ))
    };
    if is_allowed {
        poll(check)
    } else {
        request(check)
    }
}
