//! The kinds that Kueue queues, and where each keeps the fields that the checks read.
//!
//! Invariants, liveness checks, lint and the steps that take any object all follow [`all`]. To add
//! a kind, write a file beside this one with a constant `JOB_KINDS`, and name it in `built_in!`.

mod operator;
mod role;
#[cfg(test)]
mod tests;

use serde_json::Value;

use crate::{Kind, Object, history::State, kind};
pub use operator::{Operator, Statuses};
pub use role::Role;

macro_rules! built_in {
    ($($module:ident,)*) => {
        $(mod $module;)*
        const BUILT_IN: &[&[JobKind]] = &[$($module::JOB_KINDS),*];
    };
}

pub(crate) fn built_in() -> Vec<JobKind> {
    BUILT_IN.concat()
}

// A kind comes after the kinds that it creates, because clean-up goes through the list backwards.
built_in! {
    pod,
    job,
    deployment,
    stateful_set,
    leader_worker_set,
    job_set,
    train_job,
    kubeflow,
    ray,
    app_wrapper,
}

/// Finds the roles of an object, which may depend on other objects.
pub type DeriveRoles = fn(&JobKind, &State, &Value) -> Vec<Role>;

/// A kind that Kueue queues.
///
/// Paths are field names joined by dots, and `*` stands for every element of a list or map. The
/// empty path is the object itself.
#[derive(Clone, Copy, Debug)]
pub struct JobKind {
    /// The API resource.
    pub kind: Kind,
    /// Its name in `integrations.frameworks` of Kueue's `Configuration`.
    pub framework: &'static str,
    /// How it is kept from running until it is admitted.
    pub hold: Hold,
    /// The start of its Workload's name, such as `job` in `job-train-1a2b3`. It is `None` if the
    /// kind has no Workload of its own, and its pods are queued as plain pods.
    pub workload_prefix: Option<&'static str>,
    /// Where its pod templates and their counts are.
    pub pod_sets: &'static [PodSetPaths],
    /// Any of these shows that it has succeeded or failed. A kind that runs until it is deleted
    /// has none.
    pub ended: &'static [Signal],
    /// Any of these shows that its controller has decided to end it.
    pub ending: &'static [Signal],
    /// The types of its status conditions, so that lint can refuse a misspelt one.
    pub conditions: &'static [&'static str],
    /// The kinds between it and its pods, such as ReplicaSet for a Deployment. They are recorded
    /// with it, so that a pod can be traced to it.
    pub children: &'static [Kind],
    /// A label on its pods whose value is its name. It identifies a pod that has lost its owner.
    pub pod_label: Option<&'static str>,
    /// Whether this object's controller creates each pod only when the earlier ones are ready.
    pub creates_pods_in_order: fn(&Value) -> bool,
    /// Its roles, for a kind whose `pod_sets` do not say all about them.
    pub derive_roles: Option<DeriveRoles>,
    /// The path of the number of its Workloads, for a kind that has one for each group of pods.
    pub groups: Option<&'static str>,
    /// Set for a custom resource, which Kubernetes itself does not run.
    pub operator: Option<Operator>,
}

/// How a job is kept from running until it is admitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    /// The boolean at this path is true. An absent field counts as false.
    Suspend(&'static str),
    /// Its pods are created with Kueue's scheduling gate.
    GatedPods,
}

/// Where a job describes one pod set, or several of the same form.
#[derive(Clone, Copy, Debug)]
pub struct PodSetPaths {
    /// The name of each pod set.
    pub name: RoleName,
    /// The path of each role, such as `spec.replicatedJobs.*`. The other paths start there.
    pub roles: &'static str,
    /// The path of the pod template.
    pub template: &'static str,
    /// The paths of the numbers whose product is the number of pods. An absent one counts as 1.
    pub count: &'static [&'static str],
}

/// Where the name of a pod set comes from. It is in lower case.
#[derive(Clone, Copy, Debug)]
pub enum RoleName {
    /// It is always this.
    Fixed(&'static str),
    /// It is in this field of the role.
    Field(&'static str),
    /// It is the role's key in its map.
    Key,
}

/// A state that a job's status can show.
#[derive(Clone, Copy, Debug)]
pub enum Signal {
    /// The condition of this type is True.
    Condition(&'static str),
    /// The string at the path has the value.
    Field {
        /// For example `status.phase`.
        path: &'static str,
        /// For example `Succeeded`.
        value: &'static str,
    },
}

/// Every job kind: the built-in ones, and then those that were registered.
pub fn all() -> &'static [JobKind] {
    &kind::installed().jobs
}

/// The job kinds that are custom resources, each with its operator.
pub fn operated() -> impl Iterator<Item = (&'static JobKind, &'static Operator)> {
    all()
        .iter()
        .filter_map(|it| Some((it, it.operator.as_ref()?)))
}

/// The job kinds that get a Workload of their own.
pub fn with_workload() -> impl Iterator<Item = &'static JobKind> {
    all().iter().filter(|it| it.workload_prefix.is_some())
}

fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split_terminator('.')
}

