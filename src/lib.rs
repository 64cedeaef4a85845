//! The reference controller: an implementation of the Kueue API for batch Jobs.

pub mod api;
pub mod config;
pub mod controllers;
pub mod runtime;
