//! Steps that create, change and delete an object of any kind.

use serde_json::{Value, json};

use super::{
    Args, Effect, ParseError, Parsed, StepDefinition, act,
    parse::{
        definition::when,
        documents::Documents,
        subject::{Subject, parse_kind},
        table::Edits,
    },
};
use crate::{
    client::{Access, Api, ApiError, Deletion, Filter, Write},
    world::{ScenarioCluster, StepError, World},
};
use kueue_conformance_checks::{
    Kind, Object, items,
    kind::{self, Isolation},
    put,
};

pub fn definitions() -> Vec<StepDefinition> {
    vec![
        when(
            "this is created[ on worker {name}]:",
            "The YAML in the doc string, for what no table can say. It needs no `apiVersion`, unless the harness does not know its kind. `$(uid of {object})` and `$(name of {object})` are filled in.",
            |args| {
                let (worker, objects) = (args.worker()?, Documents::parse(args)?);
                create_all(worker, objects, args)
            },
        ),
        when(
            "there is no <LocalQueue|ClusterQueue|Cohort|ResourceFlavor|Topology|AdmissionCheck|MultiKueueCluster|WorkloadPriorityClass|PriorityClass|RuntimeClass> {name}",
            "Does nothing, but lets other objects name one that no step creates.",
            |args| {
                let (kind, name) = (parse_kind(&args.text())?, args.text());
                if args.require_created(kind, &name).is_ok() {
                    return Err(ParseError(format!("an earlier step creates `{name}`")));
                }
                args.mentions.declare_missing(kind, &name);
                Ok(Effect::None)
            },
        ),
        when(
            "{object} is changed:",
            "Sets fields, from a table of path and value. Paths under `status` go to that subresource.",
            |args| {
                let change = Change::parse(args)?;
                act(async move |world| Ok(change.send(world).await??))
            },
        ),
        when(
            "{object} is <deactivated|reactivated>",
            "Sets `spec.active` of a Workload.",
            |args| {
                let (subject, active) = (args.subject()?, args.text() == "reactivated");
                let change = Change {
                    subject,
                    edits: Edits(vec![("spec.active".parse()?, json!(active))]),
                    how: Write::Replace,
                };
                act(async move |world| Ok(change.send(world).await??))
            },
        ),
        when(
            "{object} is deleted[<, leaving its dependents>]",
            "With background propagation, as kubectl does it, or else orphaning what it owns.",
            |args| {
                let subject = args.subject()?;
                let how = if args.optional_text().is_some() {
                    Deletion::Orphaning
                } else {
                    Deletion::Background
                };
                if subject.is_shared(args) {
                    args.needs.disrupts();
                }
                act(async move |world| {
                    let (scoped, objects) = subject.resolve(world).await?;
                    for object in objects {
                        scoped.delete(subject.kind, &object, how).await?;
                    }
                    Ok(())
                })
            },
        ),
        when(
            "the namespace has the labels {text}",
            "Adds labels, as `key=value, …`, to the scenario's namespace.",
            |args| {
                let labels = super::parse::table::labels(super::parse::table::list(&args.text()))?;
                args.needs.labels_namespace = true;
                act(async move |world| {
                    let patch =
                        json!({"metadata": {"name": world.scope.namespace(), "labels": labels}});
                    world
                        .main()?
                        .cluster
                        .api
                        .write(Write::MergePatch, kind::NAMESPACE, patch)
                        .await?;
                    Ok(())
                })
            },
        ),
    ]
}

pub fn create_all(
    worker: Option<String>,
    documents: impl Into<Documents>,
    args: &mut Args,
) -> Parsed {
    let documents = documents.into();
    for (kind, object) in &documents.objects {
        declare(args, *kind, object);
    }
    act(async move |world| {
        let scoped = world.cluster_of(worker.as_deref())?;
        for (kind, object) in documents.resolve(world).await? {
            scoped.discover(kind).await?;
            let created = scoped.create(kind, object).await?;
            if scoped.scope.is_whole_cluster() {
                take_effect(scoped, &created).await?;
            }
        }
        Ok(())
    })
}

async fn take_effect(scoped: &ScenarioCluster, object: &Value) -> Result<(), StepError> {
    scoped.cluster.wait_until_in_force(object).await?;
    discover_defined(scoped, object).await
}

/// Records the kind that an object defines, if it is a CRD. A controller may create objects of it.
pub async fn discover_defined(scoped: &ScenarioCluster, object: &Value) -> Result<(), StepError> {
    match defined_by(object) {
        Some(kind) => scoped.discover(kind).await,
        None => Ok(()),
    }
}

