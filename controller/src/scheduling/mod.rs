//! Decides who gets quota. Plain data and functions: no client, no async, no clock.
//!
//! ```text
//! Scheduler ── per ClusterQueue: a Line of waiting Workloads, and those that hold quota
//!     │
//!     ├─ QuotaTree   quota and usage of queues and cohorts
//!     ├─ History     who has preempted whom, so that preemption ends
//!     └─ a pass      takes the head of each line ─► flavors ─► preemption ─► Verdict
//! ```
//!
//! The caller reports every change, calls [`Scheduler::run`], and carries out the verdicts.

mod classic_preemption;
mod fair_preemption;
mod flavors;
mod history;
mod line;
mod model;
mod order;
mod pass;
mod placement;
mod preemption;
mod scheduler;
mod share;
#[cfg(test)]
mod tests;
mod tree;

pub use model::*;
pub use placement::{Flavor, Placement, Requirement, Toleration};
pub use scheduler::Scheduler;
