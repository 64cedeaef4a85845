//! Feature gates.

use std::collections::BTreeMap;

use super::InvalidConfiguration;

/// Gates that are on by default in Kueue, and cannot be turned off here.
const ALWAYS_ON: &[&str] = &[
    "AdmissionGatedBy",
    "AssignQueueLabelsForPods",
    "CleanupProvisioningRequestsOnEviction",
    "DeferRayServiceFinalizationForRedisCleanup",
    "FairSharingPreemptWithinNominal",
    "FairSharingPrioritizeNonBorrowing",
    "FinishOrphanedWorkloads",
    "FlavorFungibility",
    "FlavorFungibilityPreserveScanProgress",
    "HierarchicalCohorts",
    "KueueDRAIntegrationExtendedResource",
    "KueueDRAIntegrationPartitionableDevices",
    "KueueDRARejectWorkloadsWhenDRADisabled",
    "LWSImmutableGroupSize",
    "ManagedJobsNamespaceSelectorAlwaysRespected",
    "MetricForWorkloadCreationLatency",
    "MetricsForCohorts",
    "MultiKueue",
    "MultiKueueAdaptersForCustomJobs",
    "MultiKueueBatchJobWithManagedBy",
    "MultiKueueIncrementalDispatcherConfig",
    "MultiKueueIncrementalDispatcherRespectConfigOrder",
    "MultiKueueRedoAdmissionOnEvictionInWorker",
    "MultiKueueRemoteSpecSync",
    "MultiKueueWaitForWorkloadAdmitted",
    "ObjectRetentionPolicies",
    "PodIntegrationValidateGroupOwner",
    "PrioritySortingWithinCohort",
    "PropagateBatchJobLabelsToWorkload",
    "QuotaCheckStrategy",
    "RemoveFinalizersWithStrictPatch",
    "SchedulingEquivalenceHashing",
    "SkipAncestorCheckForDeletedWorkloads",
    "SkipFinalizersForPodsSuspendedByParent",
    "SkipReassignmentForPodOwnedWorkloads",
    "TASAssignmentsEncodingByHostnamePrefix",
    "TASCacheNodeMatchResults",
    "TASCachingRemainingResources",
    "TASHandleOverlappingFlavors",
    "TASMultiLayerTopology",
    "TASProfileMixed",
    "TASRecomputeAssignmentWithinSchedulingCycle",
    "TASReplaceNodeOnNodeTaints",
    "TASReplaceNodeOnPodTermination",
    "TASValidateWorkloadSliceSize",
    "TLSOptions",
    "ValidateRayAndSparkJobUpdates",
    "VectorizedResourceRequests",
    "WorkloadIdentifierAnnotations",
    "WorkloadValidateResourcesAreNonNegative",
    "WorkloadValidationForPodSetMetadata",
];

/// Kueue's alpha features, which this controller does not have.
const ALPHA: &[&str] = &[
    "ConcurrentAdmission",
    "CustomMetricLabels",
    "ElasticJobsViaWorkloadSlicesWithTAS",
    "FailureRecoveryPolicy",
    "FastQuotaReleaseInPodIntegration",
    "KueueDRAIntegrationConsumableCapacity",
    "MultiKueueClusterProfile",
    "MultiKueueKubeConfigPathValidation",
    "MultiKueueManagerQuotaAutomation",
    "MultiKueueOrchestratedPreemption",
    "PrioritizePreemptorWorkloads",
    "PriorityBoost",
    "RecomputeAssignmentUponPreemptionTargetsOverlap",
    "RejectUpdatesToCQWithInvalidOnFlavors",
    "SchedulerLibraryIntegration",
    "SchedulerLongRequeueInterval",
    "SchedulerTimestampPreemptionBuffer",
    "ShortWorkloadNames",
    "SparkApplicationIntegration",
    "TASBalancedPlacement",
    "TASCacheTopologyTree",
    "TASRespectNodeAffinityPreferred",
    "WorkloadPriorityClassDefaulting",
    "WorkloadRequestUseMergePatch",
];

