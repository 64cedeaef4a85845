//! The scheduling policies of a ClusterQueue. These types are part of the CRD's schema, and their
//! doc comments become its descriptions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Whether a Workload that does not fit blocks those behind it (StrictFIFO) or lets them pass.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum QueueingStrategy {
    StrictFIFO,
    #[default]
    BestEffortFIFO,
}

/// Whether to accept a flavor that needs borrowing or preemption, or to try the next one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct FlavorFungibility {
    /// What to do at a flavor in which the Workload fits by borrowing.
    pub when_can_borrow: FungibilityPolicy,
    /// What to do at a flavor in which the Workload fits by preempting.
    pub when_can_preempt: FungibilityPolicy,
    /// Whether to prefer borrowing or preemption when both policies are TryNextFlavor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preference: Option<FungibilityPreference>,
}

impl Default for FlavorFungibility {
    fn default() -> Self {
        Self {
            when_can_borrow: FungibilityPolicy::MayStopSearch,
            when_can_preempt: FungibilityPolicy::TryNextFlavor,
            preference: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum FungibilityPolicy {
    MayStopSearch,
    TryNextFlavor,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum FungibilityPreference {
    BorrowingOverPreemption,
    PreemptionOverBorrowing,
}

/// Which Workloads may be preempted to make room for a Workload of this queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Preemption {
    /// Which Workloads of borrowing queues may be preempted by one that fits in the nominal quota.
    pub reclaim_within_cohort: ReclaimPolicy,
    /// Which Workloads of borrowing queues may be preempted by one that has to borrow too.
    pub borrow_within_cohort: BorrowWithinCohort,
    /// Which Workloads of this queue may be preempted.
    pub within_cluster_queue: WithinQueuePolicy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum ReclaimPolicy {
    #[default]
    Never,
    LowerPriority,
    Any,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum WithinQueuePolicy {
    #[default]
    Never,
    LowerPriority,
    LowerOrNewerEqualPriority,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct BorrowWithinCohort {
    /// LowerPriority lets a Workload that borrows evict those of lower priority.
    pub policy: BorrowPolicy,
    /// The highest priority that may be evicted in this way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_priority_threshold: Option<i32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum BorrowPolicy {
    #[default]
    Never,
    LowerPriority,
}

/// The rule by which fair sharing lets a queue preempt Workloads of another queue.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Deserialize)]
pub enum PreemptionStrategy {
    LessThanOrEqualToFinalShare,
    LessThanInitialShare,
}
