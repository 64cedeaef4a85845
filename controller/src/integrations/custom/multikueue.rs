//! How MultiKueue copies a custom resource to a worker, and its status back.

use kube::api::ObjectMeta;
use serde_json::{Value, json};

use super::{
    Body, Custom, KINDS,
    object::{remove, slot},
};
use crate::{admission_checks::multikueue::DispatchedJob, runtime::patch};

impl<const N: usize> DispatchedJob for Custom<N> {
    type Stored = Self;

    fn managed_by(job: &Self) -> Option<&str> {
        job.0.field(KINDS[N].managed_by).as_str()
    }

    fn has_active_pods(job: &Self) -> bool {
        (KINDS[N].state)(&job.0, &[]).is_active
    }

    fn is_suspended(&self) -> bool {
        KINDS[N].is_suspended(&self.0)
    }

    fn is_finished(&self) -> bool {
        (KINDS[N].state)(&self.0, &[]).end.is_some()
    }

    fn for_worker(&self, metadata: ObjectMeta) -> Self {
        let (kind, mut spec) = (&KINDS[N], self.0.spec.clone());
        *slot(&mut spec, kind.suspend) = json!(true);
        // If the job expired before its outcome was read, it would be run again.
        for pointer in [kind.managed_by].into_iter().chain(kind.expiry) {
            remove(&mut spec, pointer);
        }
        (kind.prepare_copy)(&mut spec);
        Self(Body {
            metadata,
            spec,
            status: Value::Null,
        })
    }

    fn status_patch(&self, remote: Option<&Self>, is_evicted: bool) -> Option<Value> {
        let is_starting = self.is_suspended() && !is_evicted;
        if self.is_finished() || remote.is_some_and(|it| is_starting && !it.is_finished()) {
            return None;
        }
        let or_empty = |status: Option<&Value>| {
            status
                .filter(|it| it.is_object())
                .cloned()
                .unwrap_or_else(|| json!({}))
        };
        let (old, new) = (
            or_empty(Some(&self.0.status)),
            or_empty(remote.map(|it| &it.0.status)),
        );
        (old != new).then(|| patch::status(&old, &new))
    }
}
