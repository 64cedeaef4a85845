//! Steps that take the user's own files.

use serde_json::{Value, json};

use super::{
    Args, Effect, ParseError, Parsed, StepDefinition, act,
    objects::{declare, discover_defined},
    parse::definition::{given, when},
    queues::wait_until_seen,
};
use crate::{
    backend::user_objects::{remove_server_fields, sort_for_applying},
    implementation::settings,
    util::yaml,
};
use kueue_conformance_checks::{
    Kind, Object,
    kind::{self, Isolation},
    put, take,
};

pub fn definitions() -> Vec<StepDefinition> {
    vec![
        given(
            "the implementation is configured with the file {text}",
            "The settings of a `Configuration` in either API version, alone or in its ConfigMap. Addresses, certificates and leader election are not taken from it.",
            |args| {
                let path = args.path();
                let mut objects = yaml::objects_in(&path, &Default::default())?
                    .into_iter()
                    .flat_map(|(_, it)| it);
                let file = objects.find_map(|it| settings::configuration_of(&it));
                let file = file.ok_or_else(|| {
                    ParseError(format!("{} holds no Configuration", path.display()))
                })?;
                args.mentions.add_words(&file.to_string());
                args.needs.has_timers |= args.mentions.sets_timers();
                args.needs.own_cluster();
                settings::add(&mut args.needs.settings, &settings::of(file));
                Ok(Effect::None)
            },
        ),
        when(
            "the manifests {text} are applied[ in the namespace {name}][ on worker {name}]",
            "A file, folder, kustomization or chart, by its path from the feature file. Each object is applied as it is written, namespaces and CRDs first and jobs last. The namespace is for objects that name none.",
            apply,
        ),
    ]
}

fn apply(args: &mut Args) -> Parsed {
    let (path, namespace, worker) = (args.path(), args.optional_text(), args.worker()?);
    args.needs.own_cluster();
    let mut written = yaml::kubernetes_objects_in(&path)?;
    sort_for_applying(&mut written);
    let mut objects = Vec::new();
    for mut object in written {
        remove_server_fields(&mut object);
        args.mentions.add_words(&object.to_string());
        let kind = recorded_kind(args, &object)?;
        if kind.is_some_and(|it| it.isolation != Isolation::Namespaced) {
            take(&mut object, &["metadata", "namespace"]);
        } else if let ("", Some(namespace)) = (object.namespace(), &namespace) {
            put(&mut object, &["metadata", "namespace"], json!(namespace));
        }
        if let Some(kind) = kind {
            declare(args, kind, &object);
        }
        objects.push((kind, object));
    }
    args.needs.has_timers |= args.mentions.sets_timers();
    act(async move |world| {
        let scoped = world.cluster_of(worker.as_deref())?;
        for (kind, object) in &objects {
            scoped.apply(*kind, object.clone()).await?;
            discover_defined(scoped, object).await?;
            if let Some(queue @ (kind::CLUSTER_QUEUE | kind::LOCAL_QUEUE)) = kind
                && !object.name().is_empty()
            {
                wait_until_seen(world, scoped, *queue, &object.key()).await?;
            }
        }
        Ok(())
    })
}

/// Steps know kinds by their names, so one that has the name of another group's kind is not recorded.
fn recorded_kind(args: &mut Args, object: &Value) -> Result<Option<Kind>, ParseError> {
    let kind = args.kind_of(object)?;
    let group = Kind::discovered(kind.name, object["apiVersion"].text()).group;
    Ok((kind.group == group).then_some(kind))
}
