//! Topology-aware scheduling: which nodes have room for a Workload's pods.
//!
//! - `nodes` holds what the caller has reported, and `layout` what follows from that: a `table` of
//!   the nodes, the `domains` of each flavor, and the `room` that is left.
//! - `placer` finds domains for pod sets, and `replacement` for the pods of a failed node.
//! - `flavor_fit` brings room into flavor assignment and preemption.
//! - `second_pass` places Workloads that already hold quota.

mod domains;
mod flavor_fit;
mod layout;
mod model;
mod nodes;
mod placer;
mod replacement;
mod room;
mod second_pass;
mod table;

pub use model::*;
pub(crate) use nodes::{Nodes, Owner};
pub(crate) use placer::Demand;
