//! Follows controlling owner references, through every kind whose integration has a `parent` and
//! up to a kind in `integrations.externalFrameworks`.

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};
use k8s_openapi::{
    api::{
        apps::v1::{Deployment, ReplicaSet, StatefulSet},
        core::v1,
    },
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::{Resource, api::ObjectMeta, core::PartialObjectMeta};

use super::{Integration, QueuedJob, custom, leader_worker_set::LeaderWorkerSet, pod::Pod, slices};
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
        if J::CAN_BE_ELASTIC && slices::is_elastic(self.primary().meta()) {
            return slices::current(&slices::of(self.primary(), stores)).cloned();
        }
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
    pub fn of<J: ParentJob + Object>() -> Self {
        Self {
            find: |stores, key| Some(stores.of::<J>().get(key)?),
            refresh: |context, key| {
                async move { context.writer.refresh(&context.stores.of::<J>(), key).await }.boxed()
            },
        }
    }
}

pub fn is_of_kind(owner: &OwnerReference, kind: &kube::api::ApiResource) -> bool {
    kind.kind == owner.kind && kind.api_version == owner.api_version
}

pub fn controller_of(object: &ObjectMeta) -> Option<&OwnerReference> {
    let mut owners = object.owner_references.iter().flatten();
    owners.find(|owner| owner.controller == Some(true))
}

/// A job of an external framework. It counts as queued while it has a Workload, so the manager
/// needs no right to read its kind.
struct ExternalJob(ObjectMeta, Arc<Workload>);

impl ParentJob for ExternalJob {
    fn metadata(&self) -> &ObjectMeta {
        &self.0
    }

    fn is_managed(&self, _: &Stores, _: &Configuration) -> bool {
        true
    }

    fn workload(&self, _: &Stores) -> Option<Arc<Workload>> {
        Some(self.1.clone())
    }

    fn selects_pod(&self, _: &Pod) -> bool {
        true
    }
}

/// A job that owns an object, directly or through other jobs.
pub struct Ancestor {
    is_enabled: bool,
    pub job: Arc<dyn ParentJob>,
}

impl Ancestor {
    /// The object's controlling owner, if the stores have it.
    fn of(object: &ObjectMeta, stores: &Stores, config: &Configuration) -> Option<Self> {
        let (owner, namespace) = (controller_of(object)?, object.namespace.as_deref()?);
        if config.integrations.is_external(owner) {
            let mut workloads = stores.workloads.in_namespace(namespace);
            workloads.retain(|it| it.owner().is_some_and(|it| it.uid == owner.uid));
            let workload = workloads.into_iter().min_by_key(|it| it.is_finished())?;
            return Some(Self {
                is_enabled: true,
                job: Arc::new(ExternalJob(ObjectMeta::default(), workload)),
            });
        }
        let integration = Integration::of_owner(owner)?;
        let job = (integration.parent.as_ref()?.find)(stores, &Key::new(namespace, &owner.name))?;
        let is_enabled = integration.is_enabled(config);
        (job.metadata().uid.as_ref() == Some(&owner.uid)).then_some(Self { is_enabled, job })
    }

    fn is_managed(&self, stores: &Stores, config: &Configuration) -> bool {
        self.is_enabled && self.job.is_managed(stores, config)
    }
}

/// The jobs above an object, nearest first.
pub fn ancestors<'a>(
    object: &ObjectMeta,
    stores: &'a Stores,
    config: &'a Configuration,
) -> impl Iterator<Item = Ancestor> + use<'a> {
    let parent_of = move |object: &ObjectMeta| Ancestor::of(object, stores, config);
    std::iter::successors(parent_of(object), move |it| parent_of(it.job.metadata()))
        .take(MAX_ANCESTORS)
}

/// The topmost managed job above an object. Its Workload covers everything below it.
pub fn managed_ancestor(
    object: &ObjectMeta,
    stores: &Stores,
    config: &Configuration,
) -> Option<Arc<dyn ParentJob>> {
    let managed = ancestors(object, stores, config).filter(|it| it.is_managed(stores, config));
    Some(managed.last()?.job)
}

/// Whether a managed job is above an object. An owner may be too new for its store, so one that is
/// missing there is read from the API server.
pub async fn has_managed_ancestor(
    object: &ObjectMeta,
    context: &Context,
) -> Result<bool, WriteError> {
    let Context { stores, config, .. } = context;
    let (mut below, namespace) = (None, object.namespace.as_deref().unwrap_or_default());
    for _ in 0..MAX_ANCESTORS {
        let object = below.as_ref().unwrap_or(object);
        let Some(owner) = controller_of(object) else {
            break;
        };
        let key = Key::new(namespace, &owner.name);
        let enabled = Integration::of_owner(owner).filter(|it| it.is_enabled(config));
        if let Some(kind) = enabled
            .and_then(|it| it.parent.as_ref())
            .filter(|_| Ancestor::of(object, stores, config).is_none())
        {
            (kind.refresh)(context, &key).await?;
        }
        let above = match Ancestor::of(object, stores, config) {
            Some(ancestor) if ancestor.is_managed(stores, config) => return Ok(true),
            Some(ancestor) => Some(ancestor.job.metadata().clone()),
            None => read_wrapped(owner, &key, context).await?,
        };
        let Some(above) = above else { break };
        below = Some(above);
    }
    Ok(false)
}

/// [`has_managed_ancestor`], for a webhook.
pub async fn is_child(object: &ObjectMeta, context: &Context) -> Result<bool, String> {
    (has_managed_ancestor(object, context).await)
        .map_err(|error| format!("cannot read the object's owners: {error}"))
}

/// Reads an owner that is no job, but may lie between one that wraps it and a pod.
async fn read_wrapped(
    owner: &OwnerReference,
    key: &Key,
    context: &Context,
) -> Result<Option<ObjectMeta>, WriteError> {
    async fn read<K: Object>(
        key: &Key,
        context: &Context,
    ) -> Result<Option<ObjectMeta>, WriteError> {
        Ok(context
            .writer
            .get::<PartialObjectMeta<K>>(key)
            .await?
            .map(|it| it.metadata))
    }
    let integrations = &context.config.integrations;
    if !integrations.lists(custom::APP_WRAPPER) && integrations.external_frameworks.is_empty() {
        return Ok(None);
    }
    let found = match (owner.api_version.as_str(), owner.kind.as_str()) {
        ("apps/v1", "ReplicaSet") => read::<ReplicaSet>(key, context).await?,
        ("apps/v1", "Deployment") => read::<Deployment>(key, context).await?,
        ("apps/v1", "StatefulSet") => read::<StatefulSet>(key, context).await?,
        ("v1", "Pod") => read::<v1::Pod>(key, context).await?,
        ("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet") => {
            read::<LeaderWorkerSet>(key, context).await?
        }
        _ => None,
    };
    Ok(found.filter(|it| it.uid.as_ref() == Some(&owner.uid)))
}
