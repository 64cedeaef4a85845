//! Combines the manager's current certificate with the configured TLS settings.

use std::{io, sync::Arc};

use axum_server::tls_rustls::RustlsConfig;
use rustls::{
    ServerConfig,
    server::{ClientHello, ResolvesServerCert, WebPkiClientVerifier, danger::ClientCertVerifier},
    sign::CertifiedKey,
};

use crate::config::Tls;

#[derive(Clone, Debug)]
pub(crate) struct ServerTls {
    /// Only its certificate is used. A reload resets the rest.
    pub certificate: RustlsConfig,
    pub settings: Tls,
}

impl ResolvesServerCert for ServerTls {
    fn resolve(&self, hello: ClientHello) -> Option<Arc<CertifiedKey>> {
        self.certificate.get_inner().cert_resolver.resolve(hello)
    }
}

impl ServerTls {
    /// Without `clients`, no client is asked for a certificate.
    pub fn config(
        &self,
        clients: Option<Arc<dyn ClientCertVerifier>>,
    ) -> io::Result<Arc<ServerConfig>> {
        let mut config = ServerConfig::builder_with_provider(self.settings.provider().into())
            .with_protocol_versions(self.settings.versions())
            .map_err(io::Error::other)?
            .with_client_cert_verifier(clients.unwrap_or_else(WebPkiClientVerifier::no_client_auth))
            .with_cert_resolver(Arc::new(self.clone()));
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Arc::new(config))
    }
}
