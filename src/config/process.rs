//! Settings of the manager as a process.

use std::{collections::BTreeMap, path::PathBuf};

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Webhook {
    pub host: String,
    pub port: u16,
    pub cert_dir: PathBuf,
}

impl Default for Webhook {
    fn default() -> Self {
        Self {
            host: String::new(),
            port: 9443,
            cert_dir: "/tmp/k8s-webhook-server/serving-certs".into(),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Health {
    pub health_probe_bind_address: String,
}

impl Default for Health {
    fn default() -> Self {
        Self {
            health_probe_bind_address: ":8081".to_owned(),
        }
    }
}

/// The bind address that turns a server off.
pub const NO_ADDRESS: &str = "0";

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Metrics {
    pub bind_address: String,
    pub enable_cluster_queue_resources: bool,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            bind_address: NO_ADDRESS.to_owned(),
            enable_cluster_queue_resources: false,
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct LeaderElection {
    pub leader_elect: bool,
    /// Has no meaning while `leaderElect` is false, as it must be.
    pub resource_name: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct InternalCertManagement {
    pub enable: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Controller {
    pub group_kind_concurrency: BTreeMap<String, usize>,
}

impl Controller {
    /// How many objects of a kind, such as `Workload.kueue.x-k8s.io`, are reconciled at once.
    pub fn concurrency(&self, group_kind: &str, default: usize) -> usize {
        self.group_kind_concurrency
            .get(group_kind)
            .copied()
            .unwrap_or(default)
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClientConnection {
    pub qps: f64,
    pub burst: u32,
}

impl Default for ClientConnection {
    fn default() -> Self {
        Self {
            qps: 300.0,
            burst: 500,
        }
    }
}

/// Splits `HOST:PORT`, where an empty host means every address.
pub fn socket_address(address: &str) -> Option<(&str, u16)> {
    let (host, port) = address.rsplit_once(':')?;
    Some((host.trim_matches(['[', ']']), port.parse().ok()?))
}
