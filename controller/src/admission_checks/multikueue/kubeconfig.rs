//! Turns a worker's kubeconfig into a client, unless using it would be unsafe.
//!
//! Whoever may write a MultiKueueCluster and a Secret must not be able to run a program on the
//! manager or to make it send its own token elsewhere.

use std::{net::IpAddr, path::Path};

use http::Uri;
use kube::{
    Client,
    config::{AuthInfo, Cluster, Kubeconfig},
};
use tokio::io::AsyncReadExt;

use crate::runtime::kubeconfig::{self, InvalidKubeconfig};

/// The size limit of a Secret, so that a file and a Secret accept the same content.
const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum UnsafeKubeconfig {
    #[error("it is not UTF-8")]
    NotText,
    #[error("it is not a kubeconfig: {0}")]
    Unparsable(InvalidKubeconfig),
    #[error("its current context does not lead to a cluster")]
    NoCurrentCluster,
    #[error("{0} is not allowed")]
    Forbidden(&'static str),
    #[error("a cluster's server is not the URL of an IP address or a DNS name")]
    BadServer,
}

/// A kubeconfig that passed [`vet`].
pub struct SafeKubeconfig(Kubeconfig);

pub fn validate(content: &[u8]) -> Result<SafeKubeconfig, UnsafeKubeconfig> {
    let text = std::str::from_utf8(content).map_err(|_| UnsafeKubeconfig::NotText)?;
    let mut config =
        Kubeconfig::from_yaml(text).map_err(|error| UnsafeKubeconfig::Unparsable(error.into()))?;
    for cluster in config
        .clusters
        .iter()
        .filter_map(|named| named.cluster.as_ref())
    {
        validate_cluster(cluster)?;
    }
    forbid(
        "tokenFile",
        users(&config).any(|user| user.token_file.is_some()),
    )?;

    // Only what the current context names is kept, so nothing unchecked can be picked later.
    config
        .contexts
        .retain(|named| Some(&named.name) == config.current_context.as_ref());
    config.contexts.truncate(1);
    let current = config
        .contexts
        .first()
        .and_then(|named| named.context.clone());
    let current = current.ok_or(UnsafeKubeconfig::NoCurrentCluster)?;
    config
        .clusters
        .retain(|named| named.name == current.cluster && named.cluster.is_some());
    config
        .auth_infos
        .retain(|named| Some(&named.name) == current.user.as_ref());
    if config.clusters.is_empty() {
        return Err(UnsafeKubeconfig::NoCurrentCluster);
    }
    for user in users(&config) {
        forbid("an exec plugin", user.exec.is_some())?;
        forbid("an auth provider", user.auth_provider.is_some())?;
        forbid(
            "basic authentication",
            user.username.is_some() || user.password.is_some(),
        )?;
    }
    Ok(SafeKubeconfig(config))
}

fn users(config: &Kubeconfig) -> impl Iterator<Item = &AuthInfo> {
    config
        .auth_infos
        .iter()
        .filter_map(|named| named.auth_info.as_ref())
}

fn forbid(what: &'static str, present: bool) -> Result<(), UnsafeKubeconfig> {
    if present {
        Err(UnsafeKubeconfig::Forbidden(what))
    } else {
        Ok(())
    }
}

fn validate_cluster(cluster: &Cluster) -> Result<(), UnsafeKubeconfig> {
    forbid(
        "insecure-skip-tls-verify",
        cluster.insecure_skip_tls_verify == Some(true),
    )?;
    forbid(
        "a certificate-authority file",
        cluster.certificate_authority.is_some(),
    )?;
    let server: Option<Uri> = cluster
        .server
        .as_ref()
        .and_then(|server| server.parse().ok());
    let usable = server.is_some_and(|server| {
        matches!(server.scheme_str(), Some("http" | "https"))
            && (ip_address(&server).is_some() || server.host().is_some_and(is_dns_name))
    });
    if usable {
        Ok(())
    } else {
        Err(UnsafeKubeconfig::BadServer)
    }
}

fn ip_address(server: &Uri) -> Option<IpAddr> {
    server.host()?.trim_matches(['[', ']']).parse().ok()
}

fn is_dns_name(host: &str) -> bool {
    host.split('.').all(|label| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    })
}

impl SafeKubeconfig {
    pub async fn client(self) -> Result<Client, InvalidKubeconfig> {
        let mut config = kubeconfig::resolve(self.0).await?;
        // Hidden retries would delay noticing that the worker is gone.
        config.default_retry = false;
        kubeconfig::client(config)
    }
}

