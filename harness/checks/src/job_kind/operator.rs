//! What the harness needs to make up a job of a custom kind, and to stand in for its operator.

use crate::Kind;

/// The texts are YAML. A value that starts with `$` is filled in.
#[derive(Clone, Copy, Debug)]
pub struct Operator {
    /// The capability that a target claims for the kind. A target's own kind needs none.
    pub capability: Option<&'static str>,
    /// The path of the field that hands the job to MultiKueue.
    pub managed_by: Option<&'static str>,
    /// The kinds that its jobs refer to.
    pub related: &'static [Kind],
    /// The name that the operator requires of the main container.
    pub container: &'static str,
    /// A job without its kind and metadata, after the objects that it needs. `$NAME` is its name.
    /// It has `$PODS` pods: one from the template `$LEADER`, and `$WORKERS` from `$WORKER`.
    pub sample: &'static str,
    /// What the operator reports.
    pub statuses: Statuses,
}

/// A job's `status` in each state. `$PODS` is the number of its pods, and `$GROUPS` and
/// `$READY_GROUPS` count its groups. `$JOBS` is the status of each role's Jobs, as a JobSet has it.
/// A condition needs only its type and status.
#[derive(Clone, Copy, Debug)]
pub struct Statuses {
    /// It is not suspended, and not all its pods are ready.
    pub starting: &'static str,
    /// All its pods are ready.
    pub running: &'static str,
    /// It is suspended, and its pods are gone.
    pub suspended: &'static str,
    /// All its pods have succeeded.
    pub succeeded: &'static str,
    /// One of its pods has failed.
    pub failed: &'static str,
}

impl Statuses {
    /// For a kind that never ends, and reports this in every state that the caller does not override.
    pub const fn always(status: &'static str) -> Self {
        Self {
            starting: status,
            running: status,
            suspended: status,
            succeeded: status,
            failed: status,
        }
    }
}

impl Operator {
    /// An operator that MultiKueue displaces through `spec.managedBy`.
    pub const fn new(capability: &'static str, sample: &'static str, statuses: Statuses) -> Self {
        Self {
            capability: Some(capability),
            managed_by: Some("spec.managedBy"),
            related: &[],
            container: "main",
            sample,
            statuses,
        }
    }

    /// Whether its sample has pods from two templates.
    pub fn has_two_roles(&self) -> bool {
        self.sample.contains("$LEADER")
    }
}
