//! Finds the implementation that is installed in an existing cluster, in any namespace.

use serde_json::{Value, json};

use crate::{
    backend::manager_pods::{ManagerPods, Watch},
    client::{Api, ApiError, Filter},
    implementation::{
        command_line::CommandLine, configuration, environment::Environment,
        manifests::manager_container, overlay, sources::Sources,
    },
    process::{ClusterFailure, FailureSignal},
};
use kueue_conformance_checks::{Kind, Object, items, kind};

const SERVICE: Kind = Kind {
    name: "Service",
    group: "",
    version: "v1",
    plural: "services",
    isolation: kind::Isolation::Namespaced,
};

/// Parts of a `Configuration` that change what scenarios expect.
const BEHAVIOUR: [&str; 6] = [
    "manageJobsWithoutQueueName",
    "waitForPodsReady",
    "fairSharing",
    "resources",
    "objectRetentionPolicies",
    "featureGates",
];

#[derive(Default)]
pub struct Installation {
    /// `None` if the manager runs outside the cluster, or the user may not read its Service.
    pub pods: Option<ManagerPods>,
    pub(in crate::backend) configuration: Value,
    _watch: Option<Watch>,
}

impl Installation {
    /// Follows the webhooks for Kueue's kinds to their Service, and that to its pods.
    pub async fn find(api: &Api, failure_signal: &FailureSignal) -> Result<Self, ApiError> {
        let service = match webhook_service(api).await {
            Ok(Some(service)) if service["spec"]["selector"].is_object() => service,
            Err(error) if error.code() != Some(403) => return Err(error),
            _ => return Ok(Self::default()),
        };
        let pods = ManagerPods::new(api, service.namespace(), &service["spec"]["selector"]);
        let maps = api
            .list(kind::CONFIG_MAP, &Filter::namespace(service.namespace()))
            .await;
        let maps = maps.map(|maps| maps.items).unwrap_or_default();
        let running = pods.list().await?.items;
        let configuration = (running.iter().filter(|pod| pod.is_running()))
            .find_map(|pod| configuration_of(pod, &maps));
        Ok(Self {
            // On the user's cluster, a restart has many causes that are not the implementation's
            // fault.
            _watch: Some(pods.watch(failure_signal, ClusterFailure::Platform).await?),
            pods: Some(pods),
            configuration: configuration.unwrap_or_default(),
        })
    }

    /// What the user should know before reading the results.
    pub fn notices(&self) -> Vec<String> {
        let Some(pods) = &self.pods else {
            return vec![
                "The manager's pods were not found, so their restarts go unnoticed and their logs are not saved".to_owned(),
            ];
        };
        let is_set =
            |key: &&str| !matches!(self.configuration[key], Value::Null | Value::Bool(false));
        let set: Vec<_> = BEHAVIOUR.into_iter().filter(is_set).collect();
        let found = format!("The manager runs in the namespace {}", pods.namespace);
        let caution = format!(
            "Its Configuration sets {}, and scenarios expect the defaults",
            set.join(", ")
        );
        [found]
            .into_iter()
            .chain((!set.is_empty()).then_some(caution))
            .collect()
    }
}

/// The file that the pod's `--config` names, with the gates of its flags. No Secret is read.
fn configuration_of(pod: &Value, config_maps: &[Value]) -> Option<Value> {
    let sources = Sources {
        config_maps: config_maps.iter().collect(),
        secrets: Vec::new(),
    };
    let spec = &pod["spec"];
    let manager = &spec["containers"][manager_container(spec)];
    let environment = Environment::of(spec, manager, pod.namespace(), &sources);
    let line = CommandLine::of(manager, &environment).ok()?;
    let mut file = (line.config().ok()?)
        .and_then(|path| sources.mounted(spec, manager, path))
        .and_then(|entry| configuration::parse(&entry.text).ok())
        .unwrap_or_default();
    for gates in line.gates().ok()? {
        overlay(&mut file, &json!({ "featureGates": gates }));
    }
    Some(file)
}

async fn webhook_service(api: &Api) -> Result<Option<Value>, ApiError> {
    let configurations = api
        .list(kind::VALIDATING_WEBHOOKS, &Filter::default())
        .await?;
    let is_kueues = |webhook: &&Value| {
        let mut groups = items(&webhook["rules"])
            .iter()
            .flat_map(|rule| items(&rule["apiGroups"]));
        groups.any(|group| group == kind::KUEUE)
    };
    let webhooks = configurations
        .items
        .iter()
        .flat_map(|each| items(&each["webhooks"]));
    let mut services = webhooks
        .filter(is_kueues)
        .map(|webhook| &webhook["clientConfig"]["service"]);
    match services.find(|service| service.is_object()) {
        Some(named) => {
            api.get(SERVICE, named["namespace"].text(), named["name"].text())
                .await
        }
        None => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_configuration_is_the_mounted_one_with_the_gates_of_the_flags() {
        let map = |name: &str| json!({"metadata": {"name": name}, "data": {"c": format!("{{kind: Configuration, from: {name}}}")}});
        let pod = json!({"spec": {
            "containers": [{"args": ["--config", "/etc/c", "--feature-gates", "A=false"], "volumeMounts": [{"name": "v", "mountPath": "/etc"}]}],
            "volumes": [{"name": "v", "configMap": {"name": "mounted"}}],
        }});
        assert_eq!(
            configuration_of(&pod, &[map("backup"), map("mounted")]),
            Some(json!({"kind": "Configuration", "from": "mounted", "featureGates": {"A": false}}))
        );
    }
}
