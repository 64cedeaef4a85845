//! The integrations for custom resources that their operator can suspend.
//!
//! All share one implementation. A [`Description`] has the field paths and functions in which a
//! kind differs.

mod app_wrapper;
mod job;
mod job_set;
mod kubeflow;
mod multikueue;
mod object;
mod ray;
mod role;
#[cfg(test)]
mod tests;
mod train_job;
mod webhook;

use futures::future::BoxFuture;
use serde_json::Value;

use job::CustomJob;
use object::{Body, Custom};
use role::Role;

use super::{Conflict, Integration, PodChanges, Related, Rule, owners::ParentKind};
use crate::{
    admission_checks::multikueue::adapter,
    api::{PodSet, ReclaimablePod},
    context::{Context, Stores},
    controllers::workload::JobKind,
    runtime::WriteError,
    webhooks::FieldErrors,
};

pub const APP_WRAPPER: &str = app_wrapper::APP_WRAPPER.framework;

const RBAC: &[Rule] = &[
    Rule::on_resource(&["get", "list", "watch", "patch", "delete"]),
    Rule::on("status", &["patch"]),
    Rule::on("finalizers", &["update"]),
];

/// The parameter of RayCluster's types.
const RAY_CLUSTER: usize = 9;

macro_rules! kinds {
    ($($number:literal $description:expr,)*) => {
        /// A kind's place in this list is the parameter of its types.
        const KINDS: &[Description] = &[$($description),*];

        pub fn integrations() -> Vec<Integration> {
            vec![$(integration::<$number>()),*]
        }
    };
}

kinds! {
    0 job_set::JOB_SET,
    1 train_job::TRAIN_JOB,
    2 kubeflow::PYTORCH_JOB,
    3 kubeflow::TF_JOB,
    4 kubeflow::XGBOOST_JOB,
    5 kubeflow::PADDLE_JOB,
    6 kubeflow::JAX_JOB,
    7 kubeflow::MPI_JOB,
    8 ray::RAY_JOB,
    9 ray::RAY_CLUSTER,
    10 ray::RAY_SERVICE,
    11 app_wrapper::APP_WRAPPER,
}

type Load = for<'a> fn(&'a Context, &'a Body) -> BoxFuture<'a, Result<(), WriteError>>;
type Start = fn(&mut Value, &[Role], &[PodChanges]) -> Result<(), Conflict>;

/// Paths are JSON pointers below `spec`, and the functions that change a value get the spec.
#[derive(Clone, Copy)]
struct Description {
    framework: &'static str,
    group: &'static str,
    version: &'static str,
    kind: &'static str,
    plural: &'static str,
    suspend: &'static str,
    managed_by: &'static str,
    /// The value of `managedBy` that names the kind's own operator.
    operator: &'static str,
    /// The field after whose time the operator deletes a finished job.
    expiry: Option<&'static str>,
    /// The field that names a PriorityClass for the whole job.
    priority_class: Option<&'static str>,
    /// Whether its operator refuses other changes in a write that suspends or resumes it.
    changes_only_while_suspended: bool,
    /// Whether its pod templates are put together by its operator, and not stored as they are.
    derives_templates: bool,
    /// Whether a group of its pod sets must be a leader and its workers.
    has_paired_groups: bool,
    can_be_elastic: bool,
    /// False for an object that has no pods of its own.
    is_queueable: fn(&Body) -> bool,
    /// The error says why the object has no pod sets.
    roles: fn(&Body, &Stores) -> Result<Vec<Role>, String>,
    state: fn(&Body, &[Role]) -> State,
    /// Writes what an admission adds to each role.
    start: Start,
    /// Undoes `start`, given the Workload's pod sets.
    restore: fn(&mut Value, &[Role], &[PodSet]),
    /// Changes a new job that is to be queued.
    prepare: fn(&mut Value),
    /// Removes from a copy for a worker what the worker's own webhook adds.
    prepare_copy: fn(&mut Value),
    validate: fn(&mut FieldErrors, &Body),
    /// The other kinds that `roles` reads.
    related: fn() -> Vec<Related>,
    /// Reads those of them that may be too new for their stores.
    load_related: Option<Load>,
}

/// What a job's status says.
#[derive(Debug, Default, PartialEq)]
struct State {
    /// The reason and message for its finished Workload.
    end: Option<(&'static str, String)>,
    is_active: bool,
    is_ready: bool,
    is_on_hold: bool,
    reclaimable: Vec<ReclaimablePod>,
}

impl Description {
    /// What most kinds have in common.
    const USUAL: Self = Self {
        framework: "",
        group: "",
        version: "v1",
        kind: "",
        plural: "",
        suspend: "/suspend",
        managed_by: "/managedBy",
        operator: "",
        expiry: None,
        priority_class: None,
        changes_only_while_suspended: false,
        derives_templates: false,
        has_paired_groups: false,
        can_be_elastic: false,
        is_queueable: |_| true,
        roles: |_, _| Ok(Vec::new()),
        state: |_, _| State::default(),
        start: role::start_templates,
        restore: role::restore_templates,
        prepare: |_| {},
        prepare_copy: |_| {},
        validate: |_, _| {},
        related: Vec::new,
        load_related: None,
    };

    fn is_suspended(&self, job: &Body) -> bool {
        *job.field(self.suspend) == true
    }
}

fn integration<const N: usize>() -> Integration {
    Integration {
        is_custom_resource: true,
        related: (KINDS[N].related)(),
        jobs: vec![JobKind::of::<CustomJob<N>>()],
        parent: Some(ParentKind::of::<Custom<N>>()),
        webhooks: webhook::webhooks::<N>(),
        rbac: RBAC,
        has_user_roles: true,
        multikueue: Some(adapter::<Custom<N>>),
        ..Integration::of::<Custom<N>>(KINDS[N].framework)
    }
}
