//! What the cache does about topologies and the list of nodes.

use kueue_conformance_scheduler::Scheduler;

use super::CacheState;
use crate::runtime::{Key, key_of};

impl CacheState {
    pub(in crate::cache) fn topology_changed(&mut self, key: &Key) {
        for flavor in self.context.stores.flavors.all() {
            if flavor.spec.topology_name.as_deref() == Some(&key.name) {
                self.flavor_changed(&key_of(&*flavor), Some(&flavor));
            }
        }
    }

    /// Queues the Workloads that have waited for the first list of nodes and pods.
    pub fn nodes_synced(&mut self) {
        self.refresh_namespace(None);
    }

    pub(in crate::cache) fn scheduler_mut(&mut self) -> &mut Scheduler {
        &mut self.scheduler
    }
}
