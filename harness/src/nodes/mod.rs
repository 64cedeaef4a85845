//! Simulated nodes and their kubelet.

pub(crate) mod fleet;
pub(crate) mod kubelet;
pub(crate) mod real_pods;
pub(crate) mod simulated;
pub(crate) mod virtual_node;

pub use simulated::{Node, Nodes};
