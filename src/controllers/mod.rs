//! The controllers: they watch, decide and write.

mod context;

pub use context::{Context, Stores};
