//! The webhook and health servers.

use std::{path::PathBuf, sync::Arc, time::Duration};

use axum::{Router, http::StatusCode, routing::get};
use axum_server::{
    accept::NoDelayAcceptor,
    tls_rustls::{RustlsAcceptor, RustlsConfig},
};
use tokio::{net::TcpListener, task::JoinSet};
use tokio_util::sync::CancellationToken;

use super::Error;
use crate::{config::socket_address, controllers::Context, webhooks};

const CERTIFICATE_RELOAD_INTERVAL: Duration = Duration::from_secs(30);

pub async fn start(
    context: &Arc<Context>,
    ready: &CancellationToken,
    tasks: &mut JoinSet<()>,
) -> Result<(), Error> {
    let config = &context.config;
    let folder = config.webhook.cert_dir.clone();
    let tls = RustlsConfig::from_pem_file(folder.join("tls.crt"), folder.join("tls.key")).await;
    let tls = tls.map_err(|cause| Error::Certificate {
        folder: folder.clone(),
        cause,
    })?;
    tasks.spawn(reload_certificate(tls.clone(), folder));

    let listener = listen("webhooks", (&config.webhook.host, config.webhook.port)).await?;
    tasks.spawn(serve_tls(listener, tls, webhooks::router(context.clone())));

    if let Some(address) = socket_address(&config.health.health_probe_bind_address) {
        let (listener, ready) = (listen("health probes", address).await?, ready.clone());
        let readiness = move || {
            std::future::ready(if ready.is_cancelled() {
                (StatusCode::OK, "ok")
            } else {
                (
                    StatusCode::SERVICE_UNAVAILABLE,
                    "reading the cluster's state",
                )
            })
        };
        let routes = Router::new()
            .route("/healthz", get(async || "ok"))
            .route("/readyz", get(readiness));
        tasks.spawn(async { report(axum::serve(listener, routes).await) });
    }
    Ok(())
}

async fn listen(purpose: &'static str, (host, port): (&str, u16)) -> Result<TcpListener, Error> {
    // The IPv6 wildcard takes IPv4 too, but not every machine has IPv6.
    let bound = match host {
        "" => match TcpListener::bind(("::", port)).await {
            Err(_) => TcpListener::bind(("0.0.0.0", port)).await,
            bound => bound,
        },
        host => TcpListener::bind((host, port)).await,
    };
    bound.map_err(|cause| Error::Listen {
        purpose,
        address: format!("{host}:{port}"),
        cause,
    })
}

async fn serve_tls(listener: TcpListener, tls: RustlsConfig, routes: Router) {
    let server = axum_server::Server::<std::net::SocketAddr>::from_listener(listener);
    report(
        server
            .acceptor(RustlsAcceptor::new(tls).acceptor(NoDelayAcceptor::new()))
            .serve(routes.into_make_service())
            .await,
    );
}

fn report(served: std::io::Result<()>) {
    if let Err(error) = served {
        tracing::error!(%error, "a server stopped");
    }
}

/// Picks up a renewed certificate.
async fn reload_certificate(tls: RustlsConfig, folder: PathBuf) {
    loop {
        tokio::time::sleep(CERTIFICATE_RELOAD_INTERVAL).await;
        if let Err(error) = tls
            .reload_from_pem_file(folder.join("tls.crt"), folder.join("tls.key"))
            .await
        {
            tracing::warn!(%error, "cannot reload the webhook certificate; keeping the old one");
        }
    }
}
