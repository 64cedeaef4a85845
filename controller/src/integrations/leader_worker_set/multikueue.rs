//! How MultiKueue copies a LeaderWorkerSet to a worker.
//!
//! The kind has no `managedBy`. So its operator also works on the manager, where it keeps the status,
//! and where the pods stay gated.

use kube::{ResourceExt, api::ObjectMeta};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use super::{LeaderWorkerSet, origin_uid};
use crate::{admission_checks::multikueue::DispatchedJob, api::names, runtime::Key};

/// The generation of the original that a copy was last made from.
const GENERATION_ANNOTATION: &str = "kueue-conformance/origin-generation";

/// A LeaderWorkerSet with all of its spec.
#[derive(Clone, Debug, Default, Deserialize, kube::Resource)]
#[resource(inherit = LeaderWorkerSet)]
#[serde(default)]
pub struct FullSet {
    metadata: ObjectMeta,
    spec: Value,
}

impl Serialize for FullSet {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        use kube::Resource;
        let (api_version, kind) = (Self::api_version(&()), Self::kind(&()));
        json!({"apiVersion": api_version, "kind": kind, "metadata": self.metadata, "spec": self.spec}).serialize(to)
    }
}

impl DispatchedJob for FullSet {
    type Stored = LeaderWorkerSet;

    const HAS_GROUPS: bool = true;

    fn managed_by(_: &LeaderWorkerSet) -> Option<&str> {
        Some(names::MULTIKUEUE_CONTROLLER)
    }

    fn groups(set: &LeaderWorkerSet) -> Vec<Key> {
        super::GroupOwner::workloads(set)
    }

    fn workloads(&self) -> Vec<Key> {
        let mut set = LeaderWorkerSet {
            metadata: self.metadata.clone(),
            ..LeaderWorkerSet::default()
        };
        set.spec.replicas = self.spec["replicas"]
            .as_i64()
            .and_then(|it| it.try_into().ok());
        // A copy that is scaled to zero must still be found, to be deleted.
        (0..set.groups().max(1))
            .map(|index| set.workload(index))
            .collect()
    }

    fn is_outdated(&self, original: &LeaderWorkerSet) -> bool {
        let copied = self
            .annotations()
            .get(GENERATION_ANNOTATION)
            .and_then(|it| it.parse().ok());
        origin_uid(&self.metadata) == original.metadata.uid.as_deref()
            && copied < original.metadata.generation
    }

    fn has_active_pods(_: &LeaderWorkerSet) -> bool {
        false
    }

    fn is_suspended(&self) -> bool {
        false
    }

    fn is_finished(&self) -> bool {
        false
    }

    fn for_worker(&self, metadata: ObjectMeta) -> Self {
        let mut copy = Self {
            metadata,
            spec: self.spec.clone(),
        };
        let marks = [
            (
                names::MULTIKUEUE_ORIGIN_UID_ANNOTATION,
                self.uid().unwrap_or_default(),
            ),
            (
                GENERATION_ANNOTATION,
                self.metadata.generation.unwrap_or(0).to_string(),
            ),
        ];
        copy.annotations_mut()
            .extend(marks.map(|(key, value)| (key.to_owned(), value)));
        copy
    }

    fn status_patch(&self, _: Option<&Self>, _: bool) -> Option<Value> {
        None
    }
}
