//! The health, webhook and metrics servers.

use std::sync::Arc;

use axum::{Router, http::StatusCode, routing::get};
use axum_server::{
    accept::NoDelayAcceptor,
    tls_rustls::{RustlsAcceptor, RustlsConfig},
};
use tokio::{net::TcpListener, task::JoinSet};
use tokio_util::sync::CancellationToken;

use super::{Error, certificates};
use crate::{config::socket_address, controllers::Context, metrics, webhooks};

/// Health comes first, because the certificate may have to wait for the API server.
pub async fn start(
    context: &Arc<Context>,
    ready: &CancellationToken,
    tasks: &mut JoinSet<()>,
) -> Result<(), Error> {
    let config = &context.config;
    if let Some(address) = socket_address(&config.health.health_probe_bind_address) {
        let (listener, ready) = (listen("health probes", address).await?, ready.clone());
        let readiness = move || {
            std::future::ready(if ready.is_cancelled() {
                (StatusCode::OK, "ok")
            } else {
                (StatusCode::SERVICE_UNAVAILABLE, "starting")
            })
        };
        let routes = Router::new()
            .route("/healthz", get(async || "ok"))
            .route("/readyz", get(readiness));
        tasks.spawn(async { report(axum::serve(listener, routes).await) });
    }
    let tls = certificates::provide(context, tasks).await?;
    if let Some(address) = socket_address(&config.metrics.bind_address) {
        let listener = listen("metrics", address).await?;
        tasks.spawn(serve_tls(
            listener,
            tls.clone(),
            metrics::router(context.clone()),
        ));
    }
    let listener = listen("webhooks", (&config.webhook.host, config.webhook.port)).await?;
    tasks.spawn(serve_tls(listener, tls, webhooks::router(context.clone())));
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
