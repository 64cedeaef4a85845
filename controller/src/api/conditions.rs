//! Status conditions, and the names of those that Kueue defines.

use std::borrow::Cow;

use jiff::Timestamp;
pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::json;

pub const ACTIVE: &str = "Active";
pub const QUOTA_RESERVED: &str = "QuotaReserved";
pub const ADMITTED: &str = "Admitted";
pub const FINISHED: &str = "Finished";
pub const EVICTED: &str = "Evicted";
pub const PREEMPTED: &str = "Preempted";
pub const REQUEUED: &str = "Requeued";
pub const PODS_READY: &str = "PodsReady";
pub const DEACTIVATION_TARGET: &str = "DeactivationTarget";
pub const WAITING_FOR_REPLACEMENT_PODS: &str = "WaitingForReplacementPods";

/// Reasons that one controller writes and another reads.
pub mod reason {
    pub use kueue_conformance_scheduler::reason::{INADMISSIBLE, PENDING};
    pub const ADMISSION_GATED: &str = "AdmissionGated";
    pub const SLICE_REPLACED: &str = "WorkloadSliceReplaced";
    pub const ON_HOLD: &str = "OnHold";
    pub const PREEMPTED: &str = "Preempted";
    pub const ADMISSION_CHECK: &str = "AdmissionCheck";
    pub const PODS_READY_TIMEOUT: &str = "PodsReadyTimeout";
    pub const CLUSTER_QUEUE_STOPPED: &str = "ClusterQueueStopped";
    pub const LOCAL_QUEUE_STOPPED: &str = "LocalQueueStopped";
    pub const DEACTIVATED: &str = "Deactivated";
    pub const EVICTED_ON_MANAGER_CLUSTER: &str = "EvictedOnManagerCluster";
    pub const NODE_FAILURES: &str = "NodeFailures";
    pub const STARTED: &str = "Started";
    pub const SUCCEEDED: &str = "Succeeded";
    pub const FAILED: &str = "Failed";
    pub const OUT_OF_SYNC: &str = "OutOfSync";
    pub const OWNER_NOT_FOUND: &str = "OwnerNotFound";
}

const MAX_MESSAGE_BYTES: usize = 32 * 1024;

/// Truncates a time to whole seconds, as the API stores it.
pub fn api_time(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).unwrap_or(time))
}

/// Builds a condition with `generation` as its observed generation and `now` as its transition
/// time.
pub fn condition(
    kind: &str,
    holds: bool,
    reason: &str,
    message: &str,
    generation: Option<i64>,
    now: Timestamp,
) -> Condition {
    Condition {
        type_: kind.to_owned(),
        status: if holds { "True" } else { "False" }.to_owned(),
        reason: reason.to_owned(),
        message: message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].to_owned(),
        observed_generation: generation,
        last_transition_time: api_time(now),
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Conditions(pub Vec<Condition>);

impl JsonSchema for Conditions {
    fn schema_name() -> Cow<'static, str> {
        "Conditions".into()
    }

    // The schema that k8s-openapi has for a condition lacks Kubernetes' limits.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let fields = json!({
            "type": {
                "description": "The type of the condition.",
                "type": "string", "maxLength": 316, "pattern": super::QUALIFIED_NAME_PATTERN,
            },
            "status": {
                "description": "Whether the condition holds.",
                "type": "string", "enum": ["True", "False", "Unknown"],
            },
            "reason": {
                "description": "A machine-readable reason for the status.",
                "type": "string", "minLength": 1, "maxLength": 1024,
                "pattern": "^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$",
            },
            "message": {
                "description": "A human-readable explanation of the status.",
                "type": "string", "maxLength": MAX_MESSAGE_BYTES,
            },
            "lastTransitionTime": {
                "description": "When the status last changed.",
                "type": "string", "format": "date-time",
            },
            "observedGeneration": {
                "description": "The generation of the object that the condition is based on.",
                "type": "integer", "format": "int64", "minimum": 0,
            },
        });
        json_schema!({
            "description": "The latest observations of the object's state.",
            "type": "array",
            "items": {
                "type": "object",
                "properties": fields,
                "required": ["lastTransitionTime", "message", "reason", "status", "type"],
            },
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["type"],
        })
    }
}

impl Conditions {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, kind: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.type_ == kind)
    }

    pub fn if_true(&self, kind: &str) -> Option<&Condition> {
        self.get(kind)
            .filter(|condition| condition.status == "True")
    }

    pub fn if_false(&self, kind: &str) -> Option<&Condition> {
        self.get(kind)
            .filter(|condition| condition.status == "False")
    }

    pub fn is_true(&self, kind: &str) -> bool {
        self.if_true(kind).is_some()
    }

    /// Adds or replaces a condition, keeping its transition time unless its status changes.
    /// Returns whether anything changed.
    pub fn set(&mut self, mut new: Condition) -> bool {
        let Some(old) = self.0.iter_mut().find(|old| old.type_ == new.type_) else {
            self.0.push(new);
            return true;
        };
        if old.status == new.status {
            new.last_transition_time = old.last_transition_time.clone();
        }
        let changed = *old != new;
        *old = new;
        changed
    }

    pub fn remove(&mut self, kind: &str) {
        self.0.retain(|condition| condition.type_ != kind);
    }
}
