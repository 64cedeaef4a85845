//! Runs Gherkin scenarios against any implementation of the Kueue API, on real control planes.
//!
//! ```text
//!            explore, rehearse
//!                     │
//! suite ── steps ──▶ run ──▶ report
//!                     │
//!                   stage ──▶ history (recorder, invariants)
//!                     │
//!                  cluster ──▶ backend, programs, target
//! ```
//!
//! Start at [`run::Run`].

#![warn(missing_docs)]

pub mod backend;
pub mod binaries;
pub mod capability;
pub mod client;
pub mod commands;
mod evidence;
pub mod exit;
mod implementation;
mod nodes;
pub mod outcome;
mod process;
pub mod registry;
pub mod report;
pub mod requirements;
pub mod run;
pub mod steps;
pub mod suite;
pub mod text;
pub mod util;
mod world;
