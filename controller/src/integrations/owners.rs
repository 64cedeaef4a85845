//! Follows controlling owner references, through every kind whose integration has a `parent`.

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, api::ObjectMeta};

use super::{Integration, QueuedJob, pod::Pod};
use crate::{
    api::Workload,
    config::Configuration,
    context::{Context, Stores},
    runtime::{Key, Object, WriteError},
};

/// Owner references may form a cycle, so a walk ends after this many.
const MAX_ANCESTORS: usize = 10;

/// A job of any kind, as the objects that it owns see it.
pub trait ParentJob: Send + Sync {
    fn metadata(&self) -> &ObjectMeta;

    fn is_managed(&self, stores: &Stores, config: &Configuration) -> bool;

    /// The job's own Workload, if it exists.
    fn workload(&self, stores: &Stores) -> Option<Arc<Workload>>;

    /// See [`QueuedJob::selects`].
    fn selects_pod(&self, pod: &Pod) -> bool;
}

impl<J: QueuedJob> ParentJob for J {
    fn metadata(&self) -> &ObjectMeta {
        self.primary().meta()
    }

    fn is_managed(&self, stores: &Stores, config: &Configuration) -> bool {
        super::is_managed(self.primary(), stores, config)
    }

    fn workload(&self, stores: &Stores) -> Option<Arc<Workload>> {
        let workload = stores.workloads.get(&self.workload_key());
        workload.filter(|workload| self.may_own(workload))
    }

    fn selects_pod(&self, pod: &Pod) -> bool {
        self.selects(pod)
    }
}

/// How to find a parent of one kind.
pub struct ParentKind {
    find: fn(&Stores, &Key) -> Option<Arc<dyn ParentJob>>,
    refresh: for<'a> fn(&'a Context, &'a Key) -> BoxFuture<'a, Result<bool, WriteError>>,
}

impl ParentKind {
    pub fn of<J: QueuedJob + Object>() -> Self {
        Self {
            find: |stores, key| Some(stores.of::<J>().get(key)?),
            refresh: |context, key| {
                async move { context.writer.refresh(&context.stores.of::<J>(), key).await }.boxed()
            },
        }
    }
}

pub fn controller_of(object: &ObjectMeta) -> Option<&OwnerReference> {
    let mut owners = object.owner_references.iter().flatten();
    owners.find(|owner| owner.controller == Some(true))
}

/// A reference to a controlling owner whose kind can be a parent.
struct ParentReference {
    integration: &'static Integration,
    kind: &'static ParentKind,
    key: Key,
    uid: String,
}

impl ParentReference {
    fn of(object: &ObjectMeta) -> Option<Self> {
        let owner = controller_of(object)?;
        let integration = Integration::of_owner(owner)?;
        Some(Self {
            integration,
            kind: integration.parent.as_ref()?,
            key: Key::new(object.namespace.as_deref()?, &owner.name),
            uid: owner.uid.clone(),
        })
    }

    fn resolve(&self, stores: &Stores) -> Option<Ancestor> {
        let job = (self.kind.find)(stores, &self.key)?;
        let integration = self.integration;
        (job.metadata().uid.as_ref() == Some(&self.uid)).then_some(Ancestor { integration, job })
    }
}

/// A job that owns an object, directly or through other jobs.
pub struct Ancestor {
    integration: &'static Integration,
    pub job: Arc<dyn ParentJob>,
}

impl Ancestor {
    fn is_managed(&self, stores: &Stores, config: &Configuration) -> bool {
        self.integration.is_enabled(config) && self.job.is_managed(stores, config)
    }
}

/// The jobs above an object, nearest first.
pub fn ancestors<'a>(
    object: &ObjectMeta,
    stores: &'a Stores,
) -> impl Iterator<Item = Ancestor> + use<'a> {
    let parent_of = move |object: &ObjectMeta| ParentReference::of(object)?.resolve(stores);
    std::iter::successors(parent_of(object), move |it| parent_of(it.job.metadata()))
        .take(MAX_ANCESTORS)
}

/// The topmost managed job above an object. Its Workload covers everything below it.
pub fn managed_ancestor(
    object: &ObjectMeta,
    stores: &Stores,
    config: &Configuration,
) -> Option<Arc<dyn ParentJob>> {
    let managed = ancestors(object, stores).filter(|it| it.is_managed(stores, config));
    Some(managed.last()?.job)
}

/// Whether a managed job is above a new object. An owner may be too new for its store, so one that
/// is missing there is read from the API server.
pub async fn has_managed_ancestor(object: &ObjectMeta, context: &Context) -> Result<bool, String> {
    let Context { stores, config, .. } = context;
    let mut next = ParentReference::of(object);
    for _ in 0..MAX_ANCESTORS {
        let Some(reference) = next.filter(|it| it.integration.is_enabled(config)) else {
            break;
        };
        if reference.resolve(stores).is_none() {
            let (kind, key) = (&reference.integration.kind.kind, &reference.key);
            let refreshed = (reference.kind.refresh)(context, key).await;
            refreshed.map_err(|error| format!("cannot read {kind} {key}: {error}"))?;
        }
        let Some(ancestor) = reference.resolve(stores) else {
            break;
        };
        if ancestor.is_managed(stores, config) {
            return Ok(true);
        }
        next = ParentReference::of(ancestor.job.metadata());
    }
    Ok(false)
}
