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

pub mod api;
pub mod backend;
pub mod bench;
pub mod capability;
mod cluster;
mod deadline;
mod defect;
mod difference;
mod draft;
pub mod exit;
pub mod explore;
mod history;
pub mod manual;
pub mod profile;
pub mod programs;
mod prometheus;
mod quantity;
pub mod rehearse;
pub mod report;
pub mod run;
mod schema;
mod stage;
pub mod steps;
pub mod suite;
mod target;
pub mod text;
pub mod version;
pub mod yaml;

/// reqwest has no default provider here. Installing fails only if one is there already, which serves as well.
fn install_tls() {
    #[allow(deprecated, reason = "ring is the provider that kube uses too")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// A SHA-256 sum over a list of texts, in which their boundaries count.
fn digest(texts: impl IntoIterator<Item = String>) -> String {
    use sha2::{Digest, Sha256};
    let mut sum = Sha256::new();
    for text in texts {
        sum.update(Sha256::digest(text));
    }
    format!("sha256:{}", hex::encode(sum.finalize()))
}

fn panic_message(payload: &(dyn std::any::Any + Send)) -> String {
    let text = payload
        .downcast_ref::<&str>()
        .copied()
        .or(payload.downcast_ref::<String>().map(String::as_str));
    text.unwrap_or("no message").to_owned()
}
