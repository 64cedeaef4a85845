//! Runs Gherkin scenarios against any implementation of the Kueue API, on real control planes.
//!
//! Start at [`run::Run`], which runs a [`run::Bundle`] of scenarios and fixtures. To add steps,
//! kinds, capabilities or profiles of your own, see [`registry`].
//!
//! Each module imports only from those above it in this table:
//!
//! | Modules | Job |
//! |---|---|
//! | `exit`, `text`, `util` | Exit statuses, safe text, YAML, versions and timeouts |
//! | `outcome`, `capability`, `requirements`, `evidence` | Plain data about scenarios and results |
//! | `client` | Requests to the Kubernetes API |
//! | `process`, `binaries` | Child processes, and the Kubernetes programs that they run |
//! | `nodes` | Simulated nodes and kubelets |
//! | `implementation` | Target files, and how a manager is configured |
//! | `backend` | Clusters: local processes, kind, or an existing one |
//! | `world` | One running scenario: its clusters, recorder and assertions |
//! | `steps`, `suite`, `registry` | Step definitions, feature files, and a program's additions |
//! | `report`, `run`, `commands` | Reports, whole runs, and the other commands |
//!
//! The invariants and liveness checks are in the crate `kueue-conformance-checks`.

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