/// The other gates that are off by default in Kueue, and cannot be turned on here.
const ALWAYS_OFF: &[&str] = &[
    "MultiKueueAllowInsecureKubeconfigs",
    "TASReplaceNodeDueToNotReadyOverFixedTime",
    "UnadmittedWorkloadsExplicitStatus",
    "UnadmittedWorkloadsObservability",
];

/// Why a gate that has no field in [`Gates`] cannot have this value.
fn refusal(name: &str, value: bool) -> Option<&'static str> {
    if ALWAYS_ON.contains(&name) {
        (!value).then_some("cannot be turned off in this controller")
    } else if ALPHA.contains(&name) {
        value.then_some("is an alpha feature, which this controller does not have")
    } else if ALWAYS_OFF.contains(&name) {
        value.then_some("is off by default, and this controller does not have it")
    } else {
        Some("is unknown")
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gates {
    pub partial_admission: bool,
    pub reclaimable_pods: bool,
    pub disable_wait_for_pods_ready: bool,
    pub topology: bool,
    pub failed_node_replacement: bool,
    pub replacement_fails_fast: bool,
    pub admission_fair_sharing: bool,
    pub elastic_jobs: bool,
    pub devices: bool,
    pub local_queue_metrics: bool,
    pub visibility: bool,
}

impl Default for Gates {
    fn default() -> Self {
        Self {
            partial_admission: true,
            reclaimable_pods: true,
            disable_wait_for_pods_ready: false,
            topology: true,
            failed_node_replacement: true,
            replacement_fails_fast: true,
            admission_fair_sharing: true,
            elastic_jobs: true,
            devices: true,
            local_queue_metrics: true,
            visibility: true,
        }
    }
}

impl Gates {
    /// From the `--feature-gates` flag or from the file, but not from both.
    pub(super) fn resolve(
        flag: &str,
        file: &BTreeMap<String, bool>,
    ) -> Result<Self, InvalidConfiguration> {
        let mut given = file.clone();
        for item in flag
            .split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty())
        {
            if !file.is_empty() {
                return Err(InvalidConfiguration::new(
                    "featureGates",
                    "cannot be combined with --feature-gates",
                ));
            }
            let parsed = item
                .split_once('=')
                .and_then(|(name, value)| Some((name.trim(), value.trim().parse().ok()?)));
            let (name, value) = parsed.ok_or_else(|| {
                InvalidConfiguration::new(
                    "--feature-gates",
                    format!("{item:?} is not NAME=true or NAME=false"),
                )
            })?;
            given.insert(name.to_owned(), value);
        }
        let mut gates = Self::default();
        for (name, value) in given {
            match name.as_str() {
                "PartialAdmission" => gates.partial_admission = value,
                "ReclaimablePods" => gates.reclaimable_pods = value,
                "DisableWaitForPodsReady" => gates.disable_wait_for_pods_ready = value,
                "TopologyAwareScheduling" => gates.topology = value,
                "TASFailedNodeReplacement" => gates.failed_node_replacement = value,
                "TASFailedNodeReplacementFailFast" => gates.replacement_fails_fast = value,
                "AdmissionFairSharing" => gates.admission_fair_sharing = value,
                "ElasticJobsViaWorkloadSlices" => gates.elastic_jobs = value,
                "KueueDRAIntegration" => gates.devices = value,
                "LocalQueueMetrics" => gates.local_queue_metrics = value,
                "VisibilityOnDemand" => gates.visibility = value,
                name => {
                    if let Some(problem) = refusal(name, value) {
                        return Err(InvalidConfiguration::new(
                            format!("feature gate {name}={value}"),
                            problem,
                        ));
                    }
                }
            }
        }
        Ok(gates)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_every_fixed_gate() {
        let manual = include_str!("../../../docs/controller.md");
        let gates = [ALWAYS_ON, ALPHA, ALWAYS_OFF].concat().into_iter();
        let missing = Vec::from_iter(gates.filter(|it| !manual.contains(&format!("`{it}`"))));
        assert_eq!(missing, [""; 0]);
    }
}
