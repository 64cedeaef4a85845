//! A proxy between a manager and its API server, which injects faults into the manager's requests.
//!
//! It passes the manager's own credentials on, so RBAC applies as it does without the proxy.

mod faults;
mod forward;

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
};

use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio::{net::TcpListener, task::JoinSet};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

pub use faults::{Faults, WatchFault, WriteEffect, WriteFault};
use forward::Forwarder;

use super::{ProcessError, pki::Identity};
use crate::client::Access;

/// Forwards requests until it is dropped.
pub struct Proxy {
    pub address: SocketAddr,
    pub faults: Arc<Faults>,
    _listener: AbortOnDropHandle<()>,
}

fn failed(error: impl ToString) -> ProcessError {
    ProcessError::Proxy(error.to_string())
}

impl Proxy {
    /// Listens on a free loopback port. `admin` names the API server, and its token is used only to
    /// cause conflicts.
    pub async fn start(admin: &Access, identity: &Identity) -> Result<Self, ProcessError> {
        let certificate = CertificateDer::from_pem_slice(identity.certificate.as_bytes());
        let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes());
        #[allow(deprecated, reason = "ring is the provider that kube uses too")]
        let ring = Arc::new(rustls::crypto::ring::default_provider());
        let tls = rustls::ServerConfig::builder_with_provider(ring)
            .with_safe_default_protocol_versions()
            .map_err(failed)?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.map_err(failed)?], key.map_err(failed)?)
            .map_err(failed)?;
        let faults = Arc::<Faults>::default();
        let forwarder = Forwarder {
            upstream: admin.transport().map_err(failed)?,
            admin_token: admin.token.clone(),
            faults: faults.clone(),
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .await
            .map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        let accepting = accept(listener, Arc::new(tls).into(), Arc::new(forwarder));
        Ok(Self {
            _listener: AbortOnDropHandle::new(tokio::spawn(accepting)),
            address,
            faults,
        })
    }
}

/// Speaks only HTTP/1.1, where dropping one answer closes a connection that nothing else is using.
async fn accept(listener: TcpListener, tls: TlsAcceptor, forwarder: Arc<Forwarder>) {
    // Owning the connections here ends them together with the listener.
    let mut connections = JoinSet::new();
    loop {
        if let Ok((client, _)) = listener.accept().await {
            let (tls, forwarder) = (tls.clone(), forwarder.clone());
            connections.spawn(async move {
                client.set_nodelay(true).ok()?;
                let client = TokioIo::new(tls.accept(client).await.ok()?);
                let service = service_fn(|request| forwarder.answer(request));
                http1::Builder::new()
                    .serve_connection(client, service)
                    .await
                    .ok()
            });
        }
        while connections.try_join_next().is_some() {}
    }
}
