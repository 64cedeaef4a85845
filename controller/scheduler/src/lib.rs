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
mod cycle;
mod fair_preemption;
mod flavors;
mod history;
mod key;
mod model;
mod order;
mod pending_queue;
mod placement;
mod policy;
mod preemption;
mod quantity;
mod scheduler;
mod share;
#[cfg(test)]
mod tests;
mod tree;

pub use key::Key;
pub use model::*;
pub use placement::{Flavor, Placement, Requirement, Taint, Toleration};
pub use policy::*;
pub use quantity::{InvalidQuantity, Quantity, ResourceList};
pub use scheduler::Scheduler;
