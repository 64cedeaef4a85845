//! The nodes and pods of the whole cluster. They are watched only once some flavor has a topology,
//! or some job is elastic.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use kueue_conformance_scheduler::Name;
use tokio::sync::Notify;

use crate::{
    api::nodes::{AnyPod, Node},
    cache::{Cache, CacheState},
    context::Context,
    integrations::slices,
    runtime::{Key, Store, Watch, WorkQueue, key_of, lock},
};

#[derive(Clone, Default)]
pub struct NodeStores {
    pub nodes: Store<Node>,
    pub pods: Store<AnyPod>,
    indexes: Arc<Mutex<Indexes>>,
}

#[derive(Default)]
struct Indexes {
    /// Pairs of a host name and the name of its node. The two may differ.
    hostnames: BTreeSet<(Name, Name)>,
    /// Pairs of a Workload and the name of one of its pods.
    pods: BTreeSet<(Key, Name)>,
    /// The same for the pods of elastic jobs, by their first slice.
    elastic: BTreeSet<(Key, Name)>,
}

impl NodeStores {
    pub fn are_synced(&self) -> bool {
        self.nodes.is_synced() && self.pods.is_synced()
    }

    pub fn with_hostname(&self, hostname: &Name) -> Option<Arc<Node>> {
        let indexes = lock(&self.indexes);
        let from = indexes
            .hostnames
            .range((hostname.clone(), Name::default())..);
        let nodes = from
            .take_while(|it| it.0 == *hostname)
            .filter_map(|it| self.nodes.named(&it.1));
        // A new node may take a host name before the old one is deleted.
        nodes.max_by_key(|it| it.is_ready)
    }

    pub fn pods_of(&self, workload: &Key) -> Vec<Arc<AnyPod>> {
        self.indexed(&lock(&self.indexes).pods, workload)
    }

    pub fn pods_of_slices(&self, first: &Key) -> Vec<Arc<AnyPod>> {
        self.indexed(&lock(&self.indexes).elastic, first)
    }

    fn indexed(&self, index: &BTreeSet<(Key, Name)>, workload: &Key) -> Vec<Arc<AnyPod>> {
        let from = index.range((workload.clone(), Name::default())..);
        let own = from.take_while(|it| it.0 == *workload);
        own.filter_map(|it| self.pods.get(&workload.sibling(&it.1)))
            .collect()
    }

    /// Keeps the indexes current. `changed` gets each Workload with a pod that has changed, and
    /// whether it is a first slice.
    pub fn keep_indexes(&self, changed: impl Fn(&Key, bool) + Send + 'static) {
        let indexes = self.indexes.clone();
        self.nodes.subscribe(move |key, old, new| {
            let [old, new] = [old, new].map(|it| Some((it?.hostname()?.into(), key.name.clone())));
            let hostnames = &mut lock(&indexes).hostnames;
            old.iter().for_each(|it| _ = hostnames.remove(it));
            hostnames.extend(new);
        });
        let indexes = self.indexes.clone();
        self.pods.subscribe(move |key, old, new| {
            let Indexes { pods, elastic, .. } = &mut *lock(&indexes);
            let placed = [old, new]
                .map(|it| Some((it?.member.as_ref()?.workload.clone(), key.name.clone())));
            let sliced = [old, new]
                .map(|it| Some((it?.elastic.as_ref()?.first_slice.clone(), key.name.clone())));
            for (index, [old, new], is_slice) in [(pods, placed, false), (elastic, sliced, true)] {
                old.iter().for_each(|it| _ = index.remove(it));
                old.iter()
                    .chain(&new)
                    .for_each(|it| changed(&it.0, is_slice));
                index.extend(new);
            }
        });
    }
}

pub async fn run(context: Arc<Context>, cache: Cache, workloads: WorkQueue<Key>) {
    let (stores, is_needed) = (&context.stores, Arc::new(Notify::new()));
    let (needed, is_enabled) = (is_needed.clone(), context.config.gates.topology);
    stores.flavors.subscribe(move |_, _, flavor| {
        if is_enabled && flavor.is_some_and(|it| it.spec.topology_name.is_some()) {
            needed.notify_one();
        }
    });
    let needed = is_needed.clone();
    stores.workloads.subscribe(move |_, old, new| {
        if old.is_none() && new.is_some_and(|it| slices::is_elastic(&it.metadata)) {
            needed.notify_one();
        }
    });
    is_needed.notified().await;

    let (NodeStores { nodes, pods, .. }, queue) = (&stores.nodes, workloads.clone());
    let shared = context.clone();
    stores
        .nodes
        .keep_indexes(move |workload, is_slice| match is_slice {
            // The first slice itself may be gone.
            true => slices::named_like(workload, &shared.stores)
                .iter()
                .for_each(|it| queue.add(key_of(&**it))),
            false => queue.add(workload.clone()),
        });
    let shared = context.clone();
    nodes.subscribe(move |_, old, new| {
        let health = |node: Option<&Arc<Node>>| {
            node.map(|it| {
                (
                    it.hostname().map(Name::from),
                    it.is_ready,
                    it.taints.clone(),
                )
            })
        };
        if shared.stores.nodes.are_synced() && health(old) != health(new) {
            enqueue_on_node(
                &shared,
                old.into_iter().chain(new).filter_map(|it| it.hostname()),
                &workloads,
            );
        }
    });
    let announce = async {
        tokio::join!(nodes.synced(), pods.synced());
        cache.change(CacheState::nodes_synced);
    };
    tokio::join!(
        Watch::new(context.client.clone(), nodes.clone()).run(),
        Watch::new(context.client.clone(), pods.clone()).run(),
        announce
    );
}

fn enqueue_on_node<'a>(
    context: &Context,
    hostnames: impl Iterator<Item = &'a str>,
    queue: &WorkQueue<Key>,
) {
    let hostnames = BTreeSet::from_iter(hostnames);
    for workload in context
        .stores
        .workloads
        .all()
        .iter()
        .filter(|it| !it.is_finished())
    {
        let assignments = workload
            .reservation()
            .into_iter()
            .flat_map(|it| it.topology_assignments());
        if assignments
            .flat_map(|it| it.hostnames())
            .any(|it| hostnames.contains(&*it))
        {
            queue.add(key_of(&**workload));
        }
    }
}
