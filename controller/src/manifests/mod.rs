//! The objects that install the controller in a cluster, under the names that Kueue uses.

mod roles;

use kube::{CustomResourceExt, api::GroupVersionKind};
use serde_json::{Value, json};

use crate::{
    api::{
        AdmissionCheck, ClusterQueue, Cohort, LocalQueue, ResourceFlavor, Topology, Workload,
        WorkloadPriorityClass,
        multikueue::{MultiKueueCluster, MultiKueueConfig},
        names::GROUP,
        provisioning::ProvisioningRequestConfig,
        syntax, v1beta1,
    },
    integrations, visibility,
    webhooks::{self, Action, Webhook},
    yaml,
};

const NAMESPACE: &str = "kueue-system";
/// The namespace, RBAC, configuration, Deployment and Service.
const INSTALLATION: &str = include_str!("installation.yaml");

#[derive(Debug, thiserror::Error)]
#[error("cannot write the manifests: {0}")]
pub struct Error(#[from] yaml::Error);

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Options {
    /// To apply over the Helm release of this name, whose Deployment has a selector of its own
    #[arg(long, value_name = "NAME", value_parser = release_name)]
    pub helm_release: Option<String>,
    /// For Kubernetes before 1.30, whose CRDs cannot declare field selectors
    #[arg(long)]
    pub no_field_selectors: bool,
}

fn release_name(text: &str) -> Result<String, &'static str> {
    (syntax::is_dns_subdomain(text) && syntax::is_label_value(text))
        .then(|| text.to_owned())
        .ok_or("expected the name of a Helm release, such as kueue")
}

pub fn render() -> Result<String, Error> {
    Options::default().render()
}

impl Options {
    pub fn render(&self) -> Result<String, Error> {
        let mut selector = json!({"control-plane": "controller-manager"});
        let mut labels =
            json!({"app.kubernetes.io/name": "kueue", "control-plane": "controller-manager"});
        // A Deployment's selector is immutable, so it must be the one that is there.
        if let Some(release) = &self.helm_release {
            labels["app.kubernetes.io/instance"] = json!(release);
            selector = labels.clone();
        }
        let mut text = INSTALLATION
            .replace("$VERSION", env!("CARGO_PKG_VERSION"))
            .replace("$FRAMEWORKS", &integrations::frameworks().join(", "))
            .replace(
                "  - $JOB_RULES\n",
                &roles::manager_rules(|name| name != "finalizers"),
            )
            .replace(
                "  - $JOB_FINALIZER_RULES\n",
                &roles::manager_rules(|name| name == "finalizers"),
            )
            .replace("$SELECTOR", &selector.to_string())
            .replace("$POD_LABELS", &labels.to_string());
        let mut definitions = definitions();
        if self.no_field_selectors {
            definitions.iter_mut().for_each(drop_field_selectors);
        }
        for object in roles::user_roles()
            .chain(definitions)
            .chain(webhook_configurations())
            .chain(api_services())
        {
            text.push_str("---\n");
            text.push_str(&yaml::print(&object)?);
        }
        Ok(text)
    }
}

fn drop_field_selectors(definition: &mut Value) {
    let versions = definition["spec"]["versions"].as_array_mut();
    for version in versions.into_iter().flatten() {
        json_patch::merge(version, &json!({"selectableFields": null}));
    }
}

/// Adds the bounds of int32, because most Kubernetes releases do not check a number against its
/// `format`.
fn bound_integers(schema: &mut Value) {
    match schema {
        Value::Object(fields) if fields.get("format").is_some_and(|format| format == "int32") => {
            fields.entry("minimum").or_insert(i32::MIN.into());
            fields.entry("maximum").or_insert(i32::MAX.into());
        }
        Value::Object(fields) => fields.values_mut().for_each(bound_integers),
        Value::Array(items) => items.iter_mut().for_each(bound_integers),
        _ => {}
    }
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
        Topology::crd(),
    ];
    definitions
        .into_iter()
        .map(|definition| in_both_versions(json!(definition)))
        .collect()
}

fn in_both_versions(mut definition: Value) -> Value {
    let kind = definition["spec"]["names"]["kind"].clone();
    let spec = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";
    // This kind has no conversion, so a field survives only if both versions have it.
    if let Some(fields) = definition
        .pointer_mut(spec)
        .filter(|_| kind == "AdmissionCheck")
    {
        fields["retryDelayMinutes"] = json!({"description": "From v1beta1. It has no effect, as in Kueue.", "type": "integer", "format": "int64"});
    }
    bound_integers(&mut definition);
    v1beta1::add_to(&mut definition);
    if v1beta1::CONVERTED
        .iter()
        .any(|converted| kind == *converted)
    {
        definition["spec"]["conversion"] = json!({
            "strategy": "Webhook",
            "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client_config(webhooks::conversion::PATH)},
        });
    }
    definition
}

