//! The harness's Kubernetes client. It works on plain JSON, so that no type is shared with an
//! implementation and no field is dropped.

mod api;
mod credentials;
mod discovery;
mod error;
pub(crate) mod kubeconfig;
mod request;
mod retry;
pub(crate) mod schema;
mod versions;

#[cfg(test)]
mod tests;

pub use api::Api;
pub use error::ApiError;
pub use request::{Access, Change, Deletion, Filter, Listing, Write};
pub use versions::ApiVersions;
