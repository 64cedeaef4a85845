//! The Kubernetes API as the harness sees it: plain JSON, so that no type is shared with an
//! implementation and no field is dropped on the way.

mod client;
mod credentials;
mod dialect;
mod discovery;
mod error;
pub mod kind;
pub(crate) mod kubeconfig;
mod object;
mod path;
mod request;
mod retry;
mod scope;

#[cfg(test)]
mod tests;

pub use client::Api;
pub use dialect::Dialect;
pub use error::ApiError;
pub use kind::Kind;
pub use object::{Object, items, label};
pub use path::{FieldPath, PathError, Segment, put, take};
pub use request::{Access, Change, Deletion, Filter, Listing, Write};
pub use scope::Scope;

/// Deeper than this, cohorts are taken to form a cycle.
pub const MAX_COHORT_DEPTH: usize = 16;
