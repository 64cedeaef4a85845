//! What requests take and give.

use serde_json::{Value, json};

/// Where a server is and who calls it.
#[derive(Clone)]
pub struct Access {
    pub server: String,
    pub authority_base64: String,
    pub token: String,
}

impl Access {
    pub fn kubeconfig(&self) -> Value {
        json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "conformance",
            "clusters": [{"name": "conformance", "cluster": {"server": self.server, "certificate-authority-data": self.authority_base64}}],
            "users": [{"name": "conformance", "user": {"token": self.token}}],
            "contexts": [{"name": "conformance", "context": {"cluster": "conformance", "user": "conformance"}}],
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub(super) namespace: Option<String>,
    pub(super) labels: String,
}

impl Filter {
    pub fn namespace(namespace: &str) -> Self {
        Self {
            namespace: Some(namespace.to_owned()),
            labels: String::new(),
        }
    }

    pub fn labels(labels: String) -> Self {
        Self {
            namespace: None,
            labels,
        }
    }
}

pub struct Listing {
    pub items: Vec<Value>,
    pub revision: u64,
}

pub enum Change {
    Written(Value),
    Deleted(Value),
    /// Nothing else happened up to this revision.
    Bookmark(u64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Write {
    Create,
    /// Validates and admits a new object without storing it.
    DryRun,
    Replace,
    ReplaceStatus,
    /// Creates or overwrites. Fields that this server does not know are dropped.
    Apply,
    MergePatch,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Deletion {
    /// As kubectl does it.
    Background,
    /// With no grace period.
    AtOnce,
    Orphaning,
}
