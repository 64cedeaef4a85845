//! The ClusterQueue and Cohort kinds, and the parts that LocalQueue shares with them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use kueue_conformance_scheduler::{FlavorFungibility, Preemption, QueueingStrategy};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Conditions, Quantity};

/// The queue's quota and its scheduling policies.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "kueue.x-k8s.io", version = "v1beta2", kind = "ClusterQueue")]
#[kube(status = "ClusterQueueStatus", shortname = "cq")]
#[kube(doc = "A pool of quota and the queue of Workloads that wait for it.")]
#[kube(printcolumn(name = "Cohort", type_ = "string", json_path = ".spec.cohortName"))]
#[kube(printcolumn(
    name = "Strategy",
    type_ = "string",
    json_path = ".spec.queueingStrategy",
    priority = "1"
))]
#[kube(printcolumn(
    name = "Pending Workloads",
    type_ = "integer",
    json_path = ".status.pendingWorkloads"
))]
#[kube(printcolumn(
    name = "Admitted Workloads",
    type_ = "integer",
    json_path = ".status.admittedWorkloads",
    priority = "1"
))]
#[serde(rename_all = "camelCase")]
#[schemars(extend("default" = {}))]
pub struct ClusterQueueSpec {
    /// The quota. Each resource and each flavor is in one group only.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub resource_groups: Vec<ResourceGroup>,
    /// Queues that name the same cohort borrow each other's unused quota.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(super::SUBDOMAIN_PATTERN))]
    pub cohort_name: Option<String>,
    #[serde(default)]
    pub queueing_strategy: QueueingStrategy,
    /// The namespaces that may use this queue: none when absent, all when empty.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub namespace_selector: Option<LabelSelector>,
    #[serde(default)]
    pub flavor_fungibility: FlavorFungibility,
    #[serde(default)]
    pub preemption: Preemption,
    /// The checks that a Workload must pass after it has reserved quota.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub admission_checks_strategy: Option<AdmissionChecksStrategy>,
    #[serde(default)]
    pub stop_policy: StopPolicy,
    /// How the queue competes for its cohort's quota, if fair sharing is on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fair_sharing: Option<FairSharing>,
    /// Whether Workloads are ordered by the past usage of their LocalQueues.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub admission_scope: Option<AdmissionScope>,
    /// Not supported: asks for concurrent admission.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "super::opaque_object")]
    pub concurrent_admission_policy: Option<serde_json::Value>,
}

impl ClusterQueueSpec {
    pub fn flavor_names(&self) -> impl Iterator<Item = &str> {
        self.resource_groups
            .iter()
            .flat_map(|group| &group.flavors)
            .map(|flavor| flavor.name.as_str())
    }

    /// The fields that are set although this controller does not implement them.
    pub fn unsupported_fields(&self) -> impl Iterator<Item = &'static str> {
        self.concurrent_admission_policy
            .as_ref()
            .map(|_| "concurrentAdmissionPolicy")
            .into_iter()
    }

    pub fn orders_by_usage(&self) -> bool {
        (self.admission_scope.as_ref())
            .is_some_and(|it| it.admission_mode == "UsageBasedAdmissionFairSharing")
    }

    pub fn check_rules(&self) -> &[AdmissionCheckRule] {
        self.admission_checks_strategy
            .as_ref()
            .map_or(&[], |strategy| &strategy.admission_checks)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AdmissionScope {
    /// `UsageBasedAdmissionFairSharing` or `NoAdmissionFairSharing`.
    #[serde(default)]
    pub admission_mode: String,
}

/// A cohort's own quota and its place in a tree of cohorts.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "kueue.x-k8s.io", version = "v1beta2", kind = "Cohort")]
#[kube(status = "CohortStatus", shortname = "co")]
#[kube(doc = "A group of ClusterQueues and cohorts that share quota.")]
#[serde(rename_all = "camelCase")]
#[schemars(extend("default" = {}))]
pub struct CohortSpec {
    /// The cohort that this one is a member of. A root has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(super::SUBDOMAIN_PATTERN))]
    pub parent_name: Option<String>,
    /// Quota shared by the members, on top of their own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub resource_groups: Vec<ResourceGroup>,
    /// How the cohort competes for its parent's quota, if fair sharing is on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fair_sharing: Option<FairSharing>,
}

/// Resources that a pod set must get from a single flavor.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResourceGroup {
    /// The names of the resources, such as cpu and memory.
    #[schemars(length(min = 1, max = 64))]
    pub covered_resources: Vec<String>,
    /// The flavors, in the order in which they are tried.
    #[schemars(length(min = 1, max = 64))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub flavors: Vec<FlavorQuotas>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FlavorQuotas {
    /// The name of a ResourceFlavor.
    #[schemars(length(max = 253), pattern(super::SUBDOMAIN_PATTERN))]
    pub name: String,
    /// One quota for each of the covered resources, in their order.
    #[schemars(length(min = 1, max = 64))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub resources: Vec<ResourceQuota>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResourceQuota {
    /// The name of the resource.
    pub name: String,
    /// How much can be used without borrowing.
    pub nominal_quota: Quantity,
    /// How far usage may exceed the nominal quota; without limit when absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub borrowing_limit: Option<Quantity>,
    /// How much of the nominal quota others may borrow; all of it when absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lending_limit: Option<Quantity>,
}

