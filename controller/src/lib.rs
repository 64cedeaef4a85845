//! The reference controller: an implementation of the Kueue API for batch Jobs.
//!
//! ```text
//! API server ─► runtime (stores) ─► controllers::ledger ─► scheduling
//!      ▲                                    │
//!      └──────────── controllers ◄──────────┘
//! ```

mod admission_checks;
pub mod api;
mod cache;
pub mod config;
pub mod context;
pub mod controllers;
mod integrations;
pub mod manager;
pub mod manifests;
pub mod metrics;
pub mod runtime;
mod webhooks;
mod yaml;
