//! The Kubernetes API as the harness sees it: plain JSON, so that no type is shared with an
//! implementation and no field is dropped on the way.

mod client;
mod dialect;
pub mod kind;
mod object;
mod path;
mod scope;

pub use client::{Access, Api, ApiError, Change, Deletion, Filter, Listing, Write};
pub use dialect::Dialect;
pub use kind::Kind;
pub use object::{Object, items, label};
pub use path::{FieldPath, PathError, put, take};
pub use scope::Scope;
