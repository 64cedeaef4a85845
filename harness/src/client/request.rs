//! The arguments and results of requests.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use kube::config::AuthInfo;
use kueue_conformance_checks::{
    Kind, Object, Scope,
    kind::{self, Isolation},
    label,
};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::{Value, json};

use super::ApiError;

/// The address of an API server and the credentials for it.
#[derive(Clone, Default)]
pub struct Access {
    /// The server's URL.
    pub server: String,
    /// The certificate authority, as PEM encoded in base64.
    pub authority_base64: String,
    /// A bearer token.
    pub token: String,
    /// The settings from the user's own kubeconfig. If `token` is not empty, it replaces their
    /// credentials.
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
        // This avoids going through a kubeconfig, for which kube would read the environment's proxy
        // settings.
        let mut config = kube::Config::new(self.server.parse().map_err(ApiError::unreachable)?);
        let pem = BASE64_STANDARD.decode(&self.authority_base64);
        let pem = pem.map_err(ApiError::unreachable)?;
        let authorities = CertificateDer::pem_slice_iter(&pem).map(|der| Ok(der?.to_vec()));
        let authorities: Result<_, rustls::pki_types::pem::Error> = authorities.collect();
        config.root_cert = Some(authorities.map_err(ApiError::unreachable)?);
        config.auth_info.token = Some(self.token.clone().into());
        Ok(config)
    }

    /// The same access, impersonating a user.
    pub fn as_user(&self, name: &str, groups: &[String]) -> Result<Self, ApiError> {
        let mut config = self.client_config()?;
        config.auth_info.impersonate = Some(name.to_owned());
        config.auth_info.impersonate_groups = Some(groups.to_vec());
        Ok(Self {
            given: Some(config.into()),
            token: String::new(),
            ..self.clone()
        })
    }

    /// A client that adds no credentials and never retries, for requests that are passed on as they are.
    pub(crate) fn transport(&self) -> Result<kube::Client, ApiError> {
        let mut config = self.client_config()?;
        (config.auth_info, config.default_retry) = (AuthInfo::default(), false);
        Ok(config.try_into()?)
    }

    /// A kubeconfig with this server, certificate authority and token.
    pub fn kubeconfig(&self) -> Value {
        json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "conformance",
            "clusters": [{"name": "conformance", "cluster": {"server": self.server, "certificate-authority-data": self.authority_base64}}],
            "users": [{"name": "conformance", "user": {"token": self.token}}],
            "contexts": [{"name": "conformance", "context": {"cluster": "conformance", "user": "conformance"}}],
        })
    }
}

/// Selects objects by namespace, labels and fields. The default selects all of them.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub(super) namespace: Option<String>,
    pub(super) labels: String,
    pub(super) fields: String,
    /// No selector can name several namespaces, so the client drops the objects of all others.
    only_namespaces: Option<BTreeSet<String>>,
}

impl Filter {
    /// Selects a scenario's objects of a kind.
    pub fn scope(scope: &Scope, kind: Kind) -> Self {
        let is_installed = [kind::NODE, kind::CLUSTER_ROLE].contains(&kind)
            && scope.isolation(kind) == Isolation::Shared;
        match kind.isolation {
            Isolation::Namespaced if scope.is_whole_cluster() => Self {
                only_namespaces: Some(scope.namespaces().cloned().collect()),
                ..Self::default()
            },
            Isolation::Namespaced => Self::namespace(scope.namespace()),
            _ if is_installed => Self::default(),
            // With a label selector, the server would read the namespaces of all earlier scenarios.
            _ if kind == kind::NAMESPACE && !scope.is_whole_cluster() => {
                Self::fields(format!("metadata.name={}", scope.namespace()))
            }
            _ => Self::labels(format!("{}={}", label::SCENARIO, scope.namespace())),
        }
    }

    pub(super) fn keeps(&self, object: &Value) -> bool {
        let (namespace, only) = (object.namespace(), self.only_namespaces.as_ref());
        namespace.is_empty() || only.is_none_or(|only| only.contains(namespace))
    }

    /// Selects the objects in a namespace.
    pub fn namespace(namespace: &str) -> Self {
        Self::default().within(namespace)
    }

    /// Selects by a label selector, such as `app=web`.
    pub fn labels(labels: String) -> Self {
        Self {
            labels,
            ..Self::default()
        }
    }

    /// Selects by a field selector, such as `metadata.name=a`.
    pub fn fields(fields: String) -> Self {
        Self {
            fields,
            ..Self::default()
        }
    }

    /// Restricts this filter to a namespace.
    pub fn within(self, namespace: &str) -> Self {
        Self {
            namespace: Some(namespace.to_owned()),
            ..self
        }
    }
}

/// The result of a list request.
pub struct Listing {
    /// The objects that matched.
    pub items: Vec<Value>,
    /// The resource version of the list, from which a watch can continue.
    pub revision: u64,
}

/// An event of a watch.
pub enum Change {
    /// The object was created or modified.
    Written(Value),
    /// The object was deleted. This is its last state.
    Deleted(Value),
    /// Nothing else happened up to this revision.
    Bookmark(u64),
}

/// How [`Api::write`](super::Api::write) sends an object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Write {
    /// Creates the object, and fails if it exists.
    Create,
    /// Validates and admits a new object without storing it.
    DryRun,
    /// Updates the whole object.
    Replace,
    /// Updates the `status` subresource.
    ReplaceStatus,
    /// Applies a Workload's status as Kueue's own field manager, as an external dispatcher must.
    /// Kueue could not otherwise clear the nomination, and so could not admit the Workload.
    Nominate,
    /// Creates or overwrites. Fields that this server does not know are dropped.
    Apply,
    /// Sends the object as a JSON merge patch.
    MergePatch,
}

/// How an object is deleted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Deletion {
    /// Dependents are deleted in the background, as with kubectl.
    Background,
    /// The same, with a grace period of zero.
    AtOnce,
    /// Dependents are kept.
    Orphaning,
}
