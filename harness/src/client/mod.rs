//! The harness's Kubernetes client. It works on plain JSON, so that no type is shared with an
//! implementation and no field is dropped.

mod client;
mod credentials;
mod dialect;
mod discovery;
mod error;
pub(crate) mod kubeconfig;
mod request;
mod retry;
pub(crate) mod schema;

#[cfg(test)]
mod tests;

pub use client::Api;
pub use dialect::Dialect;
pub use error::ApiError;
pub use request::{Access, Change, Deletion, Filter, Listing, Write};
