//! The machinery between the reconcilers and the API server, like controller-runtime in Go.
//!
//! - A [`Watch`] keeps a [`Store`] of one kind current, and the store's listeners add keys to a
//!   [`WorkQueue`], which calls a reconciler.
//! - The reconciler writes through the [`Writer`], which puts each response back into the store.
//!   The [`WriteFence`] lets writes through only while this replica is the leader.
//! - A [`Recorder`] sends Events in the background.
//! - [`kubeconfig`] builds the client, with `backoff` as its middleware. `decode` and `clamp` parse
//!   its responses.

mod backoff;
mod batching;
mod clamp;
mod decode;
mod events;
mod key;
pub mod kubeconfig;
pub mod patch;
mod queue;
mod store;
mod version;
mod watch;
mod write_fence;
mod writer;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use batching::pause_to_batch_responses;
pub use decode::{WithoutManagedFields, decode};
pub use events::{Event, Recorder};
pub use key::key_of;
pub use kueue_conformance_scheduler::Key;
pub use queue::WorkQueue;
pub use store::Store;
pub use version::{ServerVersion, Version};
pub use watch::Watch;
pub use write_fence::WriteFence;
pub use writer::{WriteError, Writer};

/// A kind of API object that can be watched and written.
pub trait Object:
    kube::Resource<DynamicType = ()> + serde::de::DeserializeOwned + Clone + Send + Sync + 'static
{
}

impl<K> Object for K where
    K: kube::Resource<DynamicType = ()>
        + serde::de::DeserializeOwned
        + Clone
        + Send
        + Sync
        + 'static
{
}

/// Makes a struct with the field `metadata` another project's kind of the same name.
macro_rules! custom_resource {
    ($name:ident, $group:expr, $version:literal, $plural:literal, $scope:ident) => {
        impl kube::Resource for $name {
            type DynamicType = ();
            type Scope = k8s_openapi::$scope;

            fn kind(_: &()) -> std::borrow::Cow<'_, str> {
                stringify!($name).into()
            }

            fn group(_: &()) -> std::borrow::Cow<'_, str> {
                $group.into()
            }

            fn version(_: &()) -> std::borrow::Cow<'_, str> {
                $version.into()
            }

            fn plural(_: &()) -> std::borrow::Cow<'_, str> {
                $plural.into()
            }

            fn meta(&self) -> &kube::api::ObjectMeta {
                &self.metadata
            }

            fn meta_mut(&mut self) -> &mut kube::api::ObjectMeta {
                &mut self.metadata
            }
        }
    };
}
pub(crate) use custom_resource;

/// Locks a mutex. Poisoning needs no handling, because a panic ends the manager.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
