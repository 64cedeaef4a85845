//! Decides which Workloads get quota and which are preempted. The crate has no Kubernetes client,
//! no async code and no clock, so equal input always gives equal decisions.
//!
//! The caller reports every change of a queue, cohort, flavor or Workload to a [`Scheduler`], calls
//! [`Scheduler::run`], and writes the resulting decisions to the API server. A reservation is
//! *assumed*, and counts as usage, from the moment it is decided.
//!
//! The state is in six modules:
//!
//! - `scheduler` holds all of it, and tracks which cohort trees need a cycle. `queries` reads it.
//! - `pending_queue` orders the pending Workloads of one ClusterQueue.
//! - `tree` holds the quota and usage of queues and cohorts, and computes each one's `share`.
//! - `local_usage` has the past usage of LocalQueues, for admission fair sharing.
//! - `history` records past preemptions, so that they cannot repeat forever.
//! - `topology` holds the nodes, and places pods on them.
//!
//! A scheduling `cycle` then works on one tree:
//!
//! - It takes the head of each queue, and `flavors` computes an assignment for it among the flavors
//!   that `placement` allows.
//! - If the head does not fit, `preemption` lists the candidates, and `classic_preemption` or
//!   `fair_preemption` picks the targets.
//! - `order` sorts the heads. Each one then reserves quota, preempts, or is inadmissible.
//!
//! The public input and output types are in `model`, `policy`, `quantity` and `key`.

mod classic_preemption;
mod cycle;
mod fair_preemption;
mod flavor_choice;
mod flavors;
mod history;
mod key;
mod local_usage;
mod model;
mod order;
mod pending_queue;
mod placement;
mod policy;
mod preemption;
mod quantity;
mod queries;
mod scheduler;
mod share;
#[cfg(test)]
mod tests;
mod topology;
mod tree;

pub use key::Key;
pub use local_usage::{Consumed, LocalUsage, UsageSettings};
pub use model::*;
pub use placement::{Flavor, NODE_NAME, Placement, Requirement, Taint, Toleration};
pub use policy::*;
pub use quantity::{InvalidQuantity, Quantity, ResourceList};
pub use scheduler::Scheduler;
pub use topology::{
    Amounts, BoundPod, Constraint, HOSTNAME, Node, Placed, PlacedPodSet, SecondPass, Slices,
    Topology, TopologyAssignment, TopologyDecision, TopologyRequest,
};

/// The resource of which every pod takes one.
const PODS: &str = "pods";
