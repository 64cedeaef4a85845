//! The reference controller: an implementation of the Kueue API.
//!
//! ```text
//! API server ─► runtime (stores) ─► cache ─► scheduler
//!      ▲                              │
//!      └───────── controllers ◄───────┘
//! ```
//!
//! [`manager`] runs it, and [`manifests`] prints what installs it. The kinds of job that it queues
//! are listed in `integrations`.

mod access;
mod admission_checks;
pub mod api;
mod cache;
mod config;
pub mod context;
pub mod controllers;
mod devices;
mod integrations;
pub mod manager;
pub mod manifests;
mod metrics;
mod runtime;
mod visibility;
mod webhooks;
mod yaml;
