//! An implementation that somebody else has installed, in whichever namespace.

use serde_json::Value;

use super::{
    manifests::configuration_in,
    pods::{ManagerPods, Watch},
};
use crate::{
    api::{Api, ApiError, Filter, Kind, Object, items, kind},
    cluster::{Alarm, Breakage},
};

const SERVICE: Kind = Kind {
    name: "Service",
    group: "",
    version: "v1",
    plural: "services",
    reach: kind::Reach::Namespaced,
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
    /// Unknown if the manager runs outside the cluster, or the user may not look.
    pub pods: Option<ManagerPods>,
    pub(super) configuration: Value,
    _watch: Option<Watch>,
}

impl Installation {
    /// Follows the webhooks for Kueue's kinds to their Service, and that to its pods.
    pub async fn find(api: &Api, alarm: &Alarm) -> Result<Self, ApiError> {
        let service = match webhook_service(api).await {
            Ok(Some(service)) if service["spec"]["selector"].is_object() => service,
            Err(error) if error.code() != Some(403) => return Err(error),
            _ => return Ok(Self::default()),
        };
        let pods = ManagerPods::new(api, service.namespace(), &service["spec"]["selector"]);
        let maps = api
            .list(kind::CONFIG_MAP, &Filter::namespace(service.namespace()))
            .await;
        let configuration = maps.ok().and_then(|maps| {
            maps.items
                .iter()
                .find_map(|map| Some(configuration_in(map)?.1))
        });
        Ok(Self {
            // Here a restart has many causes that are not the implementation's.
            _watch: Some(pods.watch(alarm, Breakage::Platform).await?),
            pods: Some(pods),
            configuration: configuration.unwrap_or_default(),
        })
    }

    /// What the user should know before reading the results.
    pub fn remarks(&self) -> Vec<String> {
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
