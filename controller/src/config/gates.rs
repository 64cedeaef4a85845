//! Feature gates.

use std::collections::BTreeMap;

use super::InvalidConfiguration;

/// Gates that can only be given the value that describes this controller.
const FIXED: [(&str, bool); 12] = [
    ("AdmissionFairSharing", false),
    ("ElasticJobsViaWorkloadSlices", false),
    ("FlavorFungibility", true),
    ("HierarchicalCohorts", true),
    ("KueueDRAIntegration", false),
    ("LocalQueueMetrics", false),
    ("MultiKueue", true),
    ("MultiKueueAdaptersForCustomJobs", true),
    ("MultiKueueAllowInsecureKubeconfigs", false),
    ("MultiKueueBatchJobWithManagedBy", true),
    ("ObjectRetentionPolicies", true),
    ("VisibilityOnDemand", false),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gates {
    pub partial_admission: bool,
    pub reclaimable_pods: bool,
    pub disable_wait_for_pods_ready: bool,
    pub topology: bool,
    pub failed_node_replacement: bool,
    pub replacement_fails_fast: bool,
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
                name if FIXED.contains(&(name, value)) => {}
                name => {
                    return Err(InvalidConfiguration::new(
                        format!("feature gate {name}={value}"),
                        "is unknown or not supported",
                    ));
                }
            }
        }
        Ok(gates)
    }
}
