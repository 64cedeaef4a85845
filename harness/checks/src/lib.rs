//! Checks a recorded history of Kubernetes objects against the Kueue API.
//!
//! [`invariants`] must hold at every write, and [`liveness`] says what must come true once a
//! cluster is left alone. Both read a [`history`], and know the queued kinds through [`job_kind`].
//! The crate has no client and nothing async, so a saved history can be checked again.

#![warn(missing_docs)]

pub mod defect;
pub mod history;
pub mod invariants;
pub mod job_kind;
pub mod key;
pub mod kind;
pub mod kubernetes;
pub mod liveness;
mod object;
mod oracle;
mod path;
mod pod;
pub mod quantity;
mod quota_tree;
mod scope;
pub mod selector;
pub mod slices;
pub mod timeline;
pub mod topology;
pub mod waiting;

pub use job_kind::JobKind;
pub use kind::Kind;
pub use object::{Object, items, label};
pub use path::{FieldPath, PathError, Segment, put, select, take};
pub use scope::Scope;

/// A chain of cohorts that is longer than this is taken to be a cycle.
pub const MAX_COHORT_DEPTH: usize = 16;

/// Formats a duration for a message, to the millisecond.
pub fn describe_duration(duration: std::time::Duration) -> String {
    let millis = u64::try_from(duration.as_millis()).unwrap_or(u64::MAX);
    humantime::format_duration(std::time::Duration::from_millis(millis)).to_string()
}
