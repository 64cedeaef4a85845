//! Keeps a client's credentials current.
//!
//! kube renews only an exec plugin's token. It reads a client certificate once, and a token file
//! once a minute. So the client is rebuilt when credentials expire, change on disk or are rejected.

use std::{fs, sync::Arc, time::SystemTime};

use http::{HeaderValue, Request, Response, StatusCode};
use jiff::Timestamp;
use kube::{
    client::{AuthError, Body},
    config::AuthInfo,
};
use tokio::sync::Mutex;

use super::kubeconfig;

/// A client that reloads its credentials when needed.
pub(super) struct Authenticated {
    config: kube::Config,
    current: Mutex<Arc<Loaded>>,
}

/// A client with the credentials as they were at one time.
struct Loaded {
    client: kube::Client,
    renew_at: Option<Timestamp>,
    modified: Vec<Option<SystemTime>>,
}

impl Authenticated {
    pub async fn new(config: kube::Config) -> kube::Result<Arc<Self>> {
        let current = Mutex::new(load(config.clone()).await?);
        Ok(Arc::new(Self { config, current }))
    }

    pub async fn send(&self, request: &Request<Vec<u8>>) -> kube::Result<Response<Body>> {
        let mut loaded = self.current.lock().await.clone();
        if loaded.is_outdated(&self.config.auth_info) {
            match self.renew(&loaded).await {
                Ok(renewed) => loaded = renewed,
                Err(error) if loaded.has_expired() => return Err(error),
                // A rotation may be half done, with the new certificate beside the old key.
                Err(_) => {}
            }
        }
        let response = loaded.send(request).await?;
        if response.status() == StatusCode::UNAUTHORIZED && self.is_renewable() {
            // The server has not acted on the request, so a write may be sent again too.
            return self.renew(&loaded).await?.send(request).await;
        }
        Ok(response)
    }

    fn is_renewable(&self) -> bool {
        let user = &self.config.auth_info;
        user.exec.is_some() || files(user).next().is_some()
    }

    /// Requests that find the same credentials outdated share one renewal.
    async fn renew(&self, outdated: &Arc<Loaded>) -> kube::Result<Arc<Loaded>> {
        let mut current = self.current.lock().await;
        if Arc::ptr_eq(&current, outdated) {
            *current = load(self.config.clone()).await?;
        }
        Ok(current.clone())
    }
}

impl Loaded {
    fn is_outdated(&self, user: &AuthInfo) -> bool {
        self.renew_at.is_some_and(|at| at <= Timestamp::now()) || self.modified != modified(user)
    }

    fn has_expired(&self) -> bool {
        let until = self.client.valid_until();
        until.is_some_and(|until| until <= Timestamp::now())
    }

    async fn send(&self, request: &Request<Vec<u8>>) -> kube::Result<Response<Body>> {
        let sent = self.client.send(request.clone().map(Body::from)).await;
        sent.map_err(kubeconfig::without_content)
    }
}

/// Builds a client on a blocking thread, because kube waits synchronously for an exec plugin.
async fn load(mut config: kube::Config) -> kube::Result<Arc<Loaded>> {
    let load = move || {
        let modified = modified(&config.auth_info);
        read_token_file(&mut config.auth_info).map_err(kube::Error::Auth)?;
        let client = kube::Client::try_from(config)?;
        let now = Timestamp::now();
        // Renew when a fifth of the lifetime is left, in case the server's clock is ahead.
        let early = |until: Timestamp| until.checked_sub(until.duration_since(now) / 5).ok();
        Ok(Arc::new(Loaded {
            renew_at: client.valid_until().and_then(early),
            client,
            modified,
        }))
    };
    let loaded = tokio::task::spawn_blocking(load).await;
    let loaded = loaded.map_err(|error| kube::Error::Service(error.into()))?;
    loaded.map_err(kubeconfig::without_content)
}

/// As in client-go, the file takes precedence over an inline token, and a trailing line break is
/// ignored.
fn read_token_file(user: &mut AuthInfo) -> Result<(), AuthError> {
    let Some(path) = user.token_file.take() else {
        return Ok(());
    };
    match fs::read_to_string(&path) {
        Ok(token) if !token.trim().is_empty() => {
            crate::text::remember_credential(token.trim());
            HeaderValue::try_from(token.trim()).map_err(AuthError::InvalidBearerToken)?;
            user.token = Some(token.trim().into());
            Ok(())
        }
        _ if user.token.is_some() => Ok(()),
        unusable => {
            let empty = || std::io::Error::other("it is empty");
            let cause = unusable.err().unwrap_or_else(empty);
            Err(AuthError::ReadTokenFile(cause, path.into()))
        }
    }
}

fn files(user: &AuthInfo) -> impl Iterator<Item = &String> {
    [&user.token_file, &user.client_certificate, &user.client_key]
        .into_iter()
        .flatten()
}

fn modified(user: &AuthInfo) -> Vec<Option<SystemTime>> {
    let time = |path| fs::metadata(path).ok()?.modified().ok();
    files(user).map(time).collect()
}