/// The kind that a CRD defines, in its storage version, unless the harness knows it.
fn defined_by(crd: &Value) -> Option<Kind> {
    let (spec, name) = (&crd["spec"], crd["spec"]["names"]["kind"].text());
    let stored = items(&spec["versions"])
        .iter()
        .find(|it| it["storage"] == true)?;
    let api_version = kind::api_version(spec["group"].text(), stored["name"].text());
    (crd["kind"] == kind::CRD.name && Kind::named(name).is_none())
        .then(|| Kind::discovered(name, &api_version))
}

/// Notes an object that a step creates, for later steps and for lint.
pub fn declare(args: &mut Args, kind: Kind, object: &Value) {
    args.writes(kind, object);
    args.mentions.discovered.extend(defined_by(object));
    // These objects affect other scenarios' namespaces too.
    args.needs.alone |= object["globalDefault"] == true || kind == kind::POLICY_BINDING;
}

pub struct Change {
    pub subject: Subject,
    edits: Edits,
    how: Write,
}

impl Change {
    pub fn parse(args: &mut Args) -> Result<Self, ParseError> {
        let (subject, edits) = (args.subject()?, args.table()?.edits()?);
        args.changes(subject.kind, &subject, &edits)?;
        if subject.is_shared(args) {
            args.needs.disrupts();
        }
        args.needs.alone |= edits
            .0
            .iter()
            .any(|(path, _)| path.root() == "globalDefault");
        let how =
            match edits
                .0
                .iter()
                .filter(|(path, _)| path.root() == "status")
                .count()
            {
                0 => Write::Replace,
                1 if is_nomination(&edits) => Write::Nominate,
                all if all == edits.0.len() => Write::ReplaceStatus,
                _ => return Err(ParseError(
                    "status and other fields are written separately, so change them in two steps"
                        .to_owned(),
                )),
            };
        Ok(Self {
            subject,
            edits,
            how,
        })
    }

    /// Applies the change. The inner result is the API server's answer.
    pub async fn send(&self, world: &World) -> Result<Result<(), ApiError>, StepError> {
        let (scoped, objects) = self.subject.resolve(world).await?;
        if scoped.scope.isolation(self.subject.kind) == Isolation::Shared {
            scoped.cluster.mark_dirty();
        }
        for object in objects {
            let change = |object: &mut Value| {
                self.edits.apply(object, &scoped.scope)?;
                stamp_conditions(object);
                Ok(())
            };
            if let Err(refusal) = scoped
                .edit_as(
                    &scoped.user(),
                    self.how,
                    self.subject.kind,
                    &object.key(),
                    change,
                )
                .await?
            {
                return Ok(Err(refusal));
            }
        }
        Ok(Ok(()))
    }
}

fn is_nomination(edits: &Edits) -> bool {
    matches!(&edits.0[..], [(path, _)] if path.to_string() == "status.nominatedClusterNames")
}

/// Fills in the fields of a condition that the API requires and that no scenario cares about.
fn stamp_conditions(object: &mut Value) {
    for condition in object
        .pointer_mut("/status/conditions")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        if condition["lastTransitionTime"].is_null() {
            put(
                condition,
                &["lastTransitionTime"],
                json!(crate::nodes::kubelet::now()),
            );
            put(condition, &["message"], json!(condition["message"].text()));
        }
    }
}

/// A client whose RBAC allows reading one kind in one namespace, and nothing else.
pub async fn reader_of(
    scoped: &ScenarioCluster,
    readable: Kind,
    namespace: &str,
) -> Result<Api, StepError> {
    let (name, cluster) = (format!("{}-reader", readable.plural), &scoped.cluster);
    let metadata = json!({"name": name, "namespace": namespace});
    scoped
        .ensure(kind::SERVICE_ACCOUNT, json!({ "metadata": metadata }))
        .await?;
    scoped.ensure(kind::ROLE, json!({"metadata": metadata, "rules": [{"apiGroups": [readable.group], "resources": [readable.plural], "verbs": ["get"]}]})).await?;
    let binding = json!({
        "metadata": metadata,
        "roleRef": {"apiGroup": kind::ROLE.group, "kind": kind::ROLE.name, "name": name},
        "subjects": [{"kind": kind::SERVICE_ACCOUNT.name, "name": name, "namespace": namespace}],
    });
    scoped.ensure(kind::ROLE_BINDING, binding).await?;
    let access = Access {
        token: cluster.api.token(namespace, &name).await?,
        ..cluster.access.clone()
    };
    let reader = cluster.api.with_access(&access).await?;
    match reader.list(kind::CLUSTER_QUEUE, &Filter::default()).await {
        Ok(_) => Err(StepError::failed(
            "a user who was given only LocalQueues cannot read ClusterQueues",
            "the manifests let that user read them",
        )),
        Err(error) if error.code() == Some(403) => Ok(reader),
        Err(error) => Err(error.into()),
    }
}
