//! The health, webhook, metrics and visibility servers.

use std::sync::Arc;

use axum::{Router, http::StatusCode, routing::get};
use axum_server::{
    accept::NoDelayAcceptor,
    tls_rustls::{RustlsAcceptor, RustlsConfig},
};
use tokio::{net::TcpListener, task::JoinSet};
use tokio_util::sync::CancellationToken;

use super::{Error, ServerTls, certificates, serving::ServingThread};
use crate::{config::socket_address, context::Context, metrics, visibility};

/// Starts the health server first, because the certificate may have to wait for the API server.
/// Metrics and the visibility API read the cache, so they are served on its thread.
pub async fn start(
    context: &Arc<Context>,
    serving: &ServingThread,
    webhooks: Router,
    ready: &CancellationToken,
    tasks: &mut JoinSet<()>,
) -> Result<(), Error> {
    let config = &context.config;
    let owned = |(host, port): (&str, u16)| (host.to_owned(), port);
    if let Some(address) = socket_address(&config.health.health_probe_bind_address) {
        let listener = serving
            .run(listen("health probes", owned(address)))
            .await??;
        let (ready, stores) = (ready.clone(), context.stores.clone());
        let readiness = move || {
            std::future::ready(if !ready.is_cancelled() {
                (StatusCode::SERVICE_UNAVAILABLE, "starting")
            } else if stores.are_interrupted() {
                (
                    StatusCode::SERVICE_UNAVAILABLE,
                    "cannot watch the API server",
                )
            } else {
                (StatusCode::OK, "ok")
            })
        };
        let routes = Router::new()
            .route("/healthz", get(async || "ok"))
            .route("/readyz", get(readiness));
        let serve = async { report(axum::serve(listener, routes).await) };
        tasks.spawn_on(serve, serving.handle());
    }
    let server_tls = ServerTls {
        certificate: certificates::provide(context, tasks).await?,
        settings: config.tls.clone(),
    };
    let tls = RustlsConfig::from_config(server_tls.config(None).map_err(Error::Tls)?);
    if config.gates.visibility {
        let address = &config.visibility_server;
        let listener = listen(
            "the visibility API",
            (address.bind_address.clone(), address.bind_port),
        )
        .await?;
        let server = axum_server::Server::<std::net::SocketAddr>::from_listener(listener).acceptor(
            visibility::Acceptor::new(context.client.clone(), server_tls),
        );
        let routes = visibility::router(context.clone()).into_make_service();
        tasks.spawn(async { report(server.serve(routes).await) });
    }
    if let Some(address) = socket_address(&config.metrics.bind_address) {
        let listener = listen("metrics", owned(address)).await?;
        tasks.spawn(serve_tls(
            listener,
            tls.clone(),
            metrics::router(context.clone()),
        ));
    }
    let listener = listen(
        "webhooks",
        (config.webhook.host.clone(), config.webhook.port),
    );
    let listener = serving.run(listener).await??;
    tasks.spawn_on(serve_tls(listener, tls, webhooks), serving.handle());
    Ok(())
}

async fn listen(purpose: &'static str, (host, port): (String, u16)) -> Result<TcpListener, Error> {
    // The IPv6 wildcard takes IPv4 too, but not every machine has IPv6.
    let bound = match host.as_str() {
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
