//! Settings that change what happens to Workloads.

use std::{collections::BTreeMap, num::NonZeroUsize, time::Duration};

use k8s_openapi::{
    api::resource::v1::DeviceSelector, apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kueue_conformance_scheduler::{PreemptionStrategy, UsageSettings};
use serde::Deserialize;

use super::duration;
use crate::{api::ResourceList, integrations::job};

pub const ALL_AT_ONCE_DISPATCHER: &str = "kueue.x-k8s.io/multikueue-dispatcher-all-at-once";
pub const INCREMENTAL_DISPATCHER: &str = "kueue.x-k8s.io/multikueue-dispatcher-incremental";

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Integrations {
    pub frameworks: Vec<String>,
    /// Each is `Kind.version.group`.
    pub external_frameworks: Vec<String>,
    pub label_keys_to_copy: Vec<String>,
}

impl Integrations {
    /// Whether the framework is named itself, and not just implied by another.
    pub fn lists(&self, framework: &str) -> bool {
        self.frameworks.iter().any(|name| name == framework)
    }

    pub fn is_external(&self, owner: &OwnerReference) -> bool {
        let (group, version) = owner.api_version.split_once('/').unwrap_or_default();
        (self.external_frameworks.iter())
            .any(|it| it.splitn(3, '.').eq([owner.kind.as_str(), version, group]))
    }
}

impl Default for Integrations {
    fn default() -> Self {
        Self {
            frameworks: vec![job::FRAMEWORK.to_owned()],
            external_frameworks: Vec::new(),
            label_keys_to_copy: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct WaitForPodsReady {
    #[serde(deserialize_with = "duration::required")]
    pub timeout: Duration,
    #[serde(default)]
    pub block_admission: bool,
    #[serde(default)]
    pub requeuing_strategy: RequeuingStrategy,
    /// `timeout` when absent; zero turns it off.
    #[serde(default, deserialize_with = "duration::optional")]
    pub recovery_timeout: Option<Duration>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct RequeuingStrategy {
    pub timestamp: RequeuingTimestamp,
    pub backoff_limit_count: Option<u32>,
    pub backoff_base_seconds: u32,
    pub backoff_max_seconds: u32,
}

impl Default for RequeuingStrategy {
    fn default() -> Self {
        Self {
            timestamp: RequeuingTimestamp::Eviction,
            backoff_limit_count: None,
            backoff_base_seconds: 60,
            backoff_max_seconds: 3600,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum RequeuingTimestamp {
    Creation,
    Eviction,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct FairSharing {
    pub preemption_strategies: Vec<PreemptionStrategy>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Resources {
    pub exclude_resource_prefixes: Vec<String>,
    pub transformations: Vec<Transformation>,
    pub device_class_mappings: Vec<DeviceClassMapping>,
    pub quota_check_strategy: QuotaCheckStrategy,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Transformation {
    pub input: String,
    /// A resource whose amount, if the pod asks for it, scales the outputs.
    #[serde(default)]
    pub multiply_by: String,
    #[serde(default)]
    pub strategy: TransformationStrategy,
    #[serde(default)]
    pub outputs: ResourceList,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub enum TransformationStrategy {
    #[default]
    Retain,
    Replace,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RetentionPolicies {
    pub workloads: WorkloadRetention,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct WorkloadRetention {
    #[serde(deserialize_with = "duration::optional")]
    pub after_finished: Option<Duration>,
    #[serde(deserialize_with = "duration::optional")]
    pub after_deactivated_by_kueue: Option<Duration>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct MultiKueue {
    pub origin: String,
    /// Zero turns garbage collection on workers off.
    #[serde(deserialize_with = "duration::required")]
    pub gc_interval: Duration,
    #[serde(deserialize_with = "duration::required")]
    pub worker_lost_timeout: Duration,
    /// Kueue does not have this setting. It is never zero.
    #[serde(deserialize_with = "duration::required")]
    pub worker_probe_interval: Duration,
    pub dispatcher_name: String,
    pub incremental_dispatcher_config: Option<IncrementalDispatcher>,
    pub external_frameworks: Vec<ExternalFramework>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExternalFramework {
    /// `Kind.version.group`.
    pub name: String,
}

impl Default for MultiKueue {
    fn default() -> Self {
        Self {
            origin: "multikueue".to_owned(),
            gc_interval: Duration::from_secs(60),
            worker_lost_timeout: Duration::from_secs(15 * 60),
            worker_probe_interval: Duration::from_secs(30),
            dispatcher_name: ALL_AT_ONCE_DISPATCHER.to_owned(),
            incremental_dispatcher_config: None,
            external_frameworks: Vec::new(),
        }
    }
}

/// Kueue does not have these settings.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Provisioning {
    pub delete_requests_on_finish: bool,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct IncrementalDispatcher {
    /// How many workers each round adds.
    pub step_size: NonZeroUsize,
}

impl Default for IncrementalDispatcher {
    fn default() -> Self {
        Self {
            step_size: NonZeroUsize::MIN.saturating_add(2),
        }
    }
}

/// What becomes of a request for a resource that the ClusterQueue does not cover.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub enum QuotaCheckStrategy {
    #[default]
    BlockUndeclared,
    IgnoreUndeclared,
}

/// The resource under which the devices of some DeviceClasses are charged.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct DeviceClassMapping {
    pub name: String,
    pub device_class_names: Vec<String>,
    /// Without any, each device counts as 1.
    #[serde(default)]
    pub sources: Vec<DeviceSource>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeviceSource {
    pub counter: DeviceCounter,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct DeviceCounter {
    pub name: String,
    pub driver: String,
    pub device_selector: DeviceSelector,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct AdmissionFairSharing {
    #[serde(deserialize_with = "duration::required")]
    pub usage_half_life_time: Duration,
    /// Zero stands for the default.
    #[serde(deserialize_with = "duration::required")]
    pub usage_sampling_interval: Duration,
    pub resource_weights: BTreeMap<String, f64>,
}

impl AdmissionFairSharing {
    pub fn settings(&self) -> UsageSettings {
        let weights = self.resource_weights.iter();
        UsageSettings {
            half_life: self.usage_half_life_time,
            sampling_interval: Some(self.usage_sampling_interval)
                .filter(|it| !it.is_zero())
                .unwrap_or(Duration::from_secs(5 * 60)),
            resource_weights: weights
                .map(|(name, weight)| (name.as_str().into(), *weight))
                .collect(),
        }
    }
}