/// Reads a kubeconfig file. A pipe or a device would block or never end, so they are refused.
pub async fn read_file(path: &Path) -> std::io::Result<Vec<u8>> {
    let metadata = tokio::fs::metadata(path).await?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err(std::io::Error::other("not a regular file of at most 1 MiB"));
    }
    let mut content = Vec::new();
    let file = tokio::fs::File::open(path).await?;
    file.take(MAX_FILE_BYTES).read_to_end(&mut content).await?;
    Ok(content)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::*;

    fn kubeconfig(cluster: Value, user: Value, unused_user: Value) -> Vec<u8> {
        let mut merged = json!({"server": "https://127.0.0.1:6443"});
        json_patch::merge(&mut merged, &cluster);
        let config = json!({
            "current-context": "w",
            "contexts": [{"name": "w", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": merged}],
            "users": [{"name": "unused", "user": unused_user}, {"name": "u", "user": user}],
        });
        config.to_string().into_bytes()
    }

    #[rstest]
    #[case(json!({}), None)]
    #[case(json!({"server": "http://Worker-1.example.com"}), None)]
    #[case(json!({"server": "https://[::1]:6443"}), None)]
    #[case(json!({"server": null}), Some(UnsafeKubeconfig::BadServer))]
    #[case(json!({"server": "https://under_score"}), Some(UnsafeKubeconfig::BadServer))]
    #[case(json!({"server": "unix://socket"}), Some(UnsafeKubeconfig::BadServer))]
    #[case(json!({"insecure-skip-tls-verify": true}), Some(UnsafeKubeconfig::Forbidden("insecure-skip-tls-verify")))]
    #[case(json!({"certificate-authority": "ca.crt"}), Some(UnsafeKubeconfig::Forbidden("a certificate-authority file")))]
    fn clusters_are_validated(#[case] cluster: Value, #[case] refusal: Option<UnsafeKubeconfig>) {
        assert_eq!(
            validate(&kubeconfig(cluster, json!({}), json!({}))).err(),
            refusal
        );
    }

    #[rstest]
    #[case(json!({"token": "inline"}), None)]
    #[case(json!({"client-certificate": "tls.crt", "client-key": "tls.key"}), None)]
    #[case(json!({"tokenFile": "token"}), Some("tokenFile"))]
    #[case(json!({"exec": {"command": "true"}}), Some("an exec plugin"))]
    #[case(json!({"auth-provider": {"name": "gcp"}}), Some("an auth provider"))]
    #[case(json!({"username": "admin"}), Some("basic authentication"))]
    fn the_current_user_is_validated(#[case] user: Value, #[case] forbidden: Option<&'static str>) {
        assert_eq!(
            validate(&kubeconfig(json!({}), user, json!({}))).err(),
            forbidden.map(UnsafeKubeconfig::Forbidden)
        );
    }

    #[test]
    fn an_unused_user_is_dropped_but_may_not_have_a_token_file() {
        let with = |unused| validate(&kubeconfig(json!({}), json!({}), unused));
        let validated = with(json!({"exec": {"command": "true"}})).unwrap();
        assert!(users(&validated.0).all(|user| user.exec.is_none()));
        assert_eq!(
            with(json!({"tokenFile": "token"})).err(),
            Some(UnsafeKubeconfig::Forbidden("tokenFile"))
        );
    }

    #[rstest]
    #[case(b"\xff\xfe", "not UTF-8")]
    #[case(b"kind: Config\nclusters: hunter2", "not a kubeconfig: line 2")]
    #[case(b"current-context: gone", "does not lead to a cluster")]
    fn other_content_is_refused(#[case] content: &[u8], #[case] cause: &str) {
        let refusal = validate(content).err().unwrap().to_string();
        assert!(
            refusal.contains(cause) && !refusal.contains("hunter2"),
            "{refusal}"
        );
    }

    #[rstest]
    #[case(json!({"token": "hunter2\n"}), "line break")]
    #[case(json!({"client-certificate-data": "", "client-key": "hunter2"}), "client-key")]
    #[tokio::test]
    async fn unusable_credentials_are_not_quoted(#[case] user: Value, #[case] cause: &str) {
        let validated = validate(&kubeconfig(json!({}), user, json!({}))).unwrap();
        let refusal = validated.client().await.err().unwrap().to_string();
        assert!(
            refusal.contains(cause) && !refusal.contains("hunter2"),
            "{refusal}"
        );
    }

    #[tokio::test]
    async fn only_small_regular_files_are_read() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("kubeconfig");
        std::fs::write(&file, "kind: Config").unwrap();
        assert_eq!(read_file(&file).await.unwrap(), b"kind: Config");
        std::fs::write(&file, vec![b' '; MAX_FILE_BYTES as usize + 1]).unwrap();
        assert!(read_file(&file).await.is_err());
        assert!(read_file(folder.path()).await.is_err());
    }
}
