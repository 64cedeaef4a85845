//! The controller's part of topology-aware scheduling, after the scheduler has placed a Workload.
//!
//! - `stores` watches the nodes and pods.
//! - `nodes` says which nodes of an assignment have failed, and `ungater` sends pods to the others.
//!
//! The Workload's reconciler makes the writes, so that none races with an eviction.

mod nodes;
mod stores;
mod ungater;

pub use nodes::AssignedNodes;
pub use stores::{NodeStores, run};
pub use ungater::PodWrite;
