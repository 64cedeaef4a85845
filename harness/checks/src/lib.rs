//! Judges a recorded history of Kubernetes objects. It has no client and nothing async.

#![warn(missing_docs)]

pub mod defect;
pub mod history;
pub mod invariants;
pub mod job_kind;
pub mod kind;
pub mod kubernetes;
pub mod liveness;
mod object;
mod path;
pub mod quantity;
mod scope;
pub mod timeline;

pub use job_kind::JobKind;
pub use kind::Kind;
pub use object::{Object, items, label};
pub use path::{FieldPath, PathError, Segment, put, select, take};
pub use scope::Scope;

/// Deeper than this, cohorts are taken to form a cycle.
pub const MAX_COHORT_DEPTH: usize = 16;

/// A duration in words, to the millisecond.
pub fn describe_duration(duration: std::time::Duration) -> String {
    let millis = u64::try_from(duration.as_millis()).unwrap_or(u64::MAX);
    humantime::format_duration(std::time::Duration::from_millis(millis)).to_string()
}
