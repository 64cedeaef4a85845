//! Keeps track of the Workloads whose charge depends on another object: on a claim's template and
//! devices, or on the slice that they replace.

use std::sync::Arc;

use super::CacheState;
use crate::{
    api::{PodSet, Workload, pod::PodView},
    integrations::slices,
    runtime::Key,
};

impl CacheState {
    pub(super) fn index_dependencies(&mut self, key: &Key, new: Option<&Arc<Workload>>) {
        let pair = |it: &Workload| Some((slices::replaced_key(it)?, key.clone()));
        if let Some(old) = self.workloads.get(key).and_then(|it| pair(&it.workload)) {
            self.replacements.remove(&old);
        }
        self.replacements.extend(new.and_then(|it| pair(it)));
        if self
            .context
            .config
            .resources
            .device_class_mappings
            .is_empty()
        {
            return;
        }
        let has_claims = |it: &PodSet| {
            it.template
                .decode::<PodView>()
                .is_ok_and(|it| !it.spec.resource_claims.is_empty())
        };
        self.with_claims.remove(key);
        if new.is_some_and(|it| !it.has_reservation() && it.spec.pod_sets.iter().any(has_claims)) {
            self.with_claims.insert(key.clone());
        }
    }

    pub(in crate::cache) fn refresh_claims(&mut self) {
        for key in self.with_claims.clone() {
            if !self.scheduler.is_assumed(&key) {
                self.update_workload(&key);
            }
        }
    }

    pub(super) fn refresh_replacements(&mut self, key: &Key) {
        let pairs = self.replacements.range((key.clone(), Key::new("", ""))..);
        let replacements = pairs.take_while(|it| it.0 == *key).map(|it| it.1.clone());
        for replacement in Vec::from_iter(replacements) {
            self.update_workload(&replacement);
        }
    }
}
