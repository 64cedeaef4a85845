//! The kinds that Kueue queues, and where each keeps the fields that the checks read.
//!
//! Invariants, liveness checks, lint and the steps that take any object all follow [`all`]. To add
//! a kind, write a file beside this one with a constant `JOB_KIND`, and name it in `built_in!`.

#[cfg(test)]
mod tests;

use serde_json::Value;

use crate::{Kind, Object, history::State, kind, path::select};

macro_rules! built_in {
    ($($module:ident,)*) => {
        $(mod $module;)*
        pub(crate) const BUILT_IN: &[JobKind] = &[$($module::JOB_KIND),*];
    };
}

// A kind comes after the kinds that it creates, because clean-up goes through the list backwards.
built_in! {
    pod,
    job,
    deployment,
    stateful_set,
}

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
    /// The path of each role, such as `spec.replicatedJobs.*`. The other paths start there.
    pub roles: &'static str,
    /// The path of the pod template.
    pub template: &'static str,
    /// The paths of the numbers whose product is the number of pods. An absent one counts as 1.
    pub count: &'static [&'static str],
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
    pub(crate) fn is_ending(&self, job: &Value) -> bool {
        self.has_ended(job) || self.ending.iter().any(|signal| signal.is_on(job))
    }

    /// How many pods the job asks for, over all its pod sets.
    pub(crate) fn pod_count(&self, job: &Value) -> i64 {
        let counts = self.pod_sets.iter().flat_map(|paths| {
            let roles = select(job, segments(paths.roles));
            roles.into_iter().map(|role| {
                let factors = paths.count.iter().map(|path| field(role, path).as_i64());
                factors.flatten().fold(1, i64::saturating_mul)
            })
        });
        counts.fold(0, i64::saturating_add)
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
