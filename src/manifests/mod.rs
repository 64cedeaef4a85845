//! The objects that install the controller in a cluster, under the names that Kueue uses.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::{
    api::{
        AdmissionCheck, ClusterQueue, Cohort, LocalQueue, ResourceFlavor, Workload,
        WorkloadPriorityClass,
        job::Job,
        multikueue::{MultiKueueCluster, MultiKueueConfig},
        provisioning::ProvisioningRequestConfig,
    },
    runtime::Object,
    webhooks, yaml,
};

const NAMESPACE: &str = "kueue-system";
/// The namespace, RBAC, configuration, Deployment and Service.
const INSTALLATION: &str = include_str!("installation.yaml");

#[derive(Debug, thiserror::Error)]
#[error("cannot write the manifests: {0}")]
pub struct Error(#[from] yaml::Error);

pub fn render() -> Result<String, Error> {
    let mut text = INSTALLATION.replace("$VERSION", env!("CARGO_PKG_VERSION"));
    for object in definitions().into_iter().chain(webhook_configurations()) {
        text.push_str("---\n");
        text.push_str(&yaml::print(&object)?);
    }
    Ok(text)
}

fn definitions() -> Vec<Value> {
    let definitions = [
        ResourceFlavor::crd(),
        ClusterQueue::crd(),
        LocalQueue::crd(),
        Cohort::crd(),
        Workload::crd(),
        WorkloadPriorityClass::crd(),
        AdmissionCheck::crd(),
        ProvisioningRequestConfig::crd(),
        MultiKueueConfig::crd(),
        MultiKueueCluster::crd(),
    ];
    definitions
        .into_iter()
        .map(|definition| json!(definition))
        .collect()
}

fn webhook_configurations() -> [Value; 2] {
    let mutating = [
        hook::<Job>("mutate"),
        hook::<ClusterQueue>("mutate"),
        hook::<ResourceFlavor>("mutate"),
    ];
    let mut workloads = hook::<Workload>("validate");
    workloads["rules"][0]["resources"] = json!(["workloads", "workloads/status"]);
    let validating = [
        hook::<Job>("validate"),
        hook::<ClusterQueue>("validate"),
        hook::<Cohort>("validate"),
        hook::<ResourceFlavor>("validate"),
        workloads,
    ];
    [("Mutating", &mutating[..]), ("Validating", &validating[..])].map(|(kind, hooks)| {
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": format!("{kind}WebhookConfiguration"),
            "metadata": {"name": format!("kueue-{}-webhook-configuration", kind.to_lowercase())},
            "webhooks": hooks,
        })
    })
}

fn hook<K: Object>(action: &str) -> Value {
    let operations = if action == "mutate" {
        json!(["CREATE"])
    } else {
        json!(["CREATE", "UPDATE"])
    };
    let mut hook = json!({
        "name": format!("{}{}.kb.io", &action[..1], K::kind(&()).to_lowercase()),
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": {"namespace": NAMESPACE, "name": "kueue-webhook-service", "path": webhooks::path::<K>(action)}},
        "failurePolicy": "Fail",
        "sideEffects": "None",
        "rules": [{"apiGroups": [K::group(&())], "apiVersions": [K::version(&())], "operations": operations, "resources": [K::plural(&())]}],
    });
    // The cluster's own Jobs must not depend on the controller being up.
    if K::group(&()) != crate::api::names::GROUP {
        hook["namespaceSelector"] = json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system", NAMESPACE]}]});
    }
    hook
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Configuration;

    #[test]
    fn the_shipped_configuration_is_accepted() {
        let text = render().unwrap();
        let objects: Vec<_> = text
            .split("\n---\n")
            .map(|document| yaml::parse(document).unwrap())
            .collect();
        let map = objects
            .iter()
            .find(|object| object["kind"] == "ConfigMap")
            .unwrap();
        let config = Configuration::parse(
            map["data"]["controller_manager_config.yaml"]
                .as_str()
                .unwrap(),
            "",
        )
        .unwrap();
        assert_eq!(config.namespace, NAMESPACE);
    }
}
