//! Keeps the finalizer on a deleted ResourceFlavor or AdmissionCheck until no ClusterQueue names
//! it.

use std::{sync::Arc, time::Duration};

use crate::{
    api::{ClusterQueueSpec, names::IN_USE_FINALIZER},
    context::Context,
    runtime::{Key, Object, Store, WorkQueue, WriteError},
};

type Names = fn(&ClusterQueueSpec) -> Vec<&str>;

pub async fn run(context: Arc<Context>) {
    let stores = &context.stores;
    tokio::join!(
        protect(&context, &stores.flavors, |queue| queue
            .flavor_names()
            .collect()),
        protect(&context, &stores.admission_checks, |queue| queue
            .check_rules()
            .iter()
            .map(|rule| rule.name.as_str())
            .collect()),
    );
}

async fn protect<K: Object>(context: &Context, store: &Store<K>, named_by: Names) {
    let queue = WorkQueue::default();
    let enqueuer = queue.clone();
    store.subscribe(move |key, _, _| enqueuer.add(key.clone()));
    let enqueuer = queue.clone();
    context.stores.cluster_queues.subscribe(move |_, old, new| {
        if let Some(old) = old.filter(|old| new.is_none_or(|new| new.spec != old.spec)) {
            named_by(&old.spec)
                .into_iter()
                .for_each(|name| enqueuer.add(Key::cluster(name)));
        }
    });
    let kind = K::kind(&());
    let concurrency = context
        .config
        .controller
        .concurrency(&format!("{kind}.{}", K::group(&())), 2);
    queue
        .run(&kind, concurrency, |key| {
            reconcile(context, store, named_by, key)
        })
        .await;
}

async fn reconcile<K: Object>(
    context: &Context,
    store: &Store<K>,
    named_by: Names,
    key: Key,
) -> Result<Option<Duration>, WriteError> {
    let Some(object) = store.get(&key) else {
        return Ok(None);
    };
    let is_deleted = object.meta().deletion_timestamp.is_some();
    let is_named = || {
        context
            .stores
            .cluster_queues
            .all()
            .iter()
            .any(|queue| named_by(&queue.spec).contains(&&*key.name))
    };
    if !is_deleted || !is_named() {
        context
            .writer
            .set_finalizer(store, &object, IN_USE_FINALIZER, !is_deleted)
            .await?;
    }
    Ok(None)
}
