//! Why a Workload has no quota.
//!
//! With the gate `UnadmittedWorkloadsObservability`, Kueue replaces each reason of
//! `QuotaReserved=False` by finer ones, so only these groups are a promise.

use serde_json::Value;

use crate::Object;

/// A group of reasons of `QuotaReserved=False`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waiting {
    /// The scheduler has tried the Workload, and could not give it quota.
    Pending,
    /// One of its queues is missing, stopped or inactive.
    Inadmissible,
    /// `waitForPodsReady` blocks admission.
    Blocked,
}

impl Waiting {
    /// The reasons in the group. `Misconfigured` stands for faults of a Workload and of its queue.
    pub const fn reasons(self) -> &'static [&'static str] {
        match self {
            Self::Pending => &[
                "Pending",
                "NoMatchingFlavor",
                "WaitingForQuota",
                "ExceedsMaxQuota",
                "WaitingForPreemptedWorkloads",
                "TopologyPlacementFailed",
                "Misconfigured",
            ],
            Self::Inadmissible => &["Inadmissible", "Misconfigured", "Suspended"],
            Self::Blocked => &["Waiting", "WaitingForPodsReady"],
        }
    }

    /// Whether a Workload gives one of these reasons.
    pub fn describes(self, workload: &Value) -> bool {
        workload.condition("QuotaReserved").is_some_and(|it| {
            it["status"] == "False" && self.reasons().contains(&it["reason"].text())
        })
    }
}

/// Whether a Workload's condition shows that the scheduler has seen it, whatever its reason.
pub fn was_tried(workload: &Value) -> bool {
    let condition = workload.condition("QuotaReserved");
    condition.is_some_and(|it| it["reason"] != "PendingEvaluation")
        && !Waiting::Inadmissible.describes(workload)
}