/// Hold stops new reservations; HoldAndDrain also evicts admitted Workloads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum StopPolicy {
    #[default]
    None,
    Hold,
    HoldAndDrain,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AdmissionChecksStrategy {
    /// Each check, with the flavors that it applies to.
    #[schemars(length(min = 1, max = 64))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub admission_checks: Vec<AdmissionCheckRule>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AdmissionCheckRule {
    /// The name of an AdmissionCheck.
    #[schemars(length(min = 1, max = 316))]
    pub name: String,
    /// Limits the check to Workloads that get one of these flavors.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    #[schemars(
        length(max = 64),
        inner(length(max = 253), pattern(super::SUBDOMAIN_PATTERN))
    )]
    pub on_flavors: Vec<String>,
}

impl AdmissionCheckRule {
    pub fn covers(&self, flavor: &str) -> bool {
        self.on_flavors.is_empty() || self.on_flavors.iter().any(|name| name == flavor)
    }

    pub fn covers_all(&self, queue: &ClusterQueueSpec) -> bool {
        queue.flavor_names().all(|flavor| self.covers(flavor))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FairSharing {
    /// The weight of this queue or cohort when it competes with its siblings for borrowed quota.
    pub weight: Quantity,
}

impl Default for FairSharing {
    fn default() -> Self {
        Self {
            weight: Quantity::ONE,
        }
    }
}

/// The status fields that ClusterQueues and LocalQueues have in common.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct QueueStatus {
    #[serde(skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
    /// How many Workloads wait for quota.
    pub pending_workloads: i32,
    /// How many unfinished Workloads hold quota.
    pub reserving_workloads: i32,
    /// How many unfinished Workloads are admitted.
    pub admitted_workloads: i32,
    /// Quota held by all Workloads with a reservation.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub flavors_reservation: Vec<FlavorUsage>,
    /// Quota held by admitted Workloads.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub flavors_usage: Vec<FlavorUsage>,
}

/// Whether the queue is active, and the quota that its Workloads hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterQueueStatus {
    #[serde(flatten)]
    pub queue: QueueStatus,
    /// The queue's share, if fair sharing is on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fair_sharing: Option<FairSharingStatus>,
}

/// The cohort's current state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CohortStatus {
    /// The cohort's share, if fair sharing is on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fair_sharing: Option<FairSharingStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FairSharingStatus {
    /// The borrowed part of the lendable quota, in thousandths, divided by the weight.
    pub weighted_share: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FlavorUsage {
    /// The name of the ResourceFlavor.
    #[schemars(length(max = 253), pattern(super::SUBDOMAIN_PATTERN))]
    pub name: String,
    /// The usage of each resource.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub resources: Vec<ResourceUsage>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ResourceUsage {
    /// The name of the resource.
    pub name: String,
    /// The total usage, including what is borrowed.
    #[serde(default)]
    pub total: Quantity,
    /// The part above the nominal quota. Only a ClusterQueue reports it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub borrowed: Option<Quantity>,
}
