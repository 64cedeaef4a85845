//! Kubernetes' batch Job.

use super::{Hold, JobKind, PodSetPaths, RoleName, Signal::Condition};
use crate::{kind, label};

pub(super) const JOB_KINDS: &[JobKind] = &[JobKind {
    workload_prefix: Some("job"),
    pod_sets: &[PodSetPaths {
        name: RoleName::Fixed("main"),
        roles: "spec",
        template: "template",
        count: &["parallelism"],
    }],
    ended: &[Condition("Complete"), Condition("Failed")],
    ending: &[Condition("SuccessCriteriaMet"), Condition("FailureTarget")],
    conditions: &[
        "Suspended",
        "Complete",
        "SuccessCriteriaMet",
        "Failed",
        "FailureTarget",
    ],
    pod_label: Some(label::JOB_NAME),
    ..JobKind::new(kind::JOB, "batch/job", Hold::Suspend("spec.suspend"))
}];
