//! What a pod asks for, and where it may run.

pub mod placement;
pub mod requests;
