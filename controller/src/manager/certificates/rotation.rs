//! Keeps a valid certificate in the Secret, and its authority in every webhook that calls this
//! manager.
//!
//! Each replica does this, leader or not, because each serves webhooks. Resource versions resolve
//! races.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams, PostParams},
};
use serde_json::{Value, json};
use tokio::time::{error::Elapsed, timeout};

use super::bundle::CertificateBundle;
use crate::{config::Configuration, manifests};

const SYNC_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Api(#[from] kube::Error),
    #[error("cannot make a certificate: {0}")]
    Generation(#[from] rcgen::Error),
    #[error("no answer from the API server")]
    Timeout(#[from] Elapsed),
}

pub struct Rotation {
    client: Client,
    namespace: String,
    service: String,
    secret: String,
}

impl Rotation {
    pub fn new(client: Client, config: &Configuration) -> Self {
        let settings = &config.internal_cert_management;
        Self {
            client,
            namespace: config.namespace.clone(),
            service: settings.webhook_service_name.clone(),
            secret: settings.webhook_secret_name.clone(),
        }
    }

    /// Returns the certificate to serve, once the webhook configurations trust it.
    pub async fn sync(&self) -> Result<CertificateBundle, Error> {
        let sync = async {
            let bundle = self.stored_or_renewed().await?;
            let authorities = json!(ByteString(bundle.authorities.clone()));
            for (kind, name) in manifests::webhook_callers() {
                self.publish(&kind, &name, &authorities).await?;
            }
            Ok(bundle)
        };
        timeout(SYNC_TIMEOUT, sync).await?
    }

    async fn stored_or_renewed(&self) -> Result<CertificateBundle, Error> {
        let secrets = Api::<Secret>::namespaced(self.client.clone(), &self.namespace);
        let host = format!("{}.{}.svc", self.service, self.namespace);
        let (mut secret, now) = (secrets.get(&self.secret).await?, Timestamp::now());
        let stored = CertificateBundle::read(secret.data.get_or_insert_default());
        if stored.is_valid_until_renewal(&host, now) {
            return Ok(stored);
        }
        let renewed = stored.renewed(&host, now)?;
        secret.data = Some(renewed.clone().secret_data());
        secrets
            .replace(&self.secret, &PostParams::default(), &secret)
            .await?;
        tracing::info!(secret = self.secret, "made a new webhook certificate");
        Ok(renewed)
    }

    async fn publish(
        &self,
        kind: &GroupVersionKind,
        name: &str,
        authorities: &Value,
    ) -> Result<(), kube::Error> {
        let api = Api::<DynamicObject>::all_with(self.client.clone(), &ApiResource::from_gvk(kind));
        let Some(object) = api.get_opt(name).await? else {
            return Ok(());
        };
        let mut updated = object.data.clone();
        let conversion = updated.pointer_mut("/spec/conversion/webhook");
        self.add_trust(conversion, authorities);
        let hooks = updated.get_mut("webhooks").and_then(Value::as_array_mut);
        self.add_trust(hooks.into_iter().flatten(), authorities);
        if updated != object.data {
            let mut patch = crate::runtime::patch::difference(&object.data, &updated);
            patch["metadata"] = json!({"resourceVersion": object.metadata.resource_version});
            api.patch(name, &PatchParams::default(), &Patch::Merge(patch))
                .await?;
        }
        Ok(())
    }

    /// Skips webhooks that are reached by URL or through another Service, since somebody else
    /// manages those.
    fn add_trust<'a>(&self, hooks: impl IntoIterator<Item = &'a mut Value>, authorities: &Value) {
        for hook in hooks {
            let service = &hook["clientConfig"]["service"];
            if service["name"] == self.service && service["namespace"] == self.namespace {
                hook["clientConfig"]["caBundle"] = authorities.clone();
            }
        }
    }
}
