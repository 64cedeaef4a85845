//! The keys of Kubernetes objects.

use kube::{Resource, api::ObjectMeta};

use super::Key;

pub fn key_of(object: &impl Resource) -> Key {
    key_of_metadata(object.meta())
}

fn key_of_metadata(metadata: &ObjectMeta) -> Key {
    Key::new(
        metadata.namespace.as_deref().unwrap_or_default(),
        metadata.name.as_deref().unwrap_or_default(),
    )
}
