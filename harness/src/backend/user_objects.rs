//! Applies the manifests of a user's own set-up, for a scenario or a sandbox.

use serde_json::{Value, json};

use super::{Cluster, ClusterError, installer::Installer};
use crate::{
    client::{ApiError, Deletion, Write},
    util::timeout,
};
use kueue_conformance_checks::{JobKind, Object, kind, selector, take};

/// Kubernetes sets this label to the name of each namespace.
pub const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// The metadata that the API server and controllers write.
const SERVER_METADATA: [&str; 6] = [
    "creationTimestamp",
    "finalizers",
    "generation",
    "managedFields",
    "resourceVersion",
    "uid",
];

/// Removes what `kubectl get` prints beyond what somebody wrote.
pub fn remove_server_fields(object: &mut Value) {
    take(object, &["status"]);
    for field in SERVER_METADATA {
        take(object, &["metadata", field]);
    }
}

/// Puts what others need first, and jobs last. The order of the files is kept otherwise.
pub fn sort_for_applying(objects: &mut [Value]) {
    objects.sort_by_key(|object| match object["kind"].text() {
        name if name == kind::NAMESPACE.name || name == kind::CRD.name => 0,
        name if JobKind::named(name).is_some() || name == kind::CRON_JOB.name => 2,
        _ => 1,
    });
}

impl Cluster {
    /// A namespace with the labels of `--namespace-label`.
    pub fn namespace_object(&self, name: &str) -> Value {
        let metadata = json!({"name": name, "labels": self.context.namespace_labels});
        json!({"apiVersion": "v1", "kind": kind::NAMESPACE.name, "metadata": metadata})
    }

    /// Gives one of the harness's own namespaces the labels that make the implementation manage it.
    pub async fn opt_in(&self, namespace: &str) -> Result<(), ApiError> {
        let configuration = self.manager.lock().await.effective_configuration();
        let mut labels = selector::labels_for(&configuration["managedJobsNamespaceSelector"]);
        labels.remove(NAME_LABEL);
        let patch = json!({"metadata": {"name": namespace, "labels": labels}});
        let patched = self.api.write(Write::MergePatch, kind::NAMESPACE, patch);
        patched.await.map(drop)
    }

    /// Returns once the API server acts on an object that was just applied.
    pub async fn wait_until_in_force(&self, object: &Value) -> Result<(), ClusterError> {
        let (api, context) = (&self.api, &*self.context);
        match object["kind"].text() {
            name if name == kind::CRD.name => {
                Installer { api, context }.wait_for_discovery(object).await
            }
            name if name == kind::NAMESPACE.name => {
                Ok(self.create_default_account(object.name()).await?)
            }
            name if name == kind::POLICY_BINDING.name => self.wait_for_policies().await,
            _ => Ok(()),
        }
    }

    /// While a CRD is less than two seconds old, the API server holds each creation for two seconds.
    /// The Workload of a later Job could then overtake that of the first. A dry run is held too.
    pub async fn wait_until_creation_is_prompt(&self) -> Result<(), ApiError> {
        let empty = json!({"metadata": {"name": "empty", "namespace": self.probes}});
        match self.api.write(Write::DryRun, kind::WORKLOAD, empty).await {
            Err(error) if error.code().is_none() => Err(error),
            _ => Ok(()),
        }
    }

    /// Kubernetes creates it too, but a Job backs off if its first pod comes before that.
    pub async fn create_default_account(&self, namespace: &str) -> Result<(), ApiError> {
        let account = json!({"metadata": {"name": "default", "namespace": namespace}});
        self.create_once(kind::SERVICE_ACCOUNT, account).await
    }

    /// The API server loads all policies together, about once a second. So those written earlier
    /// are in force once a new one is.
    async fn wait_for_policies(&self) -> Result<(), ClusterError> {
        let name = format!("kueue-conformance-{:08x}", rand::random::<u32>());
        let rule = json!({
            "apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"],
            "resources": [kind::CONFIG_MAP.plural], "resourceNames": [name],
        });
        let refusal = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false"}]});
        let binding = json!({"policyName": name, "validationActions": ["Deny"]});
        let mut created = Vec::new();
        for (kind, spec) in [(kind::POLICY, refusal), (kind::POLICY_BINDING, binding)] {
            let object = json!({"metadata": {"name": name}, "spec": spec});
            created.push((kind, self.api.write(Write::Create, kind, object).await?));
        }
        let refused = json!({"metadata": {"name": name, "namespace": self.probes}});
        let is_in_force = async || match self
            .api
            .write(Write::DryRun, kind::CONFIG_MAP, refused.clone())
            .await
        {
            Err(error) if error.to_string().contains("ValidatingAdmissionPolicy") => Ok(()),
            _ => Err(ClusterError::Failed(
                "the API server does not load new admission policies".to_owned(),
            )),
        };
        timeout::poll(self.timeouts.control_plane(), is_in_force).await?;
        for (kind, object) in created.iter().rev() {
            self.api.delete(*kind, object, Deletion::Background).await?;
        }
        Ok(())
    }
}
