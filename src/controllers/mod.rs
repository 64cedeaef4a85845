//! The controllers: they watch, decide and write.

mod check_support;
mod context;
pub mod multikueue;
pub mod provisioning;

pub use context::{Context, Stores};
