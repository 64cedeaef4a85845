//! Decides who gets quota. Plain data and functions: no client, no async, no clock.
//!
//! ```text
//! Scheduler ── per ClusterQueue: a Line of waiting Workloads, and those that hold quota
//!     │
//!     ├─ QuotaTree   quota and usage of queues and cohorts
//!     └─ a pass      takes the head of each line ─► flavors ─► preemption ─► Verdict
//! ```
//!
//! The caller reports every change, calls [`Scheduler::run`], and carries out the verdicts.

mod fair_preemption;
mod flavors;
mod line;
mod model;
mod pass;
mod placement;
mod preemption;
mod scheduler;
#[cfg(test)]
mod tests;
mod tree;

pub use model::*;
pub use placement::{Flavor, Placement, Requirement, Toleration};
pub use scheduler::Scheduler;
