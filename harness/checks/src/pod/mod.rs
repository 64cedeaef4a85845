//! What a pod asks for, and where it may run.

pub mod defaults;
pub mod devices;
pub mod placement;
pub mod requests;
