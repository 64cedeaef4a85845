//! Keeps the finalizer on a deleted ResourceFlavor, AdmissionCheck or Topology until no other object
//! names it.

use std::{sync::Arc, time::Duration};

use crate::{
    api::names::IN_USE_FINALIZER,
    context::Context,
    runtime::{Key, Object, Store, WorkQueue, WriteError},
};

/// The objects that may name others, and the names in one of them.
type Users<'a, U> = (&'a Store<U>, fn(&U) -> Vec<&str>);

pub async fn run(context: Arc<Context>) {
    let stores = &context.stores;
    let queues = &stores.cluster_queues;
    tokio::join!(
        protect(
            &context,
            &stores.flavors,
            (queues, |it| it.spec.flavor_names().collect())
        ),
        protect(
            &context,
            &stores.admission_checks,
            (queues, |it| {
                it.spec
                    .check_rules()
                    .iter()
                    .map(|rule| &*rule.name)
                    .collect()
            })
        ),
        protect(
            &context,
            &stores.topologies,
            (&stores.flavors, |it| {
                Vec::from_iter(it.spec.topology_name.as_deref())
            })
        ),
    );
}

async fn protect<K: Object, U: Object>(context: &Context, store: &Store<K>, users: Users<'_, U>) {
    let queue = WorkQueue::default();
    let enqueuer = queue.clone();
    store.subscribe(move |key, _, _| enqueuer.add(key.clone()));
    let (enqueuer, named_by) = (queue.clone(), users.1);
    users.0.subscribe(move |_, old, new| {
        let [before, after] = [old, new].map(|it| it.map(|it| named_by(it)).unwrap_or_default());
        let dropped = before.into_iter().filter(|name| !after.contains(name));
        dropped.for_each(|name| enqueuer.add(Key::cluster(name)));
    });
    let kind = K::kind(&());
    let concurrency = context
        .config
        .controller
        .concurrency(&format!("{kind}.{}", K::group(&())), 2);
    queue
        .run(&kind, concurrency, |key| {
            reconcile(context, store, users, key)
        })
        .await;
}

async fn reconcile<K: Object, U: Object>(
    context: &Context,
    store: &Store<K>,
    (users, named_by): Users<'_, U>,
    key: Key,
) -> Result<Option<Duration>, WriteError> {
    let Some(object) = store.get(&key) else {
        return Ok(None);
    };
    let is_deleted = object.meta().deletion_timestamp.is_some();
    let is_named = || {
        users
            .all()
            .iter()
            .any(|it| named_by(it).contains(&&*key.name))
    };
    if !is_deleted || !is_named() {
        context
            .writer
            .set_finalizer(store, &object, IN_USE_FINALIZER, !is_deleted)
            .await?;
    }
    Ok(None)
}
