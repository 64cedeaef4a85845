//! The Kubernetes version, as the API server reports it.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use kube::Client;
use tokio::{sync::Notify, time::timeout};

use super::lock;

const POLL_INTERVAL: Duration = Duration::from_secs(600);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq)]
pub struct Version(semver::Version);

impl Version {
    pub fn parse(git_version: &str) -> Result<Self, semver::Error> {
        git_version.trim_start_matches('v').parse().map(Self)
    }

    /// Whether this is release `major.minor.0` or later. Its pre-releases are not.
    pub fn is_at_least(&self, major: u64, minor: u64) -> bool {
        self.0 >= semver::Version::new(major, minor, 0)
    }
}

impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// The version that the API server last reported.
#[derive(Clone, Default)]
pub struct ServerVersion(Arc<Mutex<Option<Version>>>);

impl ServerVersion {
    pub fn get(&self) -> Option<Version> {
        lock(&self.0).clone()
    }

    /// Reads the version once, and returns whether that succeeded. A failure keeps the last
    /// version.
    pub async fn refresh(&self, client: &Client) -> bool {
        let result = match timeout(REQUEST_TIMEOUT, client.apiserver_version()).await {
            Ok(Ok(info)) => Version::parse(&info.git_version)
                .map_err(|error| format!("{:?}: {error}", info.git_version)),
            Ok(Err(error)) => Err(error.to_string()),
            Err(elapsed) => Err(elapsed.to_string()),
        };
        self.record(result)
    }

    fn record(&self, result: Result<Version, String>) -> bool {
        match &result {
            Ok(version) if lock(&self.0).replace(version.clone()).as_ref() != Some(version) => {
                tracing::info!(%version, "Kubernetes version");
            }
            Ok(_) => {}
            Err(error) => tracing::warn!(%error, "cannot read the Kubernetes version"),
        }
        result.is_ok()
    }

    /// Refreshes every ten minutes, and whenever a watch reconnects, as it does after an upgrade.
    pub async fn follow(self, client: Client, reconnected: Arc<Notify>) {
        let mut pause = POLL_INTERVAL;
        loop {
            _ = timeout(pause, reconnected.notified()).await;
            pause = if self.refresh(&client).await {
                POLL_INTERVAL
            } else {
                RETRY_INTERVAL
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("v1.25.3", false)]
    #[case("1.26.15", false)]
    #[case("1.27.0-rc.1", false)]
    #[case("1.27.0", true)]
    #[case("v1.27.0+k3s1", true)]
    #[case("v1.27.3-gke.100", true)]
    #[case("v1.27.4-eks-2d98532", true)]
    #[case("v1.100.0", true)]
    fn compares_by_semantic_version(#[case] version: &str, #[case] at_least_1_27: bool) {
        assert_eq!(
            Version::parse(version).unwrap().is_at_least(1, 27),
            at_least_1_27
        );
    }

    #[test]
    fn a_failed_poll_keeps_the_last_version() {
        let (server, version) = (ServerVersion::default(), Version::parse("v1.29.4").unwrap());
        assert!(server.record(Ok(version.clone())));
        assert!(!server.record(Err("connection refused".into())));
        assert_eq!(server.get(), Some(version));
    }
}