fn field<'a>(object: &'a Value, path: &str) -> &'a Value {
    segments(path).fold(object, |value, name| &value[name])
}

impl Signal {
    fn is_on(&self, object: &Value) -> bool {
        match self {
            Self::Condition(condition) => object.is(condition),
            Self::Field { path, value } => field(object, path) == value,
        }
    }
}

impl JobKind {
    /// A kind with no pod sets, Workload or end, whose other fields the caller then overrides.
    pub const fn new(kind: Kind, framework: &'static str, hold: Hold) -> Self {
        Self {
            kind,
            framework,
            hold,
            workload_prefix: None,
            pod_sets: &[],
            ended: &[],
            ending: &[],
            conditions: &[],
            children: &[],
            pod_label: None,
            creates_pods_in_order: |_| false,
            derive_roles: None,
            groups: None,
            operator: None,
        }
    }

    /// The job kind with this name, such as `Job`.
    pub fn named(name: &str) -> Option<&'static Self> {
        all().iter().find(|it| it.kind.name == name)
    }

    /// The description of a kind, if Kueue queues it.
    pub fn of(kind: Kind) -> Option<&'static Self> {
        Self::named(kind.name)
    }

    /// Whether the job's suspend field is true. It is false for a kind with gated pods.
    pub fn is_suspended(&self, job: &Value) -> bool {
        matches!(self.hold, Hold::Suspend(path) if *field(job, path) == true)
    }

    /// Whether the job is suspended, or has a pod that is still gated.
    pub fn is_held(&self, state: &State, job: &Value) -> bool {
        match self.hold {
            Hold::Suspend(_) => self.is_suspended(job),
            Hold::GatedPods => self.live_pods(state, job).any(Object::is_gated),
        }
    }

    /// Whether the job is unsuspended, or has a pod that is not gated.
    pub fn is_started(&self, state: &State, job: &Value) -> bool {
        match self.hold {
            Hold::Suspend(_) => !self.is_suspended(job),
            Hold::GatedPods => self.live_pods(state, job).any(|pod| !pod.is_gated()),
        }
    }

    /// Whether the job has succeeded or failed.
    pub fn has_ended(&self, job: &Value) -> bool {
        self.ended.iter().any(|signal| signal.is_on(job))
    }

    /// Whether the job has ended, or its controller has decided to end it.
    pub fn is_ending(&self, job: &Value) -> bool {
        self.has_ended(job) || self.ending.iter().any(|signal| signal.is_on(job))
    }

    /// Whether it has a state in which it has succeeded or failed.
    pub fn can_end(&self) -> bool {
        !self.ended.is_empty()
    }

    /// How many pods the job asks for in each Workload, as far as its own fields say.
    pub(crate) fn pod_count(&self, job: &Value) -> i64 {
        self.written_roles(job)
            .iter()
            .map(|it| it.count)
            .fold(0, i64::saturating_add)
    }

    /// How many Workloads the job needs.
    pub fn group_count(&self, job: &Value) -> i64 {
        self.groups
            .and_then(|path| field(job, path).as_i64())
            .unwrap_or(1)
    }

    /// Whether an operator on this cluster has to leave the job alone, because MultiKueue runs it.
    pub fn is_dispatched(&self, job: &Value) -> bool {
        let path = self.operator.and_then(|it| it.managed_by);
        path.is_some_and(|path| field(job, path) == "kueue.x-k8s.io/multikueue")
    }

    /// The paths, as field names, of a field in each of the kind's pod specs.
    pub fn pod_spec_paths(&self, name: &'static str) -> Vec<Vec<&'static str>> {
        let path = |paths: &PodSetPaths| {
            let template = segments(paths.roles).chain(segments(paths.template));
            template.chain(["spec", name]).collect()
        };
        self.pod_sets.iter().map(path).collect()
    }

    /// The name of the job that a Workload's name was derived from, if it is one of this kind.
    pub(crate) fn job_name_in<'a>(&self, workload: &'a str) -> Option<&'a str> {
        let rest = workload.strip_prefix(self.workload_prefix?)?;
        let (name, _hash) = rest.strip_prefix('-')?.rsplit_once('-')?;
        Some(name)
    }

    /// The name of the job that a pod's label points to, if it is one of this kind.
    pub(crate) fn job_name_on<'a>(&self, pod: &'a Value) -> Option<&'a str> {
        pod["metadata"]["labels"][self.pod_label?].as_str()
    }

    /// Whether an object of the kind `child` that this job owns may start once the job is admitted.
    pub(crate) fn admission_covers(&self, child: Kind) -> bool {
        let is_gated_pod = child == kind::POD && self.hold == Hold::GatedPods;
        self.workload_prefix.is_some() && (is_gated_pod || self.children.contains(&child))
    }

    fn live_pods<'a>(&self, state: &'a State, job: &'a Value) -> impl Iterator<Item = &'a Value> {
        let pods = match self.kind {
            kind::POD => vec![job],
            _ => state.live_pods(&job.key()),
        };
        pods.into_iter()
    }
}
