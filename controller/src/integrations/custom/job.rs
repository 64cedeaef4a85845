//! How the Workload controller starts and stops a custom resource.

use std::sync::Arc;

use kube::api::ObjectMeta;
use serde_json::{Value, json};

use super::{Body, Custom, Description, KINDS, Role, State, object::slot};
use crate::{
    api::{PodSet, ReclaimablePod, Workload, names},
    config::Configuration,
    context::Stores,
    integrations::{
        self, Conflict, JobPatch, JobWrite, Phase, PodChanges, QueuedJob, metadata,
        owners::ParentJob, pod::Pod, slices,
    },
    runtime::{Key, patch},
};

pub struct CustomJob<const N: usize> {
    object: Arc<Custom<N>>,
    roles: Result<Vec<Role>, String>,
    pod_sets: Vec<PodSet>,
    state: State,
}

impl<const N: usize> CustomJob<N> {
    fn new(object: Arc<Custom<N>>, workload: Option<&Workload>, stores: &Stores) -> Self {
        let roles = (KINDS[N].roles)(&object.0, stores);
        let pod_sets = match &roles {
            Ok(roles) => roles.iter().map(Role::pod_set).collect(),
            // A job whose runtime is gone keeps the pods that it has.
            Err(_) => workload
                .map(|it| it.spec.pod_sets.clone())
                .unwrap_or_default(),
        };
        let state = (KINDS[N].state)(&object.0, roles.as_deref().unwrap_or_default());
        Self {
            object,
            roles,
            pod_sets,
            state,
        }
    }
}

/// The write that gives a job this spec. A merge patch replaces a list whole, with all that it had.
fn write(job: &Body, spec: &Value) -> Option<JobWrite> {
    (job.spec != *spec)
        .then(|| JobPatch::Object(json!({"spec": patch::difference(&job.spec, spec)})).into())
}

fn start(
    kind: &Description,
    job: &Body,
    roles: &[Role],
    changes: &[PodChanges],
) -> Result<Option<JobWrite>, Conflict> {
    let mut spec = job.spec.clone();
    (kind.start)(&mut spec, roles, changes)?;
    if !kind.changes_only_while_suspended || spec == job.spec {
        *slot(&mut spec, kind.suspend) = json!(false);
    }
    Ok(write(job, &spec))
}

fn stop(
    kind: &Description,
    job: &Body,
    roles: &[Role],
    is_active: bool,
    workload: Option<&Workload>,
) -> Option<JobWrite> {
    let mut spec = job.spec.clone();
    *slot(&mut spec, kind.suspend) = json!(true);
    let may_change = !kind.changes_only_while_suspended || (kind.is_suspended(job) && !is_active);
    if may_change {
        (kind.restore)(
            &mut spec,
            roles,
            workload.map_or(&[], |it| &it.spec.pod_sets),
        );
    }
    write(job, &spec)
}

impl<const N: usize> QueuedJob for CustomJob<N> {
    type Member = Custom<N>;

    const CAN_BE_CHILD: bool = true;
    const CAN_BE_ELASTIC: bool = KINDS[N].can_be_elastic;
    const DERIVES_TEMPLATES: bool = KINDS[N].derives_templates;

    fn workload_of(job: &Custom<N>) -> Option<Key> {
        (KINDS[N].is_queueable)(&job.0).then(|| metadata::workload_key(job))
    }

    fn from_members(
        jobs: Vec<Arc<Custom<N>>>,
        workload: Option<&Workload>,
        stores: &Stores,
        _: &Configuration,
    ) -> Vec<Arc<Self>> {
        let present = jobs
            .into_iter()
            .filter(|job| job.0.metadata.deletion_timestamp.is_none());
        present
            .map(|job| Arc::new(Self::new(job, workload, stores)))
            .collect()
    }

    fn primary(&self) -> &Custom<N> {
        &self.object
    }

    fn phase(&self) -> Phase<'_> {
        match &self.state.end {
            Some((reason, message)) => Phase::Finished { reason, message },
            None if KINDS[N].is_suspended(&self.object.0) => Phase::Suspended,
            None => Phase::Running,
        }
    }

    fn is_on_hold(&self) -> bool {
        self.state.is_on_hold
    }

    fn has_active_pods(&self) -> bool {
        self.state.is_active
    }

    fn are_pods_ready(&self) -> bool {
        self.state.is_ready
    }

    fn needs_more_pods(&self) -> bool {
        !self.state.is_ready
            && self.object.0.field(KINDS[N].managed_by) != names::MULTIKUEUE_CONTROLLER
    }

    fn pod_sets(&self) -> Vec<PodSet> {
        self.pod_sets.clone()
    }

    fn priority_class(&self) -> Option<&str> {
        self.object.0.field(KINDS[N].priority_class?).as_str()
    }

    fn invalid_reason(&self) -> Option<String> {
        self.roles.as_ref().err().cloned()
    }

    fn reclaimable_pods(&self, _: &Workload) -> Vec<ReclaimablePod> {
        self.state.reclaimable.clone()
    }

    fn start(&self, changes: &[PodChanges]) -> Result<Option<JobWrite>, Conflict> {
        (self.roles.as_ref()).map_or(Ok(None), |roles| {
            start(&KINDS[N], &self.object.0, roles, changes)
        })
    }

    fn stop(&self, workload: Option<&Workload>, _: &str) -> Option<JobWrite> {
        let roles = self.roles.as_deref().unwrap_or_default();
        stop(
            &KINDS[N],
            &self.object.0,
            roles,
            self.state.is_active,
            workload,
        )
        .filter(|_| self.state.end.is_none())
    }

    fn suspend_as_child(&self) -> Option<JobWrite> {
        let mut spec = self.object.0.spec.clone();
        *slot(&mut spec, KINDS[N].suspend) = json!(true);
        write(&self.object.0, &spec)
    }
}

impl<const N: usize> ParentJob for Custom<N> {
    fn metadata(&self) -> &ObjectMeta {
        &self.0.metadata
    }

    fn is_managed(&self, stores: &Stores, config: &Configuration) -> bool {
        (KINDS[N].is_queueable)(&self.0) && integrations::is_managed(self, stores, config)
    }

    fn workload(&self, stores: &Stores) -> Option<Arc<Workload>> {
        if slices::is_elastic(&self.0.metadata) {
            return slices::current(&slices::of(self, stores)).cloned();
        }
        let workload = stores.workloads.get(&metadata::workload_key(self));
        workload.filter(|it| {
            it.owner()
                .is_none_or(|owner| Some(&owner.uid) == self.0.metadata.uid.as_ref())
        })
    }

    fn selects_pod(&self, _: &Pod) -> bool {
        true
    }
}
