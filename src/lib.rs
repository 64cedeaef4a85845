//! The reference controller: an implementation of the Kueue API for batch Jobs.
//!
//! ```text
//! API server ─► runtime (stores) ─► controllers::ledger ─► scheduling
//!      ▲                                    │
//!      └──────────── controllers ◄──────────┘
//! ```

pub mod api;
pub mod config;
pub mod controllers;
pub mod manager;
pub mod manifests;
pub mod metrics;
pub mod runtime;
pub mod scheduling;
mod webhooks;
mod yaml;
