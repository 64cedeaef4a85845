//! The protocol versions, cipher suites and curves that the manager's servers offer.

use rustls::{
    SupportedCipherSuite, SupportedProtocolVersion,
    crypto::{CryptoProvider, ring},
};
use serde::Deserialize;

use super::load::{InvalidConfiguration, require};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Tls {
    min_version: MinVersion,
    /// They limit TLS 1.2 only, as in Go.
    cipher_suites: Vec<String>,
    /// IANA's numbers of the groups for key exchange.
    curve_preferences: Vec<u16>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
enum MinVersion {
    #[default]
    #[serde(rename = "VersionTLS12", alias = "")]
    Tls12,
    #[serde(rename = "VersionTLS13")]
    Tls13,
}

fn is_named(suite: &SupportedCipherSuite, name: &str) -> bool {
    let own = suite
        .suite()
        .as_str()
        .unwrap_or_default()
        .replace("TLS13", "TLS");
    // Go also knows the ChaCha20 suites without their hash.
    own == name || (name.ends_with("POLY1305") && own.starts_with(name))
}

impl Tls {
    pub fn versions(&self) -> &'static [&'static SupportedProtocolVersion] {
        static NEWEST: [&SupportedProtocolVersion; 1] = [&rustls::version::TLS13];
        match self.min_version {
            MinVersion::Tls12 => rustls::ALL_VERSIONS,
            MinVersion::Tls13 => &NEWEST,
        }
    }

    #[allow(deprecated, reason = "ring is the provider that kube uses too")]
    pub fn provider(&self) -> CryptoProvider {
        let (mut provider, suites, curves) = (
            ring::default_provider(),
            &self.cipher_suites,
            &self.curve_preferences,
        );
        provider.cipher_suites.retain(|suite| {
            suite.tls13().is_some()
                || suites.is_empty()
                || suites.iter().any(|it| is_named(suite, it))
        });
        provider
            .kx_groups
            .retain(|it| curves.is_empty() || curves.contains(&it.name().into()));
        provider
    }

    pub(super) fn check(&self) -> Result<(), InvalidConfiguration> {
        require(
            self.min_version == MinVersion::Tls12 || self.cipher_suites.is_empty(),
            "tls.cipherSuites",
            "cannot be combined with VersionTLS13",
        )?;
        for name in &self.cipher_suites {
            // A list may allow older suites, although rustls never offers them.
            let is_old = name.starts_with("TLS_RSA_WITH_") || name.contains("_CBC_");
            let is_known = ring::ALL_CIPHER_SUITES.iter().any(|it| is_named(it, name));
            require(
                is_old || is_known,
                "tls.cipherSuites",
                &format!("{name} is unknown"),
            )?;
        }
        require(
            !self.provider().kx_groups.is_empty(),
            "tls.curvePreferences",
            "must have one of 23 (P-256), 24 (P-384) and 29 (X25519)",
        )
    }
}
