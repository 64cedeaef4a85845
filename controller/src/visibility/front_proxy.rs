//! Recognizes the API server, which passes requests on and names their user in headers.

use std::{
    collections::BTreeMap,
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{Extension, http::HeaderMap, middleware::AddExtension};
use axum_server::accept::Accept;
use futures::{FutureExt, future::BoxFuture};
use k8s_openapi::api::{authentication::v1::UserInfo, core::v1::ConfigMap};
use kube::{Api, Client};
use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
    server::{WebPkiClientVerifier, danger::ClientCertVerifier},
};
use tokio::{net::TcpStream, sync::Mutex, time::timeout};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tower::Layer;

use crate::manager::ServerTls;

const CONFIG_MAP: &str = "extension-apiserver-authentication";
const KEPT_FOR: Duration = Duration::from_secs(30);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// What the API server has published about its front proxy.
pub struct FrontProxy(BTreeMap<String, String>);

/// It is `None` unless the client has shown the front proxy's certificate.
pub type Peer = Option<Arc<FrontProxy>>;

impl FrontProxy {
    fn list(&self, key: &str) -> Vec<String> {
        let text = self.0.get(&format!("requestheader-{key}"));
        text.and_then(|it| serde_json::from_str(it).ok())
            .unwrap_or_default()
    }

    fn verifier(&self, tls: &ServerTls) -> Option<Arc<dyn ClientCertVerifier>> {
        let (mut roots, pem) = (
            RootCertStore::empty(),
            self.0.get("requestheader-client-ca-file")?,
        );
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
        WebPkiClientVerifier::builder_with_provider(roots.into(), tls.settings.provider().into())
            .allow_unauthenticated()
            .build()
            .ok()
    }

    /// Its authority may have signed other certificates too.
    fn is_named_in(&self, certificate: &CertificateDer) -> bool {
        let allowed = self.list("allowed-names");
        x509_parser::parse_x509_certificate(certificate).is_ok_and(|(_, parsed)| {
            let mut names = parsed
                .subject()
                .iter_common_name()
                .filter_map(|it| it.as_str().ok());
            allowed.is_empty() || names.any(|name| allowed.iter().any(|it| it == name))
        })
    }

    pub fn user(&self, headers: &HeaderMap) -> Option<UserInfo> {
        let values = |name: &str| {
            Vec::from_iter(
                headers
                    .get_all(name)
                    .iter()
                    .filter_map(|it| String::from_utf8(it.as_bytes().into()).ok()),
            )
        };
        let under = |key| self.list(key).into_iter().flat_map(|it| values(&it));
        let mut extra = BTreeMap::new();
        for prefix in self.list("extra-headers-prefix") {
            for name in headers.keys().map(|it| it.as_str()) {
                let key = name
                    .strip_prefix(&prefix.to_lowercase())
                    .map(|it| percent_encoding::percent_decode_str(it).decode_utf8_lossy());
                extra.extend(key.map(|it| (it.into_owned(), values(name))));
            }
        }
        Some(UserInfo {
            username: Some(under("username-headers").find(|it| !it.is_empty())?),
            uid: under("uid-headers").next(),
            groups: Some(under("group-headers").collect()),
            extra: Some(extra),
        })
    }
}

/// The settings that were last read, and when.
type Known = Option<(Instant, Arc<FrontProxy>)>;

/// Makes the TLS handshake, and gives each request its [`Peer`].
#[derive(Clone)]
pub struct Acceptor {
    client: Client,
    tls: ServerTls,
    known: Arc<Mutex<Known>>,
}

impl Acceptor {
    pub fn new(client: Client, tls: ServerTls) -> Self {
        Self {
            client,
            tls,
            known: Arc::default(),
        }
    }

    async fn front_proxy(&self) -> Option<Arc<FrontProxy>> {
        let mut known = self.known.lock().await;
        if known.as_ref().is_none_or(|it| it.0.elapsed() > KEPT_FOR) {
            match Api::<ConfigMap>::namespaced(self.client.clone(), "kube-system")
                .get(CONFIG_MAP)
                .await
            {
                Ok(map) => {
                    *known = Some((
                        Instant::now(),
                        Arc::new(FrontProxy(map.data.unwrap_or_default())),
                    ))
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot read ConfigMap kube-system/{CONFIG_MAP}")
                }
            }
        }
        known.as_ref().map(|it| it.1.clone())
    }

    async fn handshake(self, stream: TcpStream) -> io::Result<(TlsStream<TcpStream>, Peer)> {
        stream.set_nodelay(true)?;
        let proxy = self.front_proxy().await;
        let config = self
            .tls
            .config(proxy.as_ref().and_then(|it| it.verifier(&self.tls)))?;
        let stream = TlsAcceptor::from(config).accept(stream).await?;
        let certificate = stream
            .get_ref()
            .1
            .peer_certificates()
            .and_then(<[_]>::first);
        let peer = proxy.filter(|proxy| certificate.is_some_and(|it| proxy.is_named_in(it)));
        Ok((stream, peer))
    }
}

impl<S: Send + 'static> Accept<TcpStream, S> for Acceptor {
    type Stream = TlsStream<TcpStream>;
    type Service = AddExtension<S, Peer>;
    type Future = BoxFuture<'static, io::Result<(Self::Stream, Self::Service)>>;

    fn accept(&self, stream: TcpStream, service: S) -> Self::Future {
        let handshake = timeout(HANDSHAKE_TIMEOUT, self.clone().handshake(stream));
        async move {
            let (stream, peer) = handshake.await??;
            Ok((stream, Extension(peer).layer(service)))
        }
        .boxed()
    }
}
