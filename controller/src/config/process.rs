//! Settings of the manager as a process.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;

use super::duration;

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
    pub local_queue_metrics: LocalQueueMetrics,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            bind_address: ":8443".to_owned(),
            enable_cluster_queue_resources: false,
            local_queue_metrics: LocalQueueMetrics::default(),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct LeaderElection {
    pub leader_elect: bool,
    #[serde(deserialize_with = "duration::required")]
    pub lease_duration: Duration,
    /// How long after its last renewal a leader may still start a write.
    #[serde(deserialize_with = "duration::required")]
    pub renew_deadline: Duration,
    #[serde(deserialize_with = "duration::required")]
    pub retry_period: Duration,
    pub resource_lock: ResourceLock,
    pub resource_name: String,
    pub resource_namespace: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ResourceLock {
    Leases,
}

impl Default for LeaderElection {
    fn default() -> Self {
        Self {
            leader_elect: true,
            lease_duration: Duration::from_secs(15),
            renew_deadline: Duration::from_secs(10),
            retry_period: Duration::from_secs(2),
            resource_lock: ResourceLock::Leases,
            // This is Kueue's Lease, so that the two never lead at once while one replaces the
            // other.
            resource_name: "c1f6bfd2.kueue.x-k8s.io".to_owned(),
            resource_namespace: None,
        }
    }
}

impl LeaderElection {
    /// A Lease counts in whole seconds, and must not end sooner than configured.
    pub fn lease_seconds(&self) -> i32 {
        self.lease_duration.as_secs_f64().ceil() as i32
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct InternalCertManagement {
    pub enable: bool,
    pub webhook_service_name: String,
    pub webhook_secret_name: String,
}

impl Default for InternalCertManagement {
    fn default() -> Self {
        Self {
            enable: true,
            webhook_service_name: "kueue-webhook-service".to_owned(),
            webhook_secret_name: "kueue-webhook-server-cert".to_owned(),
        }
    }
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

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct LocalQueueMetrics {
    pub enable: bool,
    pub local_queue_selector: LabelSelector,
}

impl Default for LocalQueueMetrics {
    fn default() -> Self {
        Self {
            enable: true,
            local_queue_selector: LabelSelector::default(),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct VisibilityServer {
    /// Empty for every address.
    pub bind_address: String,
    pub bind_port: u16,
}

impl Default for VisibilityServer {
    fn default() -> Self {
        Self {
            bind_address: String::new(),
            bind_port: 8082,
        }
    }
}
