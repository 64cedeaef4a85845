//! The installation steps that the process and kind backends share.

use serde_json::Value;

use super::{ClusterError, ClusterSpec, RunContext};
use crate::{
    client::{Api, Deletion, Filter, Write},
    implementation::{Target, stand_in},
    util::timeout,
};
use kueue_conformance_checks::{Kind, Object, items, job_kind, kind};

pub struct Installer<'a> {
    pub api: &'a Api,
    pub context: &'a RunContext,
}

impl Installer<'_> {
    /// Installs the third-party CRDs that an implementation may look for.
    pub async fn install_third_party_crds(&self) -> Result<(), ClusterError> {
        self.install_crds(&self.context.third_party_crds).await
    }

    /// Installs a CRD without a schema for each custom job kind whose real one the target lacks.
    pub async fn install_job_crds(&self, spec: &ClusterSpec) -> Result<(), ClusterError> {
        let kinds = job_kind::operated()
            .flat_map(|(it, operator)| operator.related.iter().chain([&it.kind]));
        let is_missing = |kind: &&Kind| {
            spec.has_job_crds
                && !spec.target.ships(**kind)
                && !spec.target.has_companion_for(**kind)
        };
        self.install_crds(&Vec::from_iter(
            kinds.filter(is_missing).map(|it| stand_in::crd(*it)),
        ))
        .await
    }

    pub async fn install_crds(&self, crds: &[Value]) -> Result<(), ClusterError> {
        for crd in crds {
            self.apply(kind::CRD, crd.clone()).await?;
        }
        for crd in crds {
            self.wait_for_discovery(crd).await?;
        }
        Ok(())
    }

    pub async fn remove_crds(&self, crds: &[Value]) -> Result<(), ClusterError> {
        for crd in crds {
            self.api
                .delete(kind::CRD, crd, Deletion::Background)
                .await?;
            let is_gone = async || match self.api.get(kind::CRD, "", crd.name()).await? {
                Some(_) => Err(ClusterError::Failed(format!(
                    "the CRD {} does not go away",
                    crd.name()
                ))),
                None => Ok(()),
            };
            timeout::poll(self.context.timeouts.control_plane(), is_gone).await?;
        }
        Ok(())
    }

    pub async fn wait_for_discovery(&self, crd: &Value) -> Result<(), ClusterError> {
        timeout::poll(self.context.timeouts.control_plane(), async || {
            self.is_discovered(crd).await
        })
        .await
    }

    pub async fn remove_dropped_webhooks(
        &self,
        previous: &Target,
        next: &Target,
    ) -> Result<(), ClusterError> {
        for kind in [kind::MUTATING_WEBHOOKS, kind::VALIDATING_WEBHOOKS] {
            let ships = |target: &Target, name: &str| {
                target
                    .manifests
                    .of(kind)
                    .any(|shipped| shipped.name() == name)
            };
            for present in self.api.list(kind, &Filter::default()).await?.items {
                if ships(previous, present.name()) && !ships(next, present.name()) {
                    self.api
                        .delete(kind, &present, Deletion::Background)
                        .await?;
                }
            }
        }
        Ok(())
    }

    pub async fn apply(&self, kind: Kind, object: Value) -> Result<(), ClusterError> {
        let name = format!("{} {}", kind.name, object.name());
        self.api
            .write(Write::Apply, kind, object)
            .await
            .map(drop)
            .map_err(|source| ClusterError::Install {
                object: name,
                source,
            })
    }

    /// A new CRD takes a moment to appear in discovery, and a manager may exit if a kind is
    /// missing.
    async fn is_discovered(&self, crd: &Value) -> Result<(), ClusterError> {
        let spec = &crd["spec"];
        for version in items(&spec["versions"])
            .iter()
            .filter(|version| version["served"] == true)
        {
            let listed = self
                .api
                .text(&format!(
                    "/apis/{}/{}",
                    spec["group"].text(),
                    version["name"].text()
                ))
                .await?;
            if !listed.contains(&format!("\"{}\"", spec["names"]["plural"].text())) {
                return Err(ClusterError::Failed(format!(
                    "the API server does not serve {}",
                    crd.name()
                )));
            }
        }
        Ok(())
    }
}
