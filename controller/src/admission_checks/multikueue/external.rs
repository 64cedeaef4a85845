//! The jobs of the kinds in `multiKueue.externalFrameworks`. Their own controllers make, start and
//! finish their Workloads.

use std::sync::Arc;

use kube::{
    Client,
    api::{ApiResource, GroupVersionKind, ObjectMeta, TypeMeta},
    discovery::pinned_kind,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::adapter::{Adapter, AdapterOf, DispatchedJob};
use crate::runtime::{Store, custom_resource, patch};

#[derive(Clone, Debug, Deserialize, Serialize)]
struct ExternalJob {
    /// A list of custom resources has these in each item too.
    #[serde(flatten)]
    types: TypeMeta,
    metadata: ObjectMeta,
    #[serde(default)]
    spec: Value,
    #[serde(default, skip_serializing)]
    status: Option<Value>,
}

// No request uses these names: each is sent for the adapter's kind.
custom_resource!(
    ExternalJob,
    "",
    "v1",
    "externaljobs",
    NamespaceResourceScope
);

/// `name` is `Kind.version.group`. While the kind is not served, its plural is taken to be regular.
pub async fn adapter(client: &Client, name: &str) -> Box<dyn Adapter> {
    let mut parts = name.splitn(3, '.');
    let [kind, version, group] = [(); 3].map(|()| parts.next().unwrap_or_default());
    let kind = GroupVersionKind::gvk(group, version, kind);
    let served = pinned_kind(client, &kind).await.map(|(served, _)| served);
    Box::new(AdapterOf::<ExternalJob> {
        kind: Arc::new(served.unwrap_or_else(|_| ApiResource::from_gvk(&kind))),
        is_external: true,
        store: Store::default(),
    })
}

impl DispatchedJob for ExternalJob {
    type Stored = Self;

    fn managed_by(job: &Self) -> Option<&str> {
        job.spec["managedBy"].as_str()
    }

    fn has_active_pods(_: &Self) -> bool {
        false
    }

    fn is_suspended(&self) -> bool {
        self.spec["suspend"] == true
    }

    fn is_finished(&self) -> bool {
        false
    }

    fn for_worker(&self, metadata: ObjectMeta) -> Self {
        let mut spec = self.spec.clone();
        json_patch::merge(&mut spec, &json!({"managedBy": null}));
        Self {
            types: self.types.clone(),
            metadata,
            spec,
            status: None,
        }
    }

    fn status_patch(&self, remote: Option<&Self>, _: bool) -> Option<Value> {
        let (old, new) = (
            self.status.clone().unwrap_or(json!({})),
            remote?.status.as_ref()?,
        );
        (old != *new).then(|| patch::status(&old, new))
    }
}
