//! What the generator remembers of something that it has submitted.

use serde_json::Value;

use super::features::Feature;
use crate::{
    commands::explore::plan::{Operation, OperationKind},
    suite::draft::{Cells, DraftStep},
    world::View,
};
use kueue_conformance_checks::{JobKind, Kind, Object, kind, label};

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Job,
    Pod,
    Group,
    Deployment,
    StatefulSet,
    Workload,
    /// A custom resource.
    Custom(Kind),
}

impl Form {
    pub const ALL: [Self; 6] = [
        Self::Job,
        Self::Pod,
        Self::Group,
        Self::Deployment,
        Self::StatefulSet,
        Self::Workload,
    ];

    pub fn feature(self) -> Option<Feature> {
        match self {
            Self::Job => None,
            Self::Pod => Some(Feature::Pods),
            Self::Group => Some(Feature::PodGroups),
            Self::Deployment => Some(Feature::Deployments),
            Self::StatefulSet => Some(Feature::StatefulSets),
            Self::Workload => Some(Feature::BareWorkloads),
            Self::Custom(_) => Some(Feature::JobKinds),
        }
    }

    /// The word for it in the names of objects and operations.
    pub fn word(self) -> &'static str {
        match self {
            Self::Job => "job",
            Self::Pod => "pod",
            Self::Group => "group",
            Self::Deployment => "deployment",
            Self::StatefulSet => "statefulset",
            Self::Workload => "workload",
            Self::Custom(kind) => kind.plural.trim_end_matches('s'),
        }
    }

    /// The kind of the object that has the job's name.
    pub fn kind(self) -> Kind {
        match self {
            Self::Job => kind::JOB,
            Self::Pod => kind::POD,
            Self::Group | Self::Workload => kind::WORKLOAD,
            Self::Deployment => kind::DEPLOYMENT,
            Self::StatefulSet => Kind::named("StatefulSet").unwrap_or(kind::POD),
            Self::Custom(kind) => kind,
        }
    }

    pub fn has_replicas(self) -> bool {
        matches!(self, Self::Deployment | Self::StatefulSet)
    }
}

#[derive(Clone)]
pub struct Job {
    pub name: String,
    pub form: Form,
    pub workers: Vec<&'static str>,
    pub may_shrink: bool,
    pub is_elastic: bool,
    /// Whether a failed pod is replaced. That happens after a back-off which no plan waits for.
    pub retries: bool,
    /// The queue and the rows of a group's pods.
    pub members: (&'static str, Vec<Cells>),
}

impl Job {
    pub fn subject(&self) -> String {
        format!("{} \"{}\"", self.form.kind().name, self.name)
    }

    pub fn workload_subject(&self) -> String {
        match self.form.kind() {
            kind::WORKLOAD => self.subject(),
            _ => format!("the Workload of \"{}\"", self.name),
        }
    }

    /// An operation on this job, whose name says its form unless it is a Job.
    pub fn operation(&self, name: &str, kind: OperationKind, line: DraftStep) -> Operation {
        match self.form {
            Form::Job => Operation::new(name, kind, line),
            form => Operation::new(&format!("{name}.{}", form.word()), kind, line),
        }
    }

    /// Whether the object exists, has not ended, and passes the test.
    pub fn is_there(&self, view: &View, test: impl Fn(&Value) -> bool) -> bool {
        let object = view.get(self.form.kind(), &self.name);
        let has_ended = |job| JobKind::of(self.form.kind()).is_some_and(|it| it.has_ended(job));
        object.is_ok_and(|it| !has_ended(it) && !it.is_over() && !it.is_terminating() && test(it))
    }

    pub fn has_workload(&self, view: &View, test: impl Fn(&Value) -> bool) -> bool {
        let workload = match self.form.kind() {
            kind::WORKLOAD => view.get(kind::WORKLOAD, &self.name),
            _ => view.workload_of(&self.name),
        };
        self.is_there(view, |_| true)
            && workload.is_ok_and(|it| !it.is("Finished") && !it.is_terminating() && test(it))
    }

    pub fn has_running_pod(&self, view: &View) -> bool {
        let pods = view.state.live_pods(&self.name);
        let job_kind = JobKind::of(self.form.kind());
        self.is_there(view, |job| !job_kind.is_some_and(|it| it.is_suspended(job)))
            && pods.iter().any(|pod| pod.is_running())
    }
}

/// Whether a plain pod runs as the step that ends it requires.
pub fn pod_runs(view: &View, name: &str) -> bool {
    let is_admitted = |it: &Value| it.is("Admitted") && !it.is("Evicted") && !it.is("Finished");
    view.get(kind::POD, name).is_ok_and(|pod| {
        pod.is_running()
            && (pod["metadata"]["labels"][label::QUEUE].is_null()
                || view.workload_of(name).is_ok_and(is_admitted))
    })
}