fn api_services() -> impl Iterator<Item = Value> {
    let (group, priorities) = (visibility::GROUP, [100, 90]);
    visibility::VERSIONS
        .into_iter()
        .zip(priorities)
        .map(move |(version, priority)| {
            json!({
                "apiVersion": "apiregistration.k8s.io/v1",
                "kind": "APIService",
                "metadata": {"name": format!("{version}.{group}")},
                "spec": {
                    "group": group,
                    "version": version,
                    "groupPriorityMinimum": 100,
                    "versionPriority": priority,
                    "insecureSkipTLSVerify": true,
                    "service": {"namespace": NAMESPACE, "name": "kueue-visibility-server"},
                },
            })
        })
}

fn client_config(path: &str) -> Value {
    json!({"service": {"namespace": NAMESPACE, "name": "kueue-webhook-service", "path": path}})
}

/// The kinds and names of the objects that make the API server call the manager.
pub fn webhook_callers() -> impl Iterator<Item = (GroupVersionKind, String)> {
    let definitions = v1beta1::CONVERTED.map(|kind| {
        let definition =
            GroupVersionKind::gvk("apiextensions.k8s.io", "v1", "CustomResourceDefinition");
        (definition, format!("{}s.{GROUP}", kind.to_lowercase()))
    });
    let configurations = ["Mutating", "Validating"].map(webhook_configuration);
    configurations.into_iter().chain(definitions)
}

fn webhook_configuration(action: &str) -> (GroupVersionKind, String) {
    let kind = format!("{action}WebhookConfiguration");
    (
        GroupVersionKind::gvk("admissionregistration.k8s.io", "v1", &kind),
        format!("kueue-{}-webhook-configuration", action.to_lowercase()),
    )
}

fn webhook_configurations() -> [Value; 2] {
    let all = webhooks::all();
    [
        ("Mutating", Action::Mutate),
        ("Validating", Action::Validate),
    ]
    .map(|(prefix, action)| {
        let (kind, name) = webhook_configuration(prefix);
        let hooks = all.iter().filter(|hook| hook.action == action);
        json!({
            "apiVersion": kind.api_version(),
            "kind": kind.kind,
            "metadata": {"name": name},
            "webhooks": hooks.map(webhook_entry).collect::<Value>(),
        })
    })
}

fn webhook_entry(hook: &Webhook) -> Value {
    let mut entry = json!({
        "name": hook.name,
        "admissionReviewVersions": ["v1"],
        "clientConfig": client_config(&hook.path()),
        "failurePolicy": "Fail",
        "sideEffects": "None",
        "rules": [{"apiGroups": [hook.kind.group], "apiVersions": [hook.kind.version], "operations": hook.operations, "resources": hook.resources}],
    });
    // The cluster's own Jobs and pods must not depend on the controller being up.
    if hook.kind.group != GROUP {
        entry["namespaceSelector"] = json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system", NAMESPACE]}]});
    }
    if let Some(label) = hook.required_label {
        entry["objectSelector"] =
            json!({"matchExpressions": [{"key": label, "operator": "Exists"}]});
    }
    entry
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Configuration;

    /// Field ownership is recorded by these keys, and outlives a swap with Kueue's manifests. If
    /// the keys differ, Kueue cannot clear a list that this controller wrote.
    #[rstest::rstest]
    #[case("Workload", "conditions", &["type"])]
    #[case("Workload", "admissionChecks", &["name"])]
    #[case("Workload", "reclaimablePods", &["name"])]
    #[case("Workload", "resourceRequests", &["name"])]
    #[case("Workload", "admission/properties/podSetAssignments", &["name"])]
    #[case("Workload", "schedulingStats/properties/evictions", &["reason", "underlyingCause"])]
    #[case("ClusterQueue", "flavorsReservation", &["name"])]
    #[case("ClusterQueue", "flavorsUsage/items/properties/resources", &["name"])]
    #[case("LocalQueue", "flavorsUsage", &["name"])]
    fn status_lists_have_the_keys_that_they_have_in_kueue(
        #[case] kind: &str,
        #[case] list: &str,
        #[case] keys: &[&str],
    ) {
        let definitions = definitions();
        let definition = definitions
            .iter()
            .find(|crd| crd["spec"]["names"]["kind"] == kind);
        let status = "/spec/versions/1/schema/openAPIV3Schema/properties/status/properties";
        let pointer = format!("{status}/{list}/x-kubernetes-list-map-keys");
        assert_eq!(definition.unwrap().pointer(&pointer), Some(&json!(keys)));
    }

    #[test]
    fn no_pod_in_a_system_namespace_depends_on_a_webhook() {
        let configurations = webhook_configurations();
        let hooks = configurations
            .iter()
            .flat_map(|object| object["webhooks"].as_array().unwrap());
        let foreign: Vec<_> = hooks
            .filter(|hook| hook["rules"][0]["apiGroups"] != json!([GROUP]))
            .collect();
        assert!(foreign.iter().any(|hook| hook["name"] == "mpod.kb.io"));
        let exempt = json!([{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system", "kueue-system"]}]);
        for hook in foreign {
            assert_eq!(
                hook["namespaceSelector"]["matchExpressions"], exempt,
                "{}",
                hook["name"]
            );
        }
    }

    #[test]
    fn the_shipped_configuration_is_accepted() {
        let text = render().unwrap();
        let objects: Vec<_> = text
            .split("\n---\n")
            .map(|document| yaml::parse(document.as_bytes()).unwrap())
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
