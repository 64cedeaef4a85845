//! What requests take and give.

use base64::{Engine, prelude::BASE64_STANDARD};
use kube::config::AuthInfo;
use kueue_conformance_checks::{
    Kind, Scope,
    kind::{self, Reach},
    label,
};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::{Value, json};

use super::ApiError;

/// Where a server is and who calls it.
#[derive(Clone, Default)]
pub struct Access {
    pub server: String,
    pub authority_base64: String,
    pub token: String,
    /// From the user's own kubeconfig. A token takes the place of its credentials.
    pub given: Option<std::sync::Arc<kube::Config>>,
}

impl Access {
    pub(super) fn client_config(&self) -> Result<kube::Config, ApiError> {
        crate::text::remember_credential(&self.token);
        if let Some(given) = &self.given {
            crate::text::remember_credentials_in(&json!(given.auth_info));
            let mut config = kube::Config::clone(given);
            if !self.token.is_empty() {
                config.auth_info = AuthInfo {
                    token: Some(self.token.clone().into()),
                    ..AuthInfo::default()
                };
            }
            return Ok(config);
        }
        // Not by way of a kubeconfig, for which kube would read the environment's proxy settings.
        let mut config = kube::Config::new(self.server.parse().map_err(ApiError::unreachable)?);
        let pem = BASE64_STANDARD.decode(&self.authority_base64);
        let pem = pem.map_err(ApiError::unreachable)?;
        let authorities = CertificateDer::pem_slice_iter(&pem).map(|der| Ok(der?.to_vec()));
        let authorities: Result<_, rustls::pki_types::pem::Error> = authorities.collect();
        config.root_cert = Some(authorities.map_err(ApiError::unreachable)?);
        config.auth_info.token = Some(self.token.clone().into());
        Ok(config)
    }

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
    pub(super) fields: String,
}

impl Filter {
    /// Selects a scenario's objects of a kind.
    pub fn scope(scope: &Scope, kind: Kind) -> Self {
        match kind.reach {
            Reach::Namespaced => Self::namespace(scope.namespace()),
            Reach::Prefixed => Self::labels(format!("{}={}", label::SCENARIO, scope.namespace())),
            Reach::Shared if kind == kind::NAMESPACE => {
                Self::labels(format!("{}={}", label::SCENARIO, scope.namespace()))
            }
            Reach::Shared => Self::default(),
        }
    }

    pub fn namespace(namespace: &str) -> Self {
        Self::default().within(namespace)
    }

    pub fn labels(labels: String) -> Self {
        Self {
            labels,
            ..Self::default()
        }
    }

    pub fn fields(fields: String) -> Self {
        Self {
            fields,
            ..Self::default()
        }
    }

    pub fn within(self, namespace: &str) -> Self {
        Self {
            namespace: Some(namespace.to_owned()),
            ..self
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
