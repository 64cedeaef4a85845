//! The certificate that the manager serves: one that it generates, or one from `webhook.certDir`.

mod bundle;
mod rotation;

use std::{path::PathBuf, time::Duration};

use axum_server::tls_rustls::RustlsConfig;
use bundle::CertificateBundle;
use rotation::Rotation;
use tokio::{task::JoinSet, time::sleep};

use super::Error;
use crate::context::Context;

const CHECK_INTERVAL: Duration = Duration::from_secs(15);
const RETRY_PAUSE: Duration = Duration::from_millis(500);

/// Returns once there is a certificate, and leaves a task that keeps it current.
pub async fn provide(context: &Context, tasks: &mut JoinSet<()>) -> Result<RustlsConfig, Error> {
    if context.config.internal_cert_management.enable {
        let rotation = Rotation::new(context.client.clone(), &context.config);
        let first = sync_until_success(&rotation).await;
        let tls = RustlsConfig::from_pem(first.certificate.clone(), first.key.clone()).await;
        let tls = tls.map_err(Error::OwnCertificate)?;
        tasks.spawn(follow_secret(tls.clone(), rotation, first));
        return Ok(tls);
    }
    let folder = context.config.webhook.cert_dir.clone();
    let tls = RustlsConfig::from_pem_file(folder.join("tls.crt"), folder.join("tls.key")).await;
    let tls = tls.map_err(|cause| Error::Certificate {
        folder: folder.clone(),
        cause,
    })?;
    tasks.spawn(follow_folder(tls.clone(), folder));
    Ok(tls)
}

async fn sync_until_success(rotation: &Rotation) -> CertificateBundle {
    let mut has_warned = false;
    loop {
        match rotation.sync().await {
            Ok(bundle) => return bundle,
            Err(_) if has_warned => {}
            Err(error) => {
                has_warned = true;
                tracing::warn!(%error, "cannot set up the webhook certificate; will keep trying");
            }
        }
        sleep(RETRY_PAUSE).await;
    }
}

/// A new certificate is served one interval after it was published, when every API server trusts
/// it.
async fn follow_secret(tls: RustlsConfig, rotation: Rotation, mut published: CertificateBundle) {
    let mut served = published.clone();
    loop {
        sleep(CHECK_INTERVAL).await;
        let earlier = std::mem::replace(&mut published, sync_until_success(&rotation).await);
        if published == earlier && published != served {
            served = earlier;
            report(
                tls.reload_from_pem(served.certificate.clone(), served.key.clone())
                    .await,
            );
            tracing::info!("serving the new webhook certificate");
        }
    }
}

async fn follow_folder(tls: RustlsConfig, folder: PathBuf) {
    loop {
        sleep(CHECK_INTERVAL).await;
        report(
            tls.reload_from_pem_file(folder.join("tls.crt"), folder.join("tls.key"))
                .await,
        );
    }
}

fn report(reloaded: std::io::Result<()>) {
    if let Err(error) = reloaded {
        tracing::warn!(%error, "cannot reload the webhook certificate; keeping the old one");
    }
}
