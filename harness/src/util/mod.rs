//! Utilities that know nothing of Kueue: YAML, versions, timeouts and the terminal.

pub(crate) mod difference;
pub(crate) mod prometheus;
pub mod screen;
pub(crate) mod timeout;
pub mod version;
pub mod yaml;

/// Installs the TLS provider, which reqwest is built without. This fails only if one is already
/// installed, which is fine.
pub(crate) fn install_tls() {
    #[allow(deprecated, reason = "ring is the provider that kube uses too")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// A SHA-256 checksum of a list of strings. Moving a boundary between two strings changes it.
pub(crate) fn digest(texts: impl IntoIterator<Item = String>) -> String {
    use sha2::{Digest, Sha256};
    let mut sum = Sha256::new();
    for text in texts {
        sum.update(Sha256::digest(text));
    }
    format!("sha256:{}", hex::encode(sum.finalize()))
}

pub(crate) fn panic_message(payload: &(dyn std::any::Any + Send)) -> String {
    let text = payload
        .downcast_ref::<&str>()
        .copied()
        .or(payload.downcast_ref::<String>().map(String::as_str));
    text.unwrap_or("no message").to_owned()
}
